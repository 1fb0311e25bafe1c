"""Masks credentials, and as little else as it can: failures are grouped by the words that remain."""

import re
from collections.abc import Callable
from hashlib import sha256
from typing import NamedTuple

# Every repeat below is bounded, or consumes what it scans, so that time stays linear.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%3D)|(?<=%20))"
# What lies between a name and its value, in a URL, a header, JSON, a repr or an escaped string.
_IS = r"""[\\"']{0,4}\]?(?:[ \t]{0,3}(?:=>|[:=])|(?<=["']),(?= ?b["']))[ \t]{0,3}(?:b(?=["']))?"""
_VALUE = (
    r"""(?P<quote>\\{0,3}["'])?(?!\[masked)(?P<secret>(?(quote)[^"'\\\r\n]++|[^\s"'\\&,;<>()\[\]{}]++\(?))"""
)
_CODE = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)+|[A-Z]+(_[A-Z\d]+)+|[$<{%].*|.*\(")
_NO_PASSWORD = re.compile(r"(?i)none|null|nil|true|false|undefined|yes|no|[*.=]+|\w*pass(word|wd)")


def _is_random(text: str) -> bool:
    """Whether it looks generated, unlike `sk-learn-pipeline-case-12` or `authentication`."""
    return any(
        len(word) >= 8 and not word.isdigit() and not (word.isalpha() and _is_one_word(word))
        for word in re.split(r"[^A-Za-z\d]", text)
    )


def _is_one_word(word: str) -> bool:
    return len(word) < 20 and (word.isupper() or sum(map(str.isupper, word)) <= len(word) // 4)


def _is_token(match: re.Match[str]) -> bool:
    return _is_random(match["secret"])


def _is_key(match: re.Match[str]) -> bool:
    value = match["secret"]
    is_code = len(value) < 40 and _CODE.fullmatch(value)
    return not is_code and " " not in value and not value.endswith("(") and _is_random(value)


def _is_password(match: re.Match[str]) -> bool:
    value = match["secret"]
    if _NO_PASSWORD.fullmatch(value) or value.isspace() or (not match["quote"] and _CODE.fullmatch(value)):
        return False
    # Not prose, such as "password: required".
    return bool(match["quote"]) or "=" in match["is"] or not value.rstrip(".").isalpha()


class _Shape(NamedTuple):
    """`hints` are in lower case. Text with none of them is not searched, which is nearly all text."""

    hints: tuple[str, ...]
    pattern: re.Pattern[str]
    confirms: Callable[[re.Match[str]], bool] = bool


_SHAPES = (
    _Shape(
        ("private key",),
        # With no last line, the block was cut short, and all that follows is key.
        re.compile(
            r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?!\[masked)(?P<secret>.+?)(?=-----END|\Z)"
        ),
    ),
    _Shape(("sk-",), re.compile(_START + r"(?P<secret>sk-[\w-]{20,})"), _is_token),
    _Shape(
        ("aiza", "ya29.", "gocspx-", "akia", "asia", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
        re.compile(
            _START + r"(?P<secret>(?:AIza|ya29\.|GOCSPX-)[\w-]{24,}|A[KS]IA[A-Z\d]{16}(?![A-Za-z\d])"
            r"|gh[pousr]_[A-Za-z\d]{20,}|github_pat_\w{40,})"
        ),
    ),
    _Shape(
        ("hf_", "gsk_", "xox", "xapp-"),
        re.compile(_START + r"(?P<secret>(?:hf|gsk)_[A-Za-z\d]{30,}|(?:xox[a-z]|xapp)-\d[\w-]{10,})"),
    ),
    _Shape(("hooks.slack.com",), re.compile(r"hooks\.slack\.com/[a-z]{1,12}/(?P<secret>[\w/]{20,})")),
    _Shape(
        ("eyj",),
        re.compile(_START + r"(?P<secret>eyJ[\w-]{8,}+(?:\.[\w-]++)*+)"),
        lambda match: "." in match["secret"],
    ),
    _Shape(("://",), re.compile(r"""://(?!\[masked)(?P<secret>[^\s/:@"'?#]{0,200}+:[^\s/"'?#]{1,500})@""")),
    _Shape(
        ("authorization",),
        re.compile(
            rf"""(?i)authorization{_IS}[\\"']{{0,4}}(?:bearer|basic|token) (?P<secret>[\w.~+/=-]{{4,}})"""
        ),
        lambda match: not (match["secret"].isalpha() and _is_one_word(match["secret"])),
    ),
    _Shape(("bearer ",), re.compile(r"(?i)bearer (?P<secret>[\w.~+/=-]{16,})"), _is_key),
    _Shape(
        ("key", "token", "secret", "sig", "authorization"),
        re.compile(
            r"(?i)(?:(?:api|access|secret|private|account|subscription)[_-]?key|(?<!unexpected )token|secret"
            rf"|authorization|[?&](?:key|sig|signature|x-amz-signature)){_IS}{_VALUE}"
        ),
        _is_key,
    ),
    _Shape(
        ("passw", "passphrase"), re.compile(rf"(?i)pass(?:word|wd|phrase)(?P<is>{_IS}){_VALUE}"), _is_password
    ),
)
_HINTS = tuple((hint, shape) for shape in _SHAPES for hint in shape.hints)


def mask(text: str, *, keep_distinct: bool = False) -> str:
    """The text with `[masked]` for each credential. Masking it again changes nothing.

    `keep_distinct` is for test ids: each mask gets a short digest, so that two cases do not become one test.
    """
    lower = text.lower()

    def cover(match: re.Match[str]) -> str:
        if not shape.confirms(match):
            return match[0]
        digest = (
            f" {sha256(match['secret'].encode(errors='replace')).hexdigest()[:6]}" if keep_distinct else ""
        )
        return f"{text[match.start() : match.start('secret')]}[masked{digest}]{text[match.end('secret') : match.end()]}"

    done = None
    for hint, shape in _HINTS:
        if hint in lower and shape is not done:
            text, done = shape.pattern.sub(cover, text), shape
    return text
