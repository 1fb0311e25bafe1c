"""For programs written against release 0a3d9b4, which `aliases` sends here. Nothing else uses these."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flakebook.history import History
from flakebook.report import findings
from flakebook.report.page import Page


@dataclass
class Section:
    name: str
    title: str
    place: int
    imports: Any
    cells: list[Any]
    html: str = ""
    error: str = ""


def find() -> list[Section]:
    titles = [pair for names in findings.TITLES.values() for pair in names.items()]
    return [Section(name, title, place, None, []) for place, (name, title) in enumerate(titles)]


def run(history: History, on_progress: Callable[[str, float], None]) -> list[Section]:
    found = enumerate(Page(history).every_finding(on_progress))
    return [Section(each.name, each.title, place, None, [], each.html, each.error) for place, each in found]


def handed_over(path: str) -> History:
    history: History = pickle.loads(Path(path).read_bytes())
    return history


def backtested(history: History) -> str:
    return Page(history).part("backtest")
