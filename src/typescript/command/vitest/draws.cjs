// One Vitest test under `flakebook gate`. Each draw is one turn of Vitest's own retry loop.
"use strict";

const { DRAW } = require("../../loop/records.cjs");
const { inputsOf } = require("../../vitest/rows.cjs");
const { recorderOf } = require("../../vitest/task.cjs");
const { errorOf } = require("../following.cjs");

/** @import { Order } from "../following.cjs" */
/** @typedef {InstanceType<typeof import("../following.cjs").Following>} Following */

const AGAIN = { name: "Error", message: "The gate needs another draw" };
const ENDLESS = 1e9;

class Draws {
  #task;
  #following;
  #own;
  /** @type {object | undefined} */
  #ending;
  /** @type {AbortController | undefined} */
  #abort;

  /**
   * @param {any} task
   * @param {Following} following
   */
  constructor(task, following) {
    this.#task = task;
    this.#following = following;
    this.#own = { retry: task.retry, repeats: task.repeats, fails: task.fails };
  }

  /**
   * @param {number} index
   * @param {boolean} hasConditions Whether `retry` takes one, as it does from Vitest 4.1.
   */
  async begin(index, hasConditions) {
    const { retry, repeats = 0, fails, timeout, meta } = this.#task;
    const declared = { own_rule: Boolean(fails), rate: meta.flakebookRate };
    const retries = retry?.count ?? (Number(retry) || 0);
    const inputs = inputsOf(this.#task);
    await this.#following.begin({ index, inputs, declared, limit: timeout, retries, repeats });
    this.#holdRecords();
    const condition = new RegExp(`^${AGAIN.message}$`);
    const endless = hasConditions ? { count: ENDLESS, condition } : ENDLESS;
    Object.assign(this.#task, { retry: endless, repeats: 0, fails: false });
  }

  beforeDraw() {
    const { context } = this.#task;
    this.#task.result.errors = undefined;
    if (context._local) {
      context.expect.setState({
        assertionCalls: 0,
        isExpectingAssertions: false,
        expectedAssertionsNumber: null,
      });
    }
    if (context.signal.aborted) {
      // Before Vitest 5, one timeout would leave the signal aborted for every draw.
      this.#abort = new AbortController();
      Object.assign(context, { signal: this.#abort.signal });
    }
  }

  /** Vitest calls these last to first, so the draw is reported after all of its teardown. */
  afterBody() {
    (this.#task.onFinished ??= []).unshift(() => this.#report());
  }

  /** Call it once the retry loop has been left. */
  end() {
    const { result } = Object.assign(this.#task, this.#own);
    // What `aroundEach` throws comes after the report.
    if (this.#ending && result.state !== "fail") Object.assign(result, this.#ending);
    Object.assign(result, { retryCount: 0, attempts: [] }); // or reporters would call the test flaky
  }

  /** What a recipe records waits for the gate, which knows whether the draw was fresh. */
  #holdRecords() {
    const [{ context }, following] = [this.#task, this.#following];
    const { annotate } = context;
    context.annotate = async (/** @type {string} */ text, /** @type {unknown[]} */ ...rest) =>
      following.test && rest[0] === DRAW ? following.recording.note(text) : annotate(text, ...rest);
  }

  async #report() {
    const [task, following] = [this.#task, this.#following];
    const { result, meta } = task;
    this.#abort?.abort();
    if (meta.quarantine && following.test) following.test.declared.own_rule = true;
    const isSkipped = result.pending || result.state === "skip";
    const isExcused = meta.quarantine && meta.quarantine.outcome !== "skipped";
    if (isSkipped && !isExcused) return following.over("it was skipped");

    /** @type {any[]} */
    let errors = result.state === "pass" ? [] : result.errors?.length ? result.errors : [AGAIN];
    if (this.#own.fails) errors = errors.length ? [] : [{ name: "Error", message: "Expect test to fail" }];
    const order = await following.drew(errors).catch((error) => {
      return /** @type {Order} */ ({ verdict: "undecided", lines: [String(error)] }); // or it would loop for ever
    });
    if (order.draw) {
      task.onFailed = undefined;
      return Object.assign(result, { state: "fail", pending: false, errors: [AGAIN] });
    }
    const ending = { excused: order.excused && errors.length > 0, expectsFailure: this.#own.fails };
    for (const json of following.test ? [] : following.recording.records(ending)) {
      await recorderOf(task).write(json);
    }
    if (order.verdict === "pass") {
      const note = order.lines?.[0];
      this.#ending = order.excused && errors.length ? { state: "skip", note } : { state: "pass" };
    } else if (order.verdict) {
      const kept = following.isVoid || order.secret ? [] : errors;
      this.#ending = { state: "fail", errors: [errorOf(order, kept[0]), ...kept] };
    } else if (isSkipped) return undefined;
    else this.#ending = errors.length ? { state: "fail", errors } : { state: "pass" };

    // Before Vitest 4.1 only a pass leaves the retry loop. The test's `onTestFailed` hooks run first.
    const leave = () => Object.assign(result, { state: "pass", errors: undefined });
    if (result.state === "fail" && order.verdict !== "pass") (task.onFailed ??= []).unshift(leave);
    else leave();
  }
}

module.exports = { Draws };
