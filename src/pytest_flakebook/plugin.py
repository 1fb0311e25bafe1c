"""The entry point. It declares the flags, markers and fixtures, and imports a recipe only when one asks for it.

A recipe that the project has its own copy of is left to that copy.
"""

import sys
from collections.abc import Generator
from importlib import import_module
from inspect import signature
from types import ModuleType
from typing import Any

import pytest

from pytest_flakebook import markers
from pytest_flakebook.copies import copied_in, copies
from pytest_flakebook.internals import require_pytest

require_pytest()

FIXTURES = {
    "retry": ("retry_transient", "`retry(call)` calls again after a transient provider error."),
    "until": ("retry_until", "`until(call, accept, wanted=...)` gives the first accepted reply."),
    "gate": ("sequential_gate", "`gate(draw)` calls a function that asserts until the evidence is clear."),
    "soft": ("soft_checks", "`with soft(name):` records a failed assertion without failing the test."),
    "deadline": ("deadline", "`deadline(call, seconds=...)` limits the whole of a call."),
    "judge": ("judging", "`judge(ask, times=3)` requires most of a judge's verdicts to be True."),
    "record_usage": ("record_usage", "`record_usage(response)` notes its tokens, and returns it."),
}


def load(config: pytest.Config, recipe: str) -> Any:
    """Start a recipe's hooks. Return its module, or None if it is running already, copied or turned off."""
    manager, name = config.pluginmanager, f"pytest_flakebook.{recipe}"
    if manager.has_plugin(name) or manager.is_blocked(name) or recipe in copies(manager):
        return None
    module = import_module(name)
    manager.register(module, name)
    return module


def stand_in(name: str, recipe: str, about: str) -> ModuleType:
    """A plugin of one fixture, which imports the real one on first use."""

    def fixture(request: pytest.FixtureRequest) -> Any:
        if recipe in ("soft_checks", "judging"):
            load(request.config, recipe)
        names = vars(import_module(f"pytest_flakebook.{recipe}"))
        real = (names.get(name) or names[f"{name}_fixture"]).__wrapped__
        return real(request) if signature(real).parameters else real()

    fixture.__doc__ = about
    holder = ModuleType(f"pytest_flakebook.{recipe}:fixture")
    vars(holder)[name] = pytest.fixture(name=name)(fixture)
    return holder


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    flag = parser.getgroup("flakebook").addoption
    flag("--flakebook-baseline", metavar="FILE", help="judge each test against its record on main")
    flag("--flakebook-thorough", action="store_true", help="with a baseline: do not stop at a first pass")
    flag("--flakebook-max-spend", metavar="DOLLARS", help="stop once the recorded calls have cost this much")
    flag(
        "--flakebook-gate-learn", action="store_true", help="add this run to suite-gate.json; or --gate-learn"
    )
    # Many projects have a `live` marker of their own, so the marker alone must not spend their money.
    about = "make one model call before the tests marked live, and fail once if none can work"
    flag("--flakebook-preflight", action="store_true", help=about)
    parser.addini("flakebook_preflight", about, type="bool", default=False)

    # Now, before any conftest.py, so that a project's own fixture of the same name outranks ours.
    copied = copies(pluginmanager)
    for name, (recipe, about) in FIXTURES.items():
        if recipe not in copied and not pluginmanager.is_blocked(f"pytest_flakebook.{recipe}"):
            pluginmanager.register(stand_in(name, recipe, about))


def pytest_plugin_registered(plugin: object, manager: pytest.PytestPluginManager) -> None:
    """pytest may meet a conftest.py only while collecting."""
    for recipe in copied_in(plugin):
        for name, ours in manager.list_name_plugin():
            if ours and name.partition(":")[0] == f"pytest_flakebook.{recipe}":
                manager.unregister(ours)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, args: list[str]
) -> Generator[None, None, None]:
    """Declaring --gate-learn would clash with a copy's, so it is translated where there is no copy."""
    if "--flakebook-baseline" in args:
        from pytest_flakebook.rootdir import refuse_moved_root

        refuse_moved_root(early_config, args)
    yield
    if "--gate-learn" in args and "suite_gate" not in copies(early_config.pluginmanager):
        args[:] = ["--flakebook-gate-learn" if arg == "--gate-learn" else arg for arg in args]


def pytest_configure(config: pytest.Config) -> None:
    for usage in (markers.VOTE_USAGE, markers.QUARANTINE_USAGE, markers.SUITE_GATE_USAGE, markers.LIVE_USAGE):
        config.addinivalue_line("markers", usage)
    option = config.option
    # A conftest.py that names another file has imported the recipe to do so.
    learnt = (config.rootpath / "suite-gate.json").exists() or "pytest_flakebook.suite_gate" in sys.modules
    if option.flakebook_gate_learn or learnt:
        load(config, "suite_gate")
    if option.flakebook_preflight or config.getini("flakebook_preflight"):
        load(config, "preflight")
    if option.flakebook_baseline is not None or option.flakebook_thorough:
        load(config, "baseline")
    if option.flakebook_max_spend is not None:
        load(config, "spend_cap")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config: pytest.Config) -> None:
    """xdist's controller collects no tests, but it reports on them."""
    load(config, "quarantine")
    load(config, "soft_checks")
    load(config, "judging")


def any_marked(items: list[pytest.Item], marker: str) -> bool:
    return any(item.get_closest_marker(marker) for item in items)


# pytest does not call a hook that is registered while that same hook runs, so these two pass the call on.
@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(
    session: pytest.Session, items: list[pytest.Item]
) -> Generator[None, None, None]:
    collected = list(items)
    yield  # a conftest.py may add markers
    if any_marked(collected, "quarantine") and (quarantine := load(session.config, "quarantine")):
        quarantine.check_quarantine_list(session, collected, items)


def pytest_collection_finish(session: pytest.Session) -> None:
    if any_marked(session.items, "k_of_n") and (votes := load(session.config, "k_of_n")):
        votes.pytest_start_votes(session)


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter") -> None:
    reports = [report for group in terminalreporter.stats.values() for report in group]
    if any(getattr(report, "user_properties", None) for report in reports):
        from pytest_flakebook.summary import summary_lines

        if lines := summary_lines(reports):
            terminalreporter.section("flakebook")
            for line in lines:
                terminalreporter.line(line)
