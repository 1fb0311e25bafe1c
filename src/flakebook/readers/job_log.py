"""Job logs: not read yet."""

import re

from flakebook.readers.file import File
from flakebook.readers.report import Options, Report


def recognises(file: File) -> bool:
    return False


def read(file: File, options: Options) -> Report:
    raise NotImplementedError


def checked(pattern: str | None) -> re.Pattern[str] | None:
    """`log_pattern=`, compiled. Raises InputError if it is unusable."""
    return re.compile(pattern) if pattern else None
