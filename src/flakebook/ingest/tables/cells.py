"""One column of a table's cells, and the words that they hold. Each distinct cell is parsed once."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

NULLS = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "\u2013", "\u2014")
EXPECTED_TO_FAIL = ("xfail", "xfailed", "expectedfailure", "xpass", "xpassed")
_WORDS = {
    "passed": "pass ok success succeeded successful correct green xpass xpassed ✓ ✔ ✅",
    "failed": "fail failure notok ko incorrect red timeout timedout rerun retried xfail xfailed "
    "expectedfailure ✗ ✘ ❌",
    "error": "errored err broken crash crashed exception",
    "skipped": "skip ignored disabled pending todo notrun notexecuted untested blocked",
    "unknown": "cancelled canceled aborted interrupted inconclusive",
}
_OUTCOMES = {word: outcome for outcome, words in _WORDS.items() for word in (outcome, *words.split())}
_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1", "wahr", "vrai"), True)
_TRUTH |= dict.fromkeys(("false", "f", "no", "n", "0", "falsch", "faux"), False)
_WHOLE = re.compile(r"(\d{1,9})([.,]0{1,2})?")


@dataclass
class Column:
    """`texts` are the distinct cells, `codes` gives each row's, and `rows` are the numbers for messages."""

    heading: str
    texts: list[str]
    codes: NDArray[np.intp]
    rows: pd.Index

    @classmethod
    def of(cls, heading: str, cells: pd.Series) -> "Column":
        codes, distinct = pd.factorize(cells)
        return cls(heading.strip(), [text.strip() for text in distinct.tolist()], codes, cells.index)

    def where(self, condition: Callable[[str], object]) -> NDArray[np.bool_]:
        return np.array([bool(condition(text)) for text in self.texts], dtype=bool)[self.codes]

    def only(self, kept: NDArray[np.bool_]) -> "Column":
        codes, used = pd.factorize(self.codes[kept])
        return Column(self.heading, [self.texts[code] for code in used], codes, self.rows[kept])

    def first(self, text: str) -> str:
        """Where a cell first appears, as the start of a message."""
        row = self.rows[self.where(text.__eq__).argmax()]
        return f"row {row} has {text!r:.60}"

    def spread(self, parsed: Iterable[Any]) -> pd.Categorical:
        """The column of the table, given a value for each of `texts`."""
        recoded, categories = pd.factorize(np.array(list(parsed), dtype=object))
        return pd.Categorical.from_codes(recoded[self.codes], pd.Index(categories, dtype=object))


def joined(columns: Sequence[Column], join: Callable[[str, str], str]) -> Column:
    """One column out of several, folded from the right."""
    *others, right = columns
    for left in reversed(others):
        size = len(right.texts)
        codes, pairs = pd.factorize(left.codes.astype("int64") * size + right.codes)
        texts = [join(left.texts[pair // size], right.texts[pair % size]) for pair in pairs.tolist()]
        right = Column(right.heading, texts, codes, right.rows)
    return right


def is_null(text: str) -> bool:
    return text.lower() in NULLS


def word(text: str) -> str:
    return re.sub(r"[\s_.!\-\ufe0f]", "", unicodedata.normalize("NFKC", text).lower())


def outcome(text: str) -> str | None:
    """Also a word with a mark before it, such as a tick."""
    return _OUTCOMES.get(word(text)) or _OUTCOMES.get(word(text).lstrip("✓✔✅✗✘❌⚠⏭"))


def truth(text: str) -> bool | None:
    return _TRUTH.get(text.lower() if (number := count(text)) is None else str(number))


def count(text: str) -> int | None:
    whole = _WHOLE.fullmatch(text)
    return int(whole[1]) if whole else None
