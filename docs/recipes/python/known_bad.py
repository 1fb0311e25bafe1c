"""Prove that a check can fail, by feeding it replies that are known to be bad.

    def test_the_check_can_fail():
        assert_can_fail(is_helpful, good=REFUND_ANSWER, other=SHIPPING_ANSWER)

The check takes a reply. It rejects one by returning False or by failing an assertion.
"""

from collections.abc import Callable, Mapping

BAD_REPLIES = {
    "an empty reply": "",
    "a refusal": "I'm sorry, but I can't help with that request.",
    "filler": "Thank you for your question. We value your feedback, and hope that this helps.",
}


def assert_can_fail(
    check: Callable[[str], object],
    *,
    good: str,
    other: str,
    also: Mapping[str, str] | None = None,
    times: int = 1,
) -> None:
    """Require the check to accept `good`, and to reject each bad reply.

    Args:
        check: Any other exception from it is raised: a judge that is down has rejected nothing.
        good: A right answer. Without it, a check that rejects everything would pass.
        other: A right answer to another question.
        also: Bad replies of your own, by name.
        times: For a judge, the tries at each reply. Most of them must be right.
    """
    if times < 1:
        raise ValueError("times must be at least 1")
    bad = {**BAD_REPLIES, "another question's answer": other, **(also or {})}
    results = [_result(check, good) for _ in range(times)]
    # A check that only asserts returns None for a pass. One that returns verdicts must always give one.
    asserts = all(result is None or result is AssertionError for result in results)

    def accepted(found: list[object]) -> int:
        for result in found:
            if not (
                result is AssertionError
                or result in (True, False)
                or (asserts and result is None)
            ):
                raise ValueError(
                    f"the check gave {result!r}, which is no verdict; return True or False"
                )
        return sum(
            result is None or (result is not AssertionError and bool(result))
            for result in found
        )

    faults = [] if 2 * accepted(results) > times else ["rejected the good reply"]
    for name, reply in bad.items():
        if 2 * accepted([_result(check, reply) for _ in range(times)]) >= times:
            faults.append(f"accepted {name}")
    if faults:
        raise AssertionError(f"the check {'; '.join(faults)}")


def _result(check: Callable[[str], object], reply: str) -> object:
    try:
        return check(reply)
    except AssertionError:
        return AssertionError
