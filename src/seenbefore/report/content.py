"""One stream's part of the page, as plain data for its scripts."""

import base64
import math
from collections import Counter
from collections.abc import Collection, Container, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from seenbefore._utils.wording import counted, held_still, judged, lasting, number, with_codes
from seenbefore.alerts.odd_rows import LARGEST_SIZE
from seenbefore.alerts.records import Incident
from seenbefore.events.change_log import Hindsight
from seenbefore.events.explanations import Explanation
from seenbefore.events.protocols import TrackerLike
from seenbefore.io.times.timeline import as_length
from seenbefore.regimes import Regime, usual_visit
from seenbefore.report import colours
from seenbefore.report.axis import Axis
from seenbefore.report.buckets import Buckets
from seenbefore.report.recording import Budget, LoggedEvent, Recording, latest_events
from seenbefore.report.times import Moment, Outage
from seenbefore.report.traits import LEAST_DISTANCE, Trait, telling_channels, traits

MOST_LANES = 8
_SPIKING_LANES = 3
_MOST_MOVES = 3
_LONGEST_TIME = 40
_MOST_CARDS = 24
_MOST_LEVELS = 4

Content = dict[str, Any]


def packed(numbers: ArrayLike, kind: str = "<f8") -> str:
    return base64.b64encode(np.asarray(numbers, kind).tobytes()).decode()


def finite(value: float | None) -> float | None:
    return float(f"{value:.12g}") if value is not None and math.isfinite(value) else None


def describe(recording: Recording, tracker: TrackerLike, budget: Budget) -> Content:
    recording.widen(tracker.channels)  # Its regimes have those that joined after these rows.
    hindsight, axis, channels = recording.history.hindsight(), Axis(recording), recording.channels
    size, outages = recording.within(budget)
    known = {regime.id: regime for regime in tracker.regimes}
    # With inputs, a regime's mean is of what they leave, and does not lie among the readings.
    inputs = tracker.options["inputs"]
    has_levels = recording.band is None and not inputs
    shares = _shares(recording, hindsight, known, axis)
    shown = sorted(shares, key=lambda id: (-shares[id], id))[:_MOST_CARDS]
    described = [known[id] for id in shown if id in known]
    traits_of = {one: traits(one, [other for other in described if other is not one]) for one in described}
    anomalies = [_anomaly(*one, recording, axis) for one in recording.anomalies(hindsight)]
    spiking = [anomaly["channel"] for anomaly in anomalies[:_SPIKING_LANES]]
    lanes = list(dict.fromkeys(spiking + telling_channels(traits_of, len(channels))))[:MOST_LANES]
    logged = latest_events(recording.event_log.kept, budget.events)
    events = [_event(one, channels, hindsight.rows, axis) for one in logged]
    events += [_fault(moment, fault, channels, hindsight, axis) for moment, fault in recording.faults]
    return {
        "channels": [with_codes(channel, recording.words.get(channel, ())) for channel in channels],
        "lanes": sorted(lanes),
        "start": recording.start,
        "rows": recording.end - recording.start,
        "ends": [_moment(one, axis) for one in (recording.time_log.first, recording.time_log.last)],
        "scale": judged(hindsight.timescale),
        "axis": _axis(recording, axis),
        "buckets": _buckets(recording.buckets(size, outages), recording.end, axis) | {"size": size},
        "band": None if recording.band is None else recording.band.words,
        "gaps": [_gap(outage, recording, axis) for outage in outages],
        "gapCount": recording.time_log.outage_count,
        "stripes": _stripes(hindsight, recording.end, axis, budget.stripes),
        "colours": colours.assign(hindsight.rows),
        "names": {regime.id: regime.name for regime in known.values() if regime.name},
        "regimeCount": len(hindsight.rows),
        "pruned": hindsight.is_pruned,
        "changeCount": hindsight.follows.total(),
        "cards": _cards(hindsight, {id: shares[id] for id in shown}, traits_of),
        "levelsNote": held_still(inputs) if inputs else None,
        "levels": _levels(described, len(channels), budget) if has_levels else {},
        "follows": [[hindsight.follows[before, after] for after in shown] for before in shown],
        "anomalies": anomalies,
        "eventCount": recording.event_log.count + len(recording.faults),
        "undoneCount": recording.event_log.undone,
        "events": sorted(events, key=lambda event: event["row"]),
    }


