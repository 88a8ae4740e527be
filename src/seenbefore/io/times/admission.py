"""The compiled loop that skips the rows already tracked, and follows the clock through the rest."""

from typing import Any

import numpy as np
from numba import from_dtype, types

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import announced
from seenbefore.io.times import clock, history
from seenbefore.io.times.history import ENTRY, Arrival

STATE = np.dtype([*clock.CLOCK, *history.HISTORY])
# The caller gives `time`, and the row is to be tracked at the time `followed`.
ROW = np.dtype([("time", "f8"), ("checksum", "u8"), ("followed", "f8"), ("shift", "f8"), ("outcome", "i8")])
TRACKED, SKIPPED, SET_BACK = range(3)
# What a call is told.
LEARNS, SKIPS, OPENS, MAY_REFUSE = 1, 2, 4, 8
ALTERED = -1

_STATES, _ENTRIES, _ROWS = (from_dtype(kind)[::1] for kind in (STATE, ENTRY, ROW))
_VALUES = types.Array(types.float64, 2, "A", readonly=True)


@announced(types.int64(_STATES, _ENTRIES, _ROWS, _VALUES, types.int64, types.int64))
def admit(states: Any, entries: Any, rows: Any, values: Floats, first: int, how: int) -> int:
    """Take rows from `first` on, until they end or the entries are full. Returns the next row, or ALTERED.

    With no rows, it only thins the entries.
    """
    state, position, learn = states[0], first, bool(how & LEARNS)
    if state.entries == len(entries) or not len(rows):
        history.thin(state, entries)
    for index in range(len(rows) if learn and not first else 0):
        rows[index].checksum = history.checksum(values[index])
    while position < len(rows) and state.entries < len(entries):
        row = rows[position]
        if how & SKIPS:
            arrival = Arrival(position, state.latest, bool(how & OPENS) and position == 0)
            replay = history.replay_from(state, entries, rows, arrival)
            if replay.is_altered and how & MAY_REFUSE:
                return ALTERED
            for index in range(position, replay.end):
                rows[index].outcome = SKIPPED
            if replay.end > position:
                position = replay.end
                continue
        if learn:
            history.append(state, entries, row)
        is_timed = row.time == row.time
        row.outcome = SET_BACK if is_timed and clock.follow(state, row.time, learn) else TRACKED
        row.followed, row.shift = state.latest if is_timed else np.nan, state.shift
        position += 1
    return position
