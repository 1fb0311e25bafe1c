"""Checks on what a reply must be like, whatever its wording. Delete what you don't use.

Save it as properties.py and put `pytest_plugins = ["properties"]` in conftest.py, or
paste it as conftest.py. It needs pytest 8.4 or later, pydantic 2 and jsonschema.
Each check raises AssertionError with the reason, and returns whatever it parsed.
"""

import json
import re
from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from difflib import SequenceMatcher
from statistics import fmean
from typing import Any, TypeVar

import jsonschema
import pydantic
import pytest

Model = TypeVar("Model", bound=pydantic.BaseModel)
# In double quotation marks, or in single ones that are not apostrophes.
QUOTE = re.compile(r"""["“]([^"“”]+)["”]|(?<!\w)['\u2018](\w.*?)['\u2019](?!\w)""")
NUMBER = re.compile(r"\d+(?:,\d{3}(?!\d))*(?:\.\d+)?|(?<![\w.])\.\d+")


def as_json(reply: str) -> Any:
    """Structure: JSON, bare or fenced. Be no more lenient than your product's parser."""
    fenced = re.fullmatch(r"```(?:json)?(.*)```", reply.strip(), re.DOTALL)
    try:
        return json.loads(fenced[1] if fenced else reply)
    except ValueError:
        raise AssertionError(f"not JSON: {reply!r}") from None


def fits(reply: str, model: type[Model]) -> Model:
    """Schema. Strict, or pydantic would quietly turn "35" into 35."""
    try:
        return model.model_validate_json(json.dumps(as_json(reply)), strict=True)
    except pydantic.ValidationError as error:
        raise AssertionError(f"does not fit the schema: {error}") from None


def one_of(reply: str, labels: Collection[str]) -> str:
    """Closed set: the reply names exactly one of the labels, as a whole word."""
    named, rest = [], reply
    for label in sorted(labels, key=len, reverse=True):  # "not spam" is not also "spam"
        rest, found = re.subn(rf"(?i)(?<!\w){re.escape(label)}(?!\w)", "\n", rest)
        if found:
            named.append(label)
    assert len(named) == 1, f"names {len(named)} of the labels: {reply!r}"
    return named[0]


def within(value: object, *, low: float, high: float) -> None:
    """Bounds, on a field or on a length."""
    number = isinstance(value, int | float) and not isinstance(value, bool)
    assert number, f"not a number: {value!r}"
    assert low <= value <= high, f"{value} is outside {low} to {high}"


def cites(reply: str, ids: Collection[str]) -> set[str]:
    """Grounding: it cites something, as [S1] or [S1, S2], and only what it was given."""
    groups = re.findall(r"\[([^\[\]]+)\]", reply)
    cited = {name.strip() for group in groups for name in group.split(",")}
    assert cited, f"cites nothing: {reply!r}"
    assert cited <= set(ids), f"cites unknown sources: {sorted(cited - set(ids))}"
    return cited


def numbers_from(reply: str, source: str) -> None:
    """Grounding: every number in the reply is in the input."""
    said, given = (
        {float(number.replace(",", "")) for number in NUMBER.findall(text)}
        for text in (reply, source)
    )
    assert said <= given, f"numbers not in the input: {sorted(said - given)}"


def grounded(reply: str, passages: Mapping[str, str]) -> set[str]:
    """Grounding: it cites retrieved passages, which hold its numbers and its quotes."""
    cited = cites(reply, passages)
    # The 2 of [S2], of "S2 says" or of a list's "2." is not a claim.
    claims = re.sub(r"\[[^\[\]]+\]", " ", reply)
    figures = re.sub(r"(?m)^ *\d\d?[.)] ", "", claims)
    figures = re.sub(r"[^\W\d][\w-]*", lambda w: "" if w[0] in cited else w[0], figures)
    numbers_from(figures, "\n".join(passages[name] for name in cited))

    def words(text: str) -> str:
        return " " + " ".join(re.findall(r"\w+", text.lower())) + " "

    for match in QUOTE.finditer(claims):
        quote = match[1] or match[2]
        found = any(words(quote) in words(passages[name]) for name in cited)
        assert found, f"quote not in a cited passage: {quote!r}"
    return cited


