"""The compile cache, on a toy kernel beside a copy of `base`. Each run is a process of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from seenbefore import _utils

TOY = {
    "__init__.py": "",
    "kernel/__init__.py": "",
    "kernel/deep/__init__.py": "",
    "kernel/other/__init__.py": "",
    "kernel/other/constants.py": "OFFSET = 1\n",
    "kernel/deep/entry.py": """
from seenbefore._utils.compiler import announced, compiled
from seenbefore._utils.limits import MAX_LAGS
from seenbefore.kernel.other.constants import OFFSET

@announced("int64(int64)")
def eager(number):
    return number + OFFSET

@compiled
def lazy(number):
    return number + MAX_LAGS
""",
}
PROGRAM = """
from seenbefore.kernel.deep.entry import eager, lazy
print(eager(0), lazy(0), len(eager.stats.cache_misses) + len(lazy.stats.cache_misses))
"""


class Outcome(NamedTuple):
    offset: int
    lags: int
    compilations: int


def run(folder, first=""):
    settings = {"PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": str(folder / "cache")}
    command = [sys.executable, "-B", "-c", first + PROGRAM]
    return Outcome(*map(int, subprocess.check_output(command, env=os.environ | settings).split()))


@pytest.fixture
def toy(tmp_path):
    package = tmp_path / "seenbefore"
    shutil.copytree(
        Path(_utils.__file__).parent, package / "_utils", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name, text in TOY.items():
        (package / name).parent.mkdir(exist_ok=True)
        (package / name).write_text(text)
    return tmp_path


@pytest.mark.slow
def test_an_edit_to_any_source_is_compiled(toy):
    def append(name, line):
        with (toy / "seenbefore" / name).open("a") as file:
            file.write(line)

    assert run(toy).offset == 1
    append("kernel/other/constants.py", "OFFSET = 2\n")
    assert run(toy).offset == 2
    append("_utils/limits.py", "MAX_LAGS = 5\n")
    assert run(toy).lags == 5
    append("_utils/compiler.py", "# Any edit.\n")
    assert run(toy).compilations == 2
    append("tracker.py", "# Not compiled.\n")
    assert run(toy).compilations == 0


@pytest.mark.slow
@pytest.mark.parametrize("share", [0, 0.5], ids=["empty", "truncated"])
def test_a_damaged_file_costs_one_compilation(toy, share):
    sound = run(toy)
    for pattern in ("*eager*.nbi", "*lazy*.nbc"):  # An index, and machine code.
        (file,) = (toy / "cache").rglob(pattern)
        os.truncate(file, int(file.stat().st_size * share))
    assert run(toy) == sound._replace(compilations=2)
    assert run(toy) == sound._replace(compilations=0)


def test_a_file_that_cannot_be_read_or_replaced_is_done_without(toy, capfd):
    sound = run(toy)
    for file in list((toy / "cache").rglob("*.nbi")):
        file.unlink()
        file.mkdir()  # Unlike a permission, this stops root too.
    assert run(toy) == sound
    assert "NUMBA_CACHE_DIR" in capfd.readouterr().err


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_full_disk_is_done_without(toy):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"
    assert run(toy, full) == run(toy)
