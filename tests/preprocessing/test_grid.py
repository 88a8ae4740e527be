"""Rows at even steps, whatever their clock does."""

import io
from pathlib import Path

import envelopes
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from states import make
from streams import noise
from timed import FAULTS, START, awkward, every, fridge, on_change, spoil

import seenbefore as sb
from seenbefore.cli import main
from seenbefore.cli.state_file import Pipeline
from seenbefore.preprocessing.grid import Grid
from seenbefore.tables import Block
from seenbefore.tables.options import Heading

NAN = np.nan


def gridded(times, step, values=None, **how):
    """Each point's time and value. By default a row's value is its number."""
    values = np.arange(len(times)) if values is None else values
    times = times.astype("M8[ms]") if getattr(times, "dtype", np.dtype(int)).kind == "M" else np.array(times)
    found = sb.on_grid(pl.DataFrame({"time": times, "x": values}), step, time="time", channels=["x"], **how)
    return found["time"].to_list(), found["x"].to_list()


def fed(grid, values, times, **how):
    return grid.update(np.array(values, float), by=np.zeros(len(values)), time=np.array(times), **how)


def command(*arguments, feed=None):
    result = CliRunner().invoke(main, ["track", *map(str, arguments), "-o", "-"], input=feed)
    assert result.exit_code == 0, result.output
    return pl.read_csv(io.StringIO(result.stdout))


def test_a_grid_holds_values_and_leaves_outages_empty():
    watts, times = fridge()
    logged, stamps = on_change(watts, times)
    grid = sb.on_grid(pl.DataFrame({"at": stamps.astype("M8[ms]"), "watts": logged}), "10s")
    np.testing.assert_array_equal(grid["at"], times[: len(grid)])
    assert np.abs(grid["watts"].to_numpy() - watts[: len(grid)]).max() < 3

    steps = np.where(np.arange(100) == 50, 1000, 3)
    frame = pl.DataFrame({"time": steps.cumsum(), "x": noise(100)})
    assert sb.on_grid(frame, 2)["time"].to_list() == [*range(4, 151, 2), *range(1150, 1298, 2)]
    both = sb.on_grid(
        pl.concat([frame.with_columns(key=pl.lit(key)) for key in "ab"]).to_pandas(), 2, by="key"
    )
    assert both[both.key == "b"].x.tolist() == sb.on_grid(frame, 2)["x"].to_list()
    with pytest.raises(sb.InputError, match="a longer step"):
        sb.on_grid(frame, 1e-6)
    with pytest.raises(sb.InputError, match="needs times"):
        sb.on_grid(frame.drop("time"), 2)


@pytest.mark.parametrize("row", [0, 1, 2, 38, 500, 994])
@pytest.mark.parametrize("fault", ["reset", "step back", "set back", "wild", "year ahead", "boot"])
def test_a_jump_is_not_filled_and_costs_no_row(fault, row):
    times = spoil(every(60, 1000), fault, row)
    assert gridded(times, "1m") == (times.tolist(), list(range(1000)))


@settings(max_examples=200)
@given(st.lists(st.tuples(st.sampled_from(FAULTS), st.integers(120, 590)), max_size=4))
def test_each_row_has_its_point_among_any_faults(faults):
    times = every(60, 600)
    for fault, row in faults:
        spoil(times, fault, row)
    found = list(zip(*gridded(times, "1m"), strict=True))
    is_last_at_stamp = np.append(times[1:] != times[:-1], True)
    rows = [(time, row) for row, time in enumerate(times.tolist()) if is_last_at_stamp[row]]
    assert [point for point in found if point[0] == times[int(point[1])].item()] == rows
    assert len(found) <= 600 + 10 * len(faults)  # Ten steps or fewer are an ordinary silence, and are filled.


@pytest.mark.parametrize("back", [2, 3, 4, 5, 6, 20])
def test_a_clock_that_steps_back_gives_those_points_again(back):
    times = np.arange(100) - back * (np.arange(100) >= 50)
    assert gridded(times, 1) == (times.tolist(), list(range(100)))


def test_jitter_below_a_step_adds_no_point():
    times = np.arange(3000) + np.random.default_rng(0).uniform(0, 4, 3000)
    assert gridded(times, 10)[0] == list(range(10, 3001, 10))
    times = np.arange(200) - 7 * (np.arange(200) > 101)
    assert gridded(times, 10)[0] == list(range(0, 191, 10))


def test_months_fill_a_grid_of_hours_from_the_first():
    times = (np.datetime64("2024-01") + np.arange(4)).astype("M8[s]")
    assert len(gridded(times, "1h")[0]) == 91 * 24 + 1


