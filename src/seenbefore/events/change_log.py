"""What happened at every scale during a run. Hindsight is the part that belongs to the last one shown.

A scale numbers its own regimes by serials, and they have ids only while it is shown. A fine scale can take
a step every few rows, so steps stay in arrays.
"""

import copy
import math
from collections import Counter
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

    @classmethod
    def of_labels(cls, labels: Wholes, start: int, timescale: int | None) -> "ChangeLog":
        """That of one scale which gave the rows from `start` on these ids."""
        turns = np.flatnonzero(np.diff(labels)) + 1
        steps = np.zeros(len(turns), STEP)
        steps["kind"], steps["regime"], steps["start"] = RETURN, labels[turns], start + turns
        return cls(labels[:1].tolist(), [steps], 0, {id: id for id in range(labels.max() + 1)}, timescale)

    def hindsight(self, start: int) -> Path:
        """The visits of a run that began at row `start`."""
        return self.path(start, self.shown, Identities(self.ids)).joined()

    def path(self, start: int, scale: int, identities: "Identities") -> Path:
        """One scale's changes under their final ids. `identities` has been through every later run."""
        steps = gathered(self.steps)
        steps = steps[steps["scale"] == scale]
        starts, serials = _path_of(start, self.openings[scale], steps)
        identities.rewind(steps)
        ids = identities.of(serials)
        identities.release(steps)
        return Path(starts, ids)


def gathered(pieces: Sequence[Records]) -> Records:
    # NumPy would compare every piece's fields by name.
    return (
        np.frombuffer(b"".join(piece.tobytes() for piece in pieces), pieces[0].dtype) if pieces else _NO_STEPS
    )


def _path_of(start: int, opening: int, steps: Records) -> Path:
    """The visit that was under way at row `start`, and those that one scale's steps began, by serial."""
    found = steps[(steps["kind"] == NEW) | (steps["kind"] == RETURN)]
    return Path(np.append(start, found["start"]), np.append(opening, found["regime"]))


def _merged(serials: Wholes, steps: Records) -> Wholes:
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


class Hindsight(NamedTuple):
    stripes: Path
    exact_from: int
    """Before this row the stripes are a sample."""
    rows: Counter[int]
    follows: Counter[tuple[int, int]]
    """How often each pair of regimes came one after the other."""
    is_pruned: bool
    """Whether the rarest regimes or pairs have been dropped from the tallies."""
    timescale: int | None

    def within(self, most: int) -> "Hindsight":
        if len(self.stripes.starts) <= most:
            return self
        stripes, exact_from = self.stripes.thinned(most)
        return self._replace(stripes=stripes, exact_from=max(self.exact_from, exact_from))


class _Tally(NamedTuple):
    keys: Wholes
    """A row of serials for each count."""
    counts: Wholes

    def plus(self, keys: Wholes, counts: Wholes, steps: Records) -> "_Tally":
        """With more counts, and after the merges among these steps."""
        keys, counts = _merged(np.vstack([self.keys, keys]), steps), np.append(self.counts, counts)
        order = np.lexsort(keys.T)
        firsts = np.flatnonzero(np.diff(keys[order], axis=0, prepend=-1).any(axis=1))
        return _Tally(keys[order][firsts], np.add.reduceat(counts[order], firsts))

    def only(self, chosen: np.ndarray) -> "_Tally":
        return _Tally(self.keys[chosen], self.counts[chosen])

    def largest(self, most: int) -> "_Tally":
        return self.only(np.argsort(-self.counts, kind="stable")[:most])


class _Scale:
    """One scale's visits, by serial."""

    def __init__(self, start: int, opening: int) -> None:
        self.stripes = Path(np.array([start]), np.array([opening]))
        self.rows, self.follows = (_Tally(np.empty((0, width), int), np.empty(0, int)) for width in (1, 2))
        self.forgettings = _NO_STEPS
        self.exact_from, self.is_pruned = start, False
        self._end = start

    def extend(self, steps: Records, scale: int, end: int, most: int) -> None:
        steps, (starts, regimes) = steps[steps["scale"] == scale], self.stripes
        latest = _path_of(starts[-1], regimes[-1], steps).joined()
        # The open visit is counted afresh, as a change confirmed since may have begun inside it.
        durations = np.append(starts[-1] - self._end, latest.durations(end))
        rows = self.rows.plus(np.append(regimes[-1], latest.regimes)[:, None], durations, steps)
        pairs = np.column_stack([latest.regimes[:-1], latest.regimes[1:]])
        follows = self.follows.plus(pairs, np.ones(len(pairs), int), steps)
        self.rows = rows.only(rows.counts > 0)
        self.follows = follows.only(follows.keys[:, 0] != follows.keys[:, 1])
        serials = _merged(np.append(regimes[:-1], latest.regimes), steps)
        self.stripes, self._end = Path(np.append(starts[:-1], latest.starts), serials).joined(), end
        self._bound(most)
        forgotten = gathered([self.forgettings, steps[steps["kind"] == FORGET]])
        in_use = np.concatenate([self.stripes.regimes, self.rows.keys.ravel(), self.follows.keys.ravel()])
        self.forgettings = forgotten[np.isin(forgotten["regime"], in_use)]

    def _bound(self, most: int) -> None:
        if len(self.stripes.starts) > most:
            self.stripes, self.exact_from = self.stripes.thinned(most // 2)
        if max(len(self.rows.counts), len(self.follows.counts)) > most:
            self.rows, self.follows = (one.largest(most // 2) for one in (self.rows, self.follows))
            self.is_pruned = True


class History:
    """What `Run.hindsight` would say of all the runs so far, in bounded memory.

    Every scale is kept, since any of them may be the one shown in the end.
    """

    def __init__(self, start: int, first: ChangeLog, most: int) -> None:
        """`most` bounds each scale's stripes and tallies, and the steps that wait to be counted."""
        self.end, self._latest, self._most = start, first, most
        self._scales = [_Scale(start, opening) for opening in first.openings]
        self._pending: list[Records] = []
        self._pending_steps = 0

    def add(self, latest: ChangeLog, end: int) -> None:
        self.end, self._latest = end, latest._replace(steps=())
        self._pending += latest.steps
        self._pending_steps += sum(map(len, latest.steps))
        if self._pending_steps > self._most:
            self._settle()

    def shrink(self, most: int) -> None:
        self._most = most
        if self._pending_steps > most or any(len(scale.stripes.starts) > most for scale in self._scales):
            self._settle()

    def hindsight(self) -> Hindsight:
        # On a copy, so that the other scales need not be brought up to date.
        shown, identities = self._latest.shown, Identities(self._latest.ids)
        scale = copy.copy(self._scales[shown])
        scale.extend(gathered(self._pending), shown, self.end, self._most)
        identities.rewind(scale.forgettings)
        rows, follows = (
            sorted(zip(identities.of(tally.keys).tolist(), tally.counts.tolist(), strict=True))
            for tally in (scale.rows, scale.follows)
        )
        return Hindsight(
            Path(scale.stripes.starts, identities.of(scale.stripes.regimes)).joined(),
            scale.exact_from,
            Counter({id: count for (id,), count in rows}),
            Counter({(before, after): count for (before, after), count in follows}),
            scale.is_pruned,
            self._latest.timescale,
        )

    def _settle(self) -> None:
        steps, self._pending, self._pending_steps = gathered(self._pending), [], 0
        for index, scale in enumerate(self._scales):
            scale.extend(steps, index, self.end, self._most)
