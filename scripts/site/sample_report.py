"""An mkdocs hook that publishes `flakebook report` on the sample, as sample-report.html."""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files
from site_hook import fingerprint

NAME = "sample-report.html"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    root = Path(config.config_file_path).parent
    if any(file.inclusion.is_excluded() and "guides/" in file.src_uri for file in files):
        page = "A preview leaves the report out."
    else:
        key = hashlib.sha256(fingerprint(root / "src") + fingerprint(root / "notebooks")).hexdigest()
        page = cached(root / ".cache" / "report" / f"{key}.html")
    files.append(File.generated(config, NAME, content=page))
    return files


def cached(path: Path) -> str:
    if not path.exists():
        # A process of its own, so that `mkdocs serve` sees changes to the package.
        shutil.rmtree(path.parent, ignore_errors=True)
        draft = path.with_suffix(".draft")
        command = [sys.executable, "-m", "flakebook", "report", "-o", draft]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise PluginError(f"{NAME}: {done.stderr}")
        draft.rename(path)
    return path.read_text(encoding="utf-8")
