"""An mkdocs hook that builds both wheels into the site, and writes the site's address into each install line.

A page or a recipe says `SITE-URL/`. That becomes the address that the site was built for, and `assets/site.js` then
puts in the one at which it is being read.
"""

import subprocess
import sys
import tempfile
from html import escape
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, Files

from flakebook.display import addresses

PLACEHOLDER = "SITE-URL/"
PROJECTS = {"flakebook": ".", "pytest-flakebook": "src/pytest_flakebook"}


def address(config: MkDocsConfig) -> str:
    return config.site_url.rstrip("/") + "/" if config.site_url else addresses.SERVED_FROM_A_CLONE


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for package, folder in PROJECTS.items():
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", out]
            done = subprocess.run(
                command, cwd=Path(config.config_file_path).parent / folder, capture_output=True, text=True
            )
            built = Path(out, Path(addresses.wheel(package)).name)
            if not built.exists():
                raise PluginError(f"{built.name} was not built: {done.stderr}")
            files.append(File.generated(config, addresses.wheel(package), content=built.read_bytes()))
    return files


@event_priority(-50)  # after the hooks that add install lines
def on_page_content(html: str, config: MkDocsConfig, **_: object) -> str:
    return html.replace(PLACEHOLDER, f"<span data-site>{escape(address(config))}</span>")


def on_post_page(html: str, config: MkDocsConfig, **_: object) -> str:
    return html.replace("<html ", f'<html data-built-for="{escape(address(config))}" ', 1)


def on_post_build(config: MkDocsConfig) -> None:
    for path in Path(config.site_dir).glob("recipes/**/*.*"):
        if PLACEHOLDER.encode() in (text := path.read_bytes()):
            path.write_bytes(text.replace(PLACEHOLDER.encode(), address(config).encode()))
