"""What holds for JavaScript's runners whichever format reports them."""

import re

from flakebook.ingest.parsing.ids import UNNAMED

_MOCHA_HOOK = re.compile(r'"(before|after) (each|all)" hook')


def base_name(path: str) -> str:
    """All that an absolute path and a relative one share on every checkout."""
    return path.replace("\\", "/").rpartition("/")[2]


def full_title(*titles: str) -> str:
    """Jest's and Mocha's id. It has no file, because their JUnit reporters do not always give one."""
    return " ".join(" ".join(titles).replace(" \u203a ", " ").split()) or UNNAMED


def is_mocha_hook(title: str) -> bool:
    return bool(_MOCHA_HOOK.search(title))
