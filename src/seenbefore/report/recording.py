"""What is kept of one stream for its pictures."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from seenbefore._utils.errors import InputError
from seenbefore.alerts.alerts import Alerts
from seenbefore.alerts.ranking import MOST_KEPT, Standing
from seenbefore.alerts.records import Incident
from seenbefore.events.change_log import Hindsight, History
from seenbefore.events.events import Event, row_of, survivors
from seenbefore.events.explanations import Explanation
from seenbefore.events.protocols import RunLike
from seenbefore.report.buckets import Buckets, Downsampler, band_limits, band_of
from seenbefore.report.times import Moment, Outage, TimeLog, longest

_MOST_FAULTS = 20
_FEWEST_BUCKETS, _MOST_BUCKETS = 32, 32_768
_BUCKETS_AN_OUTAGE = 8


class Budget(NamedTuple):
    """How much of a stream is kept, in memory or on the page."""

    numbers: int
    """In its buckets. The page spends 11 bytes on each."""
    events: int
    stripes: int

    def part(self, share: float) -> "Budget":
        """Never more than one stream's, nor too little to draw."""
        amounts = zip(self, _LEAST_BUDGET, ONE_STREAM, strict=True)
        return Budget(*(min(max(int(share * amount), least), most) for amount, least, most in amounts))


ONE_STREAM = Budget(numbers=280_000, events=2000, stripes=20_000)
_LEAST_BUDGET = Budget(numbers=1000, events=20, stripes=200)
# A fleet's overview takes some of the page.
FLEET_PAGE = Budget(numbers=200_000, events=2000, stripes=20_000)
_STREAMS_IN_MEMORY = 32


def budget_in_memory(keys: int) -> Budget:
    """Each key's. It falls by halves, so a growing fleet seldom has to cut down what it holds."""
    return ONE_STREAM.part(_STREAMS_IN_MEMORY / 2 ** (keys - 1).bit_length())


def budgets_on_page(keys: int) -> list[Budget]:
    """For keys in order of rank. The first get most, as they are the ones that will be opened."""
    weights = [1 / (rank + 5) for rank in range(keys)]
    return [ONE_STREAM] if keys == 1 else [FLEET_PAGE.part(weight / sum(weights)) for weight in weights]


class LoggedEvent(NamedTuple):
    event: Event
    moment: Moment = Moment(0, 0.0, None)
    seemed_new: bool = False
    """Whether it was reported as a new regime, and a merge has since made it a return."""

    @property
    def is_important(self) -> bool:
        return self.event.kind not in ("return", "merge", "rescale")


class EventLog:
    """A stream's latest events, under the ids that survive its merges."""

    def __init__(self) -> None:
        self.count = 0
        self.undone = 0
        """The changes that were dropped, as both sides proved to be one regime."""
        self.kept: list[LoggedEvent] = []

    def add(self, events: Sequence[Event], moment_of: Callable[[int], Moment], most: int) -> None:
        self.count += len(events)
        added = [LoggedEvent(event) for event in events]
        if survivor := survivors(events):
            before = len(self.kept) + len(added)
            self.kept, added = (_after_merges(some, survivor) for some in (self.kept, added))
            self.undone += before - len(self.kept) - len(added)
        # Looking up a time is slow, and most of a long run's events are not kept.
        self.kept += [one._replace(moment=moment_of(row_of(one.event))) for one in latest_events(added, most)]
        if len(self.kept) > 2 * most:
            self.kept = latest_events(self.kept, most)


