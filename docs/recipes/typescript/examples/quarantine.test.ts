import OpenAI from "openai";
import { expect, test } from "vitest";
import { quarantine } from "./quarantine.js";

const client = new OpenAI({ maxRetries: 0, timeout: 20_000 });
const entry = {
  reason: "sometimes labelled shipping",
  owner: "triage-team",
  until: "2027-03-31", // choose a day a few weeks ahead
  ticket: "DESK-412",
};

test("refund is billing", { timeout: 30_000 }, ({ task }) =>
  quarantine(task, entry, async () => {
    const reply = await client.chat.completions.create({
      model: "gpt-4.1-mini",
      messages: [
        { role: "system", content: "Label the ticket: billing, shipping or account." },
        { role: "user", content: "I was charged twice, please refund one" },
      ],
    });
    expect(reply.choices[0]?.message.content?.trim().toLowerCase()).toBe("billing");
  }),
);
