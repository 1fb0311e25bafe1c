"""Each figure that the report shows more than once has one value: in every view, and in the summary."""

import base64
import gzip
import json
import re
from collections import Counter
from functools import cache
from itertools import pairwise
from types import SimpleNamespace
from urllib.parse import unquote

import lxml.html
import pytest
from markdown_it import MarkdownIt
from support.histories import drawn, shared_sample
from typer.testing import CliRunner

from flakebook import report, spend
from flakebook.cli import app
from flakebook.datasets.samples import truth

pytestmark = pytest.mark.slow
each_history = pytest.mark.parametrize("name", ["simulated", "gptme", "watsonx", "supabase"])

DAY = r"\d{1,2} [A-Z][a-z]{2} \d{4}"
AGAINST_MAIN = ("use the gate", "judge it against main")


def text(part):
    part = lxml.html.fromstring(f"<div>{part}</div>") if isinstance(part, str) else part
    return " ".join(part.text_content().split())


def numbers(pattern, words):
    found = re.search(pattern.replace("#", r"(\d[\d,]*)"), words)
    return found and [int(each.replace(",", "")) for each in found.groups()]


def rows(columns):
    headings = [text(column["heading"]) for column in columns]
    cells = zip(*([text(column["cells"][at]) for at in column["at"]] for column in columns), strict=True)
    return [dict(zip(headings, row, strict=True)) for row in cells]


@cache
def shown(name):
    return read(shared_sample(name))


def read(history):
    html, failures = report.build(history)
    assert failures == []
    page = lxml.html.fromstring(html)
    data = json.loads(gzip.decompress(base64.b64decode(page.get_element_by_id("data").text)))
    advice = [data["advice"]["cells"][at] for at in data["advice"]["at"]]
    found = SimpleNamespace(
        page=page,
        data=data,
        summary=text(MarkdownIt("commonmark").render(report.summary(history))),
        listed=dict(zip(data["names"], rows(data["list"]["columns"]), strict=False)),
        views=dict(zip(data["names"], rows(data["figures"]), strict=False)),
        advice=dict(zip(data["names"], map(text, advice), strict=False)),
    )
    found.tables = list(tables(found))
    return found


def tables(found):
    """Each row of a table of findings that names a test: the table's name, the test, and its cells."""
    for table in found.data["tables"]:
        for who, row in zip(table["who"] or [], rows(table["columns"]), strict=False):
            yield table["about"], found.data["names"][who], row
    for row in found.page.xpath("//table[thead/tr/th[1]='Test']/tbody/tr[td[1]//a]"):
        headings = map(text, row.xpath("../../thead/tr/th"))
        yield "", linked(row)[0], dict(list(zip(headings, map(text, row), strict=True))[1:])


def changes_of(found, label):
    """Newest first."""
    return [row for about, who, row in found.tables if (about, who) == ("Changes of rate", label)]


def linked(element):
    return [unquote(link[6:]) for link in element.xpath(".//a[starts-with(@href, '#test=')]/@href")]


@each_history
def test_a_steps_red_builds_agree_everywhere_and_are_named(name):
    found = shown(name)
    table = found.page.find_class("backtest")[0].xpath(".//tbody/tr")
    first = found.page.xpath("//div[@class='next']//small")
    steps = found.page.find_class("step")
    assert len(steps) == len(table)
    for number, (step, row) in enumerate(zip(steps, table, strict=True), 1):
        said = text(step.find_class("price")[0][0])
        assert text(row[0]) == text(step.find("h3"))
        assert said in found.summary and (number > 3 or said == text(first[number - 1]))
        failed, alone, _ = named = [
            cell.findtext(".//small", "").replace(",", "").split() for cell in row[1:]
        ]
        assert [int(cell.findtext(".//summary", "0")) for cell in row[1:]] == list(map(len, named))
        assert (numbers("# of the last", said) or [0]) == [len(failed)]
        assert (numbers("# of those", said) or [len(failed) * ("had no other" in said)]) == [len(alone)]
        for label in linked(step.find("h3")):
            assert said in found.advice[label]
            if "Release" not in text(step.find("h3")):
                assert int(found.listed[label]["Recent red builds (on any branch)"]) == len(failed)
                assert found.views[label]["Flake rate"].split()[0] in text(step)
    total = text(found.page.get_element_by_id("backtest").getnext())
    red, saved = numbers("# went red.*in # of them", total)
    assert total in found.summary and red - saved == int(table[-1][3].findtext(".//summary", "0"))


