"""The notebooks that ship with the package: finding, running and writing them out."""

import atexit
import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path

import jupytext
import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning.local_provisioner import LocalProvisioner
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode

from flakebook.errors import InputError

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def sources() -> dict[str, Path]:
    """Each notebook's jupytext source, by name: from the wheel, or from the checkout of an editable install."""
    package = Path(__file__).parents[1]
    folder = package / "_notebooks" if (package / "_notebooks").is_dir() else package.parents[1] / "notebooks"
    return {path.stem: path for path in sorted(folder.glob("*.py"))}


def read(source: Path) -> NotebookNode:
    """A jupytext source as a notebook, with a kernel named and the same cell ids every time.

    It carries a digest of its cells, so `write_all` can tell whether any copy was edited, even one from the site.
    """
    notebook: NotebookNode = jupytext.read(source, fmt="py:percent")
    notebook.metadata = {"kernelspec": _KERNEL}
    for number, cell in enumerate(notebook.cells):
        cell.id = f"{source.stem}-{number}"
        cell.metadata.pop("lines_to_next_cell", None)
    _stamp(notebook)
    return notebook


def execute(
    notebook: NotebookNode,
    *,
    allow_errors: bool = False,
    on_cell: Callable[[NotebookNode], None] = lambda cell: None,
    provisioner: type[LocalProvisioner] | None = None,
) -> None:
    """Run the notebook in place, in an empty folder and with this interpreter.

    `on_cell` hears of each cell. A `provisioner` starts the kernel in a way of its own.
    """
    environment = {name: value for name, value in os.environ.items() if name != "FLAKEBOOK_HISTORY"}
    with tempfile.TemporaryDirectory(prefix="fb") as folder:
        # With no folders to search, "python3" can only mean this interpreter, which has flakebook.
        kernel = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        if provisioner:
            kernel.provisioner = provisioner(kernel_spec=kernel.kernel_spec, parent=kernel)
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
        try:
            client.execute(cwd=folder, env=environment, cleanup_kc=True)
        finally:
            # If the kernel dies as it starts, nbclient leaves this behind, and it raises at exit.
            atexit.unregister(client._cleanup_kernel)


def write_all(
    folder: Path, *, overwrite: bool = False, history: str | None = None, only: Collection[str] = ()
) -> list[Path]:
    """Write the notebooks into `folder` as `.ipynb`. A copy that has been changed is never replaced unasked.

    Args:
        folder: Where to write them.
        overwrite: Replace changed copies too.
        history: The Python that gives each one its history, in place of the sample.
        only: Their names. By default, all.
    """
    if unknown := sorted(set(only) - set(sources())):
        raise InputError(f"no notebook is called {unknown[0]!r}; choose from {', '.join(sources())}")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file, and the notebooks need a folder")
    wanted = {
        folder / f"{name}.ipynb": read(path) for name, path in sources().items() if not only or name in only
    }
    for path, notebook in wanted.items():
        as_shipped = _digest(notebook)
        for cell in notebook.cells:
            if history and "history" in cell.metadata.get("tags", []):
                cell.source = f"import flakebook as fb\n\nhistory = {history}\nhistory"
        _stamp(notebook)
        if not overwrite and path.exists() and _edited(path, {as_shipped, _digest(notebook)}):
            raise InputError(
                f"{path}: may hold your own edits, so nothing was written; "
                "move it, choose another folder, or pass --force to replace it"
            )
    folder.mkdir(parents=True, exist_ok=True)
    for path, notebook in wanted.items():
        nbformat.write(notebook, path)
    return list(wanted)


def run_file(path: Path, on_cell: Callable[[float], None]) -> str | None:
    """Run a notebook, and save it with its outputs. `on_cell` hears the share done. Gives any error."""
    notebook, error = nbformat.read(path, as_version=4), None
    try:
        execute(notebook, on_cell=lambda cell: on_cell(notebook.cells.index(cell) / len(notebook.cells)))
    except CellExecutionError as fault:
        error = f"{fault.ename}: {fault.evalue}".partition("\n")[0]
    except DeadKernelError:
        error = "its kernel died, perhaps for want of memory"
    nbformat.write(notebook, path)
    return error


def _digest(notebook: NotebookNode) -> str:
    # Jupyter adds an empty cell when the last one is run, and that is no edit.
    cells = [cell.source for cell in notebook.cells if cell.source.strip()]
    return hashlib.sha256(json.dumps(cells).encode()).hexdigest()


def _stamp(notebook: NotebookNode) -> None:
    notebook.metadata["flakebook"] = {"version": 1, "written": _digest(notebook)}


def _edited(path: Path, ours: set[str]) -> bool:
    """Whether its cells match neither its own stamp nor a digest in `ours`. Running it is no edit.

    `ours` is for a copy with no stamp: an earlier site gave none, and some editors drop it.
    """
    try:
        notebook = nbformat.read(path, as_version=4)
        return _digest(notebook) not in {*ours, notebook.metadata.get("flakebook", {}).get("written")}
    except (ValueError, KeyError, AttributeError, TypeError, nbformat.ValidationError):
        return True
