"""The list of all tests and each one's own view, and the data that the page's script draws them from."""

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
from markupsafe import Markup

from flakebook.advice import backtest, plan
from flakebook.analysis import ranking, ranking_rows, timeline
from flakebook.analysis.runners import command_for_one_test, runners_by_test
from flakebook.analysis.runs import on_main, runs
from flakebook.display import markup
from flakebook.history import History
from flakebook.history.table import plain
from flakebook.report import blocks, first_screen, steps
from flakebook.report.blocks import Block, Guide, Minor, Text

SHOWN = 8

_STRIP_CELLS = 20_000_000
# Each piece of advice in a few words, and in full for a test that has no step of its own.
_ADVICE = {
    "skips": (
        "get it running",
        "It is listed, but skipped. Restore what it needs, which is most often an API key.",
    ),
    "shift": ("find the shared cause", "It got worse together with other tests, so look at what they share."),
    "job": ("fix its job", ""),
    "fix": (
        "fix it",
        "It has broken or got worse. Find the cause: a retry or a quarantine would only hide it.",
    ),
    "differs": ("compare its jobs", ""),
    "timeout": ("lengthen its timeout", ""),
    "gate": ("use the gate", "It fails at a steady rate. Let the gate judge it against main."),
    "check": (
        "judge it against main",
        "It fails at a steady rate. Judge its results against main's history.",
    ),
    "errors": ("retry its errors", ""),
    "retry": ("allow more attempts", ""),
    "vote": ("hold a vote", ""),
    "quarantine": ("quarantine it", ""),
    "release": (
        "release it",
        "Its clean streak shows that it can block builds again. Take it out of quarantine.",
    ),
    "stay": (
        "keep it non-blocking",
        "It cannot block a build, and has not yet shown that it fails under 5% of the time.",
    ),
    "watch": (
        "watch it",
        "Its rate changed lately, so wait until the new rate is clear. Do not give it more attempts yet.",
    ),
    "bunched": (
        "watch it",
        "Its latest failure was one that its usual rate hardly explains, so it may not be chance. "
        "Do not give it more attempts yet.",
    ),
    "cache": (
        "look for a cache",
        "Its retries fail more often than its first attempts. Look for a cache or shared state.",
    ),
    "wait": ("wait for more runs", "It has run too seldom to judge, in all or since its rate changed."),
    "leave": ("no step", "It fails now and then, but turns too few builds red for a step to save any."),
    "improved": ("no step", "It fails far less than it did, but it still turns some builds red."),
    "retired": ("nothing", "It no longer runs, so no step counts it."),
    "nothing": ("nothing", "There is nothing to do."),
}
# The advice that the plan could hold as a step of its own.
_STEPS = (
    "skips",
    "shift",
    "job",
    "fix",
    "differs",
    "timeout",
    "errors",
    "retry",
    "vote",
    "quarantine",
    "release",
)
_AGAINST_MAIN = ("gate", "check")
_GUIDES = {
    "fix": Guide("bisecting", "Bisect a prompt change"),
    "gate": Guide("gate", "Judge a test against main"),
    "check": Guide("gate", "Judge a test against main"),
    "cache": Guide("retries#check-that-a-retry-is-a-fresh-draw", "Check that a retry is a fresh draw"),
    "stay": Guide("quarantine", "Quarantine a test"),
}
COLUMNS = {
    "Status": "{state}",
    "Flake rate\n(95% interval)": "{fail_rate:%}\n{fail_low:%}–{fail_high:%}",
    "Runs": "{runs}\n{window}",
    "Recent red builds\n(on any branch)": "{recent_reds}",
    "Advice": "{do}",
}
# Each figure of a test's view, after the column that must be above zero for it to be shown.
_FIGURES = {
    "Flake rate": (
        "trials",
        "{fail_rate:%}\n{failures} of {trials} first attempts in {runs:#run} ({window})",
    ),
    "95% interval": ("trials", "{fail_low:%}–{fail_high:%}"),
    "First attempts in a run": (
        "many_tries",
        "about {many_tries}\nthe flake rate counts each of them, but they can fail together, "
        "so the interval can be as wide as with one attempt in each run",
    ),
    "Recent red builds": (
        "recent_builds",
        "{recent_reds}\nof the last {recent_builds:#build}, on any branch",
    ),
    "Failed attempts, with retries": ("retried", "{wasted}\n{window}"),
    "Minutes lost": ("whole_minutes", "{whole_minutes}\n{window}"),
    "Money lost": ("wasted_usd", "{wasted_usd:$}\n{priced}{window}"),
    "Failed first attempts in incidents": (
        "incident_failures",
        "{incident_failures}\n{window}; not in the flake rate",
    ),
    "Failed first attempts that a branch caused": (
        "branch_failures",
        "{branch_failures}\nnot in the flake rate",
    ),
}


