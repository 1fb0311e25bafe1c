from support.histories import drawn, shared_sample, written

from flakebook.advice import attempts
from flakebook.analysis import retrying


def test_counts_follow_each_tests_own_rate():
    history = written({"rare": ("FP " + "P " * 49) * 4, "often": "FP P P P P " * 40, "never": "P " * 200})
    found = attempts.attempts_per_test(history, target=0.005).set_index("test")
    assert found["attempts"].to_dict() == {
        "often": 4,
        "rare": 2,
    }  # 0.2**4 and 0.02**2 are the first under 0.005


def test_the_cautious_count_is_the_fewest_that_the_top_of_the_shown_range_needs():
    found = attempts.attempts_per_test(shared_sample(), target=0.005, most=5).query("not sticky")
    assert found["attempts_high"].nunique() > 1
    for test in found.dropna(subset="attempts").itertuples():
        enough = [n for n in range(int(test.attempts), 6) if test.next_high**n <= 0.005]
        assert enough[:1] == [n for n in range(6) if n == test.attempts_high], test.label


def test_retries_that_repeat_the_failure_are_sticky_and_get_no_count():
    row = attempts.attempts_per_test(written({"cached": ("FFF " + "P " * 9) * 20}), target=0.005).iloc[0]
    assert row.sticky
    assert row.retry_rate == 1
    assert row[["attempts", "attempts_high"]].isna().all()


def test_independent_retries_are_rarely_called_sticky():
    found = retrying.independence(drawn({f"t{n}": 0.2 for n in range(100)}, runs=200, attempts=2))
    assert len(found) == 100
    assert found["sticky"].sum() <= 2
