"""Day-ahead forecasts of CSV files, each with a `time` column and then the channel to forecast.

    python benchmarks/forecasts.py victoria.csv bikes.csv [--inputs]

With `--inputs`, the other columns are inputs, and their true values are given for the day ahead.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import seenbefore as sb

LEVELS = np.arange(1, 10) / 10
ORIGINS, FIRST_DAYS = 40, 42


def on_even_steps(path):
    frame = pd.read_csv(path, index_col="time", parse_dates=True)
    step = frame.index.to_series().diff().mode()[0]
    return frame[~frame.index.duplicated()].asfreq(step), pd.Timedelta(days=1) // step


def measure(path, uses_inputs):
    frame, day = on_even_steps(path)
    channel, *inputs = frame.columns if uses_inputs else frame.columns[:1]
    choices = np.arange(FIRST_DAYS * day, len(frame) - day)
    origins = np.sort(np.random.default_rng(0).choice(choices, ORIGINS, replace=False))
    tracker, found, seconds = sb.Tracker(inputs=inputs), [], []
    for start, end in zip([0, *origins], origins, strict=False):
        tracker.update_many(frame[start:end], channels=[channel])
        began = time.process_time()
        path_ahead = tracker.forecast_many(day, LEVELS, frame[end : end + day] if inputs else None)
        seconds.append(time.process_time() - began)
        found.append(path_ahead.drop("time", f"{channel}_mean").to_numpy())

    values, rows = frame[channel].to_numpy(float), origins[:, None] + np.arange(day)
    errors = (values[rows][..., None] - found)[~np.isnan(values[rows])]
    naive = min(np.nanmean(np.abs(values[rows] - values[rows - days * day])) for days in (1, 7))
    return {
        "loss": 2 * np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean() / naive,
        "covered": np.mean((errors[:, 0] >= 0) & (errors[:, -1] <= 0)),
        "seconds": np.median(seconds),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--inputs", action="store_true")
    arguments = parser.parse_args()
    table = pd.DataFrame({path.stem: measure(path, arguments.inputs) for path in arguments.files}).T
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
