"""The sample's repository: who pushed what and when. No test result has a say in it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import product
from random import Random

from sample_story import BREAKING, CHANGES, DAYS, FORKS, INCIDENTS, at

_VERBS = ("add", "fix", "tidy", "test", "log", "cache", "document", "speed-up", "rework", "trim")
_TOPICS = (
    "search inbox webhooks macros exports tags alerts billing-page audit-log settings sign-in uploads "
    "metrics locales surveys templates queues notes drafts filters"
)


@dataclass(frozen=True, order=True)
class Commit:
    id: str
    tree: str
    parent: str | None
    branch: str
    changes: frozenset[str]
    introduces: str | None = None


@dataclass(frozen=True)
class _Event:
    time: datetime
    action: str  # push (to main), nightly, update (a branch), last_update or merge
    branch: str = "main"
    change: str | None = None


def triggers(rng: Random) -> list[tuple[datetime, str, Commit]]:
    """(time, trigger, commit) for every run but the re-runs, in order of time."""

    def sha() -> str:
        return f"{rng.getrandbits(160):040x}"

    main = Commit(sha(), sha(), None, "main", frozenset())
    heads: dict[str, Commit] = {}
    bases: dict[str, Commit] = {}
    found = []
    for event in sorted(_events(rng), key=lambda event: event.time):
        branch, change = event.branch, frozenset([event.change] if event.change else [])
        if event.action == "push":
            main = Commit(sha(), sha(), main.id, "main", main.changes | change, event.change)
        elif event.action == "merge":
            # A squash keeps the branch's tree only if main has not moved since the branch was rebased.
            tree = heads[branch].tree if bases[branch] is main else sha()
            main = Commit(sha(), tree, main.id, "main", main.changes)
        elif event.action != "nightly":
            must_rebase = (
                branch not in heads
                or event.action == "last_update"
                or "model_swap" in main.changes - bases[branch].changes
            )
            if must_rebase:
                heads[branch] = bases[branch] = main
            heads[branch] = Commit(sha(), sha(), heads[branch].id, branch, bases[branch].changes | change)
            found.append((event.time, "pull_request", heads[branch]))
            continue
        found.append((event.time, event.action, main))
    return found


def _events(rng: Random) -> list[_Event]:
    names = [f"{verb}-{topic}" for verb, topic in product(_VERBS, _TOPICS.split())]
    rng.shuffle(names)
    events = [_Event(time, "push", change=change) for change, time in CHANGES.items()]
    for day in range(DAYS):
        events.append(_Event(at(day, rng.uniform(2, 2.2)), "nightly"))
        if day % 7 < 5:
            events += [_Event(at(day, rng.uniform(8.5, 17.5)), "push") for _ in range(rng.randint(0, 2))]
            for _ in range(rng.randint(1, 3)):
                times = _working_times(rng, at(day, rng.uniform(8.5, 16)), rng.choice((1, 2, 2, 3, 3, 4)))
                events += _pull_request(rng, names.pop(), times, merged=rng.random() < 0.95)
    for change, (branch, opened) in BREAKING.items():
        events += _pull_request(rng, branch, _working_times(rng, opened, 5), merged=True, breaks=change)
    for branch, (opened, count) in FORKS.items():
        events += _pull_request(rng, branch, [opened + timedelta(minutes=47 * i) for i in range(count)])
    for incident in INCIDENTS:
        # An outage that no run meets leaves no trace, so a branch and main are both at work during each.
        end = min(incident.end, CHANGES["model_swap"]) if incident.model else incident.end
        span = min(end - incident.start, timedelta(hours=2))
        first, second, third = (end - span * rng.uniform(low, low + 0.2) for low in (0.7, 0.4, 0.1))
        events += [*_pull_request(rng, names.pop(), [first, third]), _Event(second, "push")]
    return [event for event in events if event.time < at(DAYS - 1, 3)]


def _working_times(rng: Random, first: datetime, count: int) -> list[datetime]:
    times = [first]
    while len(times) < count:
        time = times[-1] + timedelta(minutes=rng.uniform(25, 170))
        if time.hour >= 18:
            time += timedelta(hours=15, days=2 if time.weekday() == 4 else 0)
        times.append(time)
    return times


def _pull_request(
    rng: Random, branch: str, times: list[datetime], *, merged: bool = False, breaks: str | None = None
) -> list[_Event]:
    events = [_Event(time, "update", branch, breaks) for time in times[:-1]]
    events.append(_Event(times[-1], "last_update", branch))
    if merged:
        events.append(_Event(times[-1] + timedelta(minutes=rng.uniform(12, 45)), "merge", branch))
    return events
