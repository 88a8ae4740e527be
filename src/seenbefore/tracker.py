"""The tracker: checks, names and times around the compiled step."""

import math
import threading
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from seenbefore import describing, naming, regimes
from seenbefore.base.defaults import REMEMBER
from seenbefore.base.errors import InputError
from seenbefore.base.limits import MAX_FORECAST_STEPS, MAX_VALUE
from seenbefore.events import Event, EventBatch
from seenbefore.feeding import Batch, Slot, advance_slot
from seenbefore.kernel.step import REFUSED
from seenbefore.regimes import Regime
from seenbefore.rows import inputs
from seenbefore.rows.channels import Channels
from seenbefore.rows.clock import Clock, plain
from seenbefore.rows.inputs import Rows
from seenbefore.run import UNTRACKED, Context, Run, Step
from seenbefore.state import options, saving, tiers
from seenbefore.state.memory import RESULTS, State
from seenbefore.state.memory.block import Shape
from seenbefore.state.memory.scales import scales_of
from seenbefore.state.options import Auto, Options
from seenbefore.times.cells import Label, read_cell
from seenbefore.times.future import schedule
from seenbefore.times.reading import Kind, Reading
from seenbefore.times.stamps import Stamps
from seenbefore.times.timeline import Timeline, warn_of_skipping, warn_of_unread
from seenbefore.trail import Trail
from seenbefore.wording import counted

if TYPE_CHECKING:
    from seenbefore.forecast import Forecast
    from seenbefore.forecasting.paths import Future
    from seenbefore.outlook import Outlook

_NO_SLOT = Slot(0)
_SKIPPED = Step(math.nan, UNTRACKED, math.nan, math.nan)


