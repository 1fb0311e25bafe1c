"""The guides' calculators, typed into in Chromium and held to flakebook.arithmetic."""

import re
import shutil
from functools import cache
from string import Formatter

import browsing
import pytest
from splicing import VALUE
from support import ROOT, program
from support.project import Project

from flakebook.arithmetic import budget, paired, retries, voting
from flakebook.display import markup, notebooks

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


def percent(*values):
    return [f"{value}%" for value in values]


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
    "typed", [(10, 50, 0.5), (10, 35, 0.1), (30, 50, 0.5), (0, 100, 0), (20, 0, 1), (97, 99, 2), (1, 2, 1e-4)]
)
def test_retries_gives_the_risk_of_the_count_that_it_recommends(tab, typed):
    healthy, regressed, target = (value / 100 for value in typed)
    fewest = next(n for n in range(1, 200) if healthy**n <= target * (1 + 1e-9))
    assert fewest == retries.attempts_needed(fail_rate=healthy, target=target)
    needed, red, hidden, *wait = answers(enter(tab, "retries", *percent(*typed), ""))
    assert needed.split()[0] == str(fewest)
    assert_shows(red, healthy**fewest)
    assert_shows(hidden, 1 - regressed**fewest)
    assert len(wait) == bool(regressed)
    if regressed**fewest < 1e-6:
        assert wait == (["over a million builds"] if regressed else [])
    else:
        assert float(wait[0].split()[0].replace(",", "")) == pytest.approx(regressed**-fewest, rel=0.00501)


def test_another_count_comes_second_and_is_called_a_comparison(tab):
    box = enter(tab, "retries", 30, 50, "0.5%", 3)
    assert answers(box) == ["5 attempts", "0.243%", "96.9%", "32 builds", "2.7%", "87.5%", "8 builds"]
    assert "For comparison, with 3 attempts" in box.inner_text()


@pytest.mark.parametrize("typed", [(100, 100, 1), (3, 20, 0)])
def test_no_risk_is_given_where_no_count_is_recommended(tab, typed):
    assert answers(enter(tab, "retries", *typed, "")) == ["No number of attempts"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "typed",
    [(90, 50, 1, 5), (95, 5, 5, 5), (100, 0, 0, 0), (100, 80, 0, 1), (70, 0, 1, 0), (90, 85, 1, 1)],
)
def test_voting(tab, typed):
    healthy, broken, false_alarm, miss = (value / 100 for value in typed)
    vote = voting.design(healthy_pass=healthy, broken_pass=broken, false_alarm=false_alarm, miss=miss)
    size, alarms, misses, popular_alarms, popular_misses = answers(enter(tab, "voting", *percent(*typed)))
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
        ("retries", (101, 50, 1, 3), "“Failure rate when healthy” needs a rate from 0% to 100%."),
        ("retries", (10, 50, 1, 2.5), "needs a whole number from 1 to 20"),
        ("budget", ("", 1, 1, 5), "needs a whole number from 1 to 100,000"),
        ("budget", (9, -1, 1, 5), "“Flake rate of each” needs a rate"),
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
    box = enter(tab, "retries", 10, 50, "0.5%", "")
    before = box.locator("circle").last.bounding_box()
    box.get_by_label("Red builds allowed").press("ArrowUp")
    after = box.locator("circle").last.bounding_box()
    assert box.get_by_label("Red builds allowed").input_value() == "1.5%"
    assert answers(box)[:3] == ["2 attempts", "1%", "75%"]
    assert after["x"] < before["x"]
    assert after["y"] < before["y"]


@pytest.mark.parametrize(("tests", "drop", "flips"), [(100, 5, 5), (20, 2, 30), (5000, 10, 0), (1, 100, 100)])
def test_diff(tab, tests, drop, flips):
    trials = paired.trials_needed(tests=tests, drop=drop / 100, flips=flips / 100)
    shown = [text.split()[0] for text in answers(enter(tab, "diff", tests, drop, flips))]
    assert shown == [f"{trials:,}", f"{2 * trials * tests:,}"]


