"""Each regime's card."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from seenbefore._utils.wording import counted, lasting
from seenbefore.regimes import Regime
from seenbefore.report.axis import Axis
from seenbefore.report.chronicle import Outage
from seenbefore.report.history import Hindsight
from seenbefore.report.packing import Content, finite
from seenbefore.report.recording import Recording
from seenbefore.report.traits import LEAST_DISTANCE, traits

_MOST_CARDS = 24
_MOST_LEVELS = 4


def usual_visit(regime: Regime) -> str | None:
    """The tracker's own figure, which `overdue` goes by, as the page and the terminal spell it."""
    if regime.usual_time is not None:
        return lasting(regime.usual_time)
    return None if regime.usual_duration is None else counted(round(regime.usual_duration), "row")


def shares(
    recording: Recording, hindsight: Hindsight, known: Mapping[int, Regime], axis: Axis
) -> dict[int, float]:
    """Each regime's part of the page's time, or of its rows. It is the tracker's, if that covers the same."""
    if recording.start == 0 and known.keys() == hindsight.rows.keys():
        return {id: regime.share for id, regime in known.items()}
    amounts: Mapping[int, float] = hindsight.rows
    if axis.kind != "row":
        lengths = np.diff(
            _without(recording.chronicle.outages, axis.edges(hindsight.stripes, recording.end), axis)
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


def largest(share_of: Mapping[int, float]) -> list[int]:
    return sorted(share_of, key=lambda id: (-share_of[id], id))[:_MOST_CARDS]


def cards(hindsight: Hindsight, share_of: Mapping[int, float], known: Mapping[int, Regime]) -> list[Content]:
    visits = Counter([int(hindsight.stripes.regimes[0])])
    for (_, after), count in hindsight.follows.items():
        visits[after] += count
    shown = largest(share_of)
    described = [known[id] for id in shown if id in known]
    return [
        {"id": id, "share": finite(share_of[id]), "rows": hindsight.rows[id], "visits": visits[id]}
        | (_character(known[id], described) if id in known else {})
        for id in shown
    ]


def _character(regime: Regime, described: Sequence[Regime]) -> Content:
    found = traits(regime, [other for other in described if other is not regime])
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
