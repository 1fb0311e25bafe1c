// One test's own view: its advice, its runs, its figures, and its rows of the findings' tables.

const FIRST = ["Changes of rate", "Failures in the whole history", "Jobs", "Cost"].reverse();

function showTest(test) {
  const [label, whole] = [data.names[test], data.tests[test]];
  const [place, name] = partsOf(label);
  const cell = (column) => column.cells[column.at[test]];
  const runs = data.runs.length < data.allRuns ? `Its last ${number(data.runs.length)} runs` : "Its runs";
  const key = Object.entries(data.letters)
    .filter(([letter]) => data.strips[test].includes(letter))
    .map(([letter, words]) => make("li", {}, make("i", { className: letter }), words));
  if (data.onMain.includes(false)) key.push(make("li", {}, make("i", { className: "p branch" }), "short: on a branch"));
  const figures = data.figures.filter((figure) => figure.shown[test]).map((figure) =>
    make("div", {}, make("dt", { innerHTML: figure.heading }), make("dd", { innerHTML: cell(figure) })),
  );
  const view = $("#test");
  view.replaceChildren(
    make("p", { className: "back" }, make("a", { href: `#tests?${query}`.replace(/\?$/, "") }, "← All tests")),
    make("h2", {}, make("code", {}, name)),
    make("p", { className: "muted" }, make("b", { className: `status ${data.status[test]}` }, data.keys[0][test]), place && ` in ${place}`),
    make("h3", {}, `${runs}, oldest first`),
    strip(test),
    make("ul", { className: "legend" }, ...key),
    make("dl", {}, ...figures),
    make("p", { className: "muted" }, $("#recent").textContent),
    make("h3", {}, "Advice"),
    make("div", { className: "step", innerHTML: cell(data.advice) }),
  );
  for (const table of data.tables.filter((each) => each.about).sort((a, b) => FIRST.indexOf(b.about) - FIRST.indexOf(a.about))) {
    const rows = range(table.length).filter((row) => table.who[row] === test || table.who[row] === whole);
    if (!rows.length) continue;
    if (table.about === "Jobs") {
      const [{ cells, at }] = table.columns;
      const own = (row) => make("td", { innerHTML: cells[at[row]] }).textContent === cell(data.jobs);
      rows.sort((a, b) => own(b) - own(a));
    }
    const [drawn, button] = [emptyTable(table.columns), make("button")];
    paged($("tbody", drawn), button, rows, (row) => rowOf(table, row, false), 10);
    const pooled = whole !== test && table.who[rows[0]] === whole && table.about !== "Jobs";
    view.append(make("h3", {}, table.about + (pooled ? " (all jobs)" : "")), drawn, make("p", {}, button));
  }
  if (data.commands[test]) {
    const code = make("pre", { tabIndex: 0 }, make("code", {}, data.commands[test]));
    view.append(make("h3", {}, "Run it alone"), make("div", { className: "code" }, code));
  }
  readyCode(view);
  document.title = `${name} · Flaky test report`;
}
