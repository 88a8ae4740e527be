import csv
import gzip
import os
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from seenbefore._utils.errors import InputError
from seenbefore.tables import open_writer, require_distinct, writers

BLOCK = {"time": pl.Series(["10:00", None]), "x": np.array([0.1 + 0.2, np.nan]), "regime": [0, 1]}
ROWS = [("10:00", 0.1 + 0.2, 0), (None, None, 1)]
READERS = {
    "a.csv": pl.read_csv,
    "a.CSV.gz": lambda path: pl.read_csv(gzip.decompress(path.read_bytes())),
    "a.tsv": lambda path: pl.read_csv(path, separator="\t"),
    "a.jsonl": pl.read_ndjson,
    "a.parquet": pl.read_parquet,
}


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("name", READERS)
def test_blocks_come_back_exactly(tmp_path, monkeypatch, name, live):
    monkeypatch.setattr(writers._ParquetWriter, "_PART_CELLS", 0)
    path = tmp_path / name
    path.write_text("old")
    with open_writer(path, live=live) as writer:
        for block in ({name: [] for name in BLOCK}, BLOCK, BLOCK):
            writer.write(block)
    frame = READERS[name](path)
    assert (frame.columns, frame.rows()) == (list(BLOCK), ROWS * 2)


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("name", READERS)
def test_a_failed_run_destroys_nothing(tmp_path, name, live):
    path = tmp_path / name
    path.write_text("old")
    with pytest.raises(KeyError), open_writer(path, live=live) as writer:
        if not live:
            writer.write(BLOCK)
        raise KeyError
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", [name])


@pytest.mark.parametrize("name", list(READERS)[:-1])
def test_a_live_writer_flushes_and_appends(tmp_path, name):
    path = tmp_path / name
    for runs in (1, 2):
        with open_writer(path, live=True, append=True) as writer:
            writer.write(BLOCK)
            assert READERS[name](path).rows() == ROWS * runs


def test_an_interrupted_live_run_keeps_its_parquet(tmp_path):
    path = tmp_path / "a.parquet"
    with pytest.raises(KeyboardInterrupt), open_writer(path, live=True) as writer:
        writer.write(BLOCK)
        raise KeyboardInterrupt
    assert pl.read_parquet(path).rows() == ROWS
    with pytest.raises(InputError, match="cannot add"), open_writer(path, live=True, append=True):
        pass


def test_appending_starts_a_new_line_and_checks_the_columns(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("x\n1")
    with open_writer(path, live=True, append=True) as writer:
        writer.write({"x": [2]})
    with (
        pytest.raises(InputError, match="other columns"),
        open_writer(path, live=True, append=True) as writer,
    ):
        writer.write({"y": [3]})
    assert path.read_text() == "x\n1\n2\n"


def test_standard_output(capfd):
    with open_writer("-", default_format="jsonl") as writer:
        writer.write({"x": [float("nan"), 1.5], "name": np.array(["=a", "b"])})
    with open_writer("-") as writer:
        writer.write({"after": pl.Series([timedelta(seconds=90)])})
    assert capfd.readouterr().out == '{"x":null,"name":"=a"}\n{"x":1.5,"name":"b"}\nafter\nPT1M30S\n'


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    formulas = ["=1+1", "+A1", "-1+1", "@SUM(A1)", "  =1", "\t=1"]
    plain = ["-5", "-1.5e-3", "-0,5", "+7", "-00:00:05", "2024-01-31T10:00:00-05:00", "a=b", 'a,"b"', "-"]
    path = tmp_path / "a.csv"
    with open_writer(path) as writer:
        writer.write({"=name": [*formulas, *plain, "a;=1"]})
    with path.open(newline="") as file:
        cells = [cell for (cell,) in csv.reader(file)]
    assert cells == ["'=name", *(f"'{formula}" for formula in formulas), *plain, "a;'=1"]


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet.gz", "absent/a.csv", "."])
def test_unwritable_targets_are_named(tmp_path, name):
    with pytest.raises(InputError, match="cannot write"), open_writer(tmp_path / name):
        pass


def test_one_file_cannot_serve_twice(tmp_path):
    source, link, new = tmp_path / "in.csv", tmp_path / "link.csv", tmp_path / "new.csv"
    source.write_text("1")
    os.link(source, link)
    require_distinct(
        source, {"--output": new, "--events": os.devnull, "--report": os.devnull, "--state": None}
    )
    with pytest.raises(InputError, match="--output and the input"):
        require_distinct(source, {"--output": link})
    with pytest.raises(InputError, match="--events and --output"):
        require_distinct(source, {"--output": new, "--events": tmp_path / "." / "new.csv"})
