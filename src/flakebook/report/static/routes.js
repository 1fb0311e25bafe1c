// The address picks one part of the report. Without this script, the parts follow each other down the page.

const parts = [...document.querySelectorAll("article > section")];

function route(event) {
  const [, id, rest] = /^#?([^?=]*)[?=]?(.*)$/s.exec(location.hash);
  let target = document.getElementById(id);
  if (!target?.closest("article > section")) target = parts[0];
  document.title = "Flaky test report";
  if (id === "tests") showList(new URLSearchParams(rest));
  if (id === "test") {
    const name = new URLSearchParams(`name=${rest.replace(/[+&]/g, encodeURIComponent)}`).get("name");
    const test = data.names.indexOf(name);
    if (test >= 0 && test < data.list.length) showTest(test);
    else {
      // A test whose jobs differ has a row for each. Any other name becomes a search.
      showList(new URLSearchParams({ [test < 0 ? "q" : "test"]: name }));
      target = $("#tests");
    }
  }
  const part = target.closest("article > section");
  for (const each of parts) each.hidden = each !== part;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${part.id === "test" ? "tests" : part.id}` ? "page" : null;
  }
  if (target.open === false) target.open = true;
  if (event) ($(":scope > summary", target) ?? target).focus({ preventScroll: true });
  if (target === part) scrollTo(0, 0);
  else target.scrollIntoView();
}

addEventListener("hashchange", route);
route();

// Paper cannot be clicked, so folds are opened for it.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const fold of folded) fold.open = true;
});
addEventListener("afterprint", () => folded.forEach((fold) => (fold.open = false)));
document.documentElement.dataset.ready = "";
