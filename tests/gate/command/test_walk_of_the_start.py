"""The ten-minute page and the CI recipe, by their own blocks. tests/site/test_pages.py walks the page with pytest."""

import os
import re
import subprocess
import sys
import textwrap
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import pytest
import yaml
from support import RECIPES, ROOT, guides, program
from support.node import npm_archive
from support.provider import Loopback
from support.repository import ISOLATED

START = (ROOT / "docs/start.md").read_text()
BLOCK = re.compile(r'(?m)^( *)```(\w+)(?: title="(.*)")?\n((?s:.*?))^ *```$')
WHO = {f"GIT_{role}_{part}": "desk" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
SPOIL = "sed -i.old s/0.95/0/ practice.test.js"


def blocks_in(text):
    """Each one's language, title and text, with the files that it includes."""
    return [
        (language, title, guides.INCLUDE.sub(lambda name: guides.recipe(name[1]), textwrap.dedent(code)))
        for _, language, title, code in BLOCK.findall(text)
    ]


def tabs_named(name, page):
    return "".join(re.findall(rf'(?m)^=== "{name}"\n((?:\n| .*\n)*)', page))


def pasted(script, folder):
    """Into one shell, where flakebook is installed."""
    left_out = ("PYTEST_", "GITHUB_", "CI_", "FLAKEBOOK_", "PYTHON")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(left_out)}
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    npm = {"npm_config_prefer_offline": "true", "npm_config_audit": "false", "no_proxy": "127.0.0.1"}
    folder.mkdir()
    done = subprocess.run(
        [program("bash"), "-ec", "\n".join(script)],
        cwd=folder,
        env=inherited | ISOLATED | WHO | npm | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def saved(name, text):
    return f"cat > {name} <<'END'\n{text}\nEND"


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["Vitest", "Jest"])
def test_from_an_empty_folder_to_a_green_and_then_a_red(runner, tmp_path):
    program("npm")
    (tmp_path / "wheels").mkdir()
    (tmp_path / "wheels/flakebook.tgz").write_bytes(npm_archive())
    blocks = blocks_in(tabs_named(runner, START))
    script = [text if language == "sh" else saved(title, text) for language, title, text in blocks]
    script += [SPOIL, f"{script[-1].splitlines()[-1]} || echo exit $?"]
    with Loopback(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as site:
        address = f"http://127.0.0.1:{site.server_port}"
        output = pasted([line.replace("SITE-URL", address) for line in script], tmp_path / "desk")
    assert re.findall(r"(?m)^flakebook gate\n(\w+)", output) == ["GREEN", "GREEN", "RED"], output
    assert "This is main" in output and "this change made it worse" in output and output.endswith("exit 1\n")


@pytest.mark.slow
def test_another_runner_gets_to_a_green_and_then_a_red(tmp_path):
    program("node")
    function, on_main, on_branch = (text for *_, text in blocks_in(START.partition("\n## With another")[2]))
    test = 'require("node:test")("labels", () => require("node:assert").ok(0.95));'
    start = "git init -b main && git add . && git commit -m Start"
    verdict = [on_branch, "echo exit $code"]
    script = [saved("practice.test.js", test), start, function, on_main, "git switch -c change"]
    output = pasted([*script, *verdict, SPOIL, *verdict], tmp_path / "desk")
    assert re.findall(r"(?m)^exit (\d)", output) == ["0", "1"], output


@pytest.mark.parametrize("runner", ["Vitest", "Jest"])
def test_the_changes_to_the_ci_files_apply(runner):
    blocks = blocks_in(guides.GUIDES["gate"].read_text().partition("The changes for Vitest or Jest")[2])
    (command,) = [text.strip() for _, title, text in blocks if title == runner]
    diffs = [(name, text) for language, name, text in blocks if language == "diff"]
    assert len(diffs) == 2 and command.startswith(f"npx {runner.lower()}")
    for name, diff in diffs:
        text = next(RECIPES.glob(f"*/{name}")).read_text()
        for old, new in re.findall(r"(?m)^-(.*\n)((?:\+.*\n)+)", diff):
            assert text.count(old) == 1
            text = text.replace(old, re.sub(r"(?m)^\+", "", new))
        text, lines = re.subn(r"(?m)^( +)pytest .*", rf"\1{command}", text)
        assert lines == 1 and command in str(yaml.safe_load(text)) and "npm ci" in text


def test_no_command_to_paste_has_a_comment():
    """At zsh's prompt `#` starts no comment, so its words would become the command's arguments."""
    for path in (ROOT / "docs").rglob("*.md"):
        scripts = [text for language, _, text in blocks_in(path.read_text()) if language == "sh"]
        assert not [text for text in scripts if re.search(r"(?m)(^|\s)#", text)], path
