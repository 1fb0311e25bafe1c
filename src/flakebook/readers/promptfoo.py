"""promptfoo's JSON: not read yet."""

from flakebook.readers.file import File
from flakebook.readers.report import Options, Report


def recognises(file: File) -> bool:
    return False


def read(file: File, options: Options) -> Report:
    raise NotImplementedError
