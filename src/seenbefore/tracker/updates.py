"""`update` and `update_many`: read the rows, skip those already tracked, and run the kernel on the rest."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from seenbefore._utils.limits import MAX_VALUE
from seenbefore.events.change_log import ChangeLog
from seenbefore.events.events import Event
from seenbefore.io.channels import Channels
from seenbefore.io.row_times import plain
from seenbefore.io.rows import Rows, read_row, require_in_range
from seenbefore.io.time_warnings import warn_of_times
from seenbefore.io.times.cells import Label
from seenbefore.io.times.timeline import Admission, Timeline
from seenbefore.kernel.step import REFUSED, advance
from seenbefore.run import UNTRACKED, Context, Run, Step
from seenbefore.state.memory import RESULTS, State
from seenbefore.tracker import predictions
from seenbefore.tracker.batch import Batch
from seenbefore.tracker.stream import Stream

_SKIPPED = Step(math.nan, UNTRACKED, math.nan, math.nan)
# A row buffer's arrays are always of the compiled types, so Numba need not look at them on each call.
_advance = cast(Any, advance).get_overload(cast(Any, advance).signatures[0])


def update(stream: Stream, row: Any, time: Any, learn: bool) -> Step:
    state, buffer = stream.state, stream.buffer or stream.new_buffer()
    if state is not None and isinstance(row, float) and len(buffer.values) == 1 and not stream.channels.words:
        buffer.cells[0] = row
    elif state is None or not buffer.fill(row, stream.channels):
        read, channels = stream.checked(read_row(row, time, stream.channels), learn)
        state, buffer = stream.set_channels(channels), stream.buffer or stream.new_buffer()
        buffer.row[:], time = read.values, None if read.times is None else read.times[0]
        time = Label(time) if read.is_dated_in_part else time
    elif time is None and type(row) is dict:
        time = row.get(stream.channels.time)
    cells = buffer.row
    if time is not None or stream.clock.times:
        if not math.hypot(*buffer.values) <= MAX_VALUE:  # A refused row must not count as seen.
            require_in_range(buffer.row, stream.channels.names)
        timeline, cells = stream.timeline, buffer.timed_row
        earlier = timeline.reading
        is_new = buffer.admit(timeline, time, learn)
        if timeline.reading is not earlier and timeline.reading != earlier:
            state = stream.set_clock(state, timeline.reading)
        if not is_new:
            return _SKIPPED
        if type(time) is Label:
            time = time.given
        if type(time).__hash__ is None:  # The caller could change it later.
            time = plain(time)
    done = _advance(state.address, cells, buffer.result, 0, learn)
    events = () if done == 1 and not state.waiting[0] else _finish(stream, state, cells, time, done, learn)
    if time is not None:
        stream.clock.add_one(state.rows - 1, time, state.rows_in_play)
    log_density, regime, probability, anomaly = buffer.fields.tolist()
    regime = int(regime)
    # Several times quicker than calling Step.
    return tuple.__new__(
        Step, (log_density, regime, probability, anomaly, events, stream.name_of.get(regime))
    )


def _finish(stream: Stream, state: State, cells: Any, time: Any, done: int, learn: bool) -> tuple[Event, ...]:
    """Collect the row's events. The silence before it can fill the event buffer, and leave it undone."""
    buffer = stream.buffer or stream.new_buffer()
    if done == REFUSED:
        require_in_range(buffer.row, stream.channels.names)
    index = state.rows - done
    events: list[Event] = []
    while True:
        if state.waiting[0]:
            events += stream.events(state, stream.channels.words).read(stream.clock.reader(index, [time]))
        if done:
            return tuple(events)
        done = _advance(state.address, cells, buffer.result, 0, learn)


def update_many(
    stream: Stream, rows: Rows, learn: bool, levels: Sequence[float] | None, probabilities: bool
) -> Run:
    if stream.state is None and len(rows.values) == 0:  # Nothing yet says how wide the stream is.
        change_log = ChangeLog([0], [], 0, {0: 0}, stream.timescale)
        return Run(rows, np.empty((RESULTS, 0)), [], Context(0, 0, {}, stream.clock.reader(), change_log))
    if (stamps := rows.stamped(stream.timeline.reading)) is not None:
        stamps.require_order(learn)
    rows, channels = stream.checked(rows._replace(stamps=stamps), learn)
    are_first = not stream.rows
    run = track(stream, rows, channels, learn, levels, probabilities)
    warn_of_times(rows, run.skipped, run.set_back, are_first=are_first)
    return run


def track(
    stream: Stream,
    rows: Rows,
    channels: Channels,
    learn: bool,
    levels: Sequence[float] | None,
    probabilities: bool = False,
) -> Run:
    """`update_many` past its checks, which a fleet makes once for all its keys."""
    timeline, earlier = stream.timeline, stream.timeline.reading
    rows, admitted = admit(timeline, rows, learn)
    state = stream.set_channels(channels, has_seasons=timeline.reading.has_clock)
    if timeline.reading != earlier:
        state = stream.set_clock(state, timeline.reading)
    if stream.name_of:
        stream.refresh_names(state)
    first, opening, openings = state.rows, state.regime, state.serials()
    time_of = stream.clock.reader(first, rows.times)
    batch = Batch(state, rows.values, admitted, learn, partial(stream.events, state, rows.words))
    described = predictions.track(batch, channels.tracked, levels, probabilities)
    if rows.times is not None:
        stream.clock.add(first, rows.times, state.rows_in_play)
    shown, has_inputs = state.shown, bool(state.shape.inputs)
    change_log = ChangeLog(openings, batch.steps, shown, state.ids(), state.scales[shown].size or None)
    context = Context(
        first,
        opening,
        stream.name_of,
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


def admit(timeline: Timeline, rows: Rows, learn: bool) -> tuple[Rows, Admission | None]:
    """The rows that have not been tracked, and their times."""
    if rows.stamps is None:
        return rows, None
    found = timeline.admit(rows.stamps, rows.values, learn)
    if found.kept is not None:
        rows = rows.only(found.kept.nonzero()[0])
    return rows._replace(stamps=found.stamps._replace(given=rows.times)), found
