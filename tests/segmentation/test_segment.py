"""`sb.segment`. Claims about accuracy are rates over seeds."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score
from streams import autoregressive, noise, rate

import seenbefore as sb

TRUTH = np.repeat([0, 1, 0, 2, 1, 2, 0], [310, 270, 333, 201, 290, 305, 291])
TIMES = np.datetime64("2025-03-01", "ms") + 60_000 * np.arange(len(TRUTH))


def levels(seed=0, labels=TRUTH):
    return np.array([5.0, 120, 60])[labels] + 3 * noise(len(labels), seed=seed)


def turns(rng, regimes, visits, shortest, longest):
    order = np.cumsum(rng.integers(1, regimes, visits)) % regimes
    return order.repeat(rng.integers(shortest, longest + 1, visits))


def spreads(rng):
    labels = turns(rng, 2, 12, 200, 500)
    return (1 + 2 * labels) * rng.normal(size=len(labels)), labels


def rhythms(rng):
    labels = turns(rng, 3, 9, 700, 1200)
    return np.sin(np.cumsum(np.array([0.15, 0.3, 0.6])[labels])) + rng.normal(0, 0.05, len(labels)), labels


def short_visits(rng):
    labels = np.arange(100) // 10 % 2
    return 5 * labels + rng.normal(size=100), labels


def many_levels(rng):
    labels = np.tile(np.arange(20), 3).repeat(100)
    return rng.normal(0, 8, (20, 4))[labels] + rng.normal(size=(len(labels), 4)), labels


def small_beside_large(rng):
    labels = turns(rng, 4, 40, 50, 150)
    return rng.normal(np.array([0.3, 4, 18, 27])[labels], np.array([0.05, 0.2, 1, 1.3])[labels]), labels


def holes(rng):
    labels = turns(rng, 3, 12, 100, 300)
    rows = 6 * np.eye(3)[labels] + rng.normal(size=(len(labels), 3))
    return np.where(rng.random(rows.shape) < 0.3, np.nan, rows), labels


@pytest.mark.parametrize("is_told", [False, True])
@pytest.mark.parametrize("make", [spreads, rhythms, short_visits, many_levels, small_beside_large, holes])
def test_plain_regimes_are_found(make, is_told):
    def score(seed):
        rows, labels = make(np.random.default_rng(seed))
        return adjusted_rand_score(
            labels, sb.segment(rows, n_regimes=len(set(labels)) if is_told else None).labels
        )

    assert np.mean([score(seed) for seed in range(10)]) > 0.9


STEADY = {
    "gaussian": lambda rng, rows: rng.normal(size=(rows, 3)),
    "student": lambda rng, rows: rng.standard_t(3, rows),
    "counts": lambda rng, rows: rng.poisson(1, rows),
    "wander": lambda rng, rows: autoregressive(rows, 0.95, rng),
}


@pytest.mark.parametrize("kind", STEADY)
def test_a_steady_stream_has_one_regime(kind):
    def holds(seed):
        return sb.segment(STEADY[kind](np.random.default_rng(seed), 100 + 100 * seed)).n_regimes == 1

    assert rate(holds, 30) >= 0.85


@pytest.mark.parametrize("timescale", ["auto", 1, 4, 10, 16, 64])
def test_a_plain_change_is_placed_at_its_row_at_any_scale(timescale):
    found = sb.segment(levels(), timescale=timescale, n_regimes=3)
    assert found.labels.tolist() == TRUTH.tolist()
    assert timescale in ("auto", found.timescale)


@pytest.mark.parametrize("rows", [200, 2000])
def test_the_blocks_after_a_large_step_are_no_regime(rows):
    labels = np.repeat([0, 1, 0, 2], rows)
    assert rate(lambda seed: sb.segment(levels(seed, labels)).labels.tolist() == labels.tolist()) >= 0.9


def test_probabilities_are_calibrated_near_changes_that_are_hard_to_place():
    stated, right = [], []
    for seed in range(20):
        labels = turns(np.random.default_rng(seed), 2, 20, 50, 150)
        found = sb.segment(2 * labels + noise(len(labels), seed=seed), n_regimes=2, timescale=1)
        assert sum(found.probabilities.values()) == pytest.approx(1)
        own = found.to_frame()["probability"].to_numpy()
        stated += own[own < 0.95].tolist()
        right += (found.labels == (labels != labels[0]))[own < 0.95].tolist()
    assert len(stated) > 500 and np.mean(right) == pytest.approx(np.mean(stated), abs=0.05)


def test_visits_have_times_and_means_and_end_at_an_outage():
    frame = pd.DataFrame({"watts": levels()}, index=pd.DatetimeIndex(TIMES, name="time"))
    frame = frame.drop(frame.index[700:800])
    found = sb.segment(frame)
    visits = found.segments()
    assert found.to_frame().index.equals(frame.index)
    assert visits["regime"].tolist() == [0, 1, 0, 0, 2, 1, 2, 0]
    assert visits["complete"].tolist() == [False, True, False, False, True, True, True, False]
    assert visits["start_time"].tolist() == frame.index[visits["start"]].tolist()
    means = [frame["watts"].iloc[one.start : one.end].mean() for one in visits.itertuples()]
    assert visits["watts_mean"].tolist() == pytest.approx(means)


def test_recordings_share_labels_that_line_up_with_shuffled_rows():
    units = np.arange(len(TRUTH)) // 700
    frame = pl.DataFrame({"time": TIMES, "unit": units, "watts": levels(), "truth": TRUTH})
    frame = frame.sample(fraction=1, shuffle=True, seed=1)
    found = sb.segment(frame.drop("truth"), time="time", by="unit")
    assert adjusted_rand_score(frame["truth"], found.labels) == 1
    visits = found.segments()
    assert visits.columns[0] == "unit" and visits["duration"].sum() == len(frame)
    assert visits.filter(start=0)["unit"].sort().to_list() == [0, 1, 2]
    runs = sb.Fleet(template=found.tracker).update_many(60 + 3 * noise(50), by=["new"] * 50)
    assert runs.regime[-1] == found.labels[frame["truth"].arg_max()]


def test_a_change_between_recordings_is_at_the_seam():
    labels = np.repeat([0, 1, 0, 1], [1003, 1111, 1234, 999])
    rows = (1 + 2 * labels) * noise(len(labels))
    found = sb.segment(rows, by=np.cumsum(np.diff(labels, prepend=0) != 0), timescale=32)
    assert found.labels.tolist() == labels.tolist()


@pytest.mark.parametrize("is_timed", [False, True])
def test_the_tracker_goes_on_from_the_last_row(is_timed):
    found = sb.segment(levels(), time=TIMES if is_timed else None)
    tracker = sb.Tracker.from_bytes(found.tracker.to_bytes())
    assert [(one.id, one.visits, one.rows) for one in tracker.regimes] == [
        (0, 3, 934),
        (1, 2, 560),
        (2, 2, 506),
    ]
    assert [one.mean[0] for one in tracker.regimes] == pytest.approx(
        [levels()[id == TRUTH].mean() for id in range(3)]
    )
    assert [one.usual_duration for one in tracker.regimes] == [333, 280, 253]
    later = np.repeat([0, 2, 1], 200)
    run = tracker.update_many(
        levels(1, later), time=(TIMES + 60_000 * len(TIMES))[:600] if is_timed else None
    )
    assert [(event.kind, event.regime, event.start) for event in run.events] == [
        ("return", 2, 2200),
        ("return", 1, 2400),
    ]
    if is_timed:
        assert run.events[0].last_seen_time == TIMES[1708].item()
        assert tracker.regimes[1].usual_time.total_seconds() == 280 * 60


def test_alternatives_are_the_other_scales():
    found = sb.segment(levels())
    scales = [found.timescale, *(one.timescale for one in found.alternatives)]
    assert sorted(scales) == [1, 4, 8, 16, 32, 64, 128, 256]
    assert adjusted_rand_score(TRUTH, found.alternatives[0].labels) > 0.99


def test_the_plot_shades_the_labels():
    (legend,) = sb.segment(levels(), time=TIMES).plot().legends
    assert [text.get_text() for text in legend.get_texts()][:3] == ["regime 0", "regime 1", "regime 2"]
    with pytest.raises(sb.InputError, match="name a key to plot"):
        sb.segment(levels(), by=TRUTH).plot()


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([], {}, "nothing to segment"),
        ([np.nan] * 9, {}, "nothing to segment"),
        ([1.0, np.inf], {}, "out of range"),
        ([1.0] * 99, {"n_regimes": 2}, "too few or too alike"),
        (noise(9), {"n_regimes": 5}, "at most 3"),
        (noise(99), {"n_regimes": 33}, "from 1 to 32"),
        (noise(99), {"timescale": 0}, "timescale must be"),
        (noise(99), {"timescale": 50}, "needs 200 rows"),
        (noise(99), {"time": TIMES[:99][::-1]}, "newest first"),
    ],
)
def test_bad_input_is_named(rows, options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.segment(rows, **options)


CELLS = st.sampled_from([0.0, 1.0, -9999.0, 1e100, 1e-200, np.nan])
STRETCHES = st.lists(st.tuples(CELLS, CELLS, st.integers(1, 150), st.booleans()), min_size=1, max_size=8)


@settings(max_examples=60)
@given(STRETCHES, st.integers(1, 3))
@pytest.mark.filterwarnings("error")
def test_awkward_rows_give_results_that_agree(stretches, keys):
    rows = np.vstack([[[1.0, 2.0]], *([a, b] + is_noisy * noise(n, 2) for a, b, n, is_noisy in stretches)])
    best = sb.segment(rows, by=None if keys == 1 else np.arange(len(rows)) * keys // len(rows))
    for found in (best, *best.alternatives[-2:]):
        assert pd.unique(found.labels).tolist() == list(range(found.n_regimes)) == list(found.probabilities)
        assert sum(found.probabilities.values()) == pytest.approx(np.ones(len(rows)))
        for visit in found.segments().iter_rows(named=True) if keys == 1 else ():
            assert (found.labels[visit["start"] : visit["end"]] == visit["regime"]).all()
        tracker = sb.Tracker.from_bytes(found.tracker.to_bytes())
        assert [one.id for one in tracker.regimes] == list(range(found.n_regimes))


def test_an_error_code_is_in_no_mean():
    values = levels()
    values[100] = -9999
    assert sb.segment(values).segments()["x0_mean"][0] == pytest.approx(5, abs=0.5)


@pytest.mark.parametrize("values", [levels(), noise(2000)])
def test_the_tracker_of_one_regime_has_one(values):
    tracker = sb.segment(values, n_regimes=1).tracker
    assert [(regime.id, regime.rows) for regime in tracker.regimes] == [(0, 2000)]
