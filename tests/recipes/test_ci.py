"""The CI recipes' own shell steps, in real repositories. Only the services are stood in for."""

import json
import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml
from support import RECIPES, program

import flakebook as fb

WORKFLOWS = sorted((RECIPES / "github").glob("*.yml"))
FETCH = RECIPES / "github" / "fetch-reports.sh"
ODD_BRANCH = """fix/"é"'$(false)`false`"""
ARTIFACTS = "repos/{owner}/{repo}/actions/artifacts"
# Stands in for gh and curl: looks the address up in a list of files, and calls nothing.
CLIENT = """#!/usr/bin/env bash
for word; do
  [ "$last" = -o ] && out=$word
  case $word in repos/* | https://*) address=$word ;; esac
  last=$word
done
echo "$address" >> "$SERVED/asked"
address=$(sed -E 's/updated_after=[0-9-]{10}T[0-9:]{8}Z/updated_after=TIME/' <<< "$address")
files=$(jq -er --arg address "$address" '.[$address]' "$SERVED/index") || exit 22
[[ " $* " == *" --paginate "* ]] || files=${files%% *}
cd "$SERVED" && if [ -z "$out" ]; then cat $files; else
  mkdir -p "$(dirname "$OLDPWD/$out")" && cat $files > "$OLDPWD/$out"
fi
"""


def recipe(name):
    return yaml.safe_load((RECIPES / name).read_text())


def command_of(run):
    return run if isinstance(run, str) else run["command"]


class Service:
    """A repository with one commit, fresh clones of it for jobs, and the files that its API serves."""

    def __init__(self, folder):
        program("jq")
        self.folder, self.clones, self.index = folder, 0, {}
        self.served, self.origin = folder / "served", folder / "origin"
        self.served.mkdir()
        for name in ("gh", "curl"):
            (self.served / name).write_text(CLIENT)
            (self.served / name).chmod(0o755)
        self.env = {
            "PATH": os.pathsep.join([str(self.served), str(Path(sys.executable).parent), os.environ["PATH"]]),
            "HOME": str(folder),
            "SERVED": str(self.served),
            "API_TOKEN": "made-up",
            "HISTORY_GIT": (folder / "history.git").as_uri(),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_PLUGINS": "pytest_reportlog.plugin",
        }
        (self.origin / ".github").mkdir(parents=True)
        shutil.copy(FETCH, self.origin / ".github")
        (self.origin / "test_desk.py").write_text("def test_refund_is_billing(): assert False\n")
        self.commit, self.tree = self.shell(
            "git init -q --bare ../history.git; git init -qb main; git add .\n"
            "git -c user.name=CI -c user.email=ci@example.invalid commit -qm Start; git log --format='%H %T'",
            self.origin,
        ).split()

    def shell(self, script, cwd, env=None, status=0):
        command = [program("bash"), "-eo", "pipefail", "-c", script]
        env = self.env | (env or {})
        done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def clone(self, url=None, options=""):
        self.clones += 1
        url = url or self.origin.as_uri()
        self.shell(f"git clone -q --depth=1 {options} '{url}' {self.clones}", self.folder)
        return self.folder / str(self.clones)

    def job(self, steps, env, real_tests=False):
        """Run (script, env) steps in a fresh clone, but for installs. Returns its reports folder."""
        clone = self.clone()
        (temp := Path(f"{clone}-temp")).mkdir()
        env = env | {"RUNNER_TEMP": str(temp), "GITHUB_STEP_SUMMARY": str(temp / "summary.md")}
        for script, own in steps:
            if script.startswith("timeout") and real_tests:
                self.shell(script, clone, status=1)
            elif script.startswith("timeout"):
                case = '<testcase classname="test_desk" name="test_refund_is_billing"/>'
                (clone / "reports" / "junit.xml").write_text(f"<testsuite>{case}</testsuite>")
            elif not script.startswith("pip install"):
                self.shell(script, clone, env | own)
        return clone / "reports"

    def serve(self, address, *pages):
        names = [f"{len(list(self.served.iterdir()))}-{number}" for number in range(len(pages))]
        for name, page in zip(names, pages, strict=True):
            (self.served / name).write_bytes(page if isinstance(page, bytes) else json.dumps(page).encode())
        self.index[address] = " ".join(names)
        (self.served / "index").write_text(json.dumps(self.index))

    def stored(self, *where):
        rows = fb.load(self.clone(*where) / "history", quiet=True).attempts
        assert set(rows["commit"]) == {self.commit}
        assert set(rows["tree"]) == {self.tree}
        assert all("[text not stored" in message for message in rows["message"].dropna())
        return sorted(rows[["run", "job", "branch", "outcome"]].itertuples(index=False, name=None))


