"""The report, opened from disk in Chromium and used as a reader would."""

import re
from urllib.parse import quote

import browsing
import numpy as np
import pytest
from support import program
from support.histories import gridded, shared_sample, written
from support.pages import listen, serious

import flakebook as fb
from flakebook import report

pytestmark = pytest.mark.slow

WORDING = "tests.test_answers::test_exact_wording"
AWKWARD = [
    "a.py::</script><img src=x onerror=alert(1)>",
    "a.py::100% & more + #1?x=y [é 日本語]",
    "a.py::\"quoted\" 'twice' {braces} $& %41",
]


@pytest.fixture(scope="module")
def chromium():
    program(*browsing.BROWSERS)
    with browsing.browser() as browser:
        yield browser


@pytest.fixture(scope="module")
def address_of(tmp_path_factory):
    def written_out(history):
        path = tmp_path_factory.mktemp("report") / "report.html"
        path.write_text(report.build(history)[0], encoding="utf-8")
        return path

    return written_out


@pytest.fixture(scope="module")
def sample(address_of):
    return address_of(shared_sample())


@pytest.fixture(scope="module")
def gptme(address_of):
    return address_of(shared_sample("gptme"))


@pytest.fixture
def visit(chromium):
    tabs = []

    def opened(path, place="", view="light"):
        tabs.append(
            browsing.open_page(chromium, path.as_uri() + place, view, lambda tab: listen(tab, path.as_uri()))
        )
        tabs[-1].set_default_timeout(15_000)
        tabs[-1].wait_for_selector("html[data-ready]")
        return tabs[-1]

    yield opened
    faults = [fault for tab in tabs for fault in tab.faults]
    for tab in tabs:
        tab.close()
    assert faults == []


def names(tab):
    return tab.locator("#list tbody code").all_inner_texts()


@pytest.mark.parametrize("which", ["sample", "gptme"])
def test_the_first_screen_holds_the_state_the_picture_and_three_steps(visit, which, request):
    tab = visit(request.getfixturevalue(which))
    tab.set_viewport_size({"width": 1280, "height": 720})
    assert "builds are red" in tab.inner_text(".state")
    assert tab.locator(".next li a").count() == 3
    assert (
        tab.locator("#overview .chart .mark .change").count()
        and tab.locator("#overview .chart .mark .incident").count()
    )
    for part in (".state", "#overview .chart", ".next ol"):
        box = tab.locator(part).bounding_box()
        assert box["y"] + box["height"] <= 720, part
    assert tab.evaluate("document.documentElement.scrollHeight") < 1500


def test_the_pictures_bars_add_up_to_the_builds_of_each_cause(visit, sample):
    tab = visit(sample)
    heights = tab.locator("#overview .chart rect").evaluate_all(
        "all => all.map(r => [r.classList[0], r.height.baseVal.value])"
    )
    total = sum(height for _, height in heights)
    for cause, builds in {"chance": 133, "broken": 56, "incident": 35, "worsened": 23}.items():
        assert 699 * sum(height for kind, height in heights if kind == cause) / total == pytest.approx(
            builds, rel=0.01
        )


def test_the_first_screen_and_the_steps_read_without_javascript(chromium, sample):
    with chromium.new_context(java_script_enabled=False) as context:
        tab = context.new_page()
        tab.goto(sample.as_uri())
        text = tab.inner_text("main")
        assert tab.locator("#overview .chart").is_visible()
        assert not tab.locator("button:visible, input:visible").count()
    for words in (
        "The last 46 builds are red",
        "Do next",
        "@pytest.mark.quarantine(",
        "Would it have worked?",
    ):
        assert words in text


def test_the_list_is_searched_filtered_and_sorted_and_back_returns_to_it(visit, sample):
    tab, ranked = visit(sample), fb.rank(shared_sample())
    tab.get_by_role("link", name="Tests", exact=True).click()
    tab.get_by_role("button", name="Show the other 42").click()
    assert names(tab) == [test.partition("::")[2] for test in ranked["test"]]

    tab.get_by_label("Search").fill("ANSWERS test_")
    tab.get_by_label("Status").select_option("flaky")
    tab.get_by_role("button", name="Flake rate").click()
    wanted = ranked[ranked["test"].str.contains("answers") & (ranked["status"] == "flaky")]
    wanted = [test.partition("::")[2] for test in wanted.sort_values("fail_rate", ascending=False)["test"]]
    assert names(tab) == wanted and len(wanted) > 3
    tab.get_by_role("button", name="Flake rate").click()
    assert names(tab) == wanted[::-1]

    tab.locator("#list").get_by_role("link", name="test_exact_wording").click()
    assert tab.url.endswith(f"#test={WORDING}")
    tab.go_back()
    tab.wait_for_selector("#list:visible")
    assert names(tab) == wanted[::-1] == names(visit(sample, "#" + tab.url.partition("#")[2]))


