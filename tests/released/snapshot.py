"""Print the installed flakebook's names, parameters and flags as JSON. Run it on each release, into its folder here."""

import ast
import inspect
import json
import pkgutil
from importlib import import_module

import typer

import flakebook
from flakebook.cli import app


def parameters(function):
    """Each as `name`, with `*` before one that is keyword-only and `=` after one that has a default."""
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return ["*" * (p.kind >= p.VAR_POSITIONAL) + p.name + "=" * (p.default is not p.empty) for p in found]


def defined(module):
    names = list(getattr(module, "__all__", []))
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            names += [
                n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
            ]
        names += [getattr(node, "name", "_")]
    return [name for name in names if not name.startswith("_") and hasattr(module, name)]


def names():
    found = {}
    modules = [each.name for each in pkgutil.walk_packages(flakebook.__path__, "flakebook.")]
    for module in map(import_module, ["flakebook", *(name for name in modules if "__main__" not in name)]):
        found[module.__name__] = []
        for name in defined(module):
            value = getattr(module, name)
            ours = getattr(value, "__module__", "").startswith("flakebook")
            found[f"{module.__name__}:{name}"] = parameters(value) if ours else []
            for member in vars(value) if ours and inspect.isclass(value) else []:
                if not member.startswith("_"):
                    found[f"{module.__name__}:{name}.{member}"] = parameters(getattr(value, member))
    return found


def flags():
    commands = typer.main.get_command(app).commands
    return {
        name: [o for p in each.params for o in p.opts if o.startswith("-")] for name, each in commands.items()
    }


if __name__ == "__main__":
    lines = [
        f"{json.dumps(name)}: {json.dumps(value)}" for name, value in (names() | {"flags": flags()}).items()
    ]
    print("{", ",\n".join(lines), "}", sep="\n")
