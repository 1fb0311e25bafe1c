"""The guides' calculators, typed into in Chromium and held to flakebook.arithmetic."""

import re
import shutil

import browsing
import pytest
from support import ROOT, program

from flakebook.arithmetic import budget, paired, retries, voting

NAMES = ("retries", "voting", "budget", "diff")


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    program(*browsing.BROWSERS)
    site = tmp_path_factory.mktemp("calculators")
    shutil.copy(ROOT / "docs/assets/calculators.js", site)
    boxes = "".join(f'<div data-calculator="{name}"></div>' for name in NAMES)
    page = f'<!doctype html><meta charset="utf-8">{boxes}<script src="calculators.js"></script>'
    (site / "index.html").write_text(page)
    with browsing.serve(site) as address, browsing.browser() as chromium:
        yield browsing.open_page(chromium, address, "phone")


def enter(tab, name, *values):
    """Type over each input in turn, moving on with Tab."""
    box = tab.locator(f"[data-calculator={name}]")
    box.locator("input").first.focus()
    for value in values:
        tab.keyboard.press("ControlOrMeta+a")
        tab.keyboard.press("Backspace")
        tab.keyboard.type(str(value))
        tab.keyboard.press("Tab")
    assert not re.search("NaN|Infinity|undefined|∞", box.inner_html())
    return box


def answers(box):
    return box.locator("[aria-live] strong").all_inner_texts()


def assert_shows(text, chance):
    if text == "under 0.0001%":
        assert 0 < chance < 1.001e-6
    elif text == "over 99.9%":
        assert chance > 0.999 - 1e-12
    else:  # three significant figures
        assert float(text.removesuffix("%")) / 100 == pytest.approx(chance, rel=0.00501, abs=0)


@pytest.mark.parametrize("name", NAMES)
def test_each_guide_has_its_calculator(name):
    assert f'\n<div data-calculator="{name}"></div>\n' in (ROOT / f"docs/guides/{name}.md").read_text()
    config = (ROOT / "mkdocs.yml").read_text()
    assert "assets/calculators.js" in config
    assert "assets/calculators.css" in config


@pytest.mark.slow
@pytest.mark.parametrize(
    "typed",
    [(10, 50, 3, 0.5), (10, 35, 2, 0.1), (0, 100, 1, 0), (100, 0, 4, 1), (3, 20, 20, 0), (97, 99, 7, 2)],
)
def test_retries(tab, typed):
    healthy, regressed, attempts, target = typed
    red, hidden, *wait, needed = answers(enter(tab, "retries", *typed))
    assert_shows(red, retries.red(fail_rate=healthy / 100, attempts=attempts))
    assert_shows(hidden, retries.hidden(fail_rate=regressed / 100, attempts=attempts))
    builds = retries.builds_until_red(fail_rate=regressed / 100, attempts=attempts)
    if builds > 1e6:
        assert wait == (["over a million builds"] if regressed else [])
    else:
        assert float(wait[0].split()[0]) == pytest.approx(builds, rel=0.00501)
    fewest = retries.attempts_needed(fail_rate=healthy / 100, target=target / 100)
    assert needed.split()[0] == str(fewest or "No")


@pytest.mark.slow
@pytest.mark.parametrize(
    "typed",
    [(90, 50, 1, 5), (95, 5, 5, 5), (100, 0, 0, 0), (100, 80, 0, 1), (70, 0, 1, 0), (90, 85, 1, 1)],
)
def test_voting(tab, typed):
    healthy, broken, false_alarm, miss = (value / 100 for value in typed)
    vote = voting.design(healthy_pass=healthy, broken_pass=broken, false_alarm=false_alarm, miss=miss)
    size, alarms, misses, popular_alarms, popular_misses = answers(enter(tab, "voting", *typed))
    assert size == f"{vote.k} of {vote.n}"
    assert_shows(alarms, vote.false_alarm)
    assert_shows(misses, vote.miss)
    assert_shows(popular_alarms, 1 - voting.pass_chance(k=3, n=5, pass_rate=healthy))
    assert_shows(popular_misses, voting.pass_chance(k=3, n=5, pass_rate=broken))


