"""The entry point. It loads each recipe, and leaves out any that the project has its own copy of."""

from collections.abc import Generator
from importlib import import_module
from importlib.util import find_spec

import pytest

from pytest_flakebook.copies import SIGNS, copied_in
from pytest_flakebook.internals import require_pytest

require_pytest()


def copies(manager: pytest.PytestPluginManager) -> set[str]:
    return {recipe for plugin in manager.get_plugins() for recipe in copied_in(plugin)}


def load(manager: pytest.PytestPluginManager, module: str) -> None:
    name = f"pytest_flakebook.{module}"
    if not manager.has_plugin(name):
        manager.register(import_module(name), name)


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    # Many projects have a `live` marker of their own, so the marker alone must not spend their money.
    about = "make one model call before the tests marked live, and fail once if none can work"
    parser.getgroup("flakebook").addoption("--flakebook-preflight", action="store_true", help=about)
    parser.addini("flakebook_preflight", about, type="bool", default=False)
    # Loaded now, before any conftest.py, so that a project's own fixture of the same name outranks ours.
    left_out = copies(pluginmanager) | {"preflight"}
    for recipe in SIGNS:
        if recipe not in left_out:
            load(pluginmanager, recipe)
    if find_spec("pytest_flakebook.baseline"):
        load(pluginmanager, "baseline")


def pytest_plugin_registered(plugin: object, manager: pytest.PytestPluginManager) -> None:
    for recipe in copied_in(plugin):
        for name, ours in manager.list_name_plugin():
            if ours and name.partition(":")[0] == f"pytest_flakebook.{recipe}":
                manager.unregister(ours)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, args: list[str]
) -> Generator[None, None, None]:
    yield
    if "--gate-learn" in args and "suite_gate" not in copies(early_config.pluginmanager):
        args[args.index("--gate-learn")] = "--flakebook-gate-learn"


def pytest_configure(config: pytest.Config) -> None:
    asked = config.getoption("flakebook_preflight") or config.getini("flakebook_preflight")
    if asked and "preflight" not in copies(config.pluginmanager):
        load(config.pluginmanager, "preflight")


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter") -> None:
    from pytest_flakebook.summary import summary_lines

    if lines := summary_lines([report for group in terminalreporter.stats.values() for report in group]):
        terminalreporter.section("flakebook")
        for line in lines:
            terminalreporter.line(line)