def test_a_point_holds_the_last_reading_at_its_stamp():
    assert gridded(np.arange(12) // 3, 1) == ([0, 1, 2, 3], [2, 5, 8, 11])
    assert gridded([0, 1, 2, 2, 3, 5, 5], 1) == ([0, 1, 2, 3, 4, 5], [0, 1, 3, 4, 4, 6])


def test_a_point_waits_only_once_a_stamp_has_repeated():
    grid = Grid(1)
    found = [fed(grid, [row], [time]).values.ravel().tolist() for row, time in enumerate([0, 1, 1, 2, 2, 3])]
    assert found == [[0], [1], [], [], [], [4]]
    assert grid.finish().values.tolist() == [[5]] and not len(grid.finish().values)


@pytest.mark.parametrize("source", ["file", "pipe"])
def test_the_command_gives_the_last_point_of_repeated_stamps(tmp_path, source):
    frame = pl.DataFrame({"time": np.arange(300) // 3, "x": noise(300)})
    frame.write_csv(path := tmp_path / "rows.csv")
    found = command(path if source == "file" else "-", "--every", "1s", feed=frame.write_csv())
    assert_array_equal(found["log_density"], sb.Tracker().update_many(frame["x"][2::3]).log_density)


def test_a_feed_with_rows_from_1970_at_each_boot_goes_on(tmp_path):
    for day in range(3):
        times = spoil(every(60, 200, START + 86_400 * day), "boot", 0)
        feed = pl.DataFrame({"time": np.datetime_as_string(times), "x": noise(200, seed=day)}).write_csv()
        assert len(command("-", "--every", "1m", "--state", tmp_path / "state", feed=feed)) == 200


@given(st.integers(0, 999), st.integers(1, 1100))
def test_a_split_or_resumed_grid_gives_the_same(seed, cut):
    values, times = awkward(seed)
    cut += cut - 1 in np.flatnonzero(times[1:] == times[:-1])[:1]  # The one split that can show.

    def points(grid, rows):
        found = fed(grid, values[rows], times[rows])
        return np.c_[found.values, found.times.dt.epoch()]

    first = points(grid := Grid("70s"), slice(cut))
    second = points(Grid.from_bytes(grid.to_bytes()), slice(cut, None))
    assert_array_equal(np.r_[first, second], points(Grid("70s"), slice(None)))


def test_channels_may_join_leave_and_change_places():
    grid = Grid(1)
    fed(grid, [[1, 2], [3, 4]], [0, 1], channels=["a", "b"])
    found = fed(grid, [[NAN, 4, 3], [7, 6, 5]], [1, 3], channels=["c", "b", "a"])
    assert found.skipped == 1 and grid.columns == ("a", "b", "c")
    assert_array_equal(found.values, [[3, 4, NAN], [5, 6, 7]])
    grid = Grid.from_bytes(grid.to_bytes())
    assert fed(grid, [[8]], [4], channels=["b"]).values.tolist() == [[5, 8, 7]]


def test_rows_are_known_again_until_a_restart_or_their_key_is_forgotten():
    grid, rows = Grid(1), (noise(50), range(50))
    fed(grid, *rows)
    grid.restart(skip_seen=True)
    assert fed(grid, *rows).skipped == 50
    grid.restart()
    assert len(fed(grid, *rows).values) == 50
    grid.forget(["0"])
    assert grid.timeline("0") is None and len(fed(grid, *rows).values) == 50


def test_a_refusal_changes_nothing():
    fed(grid := Grid(1, max_gap=None), [1, 2], [0, 1])
    before = grid.to_bytes()
    with pytest.raises(sb.InputError, match="a longer step"):
        fed(grid, [3], [10**9])
    assert grid.to_bytes() == before


@pytest.mark.parametrize(
    "change", [{"held": [1, 2]}, {"held": [1e200]}, {"record": {"row.index": [None]}}, {"record": None}]
)
def test_a_damaged_grid_is_refused(change):
    fed(grid := Grid(1), [1, 2], [0, 1])
    header, body = envelopes.unpack(grid.to_bytes())
    header["streams"]["0"] |= change
    with pytest.raises(sb.InputError, match="damaged"):
        Grid.from_bytes(envelopes.pack(header, body))


@pytest.mark.parametrize(("name", "step"), [("grid", 20), ("rates", 10)])
@pytest.mark.parametrize("start", [150, 200, 300])
def test_a_released_grid_or_rate_goes_on(name, step, start):
    state = Pipeline.load(Path(make.__file__).parent / "0.2.0" / f"{name}.state")
    frame = pl.read_csv(make.meters(start, 400).encode())
    totals = frame.select("total").to_numpy().astype(float)
    block = Block(totals, frame["time"], frame["meter"], Heading(("total",)))
    stamps = state.stamps(block, is_timed=True, opens=True)
    answer = state.track(block, stamps, learn=True)
    assert answer.skipped == 2 * max(200 - start, 0)
    for key, rate in {"a": 5, "b": 7}.items():  # After row 199, row 300 ends an outage.
        rows = 10 * (400 - max(start, 200)) // step
        assert answer.result.runs[key].values[:, 0].tolist() == [rate] * rows
