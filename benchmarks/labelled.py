"""Labelled series from a folder, and how well labels or changes match them.

Each subfolder is a collection of CSV files. Every column is a channel but `time`, `label` (the true
regime) and `anomaly` (1 inside a window where an alarm is wanted). `NAME.json` beside a file may hold
`{"annotations": {annotator: [row, ...]}}`.
"""

import itertools
import json
from bisect import bisect_left
from typing import NamedTuple

import numpy as np
import pandas as pd

MARGIN = 5


class Series(NamedTuple):
    collection: str
    values: np.ndarray
    labels: np.ndarray | None = None
    annotations: list[list[int]] | None = None
    anomaly: np.ndarray | None = None
    times: np.ndarray | None = None


def read_collection(folder):
    for path in sorted(folder.glob("*.csv")):
        frame, notes = pd.read_csv(path, skip_blank_lines=False), path.with_suffix(".json")
        annotations = json.loads(notes.read_text()).get("annotations") if notes.exists() else None
        yield Series(
            folder.name,
            frame.drop(columns=["time", "label", "anomaly"], errors="ignore").to_numpy(float),
            frame["label"].factorize()[0] if "label" in frame else None,
            list(annotations.values()) if annotations else None,
            frame["anomaly"].to_numpy() if "anomaly" in frame else None,
        )


def adjusted_rand_index(truth, found):
    """As scikit-learn's, which is too slow to call a million times."""
    found = found - found.min()
    kinds = found.max() + 1
    table = np.bincount(truth * kinds + found, minlength=(truth.max() + 1) * kinds).reshape(-1, kinds)
    one, other, both = (counts @ (counts - 1.0) for counts in (table.sum(1), table.sum(0), table.ravel()))
    chance = one * other / (len(truth) * (len(truth) - 1))
    return 1.0 if one == other == both else (both - chance) / ((one + other) / 2 - chance)


def covering(annotations, found, rows):
    """Each marked segment's best Jaccard overlap with a found one, weighted by its length."""
    ours = list(itertools.pairwise([*found, rows]))

    def covered(start, end):
        return (end - start) * max(
            max(0, min(end, b) - max(start, a)) / (max(end, b) - min(start, a)) for a, b in ours
        )

    edges = ([*sorted({0, *marked}), rows] for marked in annotations)
    return np.mean([sum(itertools.starmap(covered, itertools.pairwise(each))) / rows for each in edges])


def _hits(marked, found):
    """How many marks have a found change of their own within the margin."""
    left = list(found)
    for mark in sorted(marked):
        near = left[bisect_left(left, mark - MARGIN) : bisect_left(left, mark + MARGIN + 1)]
        if near:
            left.remove(min(near, key=lambda row: abs(row - mark)))
    return len(found) - len(left)


def change_f1(annotations, found):
    """As defined by van den Burg and Williams (2020). `found` begins with row 0, which counts as a change."""
    marks = [{0, *marked} for marked in annotations]
    precision = _hits(set().union(*marks), found) / len(found)
    recall = np.mean([_hits(marked, found) / len(marked) for marked in marks])
    return 2 / (1 / precision + 1 / recall)
