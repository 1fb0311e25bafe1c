"""The files that flakebook shares with pytest-flakebook, without depending on it.

The wheel holds copies of them in this folder. An editable install reads them where they are written.
"""

from pathlib import Path

if not Path(__file__).with_name("wording.py").exists():
    __path__.append(str(Path(__file__).parents[2] / "pytest_flakebook"))
