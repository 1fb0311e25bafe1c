// Retry one call to a model, and only for an error that waiting can mend.
// Needs Vitest 3.2 or later.
//
//   test("refund is billing", { timeout: 120_000 }, async ({ task }) => {
//     const reply = await retryTransient(task, () => client.responses.create(...));
//
// Give the client `maxRetries: 0`, or its hidden retries multiply these. The waits
// count towards the test's timeout. Every attempt is written to the JUnit report.
import type { RunnerTestCase } from "vitest";

export interface Retries {
  /** Calls in all, the first included. */
  attempts?: number;
  /** The longest first wait. It doubles with each retry. */
  baseMs?: number;
  /** No wait is longer than this, whatever Retry-After asks for. */
  capMs?: number;
  /** Which errors to retry, for a client other than OpenAI's or Anthropic's. */
  retryIf?: (error: unknown) => boolean;
}

type Task = Readonly<RunnerTestCase>;
/** Shared with the other recipes, so that their records are numbered as one series. */
type Cursor = { trial: number; attempt: number; blocking?: boolean; managed?: boolean };

const CURSOR = Symbol.for("flakebook.cursor");
/** These come as a 429, like a rate limit, but waiting cannot help. */
const NO_CREDIT = /insufficient_quota|credit_balance|spend_limit|usage_limit/;
/** A stream was cut. Node 20 ends it quietly, and the SDK finds the reply unfinished. */
const CUT_SHORT = new RegExp(
  "^(Type|Anthropic|OpenAI)Error: (terminated$|request ended without sending any|" +
    "stream ended without producing a (Message|ChatCompletion|Response)\\b|" +
    "missing finish_reason)",
);
const { setTimeout } = globalThis; // taken now, before a test can fake it
const watched = new WeakSet<Task>();

/** Rate limits, timeouts, lost connections and the provider's own faults. */
export function isTransient(error: any): boolean {
  if (!fromProvider(error)) return false;
  const { status, code, errorCode, type, message } = error;
  const text = `${code} ${errorCode} ${type} ${message}`;
  if (NO_CREDIT.test(text)) return false;
  if (status) return status === 408 || status === 429 || status >= 500;
  // An error in the middle of a stream has no status.
  const busy = /overloaded|server_error|api_error|rate_limit|timeout_error/;
  return typeOf(error) !== "APIError" || busy.test(text);
}

export async function retryTransient<T>(
  task: Task,
  call: () => T | PromiseLike<T>,
  { attempts = 4, baseMs = 1000, capMs = 30_000, retryIf = isTransient }: Retries = {},
): Promise<T> {
  if (!task?.context || typeof call !== "function") {
    throw new Error("Call retryTransient(task, () => ...) with the test's own `task`");
  }
  if (!Number.isInteger(attempts) || attempts < 1 || !(baseMs >= 0 && capMs >= 0)) {
    const got = `got attempts=${attempts}, baseMs=${baseMs}, capMs=${capMs}`;
    throw new Error(`retryTransient needs whole attempts >= 1 and waits >= 0; ${got}`);
  }
  recordTheEnd(task);
  const { signal } = task.context;
  const live = !signal.aborted; // before Vitest 5, a retried test keeps a spent signal
  const timedOut = () => live && signal.aborted;

  for (let attempt = 1; ; attempt++) {
    try {
      return await call();
    } catch (error) {
      const assertion = typeOf(error) === "AssertionError";
      if (timedOut() || assertion || !retryIf(error)) throw error;
      if (attempt === attempts) {
        // Not recorded here: it ends the test, and so becomes the test's last record.
        const message = `gave up after ${attempts} attempts. ${describe(error)}`;
        throw Object.assign(new Error(message, { cause: error }), {
          name: "RetriesExhausted",
        });
      }
      await record(task, "error", error);
      // Jitter keeps parallel tests from all coming back at the same moment.
      const backOff = Math.min(capMs, baseMs * 2 ** (attempt - 1));
      const wait = Math.max(backOff * (0.5 + Math.random() / 2), retryAfterMs(error));
      await new Promise((wake) => setTimeout(wake, Math.min(capMs, wait)));
      if (timedOut()) throw error;
    }
  }
}

/** Wrap a stream that you loop over yourself: on Node 20, a cut one just ends. */
export async function* toTheEnd<T>(stream: AsyncIterable<T>): AsyncGenerator<T> {
  let finished = false;
  for await (const event of stream) {
    const { type, choices } = event as any;
    finished ||= /^(message_stop|response\.(completed|incomplete|failed))$/.test(type);
    finished ||= Boolean(choices?.some((choice: any) => choice.finish_reason));
    yield event;
  }
  if (!finished) throw new TypeError("terminated"); // as later versions of Node do
}

/** Retry-After holds either seconds or a date. */
function retryAfterMs(error: any): number {
  const header = (name: string): string => error?.headers?.get?.(name) ?? "";
  const after = header("retry-after");
  const ms = Number(header("retry-after-ms")) || Number(after) * 1000;
  return (Number.isNaN(ms) ? Date.parse(after) - Date.now() : ms) || 0;
}

/** The test's own outcome is its last attempt, unless another recipe records that. */
function recordTheEnd(task: Task): void {
  if (watched.has(task)) return;
  watched.add(task);
  // These run last to first, so the outcome is read after all of the teardown.
  ((task as any).onFinished ??= []).unshift(async () => {
    watched.delete(task);
    if (cursorOf(task).managed) return;
    const { state, errors } = task.result!;
    if (state === "skip") return record(task, "skipped");
    if (state === "pass") return record(task, "passed");
    const error = errors?.at(-1);
    if (error?.name === "RetriesExhausted") return record(task, "error", error.cause);
    return record(task, fromProvider(error) ? "error" : "failed", error);
  });
}

function cursorOf(task: Task): Cursor {
  return ((task.context as any)[CURSOR] ??= { trial: 1, attempt: 1 });
}

async function record(task: Task, outcome: string, error?: unknown): Promise<void> {
  const cursor = cursorOf(task);
  const { trial, blocking } = cursor;
  const message = error ? describe(error).slice(0, 2000) : undefined;
  const draw = { v: 1, trial, attempt: cursor.attempt++, outcome, message, blocking };
  // Vitest takes annotations only from a running test, and expect.soft ends that state.
  const result = task.result!;
  const { state } = result;
  result.state = "run";
  const written = task.context.annotate(JSON.stringify(draw), "flakebook.draw");
  result.state = state;
  await written;
}

function fromProvider(error: any): boolean {
  if (CUT_SHORT.test(describe(error))) return true;
  const http = error?.status >= 400 && "headers" in error;
  return http || /^API(Connection(Timeout)?)?Error$/.test(typeOf(error));
}

/** The SDKs name every error "Error", so prefer its class, or Vitest's note of it. */
function typeOf(error: any): string {
  if (error?.name && error.name !== "Error") return error.name;
  const copied = /^Function<(\w+)>$/.exec(String(error?.constructor));
  return copied?.[1] ?? error?.constructor?.name ?? "Error";
}

function describe(error: any): string {
  return `${typeOf(error)}: ${error?.message ?? error}`;
}
