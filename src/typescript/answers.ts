// Tells a wrong answer from no answer.
import { classify, rejected } from "./errors.js";
import { nextTrial, record, type Outcome, type Recorder, type Thrown } from "./records.js";

export interface NoAnswer {
  /** An overrun is the runner giving up. A rejection is a request that was wrong. */
  kind: "outage" | "overrun" | "rejection";
  error: Thrown;
  /** Whether a later call may do better. */
  transient: boolean;
  /** Seconds, as the provider asked. */
  retryAfter?: number;
}

export function isOverrun(error: Thrown): boolean {
  return /^(Test timed out in [\d.]+ms|Exceeded timeout of .+ for a test)/.test(error.message);
}

/** Why a draw that threw this has no answer to judge, if that is so. */
export function noAnswer(error: Thrown): NoAnswer | undefined {
  if (isOverrun(error)) return { kind: "overrun", error, transient: true };
  const found = classify(error);
  // A prompt can set off a content filter, so its refusal is a wrong answer.
  if (found) return found.outage ? { kind: "outage", ...found } : undefined;
  if (error.name === "RetriesExhausted") {
    return { kind: "outage", error: error.cause ?? error, transient: true }; // says `retryIf`
  }
  const refusal = rejected(error);
  return refusal && { kind: "rejection", error: refusal, transient: false };
}

/** A broken test or a provider's fault is an error. A wrong or late answer is a failure. */
export function outcomeOf(error?: Thrown, broken = false): Outcome {
  if (!error) return "passed";
  const why = noAnswer(error);
  return broken || (why && why.kind !== "overrun") ? "error" : "failed";
}

/** Record the end of a test that no draw loop repeats. */
export async function recordEnd(to: Recorder, error?: Thrown, broken = false) {
  await record(to, outcomeOf(error, broken), error && (noAnswer(error)?.error ?? error));
  if (!error) nextTrial(to.cursor); // a retry keeps the trial, and a repeat does not
}