@pytest.fixture
def service(tmp_path):
    return Service(tmp_path)


def zipped(folder, inside="."):
    return Path(shutil.make_archive(f"{folder}-{inside}-archive", "zip", folder, inside)).read_bytes()


def github_job(service, file, name, *, run=7, attempt=1, ref="main", pull="", real_tests=False):
    """Returns the name of the job's artifact, if it has one, and its reports folder."""
    workflow = recipe(f"github/{file}")
    job = workflow["jobs"][name]
    context = {
        "github.event.pull_request.number": pull,
        "github.run_attempt": attempt,
        "vars.MODEL": "" if pull else "from-the-variable",  # as for a fork
    }

    def fill(text):
        return re.sub(r"\$\{\{ (.*?) \}\}", lambda found: str(context.get(found[1], "")), str(text))

    def env(of):
        return {key: fill(value) for key, value in of.get("env", {}).items()}

    context |= {f"env.{key}": value for key, value in env(job).items()}
    given = {"RUN_ID": run, "RUN_ATTEMPT": attempt, "REF_NAME": ref, "JOB": name}
    reports = service.job(
        [(step["run"], env(step)) for step in job["steps"] if "run" in step],
        env(workflow) | env(job) | {f"GITHUB_{key}": str(value) for key, value in given.items()},
        real_tests,
    )
    return fill(job["steps"][-1].get("with", {}).get("name")), reports


def artifact(service, number, name, reports, *, expired=False, repository=1):
    if reports:
        service.serve(f"{ARTIFACTS}/{number}/zip", zipped(reports))
    run = {
        "id": 7,
        "head_sha": "abc",
        "head_branch": "x",
        "repository_id": 1,
        "head_repository_id": repository,
    }
    made = f"2026-01-01T00:00:{number:02}Z"
    return {"id": number, "name": name, "created_at": made, "expired": expired, "workflow_run": run}


@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: path.name)
def test_workflows_pass_actionlint_and_splice_nothing_into_shell(path):
    # GitHub documents `queue`, which actionlint 1.7.12 does not know.
    subprocess.run(
        [program("actionlint"), "-ignore", 'unexpected key "queue" for "concurrency"', path], check=True
    )
    for job in recipe(path)["jobs"].values():
        for step in job["steps"]:
            assert "${{" not in step.get("run", "")
            if "upload-artifact" in step.get("uses", ""):
                assert step["if"] in ("always()", "always() && env.FLAKEBOOK_ON == 'main'")
            if "--junitxml" in step.get("run", "") and "flakebook gate" not in step["run"]:
                assert (
                    int(re.search(r"timeout -s INT -k 1m (\d+)m pytest", step["run"])[1]) + 1
                    < job["timeout-minutes"]
                )
    triggers = recipe(path)[True]  # YAML reads `on` as true
    assert ("merge_group" in triggers) == ("pull_request" in triggers)


@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: path.name)
def test_no_waiting_run_is_cancelled(path):
    workflow = recipe(path)
    for part in [workflow, *workflow["jobs"].values()]:
        if "concurrency" in part:
            assert part["concurrency"] == {"group": part["concurrency"]["group"], "queue": "max"}


def strings(value):
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings(each)
    elif isinstance(value, str):
        yield value


