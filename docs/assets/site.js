// Only what Markdown marked as maths is typeset, so a price in dollars stays a price.
for (const element of document.querySelectorAll(".arithmatex")) {
  const tex = element.textContent.trim().slice(2, -2);
  katex.render(tex, element, { displayMode: element.tagName === "DIV" });
}

// The theme leaves its search unnamed, and searches only when a key is released, which misses text pasted from a menu.
document.querySelector(".md-search")?.setAttribute("aria-label", "Search the guide");
document.querySelector(".md-search__input")?.addEventListener("input", ({ target }) => target.dispatchEvent(new Event("keyup")));

// Whatever is cut off says that it scrolls (site.css draws the signs), and a keyboard can reach it.
document$.subscribe(() => {
  const article = document.querySelector("article");
  const scrolling = new Set();
  const edges = (box) => {
    box.toggleAttribute("data-more-left", box.scrollLeft > 1);
    box.toggleAttribute("data-more-right", box.scrollWidth - box.clientWidth - box.scrollLeft > 1);
  };
  const hidden = (box) => {
    const [wide, tall] = [box.scrollWidth > box.clientWidth + 1, box.scrollHeight > box.clientHeight + 1];
    if (!wide && !tall) return "";
    const { overflowX, overflowY } = getComputedStyle(box);
    const scrolls = (overflow) => overflow === "auto" || overflow === "scroll";
    return [tall && scrolls(overflowY) && "down", wide && scrolls(overflowX) && "sideways"].filter(Boolean).join(" and ");
  };
  const mark = () => {
    // Everything is measured before anything is changed, so that the page is laid out only once.
    const boxes = [...article.querySelectorAll(":not(svg *, code *, .katex *, input, textarea, select)")];
    for (const [box, way] of boxes.map((box) => [box, hidden(box)])) {
      if (way) {
        box.dataset.scrolls = way;
        box.tabIndex = 0;
        scrolling.add(box);
      } else if (scrolling.delete(box)) {
        for (const name of ["data-scrolls", "data-more-left", "data-more-right", "tabindex"]) box.removeAttribute(name);
      }
    }
    scrolling.forEach(edges);
  };
  const soon = () => requestAnimationFrame(mark);
  new ResizeObserver(soon).observe(article);
  // Another tab, or a calculator's new answer, may be wider and yet no taller.
  for (const name of ["change", "input"]) article.addEventListener(name, soon);
  article.addEventListener("scroll", ({ target }) => scrolling.has(target) && edges(target), { capture: true, passive: true });
  // Where there is no mouse, the theme takes a block of code out of the keyboard's reach as it comes into view.
  new MutationObserver((changes) => {
    for (const { target } of changes) if (scrolling.has(target) && !target.hasAttribute("tabindex")) target.tabIndex = 0;
  }).observe(article, { subtree: true, attributeFilter: ["tabindex"] });
  document.fonts.addEventListener("loadingdone", soon);
  mark();
});

// An example's expiry date counts from the day on which it is read, so that a copy never starts out expired.
for (const element of document.querySelectorAll("[data-days-ahead]")) {
  element.textContent = new Date(Date.now() + element.dataset.daysAhead * 86_400_000).toISOString().slice(0, 10);
}

// Install lines name the address at which the site is being read, whatever address it was built for.
{
  const [built, here] = [document.documentElement.dataset.builtFor, __md_scope.href.replace(/\/?$/, "/")];
  for (const element of document.querySelectorAll("[data-site]")) element.textContent = here;
  for (const link of built === here ? [] : document.querySelectorAll("a[download$='.yml']")) {
    fetch(link.href).then(async (response) => {
      link.href = URL.createObjectURL(new Blob([(await response.text()).replaceAll(built, here)]));
    });
  }
}
