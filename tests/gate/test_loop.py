"""The gate's CI recipes, step by step: real git, pytest and `flakebook gate`, against a provider on loopback.

Only the services are stood in for: their events, checkouts, caches, artifacts and APIs.
"""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from itertools import count
from pathlib import Path

import pytest
import yaml
from support import RECIPES, program
from support.gated import BAD_INPUT, COULD_NOT_TELL, GREEN, KEY, RED, Desk, Gated
from support.provider import MODEL, Loopback, Provider
from support.repository import ISOLATED

import flakebook as fb

pytestmark = pytest.mark.slow

DEFAULT = "develop"  # a name that the gate would not guess
NOTES = {"README.md": "Innocent"}
GH = """#!/usr/bin/env bash
case "$*" in
  "run download 7 --name "*) cp -r "$API/$5" "$7" ;;
  */actions/runs/7) cat "$API/run" ;;
  *pulls\\?*) cat "$API/pulls" ;;
  *--paginate*/issues/12/comments) cat "$API/comments" ;;
  *--method*body=@comment.md) echo "$3 $4" >> "$API/sent"; cat comment.md >> "$API/sent" ;;
  *) exit 1 ;;
esac
"""


def recipe(name):
    return yaml.safe_load((RECIPES / name).read_text())


def evaluate(expression, context):
    """As much of GitHub's expressions as the recipes use. What the context lacks is empty."""

    def translate(found):
        words = {"&&": "and", "||": "or", "always()": "True", "format": "str.format"}
        return found[0] if found[0][0] == "'" else words.get(found[0], repr(context.get(found[0], "")))

    return eval(re.sub(r"'[^']*'|&&|\|\||always\(\)|[a-z][\w.]*", translate, expression))


def fill(values, context):
    def text(found):
        value = evaluate(found[1], context)
        return str(value).lower() if isinstance(value, bool) else str(value)

    return {name: re.sub(r"\$\{\{ (.*?) \}\}", text, str(value)) for name, value in values.items()}


class Team:
    """A repository, its model, and a place to run jobs."""

    def __init__(self, folder, provider):
        program("jq")
        self.folder, self.provider, self.ids = folder, provider, count(1)
        self.desk = Desk(folder / "origin", provider)
        self.desk.rates["Never"] = 0
        self.desk.git("branch", "-m", DEFAULT)
        self.env = ISOLATED | {
            "PATH": os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]]),
            "HOME": str(folder),
            "OPENAI_BASE_URL": provider.env["OPENAI_BASE_URL"],
            "PYTEST_ADDOPTS": "-p pytest_flakebook.plugin --tb=line",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }

    def app_with(self, old, new):
        return {"app.py": (self.desk.root / "app.py").read_text().replace(old, new)}

    def branch(self, files, name="change", start=DEFAULT):
        self.desk.git("switch", "-C", name, start)
        self.desk.commit("A change", files)
        self.desk.git("switch", DEFAULT)
        return name

    def checkout(self, ref, depth):
        """Both services leave HEAD detached, and set no origin/HEAD."""
        clone = self.folder / f"job-{next(self.ids)}"
        wanted = f"--depth={depth} origin {ref}" if depth else "origin"
        script = f"""git init -q {clone}; cd {clone}; git remote add origin {self.desk.root.as_uri()}
            git -c remote.origin.followRemoteHEAD=never fetch -q {wanted}; git checkout -q --detach origin/{ref}"""
        self.shell(script, self.folder).gave(0)
        return clone

    def shell(self, script, cwd, env=()):
        command, before = [program("bash"), "-eo", "pipefail", "-c", script], len(self.provider.requests)
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(command, cwd=cwd, env=self.env | dict(env), check=False, **options)
        return Gated(done.returncode, done.stdout, done.stdout, len(self.provider.requests) - before)


@pytest.fixture
def team(tmp_path):
    with Provider(["billing"]) as provider:
        yield Team(tmp_path, provider)


