// What the page holds in packed form, and how to make elements from it. Cells are HTML that was escaped when the page was written.

const $ = (selector, within = document) => within.querySelector(selector);
const written = document.documentElement.dataset.site;
// On the guide's own site, the report lies in its top folder, whatever address the site was built for.
const site = "hosted" in document.documentElement.dataset ? new URL(".", location).href : written;

const bytes = Uint8Array.from(atob($("#data").textContent), (letter) => letter.charCodeAt(0));
const data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();

/** An element. Children that are strings become text. */
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const range = (length) => [...Array(length).keys()];
const number = (value) => value.toLocaleString("en");
const say = (words) => ($("#said").textContent = words);
const breakable = (name) => name.split(/(?<=[_./])/).flatMap((piece) => [piece, make("wbr")]);
const addressOf = (name) => `#test=${encodeURIComponent(name.toWellFormed?.() ?? name).replace(/%3A|%2F/g, decodeURIComponent)}`;

/** A test's file or class, and its name. */
function partsOf(test) {
  const [, place = "", name = test] = /^([^[]*?)::(.+)$/s.exec(test) ?? [];
  return [place, name];
}
