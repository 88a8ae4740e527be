"""Alerts against the labelled windows of the Numenta Anomaly Benchmark, beside a running percentile.

    python benchmarks/alerts.py FOLDER

The folder holds NAME.csv with the columns time and value, and NAME.json with {"windows": [[from, to], ...]}.
A window is caught if an alert falls in it, and an alert outside every window is false.
Windows that end within the warm-up are left out.
"""

import argparse
import bisect
import json
from pathlib import Path

import numpy as np
import polars as pl

import seenbefore as sb

WARM_UP = 500


def running_percentile(values, level, *, both_sides, quiet, warm_up):
    """Rows beyond that percentile of all the rows before them, with the same quiet period and warm-up."""
    earlier, rows = [], []
    for row, value in enumerate(values.tolist()):
        if row >= max(warm_up, 1) and (not rows or row > rows[-1] + quiet):
            high, low = percentile(earlier, level), percentile(earlier, 1 - level)
            if value > high or (both_sides and value < low):
                rows.append(row)
        bisect.insort(earlier, value)
    return rows


def percentile(ordered, level):
    below, share = divmod(level * (len(ordered) - 1), 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
    return low + share * (high - low)


def detectors(values, times):
    run, defaults = sb.Tracker().update_many(values, time=times), sb.Alerts()
    same = {"quiet": defaults.quiet, "warm_up": WARM_UP}
    yield "seenbefore, defaults", [alert.row for alert in defaults.update(run)]
    for threshold in (3.5, 4, 5, 6):
        if threshold != defaults.threshold:
            alerts = sb.Alerts(threshold=threshold).update(run)
            yield f"seenbefore, threshold {threshold}", [alert.row for alert in alerts]
    yield "above the running 99.9th percentile", running_percentile(values, 0.999, both_sides=False, **same)
    yield "the same, or below the 0.1st", running_percentile(values, 0.999, both_sides=True, **same)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    paths = sorted(parser.parse_args().folder.glob("*.csv"))
    if not paths:
        parser.error("the folder holds no CSV files")
    totals, windows, weeks = {}, 0, 0.0
    for path in paths:
        table = pl.read_csv(path, schema_overrides={"time": pl.Datetime, "value": pl.Float64})
        times = table["time"].to_numpy()
        spans = np.array(json.loads(path.with_suffix(".json").read_text())["windows"], "M8[us]").reshape(
            -1, 2
        )
        spans = spans[spans[:, 1] >= times[WARM_UP]]
        windows += len(spans)
        weeks += (times[-1] - times[WARM_UP]) / np.timedelta64(1, "W")
        for name, rows in detectors(table["value"].to_numpy(), times):
            inside = (spans[:, 0] <= times[rows, None]) & (times[rows, None] <= spans[:, 1])
            totals[name] = totals.get(name, 0) + np.array([inside.any(0).sum(), (~inside.any(1)).sum()])
    print(f"{len(paths)} files, {windows} windows, {weeks:.0f} weeks after warm-up")
    print(f"{'':40}{'caught':>8}{'false':>8}{'a week':>8}")
    for name, (caught, false) in totals.items():
        print(f"{name:40}{caught:8}{false:8}{false / weeks:8.2f}")


if __name__ == "__main__":
    main()
