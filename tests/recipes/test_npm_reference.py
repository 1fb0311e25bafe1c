"""The examples on the npm package's reference page run as they are, in an empty project."""

import re

import pytest
from support import ROOT, jest, vitest

PAGE = (ROOT / "docs/reference/typescript.md").read_text(encoding="utf-8")
BLOCKS = dict(re.findall(r'^```\w+ title="(.+?)"\n(.*?)^```', PAGE, re.MULTILINE | re.DOTALL))
# The reader's own code, whose second reply is wrong.
ASK = 'let calls = 0;\nconst ask = async () => (++calls === 2 ? "shipping" : "billing");\n'


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runner", "version", "name", "export"),
    [
        (vitest, "4", "triage.test.ts", "export { ask };"),
        (jest, "30", "triage.test.js", "module.exports = { ask };"),
    ],
    ids=["Vitest", "Jest"],
)
def test_the_example_wins_its_vote(tmp_path, runner, version, name, export):
    project = runner.Project(tmp_path, version)
    project.write("triage.js", ASK + export)
    project.write(name, BLOCKS[name].replace("IN-THREE-WEEKS", "9999-12-31"))
    case = project.run().cases["refund is billing"]
    assert (case.verdict, case.steps) == ("passed", "1.1 passed, 2.1 failed, 3.1 passed, 4.1 passed")
