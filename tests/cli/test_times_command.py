"""What the command makes of times."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from timed import duty, fridge, on_change

import seenbefore as sb


def joined(*paths):
    return pl.concat(pl.read_csv(path, infer_schema=False) for path in paths)


@pytest.mark.slow
@pytest.mark.parametrize("overlap", [1, 7, 1000, 2000])
@pytest.mark.parametrize("flags", ["", "--every 25s"])
def test_overlapping_files_give_their_union(command, pump, small_blocks, overlap, flags):
    pump[:2000].write_csv("a.csv")
    pump[2000 - overlap :].write_csv("b.csv")
    command(
        f"track pump.csv {flags} --state whole.state --events whole.csv -o whole_rows.csv --incidents i.csv"
    )
    command(f"track a.csv {flags} --state parts.state --events ae.csv -o ar.csv --incidents i.csv")
    assert (
        f"skipped {overlap:,} row"
        in command("track b.csv --state parts.state --events be.csv -o br.csv --incidents i.csv").output
    )
    command(f"track a.csv b.csv {flags} --state both.state --segments visits.csv --report page.html")
    assert (
        Path("parts.state").read_bytes()
        == Path("whole.state").read_bytes()
        == Path("both.state").read_bytes()
    )
    assert_frame_equal(joined("ae.csv", "be.csv"), joined("whole.csv"))
    assert_frame_equal(joined("ar.csv", "br.csv"), joined("whole_rows.csv"))


@pytest.mark.parametrize("flags", ["", "--every 25s"])
def test_overlapping_fleets_give_their_union(command, plant, small_blocks, flags):
    plant[:2000].write_csv("a.csv")
    plant[1000:].write_csv("b.csv")
    for name, state in (("plant", "whole"), ("a", "parts"), ("b", "parts")):
        outputs = f"-o {name}_rows.csv --alerts {name}.jsonl --segments visits.csv --report page.html"
        command(f"track {name}.csv --by machine {flags} --state {state}.state {outputs}")
    assert_frame_equal(joined("a_rows.csv", "b_rows.csv"), joined("plant_rows.csv"))
    assert Path("a.jsonl").read_text() + Path("b.jsonl").read_text() == Path("plant.jsonl").read_text()


def test_an_older_file_is_tracked_once_unless_restarted(command, pump, small_blocks):
    pump[:1000].write_csv("old.csv")
    pump[2000:].write_csv("new.csv")
    command("track new.csv --state s")
    output = command("track old.csv --state s").output
    assert "Tracked 1,000 rows" in output and output.count("the clock was set back") == 1
    assert "skipped 1,000 rows" in command("track new.csv --state s").output
    assert "Tracked 1,000 rows" in command("track old.csv --state s --restart").output
    assert "Tracked 2,000 rows" in command("track new.csv old.csv new.csv").output


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["", "--by machine", "--every 30s", "--rate flow"])
@pytest.mark.parametrize("files", ["plant.csv", "a.csv b.csv", "-"])
def test_a_retry_changes_no_file(command, plant, folder, small_blocks, flags, files):
    plant = plant if "--by" in flags else plant.drop("machine")
    for name, rows in {"plant": plant, "a": plant[:1700], "b": plant[1700:]}.items():
        rows.write_csv(f"{name}.csv")
    line = f"track {files} {flags} --state s -o rows.csv --events e.csv --segments v.csv --report p.html"
    command(line, feed=plant.write_csv())
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "Tracked 0 rows" in command(line, feed=plant.write_csv()).output
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("source", ["old.csv", "-"])
def test_scoring_an_old_file_leaves_the_stream_where_it_was(command, pump, source):
    old = pump[:500].with_columns(pl.col("time").str.replace("2024-03", "2023-01"))
    for name, rows in {"old": old, "a": pump[:2000], "b": pump[2000:]}.items():
        rows.write_csv(f"{name}.csv")
    command("track a.csv --state s")
    before = Path("s").read_bytes()
    command(f"track {source} --state s --no-learn -o rows.csv", feed=old.write_csv())
    assert pl.read_csv("rows.csv")["anomaly"].count() == 500
    assert source == "-" or Path("s").read_bytes() == before
    assert "set back" not in command("track b.csv --state s --events events.csv").output
    assert "gap" not in pl.read_csv("events.csv")["kind"]


def test_trials_whose_elapsed_times_interleave_are_two_recordings(command, pump):
    for name, first in (("a", 0.01), ("b", 0.03)):
        times = (first + 0.02 * np.arange(1500)).round(2)
        pump[1500 * (name == "b") :][:1500].with_columns(time=times).write_csv(f"{name}.csv")
    output = command("track a.csv b.csv -o rows.csv --segments visits.csv").output
    assert len(pl.read_csv("rows.csv")) == 3000 and "set back" not in output
    assert 1500 in pl.read_csv("visits.csv")["start"]


@pytest.mark.parametrize("seed", range(6))
def test_a_shuffled_file_is_refused_as_shuffled(command, pump, seed):
    pump.sample(fraction=1, shuffle=True, seed=seed).write_csv("mixed.csv")
    assert "mixed.csv: the rows are shuffled" in command("track mixed.csv", status=1).output


def test_a_feed_skips_what_it_has_seen(command, pump):
    command("track - --state s", feed=pump[:2000].write_csv())
    result = command("track - --state s -o - --segments visits.csv", feed=pump[1500:].write_csv())
    assert pl.read_csv(result.stdout.encode())["time"].equals(pump["time"][2000:])
    assert "skipped 500 rows" in result.stderr and "--restart" in result.stderr


def test_gaps_split_visits_in_files_and_feeds(command, pump, small_blocks):
    frame = pump.with_row_index().filter(~pl.col("index").is_between(1000, 1499)).drop("index")
    frame.write_csv("holed.csv")
    expected = sb.Tracker().update_many(frame)
    assert "no values for 83.5m" in [event.description for event in expected.events]
    command("track holed.csv --events events.csv --segments visits.csv --report page.html")
    assert pl.read_csv("events.csv").filter(kind="gap").select("start", "detected").rows() == [(999, 1000)]
    assert_frame_equal(pl.read_csv("visits.csv"), expected.segments())
    command("track - --segments live.csv", feed=frame.write_csv())
    assert (
        pl.read_csv("live.csv")
        .filter((pl.col("end") == 1000) | (pl.col("start") == 1000))["complete"]
        .to_list()
        == [False] * 2
    )
    for max_gap in ("2h", "none"):
        command(f"track holed.csv --events events.csv --max-gap {max_gap}")
        assert "gap" not in pl.read_csv("events.csv")["kind"]


def test_every_equals_a_grid_from_python(command):
    watts, times = on_change(*fridge())
    frame = pl.DataFrame({"time": np.datetime_as_string(times), "watts": watts})
    frame.write_csv("fridge.csv")
    assert "usual time" in command("track fridge.csv --every 10s -o rows.parquet --state s").output
    expected = sb.Tracker().update_many(sb.on_grid(frame, "10s")).to_frame()
    assert_frame_equal(pl.read_parquet("rows.parquet").fill_nan(None), expected.fill_nan(None))
    assert duty(sb.Tracker.load("s")) == pytest.approx(0.25, abs=0.01)
    assert "saved with --every 10" in command("track fridge.csv --every 1m --state s", status=1).output
    assert "like 90s" in command("track fridge.csv --every soon", status=1).output


def test_alerts_take_lengths_of_time(command, pump):
    command("track pump.csv --alerts rows.jsonl --alert-quiet 90 --alert-warm-up 360")
    command("track pump.csv --alerts time.jsonl --alert-quiet 15m --alert-warm-up 1h")
    assert Path("time.jsonl").read_text() == Path("rows.jsonl").read_text()
    assert 1700 in [json.loads(line)["row"] for line in Path("time.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("by", ["", "--by machine"])
def test_a_grid_on_a_feed_resumes_from_any_line(command, plant, by):
    flags = f"--every 1m {by} --quantiles 0.5 --columns flow,pressure"
    command(f"track - {flags} -o whole.csv --events whole_events.csv", feed=plant[1:].write_csv())
    for part in (plant[1:2], plant[2:3], plant[3:1500], plant[1500:1501], plant[1501:]):
        command(f"track - {flags} -o parts.csv --events events.csv --state s", feed=part.write_csv())
    assert Path("parts.csv").read_text() == Path("whole.csv").read_text()
    assert Path("events.csv").read_text() == Path("whole_events.csv").read_text()
