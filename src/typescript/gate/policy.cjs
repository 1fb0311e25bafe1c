// The gate's policy for one test: look up, and count.
"use strict";

const { noAnswer } = require("../calls/answers.cjs");
const { SPENT, redraw, verdictOf } = require("../loop/draws.cjs");
const { classify, typeOf } = require("../calls/errors.cjs");
const { NEW } = require("./file.cjs");
const { THOROUGH_DRAWS } = require("./terms.cjs");

/** @import { NoAnswer } from "../calls/answers.cjs" */
/** @import { Policy, Step } from "../loop/draws.cjs" */
/** @import { Thrown } from "../loop/records.cjs" */
/** @import { Boundaries } from "./file.cjs" */
/** @import { Terms } from "./terms.cjs" */

/**
 * How a test has done so far.
 * @typedef {object} Finding
 * @property {string} id
 * @property {"pass" | "already failing" | "fail" | "no verdict"} [verdict]
 * @property {string} [line] Absent for a test that never failed.
 * @property {number} points
 * @property {boolean} [isNew]
 */

const REDRAWS = 2;
const NAMESAKES =
  "as several tests on main have this file name and title, one of them already fails, and this run does " +
  "not show which one this is. Run every project, or give the tests different titles";

/**
 * A test that overran, or whose request was refused as wrong, has failed.
 * @param {Thrown} error
 * @returns {NoAnswer | undefined}
 */
function outageIn(error) {
  const why = noAnswer(error);
  return why?.kind === "outage" ? why : undefined;
}

/** @param {NoAnswer} noanswer */
function noAnswerFrom({ error }) {
  return `as the provider gave no answer: ${classify(error)?.cause ?? typeOf(error)}`;
}

class GatePolicy {
  noAnswer = outageIn;
  /**
   * Seconds, where the runner's copy of the error has lost the provider's headers.
   * @type {number | undefined}
   */
  retryAfter;
  passes = 0;
  failures = 0;
  /** @type {Thrown | undefined} */
  lastFailure;
  /** @type {Thrown | undefined} */
  trouble; // the last failure or provider error

  /**
   * @param {string} id
   * @param {Terms} terms
   * @param {InstanceType<typeof import("./ledger.cjs").Ledger>} ledger
   * @param {string} worker
   * @param {string[]} [rivals] Every id that may be this test's, where that cannot be told.
   */
  constructor(id, terms, ledger, worker, rivals = []) {
    // It is green only by each record that can fail a test, and red only by every record.
    const edgesOf = (/** @type {string} */ each) => terms.rules[terms.tests[each][terms.side]];
    const strict = rivals.filter((each) => edgesOf(each).red.length);
    const own = strict[0] ?? id;
    const line = Object.hasOwn(terms.tests, own) ? terms.tests[own] : undefined;
    const name = line?.[terms.side] ?? NEW;
    const known = terms.side === "now" ? "on main it" : "the baseline expects a test that";
    this.finding = { id, points: 0, isNew: name === NEW };
    this.terms = terms;
    this.ledger = ledger;
    this.worker = worker;
    this.edges = terms.rules[name];
    this.against = name === NEW ? "it has no record on main, so it is taken as a test that" : known;
    this.note = line?.note;
    this.allEdges = [this.edges, ...strict.map(edgesOf)];
    this.mayBeExcused = strict.length < rivals.length;
    this.excuses = !this.edges.red.length;
  }

  /**
   * @param {Thrown} [failure]
   * @returns {Step}
   */
  answered(failure) {
    const { edges, terms } = this;
    this.retryAfter = undefined;
    if (failure) {
      this.failures++;
      this.trouble = this.lastFailure = failure;
      const counted = terms.thorough ? THOROUGH_DRAWS : 1;
      if (this.passes + this.failures <= counted) this.finding.points += edges.points;
    } else this.passes++;

    const { passes, failures } = this;
    if (this.excuses && failure) {
      const line = `already failing on main: ${this.tally()}`;
      return this.end("already failing", line, { next: "skip", note: line });
    }
    if (this.allEdges.every(({ red }) => failures >= (red[passes] ?? Infinity))) {
      if (this.mayBeExcused)
        return this.giveUp(`${NAMESAKES}. It failed ${failures} of ${passes + failures}`);
      const line = [this.tally(), this.note?.replace(/\.$/, "")].filter(Boolean).join(". ");
      return this.end("fail", line, verdictOf("GateError", line, /** @type {Thrown} */ (this.lastFailure)));
    }
    const mode = terms.thorough ? "thorough" : "green";
    const cleared = this.allEdges.every((each) => passes >= (each[mode][failures] ?? Infinity));
    if (this.excuses || cleared) {
      return this.end("pass", failures ? this.tally() : undefined, { next: "pass" });
    }
    if (passes + failures >= terms.maxCalls) {
      return this.giveUp(`as it failed too often for green, and too seldom for red: ${this.tally()}`);
    }
    if (this.mayDraw()) return { next: "draw" };
    return this.giveUp(`with the run's extra calls spent: ${this.tally()}`);
  }

  /**
   * @param {NoAnswer} why
   * @param {number} inARow
   * @returns {Step}
   */
  unanswered(why, inARow) {
    this.trouble = why.error;
    if (why.transient && inARow <= REDRAWS && this.mayDraw()) {
      return redraw({ ...why, retryAfter: why.retryAfter ?? this.retryAfter }, 1000, inARow);
    }
    return this.giveUp(noAnswerFrom(why), true);
  }

  /** @param {Thrown} last */
  unrepeatable(last) {
    this.trouble ??= last;
    return this.giveUp(SPENT);
  }

  skipped() {
    const line = "could not tell, as it failed and then skipped itself";
    if (this.trouble) Object.assign(this.finding, { verdict: "no verdict", line });
  }

  mayDraw() {
    return !this.trouble || this.ledger.takeCall();
  }

  tally() {
    const draws = this.passes + this.failures;
    return `failed ${this.failures} of ${draws}; ${this.against} ${this.edges.says}`;
  }

  /**
   * @param {string} reason
   * @returns {Step}
   */
  giveUp(reason, unanswered = false) {
    const line = `could not tell, ${reason}`;
    return this.end(
      "no verdict",
      line,
      verdictOf("NoVerdict", line, /** @type {Thrown} */ (this.trouble)),
      unanswered,
    );
  }

  /**
   * @param {Finding["verdict"]} verdict
   * @param {Finding["line"]} line
   * @param {Step} step
   */
  end(verdict, line, step, unanswered = false) {
    Object.assign(this.finding, { verdict, line });
    this.ledger.endTest(this.worker, unanswered);
    return step;
  }
}

module.exports = { REDRAWS, outageIn, noAnswerFrom, GatePolicy };
