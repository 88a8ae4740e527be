"""Many streams in one table, with a tracker for each key."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import partial
from itertools import accumulate
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seenbefore.base.cells import MISSING
from seenbefore.base.checks import Floats
from seenbefore.base.errors import InputError
from seenbefore.base.limits import MAX_FLEET_BYTES
from seenbefore.rows import frames, inputs
from seenbefore.rows.channels import Channels
from seenbefore.rows.clock import picked, plain
from seenbefore.rows.inputs import Rows
from seenbefore.rows.keys import Positions, group, group_by_columns, key_text, numbered
from seenbefore.run import UNTRACKED, Run
from seenbefore.state import saving
from seenbefore.state.memory import State
from seenbefore.state.memory.block import Shape
from seenbefore.state.options import Options
from seenbefore.times.reading import Kind, Reading
from seenbefore.times.stamps import Stamps
from seenbefore.times.summer import unfolded
from seenbefore.times.timeline import warn_of_skipping, warn_of_unread
from seenbefore.tracker import Tracker, starting_from
from seenbefore.wording import counted

_PYTHON_BYTES = 48 << 10  # What a tracker holds beside the kernel's memory: views, names and times.
# With fewer cells for each key the work is mostly Python's, and threads would only queue for its lock.
_LEAST_CELLS_FOR_THREADS = 100
_TASKS_A_THREAD = 32


class FleetRun:
    """The fields of `Run` for the rows of many keys, in the input's order.

    Rows that their tracker had already seen have NaN scores and the regime -1. With `learn=False`, so have
    those of a key that has no tracker, unless the fleet has a template.
    """

    def __init__(self, positions: dict[str, Positions], length: int, predicted: Sequence[str]) -> None:
        self.runs: dict[str, Run] = {}
        """Each key's own run, with its events and segments."""
        self.positions = positions
        """Where the rows of each key's run stand in the input."""
        self.kept = np.ones(length, bool)
        """False for each row that was skipped."""
        self.log_density, self.probability, self.anomaly = (np.empty(length) for _ in range(3))
        self.regime: NDArray[np.int64] = np.empty(length, np.int64)
        self.predictions: dict[str, Floats] = {name: np.empty(length) for name in predicted}

    def __len__(self) -> int:
        return len(self.regime)

    def __repr__(self) -> str:
        return f"<FleetRun: {len(self):,} rows of {len(self.positions):,} keys>"

    @property
    def skipped(self) -> int:
        return len(self) - int(np.count_nonzero(self.kept))

    def _place(self, key: str, run: Run | None) -> None:
        rows = self.positions[key].astype(np.intp)
        if run is not None and run.skipped:
            self.kept[rows], self.positions[key] = run.kept, self.positions[key][run.kept]
            self._fill(rows, None)
            rows = rows[run.kept]
        self._fill(rows, run)

    def _fill(self, rows: Positions, run: Run | None) -> None:
        self.regime[rows] = UNTRACKED if run is None else run.regime
        for field in ("log_density", "probability", "anomaly"):
            getattr(self, field)[rows] = np.nan if run is None else getattr(run, field)
        for name, column in self.predictions.items():
            column[rows] = np.nan if run is None else run.predictions[name]

    def columns(self) -> dict[str, Any]:
        """The live outputs by column name, with `name` once a regime of any of these keys has one."""
        columns: dict[str, Any] = {"log_density": self.log_density, "regime": self.regime}
        if named := {key: run for key, run in self.runs.items() if run.names}:
            names = np.full(len(self), None, object)
            for key, run in named.items():
                names[self.positions[key]] = run.name
            columns["name"] = names.tolist()
        return columns | {"probability": self.probability, "anomaly": self.anomaly} | self.predictions


