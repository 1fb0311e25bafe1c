// Tables, drawn from the packed data a page of rows at a time.

const PAGE = 200;

function testCell(test) {
  const [place, name] = partsOf(test);
  const link = make("a", { href: addressOf(test) }, make("code", { className: "fb-test" }, ...breakable(name)));
  return make("td", {}, link, make("small", {}, ...breakable(place)));
}

function rowOf(table, row, named = true) {
  const cells = table.columns.map((column) =>
    make("td", { className: column.number ? "number" : "", innerHTML: column.cells[column.at[row]] }),
  );
  return make("tr", {}, ...(named && table.who ? [testCell(data.names[table.who[row]])] : []), ...cells);
}

function emptyTable(columns) {
  const headings = columns.map((column) =>
    make("th", { scope: "col", className: column.number ? "number" : "", innerHTML: column.heading }),
  );
  const table = make("table", { className: "fb" }, make("thead", {}, make("tr", {}, ...headings)), make("tbody"));
  return make("div", { className: "fb-table", tabIndex: 0 }, table);
}

/** Fill `body` with the first page of `rows`, and let `button` add each next one. */
function paged(body, button, rows, draw, first = PAGE) {
  const add = (count) => {
    body.append(...rows.slice(body.rows.length, body.rows.length + count).map(draw));
    const left = rows.length - body.rows.length;
    button.textContent = left > PAGE ? `Show ${PAGE} more of ${number(left)}` : `Show the other ${number(left)}`;
    if (!left && document.activeElement === button) body.closest(".fb-table").focus({ preventScroll: true });
    button.hidden = !left;
  };
  button.onclick = () => add(PAGE);
  body.replaceChildren();
  add(first);
}

for (const button of document.querySelectorAll("[data-table]")) {
  const table = data.tables[button.dataset.table];
  const body = $("tbody", button.parentElement.previousElementSibling);
  button.onclick = () => paged(body, button, range(table.length), (row) => rowOf(table, row));
}
