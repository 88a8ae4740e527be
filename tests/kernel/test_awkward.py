"""Units, constants, wild values and gaps."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score
from streams import interrupted, noise, rate

import seenbefore as sb

ROWS, STARTS = interrupted(2)


def track(rows, **options):
    return sb.Tracker(**options).update_many(rows)


def finds_the_interruptions(run, offset=0):
    """To within one block of four."""
    found = [visit.start - offset for visit in run.visits if visit.start > offset + 100]
    return found == pytest.approx(STARTS, abs=4)


@pytest.mark.parametrize(
    ("scale", "offset"), [(1e-6, 0), (1e6, 0), (1, 1e9), (1e-100, 0), (1e100, 0), (-1, 0)]
)
@pytest.mark.parametrize("smooth", [False, True])
def test_units_change_no_event(scale, offset, smooth):
    rows = ROWS + smooth * noise(len(ROWS), 2, seed=5).cumsum(axis=0)
    plain, scaled = track(rows), track(rows * [scale, 1] + [offset, 0])
    assert plain.events
    assert scaled.events == plain.events
    gain = (scaled.log_density - plain.log_density)[20:].mean()
    assert gain == pytest.approx(-np.log(abs(scale)), abs=0.01)


@pytest.mark.parametrize("covariance", ["auto", "full", "diag"])
@pytest.mark.parametrize(
    "make",
    [
        lambda rows: np.c_[rows, np.full(len(rows), 7.0)],
        lambda rows: np.c_[rows, np.full(len(rows), np.nan)],
        lambda rows: np.c_[rows, rows],
        lambda rows: rows.round().astype(int),
        lambda rows: rows.astype(np.float32),
        lambda _: np.repeat(np.arange(11) % 2 == 1, np.diff([0, *STARTS, len(ROWS)])),
    ],
    ids=["constant", "absent", "duplicated", "integer", "float32", "boolean"],
)
def test_awkward_channels(make, covariance):
    run = track(make(ROWS), covariance=covariance)
    assert np.isfinite(run.log_density[312:]).all()
    assert (
        rate(
            lambda seed: finds_the_interruptions(track(make(interrupted(2, seed)[0]), covariance=covariance))
        )
        >= 0.8
    )


def test_a_constant_opening():
    def holds(seed):
        run = track(np.r_[np.full((3000, 2), 9.0), interrupted(2, seed)[0]])
        assert np.isnan(run.log_density[:3001]).all()
        assert np.isfinite(np.r_[run.log_density[3012:], run.anomaly]).all()
        return finds_the_interruptions(run, 3000)

    assert rate(holds) >= 0.8


def labels_the_interruptions(run):
    """The stuck regime lies inside the usual one, and may take a few rows at a change."""
    truth = np.searchsorted(STARTS, np.arange(len(ROWS)), "right") % 2
    return adjusted_rand_score(truth[100:], run.hindsight[20_600:]) > 0.95


def test_short_visits_are_found_after_a_sensor_was_stuck():
    def holds(seed):
        return labels_the_interruptions(track(after_sticking(seed)))

    assert rate(holds) >= 0.8


def after_sticking(seed):
    return np.r_[noise(500, 2, seed=seed + 100), np.full((20_000, 2), 0.5), interrupted(2, seed)[0]]


def test_a_stuck_sensor_leaves_the_scores_and_the_filter_sound():
    def holds(seed):
        run = track(after_sticking(seed), timescale=1)
        assert np.isfinite(np.r_[run.log_density[12:], run.anomaly]).all()
        return labels_the_interruptions(run)

    assert rate(holds) >= 0.8


@pytest.mark.parametrize("wild", [1e9, -9999, 1e100])
@pytest.mark.parametrize("at", [0, 1, 2, 5, 150])
def test_one_wild_value_does_no_lasting_harm(wild, at):
    def holds(seed):
        clean, tracker = interrupted(2, seed)[0], sb.Tracker()
        rows = clean.copy()
        rows[at, 0] = wild
        run = tracker.update_many(rows)
        assert np.isfinite(np.r_[run.log_density[12:], run.anomaly]).all()
        return (
            finds_the_interruptions(run)
            and (track(clean).log_density - run.log_density)[400:].mean() < 0.03
            and max(regime.spread.max() for regime in tracker.regimes) < 1.3
            and np.abs(tracker.forecast().mean).max() < 1
        )

    assert rate(holds, 10) >= 0.8


def test_scattered_gaps():
    def holds(seed):
        rows = np.where(noise(len(ROWS), 2, seed=seed + 100) > 1, np.nan, interrupted(2, seed)[0])
        run = track(rows)
        np.testing.assert_array_equal(np.isnan(run.log_density[20:]), np.isnan(rows[20:]).all(axis=1))
        return finds_the_interruptions(run)

    assert rate(holds) >= 0.8


def test_an_empty_row_advances_time_and_teaches_nothing():
    tracker = sb.Tracker()
    tracker.update_many(ROWS[:500])
    before = tracker.regimes[0]
    run = tracker.update_many(np.full((40, 2), np.nan))
    assert np.isnan(run.log_density).all()
    assert tracker.rows == 540
    np.testing.assert_array_equal(before.covariance, tracker.regimes[0].covariance)


CELLS = st.sampled_from([0.0, 1.0, np.nan, 1e100, -1e100, 1e-100, 1e9]) | st.floats(-5, 5, width=32)


@given(
    st.lists(st.tuples(CELLS, CELLS, st.integers(1, 40)), min_size=1, max_size=30),
    st.sampled_from(["auto", "full"]),
)
def test_no_mixture_of_values_breaks_the_outputs(stretches, covariance):
    rows = np.repeat([stretch[:2] for stretch in stretches], [stretch[2] for stretch in stretches], axis=0)
    tracker = sb.Tracker(covariance=covariance)
    run = tracker.update_many(np.r_[rows, noise(100, 2)])
    assert np.isfinite(run.log_density[-97:]).all()
    assert not np.isinf(run.log_density).any()
    assert ((run.probability >= 0) & (run.probability <= 1)).all()
    assert (run.anomaly[-100:] >= 0).all()
    assert len(run.hindsight) == len(run)