@pytest.mark.parametrize("typed", ["tests/test_answers.py::test_exact_wording", "test_answers.py wording"])
def test_the_list_is_searched_by_what_pytest_prints(visit, sample, typed):
    tab = visit(sample, "#tests")
    tab.get_by_label("Search").fill(typed)
    assert names(tab) == ["test_exact_wording"]


@pytest.mark.parametrize(("record", "gate"), [("FP P " * 5, True), ("F " + "P " * 39, False)])
def test_a_flake_with_no_step_gets_the_first_screens_advice_in_its_own_view(visit, address_of, record, gate):
    path = address_of(written({"wobbly": record, "steady": "P " * len(record.split())}))
    for place, part in (("", "#overview"), ("#test=wobbly", "#test")):
        text = visit(path, place).inner_text(part)
        assert "for a step to save any" in text
        assert ("The gate catches more" in text) == gate


def test_a_tests_address_opens_its_runs_rates_jobs_failures_and_advice(visit, sample):
    tab = visit(sample, f"#test={WORDING}")
    rows = shared_sample().attempts.query("test == @WORDING")
    assert tab.locator("#test .strip i").count() == 699
    clean = (rows["outcome"] == "passed").groupby(rows["run"]).all()
    assert tab.locator("#test .strip i.p").count() == clean.sum()
    text = tab.inner_text("#test")
    for words in (
        "37.1%",
        "model-coverage",
        "assert 'Refunded.' == 'Refund sent.'",
        "step 4 of the plan",
        "Recent red builds",
    ):
        assert words in text
    assert "Money lost" not in text
    assert "pytest tests/test_answers.py::test_exact_wording" in text
    assert "Changes of rate" in visit(sample, "#test=tests.test_tools::test_cancels_order").inner_text(
        "#test"
    )


def test_a_test_whose_jobs_differ_leads_to_each_of_them_and_has_its_cost(visit, gptme):
    tab = visit(gptme, "#test=prime100")
    assert len(names(tab)) == shared_sample("gptme").attempts.query("test == 'prime100'")["job"].nunique()
    tab.locator("#list tbody a").first.click()
    tab.wait_for_selector("#test:visible")
    assert re.search(r"Cost \(all jobs\).*\$1\.98", tab.inner_text("#test"), re.DOTALL)


def test_every_cut_list_and_table_can_be_opened(visit, gptme):
    tab = visit(gptme, "#steps")
    tab.locator("#step-1").get_by_role("link", name="20 more").click()
    tab.wait_for_selector("#list:visible")
    assert len(names(tab)) == 25

    tab.get_by_role("link", name="Findings").click()
    tab.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    buttons = tab.locator("#findings [data-table]").element_handles()
    assert len(buttons) == 3  # the latest red run, the changes of rate and the jobs
    for button in buttons:
        total = int(button.inner_text().split()[2].replace(",", ""))
        body = button.evaluate_handle("b => b.parentElement.previousElementSibling.querySelector('tbody')")
        first = body.evaluate("body => body.rows[0].innerText")
        while button.is_visible():
            button.click()
        assert body.evaluate("body => [body.rows.length, body.rows[0].innerText]") == [total, first]


def test_the_keyboard_reaches_a_step_copies_its_code_and_opens_a_test(visit, sample):
    tab = visit(sample)
    tab.context.grant_permissions(["clipboard-read", "clipboard-write"])

    def press_on(text):
        for _ in range(40):
            tab.keyboard.press("Tab")
            if (
                tab.evaluate(
                    "document.activeElement.matches('a, button') && document.activeElement.innerText"
                )
                == text
            ):
                return tab.keyboard.press("Enter")
        pytest.fail(f"Tab never reached {text}")

    press_on("Quarantine test_return_window")
    tab.wait_for_function("() => document.activeElement.id == 'step-3'")
    press_on("Copy")
    press_on("Copy")
    tab.wait_for_function(
        "() => [...document.querySelectorAll('button')].filter(b => b.innerText == 'Copied').length == 2"
    )
    copied = tab.evaluate("navigator.clipboard.readText()")
    assert copied == tab.locator("#step-3 code").last.inner_text() and "def " not in copied
    press_on("test_exact_wording")
    tab.wait_for_function("() => document.activeElement.id == 'test'")


