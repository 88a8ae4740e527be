"""Which of a fleet's keys need attention, and why. The page and the terminal both rank them here."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from seenbefore._utils.wording import lasting
from seenbefore.alerts.reasons import DEPARTURES, DRIFT
from seenbefore.alerts.records import Incident
from seenbefore.alerts.standing import SILENT_STEPS, Standing, strength, what_happened
from seenbefore.events.protocols import TrackerLike
from seenbefore.io.times.reading import Kind
from seenbefore.io.times.timeline import as_length

_NOW, _EARLIER = 2, 1
_MOST_EARLIER, MOST_SHARED = 2, 5
# In a large fleet some key always has a false alarm. So an incident counts only if chance would give one as
# high in one such fleet out of a hundred, or if it is this large and has lasted.
_BEYOND_CHANCE, _PLAIN_SIZE, _LASTING_ROWS = 2.0, 6.0, 3
_STRONGEST = 12.0  # Higher scores say little more.


class Concern(NamedTuple):
    urgency: int
    weight: float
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


class Shared(NamedTuple):
    """One incident across several keys."""

    words: str
    keys: list[Hashable]


def ranked(standings: Mapping[Hashable, Standing], trackers: Mapping[Hashable, TrackerLike]) -> list[Ranked]:
    """By each key's most urgent concern, and then by its weight. A key may have sent nothing."""
    level = math.log10(sum(standing.rows for standing in standings.values()) or 1) + _BEYOND_CHANCE
    now, found = _now(list(standings.values())), []
    for key, standing in standings.items():
        concerns = [*_silence(standing, trackers.get(key), now), *_concerns(standing, level)]
        found.append(Ranked(key, standing, sorted(concerns, key=lambda one: one[:2], reverse=True)))
    return sorted(found, key=lambda one: one.concerns[0][:2] if one.concerns else (0, 0), reverse=True)


def _now(standings: Sequence[Standing]) -> float:
    """The latest time that several of a key's rows bear out. A clock that was always far ahead has no say."""
    timed = [one for one in standings if one.times]
    if not timed:
        return math.nan
    usual_end = float(np.median([one.times[-1] for one in timed]))
    reached = (one for one in timed if one.first_time <= usual_end)
    return max((one.times[-1] if _is_even(one) else one.times[0] for one in reached), default=usual_end)


def _is_even(standing: Standing) -> bool:
    steps = np.diff(standing.times)
    return bool(len(steps) > 2 and steps.max() <= SILENT_STEPS * np.median(steps))


def _silence(standing: Standing, tracker: TrackerLike | None, now: float) -> Iterator[Concern]:
    last, step, kind = (
        standing.times[-1] if standing.times else math.nan,
        standing.step,
        standing.reading.kind,
    )
    if not standing.rows and tracker is not None and tracker.timeline.reading.kind is not Kind.TIME_OF_DAY:
        last, step, kind = tracker.timeline.settled_time, tracker.timeline.step, tracker.timeline.reading.kind
    if now - last > SILENT_STEPS * step > 0:
        yield Concern(
            _NOW, _STRONGEST, f"silent for {lasting(as_length(now - last, kind) or 0.0, in_words=True)}"
        )


def _counts(incident: Incident, rows: int, level: float) -> bool:
    if not incident.needs_attention or incident.reason not in DEPARTURES:
        return incident.needs_attention
    if not incident.channels:
        return False
    _, expected, value, size = incident.channels[0]
    if rows < _LASTING_ROWS:  # A count's first flicker is without precedent, and of no account.
        return incident.peak >= level and not (value % 1 == 0 and abs(value - expected) <= 2)
    return incident.peak >= level or abs(size) >= _PLAIN_SIZE


def _concerns(standing: Standing, level: float) -> Iterator[Concern]:
    earlier = []
    for incident in standing.incidents:
        if not _counts(incident, rows := standing.length(incident), level):
            continue
        words = "".join(what_happened(incident)) + (f" ({incident.name})" if incident.name else "")
        start = standing.when(incident.start, incident.start_time)
        weight = min(strength(incident), _STRONGEST) * math.log2(1 + rows)
        if incident.end is None or standing.has_stayed(incident):
            yield Concern(_NOW, weight, f"since {start}: {words}", incident)
        else:  # Its weight halves over half the key's rows.
            weight *= 0.25 ** ((standing.end - incident.end) / max(standing.rows, 1))
            earlier.append(
                Concern(_EARLIER, weight, f"{start} for {standing.duration(incident)}: {words}", incident)
            )
    yield from sorted(earlier, key=lambda one: -one.weight)[:_MOST_EARLIER]
    for reason, alert in standing.slow_alerts.items():
        when = standing.when(alert.row, alert.time)
        words = (
            f"by {when}: {alert.description}" if reason == DRIFT else f"since {when}: its visit is overdue"
        )
        yield Concern(_NOW if reason == DRIFT else _EARLIER, 0.0, words)


def shared(ranking: Sequence[Ranked]) -> list[Shared]:
    """Where one channel went the same way in three or more keys at once. The widest come first."""
    spans = defaultdict(list)
    for place, (_, standing, concerns) in enumerate(ranking):
        for incident in (one.incident for one in concerns if one.incident and one.incident.channels):
            start, end = (standing.seconds(one) for one in (incident.start_time, incident.end_time))
            move = incident.channels[0]
            way = incident.reason if incident.reason not in DEPARTURES else "up" if move.size > 0 else "down"
            if start == start:
                spans[f"{move.channel} {way}"].append(
                    (start, end if end == end else math.inf, place, incident)
                )
    found = []
    for what, waiting in spans.items():
        waiting.sort(key=lambda one: one[:3], reverse=True)
        while waiting:
            *_, place, first = (group := [waiting.pop()])[0]
            while waiting and waiting[-1][0] < min(end for _, end, *_ in group):
                group.append(waiting.pop())
            if len(places := sorted({one[2] for one in group})) > 2:
                when = ranking[place].standing.when(first.start, first.start_time)
                found.append(
                    Shared(f"{when}: {what} in {len(places):,} keys", [ranking[at].key for at in places])
                )
    return sorted(found, key=lambda one: -len(one.keys))
