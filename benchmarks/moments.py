"""What the choice of scale is fitted to: moments in a stream, with each scale's signs and true worth."""

from typing import NamedTuple

import numpy as np
from labelled import adjusted_rand_index, change_f1

import seenbefore as sb
from seenbefore.kernel.labels.ledger import MERGE
from seenbefore.kernel.labels.records import STEP
from seenbefore.state.memory import ledger

_MOMENTS, _SCORED_ROWS = 16, 1000
# Worth is mostly in hindsight, but promptness counts.
_LIVE_SHARE = 0.3
# Scales differ about half as much in F1 as in the Rand index.
_F1_WORTH = 2.0
# The last moment decides hindsight. Those just after a first change decide how soon it is announced.
_LAST_WEIGHT, _FIRST_CHANGE_WEIGHT = 0.3, 0.1


class Strictness(NamedTuple):
    false_worth: float
    """What false regimes leave of a plain stream's worth. The index is 0 for any, however brief."""
    excess_cost: float
    """For each factor of e by which there are too many changes."""
    foresight: float
    """How much a scale loses now for proving the wrong one in the end."""


# People label only some of what happens in a real series. A simulated one holds nothing else.
LENIENT, STRICT = Strictness(0.9, 0.02, 0.15), Strictness(0.7, 0.3, 1.0)


class Moments(NamedTuple):
    """The first axis is the moment, and the second the scale, of which the first is "nothing here"."""

    signs: np.ndarray
    is_open: np.ndarray
    """Whether the scale could be chosen."""
    worth: np.ndarray
    weights: np.ndarray


def _steps(values, options):
    """Each scale's changes and merges."""
    trail = sb.Tracker(**options).update_many(values)._context.trail
    steps = np.concatenate([np.zeros(0, STEP), *trail.steps])
    return [steps[steps["scale"] == scale] for scale in range(len(trail.openings))]


def _visits(steps, last):
    """The serial of each visit up to a row, after the merges by then, and the changes that began them."""
    steps = steps[steps["detected"] <= last]
    survivors = np.arange(len(steps) + 1)
    for step in steps[steps["kind"] == MERGE][::-1]:
        survivors[step["other"]] = survivors[step["regime"]]
    changes = steps[steps["kind"] < MERGE]
    return survivors[np.r_[0, changes["regime"]]], changes


def _worth(series, strictness, last, serials, changes):
    starts, detections = changes["start"], changes["detected"]
    if series.labels is None:
        marks = [[row for row in marked if row <= last] for marked in series.annotations]
        return _F1_WORTH * change_f1(marks, [0, *starts[serials[1:] != serials[:-1]].tolist()])
    rows = np.unique(np.linspace(0, last, _SCORED_ROWS).astype(int))
    hindsight, live = (
        adjusted_rand_index(series.labels[rows], serials[edges.searchsorted(rows, "right")])
        for edges in (starts, detections)
    )
    if len(serials) > 1 and not np.ptp(series.labels[rows]):
        shares = np.bincount(serials[starts.searchsorted(rows, "right")]) / len(rows)
        hindsight = live = strictness.false_worth * shares @ shares
    excess = len(serials) / (np.count_nonzero(np.diff(series.labels[: last + 1])) + 1)
    return hindsight + _LIVE_SHARE * (live - hindsight) - strictness.excess_cost * np.log(max(excess, 1))


def _schedule(steps, rows):
    """Rows to look at, and their weights."""
    spread = np.r_[np.geomspace(12, rows - 1, _MOMENTS // 2), np.linspace(12, rows - 1, _MOMENTS // 2)]
    weights = dict.fromkeys(spread.astype(int).tolist(), (1 - _LAST_WEIGHT - _FIRST_CHANGE_WEIGHT) / _MOMENTS)
    firsts = [int(row) for one in steps[1:6] for row in one[one["kind"] < MERGE]["detected"][:2]]
    firsts += [min(row + 4, rows - 1) for row in firsts[:2]]
    weights |= dict.fromkeys(firsts, _FIRST_CHANGE_WEIGHT / 8)
    return dict(sorted((weights | {rows - 1: _LAST_WEIGHT}).items()))


def moments_of(series, strictness, options):
    steps, tracker, found = _steps(series.values, options), sb.Tracker(**options), []
    tracker.update(series.values[0])
    state = tracker._state
    for last, weight in _schedule(steps, len(series.values)).items():
        tracker.update_many(series.values[tracker.rows : last])
        state["labels.next_choice"] = 0
        tracker.update(series.values[last])
        is_open = state[f"{ledger.LEDGERS}.founded"] - state[f"{ledger.LEDGERS}.merges"] > 1
        is_open[0] = True
        worth = np.zeros(len(steps))
        for scale in np.flatnonzero(is_open):
            worth[scale] = _worth(series, strictness, last, *_visits(steps[scale], last))
        signs = state["labels.signs.value"].reshape(len(steps), -1).copy()
        found.append((signs, is_open, np.where(is_open, worth, worth[0]), weight))
    moments = Moments(*map(np.array, zip(*found, strict=True)))
    if series.labels is None or np.ptp(series.labels):
        moments.worth[:-1, 1:] -= strictness.foresight * (moments.worth[-1].max() - moments.worth[-1, 1:])
    return moments
