// The running Jest test. All that relies on the inside of jest-circus is here.
//
// A block's tests are taken from an iterator. Ours hands out a test again for as long as
// it needs draws, so Jest itself runs each one, with fresh hooks and a timeout of its own.
"use strict";

const { afterAll, beforeAll, describe, expect, it } = require("@jest/globals");
const { outcomeOf, recordEnd } = require("../calls/answers.cjs");
const { isBrokenImport } = require("../recipes/entry.cjs");
const { Inputs } = require("../loop/inputs.cjs");
const { DRAW } = require("../loop/records.cjs");
const { underTheCommand } = require("../command/declaring.cjs");
const { noteRows } = require("./rows.cjs");

/** @import { Recorder, Thrown } from "../loop/records.cjs" */

/**
 * What the recipes have asked for one test, and how far it has come.
 * @typedef {object} Progress
 * @property {any} test
 * @property {string[]} records
 * @property {InstanceType<typeof Inputs>} inputs
 * @property {InstanceType<typeof import("../loop/draws.cjs").DrawLoop>} [loop]
 * @property {{ label: string; outcome?: string }} [quarantine]
 * @property {Draw} [draw] The one under way.
 * @property {boolean} [again]
 * @property {Error} [lost]
 * @property {boolean} [excused]
 */
/** @typedef {Recorder & Progress} Watched */
/** @typedef {{ inputs: Progress["inputs"]; setUp?: boolean; beforeTeardown?: number }} Draw */
/** @typedef {{ tests: Map<unknown, Watched>; rows: Map<unknown, unknown>; test?: any; draw?: Draw }} Session */

/** @type {any} */
const globals = globalThis;
const circus =
  globals[Object.getOwnPropertySymbols(globals).find((s) => s.description === "JEST_STATE_SYMBOL") ?? ""];
// On the global object, since jest.resetModules() loads this file anew.
/** @type {Session} */
const session = (globals[Symbol.for("flakebook.jest")] ??= install());

/**
 * The test whose body is running. `name` is the recipe that asks.
 * @param {string} name
 * @returns {Watched & { draw: Draw }}
 */
function running(name) {
  const { test, draw, tests } = session;
  const caller = expect.getState().currentConcurrentTestName?.();
  if (!draw?.setUp || draw.beforeTeardown !== undefined || (caller && caller !== titleOf(test))) {
    throw new Error(`Call ${name}() in the body of a running test that is not concurrent`);
  }
  if (!tests.has(test)) {
    /** @type {string[]} */
    const records = [];
    const own = (/** @type {string} */ json) => records.push(`${DRAW} ${json}`);
    // Under `flakebook gate` a record waits for the gate, which knows whether the draw was fresh.
    const held = underTheCommand()?.test && underTheCommand()?.recording;
    if (held) held.write = own;
    const write = held ? held.note.bind(held) : own;
    tests.set(test, { test, records, write, inputs: draw.inputs, cursor: { trial: 1, attempt: 1 } });
  }
  return Object.assign(/** @type {Watched} */ (tests.get(test)), { draw });
}

/**
 * A mistake in a recipe's arguments is broken set-up: no vote or quarantine may absorb it.
 * @param {string} name
 * @param {(watched: Watched) => void} apply
 */
function setUpRecipe(name, apply) {
  const watched = running(name);
  watched.draw.setUp = false;
  if (watched.test.failing) {
    watched.test.failing = false;
    throw new Error(`${name} cannot be combined with test.failing`);
  }
  apply(watched);
  watched.draw.setUp = true;
}

/**
 * @param {any} test
 * @returns {string}
 */
function titleOf({ parent, name }) {
  return parent.parent ? `${titleOf(parent)} ${name}` : name;
}

/** @returns {Session} */
function install() {
  if (!circus) throw new Error("flakebook needs jest-circus, the default runner of Jest 29 and 30");
  if (circus.hasStarted) throw new Error("Import flakebook/jest at the top of the test file");
  beforeAll(() => prepare(circus.rootDescribeBlock));
  afterAll(() => session.tests.forEach(report));
  noteRows({ describe, it }, (row) => {
    if (circus.hasStarted) session.draw?.inputs.remember(row);
    else session.rows.set(circus.currentDescribeBlock, row);
  });
  return { tests: new Map(), rows: new Map() };
}

/**
 * Every block and hook is known by now, so ours can go outermost and innermost.
 * @param {any} block
 */
