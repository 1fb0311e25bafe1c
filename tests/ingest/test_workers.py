import subprocess
import sys
import zipfile

import pytest

SCRIPT = """
import sys, pandas as pd, flakebook as fb
alone, forked = (fb.load(sys.argv[1], fork=fork) for fork in (False, True))
pd.testing.assert_frame_equal(alone.attempts, forked.attempts)
pd.testing.assert_frame_equal(alone.problems, forked.problems)
print(len(forked.attempts), len(forked.problems))
"""


def test_forked_reading_gives_the_same_history(tmp_path):
    for run in range(80):
        failure = f'<failure message="no {run}"/>' if run % 3 else ""
        text = f'<testsuite name="pytest"><testcase classname="t" name="a">{failure}</testcase></testsuite>'
        (tmp_path / f"{run}.xml").write_text(text[: 40 if run == 7 else None])
    # In a process of its own, since the test runner may have threads.
    done = subprocess.run([sys.executable, "-c", SCRIPT, tmp_path], capture_output=True, text=True)
    assert done.stdout.split() == ["79", "1"], done.stderr


@pytest.mark.slow
def test_an_archive_with_no_suffix_is_not_shared_between_processes(tmp_path):
    cases = "".join(f'<testcase classname="t" name="{number}"/>' for number in range(500))
    with zipfile.ZipFile(tmp_path / "artifact", "w") as archive:
        for run in range(300):
            archive.writestr(f"{run}.xml", f'<testsuite name="pytest">{cases}</testsuite>')
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, tmp_path / "artifact"], capture_output=True, text=True
    )
    assert done.stdout.split() == ["150000", "0"], done.stderr
