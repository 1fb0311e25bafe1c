"""Run the notebooks for the site, and keep each one's outputs until something that it depends on changes."""

import compileall
import hashlib
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

import nbformat
import slow_work
import warm_kernels
from mkdocs.exceptions import PluginError
from nbclient.exceptions import CellExecutionError

from flakebook import formatting
from flakebook.display import notebooks

SAVE = "import runpy as _runpy\n_runpy.run_path({script!r})['save'](globals(), {target!r})"
# These start first, so that no core is left to run one alone at the end.
SLOWEST = ("gate", "retries", "fix_first", "bisecting")


def start(sources: list[Path], root: Path) -> None:
    """Queue those whose outputs are out of date. They are at `executed` once `slow_work.finish` returns."""
    # Where Python is told to write no bytecode, each kernel would compile the package again.
    compileall.compile_dir(root / "src", quiet=2)
    shared = fingerprint(root / "src")
    place = {name: number for number, name in enumerate(SLOWEST)}
    for source in sorted(sources, key=lambda source: place.get(source.stem, len(SLOWEST))):
        target, key = executed(source.stem, root), hashlib.sha256(shared + source.read_bytes()).hexdigest()
        stamp = target.with_suffix(".sha256")
        if not (target.exists() and stamp.exists() and stamp.read_text() == key):
            slow_work.start(f"notebooks/{source.name}", partial(_run, source, target, key))


def page_of(name: str) -> str:
    """The page that a notebook belongs to, which is its guide unless it is named here."""
    return {"methods": "reference/methods"}.get(name, f"guides/{name}")


def executed(name: str, root: Path) -> Path:
    return root / ".cache" / "notebooks" / f"{name}.ipynb"


def fingerprint(package: Path) -> bytes:
    """A hash of all else that can change a notebook's outputs: the package, its data, the libraries."""
    digest = hashlib.sha256(" ".join(sorted({f"{d.name}={d.version}" for d in distributions()})).encode())
    for path in sorted(package.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.name.encode() + path.read_bytes())
    return digest.digest()


def _run(source: Path, target: Path, key: str) -> None:
    stamp = target.with_suffix(".sha256")
    notebook = notebooks.read(source)
    target.parent.mkdir(parents=True, exist_ok=True)
    stamp.unlink(missing_ok=True)
    script, saved = Path(__file__).with_name("notebook_values.py"), target.with_suffix(".values").absolute()
    notebook.cells.append(nbformat.v4.new_code_cell(SAVE.format(script=str(script), target=str(saved))))
    try:
        notebooks.execute(notebook, provisioner=warm_kernels.provisioner())
    except CellExecutionError as error:
        raise PluginError(f"notebooks/{source.name}: {formatting.printable(str(error))}") from None
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if output.get("name") == "stderr":
                raise PluginError(f"notebooks/{source.name} wrote a warning: {output.text}")
    notebook.cells.pop()
    nbformat.write(notebook, target)
    stamp.write_text(key)
