from desk import LABELS, ask, queue_for

from two_replays import diagnose


def test_refund_is_billing():
    assert queue_for(ask("I was charged twice, please refund one")) == "billing"


def names_billing(call):
    text = call.joined("content").lower()
    return [label for label in LABELS if label in text] == ["billing"]


if __name__ == "__main__":
    print(diagnose(test_refund_is_billing, valid=names_billing))
