"""An mkdocs hook that shows each notebook as a page, in the site's own styles, and links it with its guide."""

from pathlib import Path

import lxml.html
import notebook_runs
import site_address
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.pages import Page
from nbconvert import HTMLExporter

from flakebook import releases

# Only the cells, without JupyterLab's styles, which know one theme. A figure stays inline, to follow the page's.
TEMPLATE = """
{% extends "base.html.j2" %}
{% block data_svg scoped %}<div>{{ output.data["image/svg+xml"] | safe }}</div>{% endblock %}
"""
EXPORTER = HTMLExporter(raw_template=TEMPLATE, exclude_anchor_links=True)
LINKS = """
<p><a class="md-button" href="{name}.ipynb" download>Download the notebook</a>
<a class="md-button" href="../../{page}/">Read the {kind}</a></p>
<p>To run it, install flakebook and Jupyter, and open the file. {own}</p>
<div class="highlight"><pre><code>{install} jupyterlab
jupyter lab {name}.ipynb</code></pre></div>
"""
OWN = (
    "For a copy that has been run on <a href='../../your-history/report/#work-in-jupyter'>your own history</a>, use "
    "<code>flakebook notebooks . --only {name} --history reports/ --run</code>."
)
SOURCE = (
    '<p class="fb-rest">The computed numbers on this page come from <a href="../../notebooks/{name}/">its notebook</a>, '
    "which you can download and change.</p>"
)


def on_page_content(html: str, page: Page, config: MkDocsConfig, **_: object) -> str:
    if page.file.src_uri == f"{notebook_runs.page_of(page.file.name)}.md":
        return html + SOURCE.format(name=page.file.name)
    if not page.file.src_uri.endswith(".ipynb"):
        return html
    # The search finds the guide instead, which says the same in words.
    page.meta["search"] = {"exclude": True}
    page.meta["hide"] = ["toc"]  # code needs the width
    return cells_html(notebook_runs.executed(page.file.name, Path(config.config_file_path).parent))


def cells_html(path: Path) -> str:
    """An executed notebook, with links to its download and its guide under its title."""
    notebook = lxml.html.fragment_fromstring(EXPORTER.from_filename(str(path))[0], create_parent="div")
    for element in notebook.xpath(".//*[contains(@class, 'Prompt') or contains(@class, 'jp-Collapser')]"):
        element.drop_tree()
    for element in notebook.xpath(".//*[starts-with(@class, 'jp-')][@tabindex]"):
        del element.attrib["tabindex"]
    for block in notebook.find_class("highlight"):
        block.set("class", "highlight")
        code = block.find("pre")
        code.tag = "code"
        lxml.html.etree.SubElement(block, "pre").append(code)
    for table in notebook.find_class("dataframe"):
        table.getparent().attrib.update({"class": "fb-table", "tabindex": "0"})
        table.attrib.pop("border", None)
        for empty in table.xpath(".//th[not(node())]"):
            empty.tag = "td"
    for address in notebook.xpath(".//a/@href"):
        if not address.startswith("https://"):
            raise PluginError(f"notebooks/{path.stem}.py: the link {address} would be broken in Jupyter")
    body = lxml.html.tostring(notebook, encoding="unicode")
    name, install = path.stem, releases.install_line(releases.PACKAGE, site_address.PLACEHOLDER)
    own = (
        OWN.format(name=name) if "fb.choose(" in notebook.text_content() else "It needs no history of yours."
    )
    page = notebook_runs.page_of(name)
    kind = "guide" if page.startswith("guides/") else "page"
    links = LINKS.format(name=name, page=page, kind=kind, own=own, install=install)
    return body.replace("</h1>", "</h1>" + links, 1)
