// Draw records, version 1: see docs/reference/draws.md.
import { describe } from "./errors.js";

export type Outcome = "passed" | "failed" | "error" | "skipped";
/** Whatever a test threw, or the runner's plain copy of it. */
export type Thrown = { message: string; [field: string]: any };
/** Where a test's next record goes. Every recipe on the test shares it, old copies too. */
export type Cursor = {
  trial: number;
  attempt: number;
  blocking?: boolean;
  /** A recipe has undertaken to record how each draw ends, so no other should. */
  managed?: boolean;
  /** The tokens and cost of the calls since the last record. */
  usage?: Record<string, number | string | undefined>;
};
export type Measures = { duration_s?: number; score?: number };

/** One test's records. Each runner carries them into its report in its own way. */
export interface Recorder {
  cursor: Cursor;
  write(json: string): unknown;
}

export const DRAW = "flakebook.draw";

export async function record(
  to: Recorder,
  outcome: Outcome,
  error?: unknown,
  measures?: Measures,
): Promise<void> {
  const { trial, blocking, usage } = to.cursor;
  delete to.cursor.usage;
  const attempt = to.cursor.attempt++;
  const message = error === undefined ? undefined : describe(error).slice(0, 2000);
  const draw = { v: 1, trial, attempt, outcome, message, blocking, ...measures, ...usage };
  await to.write(JSON.stringify(draw));
}

export function nextTrial(cursor: Cursor): void {
  Object.assign(cursor, { trial: cursor.trial + 1, attempt: 1 });
}
