"""Recognise a recipe that the project has its own copy of, from a download of any release."""

from types import ModuleType

import pytest

# Names that every release of a recipe defines, and that nothing else is likely to define together.
SIGNS = {
    "k_of_n": ("VoteLost", "NoVerdict", "Vote"),
    "sequential_gate": ("RULE", "RECORD", "gate"),
    "quarantine": ("ListProblems", "MAX_TESTS"),
    "retry_transient": ("RetriesExhausted", "RECORD", "retry"),
    "retry_until": ("NeverArrived", "until"),
    "soft_checks": ("SOFT", "as_reports", "soft"),
    "deadline": ("DeadlineError", "await_within", "deadline"),
    "preflight": ("Preflight", "permanent_cause"),
    "suite_gate": ("FALSE_ALARM", "BASELINE", "allowance"),
    "judging": ("JUDGED", "NoJudgement", "judge_fixture"),
    "record_usage": ("start_usage", "write_usage", "record_usage"),
}
# A conftest.py may import only the hooks or fixtures of a copy. Then the copy is the module that they come from.
HOOKS = {
    "k_of_n": ("pytest_runtest_protocol", "pytest_start_votes"),
    "sequential_gate": ("gate",),
    "quarantine": ("pytest_collection_modifyitems", "pytest_check_quarantine"),
    "retry_transient": ("retry",),
    "retry_until": ("until",),
    "soft_checks": ("pytest_sessionfinish", "pytest_report_soft_checks"),
    "deadline": ("deadline",),
    "preflight": ("pytest_collection_modifyitems", "pytest_configure_preflight"),
    "suite_gate": ("pytest_configure", "pytest_configure_suite_gate"),
    "judging": ("pytest_report_judgements",),
    "record_usage": ("record_usage",),
}


def copied_in(plugin: object) -> set[str]:
    """The recipes that this plugin or conftest.py carries out itself."""
    if not isinstance(plugin, ModuleType) or plugin.__name__.startswith(("pytest_flakebook.", "_pytest.")):
        return set()
    found = set()
    for recipe, hooks in HOOKS.items():
        for hook in filter(None, map(vars(plugin).get, hooks)):
            home = getattr(getattr(hook, "__wrapped__", hook), "__globals__", {})
            if home.get("__package__") != "pytest_flakebook" and all(sign in home for sign in SIGNS[recipe]):
                found.add(recipe)
    return found


def copies(manager: pytest.PytestPluginManager) -> set[str]:
    return {recipe for plugin in manager.get_plugins() for recipe in copied_in(plugin)}
