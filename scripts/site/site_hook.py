"""The mkdocs hook: run each notebook once, publish it, splice its outputs into the guides, and add the downloads.

`{{ retries.curve }}` is the output of the cell labelled `curve` in notebooks/retries.py, and
`{{ retries.curve.rate }}` is the value called `rate` in that output.
"""

import hashlib
import os
import re
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distributions
from pathlib import Path

import lxml.html
import nbformat
import python_downloads
import typescript_downloads
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page
from nbclient.exceptions import CellExecutionError
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from flakebook import formatting
from flakebook.display import notebooks

PLACEHOLDER = re.compile(r"(?<!\$)\{\{ *([\w.-]+) *\}\}")  # GitHub's ${{ }} is left alone
TOKEN = re.compile(r"<p>FBOUTPUT(\d+)X</p>|FBOUTPUT(\d+)X")

outputs: dict[str, str] = {}
spliced: list[str] = []


@event_priority(100)  # before mkdocs-jupyter looks for notebooks
def on_files(files: Files, config: MkDocsConfig) -> Files:
    root = Path(config.config_file_path).parent
    # A preview leaves guides out, and their notebooks go with them.
    left_out = {file.name for file in files if file.inclusion.is_excluded() and "guides/" in file.src_uri}
    sources = [path for path in sorted((root / "notebooks").glob("*.py")) if path.stem not in left_out]
    shared, cache = fingerprint(root / "src"), root / ".cache" / "notebooks"
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        executed = list(pool.map(lambda source: run_once(source, cache, shared), sources))
    outputs.clear()
    for path in executed:
        outputs.update(labelled_outputs(path))
        files.append(
            File(f"notebooks/{path.name}", str(cache.parent), config.site_dir, use_directory_urls=True)
        )
    styles = Path(notebooks.__file__).parent / "outputs.css"
    files.append(File.generated(config, "assets/outputs.css", abs_src_path=str(styles)))
    for language, maker in [("python", python_downloads), ("typescript", typescript_downloads)]:
        for name, text in maker.downloads().items():
            files.append(File.generated(config, f"recipes/{language}/{name}", content=text))
    return files


def fingerprint(package: Path) -> bytes:
    """A hash of all else that can change a notebook's outputs: the package, its data, the libraries."""
    digest = hashlib.sha256(" ".join(sorted({f"{d.name}={d.version}" for d in distributions()})).encode())
    for path in sorted(package.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.name.encode() + path.read_bytes())
    return digest.digest()


def run_once(source: Path, cache: Path, shared: bytes) -> Path:
    """The executed notebook, from the cache if nothing that it depends on has changed."""
    target = cache / f"{source.stem}.ipynb"
    stamp = target.with_suffix(".sha256")
    key = hashlib.sha256(shared + source.read_bytes()).hexdigest()
    if target.exists() and stamp.exists() and stamp.read_text() == key:
        return target
    notebook = notebooks.read(source)
    try:
        notebooks.execute(notebook)
    except CellExecutionError as error:
        raise PluginError(f"notebooks/{source.name}: {formatting.printable(str(error))}") from None
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if output.get("name") == "stderr":
                raise PluginError(f"notebooks/{source.name} wrote a warning: {output.text}")
    cache.mkdir(parents=True, exist_ok=True)
    stamp.unlink(missing_ok=True)
    nbformat.write(notebook, target)
    stamp.write_text(key)
    return target


def labelled_outputs(path: Path) -> dict[str, str]:
    found: dict[str, str] = {}
    for cell in nbformat.read(path, as_version=4).cells:
        shown = [output for output in cell.get("outputs", []) if "flakebook" in output.get("metadata", {})]
        if "label" not in cell.metadata or not shown:
            continue
        label = f"{path.stem}.{cell.metadata.label}"
        if label in found:
            raise PluginError(f"notebooks/{path.stem}.py: two cells are labelled {cell.metadata.label}")
        found[label] = "".join(coloured(output.data["text/html"]) for output in shown)
        for output in reversed(shown):  # the first use of a name wins
            found.update({f"{label}.{name}": text for name, text in output.metadata.flakebook.items()})
    return found


def coloured(html: str) -> str:
    """Output of `show.code` with the site's syntax colours; anything else as it is."""
    match = re.match(r'<div class="highlight[^>]*><pre[^>]*><code class="language-(\w+)"', html)
    if not match:
        return html
    text = lxml.html.fromstring(html).text_content()
    return highlight(text, get_lexer_by_name(match[1]), HtmlFormatter(wrapcode=True))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Swap each placeholder for a token, so that Markdown never sees the output itself."""

    def token(match: re.Match[str]) -> str:
        if match[1] not in outputs:
            raise PluginError(f"{page.file.src_uri}: no notebook output is labelled {match[1]}")
        spliced.append(outputs[match[1]])
        return f"FBOUTPUT{len(spliced) - 1}X"

    spliced.clear()
    if page.file.src_uri.startswith("guides/"):
        page.meta["search"] = {"boost": 3}  # someone with a symptom wants a guide before the reference
    return markdown if page.file.src_uri.endswith(".ipynb") else PLACEHOLDER.sub(token, markdown)


def on_page_content(html: str, page: Page, **_: object) -> str:
    def output(match: re.Match[str]) -> str:
        text = spliced[int(match[1] or match[2])]
        is_block = text.startswith(("<p", "<div", "<figure"))
        if match[2] and is_block:
            raise PluginError(f"{page.file.src_uri}: a whole output needs its own paragraph: {text[:120]}")
        return text if is_block or match[2] else f"<p>{text}</p>"

    return TOKEN.sub(output, html)


def on_post_page(html: str, page: Page, **_: object) -> str:
    if TOKEN.search(html):
        raise PluginError(f"{page.file.src_uri}: a heading cannot hold a notebook output")
    return html
