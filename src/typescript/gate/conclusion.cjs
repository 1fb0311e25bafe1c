// The verdict on the whole run, in the words that pytest's gate uses.
"use strict";

/** @import { Finding } from "./policy.cjs" */
/** @import { Terms } from "./terms.cjs" */

/**
 * @typedef {object} RunSeen
 * @property {Finding[]} findings
 * @property {boolean} failedOtherwise Something failed that the gate does not judge, such as a vote.
 * @property {boolean} outage
 * @property {number} skipped
 * @property {number} lacking Those of the skipped that main runs.
 */

const LEAST_TESTS = 3; // so that one or two tests answer only to their own rules
const MOST_MISSING = 0.2;
const SHOWN = 20;

const testCount = (/** @type {{ length: number }} */ { length }) =>
  `${length} test${length === 1 ? "" : "s"}`;

/**
 * The summary, and the exit code: 0 green, 1 red, 3 could not tell.
 * @param {RunSeen} seen
 * @param {Terms} terms
 */
function conclude(seen, terms) {
  const { findings, failedOtherwise, outage, skipped, lacking } = seen;
  const having = (/** @type {Finding["verdict"]} */ verdict) => findings.filter((f) => f.verdict === verdict);
  const [red, unsettled] = [having("fail"), having("no verdict")];
  const losers = findings.filter(({ points }) => points);
  const lost = losers.reduce((sum, { points }) => sum + points, 0);
  const suiteIsRed = losers.length >= LEAST_TESTS && lost > terms.allowance;
  const against = terms.side === "now" ? "on main" : "the baseline allows";

  /** @type {Array<[applies: unknown, code: number, headline: string]>} */
  const outcomes = [
    [red.length, 1, `RED: ${testCount(red)} failed more than ${against}.`],
    [suiteIsRed, 1, `RED: many tests fail a little more than ${against}.`],
    [failedOtherwise, 1, "RED: something failed that the gate does not judge. It is shown above."],
    [outage, 3, "COULD NOT TELL: the provider is not answering, so the run was stopped."],
    [unsettled.length, 3, `COULD NOT TELL: there is no verdict on ${testCount(unsettled)}.`],
    [
      lacking > MOST_MISSING * (lacking + findings.length) || (skipped && !findings.length),
      3,
      `COULD NOT TELL: the run skipped ${testCount({ length: skipped })}. Is an API key missing?`,
    ],
    [!findings.length, 0, "NO VERDICT: no test was judged."],
    [true, 0, `GREEN: none of ${testCount(findings)} failed more than ${against}.`],
  ];
  const [, code, headline] = outcomes.filter(([applies]) => applies)[0];
  const lines = [`flakebook gate, for ${terms.side === "now" ? "a change" : "main"}`, headline];
  if (suiteIsRed) {
    lines.push(
      `The suite is worse as a whole: ${losers.length} tests failed at or near their first try, which is ` +
        "more than is usual on main. Look at what they share: the model, its settings or a system prompt.",
    );
  }
  const list = (/** @type {string} */ heading, /** @type {Finding[]} */ those) => {
    const all = those.flatMap(({ id, line }) => (line ? `  ${id}: ${line}` : [])).sort();
    if (all.length) lines.push(heading, ...all.slice(0, SHOWN));
    if (all.length > SHOWN) lines.push(`  and ${all.length - SHOWN} more`);
  };
  list("Red:", red);
  list("No verdict:", unsettled);
  list("Already failing on main, so not charged to this build:", having("already failing"));
  const cleared = suiteIsRed ? "though none is red alone" : "and then passed often enough to clear it";
  list(`Failed, ${cleared}:`, having("pass"));

  const fresh = findings.filter(({ isNew }) => isNew);
  if (fresh.length) lines.push(`With no record on main: ${testCount(fresh)}.`);
  if (skipped) lines.push(`Skipped, and so not judged: ${testCount({ length: skipped })}.`);
  const warnings = [...terms.warnings];
  if (fresh.length > 1 && fresh.length === findings.length) {
    warnings.push("the baseline knows none of these tests. Was it made from Vitest's reports?");
  }
  return { code, text: [...lines, ...warnings.map((text) => `Warning: ${text}`)].join("\n") };
}

module.exports = { conclude };
