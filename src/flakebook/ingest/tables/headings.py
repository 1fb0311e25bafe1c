"""What a table's headings mean: the usual names for each column, and `columns=` for the rest."""

import re
from collections.abc import Iterable, Mapping

from flakebook.errors import InputError
from flakebook.history import table

# A field is a column of the table, or something that becomes one. Its names are in order of preference.
_USUAL = {
    "run": "run_id build build_id build_number build_no run_number pipeline pipeline_id workflow_run_id "
    "workflow_run ci_run cycle run_name",
    "job": "job_name project system matrix shard os platform browser environment",
    "commit": "sha commit_sha commit_hash commit_id git_sha git_commit head_sha revision",
    "tree": "tree_sha tree_hash",
    "branch": "branch_name git_branch head_branch ref_name ref",
    "model": "model_name model_id llm",
    "runner": "runner_name host hostname machine",
    "started_at": "start_time started start timestamp datetime date_time run_at executed_at created_at "
    "last_run run_date date",
    "test": "nodeid node_id full_name test_name testname test_id test_case testcase case_name case_id case "
    "task_id task task_name scenario eval sample_id name title method",
    "suite": "package module file file_name filename file_path test_file suite suite_name test_suite testsuite "
    "class test_class class_name classname",
    "trial": "epoch repeat repetition iteration trial_number trial_index repeat_index",
    "attempt": "attempt_number attempt_no try",
    "retry": "retry_index retry_number rerun",
    "outcome": "status result test_status test_result test_outcome state conclusion pass_fail",
    "passed": "pass success succeeded successful ok is_passed is_pass is_success correct is_correct",
    "failed": "fail is_failed is_failure",
    "duration_s": "duration_sec duration_secs duration_seconds elapsed_s elapsed_seconds time_s time_sec "
    "time_seconds latency_s seconds",
    "duration_ms": "duration_millis duration_milliseconds elapsed_ms time_ms latency_ms",
    "duration": "elapsed elapsed_time runtime execution_time latency",
    "time": "",
    "message": "error_message failure_message error failure exception reason",
    "score": "reward grade",
    "tokens_in": "input_tokens prompt_tokens tokens_input",
    "tokens_out": "output_tokens completion_tokens tokens_output",
    "tokens_cached": "cached_tokens cache_read_tokens cached_input_tokens cache_read_input_tokens",
    "cost_usd": "total_cost_usd usd cost total_cost",
    "passes": "successes pass_count passed_count n_passed num_passed fail_count failed_count failures",
    "total": "n runs trials",
    "retries": "retry_count reruns",
    "attempts": "attempt_count",
}
_NAMES = {field: [field, *_USUAL.get(field, "").split()] for field in (*table.COLUMNS, *_USUAL)}
# Fields that say one thing in different ways. Whichever `columns=` gives is the only one read.
OUTCOME = ("outcome", "passed", "failed")
ATTEMPT = ("attempt", "retry")
DURATION = ("duration_s", "duration_ms", "duration")
_NAMEABLE = (*table.COLUMNS, "passed", "failed", "retry", "duration_ms", "suite")

Fields = dict[str, list[int]]


def renames(columns: Mapping[str, str]) -> dict[str, str]:
    """`columns=` as the table's name -> the file's, whichever way round it was written."""
    if not isinstance(columns, Mapping) or not all(isinstance(name, str) for name in columns.values()):
        raise InputError('columns: expected a mapping such as {"test": "their name"}')
    if all(name in table.COLUMNS for name in columns):
        return dict(columns)
    names: dict[str, str] = {}
    for key, value in columns.items():
        ours, theirs = (value, key) if value in table.COLUMNS or key not in _NAMEABLE else (key, value)
        if ours not in _NAMEABLE:
            raise InputError(f"columns: neither {key!r} nor {value!r} is one of {', '.join(_NAMEABLE)}")
        if names.setdefault(ours, theirs) != theirs:
            raise InputError(f"columns: both {names[ours]!r} and {theirs!r} are given as {ours!r}")
    return names


def plain(heading: str) -> str:
    """One spelling for `Duration (ms)`, `durationMs` and `DURATION_MS`."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower())
    return "_".join(words) or heading.strip()


def fields(header: Iterable[str], renamed: Mapping[str, str]) -> Fields:
    """The positions of the headings that could be each field, best first."""
    positions: Fields = {}
    for position, heading in enumerate(header):
        positions.setdefault(_key(heading), []).append(position)
    given = {field: positions[_key(name)] for field, name in renamed.items() if _key(name) in positions}
    for field in given:
        positions.pop(_key(renamed[field]), None)
    settled = {field for group in (OUTCOME, ATTEMPT, DURATION) if given.keys() & group for field in group}
    found = {}
    for field, keys in _KEYS.items() if positions else ():
        if field not in settled:
            usual = [position for key in keys for position in positions.get(key, ())]
            own = positions.get(keys[0]) if field in table.COLUMNS else None
            if usual:
                found[field] = own or usual
    return found | given


def likeness(header: Iterable[str], renamed: Mapping[str, str]) -> int:
    """How many of the two required columns are among these headings."""
    found = fields(header, renamed)
    return ("test" in found) + bool(found.keys() & {*OUTCOME, "verdict"})


def same(heading: str, other: str) -> bool:
    return _key(heading) == _key(other)


def _key(heading: str) -> str:
    return plain(heading).removesuffix("_utc").replace("_", "")


_KEYS = {field: list(dict.fromkeys(map(_key, names))) for field, names in _NAMES.items()}
