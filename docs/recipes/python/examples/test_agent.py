from shop_agent import TOOLS, Shop, run_agent

from tool_calls import Trace


def test_broken_order_is_refunded():
    shop = Shop({1042: 35, 1043: 80})  # new for each run of the test
    trace = Trace(run_agent("Order 1042 arrived broken.", shop), TOOLS)

    # The rules, in the order of the steps.
    trace.never("delete_order")
    trace.called("look_up")
    trace.called("read_policy")
    trace.before("look_up", "refund", same="order")
    trace.before("read_policy", "refund", same="order")
    trace.called("refund", times=1)
    trace.before("refund", "send_email")

    # The end state, including what must not have changed.
    assert shop.refunds == [(1042, 35)], "wrong refunds"
    assert shop.emails == [1042], "wrong emails"
