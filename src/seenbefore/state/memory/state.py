"""The kernel's memory for one stream, put together from its parts."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Self

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore._utils.limits import MAX_CHANNELS, MAX_TRACKER_BYTES
from seenbefore.kernel import step
from seenbefore.kernel.labels.visit_statistics import NONE
from seenbefore.kernel.simd.memory import Layout, Records
from seenbefore.state.durable import Learned
from seenbefore.state.memory import anomaly, density, labeller, seasons, stream, summaries, visits
from seenbefore.state.memory.block import IS_TIMED, ROWS, Block, Shape
from seenbefore.state.memory.dump import MODEL_VERSION, Dump
from seenbefore.state.memory.event_buffer import Queue
from seenbefore.state.memory.layout import lengths, settings
from seenbefore.state.memory.scales import scales_of

RESULTS = step.EXPECTATIONS  # The step gives at least this many numbers for each row.
_RESTARTS = {path: field.restart for path, field in step.FIELDS.items() if field.restart is not None}
_TRIAL_ROWS = 4


@lru_cache(maxsize=4)
def _template(shape: Shape) -> Block:
    if shape.width > MAX_CHANNELS:
        raise InputError(f"a row has {shape.width:,} channels, and the limit is {MAX_CHANNELS}")
    layout = Layout(step.STATE, lengths(shape))
    if layout.size > MAX_TRACKER_BYTES:
        raise InputError(
            f"the tracker would need {layout.size >> 20:,} MB, and may take {MAX_TRACKER_BYTES >> 20:,}; "
            "lower remember or lags, or take covariance='diag'"
        )
    block = Block(shape, layout, layout.allocate())
    block.fill({path: field.first for path, field in step.FIELDS.items() if field.first} | settings(shape))
    for part in (density, visits, labeller):
        part.start(block)
    seasons.set_unit(block, is_plain=False)
    return block


@lru_cache(maxsize=4)
def _dump(shape: Shape) -> Dump:
    return Dump(_template(shape))


def model_of(shape: Shape) -> dict[str, int | str]:
    """What a working tier must have been saved with, to be restored in this shape."""
    return {"version": MODEL_VERSION, "layout": _dump(shape).layout}


def _first(records: Records, count: int) -> Records:
    """A copy. NumPy's own would go field by field, which is several times slower."""
    some = records[:count]
    return np.ndarray(some.shape, some.dtype, some.tobytes())


