"""The `Tracker` class. Each method passes its `Stream` to the module that does the work."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, Self

from numpy.typing import ArrayLike

from seenbefore import regimes
from seenbefore._utils.defaults import REMEMBER
from seenbefore._utils.errors import InputError
from seenbefore.io.channels import Channels
from seenbefore.io.rows import read_rows
from seenbefore.io.times.timeline import Timeline
from seenbefore.io.words import codes_by_channel
from seenbefore.regimes import Regime
from seenbefore.run import Run, Step
from seenbefore.state import envelope
from seenbefore.state.options import Auto, Options, checked
from seenbefore.tracker import names, updates
from seenbefore.tracker.predictions import checked_levels
from seenbefore.tracker.stream import Stream

if TYPE_CHECKING:
    from seenbefore.forecast.distribution import Forecast
    from seenbefore.forecast.outlook import Outlook
    from seenbefore.forecast.paths import Future


class Model(envelope.Saveable):
    """What a tracker and a fleet have in common. A fleet's keys all share their columns."""

    @property
    @abstractmethod
    def schema(self) -> Channels:
        """All that it knows of its columns."""

    @property
    def channels(self) -> tuple[str, ...]:
        """The channels' names, in the order of means and forecasts: x0, x1 and so on for arrays."""
        return self.schema.tracked

    @property
    def columns(self) -> tuple[str, ...]:
        """The channels and the inputs, in the order of a row."""
        return self.schema.names

    @property
    def words(self) -> dict[str, dict[str, int]]:
        """For each channel that holds words, the number that stands for each in means and forecasts."""
        return codes_by_channel(self.schema.words)


