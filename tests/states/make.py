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


def hourly(days, first=0):
    """A load that follows the day, with its times."""
    hours = np.arange(24 * first, 24 * (first + days))
    load = 50 + 20 * np.sin(2 * np.pi * hours / 24) + np.random.default_rng(first).normal(size=len(hours))
    return load, START + 3600 * hours


def meters(start, end):
    """Lines of two meters, which are read every ten seconds and rise by 5 and 7 a second."""
    return "time,meter,total\n" + "".join(
        f"{START + 10 * row},{key},{1000 + 10 * rate * row}\n"
        for row in range(start, end)
        for key, rate in (("a", 5), ("b", 7))
    )


def with_seasons():
    tracker, (load, times) = sb.Tracker(remember=2, lags=1), hourly(21)
    tracker.update_many(load, time=times, channels=["load"])
    return tracker


def with_inputs():
    tracker, load = sb.Tracker(remember=2, lags=1, inputs=["load"]), rows(LEVELS)[:, 0]
    tracker.update_many(np.c_[load, 2 * load + rows([0] * 8, seed=1)[:, 0]], channels=["load", "heat"])
    return tracker


def taught():
    tracker = sb.Tracker(remember=4, lags=1)
    for level, name in ((0, "idle"), (12, "busy")):
        tracker.teach(rows([level], seed=level), name)
    return tracker


def merged():
    tracker = fed(1, remember=4, lags=1)
    tracker.merge([1, 2])
    return tracker


def young():
    """It has seen one change, which says little about its scale."""
    tracker = sb.Tracker(remember=4, lags=1)
    tracker.update_many(rows([0, 12]))
    return tracker


def from_template():
    found = sb.Fleet(template=fleet()["south"])
    found.update_many(rows([0, 12]), by=["east"] * 300, time=START + np.arange(300), channels=["flow"])
    return found


def command(state, *flags):
    return [sys.executable, "-m", "seenbefore", "track", "--remember", "2", "--state", str(state), *flags]


def run_meters(state, *flags):
    arguments = command(state, "-", "--by", "meter", "--rate", "total", *flags)
    subprocess.run(arguments, input=meters(0, 200), text=True, check=True)


def kill_feed(state):
    """Leaves a state, and a journal that holds the last of its 60 rows."""
    arguments = command(state, "-", "--output", "-")
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as feed:
        for lines in (range(50), range(50, 55), range(55, 60)):
            header = "" if lines.start else "time,flow\n"
            feed.stdin.write(header + "".join(f"{START + row},{row * 7 % 5}.5\n" for row in lines))
            feed.stdin.flush()
            for _ in range(len(lines) + bool(header)):
                feed.stdout.readline()
        feed.kill()
    state.with_name(f".{state.name}.lock").unlink()


def results():
    """What a user may have pickled beside a tracker."""
    import polars as pl

    tracker, alerts, rates, values = (
        sb.Tracker(remember=4, lags=1),
        sb.Alerts(),
        sb.Rates("total"),
        rows(LEVELS),
    )
    values[-20] = 90
    run = tracker.update_many(values, time=START + np.arange(len(values)), channels=["flow"])
    rates.update(pl.read_csv(meters(0, 50).encode()), by="meter")
    found = {"alert": alerts.update(run)[-1], "alerts": alerts, "rates": rates, "event": run.events[0]}
    found |= {"segment": run.segments()[0], "explanation": run.explanations[-1], "regime": tracker.regimes[0]}
    return found | {
        "forecast": tracker.forecast(),
        "outlook": tracker.outlook(),
        "step": tracker.update(12.0),
    }


def main(folder):
    folder.mkdir()
    states = {
        "one_channel": fed(1),
        "correlated": correlated(),
        "known_covariance": fed(2, remember=4, lags=0, covariance=(MIXING.T @ MIXING)[:2, :2]),
        "calendar_channel": with_calendar_channel(),
        "no_rows": sb.Tracker(remember=3, timescale=2),
        "fleet": fleet(),
        **{one.__name__: one() for one in (with_seasons, with_inputs, taught, merged, young, from_template)},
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
    run_meters(folder / "rates.state")
    run_meters(folder / "grid.state", "--every", "20s")
    kill_feed(folder / "killed.state")
    (folder / "results.pickle").write_bytes(pickle.dumps(results()))
    lines = [
        json.dumps({"file": name, "key": key, **described(tracker)})
        for name, model in saved.items()
        for key, tracker in trackers_of(model).items()
    ]
    (folder / "contents.jsonl").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