def test_names_and_messages_stay_text_in_every_view(visit, address_of):
    message = "ValueError: </code><script>alert(2)</script><b>bold</b>"
    path = address_of(written(dict.fromkeys(AWKWARD, "FP P FFF P P P " * 8), message=[message] * 48))
    tab = visit(path, "#tests")
    assert sorted(names(tab)) == sorted(test[6:] for test in AWKWARD)
    for test in AWKWARD:
        tab.goto(path.as_uri() + "#tests")
        tab.locator("#list").get_by_role("link", name=test[6:]).click()
        tab.wait_for_selector("#test:visible")
        assert tab.inner_text("#test h2") == test[6:] and message in tab.inner_text("#test")
        assert visit(path, "#test=" + quote(test)).inner_text("#test h2") == test[6:]
        assert tab.locator("main :is(img, script), main td b").count() == 0


@pytest.mark.parametrize("place", ["", "#steps", "#tests", f"#test={WORDING}", "#findings"])
@pytest.mark.parametrize("view", browsing.VIEWS)
def test_each_part_is_sound_in_light_in_dark_and_on_a_phone(visit, sample, place, view):
    tab = visit(sample, place, view)
    tab.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert tab.evaluate("document.documentElement.scrollWidth") <= browsing.VIEWS[view][0]
    red = int(re.findall(r"\d+", tab.evaluate("getComputedStyle(document.body).backgroundColor"))[0])
    assert (red < 100) == (view == "dark")
    assert serious(tab) == []


def test_paper_gets_the_overview_and_the_steps_in_light_with_no_buttons(visit, sample):
    tab = visit(sample, view="dark")
    tab.emulate_media(media="print")
    assert tab.locator("#backtest").is_visible() and not tab.locator("button:visible, nav:visible").count()
    assert tab.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert 2 <= len(re.findall(rb"/Type /Page\b", tab.pdf())) <= 8


def test_twenty_thousand_tests_stay_small_and_each_can_be_found(visit, address_of):
    rng = np.random.default_rng(0)
    failed = rng.random((12, 20_000)) < 0.02
    words = rng.integers(97, 123, (20_000, 60), dtype="uint8").view("S60").astype(str).ravel()
    path = address_of(gridded(failed, message=np.where(failed, np.char.add("ValueError: ", words), None)))
    assert path.stat().st_size < 5e6
    tab = visit(path, "#tests")
    assert len(names(tab)) == 50
    tab.get_by_label("Search").fill("t19999")
    tab.locator("#list").get_by_role("link", name="t19999").click()
    tab.wait_for_selector("#test:visible")
    assert tab.locator("#test .strip i.f").count() == failed[:, -1].sum()


def test_search_finds_a_job_and_is_not_limited_by_an_earlier_link(visit, sample, gptme):
    tab, rows = visit(sample, "#tests"), shared_sample().attempts
    tab.get_by_label("Search").fill("model-coverage")
    assert len(names(tab)) == rows.query("job == 'model-coverage'")["test"].nunique()

    tab = visit(gptme, "#steps")
    tab.locator("#step-1").get_by_role("link", name="20 more").click()
    tab.wait_for_selector("#list:visible")
    assert "chosen by the link" in tab.inner_text("#matches")
    tab.get_by_label("Search").fill("gpt-4o@xml")
    assert len(names(tab)) == 5


def test_back_returns_to_the_same_place(visit, sample):
    tab = visit(sample, "#tests")
    tab.get_by_role("button", name="Show the other 42").click()
    link = tab.locator("#list tbody a").nth(70)
    link.scroll_into_view_if_needed()
    top = tab.evaluate("scrollY")
    link.click()
    tab.wait_for_selector("#test:visible")
    tab.go_back()
    tab.wait_for_selector("#list:visible")
    assert top > 1000 and (tab.evaluate("scrollY"), len(names(tab))) == (top, 92)


def test_a_failure_group_opens_to_its_example_and_all_its_tests(visit, sample):
    group = visit(sample, "#grouping").locator(".group", has_text="RateLimitError").first
    group.locator("summary").click()
    group.get_by_role("button").last.click()
    assert "429" in group.locator("pre").inner_text()
    assert group.locator("summary").inner_text().endswith(f"in {group.locator('tbody tr').count()} tests")


def test_no_code_is_clipped_on_a_phone(visit, sample):
    tab = visit(sample, "#steps", "phone")
    assert not tab.locator("#steps pre").evaluate_all("all => all.some(e => e.scrollWidth > e.clientWidth)")