def test_no_number_of_trials_shows_no_drop(tab):
    assert "no number of trials" in enter(tab, "diff", 100, 0, 5).inner_text()


@pytest.mark.parametrize("typed", ["8,5", "8.5", " 8,5 %", "8.5%", "17/200", "17 in 200", "８．５"])
def test_a_rate_is_read_as_people_type_it(tab, typed):
    assert answers(enter(tab, "retries", typed, 50, 9, ""))[1] == "8.5%"


@pytest.mark.parametrize(
    ("typed", "read"), [("1,200", 1200), ("1 200", 1200), ("1.200", None), ("1,20", None), ("1e3", None)]
)
def test_a_count_is_read_or_refused_by_name(tab, typed, read):
    box = enter(tab, "diff", typed, 50, 5)
    assert answers(box)[1:] == ([f"{2 * read:,} calls"] if read else [])
    assert read or "“Tests” needs a whole number" in box.inner_text()


@pytest.mark.parametrize("typed", ["0.9", "90", "90%", "0,9", ".9", "0.90", "9 in 10"])
def test_a_pass_rate_is_read_as_a_percentage_or_a_fraction(tab, typed):
    box = enter(tab, "voting", typed, 50, 1, 5)
    assert answers(box)[0] == "13 of 18"
    assert ("0.9 is read as 90%" in box.inner_text()) == (typed[0] != "9")
    assert not box.locator(".fb-warning").count()


RATES = {
    "retries": (10, 50, 2, None),
    "voting": (90, 50, 1, 5),
    "budget": (None, 1, None, 5),
    "diff": (None, 5, 5),
}


@pytest.mark.parametrize("name", NAMES)
def test_every_rate_typed_as_a_fraction_gives_the_same_answer_at_once_or_after_a_choice(tab, name):
    right = answers(enter(tab, name, *(3 if rate is None else f"{rate}%" for rate in RATES[name])))
    box = enter(tab, name, *(3 if rate is None else rate / 100 for rate in RATES[name]))
    for field, rate in zip(box.locator("input").all(), RATES[name], strict=True):
        if field.get_attribute("aria-invalid") == "true":
            assert f"{rate / 100} could be a fraction or a percentage" in box.inner_text()
            assert not box.locator("strong, svg, code").count()
            box.get_by_role("button", name=f"{rate}%", exact=True).click()
    assert answers(box) == right != []


def test_a_small_percentage_can_be_chosen_too_and_one_is_read_by_its_field(tab):
    box = enter(tab, "retries", 10, 50, "0,05", "")
    box.get_by_role("button", name="0.05%").click()
    assert answers(box)[0] == "4 attempts"
    assert answers(enter(tab, "voting", 1, 1, 1, 1)) == answers(enter(tab, "voting", *percent(100, 1, 1, 1)))


RERUNS = [
    "import pytest_rerunfailures  # noqa: F401\n@pytest.mark.flaky(reruns=2)",
    "{ retry: 2 }",
    "jest.retryTimes(2);",
]
VOTE = [
    '@pytest.mark.k_of_n(k=13, n=18)\n@pytest.mark.usefixtures("flakebook_k_of_n")',
    "kOfN({ k: 13, n: 18 })",
    "kOfN({ k: 13, n: 18 });",
]


