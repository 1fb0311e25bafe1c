// Keep a flaky test running and visible, but stop it from failing the build.
// Needs Vitest 3.2 or later.
//
//   test("refund is billing", ({ task }) =>
//     quarantine(task, { reason, owner, until: "YYYY-MM-DD" }, async () => { ... }));
//
// A failure or a timeout shows as a skip, and the real outcome goes into the JUnit
// report. These still fail the run: a missing field, a date that has passed, a broken
// import, hook or fixture. For the summary and the cap, which span all test files, put
// `plugins: [quarantineList()]` in vitest.config.ts.
import type { RunnerTestCase } from "vitest";
import type { Reporter } from "vitest/node";

export interface Entry {
  reason: string;
  owner: string;
  /** The last day of the quarantine, in UTC, as YYYY-MM-DD. */
  until: string;
  ticket?: string;
}

type Task = Readonly<RunnerTestCase>;
type Thrown = { message: string; [field: string]: any };
/** Shared with the other recipes, so that their records are numbered as one series. */
type Cursor = { trial: number; attempt: number; blocking?: boolean; managed?: boolean };

const CURSOR = Symbol.for("flakebook.cursor");
const TODAY = new Date().toISOString().slice(0, 10); // taken before a test can fake it
const NO_MODULE = /^(Cannot find (module|package)|Failed to load url)/;
const ours = new WeakSet<Task>(); // tests whose last record no vote will write

export async function quarantine(task: Task, entry: Entry, body: () => unknown) {
  if (!task?.context || typeof body !== "function") {
    throw new Error("Call quarantine(task, { ... }, () => ...) with the test's `task`");
  }
  const label = check(entry);
  const cursor: Cursor = ((task.context as any)[CURSOR] ??= { trial: 1, attempt: 1 });
  if (!cursor.managed) ours.add(task);
  Object.assign(cursor, { blocking: false, managed: true });
  const errors = (): Thrown[] => task.result!.errors ?? [];
  let fromBody = 0;

  // These run last to first. So this one runs before a vote judges the draw...
  const hooks = ((task as any).onFinished ??= []);
  hooks.push(() => {
    const overrun = errors().findIndex((e) => /^Test timed out/.test(e.message));
    const brokenTeardown = errors().length > (overrun + 1 || fromBody);
    cursor.blocking = brokenTeardown || errors().some((e) => NO_MODULE.test(e.message));
  });
  // ...and this one runs after.
  hooks.unshift(async () => {
    const result = task.result!;
    const error = result.state === "fail" ? errors().at(-1) : undefined;
    const skipped = result.state === "skip" || (result as any).pending;
    const outcome = skipped ? "skipped" : error ? failure(error, cursor) : "passed";
    if (ours.has(task)) await record(task, cursor, outcome, error);
    Object.assign(task.meta, { quarantine: { outcome, label } });
    const final = ours.has(task) || error?.name === "VoteError";
    if (error && final && !cursor.blocking) {
      const note = `quarantined: ${label}`;
      Object.assign(result, { state: "skip", pending: true, note });
    }
    cursor.blocking = true; // the next draw's set-up is outside the quarantine
  });

  try {
    await body();
    fromBody = errors().length; // expect.soft fails without throwing
  } catch (error) {
    const thrown = error instanceof AggregateError ? error.errors.length : 1;
    fromBody = errors().length + Math.max(thrown, 1);
    throw error;
  }
}

/** A Vitest plugin that prints the list, and fails the run if it is too long. */
export function quarantineList({ maxTests = 10 } = {}) {
  const reporter: Reporter = {
    onTestRunEnd(modules) {
      const tests = modules.flatMap((module) => [...module.children.allTests()]);
      const lines = tests.flatMap((test) => {
        const seen = (test.meta() as any).quarantine;
        return seen ? `${seen.outcome.padEnd(7)} ${test.fullName}: ${seen.label}` : [];
      });
      if (lines.length) console.log(["Quarantine", ...lines].join("\n"));
      if (lines.length <= maxTests) return;
      console.error(`${lines.length} tests are in quarantine; the cap is ${maxTests}`);
      process.exitCode = 1;
    },
  };
  // Added here, since --reporter would replace a reporter named in the config.
  const add = ({ vitest }: any) => void vitest.config.reporters.push(reporter);
  return { name: "quarantine", configureVitest: add };
}

function check({ reason, owner, until, ticket, ...unknown }: Entry): string {
  for (const name in unknown) throw new Error(`quarantine has no field "${name}"`);
  for (const [name, value] of Object.entries({ reason, owner, until })) {
    if (!value?.trim?.()) throw new Error(`quarantine needs ${name}, as a string`);
  }
  if (new Date(until).toJSON()?.slice(0, 10) !== until) {
    throw new Error(`until must be YYYY-MM-DD, not "${until}"`);
  }
  const label = `${reason} (${owner}, until ${until}${ticket ? `, ${ticket}` : ""})`;
  if (until >= TODAY) return label;
  throw new Error(`quarantine expired: ${label}. Fix, release or renew it`);
}

/** A broken test or a provider's fault is an error. A wrong answer is a failure. */
function failure(error: Thrown, cursor: Cursor): string {
  const provider = /^(API\w*Error|RetriesExhausted)$/.test(typeOf(error));
  const http = error.status >= 400 && "headers" in error;
  return cursor.blocking || provider || http ? "error" : "failed";
}

/** The SDKs name every error "Error", so prefer Vitest's note of its class. */
function typeOf({ name = "Error", constructor }: Thrown): string {
  return (name === "Error" && /^Function<(\w+)>$/.exec(`${constructor}`)?.[1]) || name;
}

async function record(task: Task, cursor: Cursor, outcome: string, error?: Thrown) {
  const { trial, attempt, blocking } = cursor;
  const message = error && `${typeOf(error)}: ${error.message}`.slice(0, 2000);
  const json = JSON.stringify({ v: 1, trial, attempt, outcome, message, blocking });
  if (error) cursor.attempt++;
  else Object.assign(cursor, { trial: trial + 1, attempt: 1 }); // for `repeats`
  // Vitest takes annotations only from a test that is still running.
  const real = task.result!.state;
  task.result!.state = "run";
  const written = task.context.annotate(json, "flakebook.draw");
  task.result!.state = real;
  await written;
}
