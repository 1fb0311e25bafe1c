"""A part's SHA-256, which it carries in its own metadata. It is of the whole file, with zeros in its own place."""

import hashlib
import re

from flakebook.errors import Unreadable

KEY, BLANK = "sha256", "0" * 64
DAMAGED = "it is damaged; restore it, or move it out of the folder"
_FIELD = f'"{KEY}": "'.encode()
_DIGEST = re.compile(rb'[^"]{64}"\}')


def seal(part: bytes) -> bytes:
    """A part that was written with `BLANK`, with its checksum filled in."""
    start = part.rindex(_FIELD) + len(_FIELD)
    return part[:start] + hashlib.sha256(part).hexdigest().encode() + part[start + len(BLANK) :]


def verify(part: bytes) -> None:
    """Raise `Unreadable` if any byte has changed. A part from before checksums has nothing to check."""
    footer = len(part) - 8 - int.from_bytes(part[-8:-4], "little")
    if not part.endswith(b"PAR1") or footer < 0:
        raise Unreadable(DAMAGED)
    start = part.rfind(_FIELD, footer) + len(_FIELD)
    sealed = start > footer and _DIGEST.match(part, start)
    if sealed and seal(part[:start] + BLANK.encode() + part[start + len(BLANK) :]) != part:
        raise Unreadable(DAMAGED)
