// For test_vitest_gate.py: tests that do, draw by draw, what scripts.json says.
import { appendFileSync, readFileSync } from "node:fs";
import OpenAI from "openai";
import { expect, test } from "vitest";

const scripts: Record<string, string> = JSON.parse(readFileSync("scripts.json", "utf8"));

/** "p" passes, "f" fails and "?" asks the provider. The last letter repeats. */
export function scripted(name: string) {
  const script = scripts[name] ?? "p";
  let draw = 0;
  return async () => {
    const step = script[Math.min(draw++, script.length - 1)];
    appendFileSync("calls.txt", `${name}\n`);
    if (step !== "?") return expect(step).toBe("p");
    const client = new OpenAI({ maxRetries: 0 });
    const reply = await client.chat.completions.create({ model: name, messages: [] });
    expect(reply.choices[0]?.message.content).toBe("billing");
  };
}

export function tests(prefix: string, count: number) {
  for (let n = 0; n < count; n++) test(`${prefix} ${n}`, scripted(`${prefix} ${n}`));
}
