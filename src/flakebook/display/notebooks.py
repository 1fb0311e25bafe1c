"""The notebooks that ship with the package: finding, running and writing them out."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import jupytext
import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbformat import NotebookNode

from flakebook.errors import InputError

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def sources() -> dict[str, Path]:
    """Each notebook's jupytext source, by name: from the wheel, or from the checkout of an editable install."""
    package = Path(__file__).parents[1]
    folder = package / "_notebooks" if (package / "_notebooks").is_dir() else package.parents[1] / "notebooks"
    return {path.stem: path for path in sorted(folder.glob("*.py"))}


def read(source: Path) -> NotebookNode:
    """A jupytext source as a notebook, with a kernel named and the same cell ids every time."""
    notebook: NotebookNode = jupytext.read(source, fmt="py:percent")
    notebook.metadata = {"kernelspec": _KERNEL}
    for number, cell in enumerate(notebook.cells):
        cell.id = f"{source.stem}-{number}"
        cell.metadata.pop("lines_to_next_cell", None)
    return notebook


def execute(
    notebook: NotebookNode,
    *,
    allow_errors: bool = False,
    on_cell: Callable[[NotebookNode], None] = lambda cell: None,
) -> None:
    """Run the notebook in place, in an empty folder and with this interpreter. `on_cell` hears of each cell."""
    environment = {name: value for name, value in os.environ.items() if name != "FLAKEBOOK_HISTORY"}
    with tempfile.TemporaryDirectory(prefix="fb") as folder:
        # With no folders to search, "python3" can only mean this interpreter, which has flakebook.
        kernel = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        if os.name == "posix" and len(folder) < 90:  # a socket's path is limited to about 100 bytes
            kernel.transport, kernel.ip = "ipc", f"{folder}/k"
        client = NotebookClient(
            notebook,
            km=kernel,
            allow_errors=allow_errors,
            record_timing=False,
            startup_timeout=300,
            shutdown_kernel="immediate",
            extra_arguments=["--HistoryManager.enabled=False"],
            on_cell_start=lambda cell, cell_index: on_cell(cell),
        )
        client.execute(cwd=folder, env=environment, cleanup_kc=True)


def write_all(folder: Path, *, overwrite: bool = False) -> list[Path]:
    """Write every notebook into `folder` as `.ipynb`. A copy that has been changed is never replaced unasked."""
    texts = {folder / f"{name}.ipynb": nbformat.writes(read(path)) + "\n" for name, path in sources().items()}
    for path, text in texts.items():
        if not overwrite and path.exists() and path.read_text(encoding="utf-8", errors="replace") != text:
            raise InputError(
                f"{path}: exists and differs; choose another folder, or pass --force to replace it"
            )
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in texts.items():
        path.write_text(text, encoding="utf-8")
    return list(texts)
