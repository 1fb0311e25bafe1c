// Text as index terms. Pages and queries both pass through here, so that it does not matter how either spells a word.
import { stemmer } from "../vendor/stemmer/stemmer-2.0.1.js";

const set = (text) => new Set(text.split(/\s+/));
// These are skipped, so "mock the model" is "mock model".
const FILLER = set(`a an the i im ive me my we our us you your it its they their them this that these those there is are am was were
  be been being do does did have has had can could should would will shall may might of to for and or but so as if than then
  just very really please some any about with from by into get gets getting got use using`);
// These count only together with a neighbour, as in "time out", "non-blocking" or "how many".
const WEAK = set(`how what whats why when where which who in on at out up off down over not no non dont doesnt cant isnt wont
  didnt re un pre vs versus all only too still keep keeps after before between without make need want way best good handle one`);
// Both spellings are changed alike, so it does no harm that "promise" becomes "promize".
const AMERICAN = [
  [/(?<=\w{3})([iy])s(e[sdr]?|ers|ing|ations?|able)$/, "$1z$2"],
  [/(?<=\w{3})our(s|ed|ing|al|able|ites?)?$/, "or$1"],
  [/(?<=\w{2})tre(s?)$/, "ter$1"],
  [/(?<=\w{3})ogue(s?)$/, "og$1"],
  [/(?<=\w{3})ence(s?)$/, "ense$1"],
  [/^artefact/, "artifact"],
  [/^judgement/, "judgment"],
  [/^grey/, "gray"],
];
// Which small number a reader has in mind rarely matters. Zero and the HTTP statuses do.
const COUNT = /^([1-9]\d?|100|n|k|two|three|four|five|ten|twenty)$/;
const WORD = /\p{Lu}{2,}s(?!\p{Ll})|\p{Lu}+(?!\p{Ll})|\p{Lu}?\p{Ll}+|\p{L}+|\p{N}+/gu;

const stems = new Map();
export function stem(word) {
  if (!stems.has(word)) stems.set(word, stemmer(AMERICAN.reduce((spelt, rule) => spelt.replace(...rule), word)));
  return stems.get(word);
}

export const isCommon = (word) => FILLER.has(word) || WEAK.has(word);

/** The words in lower case. `RateLimitError`, `rate_limit_error` and "rate-limit error" give the same three. */
export function words(text) {
  const plain = text.normalize("NFKD").replace(/\p{M}|['’]s\b|(?<=\p{L})['’](?=\p{L})/gu, "").replace(/(?<=\w)[@^](?=\w)/g, " at ");
  return (plain.match(WORD) ?? []).map((word) => word.toLowerCase());
}

/**
 * A term for each word, and for each run of up to `longest` words written as one, with the places of those words.
 * So "non-deterministic" meets "nondeterministic", and words count for more when they are found side by side.
 */
export function terms(list, longest = 2) {
  const kept = [...list.keys()].filter((place) => !FILLER.has(list[place]));
  const found = [];
  for (const start of kept.keys()) {
    for (let end = start + 1; end <= Math.min(start + longest, kept.length); end++) {
      const places = kept.slice(start, end);
      const run = places.map((place) => list[place]);
      const counted = run.map((word) => (COUNT.test(word) ? "#" : word));
      if (counted.every((word) => WEAK.has(word) || word.length === 1) && counted.join("").split("#").length < 3) continue;
      // The second form lets "timed out" meet "timeout", and "20 times" meet "N times".
      const forms = [run.join(""), counted.slice(0, -1).map(stem).join("") + counted.at(-1)];
      for (const term of new Set(forms.map(stem))) found.push({ term, places });
    }
  }
  return found;
}

/** Flags and names in code, exactly as written, so that `--reruns` counts for more where it is a flag than where it is a word. */
export const names = (text) => (text.toLowerCase().match(/(?<![\w-])--[a-z][\w-]*|\b[a-z\d]+_\w+/g) ?? []).map((name) => `=${name}`);

/** Everything that is one slip of the finger away: a letter swapped, dropped, added or mistaken. */
export function* slips(word) {
  for (let place = 0; place <= word.length; place++) {
    const [before, after] = [word.slice(0, place), word.slice(place)];
    if (after.length > 1) yield before + after[1] + after[0] + after.slice(2);
    if (after) yield before + after.slice(1);
    for (const letter of "abcdefghijklmnopqrstuvwxyz") {
      yield before + letter + after;
      if (after) yield before + letter + after.slice(1);
    }
  }
}