@each_history
def test_the_list_agrees_with_each_tests_view(name):
    found = shown(name)
    for label, row in found.listed.items():
        view = found.views[label]
        assert row["Flake rate (95% interval)"] == f"{view['Flake rate'].split()[0]} {view['95% interval']}"
        assert row["Recent red builds (on any branch)"] == view["Recent red builds"].split()[0]
        assert view["Flake rate"].endswith("(" + row["Runs"].partition(" ")[2] + ")")


@each_history
def test_the_first_screen_agrees_with_the_summary_the_chart_and_the_views(name):
    found = shown(name)
    overview = found.page.get_element_by_id("overview")
    sentences = overview.xpath(
        "div[contains(@class, 'state')]//*[self::p or self::li] | .//figcaption | ul[@class]/li"
    )
    for sentence in sentences:
        words = text(sentence)
        assert words in found.summary
        if counts := re.search(r"failed ([\d,]+ of [\d,]+ first attempts)", words):
            assert counts[1] in found.views[linked(sentence)[0]]["Flake rate"]
        if rate := re.search(r"before, and (\S+%)", words):
            assert found.views[linked(sentence)[0]]["Flake rate"].startswith(rate[1])
    legend = dict(text(item).split(": ") for item in overview.xpath(".//ul[@class='legend']/li[i]"))
    red, total = numbers("# of # builds were red", text(overview))
    (chance,) = numbers("# of them by chance", text(overview)) or [0]
    assert (sum(map(int, legend.values())), int(legend.get("green", 0))) == (total, total - red)
    assert int(legend.get("chance", 0)) == chance
    if hit := numbers("incidents? hit # build", text(overview)):
        assert numbers("history, incidents hit # build", found.summary) == hit
        anyway = numbers("failing anyway in #", text(overview)) or [0]
        assert hit[0] - anyway[0] == int(legend.get("an incident", 0))


@each_history
def test_a_test_is_counted_once_however_many_jobs_run_it(name):
    found = shown(name)
    (tests,) = numbers("# tests", text(found.page.find(".//header")))
    said = re.findall(r"(\d[\d,]*) (?:other )?tests\b", text(found.page.find(".//main")) + found.summary)
    assert max(int(each.replace(",", "")) for each in said) == tests


def test_the_values_that_a_count_by_hand_gives():
    sample, gptme = shown("simulated"), shown("gptme")
    assert "46 of the last 100 failed for this reason, and 39 of those had no other failure" in sample.summary
    assert linked(sample.page.find_class("state")[0]) == ["tests.test_tools::test_cancels_order"]
    last = shared_sample("gptme").attempts.query("run == run.max() and outcome != 'passed'")
    assert f"It has {len(last)} failures, from 5 tests" in text(gptme.page.get_element_by_id("regression"))


def test_no_later_commit_is_blamed_for_a_break_that_began_before_it():
    rows = shared_sample("gptme").attempts.query("test == 'hello-patch' and job == 'openai/gpt-4o-mini@tool'")
    assert list(rows["outcome"][rows["commit"] == "v0.32.1"].tail(3)) == ["passed", "failed", "failed"]
    advice = shown("gptme").advice["hello-patch · openai/gpt-4o-mini@tool"]
    assert "The recorded commit did not change" in advice
    assert "v0.33.0" not in advice and "Bisect" not in advice


@each_history
def test_a_healed_test_that_turns_builds_red_is_not_called_harmless(name):
    found = shown(name)
    for label, row in found.listed.items():
        if row["Status"].startswith("healed") and row["Recent red builds (on any branch)"] != "0":
            assert row["Status"] == "healed, with rare failures"
            assert "nothing to do" not in found.advice[label]


@each_history
def test_a_tests_view_names_the_runs_that_the_list_counts(name):
    found = shown(name)
    for label, row in found.listed.items():
        assert f"first attempts in {row['Runs'].split()[0]} run" in found.views[label]["Flake rate"]


