from pathlib import Path

import pytest
from nbformat.v4 import new_code_cell, new_notebook

import flakebook as fb
from flakebook.display import notebooks


def test_a_path_beats_the_variable_which_beats_the_sample(tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"test,outcome\n{name},passed\n")
    monkeypatch.delenv("FLAKEBOOK_HISTORY", raising=False)
    assert fb.choose().simulated
    monkeypatch.setenv("FLAKEBOOK_HISTORY", str(tmp_path / "a.csv"))
    assert list(fb.choose().attempts["test"]) == ["a"]
    assert list(fb.choose(tmp_path / "b.csv").attempts["test"]) == ["b"]


@pytest.mark.slow
def test_a_stored_history_opens_and_answers_sql_in_a_kernel():
    store = Path(__file__).parents[1] / "history" / "format-1"
    code = f"import flakebook as fb\nlen(fb.choose({str(store)!r}).sql('from attempts'))"
    notebook = new_notebook(cells=[new_code_cell(code)])
    notebooks.execute(notebook)
    assert notebook.cells[0].outputs[-1].data["text/plain"] == "3"
