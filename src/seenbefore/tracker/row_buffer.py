"""The arrays through which `update` passes one row to the kernel, so that it allocates none."""

import math
import struct
from functools import partial
from typing import Any

import numpy as np

from seenbefore.io.channels import Channels
from seenbefore.io.column_names import names_calendar_field
from seenbefore.io.time_warnings import warn_of_set_back
from seenbefore.io.times.admission import LEARNS, ROW, SKIPPED, SKIPS
from seenbefore.io.times.cells import read_cell
from seenbefore.io.times.timeline import UNFOLLOWED, Timeline, warn_of_skipping
from seenbefore.state.memory import RESULTS


class RowBuffer:
    """Where `update` puts a row for the compiled step, and finds its results."""

    def __init__(self, width: int) -> None:
        self.timed_row, self.result = np.empty((1, width + 2)), np.empty((RESULTS, 1))
        """The channels and inputs, then the time and its offset."""
        self.row = self.timed_row[:, :width]
        self.fields = self.result.ravel().data
        self.cells: Any = self.timed_row.ravel().data
        self.values = self.cells[:width]
        self._flat, self._shape = self.row[0], (width,)
        self._pack = struct.Struct(f"{width}d").pack_into
        self._channels: Channels | None = None
        self._keys = frozenset[str]()
        self._stamp, self._is_skipping = np.zeros(1, ROW), False
        self._put_time = partial(self._stamp["time"].data.__setitem__, 0)

    def fill(self, row: Any, channels: Channels) -> bool:
        """The fast path, for a row of the right width that holds plain numbers or None. False for others."""
        kind = type(row)
        if channels.words:
            return False
        if kind is np.ndarray:
            if row.shape != self._shape or row.dtype.kind not in "biuf":
                return False
            self._flat[...] = row
            return True
        if kind is dict and channels.are_named:
            if tuple(row) == channels.names:
                row = row.values()
            elif self._knows(row, channels):
                row = [*map(row.get, channels.names)]
            else:
                return False
        elif kind is int:
            row = (row,)
        elif kind is not list and kind is not tuple:
            return False
        try:
            self._pack(self.cells, 0, *row)
        except struct.error:
            try:
                self._pack(self.cells, 0, *(math.nan if cell is None else cell for cell in row))
            except struct.error:
                return False
        return True

    def _knows(self, row: dict[Any, Any], channels: Channels) -> bool:
        """Whether no key needs judging. A time such as `hour`, which is only to be shown, does."""
        if channels is not self._channels:
            times = () if channels.time is None or names_calendar_field(channels.time) else (channels.time,)
            self._channels, self._keys = channels, frozenset((*channels.names, *channels.left_out, *times))
        return self._keys.issuperset(row)

    def admit(self, timeline: Timeline, time: Any, learn: bool) -> bool:
        """Put the row's time beside its values. False if the row has been tracked already."""
        seconds, offset, timeline.reading = read_cell(time, timeline.reading)
        if timeline.reading.kind not in UNFOLLOWED:
            self._put_time(seconds)
            timeline.take(self._stamp, self.row, LEARNS | SKIPS if learn else 0)
            _, _, seconds, shift, outcome = self._stamp.item()
            was_skipping, self._is_skipping = self._is_skipping, outcome == SKIPPED
            if self._is_skipping:
                if not was_skipping:
                    warn_of_skipping("rows")
                return False
            if outcome:
                warn_of_set_back([time])
            if shift:
                seconds, offset = seconds + shift, offset - shift * timeline.tells_season(seconds)
        self.cells[-2], self.cells[-1] = seconds, offset
        return True
