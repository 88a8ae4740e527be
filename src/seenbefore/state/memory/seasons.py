"""The seasons' fields: their profiles, how well they fit, and the seasonal history."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore.kernel.seasons.expectation import MOST_STRIDE
from seenbefore.kernel.seasons.seasonal_history import ENTRIES
from seenbefore.state.durable import Learned, with_infinity, with_nan
from seenbefore.state.memory.block import Block

FITS, COUNTS_ROWS, _BLENDS = "seasons.fits", "seasons.counts_rows", "seasons.profiles.blends"
_HISTORY = "seasons.seasonal_history"
_TIMES, _WRITTEN = f"{_HISTORY}.times.value", f"{_HISTORY}.written"
_NOTES = {"diary.means": f"{_HISTORY}.notes.mean", "diary.samples": f"{_HISTORY}.notes.sample"}


class SeasonalHistory(NamedTuple):
    """Its entries, oldest first. A column with no value in a slot has NaN."""

    times: Floats
    means: Floats
    samples: Floats


def set_unit(block: Block, is_plain: bool) -> None:
    """A season that is a bare number is in the times' own unit if they are bare numbers, or else in rows."""
    options = block.shape.options
    block[COUNTS_ROWS] = isinstance(options.season, tuple) and not (options.needs_times or is_plain)


def helped(block: Block) -> list[int]:
    """The channels that the seasons have been seen to help."""
    return list(np.flatnonzero(block[f"{FITS}.helps"]).tolist()) if block[_WRITTEN] else []


def _entries(block: Block) -> NDArray[np.intp]:
    """Their places in the ring, oldest first."""
    written = int(block[_WRITTEN])
    return np.arange(max(written - ENTRIES, 0), written) % ENTRIES


def clear_history(block: Block) -> None:
    block.fill({_TIMES: 0} | dict.fromkeys(_NOTES.values(), np.nan))


def load_history(block: Block, learned: Learned) -> None:
    if block.shape.has_seasons:
        order = _entries(block)
        block[_TIMES][order] = learned["diary.times"][-ENTRIES:]
        for name, path in _NOTES.items():
            block[path].reshape(-1, block.shape.columns)[order] = with_nan(learned[name][-ENTRIES:])


def seasonal_history(block: Block) -> SeasonalHistory:
    order = _entries(block)
    means, samples = (block[path].reshape(-1, block.shape.columns)[order] for path in _NOTES.values())
    return SeasonalHistory(block[_TIMES][order], means, samples)


def learned(block: Block) -> Learned:
    if not block.shape.has_seasons:
        return {}
    times, means, samples = seasonal_history(block)
    return {
        **block.saved(FITS),
        **block.saved(_BLENDS),
        "diary.times": times,
        "diary.means": with_infinity(means),
        "diary.samples": with_infinity(samples),
        "seasons.usual": with_infinity(block["seasons.cells.usual"].reshape(-1, block.width)),
        "spreads.usual": with_infinity(block["seasons.spreads.usual"].reshape(-1, block.width)),
    }


def rebuild(block: Block, learned: Learned) -> None:
    """Each slot is taken to have been as usual in its last two cycles."""
    if "diary.times" not in learned:
        return
    block.load(FITS, learned)
    block.load(_BLENDS, learned)
    for name in ("usual", "latest", "earlier"):
        block[f"seasons.cells.{name}"] = with_nan(learned["seasons.usual"]).ravel()
        if "spreads.usual" in learned:
            block[f"seasons.spreads.{name}"] = with_nan(learned["spreads.usual"]).ravel()
    block[f"{FITS}.recent"] = block[f"{_BLENDS}.recent"] = learned["channels.latest"]
    block[_WRITTEN] = min(len(learned["diary.times"]), ENTRIES)
    load_history(block, learned)


def is_consistent(block: Block) -> bool:
    """A stride finds slots, and an open slot has an entry."""
    stride = int(block["seasons.stride"])
    return bool(MOST_STRIDE % stride == 0 and (block[_WRITTEN] > 0 or np.isnan(block["seasons.middle"])))
