"""What the silence between two rows with values was: an ordinary step, a value that held, or an outage.

A stream without times is measured in rows, so that its silences are its runs of empty rows.
"""

import math

import numpy as np

from seenbefore.base.compiling import inlined, outlined
from seenbefore.kernel.channels import breadth
from seenbefore.kernel.simd.memory import FLAG, Record, record, view

_HORIZON = 500.0
# An outage is this many times the longest ordinary silence of late, once there have been this many steps.
_FAR, _TELLING_STEPS = 10.0, 16
# A logger that writes on change repeats a row only when it is restarted.
_RARE_REPEATS = 0.01
# A squared move this many times the usual one is a jump. For Gaussian noise that is five deviations.
_JUMP, _TELLING_MOVES = 100.0, 4
# A value that held for this many usual steps is no spike. More than the most would prove nothing further.
_LEAST_HELD, _MOST_HELD = 4, 16

SILENCES = record(
    max_gap=np.float64,  # NaN leaves it to the stream's habit.
    last_row=np.int64,  # The last row with a value, or -1.
    last_time=np.float64,  # Its time. NaN until the recording has had one.
    first_row=np.int64,  # The recording's first row with a time.
    steps=np.int64,  # Those that the habit comes from.
    longest=np.float64,  # Of the ordinary silences. It fades.
    longest_row=np.int64,
    shortest=np.float64,
    log_step=np.float64,  # The mean logarithm of the steps above zero.
    outage=np.float64,  # The length of the last one.
    # How the values move from row to row.
    moves=np.int64,
    log_move=np.float64,
    repeats=np.float64,  # The share of rows that are the same as the one before.
    has_jumped=FLAG,
    holds=np.int64,  # How many more times the labeller is to see the last row before the current one.
)


@inlined
def length(silences: Record, row: Record) -> float:
    """Since the last row with a value. Where the times cannot say, or are set back, it is the usual step."""
    if silences.last_row < 0:
        return float(row.timing.pace)
    step = row.time - silences.last_time
    if step >= 0:
        return float(step)
    return float(row.timing.pace if row.timing.is_running else row.index - silences.last_row)


@inlined
def _has_settled(silences: Record, row: Record) -> bool:
    """An outage begins at any row. A stream that is logged on change falls silent on reaching a new level."""
    is_adjacent = silences.last_row == row.index - 1
    return bool(silences.has_jumped and silences.repeats < _RARE_REPEATS and is_adjacent)


@inlined
def _longest_of_late(silences: Record, row: Record) -> float:
    if row.timing.is_running:
        return float(silences.longest)
    return float(max(1.0, silences.longest * math.exp((silences.longest_row - row.index) / _HORIZON)))


@inlined
def is_outage(silences: Record, row: Record, silence: float) -> bool:
    if silences.last_row < 0 or (not row.timing.is_running and silences.last_row == row.index - 1):
        return False
    if silences.max_gap == silences.max_gap:
        return bool(silence > silences.max_gap)
    steps = silences.steps if row.timing.is_running else silences.last_row
    longest = _longest_of_late(silences, row)
    return bool(steps >= _TELLING_STEPS and 0 < _FAR * longest < silence and not _has_settled(silences, row))


@inlined
def missed_rows(row: Record, silence: float) -> float:
    return float(silence / row.timing.pace if row.timing.pace > 0 else silence)


@outlined
def note_outage(silences: Record, row: Record, silence: float) -> None:
    """Outages that follow close on each other are the stream's new habit."""
    timing = row.timing
    if timing.resumed >= 0 and silences.last_row - timing.resumed < _TELLING_STEPS:
        silences.longest, silences.longest_row = min(silence, silences.outage), row.index
    silences.outage = silence
    timing.interrupted, timing.resumed = silences.last_row, row.index


@inlined
def note_empty_rows(silences: Record, row: Record, silence: float) -> None:
    silences.longest, silences.longest_row = max(silence, _longest_of_late(silences, row)), row.index


@inlined
def note_step(silences: Record, row: Record, step: float) -> None:
    """Learn the habit from an ordinary step in time."""
    timing = row.timing
    if _has_settled(silences, row) and silences.steps:
        usual_steps = min(step * math.exp(-silences.log_step), _MOST_HELD)
        silences.holds = int(usual_steps) if usual_steps >= _LEAST_HELD else 0
    silences.steps += 1
    rate = 1 / min(silences.steps, _HORIZON)
    timing.pace += rate * (step - timing.pace)
    if step > 0:
        is_first = silences.longest == 0
        silences.log_step += (1.0 if is_first else rate) * (math.log(step) - silences.log_step)
        silences.shortest = step if is_first else min(step, silences.shortest)
        silences.longest = max(step, silences.longest * (1 - 1 / _HORIZON))
    # Where many rows share a stamp, the stamps can make a visit look a whole step too long.
    timing.margin = silences.shortest if 1.5 * timing.pace > silences.shortest else -silences.shortest


@inlined
def note_move(silences: Record, row: Record) -> None:
    """Compare the current row with the last, before the channels have moved on."""
    channels, move = view(row.channels), 0.0
    for index in range(len(channels)):
        channel = channels[index]
        if channel.present:
            move += min((channel.value - channel.latest) ** 2 / breadth(channel), 1e100)
    silences.has_jumped = False
    if not row.width:
        return
    silences.moves += 1
    rate = 1 / min(silences.moves, _HORIZON)
    silences.repeats += rate * ((move == 0) - silences.repeats)
    if move > 0 and silences.repeats < _RARE_REPEATS:
        surplus = math.log(move) - silences.log_move
        silences.has_jumped = silences.moves > _TELLING_MOVES and surplus > math.log(_JUMP)
        silences.log_move += rate * surplus
