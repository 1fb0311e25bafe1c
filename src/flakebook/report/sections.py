"""Run the part of each notebook that reads a history, and turn what it shows into HTML."""

import pickle
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from html import escape
from pathlib import Path

from markdown_it import MarkdownIt
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook

from flakebook import formatting
from flakebook.display import notebooks
from flakebook.history import History

# One kernel runs every notebook, so that the history is read and analysed once. Each starts with no names.
_START = """\
%reset -f
import flakebook as fb
from flakebook.report.sections import handed_over
history = handed_over({path!r})"""


@dataclass
class Section:
    name: str
    title: str
    place: int
    imports: NotebookNode
    cells: list[NotebookNode] = field(repr=False)
    html: str = ""
    error: str = ""


def find() -> list[Section]:
    """Every notebook's history part, not yet run, in the report's order."""
    found = [_section(name, notebooks.read(path)) for name, path in notebooks.sources().items()]
    return sorted(filter(None, found), key=lambda section: section.place)


def run(history: History, on_progress: Callable[[str, float], None]) -> list[Section]:
    """Every section, with what it shows for `history`."""
    sections = find()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "history.pickle"
        path.write_bytes(pickle.dumps(history))
        starts = [new_code_cell(_START.format(path=str(path))) for _ in sections]
        combined = new_notebook()
        for start, section in zip(starts, sections, strict=True):
            combined.cells += [start, section.imports, *section.cells]
        steps = {start.id: (sections[n].title, n / len(sections)) for n, start in enumerate(starts)}
        notebooks.execute(
            combined,
            allow_errors=True,
            on_cell=lambda cell: on_progress(*steps[cell.id]) if cell.id in steps else None,
        )
    for start, section in zip(starts, sections, strict=True):
        _render(section, [start, section.imports])
    return sections


@cache
def handed_over(path: str) -> History:
    """In the kernel: the history that `run` has just written to its own scratch folder."""
    history: History = pickle.loads(Path(path).read_bytes())
    return history


def _section(name: str, notebook: NotebookNode) -> Section | None:
    cells = notebook.cells
    start = next((n for n, cell in enumerate(cells) if "report" in cell.metadata), None)
    if start is None:
        return None
    imports = [cell for cell in cells if cell.cell_type == "code"][1]
    title = cells[start].source.partition("\n")[0].lstrip("# ")
    return Section(name, title, cells[start].metadata.report, imports, cells[start:])


def _render(section: Section, set_up: list[NotebookNode]) -> None:
    """Fill in the section's HTML, up to its first error. Prose whose cells showed nothing is left out."""
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    prose = ""
    for cell in [*set_up, *section.cells]:
        if cell.cell_type == "markdown":
            prose = markdown.render(cell.source)
            continue
        for output in cell.outputs:
            if output.output_type == "error":
                section.error = formatting.printable(
                    f"{output.ename}: {output.evalue}".partition("\n")[0], 300
                )
                return
            if "flakebook" in output.get("metadata", {}):
                section.html += prose + output.data["text/html"]
                prose = ""
    code = "\n\n".join(cell.source for cell in [section.imports, *section.cells] if cell.cell_type == "code")
    section.html += f'<details><summary>Code</summary><pre tabindex="0">{escape(code)}</pre></details>'