@pytest.mark.parametrize(
    "path",
    [path for path in sorted(RECIPES.rglob("*.yml")) if "SITE-URL" in path.read_text()],
    ids=lambda path: path.name,
)
def test_an_install_that_cannot_reach_the_site_stops_the_job_and_says_what_to_do(path, tmp_path):
    first = next(text for text in strings(recipe(path)) if "SITE-URL" in text)
    for status in (0, 1):
        command = [program("bash"), "-ec", f"pip() {{ return {status}; }}; {first}"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert (done.returncode, "commit the archive" in done.stdout) == (status, bool(status))


def test_every_recipe_that_collects_leaves_messages_out():
    lines = [line for path in RECIPES.rglob("*.yml") for line in path.read_text().splitlines()]
    collecting = [line for line in lines if "flakebook collect" in line]
    assert collecting and all("--no-messages" in line for line in collecting)


@pytest.mark.slow
def test_removing_the_messages_that_were_pushed(service):
    service.env |= {
        f"GIT_{who}_{what}": "ci@example.invalid"
        for who in ("AUTHOR", "COMMITTER")
        for what in ("NAME", "EMAIL")
    }
    script, old = f"sh '{RECIPES}/shell/remove-messages.sh'", service.clone()
    (service.folder / "a.csv").write_text(
        "run,test,outcome,message\n1,t,failed,Ask Marguerite\n2,t,passed,\n"
    )
    service.shell(
        "git switch --orphan test-history; flakebook collect ../a.csv --into history; echo 1 > artifacts.seen\n"
        "git add .; git commit -m Collect; git push origin test-history",
        old,
    )
    service.shell(script, service.clone(), status=1)  # main is no history
    service.shell(script, service.clone(None, "--branch test-history"))
    new = service.clone(None, "--branch test-history")
    before, after = (fb.load(clone / "history", quiet=True).attempts for clone in (old, new))
    assert after.drop(columns="message").equals(before.drop(columns="message"))
    assert "Marguerite" in before["message"][0] and "Marguerite" not in after["message"][0]
    assert (new / "artifacts.seen").read_text() == "1\n"
    assert service.shell("git rev-list --count test-history", service.origin) == "1\n"


@pytest.mark.slow
def test_a_run_that_hangs_is_stopped_in_time_to_leave_its_report(service):
    (step,) = [
        step["run"]
        for step in recipe("github/tests.yml")["jobs"]["test"]["steps"]
        if "--junitxml" in step.get("run", "")
    ]
    clone = service.clone()
    (clone / "test_hang.py").write_text("import time\ndef test_hangs(): time.sleep(600)\n")
    service.shell(step.replace("25m", "10s"), clone, status=124)
    rows = fb.load(clone / "reports").attempts.set_index("test")["outcome"]
    assert rows["test_desk::test_refund_is_billing"] == "failed" and rows["test_hang::test_hangs"] != "passed"


def test_gitlab_and_circleci_get_the_junit_report_too():
    assert recipe("gitlab/gitlab-ci.yml")["test"]["artifacts"]["reports"]["junit"].endswith("/junit.xml")
    assert {"store_test_results": {"path": "reports/junit.xml"}} in recipe("circleci/config.yml")["jobs"][
        "test"
    ]["steps"]


def suite_runs(path):
    """For each job of a CI file that runs the tests: how many times one pull request has it do so."""
    config = recipe(path)
    jobs = config.get("jobs") or {
        name: config.get(job.get("extends"), {}) | job for name, job in config.items() if name[0] != "."
    }
    for job in jobs.values():
        if runs := sum(len(re.findall(r"(?<![\w/-])pytest --", text)) for text in strings(job)):
            assert "strategy" not in job and "parallel" not in job and "parallelism" not in job
            on_request = "merge_request_event" in str(job["rules"]) if "rules" in job else True
            yield runs * (on_request and "pull_request" in config.get(True, ["pull_request"]))


@pytest.mark.parametrize("service", ["github", "gitlab", "circleci"])
def test_the_files_that_go_together_run_the_suite_once_for_a_pull_request(service):
    """The index gives each file one of three roles, and a page may show only a file that the index lists."""
    roles = {"Recommended": [], "Adds": [], "Replaces": []}
    index = (RECIPES / "index.md").read_text()
    for file, role in re.findall(rf"(?m)^\| \[`.*?`\]\(({service}/\S+\.yml)\).*?\| \**(\w+)", index):
        roles[role].append(RECIPES / file)
    files = set((RECIPES / service).glob("*.yml"))
    assert {file for listed in roles.values() for file in listed} == files
    assert len(roles["Recommended"]) <= 1
    for first in [*roles["Recommended"], *roles["Replaces"]]:
        assert sum(runs for file in [first, *roles["Adds"]] for runs in suite_runs(file)) == 1
    assert not [runs for file in roles["Adds"] for runs in suite_runs(file)]
    for file in roles["Replaces"]:
        name = f"{service}/{file.name}"
        pages = {page.parent.name for page in RECIPES.parent.rglob("*.md") if name in page.read_text()}
        assert pages == {"recipes", "your-history"}


def test_gitlabs_collecting_pipeline_runs_no_tests():
    for file, job in [("gate-gitlab-ci.yml", "gate-main"), ("gitlab-ci.yml", "test")]:
        assert recipe(f"gitlab/{file}")[job]["rules"][-1]["if"].endswith('&& $COLLECT != "true"')


@pytest.mark.parametrize(
    ("pull", "branch", "model"), [(12, "pull/12", ""), ("", "main", "from-the-variable")]
)
def test_the_workflow_without_the_gate_describes_its_runs(service, pull, branch, model):
    uploaded, reports = github_job(service, "tests.yml", "test", pull=pull, attempt=2)
    assert uploaded == "reports-test-2"
    row = fb.load(reports, quiet=True).attempts.iloc[0]
    expected = ["7.2", "test", service.commit, service.tree, branch, model]
    assert list(row[["run", "job", "commit", "tree", "branch", "model"]].fillna("")) == expected


@pytest.mark.slow
def test_github_from_a_failing_test_to_the_stored_history(service):
    def upload(number, **how):
        return artifact(service, number, *github_job(service, "tests.yml", "test", **how))

    def collect(*pages):
        service.serve(f"{ARTIFACTS}?per_page=100", *({"artifacts": page} for page in pages))
        (service.served / "asked").write_text("")
        github_job(service, "collect.yml", "collect")
        return sorted(map(int, re.findall(r"(\d+)/zip", (service.served / "asked").read_text())))

    first = [upload(1, real_tests=True), upload(2, run=6)]
    rerun = upload(3, attempt=2)
    assert rerun["name"] != first[0]["name"]
    unwanted = [
        artifact(service, 4, "reports-old", None, expired=True),
        artifact(service, 5, "reports-fork", None, repository=2),
        artifact(service, 6, "wheels", None),
    ]
    assert collect([*unwanted, rerun, artifact(service, 7, "reports-late", None)], first) == [1, 2, 3, 7]
    later = [upload(7, run=8, ref=ODD_BRANCH), upload(8, run=9, pull=12)]
    assert collect(later, [rerun, *first]) == [7, 8]
    assert collect(later, [rerun, *first]) == []
    assert service.stored(None, "--branch test-history") == [
        ("6.1", "test", "main", "passed"),
        ("7.1", "test", "main", "failed"),
        ("7.2", "test", "main", "passed"),
        ("8.1", "test", ODD_BRANCH, "passed"),
        ("9.1", "test", "pull/12", "passed"),
    ]
    files = service.shell("git ls-tree --name-only test-history", service.origin)
    assert files.split() == ["artifacts.seen", "history"]


@pytest.mark.slow
def test_fetching_artifacts_that_have_no_run_json(service):
    reports = service.job([("mkdir reports", {}), ("timeout 1m pytest", {})], {})
    listed = [artifact(service, number, f"junit-{number}", reports) for number in (1, 2, 3)]
    listed[0]["created_at"] = "2026-01-02T00:00:00Z"  # GitHub's ids are not in order of upload
    clone, command = service.clone(), "bash .github/fetch-reports.sh reports/ junit"
    service.shell(command, clone, status=22)  # The listing is refused.
    service.serve(f"{ARTIFACTS}?per_page=100", {"artifacts": [*listed, artifact(service, 0, "junit", None)]})
    for jobs in (["junit-1", "junit-3"], ["junit-1", "junit-2", "junit-3"]):
        service.shell(command, clone, {"LIMIT": "2"})
        rows = fb.load(clone / "reports", quiet=True).attempts
        assert rows[["run", "job", "commit", "branch"]].to_numpy().tolist() == [
            ["7", job, "abc", "x"] for job in jobs
        ]
    assert "next time: 1" in service.shell(command, clone, status=1)


@pytest.mark.slow
def test_gitlab_keeps_retries_and_nodes_apart(service):
    config = recipe("gitlab/gitlab-ci.yml") | recipe("gitlab/collect-gitlab-ci.yml")
    api = "https://gitlab.invalid/projects/1"
    assert config["test"]["artifacts"]["when"] == "always"

    def job(number, name, ref="main", request=""):
        env = {"CI_JOB_NAME": name, "CI_COMMIT_REF_NAME": ref, "CI_MERGE_REQUEST_IID": request}
        reports = service.job([(line, {}) for line in config["test"]["script"]], env)
        service.serve(f"{api}/jobs/{number}/artifacts", zipped(reports.parent, "reports"))
        return {"id": number, "name": name, "artifacts_file": {"filename": "artifacts.zip"}}

    def pages(address, *items):
        for number, page in enumerate([*([item] for item in items), []], 1):
            service.serve(f"{api}/{address}&per_page=100&page={number}", page)

    pages("pipelines?updated_after=TIME", {"id": 7}, {"id": 8}, {"id": 9})
    jobs = "pipelines/{}/jobs?include_retried=true".format
    pages(jobs(7), job(3, "test 1/2"), job(2, "test 2/2"), job(1, "test 1/2"), job(6, "build"))
    pages(jobs(8), job(4, "test", request="12"))
    pages(
        jobs(9),
        job(5, "test", ODD_BRANCH),
        {"id": 10, "name": "test slow"},
        job(11, "gate-main"),
        job(12, "gate"),
    )
    for _ in range(2):
        env = {"CI_API_V4_URL": "https://gitlab.invalid", "CI_PROJECT_ID": "1"}
        service.job([(line, {}) for line in config["collect"]["script"]], env)
    assert service.stored(service.env["HISTORY_GIT"]) == [
        ("7.1", "test 1/2", "main", "passed"),
        ("7.1", "test 2/2", "main", "passed"),
        ("7.2", "test 1/2", "main", "passed"),
        ("8.1", "test", "merge-requests/12", "passed"),
        ("9.1", "gate-main", "main", "passed"),
        ("9.1", "test", ODD_BRANCH, "passed"),
    ]


@pytest.mark.slow
def test_circleci_keeps_reruns_and_nodes_apart(service):
    config, api = recipe("circleci/config.yml"), "https://circleci.com/api/v2"

    def run(name, **env):
        return service.job(
            [(command_of(step["run"]), {}) for step in config["jobs"][name]["steps"] if "run" in step], env
        )

    def items(address, *found, more=None):
        service.serve(f"{api}/{address}", {"items": found, "next_page_token": more})

    def workflow(number, nodes, branch="main", pull=""):
        files = []
        for node in range(nodes):
            given = {"WORKFLOW_ID": f"w{number}", "JOB": "test", "NODE_INDEX": str(node)}
            given |= {"BRANCH": branch, "PR_NUMBER": pull}
            for path in run("test", **{f"CIRCLE_{key}": value for key, value in given.items()}).iterdir():
                url = f"https://artifacts.invalid/{number}/{node}/{path.name}"
                service.serve(url, path.read_bytes())
                files.append({"url": url, "node_index": node, "path": f"reports/{path.name}"})
        stopped, running = {"stopped_at": "2026-01-01T00:00:00Z"}, {"job_number": 99}
        items(f"workflow/w{number}/job", stopped | {"job_number": number}, stopped, running)
        items(f"project/gh/a/b/{number}/artifacts", *files)
        return {"id": f"w{number}"}

    # The fork, the old pipeline and the page after it are not served, so asking for any of them fails the job.
    new = {"created_at": datetime.now(UTC).isoformat()}
    fork, old = (
        new | {"id": "f", "vcs": {"branch": "pull/3"}},
        {"id": "o", "created_at": "2020-01-01T00:00:00Z"},
    )
    items("project/gh/a/b/pipeline", new | {"id": "p1"}, fork, more="two")
    items("project/gh/a/b/pipeline?page-token=two", new | {"id": "p2"}, old, more="three")
    items("pipeline/p1/workflow", workflow(1, 2), workflow(2, 1))
    items("pipeline/p2/workflow", workflow(3, 1, ODD_BRANCH), workflow(4, 1, pull="12"))
    run("collect", PROJECT="gh/a/b")
    assert service.stored(service.env["HISTORY_GIT"]) == [
        ("w1", "test/0", "main", "passed"),
        ("w1", "test/1", "main", "passed"),
        ("w2", "test/0", "main", "passed"),
        ("w3", "test/0", ODD_BRANCH, "passed"),
        ("w4", "test/0", "pull/12", "passed"),
    ]
