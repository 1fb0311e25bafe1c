// Retry one call to a model, and only for an error that waiting can mend.
// Needs Vitest 3.2 or later.
//
//   test("refund is billing", { timeout: 120_000 }, async ({ task }) => {
//     const reply = await retryTransient(task, () => client.responses.create(...));
//
// Give the client `maxRetries: 0`, or its hidden retries multiply these. The waits
// count towards the test's timeout. Every attempt is written to the JUnit report.
import { checkRetries, isTransient, retryCall, toTheEnd, type Retries } from "../calls.js";
import { recordTheEnd } from "./ending.js";
import { recorderOf, type Task } from "./task.js";

export { isTransient, toTheEnd, type Retries };

export async function retryTransient<T>(
  task: Task,
  call: () => T | PromiseLike<T>,
  retries: Retries = {},
): Promise<T> {
  if (!task?.context || typeof call !== "function") {
    throw new Error("Call retryTransient(task, () => ...) with the test's own `task`");
  }
  const checked = checkRetries(retries);
  recordTheEnd(task);
  const { signal } = task.context;
  const live = !signal.aborted; // before Vitest 5, a retried test keeps a spent signal
  return retryCall(recorderOf(task), call, checked, () => live && signal.aborted);
}