class Fleet(Mapping[str, Tracker], saving.Saveable):
    """A tracker for each key, made when the key first appears. Keys are told apart as text.

    Args:
        threads: How many keys are tracked at once. By default, one for each core.
        template: Each new key starts from this tracker's memory as it now is, and takes its options.
        options: Those of `Tracker`.

    Example:
        >>> import numpy as np, seenbefore as sb
        >>> watts = np.repeat([5, 120, 5, 5], 200) + np.random.default_rng(0).normal(size=800)
        >>> fleet = sb.Fleet()
        >>> run = fleet.update_many(watts, by=["pump"] * 400 + ["fan"] * 400)
        >>> {key: len(tracker.regimes) for key, tracker in fleet.items()}
        {'pump': 2, 'fan': 1}
    """

    def __init__(
        self, *, threads: int | None = None, template: Tracker | None = None, **options: Any
    ) -> None:
        if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
            raise InputError(f"threads must be a whole number, 1 or more, not {threads!r}")
        self._start = starting_from(template, options)
        self.options, self._channels = self._start.options, self._start._channels
        self.reading = Reading()
        """How the times are read, which every key shares."""
        self._threads = threads or _cores()
        self._trackers: dict[str, Tracker] = {}
        self._lock = threading.RLock()

    def __getitem__(self, key: Any) -> Tracker:
        return self._trackers[key_text(key)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._trackers)

    def __len__(self) -> int:
        return len(self._trackers)

    def __repr__(self) -> str:
        return f"<Fleet: {len(self):,} keys, {len(self.channels)} channels>"

    @property
    def channels(self) -> tuple[str, ...]:
        """The channels' names, which every key shares."""
        return self._channels.tracked

    @property
    def columns(self) -> tuple[str, ...]:
        """The channels and the inputs, in the order of a row."""
        return self._channels.names

    @property
    def has_template(self) -> bool:
        return bool(self._start.channels)

    @property
    def template(self) -> Tracker | None:
        """A copy of the tracker that each new key starts as."""
        return copy(self._start) if self.has_template else None

    @property
    def time_column(self) -> str | None:
        return self._channels.time

    def update_many(
        self,
        rows: Any,
        *,
        by: Any,
        time: Any = None,
        channels: Sequence[str] | None = None,
        learn: bool = True,
        quantiles: ArrayLike | None = None,
    ) -> FleetRun:
        """Track each key's rows in the order given, going on from earlier calls.

        `by` names one or more of a frame's columns, or holds a key for each row. With several columns a key
        is a tuple, which is listed as text like `north,7`. The rest is as for `Tracker.update_many`.
        """
        if names := _key_names(rows, by):
            frame = _keyed_frame(rows, names, time)
            rows, positions = frame.drop(names).to_native(), _positions(frame, names)
        else:
            positions = group(by) if hasattr(by, "__len__") else {}
        keys = partial(numbered, positions)
        read = inputs.read_rows(rows, time, channels, self._channels, keys, names)
        if not (names or (hasattr(by, "__len__") and len(by) == len(read.values))):
            raise InputError(f"by must name a column, or hold a key for each of the {len(read.values)} rows")
        with self._lock:
            return self._track(read, read.stamped(self.reading), positions, learn, quantiles)

    def _track(
        self,
        rows: Rows,
        stamps: Stamps | None,
        positions: dict[str, Positions],
        learn: bool,
        quantiles: ArrayLike | None,
    ) -> FleetRun:
        values, predicted = self._accept(rows, stamps, positions, learn, quantiles)
        result = FleetRun(positions, len(values), predicted)
        channels = self.columns if self._channels.are_named else None
        checked = None if stamps is None else stamps._replace(extent="unchecked")

        def track_key(key: str) -> Run | None:
            run, chosen = None, positions[key]
            if (tracker := self._trackers.get(key)) is not None:
                times = None if checked is None else checked.at(chosen, picked(checked.given, chosen))
                run = tracker.update_many(
                    values.take(chosen, 0), time=times, channels=channels, learn=learn, quantiles=quantiles
                )
            result._place(key, run)
            return run

        threads = self._threads if values.size >= _LEAST_CELLS_FOR_THREADS * len(positions) else 1
        runs = zip(positions, _in_parallel(track_key, list(positions), threads), strict=True)
        result.runs = {key: run for key, run in runs if run is not None}
        if stamps is not None and stamps.extent == "whole" and result.skipped:
            warn_of_skipping(counted(result.skipped, "row"))
        return result

    def _require_order(
        self, stamps: Stamps, values: Floats, positions: dict[str, Positions], learn: bool
    ) -> None:
        if stamps.extent == "unchecked" or not positions:
            return
        keys = np.arange(len(positions)).repeat([len(rows) for rows in positions.values()])
        stamps.require_order(learn, np.concatenate(list(positions.values())), keys)
        for key, rows in positions.items() if learn else ():
            tracker = self._trackers.get(key)
            if tracker is not None and stamps.seconds[rows[0]] <= tracker.timeline.order.latest:
                try:
                    stamps.at(rows, None).admitted(tracker.timeline.order, values[rows])
                except InputError as error:
                    raise InputError(f"key {key!r}: {error}") from None

    def _accept(
        self,
        rows: Rows,
        stamps: Stamps | None,
        positions: dict[str, Positions],
        learn: bool,
        quantiles: ArrayLike | None,
    ) -> tuple[Floats, list[str]]:
        """Check everything before any tracker moves. Gives the values, and the predictions' names."""
        if not learn and not (self._trackers or self.has_template):
            raise InputError("learn=False needs a fleet that has learned something; give it rows first")
        values, accepted = inputs.accepted(rows, self._channels)
        channels = accepted.tracked
        if stamps is not None:
            self._require_order(stamps, values, positions, learn)
        predicted = []
        if quantiles is not None:
            empty = np.full((1, len(channels)), np.nan)
            predicted = list(Tracker().update_many(empty, channels=channels, quantiles=quantiles).predictions)
        new = [key for key in positions if key not in self._trackers] if learn or self.has_template else []
        if new:
            options = Options(**self.options)
            options.require_times(stamps is not None)
            shape = Shape.of(options, accepted.names, stamps is not None and stamps.reading.has_clock)
            each = State(shape).memory.nbytes + _PYTHON_BYTES
            if len(self) + len(new) > MAX_FLEET_BYTES // each:
                raise InputError(
                    f"there are {len(self) + len(new):,} keys, and {MAX_FLEET_BYTES // each:,} trackers like "
                    f"these fill the limit of {MAX_FLEET_BYTES >> 20:,} MB; split the fleet or lower remember"
                )
            self._trackers.update((key, copy(self._start)) for key in new)
        if positions and stamps is not None:
            if (
                stamps.extent == "whole"
                and not self.channels
                and stamps.is_unread
                and not rows.is_dated_in_part
            ):
                warn_of_unread(plain(rows.times[0]))
            self.reading = stamps.reading
        if positions:
            self._channels = accepted
        return values, predicted

    def restart(self) -> None:
        """Begin a new recording for every key."""
        with self._lock:
            for tracker in self._trackers.values():
                tracker.restart()
            self.reading = Reading(self.reading.kind)

    def to_bytes(self) -> bytes:
        """The whole fleet, in the format of docs/state.md."""
        with self._lock:
            states = [tracker.to_bytes() for tracker in self._trackers.values()]
            header: saving.Header = {"holds": "fleet", "options": self.options, **self._channels.to_json()}
            header |= {"keys": list(self), "sizes": list(map(len, states)), "reading": self.reading}
            if self.has_template:
                states.append(self._start.to_bytes())
                header["template"] = len(states[-1])
            return saving.pack(header, b"".join(states))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        header, body = saving.unpack(data)
        if header.get("holds") != "fleet":
            raise InputError(f"the state holds a {header.get('holds')}, not a fleet")
        with saving.refusing_damage():
            fleet = cls(**header["options"])
            fleet._channels, sizes = Channels.from_json(header, fleet.options["inputs"]), header["sizes"]
            fleet.reading = Reading.from_json(header.get("reading", Reading()))
            spans = zip(map(str, header["keys"]), sizes, accumulate(sizes), strict=True)
            states = {key: body[end - size : end] for key, size, end in spans}
            if len(states) != len(sizes) or sum(sizes) + header.get("template", 0) != len(body):
                raise ValueError("its keys do not match its contents")
        for key, state in states.items():
            fleet._trackers[key] = fleet._resumed(f"key {key!r}", state)
        if "template" in header:
            fleet._start = fleet._resumed("the template", body[sum(sizes) :])
        return fleet

    def _resumed(self, owner: str, state: bytes) -> Tracker:
        try:
            tracker = Tracker.from_bytes(state)
        except InputError as error:
            raise InputError(f"{owner}: {error}") from None
        if tracker.options != self.options or len(tracker.channels) not in (0, len(self.channels)):
            raise InputError(f"the state is damaged: {owner} differs in its options or channels")
        return tracker


