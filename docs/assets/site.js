// Only what Markdown marked as maths is typeset, so a price in dollars stays a price.
for (const element of document.querySelectorAll(".arithmatex")) {
  const tex = element.textContent.trim().slice(2, -2);
  katex.render(tex, element, { displayMode: element.tagName === "DIV" });
}

// The theme leaves its search unnamed, and what scrolls sideways out of a keyboard's reach.
document.querySelector(".md-search")?.setAttribute("aria-label", "Search the guide");
document$.subscribe(() => {
  const scrolling = "pre > code, .md-typeset__scrollwrap, .tabbed-labels, div.arithmatex, .doc-signature pre";
  const reach = () => {
    for (const element of document.querySelectorAll(scrolling)) {
      if (element.scrollWidth > element.clientWidth || element.scrollHeight > element.clientHeight) element.tabIndex = 0;
    }
  };
  new ResizeObserver(reach).observe(document.querySelector("article"));
});

// People paste flags and error messages. The search's worker would take their signs and quotes for operators,
// and find nothing. A query is the only message to it whose data is text.
{
  const post = Worker.prototype.postMessage;
  Worker.prototype.postMessage = function (message, ...rest) {
    const query = typeof message?.data === "string";
    post.call(this, query ? { ...message, data: message.data.replace(/[-+~^"]/g, " ") } : message, ...rest);
  };
}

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
