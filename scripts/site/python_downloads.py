"""Make each pytest recipe's download: its module of the plugin, and what that uses of the others, as one file.

python scripts/site/python_downloads.py k_of_n > conftest.py
"""

import ast
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

PACKAGE = "pytest_flakebook"
SOURCE = Path(__file__).parents[2] / "src" / PACKAGE
# Each download, and the names that it had in earlier releases.
DOWNLOADS: dict[str, dict[str, str]] = {
    "k_of_n": {"PROVIDER": "OWN_ERRORS"},
    "sequential_gate": {},
    "quarantine": {"PROVIDER": "OWN_ERRORS"},
    "retry_transient": {"TRANSIENT": "OWN_ERRORS"},
    "retry_until": {"PROVIDER": "OWN_ERRORS"},
    "soft_checks": {"as_reports": "_as_reports"},
    "deadline": {"within": "call_within"},
    "preflight": {"check": "check_provider"},
    "suite_gate": {},
    "judging": {},
    "record_usage": {},
}
# Other shared functions and classes get an underscore, so that a conftest.py may have a `classify` of its own.
PUBLIC = {"VoteLost", "NoVerdict", "DrawTimeout"}
END_OF_SETTINGS = "# End of settings.\n"
HOW_TO_LOAD = """
Paste this file as conftest.py, or save it as {name}.py and name it in `pytest_plugins`.
It is made from the source of pytest-flakebook, and needs only Python 3.11 and pytest 8.4 or later.
"""
OWN_ERRORS = """
# The class names of your own client's errors, such as "GatewayError". The usual SDKs are known already.
OWN_ERRORS: set[str] = globals().get("OWN_ERRORS", set())
OWN_ERRORS.update([])
"""


