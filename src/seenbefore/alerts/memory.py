"""What `Alerts` keeps from one run to the next."""

from dataclasses import dataclass, field
from typing import Any, Self

from seenbefore._utils.limits import MAX_VALUE
from seenbefore.alerts.incidents import Open, incident_from_json, incident_to_json
from seenbefore.alerts.onsets import Onsets
from seenbefore.alerts.periods import Moment
from seenbefore.alerts.reasons import SPIKE
from seenbefore.alerts.records import Incident
from seenbefore.alerts.wear import Wear
from seenbefore.events.protocols import RunLike

MOST_CLOSED, _MOST_SAVED = 1000, 20
_MOST_ROWS_BACK = 12

# What earlier formats did not save. It is not known how bad format 1's last alert was, so nothing is worse.
_ADDED: dict[str, Any] = {
    "last_time": None,
    "others": {},
    "incident": (MAX_VALUE, True),
    "last_new": 0,
    "is_warm": False,
    "joined": {},
    "width": 0,
    "open": [],
    "closed": [],
    "wear": Wear().to_json(),
    "rows_back": 0,
    "onsets": Onsets().to_json(),
}


@dataclass
class Memory:
    last: dict[str, Moment] = field(default_factory=dict)
    """Where each reason's quiet period began."""
    peak: float = 0.0
    has_lasted: bool = False
    """These two are the worst of the incidents since the last one that alerted."""
    last_new: int = 0
    is_warm: bool = False
    width: int = 0
    joined: dict[str, int] = field(default_factory=dict)
    """The first row of each channel that has joined."""
    departure: Open | None = None
    faults: list[Open] = field(default_factory=list)
    closed: list[Incident] = field(default_factory=list)
    wear: Wear = field(default_factory=Wear)
    rows_back: int = 0
    """Since the last new normal, the rows that were nearer the old one."""
    onsets: Onsets = field(default_factory=Onsets)

    @property
    def new_normal(self) -> Incident | None:
        """The last incident that closed as one, unless the stream has been back since."""
        if self.rows_back >= _MOST_ROWS_BACK:
            return None
        return next((one for one in reversed(self.closed[-_MOST_SAVED:]) if one.is_new_normal), None)

    def follow_new_normal(self, run: RunLike, first: int) -> None:
        """Count a run's rows from `first` on."""
        if (incident := self.new_normal) is not None and incident.channels[0].channel in run.channels:
            channel, expected, value, _ = incident.channels[0]
            values = run.values[first - run.first_row :, run.channels.index(channel)]
            back = self.rows_back + int((abs(values - expected) < abs(values - value)).sum())
            self.rows_back = min(back, _MOST_ROWS_BACK)

    @property
    def open(self) -> list[Open]:
        return [*([self.departure] if self.departure else []), *self.faults]

    def to_json(self) -> dict[str, Any]:
        row, time = self.last.get(SPIKE, (None, None))
        return {
            "last_alert": row,
            "last_time": time,
            "others": {reason: list(moment) for reason, moment in self.last.items() if reason != SPIKE},
            "incident": [self.peak, self.has_lasted],
            "last_new": self.last_new,
            "is_warm": self.is_warm,
            "width": self.width,
            "joined": self.joined,
            "open": [one.to_json() for one in self.open],
            "closed": list(map(incident_to_json, self.closed[-_MOST_SAVED:])),
            "wear": self.wear.to_json(),
            "rows_back": self.rows_back,
            "onsets": self.onsets.to_json(),
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        saved = _ADDED | saved
        spike = {} if saved["last_alert"] is None else {SPIKE: (saved["last_alert"], saved["last_time"])}
        (peak, has_lasted, *_), opened = saved["incident"], list(map(Open.from_json, saved["open"]))
        return cls(
            last={
                reason: Moment(_whole(row), None if time is None else float(time))
                for reason, (row, time) in (saved["others"] | spike).items()
            },
            peak=float(peak),
            has_lasted=bool(has_lasted),
            last_new=_whole(saved["last_new"]),
            is_warm=bool(saved["is_warm"]),
            width=_whole(saved["width"]),
            joined={name: _whole(row) for name, row in saved["joined"].items()},
            departure=next((one for one in opened if not one.is_fault), None),
            faults=[one for one in opened if one.is_fault],
            closed=list(map(incident_from_json, saved["closed"])),
            wear=Wear.from_json(saved["wear"]),
            rows_back=_whole(saved["rows_back"]),
            onsets=Onsets.from_json(saved["onsets"]),
        )

    @classmethod
    def from_pickle(cls, state: dict[str, Any]) -> Self:
        """From the `Alerts` of 0.1.0 or 0.2.0."""
        if "_memory" not in state:
            return cls.from_json({"last_alert": state["_last_alert"]})
        old = state["_memory"]
        return cls(old.last, old.incident.peak, old.incident.has_lasted, old.last_new, old.is_warm)


def _whole(number: Any) -> int:
    if type(number) is not int:
        raise ValueError("its alerts are impossible")
    return number
