// Checks on which tools an agent called, and in what order. Needs no library.
import { AssertionError } from "node:assert";
import { isDeepStrictEqual } from "node:util";

export type Call = {
  tool: string;
  arguments: Record<string, unknown>;
  ok: boolean; // false if the tool gave an error
  turn: number; // which of the model's replies asked for it
};

/** `tools` is every tool's name. */
export function traceOf(calls: Call[], tools: readonly string[]) {
  function check(holds: boolean, problem: string) {
    if (holds) return;
    console.table(calls); // not in the message, so failures can be counted by message
    throw new AssertionError({ message: problem });
  }
  function callsTo(tool: string) {
    if (!tools.includes(tool)) throw new Error(`${tool} is not one of the tools`);
    return calls.filter((call) => call.tool === tool);
  }
  // Without these two checks, `never` would pass on a trace that was recorded badly.
  check(calls.length > 0, "the agent called no tool");
  for (const call of calls) if (call.ok) callsTo(call.tool);

  return {
    /** The tool succeeded at least once, or exactly `times` times. */
    called(tool: string, { times }: { times?: number } = {}) {
      const count = callsTo(tool).filter((call) => call.ok).length;
      check(count > 0, `${tool} never succeeded`);
      check(count === (times ?? count), `${tool} succeeded too often or too seldom`);
    },
    /** The model did not even try to call the tool. */
    never(tool: string) {
      check(callsTo(tool).length === 0, `${tool} is forbidden, but was called`);
    },
    /**
     * `then` was called, and each time the model had already seen `first` succeed.
     * `same` names an argument that the two calls must share.
     */
    before(first: string, then: string, { same }: { same?: string } = {}) {
      const [earlier, later] = [callsTo(first), callsTo(then)];
      check(later.length > 0, `${then} was never called`);
      for (const call of later) {
        const seen = earlier.filter((c) => c.ok && c.turn < call.turn);
        check(seen.length > 0, `${then} did not wait for ${first} to succeed`);
        if (same === undefined) continue;
        const value = call.arguments[same];
        const shared = seen.some((c) => isDeepStrictEqual(c.arguments[same], value));
        const problem = `${then} and ${first} were not given the same ${same}`;
        check(value != null && shared, problem);
      }
    },
  };
}
