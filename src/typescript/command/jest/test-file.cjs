// Jest's `testRunner` under `flakebook gate`: the project's own, with the gate listening from outside the sandbox.
"use strict";

const { watch } = require("../../calls/watching.cjs");
const { FOLLOWING } = require("../declaring.cjs");
const { Following } = require("../following.cjs");
const { Draws } = require("./draws.cjs");

watch(); // now, since a sandbox takes its `fetch` from here

/**
 * @param {unknown} globalConfig
 * @param {any} config
 * @param {any} environment
 * @param {unknown} runtime
 * @param {string} path
 * @param {unknown[]} rest
 */
module.exports = async function runFile(globalConfig, config, environment, runtime, path, ...rest) {
  const sandbox = environment.global;
  const following = new Following(path, () => ({ ...sandbox.process.env }));
  const draws = new Draws(following, sandbox, config.displayName?.name ?? "");
  Object.defineProperty(sandbox, FOLLOWING, { value: following, configurable: true });
  const own = environment.handleTestEvent?.bind(environment);
  environment.handleTestEvent = (/** @type {any} */ event, /** @type {any} */ state) => {
    const theirs = own?.(event, state);
    return draws.handles(event) ? Promise.resolve(theirs).then(() => draws.on(event, state)) : theirs;
  };
  try {
    const run = require(config.ownTestRunner);
    const result = await (run.default ?? run)(globalConfig, config, environment, runtime, path, ...rest);
    return Object.assign(result, { flakebookRecords: draws.records });
  } finally {
    delete sandbox[FOLLOWING];
    await following.close();
  }
};
