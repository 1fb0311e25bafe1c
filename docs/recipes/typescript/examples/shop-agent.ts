import OpenAI from "openai";
import type { Call } from "./tool-calls.js";

const model = process.env.MODEL!;
if (!model) throw new Error("Set MODEL to your model's name");
const SYSTEM =
  "Look up the order and its policy, refund it if allowed, then email the buyer.";
export const TOOLS = ["look_up", "read_policy", "refund", "send_email", "delete_order"];
const parameters = { type: "object", properties: { order: { type: "integer" } }, required: ["order"] };
const specs = TOOLS.map((name) => ({
  type: "function" as const,
  function: { name, parameters },
}));

export function newShop(prices: Record<number, number>) {
  const refunds: number[][] = [];
  const emails: number[] = [];
  const price = (order: number) => {
    const found = prices[order];
    if (found === undefined) throw new Error(`no order ${order}`);
    return found;
  };
  const tools: Record<string, (order: number) => unknown> = {
    look_up: (order) => ({ price: price(order) }),
    read_policy: () => "Broken goods are refunded in full.",
    refund: (order) => void refunds.push([order, price(order)]),
    send_email: (order) => void emails.push(order),
    delete_order: (order) => void delete prices[order],
  };
  return { refunds, emails, tools };
}

type Shop = ReturnType<typeof newShop>;

/** Let the model call tools until it answers. Returns the calls that it made. */
export async function runAgent(ticket: string, shop: Shop, maxTurns = 10) {
  const openai = new OpenAI({ timeout: 30_000 });
  const calls: Call[] = [];
  const messages: OpenAI.ChatCompletionMessageParam[] = [
    { role: "system", content: SYSTEM },
    { role: "user", content: ticket },
  ];
  for (let turn = 0; turn < maxTurns; turn++) {
    const reply = await openai.chat.completions.create({ model, messages, tools: specs });
    const { message } = reply.choices[0]!;
    if (!message.tool_calls?.length) return calls;
    messages.push(message);
    for (const asked of message.tool_calls.filter((call) => call.type === "function")) {
      const call: Call = { turn, tool: asked.function.name, arguments: {}, ok: false };
      let result: unknown;
      try {
        call.arguments = { ...JSON.parse(asked.function.arguments) };
        result = await shop.tools[call.tool]!(call.arguments.order as number);
        call.ok = true;
      } catch (error) {
        result = { error: String(error) }; // the model is told, and may try again
      }
      calls.push(call);
      const content = JSON.stringify(result ?? "Done.");
      messages.push({ role: "tool", tool_call_id: asked.id, content });
    }
  }
  throw new Error(`the agent had not finished after ${maxTurns} turns`);
}
