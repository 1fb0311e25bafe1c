// Takes the place of the theme's search worker, and answers the same messages. scripts/site/search_index.py puts it there.
const [SETUP, READY, QUERY, RESULT] = [0, 1, 2, 3];
let index, searcher;

onmessage = async ({ data: { type, data } }) => {
  if (type === SETUP) {
    index = data;
    postMessage({ type: READY });
  } else if (type === QUERY) {
    // Most visits never search, so nothing is loaded or indexed until the box is first used.
    if (data) searcher ??= import("./results.js").then(({ searchIn }) => searchIn(index));
    const search = await searcher;
    postMessage({ type: RESULT, data: { items: search?.(data) ?? [] } });
  }
};
