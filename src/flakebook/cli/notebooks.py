"""`flakebook notebooks`"""

from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")],
    force: Annotated[bool, typer.Option("--force", help="Replace copies that you have changed.")] = False,
) -> None:
    """Write the notebooks out as .ipynb files, to work on in Jupyter."""
    from flakebook.display import notebooks

    for path in notebooks.write_all(folder, overwrite=force):
        print(path)
