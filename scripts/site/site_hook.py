"""The mkdocs hook: run each notebook once, publish it, and splice its values into the guides."""

from pathlib import Path

import nbformat
import notebook_runs
import slow_work
import splicing
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from flakebook.display import notebooks

values: dict[str, splicing.Values] = {}
splicers: dict[str, splicing.Splicer] = {}


class NotebookPage(File):
    """A page that holds only a notebook's title, until notebook_pages.py fills it."""

    def is_documentation_page(self) -> bool:
        return True


@event_priority(100)  # so that the notebooks run while the other hooks work
def on_files(files: Files, config: MkDocsConfig) -> Files:
    root = Path(config.config_file_path).parent
    # A preview leaves guides out, and their notebooks go with them.
    left_out = {file.src_uri.removesuffix(".md") for file in files if file.inclusion.is_excluded()}
    sources = sorted((root / "notebooks").glob("*.py"))
    sources = [path for path in sources if notebook_runs.page_of(path.stem) not in left_out]
    notebook_runs.start(sources, root)
    for source in sources:
        name, opening = source.stem, notebooks.read(source).cells[0].source.partition("\n")[0]
        files.append(NotebookPage.generated(config, f"notebooks/{name}.ipynb", content=opening))
        executed = str(notebook_runs.executed(name, root))
        files.append(File.generated(config, f"notebooks/{name}/{name}.ipynb", abs_src_path=executed))
    styles = Path(notebooks.__file__).parent / "outputs.css"
    files.append(File.generated(config, "assets/outputs.css", abs_src_path=str(styles)))
    return files


def on_nav(_: object, config: MkDocsConfig, files: Files) -> None:
    slow_work.finish()
    values.clear()
    for name in (file.name for file in files if isinstance(file, NotebookPage)):
        path = notebook_runs.executed(name, Path(config.config_file_path).parent)
        values[name] = splicing.Values(nbformat.read(path, as_version=4), path.with_suffix(".values"))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    name = page.file.src_uri
    splicers[name] = splicing.Splicer(name, values)
    return markdown if name.endswith(".ipynb") else splicers[name].before(markdown)


def on_page_content(html: str, page: Page, **_: object) -> str:
    return splicers[page.file.src_uri].after(html)


def on_post_page(html: str, page: Page, **_: object) -> str:
    if splicing.TOKEN.search(html):
        raise PluginError(f"{page.file.src_uri}: a heading cannot hold a notebook's value")
    return html
