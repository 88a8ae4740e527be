"""`seenbefore segment` gives the library's answer."""

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from streams import noise

import seenbefore as sb
from seenbefore.cli import main

TRUTH = np.repeat([0, 1, 0, 2, 1, 2], 150)
FRAME = pl.DataFrame(
    {
        "time": np.datetime64("2025-03-01", "ms") + 60_000 * np.arange(900),
        "watts": np.array([5, 120, 60])[TRUTH] + 3 * noise(900),
        "amps": noise(900, seed=1),
    }
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.write_csv("a.csv")
    return tmp_path


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def test_every_output(folder):
    result = run("segment a.csv -o rows.csv --segments visits.parquet --plot a.png --state a.state")
    assert "900 rows, 3 regimes" in result.stdout and "--n-regimes 3" in result.stdout
    rows = pl.read_csv("rows.csv")
    assert rows.columns == ["time", "regime", "probability"] and rows["regime"].to_list() == TRUTH.tolist()
    means = pl.read_parquet("visits.parquet")["watts_mean"]
    assert means.to_list() == pytest.approx(sb.segment(FRAME).segments()["watts_mean"].to_list())
    assert (folder / "a.png").read_bytes().startswith(b"\x89PNG")
    later = FRAME[:300].with_columns(pl.col("time") + pl.duration(minutes=900))
    pl.concat([FRAME[800:], later]).write_csv("b.csv")
    run("track b.csv --state a.state -o more.csv")
    more = pl.read_csv("more.csv")["regime"]
    assert len(more) == 300 and more[[100, 299]].to_list() == [0, 1]


@pytest.mark.parametrize("rows", [150, 900])
def test_the_summary_leaves_out_error_codes_as_the_state_does(rows):
    FRAME[:rows].with_columns(FRAME["watts"][:rows].clone().scatter(70, -9999)).write_csv("a.csv")
    lines = run("segment a.csv --state a.state").stdout.splitlines()
    watts = next(line.split()[3] for line in lines if line.split()[:1] == ["0"])
    assert float(watts) == pytest.approx(sb.Tracker.load("a.state").regimes[0].mean[0], abs=0.05)


def test_a_column_that_was_left_out_stays_out_as_in_track():
    FRAME.with_columns(note=pl.lit("ok")).write_csv("a.csv")
    FRAME.write_csv("b.csv")
    FRAME.with_columns(note=noise(900, seed=2)).write_csv("c.csv")
    run("segment a.csv b.csv c.csv --state a.state")
    assert sb.Tracker.load("a.state").channels == ("watts", "amps")


def test_files_and_keys_share_labels_whatever_the_order_of_columns():
    FRAME.with_columns(unit=pl.Series(["p"] * 450 + ["q"] * 450)).write_csv("a.csv")
    FRAME[300:].select("amps", "watts", "time", unit=pl.lit("p")).write_csv("b.csv")
    result = run("segment a.csv b.csv --by unit -o - --segments visits.csv")
    assert pl.read_csv(result.stdout.encode())["regime"].to_list() == [*TRUTH, *TRUTH[300:]]
    visits = pl.read_csv("visits.csv").group_by("file", "unit", maintain_order=True).agg("regime")
    assert visits.rows() == [
        ("a.csv", "p", [0, 1, 0]),
        ("a.csv", "q", [2, 1, 2]),
        ("b.csv", "p", [0, 2, 1, 2]),
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--state other.csv", "would lose what it has learned"),
        ("--n-regimes 0", "from 1 to 32"),
        ("--plot a.gif", "takes a .png"),
        ("--segments a.csv", "a.csv"),
        ("other.csv", "none of the channels"),
    ],
)
def test_a_refusal_changes_no_file(folder, flags, message):
    FRAME.select("time", volts="watts").write_csv("other.csv")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = run(f"segment a.csv -o rows.csv {flags}")
    assert result.exit_code == 1 and message in result.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
