"""The few things in a run that are worth a person's attention."""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats, is_number
from seenbefore._utils.defaults import ALERT_QUIET, ALERT_THRESHOLD, ALERT_WARM_UP
from seenbefore._utils.errors import InputError
from seenbefore._utils.wording import number
from seenbefore.alerts import reasons
from seenbefore.alerts.memory import Memory, Moment, Period, checked_period
from seenbefore.alerts.reasons import NEW_REGIME, SPIKE, Baseline
from seenbefore.events.events import Event, Move
from seenbefore.events.explanations import Explanation
from seenbefore.io.row_times import plain
from seenbefore.kernel.anomaly.score import EXPLAINED
from seenbefore.run import Run
from seenbefore.state.envelope import refusing_damage

_FAULTS = ("missing", "stuck")


class Alert(NamedTuple):
    """A row that is worth a look, and why.

    Example:
        >>> import numpy as np, seenbefore as sb
        >>> watts = np.random.default_rng(0).normal(5, 1, 1000)
        >>> watts[900] = 120
        >>> run = sb.Tracker().update_many(watts, channels=["watts"])
        >>> (alert,) = sb.Alerts(threshold=5).update(run)
        >>> alert.reason, alert.row, alert.channels[0].channel, round(alert.channels[0].before)
        ('spike', 900, 'watts', 5)
    """

    reason: str
    row: int
    time: Any
    regime: int
    name: str | None
    anomaly: float
    channels: tuple[Move, ...]
    """What was expected (`before`) and what came (`after`). A spike or a change has every channel, the one
    that raised it first. `missing` and `stuck` have those at fault, and `overdue` and `gap` have none."""

    @property
    def description(self) -> str:
        """In a few words for a person."""
        if not self.channels:
            return self.reason
        if self.reason in _FAULTS:
            return f"{self.reason}: {', '.join(move.channel for move in self.channels)}"
        channel, expected, value, _ = self.channels[0]
        if words := self.channels[0].words:
            return f"{self.reason}: {channel} is {words[1]}, after {words[0]}"
        return f"{self.reason}: {channel} is {number(value)}, where {number(expected)} was expected"


class _Candidate(NamedTuple):
    row: int
    reason: str
    event: Event | None = None
    explanations: tuple[Explanation, ...] = ()


