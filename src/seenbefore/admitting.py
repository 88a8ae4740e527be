"""The times of rows on their way in: which rows have been seen already, and what kind of clock they keep."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seenbefore.base.checks import Floats
from seenbefore.feeding import Slot
from seenbefore.rows.clock import plain
from seenbefore.rows.inputs import Rows
from seenbefore.state.memory import State
from seenbefore.times.cells import read_cell
from seenbefore.times.order import Order
from seenbefore.times.reading import Kind, Reading
from seenbefore.times.stamps import Stamps
from seenbefore.times.timeline import Timeline, warn_of_skipping, warn_of_unread
from seenbefore.wording import counted

_FEW_ROWS = 16
_TIME_OF_DAY = Kind.TIME_OF_DAY  # Looking it up takes as long as a tenth of a row.


def admit_one(timeline: Timeline, slot: Slot, time: Any, learn: bool) -> bool:
    """Put a row's time in the slot, beside its values. False if the row has been seen already."""
    cells, order = slot.cells, timeline.order
    seconds, cells[-1], timeline.reading = read_cell(time, timeline.reading)
    if learn and seconds == seconds and (kind := timeline.reading.kind) is not _TIME_OF_DAY:
        was_skipping = order.ties_ahead
        if (taken := order.take(seconds, slot.values, kind)) is None:
            if not was_skipping:
                warn_of_skipping("rows")
            return False
        seconds = taken
    cells[-2] = seconds
    return True


def admit(timeline: Timeline, rows: Rows, learn: bool) -> tuple[Rows, NDArray[np.bool_] | None]:
    """The rows that have not been seen, stamped as they are to be tracked, and a mask unless they are all."""
    stamps, kept = rows.stamps, None
    if stamps is None:
        return rows, None
    if learn and not _takes_few(timeline.order, stamps, rows.values):
        found = stamps.admitted(timeline.order, rows.values)
        timeline.order = found.order
        if found.times is not stamps.seconds:
            stamps = stamps._replace(seconds=found.times)
        if found.seen is not None:
            kept = ~found.seen
            rows = rows.only(np.flatnonzero(kept))
            stamps = stamps.at(kept, rows.times)
    timeline.reading = stamps.reading
    return rows if stamps is rows.stamps else rows._replace(stamps=stamps), kept


def _takes_few(order: Order, stamps: Stamps, values: Floats) -> bool:
    """The short way for a feed's row or two, if each is later than all before it."""
    if len(values) > _FEW_ROWS or (kind := stamps.reading.kind) is _TIME_OF_DAY:
        return False
    times = stamps.seconds.tolist()
    if not all(map(operator.lt, [order.latest, *times], times)):
        return False
    for row, time in enumerate(times):
        order.take(time, values[row], kind)
    return True


def on_clock(state: State, reading: Reading) -> State:
    """Tell a state what its times are. The first clock time may replace it with one that has seasons."""
    if reading.has_clock and state.shape.options.season == "auto" and not state.shape.has_seasons:
        state = state.with_seasons()
    state.set_clock(reading.has_clock, is_plain=reading.kind is Kind.NUMBER)
    return state


def warn(rows: Rows, skipped: int, *, are_first: bool) -> None:
    """Say what became of a caller's times. The command, which gives its rows in parts, has its own words."""
    if rows.stamps is None or rows.stamps.extent != "whole":
        return
    if skipped:
        warn_of_skipping(counted(skipped, "row"))
    if are_first and rows.stamps.is_unread and not rows.is_dated_in_part:
        warn_of_unread(plain(rows.times[0]))
