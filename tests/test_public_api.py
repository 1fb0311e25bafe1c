"""The API page says what is public, and notebooks and recipes use nothing else."""

import ast
import re
from pkgutil import resolve_name
from types import ModuleType

import pytest
from support import RECIPES, ROOT

import flakebook as fb

ENTRY = re.compile(r"^::: (\S+)(?:\n +options: \{members: (?:\[(.*)\]|false)\})?", re.MULTILINE)


def public():
    names = set()
    for path, members in ENTRY.findall((ROOT / "docs/reference/api.md").read_text()):
        target = resolve_name(path)
        whole = vars(target) if isinstance(target, ModuleType) else []
        names |= {path, *(f"{path}.{name}" for name in (members.split(", ") if members else whole))}
    return {name for name in names if "._" not in name}


def used(source):
    tree, bound = ast.parse(source), {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            bound |= {each.asname or each.name: start + each.name for each in node.names}
    bound = {name: path for name, path in bound.items() if path.partition(".")[0] == "flakebook"}
    modules = {name for name, path in bound.items() if isinstance(resolve_name(path), ModuleType)}
    reached = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    names = {f"{bound[n.value.id]}.{n.attr}" for n in reached if getattr(n.value, "id", "") in modules}
    return names | {path for name, path in bound.items() if name not in modules}


def test_the_page_lists_the_packages_own_names_and_only_real_ones():
    assert {f"flakebook.{name}" for name in fb.__all__} <= public()
    for name in public():
        resolve_name(name)


@pytest.mark.parametrize(
    "path", [*sorted(ROOT.glob("notebooks/*.py")), RECIPES / "python/check_budget.py"], ids=lambda p: p.stem
)
def test_only_public_names_are_used(path):
    names = used(path.read_text(encoding="utf-8"))
    assert names
    assert names - public() == set()
