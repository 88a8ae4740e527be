"""The loop that takes many rows through the kernel's step, and collects what it reports."""

from collections.abc import Callable, Iterator

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.events.events import EventBatch
from seenbefore.io.times.timeline import Admission
from seenbefore.kernel.simd.memory import Records
from seenbefore.kernel.step import advance
from seenbefore.state.memory import RESULTS, State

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
