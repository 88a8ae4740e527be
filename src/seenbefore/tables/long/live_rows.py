"""A live feed's readings to wide rows, each given as soon as no more can be expected for it."""

import math
from bisect import bisect_left, bisect_right
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Sized
from typing import Any, NamedTuple

_MOST_PATIENCE = 5  # Polls.
_MOST_HELD_ROWS = 1000  # For each key. Only a clock that stands still holds so many.
REMEMBERED_CELLS = 50_000


class Row(NamedTuple):
    given: list[Any]
    """Its time and keys."""
    cells: dict[str, Any]
    lines: dict[str, int]


class _Held:
    """One key's rows that wait for more tags, in order of time."""

    def __init__(self, patience: int) -> None:
        self.moments: list[float] = []
        self.rows: list[Row] = []
        self.polls: defaultdict[str, list[float]] = defaultdict(list)
        """Each tag's latest moments in this pass of the clock."""
        self.released = -math.inf
        self.patience = patience
        """By how many polls a reading may be late, and still find its row."""


class RowAssembler:
    def __init__(self, tags: Sized, *, has_time: bool) -> None:
        """A row is whole once it has as many tags as `tags`, which may grow."""
        self._tags = tags
        self._first_key = int(has_time)
        self._held: defaultdict[tuple[Any, ...], _Held] = defaultdict(lambda: _Held(int(has_time)))
        self._given: OrderedDict[tuple[Any, ...], list[dict[str, Any]]] = OrderedDict()
        self._ready: list[Row] = []

    def take(self, readings: Iterable[tuple[Any, ...]], *, are_last: bool = False) -> list[Row]:
        """The rows that these readings finish."""
        for tag, moment, line, cell, *given in readings:
            held = self._held[key := tuple(given[self._first_key :])]
            polls, moments, rows = held.polls[tag], held.moments, held.rows
            if polls and moment < polls[-1]:  # The clock has gone back, which ends its pass for every tag.
                self._release(key, len(rows))
                held.polls.clear()
                polls, held.released = held.polls[tag], -math.inf
            if not polls or moment > polls[-1]:
                polls.append(moment)
                del polls[: -1 - _MOST_PATIENCE]
                if moment <= held.released:
                    held.patience = min(held.patience + 1, _MOST_PATIENCE)
            place = bisect_left(moments, moment)
            end = bisect_right(moments, moment, place)
            while place < end and tag in rows[place].cells:
                place += 1
            if place == end:
                moments.insert(place, moment)
                rows.insert(place, Row(given, {}, {}))
            row = rows[place]
            row.cells[tag], row.lines[tag] = cell, line
            if len(row.cells) == len(self._tags):
                self._release(key, place + 1)
            elif len(polls) > held.patience and moments[0] < polls[-1 - held.patience]:
                self._release(key, bisect_left(moments, polls[-1 - held.patience]))
            elif len(rows) > _MOST_HELD_ROWS:
                self._release(key, 1)
        for key, held in self._held.items() if are_last else ():
            self._release(key, len(held.rows))
        ready, self._ready = self._ready, []
        return ready

    def remember(self, readings: Iterable[tuple[Any, ...]]) -> None:
        """Note readings that were widened elsewhere, in case they come again."""
        other = RowAssembler(self._tags, has_time=bool(self._first_key))
        other.take(readings, are_last=True)
        self._given = OrderedDict(sorted((self._given | other._given).items(), key=lambda item: item[0][0]))

    def _release(self, key: tuple[Any, ...], count: int) -> None:
        held = self._held[key]
        for moment, row in zip(held.moments[:count], held.rows, strict=False):
            held.released = max(held.released, moment)
            earlier = self._given.setdefault((moment, *key), [])
            cells = _less_copies(row.cells, earlier) if earlier else row.cells
            if cells:
                self._ready.append(row if cells is row.cells else row._replace(cells=cells))
                earlier.append(cells)
                del earlier[1:-_MOST_HELD_ROWS]
            while len(self._given) * len(self._tags) > REMEMBERED_CELLS:
                self._given.popitem(last=False)
        del held.moments[:count], held.rows[:count]


def _less_copies(cells: dict[str, Any], earlier: list[dict[str, Any]]) -> dict[str, Any]:
    """An overlap cut within a time gives part of a row again. A whole row is the tracker's to skip."""
    if cells.keys() == earlier[0].keys():
        return cells
    new = dict(cells.items() - {item for row in earlier for item in row.items()})
    return cells if any(new.keys() & row.keys() for row in earlier) else new
