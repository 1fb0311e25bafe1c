// Makes each turn of Vitest's own retry loop a draw, with fresh hooks, fixtures and timeout.
import { DrawLoop, type Policy } from "../draws.js";
import { DRAW, type Thrown } from "../records.js";
import { finishers, recorderOf, wasSkipped, type Task } from "./task.js";

export const AGAIN = { name: "Error", message: "The test needs another draw" };

export class Turns {
  protected task: Task;
  private loop: DrawLoop;
  private before4_1: boolean;
  private abort?: AbortController;
  protected draw?: { setUp?: boolean; beforeTeardown?: number; score?: number };

  constructor(task: Task, policy: Policy, before4_1: boolean) {
    this.task = task;
    this.loop = new DrawLoop(recorderOf(task), policy);
    this.before4_1 = before4_1;
    // `reaches`, in properties.ts, records a draw of its own. Take its score for ours.
    const annotate: any = task.context.annotate;
    (task.context as any).annotate = async (text: string, ...rest: unknown[]) => {
      const score = this.draw && rest[0] === DRAW ? JSON.parse(text).score : undefined;
      if (score === undefined) return annotate(text, ...rest);
      this.draw!.score = score;
    };
  }

  /** Call it wherever a draw may be seen first: a broken hook can cut off the others. */
  watch() {
    if (!this.draw) finishers(this.task).unshift(() => this.judge());
    return (this.draw ??= {});
  }

  beforeBody(): void {
    this.watch().setUp = true;
  }

  afterBody(): void {
    this.watch().beforeTeardown = this.errors().length;
  }

  protected errors(): Thrown[] {
    return (this.task.result?.errors ?? []).filter((error) => error !== AGAIN);
  }

  protected async judge(): Promise<void> {
    const { setUp, beforeTeardown = 0, score } = this.draw!;
    const errors = this.errors();
    this.draw = undefined;
    this.abort?.abort();
    if (wasSkipped(this.task)) return this.loop.skip();
    // A fixture that throws after an await leaves no such frame, and so loses the draw.
    const outsideBody = (error: Thrown) =>
      !setUp ||
      errors.indexOf(error) >= beforeTeardown ||
      /\bresolveFixtureFunction\b/.test(error.stack);
    const step = await this.loop.judge({ errors, outsideBody, score });
    if (step.next === "draw") this.again();
    else if (step.next === "pass") this.end("pass");
    else if (step.next === "fail") this.fail([step.error]);
    else Object.assign(this.task.result!, { state: "skip", pending: true, note: step.note });
  }

  private again(): void {
    const { task } = this;
    if (task.result!.state === "pass") (task as any).onFailed = undefined;
    Object.assign(task.result!, { state: "fail", errors: [AGAIN] });
    if (task.context.signal.aborted) {
      // Before Vitest 5, one timeout would leave the signal aborted for every draw.
      this.abort = new AbortController();
      Object.assign(task.context, { signal: this.abort.signal });
    }
  }

  private end(state: "pass" | "fail", errors?: Thrown[]): void {
    // Draws are not retries: keep reporters from calling the test flaky.
    Object.assign(this.task.result!, { state, errors, retryCount: 0, attempts: [] });
  }

  protected fail(errors: Thrown[]): void {
    const { task } = this;
    this.end("fail", errors);
    if (!this.before4_1) {
      Object.assign(task, { retry: { count: 0, condition: /(?!)/ } }); // never matches
      return;
    }
    // Before Vitest 4.1 only a pass leaves the retry loop. `fails` is read straight
    // after the loop, which is the moment to put the failure back.
    ((task as any).onFailed ??= []).unshift(() => (task.result!.state = "pass"));
    const get = () => void (task.result!.state = "fail");
    Object.defineProperty(task, "fails", { get, enumerable: false, configurable: true });
  }
}
