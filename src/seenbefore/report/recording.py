"""What is kept of one stream for its pictures."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from seenbefore._utils.errors import InputError
from seenbefore.events.events import survivors
from seenbefore.events.explanations import Explanation
from seenbefore.report import band
from seenbefore.report.attention import Standing
from seenbefore.report.chronicle import Chronicle, Moment, Outage, longest
from seenbefore.report.envelope import Buckets, Envelope
from seenbefore.report.happenings import Happenings, foremost
from seenbefore.report.history import Hindsight, History
from seenbefore.report.incidents import Incident
from seenbefore.report.room import Room
from seenbefore.report.subjects import RunLike

MOST_ANOMALIES = 20
_MOST_FAULTS = 20
_FEWEST_BUCKETS, _MOST_BUCKETS = 32, 32_768
_BUCKETS_AN_OUTAGE = 8


class Recording:
    def __init__(self, run: RunLike, room: Room) -> None:
        self.channels, self.start, self.band = run.channels, run.first_row, band.band_of(run)
        self.chronicle, self.envelope = Chronicle(run.first_row), Envelope(run.first_row)
        self.history = History(run.first_row, run.change_log, room.stripes)
        self.happenings, self.standing = Happenings(), Standing()
        self.peaks: dict[int, tuple[Moment, int]] = {}
        """By row, when each incident was strongest, and the surviving id of its live regime."""
        self.faults: deque[tuple[Moment, Explanation]] = deque(maxlen=_MOST_FAULTS)
        """The latest channels that went missing or stuck."""
        self.words: dict[str, tuple[str, ...]] = {}
        self._room, self._rescaled_at = room, run.first_row

    @property
    def end(self) -> int:
        return self.history.end

    @property
    def numbers_a_bucket(self) -> int:
        return 3 + 2 * len(self.channels) * (1 if self.band is None else 2)

    def widen(self, channels: tuple[str, ...]) -> None:
        if len(channels) > len(self.channels):
            self.envelope.widen(len(channels) - len(self.channels))
            self.channels = channels

    def add(self, run: RunLike) -> None:
        if run.first_row != self.end:
            raise InputError(
                f"runs must follow each other: the last ended before row {self.end:,}, "
                f"and this begins at row {run.first_row:,}"
            )
        self.widen(run.channels)
        self.words |= run.words
        capacity, most_outages = self._capacities(self._room)
        times = self.chronicle.add(run, most_outages)
        rows = np.arange(run.first_row, run.first_row + len(run))
        each = Buckets(rows, times, run.anomaly, run.values, run.values, *band.limits(run, self.band))
        self.envelope.add(each, capacity, _breaks(self.chronicle.outages))
        self.history.add(run.change_log, run.first_row + len(run))
        moment_of = partial(self.chronicle.moment, run=run, times=times)
        self.happenings.add(run.events, moment_of, self._room.events)
        self.standing.add(run)
        self.faults += [(moment_of(one.row), one) for one in run.explanations if one.kind != "odd"]
        self._follow_peaks(run, moment_of)

    def _follow_peaks(self, run: RunLike, moment_of: Callable[[int], Moment]) -> None:
        survivor, peaks = survivors(run.events), {}
        for incident in self.standing.incidents.strongest():
            moment, regime = self.peaks.get(incident.row) or (moment_of(incident.row), incident.regime)
            peaks[incident.row] = moment, survivor.get(regime, regime)
        self.peaks = peaks
        rescales = [event.detected for event in run.events if event.kind == "rescale"]
        self._rescaled_at = max([self._rescaled_at, *rescales])

    def shrink(self, room: Room) -> None:
        self._room, (capacity, most_outages) = room, self._capacities(room)
        self.chronicle.fit(most_outages)
        self.envelope.fit(capacity, _breaks(self.chronicle.outages))
        self.history.shrink(room.stripes)
        self.happenings.kept = foremost(self.happenings.kept, room.events)

    def _capacities(self, room: Room) -> tuple[int, int]:
        """How many buckets fit, and how many outages, each of which begins one more."""
        buckets = min(max(room.numbers // self.numbers_a_bucket, _FEWEST_BUCKETS), _MOST_BUCKETS)
        return buckets, min(buckets // _BUCKETS_AN_OUTAGE, room.events)

    def buckets(self, size: int, outages: list[Outage] | None = None) -> Buckets:
        return self.envelope.buckets(size, _breaks(self.chronicle.outages if outages is None else outages))

    def within(self, room: Room) -> tuple[int, list[Outage]]:
        """The size of bucket and the outages that fit the room."""
        capacity, most_outages = self._capacities(room)
        return self.envelope.size_within(capacity), longest(self.chronicle.outages, most_outages)

    def moments(self) -> Iterator[Moment]:
        """Those of its events and anomalies."""
        yield from (happening.moment for happening in self.happenings.kept)
        yield from (moment for moment, _ in (*self.peaks.values(), *self.faults))

    def anomalies(self, hindsight: Hindsight) -> list[Incident]:
        """The strongest, each with its regime in hindsight."""

        def regime_at(row: int) -> int:
            # Where the shading is sampled the live regime is a better answer, unless it was another scale's.
            is_live = hindsight.is_thinned and row >= self._rescaled_at
            return self.peaks[row][1] if is_live else int(hindsight.stripes.at(row))

        strongest = self.standing.incidents.strongest()[:MOST_ANOMALIES]
        return [incident._replace(regime=regime_at(incident.row)) for incident in strongest]


def _breaks(outages: list[Outage]) -> list[int]:
    return [outage.after.row for outage in outages]
