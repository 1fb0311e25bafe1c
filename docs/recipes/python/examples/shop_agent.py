import json
import os

from openai import OpenAI

MODEL = os.environ["MODEL"]  # export your model's name
SYSTEM = "Look up the order and its policy, refund it if allowed, then email the buyer."
TOOLS = ["look_up", "read_policy", "refund", "send_email", "delete_order"]
ORDER = {
    "type": "object",
    "properties": {"order": {"type": "integer"}},
    "required": ["order"],
}
SPECS = [
    {"type": "function", "function": {"name": n, "parameters": ORDER}} for n in TOOLS
]


class Shop:
    def __init__(self, prices):
        self.prices, self.refunds, self.emails = prices, [], []

    def look_up(self, order):
        return {"price": self.prices[order]}

    def read_policy(self, order):
        return "Broken goods are refunded in full."

    def refund(self, order):
        self.refunds.append((order, self.prices[order]))

    def send_email(self, order):
        self.emails.append(order)

    def delete_order(self, order):
        del self.prices[order]


def run_agent(ticket, shop, max_turns=10):
    """Let the model call tools until it answers. Returns the calls that it made."""
    tools, calls = {name: getattr(shop, name) for name in TOOLS}, []
    messages = [
        {"role": "system", "content": SYSTEM},
        {"role": "user", "content": ticket},
    ]
    for turn in range(max_turns):
        with OpenAI(timeout=30) as client:
            reply = client.chat.completions.create(
                model=MODEL, messages=messages, tools=SPECS
            )
        message = reply.choices[0].message
        if not message.tool_calls:
            return calls
        messages.append(message)
        for asked in message.tool_calls:
            name, arguments = asked.function.name, {}
            try:
                arguments = {**json.loads(asked.function.arguments)}
                result, ok = tools[name](**arguments) or "Done.", True
            except Exception as error:  # the model is told, and may try again
                result, ok = {"error": repr(error)}, False
            calls.append({"turn": turn, "tool": name, "arguments": arguments, "ok": ok})
            messages.append(
                {"role": "tool", "tool_call_id": asked.id, "content": json.dumps(result)}
            )
    raise RuntimeError(f"the agent had not finished after {max_turns} turns")
