"""Where the guide's site is, for links and install lines. Nothing here goes to the network."""

import json
import os
import shlex
from functools import cache
from importlib import metadata

VARIABLE = "FLAKEBOOK_URL"
SERVED_FROM_A_CLONE = "http://127.0.0.1:8000/"


@cache
def _origin() -> str:
    """An installer notes the address of a wheel in this file, without any password."""
    return str(
        json.loads(metadata.distribution("flakebook").read_text("direct_url.json") or "{}").get("url", "")
    )


def site() -> str:
    """`known`, or else where `mkdocs serve` shows it."""
    return known() or SERVED_FROM_A_CLONE


def known() -> str | None:
    """`$FLAKEBOOK_URL`, or else the site that this copy was installed from."""
    for address in (os.environ.get(VARIABLE, ""), _origin().rpartition("/wheels/")[0]):
        if address.startswith(("https://", "http://")):
            return address.rstrip("/") + "/"
    return None


def guide(name: str) -> str:
    """A guide's address. The name may end in an anchor."""
    page, mark, anchor = name.partition("#")
    return f"{site()}guides/{page}/{mark}{anchor}"


@cache
def wheel(package: str) -> str:
    """A package's path on the site. Both are released together, under one version."""
    return f"wheels/{package.replace('-', '_')}-{metadata.version('flakebook')}-py3-none-any.whl"


def install(package: str) -> str:
    return f"pip install {shlex.quote(site() + wheel(package))}"


def download(recipe: str) -> str:
    return f"curl -fsSLO {shlex.quote(f'{site()}recipes/typescript/{recipe}')}"
