"""Build each single-file TypeScript download from the modules in src/typescript.

A download keeps its types and comments, since people read and edit it, and no bundler keeps those. So modules
are joined as text, which asks three things of them: a top-level statement starts in the first column and no other
line does, except with a closing bracket; no two modules of a download declare one name; and nothing is imported
under another name.
"""

import re
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "src" / "typescript"
ENTRIES = [
    "vitest/k-of-n.ts",
    "vitest/quarantine.ts",
    "vitest/retry-transient.ts",
    "vitest/baseline.ts",
    "vitest/record-usage.ts",
    "jest/flakebook-jest.ts",
    "jest/flakebook-jest-reporter.cjs",
]

_HEADER = re.compile(r"\A(?://.*\n)+")
_IMPORT = re.compile(r'^import (?P<what>[^;]+?) from "(?P<where>[^"]+)"[^;]*;\n', re.MULTILINE)
# It starts with its comments, and runs to the next line that has neither an indent nor a closing bracket.
_STATEMENT = re.compile(r"(?:(?://|/\*| \*).*\n)*\w.*\n(?:(?:[ )\]}].*)?\n)*")
_DECLARED = re.compile(
    r"^(?:export )?(?:async )?(?:function\*?|class|interface|type|const|let) (?:\{ \w+: )?(\w+)", re.MULTILINE
)
_NOT_CODE = re.compile(r'/\*.*?\*/|(?:^|(?<= ))// [^\n]*|"(?:[^"\\\n]|\\.)*"', re.DOTALL | re.MULTILINE)
_NAME = re.compile(r"(?<![\w$])(?<![^.]\.)[\w$]+")  # not a property, though it may be spread


@dataclass(frozen=True)
class Statement:
    module: Path
    text: str

    @property
    def name(self) -> str | None:
        declared = _DECLARED.search(self.text)
        return declared[1] if declared else None

    @property
    def mentions(self) -> set[str]:
        return set(_NAME.findall(_NOT_CODE.sub("", self.text)))


def downloads() -> dict[str, str]:
    """Each download's text, by its file name."""
    return {Path(entry).name: build(SOURCE / entry) for entry in ENTRIES}


def build(entry: Path) -> str:
    """One file with the entry's exports, and as much of the modules behind it as they use."""
    entry = entry.resolve()
    text = entry.read_text("utf-8")
    if entry.suffix != ".ts":
        return text
    outside: dict[str, set[str]] = {}
    statements = _used(_read(entry, outside, set()), entry)
    mentioned = set().union(*(statement.mentions for statement in statements))
    parts = [_header(text) + _imports(outside, mentioned)]
    for module in dict.fromkeys(statement.module for statement in statements):
        body = "".join(statement.text for statement in statements if statement.module == module)
        if module != entry:
            about = _header(module.read_text("utf-8")).removeprefix("// ") or f"{module.name}\n"
            body = f"// ---- {about}\n" + re.sub(r"^export ", "", body, flags=re.MULTILINE)
        elif len(parts) > 1:
            body = f"// ---- What this file exports.\n\n{body}"
        parts.append(body)
    return "\n\n".join(part.strip() for part in parts) + "\n"


def _header(text: str) -> str:
    return "".join(_HEADER.findall(text))


def _read(module: Path, outside: dict[str, set[str]], seen: set[Path]) -> list[Statement]:
    """The module's statements, after those of the modules that it imports. Packages go into `outside`."""
    if module in seen:
        return []
    seen.add(module)
    text, statements = module.read_text("utf-8"), []
    for what, where in _IMPORT.findall(text):
        path = (module.parent / where).resolve()
        if not where.startswith("."):
            outside.setdefault(where, set()).update(_bindings(what))
        elif " as " in what:
            raise ValueError(f"{module}: a download cannot import {what} under another name")
        elif path.suffix == ".json":
            statements.append(Statement(path, f"const {what} = {path.read_text('utf-8').strip()};\n"))
        else:
            statements += _read(path.with_suffix(".ts"), outside, seen)
    body = _IMPORT.sub("", text.removeprefix(_header(text)))
    if rest := _STATEMENT.sub("", body).strip():
        raise ValueError(f"{module}: this belongs to no top-level statement: {rest[:80]}")
    return statements + [Statement(module, found) for found in _STATEMENT.findall(body)]


def _used(statements: list[Statement], entry: Path) -> list[Statement]:
    """Leave out what the entry never reaches, which `noUnusedLocals` would refuse."""
    declared: dict[str, Statement] = {}
    for statement in statements:
        if statement.name and (first := declared.setdefault(statement.name, statement)) != statement:
            raise ValueError(f"{first.module} and {statement.module} both declare {statement.name}")
    kept: set[Statement] = set()
    reached = {statement for statement in statements if statement.module == entry or not statement.name}
    while reached:
        kept |= reached
        reached = {declared[name] for each in reached for name in each.mentions & declared.keys()} - kept
    return [statement for statement in statements if statement in kept]


def _bindings(what: str) -> list[str]:
    """ "type { A, B }" gives "type A" and "type B"."""
    if "{" not in what:
        return [what]
    prefix, _, names = what.rstrip("}").partition("{")
    return [prefix + name.strip() for name in names.split(",") if name.strip()]


def _imports(outside: dict[str, set[str]], mentioned: set[str]) -> str:
    lines = []
    for package, bindings in sorted(outside.items()):
        used = sorted(binding for binding in bindings if binding.split()[-1] in mentioned)
        whole = [binding for binding in used if "*" in binding]
        types = [name.removeprefix("type ") for name in used if name.startswith("type ") and "*" not in name]
        values = [name for name in used if name not in whole and not name.startswith("type ")]
        # Types get a line of their own, or `verbatimModuleSyntax` would load their package.
        named = [
            f"{kind}{{ {', '.join(names)} }}" for kind, names in [("", values), ("type ", types)] if names
        ]
        lines += [f'import {what} from "{package}";\n' for what in whole + named]
    return "".join(lines)
