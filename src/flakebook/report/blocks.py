"""The pieces of the report's first screen and steps, each of which can be written as HTML or as Markdown."""

from collections.abc import Iterable
from dataclasses import dataclass
from html import escape, unescape
from string import Formatter
from typing import Any

import pandas as pd

from flakebook import formatting, releases
from flakebook.display import markup
from flakebook.display.markup import Links


class Text:
    """A template in the manner of `markup`. A user's text must have a format that shows it as code."""

    def __init__(self, template: str, /, **values: Any) -> None:
        self.template, self.values = template, values

    def inline(self, links: Links | None = None) -> str:
        return markup.fill(self.template, self.values, links=links)[0]

    def html(self, links: Links | None = None) -> str:
        return f"<p>{self.inline(links)}</p>"

    def markdown(self) -> str:
        pieces = Formatter().parse(self.template)
        return "".join(text + (self._value(name, spec) if name else "") for text, name, spec, _ in pieces)

    def _value(self, name: str, spec: str | None) -> str:
        value = self.values[name]
        if spec in ("tests", "codes"):
            return markup.listed(
                [self._value_of(each, spec[:-1]) for each in value[: markup.LISTED]], len(value)
            )
        return self._value_of(value, spec)

    def _value_of(self, value: Any, spec: str | None) -> str:
        if spec in ("test", "code", "commit"):
            shown = {"test": formatting.split_id(value)[1], "code": value, "commit": value[:8]}
            return formatting.code_span(shown[spec])
        return unescape(Text(f"{{value:{spec}}}", value=value).inline())


class Heading(Text):
    level = 2

    def html(self, links: Links | None = None) -> str:
        return f"<h{self.level}>{self.inline(links)}</h{self.level}>"

    def markdown(self) -> str:
        return f"{'#' * self.level} {super().markdown()}"


class Subheading(Heading):
    level = 3


class Minor(Heading):
    level = 4


@dataclass
class Items:
    items: list[Text]
    kind: str = "plain"  # the list's class, for the page's styles

    def html(self, links: Links | None = None) -> str:
        return (
            f'<ul class="{self.kind}">'
            + "".join(f"<li>{item.inline(links)}</li>" for item in self.items)
            + "</ul>"
        )

    def markdown(self) -> str:
        return "\n".join(f"- {item.markdown()}" for item in self.items)


@dataclass
class Code:
    text: str
    language: str

    def html(self, links: Links | None = None) -> str:
        return f'<div class="code"><pre tabindex="0"><code>{escape(self.text)}</code></pre></div>'

    def markdown(self) -> str:
        return formatting.code_block(self.text, self.language)


@dataclass
class Guide:
    """A link to one of the site's guides."""

    name: str
    title: str

    def html(self, links: Links | None = None) -> str:
        return f'<p>Guide: <a href="{escape(releases.guide(self.name))}">{self.title}</a></p>'

    def markdown(self) -> str:
        return f"Guide: [{self.title}](<{releases.guide(self.name)}>)"


Block = Text | Items | Code | Guide


def html(blocks: Iterable[Block], links: Links | None = None) -> str:
    return "\n".join(block.html(links) for block in blocks)


def markdown(blocks: Iterable[Block]) -> str:
    return "".join(f"{block.markdown()}\n\n" for block in blocks)


def when(time: pd.Timestamp, *, exact: bool = True) -> str:
    """The piece of a template that dates a change. A date that is only an estimate is not `exact`."""
    if not exact:
        return "around run {changed_run:code}" if pd.isna(time) else "around {changed_at}"
    return "in run {changed_run:code}" if pd.isna(time) else "on {changed_at}"
