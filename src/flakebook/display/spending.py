"""`flakebook.spend`'s result as Markdown."""

from flakebook.analysis import costs
from flakebook.display import gaps
from flakebook.formatting import code_span, count, markdown_table, money, percent
from flakebook.history import History

PARTS = {
    "retries_usd": "retries",
    "never_fails_usd": "tests that never fail",
    "never_passes_usd": "tests that never pass",
}
_HEADINGS = (
    "Test",
    "Calls",
    "Total cost",
    "Spent on retries",
    "Spent in jobs where it never fails",
    "Spent in jobs where it never passes",
)


def markdown(
    history: History, *, by_job: bool = False, prices: costs.Prices | None = None, limit: int = 25
) -> str:
    """`limit` is the most tests to list."""
    spent, unpriced_models = (
        costs.spend(history, by_job=by_job, prices=prices),
        costs.unpriced_models(history, prices),
    )
    if spent.empty:
        return "".join(gaps.missing(history, "usage")) + "\n"
    recorded, runs = len(costs.runs_with_usage(history)), history.rows["run"].nunique()
    total = spent.sum(numeric_only=True, min_count=1).to_dict()
    parts = [f"### Cost: {costs.total_in_words(total)}, over {count(recorded, 'run')}"]
    if total["cost_usd"] > 0:
        shares = (f"{percent(total[name] / total['cost_usd'])} on {words}" for name, words in PARTS.items())
        parts.append("Of that, {}, {} and {}.".format(*shares).replace(" on ", " went on ", 1))
    known = spent[spent["cost_usd"].notna() | spent["tokens_in"].notna()]
    rows = [
        [
            code_span(row["test"]) + (f" in {code_span(row['job'])}" if "job" in row else ""),
            f"{row['calls']:,}",
            costs.total_in_words(row),
            *(money(row[name]) for name in PARTS),
        ]
        for row in known.head(limit).to_dict("records")
    ]
    if limit:
        parts.append(markdown_table(_HEADINGS, rows).rstrip())
    if len(known) > limit > 0:
        parts.append(f"Raise --limit to see {count(len(known) - limit, 'more test')}.")
    if runs > recorded:
        parts.append(f"The total leaves out {count(runs - recorded, 'run')} that recorded no tokens or cost.")
    if len(spent) > len(known):
        parts.append(
            f"The cost is unknown for {count(len(spent) - len(known), 'test')} that recorded no tokens."
        )
    if named := [model for model in unpriced_models if model]:
        parts.append(
            f"No price is known for {', '.join(map(code_span, named[:10]))}. "
            "Give one with `--price MODEL=IN,OUT`, in US dollars per million input and output tokens."
        )
    if "" in unpriced_models:
        parts.append(
            "Some tokens name no model, so they cannot be priced. Add `model` to `run.json`, or to your table."
        )
    return "\n\n".join(parts) + "\n"