def test_a_low_rate_that_turns_most_builds_red_is_explained():
    assert (
        "6% of first attempts in all its runs. Each run tries it about 50 times." in shown("watsonx").summary
    )


def test_the_gates_step_says_when_its_command_is_not_the_gate():
    for name, gated in (("simulated", True), ("watsonx", False)):
        summary = shown(name).summary
        assert ("flakebook gate --" in summary, "but it needs pytest" in summary) == (gated, not gated)
        assert ("replays main's replies" in summary) == gated
        assert any(row["Advice"] == "use the gate" for row in shown(name).listed.values()) == gated
        assert ("Before you turn on the gate" in text(shown(name).page.find(".//main"))) == gated


def test_a_job_that_fails_less_than_the_others_says_so():
    table = shown("watsonx").page.get_element_by_id("local_ci").xpath(".//tbody/tr")
    assert {text(row[3]) for row in table} == {"fails more", "fails less"}
    for row in table:
        own, others = (float(text(cell).rstrip("%")) for cell in row[1:3])
        assert text(row[3]) == ("fails more" if own > others else "fails less")


def test_rank_agrees_with_the_report():
    table, page = CliRunner().invoke(app, ["rank", "--sample", "gptme"]).stdout, text(shown("gptme").page)
    for words in ("the rates leave out 123 failed first attempts in incidents", "5 tests in 5 jobs"):
        assert words in table and words in page
    assert "Reds" not in table


def test_the_page_and_the_summary_both_say_what_main_means_without_branches():
    words, found = "every run counts as a run on main", shown("watsonx")
    assert words in found.summary and words in text(found.page)


@each_history
def test_every_table_gives_a_test_the_lists_status_rate_and_advice(name):
    found, compared = shown(name), set()
    for _, label, row in found.tables:
        if label not in found.listed:
            continue
        listed = found.listed[label] | {"Flake rate": found.views[label]["Flake rate"].split()[0]}
        for heading in row.keys() & listed.keys():
            assert row[heading] == listed[heading], (label, heading)
            compared.add(heading)
        if "Runs in the whole history" in row and listed["Runs"].endswith("all runs"):
            assert numbers("#", row["Runs in the whole history"]) <= numbers("#", listed["Runs"])
        if row.get("Likely cause") in ("broken", "worsened"):
            assert listed["Status"].startswith(row["Likely cause"])
    # Only the gate's table repeats a rate, and only the simulated history has a runner that the gate works with.
    assert compared >= {"Status", "Advice", *["Flake rate"] * (name == "simulated")}


@each_history
def test_the_status_filter_and_the_sort_keys_are_those_of_the_list(name):
    found = shown(name)
    listed = list(found.listed.values())
    states, rates, runs, reds, advice = found.data["keys"]
    assert (states, advice) == ([row["Status"] for row in listed], [row["Advice"] for row in listed])
    assert runs == [numbers("#", row["Runs"])[0] for row in listed]
    assert reds == [int(row["Recent red builds (on any branch)"]) for row in listed]
    for rate, view in zip(rates, found.views.values(), strict=True):
        failures, trials = numbers("# of # first attempts", view["Flake rate"])
        if trials:
            assert rate == pytest.approx(failures / trials, abs=1e-6)
            assert float(view["Flake rate"].partition("%")[0]) == pytest.approx(100 * rate, abs=0.051)
    offered = dict(text(option).rstrip(")").split(" (") for option in found.page.iter("option"))
    assert int(offered.pop("all")) == len(listed)
    assert {status: int(n) for status, n in offered.items()} == Counter(s.split(",")[0] for s in states)


@each_history
def test_a_tests_latest_change_is_the_one_that_its_view_counts_from(name):
    found = shown(name)
    for label, row in found.listed.items():
        since, changes = re.search(DAY, row["Runs"]), changes_of(found, label)
        window = row["Runs"].partition(" ")[2]
        for heading in ("Failed attempts, with retries", "Minutes lost", "Money lost"):
            assert found.views[label][heading].endswith(window)
        if since and changes and changes[0]["From"].startswith(since[0]):
            rate, runs, *_ = changes[0]["Flake rate after"].split()
            assert [rate, runs] == [row["Flake rate (95% interval)"].split()[0], row["Runs"].split()[0]]
        elif since:  # it moved with others
            assert re.search(f" (on|around) {since[0]}", text(found.page.get_element_by_id("fix_first")))
        else:
            assert not changes or "since run" in window
        for later, earlier in pairwise(changes):
            assert later["Flake rate before"] == earlier["Flake rate after"].split()[0]


