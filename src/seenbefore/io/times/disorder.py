"""Rows that as a whole are in no order to be tracked."""

from typing import Any, Literal

import numpy as np

from seenbefore._utils.checks import Floats

# Late rows are ordinary, so a verdict takes this many steps back, or this many rows.
_TELLING_FALLS, _TELLING_ROWS = 3, 12
_FAR = 32  # Rows. Jitter does not reach this far.


def steps_by_sign(times: Floats, keys: Any = None, lag: int = 1) -> tuple[int, int]:
    """How many times rise and fall over `lag` rows of one key. Each key's rows must be together."""
    steps = times[lag:] - times[:-lag]
    if keys is not None:
        steps = steps[keys[lag:] == keys[:-lag]]
    return int(np.count_nonzero(steps > 0)), int(np.count_nonzero(steps < 0))


def disorder(times: Floats, keys: Any = None) -> Literal["newest first", "shuffled"] | None:
    """About half the steps of shuffled rows fall, whether to the next row or to one far off."""
    if not (times[1:] < times[:-1]).any():
        return None
    rises, falls = steps_by_sign(times, keys)
    if falls >= _TELLING_FALLS and falls > 3 * rises:
        return "newest first"
    rows_a_key = len(times) // (1 if keys is None else 1 + int(np.count_nonzero(keys[1:] != keys[:-1])))
    far_rises, far_falls = steps_by_sign(times, keys, max(1, min(_FAR, rows_a_key // 3)))
    if rises + falls < _TELLING_ROWS or 3 * falls <= rises or 3 * far_falls <= far_rises:
        return None
    return "newest first" if far_falls > 9 * far_rises else "shuffled"