function prepare(block) {
  const hook = (/** @type {string} */ type, /** @type {() => unknown} */ fn) => {
    return { type, fn, parent: block, asyncError: new Error(), timeout: 2 ** 31 - 1 };
  };
  const inThisBlock = (/** @type {() => unknown} */ fn) => () =>
    void (session.test?.parent === block && fn());
  block.hooks = [
    ...(block.parent ? [] : [hook("beforeEach", start)]),
    hook("afterEach", inThisBlock(endBody)),
    ...block.hooks,
    hook("beforeEach", inThisBlock(endSetUp)),
    ...(block.parent ? [] : [hook("afterEach", finish)]),
  ];
  const { children } = block;
  for (const child of children) if (child.type === "describeBlock") prepare(child);
  children[Symbol.iterator] = function* () {
    for (const child of children.slice()) {
      do yield child;
      while (session.tests.get(child)?.again);
    }
  };
}

function start() {
  const test = circus.currentlyRunningTest;
  const watched = session.tests.get(test);
  if (watched?.lost) throw watched.lost; // jest.retryTimes must not hold a second vote
  const inputs = watched?.inputs ?? new Inputs();
  for (let block = test.parent; block; block = block.parent) inputs.remember(session.rows.get(block));
  Object.assign(session, { test, draw: { inputs } });
  if (watched?.quarantine) watched.cursor.blocking = true; // set-up is outside a quarantine
}

function endSetUp() {
  if (session.draw) session.draw.setUp = true;
}

function endBody() {
  // Jest would add these only after the last hook.
  const { errors } = session.test;
  const { suppressedErrors } = expect.getState();
  if (session.tests.has(session.test)) {
    errors.push(...suppressedErrors.splice(0));
    const counts = expect.extractExpectedAssertionsErrors().map(({ error }) => error);
    // A body that threw never reached its assertions, so the count says nothing more.
    if (!errors.length) errors.push(...counts);
  }
  if (session.draw) session.draw.beforeTeardown = errors.length;
}

async function finish() {
  const { test, draw } = session;
  Object.assign(session, { test: undefined, draw: undefined });
  const watched = session.tests.get(test);
  if (!watched || !draw) return;
  Object.assign(watched, { draw: undefined, again: false, excused: false });
  const { cursor, loop, quarantine } = watched;
  /** @type {Thrown[]} */
  const errors = test.errors.map(thrownOf);
  const outsideBody = (/** @type {Thrown} */ error) =>
    !draw.setUp || errors.indexOf(error) >= (draw.beforeTeardown ?? Infinity);
  const broken = errors.find((error) => outsideBody(error) || isBrokenImport(error));
  if (quarantine && broken) cursor.blocking = true;

  /** @type {Thrown | undefined} */
  let error = broken ?? errors[0];
  if (loop) {
    const step = await loop.judge({ errors, outsideBody });
    watched.again = step.next === "draw";
    if (watched.again) /** @type {any} */ (expect.getState()).snapshotState?.clear(test);
    error = step.next === "fail" ? (watched.lost = asError(step.error)) : undefined;
    test.errors = error ? [error] : [];
  } else await recordEnd(watched, error, Boolean(broken));

  if (quarantine) quarantine.outcome = outcomeOf(error, Boolean(broken));
  watched.excused = Boolean(error) && cursor.blocking === false;
  test.excusedErrors = watched.excused ? test.errors.splice(0) : []; // the gate still needs to see them
}

/**
 * Jest pairs an error with the place of its test, and reports a timeout as a string.
 * @param {unknown} entry
 * @returns {Thrown}
 */
function thrownOf(entry) {
  const [error, place] = Array.isArray(entry) ? entry : [entry];
  if (typeof error?.message === "string") return error;
  return { name: "Error", message: String(error), stack: place?.stack };
}

/**
 * Jest prints an error's stack, not its message.
 * @param {Thrown} thrown
 * @returns {Error}
 */
function asError({ name, message, stack }) {
  const frames = String(stack).match(/^\s+at .*/gm) ?? [];
  const text = [`${name}: ${message}`, ...frames].join("\n");
  return Object.assign(new Error(message), { name, stack: text });
}

/**
 * `retryReasons` is the one free text that Jest's reports hold for a test that passed.
 * @param {Watched} watched
 */
function report({ test, records, loop, quarantine, excused }) {
  if (excused) test.status = "skip";
  const used = records.some((record) => /"(tokens_in|cost_usd)":/.test(record));
  if (records.length < 2 && !loop && !quarantine && !used && !test.errors.length) return; // a plain pass
  const listed = quarantine ? [`flakebook.quarantine ${JSON.stringify(quarantine)}`] : [];
  const text = [...records, ...listed].join("\n");
  test.retryReasons.push({ message: text, stack: text });
}

module.exports = { running, setUpRecipe };
