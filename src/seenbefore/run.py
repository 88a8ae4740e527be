"""What `update` and `update_many` return."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore.events import explanations
from seenbefore.events.change_log import ChangeLog
from seenbefore.events.events import Event, EventBatch, Segment
from seenbefore.events.explanations import Explanation
from seenbefore.events.visits import Gap, Path, Span, VisitBuilder, gaps_among
from seenbefore.io.rows import Rows
from seenbefore.io.times.timeline import Admission
from seenbefore.io.words import Words
from seenbefore.kernel import step
from seenbefore.kernel.anomaly.notes import MISSING, NOTE, STUCK

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from seenbefore.events.protocols import TrackerLike


UNTRACKED = -1
_NO_NOTES = np.empty(0, NOTE)


class Step(NamedTuple):
    """What one row showed, given the rows up to it.

    Example:
        >>> import seenbefore as sb
        >>> watts = np.repeat([5, 120, 5, 120], 200) + np.random.default_rng(0).normal(0, 3, 800)
        >>> tracker = sb.Tracker()
        >>> steps = [tracker.update(reading) for reading in watts]
        >>> steps[150].regime, steps[350].regime, steps[550].regime
        (0, 1, 0)
    """

    log_density: float
    """ln p(row | earlier rows), in the data's units. NaN when no channel in the row had varied."""
    regime: int
    """-1 for a row that was skipped, as the tracker had already seen it. Its scores are NaN."""
    probability: float
    """The probability of that regime."""
    anomaly: float
    """-log10 of how often a row this surprising is expected: 3 means one in a thousand."""
    events: tuple[Event, ...] = ()
    name: str | None = None
    """The regime's name, if it has been given one."""


class Context(NamedTuple):
    """What a run needs to know of its tracker."""

    first_row: int
    opening_regime: int
    names: Mapping[int, str]
    time_of: Callable[[int], Any]
    change_log: ChangeLog
    origin: float | None = None
    """The time of the recording's first row."""
    admitted: Admission | None = None
    notes: Sequence[Any] = ()
    has_inputs: bool = False


