from collections.abc import Callable

from triage import classify  # your own code, which calls the model


def test_refund_is_billing(gate: Callable[..., None]) -> None:
    def draw() -> None:
        assert classify("I was charged twice, please refund one") == "billing"

    gate(draw)
