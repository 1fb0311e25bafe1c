"""The entry point. It declares the flags, markers and fixtures, and imports a recipe only when one asks for it."""

import os
from collections.abc import Generator
from types import ModuleType
from typing import Any

import pytest

import pytest_flakebook
from pytest_flakebook.clashes import note_listed_markers, stop_on_clashes
from pytest_flakebook.loop.internals import require_pytest
from pytest_flakebook.releases import misfit

require_pytest()

pytest_plugins = ["pytest_flakebook.loop.reruns"]

GATE_VARIABLE = "FLAKEBOOK_GATE"
GATE = pytest.StashKey[str]()  # where `flakebook gate` listens, if it started this run
MARKERS = {
    "k_of_n": "(k, n, timeout=None, redraws=2, after_failure=False): pass if k of n draws pass",
    "quarantine": "(reason, owner, until, ticket=None): run the test, but do not block",
}
# Each fixture's module has a function of the fixture's name, which makes its value from the request.
FIXTURES = {
    "retry": ("retry_transient", "`retry(call)` calls again after a transient provider error."),
    "until": ("retry_until", "`until(call, accept, wanted=...)` gives the first accepted reply."),
    "gate": ("sequential_gate", "`gate(draw)` calls a function that asserts until the evidence is clear."),
    "soft": ("soft_checks", "`with soft(name):` records a failed assertion without failing the test."),
    "deadline": ("deadline", "`deadline(call, seconds=...)` limits the whole of a call."),
    "judge": ("judging", "`judge(ask, times=3)` requires most of a judge's verdicts to be True."),
    "record_usage": (
        "record_usage",
        "`record_usage(response)` notes the tokens of a call made out of sight.",
    ),
}


def is_on(manager: pytest.PytestPluginManager, recipe: str) -> bool:
    return not manager.is_blocked(f"pytest_flakebook.{recipe}")


def load(config: pytest.Config, recipe: str) -> Any:
    """Start a recipe's hooks, once. Return its module, or None if it is turned off."""
    manager, name = config.pluginmanager, f"pytest_flakebook.{recipe}"
    if is_on(manager, recipe) and not manager.has_plugin(name):
        manager.register(getattr(pytest_flakebook, recipe), name)
    return manager.get_plugin(name)


def lazy_fixture(name: str, recipe: str, about: str) -> ModuleType:
    """A plugin of one fixture, which imports its recipe on first use."""

    def fixture(request: pytest.FixtureRequest) -> Any:
        return getattr(load(request.config, recipe), name)(request)

    fixture.__doc__ = about
    holder = ModuleType(f"pytest_flakebook.{recipe}:fixture")
    vars(holder)[name] = pytest.fixture(name=name)(fixture)
    return holder


def marker_guard(marker: str) -> ModuleType:
    """A plugin of one empty fixture. pytest ignores a marker that it does not know, but stops at a missing fixture."""

    def fixture() -> None:
        """Name it in `usefixtures`, so that the test is an error wherever its marker would do nothing."""

    holder, name = ModuleType(f"pytest_flakebook.{marker}:guard"), f"flakebook_{marker}"
    vars(holder)[name] = pytest.fixture(name=name)(fixture)
    return holder


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    flag = parser.getgroup("flakebook").addoption
    flag("--flakebook-baseline", metavar="FILE", help="judge each test against its record on main")
    flag("--flakebook-thorough", action="store_true", help="with a baseline: do not stop at a first pass")
    flag(
        "--flakebook-watch", action="store_true", help="with no baseline yet: record which tests call a model"
    )
    flag("--flakebook-max-spend", metavar="DOLLARS", help="make no more model calls once they have cost this")
    # Many projects have a `live` marker of their own, so the marker alone must not spend their money.
    about = "make one model call before the tests marked live, and fail once if none can work"
    flag("--flakebook-preflight", action="store_true", help=about)
    parser.addini("flakebook_preflight", about, type="bool", default=False)

    # Now, before any conftest.py, so that a project's own fixture of the same name outranks ours.
    for name, (recipe, about) in FIXTURES.items():
        if is_on(pluginmanager, recipe):
            pluginmanager.register(lazy_fixture(name, recipe, about))
    for marker in MARKERS:
        if is_on(pluginmanager, marker):
            pluginmanager.register(marker_guard(marker))


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    if "--flakebook-baseline" in args:
        from pytest_flakebook.gate.build import refuse_moved_root

        refuse_moved_root(early_config, args)


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, Any, Any]:
    note_listed_markers(config)
    # Out of the environment, so that a test which runs pytest itself is left alone.
    if not (address := os.environ.pop(GATE_VARIABLE, "")):
        return (yield)
    from pytest_flakebook.command import session

    config.stash[GATE] = address
    if session.is_the_base(address):
        session.prepare_the_base(config)
    try:
        return (yield)
    finally:
        os.environ[GATE_VARIABLE] = address


def pytest_configure(config: pytest.Config) -> None:
    for name, usage in MARKERS.items():
        config.addinivalue_line("markers", name + usage)
    config.addinivalue_line("markers", "live: calls a real model, even if the calls cannot be seen")
    option = config.option
    gate = config.stash.setdefault(GATE, getattr(config, "workerinput", {}).get("flakebook_gate", ""))
    if gate or any(config.getoption(name, None) for name in ("xmlpath", "report_log", "flakebook_baseline")):
        from pytest_flakebook.loop.scrubbing import Scrubber

        config.pluginmanager.register(Scrubber(config), "pytest_flakebook.scrubbing")
    if gate:  # it does the work of these two, and of a vote
        from pytest_flakebook.command import session

        session.start(config, gate)
    else:
        if option.flakebook_preflight or config.getini("flakebook_preflight"):
            load(config, "preflight")
        if option.flakebook_baseline is not None or option.flakebook_thorough or option.flakebook_watch:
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


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(
    session: pytest.Session, items: list[pytest.Item]
) -> Generator[None, None, None]:
    collected = list(items)
    yield  # a conftest.py may add markers
    manager = session.config.pluginmanager
    markers = [name for name in MARKERS if is_on(manager, name)]
    fixtures = {name for name, (recipe, _) in FIXTURES.items() if is_on(manager, recipe)}
    if stop_on_clashes(session, collected, markers, fixtures):
        items.clear()
    elif any_marked(collected, "quarantine") and (quarantine := load(session.config, "quarantine")):
        quarantine.check_quarantine_list(session, collected, items)


def pytest_collection_finish(session: pytest.Session) -> None:
    if any_marked(session.items, "k_of_n") and not session.config.stash[GATE]:
        load(session.config, "k_of_n")
    if any("gate" in getattr(item, "fixturenames", ()) for item in session.items):
        from pytest_flakebook.loop.records import watch_calls

        watch_calls(session.config)  # before a fixture can switch a cassette on


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter") -> None:
    # A line and not a warning, which `-W error` would turn into a red build.
    if sentence := misfit():
        terminalreporter.line(f"flakebook: {sentence}", yellow=True)
    reports = [report for group in terminalreporter.stats.values() for report in group]
    if fault := next(filter(None, (getattr(report, "flakebook_fault", "") for report in reports)), ""):
        terminalreporter.line(
            f"flakebook: model calls may have been missed, because the watcher met {fault}", yellow=True
        )
    if any(getattr(report, "user_properties", None) for report in reports):
        from pytest_flakebook.loop.summary import summary_lines

        if lines := summary_lines(reports):
            terminalreporter.section("flakebook")
            for line in lines:
                terminalreporter.line(line)
