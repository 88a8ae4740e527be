import copy
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from river import anomaly, checks, datasets

import seenbefore as sb
from seenbefore.river import AnomalyDetector, DriftDetector


def labelled_rows(count=150):
    rng = np.random.default_rng(0)
    for row in range(count):
        is_spike = row % 25 == 24
        yield dict(zip("abcdef", (rng.normal(size=6) + 12 * is_spike).tolist(), strict=True)), is_spike


@pytest.mark.parametrize("detector", [AnomalyDetector(), AnomalyDetector(remember=3, lags=0)])
def test_anomaly_detector_passes_every_river_check(detector, monkeypatch):
    monkeypatch.setattr(datasets.CreditCard, "__iter__", lambda _: labelled_rows())  # It would download.
    checks.check_estimator(detector)


def test_drift_detector_passes_every_river_check():
    detector = DriftDetector(remember=5)
    # River's suite is for estimators. A drift detector is none, and has no tags to check.
    for check in checks.yield_checks(detector):
        if check.__name__ != "check_tags":
            check(detector.clone())


def test_scores_are_the_trackers_and_change_nothing():
    detector, tracker = AnomalyDetector(), sb.Tracker()
    for row, _ in labelled_rows():
        before = pickle.dumps(detector)
        detector.score_one(dict.fromkeys(row, 1e6))
        score = detector.score_one(dict(reversed(row.items())))
        assert pickle.dumps(detector) == before
        detector.learn_one(row)
        step = tracker.update(row)
        assert score == pytest.approx(0 if math.isnan(step.log_density) else step.anomaly, abs=1e-12)
    assert detector.tracker.to_bytes() == tracker.to_bytes()


def test_a_score_is_that_of_a_fresh_copy_whatever_came_before():
    detector, rng = AnomalyDetector(), np.random.default_rng(5)
    detector.learn_one({"a": 0.0, "b": 0.0})
    tracker = detector.tracker

    def draw():
        return {"a": rng.normal(), "b": pd.NA if rng.random() < 0.1 else rng.normal()}

    def refuse(_):
        with pytest.raises(sb.InputError):
            detector.score_one({"a": math.inf, "b": 0.0})

    sequels = [
        *[detector.learn_one] * 6,
        lambda row: None,
        lambda row: detector.learn_one(draw()),
        lambda row: [detector.learn_one(row), detector.learn_one(row)],
        lambda row: [detector.learn_one(draw()), detector.learn_one(row)],
        lambda row: [tracker.restart(), detector.learn_one(row)],
        lambda row: [detector.learn_one(row), tracker.restart()],
        lambda row: tracker.update(row, learn=False),
        lambda row: [refuse(row), detector.learn_one(row)],
    ]
    for choice in rng.integers(len(sequels), size=1000):
        step = copy.copy(tracker).update(row := draw())
        assert detector.score_one(row) == (0 if math.isnan(step.log_density) else step.anomaly)
        sequels[choice](row)


def test_a_feature_that_appears_later_is_watched_too():
    detector, rng = AnomalyDetector(), np.random.default_rng(1)
    for row in range(600):
        detector.learn_one({"a": rng.normal()} | ({7: rng.normal()} if row > 50 else {}))
    assert detector.score_one({"a": 0, 7: 0}) < 1 < 2.5 < detector.score_one({"a": 0, 7: 50})


def test_it_works_inside_a_river_filter():
    alarm = anomaly.ThresholdFilter(AnomalyDetector(), threshold=2.5)
    for value in np.random.default_rng(2).normal(size=500):
        alarm.learn_one({"x": value})
    assert [alarm.classify(alarm.score_one({"x": value})) for value in (0, 50)] == [False, True]


def test_drift_is_signalled_at_each_change():
    values = np.repeat([0, 10, 0, 10], 300) + np.random.default_rng(3).normal(size=1200)
    detector, signalled = DriftDetector(), []
    for row, value in enumerate(values):
        detector.update(value)
        signalled += [row] * detector.drift_detected
    assert signalled == [
        event.detected for event in sb.Tracker().update_many(values).events if event.is_change
    ]
    assert len(signalled) >= 3


def test_a_rescale_is_not_drift():
    alone = []
    for values in np.random.default_rng(0).lognormal(0, 1.5, (10, 5000)):  # Scales are tried and given up.
        detector = DriftDetector()
        for value in values:
            detector.update(value)
            if [event.kind for event in detector.step.events] == ["rescale"]:
                alone.append(detector.drift_detected)
    assert alone and not any(alone)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copied_tracker_is_equal_and_independent(duplicate):
    values = np.repeat([0, 10, 0, 10], 100) + np.random.default_rng(4).normal(size=400)
    tracker = sb.Tracker(remember=5)
    assert duplicate(tracker).to_bytes() == tracker.to_bytes()
    tracker.update_many(values[:250], time=range(250), channels=["watts"])
    tracker.name(0, "off")
    saved, twin = tracker.to_bytes(), duplicate(tracker)
    assert twin.to_bytes() == saved
    theirs = twin.update_many(values[250:], time=range(250, 400))
    twin.name(0, "idle")
    assert tracker.to_bytes() == saved
    np.testing.assert_array_equal(tracker.update_many(values[250:]).log_density, theirs.log_density)
