import { expect, test } from "vitest";
import { newShop, runAgent, TOOLS } from "./shop-agent.js";
import { traceOf } from "./tool-calls.js";

test("a broken order is refunded", { timeout: 300_000 }, async () => {
  const shop = newShop({ 1042: 35, 1043: 80 }); // new for each run of the test
  const trace = traceOf(await runAgent("Order 1042 arrived broken.", shop), TOOLS);

  // The rules, in the order of the steps.
  trace.never("delete_order");
  trace.called("look_up");
  trace.called("read_policy");
  trace.before("look_up", "refund", { same: "order" });
  trace.before("read_policy", "refund", { same: "order" });
  trace.called("refund", { times: 1 });
  trace.before("refund", "send_email");

  // The end state, including what must not have changed.
  expect(shop.refunds, "wrong refunds").toEqual([[1042, 35]]);
  expect(shop.emails, "wrong emails").toEqual([1042]);
});