class Run:
    """The fields of `Step` for many rows, as arrays.

    `hindsight`, `segments` and `plot` look ahead, to the end of the run. Everything else is what was
    known at each row. Rows that the tracker had already seen are skipped, and have no place in the arrays.

    Example:
        >>> import seenbefore as sb
        >>> watts = np.repeat([5, 120, 5, 120], 200) + np.random.default_rng(0).normal(0, 3, 800)
        >>> run = sb.Tracker().update_many(watts)
        >>> run.regime[[150, 350, 550, 750]].tolist()
        [0, 1, 0, 1]
        >>> [event.kind for event in run.events if event.is_change]
        ['new', 'return', 'return']
    """

    words: Words = MappingProxyType({})
    """For a channel of words, those that its `values` are places among."""

    def __init__(self, rows: Rows, results: Floats, batches: Sequence[EventBatch], context: Context) -> None:
        self.results = results
        self.log_density: Floats = results[step.LOG_DENSITY]
        self.regime: NDArray[np.int64] = results[step.REGIME].astype(np.int64)
        self.probability: Floats = results[step.PROBABILITY]
        self.anomaly: Floats = results[step.ANOMALY_SCORE]
        self.predictions: dict[str, Floats] = {}
        """With `quantiles`, columns such as `price_mean` and `price_q0.01`, made before each row was seen."""
        self.probabilities: dict[int, Floats] = {}
        """With `probabilities=True`, each id's at each row. The rest is the chance of none of them."""
        self.values, self.times = rows.values, rows.times
        self.channels: tuple[str, ...] = rows.channels or ()
        if rows.words:
            self.words = rows.words
        self.first_row = context.first_row
        self.names = dict(context.names)
        """The name of each named id. Merges and moves between scales give no id another name."""
        self.change_log, self.time_of = context.change_log, context.time_of
        self._kept = context.admitted and context.admitted.kept
        self.skipped = 0 if self._kept is None else len(self._kept) - len(self.regime)
        """How many rows were not tracked, because the tracker had already seen them."""
        self.set_back = [] if context.admitted is None else context.admitted.set_back
        """The places, among the rows given, at which the clock proved to have been set back."""
        self.stamps, self.origin, self.has_inputs = rows.stamps, context.origin, context.has_inputs
        self._rows, self._batches, self._context = rows, batches, context
        # Most runs of a live feed have neither, and a cached property is slow the first time.
        if not (batches or context.notes):
            self.events, self.faults, self.notes = [], [], _NO_NOTES

    def __len__(self) -> int:
        return len(self.regime)

    def __repr__(self) -> str:
        changes = sum(event.is_change for event in self.events)
        return f"<Run: {len(self):,} rows, {len(np.unique(self.hindsight))} regimes, {changes:,} changes>"

    @property
    def kept(self) -> NDArray[np.bool_]:
        """For each row that was given, whether it was tracked."""
        return np.broadcast_to(True, len(self)) if self._kept is None else self._kept

    @property
    def expected(self) -> Floats:
        """By row and channel, what `anomaly` and the alerts judged each value against. NaN if nothing did."""
        return step.expectations_in(self.results)[:, 0]

    @property
    def spread(self) -> Floats:
        """The standard deviation about `expected`."""
        return step.expectations_in(self.results)[:, 1]

    @cached_property
    def events(self) -> list[Event]:
        return [event for batch in self._batches for event in batch.read(self.time_of)]

    @cached_property
    def explanations(self) -> list[Explanation]:
        """For rows whose `anomaly` is 2 or more, the channel and what was expected of it. Also faults."""
        return explanations.read(self.notes, self.channels)

    @cached_property
    def faults(self) -> list[Explanation]:
        """The explanations of channels that are missing or stuck."""
        return explanations.read(self.notes, self.channels, (MISSING, STUCK))

    @cached_property
    def notes(self) -> NDArray[Any]:
        """All that the anomaly score had to say, as the kernel wrote it."""
        return np.frombuffer(b"".join(self._context.notes), NOTE)

    @cached_property
    def name(self) -> NDArray[np.object_]:
        """The name of each row's regime, or None."""
        return names_of(self.regime, self.names)

    @property
    def span(self) -> Span:
        first, time_of = self.first_row, self.time_of
        ends = (time_of(first), time_of(first + len(self) - 1)) if len(self) else (None, None)
        return Span(self._context.opening_regime, first, first + len(self), *ends)

    @cached_property
    def _path(self) -> Path:
        return self.change_log.hindsight(self.first_row)

    @cached_property
    def gaps(self) -> list[Gap]:
        """Found without reading the other events, which can be many."""
        batches = (batch for batch in self._batches if batch.queue.has_gap())
        return gaps_among(event for batch in batches for event in batch.read(self.time_of))

    @cached_property
    def visits(self) -> list[Segment]:
        """The rows of `segments`, as named tuples."""
        if not len(self):
            return []
        builder = VisitBuilder(self.span, self.names)
        return [*builder.change(self._path, self.time_of, self.gaps), builder.close()]

    @cached_property
    def hindsight(self) -> NDArray[np.int64]:
        """Each row's regime as known at the end of the run, at the scale that was then shown."""
        return self._path.regimes.repeat(self._path.durations(self.first_row + len(self)))

    def columns(self) -> dict[str, Any]:
        """The live outputs by column name, with `name` once any regime has one."""
        columns: dict[str, Any] = {"log_density": self.log_density, "regime": self.regime}
        if self.names:
            columns["name"] = self.name.tolist()
        return columns | {"probability": self.probability, "anomaly": self.anomaly} | self.predictions

    def to_frame(
        self, backend: str | None = None, *, hindsight: bool = False, probabilities: bool = False
    ) -> Any:
        """The live outputs, in a frame of the kind that went in, with its index or time column.

        Arrays give a Polars frame. `backend` asks for "pandas", "polars" or "pyarrow" instead.
        `hindsight` adds that column, which looks ahead, and `hindsight_name` once any regime has a name.
        `probabilities` adds one for each id, such as `probability_0`, if the run recorded them.
        """
        from seenbefore.io import frames

        rows, columns = self._rows, self.columns()
        if hindsight:
            columns["hindsight"] = self.hindsight
            if self.names:
                columns["hindsight_name"] = names_of(self.hindsight, self.names).tolist()
        if probabilities:
            if len(self) and not self.probabilities:
                raise InputError(
                    "no probabilities were recorded; use Tracker.update_many(rows, probabilities=True)"
                )
            columns |= {f"probability_{id}": each for id, each in self.probabilities.items()}
        return frames.aligned(columns, rows.frame, rows.time_name, self.times, backend).to_native()

    def segments(self, backend: str | None = None) -> Any:
        """A frame with a row for each visit, and the fields of `Segment` that apply as its columns."""
        from seenbefore.io import frames

        columns = visit_columns(self.visits, has_names=bool(self.names), has_times=self.times is not None)
        return frames.build(columns, self._rows.frame, backend).to_native()

    def plot(self) -> "Figure":
        """Draw the channels shaded by regime, with events and anomalies. Needs the `plot` extra."""
        from seenbefore.report.plotting import plot

        return plot(self)

    def report(self, path: str | os.PathLike[str], tracker: "TrackerLike", title: str = "Regimes") -> None:
        """Write an interactive page. `tracker`, which made this run, describes the regimes."""
        from seenbefore.report import Report

        report = Report(title)
        report.add(self)
        report.write(path, {None: tracker})

    @property
    def seconds(self) -> Floats | None:
        """Each row's time as the tracker followed it."""
        return None if self._context.admitted is None else self._context.admitted.seconds

    def relabelled(self, labels: NDArray[np.int64], timescale: int | None) -> "Run":
        """The same rows, scores and gaps, with these labels in hindsight and no other events."""
        change_log = ChangeLog.of_labels(labels, self.first_row, timescale)
        run = Run(self._rows, self.results, self._batches, self._context._replace(change_log=change_log))
        run.regime, run.events = labels, [event for event in self.events if event.kind == "gap"]
        return run


def visit_columns(visits: Sequence[Segment], *, has_names: bool, has_times: bool) -> dict[str, list[Any]]:
    is_used = {"name": has_names, "start_time": has_times, "end_time": has_times}
    fields = [field for field in Segment._fields if is_used.get(field, True)]
    return {field: [getattr(visit, field) for visit in visits] for field in fields}


def names_of(regimes: NDArray[np.int64], names: Mapping[int, str]) -> NDArray[np.object_]:
    found = np.full(len(regimes), None, object)
    for regime, name in names.items():
        found[regimes == regime] = name
    return found
