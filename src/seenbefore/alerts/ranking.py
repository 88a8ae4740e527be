"""Which of a fleet's keys need attention, and why. The page and the terminal both rank them here."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from seenbefore._utils.wording import lasting
from seenbefore.alerts.reasons import DEPARTURES, DRIFT
from seenbefore.alerts.records import Incident
from seenbefore.alerts.standing import SILENT_STEPS, Standing, identity, strength, what_happened
from seenbefore.events.protocols import TrackerLike
from seenbefore.io.times.reading import Kind
from seenbefore.io.times.timeline import as_length

_NOW, _EARLIER = 2, 1
_MOST_EARLIER, _MOST_SHARED, _MOST_COMPARED, _LEAST_CROWD = 3, 5, 32, 10
_FLICKER_ROWS, _RECENT_ROWS = 32, 2000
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


class Ranking(NamedTuple):
    keys: list[Ranked]
    shared: list[Shared]
    """The widest first."""


class _Span(NamedTuple):
    start: float
    end: float
    when: str
    entry: Ranked
    concern: Concern


def ranked(standings: Mapping[Hashable, Standing], trackers: Mapping[Hashable, TrackerLike]) -> Ranking:
    """By each key's most urgent concern, and then by its weight. A key may have sent nothing."""
    level = math.log10(sum(standing.rows for standing in standings.values()) or 1) + _BEYOND_CHANCE
    now, found = _now(list(standings.values())), []
    for key, standing in standings.items():
        concerns = [*_silence(standing, trackers.get(key), now), *_concerns(standing, level)]
        found.append(Ranked(key, standing, sorted(concerns, key=lambda one: one[:2], reverse=True)))
    shared = []
    for words, group in list(_together(found)):
        if len(keys := list(dict.fromkeys(entry.key for entry, _ in group))) > 2:
            shared.append(Shared(f"{words} in {len(keys):,} keys", keys))
        # What most of a fleet went through, such as its first weekend, sets no key apart once it is over.
        for entry, concern in group if len(keys) > max(len(found) / 2, _LEAST_CROWD) else ():
            if concern.urgency == _EARLIER:
                entry.concerns.remove(concern)
    found.sort(key=lambda one: one.concerns[0][:2] if one.concerns else (0, 0), reverse=True)
    return Ranking(found, sorted(shared, key=lambda one: -len(one.keys))[:_MOST_SHARED])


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
    if not (incident.needs_attention and incident.channels):
        return False
    _, expected, value, size = incident.channels[0]
    # A count that is nearly always zero may flicker, or rest, for longer than ever before.
    is_flicker = value % 1 == 0 and abs(value - expected) <= 2 and rows < _FLICKER_ROWS
    if incident.reason not in DEPARTURES:
        return not (value == 0 and abs(expected) < 1)
    return not is_flicker and (incident.peak >= level or (rows >= _LASTING_ROWS and abs(size) >= _PLAIN_SIZE))


def _concerns(standing: Standing, level: float) -> Iterator[Concern]:
    earlier, stayed = [], standing.alerts.new_normal
    for incident in standing.incidents:
        age, rows = standing.end - (incident.end or standing.end), standing.length(incident)
        if age > max(_RECENT_ROWS, standing.rows / 4) or not _counts(incident, rows, level):
            continue
        words = "".join(what_happened(incident)) + (f" ({incident.name})" if incident.name else "")
        start = standing.when(incident.start, incident.start_time)
        weight = min(strength(incident), _STRONGEST) * math.log2(1 + rows)
        if incident.end is None or (stayed and identity(stayed) == identity(incident)):
            yield Concern(_NOW, weight, f"since {start}: {words}", incident)
        else:
            words = f"{start} for {standing.duration(incident)}: {words}"
            earlier.append(Concern(_EARLIER, weight * 0.5 ** (age / max(standing.rows, 1)), words, incident))
    yield from sorted(earlier, key=lambda one: -one.weight)[:_MOST_EARLIER]
    for reason, alert in standing.slow_alerts.items():
        when = standing.when(alert.row, alert.time)
        words = (
            f"by {when}: {alert.description}" if reason == DRIFT else f"since {when}: its visit is overdue"
        )
        yield Concern(_NOW if reason == DRIFT else _EARLIER, 0.0, words)


def _together(entries: Sequence[Ranked]) -> Iterator[tuple[str, list[tuple[Ranked, Concern]]]]:
    """Groups of concerns in which one channel went the same way at one time, each with words for that."""
    spans = defaultdict(list)
    for entry in entries:
        for concern in entry.concerns:
            if incident := concern.incident:
                start, end = map(entry.standing.seconds, (incident.start_time, incident.end_time))
                move, reason = incident.channels[0], incident.reason
                way = reason if reason not in DEPARTURES else "up" if move.size > 0 else "down"
                if start == start:
                    when = entry.standing.when(incident.start, incident.start_time)
                    spans[f"{move.channel} {way}"].append(
                        _Span(start, end if end == end else math.inf, when, entry, concern)
                    )
    for what, waiting in spans.items():
        waiting.sort(key=lambda one: -one.start)
        while waiting:
            group = [waiting.pop()]
            # Those that begin before half of the group is over.
            while waiting and 2 * sum(one.end > waiting[-1].start for one in group[-_MOST_COMPARED:]) > min(
                len(group), _MOST_COMPARED
            ):
                group.append(waiting.pop())
            yield f"{group[0].when}: {what}", [(one.entry, one.concern) for one in group]
