"""A diary whose clock has jumped, as one course of time that leads up to the rows to come.

After a jump the stream may have gone straight on, or the clock may be right, as for an older recording.
The values show which.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from seenbefore.base.checks import Floats
from seenbefore.base.lengths import DAY
from seenbefore.kernel.seasons.diary import ENTRIES

_LEAST_JUMP = 1 / 24  # Of the shortest season. Summer time moves the seasons with the clock.
_LONGEST_OUTAGE = 365 * DAY
_MOST_JUMPS = 16
_STRAY_ENTRIES = 8  # So few between two jumps cannot be placed.
_LATE_ROWS = 3  # They share one time, before a clock is known to have been set back.
_MOST_CHANNELS = 8


def _jumps(times: Floats, season: float, cell: float) -> list[int]:
    """The entries after each step back, each leap, and each step forward that may undo one back."""
    steps = np.diff(times)
    is_jump = steps < -_LEAST_JUMP * season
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
    return result


def spliced(times: Floats, values: Floats, seasons: Sequence[float], cell: float, step: float) -> Floats:
    """Each entry's time by the last one's clock, or NaN. `values` has a column for each seasonal channel."""
    if not (jumps := _jumps(times, seasons[0], cell)):
        return times
    result, offset, longest = np.full(len(times), np.nan), 0.0, seasons[-1]
    for start, end in pairwise([0, *jumps, len(times)]):
        if end - start <= _STRAY_ENTRIES and end < len(times):
            continue
        if len(laid := np.flatnonzero(~np.isnan(result))):
            latest = result[laid[-1]]
            straight_on = latest + (start - laid[-1]) * cell - times[start]
            if abs(offset - straight_on) > 1.5 * cell:
                # The clock as it last stood, and as it was given. Whole seasons make no difference to it.
                by_clock = np.array([offset, 0.0])
                by_clock -= longest * np.round((by_clock - straight_on) / longest)
                pauses = np.arange(round(seasons[0] / cell) * (start < len(times) - 1), dtype=float)
                offsets = np.append(by_clock, straight_on + pauses * cell)
                doubts = np.append([1, 1], 2 * np.log1p(np.abs(pauses - round(_LATE_ROWS * step / cell))))
                period = longest if latest - result[laid[0]] >= 2 * longest else seasons[0]
                past, own = (result[laid] - latest) / cell, slice(start, min(end, start + ENTRIES // 4))
                cells = (times[own] + offsets[:, None] - latest) / cell
                misfits = _misfits(past, values[laid], cells, values[own], max(round(period / cell), 1))
                offset = offsets[np.argmin(doubts + misfits)]
        result[start:end] = times[start:end] + offset
    return np.asarray(result - offset)
