"""What the site's executed notebooks show."""

import os
import re
from pathlib import Path

import nbformat
import notebook_runs
import pandas as pd
import pytest
import slow_work
from support import ROOT

from flakebook.display import notebooks

# How pandas, numpy and Python print a table or a list with nothing in it.
EMPTY = re.compile(r"^(Empty DataFrame$|\w*(Series|Index|array)\(\[\]|(\[\]|\{\})\Z)", re.MULTILINE)


def executed(name):
    """The page's download: from the site that FLAKEBOOK_SITE names, or else made as the site's build makes it."""
    if built := os.environ.get("FLAKEBOOK_SITE"):
        return nbformat.read(Path(built, "notebooks", name, f"{name}.ipynb"), as_version=4)
    notebook_runs.start([notebooks.sources()[name]], ROOT)
    slow_work.finish()
    return nbformat.read(notebook_runs.executed(name, ROOT), as_version=4)


@pytest.mark.slow
@pytest.mark.parametrize("name", notebooks.sources())
def test_no_notebook_shows_an_empty_table(name):
    shown = [
        (cell.source, output.get("text") or output.get("data", {}).get("text/plain", ""))
        for cell in executed(name).cells
        for output in cell.get("outputs", [])
    ]
    assert shown
    assert [code for code, text in shown if EMPTY.search(text)] == []


def test_an_empty_table_would_be_found():
    rows = pd.DataFrame({"test": ["a"], "rate": [0.5]})
    for table in (rows, rows.rate, rows.rate.to_numpy(), list(rows.test)):
        assert EMPTY.search(repr(table[:0])) and not EMPTY.search(repr(table))
