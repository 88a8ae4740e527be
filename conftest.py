"""How the examples in docstrings are run."""

import pytest

collect_ignore = ["src/seenbefore/__main__.py", "src/seenbefore/spark.py"]  # The latter needs PySpark.


@pytest.fixture(autouse=True)
def examples_write_to_a_folder_of_their_own(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
