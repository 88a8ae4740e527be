"""A state with more channels at the end of its rows, which goes on as if they had always been missing.

The memory is copied word for word, so every scale keeps what it has learned, and none is pinned.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.kernel.step import FIELDS
from seenbefore.state.memory import density
from seenbefore.state.memory.block import Block, Shape
from seenbefore.state.memory.scales import SCALES, scales_of
from seenbefore.state.memory.state import State

_POSTERIORS = density.POSTERIORS
_PLAIN_ROW, _LAST_ROW = "anomaly.banks.plain_row", "anomaly.detectors.last_row"
_BY_CHANNEL_LAST = (
    *("labels.shape_features.", "labels.stretches.groups."),
    *("seasons.cells.", "seasons.spreads.", "seasons.seasonal_history.notes."),
)
_OF_ONE_WIDTH = (_PLAIN_ROW, f"{_POSTERIORS}.is_settled", f"{_POSTERIORS}.is_measured")


def widened(state: State, columns: int) -> State:
    twin = State(state.shape._replace(width=columns - len(state.shape.inputs)))
    targets, sources = _moves(state.shape, twin.shape)
    twin.memory.view(np.int64)[targets] = state.memory.view(np.int64)[sources]
    # The last row that had every channel of a bank did not have the new ones.
    plain_rows = state[_PLAIN_ROW].repeat(WIDTH)[: state.width]
    twin[_LAST_ROW][: state.width] = np.maximum(state[_LAST_ROW], plain_rows)
    if not state.shape.pairs:  # Only correlations need the pivots, so they have not been kept up.
        twin[f"{_POSTERIORS}.noise.pivot"] = twin[f"{_POSTERIORS}.noise.scatter"]
    _drop_lags(state, twin)
    if examples := state.examples:
        added = ((0, 0), (0, twin.width - state.width))
        values = np.pad(examples["examples.values"], added, constant_values=np.inf)
        twin.examples = examples | {"examples.values": values}
    return twin


@lru_cache(maxsize=2)  # A fleet's keys all make the same moves.
def _moves(narrow: Shape, wide: Shape) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where each word that is kept goes to, and where it comes from."""
    old, new = State(narrow), State(wide)
    for block in (old, new):
        block.memory.view(np.int64)[:] = np.arange(block.layout.size // 8)
    paths = (path for path, field in FIELDS.items() if field.role == "state" and path not in _OF_ONE_WIDTH)
    pairs = [pair for path in paths for pair in _counterparts(path, old, new)]
    sources, targets = (np.concatenate(side, axis=None) for side in zip(*pairs, strict=True))
    return targets, sources


def _counterparts(path: str, old: Block, new: Block) -> Iterator[tuple[Any, Any]]:
    """Parts of a field in each block that mean the same."""
    before, after = (block[path].view(np.int64) for block in (old, new))
    if not (before.size and after.size):
        return
    if path.startswith("labels.summaries."):
        ours, theirs = (_summary_places(block.shape) for block in (old, new))
        shared = [key for key in ours if key in theirs]
        yield before[[ours[key] for key in shared]], after[[theirs[key] for key in shared]]
    elif path.startswith("anomaly.banks."):  # The lanes past the last channel have not stood still.
        yield before.ravel()[: old.width], after.ravel()[: old.width]
    elif path.startswith(f"{_POSTERIORS}.lag"):
        before, after = (_split(field, -1, block.width) for block, field in ((old, before), (new, after)))
        if "slopes" in path:  # The value's own slopes on its lags come last.
            long, short = old.shape.lags, new.shape.lags
            before = before[..., np.r_[: math.comb(short, 2), math.comb(long, 2) + np.arange(short)]]
        yield _overlap(before, after)
    elif path.startswith(f"{SCALES}.products."):
        yield _overlap(*(_split(field, -1, old.shape.options.most_regimes) for field in (before, after)))
    elif path.startswith(_BY_CHANNEL_LAST):
        runs = len(before) // (old.shape.columns if "seasonal_history" in path else old.width)
        yield _overlap(_split(before, 0, runs), _split(after, 0, runs))
    else:
        yield _overlap(before, after)


def _split(field: Any, axis: int, runs: int) -> Any:
    """An axis that holds so many runs end to end, as two."""
    axis %= field.ndim
    return field.reshape(*field.shape[:axis], runs, -1, *field.shape[axis + 1 :])


def _overlap(before: Any, after: Any) -> tuple[Any, Any]:
    shared = tuple(map(slice, map(min, before.shape, after.shape)))
    return before[shared], after[shared]


def _summary_places(shape: Shape) -> dict[Any, int]:
    keys = ((scale.size, summary) for scale in scales_of(shape) for summary in scale.summaries)
    return {key: place for place, key in enumerate(keys)}


def _drop_lags(old: Block, new: Block) -> None:
    """Wider rows may have fewer lags. What the others explained is then noise."""
    if dropped := old.shape.lags - new.shape.lags:
        slopes, pivots = (
            density.by_channel(old, field, ...)[..., -dropped:]
            for field in ("lag_slopes.value", "lags.pivot")
        )
        degrees, count = (old[f"{_POSTERIORS}.{name}"][..., None] for name in ("degrees", "count"))
        explained = (slopes**2 * pivots).sum(axis=-1) * degrees / count * (not old.shape.is_known)
        for field in ("scatter", "pivot"):
            new[f"{_POSTERIORS}.noise.{field}"][..., : old.width] += explained
