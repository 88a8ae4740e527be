"""What the choice of scale is fitted to: moments in a stream, with each scale's signs and true results."""

from typing import NamedTuple

import numpy as np
from labelled import adjusted_rand_index, change_f1

import seenbefore as sb
from seenbefore.kernel.labels.records import STEP
from seenbefore.kernel.labels.visit_statistics import MERGE
from seenbefore.state.memory.visits import VISITS

_SPREAD_MOMENTS, _SCORED_ROWS = 12, 500
# A wrong choice is likeliest just after these of any scale's changes.
_EARLY_CHANGES = (0, 1, 2, 4, 8)
# The last moment decides hindsight. Those at early changes decide what is announced, and how soon.
_LAST_WEIGHT, _EARLY_WEIGHT = 0.4, 0.25


class Moments(NamedTuple):
    """The first axis is the moment, and the second the scale, of which the first is "nothing here"."""

    weights: np.ndarray
    has_changed: np.ndarray
    """Whether there has been a true change."""
    signs: np.ndarray
    is_open: np.ndarray
    """Whether the scale could be chosen."""
    hindsight: np.ndarray
    """The adjusted Rand index so far or, where only changes are marked, their F1."""
    live: np.ndarray
    dominance: np.ndarray
    """The chance that two rows have one label."""
    excess: np.ndarray
    """Visits for each true one, by the time that the stream is half as long again."""


def _advance(tracker, series, end):
    rows = slice(tracker.rows, end)
    return tracker.update_many(series.values[rows], time=None if series.times is None else series.times[rows])


def _steps(tracker, series):
    """Each scale's changes and merges."""
    change_log = _advance(tracker, series, None).change_log
    steps = np.concatenate([np.zeros(0, STEP), *change_log.steps])
    return [steps[steps["scale"] == scale] for scale in range(len(change_log.openings))]


def _visits(steps, last):
    """The serial of each visit up to a row, after the merges by then, and the changes that began them."""
    steps = steps[steps["detected"] <= last]
    survivors = np.arange(len(steps) + 1)
    for step in steps[steps["kind"] == MERGE][::-1]:
        survivors[step["other"]] = survivors[step["regime"]]
    changes = steps[steps["kind"] < MERGE]
    return survivors[np.r_[0, changes["regime"]]], changes


def _results(series, steps, last):
    serials, changes = _visits(steps, last)
    starts, detections = changes["start"], changes["detected"]
    if series.labels is None:
        marks = [[row for row in marked if row <= last] for marked in series.annotations]
        f1 = change_f1(marks, [0, *starts[serials[1:] != serials[:-1]].tolist()])
        return f1, f1, 1, 1
    rows, later = np.unique(np.linspace(0, last, _SCORED_ROWS).astype(int)), 3 * last // 2 + 50
    hindsight, live = (serials[edges.searchsorted(rows, "right")] for edges in (starts, detections))
    shares = np.bincount(hindsight) / len(rows)
    visits = np.count_nonzero((steps["kind"] < MERGE) & (steps["detected"] <= later)) + 1
    excess = visits / (np.count_nonzero(np.diff(series.labels[: later + 1])) + 1)
    return (
        *(adjusted_rand_index(series.labels[rows], one) for one in (hindsight, live)),
        shares @ shares,
        excess,
    )


def _schedule(steps, rows):
    """Rows to look at, and their weights."""
    spread = np.r_[np.geomspace(12, rows - 1, _SPREAD_MOMENTS), np.linspace(12, rows - 1, _SPREAD_MOMENTS)]
    early = set()
    for one in steps:
        found = one[one["kind"] < MERGE]["detected"].tolist()
        early |= {found[place] for place in _EARLY_CHANGES if place < len(found)}
        early |= {min(row + 4, rows - 1) for row in found[:1]}
    weights = dict.fromkeys(early, _EARLY_WEIGHT / max(len(early), _SPREAD_MOMENTS))
    weights |= dict.fromkeys(spread.astype(int).tolist(), (1 - _LAST_WEIGHT - _EARLY_WEIGHT) / len(spread))
    return dict(sorted((weights | {rows - 1: _LAST_WEIGHT}).items()))


def _blind_tracker(series, options):
    """One that never shows a scale, so that all of them run to the end. Its density is the cheapest."""
    tracker = sb.Tracker(lags=0, **options)
    _advance(tracker, series, 1)
    tracker.stream.state["labels.weights.value"] = 0
    return tracker


def moments_of(series, options):
    steps = _steps(_blind_tracker(series, options), series)
    tracker, found = _blind_tracker(series, options), []
    state = tracker.stream.state
    for last, weight in _schedule(steps, len(series.values)).items():
        _advance(tracker, series, last)
        state["labels.next_choice"] = 0
        _advance(tracker, series, last + 1)
        is_open = state[f"{VISITS}.founded"] - state[f"{VISITS}.merges"] > 1
        is_open[0] = True
        results = np.zeros((4, len(steps)), np.float32)
        results[:, is_open] = np.transpose(
            [_results(series, steps[at], last) for at in np.flatnonzero(is_open)]
        )
        results[:, ~is_open] = results[:, :1]
        has_changed = series.labels is None or np.ptp(series.labels[: last + 1]) > 0
        signs = state["labels.signs.value"].reshape(len(steps), -1).astype(np.float32)
        found.append((weight, has_changed, signs, is_open, *results))
    return Moments(*map(np.array, zip(*found, strict=True)))
