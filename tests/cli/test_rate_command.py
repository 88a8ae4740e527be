import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import seenbefore as sb
from seenbefore.cli.request import Request
from seenbefore.cli.state_file import Pipeline
from seenbefore.tables import Block
from seenbefore.tables.options import Heading


@pytest.fixture
def router(folder):
    """Two ports that send 20 and then 900 bytes a second by turns, with a reset. Saved as router.csv."""
    rng = np.random.default_rng(0)
    sent = rng.poisson(np.tile(np.repeat([200, 9000], 150), (2, 3))).cumsum(axis=1)
    sent[:, 500:] -= sent[:, 499:500]
    times = np.datetime_as_string(np.datetime64("2025-03-01T00:00:00") + 10 * np.arange(900)).repeat(2)
    frame = pl.DataFrame({"time": times, "port": ["a", "b"] * 900, "bytes": sent.T.ravel()})
    frame.write_csv("router.csv")
    frame.filter(port="a").drop("port").write_csv("port.csv")
    return frame


def test_the_command_tracks_what_python_does(router, command, small_blocks):
    summary = command("track router.csv --by port --rate BYTES -o rows.csv --state state").stdout
    expected = sb.track(sb.Rates("bytes").update(router, by="port"), by="port").fill_nan(None)
    assert_frame_equal(pl.read_csv("rows.csv"), expected)
    means = sorted(regime.mean[0] for regime in sb.Fleet.load("state")["a"].regimes)
    assert means == pytest.approx([20, 900], rel=0.1)
    assert "Rates per second: BYTES" in summary and "climbs" not in summary


@pytest.mark.parametrize(("path", "flags"), [("router.csv", "--by port"), ("port.csv", "")])
@pytest.mark.parametrize("overlap", [0, 100])
@pytest.mark.parametrize("is_live", [False, True])
def test_a_resumed_run_is_the_unbroken_one(router, command, path, flags, overlap, is_live):
    frame = pl.read_csv(path)
    command(f"track {path} {flags} --rate bytes -o whole.csv")
    frame[:400].write_csv("first.csv")
    frame[400 - overlap :].write_csv("second.csv")
    command(f"track first.csv {flags} --rate bytes --state state")
    source, feed = ("-", Path("second.csv").read_text()) if is_live else ("second.csv", None)
    said = command(f"track {source} {flags} --state state -o rest.csv", feed=feed).output
    assert_frame_equal(pl.read_csv("rest.csv"), pl.read_csv("whole.csv")[400:])
    assert ("skipped 100 rows" in said) == bool(overlap)


def test_overlapping_files_are_one_recording_until_a_restart(router, command):
    frame = pl.read_csv("port.csv")
    frame[:400].write_csv("first.csv")
    frame[300:].write_csv("second.csv")
    command("track port.csv --rate bytes -o whole.csv")
    command("track first.csv second.csv --rate bytes -o both.csv --state state")
    assert_frame_equal(pl.read_csv("both.csv").drop("file"), pl.read_csv("whole.csv"))
    assert "Tracked 0 rows" in command("track first.csv --state state").stdout
    assert "Tracked 0 rows" in command("track second.csv --state state").stdout
    assert "Tracked 400 rows" in command("track first.csv --state state --restart").stdout


def test_a_count_that_begins_again_loses_no_row(command):
    totals = np.random.default_rng(0).poisson(50, 200).cumsum()
    pl.DataFrame({"time": np.tile(np.arange(100), 2), "total": totals}).write_csv("runs.csv")
    assert "Tracked 200 rows" in command("track runs.csv --rate total").stdout


def test_the_journal_brings_the_totals_up_to_date(router, command, small_blocks, monkeypatch):
    command("track port.csv --rate bytes --state whole")
    monkeypatch.setattr("seenbefore.cli.checkpoints.Checkpoints._save", lambda _: None)  # As if killed.
    command("track - --rate bytes --state killed", feed=Path("port.csv").read_text())
    assert sb.Tracker.load("killed").rows < 900
    assert Pipeline.load("killed").rates.to_bytes() == Pipeline.load("whole").rates.to_bytes()


def test_a_total_logged_on_change_has_the_rate_zero_while_it_holds():
    state = Pipeline.open(Request(files=(), state=None, restart=False, every=10, rate=["litres"], options={}))
    totals, times = np.array([[0.0], [50], [100], [150]]), pl.Series([0, 10, 20, 50])
    block = Block(totals, times, None, Heading(("litres",)))
    answer = state.track(block, state.stamps(block, is_timed=True, opens=True), learn=True)
    np.testing.assert_array_equal(answer.result.values[:, 0], [np.nan, 5, 5, 0, 0, 5])


def test_a_total_that_looks_like_a_time_is_still_a_channel(command):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"bytes": 1_500_000_000 + rng.poisson(50, 99).cumsum(), "heat": rng.normal(size=99)})
    frame.write_csv("big.csv")
    assert "Time: bytes" in command("track big.csv").stdout
    assert "Channels: heat, bytes\nTime: none" in command("track big.csv --rate bytes").stdout
    assert "--columns" in command("track - --rate bytes", feed=frame.write_csv(), status=1).stderr
    assert "Rates per row" in command("track - --rate bytes --columns heat", feed=frame.write_csv()).output


def test_unscored_keys_take_no_room(router, command):
    command("track router.csv --by port --rate bytes --state state")
    router.with_columns(pl.col("port").replace("b", "c")).write_csv("other.csv")
    command("track other.csv --by port --state state --no-learn -o rows.csv")
    assert pl.read_csv("rows.csv").filter(port="a")["log_density"].count() > 890
    assert Pipeline.load("state").rates.timeline("c") is None


def test_rates_and_totals_are_never_mixed_in_a_state(router, command):
    command("track port.csv --state totals")
    shutil.copy("totals", "before")
    assert "saved without --rate" in command("track port.csv --rate bytes --state totals", status=1).stderr
    assert Path("totals").read_bytes() == Path("before").read_bytes()
    command("track port.csv --rate bytes --state rates")
    assert "with --rate 'bytes'" in command("track port.csv --rate other --state rates", status=1).stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rate bites", "no column 'bites'"),
        ("--rate port", "named twice"),
        ("--rate bytes --ignore bytes", "is ignored"),
    ],
)
def test_a_column_that_cannot_be_a_total_is_refused(router, command, flags, message):
    assert message in command(f"track router.csv --by port {flags}", status=1).stderr


def test_the_summary_points_to_a_channel_that_only_climbs(router, command, small_blocks):
    noise = np.random.default_rng(0).normal(size=len(router))
    router.with_columns(noise=noise, walk=noise.cumsum()).write_csv("more.csv")
    notes = [line for line in command("track more.csv --by port").stdout.splitlines() if "climbs" in line]
    assert notes == [
        "Note: bytes only climbs, apart from resets. "
        "If it is a running total, track its rate with --rate bytes"
    ]
