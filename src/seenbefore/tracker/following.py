"""The half of a tracker that takes rows: checks, names and times around the compiled step."""

import math
import threading
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from seenbefore._utils.errors import InputError
from seenbefore._utils.limits import MAX_VALUE
from seenbefore.events.change_log import ChangeLog
from seenbefore.events.events import Event, EventBatch
from seenbefore.io import alignment
from seenbefore.io import rows as inputs
from seenbefore.io.channels import Channels
from seenbefore.io.row_times import Clock, plain
from seenbefore.io.rows import Rows
from seenbefore.io.times.cells import Label
from seenbefore.io.times.reading import Reading
from seenbefore.io.times.timeline import Timeline
from seenbefore.io.words import Words, codes_by_channel
from seenbefore.kernel.step import REFUSED
from seenbefore.run import UNTRACKED, Context, Run, Step
from seenbefore.state.memory import RESULTS, State
from seenbefore.state.memory.block import Shape
from seenbefore.state.memory.scales import scales_of
from seenbefore.state.memory.summaries import set_apart
from seenbefore.state.memory.widening import widened
from seenbefore.state.options import Options
from seenbefore.tracker import predictions, times
from seenbefore.tracker.batch import Batch, Slot, advance_slot

_NO_SLOT = Slot(0)
_SKIPPED = Step(math.nan, UNTRACKED, math.nan, math.nan)


