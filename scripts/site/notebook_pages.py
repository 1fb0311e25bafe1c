"""An mkdocs hook that fits mkdocs-jupyter's pages to the site, and links each with its guide.

Each page arrives with 590 KB of JupyterLab's styles, which know one theme. Those go, and the cells take the
site's own code blocks and copy buttons.
"""

import lxml.html
from mkdocs.exceptions import PluginError
from mkdocs.structure.pages import Page

CLUTTER = ("zeroclipboard-container", "clipboard-copy-txt", "celltoolbar", "jp-Collapser", "anchor-link")
LINKS = (
    '<p><a class="md-button" href="{name}.ipynb" download>Download the notebook</a> '
    '<a class="md-button" href="../../guides/{name}/">Read the guide</a></p>'
)
SOURCE = (
    '<p class="fb-rest">The computed numbers on this page come from <a href="../../notebooks/{name}/">its notebook</a>, '
    "which you can download and change.</p>"
)


def on_page_content(html: str, page: Page, **_: object) -> str:
    if page.file.src_uri.startswith("guides/"):
        return html + SOURCE.format(name=page.file.name)
    if not page.file.src_uri.endswith(".ipynb"):
        return html
    # The search finds the guide instead, which says the same in words.
    page.meta["search"] = {"exclude": True}
    page.meta["hide"] = ["toc"]  # code needs the width
    notebook = lxml.html.fragment_fromstring(html, create_parent="div").find_class("jp-Notebook")[0]
    for name in CLUTTER:
        for element in notebook.find_class(name):
            element.drop_tree()
    for element in notebook.xpath(".//*[contains(@class, 'Prompt')]"):
        element.drop_tree()
    for element in notebook.xpath(".//*[starts-with(@class, 'jp-')][@tabindex]"):
        del element.attrib["tabindex"]
    for block in notebook.find_class("highlight-ipynb"):
        block.set("class", "highlight")
        code = block.find("pre")
        code.tag = "code"
        lxml.html.etree.SubElement(block, "pre").append(code)
    for address in notebook.xpath(".//a/@href"):
        if not address.startswith("https://"):
            raise PluginError(f"{page.file.src_uri}: the link {address} would be broken in Jupyter")
    body = lxml.html.tostring(notebook, encoding="unicode")
    return body.replace("</h1>", "</h1>" + LINKS.format(name=page.file.name), 1)
