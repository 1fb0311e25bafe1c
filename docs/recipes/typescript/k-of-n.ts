// Run a test up to n times and require k passes. Needs Vitest 3.2 or later.
//
//   test("refund is billing", kOfN({ k: 3, n: 5 }), async () => { ... });
//
// Each draw is one turn of Vitest's own retry loop, so it has fresh hooks, fixtures
// and a timeout of its own. Call kOfN() in the test's file, and do not replace the
// `retry` or `meta` that it returns: without them there is no vote.
//
// Put set-up that can fail in beforeEach. A fixture that throws after an await counts
// as a failed draw, and Vitest 4.1 then leaves that fixture unset in later draws.
import * as vitest from "vitest";

export interface Vote {
  k: number;
  n: number;
  /** A first pass ends the test. Only after a first failure are n fresh draws taken. */
  afterFailure?: boolean;
  /** Milliseconds for each draw. An overrun is not a vote. */
  timeout?: number;
  /** Redraws in a row after an overrun or a transient provider error. */
  redraws?: number;
  /** The pause before a first redraw. It doubles each time. */
  pauseMs?: number;
}

type Task = vitest.RunnerTestCase;
/** Vitest keeps a plain copy of whatever a test threw. */
type Thrown = { message: string; [field: string]: any };
/** Shared with the other recipes, so that their records are numbered as one series. */
type Cursor = { trial: number; attempt: number; blocking?: boolean; managed?: boolean };

const CURSOR = Symbol.for("flakebook.cursor");
const BEFORE_4_1 = !("TestRunner" in vitest);
const AGAIN = { name: "Error", message: "The vote needs another draw" };
/** These come as a 429, like a rate limit, but waiting cannot help. */
const NO_CREDIT = /insufficient_quota|credit_balance|spend_limit|usage_limit/;
/** A stream was cut. Node 20 ends it quietly, and the SDK finds the reply unfinished. */
const CUT_SHORT = new RegExp(
  "^(Type|Anthropic|OpenAI)Error: (terminated$|request ended without sending any|" +
    "stream ended without producing a (Message|ChatCompletion|Response)\\b|" +
    "missing finish_reason)",
);
const { setTimeout } = globalThis; // taken now, before a test can fake it
let votes = 0;

export function kOfN(vote: Vote): vitest.TestOptions {
  const { k, n, timeout, ...rest } = vote;
  const { afterFailure = false, redraws = 2, pauseMs = 1000, ...unknown } = rest;
  if (![k, n, redraws].every(Number.isInteger) || k < 1 || k > n || redraws < 0) {
    const got = `got k=${k}, n=${n}, redraws=${redraws}`;
    throw new Error(`kOfN needs whole numbers, 1 <= k <= n and redraws >= 0; ${got}`);
  }
  if (!((timeout ?? 1) > 0 && pauseMs >= 0)) {
    throw new Error("kOfN needs timeout > 0 and pauseMs >= 0, in milliseconds");
  }
  for (const name in unknown) throw new Error(`kOfN has no option "${name}"`);

  const id = ++votes;
  const ballots = new WeakMap<Task, Ballot>();
  const ballot = (task: Task) => {
    if ((task.meta as { kOfN?: number }).kOfN !== id) return undefined;
    if (!ballots.has(task)) {
      ballots.set(task, new Ballot(task, { k, n, afterFailure, redraws, pauseMs }));
    }
    return ballots.get(task);
  };
  // Both hooks watch the draw, because a broken hook of yours can cut off either one.
  vitest.beforeEach(({ task }) => ballot(task)?.beforeBody());
  vitest.afterEach(({ task }) => ballot(task)?.afterBody());
  const meta = { kOfN: id } as Task["meta"];
  const options = { retry: (n + 1) * (redraws + 1), repeats: 0, meta };
  const all = timeout === undefined ? options : { ...options, timeout };
  return BEFORE_4_1 ? keepThroughExtend(all, id) : all;
}

/** In Vitest 3.2 a test.extend test drops every option but `timeout`. So mark that with
 * a fraction of a millisecond, and give the rest back to the tests that carry it. */
function keepThroughExtend(options: vitest.TestOptions, id: number): vitest.TestOptions {
  const ms = options.timeout ?? (globalThis as any).__vitest_worker__.config.testTimeout;
  const mark = Math.min(ms || Infinity, 1e9) + id / 1e5;
  const restore = (task: any): void => {
    if (task.timeout === mark) Object.assign(task, options, { timeout: ms });
    task.tasks?.forEach(restore);
  };
  vitest.beforeAll(restore);
  return Object.defineProperty(options, "timeout", { value: mark });
}

class Ballot {
  private task: Task;
  private vote: Required<Omit<Vote, "timeout">>;
  private cursor: Cursor;
  private passes = 0;
  private failures = 0;
  private invalid = 0; // draws since the last valid one
  private abort?: AbortController;
  private started = process.uptime(); // the one clock that fake timers leave alone
  private draw?: { setUp?: boolean; beforeTeardown?: number };

  constructor(task: Task, vote: Ballot["vote"]) {
    this.task = task;
    this.vote = vote;
    this.cursor = (task.context as any)[CURSOR] ??= { trial: 1, attempt: 1 };
    this.cursor.managed = true;
  }

  beforeBody(): void {
    const draw = this.watch();
    if (this.task.fails || this.task.repeats) {
      Object.assign(this.task, { fails: false, repeats: 0 });
      throw new Error("kOfN cannot be combined with `fails` or `repeats`");
    }
    draw.setUp = true;
  }

  afterBody(): void {
    this.watch().beforeTeardown = this.errors().length;
  }

