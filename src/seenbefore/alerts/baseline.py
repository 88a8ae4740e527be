"""The latest ordinary rows, against which an alert sets the channels that did not raise it."""

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.events.events import Move
from seenbefore.run import Run

_ROWS = 32
_ORDINARY_ANOMALY = 2.0


class Baseline:
    """For one run. Odd rows are left out, so that a lasting fault never becomes the yardstick."""

    def __init__(self, earlier: Floats, run: Run, threshold: float) -> None:
        self._earlier, self._run = np.full((len(earlier), len(run.channels)), np.nan), run
        if len(earlier):  # Channels may have joined since.
            self._earlier[:, : earlier.shape[1]] = earlier
        self._ordinary = (run.anomaly < min(_ORDINARY_ANOMALY, threshold)).nonzero()[0]

    def before(self, index: int) -> Floats:
        latest = self._ordinary[: self._ordinary.searchsorted(index)][-_ROWS:]
        return np.concatenate([self._earlier, self._run.values.take(latest, 0)])[-_ROWS:]

    def moves(self, index: int) -> list[Move]:
        """Each channel that has a value and had some before, the furthest from them first."""
        moves, row = [], self._run.values[index].tolist()
        for channel, value, earlier in zip(self._run.channels, row, self.before(index).T, strict=True):
            earlier = earlier[~np.isnan(earlier)]
            if len(earlier) and value == value:
                mean = float(earlier.mean())
                # Counting the row itself keeps the spread above zero on a channel that had been constant.
                spread = float(
                    (earlier if np.ptp(earlier) else np.append(earlier - mean, value - mean)).std()
                )
                moves.append(Move(channel, mean, value, (value - mean) / spread if spread else 0.0))
        return sorted(moves, key=lambda move: -abs(move.size))
