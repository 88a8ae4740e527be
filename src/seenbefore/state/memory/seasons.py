"""The seasons' fields: their profiles, how well they fit, and the seasonal history."""

from typing import Any, NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.kernel.seasons.expectation import MOST_STRIDE
from seenbefore.kernel.seasons.profiles import SLOTS
from seenbefore.kernel.seasons.seasonal_history import ENTRIES
from seenbefore.state.durable import (
    COUNT,
    FINITE,
    FLAG,
    PROBABILITY,
    SEASONAL_ARRAYS,
    VALUE,
    VARIANCE,
    Bounds,
    Learned,
    with_infinity,
    with_nan,
)
from seenbefore.state.memory.block import Block, Shape

ROOT = "seasons"
FITS, _PROFILES, _CELLS, _SEASONAL_HISTORY = (
    f"{ROOT}.{name}" for name in ("fits", "profiles", "cells", "seasonal_history")
)
SCRATCH = tuple(f"{_PROFILES}.{name}" for name in ("here", "beside", "lean"))
COUNTS_ROWS = f"{ROOT}.counts_rows"
_TIMES, _WRITTEN, _MIDDLE = (
    f"{_SEASONAL_HISTORY}.times.value",
    f"{_SEASONAL_HISTORY}.written",
    f"{ROOT}.middle",
)
_NOTES = {
    "diary.means": f"{_SEASONAL_HISTORY}.notes.mean",
    "diary.samples": f"{_SEASONAL_HISTORY}.notes.sample",
}
_OF_CELLS = [f"{_CELLS}.{name}" for name in ("usual", "latest", "earlier")]
_OF_FITS = ("helps", "slots", "scatter", "expected_scatter", "agreement", "departure", "persistence")
_OF_CUES = ("is_cued", "cues", "cue_misses", "plain_misses")
_DURABLE = {f"seasons.{name}": f"{FITS}.{name}" for name in (*_OF_FITS, *_OF_CUES)}
_DURABLE["seasons.shares"] = f"{_PROFILES}.blends.share"

BOUNDS: dict[str, Bounds] = {
    **{path: SEASONAL_ARRAYS[name].bounds for name, path in _DURABLE.items()},
    **dict.fromkeys((*_OF_CELLS, *_NOTES.values(), f"{FITS}.recent", f"{_PROFILES}.blends.recent"), VALUE),
    **dict.fromkeys((_TIMES, _MIDDLE, f"{FITS}.total", f"{FITS}.departure_agreement"), FINITE),
    **dict.fromkeys((f"{FITS}.departure_scatter", f"{_PROFILES}.blends.scatter"), VARIANCE),
    **dict.fromkeys((_WRITTEN, f"{FITS}.rows", f"{_SEASONAL_HISTORY}.counts.value"), COUNT),
    **dict.fromkeys((COUNTS_ROWS, f"{ROOT}.is_dense"), FLAG),
    f"{_PROFILES}.blends.agreement": FINITE,
    f"{_PROFILES}.blends.share": PROBABILITY,
    f"{ROOT}.stride": (1, MOST_STRIDE),
}


class SeasonalHistory(NamedTuple):
    """Its entries, oldest first. A column with no value in a slot has NaN."""

    times: Floats
    means: Floats
    samples: Floats


def _slots(shape: Shape) -> list[int]:
    return [SLOTS * round(length / shape.seasons[0]) for length in shape.seasons]


def lengths(shape: Shape) -> dict[str, int]:
    found = {
        _PROFILES: len(shape.seasons),
        f"{_PROFILES}.blends": shape.width,
        FITS: shape.width,
        _CELLS: sum(_slots(shape)) * shape.width,
        f"{_SEASONAL_HISTORY}.times": ENTRIES,
        f"{_SEASONAL_HISTORY}.notes": ENTRIES * shape.columns,
        f"{_SEASONAL_HISTORY}.counts": shape.columns,
    }
    return found if shape.has_seasons else dict.fromkeys(found, 0)


def settings(shape: Shape) -> dict[str, Any]:
    slots = np.array(_slots(shape), int)
    return {
        f"{_PROFILES}.frequency": 1 / np.array(shape.seasons),
        f"{_PROFILES}.slots": slots,
        f"{_PROFILES}.first_slot": slots.cumsum() - slots,
        f"{ROOT}.slot_length": min(shape.seasons, default=0) / SLOTS,
    }


def start(block: Block) -> None:
    block.fill(dict.fromkeys((*_OF_CELLS, *_NOTES.values(), _MIDDLE), np.nan) | {f"{ROOT}.stride": 1})
    set_unit(block, is_plain=False)


def set_unit(block: Block, is_plain: bool) -> None:
    """A season that is a bare number is in the times' own unit if they are bare numbers, or else in rows."""
    options = block.shape.options
    block[COUNTS_ROWS] = isinstance(options.season, tuple) and not (options.needs_times or is_plain)


def restart(block: Block) -> None:
    block[f"{FITS}.departure"] = 0


def helped(block: Block) -> list[int]:
    """The channels that the seasons have been seen to help."""
    return list(np.flatnonzero(block[f"{FITS}.helps"]).tolist()) if block[_WRITTEN] else []


def seasonal_history(block: Block) -> SeasonalHistory:
    written = int(block[_WRITTEN])
    order = np.arange(max(written - ENTRIES, 0), written) % ENTRIES
    means, samples = (block[path].reshape(-1, block.shape.columns)[order] for path in _NOTES.values())
    return SeasonalHistory(block[_TIMES][order], means, samples)


def learned(block: Block) -> Learned:
    if not block.shape.has_seasons:
        return {}
    times, means, samples = seasonal_history(block)
    return {name: block[path] for name, path in _DURABLE.items()} | {
        "diary.times": times,
        "diary.means": with_infinity(means),
        "diary.samples": with_infinity(samples),
        "seasons.usual": with_infinity(block[f"{_CELLS}.usual"].reshape(-1, block.width)),
    }


def rebuild(block: Block, learned: Learned) -> None:
    """Each slot is taken to have been as usual in its last two cycles."""
    if "diary.times" not in learned:
        return
    block.fill({path: learned[name] for name, path in _DURABLE.items()})
    block.fill(dict.fromkeys(_OF_CELLS, with_nan(learned["seasons.usual"]).ravel()))
    block[f"{FITS}.recent"] = block[f"{_PROFILES}.blends.recent"] = learned["channels.latest"]
    times = learned["diary.times"][-ENTRIES:]
    block[_WRITTEN], block[_TIMES][: len(times)] = len(times), times
    for name, path in _NOTES.items():
        block[path][: len(times) * block.shape.columns] = with_nan(learned[name][-ENTRIES:]).ravel()


def is_consistent(block: Block) -> bool:
    """A stride finds slots, and an open slot has an entry."""
    stride = int(block[f"{ROOT}.stride"])
    return bool(MOST_STRIDE % stride == 0 and (block[_WRITTEN] > 0 or np.isnan(block[_MIDDLE])))
