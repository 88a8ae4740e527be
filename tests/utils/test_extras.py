import subprocess
import sys
from importlib import import_module
from importlib.metadata import metadata

import pytest

OPTIONAL = {
    "matplotlib",
    "pandas",
    "prometheus_client",
    "pyarrow",
    "pyspark",
    "river",
    "scipy.stats",
    "sklearn",
}


def test_tracking_and_the_page_import_no_optional_library(tmp_path):
    script = (
        "import sys, seenbefore as sb; print(*sys.modules); tracker = sb.Tracker();"
        "tracker.update_many([1, 2, 3]).report('page.html', tracker); print(*sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    on_import, after_use = (set(line.split()) for line in printed.splitlines())
    assert "seenbefore" in on_import
    assert not on_import & (OPTIONAL | {"numba", "polars"})
    assert not after_use & OPTIONAL


@pytest.mark.parametrize(
    ("module", "library", "extra"),
    [
        ("report.plotting", "matplotlib", "plot"),
        ("river", "river", "river"),
        ("sklearn", "sklearn", "sklearn"),
        ("spark", "pyspark", "spark"),
    ],
)
def test_a_missing_extra_is_answered_with_its_install_command(module, library, extra, monkeypatch):
    for name in {library, *(name for name in sys.modules if name.startswith(f"{library}."))}:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"seenbefore.{module}", raising=False)
    with pytest.raises(ModuleNotFoundError, match=rf'pip install "\.\[{extra}\]"'):
        import_module(f"seenbefore.{module}")
    assert extra in metadata("seenbefore").get_all("Provides-Extra")
