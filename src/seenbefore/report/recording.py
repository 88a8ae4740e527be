"""What is kept of one stream for its pictures."""

from collections.abc import Iterator
from typing import NamedTuple

from seenbefore._utils.errors import InputError
from seenbefore.alerts.alerts import Alerts
from seenbefore.alerts.records import Incident
from seenbefore.alerts.standing import Standing
from seenbefore.events.protocols import RunLike
from seenbefore.report.buckets import Buckets, Downsampler, of_rows
from seenbefore.report.story import Story
from seenbefore.report.times import Outage, RowTime, TimeLog, longest

_FEWEST_BUCKETS, _MOST_BUCKETS = 32, 32_768
_BUCKETS_AN_OUTAGE = 8


class Budget(NamedTuple):
    """How much of a stream is kept, in memory or on the page."""

    numbers: int
    """In its buckets. The page spends 11 bytes on each."""
    events: int
    stripes: int
    is_coarse: bool = False
    """A coarse page has only its first few lanes, in single precision, and no band."""

    def part(self, share: float) -> "Budget":
        """Never more than one stream's, nor too little to draw."""
        amounts = zip(self[:3], _LEAST_BUDGET[:3], ONE_STREAM[:3], strict=True)
        numbers, events, stripes = (min(max(int(share * each), least), most) for each, least, most in amounts)
        return Budget(numbers, events, stripes)


ONE_STREAM = Budget(numbers=450_000, events=2000, stripes=20_000)
_LEAST_BUDGET = Budget(numbers=1000, events=20, stripes=200)
# A fleet's overview takes some of the page.
FLEET_PAGE = Budget(numbers=240_000, events=2000, stripes=20_000)
_STREAMS_IN_MEMORY = 24


def budget_in_memory(keys: int) -> Budget:
    """Each key's. It falls by halves, so a growing fleet seldom has to cut down what it holds."""
    return ONE_STREAM.part(_STREAMS_IN_MEMORY / 2 ** (keys - 1).bit_length())


def coarse_budget(keys: int) -> Budget:
    """For each of so many keys beyond those in detail."""
    share = min(1000 / keys, 10)
    return Budget(int(500 * share), int(4 * share), int(48 * share), is_coarse=True)


def budgets_on_page(keys: int) -> list[Budget]:
    """For keys in order of rank. The first get most, as they are the ones that will be opened."""
    weights = [1 / (rank + 5) for rank in range(keys)]
    return [ONE_STREAM] if keys == 1 else [FLEET_PAGE.part(weight / sum(weights)) for weight in weights]


class Recording:
    def __init__(self, run: RunLike, budget: Budget, standing: Standing) -> None:
        self.channels, self.start, self.standing = run.channels, run.first_row, standing
        self.time_log, self.downsampler = TimeLog(run.first_row), Downsampler(run.first_row)
        self.story, self._budget = Story(run, budget.stripes, budget.events), budget
        self._peaks: dict[int, RowTime] = {}

    @property
    def end(self) -> int:
        return self.story.history.end

    @property
    def numbers_a_bucket(self) -> int:
        return 3 + 4 * len(self.channels)

    def widen(self, channels: tuple[str, ...]) -> None:
        if len(channels) > len(self.channels):
            self.downsampler.widen(len(channels) - len(self.channels))
            self.channels = self.story.channels = channels

    def require_next(self, run: RunLike) -> None:
        if run.first_row != self.end:
            raise InputError(
                f"runs must follow each other: the last ended before row {self.end:,}, "
                f"and this begins at row {run.first_row:,}"
            )

    def add(self, run: RunLike) -> None:
        """The standing has had this run already."""
        self.widen(run.channels)
        capacity, most_outages = self._capacities(self._budget)
        times = self.time_log.add(run, most_outages)
        self.downsampler.add(of_rows(run, times), capacity, _breaks(self.time_log.outages))
        self.story.add(run)
        rows = {one.peak_row for one in (*self.standing.closed, *self.standing.alerts.open_incidents)}
        fresh = {
            row: self.time_log.moment(row, run, times) for row in rows if run.first_row <= row < self.end
        }
        self._peaks = {row: moment for row, moment in self._peaks.items() if row in rows} | fresh

    def shrink(self, budget: Budget) -> None:
        self._budget, (capacity, most_outages) = budget, self._capacities(budget)
        self.time_log.fit(most_outages)
        self.downsampler.fit(capacity, _breaks(self.time_log.outages))
        self.story.shrink(budget.stripes, budget.events)

    def _capacities(self, budget: Budget, numbers_a_bucket: int = 0) -> tuple[int, int]:
        """How many buckets fit, and how many outages, each of which begins one more."""
        fitting = budget.numbers // (numbers_a_bucket or self.numbers_a_bucket)
        buckets = min(max(fitting, _FEWEST_BUCKETS), _MOST_BUCKETS)
        return buckets, min(buckets // _BUCKETS_AN_OUTAGE, budget.events)

    def buckets(self, size: int | None = None, outages: list[Outage] | None = None) -> Buckets:
        """By default, the finest that it has."""
        breaks = _breaks(self.time_log.outages if outages is None else outages)
        return self.downsampler.buckets(size or self.downsampler.size, breaks)

    def within(self, budget: Budget, numbers_a_bucket: int) -> tuple[int, list[Outage]]:
        """The size of bucket and the outages that fit the budget."""
        capacity, most_outages = self._capacities(budget, numbers_a_bucket)
        return self.downsampler.size_within(capacity), longest(self.time_log.outages, most_outages)

    def moments(self) -> Iterator[RowTime]:
        """Those of its marks and incidents."""
        yield from self._peaks.values()
        given = self.story.times
        for one in self.incidents:
            given |= {one.start: one.start_time, one.end or self.end: one.end_time}
        for row, time in given.items():
            if time is not None and self.start <= row < self.end:
                yield self.time_log.recalled(row, time)

    @property
    def incidents(self) -> list[Incident]:
        return [one for one in self.standing.incidents if one.channels and one.start < self.end]


def recorded(run: RunLike) -> Recording:
    """A run on its own, with the incidents that the default settings find."""
    standing = Standing(Alerts())
    standing.add(run, standing.alerts.turn(run).taken())
    recording = Recording(run, ONE_STREAM, standing)
    recording.add(run)
    return recording


def _breaks(outages: list[Outage]) -> list[int]:
    return [outage.after.row for outage in outages]
