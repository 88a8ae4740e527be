"""The few things in a run that are worth a person's attention."""

import datetime
from collections.abc import Iterator
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np

from seenbefore.base.checks import Floats, is_number
from seenbefore.base.defaults import ALERT_QUIET, ALERT_THRESHOLD, ALERT_WARM_UP
from seenbefore.base.errors import InputError
from seenbefore.base.lengths import seconds_in
from seenbefore.base.limits import MAX_VALUE
from seenbefore.events import Event, Move
from seenbefore.rows.clock import plain
from seenbefore.run import Run
from seenbefore.state.saving import refusing_damage

Reason = Literal["spike", "new regime", "overdue"]

# A spike is set against the latest ordinary rows, so that a lasting fault never becomes the yardstick.
_BASELINE_ROWS = 32
_ORDINARY_ANOMALY = 2.0


class Alert(NamedTuple):
    """A row that is worth a look: a spike, or where a new regime or an overdue visit was confirmed.

    Example:
        >>> import numpy as np, seenbefore as sb
        >>> watts = np.random.default_rng(0).normal(5, 1, 1000)
        >>> watts[900] = 120
        >>> run = sb.Tracker().update_many(watts, channels=["watts"])
        >>> (alert,) = sb.Alerts(threshold=5).update(run)
        >>> alert.reason, alert.row, alert.channels[0].channel
        ('spike', 900, 'watts')
    """

    reason: Reason
    row: int
    time: Any
    regime: int
    name: str | None
    anomaly: float
    channels: tuple[Move, ...]
    """Every channel, the one that changed most first. An overdue visit has none."""


