"""CSV: splits the text into a header and cells, and leaves their meaning to `tabular`."""

import io
import re

import pandas as pd

from flakebook.readers import tabular
from flakebook.readers.file import File
from flakebook.readers.report import Options, Report, Unreadable

_HEADER = re.compile(r"""(?i)(^|,)[ "]*(test|outcome)[ "]*(,|$)""")


def recognises(file: File) -> bool:
    # The name counts too, so that a table with other headings is told which ones it needs.
    if file.name.lower().endswith((".csv", ".tsv")):
        return "\x00" not in file.head
    line = file.head.splitlines()[0]
    return "," in line and not line.startswith(("<", "{", "[")) and bool(_HEADER.search(line))


def read(file: File, options: Options) -> Report:
    text = file.text.lstrip()
    blank_lines = len(file.text[: len(file.text) - len(text)].splitlines())
    try:
        # Every cell stays text, or 007 would become 7 and NA would become null.
        cells = pd.read_csv(
            io.BytesIO(text.replace("\x00", "").encode()),
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except ValueError as error:
        cause = " ".join(str(error).split("C error:")[-1].split())
        raise Unreadable(f"not comma-separated values under one header: {cause}") from error
    cells.index += 1 + blank_lines
    return tabular.read(list(cells.iloc[0]), cells.iloc[1:], options)
