"""One stream's part of the page, as plain data for its scripts."""

import base64
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from seenbefore.events import Event, survivors
from seenbefore.regimes import Regime
from seenbefore.report import colours
from seenbefore.report.axis import Axis
from seenbefore.report.history import MOST_STRIPES, Hindsight
from seenbefore.report.recording import MOST_EVENTS, MOST_NUMBERS, NOTABLE, Peak, Recording, buckets_within
from seenbefore.report.traits import telling_channels, traits
from seenbefore.wording import judged

MOST_LANES = 8
MOST_ANOMALIES = 20
_SPIKING_LANES = 3
_MOST_CARDS = 24
_MOST_MOVES = 3
_LONGEST_TIME = 40

Content = dict[str, Any]


def describe(recording: Recording, regimes: Sequence[Regime], sharing: int) -> Content:
    """`sharing` streams divide the page's size between them."""
    history = recording.history.hindsight()
    stripes = history.stripes.thinned(recording.end, MOST_STRIPES // sharing)
    peaks = recording.strongest(MOST_ANOMALIES, history)
    events = list(recording.events)[-(MOST_EVENTS // sharing) :]
    marks = [(peak.row, peak.time) for peak in peaks]
    axis = Axis(recording, marks + [(event.start, event.start_time) for event in events])
    known = {regime.id: regime for regime in regimes}
    shown = [id for id, _ in history.rows.most_common(_MOST_CARDS)]
    described = [known[id] for id in shown if id in known]
    anomalies = [_anomaly(peak, known, axis) for peak in peaks]
    spiking = [found["furthest"][0] for found in anomalies[:_SPIKING_LANES] if found["furthest"]]
    lanes = dict.fromkeys(spiking + telling_channels(described, len(recording.channels)))
    return {
        "channels": recording.channels,
        "lanes": sorted(list(lanes)[:MOST_LANES]),
        "start": recording.start,
        "rows": recording.end - recording.start,
        "times": [_time(recording.values.times[0]), _time(recording.last_time)],
        "scale": judged(history.timescale),
        "axis": {"kind": axis.kind, "title": axis.title},
        "buckets": _buckets(recording, axis, MOST_NUMBERS // sharing),
        "stripes": {
            "edges": _packed(axis(np.append(stripes.starts, recording.end))),
            "regimes": stripes.regimes.tolist(),
            "thinned": history.is_thinned or len(stripes.starts) < len(history.stripes.starts),
        },
        "colours": {"other": colours.OTHER, "line": colours.LINE, "alarm": colours.ALARM}
        | {str(id): colour for id, colour in colours.assign(history.rows).items()},
        "names": {regime.id: regime.name for regime in regimes if regime.name},
        "survivors": survivors(events),
        "regimeCount": len(history.rows),
        "pruned": history.is_pruned,
        "changeCount": history.follows.total(),
        "cards": _cards(history, shown, described),
        "follows": [[history.follows[before, after] for after in shown] for before in shown],
        "notable": {"level": NOTABLE, "rows": recording.notable_rows},
        "anomalies": anomalies,
        "eventCount": recording.event_count,
        "events": [_event(event, recording.channels, axis) for event in events],
    }


def _packed(numbers: ArrayLike) -> str:
    return base64.b64encode(np.asarray(numbers, "<f8").tobytes()).decode()


def _number(value: float | None) -> float | None:
    return float(f"{value:.12g}") if value is not None and math.isfinite(value) else None


def _time(time: Any) -> str | None:
    return None if time is None else str(time)[:_LONGEST_TIME]


def _buckets(recording: Recording, axis: Axis, numbers: int) -> Content:
    values = recording.values
    group = math.ceil(len(values.times) / buckets_within(numbers, len(recording.channels)))
    low, high = values.extremes(group)
    size = group * values.size
    return {
        "size": size,
        "edges": _packed(axis([*range(recording.start, recording.end, size), recording.end])),
        "low": _packed(low.T),
        "high": _packed(high.T),
        "anomaly": _packed(recording.anomaly.extremes(group)[1]),
    }


def _cards(history: Hindsight, shown: Sequence[int], described: Sequence[Regime]) -> list[Content]:
    visits = Counter([int(history.stripes.regimes[0])])
    for (_, after), count in history.follows.items():
        visits[after] += count
    cards: Mapping[int, Content] = {
        id: {"id": id, "rows": history.rows[id], "visits": visits[id]} for id in shown
    }
    if described:
        lowest = np.fmin.reduce([regime.mean - regime.spread for regime in described])
        highest = np.fmax.reduce([regime.mean + regime.spread for regime in described])
    for regime in described:
        found = traits(regime, [other for other in described if other is not regime])
        telling = dict.fromkeys([at for trait in found for at in trait.channels])
        channels = range(len(regime.mean)) if len(regime.mean) <= _MOST_MOVES + 1 else telling
        cards[regime.id]["traits"] = [
            [trait.channels, trait.verdict, trait.measure, _number(trait.here), _number(trait.elsewhere)]
            for trait in found
        ]
        levels = np.column_stack([regime.mean, regime.spread, lowest, highest])
        cards[regime.id]["levels"] = [[at, *map(_number, levels[at])] for at in channels]
    return list(cards.values())


def _anomaly(peak: Peak, known: Mapping[int, Regime], axis: Axis) -> Content:
    found = {"row": peak.row, "place": float(axis(peak.row)), "time": _time(peak.time), "regime": peak.regime}
    furthest = None
    if regime := known.get(peak.regime):
        with np.errstate(all="ignore"):
            at = int(np.nan_to_num(np.abs(peak.values - regime.mean) / regime.spread, nan=-1).argmax())
        furthest = [at, *map(_number, (peak.values[at], regime.mean[at], regime.spread[at]))]
    return found | {"score": _number(peak.anomaly), "furthest": furthest}


def _event(event: Event, channels: Sequence[str], axis: Axis) -> Content:
    row, time = (event.start, event.start_time) if event.is_change else (event.detected, event.detected_time)
    described = list(event.descriptions.items())[:_MOST_MOVES]
    return {
        "kind": event.kind,
        "regime": event.regime,
        "previous": event.previous,
        "row": row,
        "place": float(axis(row)),
        "time": _time(time),
        "delay": event.detected - event.start,
        "usual": _number(event.usual_duration),
        "scale": judged(event.timescale) if event.kind == "rescale" else None,
        "moves": [[channels.index(channel), words] for channel, words in described],
    }