class Embedded:
    """Collects tables and lists of tests as the page is written. A test is known by its place in `names`."""

    def __init__(self, tests: pd.DataFrame) -> None:
        # After the labels come the ids of tests that are split by job, which no label has.
        self.names = pd.Index([*tests["label"], *tests["test"]]).unique()
        self.tables: list[dict[str, Any]] = []
        self.sets: list[list[int]] = []

    def to_test(self, test: str) -> str:
        return "#test=" + quote(test, safe=":/", errors="replace")

    def to_tests(self, tests: Sequence[str]) -> str:
        self.sets.append(self.names.get_indexer(tests).tolist())
        return f"#tests?only={len(self.sets) - 1}"

    def table(
        self,
        rows: pd.DataFrame,
        columns: Mapping[str, str],
        *,
        by: str = "",
        about: str = "",
        shown: int = SHOWN,
    ) -> Markup:
        """A table's first rows, with a button for the rest. An empty table is nothing.

        Args:
            rows: All of them.
            columns: As for `markup.table_html`.
            by: The column that names each row's test, which is shown first.
            about: The heading under which a test's own view repeats its rows. Without one, it does not.
            shown: How many rows the page holds as HTML.
        """
        if rows.empty:
            return Markup()
        first = {"Test": f"{{{by}:test}}"} if by else {}
        html = (
            markup.table_html(rows.head(shown), {**first, **columns}, limit=shown, links=self)
            if shown
            else ""
        )
        if len(rows) > shown or about:
            self.tables.append(self.encoded(rows, columns, by=by) | {"about": about})
        if shown and len(rows) > shown:
            html += f'<p><button data-table="{len(self.tables) - 1}">Show all {len(rows):,} rows</button></p>'
        return Markup(html)

    def encoded(self, rows: pd.DataFrame, columns: Mapping[str, str], *, by: str) -> dict[str, Any]:
        return {
            "length": len(rows),
            "who": self.names.get_indexer(rows[by]).tolist() if by else None,
            "columns": [self._column(rows, heading, template) for heading, template in columns.items()],
        }

    def packed(self, **more: Any) -> str:
        """Gzipped, so that 20,000 tests fit, and in Base64, in which no name can end the element that holds it."""
        everything = {"names": list(self.names), "tables": self.tables, "sets": self.sets, **more}
        text = json.dumps(everything, separators=(",", ":"), allow_nan=False)
        return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()

    def _column(self, rows: pd.DataFrame, heading: str, template: str) -> dict[str, Any]:
        """Each distinct cell is written once, as HTML, and `at` gives each row's."""
        values = rows[markup.fields(template)]
        at = values.groupby(list(values), sort=False, dropna=False).ngroup().to_numpy()
        distinct = values.iloc[np.unique(at, return_index=True)[1]].to_dict("records")
        return {
            "heading": markup.cell(heading, {}),
            "number": markup.is_number(rows, template),
            "cells": [markup.cell(template, row, self) for row in distinct],
            "at": at.tolist(),
        }


def tests(history: History) -> pd.DataFrame:
    """`plan.advice_per_test`, with each test's `state` and what to `do`, in words, and what it has cost."""
    found = plan.advice_per_test(history).join(ranking.basis(history), on="label")
    state = found["status"].replace("too_few_runs", "too new to judge")
    with_others = found["shift_run"].notna() & ~found["label"].isin(_broken_earlier(history))
    state += np.select([found["quarantined"], with_others], [", non-blocking", ", got worse with others"], "")
    reds = found["label"].map(backtest.reds_per_test(history)).fillna(0).astype(int)
    improved = (found["advice"] == "nothing") & (found["status"] == "healed") & (reds > 0)
    state = state.mask(improved, state + ", with rare failures")
    advice = found["advice"].mask(improved, "improved")
    advice = advice.mask((advice == "watch") & ~plan.changed_lately(found), "bunched")
    advice = advice if steps.has_gate(history) else advice.replace("gate", "check")
    tries = (found["trials"] / found["runs"]).fillna(0).round().astype(int)
    unplanned = advice.isin(_STEPS) & found["number"].isna()
    days = {at: f"main since {markup.value_html(at, '')}" for at in found["since_at"].dropna().unique()}
    return found.assign(
        window=found["since_at"].map(days).astype("str").fillna(found["window"]),
        state=state,
        advice=advice,
        do=advice.map({name: words[0] for name, words in _ADVICE.items()})
        + np.where(unplanned, " (not in the plan)", ""),
        unplanned=unplanned,
        recent_reds=reds,
        recent_builds=backtest.backtest(history).builds,
        whole_minutes=(found["wasted_s"] / 60).round().astype(int),
        retried=found["wasted"] - found["failures"],
        many_tries=tries.where(tries > 1, 0),
        priced="only calls whose cost is known; " if steps.partly_priced(history) else "",
    )


def _broken_earlier(history: History) -> dict[str, dict[Any, Any]]:
    shifts = plan.weighed(history).query("step == 'shift'").to_dict("records")
    return {label: test for shift in shifts for label, test in steps.broken_earlier(history, shift).items()}


