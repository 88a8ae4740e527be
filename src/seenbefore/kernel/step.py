"""The one compiled step behind every interface, and the state that it works on."""

import numpy as np
from numba import types

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import announced, inlined
from seenbefore._utils.limits import MAX_VALUE
from seenbefore.kernel import arrival, inputs, timing
from seenbefore.kernel.anomaly import score as anomaly
from seenbefore.kernel.anomaly.score import ANOMALY
from seenbefore.kernel.channels import observe, pass_over, remember
from seenbefore.kernel.density import filter as density
from seenbefore.kernel.density.filter import DENSITY
from seenbefore.kernel.inputs import INPUTS
from seenbefore.kernel.labels import events, labeller
from seenbefore.kernel.labels.records import LABELS, reported_probability
from seenbefore.kernel.row import ROW, is_sampled
from seenbefore.kernel.seasons import expectation
from seenbefore.kernel.seasons.expectation import SEASONS
from seenbefore.kernel.silences import SILENCES
from seenbefore.kernel.simd.fields import Field, scratch, setting
from seenbefore.kernel.simd.lanes import WIDTH, absolute, any_lane, count_lanes, is_number, lanes_from, where
from seenbefore.kernel.simd.memory import Record, declarations, prefetch, record, record_at, view
from seenbefore.kernel.simd.spans import vector_at

REFUSED = -1
LOG_DENSITY, REGIME, PROBABILITY, ANOMALY_SCORE, EXPECTATIONS = range(5)
TIME, OFFSET = range(2)  # The columns after the channels and inputs, in rows that have times.
_ROWS_AHEAD, _LINE_BYTES = 4, 64
_ROWS = types.Array(types.float64, 2, "C", readonly=True)

STATE = record(
    row=ROW,
    density=DENSITY,
    labels=LABELS,
    anomaly=ANOMALY,
    silences=SILENCES,
    seasons=SEASONS,
    inputs=INPUTS,
    known=setting(np.int64),
    only_labels=scratch(np.int64),  # No row is scored, as only the blocks and their changes are wanted.
)
FIELDS = dict(declarations(Field(STATE)))


def blank_results(rows: int, width: int) -> Floats:
    """With room for the expectations of so many channels. They lie row by row, which is quicker."""
    size = (EXPECTATIONS + 2 * width) * rows
    return np.empty(size + WIDTH)[:size].reshape(EXPECTATIONS + 2 * width, rows)


