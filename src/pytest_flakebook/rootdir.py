"""pytest picks its root folder before it knows a plugin's flags, so it takes a flag's file for a test's path."""

from itertools import pairwise

import pytest

FLAG = "--flakebook-baseline"
ROOT_FILES = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg", "setup.py")


def refuse_moved_root(config: pytest.Config, args: list[str]) -> None:
    """A file outside the project would hide its settings, and give every test an id that the baseline lacks."""
    if config.known_args_namespace.rootdir or config.known_args_namespace.inifilename:
        return
    here = config.invocation_params.dir
    roots = (folder for folder in (here, *here.parents) if any((folder / f).exists() for f in ROOT_FILES))
    project = next(roots, here)
    if config.rootpath.is_relative_to(project):
        return
    for flag, file in pairwise(args):
        path = (here / file).resolve() if flag == FLAG else project
        if path.exists() and not path.is_relative_to(project):
            raise pytest.UsageError(
                f"write {FLAG}={file}, with an equals sign. The file is outside the project, "
                f"so pytest has taken {config.rootpath} for the project's root."
            )