class Tracker(saving.Saveable):
    """Follows a stream whose regimes come back, a row at a time and in bounded memory.

    Args:
        remember: The most regimes remembered. 0 forgets at each change.
        covariance: "auto" uses correlations where they exceed chance, "full" always and "diag" never.
            A variance, one for each channel, or a matrix is taken as known.
        lags: The order of each channel's autoregression inside a regime. "auto" uses those of the
            last eight lags that exceed chance, or of the last three past four channels.
        timescale: The rows in a block, when labelling. Blocks of 16 or more show spread, rhythm, waveform
            and correlation with the seven neighbouring columns, as well as level. "auto" chooses among
            blocks of 1 to 512 rows as the stream goes, and a number pins it. It never changes `log_density`.
        switch_rate: The probability of a change at each row.
        max_gap: A longer silence is an outage, and gives a "gap" event. It is a length such as "10m", or a
            number in the times' own unit, or of rows where there are none. "auto" goes by the stream's
            habit, and None finds no outages.
        season: "auto" uses the day and the week where rows have clock times and they help, and None uses no
            season. Otherwise one or more lengths, such as "1d", or a number of rows. Where the times are
            plain numbers, a number is in their unit.
        inputs: The names of columns that explain the channels, such as a load. They are not scored, and the
            tracker follows what they leave unexplained.

    Example:
        >>> import numpy as np, seenbefore as sb
        >>> watts = np.repeat([5, 120, 5], 200) + np.random.default_rng(0).normal(size=600)
        >>> tracker = sb.Tracker()
        >>> [(event.kind, event.regime) for event in tracker.update_many(watts).events]
        [('new', 1), ('return', 0)]
        >>> tracker.update(5.2).regime
        0
    """

    def __init__(
        self,
        *,
        remember: int = REMEMBER,
        covariance: Literal["auto", "full", "diag"] | ArrayLike = "auto",
        lags: int | Auto = "auto",
        timescale: float | Auto = "auto",
        switch_rate: float | Auto = "auto",
        max_gap: Any = "auto",
        season: Any = "auto",
        inputs: Any = None,
    ) -> None:
        given = Options(remember, covariance, lags, timescale, switch_rate, max_gap, season, inputs)
        self._options = options.checked(given)
        self._state: State | None = None
        self._channels = Channels(inputs=self._options.inputs or ())
        self._names: list[str] = []
        self._name_of: dict[int, str] = {}
        self._clock = Clock()
        self.timeline = Timeline()
        # The compiled step lets go of Python's own lock.
        self._lock = threading.RLock()
        self._slot = _NO_SLOT
        self._edits = 0  # Changes to the state that no row made.

    def __repr__(self) -> str:
        changed = {name: value for name, value in self.options.items() if value != _DEFAULTS[name]}
        settings = "".join(f", {name}={value!r}" for name, value in changed.items())
        seen = f"{self.rows:,} rows of {len(self.channels)} channels, {len(self.regimes)} regimes"
        return f"<Tracker: {seen}{settings}>"

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that make an empty tracker like this one."""
        return asdict(self._options)

    @property
    def channels(self) -> tuple[str, ...]:
        """The channels' names, in the order of means and forecasts: x0, x1 and so on for arrays."""
        return self._channels.tracked

    @property
    def columns(self) -> tuple[str, ...]:
        """The channels and the inputs, in the order of a row."""
        return self._channels.names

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

    @property
    def regimes(self) -> list[Regime]:
        """The regimes in memory, oldest first."""
        with self._lock:
            return (
                []
                if self._state is None
                else regimes.describe(
                    self._state, self._names, self._clock.reader(), self.timeline.reading.kind
                )
            )

    def update(self, row: Any, *, time: Any = None, learn: bool = True) -> Step:
        """Track one row: a number, a sequence, or a dict of channels. NaN or None is a missing value.

        With `learn=False` the row is scored against what was learned, and teaches nothing.
        """
        with self._lock:
            state, slot = self._state, self._slot
            if state is not None and type(row) is float and len(slot.values) == 1:
                slot.cells[0] = row
            elif state is None or not slot.takes(row, self._channels):
                state, time = self._fill_slot(row, time, learn)
                slot = self._slot
            if time is None:
                done = advance_slot(state.address, slot.row, slot.result, 0, learn)
                events = (
                    ()
                    if done == 1 and not state.waiting[0]
                    else self._finish(state, slot.row, None, done, learn)
                )
            elif self._stamp(time, learn):
                state = self._state or state
                done = advance_slot(state.address, slot.timed_row, slot.result, 0, learn)
                events = self._finish(state, slot.timed_row, time, done, learn)
            else:
                return _SKIPPED
            log_density, regime, probability, anomaly = slot.fields.tolist()
            regime = int(regime)
            # Several times quicker than calling Step.
            return tuple.__new__(
                Step, (log_density, regime, probability, anomaly, events, self._name_of.get(regime))
            )

    def _fill_slot(self, row: Any, time: Any, learn: bool) -> tuple[State, Any]:
        """The long way in. Gives the row's time, which may be among its fields."""
        state, read = self._accept(inputs.read_row(row, time, self._channels), learn)
        self._slot.row[:] = read.values
        time = None if read.times is None else read.times[0]
        return state, Label(time) if read.is_dated_in_part else time

    def _stamp(self, time: Any, learn: bool) -> bool:
        """Put a row's time in the slot, beside its values. False if the row has been seen already."""
        slot, timeline = self._slot, self.timeline
        if not math.hypot(*slot.values) <= MAX_VALUE:  # A refused row must not count as seen.
            inputs.require_in_range(slot.row, self.columns)
        seconds, slot.cells[-1], reading = read_cell(time, timeline.reading)
        if reading is not timeline.reading:
            self._read_as(reading)
        slot.cells[-2] = seconds
        if not learn or seconds != seconds or reading.kind is Kind.TIME_OF_DAY:
            return True
        was_skipping = timeline.order.ties_ahead
        if (taken := timeline.order.take(seconds, slot.values, reading.kind)) is not None:
            slot.cells[-2] = taken
        elif not was_skipping:
            warn_of_skipping("rows")
        return taken is not None

    def _read_as(self, reading: Reading) -> None:
        """The first clock time may replace the state with one that has room for seasons."""
        if reading != self.timeline.reading and (state := self._state) is not None:
            self.timeline.reading = reading
            if reading.has_clock and self._options.season == "auto" and not state.shape.has_seasons:
                state = self._state = state.with_seasons()
            state.set_clock(reading.has_clock, is_plain=reading.kind is Kind.NUMBER)

    def _finish(self, state: State, cells: Any, time: Any, done: int, learn: bool) -> tuple[Event, ...]:
        """Collect the row's events. The silence before it can fill the outbox, and leave the row undone."""
        if done == REFUSED:
            inputs.require_in_range(self._slot.row, self.columns)
        if type(time) is Label:
            time = time.given
        if type(time).__hash__ is None:  # The caller could change it later.
            time = plain(time)
        index = state.rows - done
        events: list[Event] = []
        while True:
            if state.waiting[0]:
                events += self._collect(state).read(self._clock.reader(index, [time]))
            if done:
                break
            done = advance_slot(state.address, cells, self._slot.result, 0, learn)
        if time is not None:
            self._clock.add_one(index, time, state.rows_in_play)
        return tuple(events)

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
            probabilities: Whether to fill `Run.probabilities`, which takes several times as long.
        """
        read = inputs.read_rows(rows, time, channels, self._channels)
        levels = None
        if quantiles is not None:
            from seenbefore import forecast

            levels = forecast.checked_levels(quantiles)
        with self._lock:
            if self._state is None and len(read.values) == 0:  # Nothing yet says how wide the stream is.
                trail = Trail([0], [], 0, {0: 0}, self.timescale)
                return Run(read, np.empty((RESULTS, 0)), [], Context(0, 0, {}, self._clock.reader(), trail))
            if (stamps := read.stamped(self.timeline.reading)) is not None:
                stamps.require_order(learn)
            state, read = self._accept(read, learn)
            kept = None
            if stamps is not None:
                read, stamps, kept = self._admit(state, read, stamps, learn)
                state = self._state or state
            if self._name_of:
                self._refresh_names(state)
            first, time_of = state.rows, self._clock.reader(state.rows, read.times)
            opening, openings = state.regime, state.serials()
            batch = Batch(state, read.values, stamps, learn, partial(self._collect, state))
            described = describing.track(batch, self.channels, levels, probabilities)
            if read.times is not None:
                self._clock.add(first, read.times, state.rows_in_play)
            trail = Trail(openings, batch.steps, state.shown, state.ids(), self.timescale)
            context = Context(
                first, opening, self._name_of, time_of, trail, stamps, self.timeline.origin, kept, batch.notes
            )
            if state.shape.inputs:
                read = read._replace(values=read.values[:, state.shape.channel_columns])
            run = Run(read, batch.results, batch.events, context)
            run.predictions, run.probabilities = described
            return run

    def _admit(self, state: State, rows: Rows, stamps: Stamps, learn: bool) -> tuple[Rows, Stamps, Any]:
        """The rows that have not been seen, their times, and a mask of them unless they are all."""
        kept = None
        if learn:
            found = stamps.admitted(self.timeline.order, rows.values)
            self.timeline.order, stamps = found.order, stamps._replace(seconds=found.times)
            if found.seen is not None:
                kept = ~found.seen
                rows = rows.only(np.flatnonzero(kept))
                stamps = stamps.at(kept, rows.times)
        if stamps.extent == "whole" and kept is not None:
            warn_of_skipping(counted(len(kept) - len(rows.values), "row"))
        if stamps.extent == "whole" and not state.rows and stamps.is_unread and not rows.is_dated_in_part:
            warn_of_unread(plain(rows.times[0]))
        self._read_as(stamps.reading)
        return rows, stamps, kept

    def _accept(self, rows: Rows, learn: bool) -> tuple[State, Rows]:
        """Check rows against the tracker. Only when they pass does it take their width or names."""
        if not learn and self._state is None:
            raise InputError("learn=False needs a tracker that has learned something; give it rows first")
        values, channels = inputs.accepted(rows, self._channels)
        if not self.rows:
            self._options.require_times(rows.times is not None)
        state = self._state or self._open(channels)
        if len(values):
            self._channels = channels
        return state, rows._replace(values=values, channels=self.channels)

    def _open(self, channels: Channels) -> State:
        self._state, self._slot = self._blank(channels, has_seasons=False), Slot(len(channels.names))
        return self._state

    def _blank(self, channels: Channels, *, has_seasons: bool) -> State:
        return State(Shape.of(self._options, channels.names, has_seasons))

    def _adopt(self, state: State) -> None:
        """Go on from a state that was loaded or rebuilt."""
        self._state, self._slot, reading = state, Slot(len(self.columns)), self.timeline.reading
        state.set_clock(reading.has_clock, is_plain=reading.kind is Kind.NUMBER)
        self._refresh_names(state)

    def _collect(self, state: State) -> EventBatch:
        """The events of the last call to the step."""
        return EventBatch(state.events(), self.channels, self._names, self.timeline.reading.kind)

    def _refresh_names(self, state: State) -> None:
        """Between calls to this, ids that have been retired stay, and do no harm."""
        self._name_of = {id: self._names[index] for id, index in state.names().items()}
        self._edits += 1

    def name(self, ids: int | Iterable[int], name: str | None) -> None:
        """Give one name to one regime or several. None takes a name away.

        Regimes that share a name share their visits, and no change is reported between them. A named regime
        is never evicted, and merges only with one of the same name. A name pins the scale.
        """
        if name is not None:
            naming.require_name(name)
        with self._lock:
            if (wanted := naming.known_ids(self._state, ids)) and self._state is not None:
                naming.name(self._state, wanted, name, self._names)
                self._refresh_names(self._state)

    def merge(self, ids: Iterable[int]) -> int:
        """Make several regimes one for good, and give its id, which is the lowest. It pins the scale."""
        with self._lock:
            if len(wanted := naming.known_ids(self._state, ids)) < 2 or self._state is None:
                raise InputError(f"a merge needs two regimes or more, not {wanted}")
            naming.merge(self._state, wanted, self._names)
            self._refresh_names(self._state)
            return wanted[0]

    def teach(self, rows: Any, name: Any, *, time: Any = None, channels: Sequence[str] | None = None) -> Any:
        """Found or strengthen a named regime from an example, which is no part of the stream. Gives its id.

        `name` may also hold a label for each row, or None where there is none, which gives a dict of each
        name's id. The other arguments are as for `update_many`, but times are not used.
        """
        from seenbefore.teaching import examples, teacher

        read = inputs.read_rows(rows, time, channels, self._channels, is_stream=False)
        with self._lock:
            values, accepted = inputs.accepted(read, self._channels)
            given, names = examples.labelled(values, name, self._names)
            state, ids = teacher.taught(self._state or self._blank(accepted, has_seasons=False), given, names)
            self._channels, self._names = accepted, names
            self._adopt(state)
            return ids[names.index(name)] if isinstance(name, str) else {names[at]: ids[at] for at in ids}

    def as_template(self) -> Self:
        """A new tracker that has had no row, and knows these regimes by the same ids and names."""
        from seenbefore.teaching import templates

        with self._lock:
            twin = self.__copy__()
        if twin._state is None or twin._state.is_blank:
            raise InputError("a template must have learned something; give it rows or teach it first")
        twin._clock, twin.timeline = Clock(), Timeline()
        twin._adopt(templates.of(twin._state))
        return twin

    def transitions(self, backend: str | None = None) -> Any:
        """A frame of the changes seen: `previous`, `regime`, `count`, and `probability` given `previous`."""
        from seenbefore import outlook

        with self._lock:
            return outlook.transitions(self._state, self._name_of, backend)

    def outlook(self, coverage: float = 0.8) -> "Outlook":
        """How much longer this visit should last, with a range of this coverage, and what may follow."""
        from seenbefore import outlook

        with self._lock:
            return outlook.outlook(self._state, self._name_of, self.timeline.reading.kind, coverage)

    def restart(self) -> None:
        """Begin a new recording: keep the memory, and assume nothing about where the stream now is."""
        with self._lock:
            if self._state is not None:
                self._state.restart()
                self.timeline.restart()
                self._edits += 1

    def forecast(self, steps: int = 1, inputs: Any = None) -> "Forecast":
        """The distribution of the row `steps` ahead, with switches allowed for. It changes nothing.

        `inputs` is as for `forecast_many`.
        """
        from seenbefore import forecast

        with self._lock:
            return forecast.one_row(*self._foresee(steps, inputs), self._channels)

    def forecast_many(
        self,
        steps: int,
        quantiles: ArrayLike | None = None,
        inputs: Any = None,
        *,
        backend: str | None = None,
    ) -> Any:
        """A frame of the next rows: `time`, and columns as in `Run.predictions`. It changes nothing.

        Args:
            steps: How many rows. They go on at the stream's usual step, or without times are numbered.
            quantiles: Levels at which to predict each channel, beside its mean.
            inputs: Those to come, if the tracker has any: a frame, an array or a dict of columns, with a
                value for each step or one for all.
            backend: "pandas" or "pyarrow", in place of Polars.
        """
        from seenbefore import forecast

        levels = [] if quantiles is None else forecast.checked_levels(quantiles)
        with self._lock:
            state, future = self._foresee(steps, inputs)
            times = forecast.times(state, future, self.timeline.reading.kind)
            return forecast.frame(times, forecast.columns(state, future, self.channels, levels), backend)

    def _foresee(self, steps: int, given: Any) -> tuple[State, "Future"]:
        from seenbefore import forecast

        if not isinstance(steps, Integral) or not 1 <= steps <= MAX_FORECAST_STEPS:
            raise InputError(f"steps must be a whole number from 1 to {MAX_FORECAST_STEPS:,}, not {steps!r}")
        if (state := self._state) is None:
            raise InputError("there is nothing to forecast from; give the tracker rows first")
        coming = schedule(self.timeline, steps, self._clock.reader()(state.rows - 1))
        return state, forecast.foreseen(
            state, inputs.read_inputs(given, self._channels.inputs, steps), coming
        )

    def to_bytes(self) -> bytes:
        """The whole state, in the format of docs/state.md."""
        with self._lock:
            header: saving.Header = {"holds": "tracker", "options": self.options}
            if self._state is None:
                return saving.pack(header, b"")
            times = self._clock.to_json(self._state.rows_in_play()) if self._clock.times else {}
            contents, body = tiers.write(self._state)
            header |= self._channels.to_json() | {"names": self._names, "times": times} | contents
            header |= self.timeline.to_json()
            return saving.pack(header, body)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        header, body = saving.unpack(data)
        if header.get("holds") != "tracker":
            raise InputError(f"the state holds a {header.get('holds')}, not a single tracker")
        with saving.refusing_damage():
            tracker = cls(**header["options"])
            if "arrays" in header or body:
                tracker._resume(header, body)
        return tracker

    def _resume(self, header: saving.Header, body: bytes) -> None:
        self._channels, self._clock = (
            Channels.from_json(header, self._options.inputs),
            Clock.from_json(header["times"]),
        )
        self.timeline = Timeline.from_json(header)
        self._names = list(map(str, header["names"]))
        if not self.channels:
            raise ValueError("it has no channels")
        state = self._blank(self._channels, has_seasons=tiers.has_seasons(header))
        tiers.read(state, header, body, len(self._names))
        self._adopt(state)

    def __copy__(self) -> Self:
        """An independent tracker in the same state, made far faster than by saving and loading."""
        twin = type(self)()
        copy_into(twin, self)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.__copy__()


def copy_into(twin: Tracker, source: Tracker) -> None:
    """Put a tracker in another's state, in the memory that it has if that fits."""
    with source._lock:
        twin._options, twin._channels = source._options, source._channels
        twin._names, twin._name_of = source._names.copy(), source._name_of.copy()
        twin._clock, twin.timeline = Clock(source._clock.times.copy()), source.timeline.copy()
        if (state := source._state) is None:
            twin._state, twin._slot = None, _NO_SLOT
        elif twin._state is not None and twin._state.layout is state.layout:
            twin._state.memory[:], twin._state.examples = state.memory, state.examples
        else:
            twin._state, twin._slot = state.copy(), Slot(len(source.columns))


def revision(tracker: Tracker) -> int:
    """Grows with every change to a tracker's state, and by one with a plain `update`."""
    return tracker.rows + tracker._edits


def starting_from(template: Tracker | None, options: dict[str, Any]) -> Tracker:
    """The tracker that each new key begins as a copy of."""
    fresh = Tracker(**options)
    if template is None:
        return fresh
    if not isinstance(template, Tracker):
        raise InputError(f"a template must be a Tracker, not a {type(template).__name__}")
    for name in options:
        if (own := template.options[name]) != fresh.options[name]:
            raise InputError(f"the template has {name}={own!r}, not {options[name]!r}; leave {name} out")
    return template.as_template()


_DEFAULTS = Tracker().options
