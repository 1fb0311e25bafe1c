// A test's draw records under `flakebook gate`. Without them a report holds only the verdict, which hides every flake.
"use strict";

const { outcomeOf } = require("../calls/answers.cjs");
const { classify, typeOf } = require("../calls/errors.cjs");

/** @typedef {{ outcome: string; message?: string; blocking?: boolean; [field: string]: unknown }} Draw */

const LONGEST_MESSAGE = 1900;

class Recording {
  /**
   * The way into the report, if a recipe has one of its own.
   * @type {((json: string) => unknown) | undefined}
   */
  write;
  /** @type {Draw[]} */
  #noted = [];
  /** @type {Draw[]} */
  #kept = [];
  #place = { trial: 1, attempt: 1 };
  #hasRecipe = false;

  /**
   * A recipe's record of the draw under way. The recipe cannot know whether that draw is a replay.
   * @param {string} json
   */
  note(json) {
    this.#noted.push(JSON.parse(json));
    this.#hasRecipe = true;
  }

  /** A replay is no fresh draw, and neither is one that the gate cut short. */
  drop() {
    this.#noted = [];
  }

  /**
   * @param {any} error
   * @param {object} draw
   * @param {number} draw.seconds
   * @param {string} [draw.text] The failure's words, if the command has found no secret in them.
   * @param {boolean} [draw.isRetried] By the runner's own setting.
   */
  keep(error, { seconds, text, isRetried = false }) {
    const outcome = outcomeOf(error);
    const own = { outcome, message: error && messageOf(error, text), duration_s: seconds };
    const draws = this.#noted.splice(0);
    // A judge's threshold records its score before the test has ended.
    const failedLater = error && draws.at(-1)?.outcome === "passed";
    if (!draws.length || failedLater) draws.push({ ...draws.pop(), ...own });
    for (const draw of draws) {
      this.#kept.push({ ...draw, v: 1, ...this.#place });
      this.#place.attempt++;
    }
    if (!isRetried && draws.at(-1)?.outcome !== "error") {
      this.#place = { trial: this.#place.trial + 1, attempt: 1 };
    }
  }

  /**
   * None, where the runner's own result says it all.
   * @param {{ excused?: boolean; expectsFailure?: boolean }} ending
   */
  records({ excused, expectsFailure }) {
    const isOnePass = this.#kept.length === 1 && this.#kept[0].outcome === "passed";
    if (!this.#hasRecipe && (isOnePass || expectsFailure)) return [];
    return this.#kept.map((draw) => JSON.stringify(excused ? { ...draw, blocking: false } : draw));
  }
}

/**
 * @param {any} error
 * @param {string} [text]
 */
function messageOf(error, text) {
  const found = classify(error);
  const facts = [found?.cause, found?.status].filter(Boolean).join(", ");
  return (text?.slice(0, LONGEST_MESSAGE) ?? typeOf(error)) + (found ? ` [provider: ${facts}]` : "");
}

module.exports = { Recording };
