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
import { checkVote, votePolicy, type VoteOptions } from "../vote.js";
import { recorderOf, type Task } from "./task.js";
import { Turns } from "./turns.js";

export interface Vote extends VoteOptions {
  /** Milliseconds for each draw. An overrun is not a vote. */
  timeout?: number;
}

const BEFORE_4_1 = !("TestRunner" in vitest);
// An old copy of this file numbers its votes from 1, and may serve the same test file.
let votes = 50_000;

export function kOfN({ timeout, ...rest }: Vote): vitest.TestOptions {
  const vote = checkVote(rest);
  if (!((timeout ?? 1) > 0)) throw new Error("kOfN needs timeout > 0, in milliseconds");

  const id = ++votes;
  const running = new WeakMap<Task, Turns>();
  const turnsOf = (task: Task) => {
    if ((task.meta as { kOfN?: number }).kOfN !== id) return undefined;
    if (!running.has(task)) running.set(task, new Turns(task, votePolicy(vote), BEFORE_4_1));
    recorderOf(task).cursor.managed = true; // before a quarantine in the body can ask
    return running.get(task);
  };
  vitest.beforeEach(({ task }) => {
    const turns = turnsOf(task);
    if (turns && (task.fails || task.repeats)) {
      turns.watch();
      Object.assign(task, { fails: false, repeats: 0 });
      throw new Error("kOfN cannot be combined with `fails` or `repeats`");
    }
    turns?.beforeBody();
  });
  vitest.afterEach(({ task }) => turnsOf(task)?.afterBody());
  const meta = { kOfN: id } as Task["meta"];
  const options = { retry: (vote.n + 1) * (vote.redraws + 1), repeats: 0, meta };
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
