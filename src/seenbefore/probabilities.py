"""Each regime's live probability, read from the kernel's weights after each row."""

import numpy as np

from seenbefore.base.checks import Floats
from seenbefore.kernel.labels.ledger import NONE
from seenbefore.kernel.step import PROBABILITY, REGIME
from seenbefore.state.memory import State, labeller

_BLOCK_ROWS = 4096


class Probabilities:
    def __init__(self, state: State, rows: int) -> None:
        self._shown, self._ids, self._weights = labeller.live_weights(state)
        self._seen_ids = np.empty((min(rows, _BLOCK_ROWS), *self._ids.shape[1:]), np.int64)
        self._seen_weights = np.empty((len(self._seen_ids), *self._weights.shape[1:]))
        self._rows, self._done, self._waiting = rows, 0, 0
        self._found: dict[int, Floats] = {}

    def note(self) -> None:
        """Call it after each row."""
        shown, at = self._shown[0], self._waiting
        self._seen_ids[at], self._seen_weights[at] = self._ids[shown], self._weights[shown]
        self._waiting += 1
        if self._waiting == len(self._seen_ids):
            self._gather()

    def _gather(self) -> None:
        ids, end = self._seen_ids[: self._waiting], self._done + self._waiting
        weights = self._seen_weights.reshape(len(self._seen_ids), -1)[: self._waiting, : ids.shape[1]]
        for id in np.unique(ids[ids != NONE]).tolist():
            if id not in self._found:
                self._found[id] = np.zeros(self._rows)
            self._found[id][self._done : end] = (weights * (ids == id)).sum(axis=1).clip(max=1)
        self._done, self._waiting = end, 0

    def by_id(self, results: Floats) -> dict[int, Floats]:
        """Over empty rows the weights stand still and `probability` fades. The others share what it loses."""
        if self._waiting:
            self._gather()
        if not self._found:
            return {}
        ids = np.array(sorted(self._found))
        found, is_current = np.stack([self._found[id] for id in ids]), ids[:, None] == results[REGIME]
        is_other, own = (found > 0) & ~is_current, (found * is_current).sum(axis=0)
        lost = (own - results[PROBABILITY]).clip(min=0)
        found = is_other * (found + lost / np.maximum(is_other.sum(axis=0), 1))
        found *= np.minimum((1 - results[PROBABILITY]) / np.maximum(found.sum(axis=0), 1e-300), 1)
        return dict(zip(ids.tolist(), np.where(is_current, results[PROBABILITY], found), strict=True))