@each_history
def test_each_sentence_about_one_test_has_the_figures_of_its_view(name):
    found = shown(name)
    sentences = [(label, words) for label, words in found.advice.items() if "This test" in words]
    for item in found.page.get_element_by_id("overview").xpath(".//li[not(small)]"):
        if len(linked(item)) == 1 and "first attempts" in text(item):
            sentences.append((linked(item)[0], text(item)))
    assert sentences
    for label, words in sentences:
        view, changes = found.views[label], changes_of(found, label)
        known = " ".join([*view.values(), *(cell for row in changes for cell in row.values())])
        patterns = {
            r"failed (\S+%) of first attempts (?:on main|in all)": view["Flake rate"],
            r"(?:before|then), and (\S+%)": view["Flake rate"],
            r"against (\S+%) before": known,
            r"failed (\S+%) of first attempts (?:before|then)": known,
            rf"on main since ({DAY})": view["Flake rate"],
            rf"(?:(?:changed|began|ended) (?:on|around)|a change on|broken \(on) ({DAY})": known,
            r"in those runs cost (\$[\d.,]*\d)": view["Money lost"],
            r"may fail up to (\S+%)": view["95% interval"],
        }
        for pattern, source in patterns.items():
            for figure in re.findall(pattern, words):
                assert re.search(rf"(?<![\d.]){re.escape(figure)}(?!\d)", source), (label, figure)
        if said := re.search("is (broken)|has got (worse)", words):
            assert found.listed[label]["Status"].startswith(said[1] or said[2])
        if streak := numbers("has passed # runs in a row", words):
            streaks = [row.get("Passes in a row") for _, who, row in found.tables if who == label]
            assert f"{streak[0]:,}" in streaks


@each_history
def test_advice_to_act_names_its_step_or_says_that_the_plan_leaves_it_out(name):
    found = shown(name)
    steps = found.page.find_class("step")
    passive = ("nothing", "no step", "watch it", "wait for", "keep it", "look for a cache")
    for label, row in found.listed.items():
        advice = found.advice[label]
        number = numbers("This is step # of the plan", advice)
        left_out = "not in the plan" in row["Advice"]
        assert left_out == ("This is not in the plan" in advice)
        assert bool(number) + left_out + row["Advice"].startswith(passive) == 1, label
        if number and row["Advice"] not in AGAINST_MAIN:
            step = steps[number[0] - 1]
            for part in step.xpath("p | ul/li"):
                assert text(part) in advice
                assert text(part) in found.summary or text(part).startswith("Guide")
        elif not number and (saves := numbers("Red builds: # of the last", advice)):
            assert saves[0] <= int(row["Recent red builds (on any branch)"])


def test_gptmes_three_worsened_tests_are_said_to_be_outside_the_plan():
    worsened = [row["Advice"] for row in shown("gptme").listed.values() if row["Status"] == "worsened"]
    assert worsened == ["fix it (not in the plan)"] * 3


@each_history
def test_a_test_in_a_shared_step_has_one_date(name):
    found = shown(name)
    for label, row in found.listed.items():
        since = re.search(DAY, row["Runs"])
        if since and row["Advice"].startswith("find the shared cause"):
            assert re.search(DAY, found.advice[label])[0] == since[0], label


def test_a_test_that_broke_before_the_others_keeps_its_own_date():
    found, label = shown("gptme"), "init-git · anthropic/claude-haiku-4-5@xml"
    assert (found.listed[label]["Status"], found.listed[label]["Runs"]) == (
        "broken",
        "182 main since 13 Feb 2026",
    )
    assert found.advice[label].startswith("This test had already broken (on 13 Feb 2026)")
    assert f"{label} (on 13 Feb 2026)" in found.summary


