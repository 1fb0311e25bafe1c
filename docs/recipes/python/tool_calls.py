"""Checks on which tools an agent called, and in what order. Needs only Python."""

from collections.abc import Collection, Sequence
from typing import Any


class Trace:
    def __init__(self, calls: Sequence[dict[str, Any]], tools: Collection[str]) -> None:
        """Each call has `tool`, `arguments`, `ok` (false if the tool gave an error) and
        `turn` (which of the model's replies asked for it). `tools` is every tool's name.
        """
        self.calls, self.tools = list(calls), set(tools)
        # Without these two checks, `never` would pass on a trace that was recorded badly.
        self._check(self.calls, "the agent called no tool")
        for call in self.calls:
            if call["ok"]:
                self._calls_to(call["tool"])

    def called(self, tool: str, *, times: int | None = None) -> None:
        """The tool succeeded at least once, or exactly `times` times."""
        count = sum(call["ok"] for call in self._calls_to(tool))
        self._check(count, f"{tool} never succeeded")
        self._check(times in (None, count), f"{tool} succeeded too often or too seldom")

    def never(self, tool: str) -> None:
        """The model did not even try to call the tool."""
        self._check(not self._calls_to(tool), f"{tool} is forbidden, but was called")

    def before(self, first: str, then: str, *, same: str | None = None) -> None:
        """`then` was called, and each time the model had already seen `first` succeed.
        `same` names an argument that the two calls must share.
        """
        earlier, later = self._calls_to(first), self._calls_to(then)
        self._check(later, f"{then} was never called")
        for call in later:
            seen = [c for c in earlier if c["ok"] and c["turn"] < call["turn"]]
            self._check(seen, f"{then} did not wait for {first} to succeed")
            if same is not None:
                value = call["arguments"].get(same)
                shared = value is not None and value in [
                    c["arguments"].get(same) for c in seen
                ]
                self._check(shared, f"{then} and {first} were not given the same {same}")

    def _calls_to(self, tool: str) -> list[dict[str, Any]]:
        if tool not in self.tools:
            raise ValueError(f"{tool!r} is not one of the tools: {sorted(self.tools)}")
        return [call for call in self.calls if call["tool"] == tool]

    def _check(self, holds: object, problem: str) -> None:
        if not holds:  # The first line stays the same, so failures can be counted by it.
            raise AssertionError("\n".join([problem, *map(str, self.calls)]))
