// The gate inside a worker: it draws each test of one file.
import type * as Vitest from "vitest";
import { isEntryMistake } from "../entry.js";
import { classify } from "../errors.js";
import { Ledger } from "../gate/ledger.js";
import { GatePolicy, REDRAWS, type Finding } from "../gate/policy.js";
import type { Terms } from "../gate/terms.js";
import { idsOf, type Place } from "./ids.js";
import { recorderOf, wasSkipped, type Task } from "./task.js";
import { AGAIN, Turns } from "./turns.js";

/** What the main process gives each worker. */
export type Brief = { terms: Terms; folder: string; places: Record<string, Place> };
export type GateMeta = { flakebook?: Finding; kOfN?: number };

export const BRIEF = "flakebook.gate";

class GatedTurns extends Turns {
  private drawn = false;

  /** Our hooks are outermost, so only Vitest knows whether the test's own were through. */
  override afterBody(): void {
    super.afterBody();
    this.watch().setUp = this.task.result!.hooks?.beforeEach !== "run";
  }

  /** A quarantine shows itself only in the body, and keeps its own rule. */
  protected override async judge(): Promise<void> {
    const { cursor } = recorderOf(this.task);
    const quarantined = !this.drawn && cursor.managed;
    if (!quarantined && !this.errors().some(isEntryMistake)) {
      this.drawn = true;
      return super.judge();
    }
    this.draw = undefined;
    delete (this.task.meta as GateMeta).flakebook;
    const blocks = this.errors().length && cursor.blocking !== false;
    if (blocks && !wasSkipped(this.task)) this.fail(this.errors());
  }
}

/** Gives a function that lets `see` have whatever a test's body throws, before Vitest does. */
async function bodyWatcher(TestRunner: any) {
  type See = (error: unknown) => unknown;
  const watched = async (body: () => unknown, see?: See) => {
    try {
      await body();
    } catch (error) {
      see?.(error);
      throw error;
    }
  };
  if (!TestRunner) {
    const path = "vitest/suite"; // in a variable, since Vitest 5 could not resolve it
    const { getFn, setFn } = await import(/* @vite-ignore */ path);
    return (task: Task, see: See) => setFn(task, watched.bind(null, getFn(task), see));
  }
  // `TestRunner.setTestFn` sets nothing, in Vitest 4.1 to 5.1.
  const seers = new WeakMap<Task, See>();
  TestRunner.prototype.runTask = (task: Task) => watched(TestRunner.getTestFn(task), seers.get(task));
  return (task: Task, see: See) => seers.set(task, see);
}

export async function gateThisFile(vitest: typeof Vitest): Promise<void> {
  const { terms, folder, places } = vitest.inject(BRIEF as never) as Brief;
  const ledger = new Ledger(folder, terms.extraCalls);
  const worker = process.env.VITEST_POOL_ID ?? "";
  const { TestRunner } = vitest as any; // from Vitest 4.1
  const watchBody = await bodyWatcher(TestRunner);
  const turns = new Map<Task, GatedTurns>();
  const isGated = (task: Task) => !task.fails && !(task.meta as GateMeta).kOfN;
  let ids = new Map<Task, string>();

  // Vitest reads `retry` before any beforeEach runs.
  const prepare = (file: any) => {
    const place = places[file.filepath] ?? { index: 0, of: 1 };
    ids = idsOf(file, place, (id) => Object.hasOwn(terms.tests, id));
    const count = terms.maxCalls * (REDRAWS + 1);
    const retry = TestRunner ? { count, condition: new RegExp(`^${AGAIN.message}$`) } : count;
    for (const task of ids.keys()) if (isGated(task)) Object.assign(task, { retry, repeats: 0 });
  };
  vitest.beforeAll((TestRunner ? ({}, file: unknown) => prepare(file) : prepare) as () => void);

  const start = (task: Task) => {
    const policy = new GatePolicy(ids.get(task)!, terms, ledger, worker);
    (task.meta as GateMeta).flakebook = policy.finding;
    turns.set(task, new GatedTurns(task, policy, !TestRunner));
    // Vitest's copy of an error has no headers, so the wait is read from the live one.
    watchBody(task, (error) => (policy.retryAfter = classify(error)?.retryAfter));
  };
  const begun = new WeakSet<Task>();
  vitest.beforeEach(({ task, skip }) => {
    if (!begun.has(task) && ledger.outage) skip("not run, as the provider is not answering");
    if (!begun.has(task) && isGated(task)) start(task);
    begun.add(task);
    turns.get(task)?.beforeBody();
  });
  vitest.afterEach(({ task }) => turns.get(task)?.afterBody());
}