def test_a_test_whose_own_date_is_not_its_steps_says_why():
    found = read(drawn({f"t{n}": [0.02] * 60 + [0.5] * 40 for n in range(6)}, runs=100))
    assert found.advice["t4"].startswith("Taken alone, this test's runs suggest a change in run r0066.")
    assert found.advice["t0"].startswith("Find what made tests fail together around run r0060")


def test_the_samples_new_model_came_while_the_rise_may_still_have_begun():
    assert truth()["tests"]["tests.test_extract::test_currency_code"]["changed_at"].startswith("2026-11-09")
    words = "on 9 Nov 2026. The date of a rise is an estimate, and this one may have begun as late as 18 Nov 2026."
    assert words in shown("simulated").summary


@each_history
def test_dates_have_one_format_and_other_failure_has_one_meaning(name):
    found = shown(name)
    cells = [*found.listed.values(), *found.views.values(), *(row for *_, row in found.tables)]
    words = [text(found.page.find(".//main")), found.summary, *found.advice.values()]
    words = " ".join([*words, *(cell for row in cells for cell in row.values())])
    assert not re.search(r"\b(?:since|on|around|From) \d{4}-\d\d-\d\d", words)
    assert set(re.findall(r"(\w+) other failure", words)) <= {"no"}


def test_money_lost_is_part_of_what_the_test_cost():
    found, history = shown("gptme"), shared_sample("gptme")
    for row in spend(history, by_job=True).dropna(subset="cost_usd").itertuples():
        lost = found.views[f"{row.test} · {row.job}"]["Money lost"]
        assert float(lost.split()[0].lstrip("$")) <= row.cost_usd + 0.005
    rows = history.attempts.query("test == 'prime100' and job == 'openai/gpt-4o@xml' and outcome == 'failed'")
    lost = found.views["prime100 · openai/gpt-4o@xml"]["Money lost"]
    assert lost.startswith(f"${rows['cost_usd'].sum():.2f} only calls whose cost is known")


def test_a_test_that_still_fails_many_runs_is_not_healed():
    listed = shown("watsonx").listed
    for test in ("answer", "tool_call"):  # at 1% and 0.97%, with 50 tries in each run
        assert listed[f"{test} · meta-llama/llama-3-2-11b-vision-instruct"]["Status"] == "flaky"


@each_history
def test_the_step_for_steady_flakes_counts_every_test_that_is_sent_to_it(name):
    found = shown(name)
    sent = {label.partition(" · ")[0] for label, row in found.listed.items() if row["Advice"] in AGAINST_MAIN}
    assert (numbers("This step is for # test", found.summary) or [0]) == [len(sent)]


def test_a_test_that_the_gate_would_fail_on_main_is_not_just_sent_to_it():
    found, label = shown("simulated"), "tests.test_answers::test_exact_wording"
    assert label in linked(found.page.get_element_by_id("gate"))
    for words in (found.advice[label], found.summary):
        assert "80% of the time, which is too much for test_exact_wording" in words


def test_the_first_screen_names_the_cause_that_its_first_step_is_for():
    words = "Flaky tests, at their usual rates, failed in 100 of the last 100 builds."
    assert words in text(shown("watsonx").page.find_class("state")[0])
    assert "by chance alone" not in shown("watsonx").summary
    assert "Flaky tests, at" not in shown("simulated").summary


def test_broken_builds_beyond_the_broken_tests_own_are_explained():
    assert "56 had a broken test (10 of them on a branch that broke it)" in shown("simulated").summary


@each_history
def test_what_changed_counts_the_changes_that_the_findings_list(name):
    found = shown(name)
    if total := numbers("history has # changes", found.summary):
        assert total == [sum(about == "Changes of rate" for about, *_ in found.tables)]
    if moments := numbers("# moments? when", found.summary):
        assert moments == [len(found.page.get_element_by_id("fix_first").xpath(".//ul/li"))]


def test_what_changed_starts_with_the_newest_break():
    items = shown("gptme").page.xpath("//h2[.='What changed']/following-sibling::ul[1]/li")
    days = [re.search(DAY, text(item))[0] for item in items]
    assert days == ["18 Aug 2026", "5 Aug 2026", "21 Jul 2026", "30 May 2026", "14 Apr 2026"]


