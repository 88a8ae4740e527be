"""Tracking that also gives each row's prediction, or each regime's probability."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from seenbefore._utils.checks import Floats
from seenbefore.kernel.labels.visit_statistics import NONE
from seenbefore.kernel.step import PROBABILITY, REGIME
from seenbefore.state.memory import State, visits
from seenbefore.tracker.batch import Batch

_BLOCK_ROWS = 2048


def checked_levels(quantiles: ArrayLike | None) -> list[float] | None:
    if quantiles is None:
        return None
    from seenbefore.forecast import distribution

    return distribution.checked_levels(quantiles)


def track(
    batch: Batch, channels: Sequence[str], levels: Sequence[float] | None, wants_probabilities: bool
) -> tuple[dict[str, Floats], dict[int, Floats]]:
    """Gives the predictions and the regimes' probabilities, where they are wanted."""
    if levels is None and not wants_probabilities:
        batch.track()
        return {}, {}
    from seenbefore.forecast import distribution
    from seenbefore.kernel.density.quantiles import tails_of
    from seenbefore.kernel.predictions import ADVANCE_ADDRESS, Description, advance_describing
    from seenbefore.state.memory.prediction import blank_mixtures

    state, count, tails = batch.state, len(batch.rows), tails_of(levels or ())
    predictions = np.empty((1 + len(tails), state.width, 0 if levels is None else count))
    chances = _Probabilities(state, count if wants_probabilities else 0)
    description = Description(
        ADVANCE_ADDRESS,
        tails,
        blank_mixtures(state),
        predictions,
        np.zeros(1, np.int64),
        chances.ids,
        chances.weights,
    )

    def step(address: int, rows: Floats, results: Floats, first: int, learning: bool) -> int:
        rows = rows[: chances.end if wants_probabilities else None]
        rows.flags.writeable = False  # Or there would be two kinds of array to compile for.
        reached = advance_describing(description, address, rows, results, first, learning)
        if wants_probabilities and reached == chances.end:
            chances.gather()
        return reached

    batch.track(step)
    named = {} if levels is None else distribution.named(predictions, channels, levels)
    return named, chances.by_id(batch.results)


class _Probabilities:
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
