"""A stream's changes as they are known in hindsight. The page, the plot and the terminal all tell these."""

import copy
import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from seenbefore._utils.wording import lasting, word
from seenbefore.events.change_log import ChangeLog, Hindsight, History, gathered
from seenbefore.events.descriptions import ChangeMoments, ShapeFeature, contrasts
from seenbefore.events.events import Event
from seenbefore.events.protocols import RunLike
from seenbefore.regimes import Regime

_MOST_DESCRIBED, _MOST_LINKED = 3, 16
_TIMED_UNSHOWN = 8  # The latest changes whose times are kept, at each scale that is not shown.


class Mark(NamedTuple):
    """A change between two visits of the shading, a gap, or one of those visits that became overdue."""

    row: int
    kind: str
    regime: int
    previous: int | None = None
    words: str = ""


class Story:
    def __init__(self, run: RunLike, most_stripes: int, most_marks: int, most_timed: int = 0) -> None:
        self.start, self.most_timed, self.gaps = run.first_row, most_timed or most_marks, 0
        self.history = History(run.first_row, run.change_log, most_stripes)
        self.channels, self.words = run.channels, dict[str, tuple[str, ...]]()
        self._events = deque[Event](maxlen=most_marks)
        self._times: dict[int, dict[int, Any]] = {}
        """By scale, the times of its latest changes, by row."""

    def add(self, run: RunLike) -> None:
        self.history.add(run.change_log, run.first_row + len(run))
        self.channels = max(self.channels, run.channels, key=len)
        self.words |= run.words
        found = [event for event in run.events if event.kind in ("gap", "overdue")]
        self._events += found
        self.gaps += sum(event.kind == "gap" for event in found)
        if run.times is None or not run.change_log.steps:
            return
        steps = gathered(run.change_log.steps)
        for scale in set(steps["scale"].tolist()):
            most = 2 * (self.most_timed if scale == run.change_log.shown else _TIMED_UNSHOWN)
            rows, times = steps["start"][steps["scale"] == scale][-most:], self._times.get(scale, {})
            times |= {row: run.time_of(row) for row in rows.tolist() if row not in times}
            self._times[scale] = dict(sorted(times.items())[-most:]) if len(times) > 2 * most else times

    def shrink(self, most_stripes: int, most_marks: int) -> None:
        self.history.shrink(most_stripes)
        self.most_timed, self._events = most_marks, deque(self._events, most_marks)
        self._times = {at: dict(sorted(own.items())[-most_marks:]) for at, own in self._times.items()}

    def relabelled(self, change_log: ChangeLog, most_stripes: int) -> Self:
        twin = copy.copy(self)
        twin.history = History(self.start, change_log, most_stripes)
        twin.history.add(change_log, self.history.end)
        return twin

    @property
    def times(self) -> dict[int, Any]:
        """The time that was given for a mark's row, where it has been kept."""
        found = {row: time for times in self._times.values() for row, time in times.items()}
        for event in self._events:
            found |= {event.start: event.start_time, event.detected: event.detected_time}
        return {row: time for row, time in found.items() if time is not None and row >= self.start}

    def marks(self, hindsight: Hindsight, regimes: Mapping[int, Regime], most: int) -> tuple[list[Mark], int]:
        """The latest, in order, and how many there are. Returns cannot crowd out the other kinds."""
        (starts, ids), others = hindsight.stripes, self._others(hindsight)
        count = hindsight.follows.total() + self.gaps + sum(mark.kind == "overdue" for mark in others)
        firsts = np.unique(ids, return_index=True)[1]
        # The tracker may have met a regime before this story began.
        news = {at for at in firsts.tolist() if at and not self._is_older(regimes.get(ids[at]), hindsight)}
        returns = [at for at in range(max(len(ids) - most, 1), len(ids)) if at not in news]

        def change(at: int, kind: str) -> Mark:
            return Mark(int(starts[at]), kind, int(ids[at]), int(ids[at - 1]))

        rare = sorted([*others, *(change(at, "new") for at in news)])
        common = [change(at, "return") for at in returns if starts[at] > hindsight.exact_from]
        rare = rare[-max(most // 2, most - len(common)) :]
        return sorted(rare + common[max(len(rare) + len(common) - most, 0) :]), count

    def _is_older(self, regime: Regime | None, hindsight: Hindsight) -> bool:
        if regime is None or not self.start:
            return False
        return regime.visits > sum(count for (_, id), count in hindsight.follows.items() if id == regime.id)

    def _others(self, hindsight: Hindsight) -> list[Mark]:
        found, stripes = [], hindsight.stripes
        for event in self._events:
            row = max(event.start if event.kind == "gap" else event.detected, self.start)
            visit = int(stripes.starts.searchsorted(row, "right")) - 1
            regime = int(stripes.regimes[visit])
            is_shaded = regime == event.regime and stripes.starts[visit] == max(event.start, self.start)
            if event.kind == "gap" or is_shaded:
                found.append(Mark(row, event.kind, regime, words=_in_words(event)))
        return found

    def difference(self, before: Regime | None, after: Regime | None) -> list[tuple[int, str]]:
        """The channels that tell two regimes apart, with words from the figures on their cards."""
        if before is None or after is None:
            return []
        figures = np.column_stack([before.mean, after.mean, before.spread, after.spread]).tolist()
        moments, found = [ChangeMoments(*own) for own in figures[: len(self.channels)]], []
        sides = [_shape_features(one)[: len(moments)] for one in (before, after)]
        for channel, words in contrasts(self.channels, moments, sides, max(min(before.rows, after.rows), 1)):
            if words and (vocabulary := self.words.get(self.channels[channel])):
                was, now = (word(vocabulary, *moments[channel][side::2]) for side in range(2))
                words = "another pattern of words" if was == now else f"{was} to {now}"
            found += [(channel, words)] * bool(words)
        return found[:_MOST_DESCRIBED]


def _shape_features(regime: Regime) -> Sequence[ShapeFeature]:
    with np.errstate(all="ignore"):
        correlations = np.nan_to_num(regime.covariance / np.outer(regime.spread, regime.spread)).clip(-1, 1)
    concordances, found = np.arcsin(correlations) / (math.pi / 2), []
    figures = np.column_stack([regime.period, regime.rising, regime.roughness]).tolist()
    for at, (period, rising, roughness) in enumerate(figures):
        links = dict(enumerate(concordances[at, :at].tolist())) if len(figures) <= _MOST_LINKED else {}
        found.append(ShapeFeature(period, rising, roughness, math.isnan(period) and rising == rising, links))
    return found


def _in_words(event: Event) -> str:
    if event.elapsed is None:
        return event.description
    elapsed, usual = (lasting(one or 0.0, in_words=True) for one in (event.elapsed, event.usual_time))
    return f"no values for {elapsed}" if event.kind == "gap" else f"{elapsed} so far, usually {usual}"