def test_an_old_change_is_not_said_to_be_recent():
    advice = shown("watsonx").advice["tool_call · meta-llama/llama-4-maverick-17b-128e-instruct-fp8"]
    assert "Do not give it more attempts yet" in advice and "lately" not in advice


def test_no_threshold_is_drawn_from_the_scores_of_a_broken_test():
    title = "Thresholds for scored tests"
    assert title in text(shown("simulated").page) and title not in text(shown("gptme").page)


@each_history
def test_what_is_left_accounts_for_the_builds_that_stay_red(name):
    found = shown(name)
    left = int(found.page.find_class("backtest")[0].xpath(".//tbody/tr")[-1][3].findtext(".//summary", "0"))
    said = [int(n) for n in re.findall(r"(\d+) builds? had a failure that", text(found.page.find(".//main")))]
    assert max(said, default=0) <= left <= sum(said)


def test_only_a_break_has_an_exact_date():
    watsonx, gptme = shown("watsonx").summary, shown("gptme").summary
    assert "began around 24 Mar 2026 and ended around 8 May 2026. It failed 3.4%" in watsonx
    assert "began on 18 Apr 2026 and ended on 24 Apr 2026. It failed 100%" in watsonx
    assert set(re.findall(r"(\w+) 30 May 2026", gptme)) == {"around"}
    assert set(re.findall(r"(\w+) 14 Apr 2026", gptme)) == {"on"}


@each_history
def test_the_plan_names_the_tests_that_it_leaves_out_and_says_why(name):
    found = shown(name)
    left = [label for label, row in found.listed.items() if "not in the plan" in row["Advice"]]
    notes = found.page.xpath("//p[starts-with(., 'The plan keeps the first 5 causes')]")
    assert len(notes) == bool(left)
    if name == "gptme":
        assert linked(notes[0])[0] == "init-git · openai/gpt-4o@markdown"  # with 30 red builds
        assert sorted(linked(notes[0])) == sorted(left)


def test_neither_order_is_said_to_go_by_the_number_of_red_builds():
    found = shown("gptme")
    reds = [int(row["Recent red builds (on any branch)"]) for row in found.listed.values()]
    assert reds.index(4) < reds.index(30)
    for words in (
        "since it began, and not by their number",
        "the largest share of these runs red come first",
    ):
        assert words in text(found.page)


def test_tests_that_broke_again_are_not_said_to_have_recovered_for_good():
    found = shown("gptme")
    assert found.listed["hello · anthropic/claude-haiku-4-5@xml"]["Status"].startswith("broken")
    words = "to 100% on 8 Mar 2026. Most of them then recovered, at least for a time,"
    assert words in text(found.page.get_element_by_id("fix_first"))


def test_a_test_that_a_shared_step_names_but_leaves_out_has_that_date_in_its_view():
    found, label = shown("gptme"), "prime100 · openrouter/meta-llama/llama-3.1-70b-instruct@xml"
    assert f"This step leaves out {label}" in found.summary
    assert "got worse together around 30 May 2026" in found.advice[label]


def test_a_retired_model_is_not_simply_recommended():
    found = shown("simulated")
    assert "chat-small-2026-01` does not exist" in text(found.page)
    assert "Try the old model first, if it is still available." in found.summary


def test_many_attempts_in_a_run_explain_a_wide_interval_and_a_low_overall_rate():
    found = shown("watsonx")
    view = found.views["tool_call · meta-llama/llama-3-3-70b-instruct"]
    assert view["95% interval"] == f"0%–{1 - 0.025 ** (1 / 41):.1%}"  # as for 41 attempts, not 2,050
    assert "as wide as with one attempt in each run" in view["First attempts in a run"]
    words = "a run with fewer attempts counts for less"
    assert words in text(found.page.find(".//footer")) and words not in text(shown("gptme").page)


def test_a_step_that_names_more_rows_than_tests_says_that_they_go_by_job():
    words = "2 tests in 8 jobs whose failures now come at a steady rate. Job by job, they are answer"
    assert words in shown("watsonx").summary
