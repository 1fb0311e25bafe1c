"""`flakebook.diff`'s result as Markdown: the verdict, the two intervals, and the tests that changed."""

import math

import pandas as pd

from flakebook.analysis.differences import Diff
from flakebook.formatting import code_span, count, markdown_table, money, percent

_NAMES = 5


def markdown(result: Diff, *, limit: int = 15) -> str:
    """`limit` is the most tests to list in each direction."""
    tests = result.tests
    unread = result.measure != "pass rate" and result.better is None  # more trials would not settle it
    parts = [f"### {_headline(result)}"]
    if len(tests):
        parts += [_intervals(result), _costs(result)]
    for change, rows in (("worse", tests), ("better", tests[::-1])):
        if len(rows := rows[rows["change"] == change]):
            parts += [f"**{count(len(rows), 'test')} got {change}:**", *_table(rows, limit)]
    if tests["change"].notna().any():
        parts.append("About one in twenty of the tests listed here, at most, may have moved only by chance.")
    elif (tests["difference"] != 0).any() and not unread:
        parts.append(
            "No single test changed by more than chance explains. "
            "Showing that usually takes five to ten trials of each test, both before and after."
        )
    for side, names in (("before", result.only_before), ("after", result.only_after)):
        if names:
            listed = ", ".join(map(code_span, names[:_NAMES])) + " and others" * (len(names) > _NAMES)
            parts.append(
                f"Not compared: {count(len(names), 'test')} with results only from {side} the change: {listed}."
            )
    if any(result.errors):
        parts.append(
            "Attempts that met a provider's error were left out: {:,} before the change, and {:,} after it.".format(
                *result.errors
            )
        )
    if result.verdict == "undecided" and not (result.incomplete or unread):
        parts.append(_next(result))
    return "\n\n".join(filter(None, [*parts, *(f"**Warning.** {text}" for text in result.warnings)])) + "\n"


def _level(result: Diff, value: float) -> str:
    return f"{value:.3g}" if result.measure == "score" else percent(value)


def _step(result: Diff, value: float, sign: str = "+") -> str:
    return f"{value:{sign}.3g}" if result.measure == "score" else f"{100 * value:{sign}.1f} points"


def _headline(result: Diff) -> str:
    if result.incomplete and result.verdict == "undecided":
        return "Undecided: much of the suite gave nothing to compare"
    measure = {"score": "the mean score", "pass rate": "the pass rate"}.get(result.measure, "the mean result")
    moved = f"{measure} went from {_level(result, result.before)} to {_level(result, result.after)}"
    if result.measure == "score" and result.better == "lower":
        moved += ", and lower is better"
    worse = (result.tests["change"] == "worse").sum() * (result.verdict != "worse")
    verdict = (
        f"Same, within {_step(result, result.margin, '')}"
        if result.verdict == "same"
        else result.verdict.title()
    )
    return f"{verdict}: {moved}" + (f", but {count(worse, 'test')} got worse" if worse else "")


def _intervals(result: Diff) -> str:
    low, high, wide_low, wide_high = (
        _step(result, value) for value in (result.low, result.high, result.wide_low, result.wide_high)
    )
    text = (
        f"The change is {_step(result, result.difference)} over {count(len(result.tests), 'test')}. "
        "For these exact tests, its "
        f"95% interval is {low.removesuffix(' points')} to {high}."
    )
    if not math.isnan(result.wide_low) and (wide_low, wide_high) != (low, high):
        text += (
            f" For other tasks of the same kind, the interval is {wide_low.removesuffix(' points')} to {wide_high}, "
            "because your tests are only a sample of those tasks."
        )
    if result.measure == "pass rate and score":
        text += f" For {count(result.tests['scored'].sum(), 'test')}, the score was compared in place of the pass rate."
    return text


def _costs(result: Diff) -> str:
    if all(map(math.isnan, result.cost_usd)):
        return ""
    before, after = map(money, result.cost_usd)
    return (
        f"One run of the suite tries {count(len(result.tests), 'test')} once. Its cost was {before}, "
        f"and is now {after}."
    )


def _table(rows: pd.DataFrame, limit: int) -> list[str]:
    def side(mean: float, trials: int, scored: bool) -> str:
        return (
            f"scored {mean:.3g} over {count(trials, 'trial')}"
            if scored
            else f"passed {round(mean * trials):,} of {trials:,}"
        )

    cells = [
        [
            code_span(row["test"]) + ("" if pd.isna(row["job"]) else f" in {code_span(row['job'])}"),
            *(side(row[name], row[f"trials_{name}"], row["scored"]) for name in ("before", "after")),
        ]
        for row in rows.head(limit).to_dict("records")
    ]
    rest = [f"And {len(rows) - limit:,} more."] * (len(rows) > limit)
    return [markdown_table(["Test", "Before", "After"], cells).rstrip(), *rest]


def _next(result: Diff) -> str:
    tests = result.tests
    trials = tests[["trials_before", "trials_after"]].min(axis=1).median()
    # An interval shrinks with the square root of the trials. It must fit inside the margin with room to spare.
    needed = max(
        math.ceil(trials * (1.5 * (result.high - result.low) / 2 / result.margin) ** 2), int(trials) + 1
    )
    text = (
        f"To settle it to within {_step(result, result.margin, '')}, "
        f"run about {count(needed, 'trial')} of each test, both "
        f"before and after the change. That is {count(2 * needed * len(tests), 'trial')} in all"
    )
    cost = needed * sum(result.cost_usd)
    return text + ("." if math.isnan(cost) else f", for about {money(cost)}.")