def free_of(reply: str, *patterns: str) -> None:
    """Forbidden content, as regular expressions that ignore case."""
    found = [match[0] for p in patterns if (match := re.search(p, reply, re.IGNORECASE))]
    assert not found, f"forbidden content: {found}"


def calls_tool(name: object, arguments: object, tools: Mapping[str, Any]) -> None:
    """Tool-call shape. `tools` maps each name to the JSON Schema of its parameters."""
    assert isinstance(name, str) and name in tools, f"no such tool: {name!r}"
    try:
        jsonschema.validate(arguments, tools[name])
    except jsonschema.ValidationError as error:
        raise AssertionError(f"bad arguments for {name}: {error.message}") from None


def agrees(answer: Callable[[str], object], first: str, second: str) -> None:
    """Metamorphic: two inputs that mean the same get the same answer."""
    one, other = answer(first), answer(second)
    assert one == other, f"{first!r} gave {one!r}, but {second!r} gave {other!r}"


def resembles(reply: str, reference: str, *, at_least: float) -> None:
    """Similarity of wording, from 0 to 1. It knows nothing of meaning."""
    words = [re.findall(r"\w+", text.lower()) for text in (reply, reference)]
    ratio = SequenceMatcher(None, *words, autojunk=False).ratio()
    assert ratio >= at_least, f"similarity {ratio:.2f} is under {at_least}: {reply!r}"


def judge(ask: Callable[[], str], *, times: int = 1) -> float:
    """The mean of a judge's grades. `ask` must get a reply that starts with 1 to 5."""
    replies = [ask() for _ in range(times)]
    grades = [re.match(r"\s*([1-5](?:\.\d+)?)(?!\d)", reply) for reply in replies]
    if not any(grades):  # the judge's fault, so not a low score
        raise ValueError(f"the judge gave no grade: {replies}")
    return fmean(float(grade[1]) for grade in grades if grade)


# The rest puts scores into the JUnit report, passing or failing, for flakebook to read.
RECORD = "flakebook.draw"
ENDED = pytest.StashKey[dict[str, Any]]()


@pytest.fixture
def reaches(request: pytest.FixtureRequest) -> Iterator[Callable[..., None]]:
    """`reaches(score, at_least=3)` asserts, and records the draw's last score."""
    scores: list[float] = []
    properties = request.node.user_properties
    earlier = len(properties)

    def check(score: float, *, at_least: float) -> None:
        scores.append(float(score))
        assert score >= at_least, f"score {score:g} is under {at_least:g}"

    yield check
    if ENDED not in request.node.stash:  # the test never started
        return
    records = [i for i, (name, _) in enumerate(properties) if name == RECORD]
    scored = {"score": scores[-1]} if scores else {}
    if records and records[-1] >= earlier:  # a vote or a retry has recorded this draw
        draw = json.loads(properties[records[-1]][1]) | scored
        properties[records[-1]] = (RECORD, json.dumps(draw))
    else:
        draw = {"v": 1, "trial": 1, "attempt": len(records) + 1} | scored
        properties.append((RECORD, json.dumps(draw | request.node.stash[ENDED])))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    if call.when == "setup" and ENDED in item.stash:
        del item.stash[ENDED]
    if call.when == "call":
        ended = item.stash[ENDED] = {"outcome": "passed", "duration_s": call.duration}
        if error := call.excinfo:
            failed = error.errisinstance((AssertionError, pytest.fail.Exception))
            ended["outcome"] = "failed" if failed else "error"
            if error.errisinstance(pytest.skip.Exception):
                ended["outcome"] = "skipped"
            ended["message"] = f"{error.typename}: {error.value}"[:2000]
    report = yield
    if call.when == "call" and hasattr(report, "wasxfail"):
        item.stash[ENDED]["blocking"] = False
    return report
