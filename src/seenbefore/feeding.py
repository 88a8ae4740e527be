"""Rows on their way into the compiled step, one at a time or many."""

import struct
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from seenbefore.base.checks import Floats
from seenbefore.events import EventBatch
from seenbefore.kernel.simd.memory import Records
from seenbefore.kernel.step import advance
from seenbefore.rows.channels import Channels
from seenbefore.state.memory import RESULTS, State
from seenbefore.times.stamps import Stamps

_BLOCK_CELLS = 1 << 18  # Ctrl-C is heard between blocks.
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
        self._pack = struct.Struct(f"{width}d").pack_into

    def takes(self, row: Any, channels: Channels) -> bool:
        """The short way in, which works for a row of the right width that holds plain numbers."""
        kind = type(row)
        try:
            if kind is np.float64 or kind is int:
                self._pack(self.cells, 0, row)
            elif kind is np.ndarray and row.ndim == 1 and row.dtype.kind in "biuf":
                self._pack(self.cells, 0, *row.tolist())
            elif kind is list or kind is tuple:
                self._pack(self.cells, 0, *row)
            elif kind is dict and channels.are_named and tuple(row) == channels.names:
                self._pack(self.cells, 0, *row.values())
            else:
                return False
        except struct.error:
            return False
        return True


class Batch:
    """Many rows, and what tracking them has given so far."""

    def __init__(
        self,
        state: State,
        values: Floats,
        stamps: Stamps | None,
        learn: bool,
        collect: Callable[[], EventBatch],
    ) -> None:
        self.results = np.empty((RESULTS, len(values)))
        self.events: list[EventBatch] = []
        self.steps: list[Records] = []
        self.notes: list[Records] = []
        self._state, self._rows, self._learn, self._collect = state, values, learn, collect
        if stamps is not None:
            self._rows = np.empty((len(values), state.shape.columns + 2))
            self._rows[:, :-2], self._rows[:, -2], self._rows[:, -1] = values, stamps.seconds, stamps.offsets

    def _track(self, start: int, end: int) -> None:
        state = self._state
        while start < end:
            start = advance(state.address, self._rows[:end], self.results, start, self._learn)
            if state.waiting[0]:
                self.events.append(self._collect())
            if len(taken := state.trail()):
                self.steps.append(taken)
            if len(noted := state.notes()):
                self.notes.append(noted)

    def track(self) -> None:
        block = max(1, _BLOCK_CELLS // self._state.width)
        for start in range(0, len(self._rows), block):
            self._track(start, min(start + block, len(self._rows)))

    def track_predicting(self, channels: Sequence[str], levels: Sequence[float]) -> dict[str, Floats]:
        """Gives each channel's mean and quantiles, as predicted before each row."""
        from seenbefore import forecast

        found = forecast.predict_each(self._state, self._rows, levels, lambda row: self._track(row, row + 1))
        return forecast.named(found, channels, levels)
