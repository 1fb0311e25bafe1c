"""The properties guide's examples of structured output and of answers from retrieved text, with the real SDK."""

import json

import pytest
from support import vitest
from support.project import Project, recipe_names
from support.provider import Choice, Provider

PASSAGES = {"S1": "Parcels ship within 3 days.", "S2": "Refunds of up to $1,000 take 5 days.\nNo fee is due."}
# A reply, and the failure that it must get.
REPLIES = {
    "It takes 5 days [S2].": None,
    "Up to 1000 dollars, in 5.0 days [S2]": None,
    "3 days to ship, and 5 to refund [S1, S2].": None,
    'They "take 5 days. No fee is due," it says [S2].': None,
    "“Parcels  ship” soon [S1].": None,
    "According to S2, it takes 5 days [S2].": None,
    "1. It takes 5 days [S2]\n2. That is all": None,
    "It's 5 days, and the buyers' fee isn't due: 'No fee is due' [S2].": None,
    # The guide warns that these two pass.
    "Refunds do not take 5 days [S2].": None,
    "It takes nine days [S2].": None,
    "": "cites nothing",
    "It takes 5 days.": "cites nothing",
    "It takes 5 days [S3].": "unknown sources",
    "It takes 5 days [S1].": "numbers not in",
    "It takes 2 days [S2].": "numbers not in",
    "It takes 15 days [S2].": "numbers not in",
    "It takes .5 days [S2].": "numbers not in",
    "It says 'a fee isn't due' [S2].": "quote not in",
    'It says "a fee is due" [S2].': "quote not in",
    "It says “funds of up to” [S2].": "quote not in",
    'It says "Parcels ship" [S2].': "quote not in",
    'It says "days. Refunds" [S1, S2].': "quote not in",
}


def test_grounded_holds_numbers_and_quotes_to_the_cited_passages():
    grounded = recipe_names("properties")["grounded"]
    for reply, problem in REPLIES.items():
        if problem is None:
            assert grounded(reply, PASSAGES) == {name for name in PASSAGES if name in reply}
        else:
            with pytest.raises(AssertionError, match=problem):
                grounded(reply, PASSAGES)


@pytest.mark.slow
def test_vitest_gives_the_same_verdicts(tmp_path):
    project = vitest.Project(tmp_path, "4", "properties.ts")
    suite = f"""
        import {{ test }} from "vitest";
        import {{ grounded }} from "./properties.js";
        test.each({json.dumps(list(REPLIES))})("%#", (reply) => void grounded(reply, {json.dumps(PASSAGES)}));
    """
    project.write("grounded.test.js", suite)
    for case, problem in zip(project.run().cases.values(), REPLIES.values(), strict=True):
        assert case.verdict == "passed" if problem is None else problem in case.message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("replies", "problems"),
    [
        (['{"order": 4417}', '{"order": null}'], [None, None]),
        (['{"order": 35}'], ["35 == 4417", "35 is None"]),
        ([Choice({"refusal": "I cannot help."})], ["no ticket: I cannot help."] * 2),
        ([Choice({"content": '{"order": 44'}, "length")], ["LengthFinishReasonError"] * 2),
        (['{"number": 4417}'], ["ValidationError"] * 2),
    ],
    ids=["right", "wrong value", "refusal", "cut off", "schema ignored"],
)
def test_the_structured_example(tmp_path, replies, problems):
    with Provider(replies) as provider:
        result = Project(tmp_path).paste("examples/test_structured", "test_it.py").run(env=provider.env)
    for case, problem in zip(result.cases.values(), problems, strict=True):
        assert case.verdict == "passed" if problem is None else problem in case.text, result.output
    assert provider.requests[0].body["response_format"]["json_schema"]["strict"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "verdict"),
    [("5 days [S2].", "passed"), ("5 days, or 2 by card [S2].", "failed"), ("Not long [S2].", "failed")],
)
def test_the_grounded_example(tmp_path, reply, verdict):
    project = (
        Project(tmp_path).paste("properties", "properties.py").paste("examples/test_grounded", "test_it.py")
    )
    with Provider([reply]) as provider:
        result = project.run(env=provider.env)
    assert [case.verdict for case in result.cases.values()] == ["passed", verdict], result.output
    assert len(provider.requests) == 1
