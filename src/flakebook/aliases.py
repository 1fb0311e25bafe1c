"""Keeps the import paths of earlier releases working. tests/test_released.py holds the table to those releases."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

# Under `flakebook`. An old module gives the places to search, in order, for each of its names and submodules. An old
# name gives its new one, after a colon.
ALIASES = {
    **{name: f"datasets.{name}" for name in ("choice", "samples")},
    **{name: f"display.{name}" for name in ("notebooks", "plaintext", "plots")},
    "show": "display.show display.markup",
    "snippets": "display.snippets display.commands",
    **{name: f"history.{name}" for name in ("database", "table")},
    **{name: f"rerun.{name}" for name in ("bisecting", "comparing", "git")},
    **{
        f"analysis.{name}": f"advice.{name}"
        for name in ("freezing", "plan", "quarantining", "soft_checks", "votes")
    },
    "analysis.allowances": "analysis.tries",
    "analysis.replay": "advice.backtest",
    "analysis.replay:Replay": "advice.backtest:Backtest",
    "analysis.replay:replay": "advice.backtest:backtest",
    "analysis.retrying": "advice.attempts",
    "analysis.spending": "analysis.chance_reds analysis.builds analysis.jobs",
    "analysis.spending:builds": "analysis.builds:outcomes",
    "analysis.unanswered": "analysis.failure_kinds analysis.timeouts",
    "analysis.unanswered:timeouts": "analysis.timeouts:per_test",
    "arithmetic.budget:allowance": "arithmetic.budget:failures_allowed",
    "loading": "ingest.loading ingest ingest.files ingest.runs",
    "readers": "ingest.formats ingest.parsing ingest.tables",
    "readers.limits:Allowance": "ingest.parsing.limits:ExpansionLimit",
    "readers.report": "ingest.parsing.report errors",
    "readers.stored": "ingest.formats.stored history.store",
    "report.sections": "report.released",
    "report.steps:replayed": "report.released:backtested",
    "store": "ingest.collecting history.store",
    "store.merging": "ingest.merging",
    "store.parts": "history.store.parts history.database",
    "studies": "datasets",
    "words": "formatting",
}
_TABLE = {f"flakebook.{old}": [f"flakebook.{new}" for new in news.split()] for old, news in ALIASES.items()}


def _places(module: str) -> list[str]:
    """The modules that now hold what this one held."""
    if module in _TABLE or "." not in module:
        return _TABLE.get(module, [])
    parent, _, leaf = module.rpartition(".")
    packages = [place for place in _places(parent) if hasattr(import_module(place), "__path__")]
    return [f"{place}.{leaf}" for place in packages if find_spec(f"{place}.{leaf}")][:1]


class _Aliased(ModuleType):
    """A module that looks up in the table whatever it lacks."""

    def __getattr__(self, name: str) -> Any:
        module = self.__name__
        if renamed := _TABLE.get(f"{module}:{name}"):
            return resolve_name(renamed[0])
        if name == "__all__" and "__file__" not in vars(self):
            names = [key.partition(":")[2] for key in _TABLE if key.startswith(f"{module}:")]
            return names + [
                each for place in _places(module) for each in dir(import_module(place)) if each[0] != "_"
            ]
        if not name.startswith("__"):
            if _places(f"{module}.{name}"):
                return import_module(f"{module}.{name}")
            for place in map(import_module, _places(module)):
                if name in vars(place):
                    return vars(place)[name]
        raise AttributeError(f"module {module!r} has no attribute {name!r}")


class _Importer:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("flakebook."):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin:
            if any(name in (key.partition(":")[0], key.rpartition(".")[0]) for key in _TABLE):
                spec.loader.create_module = self.create_module  # type: ignore[union-attr, method-assign]
                return spec
            return None
        return ModuleSpec(name, self, is_package=True) if _places(name) else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Aliased(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """An old module has no code of its own."""


sys.modules["flakebook"].__class__ = _Aliased
sys.meta_path.insert(0, _Importer())