def expectations_in(results: Floats) -> Floats:
    """(row, expected or spread, channel)."""
    return results[EXPECTATIONS:].reshape(results.shape[1], 2, (len(results) - EXPECTATIONS) // 2)


@inlined
def take_context(state: Record, rows: Floats, position: int) -> None:
    """What is known of a row before its values: its time and its inputs."""
    row, channels = state.row, view(state.row.channels)
    columns = len(channels) + state.inputs.count
    if rows.shape[1] > columns:
        row.time, row.offset = rows[position, columns + TIME], rows[position, columns + OFFSET]
    else:
        row.time, row.offset = np.nan, 0.0
    if state.inputs.count:
        inputs.explain(state.inputs, channels, rows, position)


@inlined
def take_seasonal_regressors(state: Record) -> None:
    if len(view(state.seasons.profiles)) and expectation.expect(state.seasons, state.row):
        density.take_seasonal_regressors(state.density, state.row)


@inlined
def _take(state: Record, rows: Floats, position: int) -> int:
    """Make a row the current one. Returns how many values it has, or REFUSED."""
    row, channels = state.row, view(state.row.channels)
    cells = rows[position, : len(channels) + state.inputs.count]
    for first in range(0, len(cells), WIDTH):
        if any_lane(absolute(lanes_from(cells, first)) > MAX_VALUE):
            return REFUSED
    take_context(state, rows, position)
    for index in range(len(channels) if state.inputs.count else 0):
        channels[index].given = cells[channels[index].column]
    values = width = varied = 0
    for first in range(0, len(channels), WIDTH):
        eight = vector_at(channels, first)
        value = eight.given = eight.given if state.inputs.count else lanes_from(cells, first)
        if row.learning:
            eight.is_signed = where(value < 0.0, 1.0, eight.is_signed)
        eight.value = inputs.unexplained(value, eight.effect) if state.inputs.count else value
        has_value, has_varied = is_number(value), eight.rounding > 0.0
        eight.present = where(has_value & has_varied, 1.0, 0.0)
        values, varied = values + count_lanes(has_value), varied + count_lanes(has_varied)
        width += count_lanes(has_value & has_varied)
    row.width, row.gaps = width, width < (len(channels) if state.known else varied)
    return values


@inlined
def _observe(state: Record, values: int) -> None:
    """Learn the channels' scales, and from them the density's priors."""
    row, channels = state.row, view(state.row.channels)
    # While the density rests, a row has little new to say of the scales.
    is_attentive = row.learning != 0 and (is_sampled(row.index) or not state.density.is_resting)
    awaits_variation = row.learning != 0 and row.width < values
    for first in range(0, len(channels), WIDTH):
        eight = vector_at(channels, first)
        if is_attentive:
            observe(eight, is_number(eight.value))
        else:
            if awaits_variation:
                observe(eight, is_number(eight.value) & (eight.present == 0.0))
            pass_over(eight, eight.present > 0.0 if row.learning else is_number(eight.value))
        remember(eight)
    for index in range(len(channels) if awaits_variation else 0):
        channel = channels[index]
        if channel.value == channel.value and not channel.present and channel.rounding > 0:
            density.start_channel(state.density, row, index)


@inlined
def _is_ready(state: Record) -> bool:
    """Deal with the silence before a row that has a value. False after each piece that may raise events."""
    row, cadence, waiting = state.row, state.silences, state.labels.waiting
    if cadence.last_row == row.index - 1 and row.time != row.time and not row.timing.is_running:
        cadence.last_row = row.index
    elif cadence.last_row != row.index:
        arrival.arrive(state)
        return bool(state.labels.waiting == waiting and not cadence.holds)
    elif cadence.holds:
        arrival.hold(state)
        return False
    return True


@inlined
def _score(state: Record) -> float:
    take_seasonal_regressors(state)
    if state.row.width:
        return density.step(state.density, state.row)
    density.skip(state.density, state.row)
    return np.nan


@inlined
def _address(array: Floats) -> int:
    return int(np.int64(array.ctypes.data))


@inlined
def _fetch_ahead(table: int, position: int, row_bytes: int) -> None:
    """Rows come too slowly for the processor to see that a table is being gone through."""
    for offset in range(0, row_bytes, _LINE_BYTES):
        prefetch(table + (position + _ROWS_AHEAD) * row_bytes + offset)


@inlined
def empty_buffers(state: Record) -> None:
    labels = state.labels
    labels.waiting = labels.change_log_length = labels.retired_count = state.anomaly.notes.waiting = 0


@announced(types.int64(types.int64, _ROWS, types.float64[:, ::1], types.int64, types.boolean))
def advance(address: int, rows: Floats, results: Floats, first: int, learning: bool) -> int:
    """Track rows from `first` on, until they end or the event buffer is full. Returns the next row.

    `rows` may have two columns after the channels and inputs.
    `results` has a row for each field and a column for each row. It may go on, as `blank_results` makes it.
    """
    state = record_at(address, STATE)
    row, labels, position = state.row, state.labels, first
    row.learning = learning
    if not state.only_labels:  # That caller takes a few rows at a time, and lets the buffers fill.
        empty_buffers(state)
    while position < len(rows) and not events.is_full(labels) and not anomaly.is_full(state.anomaly):
        _fetch_ahead(_address(rows), position, 8 * rows.shape[1])
        values = _take(state, rows, position)
        if values == REFUSED:
            position = REFUSED
            break
        if values and not _is_ready(state):
            continue
        log_density = np.nan if state.only_labels else _score(state)
        if state.inputs.count:
            inputs.move_on(state.inputs, view(row.channels), learning)
        if values:
            _observe(state, values)
            labeller.step(labels, row)
            regime, chance = labeller.stay(labels, row)
            chance = reported_probability(labels, chance)
        else:
            regime, chance = arrival.pass_empty_row(state)
        score = np.nan if state.only_labels else anomaly.step(state.anomaly, row)
        if len(view(state.seasons.profiles)):
            expectation.move_on(state, rows, position)
        results[LOG_DENSITY, position] = log_density
        results[ANOMALY_SCORE, position] = score if values else np.nan
        results[REGIME, position], results[PROBABILITY, position] = regime, chance
        if len(results) > EXPECTATIONS:
            table, size = _address(results[EXPECTATIONS]), 8 * (len(results) - EXPECTATIONS)
            anomaly.write_expectations(state.anomaly, row, table + position * size)
            _fetch_ahead(table, position, size)
        if row.timing.is_running:
            timing.mark(row.timing, row.index)
        row.index += 1
        position += 1
    labeller.count_rows(labels, row)
    return position
