"""One stream's part of the page, as plain data for its scripts."""

import base64
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from seenbefore._utils.wording import counted, held_still, judged, lasting, with_codes
from seenbefore.alerts.reasons import FAULTS
from seenbefore.alerts.records import Incident
from seenbefore.alerts.standing import identity, strength, what_happened
from seenbefore.events.change_log import Hindsight
from seenbefore.events.protocols import TrackerLike
from seenbefore.io.times.timeline import as_length
from seenbefore.regimes import Regime, usual_visit
from seenbefore.report import colours
from seenbefore.report.axis import Axis
from seenbefore.report.buckets import Buckets
from seenbefore.report.recording import Budget, Recording
from seenbefore.report.story import Story
from seenbefore.report.times import Outage
from seenbefore.report.traits import LEAST_DISTANCE, Trait, telling_channels, traits

MOST_LANES, _COARSE_LANES = 8, 4
_INCIDENT_LANES = 3
_LONGEST_TIME = 40
_MOST_CARDS = 24
_MOST_LEVELS = 4
_UNSEEN = 0.01  # A move of this part of its channel's range hardly shows on the plot.

Content = dict[str, Any]


def packed(numbers: ArrayLike, kind: str = "<f8") -> str:
    with np.errstate(over="ignore"):
        return base64.b64encode(np.asarray(numbers, kind).tobytes()).decode()


def finite(value: float | None) -> float | None:
    return float(f"{value:.12g}") if value is not None and math.isfinite(value) else None