class Alerts:
    """Picks alerts from one stream's runs. How the stream is split into runs makes no difference.

    Args:
        on: The reasons to alert: "spike", "new regime", "overdue", "missing", "stuck", "gap", and
            "enter:NAME" for a named regime. The default is the first five, with only those new regimes
            and overdue visits that are a surprise.
        threshold: The `anomaly` at which a row is a spike.
        quiet: How many rows after an alert raise no other of its kind, unless that is clearly worse.
            Where rows have times, this and `warm_up` may instead be a length of time, such as "10m".
        warm_up: How many of the tracker's first rows raise none, since at first everything is new.

    Example:
        >>> import numpy as np, seenbefore as sb
        >>> watts = np.random.default_rng(0).normal(5, 1, 1000)
        >>> watts[900] = 120
        >>> tracker, alerts = sb.Tracker(), sb.Alerts(threshold=5)
        >>> for block in np.split(watts, 2):
        ...     print([alert.row for alert in alerts.update(tracker.update_many(block))])
        []
        [900]
    """

    def __init__(
        self,
        *,
        on: str | Iterable[str] | None = None,
        threshold: float = ALERT_THRESHOLD,
        quiet: Any = ALERT_QUIET,
        warm_up: Any = ALERT_WARM_UP,
    ) -> None:
        if not (is_number(threshold) and threshold > 0):
            raise InputError(f"the alert threshold must be a number above 0, not {threshold!r}")
        self.on = None if on is None else reasons.checked(on)
        self.threshold, self.quiet, self.warm_up = threshold, quiet, warm_up
        self._periods()
        self._memory = Memory()

    def __repr__(self) -> str:
        on = "" if self.on is None else f"on={list(self.on)}, "
        return f"Alerts({on}threshold={self.threshold}, quiet={self.quiet!r}, warm_up={self.warm_up!r})"

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_memory" not in state:  # Pickled by version 0.1.0.
            saved = {"last_alert": state.pop("_last_alert"), "baseline": state.pop("_baseline")}
            state |= {"on": None, "_memory": Memory.from_json(saved)}
        self.__dict__.update(state)

    def _periods(self) -> tuple[Period, Period]:
        return checked_period("quiet period", self.quiet), checked_period("warm-up", self.warm_up)

    def update(self, run: Run) -> list[Alert]:
        """The alerts in the stream's next run."""
        if not len(run):
            return []
        if len(self._memory.baseline) and (width := self._memory.baseline.shape[1]) > len(run.channels):
            raise InputError(
                f"the alerts have followed {width} channels, and this run has {len(run.channels)}"
            )
        quiet, warm_up = self._periods()
        self._note_joining(run)
        seconds = _seconds(run, are_needed=quiet.is_time or warm_up.is_time)
        warm_from = self._first_warm_row(run, seconds, warm_up)
        baseline, alerts = Baseline(self._memory.baseline, run, self.threshold), []
        for candidate in self._candidates(run):
            index = candidate.row - run.first_row
            now = Moment(candidate.row, None if math.isnan(seconds[index]) else float(seconds[index]))
            is_warm = candidate.row >= warm_from and self._is_warm(candidate, warm_up)
            if is_warm and self._raises(candidate, float(run.anomaly[index]), now, quiet):
                alerts.append(_alert(candidate, run, baseline))
        self._memory.baseline = baseline.before(len(run))
        return alerts

    def _note_joining(self, run: Run) -> None:
        earlier = self._memory.baseline
        for place in range(earlier.shape[1], len(run.channels)) if len(earlier) else ():
            row = run.first_row + int(np.isnan(run.values[:, place]).argmin())
            self._memory.joined = (self._memory.joined or {}) | {run.channels[place]: row}

    def _is_warm(self, candidate: _Candidate, warm_up: Period) -> bool:
        """Everything is new at first in a channel that has joined, too."""
        if candidate.reason != SPIKE or not (candidate.explanations and self._memory.joined):
            return True
        joined = self._memory.joined.get(candidate.explanations[0].channel, -math.inf)
        return candidate.row >= joined + (ALERT_WARM_UP if warm_up.is_time else warm_up.length)

    def _first_warm_row(self, run: Run, seconds: Floats, warm_up: Period) -> int:
        """A tracker that has warmed up stays warm in its later recordings."""
        if not warm_up.is_time:
            return int(warm_up.length)
        if self._memory.is_warm:
            return 0
        if run.origin is None:  # It has learned no time: these rows have none, or are only being scored.
            return run.first_row + len(run) if np.isnan(seconds).all() else 0
        is_warm = np.abs(seconds - run.origin) >= warm_up.length
        self._memory.is_warm = bool(is_warm.any())
        return run.first_row + (int(is_warm.argmax()) if is_warm.any() else len(run))

    def _candidates(self, run: Run) -> list[_Candidate]:
        # A feed's runs are short, and most have nothing: any spike would have left an explanation.
        if not (run.events or run.explanations or self.threshold < EXPLAINED):
            return []
        # The sort is stable, so of a new regime and a spike at one row, the first is raised.
        return sorted([*self._events(run), *self._channels(run)], key=lambda one: one.row)

    def _events(self, run: Run) -> Iterator[_Candidate]:
        for event in run.events:
            if self.on is not None or reasons.is_surprising(event, self._memory.last_new):
                wanted = (reason for reason in reasons.of_event(event) if self._wants(reason))
                yield from (_Candidate(event.detected, reason, event) for reason in wanted)
            if event.kind == "new":
                self._memory.last_new = event.detected

    def _channels(self, run: Run) -> Iterator[_Candidate]:
        if self._wants(SPIKE):
            odd = {one.row: (one,) for one in run.explanations if one.kind == "odd"}
            for row in (run.first_row + np.flatnonzero(run.anomaly >= self.threshold)).tolist():
                yield _Candidate(row, SPIKE, explanations=odd.get(row, ()))
        for fault in filter(self._wants, _FAULTS):
            found = (one for one in run.explanations if one.kind == fault)
            for row, together in groupby(found, lambda one: one.row):
                yield _Candidate(row, fault, explanations=tuple(together))

    def _wants(self, reason: str) -> bool:
        return reason in (self.on or reasons.DEFAULT)

    def _raises(self, candidate: _Candidate, anomaly: float, now: Moment, quiet: Period) -> bool:
        """A fault is reported only once anyway. A new regime tends to begin with a spike, so they share."""
        if candidate.reason in _FAULTS:
            return True
        kind, incident = SPIKE if candidate.reason == NEW_REGIME else candidate.reason, self._memory.incident
        last = self._memory.last.get(kind)
        is_due = last is None or not quiet.spans(last, now)
        if is_due and kind == SPIKE:
            incident.begin(max(self.threshold, anomaly))
        if candidate.reason == SPIKE:
            size = candidate.explanations[0].size if candidate.explanations else 0.0
            is_due |= incident.add(now.row, anomaly, size, (last or now).row)
        if is_due:
            self._memory.last[kind] = now
        return is_due

    def to_json(self) -> dict[str, Any]:
        """What `resume` needs to go on where this left off."""
        return self._memory.to_json()

    def resume(self, saved: dict[str, Any]) -> None:
        with refusing_damage():
            self._memory = Memory.from_json(saved)


def _seconds(run: Run, are_needed: bool) -> Floats:
    if run.stamps is not None and not run.stamps.is_unread:
        return run.stamps.seconds
    if are_needed and not np.isnan(run.values).all():
        raise InputError(
            "the alerts' quiet period or warm-up is a length of time, and the rows have no times"
        )
    return np.broadcast_to(np.nan, len(run))


def _alert(candidate: _Candidate, run: Run, baseline: Baseline) -> Alert:
    row, reason, event, explanations = candidate
    index = row - run.first_row
    time = None if run.times is None else plain(run.times[index])
    # Tuples that hold the one NaN are equal, as those with two different ones are not.
    anomaly = math.nan if math.isnan(run.anomaly[index]) else float(run.anomaly[index])
    if event is not None:
        moves = reasons.moves_of_change(event, run, index)
        return Alert(reason, row, time, event.regime, event.name, anomaly, moves)
    regime, moves = run.regime.item(index), reasons.moves_of_row(reason, explanations, run, baseline, index)
    return Alert(reason, row, time, regime, run.names.get(regime), anomaly, moves)
