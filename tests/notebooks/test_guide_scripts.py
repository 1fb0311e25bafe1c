"""A guide's script about a history runs as it is pasted, with nothing from the blocks before it."""

import re

import pytest
from support import guides
from support.histories import written

READS_A_HISTORY = re.compile(r"^```python.*\n((?:(?!```).*\n)*?.*\bfb\.(?:.*\n)*?)```", re.MULTILINE)


@pytest.mark.parametrize("name", ["dashboard", "grouping"])
def test_each_script_prints_its_answer(name, tmp_path, monkeypatch, capsys):
    (tmp_path / "reports").mkdir()
    written({"test_mine": "P P FP " * 10}).attempts.to_csv(tmp_path / "reports" / "runs.csv", index=False)
    monkeypatch.chdir(tmp_path)
    scripts = READS_A_HISTORY.findall(guides.GUIDES[name].read_text(encoding="utf-8"))
    assert scripts
    for script in scripts:
        exec(script, {})
        assert "test_mine" in capsys.readouterr().out