class GitHub:
    def __init__(self, team):
        self.team, self.caches, self.artifacts, self.reports = team, {}, {}, []

    def run(self, event, branch=DEFAULT, *, target=DEFAULT, source="Actions", key=KEY):
        """The job's last command, with the job's summary. None if the job is skipped."""
        team, job = self.team, recipe("github/gate.yml")["jobs"]["gate"]
        temp = team.folder / f"temp-{next(team.ids)}"
        temp.mkdir()
        (summary := temp / "summary").touch()
        context = {
            "github.event_name": event,
            "github.ref": "refs/pull/12/merge" if event == "pull_request" else f"refs/heads/{branch}",
            "github.run_id": next(team.ids),
            "github.run_attempt": 1,
            "github.secret_source": source,
            "github.event.repository.default_branch": DEFAULT,
            "github.event.number": 12 if event == "pull_request" else "",
            "github.event.merge_group.base_ref": f"refs/heads/{target}" if event == "merge_group" else "",
            "secrets.OPENAI_API_KEY": key if source == "Actions" else "",
            "vars.MODEL": "" if source == "None" else MODEL,
            "runner.temp": str(temp),
        }
        assert (fill({"": job["name"]}, context)[""] == "gate") == (event != "push")
        if not evaluate(job["if"], context):
            return None
        env = fill(job["env"], context)
        context |= {f"env.{name}": value for name, value in env.items()}
        env |= {"RUNNER_TEMP": str(temp), "GITHUB_STEP_SUMMARY": str(summary)}
        env |= {"GITHUB_RUN_ID": str(context["github.run_id"]), "GITHUB_RUN_ATTEMPT": "1"}
        env |= {"GITHUB_SHA": team.desk.git("rev-parse", branch), "GITHUB_REF_NAME": branch}
        env["GITHUB_BASE_REF"] = target if event == "pull_request" else ""
        done = None
        for step in job["steps"]:
            condition, action = step.get("if", "True"), step.get("uses", "").partition("@")[0]
            if (done and done.code and "always()" not in condition) or (
                "if" in step and not evaluate(condition, context)
            ):
                continue
            given = fill(step.get("with", {}), context)
            if action == "actions/checkout":
                clone = team.checkout(branch, int(given["fetch-depth"]))
            elif action == "actions/cache/restore":
                for name in [name for name in self.caches if name.startswith(given["restore-keys"])][-1:]:
                    shutil.copytree(self.caches[name], clone / given["path"])
            elif action == "actions/cache/save":
                self.caches.setdefault(given["key"], clone / given["path"])
            elif action == "actions/upload-artifact":
                self.artifacts[given["name"]] = Path(given["path"])
                self.reports += [Path(given["path"])] * given["name"].startswith("reports-")
            elif not step.get("run", "pip").startswith("pip"):
                done = team.shell(step["run"], clone, env | fill(step["env"], context))
        done.summary = summary.read_text()
        return done

    def pull(self, files, target=DEFAULT, **how):
        return self.run("pull_request", self.team.branch(files, start=target), target=target, **how)


def test_github_judges_pull_requests_by_what_main_saved(team):
    hub = GitHub(team)
    hub.pull(NOTES).gave(GREEN, "### flakebook gate: GREEN", "no record of main")
    assert hub.run("push", "change") is None and not hub.caches
    hub.run("push").gave(GREEN, "This is main", "started a new one")
    assert "started a new one" not in hub.run("schedule").gave(GREEN, "This is main").summary

    hub.pull(NOTES).gave(GREEN, "1 replayed", f"on {DEFAULT}", calls=1)
    hub.pull(team.app_with('.strip("`")', "")).gave(RED, "### flakebook gate: RED", "test_refund")
    assert "gate: RED" in hub.artifacts["verdict-12-1"].read_text()

    for source in ("None", "Dependabot"):
        hub.pull(NOTES, source=source).gave(GREEN, "1 replayed", "no key", calls=0)
    hub.pull(team.app_with("Label", "Sort"), source="None").gave(COULD_NOT_TELL, "no key", calls=0)
    mistyped = hub.pull(NOTES, key="")
    assert mistyped.code and "no secret of this name" in mistyped.output
    assert len(hub.caches) == 2


def test_github_compares_with_the_branch_that_is_targeted_and_saves_a_red_main(team):
    hub = GitHub(team)
    hub.run("push").gave(GREEN)
    release = team.branch(team.app_with("Label", "Sort"), "release/1")
    base = team.desk.git("rev-parse", release)[:10]
    hub.pull(NOTES, release).gave(GREEN, f"its base is {base} on {release}")

    broken = team.app_with("Label", "Never label")
    queued = team.branch(NOTES, "gh-readonly-queue/2", team.branch(broken, "gh-readonly-queue/1", release))
    hub.run("merge_group", queued, target=release).gave(RED, f"its base is {base} on {release}")
    assert len(hub.caches) == 1

    team.desk.commit("Merged anyway", broken)
    hub.run("push").gave(RED, "This is main")
    assert len(hub.caches) == 2
    hub.pull({"flakebook.toml": "mistyped = 1"}).gave(BAD_INPUT, "NO VERDICT")


