// The rule of a vote.
import { redraw, verdictOf, type Policy } from "./draws.js";
import type { Thrown } from "./records.js";

export interface VoteOptions {
  k: number;
  n: number;
  /** A first pass ends the test. Only after a first failure are n fresh draws taken. */
  afterFailure?: boolean;
  /** Redraws in a row after an overrun or a transient provider error. */
  redraws?: number;
  /** The pause before a first redraw. It doubles each time. */
  pauseMs?: number;
}

const UNDECIDED = "no verdict, for want of a valid draw";

export function isUndecidedVote(error: Thrown): boolean {
  return error.message.replace(/^\d+ of \d+: /, "").startsWith(UNDECIDED);
}

export function checkVote(vote: VoteOptions): Required<VoteOptions> {
  const { k, n, afterFailure = false, redraws = 2, pauseMs = 1000, ...unknown } = vote;
  if (![k, n, redraws].every(Number.isInteger) || k < 1 || k > n || redraws < 0) {
    const got = `got k=${k}, n=${n}, redraws=${redraws}`;
    throw new Error(`kOfN needs whole numbers, 1 <= k <= n and redraws >= 0; ${got}`);
  }
  if (!(pauseMs >= 0)) throw new Error("kOfN needs pauseMs >= 0, in milliseconds");
  for (const name in unknown) throw new Error(`kOfN has no option "${name}"`);
  return { k, n, afterFailure, redraws, pauseMs };
}

export function votePolicy(vote: Required<VoteOptions>): Policy {
  const { k, n, redraws, pauseMs } = vote;
  let [screening, passes, failures] = [vote.afterFailure, 0, 0];
  const lose = (why: string, cause: Thrown) =>
    verdictOf("VoteError", `${k} of ${n}: ${why}`, cause);
  return {
    answered(failure) {
      if (screening) {
        screening = false;
        return { next: failure ? "draw" : "pass" };
      }
      if (!failure) return { next: ++passes >= k ? "pass" : "draw" };
      if (++failures <= n - k) return { next: "draw" };
      return lose(`vote lost, ${passes} passed and ${failures} failed`, failure);
    },
    unanswered(why, inARow) {
      if (why.transient && inARow <= redraws) return redraw(why, pauseMs, inARow);
      return lose(UNDECIDED, why.error);
    },
    broken: (error) => lose("no verdict, as set-up or teardown failed", error),
  };
}
