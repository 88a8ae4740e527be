"""Score teaching on labelled series, and the outlook on an appliance that cycles.

python benchmarks/teaching.py names FOLDER      # CSV files whose last column is `label`
python benchmarks/teaching.py outlook FILE      # A CSV file of `time` and `watts`
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import seenbefore as sb

WINDOW = 50
RUNNING_WATTS, SHORTEST_RUN, CYCLES_FIRST = 50, 10, 5
AHEAD = pd.Timedelta("5min")


def named(tracker, rows):
    run = tracker.update_many(rows, learn=False)
    return np.array([run.names.get(id) for id in run.hindsight.tolist()])


def forest(rows, labels, half):
    """On the mean, spread, extremes and mean step of each channel, in a window about each row."""
    windows, steps = (each.rolling(WINDOW, center=True, min_periods=2) for each in (rows, rows.diff().abs()))
    features = np.hstack([windows.mean(), windows.std(), windows.min(), windows.max(), steps.mean()])
    return RandomForestClassifier(random_state=0).fit(features[:half], labels[:half]).predict(features[half:])


def score_names(folder):
    table = {}
    for path in sorted(folder.glob("*.csv")):
        rows = pd.read_csv(path)
        labels, half = rows.pop("label").astype(str).to_numpy(), len(rows) // 2
        at_once, by_name = sb.Tracker(), sb.Tracker()
        at_once.teach(rows[:half], labels[:half])
        for name in np.unique(labels[:half]):
            by_name.teach(rows[:half][labels[:half] == name], name)
        guesses = {
            "labels": named(at_once, rows[half:]),
            "one example a name": named(by_name, rows[half:]),
            "forest": forest(rows, labels, half),
        }
        table[path.stem] = {way: np.mean(found == labels[half:]) for way, found in guesses.items()}
        table[path.stem]["timescale"] = at_once.timescale
    frame = pd.DataFrame(table).T
    print(pd.concat([frame, frame.mean().to_frame("mean").T]).round(3).to_string())


def score_outlook(path):
    """At every row of each run after the first few, against the time at which the power really fell."""
    frame = pd.read_csv(path, parse_dates=["time"])
    edges = np.flatnonzero(np.diff(frame["watts"] > RUNNING_WATTS, prepend=False))
    runs = [run for run in zip(edges[::2], edges[1::2], strict=False) if run[1] - run[0] >= SHORTEST_RUN]
    tracker, times, found, chances = sb.Tracker(), frame["time"], [], []
    steps = round(AHEAD / times.diff().mean())
    for start, end in runs[CYCLES_FIRST:]:
        for row in range(start, end):
            tracker.update_many(frame[tracker.rows : row + 1])
            outlook, truth = tracker.outlook(), times[end] - times[row]
            if outlook.remaining_time is None:
                found.append((np.inf, False))
            else:
                low, high = outlook.remaining_time_range
                found.append((abs(outlook.remaining_time - truth).total_seconds(), low <= truth <= high))
            if row in (start + SHORTEST_RUN // 2, end - SHORTEST_RUN // 2 + 1):
                chances.append(np.mean(tracker.forecast(steps).sample(2000, seed=0) > RUNNING_WATTS))
    errors, covered = np.array(found).T
    print(f"{len(runs) - CYCLES_FIRST} runs: error {np.median(errors):.0f} s, covered {covered.mean():.3f}")
    early, late = np.median(np.reshape(chances, (-1, 2)), axis=0)
    print(f"chance of running in five minutes: {early:.2f} after a start, {late:.2f} just before a stop")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["names", "outlook"])
    parser.add_argument("path", type=Path)
    arguments = parser.parse_args()
    (score_names if arguments.what == "names" else score_outlook)(arguments.path)
