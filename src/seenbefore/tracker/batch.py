"""Rows on their way into the compiled step, one at a time or many."""

import math
import struct
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, cast

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.events.events import EventBatch
from seenbefore.io.channels import Channels
from seenbefore.io.column_names import names_calendar_field
from seenbefore.io.times.admission import ROW
from seenbefore.io.times.timeline import Admission
from seenbefore.kernel.simd.memory import Records
from seenbefore.kernel.step import advance
from seenbefore.state.memory import RESULTS, State

Advance = Callable[[int, Floats, Floats, int, bool], int]

_BLOCK_CELLS = 1 << 18  # Ctrl-C is heard between blocks.
_NO_KEYS: frozenset[str] = frozenset()
# A slot's arrays are always of the compiled types, so Numba need not look at them on each call.
advance_slot = cast(Any, advance).get_overload(cast(Any, advance).signatures[0])


class Slot:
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
        self._keys = _NO_KEYS
        self.stamp, self.is_skipping = np.zeros(1, ROW), False
        """For the timeline."""
        self.put_time = partial(self.stamp["time"].data.__setitem__, 0)

    def takes(self, row: Any, channels: Channels) -> bool:
        """The short way in, which works for a row of the right width that holds plain numbers or None."""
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


class Batch:
    """Many rows, and what tracking them has given so far."""

    def __init__(
        self,
        state: State,
        values: Floats,
        times: Admission | None,
        learn: bool,
        collect: Callable[[], EventBatch] | None = None,
    ) -> None:
        """Without `collect`, events are dropped."""
        self.results = np.empty((RESULTS, len(values)))
        self.events: list[EventBatch] = []
        self.steps: list[Records] = []
        self.notes: list[Records] = []
        self.state, self.rows, self._learn, self._collect = state, values, learn, collect
        if times is not None:
            self.rows = np.empty((len(values), state.shape.columns + 2))
            self.rows[:, :-2], self.rows[:, -2], self.rows[:, -1] = values, times.seconds, times.offsets

    def _track(self, start: int, end: int, step: Advance = advance) -> None:
        state = self.state
        while start < end:
            start = step(state.address, self.rows[:end], self.results, start, self._learn)
            if state.waiting[0] and self._collect is not None:
                self.events.append(self._collect())
            if len(taken := state.change_log()):
                self.steps.append(taken)
            if len(noted := state.notes()):
                self.notes.append(noted)

    def track(self, step: Advance = advance) -> None:
        """`step` stands in for `advance`, and leaves all that there is to collect in the event buffer."""
        block = max(1, _BLOCK_CELLS // self.state.width)
        for start in range(0, len(self.rows), block):
            self._track(start, min(start + block, len(self.rows)), step)

    def track_by(self, rows: int) -> Iterator[int]:
        """Pause after every so many rows, and give the number of earlier pauses."""
        for count, start in enumerate(range(0, len(self.rows), rows)):
            self._track(start, min(start + rows, len(self.rows)))
            yield count
