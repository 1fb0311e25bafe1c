"""`pattern=`: a glob in which `{run}`, `{job}` and the like capture parts of a path."""

import re
from pathlib import Path

from flakebook.errors import InputError
from flakebook.ingest.files.archives import SUFFIX
from flakebook.ingest.files.finding import Found

FIELDS = ("run", "job", "commit", "tree", "branch", "model", "runner", "started_at")

_WILDCARDS = {"**/": "(?:[^/]+/)*", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class Pattern:
    def __init__(self, text: str) -> None:
        self.text = text
        parts: list[str] = []
        for token in re.findall(rf"\{{[^{{}}]*\}}|\*\*/?|{SUFFIX}(?:/|$)|.", text.removeprefix("./")):
            name = token.strip("{}")
            if re.match(SUFFIX, token):
                # Paths are matched as if unpacked, and a pattern that ends at an archive takes all of it.
                parts.append(
                    f"(?:{SUFFIX})?" + ("/" if token.endswith("/") else "" if token == ".gz" else "/.+")
                )
            elif name == token:
                parts.append(_WILDCARDS.get(token) or re.escape(token))
            elif name in FIELDS:
                group = f"(?P<{name}>[^/]+?)"
                parts.append(f"(?P={name})" if group in parts else group)
            else:
                raise InputError(f"pattern {text!r}: {token} is not one of {{{'}, {'.join(FIELDS)}}}")
        self._regex = re.compile("".join(parts))

    def match(self, found: Found) -> dict[str, tuple[str, Path]] | None:
        """Each field's value, and the file or folder in whose name it is; None if the file does not match."""
        for start in found.starts:
            relative = found.path.relative_to(start)
            if match := self._regex.fullmatch(relative.as_posix()):
                depths = {name: match.string.count("/", 0, match.end(name)) for name in match.groupdict()}
                return {
                    name: (match[name], start.joinpath(*relative.parts[: depth + 1]))
                    for name, depth in depths.items()
                }
        return None