def track(
    frame: Any,
    *,
    by: str | Sequence[str] | None = None,
    pivot: str | Sequence[str] | None = None,
    time: str | None = None,
    channels: Sequence[str] | None = None,
    quantiles: ArrayLike | None = None,
    threads: int | None = None,
    **options: Any,
) -> Any:
    """Track a data frame, with a new `Tracker(**options)` for each key in the column or columns `by`.

    A frame of the same kind comes back: the time, the key and the live outputs, in the input's order.
    With `template=tracker` among the options, each starts from that tracker's memory.
    With `time`, each key's rows are tracked in order of that column, and ties keep their order.
    So does the hour that local times repeat when the clocks go back.
    Rows whose key is missing are tracked together, as one more key. `channels` chooses the columns to track.
    With `pivot`, the rows are those of the wide frame that `sb.pivot` makes of this one.
    """
    if pivot is not None:
        from seenbefore import pivoting

        frame = pivoting.pivot(frame, pivot, time=time, by=by, channels=channels)
        channels = None
    names: list[Any] = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    source = _keyed_frame(frame, names, time)
    fleet = Fleet(threads=threads, **options)
    positions = _positions(source, names)
    keys, unkeyed = partial(numbered, positions) if names else None, source.drop(names).to_native()
    rows = inputs.read_rows(unkeyed, time, channels, fleet._channels, keys, names)
    stamps = rows.stamped(Reading())
    if time is not None and stamps is not None and positions:
        _require_times(stamps, time)
        positions = {key: _in_time_order(stamps, at) for key, at in positions.items()}
        stamps = stamps._replace(extent="unchecked")
    # No events come back, so the trackers have no use for the times as they were given.
    result = fleet._track(rows, stamps and stamps._replace(given=None), positions, True, quantiles)
    timed = rows.times is not None and rows.time_name in source.columns
    kept = [*([rows.time_name] if timed else []), *names]
    return frames.beside(result.columns(), source, kept).to_native()


