// Votes, quarantine and call retries for Jest 29 and 30. Use any of them on one test:
//
//   test("refund is billing", async () => {
//     kOfN({ k: 3, n: 5 });
//     quarantine({ reason, owner, until: "YYYY-MM-DD" });
//     const reply = await retryTransient(() => client.responses.create(...));
//   }, 30_000);
//
// Put kOfN() and quarantine() first in the body. None of them works in test.concurrent.
// Every draw is written to the report of `jest --json --outputFile=FILE`.
import { checkRetries, isTransient, retryCall, toTheEnd, type Retries } from "../calls.js";
import { DrawLoop } from "../draws.js";
import { checkEntry, type Entry } from "../entry.js";
import { addUsage, type Usage } from "../usage.js";
import { checkVote, votePolicy, type VoteOptions } from "../vote.js";
import { setUpRecipe, running } from "./circus.js";

export { isTransient, toTheEnd, type Entry, type Retries, type Usage, type VoteOptions };

/** Run this test up to n times and require k passes. Each draw has the test's timeout. */
export function kOfN(vote: VoteOptions): void {
  setUpRecipe("kOfN", (watched) => {
    watched.loop ??= new DrawLoop(watched, votePolicy(checkVote(vote)));
  });
}

/** Show this test's failure as a skip. A broken hook or import still fails the run. */
export function quarantine(entry: Entry): void {
  setUpRecipe("quarantine", (watched) => {
    watched.quarantine = { label: checkEntry(entry) };
    watched.cursor.blocking = false;
  });
}

/** Put a response's tokens on the draw's record, and give the response back. */
export function recordUsage<T>(response: T, given?: Usage): T {
  addUsage(running("recordUsage").cursor, response, given);
  return response;
}

/** Retry one call after an error that waiting can mend. Give the client `maxRetries: 0`. */
export async function retryTransient<T>(
  call: () => T | PromiseLike<T>,
  retries: Retries = {},
): Promise<T> {
  if (typeof call !== "function") throw new Error("Call retryTransient(() => ...) with a function");
  const watched = running("retryTransient");
  const { draw } = watched;
  return retryCall(watched, call, checkRetries(retries), () => watched.draw !== draw);
}
