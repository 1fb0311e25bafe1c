"""From an empty folder, by the guide's own blocks alone: real git, pytest and SDK, and a provider that counts calls."""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from support import PROVIDERS, ROOT, guides, program
from support.gated import APP, CLIENT, GREEN, KEY, RED, TESTS
from support.provider import Provider
from support.repository import ISOLATED, Repo

BLOCK = re.compile(r'^```(?:\{ \.)?(\w+)(?: title="(.*)")?.*\n((?s:.*?))^```$', re.MULTILINE)
ON_LOOPBACK = re.compile(r"Replies from 127.0.0.1.*\n")  # a reader's provider is elsewhere
COMMIT = re.compile(r"\b[\da-f]{10}\b")
WHO = {f"GIT_{role}_{part}": "desk" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


def scripted_model():
    """It counts each prompt's calls apart, so the order in which the two sides are drawn does not matter."""
    asked = Counter()

    def answer(body):
        asked[prompt := body["input"]] += 1
        if prompt.startswith("Say only"):
            return "Billing." if asked[prompt] % 3 == 0 else "billing"
        return "billing" if asked[prompt] % 4 == 0 else "This is billing."

    return answer


def shell(script, folder, provider):
    left_out = ("PYTEST_", "GITHUB_", "CI_", "FLAKEBOOK_", "PYTHON", *PROVIDERS)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(left_out)}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = inherited | ISOLATED | WHO | provider.env | {"OPENAI_API_KEY": KEY, "PATH": path}
    return subprocess.run(
        [program("bash"), "-ec", script], cwd=folder, env=env, capture_output=True, text=True
    )


@pytest.mark.slow
def test_main_a_refactor_a_parser_bug_and_a_worse_prompt(tmp_path):
    walk = guides.GUIDES["gate"].read_text().partition("\n## Try it on your machine")[2].partition("\n## ")[0]
    blocks = BLOCK.findall(walk)[2:]  # tests/site/test_pages.py runs the two install lines
    shown, printed, codes, calls = [], [], [], []
    with Provider([scripted_model()]) as provider:
        for language, title, text in blocks:
            if language == "python":
                (tmp_path / title).write_text(guides.recipe(guides.INCLUDE.search(text)[1]))
            elif language == "diff":
                (old, new), code = (line[1:] for line in text.splitlines()), (tmp_path / title).read_text()
                assert old in code
                (tmp_path / title).write_text(code.replace(old, new))
            elif language == "sh":
                provider.requests.clear()
                done = shell(text, tmp_path, provider)
                assert not done.returncode or "\nflakebook gate\n" in done.stdout, done.stdout + done.stderr
            else:
                shown.append(text)
                printed.append(ON_LOOPBACK.sub("", done.stdout.rpartition("\nflakebook gate\n")[2]))
                codes.append(done.returncode)
                calls.append(len(provider.requests))
    print(*printed, sep="\n")  # to paste into the guide, if the wording has changed
    assert [COMMIT.sub("", text) for text in shown] == [COMMIT.sub("", text) for text in printed]
    assert codes == [GREEN, GREEN, RED, RED]
    assert calls == [int(re.search(r"Model calls: (\d+) live", text)[1]) for text in shown]
    assert calls[1:3] == [1, 0]


@pytest.mark.slow
def test_the_baseline_pages_commands(tmp_path):
    repo, page = Repo(tmp_path / "desk"), (ROOT / "docs/reference/baseline.md").read_text()
    blocks = {title: text for _, title, text in BLOCK.findall(page)}
    repo.commit("Start", {"test_app.py": TESTS, "app.py": APP, "client.py": CLIENT})
    script = blocks["On main"].replace("seq 20", "seq 2") + blocks["Baseline"] + blocks["On your branch"]
    with Provider(["billing"]) as provider:
        done = shell(script, repo.root, provider)
    assert done.returncode == 0 and "GREEN" in done.stdout, done.stdout + done.stderr