def _key_names(rows: Any, by: Any) -> list[Any]:
    """The columns that `by` names. A list names none if it can be a key for each row instead."""
    if not (
        isinstance(by, list | tuple) and hasattr(rows, "columns") and all(isinstance(n, str) for n in by)
    ):
        return [by] if isinstance(by, str) else []
    frame = frames.as_frame(rows)
    if frame is None or not 0 < len(by) <= len(frame.columns):
        return []
    return list(by) if len(by) != len(frame) or set(by) <= set(frame.columns) else []


def _positions(frame: frames.Frame, by: Sequence[Any]) -> dict[str, Positions]:
    return group_by_columns(
        [frame.get_column(name).to_native() for name in by] or [np.zeros(len(frame), np.int8)]
    )


def _keyed_frame(data: Any, by: Sequence[Any], time: Any) -> frames.Frame:
    frame = frames.as_frame(data)
    if frame is None:
        raise InputError(f"columns can be named only in a data frame, and this is a {type(data).__name__}")
    for name in by:
        if name not in frame.columns or list(by).count(name) > 1:
            raise InputError(
                f"by must name columns, each once, not {name!r:.60}; the columns are {frame.columns}"
            )
        if isinstance(time, str) and time == name:
            raise InputError(f"column {name!r} cannot be both the key and the time")
    return frame


def _require_times(stamps: Stamps, name: str) -> None:
    if (unread := np.isnan(stamps.seconds)).any():
        row = int(unread.argmax())
        if key_text(stamps.given[row]).strip().lower() in MISSING:
            raise InputError(f"row {row}, column {name!r}: the time is missing")
        raise InputError(f"the order of column {name!r} is not clear; convert it to datetimes or numbers")


def _in_time_order(stamps: Stamps, rows: Positions) -> Positions:
    times = stamps.seconds[rows]
    if not (times[1:] < times[:-1]).any():
        return rows
    return rows[(unfolded(times) if stamps.reading.kind is Kind.LOCAL else times).argsort(kind="stable")]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _in_parallel(work: Callable[[str], Run | None], keys: list[str], threads: int) -> list[Run | None]:
    if threads == 1 or len(keys) < 2:
        return list(map(work, keys))
    size = -(-len(keys) // (threads * _TASKS_A_THREAD))
    tasks = [keys[start : start + size] for start in range(0, len(keys), size)]
    with ThreadPoolExecutor(threads) as pool:
        return [run for runs in pool.map(lambda task: list(map(work, task)), tasks) for run in runs]
