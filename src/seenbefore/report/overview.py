"""A fleet's keys at a glance: their totals, and a small timeline of each."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.alerts.ranking import Ranked
from seenbefore.events.visits import Wholes
from seenbefore.report import colours
from seenbefore.report.axis import Axis
from seenbefore.report.content import Content, finite, packed
from seenbefore.report.recording import Recording

MOST_LISTED = 1000
_CELLS = 100
_EMPTY = 255  # Stands for a cell with no rows, among colours and heights.


def overview(ranking: Sequence[Ranked], recordings: Mapping[Hashable, Recording]) -> Content:
    listed = ranking[:MOST_LISTED]
    axes = [Axis(recordings[entry.key]) for entry in listed]
    extents = np.array(
        [
            axis([recordings[one.key].start, recordings[one.key].end])
            for one, axis in zip(listed, axes, strict=True)
        ]
    )
    # A key with a single row has no axis of times, and must not cost the others theirs.
    kind = next((axis.kind for axis in axes if axis.kind != "row"), "row")
    is_shared = np.array([axis.kind == kind for axis in axes])
    shared = extents[is_shared, 0].min(), extents[is_shared, 1].max()
    extents[is_shared] = shared
    return {
        "keyCount": len(ranking),
        "concernedCount": sum(bool(entry.concerns) for entry in ranking),
        "rows": sum(entry.standing.rows for entry in ranking),
        "eventCount": sum(entry.standing.events for entry in ranking),
        "gapCount": sum(entry.standing.gaps for entry in ranking),
        "axis": {"kind": kind, "offsets": recordings[listed[int(is_shared.argmax())].key].time_log.offsets},
        "extent": list(map(float, shared)),
        "hasChannels": any(len(recordings[entry.key].channels) > 1 for entry in listed),
        "keys": [
            _entry(entry, recordings[entry.key], axis, np.linspace(start, end, _CELLS + 1))
            for entry, axis, (start, end) in zip(listed, axes, extents, strict=True)
        ],
    }


def _entry(entry: Ranked, recording: Recording, axis: Axis, edges: Floats) -> Content:
    hindsight, strongest = recording.history.hindsight(), entry.standing.departures[:1]
    low, high = _extremes(recording, axis, edges)
    channel = _liveliest(low, high)
    for moves in [one.incident.channels for one in entry.concerns if one.incident and one.incident.channels][
        :1
    ]:
        channel = recording.channels.index(moves[0].channel)
    is_covered = _covered(recording, axis, edges)
    visits = axis(hindsight.stripes.starts).searchsorted((edges[:-1] + edges[1:]) / 2, side="right") - 1
    colour_of = colours.assign(hindsight.rows)
    fills = [colour_of.get(id, colours.OTHER) for id in hindsight.stripes.regimes[visits.clip(0)].tolist()]
    heights = _heights(np.array([low[:, channel], high[:, channel]]))
    cells = np.where(is_covered, [[colours.FILLS.index(fill) for fill in fills], *heights], _EMPTY)
    return {
        "key": key_text(entry.key),
        "reasons": entry.reasons,
        "rows": entry.standing.rows,
        "regimeCount": len(hindsight.rows),
        "changeCount": hindsight.follows.total(),
        "score": finite(strongest[0].peak) if strongest else None,
        "channel": recording.channels[channel],
        "cells": packed(cells, "u1"),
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