@pytest.mark.slow
@pytest.mark.parametrize(
    "typed",
    [(200, 1, 1, 5), (20, 10, 3, 5), (1, 5, 1, 5), (7, 0, 1, 0), (3, 100, 2, 100), (100000, 2, 1, 1)],
)
def test_budget(tab, typed):
    tests, rate, attempts, allowed = typed
    red, verdict, each = answers(enter(tab, "budget", *typed))
    chance = budget.red(fail_rates=[retries.red(fail_rate=rate / 100, attempts=attempts)] * tests)
    assert_shows(red, chance)
    assert verdict == ("within" if round(chance, 12) <= allowed / 100 else "over")
    assert_shows(each, budget.tolerance(red_rate=allowed / 100, tests=tests, attempts=attempts))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "typed", "message"),
    [
        ("retries", (101, 50, 3, 1), "“Healthy failure rate (%)” needs a number from 0 to 100."),
        ("retries", (10, 50, 2.5, 1), "needs a whole number from 1 to 20"),
        ("budget", ("", 1, 1, 5), "needs a whole number from 1 to 100,000"),
        ("budget", (9, -1, 1, 5), "“Flake rate of each (%)” needs a number"),
        ("voting", (50, 50, 1, 5), "must be above the broken one"),
        ("voting", (90, 50, 0, 5), "Allow some false alarms"),
        ("voting", (90, 50, 1, 0), "Allow some misses"),
        ("voting", (90, 50, 100, 5), "Allow under 100%"),
        ("voting", (90, 89, 1, 5), "No vote of up to 1,000 draws"),
    ],
)
def test_impossible_input_is_explained_and_leaves_no_stale_answer(tab, name, typed, message):
    box = enter(tab, name, *typed)
    assert message in " ".join(box.get_by_role("status").inner_text().split())
    assert box.locator("strong, svg").count() == 0


def test_an_arrow_key_moves_the_answer_and_the_plot(tab):
    box = enter(tab, "retries", 10, 50, 3, 1)
    before = box.locator("circle").last.bounding_box()
    box.get_by_label("Attempts (retries + 1)").press("ArrowUp")
    after = box.locator("circle").last.bounding_box()
    assert_shows(answers(box)[1], retries.hidden(fail_rate=0.5, attempts=4))
    assert after["x"] > before["x"]
    assert after["y"] > before["y"]


@pytest.mark.parametrize(("tests", "drop", "flips"), [(100, 5, 5), (20, 2, 30), (5000, 10, 0), (1, 100, 100)])
def test_diff(tab, tests, drop, flips):
    trials = paired.trials_needed(tests=tests, drop=drop / 100, flips=flips / 100)
    shown = [text.split()[0] for text in answers(enter(tab, "diff", tests, drop, flips))]
    assert shown == [f"{trials:,}", f"{2 * trials * tests:,}"]


def test_no_number_of_trials_shows_no_drop(tab):
    assert "no number of trials" in enter(tab, "diff", 100, 0, 5).inner_text()


@pytest.mark.parametrize("typed", ["8,5", "8.5", " 8,5 %", "8.5%", "17/200", "17 in 200", "８．５"])
def test_a_rate_is_read_as_people_type_it(tab, typed):
    assert answers(enter(tab, "retries", typed, 50, 1, 1))[0] == "8.5%"


@pytest.mark.parametrize(
    ("typed", "read"), [("1,200", 1200), ("1 200", 1200), ("1.200", None), ("1,20", None), ("1e3", None)]
)
def test_a_count_is_read_or_refused_by_name(tab, typed, read):
    box = enter(tab, "diff", typed, 50, 5)
    assert answers(box)[1:] == ([f"{2 * read:,} calls"] if read else [])
    assert read or "“Tests” needs a whole number" in box.inner_text()


@pytest.mark.parametrize(
    ("name", "typed", "lines", "words"),
    [
        ("retries", (10, 50, 3, 0.5), ["@pytest.mark.flaky(reruns=2)", "{ retry: 2 }"], "so set 2 retries."),
        ("retries", (1, 50, 3, 2), [], "so set no retries."),
        ("retries", (45, 90, 3, 0.1), [], "would hide almost any regression"),
        ("retries", (90, 50, 3, 1), [], "Did you give its pass rate?"),
        (
            "retries",
            (20, 10, 3, 1),
            ["@pytest.mark.flaky(reruns=2)", "{ retry: 2 }"],
            "should be above the healthy one",
        ),
        ("retries", (0.1, 0.5, 3, 0.5), [], "Rates are percentages here"),
        ("voting", (90, 50, 1, 5), ["@pytest.mark.k_of_n(k=13, n=18)", "kOfN({ k: 13, n: 18 })"], "13 of 18"),
        ("budget", (200, 1, 1, "2,5"), ["flakebook baseline reports/ --chance-red 0.025"], "over"),
        ("diff", (100, 5, 5), ["bash diff-sides.sh MODEL old-model new-model 4"], "4 trials"),
    ],
)
def test_it_ends_with_the_line_to_paste_and_warns_of_a_silly_input(tab, name, typed, lines, words):
    box = enter(tab, name, *typed)
    assert box.locator(".fb-paste code").all_inner_texts() == lines
    assert words in box.inner_text()


def test_the_address_holds_the_state_so_back_and_a_shared_link_agree_with_the_fields(tab):
    box = enter(tab, "retries", "8,5", 60, 2, 1)
    shown, address = answers(box), tab.url
    for leave_and_return in (tab.go_back, lambda: tab.goto(address)):
        tab.goto(address.partition("?")[0] + "calculators.js")
        leave_and_return()
        assert [field.input_value() for field in box.locator("input").all()] == ["8,5", "60", "2", "1"]
        assert answers(box) == shown
    tab.goto(address.partition("?")[0] + "?retries.healthy=<img src=x>")
    assert "needs a number" in box.inner_text() and not tab.locator("img").count()
