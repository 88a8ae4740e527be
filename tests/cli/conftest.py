import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from seenbefore.cli import main
from seenbefore.simulate import recurring


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def pump(folder):
    """A frame that is also saved as pump.csv, with a spike at row 1,700."""
    values = recurring(3000, regimes=3, duration=100, separation=8).values
    values[1700, 1] = 90
    start = np.datetime64("2024-03-01T00:00:00")
    times = np.datetime_as_string(start + 10 * np.arange(len(values)))
    frame = pl.DataFrame({"time": times, "flow": values[:, 0], "pressure": values[:, 1]})
    frame.write_csv("pump.csv")
    return frame


@pytest.fixture
def plant(pump):
    """The pump's rows dealt to three machines, also saved as plant.csv."""
    frame = pump.with_columns(machine=np.random.default_rng(0).choice(["a", "b", "c"], len(pump)))
    frame.write_csv("plant.csv")
    return frame


@pytest.fixture
def command():
    """Runs a command in this process, and checks its exit status."""

    def run(line, *more, feed=None, status=0):
        result = CliRunner().invoke(main, [*line.split(), *more], input=feed, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def start():
    """Starts a command as a process of its own, with pipes."""
    processes = []

    def run(line):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        processes.append(
            subprocess.Popen([sys.executable, "-m", "seenbefore", *line.split()], bufsize=0, **pipes)
        )
        return processes[-1]

    yield run
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("seenbefore.tables.lines.READ_BYTES", 4000)
    monkeypatch.setattr("seenbefore.cli.source._ROWS_A_KEY", 50)