class Alerts:
    """Picks alerts from one stream's runs. How the stream is split into runs makes no difference.

    Args:
        threshold: The `anomaly` at which a row is a spike.
        quiet: How many rows after an alert raise no other, so that one incident gives one alert.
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

    # These stand in for what an older pickle lacks.
    _quiet_time: float | None = None
    _warm_up_time: float | None = None
    _last_time: float | None = None
    _is_warm = False

    def __init__(
        self, *, threshold: float = ALERT_THRESHOLD, quiet: Any = ALERT_QUIET, warm_up: Any = ALERT_WARM_UP
    ) -> None:
        if not (is_number(threshold) and threshold > 0):
            raise InputError(f"the alert threshold must be a number above 0, not {threshold!r}")
        self.threshold, self.quiet, self.warm_up = threshold, quiet, warm_up
        self._quiet_time, self._warm_up_time = _in_time("quiet period", quiet), _in_time("warm-up", warm_up)
        self._last_alert: int | None = None
        self._baseline: Floats = np.empty((0, 0))

    def __repr__(self) -> str:
        return f"Alerts(threshold={self.threshold}, quiet={self.quiet!r}, warm_up={self.warm_up!r})"

    def update(self, run: Run) -> list[Alert]:
        """The alerts in the stream's next run."""
        if not len(run):
            return []
        if len(self._baseline) and (width := self._baseline.shape[1]) != len(run.channels):
            raise InputError(
                f"the alerts have followed {width} channels, and this run has {len(run.channels)}"
            )
        seconds = self._seconds(run)
        warm_from = self._first_warm_row(run, seconds)
        ordinary = np.flatnonzero(run.anomaly < min(_ORDINARY_ANOMALY, self.threshold))

        def baseline(end: int) -> Floats:
            latest = ordinary[: ordinary.searchsorted(end)][-_BASELINE_ROWS:]
            earlier = self._baseline.reshape(-1, len(run.channels))
            return np.concatenate([earlier, run.values[latest]])[-_BASELINE_ROWS:]

        alerts = []
        for row, event in self._candidates(run):
            index = row - run.first_row
            if row < warm_from or self._is_quiet(row, seconds[index]):
                continue
            self._last_alert, self._last_time = (
                row,
                None if np.isnan(seconds[index]) else float(seconds[index]),
            )
            time = None if run.times is None else plain(run.times[index])
            regime, anomaly = int(run.regime[index]), float(run.anomaly[index])
            if event is None:
                moves = _departures(run.channels, run.values[index], baseline(index))
                alerts.append(Alert("spike", row, time, regime, run.name[index], anomaly, moves))
            else:
                reason: Reason = "overdue" if event.kind == "overdue" else "new regime"
                alerts.append(Alert(reason, row, time, event.regime, event.name, anomaly, event.channels))
        self._baseline = baseline(len(run))
        return alerts

    def _seconds(self, run: Run) -> Floats:
        if run.stamps is not None and not run.stamps.is_unread:
            return run.stamps.seconds
        if (self._quiet_time or self._warm_up_time) and not np.isnan(run.values).all():
            raise InputError(
                "the alerts' quiet period or warm-up is a length of time, and the rows have no times"
            )
        return np.broadcast_to(np.nan, len(run))

    def _first_warm_row(self, run: Run, seconds: Floats) -> int:
        """A tracker that has warmed up stays warm in its later recordings."""
        if self._warm_up_time is None:
            return int(self.warm_up)
        if self._is_warm or run.origin is None:
            return 0 if self._is_warm or not np.isnan(seconds).all() else run.first_row + len(run)
        is_warm = np.abs(seconds - run.origin) >= self._warm_up_time
        self._is_warm = bool(is_warm.any())
        return run.first_row + (int(is_warm.argmax()) if self._is_warm else len(run))

    def _is_quiet(self, row: int, time: float) -> bool:
        if self._quiet_time is None:
            return self._last_alert is not None and row <= self._last_alert + self.quiet
        return self._last_time is not None and abs(time - self._last_time) <= self._quiet_time

    def _candidates(self, run: Run) -> Iterator[tuple[int, Event | None]]:
        """Rows in order, each with its event, or None for a spike."""
        events = {event.detected: event for event in run.events if event.kind in ("new", "overdue")}
        spikes = (run.first_row + np.flatnonzero(run.anomaly >= self.threshold)).tolist()
        return ((row, events.get(row)) for row in sorted({*spikes, *events}))

    def to_json(self) -> dict[str, Any]:
        """What `resume` needs to go on where this left off."""
        baseline = np.where(np.isnan(self._baseline), np.array(None), self._baseline)
        times = {"last_time": self._last_time, "is_warm": self._is_warm}
        return {"last_alert": self._last_alert, "baseline": baseline.tolist()} | times

    def resume(self, saved: dict[str, Any]) -> None:
        with refusing_damage():
            last, baseline = saved["last_alert"], np.array(saved["baseline"], float)
            time = None if saved.get("last_time") is None else float(saved["last_time"])
            is_table = baseline.ndim == 2 or baseline.size == 0
            if (
                not (last is None or type(last) is int)
                or not is_table
                or (np.abs(baseline) > MAX_VALUE).any()
            ):
                raise ValueError("its alerts are impossible")
        self._last_alert, self._baseline = last, baseline
        self._last_time, self._is_warm = time, bool(saved.get("is_warm"))


def _in_time(name: str, length: Any) -> float | None:
    """In seconds, or None for a number of rows."""
    if isinstance(length, str | datetime.timedelta | np.timedelta64):
        return seconds_in(f"the {name}", length)
    if not (isinstance(length, Integral) and int(length) >= 0):
        raise InputError(
            f"the {name} must be a whole number of rows, 0 or more, or a time like 10m, not {length!r}"
        )
    return None


def _departures(channels: tuple[str, ...], row: Floats, baseline: Floats) -> tuple[Move, ...]:
    moves = []
    for channel, value, earlier in zip(channels, row.tolist(), baseline.T, strict=True):
        earlier = earlier[~np.isnan(earlier)]
        if len(earlier) and value == value:
            mean = float(earlier.mean())
            # Counting the row itself keeps the spread above zero on a channel that had been constant.
            spread = float(
                earlier.std() if np.ptp(earlier) else np.append(earlier - mean, value - mean).std()
            )
            moves.append(Move(channel, mean, value, (value - mean) / spread if spread else 0.0))
    return tuple(sorted(moves, key=lambda move: -abs(move.size)))
