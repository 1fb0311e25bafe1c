"""Fail when a CI history shows that chance turns too many builds red.

    python check_budget.py history/ --budget 0.05

It needs flakebook. Exit 1: clearly over budget. Exit 0: within it, or too early to
tell. Exit 2: the history or an option could not be read.
"""

import argparse
import sys

import flakebook as fb
from flakebook.analysis import chance_reds
from flakebook.formatting import printable

LEAST_RUNS = 20  # fewer may all come from one bad afternoon


def main() -> int:
    parser = argparse.ArgumentParser(description="Check the flake budget.")
    parser.add_argument("paths", nargs="+", help="reports, or a collected history")
    parser.add_argument("--budget", type=float, default=0.05, help="share of builds")
    parser.add_argument("--last", type=int, default=200, help="runs to judge")
    args = parser.parse_args()
    if not 0 < args.budget < 1 or args.last < LEAST_RUNS:
        parser.error(f"--budget is a share (5% is 0.05); --last is {LEAST_RUNS} or more")
    try:
        history = fb.load(args.paths)
    except fb.InputError as error:
        print(error, file=sys.stderr)
        return 2

    spent = chance_reds.red_rate(chance_reds.judged(history, last=args.last))
    enough = spent["runs"] >= LEAST_RUNS
    over = enough and spent["low"] > args.budget
    within = enough and spent["high"] <= args.budget
    verdict = "Over budget" if over else "Within budget" if within else "Cannot tell yet"
    print(
        f"{verdict}: chance turned {spent['reds']} of {spent['runs']} builds red "
        f"(95% interval {spent['low']:.1%} to {spent['high']:.1%}; "
        f"budget {args.budget:.1%})."
    )
    for row in chance_reds.spenders(history, last=args.last).head(5).itertuples():
        print(f"{row.reds:5} of those builds: {printable(row.test)}")
    for row in history.problems.head(5).itertuples():
        print(printable(f"note: {row.source}: {row.problem}"), file=sys.stderr)
    return int(over)


if __name__ == "__main__":
    sys.exit(main())
