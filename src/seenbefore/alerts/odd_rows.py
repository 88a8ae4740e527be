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
            noted["row"][noted["kind"] == notes.EXPECTED],
            run.first_row + np.flatnonzero(run.anomaly >= min(threshold, EXPLAINED)),
        )
        count, width = len(self.rows), len(run.channels)
        self.expected, self.spread, self._previous = np.full((3, count, width), np.nan)
        every = noted[noted["kind"] == notes.EXPECTED]
        places = self.rows.searchsorted(every["row"]), every["channel"]
        self.expected[places], self.spread[places] = every["expected"], every["spread"]
        self._previous[places] = every["previous"]
        self.values = run.values[self.rows - run.first_row]
        self.sizes = np.nan_to_num((self.values - self.expected) / self.spread).clip(
            -LARGEST_SIZE, LARGEST_SIZE
        )
        self.scores, self._causes = np.zeros((count, 2)), np.zeros((count, 2), noted.dtype)
        """The scores and their causes, each as a spike and as a shift."""
        for column, kind in ((SPIKES, notes.ODD), (SHIFTS, notes.SHIFT)):
            found = noted[noted["kind"] == kind]
            self._causes[self.rows.searchsorted(found["row"]), column] = found
        self.scores[:, SPIKES] = np.nan_to_num(run.anomaly[self.rows - run.first_row])
        self.scores[:, SHIFTS] = self._causes["score"][:, SHIFTS]
        self.culprits = self._causes["channel"][np.arange(count), self.scores.argmax(axis=1)]
        spiking, shifting = np.abs(np.take_along_axis(self.sizes, self._causes["channel"], axis=1)).T
        self.is_away = (spiking >= AWAY) | ((self.scores[:, SHIFTS] > 0) & (shifting >= AWAY - 1))
        """False for a row that is odd only beside the rows before it, as a recovery is."""

    def moves(self, index: int, column: int) -> tuple[Move, ...]:
        """The channel that was the cause, and then the others, the furthest first."""
        cause = self._causes[index, column]
        if not cause["score"]:
            return ()
        expected, spread, first = self.expected[index].copy(), self.spread[index].copy(), cause["channel"]
        expected[first], spread[first] = cause["expected"], cause["spread"]
        sizes = ((self.values[index] - expected) / spread).clip(-LARGEST_SIZE, LARGEST_SIZE)
        is_words = [name in self._run.words for name in self._run.channels]  # A mean of words is no word.
        expected = np.where(is_words, self._previous[index], expected)
        figures = np.column_stack([expected, self.values[index], sizes]).tolist()
        order = [first, *(at for at in np.argsort(-np.abs(sizes), kind="stable").tolist() if at != first)]
        moves = (Move(self._run.channels[at], *figures[at]) for at in order if sizes[at] == sizes[at])
        return tuple(in_words(move, self._run) for move in moves)


def in_words(move: Move, run: RunLike) -> Move:
    vocabulary = run.words.get(move.channel)
    return move.in_words(word(vocabulary, move.before), word(vocabulary, move.after)) if vocabulary else move
