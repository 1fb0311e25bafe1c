import pytest
from desk import ask, queue_for

CASES = {
    "refund": ("I was charged twice, please refund one", "billing"),
    "parcel": ("My parcel has not arrived", "shipping"),
    # ...and a few hundred more
}


@pytest.mark.suite_gate
@pytest.mark.parametrize(("ticket", "label"), CASES.values(), ids=list(CASES))
def test_label(ticket, label):
    assert queue_for(ask(ticket)) == label
