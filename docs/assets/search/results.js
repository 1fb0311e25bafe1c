// Results as the theme shows them: a page's title, then its best section and one sentence of it.
import { Ranking } from "./ranking.js";
import { isCommon, terms, words } from "./words.js";

const MOST_PAGES = 8;
const LEAST_SHARE = 0.15; // of the best page's score
const MOST_CHARACTERS = 150;

// The theme takes titles and text for HTML.
const escaped = (text) => text.replace(/[&<>"']/g, (sign) => `&#${sign.charCodeAt(0)};`);
const known = new Map();
function termsOf(text) {
  if (!known.has(text)) known.set(text, new Set(terms(words(text), 3).map(({ term }) => term)));
  return known.get(text);
}
const fit = (text, worth) => [...worth].reduce((sum, [term, value]) => sum + (termsOf(text).has(term) ? value : 0), 0);
const bestOf = (list, score) => list.map((item) => [item, score(item)]).sort((a, b) => b[1] - a[1])[0]?.[0];

/** The text with the query's words marked, cut to a line or two around the first of them. */
function excerpt(text, worth) {
  const parts = text.split(/([\p{L}\p{N}]+)/u);
  const marked = parts.map((part) => fit(part, worth) > 0);
  const first = parts.slice(0, Math.max(0, marked.indexOf(true))).join("").length;
  const from = text.length > MOST_CHARACTERS && first > MOST_CHARACTERS / 2 ? text.lastIndexOf(" ", first - 30) + 1 : 0;
  const space = text.lastIndexOf(" ", from + MOST_CHARACTERS);
  const to = text.length - from <= MOST_CHARACTERS || space <= from ? from + MOST_CHARACTERS : space;
  let [html, end] = ["", 0];
  for (const [place, part] of parts.entries()) {
    end += part.length;
    if (end > from && end <= to) html += marked[place] ? `<mark>${escaped(part)}</mark>` : escaped(part);
  }
  return `${from ? "… " : ""}${html.trim()}${to < text.length ? " …" : ""}`;
}

function result({ page, score }, worth) {
  const [opening] = page.sections;
  const bestLine = ({ lines }) => bestOf(lines, (line) => fit(line, worth)) ?? "";
  // The opening answers the page's title, so another section has to fit clearly better.
  const section = bestOf(page.sections, (it) => {
    const inCode = fit(it.code.join(" "), worth) / 10;
    return (fit(it.title, worth) + fit(`${it.title} ${bestLine(it)}`, worth) + inCode) * (it === opening ? 1.5 : 1);
  });
  const line = bestLine(section);
  // These are marked on the page that the result leads to. The theme would also mark them inside longer words.
  const seen = words(`${section.title} ${line}`).filter((word) => word.length > 2 && !isCommon(word) && fit(word, worth));
  const shared = { score, terms: Object.fromEntries(seen.map((word) => [word, true])) };
  const [title, text] = [excerpt(opening.title, worth), `<p>${excerpt(line, worth)}</p>`];
  if (section === opening) return [{ ...shared, location: page.location, title, text }];
  return [
    { ...shared, location: page.location, title, text: "" },
    { ...shared, location: `${page.location}#${section.id}`, title: excerpt(section.title, worth), text },
  ];
}

/** A function from a query to its results. */
export function searchIn(index) {
  const ranking = new Ranking(index);
  return (query) => {
    const { pages, worth } = ranking.rank(query);
    const shown = pages.slice(0, MOST_PAGES).filter(({ score }) => score >= pages[0].score * LEAST_SHARE);
    return shown.map((found) => result(found, worth));
  };
}
