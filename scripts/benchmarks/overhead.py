"""What the plugin costs a suite that does not use it."""

import os
import resource
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness import TESTS, target

PLUGIN = Path(__file__).parents[2] / "src" / "pytest_flakebook"
PAIRS, FILES = 31, 50


def cpu_seconds(command: list[str], folder: Path, env: dict[str, str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def billion_instructions(command: list[str], folder: Path, env: dict[str, str]) -> float:
    counter = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=counts"]
    subprocess.run([*counter, *command], cwd=folder, env=env, check=True, capture_output=True)
    return int((folder / "counts").read_text().rpartition("summary:")[2]) / 1e9


def added(folder: Path, env: dict[str, str]) -> tuple[str, float]:
    """The cost without the plugin, and the percentage that it adds: medians of pairs, run in alternate order."""
    loaded = [str(folder / "env" / "bin" / "python"), "-m", "pytest", "-q", "tests"]
    commands = [[*loaded, "-p", "no:flakebook"], loaded]
    cpu_seconds(loaded, folder, env)
    cost, unit, repeats = cpu_seconds, "s of CPU time", PAIRS
    if shutil.which("valgrind"):  # its count does not vary with the machine's load
        cost, unit, repeats = billion_instructions, "billion instructions", 1
    pairs = []
    for pair in range(repeats):
        step = (-1) ** pair
        pairs.append([cost(command, folder, env) for command in commands[::step]][::step])
    share = statistics.median(with_it / without - 1 for without, with_it in pairs)
    return f"{statistics.median(without for without, _ in pairs):.2f} {unit}", 100 * share


def plugin() -> list[bool]:
    """What the installed wheel adds to 2,000 unmarked tests of one assertion each."""
    met = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        subprocess.run(["uv", "venv", "-q", "env"], cwd=folder, check=True)
        install = ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", "env", str(PLUGIN)]
        subprocess.run(install, cwd=folder, check=True)
        (folder / "tests").mkdir()
        for number in range(FILES):
            tests = [f"def test_{n}():\n    assert {n} + 1 > {n}\n" for n in range(TESTS // FILES)]
            (folder / "tests" / f"test_{number}.py").write_text("".join(tests))
        # pytest compiles tests and plugins itself, and keeps the result for the next run if it may.
        for name, unwritten in [("a first run, as in CI", "1"), ("a later run", "")]:
            without, share = added(
                folder, os.environ | {"PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": unwritten}
            )
            met.append(target(f"{name}, added to {without}", max(share, 0), "%", at_most=3))
    return met
