import desk

from reply_checks import logged


def test_refund_is_billing(soft, monkeypatch):
    monkeypatch.setenv("DESK_TODAY", "2026-03-02")
    reply = logged(desk.ask("I was charged twice, please refund one"))
    queue = desk.queue_for(reply)

    # Hard: our code routes every reply to a queue that exists.
    assert queue in (*desk.LABELS, "human")
    # Soft: the model usually picks the right one.
    with soft("right queue"):
        assert queue == "billing"
