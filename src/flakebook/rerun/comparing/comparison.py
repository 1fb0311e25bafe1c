"""Two commits' failure counts, and their verdict as Markdown for a pull request."""

from dataclasses import dataclass, replace

from flakebook.arithmetic import compare, rates
from flakebook.display.plaintext import code_span, markdown_table
from flakebook.formatting import count, percent


@dataclass(frozen=True)
class Comparison:
    """`base` and `head` are (failures, runs)."""

    base: compare.Counts
    head: compare.Counts
    margin: float = compare.MARGIN
    risk: float = compare.RISK

    @property
    def verdict(self) -> compare.Verdict:
        return compare.verdict(base=self.base, head=self.head, margin=self.margin, risk=self.risk)

    @property
    def options(self) -> str:
        """The counts as the command takes them."""
        return "--base {}/{} --head {}/{}".format(*self.base, *self.head)

    def after(self, base_failed: bool, head_failed: bool) -> "Comparison":
        """The same comparison, with one more pair of runs."""
        (x, n), (y, m) = self.base, self.head
        return replace(self, base=(x + base_failed, n + 1), head=(y + head_failed, m + 1))

    def markdown(self, commits: tuple[str, str] | None = None) -> str:
        """The verdict, the counts and the risk. `commits` describes base and head."""
        names = [f" {code_span(commit)}" for commit in commits] if commits else ["", ""]
        rows = [
            [label + name, f"{failures:,} of {runs:,}", _rate(failures, runs)]
            for label, name, (failures, runs) in zip(
                ("base", "head"), names, (self.base, self.head), strict=True
            )
        ]
        table = markdown_table(["Commit", "Failed", "Rate (95% interval)"], rows).rstrip()
        risk = (
            f"The risk of a false alarm is at most {percent(self.risk)}, as is that of clearing a rise of "
            f"{self._points}, however often you check."
        )
        never = 0 < self.base[0] == self.base[1] and self.verdict == "no regression"
        warning = ["The test never passed on base, so it could not get worse. Check that it runs there."]
        return "\n\n".join([self._headline(), table, *warning[:never], risk])

    @property
    def _points(self) -> str:
        return count(100 * self.margin, "percentage point")

    def _headline(self) -> str:
        if self.verdict == "regression":
            return "**Regression.** The test fails more often on head than on base."
        if self.verdict == "no regression":
            return f"**No regression** beyond {self._points}."
        more = compare.runs_needed(base=self.base, head=self.head, margin=self.margin, risk=self.risk)
        if more is None:
            return (
                f"**Undecided.** Even {compare.MOST_NEEDED:,} more runs may not settle it: widen the margin."
            )
        return f"**Undecided.** If these rates hold, it will take about {count(more, 'more run')} of each commit."


def _rate(failures: int, runs: int) -> str:
    if not runs:
        return "–"
    low, high = rates.interval(failures=failures, trials=runs)
    return f"{percent(failures / runs)} ({percent(float(low))}–{percent(float(high))})"
