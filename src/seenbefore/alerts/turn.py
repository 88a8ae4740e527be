"""One run's turn through a stream's alerts, as steps in the order of their rows.

Each step is a row and what to do there. Nothing changes until that is done, so the steps of several streams
that share their patterns can be taken in the order in which their rows came.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from seenbefore._utils.defaults import ALERT_WARM_UP_ROWS
from seenbefore.alerts import reasons
from seenbefore.alerts.incidents import CALM_ROWS, Open
from seenbefore.alerts.memory import MOST_CLOSED, Memory
from seenbefore.alerts.odd_rows import OddRows, with_words
from seenbefore.alerts.patterns import Pattern, Patterns
from seenbefore.alerts.periods import Moment, Period, first_warm_row, seconds_of
from seenbefore.alerts.reasons import DEPARTURES, DRIFT, NEW_REGIME, SPIKE
from seenbefore.alerts.records import Alert, Incident
from seenbefore.events.events import Event, Move
from seenbefore.events.explanations import Explanation
from seenbefore.events.protocols import RunLike
from seenbefore.kernel.anomaly.score import EXPLAINED

Step: TypeAlias = tuple[int, Callable[[], None]]
# An incident breaks the quiet period if it scores this many times all since the alert, or if it is the first
# to stay away for this many rows.
_HIGHER, _LASTING_ROWS = 1.5, 3
_ROUTINE_THRESHOLDS = 2.0  # A routine pattern alerts only at this many times the threshold.


class Policy(NamedTuple):
    on: tuple[str, ...] | None
    threshold: float
    quiet: Period
    warm_up: Period | None
    """None is "auto"."""

    def wants(self, reason: str) -> bool:
        return reason in (self.on or reasons.DEFAULT)


class Turn:
    def __init__(self, run: RunLike, policy: Policy, memory: Memory, patterns: Patterns) -> None:
        self.alerts: list[Alert] = []
        self.closed: list[Incident] = []
        self._run, self._policy, self._memory, self._patterns = run, policy, memory, patterns
        self._end, warm_up = run.first_row + len(run), policy.warm_up
        self._seconds = seconds_of(run, are_needed=policy.quiet.is_time or bool(warm_up and warm_up.is_time))
        self._warm_from = 0 if memory.is_warm else first_warm_row(run, self._seconds, warm_up)
        if warm_up is None or warm_up.is_time:
            memory.is_warm = self._warm_from < self._end and run.origin is not None
        self._warm_rows = ALERT_WARM_UP_ROWS if warm_up is None or warm_up.is_time else int(warm_up.length)
        for place in range(memory.width or len(run.channels), len(run.channels)):
            memory.joined[run.channels[place]] = run.first_row + int(np.isnan(run.values[:, place]).argmin())
        memory.width = len(run.channels)
        del memory.closed[:-MOST_CLOSED]
        memory.follow_new_normal(run, run.first_row)

    def taken(self) -> Self:
        for _, take in self.steps():
            take()
        return self

    def steps(self) -> Iterator[Step]:
        run, memory, threshold = self._run, self._memory, self._policy.threshold
        sources = []
        if (
            memory.departure
            or threshold < EXPLAINED
            or (len(run.notes) and run.notes["score"].max() >= threshold)
        ):
            sources.append(self._departures(OddRows(run, threshold)))
        memory.onsets.begin(run)
        if memory.faults or run.faults:
            sources.append(iter(sorted(self._faults(), key=itemgetter(0))))
        memory.onsets.follow(run, self._end)
        if run.events:
            sources.append((event.detected, partial(self._note_event, event)) for event in run.events)
        if self._policy.wants(DRIFT) and (drifts := memory.wear.add(run)):
            warm = groupby((one for one in drifts if one.row >= self._warm_from), itemgetter(0))
            sources.append(
                iter(
                    [
                        (row, partial(self._raise, DRIFT, row, tuple(map(itemgetter(1), some))))
                        for row, some in warm
                    ]
                )
            )
        return heapq.merge(*sources, key=itemgetter(0)) if sources else iter(())

    def _departures(self, odd: OddRows) -> Iterator[Step]:
        memory, rows, index = self._memory, odd.rows, 0
        joined = np.array([memory.joined.get(name, -math.inf) for name in self._run.channels])
        is_warm = (rows >= self._warm_from) & (rows >= joined[odd.culprits] + self._warm_rows)
        openers = np.flatnonzero(is_warm & (odd.scores.max(axis=1) >= self._policy.threshold))
        ends = np.append(np.flatnonzero(np.diff(rows) > CALM_ROWS) + 1, len(rows))
        while True:
            if (current := memory.departure) is None:
                if (place := openers.searchsorted(index)) == len(openers):
                    return
                index = int(openers[place])
                span = slice(index, index + 1)
            elif index < len(rows) and 0 < rows[index] - current.last_odd <= CALM_ROWS:
                end = int(ends[ends.searchsorted(index, "right")])
                span = slice(index, min(end, index + current.next_look - current.odd_rows))
            else:
                row = max(current.last_odd + CALM_ROWS, self._run.first_row)
                if current.last_odd >= self._end:  # These are the rows of another tracker.
                    row = self._run.first_row
                if row >= self._end:
                    return current.note_end_time(self._run)
                yield row, partial(self._close, current, row)
                continue
            index = span.stop
            yield int(rows[index - 1]), partial(self._follow, odd, span)

    def _begin(self, row: int) -> Open:
        return Open(Incident(SPIKE, row, row + 1, self._run.time_of(row), None, 0.0, row, (), -1))

    def _match(self, current: Open, is_over: bool = False) -> Pattern:
        pattern, is_new = self._patterns.match(current.signature, current.founded, is_over)
        current.founded, seen = pattern.id if is_new else None, current.signature
        # At its first rows an incident may be too small to match the pattern that it will grow into.
        covering = [pattern] if pattern.is_kept else self._patterns.values()
        covering = [one for one in covering if (one.is_muted or one.is_routine) and one.covers(seen)]
        # A stream that keeps a schedule expects its routine already.
        is_slight = (
            current.incident.peak < _ROUTINE_THRESHOLDS * self._policy.threshold and not current.is_scheduled
        )
        current.incident = current.incident._replace(
            pattern=pattern.id,
            name=pattern.name,
            seen_before=pattern.count,
            last_seen_time=pattern.last_time,
            is_muted=any(one.is_muted for one in covering),
            is_routine=is_slight and any(one.is_routine for one in covering),
        )
        return pattern

    def _follow(self, odd: OddRows, span: slice) -> None:
        memory, policy, row = self._memory, self._policy, int(odd.rows[span.stop - 1])
        current = memory.departure = memory.departure or self._begin(row)
        current.add(odd, span, self._run)
        if current.odd_rows < current.next_look:
            return
        self._match(current)
        scores, incident = current.look(), current.incident
        due = [
            at
            for at, reason in enumerate(DEPARTURES)
            if scores[at] >= policy.threshold and policy.wants(reason)
        ]
        if current.has_alerted or not due or not incident.needs_attention:
            return
        has_lasted = current.away_rows >= _LASTING_ROWS and not memory.has_lasted
        if self._is_due(SPIKE, row, is_worse=has_lasted or incident.peak >= _HIGHER * memory.peak):
            current.has_alerted, memory.peak, memory.has_lasted = True, 0.0, False
            moves = (
                odd.moves(span.stop - 1, due[0])
                if odd.is_away[span.stop - 1] or row == incident.start
                else ()
            )
            self._raise(DEPARTURES[due[0]], row, moves or incident.channels, incident)

    def _close(self, current: Open, row: int) -> None:
        memory, run = self._memory, self._run
        current.note_end_time(run)
        current.rank_channels()
        pattern = self._match(current, is_over=True)
        self._patterns.learn(pattern, current.signature, current.incident.start_time)
        incident = current.incident._replace(is_new_normal=current.has_stayed(run, row))
        memory.closed.append(incident)
        self.closed.append(incident)
        if incident.is_new_normal:
            memory.rows_back = 0
            memory.follow_new_normal(run, row)
        if current.is_fault:
            memory.faults = [one for one in memory.faults if one is not current]
        else:
            memory.departure, memory.peak = None, max(memory.peak, incident.peak)
            memory.has_lasted |= current.away_rows >= _LASTING_ROWS

    def _faults(self) -> Iterator[Step]:
        """Channels that fail at one row share an incident, which ends when all are back."""
        run, onsets, key = self._run, self._memory.onsets, attrgetter("row", "kind")
        waiting = [(current, run.first_row) for current in self._memory.faults]
        found = sorted((one for one in run.faults if one.row >= self._warm_from), key=key)
        for (row, reason), group in groupby(found, key):
            together = list(group)
            moves = tuple(with_words(_move(one), run) for one in together)
            start = min(onsets.first_row(run, one) for one in together)
            time = onsets.times.get(start)
            current = Open(Incident(reason, start, row + 1, time, None, math.nan, row, moves, -1))
            current.latest = {move.channel: move.after for move in moves}
            waiting.append((current, row))
            yield row, partial(self._open_fault, current)
        for current, first in waiting:
            if (back := current.repair_row(run, first)) is not None:
                yield back, partial(self._close_fault, current, back)

    def _open_fault(self, current: Open) -> None:
        self._memory.faults.append(current)
        self._match(current)
        incident = current.incident
        if self._policy.wants(incident.reason) and incident.needs_attention:
            self._raise(incident.reason, incident.peak_row, incident.channels, incident)

    def _close_fault(self, current: Open, row: int) -> None:
        current.incident = current.incident._replace(end=max(row, current.end))
        self._close(current, row)

    def _note_event(self, event: Event) -> None:
        memory, policy, row = self._memory, self._policy, event.detected
        is_wanted = policy.on is not None or reasons.is_surprising(event, memory.last_new)
        memory.last_new = row if event.kind == "new" else memory.last_new
        for reason in filter(
            policy.wants, reasons.of_event(event) if is_wanted and row >= self._warm_from else ()
        ):
            if reason == NEW_REGIME and self._is_part_of_incident(event):
                continue
            # A new regime tends to begin with a spike, so they share a quiet period.
            if self._is_due(SPIKE if reason == NEW_REGIME else reason, row):
                if reason == NEW_REGIME:
                    memory.peak, memory.has_lasted = policy.threshold, True
                self._raise(reason, row, reasons.moves_of_change(event, self._run), event=event)

    def _is_part_of_incident(self, event: Event) -> bool:
        """Such an incident has alerted already, or was meant not to."""
        memory = self._memory
        if not any(map(self._policy.wants, DEPARTURES)):
            return False
        recent = (one for one in memory.closed[-3:] if one.reason in DEPARTURES)
        reach = CALM_ROWS + (event.timescale or 0)
        return bool(memory.departure) or any(event.start <= (one.end or 0) + reach for one in recent)

    def _is_due(self, kind: str, row: int, is_worse: bool = False) -> bool:
        seconds, last = float(self._seconds[row - self._run.first_row]), self._memory.last.get(kind)
        now = Moment(row, None if math.isnan(seconds) else seconds)
        if is_due := is_worse or last is None or not self._policy.quiet.spans(last, now):
            self._memory.last[kind] = now
        return is_due

    def _raise(
        self,
        reason: str,
        row: int,
        moves: tuple[Move, ...],
        incident: Incident | None = None,
        event: Event | None = None,
    ) -> None:
        run, index = self._run, row - self._run.first_row
        regime = run.regime.item(index) if event is None else event.regime
        # Tuples that hold the one NaN are equal, as those with two different ones are not.
        anomaly = math.nan if math.isnan(run.anomaly[index]) else float(run.anomaly[index])
        time = None if run.times is None else run.time_of(row)
        alert = Alert(reason, row, time, regime, run.names.get(regime), anomaly, moves)
        alert.incident = incident and incident._replace(end=None, end_time=None)
        self.alerts.append(alert)


def _move(found: Explanation) -> Move:
    if found.kind == "missing":
        return Move(found.channel, found.value, math.nan, math.nan)
    return Move(found.channel, found.expected, found.value, found.size)
