"""Each regime's live probability, read from the kernel's weights after each row."""

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.kernel.labels.visit_statistics import NONE
from seenbefore.kernel.step import PROBABILITY, REGIME
from seenbefore.state.memory import State, visits

_BLOCK_ROWS = 2048


class Probabilities:
    """The kernel fills `ids` and `weights`, by row and slot, until it reaches the row `end`."""

    def __init__(self, state: State, rows: int) -> None:
        shape = min(rows, _BLOCK_ROWS), state[visits.IDS].shape[-1]
        self.ids, self.weights = np.empty(shape, np.int64), np.empty(shape)
        self._rows, self._start, self.end = rows, 0, len(self.ids)
        self._found: dict[int, Floats] = {}

    def gather(self) -> None:
        ids = self.ids[: self.end - self._start]
        for slot in np.flatnonzero(ids.max(axis=0) != NONE):
            holders, weights = ids[:, slot].copy(), self.weights[: len(ids), slot]
            for id in {holders[0], *holders[1:][holders[1:] != holders[:-1]]} - {NONE}:
                if id not in self._found:
                    self._found[id] = np.zeros(self._rows)
                self._found[id][self._start : self.end] += weights * (holders == id)
        self._start, self.end = self.end, min(self.end + len(self.ids), self._rows)

    def by_id(self, results: Floats) -> dict[int, Floats]:
        """Over empty rows the weights stand still and `probability` fades. The others share what it loses."""
        if not self._found:
            return {}
        ids = np.array(sorted(self._found))
        found, is_current = (
            np.stack([self._found[id] for id in ids]).clip(max=1),
            ids[:, None] == results[REGIME],
        )
        is_other, own = (found > 0) & ~is_current, (found * is_current).sum(axis=0)
        lost = (own - results[PROBABILITY]).clip(min=0)
        found = is_other * (found + lost / np.maximum(is_other.sum(axis=0), 1))
        found *= np.minimum((1 - results[PROBABILITY]) / np.maximum(found.sum(axis=0), 1e-300), 1)
        return dict(zip(ids.tolist(), np.where(is_current, results[PROBABILITY], found), strict=True))
