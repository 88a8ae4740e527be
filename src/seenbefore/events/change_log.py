"""What happened at every scale during a run. Hindsight is the part that belongs to the last one shown.

A scale numbers its own regimes by serials, and they have ids only while it is shown. A fine scale can take
a step every few rows, so steps stay in arrays.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from seenbefore.events.visits import Path, Wholes
from seenbefore.kernel.labels.records import STEP
from seenbefore.kernel.labels.visit_statistics import FORGET, MERGE, NEW, RETURN
from seenbefore.kernel.simd.memory import Records

_NO_STEPS: Records = np.empty(0, STEP)


class ChangeLog(NamedTuple):
    openings: Sequence[int]
    """The serial of the regime that each scale was in before the run."""
    steps: Sequence[Records]
    """In order, and in the pieces in which they were collected."""
    shown: int
    """The scale that was shown at the end."""
    ids: Mapping[int, int]
    """The id of each regime that it then held, by serial."""
    timescale: int | None
    """The rows in one of its blocks."""

    def hindsight(self, start: int) -> Path:
        """The visits of a run that began at row `start`."""
        return self.path(start, self.shown, Identities(self.ids)).joined()

    def path(self, start: int, scale: int, identities: "Identities") -> Path:
        """One scale's changes under their final ids. `identities` has been through every later run."""
        steps = at_scale(gathered(self.steps), scale)
        identities.rewind(steps)
        starts, serials = path_of(start, self.openings[scale], steps)
        ids = identities.of(serials)
        identities.release(steps)
        return Path(starts, ids)


def gathered(pieces: Sequence[Records]) -> Records:
    # NumPy would compare every piece's fields by name.
    return (
        np.frombuffer(b"".join(piece.tobytes() for piece in pieces), pieces[0].dtype) if pieces else _NO_STEPS
    )


def at_scale(steps: Records, scale: int) -> Records:
    return steps[steps["scale"] == scale]


def changes(steps: Records) -> Records:
    return steps[(steps["kind"] == NEW) | (steps["kind"] == RETURN)]


def forgettings(steps: Records) -> Records:
    return steps[steps["kind"] == FORGET]


def path_of(start: int, opening: int, steps: Records) -> Path:
    """The visit that was under way at row `start`, and those that one scale's steps began, by serial."""
    found = changes(steps)
    return Path(np.append(start, found["start"]), np.append(opening, found["regime"]))


def merged(serials: Wholes, steps: Records) -> Wholes:
    """The serials that stand for these after one scale's steps."""
    survivors: dict[int, int] = {}
    for kept, retired in steps[steps["kind"] == MERGE][["regime", "other"]][::-1].tolist():
        survivors[retired] = survivors.get(kept, kept)
    return _replaced(serials, survivors, serials)


def _replaced(values: Wholes, table: Mapping[int, int], otherwise: Wholes) -> Wholes:
    if not table:
        return otherwise
    old, new = np.array(sorted(table.items())).T
    places = old.searchsorted(values).clip(max=len(old) - 1)
    return np.where(old[places] == values, new[places], otherwise)


class Identities:
    """The id that each of one scale's regimes has in the end. It is given the steps from the last run back.

    A regime that was forgotten without one gets a negative id, which no other has.
    """

    def __init__(self, held: Mapping[int, int]) -> None:
        self._ids = dict(held)
        self._lowest = min(held.values(), default=math.inf)

    def rewind(self, steps: Records) -> None:
        endings = steps[(steps["kind"] == MERGE) | (steps["kind"] == FORGET)]
        for kind, serial, other in endings[["kind", "regime", "other"]][::-1].tolist():
            if kind == MERGE:
                self._ids[other] = self._ids.get(serial, -2 - serial)
            # Every scale begins with the lowest id, so one that forgot it unshown can be handed it again.
            elif other != self._lowest:
                self._ids[serial], self._lowest = other, min(other, self._lowest)

    def of(self, serials: Wholes) -> Wholes:
        return _replaced(serials, self._ids, -2 - serials)

    def release(self, steps: Records) -> None:
        """Let go of the regimes that these steps founded, as no earlier step can name them."""
        for serial in steps["regime"][steps["kind"] == NEW].tolist():
            self._ids.pop(serial, None)
