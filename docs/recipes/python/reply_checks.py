"""Log what the model sent, and check that a stream's events open and close in pairs.

    reply = logged(client.chat.completions.create(...))
    events = paired(logged(client.responses.create(..., stream=True)))

Save this file beside your tests. To keep the log of every test in the JUnit report,
passing or not, run pytest with `--log-level=INFO -o junit_logging=log`. Read an async
stream into a list first. `paired` knows the events of OpenAI's Responses API.
"""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

LOG = logging.getLogger("model")
PARTS = ("content_part", "reasoning_summary_part")
ENDS = ("response.completed", "response.incomplete")


def logged(reply: Any) -> Any:
    """Log a reply whole, with any reasoning and tool calls. A stream becomes a list."""
    if isinstance(reply, Iterator | list):
        # One event at a time, so that a stream that breaks still leaves its start.
        return [logged(event) for event in reply]
    LOG.info("%s", reply.model_dump_json(exclude_none=True))
    return reply


def path_of(event: Any, kind: str) -> tuple[str, ...]:
    """Where an event belongs: an item, then perhaps a part, then perhaps its deltas."""
    path = [f"item {event.output_index}"]
    for index in ("content", "summary"):
        if (number := getattr(event, f"{index}_index", None)) is not None:
            path.append(f"{index} {number}")
    return tuple(path if kind in ("output_item", *PARTS) else [*path, kind])


def paired(stream: Iterable[Any]) -> list[Any]:
    """The stream's events. Raises AssertionError unless all that opens also closes."""
    events = list(stream)
    types = [event.type for event in events]
    assert types[:1] == ["response.created"], f"the stream starts with {types[:1]}"
    assert types[-1] in ENDS, f"the stream ends with {types[-1]}"
    extra = {"response.created", *ENDS} & set(types[1:-1])
    assert not extra, f"{sorted(extra)} in the middle of the stream"

    opened: set[tuple[str, ...]] = set()
    for number, event in enumerate(events):
        kind, _, step = event.type.removeprefix("response.").rpartition(".")
        nests = kind in ("output_item", *PARTS)
        steps = ("added", "done") if nests else ("delta", "done")
        if step not in steps or getattr(event, "output_index", None) is None:
            continue  # progress notes and annotations have no partner
        path, at = path_of(event, kind), f"event {number}, {event.type}"
        assert len(path) == 1 or path[:-1] in opened, f"{at}: {path[:-1]} is not open"
        if step == "done":
            # Empty text is done without a delta, so only items and parts must be open.
            assert path in opened or not nests, f"{at}: {path} is not open"
            opened.discard(path)
            inside = sorted(other for other in opened if other[:-1] == path)
            assert not inside, f"{at}: {inside} never closed"
        else:
            assert step == "delta" or path not in opened, f"{at}: {path} opened twice"
            opened.add(path)
    assert not opened, f"{sorted(opened)} never closed"
    return events
