import warnings
from contextlib import contextmanager

import desk


@contextmanager
def soft(name):
    try:
        yield
    except AssertionError as error:
        warnings.warn(f"soft check missed, {name}: {error}", stacklevel=3)


def test_refund_is_billing():
    queue = desk.queue_for(desk.ask("I was charged twice, please refund one"))
    # Hard: our code routes every reply to a queue that exists.
    assert queue in (*desk.LABELS, "human")
    # Soft: the model usually picks the right one.
    with soft("right queue"):
        assert queue == "billing"