class Follower:
    """The base of `Tracker`, which is the class to use."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._state: State | None = None
        self._channels = Channels(inputs=self._options.inputs or ())
        self._names: list[str] = []
        self._name_of: dict[int, str] = {}
        self._clock = Clock()
        self.timeline = Timeline(Reading.of_unit(options.time_unit))
        # The compiled step lets go of Python's own lock.
        self._lock = threading.RLock()
        self._slot = _NO_SLOT
        self._edits = 0  # Changes to the state that no row made.

    @property
    def channels(self) -> tuple[str, ...]:
        """The channels' names, in the order of means and forecasts: x0, x1 and so on for arrays."""
        return self._channels.tracked

    @property
    def columns(self) -> tuple[str, ...]:
        """The channels and the inputs, in the order of a row."""
        return self._channels.names

    @property
    def words(self) -> dict[str, dict[str, int]]:
        """For each channel that holds words, the number that stands for each in means and forecasts."""
        return codes_by_channel(self._channels.words)

    @property
    def rows(self) -> int:
        """How many rows it has tracked."""
        return 0 if self._state is None else self._state.rows

    @property
    def timescale(self) -> int | None:
        """The rows in a block of the scale that the labels now come from. None while no scale has regimes."""
        with self._lock:
            state = self._state
            scale = scales_of(Shape(self._options, 1))[0] if state is None else state.scales[state.shown]
            return scale.size or None

    def update(self, row: Any, *, time: Any = None, learn: bool = True) -> Step:
        """Track one row: a number, a sequence, or a dict of channels. NaN or None is a missing value.

        With `learn=False` the row is scored against what was learned, and teaches nothing.
        """
        with self._lock:
            state, slot = self._state, self._slot
            if (
                state is not None
                and isinstance(row, float)
                and len(slot.values) == 1
                and not self._channels.words
            ):
                slot.cells[0] = row
            elif state is None or not slot.takes(row, self._channels):
                state, time = self._fill_slot(row, time, learn)
                slot = self._slot
            elif time is None and type(row) is dict:
                time = row.get(self._channels.time)
            cells = slot.row
            if time is not None or self._clock.times:
                if not math.hypot(*slot.values) <= MAX_VALUE:  # A refused row must not count as seen.
                    inputs.require_in_range(slot.row, self.columns)
                timeline, cells = self.timeline, slot.timed_row
                earlier = timeline.reading
                is_new = times.admit_one(timeline, slot, time, learn)
                if timeline.reading is not earlier and timeline.reading != earlier:
                    state = self._state = times.on_clock(state, timeline.reading)
                if not is_new:
                    return _SKIPPED
                if type(time) is Label:
                    time = time.given
                if type(time).__hash__ is None:  # The caller could change it later.
                    time = plain(time)
            done = advance_slot(state.address, cells, slot.result, 0, learn)
            is_quiet = done == 1 and not state.waiting[0]
            events = () if is_quiet else self._finish(state, cells, time, done, learn)
            if time is not None:
                self._clock.add_one(state.rows - 1, time, state.rows_in_play)
            log_density, regime, probability, anomaly = slot.fields.tolist()
            regime = int(regime)
            # Several times quicker than calling Step.
            return tuple.__new__(
                Step, (log_density, regime, probability, anomaly, events, self._name_of.get(regime))
            )

    def _fill_slot(self, row: Any, time: Any, learn: bool) -> tuple[State, Any]:
        """The long way in. Gives the row's time, which may be among its fields."""
        read, channels = self._accepted(inputs.read_row(row, time, self._channels), learn)
        state = self._open(channels, has_seasons=False)
        self._slot.row[:] = read.values
        time = None if read.times is None else read.times[0]
        return state, Label(time) if read.is_dated_in_part else time

    def _finish(self, state: State, cells: Any, time: Any, done: int, learn: bool) -> tuple[Event, ...]:
        """Collect the row's events. The silence before it can fill the buffer, and leave it undone."""
        if done == REFUSED:
            inputs.require_in_range(self._slot.row, self.columns)
        index = state.rows - done
        events: list[Event] = []
        while True:
            if state.waiting[0]:
                events += self._collect(state, self._channels.words).read(self._clock.reader(index, [time]))
            if done:
                return tuple(events)
            done = advance_slot(state.address, cells, self._slot.result, 0, learn)

    def update_many(
        self,
        rows: Any,
        *,
        time: Any = None,
        channels: Sequence[str] | None = None,
        learn: bool = True,
        quantiles: ArrayLike | None = None,
        probabilities: bool = False,
    ) -> Run:
        """Track rows, going on from the same state as `update`.

        Args:
            rows: An array of shape (n,) or (n, channels), a data frame, or a list of dicts.
            time: The name of the time column, or a time for each row. A frame's is found unasked.
            channels: Names for an array's columns, or which columns of a frame or of dicts to track.
            learn: False scores the rows against what was learned, and learns nothing.
            quantiles: Levels at which to predict each channel, into `Run.predictions`.
            probabilities: Whether to fill `Run.probabilities`, which takes up to twice as long.
        """
        read = inputs.read_rows(rows, time, channels, self._channels)
        levels = checked_levels(quantiles)
        with self._lock:
            if self._state is None and len(read.values) == 0:  # Nothing yet says how wide the stream is.
                change_log = ChangeLog([0], [], 0, {0: 0}, self.timescale)
                return Run(
                    read, np.empty((RESULTS, 0)), [], Context(0, 0, {}, self._clock.reader(), change_log)
                )
            if (stamps := read.stamped(self.timeline.reading)) is not None:
                stamps.require_order(learn)
            read, accepted = self._accepted(read._replace(stamps=stamps), learn)
            are_first = not self.rows
            run = self._track(read, accepted, learn, levels, probabilities)
        times.warn(read, run.skipped, run.set_back, are_first=are_first)
        return run

    def _track(
        self, rows: Rows, channels: Channels, learn: bool, levels: Sequence[float] | None, probabilities: bool
    ) -> Run:
        """`update_many` past its checks, which a fleet makes once for all its keys."""
        with self._lock:
            timeline, earlier = self.timeline, self.timeline.reading
            rows, admitted = times.admit(timeline, rows, learn)
            state = self._open(channels, has_seasons=timeline.reading.has_clock)
            if timeline.reading != earlier:
                state = self._state = times.on_clock(state, timeline.reading)
            if self._name_of:
                self._refresh_names(state)
            first, opening, openings = state.rows, state.regime, state.serials()
            time_of = self._clock.reader(first, rows.times)
            batch = Batch(state, rows.values, admitted, learn, partial(self._collect, state, rows.words))
            described = predictions.track(batch, channels.tracked, levels, probabilities)
            if rows.times is not None:
                self._clock.add(first, rows.times, state.rows_in_play)
            shown, has_inputs = state.shown, bool(state.shape.inputs)
            change_log = ChangeLog(
                openings, batch.steps, shown, state.ids(), state.scales[shown].size or None
            )
            context = Context(
                first,
                opening,
                self._name_of,
                time_of,
                change_log,
                timeline.origin,
                admitted,
                batch.notes,
                has_inputs,
            )
            if has_inputs:
                rows = rows._replace(values=rows.values[:, state.shape.channel_columns])
            run = Run(rows, batch.results, batch.events, context)
            run.predictions, run.probabilities = described
            return run

    def _accepted(self, rows: Rows, learn: bool) -> tuple[Rows, Channels]:
        """Rows that have been checked against the tracker, and its channels once it takes them."""
        if not learn and self._state is None:
            raise InputError("learn=False needs a tracker that has learned something; give it rows first")
        rows, channels = alignment.accepted(rows, self._channels, learn)
        require_room(self._options, self._channels, channels)
        if not self.rows:
            self._options.require_times(rows.times is not None)
        return rows, channels

    def _open(self, channels: Channels, *, has_seasons: bool) -> State:
        """Take the width and the names of rows that have been accepted."""
        if self._state is None:
            self._state = self._blank(channels, has_seasons=has_seasons)
            self._slot = Slot(len(channels.names))
        elif self._state.shape.columns < len(channels.names):
            self._state, self._slot = widened(self._state, len(channels.names)), Slot(len(channels.names))
            self._edits += 1
        self._channels = channels
        if channels.words:
            set_apart(
                self._state, (at for at, name in enumerate(channels.tracked) if channels.words.get(name))
            )
        return self._state

    def _blank(self, channels: Channels, *, has_seasons: bool) -> State:
        return State(Shape.of(self._options, channels.names, has_seasons))

    def _adopt(self, state: State) -> None:
        """Go on from a state that was loaded or rebuilt."""
        self._state, self._slot = times.on_clock(state, self.timeline.reading), Slot(len(self.columns))
        self._refresh_names(self._state)

    def _collect(self, state: State, words: Words) -> EventBatch:
        """The events of the last call to the step."""
        return EventBatch(state.events(), self.channels, self._names, self.timeline.reading.kind, words)

    def _refresh_names(self, state: State) -> None:
        """Between calls to this, ids that have been retired stay, and do no harm."""
        self._name_of = {id: self._names[index] for id, index in state.names().items()}
        self._edits += 1


def require_room(options: Options, known: Channels, channels: Channels) -> None:
    """Refuse channels that cannot join, before anything has changed."""
    if not 0 < len(known.names) < len(channels.names):
        return
    if np.ndim(options.covariance):
        raise InputError(
            f"{channels.names[-1]!r} cannot join, as the covariance was given for the other channels alone; "
            "leave it out by naming them"
        )
    State(Shape.of(options, channels.names, has_seasons=True))


def checked_levels(quantiles: ArrayLike | None) -> list[float] | None:
    if quantiles is None:
        return None
    from seenbefore.forecast import distribution

    return distribution.checked_levels(quantiles)
