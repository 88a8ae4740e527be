"""Keys that all start from one memory."""

import numpy as np
import polars as pl
import pytest
from streams import live, noise, rate, visiting

import seenbefore as sb

LEVELS = {"idle": 0, "wash": 6, "heat": 15}
ORDERS = ["iwh", "ihw", "wih", "whi", "hiw", "hwi"]


def template(seed=0):
    tracker = sb.Tracker()
    for at, (name, level) in enumerate(LEVELS.items()):
        tracker.teach(level + noise(300, 2, seed=1000 + 3 * seed + at), name)
    return tracker


def machines(seed=0):
    """Each meets the regimes in its own order, and reads a little off."""
    names = {name[0]: name for name in LEVELS}
    truth = np.repeat([names[letter] for order in ORDERS for letter in order * 2], 150)
    keys, offsets = np.repeat(ORDERS, 900), np.repeat(0.3 * noise(6, 2, seed=500 + seed), 900, axis=0)
    return (
        np.array([LEVELS[name] for name in truth])[:, None] + offsets + noise(5400, 2, seed=seed),
        keys,
        truth,
    )


@pytest.mark.slow
@pytest.mark.parametrize("learn", [True, False])
def test_six_machines_name_their_rows_as_they_come(learn):
    def holds(seed):
        rows, keys, truth = machines(seed)
        run = sb.Fleet(template=template(seed)).update_many(rows, by=keys, learn=learn)
        return np.mean(run.columns()["name"] == truth) > 0.95

    assert rate(holds) >= 0.9


def test_a_template_that_was_tracked_lends_its_ids_and_durations_but_not_its_rows():
    tracker, times = sb.Tracker(timescale=1), np.datetime64("2024-06-01T00:00") + np.arange(1500)
    tracker.update_many(visiting([0, 10, 30] * 5), time=times)
    before, fleet = tracker.to_bytes(), sb.Fleet(template=tracker)
    run = fleet.update_many(visiting([30, 0, 10], seed=1)[:-50], by=["new"] * 250, time=times[:250] - 9999)
    assert tracker.to_bytes() == before
    assert [(visit.regime, visit.start) for visit in run.runs["new"].visits] == [(2, 0), (0, 100), (1, 200)]
    assert [regime.rows for regime in fleet["new"].regimes] == [100, 50, 100]
    assert fleet["new"].outlook().remaining_time.total_seconds() == pytest.approx(51 * 60, abs=120)
    assert sb.Fleet.from_bytes(fleet.to_bytes())["new"].rows == 250


def test_a_saved_fleet_keeps_its_template():
    rows, keys, _ = machines()
    fleet = sb.Fleet(template=template())
    fleet.update_many(rows[:900], by=keys[:900])
    twin = sb.Fleet.from_bytes(fleet.to_bytes())
    runs = [each.update_many(rows[900:], by=keys[900:]) for each in (fleet, twin)]
    np.testing.assert_array_equal(*map(live, runs))
    assert runs[0].columns()["name"] == runs[1].columns()["name"]


def test_track_takes_a_template():
    rows, keys, truth = machines()
    frame = pl.DataFrame({"machine": keys, "x0": rows[:, 0], "x1": rows[:, 1]})
    assert np.mean(sb.track(frame, by="machine", template=template())["name"].to_numpy() == truth) > 0.9


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        ({"template": sb.Tracker()}, "learned something"),
        ({"template": "a.state"}, "a Tracker"),
        ({"lags": 2}, "lags"),
    ],
)
def test_a_template_that_cannot_serve_is_refused(given, fault):
    with pytest.raises(sb.InputError, match=fault):
        sb.Fleet(**{"template": template()} | given)


def test_rows_unlike_the_templates_make_no_key():
    fleet = sb.Fleet(template=template())
    with pytest.raises(sb.InputError, match="channel"):
        fleet.update_many(noise(10, 3), by=["a"] * 10)
    assert len(fleet) == 0