def test_github_uploads_a_history_of_mains_live_draws_and_nothing_else(team):
    hub = GitHub(team)
    calls = hub.run("push").gave(GREEN).calls + hub.run("schedule").gave(GREEN).calls
    hub.pull(NOTES).gave(GREEN, "1 replayed")
    team.desk.commit("Merged anyway", team.app_with("Label", "Never label"))
    failures = hub.run("push").gave(RED).calls

    for number, folder in enumerate(hub.reports):  # as fetch-reports.sh leaves them
        shutil.make_archive(team.folder / f"fetched/{number}/artifact", "zip", folder)
    team.shell("flakebook collect fetched --no-messages --into history", team.folder).gave(0)
    history = fb.load(team.folder / "history", quiet=True)
    rate = fb.flake_rate(history).set_index("test").loc["test_app::test_refund"]
    assert (rate["runs"], rate["trials"], rate["failures"]) == (3, calls + failures, failures)
    rows = history.attempts
    assert set(rows[["job", "branch", "model"]].itertuples(index=False)) == {("gate", DEFAULT, MODEL)}
    assert rows["commit"].nunique() == 2


def test_the_comment_names_its_commit_and_outlives_no_rerun_or_crash(team):
    job, api = recipe("github/gate-comment.yml")["jobs"]["comment"], team.folder
    (step,) = job["steps"]  # so nothing is checked out
    event = {"id": 7, "head_sha": "abc123", "head_repository.id": 2}
    env = fill(step["env"], {f"github.event.workflow_run.{name}": value for name, value in event.items()})
    heads = {11: ("other", 2), 12: ("abc123", 2), 13: ("abc123", 9)}
    pulls = [{"number": n, "head": {"sha": sha, "repo": {"id": repo}}} for n, (sha, repo) in heads.items()]
    (api / "pulls").write_text(json.dumps(pulls))
    (api / "gh").write_text(GH)
    (api / "gh").chmod(0o755)
    (api / "verdict-12-1").mkdir()

    def post(attempt, conclusion, verdict="", authors=()):
        run = {"run_attempt": attempt, "conclusion": conclusion, "html_url": "https://github.invalid/7"}
        comments = [{"id": n, "user": {"login": by}, "body": "<!-- flakebook -->"} for n, by in authors]
        for name, text in {"run": json.dumps(run), "comments": json.dumps(comments), "sent": ""}.items():
            (api / name).write_text(text)
        (api / "verdict-12-1/verdict.md").write_text(verdict)
        (folder := api / f"job-{next(team.ids)}").mkdir()
        team.shell(step["run"], folder, env | {"API": str(api)}).gave(0)
        return (api / "sent").read_text().split("\n")

    green = "### flakebook gate: GREEN\n\n```text\nTests: 1 replayed\n```\n"
    request, mark, headline, *rest = post(1, "success", green)
    assert (request, mark) == ("POST repos/{owner}/{repo}/issues/12/comments", "<!-- flakebook -->")
    assert headline.startswith("**Gate: success** for abc123") and "    Tests: 1 replayed" in rest

    _, _, headline, *rest = post(1, "failure", green + "@team\r# Big <img src=x>\n" + "long\n" * 20_000)
    assert headline.startswith("**Gate: failure**") and len("\n".join(rest)) < 65_000
    assert rest[0] == "" and all(line.startswith("    ") for line in rest if line.strip())

    for attempt, conclusion in ((1, None), (2, None), (2, "failure"), (2, "cancelled")):
        request, _, headline, _ = post(
            attempt, conclusion, green, [(5, "someone"), (6, "github-actions[bot]")]
        )
        assert request == "PATCH repos/{owner}/{repo}/issues/comments/6"
        assert headline.startswith("**Gate: no verdict** for abc123")


@dataclass
class Pipeline:
    source: str
    job: str
    archive: bytes


