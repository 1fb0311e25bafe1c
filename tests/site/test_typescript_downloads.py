"""Joining TypeScript modules into one file. tests/recipes runs and type-checks the real downloads."""

import re
import zipfile

import pytest
from support import ROOT
from support.node import recipe_text
from typescript_downloads import build


def built(folder, **modules):
    for name, text in modules.items():
        (folder / f"{name}.ts").write_text(text)
    return build(folder / "entry.ts")


def test_a_download_holds_what_its_entry_reaches_and_exports_only_the_entrys_names(tmp_path):
    (tmp_path / "rules.json").write_text('{"a": 1}\n')
    text = built(
        tmp_path,
        entry='// Usage.\nimport type { T } from "p";\nimport { used } from "./shared.js";\n\n'
        'export const main = (t: T) => used(t.unused, "unused"); // unused\n',
        shared='// Shared.\nimport { a, b } from "q";\nimport RULES from "./rules.json" with { type: "json" };\n\n'
        "/** Kept. */\nexport function used() {\n  a();\n\n  return { ...RULES };\n}\n\n"
        "/** Dropped. */\nexport const unused = () => b;\n",
    )
    assert text == (
        '// Usage.\nimport type { T } from "p";\nimport { a } from "q";\n\n'
        '// ---- rules.json\n\nconst RULES = {"a": 1};\n\n'
        "// ---- Shared.\n\n/** Kept. */\nfunction used() {\n  a();\n\n  return { ...RULES };\n}\n\n"
        '// ---- What this file exports.\n\nexport const main = (t: T) => used(t.unused, "unused"); // unused\n'
    )


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ('import { x } from "./shared.js";\nconst y = x;\n', "both declare y"),
        ('import { x as z } from "./shared.js";\nz();\n', "under another name"),
        ("const z = `\n<p>`;\n", "no top-level statement"),
    ],
)
def test_source_that_cannot_be_joined_as_text_is_refused(tmp_path, entry, said):
    with pytest.raises(ValueError, match=said):
        built(tmp_path, entry=entry, shared="export const x = 1;\nconst y = 2;\n")


def test_every_released_address_still_exports_its_names():
    def exports(text):
        listed = " ".join(re.findall(r"^export (?:type )?\{(.*)\}", text, re.MULTILINE))
        declared = re.findall(r"^export (?:async )?\w+\*? (\w+)", text, re.MULTILINE)
        return {*declared, *re.findall(r"\w+", listed)}

    with zipfile.ZipFile(ROOT / "tests/released/0a3d9b4/recipes.zip") as released:
        names = [name for name in released.namelist() if re.fullmatch(r"typescript/.*\.ts", name)]
        assert "typescript/k-of-n.ts" in names
        for name in names:
            today = recipe_text(name.removeprefix("typescript/"))
            assert exports(released.read(name).decode()) <= exports(today), name
