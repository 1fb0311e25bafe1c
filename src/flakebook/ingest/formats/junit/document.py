"""Parses XML without resolving entities, and repairs the invalid XML that current runners write."""

import re
from contextlib import suppress

from lxml import etree
from lxml.etree import _Element as Element

from flakebook.errors import Unreadable
from flakebook.ingest.parsing import limits
from flakebook.ingest.parsing.file import File

__all__ = ["Element", "parse"]

_NO_MEMORY = 2  # libxml2's code
_DECLARATION = re.compile(r"\A\s*(<\?xml\s[^>]*>)?")
_DOCTYPE = re.compile(r"\A(?>\s+|<!--.*?-->|<\?.*?\?>)*+<!DOCTYPE[^\[>]*+(\[.*?\]\s*)?>", re.DOTALL)
_ILLEGAL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_REFERENCE = re.compile(r"&(?:#(\d{1,8});|#x([\da-fA-F]{1,8});|(?!(?:amp|lt|gt|quot|apos);))")
_PIECE = re.compile(
    r"""(?P<verbatim> <!\[CDATA\[.*?(?:\]\]>|\Z) | <!--.*?(?:-->|\Z) | <\?[^<>]*\?> )
      | (?P<tag> </?[^\W\d][\w:.-]*+ (?:\s++[\w:.-]++\s*+=\s*+(?:"[^"]*+"|'[^']*+'))*+ \s*+/?> )
      | <?[^<]*""",
    re.DOTALL | re.VERBOSE,
)


def parse(file: File, problems: list[str]) -> Element:
    if file.encoding == "utf-8" and b"<!ENTITY" not in file.data:
        for encoding in ("utf-8", None):  # None leaves it to the declaration
            with suppress(etree.XMLSyntaxError):
                return _parse(file.data, encoding)
    # The text is decoded by now, so its declaration can only mislead. With no DOCTYPE there are no entities.
    text = _DOCTYPE.sub("", _DECLARATION.sub("", file.text, count=1), count=1)
    try:
        return _parse(text.encode())
    except etree.XMLSyntaxError as error:
        if getattr(error, "code", None) == _NO_MEMORY:
            raise MemoryError from error
        if "Excessive depth" in str(error.msg):
            raise limits.too_deep("XML") from error
        fault = " ".join(str(error.msg).split())[:200]
    try:
        root = _parse(_PIECE.sub(_repair, _ILLEGAL.sub("", text)).encode())
    except etree.XMLSyntaxError as error:
        # Half a report is worse than none: its last retry would pass for a final result.
        raise Unreadable(f"the XML is cut short or broken: {fault}") from error
    problems.append(f"invalid XML was repaired: {fault}")
    return root


def _parse(data: bytes, encoding: str | None = "utf-8") -> Element:
    # huge_tree, because a message can pass libxml2's usual limit of 10 MB.
    parser = etree.XMLParser(
        encoding=encoding, resolve_entities=False, huge_tree=True, remove_comments=True, remove_pis=True
    )
    root = etree.fromstring(data, parser)
    if root.nsmap.get(root.prefix):
        for element in root.iter("{*}*"):
            element.tag = etree.QName(element).localname
    return root


def _repair(piece: re.Match[str]) -> str:
    if piece["verbatim"]:
        return piece[0]
    text = _REFERENCE.sub(_reference, piece[0])
    if piece["tag"]:
        return "<" + text[1:].replace("<", "&lt;")
    return text.replace("<", "&lt;").replace(">", "&gt;")


def _reference(match: re.Match[str]) -> str:
    """Escape a bare ampersand, and drop a reference to a character that XML forbids."""
    if match[0] == "&":
        return "&amp;"
    code = int(match[1]) if match[1] else int(match[2], 16)
    if code == 0x1B:
        return "#x1B"  # as pytest spells it, so that the whole colour code is removed from a message
    legal = (
        code in (9, 10, 13) or 0x20 <= code < 0xD800 or 0xE000 <= code < 0xFFFE or 0xFFFF < code < 0x110000
    )
    return match[0] if legal else ""
