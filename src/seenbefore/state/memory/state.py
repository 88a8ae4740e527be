"""The kernel's memory for one stream, put together from its parts."""

from functools import lru_cache
from typing import Self

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore._utils.limits import MAX_CHANNELS, MAX_TRACKER_BYTES
from seenbefore.kernel import step
from seenbefore.kernel.labels.ledger import NONE
from seenbefore.kernel.simd.memory import Layout, Records
from seenbefore.state.durable import Learned
from seenbefore.state.memory import (
    anomaly,
    density,
    event_buffer,
    history,
    inputs,
    labeller,
    ledger,
    moments,
    seasons,
    stream,
    summaries,
    timing,
)
from seenbefore.state.memory.block import Block, Shape
from seenbefore.state.memory.dump import MODEL_VERSION, Dump
from seenbefore.state.memory.scales import scales_of

RESULTS = 4  # The step gives this many numbers for each row.
# Each is started and rebuilt after those before it.
_PARTS = (stream, density, ledger, history, moments, summaries, labeller, timing, seasons, inputs, anomaly)
_TRIAL_ROWS = 4


@lru_cache(maxsize=4)
def _template(shape: Shape) -> Block:
    if shape.width > MAX_CHANNELS:
        raise InputError(f"a row has {shape.width:,} channels, and the limit is {MAX_CHANNELS}")
    layout = Layout(
        step.STATE,
        {path: size for part in (*_PARTS, event_buffer) for path, size in part.lengths(shape).items()},
    )
    if layout.size > MAX_TRACKER_BYTES:
        raise InputError(
            f"the tracker would need {layout.size >> 20:,} MB, and may take {MAX_TRACKER_BYTES >> 20:,}; "
            "lower remember or lags, or take covariance='diag'"
        )
    block = Block(shape, layout, layout.allocate())
    for part in _PARTS:
        block.fill(part.settings(shape))
        part.start(block)
    return block


@lru_cache(maxsize=4)
def _dump(shape: Shape) -> Dump:
    """Left out are the settings, which the options decide, and the last call's input and output."""
    blank = _template(shape)
    settings = [path for part in _PARTS for path in part.settings(shape)]
    queue = [
        path
        for path in blank.paths
        if path.startswith(
            (
                event_buffer.EVENTS,
                event_buffer.CHANGE_LOG,
                event_buffer.WAITING,
                anomaly.NOTES,
                anomaly.WAITING,
            )
        )
    ]
    bounds = {path: pair for part in _PARTS for path, pair in part.BOUNDS.items()}
    return Dump(
        blank, {*settings, *stream.INPUT, *timing.INPUT, *seasons.SCRATCH, *inputs.SCRATCH, *queue}, bounds
    )


