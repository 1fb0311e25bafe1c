// A Jest file's tests under `flakebook gate`, run one at a time. It follows the events of jest-circus.
//
// A block's tests are taken from an iterator. Ours hands out a test again for as long as the gate orders
// draws, so Jest itself runs each one, with fresh hooks and a timeout of its own.
"use strict";

const { noteRows } = require("../../jest/rows.cjs");
const { Inputs } = require("../../loop/inputs.cjs");
const { DRAW } = require("../../loop/records.cjs");
const { errorOf } = require("../following.cjs");
const { BeforeAll } = require("./before-all.cjs");

/** @typedef {InstanceType<typeof import("../following.cjs").Following>} Following */

const EVENTS = /^(setup|run_start|hook_(start|success|failure)|test_(started|done))$/;
const EXPECTS_ERROR = /\.rejects\b/;
const RETRY_TIMES = Symbol.for("RETRY_TIMES");

class Draws {
  /** @type {any[]} */
  #tests = [];
  #again = new Set();
  /** Those of `describe.each`, by block. */
  #rows = new Map();
  /** @type {Map<unknown, string>} */
  #records = new Map();
  #retries = 0;
  #following;
  #sandbox;
  #project;
  #blocks;

  /**
   * @param {Following} following
   * @param {any} sandbox The tests' global object.
   * @param {string} project
   */
  constructor(following, sandbox, project) {
    this.#following = following;
    this.#sandbox = sandbox;
    this.#project = project;
    this.#blocks = new BeforeAll(following);
  }

  /** The draw records of each of the file's tests, in the order of Jest's results. */
  get records() {
    return this.#tests.map((test) => this.#records.get(test) ?? "");
  }

  /** @param {{ name: string }} event */
  handles({ name }) {
    return EVENTS.test(name);
  }

  /**
   * @param {any} event
   * @param {any} state
   */
  on(event, state) {
    if (event.name === "setup") return this.#noteRows(event.runtimeGlobals, state);
    if (event.name === "run_start") return this.#prepare(state);
    if (event.name === "test_started") return this.#start(event.test, state);
    if (event.name === "test_done") return this.#report(event.test);
    if (event.name === "hook_start") return this.#blocks.hookStarts(event.hook, this.#tests);
    return this.#blocks.hookEnds(event, state);
  }

  /**
   * @param {unknown} globals
   * @param {any} state
   */
  #noteRows(globals, state) {
    noteRows(globals, (row, body) => {
      const { test } = this.#following;
      if (!test) return void this.#rows.set(state.currentDescribeBlock, row);
      test.inputs.remember(row);
      test.expectsError ||= EXPECTS_ERROR.test(String(body));
    });
  }

  /** @param {any} state */
  async #prepare(state) {
    const nodes = nodesIn(state.rootDescribeBlock);
    this.#tests = nodes.filter(({ type }) => type === "test");
    const listed = this.#tests.map((test) => ({ title: titleOf(test), skipped: isSkipped(test) }));
    const { run, plain } = await this.#following.collected(this.#project, listed);
    this.#following.isLeftAlone = Boolean(plain) && this.#tests.some(({ concurrent }) => concurrent);
    if (this.#following.isLeftAlone) return;
    this.#retries = Number.parseInt(this.#sandbox[RETRY_TIMES], 10) || 0;
    this.#sandbox[RETRY_TIMES] = 0;
    if (run) state.testNamePattern = null; // on the base, where the test may have another name
    const isWanted = (/** @type {any} */ node) => run?.includes(this.#tests.indexOf(node));
    for (const node of nodes) {
      if (run && !nodesIn(node).some(isWanted)) node.mode = "skip";
      if (node.children) this.#handOutAgain(node.children);
      else node.concurrent = false;
    }
  }

  /** @param {any[]} children */
  #handOutAgain(children) {
    const again = this.#again;
    function* each() {
      for (const child of children.slice()) {
        do yield child;
        while (again.delete(child));
      }
    }
    // flakebook/jest would put in an iterator for its votes, which the gate draws instead.
    Object.defineProperty(children, Symbol.iterator, { get: () => each, set() {} });
  }

  /**
   * @param {any} test
   * @param {any} state
   */
  async #start(test, state) {
    if (this.#following.isLeftAlone) return;
    this.#blocks.again(test, state.rootDescribeBlock);
    if (this.#following.test || test.errors.length) return; // a further draw, or a `beforeAll` has failed
    const inputs = new Inputs();
    for (let block = test.parent; block; block = block.parent) inputs.remember(this.#rows.get(block));
    await this.#following.begin({
      index: this.#tests.indexOf(test),
      limit: test.timeout || state.testTimeout,
      inputs,
      expectsError: EXPECTS_ERROR.test(String(test.fn)),
      declared: { own_rule: Boolean(test.failing) },
      retries: this.#retries,
      repeats: 0,
    });
  }

  /** @param {any} test */
  async #report(test) {
    if (!this.#following.test) return;
    const errors = [...(test.excusedErrors?.splice(0) ?? []), ...test.errors].map(thrownOf);
    const order = await this.#following.drew(errors);
    test.invocations = 1; // or a report would take the draws for retries
    if (order.draw) this.#again.add(test);
    else this.#record(test, Boolean(order.excused) && errors.length > 0);
    if (order.draw || (order.verdict === "pass" && errors.length)) {
      test.errors = [];
      this.#sandbox[Symbol.for("$$jest-matchers-object")]?.state.snapshotState?.clear(test);
      if (order.excused) test.status = "skip";
    } else if (order.verdict && order.verdict !== "pass") {
      const kept = this.#following.isVoid || order.secret ? [] : test.errors;
      test.errors = [Object.assign(new Error(), errorOf(order, kept.length && errors[0])), ...kept];
    }
  }

  /**
   * A recipe that the test uses has its own way into the report.
   * @param {any} test
   * @param {boolean} excused
   */
  #record(test, excused) {
    const { recording } = this.#following;
    const records = recording.records({ excused, expectsFailure: test.failing });
    if (recording.write) return records.forEach(recording.write);
    const text = records.map((json) => `${DRAW} ${json}`).join("\n");
    if (text) this.#records.set(test, text);
  }
}

/**
 * @param {any} node
 * @returns {any[]}
 */
function nodesIn(node) {
  return [node, ...(node.children ?? []).flatMap(nodesIn)];
}

/**
 * @param {any} node
 * @returns {string}
 */
function titleOf({ parent, name }) {
  return parent.parent ? `${titleOf(parent)} > ${name}` : name;
}

/**
 * @param {any} node
 * @returns {boolean}
 */
function isSkipped({ mode, parent }) {
  return mode === "skip" || mode === "todo" || Boolean(parent && isSkipped(parent));
}

/**
 * Jest pairs an error with the place of its test, and reports a timeout as a string.
 * @param {unknown} entry
 */
function thrownOf(entry) {
  const [error, place] = Array.isArray(entry) ? entry : [entry];
  return typeof error?.message === "string" ? error : { message: String(error), stack: place?.stack };
}

module.exports = { Draws };
