"""The one compiled step behind every interface, and the state that it works on."""

import numpy as np
from numba import types

from seenbefore.base.checks import Floats
from seenbefore.base.compiling import announced, inlined
from seenbefore.base.limits import MAX_VALUE
from seenbefore.kernel.anomaly import score as anomaly
from seenbefore.kernel.anomaly.score import ANOMALY
from seenbefore.kernel.channels import observe, remember
from seenbefore.kernel.density import filter as density
from seenbefore.kernel.density.filter import DENSITY
from seenbefore.kernel.labels import announcing, labeller
from seenbefore.kernel.labels.records import LABELS
from seenbefore.kernel.row import ROW, is_sampled
from seenbefore.kernel.simd.memory import FLAG, Record, record, record_at, view

REFUSED = -1
LOG_DENSITY, REGIME, PROBABILITY, ANOMALY_SCORE = range(4)
_ROWS = types.Array(types.float64, 2, "C", readonly=True)

STATE = record(row=ROW, density=DENSITY, labels=LABELS, anomaly=ANOMALY, known=FLAG)


@inlined
def _take(state: Record, rows: Floats, position: int) -> int:
    """Make a row the current one. Returns how many values it has, or REFUSED."""
    row, channels = state.row, view(state.row.channels)
    values, width, gaps = 0, 0, False
    for index in range(len(channels)):
        channel, value = channels[index], rows[position, index]
        if abs(value) > MAX_VALUE:
            return REFUSED
        varied = channel.rounding > 0
        present = varied and value == value
        channel.value, channel.present = value, present
        values, width = values + (value == value), width + present
        gaps |= not present and (varied or state.known != 0)
    row.width, row.gaps = width, gaps
    return values


@inlined
def _observe(state: Record) -> None:
    """Learn the channels' scales, and from them the density's priors."""
    row, channels = state.row, view(state.row.channels)
    # While the density rests, a channel of independent rows has nothing new to say of its scales.
    attentive = is_sampled(row.index) or not state.density.is_resting
    for index in range(len(channels)):
        channel = channels[index]
        if channel.value != channel.value:
            continue
        if row.learning and (attentive or not channel.present or 2 * channel.noise < channel.spread):
            observe(channel)
            if not channel.present and channel.rounding > 0:
                density.start_channel(state.density, row, index)
        else:
            channel.cleaned = channel.latest
        remember(channel)


@announced(types.int64(types.int64, _ROWS, types.float64[:, ::1], types.int64, types.boolean))
def advance(address: int, rows: Floats, results: Floats, first: int, learning: bool) -> int:
    """Track rows from `first` on, until they end or the outbox is full. Returns the next row.

    `results` has a row for each field and a column for each row.
    """
    state = record_at(address, STATE)
    row, labels, position = state.row, state.labels, first
    row.learning, labels.waiting, labels.trail_length = learning, 0, 0
    while position < len(rows) and not announcing.is_full(labels):
        values = _take(state, rows, position)
        if values == REFUSED:
            position = REFUSED
            break
        log_density = score = np.nan
        if row.width:
            log_density = density.step(state.density, row)
        else:
            density.skip(state.density, row)
        if values:
            _observe(state)
            labeller.step(labels, row)
            score = anomaly.step(state.anomaly, row)
        results[LOG_DENSITY, position], results[ANOMALY_SCORE, position] = log_density, score
        results[REGIME, position], results[PROBABILITY, position] = labeller.stay(labels, row)
        row.index += 1
        position += 1
    labeller.count_rows(labels, row)
    return position
