"""Every example in a docstring runs. `--doctest-modules` would take `src` for the installed package."""

import doctest
import pkgutil
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

import seenbefore

WITH_EXAMPLES = [
    pytest.param(name, marks=[pytest.mark.spark] if name == "seenbefore.spark" else [])
    for _, name, _ in pkgutil.walk_packages(seenbefore.__path__, "seenbefore.")
    if ">>>" in Path(find_spec(name).origin).read_text("utf-8")
]


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    module = import_module(name)
    for found in vars(module).values():  # Doctest passes over a class that takes its package's name.
        if isinstance(found, type) and found.__module__ == module.__package__:
            monkeypatch.setattr(found, "__module__", name)
    failed, attempted = doctest.testmod(module, verbose=False)
    assert attempted and not failed