def describe(
    recording: Recording, tracker: TrackerLike, budget: Budget, axis: Axis, wanted: Sequence[Incident] = ()
) -> Content:
    """`wanted` are the incidents that the fleet's ranking gives as reasons."""
    recording.widen(tracker.channels)  # Its regimes have those that joined after these rows.
    channels = recording.channels
    labels, telling = labelling(recording, recording.story, tracker, budget, axis)
    every = _by_importance(recording)
    most_incidents = max(budget.events // 2, len(wanted))
    incidents = list({identity(one): one for one in (*wanted, *every)}.values())[:most_incidents]
    leading = [channels.index(one.channels[0].channel) for one in incidents[:_INCIDENT_LANES]]
    lanes = list(dict.fromkeys(leading + telling))
    lanes = sorted(lanes[: _COARSE_LANES if budget.is_coarse else MOST_LANES])
    drawn = lanes if budget.is_coarse else list(range(len(channels)))
    size, outages = recording.within(budget, 3 + len(drawn) if budget.is_coarse else 0)
    buckets = _buckets(recording.buckets(size, outages), recording.end, axis, drawn, budget.is_coarse)
    inputs, places = tracker.options["inputs"], {identity(one): place for place, one in enumerate(every)}
    return labels | {
        "channels": [with_codes(channel, recording.story.words.get(channel, ())) for channel in channels],
        "lanes": lanes,
        "start": recording.start,
        "rows": recording.end - recording.start,
        "ends": [_moment(row, axis) for row in (recording.start, recording.end - 1)],
        "axis": _axis(recording, axis),
        "buckets": buckets | {"size": size},
        "gaps": [_gap(outage, recording, axis) for outage in outages],
        "gapCount": recording.time_log.outage_count,
        "levelsNote": held_still(inputs) if inputs else None,
        "incidents": [
            _incident(one, recording, axis)
            for one in sorted(incidents, key=lambda one: places[identity(one)])
        ],
        "incidentCount": len(every) + recording.standing.closed_count - len(recording.standing.closed),
    }


def raised(incident: Incident | None) -> int | None:
    """A fault's row in the page's address, since another incident may share its start."""
    return incident.peak_row if incident and incident.reason in FAULTS else None


def labelling(
    recording: Recording, story: Story, tracker: TrackerLike, budget: Budget, axis: Axis
) -> tuple[Content, list[int]]:
    """All that depends on the regimes, from the one shading, and the channels that best tell them apart."""
    hindsight = story.history.hindsight().within(budget.stripes)
    known = {regime.id: regime for regime in tracker.regimes}
    shares = _shares(recording, hindsight, known, axis)
    shown = sorted(shares, key=lambda id: (-shares[id], id))[: min(_MOST_CARDS, budget.events)]
    described = [known[id] for id in shown if id in known and not budget.is_coarse]
    traits_of = {one: traits(one, [other for other in described if other is not one]) for one in described}
    marks, count = story.marks(hindsight, known, budget.events)
    pairs = {(mark.previous, mark.regime) for mark in marks if mark.previous is not None}
    labels = {
        "scale": judged(hindsight.timescale),
        "stripes": {
            "edges": packed(axis.edges(hindsight.stripes, recording.end)),
            "regimes": hindsight.stripes.regimes.tolist(),
            "thinned": hindsight.exact_from > recording.start,
        },
        "colours": colours.assign(hindsight.rows),
        "names": {regime.id: regime.name for regime in known.values() if regime.name},
        "regimeCount": len(hindsight.rows),
        "pruned": hindsight.is_pruned,
        "changeCount": hindsight.follows.total(),
        "cards": _cards(hindsight, {id: shares[id] for id in shown}, traits_of),
        "follows": [[hindsight.follows[before, after] for after in shown] for before in shown],
        "events": [_moment(mark.row, axis) | mark._asdict() for mark in marks],
        "eventCount": count,
        "differences": {
            f"{one} {other}": story.difference(known.get(one), known.get(other))
            for one, other in sorted(pairs)
        },
    }
    return labels, telling_channels(traits_of, len(recording.channels))


def _by_importance(recording: Recording) -> list[Incident]:
    """The strongest first, but for those that are muted, routine or too small to see."""
    buckets = recording.buckets()
    ranges = np.fmax.reduce(buckets.high) - np.fmin.reduce(buckets.low)

    def importance(incident: Incident) -> tuple[bool, bool, float]:
        channel, expected, value, _ = incident.channels[0]
        is_unseen = abs(value - expected) < _UNSEEN * ranges[recording.channels.index(channel)]
        return not (is_unseen and incident.peak > 0), incident.needs_attention, strength(incident)

    return sorted(recording.incidents, key=importance, reverse=True)


def _shares(
    recording: Recording, hindsight: Hindsight, known: Mapping[int, Regime], axis: Axis
) -> dict[int, float]:
    """Each regime's part of the page's time, or of its rows. It is the tracker's, if that covers the same."""
    is_whole = recording.start == 0 and sum(one.rows for one in known.values()) <= recording.end
    if is_whole and known.keys() == hindsight.rows.keys() and all(one.visits for one in known.values()):
        return {id: regime.share for id, regime in known.items()}
    amounts: Mapping[int, float] = hindsight.rows
    if axis.kind != "row":
        edges = axis.edges(hindsight.stripes, recording.end)
        lengths = np.diff(_without(recording.time_log.outages, edges, axis))
        ids, places = np.unique(hindsight.stripes.regimes, return_inverse=True)
        amounts = dict(zip(ids.tolist(), np.bincount(places, lengths).tolist(), strict=True))
    total = sum(amounts.values()) or 1
    return {id: amounts.get(id, 0) / total for id in hindsight.rows}


def _without(outages: Sequence[Outage], places: np.ndarray, axis: Axis) -> np.ndarray:
    """The places on a clock that stops during outages."""
    if not outages:
        return places
    ends = axis([axis.rows_of(outage) for outage in outages])
    lost = np.append(0, np.cumsum(np.diff(ends))).repeat(2)[1:-1]
    return np.asarray(places - np.interp(places, ends.ravel(), lost))


def _cards(
    hindsight: Hindsight, shares: Mapping[int, float], traits_of: Mapping[Regime, list[Trait]]
) -> list[Content]:
    visits = Counter([int(hindsight.stripes.regimes[0])])
    for (_, after), count in hindsight.follows.items():
        visits[after] += count
    details = {regime.id: _card_details(regime, found, traits_of) for regime, found in traits_of.items()}
    return [
        {"id": id, "share": finite(share), "rows": hindsight.rows[id], "visits": visits[id]}
        | details.get(id, {})
        for id, share in shares.items()
    ]


def _card_details(regime: Regime, found: Sequence[Trait], described: Collection[Regime]) -> Content:
    lowest = np.fmin.reduce([one.mean - one.spread for one in described])
    highest = np.fmax.reduce([one.mean + one.spread for one in described])
    levels = np.column_stack([regime.mean, regime.spread, regime.period, lowest, highest])
    telling = dict.fromkeys(at for trait in found for at in trait.channels)
    channels = range(len(levels))[:_MOST_LEVELS] if len(levels) <= _MOST_LEVELS or not telling else telling
    return {
        "usual": usual_visit(regime),
        "isSlight": any(trait.distance < LEAST_DISTANCE for trait in found),
        "traits": [[*trait[:3], finite(trait.here), finite(trait.elsewhere)] for trait in found],
        "levels": [[at, *map(finite, levels[at])] for at in channels],
    }


def _axis(recording: Recording, axis: Axis) -> Content:
    steps = np.diff(axis(recording.buckets().rows)) / recording.downsampler.size
    quartiles = np.quantile(steps, [0.25, 0.5, 0.75]) if len(steps) else np.ones(3)
    is_even = quartiles[2] - quartiles[0] <= quartiles[1] / 4
    return {
        "kind": axis.kind,
        "title": axis.title,
        "offsets": recording.time_log.offsets,
        "step": finite(quartiles[1]) if is_even else None,
    }


def _moment(row: int, axis: Axis) -> Content:
    """The page spells a time from its place, so the two agree. On an axis of rows it shows what was given."""
    found, given = {"row": row, "place": float(axis(row))}, axis.given.get(row)
    return found | ({"label": str(given)[:_LONGEST_TIME]} if axis.kind == "row" and given is not None else {})


def _buckets(buckets: Buckets, end: int, axis: Axis, drawn: list[int], is_coarse: bool) -> Content:
    rows, kind = np.append(buckets.rows, end), "<f4" if is_coarse else "<f8"
    fields = {"low": buckets.low, "high": buckets.high}
    bands = {"expectedLow": buckets.expected_low, "expectedHigh": buckets.expected_high}
    return {
        "isCoarse": is_coarse,
        "drawn": drawn,
        "rows": packed(rows),
        "edges": packed(axis(rows)),
        "anomaly": packed(buckets.anomaly, kind),
        **{name: packed(field.T[drawn], kind) for name, field in fields.items()},
        **{name: "" if is_coarse else packed(field.T) for name, field in bands.items()},
    }


def _gap(outage: Outage, recording: Recording, axis: Axis) -> Content:
    before, after = outage.before.row, outage.after.row
    length = as_length(outage.after.time - outage.before.time, recording.time_log.reading.kind)
    words = counted(after - before - 1, "row") if length is None else lasting(length, in_words=True)
    start, end = axis(axis.rows_of(outage)).tolist()
    return {"from": start, "to": end, "row": before, "length": words}


def _incident(incident: Incident, recording: Recording, axis: Axis) -> Content:
    standing, (channel, expected, value, _) = recording.standing, incident.channels[0]
    pattern = standing.alerts.patterns.get(incident.pattern)
    remarks = {
        "still open": incident.end is None,
        "the new normal": incident.is_new_normal,
        "muted": incident.is_muted,
        "routine": incident.is_routine,
    }
    found = _moment(incident.start, axis) | {
        "end": float(axis(incident.end or recording.end)),
        "peak": float(axis(incident.peak_row)) if incident.peak_row >= recording.start else None,
        "raised": raised(incident),
        "score": finite(incident.peak),
        "channel": recording.channels.index(channel),
        "value": finite(value),
        "expected": finite(expected),
        "words": what_happened(incident)[1],
        "lasted": standing.duration(incident),
        "remarks": [words for words, holds in remarks.items() if holds],
        "pattern": incident.pattern,
        "title": incident.name or (channel if pattern is None else pattern.description),
    }
    is_earlier = incident.start < recording.start
    return found | ({"label": standing.when(incident.start, incident.start_time)} if is_earlier else {})