def _shares(
    recording: Recording, hindsight: Hindsight, known: Mapping[int, Regime], axis: Axis
) -> dict[int, float]:
    """Each regime's part of the page's time, or of its rows. It is the tracker's, if that covers the same."""
    if recording.start == 0 and known.keys() == hindsight.rows.keys():
        return {id: regime.share for id, regime in known.items()}
    amounts: Mapping[int, float] = hindsight.rows
    if axis.kind != "row":
        lengths = np.diff(
            _without(recording.time_log.outages, axis.edges(hindsight.stripes, recording.end), axis)
        )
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


def _levels(regimes: Sequence[Regime], width: int, budget: Budget) -> dict[int, str]:
    """Each regime's means and then its spreads, for the band. They take at most a tenth of the budget."""
    most = max(1, budget.numbers // (20 * width))
    return {regime.id: packed([regime.mean, regime.spread]) for regime in regimes[:most]}


def _moment(moment: Moment, axis: Axis) -> Content:
    """The page spells a time from its place, so the two agree. On an axis of rows it shows what was given."""
    found = {"row": moment.row, "place": float(axis(moment.row))}
    is_label = axis.kind == "row" and moment.given is not None
    return found | ({"label": str(moment.given)[:_LONGEST_TIME]} if is_label else {})


def _buckets(buckets: Buckets, end: int, axis: Axis) -> Content:
    rows = np.append(buckets.rows, end)
    return {
        "rows": packed(rows),
        "edges": packed(axis(rows)),
        "anomaly": packed(buckets.anomaly),
        "low": packed(buckets.low.T),
        "high": packed(buckets.high.T),
        "expectedLow": packed(buckets.expected_low.T),
        "expectedHigh": packed(buckets.expected_high.T),
    }


def _gap(outage: Outage, recording: Recording, axis: Axis) -> Content:
    before, after = outage.before.row, outage.after.row
    length = as_length(outage.after.time - outage.before.time, recording.time_log.reading.kind)
    words = counted(after - before - 1, "row") if length is None else lasting(length)
    start, end = axis(axis.rows_of(outage)).tolist()
    return {"from": start, "to": end, "row": before, "length": words}


def _stripes(hindsight: Hindsight, end: int, axis: Axis, most: int) -> Content:
    stripes = hindsight.stripes.thinned(end, most)
    return {
        "edges": packed(axis.edges(stripes, end)),
        "regimes": stripes.regimes.tolist(),
        "thinned": hindsight.is_thinned or len(stripes.starts) < len(hindsight.stripes.starts),
    }


def _anomaly(incident: Incident, regime: int, recording: Recording, axis: Axis) -> Content:
    channel, expected, value, size = incident.channels[0]
    has_spread = 0 < abs(size) < LARGEST_SIZE
    return _moment(recording.peaks[incident.peak_row][0], axis) | {
        "score": finite(incident.peak),
        "regime": regime,
        "channel": recording.channels.index(channel),
        "value": finite(value),
        "expected": finite(expected),
        "spread": finite((value - expected) / size) if has_spread else None,
        "lasted": recording.standing.length(incident),
        "remarks": [
            *filter(None, [incident.history.removeprefix("; ")]),
            *["still open"] * (incident.end is None),
            *["the new normal"] * incident.is_new_normal,
        ],
    }


def _event(logged: LoggedEvent, channels: Sequence[str], shaded: Container[int], axis: Axis) -> Content:
    """An id that is not in the shading was another scale's, and is left out."""
    event = logged.event
    moves: Mapping[str, str] = event.descriptions
    found = _moment(logged.moment, axis) | {
        "kind": event.kind,
        "regime": event.regime if event.regime in shaded else None,
        "previous": event.previous if event.previous in shaded else None,
        "important": logged.is_important and (event.regime in shaded or event.kind == "gap"),
        "moves": [[channels.index(channel), words] for channel, words in list(moves.items())[:_MOST_MOVES]],
    }
    if event.is_change:
        found |= {"delay": event.detected - event.start, "seemedNew": logged.seemed_new}
    return found if moves else found | {"words": event.description}


def _fault(
    moment: Moment, fault: Explanation, channels: Sequence[str], hindsight: Hindsight, axis: Axis
) -> Content:
    words = "stuck at" if fault.kind == "stuck" else "missing since it read"
    return _moment(moment, axis) | {
        "kind": fault.kind,
        "regime": int(hindsight.stripes.at(moment.row)),
        "previous": None,
        "important": True,
        "channel": channels.index(fault.channel),
        "moves": [[channels.index(fault.channel), f"{words} {number(fault.value)}"]],
    }
