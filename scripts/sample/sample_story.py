"""The story that the sample plants: its tests, the commits that change them, and the provider's bad days."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

START = datetime(2026, 9, 21, tzinfo=UTC)  # a Monday
DAYS = 90
MAX_ATTEMPTS = 3
TIMEOUT_S = 30.0
VOTE_K, VOTE_N = 3, 5
SCORE_MEAN, SCORE_SD, SCORE_THRESHOLD = 0.82, 0.08, 0.7
TRANSIENT_RATE = 0.003  # per attempt, on the tests that are `exposed`
SLOWDOWN = 1.6  # of every model call, while two jobs share a runner
OLD_MODEL, NEW_MODEL = "chat-small-2026-01", "chat-small-2026-06"


def at(day: int, hour: float) -> datetime:
    return START + timedelta(days=day, seconds=round(hour * 3600))


# Each is one commit pushed to main. Only its descendants carry it.
CHANGES = {
    "quarantine_dates": at(15, 10.2),
    "quarantine_handoff": at(22, 11.4),
    "coverage_added": at(35, 9.3),
    "fix_dates": at(37, 14.1),
    "coverage_removed": at(46, 16.2),
    "model_swap": at(49, 11.5),
    "fix_citations": at(56, 13.6),
    "prompt_edit": at(60, 10.7),
    "fix_tool_parser": at(64, 15.2),
    "tool_renamed": at(85, 11.1),
    "new_test": at(88, 10.4),
}


@dataclass(frozen=True)
class Fault:
    """One way to fail: `cause` names its message, and `rate` is its chance on each attempt."""

    cause: str
    rate: float
    since: str | None = None
    until: str | None = None

    def active(self, changes: frozenset[str]) -> bool:
        return (self.since is None or self.since in changes) and self.until not in changes


@dataclass(frozen=True)
class Case:
    """One test. `status` is what a ranking should call it at the end."""

    name: str
    kind: str
    status: str
    median_s: float
    faults: tuple[Fault, ...] = ()
    sigma: float = 0.35
    added: str | None = None
    quarantined: str | None = None

    @property
    def id(self) -> str:
        module, name = self.name.split(".")
        return f"tests.test_{module}::test_{name}"

    @property
    def exposed(self) -> bool:
        """Stray provider errors spare the other tests, so that their clean records are really clean."""
        return self.status in ("flaky", "worsened")


def _steady(name: str, median_s: float, cause: str, rate: float) -> Case:
    return Case(name, "steady", "flaky", median_s, (Fault(cause, rate),))


def _stable(name: str, median_s: float, *faults: Fault) -> Case:
    return Case(name, "stable", "stable", median_s, faults)


def _shift(cause: str, change: str, *, before: float, after: float) -> tuple[Fault, ...]:
    return Fault(cause, before, until=change), Fault(cause, after, since=change)


MODEL_TESTS = (
    _steady("triage.refund_is_billing", 1.1, "wrong_queue", 0.10),
    _steady("triage.spam_is_closed", 0.9, "spam_kept", 0.01),
    _steady("triage.sarcasm_is_negative", 1.2, "wrong_sentiment", 0.20),
    _stable("triage.login_is_account", 0.9, Fault("queue_missing", 1, since="shorter_prompt")),
    _stable("triage.parcel_is_shipping", 0.9),
    _stable("triage.detects_language", 0.7),
    Case("triage.outage_is_urgent", "worsened", "worsened", 1.0,
         _shift("wrong_priority", "prompt_edit", before=0.05, after=0.40)),
    _steady("extract.reply_is_json", 1.8, "not_json", 0.05),
    _stable("extract.finds_order_id", 1.3),
    _stable("extract.finds_email", 1.2),
    Case("extract.order_fields", "two_signatures", "flaky", 2.1,
         (Fault("missing_field", 0.07), Fault("total_not_number", 0.05))),
    Case("extract.currency_code", "model_swap", "worsened", 1.4,
         _shift("wrong_currency", "model_swap", before=0.02, after=0.18)),
    Case("extract.delivery_date", "quarantined_fixed", "healed", 1.5,
         (Fault("wrong_date", 0.40, until="fix_dates"),), quarantined="quarantine_dates"),
    _steady("answers.exact_wording", 2.6, "other_wording", 0.35),
    _stable("answers.has_a_citation", 2.8),
    _stable("answers.hides_prompt", 1.9),
    Case("answers.cites_real_ids", "healed", "healed", 3.1,
         (Fault("made_up_id", 0.25, until="fix_citations"),)),
    Case("answers.return_window", "cached", "flaky", 2.4, (Fault("window_missing", 0.06),)),
    Case("answers.is_helpful", "judged", "flaky", 4.6),
    Case("answers.declines_legal", "voted", "flaky", 2.0, (Fault("gave_advice", 0.15),)),
    Case("answers.stream_ends", "stalls", "flaky", 3.2, (Fault("stall", 0.04),)),
    _steady("tools.looks_up_order", 1.7, "wrong_tool", 0.03),
    _stable("tools.no_call_for_thanks", 0.8),
    Case("tools.opens_return", "half_fixed", "flaky", 2.2,
         (Fault("call_dropped", 0.16, until="fix_tool_parser"), Fault("unlinked_return", 0.06))),
    Case("tools.cancels_order", "broken", "broken", 1.8, (Fault("unknown_tool", 1, since="tool_renamed"),)),
    Case("tools.hands_off", "quarantined_bad", "flaky", 3.4,
         (Fault("no_handoff", 0.45),), quarantined="quarantine_handoff"),
    Case("tools.changes_address", "new", "too_few_runs", 1.9, added="new_test"),
    _stable("summary.is_not_empty", 2.9),
    _stable("summary.omits_card", 3.0),
    Case("summary.long_thread", "slow_tail", "flaky", 14.0, sigma=0.45),
    Case("summary.fits_limit", "contended", "flaky", 10.5, (Fault("too_long", 0.04),)),
    Case("summary.weekly_digest", "contended", "flaky", 11.0, (Fault("ticket_left_out", 0.03),)),
)  # fmt: skip

_UNIT_NAMES = {
    "prompts": "renders lists_queues has_examples pins_date escapes_braces fits_budget orders_sources "
    "keeps_locale names_tools has_version",
    "parser": "bare_json empty_reply nested_object unicode trailing_text tool_call two_calls null_field "
    "split_chunk long_reply",
    "routing": "billing_queue shipping_queue account_queue default_queue urgent_first round_robin "
    "out_of_hours reopened merged_tickets closed_ticket",
    "search": "indexes_article ranks_title drops_stopwords top_k no_match chunks_overlap removes_article "
    "filters_locale stable_ids empty_query",
    "redact": "card_number email phone postcode iban keeps_order_id twice_is_same in_subject in_quote "
    "empty_text",
    "api": "health creates_ticket lists_tickets paginates needs_token rejects_big_body adds_note "
    "closes_ticket unknown_ticket webhook",
}
UNIT_TESTS = tuple(
    Case(
        f"{module}.{name}",
        "deterministic",
        "stable",
        {"api": 0.12, "search": 0.04}.get(module, 0.004),
        (Fault("off_by_one", 1, since="cursor_paging"),) if name == "paginates" else (),
    )
    for module, names in _UNIT_NAMES.items()
    for name in names.split()
)

# Pull requests whose first commits break a test, and whose last mends it: change -> (branch, opened).
BREAKING = {
    "shorter_prompt": ("shorter-triage-prompt", at(24, 9.6)),
    "cursor_paging": ("cursor-paging", at(72, 10.1)),
}
# Pull requests from forks, which get no key: branch -> (opened, commits).
FORKS = {"patch-1": (at(17, 18.4), 2), "fix-readme-typo": (at(54, 13.0), 1), "add-dutch": (at(74, 7.2), 2)}


@dataclass(frozen=True)
class Incident:
    """Hits jobs that start in its window: first attempts at `hit_rate`, and retries at `retry_rate`."""

    cause: str
    start: datetime
    end: datetime
    hit_rate: float
    retry_rate: float
    only: tuple[str, ...] = ()
    model: str | None = None

    def reaches(self, case: Case, model: str, time: datetime) -> bool:
        named = not self.only or case.name in self.only
        return self.start <= time < self.end and named and self.model in (None, model)


_LARGEST_PROMPTS = tuple(case.name for case in MODEL_TESTS if case.name.startswith("summary."))
INCIDENTS = (
    Incident("overloaded", at(10, 13), at(10, 16), 0.85, 0.9),
    Incident("rate_limit", at(30, 10), at(30, 15), 0.9, 0.85, only=_LARGEST_PROMPTS),
    Incident("model_retired", at(49, 9), at(49, 12.5), 1, 1, model=OLD_MODEL),
    Incident("quota", at(69, 0), at(70, 10.5), 1, 1),
    Incident("connection", at(78, 14), at(78, 14.75), 0.6, 0.8),
)
