"""`seenbefore teach`, `seenbefore merge` and `--template`."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from streams import visiting

import seenbefore as sb

NAMES = ["idle", "wash", "heat"]


@pytest.fixture
def washer():
    """Saved as labelled.csv, and without its labels as washer.csv."""
    times = np.datetime_as_string(np.datetime64("2024-03-01T00:00:00") + 10 * np.arange(600))
    frame = pl.DataFrame({"time": times, "watts": visiting([0, 10, 30] * 2)[:, 0]})
    frame.write_csv("washer.csv")
    frame = frame.with_columns(doing=np.repeat(NAMES * 2, 100))
    frame.with_columns(pl.when(pl.int_range(600) >= 20).then("doing")).write_csv("labelled.csv")
    return frame


def test_a_column_of_labels_teaches_a_new_state(command, washer):
    assert "2 heat" in command("teach w.state labelled.csv --labels doing").output
    command("track washer.csv --state w.state --no-learn --segments visits.csv")
    assert pl.read_csv("visits.csv")["name"].to_list() == NAMES * 2


def test_a_file_is_an_example_of_one_name(command, washer):
    command("track washer.csv --state w.state")
    pl.DataFrame({"other": 1, "watts": visiting([60])[:, 0]}).write_csv("dry.csv")
    command("teach w.state dry.csv --name dry")
    tracker = sb.Tracker.load("w.state")
    assert (tracker.rows, tracker.regimes[-1].name, round(tracker.regimes[-1].mean[0])) == (600, "dry", 60)


def test_a_merge_is_saved_for_one_key_of_a_fleet(command, washer):
    pl.concat(washer.select("time", "watts", unit=pl.lit(key)) for key in "ab").write_csv("both.csv")
    command("track both.csv --by unit --timescale 1 --state f.state")
    assert "give --key" in command("merge f.state 1 2", status=1).output
    command("merge f.state 1 2 --key b")
    assert [len(tracker.regimes) for tracker in sb.Fleet.load("f.state").values()] == [3, 2]


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("teach w.state labelled.csv", "either --name"),
        ("teach w.state labelled.csv --labels done", "done"),
        ("teach w.state labelled.csv --labels doing --key a", "leave out --key"),
        ("teach w.state labelled.csv --labels doing --timescale 4", "leave out --timescale"),
        ("merge w.state 0 9", "no regime 9"),
        ("merge w.state 0 1", "different names"),
    ],
)
def test_a_refusal_leaves_the_file_as_it_was(command, washer, line, fault):
    command("teach w.state labelled.csv --labels doing")
    before = Path("w.state").read_bytes()
    assert fault in command(line, status=1).output
    assert Path("w.state").read_bytes() == before


@pytest.mark.parametrize(
    "flags", ["--by unit", "--by unit --no-learn", "--by unit --state f.state", "--ignore unit"]
)
def test_a_template_names_every_key_from_its_first_rows(command, washer, flags):
    command("teach w.state labelled.csv --labels doing")
    before = Path("w.state").read_bytes()
    washer.select("time", "watts", unit=np.repeat(["a", "b"], [200, 400])).write_csv("both.csv")
    command(f"track both.csv --template w.state --segments visits.csv {flags}")
    assert pl.read_csv("visits.csv").sort("start_time")["name"].to_list() == NAMES * 2
    assert Path("w.state").read_bytes() == before


def test_a_template_that_cannot_serve_is_refused(command, washer):
    command("teach w.state labelled.csv --labels doing")
    command("track labelled.csv --by doing --state f.state")
    assert "holds a fleet" in command("track washer.csv --template f.state", status=1).output
    line = "track labelled.csv --by doing --state f.state --template w.state"
    assert "without --template" in command(line, status=1).output
    before = Path("w.state").read_bytes()
    command("track washer.csv --template w.state --state w.state", status=1)
    assert Path("w.state").read_bytes() == before


def test_teach_takes_the_flags_that_its_messages_advise(command, pump):
    pump.head(60).cast({"flow": pl.String}).with_columns(pl.col("flow").shift(fill_value="ERR")).write_csv(
        "idle.csv"
    )
    assert "--missing" in command("teach state idle.csv --name idle", status=1).output
    assert "0 idle" in command("teach state idle.csv --name idle --missing ERR").stdout
