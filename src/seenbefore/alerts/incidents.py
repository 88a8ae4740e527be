"""An incident while it is open: what it has shown so far, and when it is over."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from seenbefore.alerts.odd_rows import OddRows
from seenbefore.alerts.patterns import FAULT, Signature, unit_length
from seenbefore.alerts.reasons import DEPARTURES, FAULTS
from seenbefore.alerts.records import Incident
from seenbefore.events.events import Move
from seenbefore.events.protocols import RunLike
from seenbefore.io.row_times import decode_time, encode_time
from seenbefore.kernel.anomaly.departure import SLOW_ROWS
from seenbefore.kernel.anomaly.score import AWAY

CALM_ROWS = 6  # So many ordinary rows close it.
_LONGEST_UNSEEN = 64  # It is looked at again when its odd rows have grown by an eighth, or by these.
_TIMES = ("start_time", "end_time", "last_seen_time")


@dataclass
class Open:
    incident: Incident
    """As it would be if it closed now."""
    has_alerted: bool = False
    is_scheduled: bool = False
    founded: int | None = None
    """The pattern that it has made, if it is like no other."""
    last_odd: int = 0
    odd_rows: int = 0
    away_rows: int = 0
    next_look: int = 1
    """The count of odd rows at which its pattern is found again, and it may alert."""
    unseen: list[float] = field(default_factory=lambda: [0.0, 0.0])
    """The highest scores since the last look, as a spike and as a shift."""
    weights: dict[str, int] = field(default_factory=dict)
    """Whole numbers, so that their sums do not depend on how the stream is split."""
    bearing: dict[str, float] = field(default_factory=dict)
    """Each channel's size at the peak, as of the last look."""
    latest: dict[str, float] = field(default_factory=dict)
    """The values of the last row away. For a fault, those of the channels that are still at fault."""

    @property
    def end(self) -> int:
        return self.incident.end or self.incident.start + 1

    @property
    def is_fault(self) -> bool:
        return self.incident.reason in FAULTS

    @property
    def signature(self) -> Signature:
        reason, moves = self.incident.reason, self.incident.channels
        if self.is_fault:
            return Signature(unit_length({f"{FAULT}{move.channel} {reason}": 1 for move in moves}), 1.0, 1.0)
        size = max([AWAY, *(abs(move.size) for move in moves)])
        return Signature(unit_length(self.weights), size, self.end - self.incident.start)

    def add(self, odd: OddRows, span: slice, run: RunLike) -> None:
        """Take in odd rows."""
        is_away = odd.is_away[span] & ~self._are_rebounds(odd, span, run)
        is_first, counted = not self.odd_rows, span.start + np.flatnonzero(is_away)
        self.odd_rows, self.last_odd = self.odd_rows + span.stop - span.start, int(odd.rows[span.stop - 1])
        self.away_rows += len(counted)
        if is_first:  # It comes alone, and counts however it was odd.
            counted, self.is_scheduled = np.array([span.start]), bool(odd.is_scheduled[span.start])
        if not len(counted):
            return
        scores = odd.scores[counted]
        moves: tuple[Move, ...] = ()
        self.unseen = np.maximum(self.unseen, scores.max(axis=0)).tolist()
        place, column = divmod(int(scores.argmax()), 2)
        sizes, incident = odd.sizes[counted], self.incident._replace(end=int(odd.rows[counted[-1]]) + 1)
        if scores[place, column] > incident.peak:
            moves = odd.moves(counted[place], column)
            away = (*moves[:1], *(move for move in moves[1:] if abs(move.size) >= AWAY))
            peak, row = float(scores[place, column]), int(odd.rows[counted[place]])
            incident = incident._replace(reason=DEPARTURES[column], peak=peak, peak_row=row, channels=away)
        if is_first and moves:
            sizes[0, run.channels.index(moves[0].channel)] = moves[0].size
        excess = np.maximum(np.abs(sizes) - AWAY, 0)
        culprits = np.arange(len(counted)), odd.culprits[counted]
        excess[culprits] = np.maximum(excess[culprits], 1)
        weights = np.round(64 * np.sign(sizes) * np.log1p(excess)).sum(axis=0)
        for at in np.flatnonzero(weights).tolist():
            self.weights[run.channels[at]] = self.weights.get(run.channels[at], 0) + int(weights[at])
        self.latest = dict(zip(run.channels, odd.values[counted[-1]].tolist(), strict=True))
        self.incident = incident

    def _are_rebounds(self, odd: OddRows, span: slice, run: RunLike) -> NDArray[np.bool_]:
        """The expectation follows an incident a little, so its recovery seems a small one the other way."""
        culprits = odd.culprits[span]
        earlier = np.array([self.bearing.get(channel, 0.0) for channel in run.channels])[culprits]
        sizes = odd.sizes[span][np.arange(len(culprits)), culprits]
        return np.asarray((sizes * earlier < 0) & (2 * np.abs(sizes) < np.abs(earlier)))

    def rank_channels(self) -> None:
        """The one that peaked may only have flickered, so they go by their weight over the whole incident."""
        moves = sorted(self.incident.channels, key=lambda move: -abs(self.weights.get(move.channel, 0)))
        self.incident = self.incident._replace(channels=tuple(moves))

    def look(self) -> list[float]:
        self.rank_channels()
        self.bearing = {move.channel: move.size for move in self.incident.channels}
        scores, self.unseen = self.unseen, [0.0, 0.0]
        self.next_look += min(max(self.next_look // 8, 1), _LONGEST_UNSEEN)
        return scores

    def note_end_time(self, run: RunLike) -> None:
        if run.first_row <= self.end < run.first_row + len(run):
            self.incident = self.incident._replace(end_time=run.time_of(self.end))

    def has_stayed(self, run: RunLike, row: int) -> bool:
        """Whether at this calm row the stream is still where the incident took it."""
        least = SLOW_ROWS * (
            2 if self.is_scheduled else 1 / 4
        )  # Sooner, the season may have come to meet it.
        if self.is_fault or not self.incident.channels or self.end - self.incident.start < least:
            return False
        channel, expected, value, _ = self.incident.channels[0]
        if channel not in run.channels or channel not in self.latest:
            return False
        now = float(run.values[row - run.first_row, run.channels.index(channel)])
        return abs(now - self.latest[channel]) < abs(value - expected) / 2 < abs(now - expected)

    def repair_row(self, run: RunLike, first: int) -> int | None:
        """The row from `first` on at which the last channel at fault is back, if that is in this run."""
        rows = []
        for channel, held in list(self.latest.items()):
            values = run.values[first - run.first_row :, run.channels.index(channel)]
            if (is_back := ~np.isnan(values) & (values != held)).any():
                rows.append(first + int(is_back.argmax()))
                del self.latest[channel]
        return None if self.latest else max(rows, default=first)

    def to_json(self) -> dict[str, Any]:
        latest = {channel: _or_none(value) for channel, value in self.latest.items()}
        return asdict(self) | {"incident": incident_to_json(self.incident), "latest": latest}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        found = cls(
            incident_from_json(saved["incident"]), bool(saved["has_alerted"]), bool(saved["is_scheduled"])
        )
        found.founded = None if saved["founded"] is None else int(saved["founded"])
        for name in ("last_odd", "odd_rows", "away_rows", "next_look"):
            setattr(found, name, int(saved[name]))
        spike, shift = map(float, saved["unseen"])
        found.unseen = [spike, shift]
        found.weights = {name: int(each) for name, each in saved["weights"].items()}
        found.bearing = {name: float(size) for name, size in saved["bearing"].items()}
        found.latest = {name: _or_nan(value) for name, value in saved["latest"].items()}
        if not 0 <= found.odd_rows < found.next_look:
            raise ValueError("its incidents are impossible")
        return found


def _or_none(value: float) -> float | None:
    return None if math.isnan(value) else value


def _or_nan(value: Any) -> float:
    return math.nan if value is None else float(value)


def incident_to_json(incident: Incident) -> dict[str, Any]:
    moves = [[move.channel, *map(_or_none, move[1:]), move.words] for move in incident.channels]
    times = {name: encode_time(getattr(incident, name)) for name in _TIMES}
    return incident._asdict() | times | {"peak": _or_none(incident.peak), "channels": moves}


def incident_from_json(saved: dict[str, Any]) -> Incident:
    moves = []
    for channel, *figures, words in saved["channels"]:
        move = Move(str(channel), *map(_or_nan, figures))
        moves.append(move.in_words(*words) if words else move)
    wholes: dict[str, Any] = {
        name: int(saved[name]) for name in ("start", "end", "peak_row", "pattern", "seen_before")
    }
    times = {name: decode_time(saved[name]) for name in _TIMES}
    rest: dict[str, Any] = {"peak": _or_nan(saved["peak"]), "channels": tuple(moves)}
    return Incident(**saved | wholes | times | rest)
