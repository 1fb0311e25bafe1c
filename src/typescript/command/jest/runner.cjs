// "flakebook/jest/runner", for Jest's `runner`. Outside `flakebook gate` it is Jest's own.
"use strict";

const { realpathSync } = require("node:fs");
const { createRequire } = require("node:module");
const { join } = require("node:path");
const { gateAddress, startSession } = require("../session.cjs");

/** @import { Result, Selection } from "../session.cjs" */

const TEST_RUNNER = join(__dirname, "test-file.cjs");

/** The one that belongs to the running Jest, which a strict package manager keeps out of this package's sight. */
function jestsOwnRunner() {
  for (const start of [process.argv[1], join(process.cwd(), "package.json"), __filename]) {
    try {
      const core = ["jest", "@jest/core"].reduce(
        (from, name) => createRequire(from).resolve(name),
        realpathSync(start),
      );
      return createRequire(core)("jest-runner").default;
    } catch {}
  }
  throw new Error("flakebook/jest/runner needs Jest 29 or 30");
}

module.exports = class extends jestsOwnRunner() {
  /**
   * @param {any[]} tests
   * @param {unknown[]} rest
   */
  async runTests(tests, ...rest) {
    if (!gateAddress()) return super.runTests(tests, ...rest);
    const config = this._globalConfig;
    if (config.watch || config.watchAll) throw new Error("The gate judges one run: leave out --watch");
    const session = await startSession("jest");
    /** @type {Result[]} */
    const results = [];
    /** @type {any[]} */
    const files = [];
    let left = tests.length;
    const note = (/** @type {any} */ [test, result]) => {
      left--;
      files.push(result);
      results.push(...resultsOf(test, result));
    };
    this.on("test-file-success", note);
    this.on("test-file-failure", (/** @type {any} */ [test, error]) =>
      note([test, { testExecError: error }]),
    );
    await super.runTests(gated(tests.filter(({ path }) => session.runs(path))), ...rest);
    if (session.isBase) return undefined;
    files.forEach(addRecords);
    return session.finish(results, selectionOf(config, tests), {
      cut_short: left > 0 ? "the run did not finish" : "",
    });
  }
};

/**
 * The same tests, with the gate around each project's `testRunner`.
 * @param {any[]} tests
 */
function gated(tests) {
  const contexts = new Map();
  for (const { context } of tests) {
    const config = { ...context.config, testRunner: TEST_RUNNER, ownTestRunner: context.config.testRunner };
    if (!contexts.has(context)) contexts.set(context, { ...context, config });
  }
  return tests.map((test) => ({ ...test, context: contexts.get(test.context) }));
}

/**
 * `retryReasons` is the one free text that Jest's reports hold for a test that passed. Jest prints it after
 * each file, so the records go in only once every file has ended.
 * @param {{ testResults?: any[]; flakebookRecords?: string[] }} file
 */
function addRecords({ testResults = [], flakebookRecords = [] }) {
  if (testResults.length !== flakebookRecords.length) return;
  for (const [place, text] of flakebookRecords.entries()) {
    if (text) (testResults[place].retryReasons ??= []).push(text);
  }
}

/** @param {any} test */
function placeOf({ path, context }) {
  return { file: path, project: context.config.displayName?.name ?? "" };
}

/**
 * @param {any} test
 * @param {{ testResults?: any[]; testExecError?: Error; failureMessage?: string }} result
 * @returns {Result[]}
 */
function resultsOf(test, { testResults = [], testExecError, failureMessage }) {
  const results = testResults.map(({ ancestorTitles, title, status, failureMessages }) => ({
    ...placeOf(test),
    title: [...ancestorTitles, title].join(" > "),
    state: status === "passed" || status === "failed" ? status : "skipped",
    why: failureMessages[0] ?? "",
  }));
  const why = testExecError?.message || testExecError?.stack || failureMessage || "";
  return testExecError ? [...results, { ...placeOf(test), title: "", state: "broken", why }] : results;
}

/**
 * @param {any} config
 * @param {any[]} tests
 * @returns {Selection}
 */
function selectionOf(config, tests) {
  const { rootDir, testNamePattern, testPathPattern, testPathPatterns } = config;
  const isGiven = (/** @type {RegExp} */ option) => process.argv.some((word) => option.test(word));
  const byOtherMeans = [
    "shard",
    "onlyChanged",
    "onlyFailures",
    "findRelatedTests",
    "runTestsByPath",
    "filter",
  ];
  const paths = testPathPatterns?.toExecutor({ rootDir }); // from Jest 30
  return {
    root: rootDir,
    files: tests.map(placeOf),
    titles: testNamePattern ? new RegExp(testNamePattern, "i") : undefined,
    namesFile: (file) => paths?.isMatch(file) ?? new RegExp(testPathPattern, "i").test(file),
    choosesProjects: isGiven(/^--(select|ignore)-?projects/i),
    choosesFiles:
      byOtherMeans.some((name) => config[name]) || isGiven(/^--test-?(path-?ignore-?patterns|match|regex)/i),
  };
}