@dataclass
class Statement:
    """A top-level statement, with the comments above it."""

    node: ast.stmt
    first_line: int
    lines: list[str]

    @property
    def names(self) -> list[ast.Name]:
        return [node for node in ast.walk(self.node) if isinstance(node, ast.Name)]

    @property
    def defines(self) -> set[str]:
        if isinstance(self.node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            return {self.node.name}
        targets = (
            self.node.targets if isinstance(self.node, ast.Assign) else [getattr(self.node, "target", None)]
        )
        parts = [part for target in targets if target for part in ast.walk(target)]
        return {part.id for part in parts if isinstance(part, ast.Name)}

    def text(self, hidden: set[str]) -> str:
        """The source, with an underscore before each of these names."""
        places = [(name.lineno, name.col_offset, name.id) for name in self.names if name.id in hidden]
        if (own := getattr(self.node, "name", "")) in hidden:
            heading = self.lines[self.node.lineno - self.first_line]
            places.append((self.node.lineno, heading.index(f" {own}") + 1, own))
        if clash := hidden & {node.arg for node in ast.walk(self.node) if isinstance(node, ast.arg)}:
            raise ValueError(f"the parameter {clash.pop()} has the name of a shared function")
        lines = [line.encode() for line in self.lines]  # columns count bytes
        for number, column, name in sorted(places, reverse=True):
            line = lines[number - self.first_line]
            if not line[column:].startswith(name.encode()):  # Python 3.11 misplaces some in f-strings
                raise ValueError(f"cannot find {name} in {line.decode().strip()}")
            lines[number - self.first_line] = line[:column] + b"_" + line[column:]
        return b"".join(lines).decode()


@dataclass
class Module:
    docstring: str
    statements: list[Statement] = field(default_factory=list)
    borrowed: dict[str, str] = field(default_factory=dict)  # the plugin's module that each name comes from
    imported: dict[str, tuple[str, str]] = field(default_factory=dict)  # ("from typing import", "Any")

    @property
    def defines(self) -> set[str]:
        return {name for statement in self.statements for name in statement.defines}


def read_module(name: str) -> Module:
    text = (SOURCE / f"{name}.py").read_text(encoding="utf-8")
    for data in SOURCE.glob("*.json"):
        reading = f'Path(__file__).with_name("{data.name}").read_text(encoding="utf-8")'
        text = text.replace(reading, f"r'''{data.read_text(encoding='utf-8')}'''")
    tree, lines = ast.parse(text), text.splitlines(keepends=True)
    module = Module(ast.get_docstring(tree, clean=False) or "")
    for before, node in zip(tree.body, tree.body[1:], strict=False):
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith(PACKAGE):
            module.borrowed |= {alias.name: str(node.module).partition(".")[2] for alias in node.names}
        elif isinstance(node, ast.Import | ast.ImportFrom):
            start = f"from {node.module} import" if isinstance(node, ast.ImportFrom) else "import"
            for alias in node.names:
                module.imported[alias.asname or alias.name.partition(".")[0]] = (start, ast.unparse(alias))
        else:
            after = before.end_lineno or 0
            module.statements.append(Statement(node, after + 1, lines[after : node.end_lineno]))
    return module


class Bundle:
    """A recipe and the statements that it needs, with each module after those that it borrows from."""

    def __init__(self, recipe: str) -> None:
        self.modules: dict[str, Module] = {}
        self.kept: dict[str, list[Statement]] = defaultdict(list)
        self.imports: set[tuple[str, str]] = set()
        self.read(recipe)
        for statement in self.modules[recipe].statements:
            self.keep(recipe, statement)

    def read(self, name: str) -> None:
        if name not in self.modules:
            module = read_module(name)
            for other in module.borrowed.values():
                self.read(other)
            self.modules[name] = module

    def keep(self, home: str, statement: Statement) -> None:
        if statement not in self.kept[home]:
            self.kept[home].append(statement)
            for name in {name.id for name in statement.names}:
                self.need(home, name)

    def need(self, home: str, name: str) -> None:
        module = self.modules[home]
        if name in module.borrowed:
            self.need(module.borrowed[name], name)
        if name in module.imported:
            self.imports.add(module.imported[name])
        for statement in module.statements:
            if name in statement.defines:
                self.keep(home, statement)

    def import_lines(self) -> str:
        wanted = defaultdict(list)
        for start, name in sorted(self.imports - {("import", "pytest")}):
            wanted[start].append(name)
        lines = [f"import {name}\n" for name in wanted.pop("import", [])]
        lines += [f"{start} {', '.join(names)}\n" for start, names in wanted.items()]
        return "".join(lines) + "\nimport pytest\n"

    def source(self, home: str, hidden: set[str]) -> str:
        module = self.modules[home]
        known = hidden & (module.defines | set(module.borrowed))
        kept = [s for s in module.statements if s in self.kept[home] and s.defines != {"OWN_ERRORS"}]
        return "".join(statement.text(known) for statement in kept)


def download(recipe: str) -> str:
    bundle = Bundle(recipe)
    if shares := len(bundle.modules) > 1:
        bundle.modules = {
            "internals": bundle.modules.get("internals") or read_module("internals")
        } | bundle.modules
        bundle.need("internals", "require_pytest")
    shared = [name for name in bundle.modules if name != recipe and bundle.kept[name]]
    defined = [name for kept in bundle.kept.values() for statement in kept for name in statement.defines]
    if twice := {name for name in defined if defined.count(name) > 1}:
        raise ValueError(f"{recipe}.py would define {', '.join(sorted(twice))} twice")
    hidden = {getattr(statement.node, "name", "_") for name in shared for statement in bundle.kept[name]}
    hidden = {name for name in hidden - PUBLIC if not name.startswith("_")}

    settings, _, body = bundle.source(recipe, hidden).rpartition(END_OF_SETTINGS)
    settings += OWN_ERRORS * ("OWN_ERRORS" in defined)
    docstring = bundle.modules[recipe].docstring.rstrip()
    parts = [f'"""{docstring}\n{HOW_TO_LOAD.format(name=recipe)}"""\n\n{bundle.import_lines()}']
    parts += [settings + END_OF_SETTINGS] * bool(settings)
    for name in shared:
        parts += [f"# ---- Shared, from {PACKAGE}.{name}", bundle.source(name, hidden)]
        parts += ["_require_pytest()"] * (name == "internals")
    parts += ["# ---- The recipe"] * shares + [body]
    # A file that this is pasted into keeps its own meaning for an old name.
    parts += [
        f'globals().setdefault("{old}", {new})  # its earlier name' for old, new in DOWNLOADS[recipe].items()
    ]
    return "\n\n\n".join(part.strip("\n") for part in parts) + "\n"


def downloads() -> dict[str, str]:
    """Each file's text, by its name."""
    return {f"{recipe}.py": download(recipe) for recipe in DOWNLOADS}


if __name__ == "__main__":
    print(download(sys.argv[1]), end="")
