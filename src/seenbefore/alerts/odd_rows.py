"""A run's rows that are odd or shifted, as a table of what the kernel noted."""

import numpy as np

from seenbefore._utils.wording import word
from seenbefore.events.events import Move
from seenbefore.events.protocols import RunLike
from seenbefore.kernel.anomaly import notes
from seenbefore.kernel.anomaly.score import AWAY, EXPLAINED

SPIKES, SHIFTS = range(2)
LARGEST_SIZE = 1e3  # In a channel that had been constant, any move is without measure.


class OddRows:
    def __init__(self, run: RunLike, threshold: float) -> None:
        self._run, noted = run, run.notes
        self.rows = np.union1d(
            noted["row"][noted["kind"] == notes.SHIFT],
            run.first_row + np.flatnonzero(run.anomaly >= min(threshold, EXPLAINED)),
        )
        count, places = len(self.rows), self.rows - run.first_row
        self.values, self._expected, self._spread = (
            run.values[places],
            run.expected[places],
            run.spread[places],
        )
        self.sizes = np.nan_to_num((self.values - self._expected) / self._spread).clip(
            -LARGEST_SIZE, LARGEST_SIZE
        )
        self.scores, self._causes = np.zeros((count, 2)), np.zeros((count, 2), noted.dtype)
        """The scores and their causes, each as a spike and as a shift."""
        for column, kind in ((SPIKES, notes.ODD), (SHIFTS, notes.SHIFT)):
            found = noted[noted["kind"] == kind]
            self._causes[self.rows.searchsorted(found["row"]), column] = found
        self.scores[:, SPIKES] = np.nan_to_num(run.anomaly[places])
        self.scores[:, SHIFTS] = self._causes["score"][:, SHIFTS]
        self.is_scheduled = self._causes["is_scheduled"].max(axis=1) > 0
        self.culprits = self._causes["channel"][np.arange(count), self.scores.argmax(axis=1)]
        sudden = np.flatnonzero(self._causes["is_sudden"][:, SPIKES])
        self.sizes[sudden, self._causes["channel"][sudden, SPIKES]] = 0
        spiking, shifting = np.abs(np.take_along_axis(self.sizes, self._causes["channel"], axis=1)).T
        self.is_away = (spiking >= AWAY) | ((self.scores[:, SHIFTS] > 0) & (shifting >= AWAY - 1))
        """False for a row that is odd only beside the rows before it, as a recovery is."""

    def moves(self, index: int, column: int) -> tuple[Move, ...]:
        """The channel that was the cause, and then the others, the furthest first."""
        cause = self._causes[index, column]
        if not cause["score"]:
            return ()
        expected, spread, first = self._expected[index].copy(), self._spread[index].copy(), cause["channel"]
        expected[first], spread[first] = cause["expected"], cause["spread"]
        sizes = ((self.values[index] - expected) / spread).clip(-LARGEST_SIZE, LARGEST_SIZE)
        if self._run.channels[first] in self._run.words:  # A mean of words is no word.
            expected[first] = cause["previous"]
        figures = np.column_stack([expected, self.values[index], sizes]).tolist()
        order = [first, *(at for at in np.argsort(-np.abs(sizes), kind="stable").tolist() if at != first)]
        moves = (Move(self._run.channels[at], *figures[at]) for at in order if sizes[at] == sizes[at])
        return tuple(with_words(move, self._run) for move in moves)


def with_words(move: Move, run: RunLike) -> Move:
    vocabulary = run.words.get(move.channel)
    return move.in_words(word(vocabulary, move.before), word(vocabulary, move.after)) if vocabulary else move
