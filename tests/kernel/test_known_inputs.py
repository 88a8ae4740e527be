"""`inputs=`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from seasonal import band, clock, course, heated, unseasonal

import seenbefore as sb
from seenbefore.sklearn import RegimeEstimator


def changes(rows, **options):
    return [event.start for event in sb.Tracker(**options).update_many(rows).events if event.is_change]


@pytest.mark.parametrize(("lag", "rate"), [(0, 0.9), (6, 0.75)])
def test_a_rise_in_heat_is_the_only_change(lag, rate):
    found = []
    for seed in range(40):
        rows = heated(seed, lag=lag)
        rows[3010:, 0] += 10
        found.append(changes(rows, inputs=["x1"]))
    assert np.mean([len(starts) == 1 and abs(starts[0] - 3010) < 5 for starts in found]) >= rate
    assert len(changes(rows)) > 10


def test_the_density_and_anomalies_are_conditional():
    losses, caught = [], []
    for seed in range(10):
        rows = heated(seed)
        rows[3500, 0] += 12 if rows[3500, 1] < 2 else -12  # Usual for another load.
        run = sb.Tracker(inputs="x1").update_many(rows)
        losses.append(-run.log_density[2000:3500].mean())
        caught.append(run.anomaly[1000:].argmax() == 2500)
    assert np.mean(losses) == pytest.approx(np.log(2 * np.pi * np.e) / 2, abs=0.03)
    assert all(caught)


def test_an_input_that_explains_nothing_changes_nothing():
    same = []
    for seed in range(20):
        rows = np.column_stack([unseasonal(seed, 2000, 0), heated(seed, 2000)[:, 1]])
        found, expected = sb.Tracker(inputs=["x1"]).update_many(rows), sb.Tracker().update_many(rows[:, 0])
        same.append(np.array_equal(found.log_density, expected.log_density, equal_nan=True))
    assert np.mean(same) >= 0.9


@pytest.mark.parametrize("flaw", [np.nan, 1e9, -1e120])
def test_a_bad_input_does_no_lasting_harm(flaw):
    losses = []
    for seed in range(10):
        rows = heated(seed)
        rows[1010, 1] = flaw
        losses.append(-sb.Tracker(inputs=["x1"]).update_many(rows).log_density[3000:].mean())
    assert max(losses) < 1.5


def test_a_wandering_input_takes_little_credit_for_a_wandering_channel():
    shares = []
    for seed in range(20):
        rows, tracker = (
            np.random.default_rng(seed).normal(size=(3000, 2)).cumsum(axis=0),
            sb.Tracker(inputs="x1"),
        )
        tracker.update_many(rows)
        low, high = (band(tracker, 200, inputs=rows[-1, 1] + move)[1, -1] for move in (0, 1))
        shares.append(abs(high - low))
    assert np.median(shares) < 0.2


def test_every_way_in_agrees():
    heat, load = heated(0, 800).T
    expected = sb.Tracker(inputs=["x1"]).update_many(np.column_stack([heat, load])).log_density
    # By its name alone, a column `hour` would be left out.
    frame, tracker = pd.DataFrame({"hour": load.astype(int), "heat": heat}), sb.Tracker(inputs=["hour"])
    run = tracker.update_many(frame.assign(other=1.0), channels=["heat"])
    assert (tracker.channels, tracker.columns, run.channels) == (("heat",), ("heat", "hour"), ("heat",))
    np.testing.assert_array_equal(run.values[:, 0], heat)
    single = sb.Tracker(inputs=["hour"])
    for found in (
        run.log_density,
        [single.update(row).log_density for row in frame.to_dict("records")],
        sb.track(frame.assign(unit="a"), by="unit", inputs=["hour"])["log_density"],
        sb.Fleet(inputs=["x0"]).update_many(frame.to_numpy(), by=[0] * 800).log_density,
    ):
        np.testing.assert_array_equal(found, expected)
    assert RegimeEstimator(inputs=["hour"]).fit(frame).tracker_.channels == ("heat",)


def test_forecasts_follow_the_inputs_given():
    tracker, coming = sb.Tracker(inputs=["load"]), np.repeat([0.0, 3, 1], 10)
    tracker.update_many(heated(0), channels=["heat", "load"])
    frame = pl.DataFrame({"note": "x", "load": coming})
    for given in (coming, coming[:, None], {"load": coming}, frame, frame.to_pandas(), frame.to_dicts()):
        low, middle, high = band(tracker, 30, "heat", inputs=given)
        np.testing.assert_allclose(middle, 40 + 12 * coming, atol=0.4)
        np.testing.assert_allclose(high - low, 2.56, atol=0.4)
    assert tracker.forecast(5, inputs={"load": 2}).quantile(0.5) == pytest.approx(64, abs=0.4)


@pytest.mark.parametrize("step", [3600, 300])
def test_seasonal_forecasts_follow_them_too(step):
    misses, day = [], 86_400 // step
    for seed in range(3):
        generator, times = np.random.default_rng(seed), clock(30 * day, step)
        load = generator.uniform(0, 3, len(times) // 4).repeat(4)
        truth, tracker = course(times) + 10 * load, sb.Tracker(inputs=["x1"])
        rows = np.column_stack([truth + generator.normal(size=len(times)), load])
        tracker.update_many(rows[:-day], time=times[:-day])
        misses.append(np.abs(band(tracker, day, inputs=load[-day:])[1] - truth[-day:]).mean())
    assert np.mean(misses) < 1.2


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (None, "needs the inputs"),
        ([1, 2], "one for each of 3"),
        ({"heat": 1}, "lacks 'load'"),
        (np.ones((3, 2)), "2 columns"),
        (pl.DataFrame({"heat": [1.0]}), "no column 'load'"),
        ("high", "not a number"),
        (np.inf, "out of range"),
    ],
)
def test_bad_inputs_to_come_are_refused(given, words):
    tracker = sb.Tracker(inputs=["load"])
    tracker.update_many(heated(0, 160), channels=["heat", "load"])
    with pytest.raises(sb.InputError, match=words):
        tracker.forecast_many(3, inputs=given)


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        (["speed"], "no column 'speed'"),
        (["heat", "load"], "no channel"),
        (["load", "load"], "different columns"),
        ([1], "must name"),
        (list("abcdefghijklmnopq"), "limit is 16"),
    ],
)
def test_bad_names_are_refused(inputs, words):
    with pytest.raises(sb.InputError, match=words):
        sb.Tracker(inputs=inputs).update_many(heated(0, 80), channels=["heat", "load"])


@pytest.mark.parametrize("fault", ["stuck", "missing"])
def test_a_fault_shows_while_the_inputs_move_on(fault):
    random = np.random.default_rng(0)
    load = 50 + 20 * np.sin(np.arange(3400) / 40) + random.normal(size=3400)
    heat = 30 + 2 * load + random.normal(size=3400)
    heat[3000:] = heat[2999] if fault == "stuck" else np.nan
    run = sb.Tracker(inputs=["load"]).update_many(np.c_[load, heat], channels=["load", "heat"])
    found = [(one.channel, one.value) for one in run.explanations if one.kind == fault]
    assert found == [("heat", heat[2999])]
