"""The times of rows on their way in: which rows have been seen already, and what kind of clock they keep."""

import logging
from collections.abc import Sequence
from typing import Any

from seenbefore._utils.wording import counted
from seenbefore.io.row_times import plain
from seenbefore.io.rows import Rows
from seenbefore.io.times.admission import LEARNS, SKIPPED, SKIPS
from seenbefore.io.times.cells import read_cell
from seenbefore.io.times.reading import Kind, Reading
from seenbefore.io.times.timeline import UNFOLLOWED, Admission, Timeline, warn_of_skipping, warn_of_unread
from seenbefore.state.memory import State
from seenbefore.tracker.batch import Slot

_LOG = logging.getLogger("seenbefore")


def admit_one(timeline: Timeline, slot: Slot, time: Any, learn: bool) -> bool:
    """Put a row's time in the slot, beside its values. False if the row has been tracked already."""
    seconds, offset, timeline.reading = read_cell(time, timeline.reading)
    if timeline.reading.kind not in UNFOLLOWED:
        slot.put_time(seconds)
        timeline.take(slot.stamp, slot.row, LEARNS | SKIPS if learn else 0)
        _, _, seconds, shift, outcome = slot.stamp.item()
        was_skipping, slot.is_skipping = slot.is_skipping, outcome == SKIPPED
        if slot.is_skipping:
            if not was_skipping:
                warn_of_skipping("rows")
            return False
        if outcome:
            _LOG.warning("seenbefore: %s", set_back_notice([time]))
        if shift:
            seconds, offset = seconds + shift, offset - shift * timeline.tells_season(seconds)
    slot.cells[-2], slot.cells[-1] = seconds, offset
    return True


def admit(timeline: Timeline, rows: Rows, learn: bool) -> tuple[Rows, Admission | None]:
    """The rows that have not been tracked, and their times."""
    if rows.stamps is None:
        return rows, None
    found = timeline.admit(rows.stamps, rows.values, learn)
    if found.kept is not None:
        rows = rows.only(found.kept.nonzero()[0])
    return rows._replace(stamps=found.stamps._replace(given=rows.times)), found


def set_back_notice(times: Sequence[Any]) -> str:
    often = f" {len(times):,} times, first" if len(times) > 1 else ""
    return f"the clock was set back{often} just before {plain(times[0])!s:.60}; the rows keep their order"


def on_clock(state: State, reading: Reading) -> State:
    """Tell a state what its times are. The first clock time may replace it with one that has seasons."""
    if reading.has_clock and state.shape.options.season == "auto" and not state.shape.has_seasons:
        state = state.with_seasons()
    state.set_clock(reading.has_clock, is_plain=reading.kind is Kind.NUMBER)
    return state


def warn(rows: Rows, skipped: int, set_back: Sequence[int], *, are_first: bool) -> None:
    """Say what became of a caller's times. The command, which gives its rows in parts, has its own words."""
    if rows.stamps is None or rows.stamps.extent != "whole":
        return
    if skipped:
        warn_of_skipping(counted(skipped, "row"))
    if set_back:
        _LOG.warning("seenbefore: %s", set_back_notice([rows.times[row] for row in set_back]))
    if are_first and rows.stamps.is_unread and not rows.is_dated_in_part:
        warn_of_unread(plain(rows.times[0]))
