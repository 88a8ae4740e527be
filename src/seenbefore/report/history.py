"""Every scale's visits in bounded memory, since any of them may be the one shown in the end."""

import copy
from collections import Counter
from typing import NamedTuple

import numpy as np

from seenbefore.events import change_log
from seenbefore.events.change_log import ChangeLog, Identities
from seenbefore.events.visits import Path, Wholes
from seenbefore.kernel.simd.memory import Records


class Hindsight(NamedTuple):
    stripes: Path
    is_thinned: bool
    rows: Counter[int]
    follows: Counter[tuple[int, int]]
    """How often each pair of regimes came one after the other."""
    is_pruned: bool
    """Whether the rarest regimes or pairs have been dropped from the tallies."""
    timescale: int | None


class _Tally(NamedTuple):
    keys: Wholes
    """A row of serials for each count."""
    counts: Wholes

    def plus(self, keys: Wholes, counts: Wholes, steps: Records) -> "_Tally":
        """With more counts, and after the merges among these steps."""
        keys, counts = change_log.merged(np.vstack([self.keys, keys]), steps), np.append(self.counts, counts)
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
        self.forgettings = change_log.gathered([])
        self.is_thinned = self.is_pruned = False
        self._end = start

    def extend(self, steps: Records, end: int, most: int) -> None:
        starts, regimes = self.stripes
        latest = change_log.path_of(starts[-1], regimes[-1], steps).joined()
        # The open visit is counted afresh, as a change confirmed since may have begun inside it.
        durations = np.append(starts[-1] - self._end, latest.durations(end))
        rows = self.rows.plus(np.append(regimes[-1], latest.regimes)[:, None], durations, steps)
        pairs = np.column_stack([latest.regimes[:-1], latest.regimes[1:]])
        follows = self.follows.plus(pairs, np.ones(len(pairs), int), steps)
        self.rows = rows.only(rows.counts > 0)
        self.follows = follows.only(follows.keys[:, 0] != follows.keys[:, 1])
        serials = change_log.merged(np.append(regimes[:-1], latest.regimes), steps)
        self.stripes, self._end = Path(np.append(starts[:-1], latest.starts), serials).joined(), end
        self._bound(most)
        forgotten = change_log.gathered([self.forgettings, change_log.forgettings(steps)])
        in_use = np.concatenate([self.stripes.regimes, self.rows.keys.ravel(), self.follows.keys.ravel()])
        self.forgettings = forgotten[np.isin(forgotten["regime"], in_use)]

    def _bound(self, most: int) -> None:
        starts, regimes = self.stripes
        if len(starts) > most:
            closed = Path(starts[:-1], regimes[:-1]).thinned(starts[-1], most // 2)
            self.stripes = Path(np.append(closed.starts, starts[-1]), np.append(closed.regimes, regimes[-1]))
            self.is_thinned = True
        if max(len(self.rows.counts), len(self.follows.counts)) > most:
            self.rows, self.follows = (one.largest(most // 2) for one in (self.rows, self.follows))
            self.is_pruned = True


class History:
    """What `Run.hindsight` would say of all the runs so far."""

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
        scale.extend(change_log.at_scale(change_log.gathered(self._pending), shown), self.end, self._most)
        identities.rewind(scale.forgettings)
        rows, follows = (
            sorted(zip(identities.of(tally.keys).tolist(), tally.counts.tolist(), strict=True))
            for tally in (scale.rows, scale.follows)
        )
        return Hindsight(
            Path(scale.stripes.starts, identities.of(scale.stripes.regimes)).joined(),
            scale.is_thinned,
            Counter({id: count for (id,), count in rows}),
            Counter({(before, after): count for (before, after), count in follows}),
            scale.is_pruned,
            self._latest.timescale,
        )

    def _settle(self) -> None:
        steps, self._pending, self._pending_steps = change_log.gathered(self._pending), [], 0
        for index, scale in enumerate(self._scales):
            scale.extend(change_log.at_scale(steps, index), self.end, self._most)
