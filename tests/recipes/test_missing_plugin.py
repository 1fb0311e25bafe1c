"""pytest ignores a marker that it does not know. An example that needs the plugin must not pass without it."""

import example_dates
import pytest
from support import guides
from support.project import Project
from support.provider import Provider

NEEDS = {
    "vote": "flakebook_k_of_n",
    "quarantine": "flakebook_quarantine",
    "retry": "retry",
    "gate": "gate",
    "judged": "judge",
}
SHORT_FILES = {"vote": "k_of_n", "quarantine": "quarantine"}


def pasted(folder, *examples):
    project = Project(folder).write("pytest.ini", "[pytest]\n").paste("known_bad", to="known_bad.py")
    for name in examples:
        text = guides.recipe(f"python/examples/test_{name}.py").replace("def test_", f"def test_{name}_")
        project.write(f"test_{name}.py", text.replace(example_dates.PLACEHOLDER, example_dates.last_day()))
    return project


def test_without_the_plugin_each_example_is_an_error_and_calls_no_model(tmp_path):
    with Provider(["billing"]) as provider:
        result = pasted(tmp_path, *NEEDS).run("-k", "not can_say_no", env=provider.env)
    assert (result.code, len(provider.requests)) == (1, 0), result.output
    for name, fixture in NEEDS.items():
        (case,) = (case for test, case in result.cases.items() if test.startswith(f"test_{name}_"))
        assert case.verdict == "error" and f"fixture '{fixture}' not found" in case.text


@pytest.mark.parametrize("way", ["plugin", "files", "both", "turned off", "the other file"])
def test_a_marked_example_runs_only_where_its_own_marker_works(tmp_path, way):
    project = pasted(tmp_path, *SHORT_FILES)
    if way in ("plugin", "both", "turned off"):
        project.install()
    if way in ("files", "both", "the other file"):
        project.plug("quarantine", *["k_of_n"] * (way != "the other file"))
    with Provider(["billing"]) as provider:
        result = project.run(*["-pno:pytest_flakebook.k_of_n"] * (way == "turned off"), env=provider.env)
    vote, votes = result["test_vote_refund_is_billing"], way in ("plugin", "files", "both")
    assert (vote.verdict, len(vote.draws)) == (("passed", 3) if votes else ("error", 0)), result.output
    assert result["test_quarantine_refund_is_billing"].story == "1.1 passed"
