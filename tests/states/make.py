"""Save one of everything that a user can save, with what the saving release said of it.

`python make.py FOLDER` writes a new folder, using the seenbefore that Python finds. The folders here are
named after the release that wrote them. They must open in every later one, so never rewrite them.
"""

import json
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import seenbefore as sb

LEVELS = [0, 12, 0, 24, 12, 0, 24, 12]
START = np.datetime64("2025-01-01T00:00:00")
NAMES = ["flow", "pressure", "heat"]
MIXING = np.array([[1, 0.8, -0.5], [0, 0.6, 0.3], [0, 0, 0.8]])


def rows(levels, width=1, seed=0):
    """Visits of 150 rows, in which the channels are correlated."""
    noise = np.random.default_rng(seed).normal(size=(150 * len(levels), width))
    return np.repeat(levels, 150)[:, None] + noise @ MIXING[:width, :width]


def unlike_in(trait, visits, seed=0):
    """Visits of 400 rows, in turn to two regimes that have the same means."""
    second = np.repeat(np.arange(visits) % 2, 400)
    x, y = np.random.default_rng(seed).normal(size=(2, len(second)))
    return x * (1 + 3 * second) if trait == "spread" else np.c_[x, 0.9 * (2 * second - 1) * x + 0.44 * y]


def of_two_regimes(trait):
    tracker = sb.Tracker(remember=4, lags=1)
    tracker.update_many(unlike_in(trait, 8))
    return tracker


def trackers_of(saved):
    if isinstance(saved, sb.Fleet):
        return dict(saved)
    return {"": getattr(saved, "tracker", None) or getattr(saved, "tracker_", saved)}


def described(tracker):
    """All that a user can read from a tracker, as JSON holds it."""
    regimes = [
        vars(regime) | {name: str(getattr(regime, name)) for name in ("last_seen_time", "usual_time")}
        for regime in tracker.regimes
    ]
    found = {"options": tracker.options, "channels": tracker.channels, "rows": tracker.rows}
    return json.loads(json.dumps(found | {"regimes": regimes}, default=np.ndarray.tolist))


def fed(width, **options):
    tracker = sb.Tracker(**options)
    tracker.update_many(rows(LEVELS, width))
    return tracker


def correlated():
    tracker, values = sb.Tracker(remember=5, lags=2), rows(LEVELS, 3)
    tracker.update_many(values, channels=NAMES, time=START + np.arange(len(values)))
    tracker.name(tracker.regimes[0].id, "idle")
    tracker.name(tracker.regimes[2].id, "überlastet")
    return tracker


def with_calendar_channel():
    tracker = sb.Tracker(remember=4, lags=0)
    tracker.update_many(rows(LEVELS, 2), channels=["hour", "load"])
    return tracker


def fleet():
    found, values = sb.Fleet(remember=4, lags=1), np.r_[rows(LEVELS), rows(LEVELS, seed=1)]
    found.update_many(values, by=np.repeat(["north", "south"], len(values) // 2), channels=["flow"])
    found["south"].name(1, "busy")
    return found


def adapters():
    from seenbefore.river import AnomalyDetector, DriftDetector
    from seenbefore.sklearn import RegimeEstimator

    anomalies, drift = AnomalyDetector(remember=4, lags=0), DriftDetector(remember=4, lags=0)
    values = rows(LEVELS)
    for at, value in enumerate(values[:, 0].tolist()):
        anomalies.learn_one({"flow": value})
        drift.update(value)
        if drift.drift_detected and at > len(values) - 150:  # So that the pickle holds an event.
            break
    estimator = RegimeEstimator(remember=4, lags=0).fit(values)
    return {"river_anomaly": anomalies, "river_drift": drift, "sklearn": estimator}


def run_command(state):
    values = rows(LEVELS)[:, 0]
    values[-20] = 90  # An alert whose quiet period is still running.
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(f"{folder}/rows.csv", values, header="flow", comments="")
        flags = ["--remember", "4", "--state", str(state.resolve()), "--alerts", "alerts.csv"]
        subprocess.run(
            [sys.executable, "-m", "seenbefore", "track", "rows.csv", *flags], cwd=folder, check=True
        )
    return sb.Tracker.load(state)


def main(folder):
    folder.mkdir()
    states = {
        "one_channel": fed(1),
        "correlated": correlated(),
        "known_covariance": fed(2, remember=4, lags=0, covariance=(MIXING.T @ MIXING)[:2, :2]),
        "calendar_channel": with_calendar_channel(),
        "no_rows": sb.Tracker(remember=3, timescale=2),
        "fleet": fleet(),
    }
    pickles = {"tracker": fed(1, remember=4, lags=0), "fleet": fleet(), **adapters()}
    saved = {"command.state": run_command(folder / "command.state")}
    for name, model in states.items():
        model.save(folder / f"{name}.state")
        saved[f"{name}.state"] = model
    for name, model in pickles.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
        saved[f"{name}.pickle"] = model
    for trait in ("spread", "correlation"):
        of_two_regimes(trait).save(folder / f"{trait}.state")
    lines = [
        json.dumps({"file": name, "key": key, **described(tracker)})
        for name, model in saved.items()
        for key, tracker in trackers_of(model).items()
    ]
    (folder / "contents.jsonl").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