def latest_events(logged: list[LoggedEvent], most: int) -> list[LoggedEvent]:
    """The latest, in order. Routine ones cannot crowd out the important, which get up to half the places."""
    important = [at for at, one in enumerate(logged) if one.is_important][-(most // 2) :]
    rest = sorted(set(range(len(logged))) - set(important))[len(important) - most :]
    return [logged[at] for at in sorted(important + rest)]


def _after_merges(logged: Iterable[LoggedEvent], survivor: dict[int, int]) -> list[LoggedEvent]:
    found = []
    for one in logged:
        event = one.event
        if event.regime in survivor or event.previous in survivor:
            regime, previous = (survivor.get(id, id) for id in (event.regime, event.previous))
            if event.is_change and regime == previous:
                continue
            seemed_new = event.kind == "new" and regime != event.regime
            event = replace(
                event, regime=regime, previous=previous, kind="return" if seemed_new else event.kind
            )
            one = LoggedEvent(event, one.moment, one.seemed_new or seemed_new)
        found.append(one)
    return found


class Recording:
    def __init__(self, run: RunLike, budget: Budget, standing: Standing | None = None) -> None:
        """Without a `standing` that its caller keeps up, it finds the incidents by the default settings."""
        self.channels, self.start, self.band = run.channels, run.first_row, band_of(run)
        self.time_log, self.downsampler = TimeLog(run.first_row), Downsampler(run.first_row)
        self.history = History(run.first_row, run.change_log, budget.stripes)
        self.event_log, self.standing = EventLog(), standing or Standing()
        self._alerts = None if standing else Alerts()
        self.peaks: dict[int, tuple[Moment, int]] = {}
        """By row, when each incident was strongest, and the surviving id of its live regime."""
        self.faults: deque[tuple[Moment, Explanation]] = deque(maxlen=_MOST_FAULTS)
        """The latest channels that went missing or stuck."""
        self.words: dict[str, tuple[str, ...]] = {}
        self._budget, self._rescaled_at = budget, run.first_row

    @property
    def end(self) -> int:
        return self.history.end

    @property
    def numbers_a_bucket(self) -> int:
        return 3 + 2 * len(self.channels) * (1 if self.band is None else 2)

    def widen(self, channels: tuple[str, ...]) -> None:
        if len(channels) > len(self.channels):
            self.downsampler.widen(len(channels) - len(self.channels))
            self.channels = channels

    def add(self, run: RunLike) -> None:
        if run.first_row != self.end:
            raise InputError(
                f"runs must follow each other: the last ended before row {self.end:,}, "
                f"and this begins at row {run.first_row:,}"
            )
        self.widen(run.channels)
        self.words |= run.words
        capacity, most_outages = self._capacities(self._budget)
        times = self.time_log.add(run, most_outages)
        rows = np.arange(run.first_row, run.first_row + len(run))
        each = Buckets(rows, times, run.anomaly, run.values, run.values, *band_limits(run, self.band))
        self.downsampler.add(each, capacity, _breaks(self.time_log.outages))
        self.history.add(run.change_log, run.first_row + len(run))
        moment_of = partial(self.time_log.moment, run=run, times=times)
        self.event_log.add(run.events, moment_of, self._budget.events)
        if self._alerts is not None:
            self.standing.add(run, self._alerts.turn(run).taken(), self._alerts.open_incidents)
        self.faults += [(moment_of(one.row), one) for one in run.faults]
        self._follow_peaks(run, moment_of)

    def _follow_peaks(self, run: RunLike, moment_of: Callable[[int], Moment]) -> None:
        survivor, peaks = survivors(run.events), {}
        for row in (incident.peak_row for incident in self.standing.departures if incident.channels):
            if row in self.peaks or row >= run.first_row:  # One may have peaked before the recording began.
                moment, regime = self.peaks.get(row) or (moment_of(row), run.regime.item(row - run.first_row))
                peaks[row] = moment, survivor.get(regime, regime)
        self.peaks = peaks
        rescales = [event.detected for event in run.events if event.kind == "rescale"]
        self._rescaled_at = max([self._rescaled_at, *rescales])

    def shrink(self, budget: Budget) -> None:
        self._budget, (capacity, most_outages) = budget, self._capacities(budget)
        self.time_log.fit(most_outages)
        self.downsampler.fit(capacity, _breaks(self.time_log.outages))
        self.history.shrink(budget.stripes)
        self.event_log.kept = latest_events(self.event_log.kept, budget.events)

    def _capacities(self, budget: Budget) -> tuple[int, int]:
        """How many buckets fit, and how many outages, each of which begins one more."""
        buckets = min(max(budget.numbers // self.numbers_a_bucket, _FEWEST_BUCKETS), _MOST_BUCKETS)
        return buckets, min(buckets // _BUCKETS_AN_OUTAGE, budget.events)

    def buckets(self, size: int | None = None, outages: list[Outage] | None = None) -> Buckets:
        """By default, the finest that it has."""
        breaks = _breaks(self.time_log.outages if outages is None else outages)
        return self.downsampler.buckets(size or self.downsampler.size, breaks)

    def within(self, budget: Budget) -> tuple[int, list[Outage]]:
        """The size of bucket and the outages that fit the budget."""
        capacity, most_outages = self._capacities(budget)
        return self.downsampler.size_within(capacity), longest(self.time_log.outages, most_outages)

    def moments(self) -> Iterator[Moment]:
        """Those of its events and anomalies."""
        yield from (logged.moment for logged in self.event_log.kept)
        yield from (moment for moment, _ in (*self.peaks.values(), *self.faults))

    def anomalies(self, hindsight: Hindsight) -> list[tuple[Incident, int]]:
        """The strongest incidents, each with its regime in hindsight."""

        def regime_at(row: int) -> int:
            # Where the shading is sampled the live regime is a better answer, unless it was another scale's.
            is_live = hindsight.is_thinned and row >= self._rescaled_at
            return self.peaks[row][1] if is_live else int(hindsight.stripes.at(row))

        strongest = [one for one in self.standing.departures if one.peak_row in self.peaks][:MOST_KEPT]
        return [(incident, regime_at(incident.peak_row)) for incident in strongest]


def _breaks(outages: list[Outage]) -> list[int]:
    return [outage.after.row for outage in outages]
