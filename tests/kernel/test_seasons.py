"""Seasons in the density, and the properties that must survive them and inputs."""

import copy

import envelopes
import numpy as np
import pytest
from seasonal import band, clock, course, office, unseasonal

import seenbefore as sb

FIELDS = ("log_density", "regime", "probability", "anomaly")


def gain(values, times, **options):
    """Nats a row over a tracker without seasons, in the second half."""
    runs = (sb.Tracker(**how).update_many(values, time=times) for how in (options, {"season": None}))
    return np.nanmean(np.subtract(*(run.log_density[len(values) // 2 :] for run in runs)))


def with_everything(step=3600):
    """A tracker, and rows with seasons, an input, missing values and an outage."""
    values, times = office(0, 40 if step == 3600 else 20, step)
    load = np.random.default_rng(1).integers(0, 3, len(values) // 10).repeat(10)
    rows = np.column_stack([load, values + 20 * load])
    rows[[100, 350], [0, 1]] = np.nan
    kept = np.r_[:200, 260 : len(rows)]
    return sb.Tracker(inputs=["x0"]), rows[kept], times[kept]


def rebuilt(tracker):
    header, body = envelopes.unpack(tracker.to_bytes())
    return sb.Tracker.from_bytes(envelopes.pack(header | {"model": "another"}, body))


def test_the_day_and_the_week_help_unasked():
    assert min(gain(*office(seed, 56)) for seed in range(10)) > 0.15


def test_jitter_and_lost_rows_keep_the_gain():
    gains = []
    for seed in range(10):
        generator, (values, times) = np.random.default_rng(seed), office(seed, 56)
        kept, jitter = generator.random(len(values)) > 0.1, generator.integers(-120, 120, len(values))
        gains.append(gain(values[kept], (times + jitter)[kept]))
    assert min(gains) > 0.15


@pytest.mark.parametrize("persistence", [0, 0.9, 1])
def test_seasons_cost_nothing_where_there_are_none(persistence):
    gains = np.array([gain(unseasonal(seed, 2000, persistence), clock(2000)) for seed in range(30)])
    assert gains.min() > -0.005
    assert np.mean(gains == 0) > 0.5


@pytest.mark.parametrize(
    ("season", "times"),
    [(17, None), (17, clock(1700, 60)), ("17m", clock(1700, 60)), (8.5, np.arange(1700) / 2)],
    ids=["rows", "rows beside clock times", "a length of time", "plain numbers"],
)
def test_other_seasons(season, times):
    gains = []
    for generator in map(np.random.default_rng, range(5)):
        values = np.tile(generator.normal(0, 5, 17), 100) + generator.normal(size=1700)
        gains.append(gain(values, times, season=season))
    assert min(gains) > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("odd", [0.0, 35.0, 100.0, 1e9])
def test_one_odd_day_does_not_spoil_next_week(odd):
    losses, misses = [], []
    for seed in range(20):
        (values, times), day = office(seed, 50), slice(42 * 24, 43 * 24)
        spoiled, trackers = values.copy(), (sb.Tracker(), sb.Tracker())
        spoiled[day] = odd
        for tracker, rows in zip(trackers, (values, spoiled), strict=True):
            tracker.update_many(rows[:-24], time=times[:-24])
        misses.append(np.abs(band(trackers[1], 24)[1] - course(times[-24:])).mean())
        runs = [tracker.update_many(values[-24:], time=times[-24:]) for tracker in trackers]
        losses.append(np.mean(runs[0].log_density - runs[1].log_density))
    assert np.mean(losses) < 0.15
    assert np.mean(misses) < 1.2  # Repeating last week would miss by 20 or more.


def test_labels_describe_the_stream_and_not_its_departures():
    times = clock(20 * 288, 300)
    is_occupied = np.arange(len(times)) % 288 // 96 == 1
    values = 10 * is_occupied + np.random.default_rng(0).normal(size=len(times))
    run, plain = (sb.Tracker(season=season).update_many(values, time=times) for season in ("auto", None))
    assert np.mean(run.hindsight == is_occupied) > 0.98
    assert np.mean(run.regime == plain.regime) > 0.999


def test_memory_is_bounded_and_taken_only_for_seasons():
    def size(rows, timed, **options):
        tracker = sb.Tracker(**options)
        tracker.update_many(unseasonal(0, rows, 0), time=clock(rows) if timed else None)
        return tracker.stream.state.memory.nbytes, len(tracker.to_bytes())

    assert size(10, False)[0] == size(10, True, season=None)[0] < size(10, True)[0] - 100_000
    assert size(20_000, True)[1] < 1.1 * size(5000, True)[1]


@pytest.mark.parametrize("step", [3600, 300])
def test_the_density_integrates_to_one_and_is_the_forecast(step):
    tracker, rows, times = with_everything(step)
    tracker.update_many(rows[:-1], time=times[:-1])
    assert tracker.stream.state["seasons.fits.has_regressor"].all()
    values = rows[-1, 1] + np.sinh(np.linspace(-8, 8, 801))
    found = [copy.copy(tracker).update([rows[-1, 0], y], time=times[-1]).log_density for y in values]
    assert np.trapezoid(np.exp(found), values) == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(by_density(tracker, rows[-1, 0]).log_density(values), found, atol=1e-4)


@pytest.mark.parametrize("step", [3600, 600])
def test_no_split_resume_or_prediction_changes_a_result(step):
    whole, rows, times = with_everything(step)
    tracker, expected = copy.copy(whole), whole.update_many(rows, time=times)
    cuts, found = np.sort(np.random.default_rng(0).choice(len(rows), 12, replace=False)), []
    for turn, (part, at) in enumerate(zip(np.split(rows, cuts), np.split(times, cuts), strict=True)):
        if turn % 3:
            run = tracker.update_many(part, time=at, quantiles=[0.5] if turn % 3 == 1 else None)
            found += zip(*(getattr(run, field) for field in FIELDS), strict=True)
        else:
            found += [tracker.update(row, time=time)[:4] for row, time in zip(part, at, strict=True)]
        tracker = sb.Tracker.from_bytes(tracker.to_bytes())
    np.testing.assert_array_equal(np.transpose(found), [getattr(expected, field) for field in FIELDS])
    np.testing.assert_array_equal(band(tracker, 30, "x1", inputs=1), band(whole, 30, "x1", inputs=1))


def by_density(tracker, inputs):
    """The next row's forecast, without the tables that seasonal channels take from their history."""
    forecast = tracker.forecast(inputs=inputs)
    forecast._tables = {}
    return forecast


def test_predictions_are_made_with_each_rows_time_and_inputs():
    tracker, rows, times = with_everything()
    tracker.update_many(rows[:-1], time=times[:-1])
    expected = by_density(tracker, rows[-1, 0]).quantile(0.9)
    run = tracker.update_many(rows[-1:], time=times[-1:], quantiles=[0.9])
    assert run.predictions["x1_q0.9"] == pytest.approx(expected)


def test_a_rebuilt_tracker_keeps_its_seasons_and_inputs():
    tracker, rows, times = with_everything()
    tracker.update_many(rows[:-48], time=times[:-48])
    twin, coming = rebuilt(tracker), rows[-48:, 0]
    np.testing.assert_allclose(band(twin, 48, "x1", inputs=coming), band(tracker, 48, "x1", inputs=coming))
    found, expected = (each.update_many(rows[-48:], time=times[-48:]).log_density for each in (twin, tracker))
    assert found.mean() == pytest.approx(expected.mean(), abs=0.1)


def test_clock_times_may_begin_late():
    values, times = office(0, 30)
    tracker, plain = sb.Tracker(), sb.Tracker(season=None)
    runs = []
    for each in (tracker, plain):
        each.update_many(values[:100])
        runs.append(each.update_many(values[100:], time=times[100:]).log_density)
    np.testing.assert_array_equal(runs[0][:24], runs[1][:24])
    assert np.mean(runs[0][-200:] - runs[1][-200:]) > 0.05


def test_rows_that_are_only_scored_use_the_seasons_and_teach_nothing():
    values, times = office(0, 42)
    tracker, plain = sb.Tracker(), sb.Tracker(season=None)
    for each in (tracker, plain):
        each.update_many(values[:-168], time=times[:-168])
    before = tracker.stream.state.learned()
    before = {name: before[name].copy() for name in ("diary.means", "seasons.usual", "seasons.agreement")}
    runs = [each.update_many(values[-168:], time=times[-168:], learn=False) for each in (tracker, plain)]
    assert np.mean(runs[0].log_density - runs[1].log_density) > 0.1
    for name, array in before.items():
        np.testing.assert_array_equal(tracker.stream.state.learned()[name], array)
    assert tracker.forecast_many(1)["time"].to_numpy()[0] == times[-1] + 3600


@pytest.mark.slow
@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e100, 0), (1, -1e9)])
def test_units_do_not_matter(scale, offset):
    (tracker, rows, times), other = with_everything(), sb.Tracker(inputs=["x0"])
    rows[:, 1] -= 100
    expected = tracker.update_many(rows, time=times).log_density
    found = other.update_many(scale * rows + offset, time=times).log_density
    assert np.nanmean(found) + np.log(scale) == pytest.approx(np.nanmean(expected), abs=0.02)
    moved = (band(other, 24, "x1", inputs=scale + offset) - offset) / scale
    np.testing.assert_allclose(moved, band(tracker, 24, "x1", inputs=1), atol=0.05)


@pytest.mark.parametrize("season", [0, -1, "soon", "24", [], [24, "1d"], ["1h", "7d"], [1, 2, 3, 4, 5], True])
def test_a_bad_season_is_refused(season):
    with pytest.raises(sb.InputError, match="season"):
        sb.Tracker(season=season)


def test_a_length_of_time_needs_times():
    tracker = sb.Tracker(season=["7d", np.timedelta64(24, "h")])
    assert tracker.options["season"] == ("1d", "7d")
    with pytest.raises(sb.InputError, match="needs times"):
        tracker.update(1.0)
