"""What `Alerts` keeps from one run to the next: its quiet periods and the incident under way."""

import datetime
from dataclasses import astuple, dataclass, field
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore._utils.lengths import seconds_in
from seenbefore._utils.limits import MAX_VALUE
from seenbefore.alerts.reasons import SPIKE

# The rows just after an alert are still its own.
_OWN_ROWS = 4
# A spike is worse if it scores this many times all since the alert,
_HIGHER = 1.5
# or if it is the first to last this many rows, each this many standard deviations from what was expected.
# That leaves out the wake of a blip, which scores high while the values are back to normal.
_LASTING_ROWS, _FAR = 3, 3.0


class Moment(NamedTuple):
    row: int
    time: float | None
    """In seconds, if the row has a time."""


class Period(NamedTuple):
    length: float
    is_time: bool

    def spans(self, start: Moment, now: Moment) -> bool:
        if not self.is_time:
            return now.row <= start.row + self.length
        return start.time is not None and now.time is not None and abs(now.time - start.time) <= self.length


def checked_period(name: str, length: Any) -> Period:
    if type(length) is int and length >= 0:  # Asked for each run, and so for each key of a feed's block.
        return Period(length, False)
    if isinstance(length, str | datetime.timedelta | np.timedelta64):
        return Period(seconds_in(f"the {name}", length), is_time=True)
    if not (isinstance(length, Integral) and int(length) >= 0):
        raise InputError(
            f"the {name} must be a whole number of rows, 0 or more, or a time like 10m, not {length!r}"
        )
    return Period(int(length), is_time=False)


@dataclass
class Incident:
    """The spikes since the last alert for one."""

    peak: float = 0.0
    has_lasted: bool = False
    stretch: int = 0
    """How many far rows there were in a row, up to `stretch_end`."""
    stretch_end: int = -1

    def begin(self, anomaly: float) -> None:
        self.peak, self.has_lasted = anomaly, False

    def add(self, row: int, anomaly: float, size: float, alerted: int) -> bool:
        """Take in a spike, and say whether it is worse. The last alert was at the row `alerted`."""
        lasts = False
        if abs(size) >= _FAR:
            self.stretch, self.stretch_end = self.stretch + 1 if row == self.stretch_end + 1 else 1, row
            lasts = self.stretch >= _LASTING_ROWS
        is_worse = anomaly >= _HIGHER * self.peak or (lasts and not self.has_lasted)
        self.peak, self.has_lasted = max(self.peak, anomaly), self.has_lasted or lasts
        return is_worse and row > alerted + _OWN_ROWS


# What version 0.1.0 did not save. It is not known how bad its last alert was, so nothing counts as worse.
_ADDED: dict[str, Any] = {
    "last_time": None,
    "others": {},
    "incident": astuple(Incident(peak=MAX_VALUE, has_lasted=True)),
    "last_new": 0,
    "is_warm": False,
    "joined": {},
}


@dataclass
class Memory:
    last: dict[str, Moment] = field(default_factory=dict)
    """Where each reason's quiet period began."""
    incident: Incident = field(default_factory=Incident)
    last_new: int = 0
    is_warm: bool = False
    baseline: Floats = field(default_factory=lambda: np.empty((0, 0)))
    joined: dict[str, int] | None = None
    """The first row of each channel that has joined."""

    def to_json(self) -> dict[str, Any]:
        row, time = self.last.get(SPIKE, (None, None))
        return {
            "last_alert": row,
            "last_time": time,
            "others": {reason: list(moment) for reason, moment in self.last.items() if reason != SPIKE},
            "incident": list(astuple(self.incident)),
            "last_new": self.last_new,
            "is_warm": self.is_warm,
            "joined": self.joined or {},
            "baseline": np.where(np.isnan(self.baseline), np.array(None), self.baseline).tolist(),
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        saved = _ADDED | saved
        baseline = np.array(saved["baseline"], float)
        if not (baseline.ndim == 2 or baseline.size == 0) or (np.abs(baseline) > MAX_VALUE).any():
            raise ValueError("its alerts are impossible")
        spike = {} if saved["last_alert"] is None else {SPIKE: (saved["last_alert"], saved["last_time"])}
        last = {
            reason: Moment(_whole(row), None if time is None else float(time))
            for reason, (row, time) in (saved["others"] | spike).items()
        }
        peak, has_lasted, stretch, stretch_end = saved["incident"]
        incident = Incident(float(peak), bool(has_lasted), _whole(stretch), _whole(stretch_end))
        memory = cls(last, incident, _whole(saved["last_new"]), bool(saved["is_warm"]), baseline)
        memory.joined = {name: _whole(row) for name, row in saved["joined"].items()}
        return memory


def _whole(number: Any) -> int:
    if type(number) is not int:
        raise ValueError("its alerts are impossible")
    return number