class Tracker(Model):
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
            "yyyymm" and so on to "yyyymmddhhmmss", or "plain" for themselves. "auto" goes by the rows.
        holidays: A country such as "US", or a part of one such as "DE-BY". Alerts and forecasts then expect
            its public holidays to be like Sundays. It needs the `holidays` extra.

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
        holidays: str | None = None,
    ) -> None:
        given = remember, covariance, lags, timescale, switch_rate, max_gap, season, inputs, time_unit
        self.stream = Stream(checked(Options(*given, holidays)))
        """Its inner state, for the rest of the package. This may change in any release."""

    def __repr__(self) -> str:
        changed = {name: value for name, value in self.options.items() if value != getattr(Parameters, name)}
        settings = "".join(f", {name}={value!r}" for name, value in changed.items())
        seen = f"{self.rows:,} rows of {len(self.channels)} channels, {len(self.regimes)} regimes"
        return f"<Tracker: {seen}{settings}>"

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that make an empty tracker like this one."""
        return vars(self.stream.options).copy()

    @property
    def rows(self) -> int:
        """How many rows it has tracked."""
        return self.stream.rows

    @property
    def timescale(self) -> int | None:
        """The rows in a block of the scale that the labels now come from. None while no scale has regimes."""
        with self.stream.lock:
            return self.stream.timescale

    @property
    def schema(self) -> Channels:
        return self.stream.channels

    @property
    def timeline(self) -> Timeline:
        return self.stream.timeline

    @property
    def regimes(self) -> list[Regime]:
        """The regimes in memory, oldest first."""
        with self.stream.lock:
            if (state := (stream := self.stream).state) is None:
                return []
            return regimes.describe(state, stream.names, stream.clock.reader(), self.timeline.reading.kind)

    def update(self, row: Any, *, time: Any = None, learn: bool = True) -> Step:
        """Track one row: a number, a sequence, or a dict of channels. NaN or None is a missing value.

        With `learn=False` the row is scored against what was learned, and teaches nothing.
        """
        stream = self.stream
        stream.lock.acquire()  # Quicker than `with`, by enough to show on one row.
        try:
            return updates.update(stream, row, time, learn)
        finally:
            stream.lock.release()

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
        read, levels = read_rows(rows, time, channels, self.schema), checked_levels(quantiles)
        with self.stream.lock:
            return updates.update_many(self.stream, read, learn, levels, probabilities)

    def name(self, ids: int | Iterable[int], name: str | None) -> None:
        """Give one name to one regime or several. None takes a name away.

        Regimes that share a name share their visits, and no change is reported between them. A named regime
        is never evicted, and merges only with one of the same name. A name pins the scale.
        """
        with self.stream.lock:
            names.give(self.stream, ids, name)

    def merge(self, ids: Iterable[int]) -> int:
        """Make several regimes one for good, and give its id, which is the lowest. It pins the scale."""
        with self.stream.lock:
            return names.merge(self.stream, ids)

    def teach(self, rows: Any, name: Any, *, time: Any = None, channels: Sequence[str] | None = None) -> Any:
        """Found or strengthen a named regime from an example, which is no part of the stream. Gives its id.

        `name` may also be a column of labels, or hold a label for each row, with None where there is none.
        That gives a dict of each name's id. The other arguments are as for `update_many`, but times are not
        used.
        """
        from seenbefore.tracker.teaching import teacher

        read, labels = teacher.read_labelled(rows, name, time, channels, self.schema)
        with self.stream.lock:
            return teacher.teach(self.stream, read, labels)

    def as_template(self) -> Self:
        """A new tracker that has had no row, and knows these regimes by the same ids and names."""
        from seenbefore.tracker.teaching import templates

        templates.make_template((twin := self.__copy__()).stream)
        return twin

    def transitions(self, backend: str | None = None) -> Any:
        """A frame of the changes seen: `previous`, `regime`, `count`, and `probability` given `previous`."""
        from seenbefore.forecast import outlook

        with self.stream.lock:
            return outlook.transitions(self.stream.state, self.stream.name_of, backend)

    def outlook(self, coverage: float = 0.8) -> "Outlook":
        """How much longer this visit should last, with a range of this coverage, and what may follow."""
        from seenbefore.forecast import outlook

        with self.stream.lock:
            return outlook.outlook(
                self.stream.state, self.stream.name_of, self.timeline.reading.kind, coverage
            )

    def restart(self, *, skip_seen: bool = False) -> None:
        """Begin a new recording: keep the memory, and assume nothing about where the stream now is.

        Earlier rows may then be tracked again, unless `skip_seen` is true.
        """
        with self.stream.lock:
            self.stream.restart(skip_seen)

    def forecast(self, steps: int = 1, inputs: Any = None) -> "Forecast":
        """The distribution of the row `steps` ahead, with switches allowed for. It changes nothing.

        `inputs` is as for `forecast_many`.
        """
        from seenbefore.forecast import distribution

        with self.stream.lock:
            return distribution.one_row(self._foresee(steps, inputs), self.schema)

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
            steps: How many rows. They keep to the stream's schedule, or without times are numbered.
            quantiles: Levels at which to predict each channel, beside its mean.
            inputs: Those to come, if the tracker has any: a frame, an array or a dict of columns, with a
                value for each step or one for all.
            backend: "pandas" or "pyarrow", in place of Polars.
        """
        from seenbefore.forecast import distribution

        levels = checked_levels(quantiles) or []
        with self.stream.lock:
            future = self._foresee(steps, inputs)
            return distribution.frame(future, self.channels, levels, self.timeline.reading.kind, backend)

    def _foresee(self, steps: int, inputs: Any) -> "Future":
        from seenbefore.forecast import paths

        return paths.foreseen(self.stream.state, self.timeline, self.stream.clock, steps, inputs)

    def write_to(self, file: BinaryIO, added: envelope.Header) -> None:
        with self.stream.lock:
            header, body = self.stream.encode()
            envelope.write(file, {"holds": "tracker", "options": self.options} | added | header, [body])

    @classmethod
    def read_from(cls, header: envelope.Header, body: envelope.Body, source: bytes | None = None) -> Self:
        if header.get("holds") != "tracker":
            raise InputError(f"the state holds a {header.get('holds')}, not a single tracker")
        with envelope.refusing_damage():
            tracker = cls(**header["options"])
            if "arrays" in header or body.left:
                tracker.stream.decode(header, body.read(body.left), source)
        return tracker

    def __copy__(self) -> Self:
        """An independent tracker in the same state, made far faster than by saving and loading."""
        twin = type(self)()
        twin.stream.copy_from(self.stream)
        twin.stream.channels = twin.schema._replace(is_shared=False)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.__copy__()


@dataclass(eq=False, repr=False)
class Parameters:
    """`Tracker`'s options as River and scikit-learn want them: arguments that are kept as they were given.

    The defaults are also class attributes, so an estimator that was pickled before an option existed has it.
    """

    remember: int = REMEMBER
    covariance: Any = "auto"
    lags: int | Auto = "auto"
    timescale: float | Auto = "auto"
    switch_rate: float | Auto = "auto"
    max_gap: Any = "auto"
    season: Any = "auto"
    inputs: Any = None
    time_unit: str = "auto"
    holidays: str | None = None
