"""Finds the files under the paths given: each once, in natural order."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from flakebook.errors import InputError
from flakebook.readers.file import File
from flakebook.readers.values import storable

Problems = list[tuple[str, str]]

_CLUTTER = {
    ".flakebook",
    ".git",
    ".venv",
    ".pytest_cache",
    ".DS_Store",
    "__MACOSX",
    "__pycache__",
    "node_modules",
}


@dataclass(frozen=True)
class Found:
    """A file. Only `opener` touches the disk, so `path` may as well lead into an archive."""

    path: Path  # absolute
    given: Path  # the path that led to it: the file itself, or a folder above
    source: str  # its name in the table and in problems
    opener: Callable[[], IO[bytes]]

    @property
    def root(self) -> Path:
        """The folder whose subfolders are runs."""
        return self.path.parent if self.given == self.path else self.given

    def open(self) -> File:
        return File(self.source, self.opener)


def given(paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The argument of `load` as a list of paths that exist."""
    several = isinstance(paths, Iterable) and not isinstance(paths, str | bytes)
    checked = []
    for path in paths if several else [paths]:  # type: ignore[union-attr]
        if not isinstance(path, str | os.PathLike) or path == "":
            raise InputError(f"expected the path of a file or folder, not {path!r:.60}")
        checked.append(Path(os.path.expanduser(path)))  # noqa: PTH111 (Path's own raises on an unknown user)
        try:
            checked[-1].stat()
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: {_cause(error)}") from error
    if not checked:
        raise InputError("no paths were given")
    return checked


def find(paths: list[Path], problems: Problems) -> list[Found]:
    # Not resolve(): the names that the user sees, links included, are the ones that name runs.
    paths = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100
    base = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))

    def source(path: Path) -> str:
        return storable(path.relative_to(base).as_posix())

    files: dict[Path, Found] = {}
    # Outer folders go first, so that a file which is also given by name keeps its place in them.
    for top in sorted(paths, key=lambda path: len(path.parts)):
        for path in _walk(top, lambda path, cause: problems.append((source(path), f"skipped: {cause}"))):
            files.setdefault(path.resolve(), Found(path, top, source(path), partial(_open, path)))
    return sorted(files.values(), key=lambda found: [_natural(part) for part in found.path.parts])


def _walk(top: Path, skip: Callable[[Path, str], None]) -> Iterator[Path]:
    """Links are followed last, so that `latest` does not take the place of the run that it points to."""
    waiting, seen = [top], set()
    links: list[Path] = []
    while waiting or links:
        path = (waiting or links).pop()
        try:
            if path.is_file():
                yield path
            elif not path.is_dir():
                skip(path, "not a regular file" if path.exists() else "a broken link")
            elif path.resolve() not in seen:
                seen.add(path.resolve())
                for child in sorted(path.iterdir(), reverse=True):
                    if child.name not in _CLUTTER and not child.name.startswith("._"):
                        (links if child.is_symlink() else waiting).append(child)
        except OSError as error:
            skip(path, _cause(error))


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _natural(name: str) -> list[str | int]:
    """A key that puts run-2 before run-10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]


def _cause(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error).lower()
