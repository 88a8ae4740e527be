"""Channels that creep within one regime, too slowly for any row to be odd.

A sample of each regime's ordinary rows is summed in bins, whose size doubles as it ages. A channel has
drifted when the means of the last eight lie on a line that has risen or fallen well beyond the noise.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import compiled
from seenbefore.events.events import Move
from seenbefore.events.protocols import RunLike
from seenbefore.kernel.anomaly.score import AWAY, EXPLAINED
from seenbefore.kernel.row import are_sampled

_BINS, _FIRST_SIZE, _MOST_REGIMES = 8, 32, 32
_SURE = 0.9
# In the bins' standard deviations. A step or a random walk strays further from its line, and a ramp with
# hardly any noise, such as a counter's, is steeper.
_STRAIGHT, _STEEPEST = 0.35, 12.0
_PLACES = np.arange(_BINS) / (_BINS - 1) - 0.5


class Drift(NamedTuple):
    row: int
    move: Move


@partial(compiled, allocates=False)
def _add_powers(values: Floats, origin: Floats, sums: Floats) -> None:
    """Into the last bin. A channel that has no value in any bin takes its first as the origin."""
    for channel in range(len(origin)):
        count = 0.0
        for earlier in range(len(sums)):
            count += sums[earlier, 0, channel]
        for row in range(len(values)):
            value = values[row, channel]
            if value == value:
                origin[channel], count = origin[channel] if count else value, 1.0
                sums[-1, 0, channel] += 1
                sums[-1, 1, channel] += value - origin[channel]
                sums[-1, 2, channel] += (value - origin[channel]) ** 2


@dataclass
class _Bins:
    origin: Floats
    """Each channel's first value. The sums are of distances from it, which keeps their precision."""
    sums: Floats
    """By bin, power from 0 to 2, and channel. The last bin is being filled."""
    size: int = _FIRST_SIZE
    filled: int = 0

    def add(self, values: Floats) -> bool:
        """Take rows that fit in the last bin, and say whether it is now full."""
        _add_powers(values, self.origin, self.sums)
        self.filled += len(values)
        return self.filled == self.size

    def lines(self) -> tuple[Floats, Floats, Floats]:
        """Where each channel's line begins and ends, and its rise in deviations, or 0 if that is no drift."""
        counts, totals, squares = self.sums[-_BINS:].transpose(1, 0, 2)
        with np.errstate(all="ignore"):
            means = totals / counts
            noise = np.sqrt((squares / counts - means**2).mean(axis=0))
            middle, rise = means.mean(axis=0), _PLACES @ means / (_PLACES @ _PLACES)
            stray, size = (means - middle - np.outer(_PLACES, rise)).std(axis=0), rise / noise
            is_drift = (stray < _STRAIGHT * noise) & (np.abs(size) >= AWAY) & (np.abs(size) < _STEEPEST)
        return self.origin + middle - rise / 2, self.origin + middle + rise / 2, np.where(is_drift, size, 0)

    def begin_next(self) -> None:
        if len(self.sums) == 2 * _BINS:
            self.sums, self.size = self.sums[::2] + self.sums[1::2], 2 * self.size
        self.sums, self.filled = np.concatenate([self.sums, np.zeros_like(self.sums[:1])]), 0


@dataclass
class Wear:
    regimes: dict[int, _Bins] = field(default_factory=dict)
    reported: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Where each channel's last drift began and ended. It must come back before it is news again."""

    def add(self, run: RunLike) -> list[Drift]:
        places = np.flatnonzero(are_sampled(np.arange(run.first_row, run.first_row + len(run))))
        if not len(places):
            return []
        places = places[(run.anomaly[places] < EXPLAINED) & (run.probability[places] > _SURE)]
        ids = run.regime[places]
        found = [drift for id in set(ids.tolist()) for drift in self._add_to(id, run, places[ids == id])]
        for id in sorted(self.regimes, key=lambda id: (-self.regimes[id].size, -id))[_MOST_REGIMES:]:
            del self.regimes[id]
        return [
            drift
            for drift in sorted(found)
            if drift.move.channel not in run.words and self._is_news(drift.move)
        ]

    def _add_to(self, id: int, run: RunLike, places: Any) -> list[Drift]:
        found, width = [], len(run.channels)
        while len(places):
            if id not in self.regimes or len(self.regimes[id].origin) != width:
                self.regimes[id] = _Bins(np.zeros(width), np.zeros((1, 3, width)))
            bins = self.regimes[id]
            taken, places = places[: bins.size - bins.filled], places[bins.size - bins.filled :]
            if not bins.add(run.values[taken]):
                break
            if len(bins.sums) >= _BINS and (lines := np.array(bins.lines()))[2].any():
                row, drifting = run.first_row + int(taken[-1]), np.flatnonzero(lines[2]).tolist()
                found += [Drift(row, Move(run.channels[at], *lines[:, at].tolist())) for at in drifting]
                bins.sums[:, :, drifting] = 0  # Their next line begins here.
            bins.begin_next()
        return found

    def _is_news(self, move: Move) -> bool:
        began, ended = self.reported.get(move.channel, (move.before, np.inf))
        if is_news := abs(move.before - began) < abs(move.before - ended):
            self.reported[move.channel] = move.before, move.after
        return is_news

    def to_json(self) -> dict[str, Any]:
        regimes = [
            [id, one.origin.tolist(), one.sums.tolist(), one.size, one.filled]
            for id, one in self.regimes.items()
        ]
        return {"regimes": regimes, "reported": self.reported}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        found = cls(
            reported={
                name: (float(began), float(ended)) for name, (began, ended) in saved["reported"].items()
            }
        )
        for id, origin, sums, size, filled in saved["regimes"]:
            bins = found.regimes[int(id)] = _Bins(
                np.array(origin, float), np.array(sums, float), int(size), int(filled)
            )
            if (
                bins.sums.shape[1:] != (3, bins.origin.size)
                or bins.origin.ndim != 1
                or not 0 <= bins.filled < bins.size
            ):
                raise ValueError("its record of wear is impossible")
        return found
