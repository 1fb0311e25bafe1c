"""JSON Lines, or a JSON array, with an object for each attempt. `tabular` gives the values their meaning."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, count, islice
from typing import Any

import numpy as np
import pandas as pd

from flakebook.readers import headings, tabular
from flakebook.readers.file import File
from flakebook.readers.report import Options, Report, Unreadable
from flakebook.readers.values import storable

# Numbers stay as they were written, like the cells of any other table.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None, strict=False)
_OPENING = re.compile(r"\s*(\[?)\s*")
_BETWEEN = re.compile(r"[\s,\ufeff]*")
_KEY = re.compile(r'"([^"\\]{1,40})"\s*:')
_BATCH = 10_000  # records held at once: a million dictionaries would take gigabytes


def recognises(file: File) -> bool:
    if not re.match(r"\[?\s*\{", file.head):
        return False
    if file.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson")):
        return True
    records: list[dict[str, Any]] = []
    try:
        records.extend(islice(_records(file.head), 2))
    except Unreadable:
        if not records:  # the first record may be longer than the head
            return file.head[0] == "[" and headings.likeness(_KEY.findall(file.head), {}) == 2
    return len(records) == 2 or headings.likeness(records[0], {}) == 2


def read(file: File, options: Options) -> Report:
    records, length = _records(file.text), 0
    wanted: dict[str, bool] = {}
    codes: dict[str, dict[Any, int]] = defaultdict(lambda: defaultdict(count().__next__, {None: -1}))
    pieces: dict[str, list[tuple[int, np.ndarray]]] = defaultdict(list)
    while batch := list(islice(records, _BATCH)):
        for key in dict.fromkeys(chain.from_iterable(batch)):
            if key not in wanted:
                wanted[key] = bool(headings.fields([key], options.columns))
            if wanted[key]:
                cells, code = [record.get(key) for record in batch], codes[key].__getitem__
                try:
                    pieces[key].append((length, np.fromiter(map(code, cells), "int32")))
                except TypeError:  # a list or an object
                    pieces[key].append((length, np.fromiter(map(code, map(_text, cells)), "int32")))
        length += len(batch)
    columns: dict[int, np.ndarray] = {}
    for position, key in enumerate(wanted):
        column = np.full(length, -1)
        for start, piece in pieces[key]:
            column[start : start + len(piece)] = piece
        texts = np.array([*map(_text, list(codes[key])[1:]), ""], dtype=object)
        columns[position] = texts[column]
    if not columns:
        raise Unreadable("it holds no test results")
    body = pd.DataFrame(columns, index=pd.RangeIndex(1, length + 1), dtype=object, copy=False)
    return tabular.read([storable(key) for key in wanted], body, options)


def _records(text: str) -> Iterator[dict[str, Any]]:
    opening = _OPENING.match(text)
    assert opening
    position, in_array = opening.end(), bool(opening[1])
    while position < len(text) and not (in_array and text[position] == "]"):
        try:
            record, end = _DECODER.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise Unreadable(f"not valid JSON: {error}") from error
        if not isinstance(record, dict):
            line = text.count("\n", 0, position) + 1
            raise Unreadable(f"line {line} has {record!r:.40} where an object for one attempt should be")
        yield record
        position = between.end() if (between := _BETWEEN.match(text, end)) else end
    if in_array and text[position:].strip() != "]":
        raise Unreadable("not valid JSON: the array is cut short, or has more after it")


def _text(value: Any) -> str:
    if isinstance(value, dict) and isinstance(value.get("message"), str):
        value = value["message"]
    if isinstance(value, str):
        return storable(value)
    return "" if value in (None, [], {}) else storable(json.dumps(value, ensure_ascii=False))
