"""Which of a fleet's keys need attention, and why. The page and the terminal both rank them here."""

import math
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from seenbefore._utils.defaults import ALERT_THRESHOLD
from seenbefore._utils.wording import counted, lasting, number
from seenbefore.events.events import Event
from seenbefore.io.times.reading import Kind
from seenbefore.io.times.timeline import as_length
from seenbefore.report.incidents import Incident, Incidents
from seenbefore.report.protocols import RunLike

# What still holds at a key's last row comes before what is over, and both before outages and slight things.
_NOW, _EARLIER, _MINOR = 3, 2, 1
# A key is silent once it is this many of its own steps behind most of the fleet.
_SILENT_STEPS = 10
# A spike counts if chance would give one as high in one such fleet out of a hundred.
_BEYOND_CHANCE = 2.0
# In a large fleet some key always has a false alarm, so a spike or a move must also be this many standard
# deviations. An incident that lasts may be smaller.
_PLAIN_SPIKE, _PLAIN_MOVE, _LASTING_ROWS = 5.0, 1.5, 10
_LEAST_BLOCK_WITH_SHAPE_FEATURE = 16
_MOST_UNFAMILIAR = 100


class Standing:
    """The little that must be kept of one key's runs to rank it."""

    def __init__(self) -> None:
        self.rows = self.events = self.overdue = self.gaps = 0
        self.incidents = Incidents()
        self.regime: int | None = None
        """That of the latest change. The live label may waver at the last row."""
        self.is_overdue = False
        self.unfamiliar: dict[int, bool] = {}
        """The latest new regimes that have been visited only once, and whether each is plainly different."""
        self.faults: dict[str, str] = {}
        """Each channel that went missing or stuck."""
        self.time_kind = Kind.NONE
        self.first_time = self.last_time = math.nan

    def add(self, run: RunLike) -> None:
        if not len(run):
            return
        self.rows += len(run)
        self.incidents.add(run)
        for event in run.events:
            self._note(event)
        self.faults |= {one.channel: one.kind for one in run.explanations if one.kind != "odd"}
        if run.stamps is not None and run.stamps.reading.kind is not Kind.TIME_OF_DAY:
            self.time_kind, times = run.stamps.reading.kind, run.stamps.seconds
            self.first_time = float(times[0]) if math.isnan(self.first_time) else self.first_time
            self.last_time = self.last_time if math.isnan(times[-1]) else float(times[-1])

    def _note(self, event: Event) -> None:
        self.events += 1
        self.overdue += event.kind == "overdue"
        self.gaps += event.kind == "gap"
        self.is_overdue = event.kind == "overdue" or (self.is_overdue and event.kind == "merge")
        if event.is_change or event.previous == self.regime:
            self.regime = event.regime
        if event.kind == "rescale" and event.regime != event.previous:
            self.unfamiliar.clear()  # The scale that showed them was given up.
        elif event.kind == "new":
            self.unfamiliar[event.regime] = _is_plain(event)
            if len(self.unfamiliar) > _MOST_UNFAMILIAR:
                del self.unfamiliar[next(iter(self.unfamiliar))]
        elif event.kind in ("return", "merge"):
            for id in (event.regime, event.previous) if event.kind == "merge" else (event.regime,):
                self.unfamiliar.pop(id, None)

    @property
    def spike(self) -> Incident | None:
        """The strongest anomaly that no change of regime accounts for."""
        return next((one for one in self.incidents.strongest() if not one.is_change), None)


def _is_plain(change: Event) -> bool:
    if (change.timescale or 0) >= _LEAST_BLOCK_WITH_SHAPE_FEATURE:
        return bool(change.descriptions)
    return any(abs(move.size) >= _PLAIN_MOVE for move in change.channels)


class Concern(NamedTuple):
    urgency: int
    words: str


class Ranked(NamedTuple):
    key: Hashable
    standing: Standing
    concerns: list[Concern]
    """The most urgent first. A key with none needs no attention."""
    is_spiking: bool
    """Whether its spike is one of them."""

    @property
    def reasons(self) -> list[str]:
        return [concern.words for concern in self.concerns]


def ranked(standings: Mapping[Hashable, Standing]) -> list[Ranked]:
    """By each key's most urgent concern, then by a spike among them, then by how many it has."""
    rows = sum(standing.rows for standing in standings.values())
    level = max(ALERT_THRESHOLD, math.log10(rows or 1) + _BEYOND_CHANCE)
    ends = [one.last_time for one in standings.values() if not math.isnan(one.last_time)]
    now = float(np.median(ends)) if ends else math.nan
    found = []
    for key, standing in standings.items():
        is_spiking = _counts(standing.spike, level)
        found.append(Ranked(key, standing, list(_concerns(standing, is_spiking, now)), is_spiking))
    return sorted(found, key=_need, reverse=True)


def _counts(spike: Incident | None, level: float) -> bool:
    if spike is None or spike.score < level:
        return False
    return abs(spike.explanation.size) >= _PLAIN_SPIKE or spike.last - spike.first >= _LASTING_ROWS


def _need(entry: Ranked) -> tuple[int, float, int, float]:
    urgency, score = entry.concerns[0].urgency if entry.concerns else 0, _top_score(entry.standing)
    return urgency, score * entry.is_spiking, len(entry.concerns), score


def _top_score(standing: Standing) -> float:
    return spike.score if (spike := standing.spike) else 0.0


def _concerns(standing: Standing, is_spiking: bool, now: float) -> Iterator[Concern]:
    step = (standing.last_time - standing.first_time) / max(standing.rows - 1, 1)
    if (silence := now - standing.last_time) > _SILENT_STEPS * step > 0:
        yield Concern(_NOW, f"silent for {lasting(as_length(silence, standing.time_kind) or 0.0)}")
    if is_new := any(id == standing.regime and is_plain for id, is_plain in standing.unfamiliar.items()):
        yield Concern(_NOW, "in a new regime")
    if standing.is_overdue:
        yield Concern(_NOW, "in an overdue visit")
    if is_spiking and (spike := standing.spike):
        _, _, channel, value, expected, _ = spike.explanation
        value_text, expected_text = (number(one, abs(value - expected)) for one in (value, expected))
        yield Concern(_EARLIER, f"{channel} was {value_text}, expected {expected_text}")
    for channel, fault in list(standing.faults.items())[:1]:
        more = f", like {len(standing.faults) - 1:,} more" if len(standing.faults) > 1 else ""
        yield Concern(_EARLIER, f"{channel} was {fault}{more}")
    if once := sum(standing.unfamiliar.values()) - is_new:
        yield Concern(_EARLIER, f"{counted(once, 'regime')} seen only once")
    if overdue := standing.overdue - standing.is_overdue:
        yield Concern(_MINOR, counted(overdue, "overdue visit"))
    if standing.gaps:
        yield Concern(_MINOR, counted(standing.gaps, "gap"))
    if slight := len(standing.unfamiliar) - sum(standing.unfamiliar.values()):
        yield Concern(_MINOR, counted(slight, "slight change"))
