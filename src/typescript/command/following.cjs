// One test file under `flakebook gate`. The command decides: this reports each call and draw, and gets its orders.
"use strict";

const { setTimeout, setImmediate } = require("node:timers/promises");
const { stripVTControlCharacters } = require("node:util");
const { Call, WITHHELD } = require("../calls/call.cjs");
const { typeOf } = require("../calls/errors.cjs");
const { watch } = require("../calls/watching.cjs");
const { Link } = require("./link.cjs");
const { Recording } = require("./recording.cjs");
const { readBrief } = require("./session.cjs");

/** @import { Sent } from "../calls/call.cjs" */

/**
 * @typedef {object} Test
 * @property {number} index Its place among the file's tests.
 * @property {number} limit Its time limit, in milliseconds.
 * @property {InstanceType<typeof import("../loop/inputs.cjs").Inputs>} inputs Its rows of `each`.
 * @property {boolean} [expectsError] It uses `rejects`.
 * @property {number} retries Its own, which hold for as long as it calls no model.
 * @property {number} repeats The same.
 * @property {Declared} declared
 * @typedef {{ own_rule?: boolean; rate?: number }} Declared What a quarantine or a vote says of its test.
 * @typedef {object} Order With neither `draw` nor a `verdict`, the last draw stands as it is.
 * @property {boolean} [draw]
 * @property {"pass" | "fail" | "undecided" | null} [verdict]
 * @property {string[]} [lines]
 * @property {boolean} [excused]
 * @property {boolean} [secret] The last draw's errors hold one, so the runner must not print them.
 */

const LAST_PIECES_S = 2; // how long a draw that passed waits for replies that are still arriving
const LONGEST_MESSAGE = 20_000;

class Following {
  /** What is under way: "beforeAll", "draw", "leftovers" of a draw, or "other". */
  during = "other";
  /** A `beforeAll` has asked a model, and so must be run for each draw. */
  deferred = false;
  /** The last draw was cut short by the gate. */
  isVoid = false;
  /** So was the one before the draw under way. */
  wasVoid = false;
  /** The file has only unit tests, and runs as it would without the gate. */
  isLeftAlone = false;
  /** @type {Test | undefined} */
  test;
  /** The draws of that test, or of the last. */
  recording = new Recording();
  #wasReplayed = false;
  #link;
  #endings;
  /** @type {Set<InstanceType<typeof Call>>} */
  #underWay = new Set();
  /** @type {{ ended: object[]; passing: Record<string, object> }} */
  #news = { ended: [], passing: {} };
  #calls = 0;
  #callsBeforeTest = 0;
  #started = 0;
  #environment = "";
  #readEnvironment;
  /** @type {Promise<any> | undefined} */
  #lastAnswer;
  #isGivingUp = false;
  #hearRejections;

  /**
   * @param {string} file
   * @param {() => object} environment Gives `process.env` as the tests see it.
   */
  constructor(file, environment) {
    const { address, runner, endings } = readBrief();
    this.#link = new Link(address, { runner, worker: true, file });
    this.#endings = endings.map((ending) => new RegExp(`${ending}/?$`));
    this.#readEnvironment = environment;
    watch(this);
    this.#hearRejections = muteRejections(() => this.#isGivingUp || (this.isVoid && this.during === "draw"));
  }

  /**
   * On the base, `run` holds the places of the only tests to run. `plain` says that main saw no model call in the file.
   * @param {string} project
   * @param {Array<{ title: string; skipped: boolean }>} tests
   * @returns {Promise<{ run?: number[]; plain?: boolean }>}
   */
  collected(project, tests) {
    return this.#say("collected", { project, tests });
  }

  /** @param {Test} test */
  async begin(test) {
    const { index, declared } = test;
    this.test = test;
    this.recording = new Recording();
    this.#callsBeforeTest = this.#calls;
    const order = await this.#say("begin", { index, declared });
    if (order.random) this.#callsBeforeTest = -1;
    return this.#obey(order);
  }

