// A running Vitest test: its records, and the end of its draw.
import type { RunnerTestCase } from "vitest";
import { DRAW, type Recorder } from "../records.js";

export type Task = Readonly<RunnerTestCase>;

export function recorderOf(task: Task): Recorder {
  const shared = Symbol.for("flakebook.cursor");
  return {
    cursor: ((task.context as any)[shared] ??= { trial: 1, attempt: 1 }),
    write(json) {
      // Vitest takes annotations only from a test that is still running.
      const result = task.result!;
      const { state } = result;
      result.state = "run";
      const written = task.context.annotate(json, DRAW);
      result.state = state;
      return written;
    },
  };
}

/** What Vitest calls after this draw's teardown, last to first. */
export function finishers(task: Task): Array<() => unknown> {
  return ((task as any).onFinished ??= []);
}

export function wasSkipped({ result }: Task): boolean {
  return result!.state === "skip" || Boolean((result as { pending?: boolean }).pending);
}
