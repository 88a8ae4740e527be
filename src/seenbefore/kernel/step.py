"""The one compiled step behind every interface, and the state that it works on."""

import math

import numpy as np
from numba import types

from seenbefore.base.checks import Floats
from seenbefore.base.compiling import announced, inlined
from seenbefore.base.limits import MAX_VALUE
from seenbefore.kernel import anomaly
from seenbefore.kernel.anomaly import ANOMALY
from seenbefore.kernel.channels import observe, remember
from seenbefore.kernel.density import filter as density
from seenbefore.kernel.density.filter import DENSITY
from seenbefore.kernel.labels import changes, ledger, timescales
from seenbefore.kernel.labels import filter as labels
from seenbefore.kernel.labels.filter import LABELS
from seenbefore.kernel.labels.timescales import TIMESCALES
from seenbefore.kernel.row import ROW, is_sampled
from seenbefore.kernel.simd.memory import FLAG, Record, record, record_at, view

REFUSED = -1
LOG_DENSITY, REGIME, PROBABILITY, ANOMALY_SCORE = range(4)
# A routine switch is about as strange to the density as it is rare.
_USUAL_STRANGENESS = 3000.0
_ROWS = types.Array(types.float64, 2, "C", readonly=True)

STATE = record(row=ROW, density=DENSITY, labels=LABELS, timescales=TIMESCALES, anomaly=ANOMALY, known=FLAG)


@inlined
def _is_due(state: Record) -> bool:
    """Time scales and merges are looked at often while the stream is young, and seldom while it is calm."""
    row = state.row.index
    interval = 1 if row < 32 else 4 if row < 256 else 256 if state.labels.is_resting else 32
    return bool(row & (interval - 1) == 0)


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
    """Learn the channels' scales, and from them the priors and time scales."""
    row, channels = state.row, view(state.row.channels)
    surprises, squares, due = 0.0, 0.0, _is_due(state)
    # While the density rests, a channel of independent rows has nothing new to say of its scales.
    attentive = is_sampled(row) or not state.density.is_resting
    for index in range(len(channels)):
        channel = channels[index]
        if channel.value != channel.value:
            continue
        if row.learning and (attentive or not channel.present or 2 * channel.noise < channel.spread):
            surprise = observe(channel)
            surprises, squares = surprises + surprise, squares + surprise * surprise
            due |= timescales.is_outgrown(channel)
            if not channel.present and channel.rounding > 0:
                density.start_channel(state.density, row, index)
        else:
            channel.cleaned = channel.latest
        remember(channel)
    if row.learning and (attentive or squares):
        timescales.learn_echo(state.timescales, surprises * surprises, squares)
    if row.learning and due:
        timescales.tune(state.timescales, row)
        labels.unprepare(state.labels)


@inlined
def _label(state: Record) -> bool:
    """Returns whether a change was confirmed."""
    row = state.row
    labels.step(state.labels, row)
    changed = changes.confirm(state.labels, row)
    labels.learn_switch_rate(state.labels, row, changed)
    if row.learning and changed:
        anomaly.excuse(state.anomaly, row, state.labels.ledger.visit_start)
    if row.learning and state.labels.held > 1 and _is_due(state):
        changes.merge(state.labels, row)
    return changed


@inlined
def _anomaly(state: Record, changed: bool) -> float:
    row, strangeness = state.row, state.density.strangeness
    nearest, current = labels.distances(state.labels)
    # A smooth channel can jump without leaving its regime's range, which only the density can tell.
    if current <= nearest and row.width and strangeness > _USUAL_STRANGENESS:
        nearest += 0.5 * math.log(strangeness / _USUAL_STRANGENESS)
    # Rows around a change are not the noise of any one regime, and count for less.
    return anomaly.step(state.anomaly, row, nearest, 0.0 if changed else labels.probability(state.labels))


@announced(types.int64(types.int64, _ROWS, types.float64[:, ::1], types.int64, types.boolean))
def advance(address: int, rows: Floats, results: Floats, first: int, learning: bool) -> int:
    """Track rows from `first` on, until they end or the queue of events is full. Returns the next row.

    `results` has a row for each field and a column for each row.
    """
    state = record_at(address, STATE)
    row, book = state.row, state.labels.ledger
    row.learning, book.waiting = learning, 0
    for position in range(first, len(rows)):
        if book.waiting + ledger.EVENTS_PER_ROW > len(view(book.events)):
            return position
        values = _take(state, rows, position)
        if values == REFUSED:
            return REFUSED
        log_density = score = np.nan
        if row.width:
            log_density = density.step(state.density, row)
        else:
            density.skip(state.density, row)
        if values:
            _observe(state)
            score = _anomaly(state, _label(state))
        probability = labels.probability(state.labels)
        ledger.stay(book, row, probability)
        results[LOG_DENSITY, position] = log_density
        results[REGIME, position] = view(book.regimes)[book.current].id
        results[PROBABILITY, position] = probability
        results[ANOMALY_SCORE, position] = score
        row.index += 1
    return len(rows)
