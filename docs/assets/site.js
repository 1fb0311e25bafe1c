// Only what Markdown marked as maths is typeset, so a price in dollars stays a price.
for (const element of document.querySelectorAll(".arithmatex")) {
  const tex = element.textContent.trim().slice(2, -2);
  katex.render(tex, element, { displayMode: element.tagName === "DIV" });
}
