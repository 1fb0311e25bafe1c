"""Run the real Vitest on recipes copied into an empty project."""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from lxml import etree

from support import PROVIDERS, RECIPES, ROOT, missing, program

TYPESCRIPT = RECIPES / "typescript"
COMMON = ["openai@7.79.0", "@anthropic-ai/sdk@1.25.0", "typescript@7.1.2", "@types/node@22.20.8"]
# Vite 6 lets the older two run on any Node 20.
PINS = {
    "3.2": ["vitest@3.2.7", "vite@6.4.6"],
    "4": ["vitest@4.1.12", "vite@6.4.6"],
    "5.1": ["vitest@5.1.2", "vite@8.4.5"],
}
VERSIONS = [pytest.param(version, marks=[] if version == "4" else pytest.mark.slow) for version in PINS]


@dataclass
class Case:
    """One `<testcase>`: passed, failed or skipped, its failure messages and its draw records."""

    verdict: str
    message: str
    draws: list

    @property
    def steps(self):
        """The records in short: "1.1 error, 1.2 passed" is two attempts at trial 1."""
        return ", ".join(f"{draw['trial']}.{draw['attempt']} {draw['outcome']}" for draw in self.draws)


@dataclass
class Run:
    returncode: int
    output: str
    report: Path
    cases: dict  # by the test's name in the report


class Project:
    """An empty project, plus `copy` (paths under docs/recipes/typescript) side by side in its root."""

    def __init__(self, folder, version, *copy):
        self.folder = folder
        self.modules = _install(version)
        (folder / "package.json").write_text('{"private": true, "type": "module"}')
        # A link per package, so that Vite's caches stay inside this project.
        (folder / "node_modules").mkdir()
        for package in self.modules.glob("[!.]*"):
            (folder / "node_modules" / package.name).symlink_to(package)
        for name in copy:
            shutil.copy(TYPESCRIPT / name, folder)

    def write(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8")

    def run(self, *args, env=None, report="junit.xml"):
        """`vitest run` with these arguments. The default timeout is long, for a loaded machine."""
        report = self.folder / report
        report.unlink(missing_ok=True)
        reporters = ["--reporter=default", "--reporter=junit", f"--outputFile.junit={report}"]
        done = self._node("vitest/vitest.mjs", "run", "--testTimeout=60000", *reporters, *args, env=env)
        assert report.exists(), done.stdout
        cases = {case.get("name"): _case(case) for case in etree.parse(report).iter("testcase")}
        return Run(done.returncode, done.stdout, report, cases)

    def typecheck(self):
        """A strict `tsc --noEmit` of every file in the project, as a CompletedProcess."""
        strict = ["--strict", "--noUncheckedIndexedAccess", "--erasableSyntaxOnly", "--skipLibCheck"]
        target = ["--module", "nodenext", "--target", "es2022", "--types", "node"]
        return self._node("typescript/bin/tsc", "--noEmit", *strict, *target, *self.folder.glob("*.ts"))

    def _node(self, script, *args, env=None):
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(PROVIDERS)}
        return subprocess.run(
            [program("node"), self.modules / script, *args],
            cwd=self.folder,
            env={**inherited, "NO_COLOR": "1", **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=300,
        )


def _case(element):
    failures = [failure.get("message", "") for failure in element.findall("failure")]
    verdict = "failed" if failures else "passed" if element.find("skipped") is None else "skipped"
    records = element.xpath("properties/property[@name='flakebook.draw']/@value")
    return Case(verdict, "\n".join(failures), [json.loads(record) for record in records])


def _install(version):
    """The node_modules folder for this Vitest, installed on first use."""
    node = subprocess.check_output([program("node"), "-p", "process.versions.node"], text=True).strip()
    needed = (22, 12) if version == "5.1" else (20, 0)
    if tuple(map(int, node.split(".")[:2])) < needed:
        missing(f"Vitest {version} needs Node {needed[0]}.{needed[1]} or later, not {node}")
    packages = PINS[version] + COMMON
    digest = hashlib.sha256(" ".join(packages).encode()).hexdigest()[:8]
    home = ROOT / ".cache" / "vitest" / f"{version}-{digest}"
    if not home.exists():
        home.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
            staged = Path(scratch) / "project"
            staged.mkdir()
            (staged / "package.json").write_text('{"private": true}')
            flags = ["--no-audit", "--no-fund", "--no-package-lock", "--ignore-scripts", "--prefer-offline"]
            command = [program("npm"), "install", *flags, *packages]
            done = subprocess.run(command, cwd=staged, capture_output=True, text=True, timeout=600)
            if done.returncode:
                missing(f"npm could not install Vitest {version}: {done.stderr[-500:]}")
            try:
                staged.rename(home)  # atomic, so nobody sees half an install
            except OSError:
                if not home.exists():  # otherwise another process got there first
                    raise
    return home / "node_modules"
