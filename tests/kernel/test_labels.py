"""Regimes and events. The labeller is a statistical test, so each claim is a rate over seeds."""

import numpy as np
import pytest
from scipy.signal import sawtooth
from sklearn.metrics import adjusted_rand_score
from streams import autoregressive, changes, interrupted, noise, rate, visiting

import seenbefore as sb


def track(rows, **options):
    return sb.Tracker(**options).update_many(rows)


def story(run):
    return [(event.kind, event.regime) for event in run.events]


STEADY_ROWS = 30_000
STEADY = {
    "gaussian": lambda rng: rng.normal(size=STEADY_ROWS),
    "student": lambda rng: rng.standard_t(3, STEADY_ROWS),
    "rounded": lambda rng: (0.3 * rng.normal(size=STEADY_ROWS)).round(),
    "skewed": lambda rng: rng.lognormal(0, 1.5, STEADY_ROWS),
    "sparse counts": lambda rng: rng.poisson(0.1, STEADY_ROWS),
    "held": lambda rng: rng.normal(size=STEADY_ROWS // 4).repeat(4),
    "wander": lambda rng: autoregressive(STEADY_ROWS, 0.99, rng),
    "running total": lambda rng: rng.poisson(3, STEADY_ROWS).cumsum(),
}


@pytest.mark.parametrize("kind", STEADY)
def test_a_steady_stream_gives_almost_no_change(kind):
    assert np.mean([len(changes(track(STEADY[kind](np.random.default_rng(seed))))) for seed in range(10)]) < 4


def test_the_only_regime_of_plain_noise_is_a_sure_one():
    assert (
        np.mean([np.median(track(noise(3000, seed=seed), timescale=1).probability) for seed in range(10)])
        > 0.9
    )


def cycle(labels, seed, pace=(1, 1), rising=(0.5, 0.5)):
    turns = np.cumsum(np.array(pace)[labels] / 37.3)
    return sawtooth(2 * np.pi * turns, np.array(rising)[labels]) + 0.05 * noise(len(labels), seed=seed)


def coupled(labels, seed):
    first, second = noise(2, len(labels), seed=seed)
    return np.c_[first, 0.9 * (1 - 2 * labels) * first + 0.44 * second]


def beside(other):
    return lambda labels, seed: np.c_[
        other(len(labels), seed + 100), 6 * labels + noise(len(labels), seed=seed)
    ]


TURNS = np.repeat([0, 1] * 3, [900, 1100, 1000, 800, 1200, 1000])
DIFFERENCES = {
    "spread": lambda labels, seed: (1 + 3 * labels) * noise(len(labels), seed=seed),
    "rhythm": lambda labels, seed: cycle(labels, seed, pace=(1, 1.7)),
    "waveform": lambda labels, seed: cycle(labels, seed, rising=(0.15, 0.85)),
    "correlation": coupled,
    "skewed level": lambda labels, seed: np.exp(2 * labels + noise(len(labels), seed=seed)),
    "beside a walk": beside(lambda rows, seed: noise(rows, seed=seed).cumsum()),
    "beside a running total": beside(lambda rows, seed: np.abs(noise(rows, seed=seed)).cumsum()),
}


@pytest.mark.parametrize("kind", DIFFERENCES)
def test_regimes_are_told_apart(kind):
    def holds(seed):
        return adjusted_rand_score(TURNS, track(DIFFERENCES[kind](TURNS, seed)).hindsight) > 0.85

    assert rate(holds, 30) >= 0.8


def test_correlations_are_reported_and_diag_ignores_them():
    def holds(seed):
        tracker, rows = sb.Tracker(), coupled(TURNS, seed)
        tracker.update_many(rows)
        found = sorted(regime.covariance[0, 1] for regime in tracker.regimes)
        return found == pytest.approx([-0.9, 0.9], abs=0.25)

    def score_without(seed):
        return adjusted_rand_score(TURNS, track(coupled(TURNS, seed), covariance="diag").hindsight)

    assert rate(holds) >= 0.85
    assert np.mean([score_without(seed) for seed in range(20)]) < 0.05


def test_a_returning_pattern_is_recognised_dated_and_measured():
    def holds(seed):
        (rows, starts), tracker = interrupted(seed=seed), sb.Tracker()
        run = tracker.update_many(rows)
        if story(run) != [("new", 1), *[("return", 0), ("return", 1)] * 4, ("return", 0)]:
            return False
        baseline, pattern = tracker.regimes
        return (
            np.abs([event.start for event in run.events] - starts).max() <= 2
            and (baseline.visits, pattern.visits, baseline.rows + pattern.rows) == (6, 5, len(rows))
            and (pattern.mean[0], pattern.spread[0]) == pytest.approx((5, 1), abs=0.25)
            and pattern.usual_duration == pytest.approx(60, abs=1)
        )

    assert rate(holds, 60) >= 0.85


def test_a_return_is_recognised_sooner_than_a_first_visit():
    delays = {"new": [], "return": []}
    for seed in range(60):
        for event in changes(track(interrupted(seed=seed)[0])):
            if event.regime == 1:
                delays[event.kind].append(event.detected - event.start)
    assert np.mean(delays["return"]) < 0.6 * np.mean(delays["new"])


@pytest.mark.parametrize("levels", [[0, 4, 8, 2, -3, 6], [0, 9, 4.5, 14, -4]])
def test_a_level_never_seen_is_not_announced_as_a_return(levels):
    def holds(seed):
        kinds = [event.kind for event in changes(track(visiting(levels, 200, seed=seed)))]
        return kinds == ["new"] * (len(levels) - 1)

    assert rate(holds, 100) >= 0.85


@pytest.mark.parametrize("at", [10, 30, 100, 777, 5000])
def test_a_noiseless_step_is_dated_exactly(at):
    assert [event.start for event in changes(track(np.repeat([1.0, 4.0], [at, 300])))] == [at]


@pytest.mark.parametrize(("shift", "width", "slack"), [(2, 1, 12), (2, 8, 12), (5, 1, 1), (5, 8, 1)])
def test_a_change_in_one_channel_after_a_long_calm_is_found_and_dated(shift, width, slack):
    def holds(seed):
        rows = noise(10_300, width, seed=seed)
        rows[10_003:, 0] += shift
        return [visit.start for visit in track(rows).visits] == pytest.approx([0, 10_003], abs=slack)

    assert rate(holds) >= 0.75


@pytest.mark.parametrize("calm", [100, 20_000])
def test_a_plain_first_change_is_announced_at_once(calm):
    def holds(seed):
        run = track(np.repeat([0, 10], [calm, 8]) + noise(calm + 8, seed=seed))
        return [event.start for event in changes(run)[-1:]] == [calm]

    assert rate(holds, 10) >= 0.8


def test_regimes_founded_alike_do_not_block_a_return_to_them():
    """At first a drifting channel founds several, which then share the weight of the low level."""
    labels = np.repeat(np.arange(30) % 2, 125)

    def holds(seed):
        rows = np.c_[
            noise(len(labels), seed=seed + 100).cumsum(), 10 * labels + noise(len(labels), seed=seed)
        ]
        return adjusted_rand_score(labels, track(rows, timescale=1).hindsight) > 0.8

    assert rate(holds, 100) >= 0.99


def test_the_shape_features_of_a_rare_flag_count_as_the_one_thing_that_they_say():
    assert rate(lambda seed: len(changes(track(noise(6000, seed=seed) > 1.3, timescale=16))) <= 2) >= 0.8


def test_a_sensor_going_quiet_after_a_long_calm_is_found():
    def holds(seed):
        run = track(noise(11_000, seed=seed) * np.repeat([1, 0.1], [10_000, 1000]))
        return [visit.start for visit in run.visits] == pytest.approx([0, 10_000], abs=40)

    assert rate(holds, 10) >= 0.8


@pytest.mark.parametrize("code", [-9999, 65535, 3.4e38])
def test_an_error_code_is_a_regime_and_hides_none(code):
    def holds(seed):
        labels = np.repeat([0, 1, 2, *[0, 1] * 4], [500, 500, 200, *[500] * 8])
        rows = np.where(labels == 2, code, 20 + 10 * labels + 0.2 * noise(len(labels), seed=seed))
        return adjusted_rand_score(labels, track(rows).hindsight) > 0.95

    assert rate(holds, 10) >= 0.9


@pytest.mark.parametrize("width", [32, 100])
def test_wide_regimes_are_found(width):
    levels = [0, 1, 2, 0, 2, 1]

    def holds(seed):
        found = track(visiting(levels, 200, width, seed)).hindsight
        return adjusted_rand_score(np.repeat(levels, 200), found) > 0.98

    assert rate(holds, 10) >= 0.8


def test_a_numeric_timescale_pins_the_scale_and_a_larger_one_gives_fewer_changes():
    runs = [track(visiting([0, 5] * 100, 25), timescale=size) for size in (1, 200)]
    assert [len(changes(run)) > 100 for run in runs] == [True, False]
    assert {event.timescale for event in runs[0].events} == {1}


def rescaling(seed):
    """Two levels, and then two rhythms."""
    return visiting([0, 8, 0], 100, seed=seed)[:, 0], 20 * cycle(TURNS, seed, pace=(1, 1.7))


def test_a_name_pins_the_scale():
    def scale_after(seed, name):
        (early, late), tracker = rescaling(seed), sb.Tracker()
        tracker.update_many(early)
        tracker.name(0, name)
        tracker.update_many(late)
        return tracker.timescale

    assert rate(lambda seed: scale_after(seed, None) != 1, 10) >= 0.8
    assert rate(lambda seed: scale_after(seed, "low") == 1, 10) >= 0.8


def test_a_name_given_before_any_change_blinds_nothing():
    def holds(seed):
        tracker, rows = sb.Tracker(), visiting([0, 9, 0], 300, seed=seed)
        tracker.update_many(rows[:250])
        tracker.name(0, "idle")
        return tracker.update_many(rows[250:]).name[[0, 200, 500]].tolist() == ["idle", None, "idle"]

    assert rate(holds) >= 0.9


def test_without_memory_every_change_is_new():
    def holds(seed):
        tracker = sb.Tracker(remember=0)
        run = tracker.update_many(interrupted(seed=seed)[0])
        return story(run) == [("new", id) for id in range(1, 11)] and len(tracker.regimes) == 1

    assert rate(holds, 100) >= 0.8


def blips(seed):
    """A frequent pair of regimes, then forty that come once each."""
    corners = np.random.default_rng(seed).permutation(
        [[(n >> bit) & 1 for bit in range(6)] for n in range(2, 42)]
    )
    levels = 10.0 * np.array([[0] * 6, [1] + [0] * 5] * 6 + corners.tolist() + [[0] * 6])
    return np.repeat(levels, [300] * 12 + [40] * 40 + [100], axis=0) + noise(5300, 6, seed=seed)


def test_a_full_memory_keeps_the_frequent_regime():
    def holds(seed):
        tracker = sb.Tracker(remember=6)
        run = tracker.update_many(blips(seed))
        return run.regime.max() > 20 and len(tracker.regimes) == 6 and run.regime[-1] == run.regime[200]

    assert rate(holds, 10) >= 0.8


def test_a_name_protects_a_regime_and_shows_in_outputs():
    def holds(seed):
        tracker, rows = sb.Tracker(remember=4), blips(seed)
        blip = tracker.update_many(rows[:3640]).regime[-1]
        tracker.name(blip, "rare")
        tracker.update_many(rows[3640:])
        run = sb.Tracker.from_bytes(tracker.to_bytes()).update_many(rows[3600:3640])
        events = [(event.kind, event.regime, event.name) for event in run.events]
        return (
            events[:1] == [("return", blip, "rare")]
            and "rare" in run.to_frame()["name"].to_list()
            and "rare" in run.segments()["name"].to_list()
        )

    assert rate(holds, 10) >= 0.8


def test_only_a_remembered_regime_can_be_named():
    tracker = sb.Tracker()
    tracker.update(1.0)
    with pytest.raises(sb.InputError, match="no regime 999"):
        tracker.name([0, 999], "other")


def converged(seed, names):
    """Two regimes, named so, that the stream's later and far wider swings make alike."""
    tracker, early = sb.Tracker(timescale=1), visiting([0, 5] * 2, 100, seed=seed)[:, 0]
    tracker.update_many(early)
    for regime, name in zip(tracker.regimes, names, strict=False):
        tracker.name(regime.id, name)
    run = tracker.update_many(np.r_[300 * np.sin(np.arange(3000) / 100), early, early])
    return tracker, run, [event for event in run.events if event.kind == "merge" and event.previous == 1]


def test_a_merge_keeps_the_older_id_and_repairs_hindsight():
    def holds(seed):
        _, run, merges = converged(seed, [])
        later = run.regime[merges[0].detected - run.first_row :] if merges else [1]
        return 1 not in later and merges[0].regime == 0 and 1 not in run.hindsight

    assert rate(holds, 10) >= 0.8


@pytest.mark.parametrize("names", [["low", "high"], [None, "high"], ["low", None]])
def test_a_merge_never_changes_what_a_name_means(names):
    for seed in range(10):
        tracker, run, _ = converged(seed, names)
        assert not [
            event for event in run.events if event.kind == "merge" and (event.name or event.previous_name)
        ]
        assert {regime.name for regime in tracker.regimes} >= set(names) - {None}


def test_a_change_says_what_moved_and_when_the_regime_was_last_seen():
    def holds(seed):
        levels = np.repeat([[0, 0, 0], [0, -8, 4], [0, 0, 0], [0, -8, 12]], 200, axis=0)
        events = sb.Tracker().update_many(levels + noise(800, 3, seed=seed), channels=list("abc")).events
        return (
            len(events) == 3
            and [move.channel for move in events[0].channels] == ["b", "c", "a"]
            and events[0].channels[0][2:] == pytest.approx((-8, -8), abs=2)
            and (events[1].visits, events[1].last_seen, events[2].nearest) == (1, 199, 1)
        )

    assert rate(holds) >= 0.8


def test_overdue_fires_once_in_a_visit_that_runs_far_too_long():
    def holds(seed):
        lengths = [100, 48, 100, 52, 100, 50, 100, 47, 100, 53, 100, 50, 100, 400, 50]
        run = track(np.repeat([0, 10] * 7 + [0], lengths) + noise(sum(lengths), seed=seed))
        overdue = [event for event in run.events if event.kind == "overdue"]
        return (
            [(event.regime, event.start, round(event.usual_duration)) for event in overdue] == [(1, 1000, 50)]
            and 1060 < overdue[0].detected < 1100
            and [visit.duration for visit in run.visits] == lengths
            and [visit.complete for visit in run.visits] == [False, *[True] * 13, False]
        )

    assert rate(holds) >= 0.8


def test_restart_keeps_the_memory_and_forgets_the_place():
    def holds(seed):
        tracker = sb.Tracker()
        tracker.update_many(visiting([0, 8, 0, 8, 0], 200, seed=seed))
        plain = sb.Tracker.from_bytes(tracker.to_bytes()).update(8.0)
        tracker.restart()
        run = tracker.update_many(np.r_[8.0, 8 + noise(50, seed=seed + 100)])
        return (
            [(event.kind, event.regime, event.start) for event in run.events] == [("return", 1, 1000)]
            and run.log_density[0] > plain.log_density + 2
            and tracker.regimes[0].usual_duration == pytest.approx(200, abs=1)
        )

    assert rate(holds) >= 0.8


def test_one_level_tells_regimes_apart_among_many_shape_features():
    truth, scores = np.repeat(np.arange(8) % 2, 400), []
    for seed in range(10):
        rows = np.random.default_rng(seed).normal(size=(len(truth), 30))
        rows[:, 0] += 3 * truth
        scores.append(adjusted_rand_score(truth, sb.Tracker(timescale=32).update_many(rows).hindsight))
    assert np.mean(scores) > 0.5
