"""The rows of many keys, checked once and then dealt out key by key."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from itertools import accumulate, pairwise, starmap
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore.io import alignment
from seenbefore.io.channels import Channels
from seenbefore.io.keys import Positions
from seenbefore.io.row_times import in_pieces
from seenbefore.io.rows import Rows
from seenbefore.io.times.history import RECENT_ROWS
from seenbefore.io.times.timeline import Timeline
from seenbefore.kernel.step import REGIME
from seenbefore.run import UNTRACKED
from seenbefore.state.memory import RESULTS, State
from seenbefore.tracker import times as admitting
from seenbefore.tracker.following import checked_levels
from seenbefore.tracker.tracker import Tracker

# A hand is the keys whose rows are gathered, tracked and put back together. Its cells should stay in cache.
_MOST_CELLS_A_HAND = 1 << 15
_LEAST_HANDS_A_THREAD = 8
# With fewer cells for each key the work is mostly Python's, and threads would only queue for its lock.
_LEAST_CELLS_FOR_THREADS = 100


class Played(NamedTuple):
    """What one key's rows gave."""

    results: Floats
    predictions: Mapping[str, Floats]
    kept: NDArray[np.bool_] | None
    """None if no row was skipped."""
    set_back: list[int]
    names: Mapping[int, str]


class Dealt(NamedTuple):
    """What the rows of all the keys gave, in the input's order."""

    results: Floats
    predictions: dict[str, Floats]
    kept: NDArray[np.bool_]
    set_back: list[int]
    positions: dict[str, Positions]
    names: dict[str, Mapping[int, str]]
    """Those of each key that has any."""


class Deal:
    """Making one checks all that concerns the rows alone, so that no tracker has to."""

    def __init__(
        self,
        rows: Rows,
        positions: dict[str, Positions],
        known: Channels,
        learn: bool,
        quantiles: ArrayLike | None,
    ) -> None:
        rows, self.channels = alignment.accepted(rows, known, learn)
        self.values, self._words = rows.values, rows.words
        self._stamps, self._positions, self._learn = rows.stamps, positions, learn
        if self._stamps is not None and self._stamps.extent != "unchecked" and positions:
            keys = np.arange(len(positions)).repeat([len(rows) for rows in positions.values()])
            self._stamps.require_order(learn, np.concatenate(list(positions.values())), keys)
        self.levels = checked_levels(quantiles)

    def require_sequel(self, trackers: Mapping[str, Tracker]) -> None:
        """Refuse what any key's tracker would, before one has changed."""
        if (stamps := self._stamps) is None or stamps.extent == "unchecked" or not self._learn:
            return
        for key, rows in self._positions.items():
            tracker = trackers.get(key)
            if len(rows) + (0 if tracker is None else tracker.rows) > RECENT_ROWS and len(rows) > 1:
                timeline = Timeline() if tracker is None else tracker.timeline.copy()
                try:
                    timeline.admit(stamps.at(rows, None), self.values[rows], True)
                except InputError as error:
                    raise InputError(f"key {key!r}: {error}") from None

    def opening_state(self, start: Tracker) -> State:
        """That in which a new key meets its first row."""
        start._options.require_times(self._stamps is not None)
        state = copy(start)._open(self.channels, has_seasons=False)
        return state if self._stamps is None else admitting.on_clock(state, self._stamps.reading)

    def play(self, track: Callable[[str, Rows], Played | None], threads: int) -> Dealt:
        """`track` is given each key and its rows, and may leave them untracked."""
        length = len(self.values)
        results = np.full((RESULTS, length), np.nan)
        results[REGIME] = UNTRACKED
        predictions = {name: np.full(length, np.nan) for name in self._predicted()}
        dealt = Dealt(results, predictions, np.ones(length, bool), [], dict(self._positions), {})

        def play_hand(hand: Sequence[str]) -> None:
            played = ((key, track(key, rows)) for key, rows in zip(hand, self._rows(hand), strict=True))
            _put_back({key: one for key, one in played if one is not None}, dealt)

        threads = threads if self.values.size >= _LEAST_CELLS_FOR_THREADS * len(self._positions) else 1
        if len(hands := self._hands(threads)) == 1 or threads == 1:
            list(map(play_hand, hands))
        else:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(play_hand, hands))
        return dealt

    def _predicted(self) -> tuple[str, ...]:
        """The names of the predictions, which are wanted even if no key has a tracker."""
        if self.levels is None:
            return ()
        from seenbefore.forecast import distribution

        channels = self.channels.tracked
        return tuple(
            distribution.named(np.empty((1 + len(self.levels), len(channels), 0)), channels, self.levels)
        )

    def _hands(self, threads: int) -> list[list[str]]:
        most = _MOST_CELLS_A_HAND // self.values.shape[1]
        if threads > 1:
            most = min(most, len(self.values) // (threads * _LEAST_HANDS_A_THREAD))
        hands: list[list[str]] = []
        room = 0
        for key, rows in self._positions.items():
            if len(rows) > room:
                hands.append([])
                room = most
            hands[-1].append(key)
            room -= len(rows)
        return hands

    def _rows(self, hand: Sequence[str]) -> Iterator[Rows]:
        positions = [self._positions[key] for key in hand]
        places, channels = np.concatenate(positions, dtype=np.intp), self.channels.tracked
        values = self.values.take(places, 0)
        spans = list(starmap(slice, pairwise(accumulate(map(len, positions), initial=0))))
        if self._stamps is None:
            yield from (Rows(values[span], channels, words=self._words) for span in spans)
            return
        stamps = self._stamps.at(places, None)._replace(extent="unchecked")
        for span, times in zip(spans, in_pieces(self._stamps.given, places, spans), strict=True):
            yield Rows(values[span], channels, times, stamps=stamps.at(span, times), words=self._words)


def _put_back(played: Mapping[str, Played], dealt: Dealt) -> None:
    for key, (_, _, kept, set_back, names) in played.items():
        if set_back:
            dealt.set_back.extend(dealt.positions[key][set_back].tolist())
        if kept is not None:
            dealt.kept[dealt.positions[key]], dealt.positions[key] = kept, dealt.positions[key][kept]
        if names:
            dealt.names[key] = names
    if not played:
        return
    places = np.concatenate([dealt.positions[key] for key in played], dtype=np.intp)
    results = np.concatenate([one.results for one in played.values()], axis=1)
    for column, found in zip(dealt.results, results, strict=True):
        column[places] = found
    for name, column in dealt.predictions.items():
        column[places] = np.concatenate([one.predictions[name] for one in played.values()])


def starting_from(template: Tracker | None, options: dict[str, Any]) -> Tracker:
    """The tracker that each new key begins as a copy of."""
    fresh = Tracker(**options)
    if template is None:
        return fresh
    if not isinstance(template, Tracker):
        raise InputError(f"a template must be a Tracker, not a {type(template).__name__}")
    for name in options:
        if (own := template.options[name]) != fresh.options[name]:
            raise InputError(f"the template has {name}={own!r}, not {options[name]!r}; leave {name} out")
    return template.as_template()


def checked_threads(threads: int | None) -> int:
    """By default, one for each core."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not (isinstance(threads, Integral) and threads >= 1):
        raise InputError(f"threads must be a whole number, 1 or more, not {threads!r}")
    return threads
