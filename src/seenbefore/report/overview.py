"""A fleet's keys at a glance: their totals, and a small timeline of each."""

from collections.abc import Hashable, Mapping

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.alerts.ranking import Ranked, Ranking
from seenbefore.events.visits import Wholes
from seenbefore.report import colours
from seenbefore.report.axis import Axis
from seenbefore.report.content import Content, packed, raised
from seenbefore.report.recording import Recording

MOST_LISTED = 1000
_CELLS = 100
_EMPTY = 255  # Stands for a cell with no rows, among colours and heights.


def overview(
    whole_ranking: Ranking, recordings: Mapping[Hashable, Recording], axes: Mapping[Hashable, Axis]
) -> Content:
    """`axes` has those of the listed keys that had rows."""
    ranking, shared = whole_ranking
    extents = {key: axis([recordings[key].start, recordings[key].end]) for key, axis in axes.items()}
    # A key with a single row has no axis of times, and must not cost the others theirs.
    first = next((key for key, axis in axes.items() if axis.kind != "row"), next(iter(axes)))
    alike = [key for key, axis in axes.items() if axis.kind == axes[first].kind]
    whole = np.array([min(extents[key][0] for key in alike), max(extents[key][1] for key in alike)])
    extents |= dict.fromkeys(alike, whole)
    keys = []
    for entry in ranking[:MOST_LISTED]:
        keys.append({"key": key_text(entry.key), "reasons": _reasons(entry), "rows": entry.standing.rows})
        if (key := entry.key) in axes:
            start, end = extents[key]
            keys[-1] |= _timeline(entry, recordings[key], axes[key], np.linspace(start, end, _CELLS + 1))
    return {
        "keyCount": len(ranking),
        "concernedCount": sum(bool(entry.concerns) for entry in ranking),
        "rows": sum(entry.standing.rows for entry in ranking),
        "gapCount": sum(entry.standing.gaps for entry in ranking),
        "axis": {"kind": axes[first].kind, "offsets": recordings[first].time_log.offsets},
        "extent": whole.tolist(),
        "hasChannels": any(len(recordings[key].channels) > 1 for key in axes),
        "shared": [[words, list(map(key_text, own))] for words, own in shared],
        "keys": keys,
    }


def _reasons(entry: Ranked) -> list[Content]:
    """Each with the row at which its incident began."""
    return [
        {"words": one.words, "row": one.incident and one.incident.start, "raised": raised(one.incident)}
        for one in entry.concerns
    ]


def _timeline(entry: Ranked, recording: Recording, axis: Axis, edges: Floats) -> Content:
    hindsight, (low, high) = recording.story.history.hindsight(), _extremes(recording, axis, edges)
    incidents = [one.incident for one in entry.concerns if one.incident]
    blamed = (one.channels[0].channel for one in incidents if one.channels)
    channel = recording.channels.index(name) if (name := next(blamed, None)) else _liveliest(low, high)
    visits = axis(hindsight.stripes.starts).searchsorted((edges[:-1] + edges[1:]) / 2, side="right") - 1
    colour_of = colours.assign(hindsight.rows)
    fills = [colour_of.get(id, colours.OTHER) for id in hindsight.stripes.regimes[visits.clip(0)].tolist()]
    heights = _heights(np.array([low[:, channel], high[:, channel]]))
    is_covered = _covered(recording, axis, edges)
    cells = np.where(is_covered, [[colours.FILLS.index(fill) for fill in fills], *heights], _EMPTY)
    spans = [[one.start, one.end or recording.end] for one in incidents]
    return {
        "channel": recording.channels[channel],
        "cells": packed(cells, "u1"),
        "spans": _cell_of(axis(spans), edges).tolist(),
    }


def key_text(key: Hashable) -> str:
    return "" if key is None else str(key)


def _cell_of(places: Floats, edges: Floats) -> Wholes:
    cells: Wholes = edges[1:-1].searchsorted(places, side="right")
    return cells


def _covered(recording: Recording, axis: Axis, edges: Floats) -> np.ndarray:
    """Whether each cell reaches into the recording, and not only into an outage."""
    first, last = _cell_of(axis([recording.start, recording.end]), edges)
    is_covered = (np.arange(_CELLS) >= first) & (np.arange(_CELLS) <= last)
    for outage in recording.time_log.outages:
        before, after = _cell_of(axis(axis.rows_of(outage)), edges)
        is_covered[before + 1 : after] = False
    return np.asarray(is_covered)


def _extremes(recording: Recording, axis: Axis, edges: Floats) -> tuple[Floats, Floats]:
    """The lows and the highs, by cell and channel."""
    buckets = recording.buckets()
    occupied, firsts = np.unique(_cell_of(axis(buckets.rows), edges), return_index=True)
    # A cell in which no bucket begins lies within the one before.
    nearest = (occupied.searchsorted(np.arange(_CELLS), side="right") - 1).clip(0)
    return np.fmin.reduceat(buckets.low, firsts)[nearest], np.fmax.reduceat(buckets.high, firsts)[nearest]


def _liveliest(low: Floats, high: Floats) -> int:
    """The channel that wanders furthest for the size of its steps from cell to cell."""
    middles = np.ma.masked_invalid((low + high) / 2)
    steps = middles[1:] - middles[:-1]
    return int(np.ma.filled(middles.var(axis=0) / (steps**2).mean(axis=0), 0).argmax())


def _heights(values: Floats) -> Floats:
    """From 0 to just under `_EMPTY`."""
    least, most = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    shares = (values - least) / (most - least) if most > least else values * 0 + 0.5
    return np.asarray(np.nan_to_num(shares * (_EMPTY - 1), nan=_EMPTY))
