"""The `flakebook` command, as a user runs it."""

import subprocess
import sys


def flakebook(*arguments, cwd=None):
    command = [sys.executable, "-m", "flakebook", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
