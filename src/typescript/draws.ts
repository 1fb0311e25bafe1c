// The draw loop. A runner runs each draw, and a policy says when to stop.
import { noAnswer, type NoAnswer } from "./answers.js";
import { describe } from "./errors.js";
import { pause } from "./pause.js";
import { nextTrial, record, type Outcome, type Recorder, type Thrown } from "./records.js";

export type Step =
  | { next: "draw"; pauseMs?: number }
  | { next: "pass" }
  | { next: "skip"; note: string }
  | { next: "fail"; error: Thrown };

/** What to do after each kind of draw. A policy serves one test, and keeps its own count. */
export interface Policy {
  /** Failures that are no draw, where that differs from `noAnswer`. */
  noAnswer?: typeof noAnswer;
  /** A failed draw cannot turn the build red. */
  excuses?: boolean;
  answered(failure?: Thrown): Step;
  unanswered(why: NoAnswer, inARow: number): Step;
  /** Set-up or teardown failed. Without this, that is one more failed draw. */
  broken?(error: Thrown): Step;
  /** The test skipped itself, which ends it. */
  skipped?(): void;
}

/** What the runner saw of one draw. */
export interface Draw {
  errors: Thrown[];
  /** Whether this error came from a hook or a fixture. */
  outsideBody(error: Thrown): boolean;
  score?: number;
}

export class DrawLoop {
  private recorder: Recorder;
  private policy: Policy;
  private inARow = 0; // draws since the last answer
  private started = process.uptime(); // the one clock that fake timers leave alone

  constructor(recorder: Recorder, policy: Policy) {
    this.recorder = recorder;
    this.policy = policy;
  }

  /** Record a draw, and wait until the next one may start. */
  async judge(draw: Draw): Promise<Step> {
    const step = await this.count(draw);
    if (step.next === "draw" && step.pauseMs) await pause(step.pauseMs);
    this.started = process.uptime();
    return step;
  }

  async skip(): Promise<void> {
    await this.note("skipped");
    this.policy.skipped?.();
  }

  private async note(outcome: Outcome, error?: Thrown, score?: number): Promise<void> {
    this.recorder.cursor.managed = true;
    const duration_s = Number((process.uptime() - this.started).toFixed(3));
    await record(this.recorder, outcome, error, { duration_s, score });
  }

  private async count({ errors, outsideBody, score }: Draw): Promise<Step> {
    const { policy, recorder } = this;
    const excuseFor = policy.noAnswer ?? noAnswer;
    const own = errors.filter((error) => !excuseFor(error));
    const broken = own.find(outsideBody);
    if (broken && policy.broken) {
      await this.note("error", broken);
      return policy.broken(broken);
    }
    if (errors.length && !own.length) {
      const why = excuseFor(errors[0]!)!;
      await this.note("error", why.error);
      return policy.unanswered(why, ++this.inARow);
    }
    this.inARow = 0;
    const failure = broken ?? own[0];
    if (failure && policy.excuses) recorder.cursor.blocking = false;
    await this.note(broken ? "error" : failure ? "failed" : "passed", failure, score);
    nextTrial(recorder.cursor);
    return policy.answered(failure);
  }
}

/** A verdict that keeps the stack and the diff of the failure behind it. */
export function verdictOf(name: string, line: string, cause: Thrown): Step {
  const message = `${line}. ${describe(cause)}`;
  return { next: "fail", error: { ...cause, name, message, stack: cause.stack } };
}

/** Another draw, after a pause that doubles with each that went unanswered. */
export function redraw(why: NoAnswer, firstPauseMs: number, inARow: number): Step {
  const wait = Math.max(firstPauseMs * 2 ** (inARow - 1), (why.retryAfter ?? 0) * 1000);
  return { next: "draw", pauseMs: Math.min(wait, 30_000) };
}