  private errors(): Thrown[] {
    return (this.task.result?.errors ?? []).filter((error) => error !== AGAIN);
  }

  private watch() {
    if (!this.draw) {
      // These run last to first, so the draw is judged after all of its teardown.
      ((this.task as any).onFinished ??= []).unshift(() => this.judge());
    }
    return (this.draw ??= {});
  }

  private async judge(): Promise<void> {
    const { k, n, afterFailure, redraws, pauseMs } = this.vote;
    const { setUp, beforeTeardown = 0 } = this.draw!;
    const errors = this.errors();
    this.draw = undefined;
    this.abort?.abort();
    const result = this.task.result!;
    if (result.state === "skip" || (result as { pending?: boolean }).pending) {
      return this.record("skipped");
    }

    const own = errors.filter((error) => !noAnswer(error));
    // A fixture that throws after an await leaves no such frame, and so loses the draw.
    const broken = own.find(
      (error) =>
        !setUp ||
        errors.indexOf(error) >= beforeTeardown ||
        /\bresolveFixtureFunction\b/.test(error.stack),
    );
    if (broken) {
      await this.record("error", broken);
      return this.lose("no verdict, as set-up or teardown failed", broken);
    }
    if (errors.length && !own.length) {
      const cause = noAnswer(errors[0]!)!;
      await this.record("error", cause);
      if (!transient(cause) || ++this.invalid > redraws) {
        return this.lose("no verdict, for want of a valid draw", cause);
      }
      const pause = Math.min(pauseMs * 2 ** (this.invalid - 1), 30_000);
      await new Promise((wake) => setTimeout(wake, pause));
      this.started = process.uptime();
      return this.again();
    }

    this.invalid = 0;
    const failure = own[0];
    await this.record(failure ? "failed" : "passed", failure);
    const screening = afterFailure && this.cursor.trial === 1;
    Object.assign(this.cursor, { trial: this.cursor.trial + 1, attempt: 1 });
    if (screening) return failure ? this.again() : this.end("pass");
    if (failure) this.failures++;
    else this.passes++;
    if (this.passes >= k) return this.end("pass");
    if (this.failures <= n - k) return this.again();
    this.lose(`vote lost, ${this.passes} passed and ${this.failures} failed`, failure!);
  }

  private again(): void {
    const { task } = this;
    if (task.result!.state === "pass") (task as any).onFailed = undefined;
    Object.assign(task.result!, { state: "fail", errors: [AGAIN] });
    if (task.context.signal.aborted) {
      // Before Vitest 5, one timeout would leave the signal aborted for every draw.
      this.abort = new AbortController();
      Object.assign(task.context, { signal: this.abort.signal });
    }
  }

  private end(state: "pass" | "fail", errors?: Thrown[]): void {
    // Draws are not retries: keep reporters from calling every vote flaky.
    Object.assign(this.task.result!, { state, errors, retryCount: 0, attempts: [] });
  }

  private lose(why: string, cause: Thrown): void {
    const { task, vote } = this;
    const message = `${vote.k} of ${vote.n}: ${why}. ${describe(cause)}`;
    this.end("fail", [{ ...cause, name: "VoteError", message }]);
    if (!BEFORE_4_1) {
      Object.assign(task, { retry: { count: 0, condition: /(?!)/ } }); // never matches
      return;
    }
    // Before Vitest 4.1 only a pass leaves the retry loop. `fails` is read straight
    // after the loop, which is the moment to put the failure back.
    ((task as any).onFailed ??= []).unshift(() => (task.result!.state = "pass"));
    const get = () => void (task.result!.state = "fail");
    Object.defineProperty(task, "fails", { get, enumerable: false, configurable: true });
  }

  private async record(outcome: string, error?: Thrown): Promise<void> {
    const { trial, blocking } = this.cursor;
    const attempt = this.cursor.attempt++;
    const message = error && describe(error).slice(0, 2000);
    const duration_s = Number((process.uptime() - this.started).toFixed(3));
    const draw = { v: 1, trial, attempt, outcome, message, blocking, duration_s };
    // Vitest takes annotations only from a test that is still running.
    const result = this.task.result!;
    const { state } = result;
    result.state = "run";
    const written = this.task.context.annotate(JSON.stringify(draw), "flakebook.draw");
    result.state = state;
    await written;
    this.started = process.uptime();
  }
}

/** The OpenAI and Anthropic SDKs name every error "Error", so prefer its class. */
function typeOf(error: Thrown): string {
  if (error.name && error.name !== "Error") return error.name;
  return /^Function<(\w+)>$/.exec(String(error.constructor))?.[1] ?? "Error";
}

function describe(error: Thrown): string {
  return `${typeOf(error)}: ${error.message}`;
}

/** The overrun or SDK error behind a failure, if any. Add your own client's here. */
function noAnswer(error: Thrown, depth = 0): Thrown | undefined {
  if (!error || typeof error !== "object" || depth > 5) return undefined;
  if (typeOf(error) === "AssertionError") return undefined;
  if (/^Test timed out in [\d.]+ms/.test(error.message)) return error;
  if (CUT_SHORT.test(describe(error))) return error;
  const http = error.status >= 400 && "headers" in error;
  if (http || /^API(Connection(Timeout)?)?Error$/.test(typeOf(error))) return error;
  return noAnswer(error.cause, depth + 1);
}

/** Drawing again cannot mend a wrong key, a retired model or an empty account. */
function transient({ status, code, errorCode, type, message }: Thrown): boolean {
  if (NO_CREDIT.test(`${code} ${errorCode} ${type} ${message}`)) return false;
  return !status || status === 408 || status === 429 || status >= 500;
}
