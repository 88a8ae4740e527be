"""Score the default tracker on a folder of series, beside `remember=0` and any recorded peers.

    python benchmarks/accuracy.py FOLDER

labelled.py describes the folder. `FOLDER/baselines.csv` may hold peers' scores, under
`collection`, `series`, `peer`, `metric` and `value`; it then also chooses what is scored.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from labelled import adjusted_rand_index, change_f1, covering, read_collection
from sklearn.metrics import adjusted_mutual_info_score

import seenbefore as sb

SETTINGS = {"ours": {}, "remember=0": {"remember": 0}}
OPENING_ROWS = 50


def log_loss(values, options):
    """Nats for each row and channel, in standard deviations.

    Values are spread over their rounding step first, or a density could gain without limit on repeats.
    """
    filled = pd.DataFrame(values).ffill().bfill()
    varying = filled.loc[:, filled.nunique() > 1].to_numpy()
    steps = [max(np.diff(np.unique(column)).min(), column.std() / 1000) for column in varying.T]
    spread = varying + steps * (np.random.default_rng(0).random(varying.shape) - 0.5)
    density = sb.Tracker(**options).update_many(spread).log_density[OPENING_ROWS:]
    return -density.mean() / len(steps) - np.log(spread.std(axis=0)).mean()


def label_scores(labels, run):
    changes = sum(event.is_change for event in run.events)
    return {
        "ari": adjusted_rand_index(labels, run.hindsight),
        "ami": adjusted_mutual_info_score(labels, run.hindsight),
        "live_ari": adjusted_rand_index(labels, run.regime),
        "rescales": sum(event.kind == "rescale" for event in run.events),
        "changes_per_true": (changes + 1) / (np.count_nonzero(np.diff(labels)) + 1),
    }


def segment_scores(labels, values):
    counts = {"segment_ari": None, "told_ari": len(set(labels))}
    return {
        name: adjusted_rand_index(labels, sb.segment(values, n_regimes=n).labels)
        for name, n in counts.items()
    }


def change_scores(annotations, run):
    found = [visit.start for visit in run.visits]
    return {"covering": covering(annotations, found, len(run)), "f1": change_f1(annotations, found)}


def alarm_worth(inside, alarms):
    """The Numenta Anomaly Benchmark's standard profile: the gain over silence, and the windows scored."""

    def curve(position):
        return np.where(position > 3, -1, -np.tanh(2.5 * position))

    probation = min(int(0.15 * len(inside)), 750)
    alarms, gain, windows = alarms[alarms >= probation], 0.0, 0
    false = alarms[inside[alarms] == 0]
    costs = np.full(len(false), -0.11)
    for start, end in np.flatnonzero(np.diff(inside, prepend=0, append=0)).reshape(-1, 2):
        windows += end > probation
        if len(caught := alarms[(alarms >= start) & (alarms < end)]):
            gain += 1 + curve((caught[0] - end) / (end - start)) / curve(-1)
        costs = np.where(false >= end, 0.11 * curve((false - end + 1) / max(end - start - 1, 1)), costs)
    return gain + costs.sum(), windows


def nab(runs):
    """At the best single threshold, among the scores of the 2,000 most anomalous rows."""
    thresholds = np.sort(np.concatenate([np.nan_to_num(anomaly) for _, anomaly in runs]))[-2000:]
    totals = (
        np.sum(
            [alarm_worth(inside, np.flatnonzero(anomaly >= threshold)) for inside, anomaly in runs], axis=0
        )
        for threshold in thresholds
    )
    return max(50 * gain / windows for gain, windows in totals)


def score_collection(folder, options):
    scores, alarms = [], []
    for _, values, labels, annotations, anomaly in read_collection(folder):
        run, found = sb.Tracker(**options).update_many(values), {}
        if len(values) > OPENING_ROWS:
            found["log_loss"] = log_loss(values, options)
        if labels is not None:
            found |= label_scores(labels, run) | ({} if options else segment_scores(labels, values))
        if annotations:
            found |= change_scores(annotations, run)
        if anomaly is not None:
            alarms.append((anomaly, run.anomaly))
        scores.append(found)
    return pd.DataFrame(scores).mean().to_dict() | ({"nab": nab(alarms)} if alarms else {})


def best_peer(recorded, metric):
    """For a loss, the best peer on each series. Otherwise the best on the collection as a whole."""
    if metric == "log_loss":
        return recorded.groupby("series")["value"].min().mean(), "best on each series"
    means = recorded.groupby("peer")["value"].mean()
    return means.max(), means.idxmax()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    root = parser.parse_args().folder
    peers = pd.read_csv(root / "baselines.csv") if (root / "baselines.csv").exists() else None
    lines = []
    for folder in sorted({path.parent for path in root.glob("*/*.csv")}):
        recorded = None if peers is None else peers[peers["collection"] == folder.name]
        if recorded is not None and recorded.empty:
            continue
        results = {name: score_collection(folder, options) for name, options in SETTINGS.items()}
        for metric in results["ours"]:
            line = {"metric": metric, "collection": folder.name} | {
                name: results[name].get(metric) for name in SETTINGS
            }
            if recorded is not None and metric not in (
                "live_ari",
                "rescales",
                "changes_per_true",
                "segment_ari",
                "told_ari",
            ):
                if (rivals := recorded[recorded["metric"] == metric]).empty:
                    continue
                line["best peer"], line["which"] = best_peer(rivals, metric)
            lines.append(line)
    if not lines:
        parser.error(f"{root} has no subfolder of CSV files to score")
    print(
        pd.DataFrame(lines).sort_values(["metric", "collection"]).round(3).to_string(index=False, na_rep="")
    )


if __name__ == "__main__":
    main()
