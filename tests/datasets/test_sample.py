"""The sample is what its script makes, obeys the table's rules, and shows all that was planted in it."""

from importlib import resources

import make_sample
import pandas as pd
import pytest
from scipy.stats import binomtest, fisher_exact

import flakebook as fb
from flakebook.datasets.samples import truth
from flakebook.history import table

TRUTH = truth()
RESULT = ["run", "job", "test"]


def named(kind):
    (test,) = (test for test, planted in TRUTH["tests"].items() if planted["kind"] == kind)
    return test


def fails_more(worse, better):
    counts = [[part.failed.sum(), (~part.failed).sum()] for part in (worse, better)]
    return fisher_exact(counts, alternative="greater").pvalue < 1e-4


def fits(part, rate):
    return binomtest(int(part.failed.sum()), len(part), rate).pvalue > 0.001


@pytest.fixture(scope="module")
def rows():
    rows = fb.sample().attempts
    causes = {row: cause for cause, hit in TRUTH["causes"].items() for row in hit}
    return rows.assign(cause=pd.Series(causes), failed=rows.outcome != "passed")


@pytest.fixture(scope="module")
def own(rows):
    """Attempts that say something about the test itself."""
    others = [*TRUTH["incidents"], "transient", "missing_key"]
    return rows[~rows.cause.isin(others) & ~rows.branch.isin(TRUTH["breaking_branches"])]


@pytest.mark.slow
def test_the_script_reproduces_what_is_shipped():
    history, planted = make_sample.simulate()
    pd.testing.assert_frame_equal(history.attempts, fb.sample().attempts)
    assert planted == TRUTH


def test_it_is_small_and_labelled():
    assert fb.sample().simulated
    assert (
        len((resources.files("flakebook") / "datasets" / "data" / "sample.parquet").read_bytes()) < 1_000_000
    )


def test_the_key_is_unique_and_every_failure_is_explained(rows):
    assert not rows.duplicated(list(table.KEY)).any()
    assert (rows.failed == rows.message.notna()).all()
    assert (rows.failed == rows.cause.notna()).all()
    assert (rows.model.isna() == (rows.job == "unit")).all()


def test_attempts_follow_only_failures(rows):
    trials = rows.groupby([*RESULT, "trial"])
    assert (rows.attempt == trials.cumcount() + 1).all()
    assert rows.failed[rows.attempt < trials.attempt.transform("max")].all()
    assert rows.attempt.max() == 3


def test_verdicts_agree_with_attempts(rows):
    assert (rows.groupby(RESULT).verdict.nunique() == 1).all()
    needed = rows.test.eq(named("voted")).map({True: 3, False: 1})
    passes = rows.assign(passed=~rows.failed).groupby(RESULT).passed.transform("sum")
    assert ((passes == needed) == (rows.verdict == "passed")).all()


def test_votes_stop_once_decided(rows):
    votes = rows[rows.test == named("voted")]
    tally = pd.crosstab([votes.run, votes.job, votes.verdict], votes.outcome)
    assert set(tally.xs("passed", level="verdict").failed) == {0, 1, 2}
    assert set(tally.xs("failed", level="verdict").failed) == {3}
    assert votes.trial.max() == 5


def test_most_builds_are_green_and_many_red_by_chance(rows):
    reds = rows[rows.blocking & (rows.verdict != "passed")]
    flaky = [test for test, planted in TRUTH["tests"].items() if planted["status"] == "flaky"]
    assert reds.run.nunique() < 0.4 * rows.run.nunique()
    chance = reds[reds.test.isin(flaky) & ~reds.cause.isin([*TRUTH["incidents"], "missing_key"])]
    assert chance.run.nunique() > 0.1 * rows.run.nunique()


def test_merges_share_trees_and_reruns_follow_reds(rows):
    runs = rows.groupby("run")[["commit", "tree", "branch"]].first()
    assert runs.tree[TRUTH["triggers"]["merge"]].isin(runs.tree[runs.branch != "main"]).mean() > 0.5
    red = runs.loc[rows.run[rows.blocking & (rows.verdict != "passed")].unique()]
    for run in TRUTH["triggers"]["rerun"]:
        assert runs.commit[run] in set(red.commit[red.index < run])


def test_only_descendants_carry_a_change(rows):
    commits = rows.groupby("run").commit.first()
    for change in TRUTH["changes"].values():
        descendants = {change["commit"]}
        for commit, parent in TRUTH["parents"].items():
            if parent in descendants:
                descendants.add(commit)
        assert commits.index[commits.isin(descendants)].tolist() == change["runs"]


def test_unchanged_tests_fail_at_their_true_rates(own):
    first = own[(own.attempt == 1) & ~own.run.isin(TRUTH["doubled"]["runs"])]
    for test, part in first.groupby("test"):
        planted = TRUTH["tests"][test]
        if not planted["change"]:
            assert fits(part, planted["fail_rate"]), test
            assert part.failed.any() == (planted["status"] == "flaky"), test