class State(Block):
    def __init__(self, shape: Shape) -> None:
        template = _template(shape)
        super().__init__(template.shape, template.layout, template.layout.allocate(template.memory))
        self.waiting = self[event_buffer.WAITING].reshape(1).data
        """Its one item is the number of events that the last call to the step left."""
        self._rows = self[stream.ROWS].reshape(1).data
        self._change_log_length = self[event_buffer.CHANGE_LOG_LENGTH].reshape(1).data
        self._queue = [
            self.records(path)
            for path in (event_buffer.EVENTS, event_buffer.MOVES, event_buffer.SHAPE_FEATURES)
        ]
        self._notes, self._notes_waiting = self.records(anomaly.NOTES), self[anomaly.WAITING].reshape(1).data
        self._change_log, self.scales = self.records(event_buffer.CHANGE_LOG), scales_of(self.shape)
        self._examples: Learned = {}

    def copy(self) -> Self:
        twin = type(self)(self.shape)
        twin.memory[:], twin.examples = self.memory, self.examples
        return twin

    def with_seasons(self) -> Self:
        """The same state, with room for seasons that it has yet to learn."""
        twin = type(self)(self.shape._replace(has_seasons=True))
        if not self.is_blank:
            twin.fill({path: self[path] for path in self.paths if not path.startswith(seasons.ROOT)})
        return twin

    @property
    def rows(self) -> int:
        return self._rows[0]

    @property
    def is_blank(self) -> bool:
        """Whether it has had no row, no example and no template."""
        return not (self.rows or stream.has_values(self))

    @property
    def is_timed(self) -> bool:
        return timing.is_running(self)

    @property
    def resumed(self) -> int:
        """The row that ended the last outage, or -1."""
        return timing.resumed(self)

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
        return int(ledger.current(self, ledger.IDS)[self.shown])

    @property
    def shown(self) -> int:
        """Which of `scales` the labels come from."""
        return ledger.shown(self)

    def serials(self) -> list[int]:
        """That of each scale's current regime."""
        return list(ledger.current(self, ledger.SERIALS).tolist())

    def ids(self) -> dict[int, int]:
        """The shown scale's, by serial."""
        pairs = zip(
            self[ledger.SERIALS][self.shown].tolist(), self[ledger.IDS][self.shown].tolist(), strict=True
        )
        return {serial: id for serial, id in pairs if serial != NONE}

    def events(self) -> event_buffer.Queue:
        events, moves, shape_features = (records[: self.waiting[0]].copy() for records in self._queue)
        return event_buffer.Queue(events, moves, shape_features, self.scales)

    def change_log(self) -> Records:
        """The steps that the last call took, at any scale."""
        return self._change_log[: self._change_log_length[0]].copy()

    def notes(self) -> Records:
        """What the last call had to say of single channels."""
        return self._notes[: self._notes_waiting[0]].copy()

    def names(self) -> dict[int, int]:
        """The index of each named regime's name, by its id."""
        pairs = zip(
            self[ledger.IDS][self.shown].tolist(), self[ledger.NAMES][self.shown].tolist(), strict=True
        )
        return {id: name for id, name in pairs if NONE not in (id, name)}

    def set_clock(self, has_clock: bool, *, is_plain: bool) -> None:
        """Say whether the times count seconds from 1970, or are plain numbers."""
        self[timing.HAS_CLOCK] = has_clock
        seasons.set_unit(self, is_plain)

    def latest(self) -> Floats:
        return stream.latest(self)

    def rows_in_play(self) -> set[int]:
        """The rows so far that a later event could name."""
        begun = (labeller.starts(self), self[history.BLOCK_STARTS], self[ledger.VISIT_START], [self.rows - 1])
        starts = np.concatenate(begun)
        # A visit ends at the row before the next begins, and has at least one row.
        others = (ledger.last_seen(self), timing.rows_in_play(self))
        return set(np.concatenate([starts - 1, starts, starts + 1, *others]).tolist())

    def restart(self) -> None:
        """Forget where the stream is, and keep what it has taught."""
        for part in (density, ledger, history, labeller, timing, seasons, inputs, anomaly):
            part.restart(self)

    def regimes(self) -> Learned:
        """The durable tier's arrays of regimes."""
        return (
            ledger.learned(self) | moments.learned(self) | summaries.learned(self) | timing.of_regimes(self)
        )

    def visit(self) -> Learned:
        """With `regimes`, the durable tier's arrays of the current visit."""
        return timing.learned(self)

    def learned(self) -> Learned:
        """The durable tier. Some of its arrays are views, which the next row changes."""
        found = self.regimes() | self.examples
        for part in (stream, density, timing, seasons, inputs, anomaly):
            found |= part.learned(self)
        return found

    def rebuild(self, learned: Learned) -> None:
        """Begin again from a durable tier that has been checked."""
        self.memory[:] = _template(self.shape).memory
        for part in _PARTS:
            part.rebuild(self, learned)

    @property
    def model(self) -> dict[str, int | str]:
        """What a working tier must have been saved with, to be restored here."""
        return {"version": MODEL_VERSION, "layout": _dump(self.shape).layout}

    def dump(self) -> bytes:
        return _dump(self.shape).write(self)

    def restore(self, dump: bytes) -> None:
        _dump(self.shape).read(self, dump)

    def check(self, learned: Learned) -> None:
        """Raise ValueError unless the kernel can go on from here, with the regimes that were `learned`."""
        _dump(self.shape).check(self)
        parts = (density, ledger, history, labeller, timing, seasons)
        if not (all(part.is_consistent(self) for part in parts) and ledger.agrees(self, learned)):
            raise ValueError("its arrays contradict each other")
        if not self._passes_trial():
            raise ValueError("it gives results that are not numbers")

    def _passes_trial(self) -> bool:
        """Values that are each possible can be impossible together, which a few rows soon show."""
        if not stream.has_varied(self):
            return True
        before, results = self.memory.copy(), np.zeros((RESULTS, _TRIAL_ROWS))
        rows = np.full((_TRIAL_ROWS, self.shape.columns), np.nan)
        rows[:, self.shape.channel_columns] = self.latest()
        step.advance(self.address, rows, results, 0, True)
        self.memory[:] = before
        return bool(np.isfinite(results).all())