  /**
   * Report a draw, once its hooks have run.
   * @param {any[]} errors
   * @returns {Promise<Order>}
   */
  async drew(errors) {
    const test = /** @type {Test} */ (this.test);
    const seconds = process.uptime() - this.#started;
    if (this.#calls === this.#callsBeforeTest && (errors.length ? test.retries-- : test.repeats--) > 0) {
      this.recording.keep(errors[0], { seconds, isRetried: errors.length > 0 });
      return { draw: true };
    }
    await this.#endCalls(errors.length ? 0 : LAST_PIECES_S);
    const failures = errors.map((error) => ({
      message: plain(`${typeOf(error)}: ${error?.message ?? error}`),
      stack: plain(String(error?.stack)),
      diff: plain(String(error?.diff ?? "")),
      asserted: typeOf(error).includes("Assertion") || Boolean(error?.matcherResult),
    }));
    const { declared, inputs, expectsError = false } = test;
    const draw = { failures, seconds, declared, expects_error: expectsError, row_used_up: inputs.spent };
    const order = await this.#say("drew", draw);
    const text = order.secret === false ? failures[0]?.message : undefined;
    if (this.isVoid || this.#wasReplayed) this.recording.drop();
    else this.recording.keep(errors[0], { seconds, text });
    if (order.draw) inputs.restore();
    return this.#obey(order);
  }

  /**
   * The runner has ended the test itself, unless it has had its verdict.
   * @param {string} why
   */
  async over(why) {
    if (!this.test) return;
    await this.#endCalls(0);
    this.#obey(await this.#say("over", { why, declared: this.test.declared }));
  }

  async close() {
    watch();
    this.#hearRejections();
    await this.#say("bye").catch(() => {});
    this.#link.close();
  }

  /**
   * @param {string} method
   * @param {string} address
   */
  mayAskAModel(method, address) {
    if (method.toUpperCase() !== "POST") return false;
    const path = address.split(/[?#]/, 1)[0].replace(/%3A/gi, ":");
    return this.#endings.some((ending) => ending.test(path));
  }

  /**
   * The command masks the credentials of other services too.
   * @param {string} address
   * @param {Record<string, string>} headers
   */
  passing(address, headers) {
    this.#news.passing[address] = headers;
  }

  /** @param {Sent} sent */
  async leaving({ address, headers, body, limits, signal }) {
    const [id, during] = [++this.#calls, this.isLeftAlone ? "left alone" : this.during];
    const call = new Call(({ reply }, error, closed_early) => {
      if (this.#underWay.delete(call)) this.#news.ended.push({ id, ...reply, error, closed_early });
    });
    // A replay takes no time, so a shorter limit must make it another request.
    const given = [...limits, this.test?.limit].map(Number).filter((ms) => ms > 0 && Number.isFinite(ms));
    const limit = given.length ? Math.floor(Math.min(...given)) / 1000 : null;
    const request = { id, during, address, headers, body: body?.toString("base64"), limit };
    this.#underWay.add(call);
    this.#lastAnswer = this.#say("call", request);
    const answer = await this.#lastAnswer;
    if (answer.wait) {
      const either = signal ? AbortSignal.any([signal, call.abandoned]) : call.abandoned;
      await setTimeout(1000 * answer.wait, undefined, { signal: either }).catch(() => {});
    }
    if (!answer.live) this.#underWay.delete(call);
    if (answer.other && this.#callsBeforeTest >= 0) this.#callsBeforeTest++;
    this.deferred ||= Boolean(answer.defer);
    this.isVoid ||= Boolean(answer.defer || (during === "draw" && (answer.withhold || answer.void)));
    if (answer.withhold || call.abandoned.aborted) return { call, standIn: WITHHELD };
    const { reply } = answer;
    this.#wasReplayed ||= Boolean(reply) && during === "draw";
    return { call, standIn: reply && { ...reply, body: Buffer.from(reply.body, "base64") } };
  }

  /** @param {number} patience In seconds. */
  async #endCalls(patience) {
    await setImmediate(); // for a call that nobody waits for to leave
    const until = process.uptime() + patience;
    while (this.#underWay.size && process.uptime() < until) await setTimeout(5);
    this.during = "leftovers";
    const left = [...this.#underWay];
    for (const call of left) call.abandon();
    if (!left.length && !this.isVoid) return;
    this.#isGivingUp = true;
    await this.#lastAnswer?.catch(() => {});
    await setTimeout(20).then(() => setImmediate()); // for their callers to give up
    this.#isGivingUp = false;
  }

  /** @param {Order} order */
  #obey(order) {
    this.during = order.draw ? "draw" : "other";
    this.#started = process.uptime();
    this.#wasReplayed = false;
    if (order.draw) [this.wasVoid, this.isVoid] = [this.isVoid, false];
    else this.test = undefined;
    return order;
  }

  /**
   * Each message also carries what has happened since the last.
   * @param {string} says
   * @param {object} [fields]
   */
  #say(says, fields) {
    const [news, environment] = [this.#news, this.#readEnvironment()];
    const text = JSON.stringify(environment);
    const changed = text === this.#environment ? {} : { environment };
    this.#environment = text;
    this.#news = { ended: [], passing: {} };
    return this.#link.say(says, { ...news, ...changed, ...fields });
  }
}

/**
 * A call that the gate withholds may reject with nobody waiting for it. Keep that from the runner.
 * @param {() => boolean} isCutShort
 * @returns {() => void} Undoes it.
 */
function muteRejections(isCutShort) {
  const { emit } = process;
  const isOurs = (/** @type {any} */ reason) => String(reason?.message).includes("flakebook gate withheld");
  process.emit = new Proxy(emit, {
    apply: (own, self, given) =>
      (given[0] === "unhandledRejection" && (isCutShort() || isOurs(given[1]))) ||
      Reflect.apply(own, self, given),
  });
  return () => Object.assign(process, { emit });
}

/** @param {string} text */
function plain(text) {
  return stripVTControlCharacters(text).slice(0, LONGEST_MESSAGE);
}

/**
 * The error with which a test ends, if its verdict is not a pass.
 * @param {Order} order
 * @param {any} [last] The last draw's first error.
 */
function errorOf({ verdict, lines = [] }, last) {
  const [name, message] = [verdict === "fail" ? "GateError" : "NoVerdict", lines.join("\n")];
  const frames = String(last?.stack).match(/^\s+at .*/gm) ?? [];
  return { name, message, stack: [`${name}: ${message}`, ...frames].join("\n") };
}

module.exports = { Following, errorOf };
