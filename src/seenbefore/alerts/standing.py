"""The little that is kept of a key's incidents, and their words. Every ranking and picture uses these."""

import datetime
import math
from collections import deque
from typing import Any

import numpy as np

from seenbefore._utils.lengths import DAY
from seenbefore._utils.wording import counted, lasting, number, told_apart
from seenbefore.alerts.alerts import Alerts
from seenbefore.alerts.reasons import DEPARTURES, DRIFT, OVERDUE
from seenbefore.alerts.records import Alert, Incident
from seenbefore.alerts.turn import Turn
from seenbefore.events.protocols import RunLike
from seenbefore.io.times.cells import read_cell
from seenbefore.io.times.reading import Kind, Reading
from seenbefore.io.times.timeline import as_length

_MOST_KEPT = 200
SILENT_STEPS = 10
CALENDAR_SECONDS = (-6.2e10, 2.5e11)  # The years that have four digits.


class Standing:
    def __init__(self, alerts: Alerts) -> None:
        self.alerts = alerts
        self.rows = self.gaps = self.end = self.closed_count = 0
        self.closed: list[Incident] = []
        """The strongest and the latest of those that closed in these runs."""
        self.slow_alerts: dict[str, Alert] = {}
        """The latest drift, and the visit that is overdue now."""
        self.reading, self.first_time = Reading(), math.nan
        self.times = deque[float](maxlen=SILENT_STEPS)

    def add(self, run: RunLike, turn: Turn) -> None:
        self.rows, self.end = self.rows + len(run), run.first_row + len(run)
        self.gaps += len(run.gaps)
        self.slow_alerts |= {alert.reason: alert for alert in turn.alerts if alert.reason in (DRIFT, OVERDUE)}
        if (overdue := self.slow_alerts.get(OVERDUE)) and any(
            event.is_change and event.detected > overdue.row for event in run.events
        ):
            del self.slow_alerts[OVERDUE]
        self.closed, self.closed_count = self.closed + turn.closed, self.closed_count + len(turn.closed)
        if len(self.closed) > _MOST_KEPT:
            earlier, latest = self.closed[: -(_MOST_KEPT // 4)], self.closed[-(_MOST_KEPT // 4) :]
            self.closed = sorted(earlier, key=strength)[-(_MOST_KEPT // 2) :] + latest
        if run.stamps is not None:
            self.reading = run.stamps.reading
            if self.reading.kind is not Kind.TIME_OF_DAY:
                self.times += (time for time in run.stamps.seconds[-SILENT_STEPS:].tolist() if time == time)
                self.first_time = float(np.fmin(self.first_time, run.stamps.seconds[0]))

    @property
    def incidents(self) -> list[Incident]:
        """In order. One that closed before these runs is here if the stream has not come back."""
        stayed = self.alerts.new_normal
        earlier = [stayed] if stayed and identity(stayed) not in map(identity, self.closed) else []
        found = [*earlier, *self.closed, *self.alerts.open_incidents]
        return sorted(map(self.alerts.named, found), key=lambda one: one.start)

    def length(self, incident: Incident) -> int:
        return max((incident.end or self.end) - incident.start, 1)

    def seconds(self, given: Any) -> float:
        return math.nan if given is None else float(read_cell(given, self.reading)[0])

    def when(self, row: int, given: Any) -> str:
        """As the page's axis spells it."""
        if given is None:
            return f"row {row:,}"
        seconds, offset, reading = read_cell(given, self.reading)
        if (
            reading.kind not in (Kind.LOCAL, Kind.UNIVERSAL)
            or not CALENDAR_SECONDS[0] < seconds < CALENDAR_SECONDS[1]
        ):
            return str(given)
        local = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=round(seconds + offset))
        text = local.isoformat(" ").removesuffix(":00")
        return text if (seconds + offset) % DAY or not self.step >= DAY else text[:10]

    @property
    def step(self) -> float:
        return (
            (self.times[-1] - self.first_time) / (self.rows - 1) if self.times and self.rows > 1 else math.nan
        )

    def duration(self, incident: Incident) -> str:
        end = self.times[-1] if incident.end is None and self.times else self.seconds(incident.end_time)
        seconds = end - self.seconds(incident.start_time)
        if seconds > 0 and self.reading.kind is not Kind.NUMBER:
            return lasting(as_length(seconds, self.reading.kind) or 0.0, in_words=True)
        return counted(self.length(incident), "row")


def identity(incident: Incident) -> tuple[int, str]:
    """Faults may start at the same row as each other, or as a spike, so they go by where they were raised."""
    return incident.start if incident.reason in DEPARTURES else incident.peak_row, incident.reason


def strength(incident: Incident) -> float:
    """A fault has no score, and counts as a plain incident."""
    return incident.peak if incident.reason in DEPARTURES else 8.0


def what_happened(incident: Incident) -> tuple[str, str]:
    """The channel that mattered most, and the rest of a sentence about it at the peak."""
    if not incident.channels:
        return "a row", " was odd"
    move, others = incident.channels[0], [one.channel for one in incident.channels[1:]]
    if incident.reason == "missing":
        words = " was missing"
    elif incident.reason == "stuck":
        words = f" was stuck at {move.words[1] if move.words else number(move.after)}"
    elif move.words:
        words = f" was {move.words[1]}"
    else:
        words = " was {1}, expected {0}".format(*told_apart(move.before, move.after))
    also = ", ".join(others) if len(others) < 3 else counted(len(others), "other channel")
    return move.channel, words + f", with {also}" * bool(others)
