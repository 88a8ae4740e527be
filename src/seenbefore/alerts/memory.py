"""What `Alerts` carries from one run to the next, and its saved form."""

from dataclasses import astuple, dataclass, field
from typing import Any, Self

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.limits import MAX_VALUE
from seenbefore.alerts.incident import Incident
from seenbefore.alerts.periods import Moment
from seenbefore.alerts.reasons import SPIKE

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