class GitLabApi(BaseHTTPRequestHandler):
    """Project 1's pipelines, each with one job of the same number. All come from a branch with main's name."""

    def do_GET(self):
        answers = {"pipelines": []}
        for number, pipeline in enumerate(self.server.pipelines):
            job = {"id": number, "name": pipeline.job, "tag": False}
            job |= {"artifacts_file": {"filename": "artifacts.zip"}} if pipeline.archive else {}
            answers["pipelines"].insert(0, {"id": number, "source": pipeline.source})
            answers |= {f"pipelines/{number}/jobs": [job], f"jobs/{number}/artifacts": pipeline.archive}
        answer = answers.get(self.path.partition("?")[0].removeprefix("/projects/1/"))
        allowed = "made-up" in (self.headers["JOB-TOKEN"], self.headers["PRIVATE-TOKEN"])
        self.send_response(200 if allowed and answer is not None else 404)
        self.end_headers()
        self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    def log_message(self, *args):
        pass


def zipped(folder, paths):
    files = [file for path in paths for file in [folder / path, *(folder / path).glob("*")] if file.is_file()]
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for file in files:
            archive.write(file, file.relative_to(folder))
    return buffer.getvalue() if files else b""


def test_gitlab_judges_merge_requests_by_mains_artifact_even_from_a_red_pipeline(team):
    program("curl")
    config, variables = recipe("gitlab/gate-gitlab-ci.yml"), {"OPENAI_API_KEY": KEY, "MODEL": MODEL}

    def pipeline(source, name, ref, env):
        job, clone = config[".gate"] | config[name], team.checkout(ref, 20)
        given = {"CI_PROJECT_ID": "1", "CI_DEFAULT_BRANCH": DEFAULT, "CI_JOB_TOKEN": "made-up"}
        given |= {"CI_COMMIT_SHA": team.desk.git("rev-parse", ref), "CI_COMMIT_REF_NAME": ref}
        given["CI_API_V4_URL"] = f"http://127.0.0.1:{server.server_port}"
        done = team.shell("\n".join(job["script"]), clone, given | job["variables"] | env)
        assert job["artifacts"]["when"] == "always"
        server.pipelines.append(Pipeline(source, name, zipped(clone, job["artifacts"]["paths"])))
        return done

    def main(**env):
        return pipeline("push", "gate-main", DEFAULT, variables | env)

    def request(branch, env=variables):
        given = {"PROJECT_ID": "1", "TARGET_BRANCH_NAME": DEFAULT}
        given["DIFF_BASE_SHA"] = team.desk.git("merge-base", DEFAULT, branch)
        given = {f"CI_MERGE_REQUEST_{name}": value for name, value in given.items()}
        return pipeline("merge_request_event", "gate", branch, given | env)

    with Loopback(GitLabApi) as server:
        server.pipelines, innocent = [], team.branch(NOTES, "innocent")
        team.desk.commit("Main moves on", {"test_more.py": "def test_broken(): assert False\n"})
        main().gave(RED, "This is main", "started a new one")
        assert main(CI_JOB_TOKEN="refused").code == 22
        server.pipelines.append(Pipeline("merge_request_event", "gate-main", b"not main's"))

        assert "uncommitted" not in request(innocent).gave(GREEN, "1 replayed", calls=1).summary
        assert zipfile.ZipFile(io.BytesIO(server.pipelines[-1].archive)).namelist() == ["verdict.txt"]
        request(innocent, {"CI_PROJECT_ID": "2"}).gave(GREEN, "1 replayed", "no key", calls=0)
        request(innocent, {"MODEL": MODEL}).gave(1, "no variable of this name", calls=0)
        request(team.branch(team.app_with("Label", "Never label"))).gave(RED, "test_refund")
        again = main(CI_JOB_TOKEN="refused", API_TOKEN="made-up").gave(RED)
        assert "started a new one" not in again.summary

    (team.folder / "artifact.zip").write_bytes(server.pipelines[-1].archive)
    history = fb.load(team.folder / "artifact.zip", quiet=True)  # the state beside the reports is passed over
    rows = history.attempts.query("test == 'test_app::test_refund'")
    assert len(history.problems) == 0 and len(rows) == again.calls
    assert set(rows[["job", "branch", "model"]].itertuples(index=False)) == {("gate", DEFAULT, MODEL)}
