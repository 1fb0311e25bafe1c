"""Every name in the prose of a guide that has a recipe is in the code that the guide prints or offers.

A name in a runner's tab must be in that tab's own files. Elsewhere it may also be in the guide's notebook.
"""

import re
from functools import cache

import pytest
import typer
from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, String
from support import ROOT
from support.guides import DOWNLOAD, GUIDES, INCLUDE, recipe

from flakebook.cli import app

FENCE = re.compile(r"^ *```.*?^ *```$", re.MULTILINE | re.DOTALL)
TAB = re.compile(r'^=== ".*"\n(?:(?: .*)?\n)*', re.MULTILINE)
WORD = re.compile(r"--[a-z][\w-]*|(?<![\w-])[A-Za-z_]\w*")
NOT_NAMES = re.compile(
    r"""^(?:--\ )?(?:env|git|jest|mkdir|npx|pip|python|uv|vitest)\ .*    # another program's command
    | (["']).*?\1 | \{\{.*?\}\} | \btest_\w+                   # a string, a notebook's output, an example's test
    | [\w.]*/\S* | [\w.-]*\.(?:py|ts|cjs|json|xml|ya?ml|ini|txt|md|sh|html|env)\b    # a file
    """,
    re.VERBOSE | re.DOTALL,
)
# Names that belong to something other than the guide's recipe, by owner. Add one only once you have looked it up.
OTHERS = {
    "pytest": "pytest pytest_plugins markers mark xfail --junitxml --lf --last-failed",
    "pytest's plugins": "flaky reruns --reruns thread",
    "Vitest and Jest": "expect fails toMatchSnapshot jest retryTimes",
    "GitHub Actions": "push pull_request pull_request_target queue",
    "the SDKs": "httpx input seed system_fingerprint stream_options RateLimitError spend_limit_reached"
    " AuthenticationError NotFoundError APIConnectionError APITimeoutError",
    "Python and pydantic": "JSONDecodeError ValidationError",
    "another guide's recipe": "retry retryTransient kOfN",
    "the prose itself": "EXPECTED S3 bill ing",
    "the values of --better": "higher lower",
}
ALLOWED = {name for names in OTHERS.values() for name in names.split()}
PAGES = {
    name: page
    for name, path in GUIDES.items()
    if INCLUDE.search(page := path.read_text(encoding="utf-8")) or DOWNLOAD.search(page)
}


@cache
def words_of(name, text):
    """The words of some code. One that survives only in a comment or a docstring does not count."""
    tokens = get_lexer_for_filename(name).get_tokens(text)
    return set(
        WORD.findall(" ".join(w for kind, w in tokens if kind not in Comment and kind not in String.Doc))
    )


def words_in(*patterns):
    paths = [path for pattern in patterns for path in ROOT.glob(pattern)]
    return {word for path in paths for word in words_of(path.name, path.read_text(encoding="utf-8"))}


@cache
def commands():
    found = typer.main.get_command(app).commands
    return {
        "flakebook",
        *found,
        *(
            flag
            for one in found.values()
            for option in one.params
            for flag in option.opts + option.secondary_opts
        ),
    }


def unknown(page, besides=frozenset()):
    """The names in a page's prose that its files lack. `besides` are known outside its tabs."""
    found = set()
    for prose, scope, known in [(TAB.sub("", page), page, besides), *((t, t, ()) for t in TAB.findall(page))]:
        paths = INCLUDE.findall(scope) + DOWNLOAD.findall(scope)
        known = {*known, *commands(), *(word for path in paths for word in words_of(path, recipe(path)))}
        if "install-the-plugin" in scope or "install-plugin.sh" in scope:
            parts = ["plugin.py", "gate/*.py", "recipes/*.py", "calls/provider_rules.json", "calls/prices.py"]
            known |= words_in(*(f"src/pytest_flakebook/{part}" for part in parts))
        if "`flakebook gate --" in page:
            known |= words_in(
                "src/flakebook/gate/*.py",
                "src/flakebook/gate/command/*.py",
                "src/flakebook/cli/gate_command.py",
            )
        if "install-the-npm-package" in scope or "install-npm.sh" in scope:
            known |= words_in("src/typescript/*/*.cjs")
        for span in re.findall(r"`([^`]+)`", FENCE.sub("", prose)):
            found |= set(WORD.findall(NOT_NAMES.sub("", span))) - known
    return found


@pytest.mark.parametrize("name", PAGES)
def test_every_name_beside_a_recipe_exists(name):
    shared = words_in(f"notebooks/{name}.py", "src/flakebook/__init__.py", "src/flakebook/history/*.py")
    assert unknown(PAGES[name], besides=shared) - ALLOWED == set()


def test_it_finds_a_name_that_only_another_recipe_has():
    tab = '=== "pytest"\n\n    Set `after_failure`, and add errors to `TRANSIENT`.\n\n    --8<-- "python/{}.py"\n\n'
    assert unknown(tab.format("k_of_n")) == {"TRANSIENT"}
    assert unknown(tab.format("k_of_n") + tab.format("retry_transient")) == {"TRANSIENT", "after_failure"}


@pytest.mark.parametrize(
    ("guide", "right", "wrong", "found"),
    [
        ("voting", "`after_failure=True`", "`afterFailure=True`", "afterFailure"),
        ("voting", "`pauseMs` is the wait", "`waitMs` is the wait", "waitMs"),
        ("local_ci", "`--fingerprint=ci.json`", "`--print=ci.json`", "--print"),
        ("freezing", "`VOLATILE`", "`UNSTABLE`", "UNSTABLE"),
    ],
)
def test_it_finds_a_name_spoilt_in_todays_guides(guide, right, wrong, found):
    page = PAGES[guide]
    assert unknown(page.replace(right, wrong)) - unknown(page) == {found}


def test_a_name_left_in_a_comment_or_a_docstring_does_not_count():
    assert words_of("a.py", '"""Set OLD."""\nNEW = 1  # was OLD\n') == {"NEW"}
    assert words_of("a.ts", "/** OLD */\nNEW(); // was OLD\n") == {"NEW"}
