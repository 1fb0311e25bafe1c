import OpenAI from "openai";
import { expect, test } from "vitest";
import { cites, oneOf, reaches } from "./properties.js";

const model = process.env.MODEL;
if (!model) throw new Error("Set MODEL to your model's name");
const LABELS = ["billing", "shipping", "account"];
const SOURCES = "[S1] Parcels ship in 2 days.\n[S2] Refunds reach your card in 5 days.";
const RUBRIC = "Grade the answer against the sources, from 1 to 5. Reply with one digit.";
const openai = new OpenAI({ maxRetries: 0, timeout: 20_000 });

const ask = async (instructions: string, input: string) => {
  const system = { role: "system", content: instructions } as const;
  const messages = [system, { role: "user", content: input } as const];
  const { choices } = await openai.chat.completions.create({ model, messages });
  return choices[0]?.message.content ?? "";
};

test("refund is billing", { timeout: 30_000 }, async () => {
  const reply = await ask(`Label it: ${LABELS}`, "I was charged twice, please refund one");
  expect(oneOf(reply, LABELS)).toBe("billing");
});

test("is helpful", { timeout: 60_000 }, async (context) => {
  const answer = await ask(`Answer, citing ids.\n${SOURCES}`, "How long is a refund?");
  expect(cites(answer, ["S1", "S2"])).toEqual(["S2"]);
  const grade = await ask(RUBRIC, `${SOURCES}\n\n${answer}`);
  await reaches(context, parseFloat(grade), 3); // the score goes into the JUnit report
});
