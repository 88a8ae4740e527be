"""Which of a fleet's keys need attention, and why. The page and the terminal both rank them here."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from seenbefore._utils.wording import counted, lasting
from seenbefore.alerts.reasons import DEPARTURES
from seenbefore.alerts.records import Alert, Incident
from seenbefore.alerts.turn import Turn
from seenbefore.events.protocols import RunLike
from seenbefore.io.times.reading import Kind
from seenbefore.io.times.timeline import as_length

MOST_KEPT = 20
_NOW, _EARLIER, _MINOR = 3, 2, 1
_SILENT_STEPS = 10  # A key is silent once it is this many of its own steps behind most of the fleet.
# In a large fleet some key always has a false alarm. So a brief incident counts only if chance would give
# one as high in one such fleet out of a hundred.
_LASTING_ROWS, _BEYOND_CHANCE = 10, 2.0


class Standing:
    """The little that must be kept of one key's runs to rank it."""

    def __init__(self) -> None:
        self.rows = self.events = self.gaps = self.end = 0
        self.open: Sequence[Incident] = ()
        self.closed: list[Incident] = []
        """The strongest first."""
        self.alerts: dict[str, Alert] = {}
        """The latest for each reason that opens no incident."""
        self.time_kind = Kind.NONE
        self.first_time = self.last_time = math.nan

    def add(self, run: RunLike, turn: Turn, open: Sequence[Incident]) -> None:
        self.rows, self.end, self.open = self.rows + len(run), run.first_row + len(run), open
        self.events, self.gaps = (
            self.events + len(run.events),
            self.gaps + sum(one.kind == "gap" for one in run.events),
        )
        self.alerts |= {
            alert.reason: alert for alert in turn.alerts if alert.incident is None and alert.reason != "gap"
        }
        if closed := turn.closed:
            self.closed = sorted([*self.closed, *closed], key=_weakness)[:MOST_KEPT]
        if run.stamps is not None and run.stamps.reading.kind is not Kind.TIME_OF_DAY:
            self.time_kind, times = run.stamps.reading.kind, run.stamps.seconds
            self.first_time = float(times[0]) if math.isnan(self.first_time) else self.first_time
            self.last_time = self.last_time if math.isnan(times[-1]) else float(times[-1])

    @property
    def departures(self) -> list[Incident]:
        """The spikes and shifts, open or closed, the strongest first."""
        return sorted((one for one in (*self.open, *self.closed) if one.reason in DEPARTURES), key=_weakness)

    def length(self, incident: Incident) -> int:
        return (incident.end or self.end) - incident.start


def _weakness(incident: Incident) -> tuple[float, int]:
    """A fault has no score, and comes after the departures."""
    return -incident.peak if incident.reason in DEPARTURES else 0.0, incident.start


class Concern(NamedTuple):
    urgency: int
    words: str
    incident: Incident | None = None


class Ranked(NamedTuple):
    key: Hashable
    standing: Standing
    concerns: list[Concern]
    """The most urgent first. A key with none needs no attention."""

    @property
    def reasons(self) -> list[str]:
        return [concern.words for concern in self.concerns]


def ranked(standings: Mapping[Hashable, Standing]) -> list[Ranked]:
    """By each key's most urgent concern, then by its strongest incident."""
    level = math.log10(sum(standing.rows for standing in standings.values()) or 1) + _BEYOND_CHANCE
    ends = [one.last_time for one in standings.values() if not math.isnan(one.last_time)]
    now = float(np.median(ends)) if ends else math.nan
    found = [
        Ranked(key, standing, list(_concerns(standing, level, now))) for key, standing in standings.items()
    ]
    return sorted(found, key=_need, reverse=True)


def _need(entry: Ranked) -> tuple[int, float, int]:
    peak = max((one.peak for one in entry.standing.departures), default=0.0)
    return entry.concerns[0].urgency if entry.concerns else 0, peak, len(entry.concerns)


def _concerns(standing: Standing, level: float, now: float) -> Iterator[Concern]:
    def counts(incident: Incident) -> bool:
        is_plain = not incident.peak < level or standing.length(incident) >= _LASTING_ROWS
        return is_plain and incident.needs_attention

    step = (standing.last_time - standing.first_time) / max(standing.rows - 1, 1)
    if (silence := now - standing.last_time) > _SILENT_STEPS * step > 0:
        yield Concern(_NOW, f"silent for {lasting(as_length(silence, standing.time_kind) or 0.0)}")
    for incident in filter(counts, standing.open):
        yield Concern(_NOW, f"open {incident.description}", incident)
    for incident in list(filter(counts, standing.closed))[:1]:
        yield Concern(_EARLIER, incident.description, incident)
    for alert in standing.alerts.values():
        yield Concern(_MINOR, alert.description)
    if standing.gaps:
        yield Concern(_MINOR, counted(standing.gaps, "gap"))
