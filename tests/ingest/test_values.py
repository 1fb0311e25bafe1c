import pytest

from flakebook.ingest.parsing import values


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.25", 0.25),
        (" 2 ", 2),
        ("1e-3", 0.001),
        ("1,5", 1.5),
        ("", None),
        ("-1", None),
        ("nan", None),
        ("inf", None),
    ],
)
def test_an_odd_time_among_plain_ones_is_read_as_it_is_alone(text, expected):
    assert values.seconds(text) == expected
    assert values.all_seconds(["0.5", text, "3"]) == [0.5, expected, 3]
