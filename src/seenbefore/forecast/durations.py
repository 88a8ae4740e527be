"""How long visits last and what follows them: a semi-Markov chain over the regimes."""

import math
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore.kernel.labels.typical import HORIZON
from seenbefore.state import parts
from seenbefore.state.memory import State

# One visit says nothing of the spread. The next is then taken to be within this factor, half of the time.
_FIRST_FACTOR = 1.5
_POINTS = 4096
# The chain is followed in cells that are this part of a usual visit, and for this many.
_CELLS_A_VISIT, _MOST_CELLS = 32, 512


@cache
def _tail(degrees: int) -> tuple[Floats, Floats]:
    """Angles, and the chance that a Student-t over the root of its degrees exceeds the tangent of each."""
    angles = np.linspace(-np.pi / 2, np.pi / 2, _POINTS + 1)
    masses = np.cos((angles[1:] + angles[:-1]) / 2) ** (degrees - 1)
    return angles, np.append(masses.cumsum()[::-1] / masses.sum(), 1e-300)


class Lengths(NamedTuple):
    """A regime's complete visits. The logarithm of the next one's length is predicted by a Student-t."""

    visits: int
    mean: float
    variance: float
    grain: float
    """The length of a row, to which each is rounded."""

    def survival(self, lengths: Floats) -> Floats:
        """The chance that a visit is longer than each."""
        mean, degrees = max(self.mean, self.grain), max(min(self.visits, HORIZON) - 1, 1)
        spread = math.log1p((self.variance + self.grain**2 / 6) / mean**2)
        scale = math.log(_FIRST_FACTOR)
        if self.visits > 1:
            scale = math.sqrt(spread * (degrees + 2) / degrees)
        errors = np.log(np.maximum(lengths / mean, 1e-300)) + spread / 2
        return np.asarray(np.interp(np.arctan2(errors, scale * math.sqrt(degrees)), *_tail(degrees)))

    def rest(self, elapsed: float, is_cut: bool) -> tuple[Floats, Floats]:
        """Further lengths from zero up, and the chance that the visit under way outlasts each."""
        further = np.append(0, np.geomspace(1e-4, 1e2, _POINTS) * max(self.mean, self.grain, elapsed))
        chances = self.survival(elapsed + further)
        if is_cut:  # It may have begun at any time before it was first seen.
            chances = (chances * np.gradient(further))[::-1].cumsum()[::-1]
        return further, chances / chances[0]


class Chain(NamedTuple):
    """Regimes that share a name are one state, under the lowest of their ids."""

    ids: list[int]
    transitions: NDArray[np.int64]
    lengths: list[Lengths]
    current: int
    """An index into those."""
    elapsed: float
    is_cut: bool
    """Whether the visit's true start is unknown."""

    @classmethod
    def of(cls, state: State, *, in_time: bool) -> Self:
        """Lengths are in rows, or in the stream's time if it `is_timed`."""
        learned = state.regimes() | state.visit()
        groups = parts.visited_as(learned["regimes.id"], learned["regimes.name"])
        found, ids = parts.grouped(learned, groups), np.unique(groups).tolist()
        resumed, start = state.resumed, int(learned["visit.start"])
        fields = ("typical_rows", "typical_rows_variance")
        grain, elapsed = 1.0, state.rows - max(start, resumed) - 1.0
        if in_time:
            fields = ("typical_time", "typical_time_variance")
            grain, elapsed = float(learned["timing.pace"]) or 1.0, float(learned["visit.time"])
        moments = zip(*(found[name].tolist() for name in ("typical_visits", *fields)), strict=True)
        current = ids.index(groups[learned["regimes.id"].searchsorted(learned["visit.regime"])])
        lengths = [Lengths(visits, mean, variance, grain) for visits, mean, variance in moments]
        is_cut = bool(learned["visit.is_cut"] or learned["visit.is_piece"]) or start <= resumed
        return cls(ids, found["transitions"], lengths, current, max(elapsed, 0.0), is_cut)

    def remaining(self, levels: Floats) -> Floats | None:
        """Quantiles of the rest of the visit, once the regime has had a whole one."""
        if not self.lengths[self.current].visits:
            return None
        further, chances = self.lengths[self.current].rest(self.elapsed, self.is_cut)
        return np.asarray(np.interp(levels, 1 - chances, further))

    def occupancy(self, ahead: Floats) -> tuple[Floats, Floats]:
        """By length ahead, the chance that this visit goes on, and that of a later one to each state.

        Only states whose visits have been timed are entered, and the current one must be among them.
        """
        own, is_timed = self.lengths[self.current], np.array([each.visits > 0 for each in self.lengths])
        cell = max(own.grain, own.mean / _CELLS_A_VISIT)
        edges = cell * np.arange(min(math.ceil(ahead.max() / cell), _MOST_CELLS) + 1)
        rest = own.rest(self.elapsed, self.is_cut)
        lasting = np.stack([each.survival(edges + cell / 2) for each in self.lengths], axis=1)
        moves = (self.transitions + 1e-9) * is_timed  # A state that was never left may lead anywhere.
        moves /= moves.sum(axis=1, keepdims=True)
        by_cell = _renewed(np.interp(edges, *rest), lasting, moves, self.current)
        staying = np.interp(ahead, *rest)
        later = np.stack([np.interp(ahead, edges, each) for each in by_cell.T], axis=1)
        later += 1e-12 * is_timed
        return staying, later * ((1 - staying) / later.sum(axis=1))[:, None]


def _renewed(staying: Floats, lasting: Floats, moves: Floats, current: int) -> Floats:
    """By cell and state, the chance of being in a visit that has yet to begin."""
    ending = -np.diff(lasting, axis=0, prepend=1)
    ending[min(1, len(ending) - 1)] += ending[0]  # A visit lasts at least one cell.
    lasting = np.vstack([np.ones(len(moves)), lasting[1:]])
    entries, found = np.zeros_like(lasting), np.zeros_like(lasting)
    for cell in range(1, len(staying)):
        exits = (entries[:cell] * ending[cell:0:-1]).sum(axis=0)
        exits[current] += staying[cell - 1] - staying[cell]
        entries[cell] = exits @ moves
        found[cell] = (entries[: cell + 1] * lasting[cell::-1]).sum(axis=0)
    return found