def data(history: History, page: Embedded) -> dict[str, Any]:
    """What the script needs, beside the tables."""
    found, known = tests(history), runs(history).tail(_STRIP_CELLS // len(page.names))
    letters, runners = timeline.strips(history, last=len(known)), runners_by_test(history)
    said = [_run(run) for run in known.to_dict("records")]
    at, advice = pd.factorize(pd.Series(_advice(history, found, page)))
    each = plain(ranking_rows.pairs(history)).dropna().groupby("test")["job"].agg(" ".join)
    job_at, jobs = pd.factorize(found["job"].fillna(found["test"].map(each)).fillna(""))
    ordered = ["fail_rate", "runs", "recent_reds"]
    return {
        "list": page.encoded(found, COLUMNS, by="label"),
        "figures": [
            page.encoded(found, {heading: template}, by="")["columns"][0]
            | {"shown": (found[needed] > 0).astype(int).tolist()}
            for heading, (needed, template) in _FIGURES.items()
        ],
        "jobs": {"cells": list(jobs), "at": job_at.tolist()},
        "tests": page.names.get_indexer(found["test"]).tolist(),
        "status": list(found["status"]),
        "keys": [
            list(found["state"]),
            *(found[name].fillna(-1).round(6).tolist() for name in ordered),
            list(found["do"]),
        ],
        "advice": {"cells": list(advice), "at": at.tolist()},
        "commands": [command_for_one_test(test, runners.get(test)) for test in found["test"]],
        "strips": [letters[label] for label in found["label"]],
        "letters": timeline.LETTERS,
        "runs": said,
        "allRuns": len(runs(history)),
        "onMain": on_main(history, known).tolist(),
    }


def _run(run: dict[Any, Any]) -> str:
    when = None if pd.isna(run["started_at"]) else markup.value_html(run["started_at"], "time")
    commit = run["commit"][:8] if pd.notna(run["commit"]) else None
    return ", ".join(
        str(part) for part in (f"Run {run['run']}", when, run["branch"], commit) if pd.notna(part)
    )


def _advice(history: History, found: pd.DataFrame, page: Embedded) -> list[str]:
    """Each test's advice as HTML. Tests that share a step share the words."""
    planned, earlier = steps.planned(history), _broken_earlier(history)
    own = {
        label: action
        for action in plan.weighed(history).to_dict("records")[::-1]
        for label in plan.labels_of(action)
    }
    dated = found[found["label"].isin(own) & found["status"].isin(["broken", "worsened"])].query(
        "advice == 'shift' and changed_run.notna() and changed_run != shift_run"
    )
    apart = {test["label"]: test for test in dated.to_dict("records")}
    moved = {
        label: action
        for action in plan.weighed(history).query("step == 'shift'").to_dict("records")
        for label in steps.left_out(history, action)
    }
    low = set(steps.under_the_gates_rate(history).query("advice == 'gate'")["label"])
    written: dict[tuple[Any, ...], str] = {}

    def words(label: str, advice: str, number: int) -> str:
        parts: list[Block] = []
        if number and advice not in _AGAINST_MAIN:
            parts += _whole(planned[number - 1])
        elif label in own and advice not in _AGAINST_MAIN:
            parts += _whole(steps.step(history, own[label]))
        else:
            parts += [Text(_ADVICE[advice][1]), *([_GUIDES[advice]] if advice in _GUIDES else [])]
            parts += steps.hidden_by_retries(history) if advice == "leave" else []
        html = blocks.html(parts, page)
        if number:
            html += f'<p>This is <a href="#step-{number}">step {number} of the plan</a>.</p>'
        elif advice in _STEPS:
            html += "<p>This is not in the plan, which is kept to a few steps. Take it up after those.</p>"
        if advice in _AGAINST_MAIN and label in own:
            marker = blocks.html(_whole(steps.step(history, own[label])), page)
            html += f"<details><summary>If you cannot take that step</summary>{marker}</details>"
        return html

    def shared(label: str, advice: str, number: int) -> str:
        key = (advice, number, id(own.get(label)))
        if key not in written:
            written[key] = words(label, advice, number)
        if label in earlier:
            test = earlier[label]
            template = (
                f"This test had already broken ({steps.own_date(test)}) when the others failed together."
            )
        elif label in apart:
            test = apart[label]
            template = (
                f"Taken alone, this test's runs suggest a change {steps.own_date(test)}. "
                "The step's date rests on all of its tests."
            )
        else:
            html = written[key] + (steps.too_low([label]).html() if label in low else "")
            return html + (_also_moved(moved[label]).html() if label in moved else "")
        return blocks.html([Text(template, **test)], page) + written[key]

    return list(map(shared, found["label"], found["advice"], found["number"].fillna(0).astype(int)))


def _also_moved(action: steps.Action) -> Text:
    """For a test that a shift's step names but leaves out, since its own changes of rate may not show the shift."""
    template = (
        f"It was also one of the tests that got worse together {first_screen.shift_date(action['shift'])}. "
        "Its own changes of rate are only those that its runs show when taken alone."
    )
    return Text(template, **action)


def _whole(step: steps.Step) -> list[Block]:
    return [Minor(step.title.template, **step.title.values), step.price(), *step.body]
