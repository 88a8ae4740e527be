"""One stream's part of the page, as plain data for its scripts."""

from collections.abc import Container, Mapping, Sequence

import numpy as np

from seenbefore._utils.wording import counted, held_still, judged, lasting, number, with_codes
from seenbefore.events.explanations import Explanation
from seenbefore.io.times.timeline import as_length
from seenbefore.regimes import Regime
from seenbefore.report import cards, colours
from seenbefore.report.axis import Axis
from seenbefore.report.chronicle import Moment, Outage
from seenbefore.report.envelope import Buckets
from seenbefore.report.happenings import Happening, foremost
from seenbefore.report.history import Hindsight
from seenbefore.report.incidents import NOTABLE, Incident
from seenbefore.report.packing import Content, finite, packed
from seenbefore.report.recording import Recording
from seenbefore.report.room import Room
from seenbefore.report.subjects import TrackerLike
from seenbefore.report.traits import telling_channels

MOST_LANES = 8
_SPIKING_LANES = 3
_MOST_MOVES = 3
_LONGEST_TIME = 40


def describe(recording: Recording, tracker: TrackerLike, room: Room) -> Content:
    recording.widen(tracker.channels)  # Its regimes have those that joined after these rows.
    hindsight, axis, channels = recording.history.hindsight(), Axis(recording), recording.channels
    size, outages = recording.within(room)
    known = {regime.id: regime for regime in tracker.regimes}
    # With inputs, a regime's mean is of what they leave, and does not lie among the readings.
    inputs = tracker.options["inputs"]
    has_levels = recording.band is None and not inputs
    shares = cards.shares(recording, hindsight, known, axis)
    shown = cards.largest(shares)
    described = [known[id] for id in shown if id in known]
    anomalies = [_anomaly(one, recording, axis) for one in recording.anomalies(hindsight)]
    spiking = [anomaly["channel"] for anomaly in anomalies[:_SPIKING_LANES]]
    lanes = list(dict.fromkeys(spiking + telling_channels(described, len(channels))))[:MOST_LANES]
    happenings = foremost(recording.happenings.kept, room.events)
    events = [_event(one, channels, hindsight.rows, axis) for one in happenings]
    events += [_fault(moment, fault, channels, hindsight, axis) for moment, fault in recording.faults]
    return {
        "channels": [with_codes(channel, recording.words.get(channel, ())) for channel in channels],
        "lanes": sorted(lanes),
        "start": recording.start,
        "rows": recording.end - recording.start,
        "ends": [_moment(one, axis) for one in (recording.chronicle.first, recording.chronicle.last)],
        "scale": judged(hindsight.timescale),
        "axis": _axis(recording, axis),
        "buckets": _buckets(recording.buckets(size, outages), recording.end, axis) | {"size": size},
        "band": None if recording.band is None else recording.band.words,
        "gaps": [_gap(outage, recording, axis) for outage in outages],
        "gapCount": recording.chronicle.outage_count,
        "stripes": _stripes(hindsight, recording.end, axis, room.stripes),
        "colours": colours.assign(hindsight.rows),
        "names": {regime.id: regime.name for regime in known.values() if regime.name},
        "regimeCount": len(hindsight.rows),
        "pruned": hindsight.is_pruned,
        "changeCount": hindsight.follows.total(),
        "cards": cards.cards(hindsight, shares, known),
        "levelsNote": held_still(inputs) if inputs else None,
        "levels": _levels(described, len(channels), room) if has_levels else {},
        "follows": [[hindsight.follows[before, after] for after in shown] for before in shown],
        "notable": {"level": NOTABLE, "rows": recording.standing.incidents.notable_rows},
        "anomalies": anomalies,
        "eventCount": recording.happenings.count + len(recording.faults),
        "undoneCount": recording.happenings.undone,
        "events": sorted(events, key=lambda event: event["row"]),
    }


def _axis(recording: Recording, axis: Axis) -> Content:
    steps = np.diff(axis(recording.buckets(recording.envelope.size).rows)) / recording.envelope.size
    quartiles = np.quantile(steps, [0.25, 0.5, 0.75]) if len(steps) else np.ones(3)
    is_even = quartiles[2] - quartiles[0] <= quartiles[1] / 4
    return {
        "kind": axis.kind,
        "title": axis.title,
        "offsets": recording.chronicle.offsets,
        "step": finite(quartiles[1]) if is_even else None,
    }


def _levels(regimes: Sequence[Regime], width: int, room: Room) -> dict[int, str]:
    """Each regime's means and then its spreads, for the band. They take at most a tenth of the room."""
    most = max(1, room.numbers // (20 * width))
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
    length = as_length(outage.after.time - outage.before.time, recording.chronicle.reading.kind)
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


def _anomaly(incident: Incident, recording: Recording, axis: Axis) -> Content:
    _, _, channel, value, expected, size = incident.explanation
    return _moment(recording.peaks[incident.row][0], axis) | {
        "score": finite(incident.score),
        "regime": incident.regime,
        "channel": recording.channels.index(channel),
        "value": finite(value),
        "expected": finite(expected),
        "spread": finite((value - expected) / size) if size else None,
        "lasted": incident.last - incident.first + 1,
        "atChange": incident.is_change,
    }


def _event(happening: Happening, channels: Sequence[str], shaded: Container[int], axis: Axis) -> Content:
    """An id that is not in the shading was another scale's, and is left out."""
    event = happening.event
    moves: Mapping[str, str] = event.descriptions
    found = _moment(happening.moment, axis) | {
        "kind": event.kind,
        "regime": event.regime if event.regime in shaded else None,
        "previous": event.previous if event.previous in shaded else None,
        "important": happening.is_important and (event.regime in shaded or event.kind == "gap"),
        "moves": [[channels.index(channel), words] for channel, words in list(moves.items())[:_MOST_MOVES]],
    }
    if event.is_change:
        found |= {"delay": event.detected - event.start, "seemedNew": happening.seemed_new}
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
