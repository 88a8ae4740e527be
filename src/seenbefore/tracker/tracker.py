"""The tracker: its options, names, teaching, forecasts and saving. Rows come in through `following`."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, Self

from numpy.typing import ArrayLike

from seenbefore import regimes
from seenbefore._utils.defaults import REMEMBER
from seenbefore._utils.errors import InputError
from seenbefore._utils.limits import MAX_FORECAST_STEPS
from seenbefore.io import alignment
from seenbefore.io import rows as inputs
from seenbefore.io.channels import Channels
from seenbefore.io.row_times import Clock
from seenbefore.io.times.future import schedule
from seenbefore.io.times.reading import Reading
from seenbefore.io.times.timeline import Timeline
from seenbefore.regimes import Regime
from seenbefore.state import envelope, options, tiers
from seenbefore.state.memory import State
from seenbefore.state.memory.widening import widened
from seenbefore.state.options import Auto, Options
from seenbefore.tracker import names as naming
from seenbefore.tracker.batch import Slot
from seenbefore.tracker.following import Follower, checked_levels, require_room

if TYPE_CHECKING:
    from seenbefore.forecast.distribution import Forecast
    from seenbefore.forecast.outlook import Outlook
    from seenbefore.forecast.paths import Future


class Tracker(Follower, envelope.Saveable):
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
        time_unit: What times that are numbers stand for: Unix times in "s", "ms", "us" or "ns", "excel",
            "yyyymmdd", "yyyymmddhhmm", "yyyymmddhhmmss", or "plain" for themselves. "auto" goes by the rows.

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
        time_unit: str = "auto",
    ) -> None:
        super().__init__(
            options.checked(
                Options(
                    remember, covariance, lags, timescale, switch_rate, max_gap, season, inputs, time_unit
                )
            )
        )

    def __repr__(self) -> str:
        changed = {name: value for name, value in self.options.items() if value != _DEFAULTS[name]}
        settings = "".join(f", {name}={value!r}" for name, value in changed.items())
        seen = f"{self.rows:,} rows of {len(self.channels)} channels, {len(self.regimes)} regimes"
        return f"<Tracker: {seen}{settings}>"

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that make an empty tracker like this one."""
        return vars(self._options).copy()

    @property
    def regimes(self) -> list[Regime]:
        """The regimes in memory, oldest first."""
        with self._lock:
            if self._state is None:
                return []
            return regimes.describe(
                self._state, self._names, self._clock.reader(), self.timeline.reading.kind
            )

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
        from seenbefore.tracker.teaching import examples, teacher

        read = inputs.read_rows(rows, time, channels, self._channels, is_stream=False)
        with self._lock:
            read, accepted = alignment.accepted(read, self._channels, True)
            require_room(self._options, self._channels, accepted)
            given, names = examples.labelled(read.values, name, self._names)
            state = self._state or self._blank(accepted, has_seasons=False)
            if state.shape.columns < len(accepted.names):
                state = widened(state, len(accepted.names))
            state, ids = teacher.taught(state, given, names)
            self._channels, self._names = accepted, names
            self._adopt(state)
            return ids[names.index(name)] if isinstance(name, str) else {names[at]: ids[at] for at in ids}

    def as_template(self) -> Self:
        """A new tracker that has had no row, and knows these regimes by the same ids and names."""
        from seenbefore.tracker.teaching import templates

        with self._lock:
            twin = self.__copy__()
        if twin._state is None or twin._state.is_blank:
            raise InputError("a template must have learned something; give it rows or teach it first")
        twin._clock, twin.timeline = Clock(), Timeline(Reading.of_unit(self._options.time_unit))
        twin._adopt(templates.of(twin._state))
        return twin

    def transitions(self, backend: str | None = None) -> Any:
        """A frame of the changes seen: `previous`, `regime`, `count`, and `probability` given `previous`."""
        from seenbefore.forecast import outlook

        with self._lock:
            return outlook.transitions(self._state, self._name_of, backend)

    def outlook(self, coverage: float = 0.8) -> "Outlook":
        """How much longer this visit should last, with a range of this coverage, and what may follow."""
        from seenbefore.forecast import outlook

        with self._lock:
            return outlook.outlook(self._state, self._name_of, self.timeline.reading.kind, coverage)

    def restart(self, *, skip_seen: bool = False) -> None:
        """Begin a new recording: keep the memory, and assume nothing about where the stream now is.

        Earlier rows may then be tracked again, unless `skip_seen` is true.
        """
        with self._lock:
            if self._state is not None:
                self._state.restart()
                self.timeline.restart(skip_seen)
                self._edits += 1

    def forecast(self, steps: int = 1, inputs: Any = None) -> "Forecast":
        """The distribution of the row `steps` ahead, with switches allowed for. It changes nothing.

        `inputs` is as for `forecast_many`.
        """
        from seenbefore.forecast import distribution

        with self._lock:
            return distribution.one_row(*self._foresee(steps, inputs), self._channels)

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
        from seenbefore.forecast import distribution

        levels = checked_levels(quantiles) or []
        with self._lock:
            state, future = self._foresee(steps, inputs)
            times = distribution.times(state, future, self.timeline.reading.kind)
            return distribution.frame(
                times, distribution.columns(state, future, self.channels, levels), backend
            )

    def _foresee(self, steps: int, given: Any) -> tuple[State, "Future"]:
        from seenbefore.forecast import distribution

        if not isinstance(steps, Integral) or not 1 <= steps <= MAX_FORECAST_STEPS:
            raise InputError(f"steps must be a whole number from 1 to {MAX_FORECAST_STEPS:,}, not {steps!r}")
        if (state := self._state) is None:
            raise InputError("there is nothing to forecast from; give the tracker rows first")
        coming = schedule(self.timeline, steps, self._clock.reader()(state.rows - 1))
        return state, distribution.foreseen(
            state, inputs.read_inputs(given, self._channels.inputs, steps), coming
        )

    def write_to(self, file: BinaryIO, added: envelope.Header) -> None:
        header, body = {"holds": "tracker", "options": self.options} | added, b""
        with self._lock:
            if self._state is not None:
                times = self._clock.to_json(self._state.rows_in_play()) if self._clock.times else {}
                contents, body = tiers.write(self._state)
                header |= self._channels.to_json() | {"names": self._names, "times": times} | contents
                header |= self.timeline.to_json()
            envelope.write(file, header, [body])

    @classmethod
    def read_from(cls, header: envelope.Header, body: envelope.Body) -> Self:
        if header.get("holds") != "tracker":
            raise InputError(f"the state holds a {header.get('holds')}, not a single tracker")
        with envelope.refusing_damage():
            tracker = cls(**header["options"])
            if "arrays" in header or body.left:
                tracker._resume(header, body.read(body.left))
        return tracker

    def _resume(self, header: envelope.Header, body: bytes) -> None:
        self._channels = Channels.from_json(header, self._options.inputs)
        self._clock, self.timeline = Clock.from_json(header["times"]), Timeline.from_json(header)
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
        twin._channels = self._channels._replace(is_shared=False)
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
            twin._state = None
        elif twin._state is not None and twin._state.layout is state.layout:
            twin._state.memory[:], twin._state.examples = state.memory, state.examples
        else:
            twin._state, twin._slot = state.copy(), Slot(len(source.columns))


def revision(tracker: Tracker) -> int:
    """Grows with every change to a tracker's state, and by one with a plain `update`."""
    return tracker.rows + tracker._edits


_DEFAULTS = Tracker().options
