"""A seasonal history whose clock has jumped, as one course of time that leads up to the rows to come.

After a jump the stream may have gone straight on, or the clock may be right, as for an older recording.
The values show which.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.lengths import DAY
from seenbefore.kernel.seasons.seasonal_history import ENTRIES

_HOURS = 24  # In the shortest season. A step back of under one is summer time's, which the seasons follow.
_LONGEST_OUTAGE = 365 * DAY
_MOST_JUMPS = 16
_STRAY_ENTRIES = 8  # So few between two jumps cannot be placed.
_LATE_ROWS = 3  # They share one time, before a clock is known to have been set back.
_MOST_CHANNELS = 8
_DOUBT_OF_CLOCK = 3.0  # A stream that fits as well by going straight on has hardly done so by chance.


def _jumps(times: Floats, season: float, cell: float) -> list[int]:
    """The entries after each step back, each leap, and each step forward that may undo one back."""
    steps = np.diff(times)
    is_jump = steps <= -season / _HOURS
    for back in -steps[is_jump][-_MOST_JUMPS:]:
        is_jump |= (steps > 2 * cell) & (np.abs(steps - back) < back / 2 + (_LATE_ROWS + 2) * cell)
    is_jump |= steps > max(_LONGEST_OUTAGE, ENTRIES * cell)
    return list((np.flatnonzero(is_jump)[-_MOST_JUMPS:] + 1).tolist())


def _misfits(past: Floats, before: Floats, cells: Floats, after: Floats, period: int) -> Floats:
    """How badly the values `after` fit those `before` at the same phase, for each row of `cells`."""
    result = np.zeros(len(cells))
    known, tried = (np.round(each % period).astype(np.intp) % period for each in (past, cells))
    for old, new in zip(before.T[:_MOST_CHANNELS], after.T, strict=False):
        phases, old = known[~np.isnan(old)], old[~np.isnan(old)]
        if len(old) and old.std() > 0:
            counts = np.bincount(phases, minlength=period)
            usual = np.bincount(phases, old, period) / np.where(counts, counts, np.nan)
            noise = np.hypot((old - usual[phases]).std(), old.std() / 20)
            misses = (new - np.where(counts, usual, old.mean())[tried]) / noise
            result += np.nansum(np.log1p(misses**2), axis=1)
    return np.asarray(result / np.sqrt(after.size))  # Chance makes the sums differ by about this much.


def _offsets(standing: float, straight_on: float, longest: float, pauses: Floats) -> Floats:
    """By the clock as it last stood, by the clock as given, and going straight on after each pause."""
    by_clock = np.array([standing, 0.0])
    by_clock -= longest * np.round((by_clock - straight_on) / longest)  # Whole seasons make no difference.
    return np.append(by_clock, straight_on + pauses)


def spliced(times: Floats, values: Floats, seasons: Sequence[float], cell: float, step: float) -> Floats:
    """Each entry's time by the last one's clock, or NaN. `values` has a column for each seasonal channel."""
    if not (jumps := _jumps(times, seasons[0], cell)):
        return times
    result, offset = np.full(len(times), np.nan), 0.0
    pauses = np.arange(-1.0, seasons[0] / cell)
    excess = np.abs(pauses - round(_LATE_ROWS * step / cell))
    doubts = np.append([_DOUBT_OF_CLOCK] * 2, np.log1p(excess**2 / 4))
    for start, end in pairwise([0, *jumps, len(times)]):
        if end - start <= _STRAY_ENTRIES and end < len(times):
            continue
        laid = np.flatnonzero(~np.isnan(result))
        straight_on = result[laid[-1]] + (start - laid[-1]) * cell - times[start] if len(laid) else offset
        if abs(offset - straight_on) > 1.5 * cell:
            offsets, latest = _offsets(offset, straight_on, seasons[-1], pauses * cell), result[laid[-1]]
            period = seasons[-1] if latest - result[laid[0]] >= 2 * seasons[-1] else seasons[0]
            past, own = (result[laid] - latest) / cell, slice(start, min(end, start + ENTRIES // 4))
            cells = (times[own] + offsets[:, None] - latest) / cell
            misfits = _misfits(past, values[laid], cells, values[own], max(round(period / cell), 1))
            offset = offsets[np.argmin(doubts + misfits) if misfits.any() else 0]
        result[start:end] = times[start:end] + offset
    return np.asarray(result - offset)