@pytest.mark.parametrize(
    "kind", ["worsened", "model_swap", "healed", "quarantined_fixed", "half_fixed", "broken"]
)
def test_changes_are_visible(own, kind):
    planted = TRUTH["tests"][named(kind)]
    part = own[(own.test == named(kind)) & (own.attempt == 1)]
    carries = part.run.isin(TRUTH["changes"][planted["change"]]["runs"])
    before, after = part[~carries], part[carries]
    assert fits(before, planted["fail_rate_before"]) and fits(after, planted["fail_rate"])
    rose = planted["fail_rate"] > planted["fail_rate_before"]
    assert fails_more(after, before) if rose else fails_more(before, after)
    assert after.run.nunique() >= {"broken": 20, "quarantined_fixed": 299}.get(kind, 150)


def test_the_new_test_has_one_failure_in_a_few_runs(rows):
    new = rows[rows.test == named("new")]
    assert new.run.nunique() < 10 and new.failed.sum() == 1


def test_quarantine_starts_on_its_date(rows):
    tests = {named("quarantined_bad"), named("quarantined_fixed")}
    assert set(rows.test[~rows.blocking]) == tests
    for test in tests:
        main = rows[(rows.test == test) & (rows.branch == "main")]
        since = pd.Timestamp(TRUTH["tests"][test]["quarantined_at"])
        assert main.blocking[main.started_at < since].all()
        assert not main.blocking[main.started_at > since + pd.Timedelta(hours=1)].any()


def test_retries_are_independent_unless_cached(own):
    retries = own[own.attempt > 1]
    assert fits(retries[retries.test == "tests.test_triage::test_refund_is_billing"], 0.10)
    cached = own[(own.test == named("cached")) & own.failed]
    assert (cached.verdict == "failed").all()
    assert (cached.groupby(RESULT).message.nunique() == 1).all()
    assert cached.duration_s[cached.attempt > 1].max() < 0.05


@pytest.mark.parametrize("cause", TRUTH["incidents"])
def test_incidents_are_bursts_that_retries_rarely_cure(rows, cause):
    incident = TRUTH["incidents"][cause]
    hit = rows.loc[incident["rows"]]
    assert hit.started_at.between(incident["start"], incident["end"]).all()
    assert hit.message.str.startswith("openai.").all()
    assert hit.run.nunique() >= 3 and hit.branch.nunique() >= 2
    assert (hit.verdict[hit.attempt == 1] != "passed").mean() > 0.5
    share = hit.test.nunique() / rows.test[rows.job == "model"].nunique()
    assert share < 0.2 if cause == "rate_limit" else share > 0.8


def test_a_retry_cures_most_stray_errors(rows):
    stray = rows[rows.cause == "transient"]
    assert len(stray) > 20 and (stray.verdict == "passed").mean() > 0.7


def test_pull_requests_break_a_test_and_mend_it(rows):
    for branch, planted in TRUTH["breaking_branches"].items():
        part = rows[(rows.branch == branch) & (rows.test == planted["test"])]
        assert (part.failed == part.run.isin(planted["runs"])).all()
        assert len(planted["runs"]) >= 3 and not part.failed.all()


def test_forks_have_no_key(rows):
    forks = rows[rows.branch.isin(TRUTH["forks"])]
    assert set(forks.outcome[forks.job == "model"]) == {"error"}
    assert set(forks.outcome[forks.job == "unit"]) == {"passed"}


def test_only_the_doubled_suite_shares_a_runner(rows):
    jobs = rows.groupby(["runner", "started_at", "run"], as_index=False).duration_s.sum()
    gap = jobs.groupby("runner").started_at.diff(-1).abs().dt.total_seconds()
    overlaps = gap < jobs.duration_s
    assert sorted(jobs.run[overlaps]) == TRUTH["doubled"]["runs"]
    assert gap[overlaps].max() < 1


def test_timeouts_rise_on_the_shared_runner(own):
    slow = own[(own.test == named("slow_tail")) & (own.attempt == 1)]
    doubled = slow.run.isin(TRUTH["doubled"]["runs"])
    assert fails_more(slow[doubled], slow[~doubled])
    assert fits(slow[doubled], TRUTH["tests"][named("slow_tail")]["fail_rate_doubled"])


def test_a_slow_tail_nears_the_timeout_and_a_stall_does_not(own):
    longest = own[~own.failed].groupby("test").duration_s.max()
    assert longest[named("slow_tail")] > 28 and longest[named("stalls")] < 20
    timeouts = own[own.failed & own.test.isin([named("slow_tail"), named("stalls")])]
    assert timeouts.message.str.contains("Timeout").all() and (timeouts.duration_s > 30).all()


def test_one_test_has_two_causes(own):
    counts = own.cause[own.test == named("two_signatures")].value_counts()
    assert len(counts) == 2 and counts.min() > 20


def test_scores_decide_the_judged_test(own):
    judged = own[own.score.notna()]
    assert set(judged.test) == {named("judged")}
    assert (judged.failed == (judged.score < 0.7)).all()
