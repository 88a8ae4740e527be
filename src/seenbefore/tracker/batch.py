"""The loop that takes many rows through the kernel's step, and collects what it reports."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.events.events import EventBatch
from seenbefore.io.times.timeline import Admission
from seenbefore.kernel.simd.memory import Records
from seenbefore.kernel.step import advance, blank_results
from seenbefore.state.memory import State

Advance = Callable[[int, Floats, Floats, int, bool], int]

_BLOCK_CELLS = 1 << 18  # Ctrl-C is heard between blocks.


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
        """Without `collect`, events and expectations are dropped."""
        self.results = blank_results(len(values), state.width * (collect is not None))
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

    def summarise(self, wanted: Sequence[int]) -> list[Floats]:
        """Track a new state's rows, and give the summaries of each whole block at these scales."""
        from seenbefore.kernel.predictions import ADVANCE_ADDRESS
        from seenbefore.kernel.recording import Recorder, advance_recording

        scales, count = self.state.scales, len(self.rows)
        sizes = {index: scales[index].size for index in wanted if scales[index].size > 1}
        tables = tuple(
            np.empty((count // sizes[index] if index in sizes else 0, len(scale.summaries)))
            for index, scale in enumerate(scales)
        )
        recorder = Recorder(ADVANCE_ADDRESS, math.gcd(*sizes.values()) or max(count, 1), tables)
        self.rows = self.rows.view()
        self.rows.flags.writeable = False  # Or there would be two kinds of array to compile for.
        self.track(partial(advance_recording, recorder))
        return [tables[index] if index in sizes else self.rows.copy() for index in wanted]
