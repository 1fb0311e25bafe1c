// Retries of one call to a model.
import { classify, describe } from "./errors.js";
import { pause } from "./pause.js";
import { record, type Recorder } from "./records.js";

export interface Retries {
  /** Calls in all, the first included. */
  attempts?: number;
  /** The longest first wait. It doubles with each retry. */
  baseMs?: number;
  /** No wait is longer than this, whatever Retry-After asks for. */
  capMs?: number;
  /** Which errors to retry, for a client that `isTransient` does not know. */
  retryIf?: (error: unknown) => boolean;
}

/** Rate limits, timeouts, lost connections and the provider's own faults. */
export function isTransient(error: any): boolean {
  return classify(error)?.transient ?? false;
}

export function checkRetries(retries: Retries): Required<Retries> {
  const { attempts = 4, baseMs = 1000, capMs = 30_000, retryIf = isTransient } = retries;
  if (!Number.isInteger(attempts) || attempts < 1 || !(baseMs >= 0 && capMs >= 0)) {
    const got = `got attempts=${attempts}, baseMs=${baseMs}, capMs=${capMs}`;
    throw new Error(`retryTransient needs whole attempts >= 1 and waits >= 0; ${got}`);
  }
  return { attempts, baseMs, capMs, retryIf };
}

/** `abandoned` says whether the runner has stopped waiting for this draw. */
export async function retryCall<T>(
  recorder: Recorder,
  call: () => T | PromiseLike<T>,
  { attempts, baseMs, capMs, retryIf }: Required<Retries>,
  abandoned: () => boolean,
): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await call();
    } catch (error: any) {
      const assertion = error?.name === "AssertionError" || error?.matcherResult;
      if (abandoned() || assertion || !retryIf(error)) throw error;
      if (attempt === attempts) {
        // Not recorded here: it ends the draw, and so becomes the draw's last record.
        const message = `gave up after ${attempts} attempts. ${describe(error)}`;
        throw Object.assign(new Error(message, { cause: error }), {
          name: "RetriesExhausted",
        });
      }
      await record(recorder, "error", error);
      // Jitter keeps parallel tests from all coming back at the same moment.
      const backOff = Math.min(capMs, baseMs * 2 ** (attempt - 1));
      const asked = (classify(error)?.retryAfter ?? 0) * 1000;
      await pause(Math.min(capMs, Math.max(backOff * (0.5 + Math.random() / 2), asked)));
      if (abandoned()) throw error;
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
