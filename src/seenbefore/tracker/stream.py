"""What a tracker holds: the kernel's state, and the channels, names and times that go with it."""

import threading
from typing import Any, Self

import numpy as np

from seenbefore._utils.errors import InputError
from seenbefore.events.events import EventBatch
from seenbefore.io import alignment
from seenbefore.io.channels import Channels
from seenbefore.io.row_times import Clock
from seenbefore.io.rows import Rows
from seenbefore.io.times.reading import Kind, Reading
from seenbefore.io.times.timeline import Timeline
from seenbefore.io.words import Words
from seenbefore.state import envelope, tiers
from seenbefore.state.memory import State
from seenbefore.state.memory.block import Shape
from seenbefore.state.memory.scales import scales_of
from seenbefore.state.memory.summaries import set_apart
from seenbefore.state.memory.widening import widened
from seenbefore.state.options import Options
from seenbefore.state.tiers import Packed, Saved
from seenbefore.tracker.row_buffer import RowBuffer


class Stream:
    """Its methods keep the parts in agreement. A caller holds `lock`, as the kernel releases the GIL."""

    def __init__(self, options: Options) -> None:
        self.options, self.lock = options, threading.RLock()
        self._state: State | Packed | Saved | None = None
        self.channels = Channels(inputs=options.inputs or ())
        self.buffer: RowBuffer | None = None
        """None until `update` wants one of the present width. A cached property would slow each row."""
        self.clock, self.timeline = Clock(), Timeline(Reading.of_unit(options.time_unit))
        self.names: list[str] = []
        """The kernel knows a name by its index here."""
        self.name_of: dict[int, str] = {}
        self._edits = 0  # Changes to the state that no row made.

    @property
    def state(self) -> State | None:
        """None until the first row or example gives the stream's width. One that waits is unpacked."""
        if isinstance(held := self._state, Packed):
            held = self._state = held.unpacked()
        elif isinstance(held, Saved):
            with envelope.refusing_damage():
                self.set_state(held.unpacked())
            return self.state
        return held

    @property
    def is_packed(self) -> bool:
        return not isinstance(self._state, State)

    def pack(self) -> None:
        """Give up the room that the state does not use, until it is next wanted."""
        if isinstance(self._state, State):
            self._state = Packed.of(self._state)

    @property
    def rows(self) -> int:
        return 0 if self._state is None else self._state.rows

    @property
    def revision(self) -> int:
        """Grows with every change to the state, and by one with a plain `update`."""
        return self.rows + self._edits

    @property
    def timescale(self) -> int | None:
        state = self.state
        scale = scales_of(Shape(self.options, 1))[0] if state is None else state.scales[state.shown]
        return scale.size or None

    def new_buffer(self) -> RowBuffer:
        self.buffer = RowBuffer(len(self.channels.names))
        return self.buffer

    def checked(self, rows: Rows, learn: bool) -> tuple[Rows, Channels]:
        """The rows in the order of the channels, and the channels once they are taken. It changes nothing."""
        if not learn and self.state is None:
            raise InputError("learn=False needs a tracker that has learned something; give it rows first")
        rows, channels = alignment.accepted(rows, self.channels, learn)
        require_room(self.options, self.channels, channels)
        if not self.rows:
            self.options.require_times(rows.times is not None)
        return rows, channels

    def fitting(self, channels: Channels, *, has_seasons: bool = False) -> State:
        """The state if it is wide enough for these channels, and otherwise a new one that is."""
        if (state := self.state) is None:
            return State(Shape.of(self.options, channels.names, has_seasons))
        return widened(state, len(channels.names)) if state.shape.columns < len(channels.names) else state

    def set_channels(self, channels: Channels, *, has_seasons: bool = False) -> State:
        if (state := self.fitting(channels, has_seasons=has_seasons)) is not self.state:
            self._state, self.buffer = state, None
            self._edits += 1
        self.channels = channels
        if channels.words:
            set_apart(state, (at for at, name in enumerate(channels.tracked) if channels.words.get(name)))
        return state

    def set_clock(self, state: State, reading: Reading) -> State:
        """Tell a state what its times are. The first clock time may replace it with one that has seasons."""
        if reading.has_clock and self.options.season == "auto" and not state.shape.has_seasons:
            state = state.with_seasons()
        state.set_clock(reading.has_clock, is_plain=reading.kind is Kind.NUMBER)
        self._state = state
        return state

    def set_state(self, state: State) -> None:
        """Go on from a state that was loaded or rebuilt."""
        self.buffer = None
        self.refresh_names(self.set_clock(state, self.timeline.reading))

    def refresh_names(self, state: State) -> None:
        """Between calls to this, ids that have been retired stay, and do no harm."""
        self.name_of = {id: self.names[index] for id, index in state.names().items()}
        self._edits += 1

    def events(self, state: State, words: Words) -> EventBatch:
        """Those of the last call to the kernel."""
        kind = self.timeline.reading.kind
        return EventBatch(state.events(), self.channels.tracked, self.names, kind, words)

    def restart(self, skip_seen: bool) -> None:
        if self.state is not None:
            self.state.restart()
            self.timeline.restart(skip_seen)
            self._edits += 1

    def copy_from(self, source: Self) -> None:
        """Become equal to another stream, in the same memory if that fits."""
        with source.lock:
            self.options, self.channels = source.options, source.channels
            self.names, self.name_of = source.names.copy(), source.name_of.copy()
            self.clock, self.timeline = Clock(source.clock.times.copy()), source.timeline.copy()
            own, state = self._state, source._state
            if isinstance(own, State) and isinstance(state, State) and own.layout is state.layout:
                own.memory[:], own.examples = state.memory, state.examples
            else:
                self._state, self.buffer = state.copy() if isinstance(state, State) else state, None

    @property
    def saved(self) -> bytes | None:
        """The bytes that it was loaded from, if it has not been wanted since."""
        return self._state.data if isinstance(self._state, Saved) else None

    def encode(self) -> tuple[dict[str, Any], bytes]:
        """The fields of a saved state's header, and its body. A packed state stays so."""
        if (state := self._state.unpacked() if isinstance(self._state, Packed) else self.state) is None:
            return {}, b""
        times = self.clock.to_json(state.rows_in_play()) if self.clock.times else {}
        contents, body = tiers.write(state)
        header = self.channels.to_json() | {"names": self.names, "times": times} | contents
        return header | self.timeline.to_json(), body

    def decode(self, header: envelope.Header, body: bytes, source: bytes | None) -> None:
        """Given the `source` of those, the working tier waits in it until it is wanted."""
        self.channels = Channels.from_json(header, self.options.inputs)
        self.clock, self.timeline = Clock.from_json(header["times"]), Timeline.from_json(header)
        self.names = list(map(str, header["names"]))
        if not self.channels.tracked:
            raise ValueError("it has no channels")
        shape = Shape.of(self.options, self.channels.names, tiers.has_seasons(header))
        rows, named = tiers.checked(shape, header, body, len(self.names))
        if source is not None and tiers.is_current(shape, header):
            self._state = Saved(shape, rows, source)
            self.name_of = {id: self.names[index] for id, index in named.items()}
        else:
            self.set_state(tiers.read(shape, header, body))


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
