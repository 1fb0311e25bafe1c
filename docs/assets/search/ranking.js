// Which pages answer a query. MiniSearch holds the index and scores each term (BM25).
import MiniSearch from "../vendor/minisearch/minisearch-7.2.0.js";
import { isCommon, names, slips, stem, terms, words } from "./words.js";

const FIELDS = { title: 2, synonyms: 3, headings: 1, text: 1, code: 0.3 };
// A long list of synonyms does not make each of them count for less, so length matters little.
const BM25 = { k: 1.2, b: 0.3, d: 0.3 };
// What a term counts for, beside a word that was typed.
const [EXACT, JOINED, ALIKE, COMPLETED, CORRECTED] = [2, 0.6, 0.5, 0.8, 0.8];
// Below 1, so that one word in many fields counts for less than several words of the query.
const LEVELLING = 0.7;
const MOST_WORDS = 80; // of a pasted log

export class Ranking {
  constructor({ docs: pages, config: { alike } }) {
    this.pages = pages;
    this.counts = new Map(); // of every word as it is written
    this.index = new MiniSearch({
      fields: Object.keys(FIELDS),
      extractField: (page, field) => (field === "id" ? page.id : page[field].join("\n")),
      tokenize: (text, field) => text.split("\n").flatMap((line) => this.learn(line, field)),
      processTerm: (term) => term,
      searchOptions: { tokenize: (term) => [term], boost: FIELDS, bm25: BM25 },
    });
    this.index.addAll(
      pages.map(({ synonyms, sections }, id) => ({
        id,
        synonyms,
        title: sections.slice(0, 1).map((section) => section.title),
        headings: sections.slice(1).map((section) => section.title),
        text: sections.flatMap((section) => section.lines),
        code: [...new Set(sections.flatMap((section) => section.code))],
      })),
    );
    this.alike = new Map();
    for (const group of alike) {
      for (const phrase of group) this.learn(phrase);
      const members = group.map((phrase) => stem(words(phrase).join("")));
      for (const member of members) this.alike.set(member, [...(this.alike.get(member) ?? []), ...members]);
    }
  }

  learn(line, field) {
    const list = words(line);
    for (const word of list) this.counts.set(word, (this.counts.get(word) ?? 0) + 1);
    const whole = list.length > 2 && list.length < 6 ? [stem(list.join(""))] : []; // "llmasajudge"
    const found = terms(list, field === "text" ? 2 : 3).map(({ term }) => term);
    return [...new Set([...found, ...whole, ...names(line)])];
  }

  knows(word) {
    return isCommon(word) || this.counts.has(word) || this.index.search(stem(word)).length > 0;
  }

  /** What a word that is on no page may stand for, and how far to trust that. */
  repair(word, isLast) {
    const commonest = (list) => list.filter((it) => this.counts.has(it)).sort((a, b) => this.counts.get(b) - this.counts.get(a))[0];
    if (!/^[a-z]{2,40}$/.test(word)) return [[word], 1];
    const completed = isLast && commonest([...this.counts.keys()].filter((known) => known.startsWith(word)));
    if (completed) return [[completed], COMPLETED];
    if (word.length < 4) return [[word], 1];
    const near = [...slips(word)];
    const corrected = commonest(near);
    // A short word is one slip from many others, and may well be right as it is.
    if (corrected) return [[corrected], word.length < 6 ? CORRECTED / 2 : CORRECTED];
    for (let cut = word.length - 3; cut >= 3; cut--) {
      const halves = [word.slice(0, cut), word.slice(cut)];
      if (halves.every((half) => this.counts.has(half))) return [halves, CORRECTED];
    }
    return [[(word.length > 6 && near.find((slip) => this.knows(slip))) || word], CORRECTED];
  }

  /** The query's terms. Each has a weight, and stands for the words at `places`. */
  read(query) {
    const typed = words(query).slice(0, MOST_WORDS);
    const [list, trust] = [[], []];
    for (const [place, word] of typed.entries()) {
      // Half of a word that was split, as in "quaran tine", is not a slip.
      const joins = [place - 1, place].some((start) => start >= 0 && this.counts.has(typed.slice(start, start + 2).join("")));
      const [meant, weight] = joins || this.knows(word) ? [[word], 1] : this.repair(word, place === typed.length - 1);
      for (const part of meant) list.push(part), trust.push(weight);
    }
    const found = new Map();
    for (const { term, places } of terms(list, 3)) {
      const isOneWord = places.length === 1 || this.counts.has(places.map((place) => list[place]).join(""));
      const weight = Math.min(...places.map((place) => trust[place])) * (isOneWord ? 1 : JOINED);
      if (!found.has(term)) found.set(term, { term, places, weight });
    }
    const exact = [...new Set(names(query))].slice(0, MOST_WORDS).map((term) => ({ term, places: [], weight: EXACT }));
    return [...found.values(), ...exact];
  }

  /** The pages, best first, and what finding each term in a line of theirs is worth. */
  rank(query) {
    const [found, worth, asked] = [new Map(), new Map(), new Set()];
    for (const { term, places, weight } of this.read(query)) {
      const best = new Map(); // a page scores for the word or for one that is alike, not for both
      for (const other of new Set([term, ...(this.alike.get(term) ?? [])])) {
        const [hits, share] = [this.index.search(other), weight * (other === term ? 1 : ALIKE)];
        if (!hits.length) continue;
        // MiniSearch judges rarity field by field, so a word that every page uses, such as "CI", scores high in a title.
        const value = share * Math.sqrt(Math.log(1 + this.pages.length / hits.length));
        worth.set(other, Math.max(worth.get(other) ?? 0, value));
        for (const { id, score } of hits) best.set(id, Math.max(best.get(id) ?? 0, value * score ** LEVELLING));
      }
      for (const [id, score] of best) {
        if (!found.has(id)) found.set(id, { score: 0, places: new Set() });
        found.get(id).score += score;
        for (const place of places) found.get(id).places.add(place), asked.add(place);
      }
    }
    const pages = [...found].map(([id, { score, places }]) => ({
      page: this.pages[id],
      score: score * this.pages[id].weight * Math.sqrt((places.size + 1) / (asked.size + 1)),
    }));
    return { pages: pages.sort((a, b) => b.score - a.score), worth };
  }
}