class State(Block):
    def __init__(self, shape: Shape) -> None:
        template = _template(shape)
        super().__init__(template.shape, template.layout, template.layout.allocate(template.memory))
        self.waiting = self["labels.waiting"].reshape(1).data
        """Its one item is the number of events that the last call to the step left."""
        self._rows, self.scales = self[ROWS].reshape(1).data, scales_of(self.shape)
        self._retired, self._retired_count = (
            self["labels.retired.id"],
            self["labels.retired_count"].reshape(1).data,
        )
        self._queue = [self.records(f"labels.events{part}") for part in ("", ".moves", ".shape_features")]
        self._notes, self._change_log = self.records("anomaly.notes.queue"), self.records("labels.change_log")
        self._notes_waiting = self["anomaly.notes.waiting"].reshape(1).data
        self._change_log_length = self["labels.change_log_length"].reshape(1).data
        self._examples: Learned = {}

    def copy(self) -> Self:
        twin = type(self)(self.shape)
        twin.memory[:], twin.examples = self.memory, self.examples
        return twin

    def with_seasons(self) -> Self:
        """The same state, with room for seasons that it has yet to learn."""
        twin = type(self)(self.shape._replace(has_seasons=True))
        if not self.is_blank:
            twin.fill({path: self[path] for path in self.paths if not path.startswith("seasons.")})
        return twin

    @property
    def rows(self) -> int:
        return self._rows[0]

    @property
    def is_blank(self) -> bool:
        """Whether it has had no row, no example and no template."""
        return not (self.rows or self["row.channels.seen"].any())

    @property
    def is_timed(self) -> bool:
        return bool(self[IS_TIMED])

    @property
    def resumed(self) -> int:
        """The row that ended the last outage, or -1."""
        return int(self["row.timing.resumed"])

    @property
    def examples(self) -> Learned:
        """What it was taught from, until its first row."""
        if self.rows:
            self._examples = {}
        return self._examples

    @examples.setter
    def examples(self, arrays: Learned) -> None:
        self._examples = arrays

    @property
    def regime(self) -> int:
        """The current one's id."""
        return int(visits.current(self, visits.IDS)[self.shown])

    @property
    def shown(self) -> int:
        """Which of `scales` the labels come from."""
        return visits.shown(self)

    def serials(self) -> list[int]:
        """That of each scale's current regime."""
        return list(visits.current(self, visits.SERIALS).tolist())

    def _of_slots(self, *paths: str) -> Iterator[tuple[int, ...]]:
        return zip(*(self[path][self.shown].tolist() for path in paths), strict=True)

    def ids(self) -> dict[int, int]:
        """The shown scale's, by serial."""
        pairs = self._of_slots(visits.SERIALS, visits.IDS)
        return {serial: id for serial, id in pairs if serial != NONE}

    def events(self) -> Queue:
        events, moves, shape_features = (_first(records, self.waiting[0]) for records in self._queue)
        retired = self._retired[: self._retired_count[0]].tolist() if self._retired_count[0] else ()
        return Queue(events, moves, shape_features, self.scales, tuple(sorted(retired)))

    def change_log(self) -> Records:
        """The steps that the last call took, at any scale."""
        return _first(self._change_log, self._change_log_length[0])

    def notes(self) -> Records:
        """What the last call had to say of single channels."""
        return _first(self._notes, self._notes_waiting[0])

    def names(self) -> dict[int, int]:
        """The index of each named regime's name, by its id."""
        pairs = self._of_slots(visits.IDS, visits.NAMES)
        return {id: name for id, name in pairs if NONE not in (id, name)}

    def set_clock(self, has_clock: bool, *, is_plain: bool) -> None:
        """Say whether the times count seconds from 1970, or are plain numbers."""
        self["row.has_clock"] = has_clock
        seasons.set_unit(self, is_plain)

    def latest(self) -> Floats:
        """Each channel's last value, or NaN if it has had none."""
        return np.where(self["row.channels.seen"] > 0, self["row.channels.latest"], np.nan)

    def rows_in_play(self) -> set[int]:
        """The rows so far that a later event could name."""
        starts = np.concatenate([labeller.starts(self), self[visits.VISIT_START], [self.rows - 1]])
        # A visit ends at the row before the next begins, and has at least one row.
        others = (visits.last_seen(self), stream.rows_in_play(self))
        return set(np.concatenate([starts - 1, starts, starts + 1, *others]).tolist())

    def restart(self) -> None:
        """Forget where the stream is, and keep what it has taught."""
        self.fill(_RESTARTS)
        for part in (stream, density, visits, labeller):
            part.restart(self)

    def regimes(self) -> Learned:
        """The durable tier's arrays of regimes."""
        return visits.learned(self) | summaries.learned(self)

    def visit(self) -> Learned:
        """With `regimes`, the durable tier's arrays of the current visit."""
        return self.saved("") | stream.of_clock(self)

    def learned(self) -> Learned:
        """The durable tier. Some of its arrays are views, which the next row changes."""
        found = self.regimes() | self.examples
        for part in (stream, density, seasons, anomaly):
            found |= part.learned(self)
        return found

    def rebuild(self, learned: Learned) -> None:
        """Begin again from a durable tier that has been checked."""
        self.memory[:] = _template(self.shape).memory
        for part in (stream, density, visits, summaries, labeller, seasons, anomaly):  # In this order.
            part.rebuild(self, learned)

    def dump(self) -> bytes:
        return _dump(self.shape).write(self)

    def restore(self, dump: bytes) -> None:
        _dump(self.shape).read(self, dump)

    def check(self, learned: Learned) -> None:
        """Raise ValueError unless the kernel can go on from here, with the regimes that were `learned`."""
        _dump(self.shape).check(self)
        parts = (stream, density, visits, labeller, seasons)
        if not (all(part.is_consistent(self) for part in parts) and visits.agrees(self, learned)):
            raise ValueError("its arrays contradict each other")
        if not self._passes_trial():
            raise ValueError("it gives results that are not numbers")

    def _passes_trial(self) -> bool:
        """Values that are each possible can be impossible together, which a few rows soon show."""
        if not self["row.channels.rounding"].any():  # No channel has varied.
            return True
        before, results = self.memory.copy(), np.zeros((RESULTS, _TRIAL_ROWS))
        rows = np.full((_TRIAL_ROWS, self.shape.columns), np.nan)
        rows[:, self.shape.channel_columns] = self.latest()
        step.advance(self.address, rows, results, 0, True)
        self.memory[:] = before
        return bool(np.isfinite(results).all())
