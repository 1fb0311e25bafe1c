"""The freezing guide's own commands, in an empty project that has only what the guide says to install."""

import re
import shlex

import pytest
from support.guides import GUIDES
from support.project import Project
from support.provider import Provider


@pytest.mark.slow
def test_only_the_capture_and_the_live_test_call_the_model(tmp_path):
    project = Project(tmp_path).install().paste("owned_answers", "owned_answers.py")
    project.paste("examples/test_owned", "test_triage.py")
    commands = re.findall(r"^(?:ANSWERS=(\w+) )?pytest (.*)", GUIDES["freezing"].read_text(), re.MULTILINE)
    calls = []
    for mode, arguments in commands:
        with Provider(["billing"]) as provider:
            env = provider.env | ({"ANSWERS": mode} if mode else {})
            result = project.run(*shlex.split(arguments, comments=True), env=env)
        assert result.code == 0, result.output
        calls.append(len(provider.requests))
    assert calls == [1, 0, 0, 13]