@pytest.mark.parametrize(
    ("name", "typed", "lines", "words"),
    [
        ("retries", (10, 50, "0.5%", ""), RERUNS, "so set 2 retries."),
        ("retries", (1, 50, 2, ""), [], "so set no retries."),
        ("retries", (45, 90, "0.1%", ""), [], "would hide almost any regression"),
        ("retries", (90, 50, 1, ""), [], "Did you give its pass rate?"),
        ("retries", (20, 10, 1, ""), RERUNS, "should be above the healthy one"),
        ("voting", (90, 50, 1, 5), VOTE, "It needs the plugin"),
        ("budget", (200, 1, 1, "2,5"), ["chance_red = 0.025"], "over"),
        ("budget", (200, 1, 1, 60), [], "nobody will believe"),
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
    assert "needs a rate" in box.inner_text() and not tab.locator("img").count()


def pasted_above_a_test(tab, name, typed, folder):
    """A project whose one test fails at its first call only, and counts its calls in a file."""
    tab.context.grant_permissions(["clipboard-read", "clipboard-write"])
    enter(tab, name, *typed).get_by_role("button", name="Copy the text for pytest").click()
    lines = tab.evaluate("navigator.clipboard.readText()")
    body = "    print(end='x', file=CALLS, flush=True)\n    assert CALLS.tell() > 1\n"
    test = f"import pytest\nCALLS = open('calls', 'w')\n{lines}\ndef test_it():\n{body}"
    return Project(folder).write("pytest.ini", "[pytest]\n").write("test_it.py", test)


@pytest.mark.parametrize("helper", ["plugin", "file", "nothing"])
def test_the_pasted_vote_is_held_or_is_an_error(tab, tmp_path, helper):
    project = pasted_above_a_test(tab, "voting", (90, 50, 1, 5), tmp_path)
    if helper == "plugin":
        project.install()
    if helper == "file":
        project.paste("k_of_n")
    result = project.run()
    found = result["test_it"].verdict, len((tmp_path / "calls").read_text())
    assert found == (("error", 0) if helper == "nothing" else ("passed", 14)), result.output


def test_the_pasted_retries_are_made_or_are_an_error(tab, tmp_path):
    project = pasted_above_a_test(tab, "retries", (10, 50, "0.5%", ""), tmp_path)
    assert (project.run(plugins=["rerunfailures"]).code, (tmp_path / "calls").read_text()) == (0, "xx")
    uninstalled = "import sys\nsys.modules['pytest_rerunfailures'] = None\n"
    result = project.write("conftest.py", uninstalled).run()
    assert result.code == pytest.ExitCode.INTERRUPTED and "pytest_rerunfailures" in result.output


@cache
def running(notebook):
    """Its variables so far, and the cells that are still to run."""
    cells = notebooks.read(notebooks.sources()[notebook]).cells
    return {}, iter(
        c.source for c in cells if c.cell_type == "code" and "history" not in c.metadata.get("tags", [])
    )


def as_the_site_shows(placeholder):
    notebook, _, path = placeholder[1].partition(".")
    names, cells = running(notebook)
    while path.partition(".")[0] not in names:
        exec(next(cells).replace("show.briefly()", ""), names)
    return markup.value_html(Formatter().get_field(path, (), names)[0], placeholder[2] or "")


@pytest.mark.slow
def test_each_figure_on_the_cheat_sheet_is_what_its_calculator_opens_with(tab):
    sheet = (ROOT / "docs/cheat-sheet.md").read_text()
    rows = re.findall(r"^\| \[.*\(guides/(\w+)\.md#[\w-]*calculator\) \|(.*)\|(.*)\|$", sheet, re.MULTILINE)
    assert {name for name, _, _ in rows} == {"retries", "voting", "diff"}
    others = [line for line in sheet.splitlines() if VALUE.search(line) and "calculator)" not in line]
    assert ["clean runs" in line for line in others] == [True]  # which no calculator gives

    def numbers(text):
        return re.findall(r"\d+ of \d+|\d+(?:\.\d+)?", VALUE.sub(as_the_site_shows, text))

    tab.goto(tab.url.partition("?")[0].partition("#")[0])
    for name in dict.fromkeys(name for name, _, _ in rows):
        box = tab.locator(f"[data-calculator={name}]")
        given, figures = ([n for row in rows if row[0] == name for n in numbers(row[i])] for i in (1, 2))
        fields = numbers(" ".join(field.input_value() for field in box.locator("input").all()))
        assert (given if name != "retries" else [given[0], given[2], given[1]]) == fields
        assert figures == numbers(" ".join(answers(box)))[: len(figures)] != []
