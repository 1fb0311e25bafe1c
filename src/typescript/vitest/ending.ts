// Records how a test ended, for the recipes that have no draw loop.
import { recordEnd } from "../answers.js";
import { record } from "../records.js";
import { finishers, recorderOf, wasSkipped, type Task } from "./task.js";

/** The test's own outcome is its last attempt, unless another recipe records that. */
export function recordTheEnd(task: Task): void {
  const context = task.context as any;
  const watched = Symbol.for("flakebook.watched"); // each download has its own copy of this
  if (context[watched]) return;
  context[watched] = true;
  finishers(task).unshift(async () => {
    delete context[watched];
    const recorder = recorderOf(task);
    if (recorder.cursor.managed) return;
    if (wasSkipped(task)) return record(recorder, "skipped");
    const { state, errors } = task.result!;
    return recordEnd(recorder, state === "pass" ? undefined : errors?.at(-1));
  });
}
