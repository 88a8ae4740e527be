"""From blocks to rows. A change lies somewhere in the blocks on either side, and finer scales say where."""

from collections.abc import Sequence

import numpy as np

from seenbefore.events.visits import Wholes
from seenbefore.kernel.labels.history import CHUNK
from seenbefore.segmentation import clustering, hmm
from seenbefore.segmentation.hmm import Labels
from seenbefore.segmentation.scales import Blocks


def blocks_at(edges: Wholes, rows: Wholes) -> Wholes:
    """The block of each row. `edges` holds each block's first row, and then the number of rows."""
    return edges.searchsorted(rows, side="right") - 1


def _sharpened(edges: Wholes, labels: Labels, reach: int, finer: Blocks) -> Wholes:
    """Each change moves by up to `reach` rows, to where the finer blocks' evidence turns."""
    size, turns = finer.size, np.flatnonzero(labels[1:] != labels[:-1]) + 1
    own = labels[blocks_at(edges, np.arange(len(finer.values)) * size + size // 2)]
    sums = hmm.sums_of(finer.values, own, int(labels.max()) + 1)
    totals = hmm.evidence(finer.values, clustering.gaussians(finer, sums)).T.cumsum(axis=0)
    # The nearest come first, so that a tie moves nothing.
    moves = np.array(sorted(range(-(reach // size), reach // size + 1), key=abs))
    places = (edges[turns, None] // size + moves).clip(1, len(totals)) - 1
    gains = totals[places, labels[turns - 1, None]] - totals[places, labels[turns, None]]
    # Neighbouring changes keep to their own sides of the middle, so no visit is lost.
    starts = np.concatenate([[0], edges[turns], edges[-1:]])
    middles, rows = (starts[:-1] + starts[1:]) // 2, (places + 1) * size
    is_allowed = (rows > middles[:-1, None]) & (rows <= middles[1:, None]) & (rows < edges[-1])
    best = rows[np.arange(len(turns)), np.where(is_allowed, gains.round(9), -np.inf).argmax(axis=1)]
    return _moved(edges, turns, np.where(is_allowed.any(axis=1), best, edges[turns]))


def _moved(edges: Wholes, turns: Wholes, rows: Wholes) -> Wholes:
    """With these edges at these rows, and those between them kept in order."""
    lowest, highest = np.zeros_like(edges), np.full_like(edges, edges[-1])
    lowest[turns] = highest[turns] = rows
    return edges.clip(np.maximum.accumulate(lowest), np.minimum.accumulate(highest[::-1])[::-1])


def _snapped(edges: Wholes, labels: Labels, reach: int, seams: Wholes) -> Wholes:
    """The change that is nearest a seam between recordings is at the seam, if it is within `reach` rows."""
    turns = np.flatnonzero(labels[1:] != labels[:-1]) + 1
    rows = edges[turns]
    if not (len(seams) and len(turns)):
        return edges
    nearest_seams = seams[((seams[:-1] + seams[1:]) / 2).searchsorted(rows)]
    is_nearest = ((rows[:-1] + rows[1:]) / 2).searchsorted(nearest_seams) == np.arange(len(rows))
    return _moved(
        edges, turns, np.where(is_nearest & (np.abs(rows - nearest_seams) < reach), nearest_seams, rows)
    )


def edges_of(labels: Labels, size: int, scales: Sequence[Blocks], ends: Wholes) -> Wholes:
    """`ends` are those of the recordings. The rows after the last whole block belong to it."""
    edges, reach = np.append(np.arange(len(labels)) * size, ends[-1]), size
    for finer in reversed(scales):
        if finer.size < size and finer.size in (CHUNK, 1) and labels.any():
            edges, reach = _sharpened(edges, labels, reach, finer), finer.size
    return _snapped(edges, labels, size, ends[:-1])
