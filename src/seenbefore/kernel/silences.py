"""What the silence between two rows with values was: an ordinary step, a value that held, or an outage.

A stream without times is measured in rows, so that its silences are its runs of empty rows.
"""

import math

import numpy as np

from seenbefore.base.compiling import inlined, outlined
from seenbefore.kernel.simd.memory import FLAG, Record, record, view

_HORIZON = 500.0
# An outage is this many times the longest ordinary silence of late, once there have been this many steps.
# Uneven steps take longer to show how long they can be.
_FAR, _TELLING_STEPS, _TELLING_UNEVEN_STEPS = 10.0, 16, 100
# A logger that writes on change moves one channel at each row, unless it has been restarted.
_RARE_MISFITS = 0.02
_TELLING_MOVES = 4
# A move this many times the usual one is a jump. For Gaussian noise that is five standard deviations.
_JUMP = 10.0
# Under a deadband, this share of the moves are within twice the least. Of polled rows about two are, ever.
_LEAST_MOVES_SHARE, _LEAST_MOVES = 0.25, 8
# The mean step over the geometric mean is 1 on a timer, 1.8 for rows at random, and more where they cluster.
_EVEN, _CLUSTERED = 1.1, 2.0
# A value that held for this many usual steps is no spike. More than the most would prove nothing further.
_LEAST_HELD, _MOST_HELD = 4, 16

SILENCES = record(
    max_gap=np.float64,  # NaN leaves it to the stream's habit.
    last_row=np.int64,  # The last row with a value, or -1.
    last_time=np.float64,  # Its time. NaN until the recording has had one.
    first_row=np.int64,  # The first row with a time, since the recording began or resumed.
    steps=np.int64,  # Those that the habit comes from.
    longest=np.float64,  # Of the ordinary silences. It fades.
    longest_row=np.int64,
    shortest=np.float64,
    log_step=np.float64,  # The mean logarithm of the steps above zero.
    outage=np.float64,  # The length of the last one.
    # How the values move from row to row.
    moves=np.int64,
    misfits=np.float64,  # The share of rows in which no channel moved, or several did.
    least_move=np.float64,
    least_moves=np.int64,
    log_move=np.float64,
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
def _has_held(silences: Record, row: Record, silence: float) -> bool:
    """Whether the stream was silent because nothing changed.

    An outage begins at any row, but a logger that writes on change falls silent just after a jump. Or its
    rows cluster, and many of their moves are about the least.
    """
    if (
        silences.misfits > _RARE_MISFITS
        or silences.moves <= _TELLING_MOVES
        or silences.last_row < row.index - 1
    ):
        return False
    has_deadband = silences.least_moves >= max(_LEAST_MOVES, _LEAST_MOVES_SHARE * silences.moves)
    usual_step = math.exp(silences.log_step)
    # Where such silences come at random, some follow a jump by chance.
    stands_out = silence > silences.longest or usual_step < _CLUSTERED * silences.shortest
    is_clustered = row.timing.pace > _CLUSTERED * usual_step
    return bool((silences.has_jumped and stands_out) or (is_clustered and has_deadband))


@inlined
def _longest_of_late(silences: Record, row: Record) -> float:
    if row.timing.is_running:
        return float(silences.longest)
    return float(max(1.0, silences.longest * math.exp((silences.longest_row - row.index) / _HORIZON)))


@inlined
def _knows_habit(silences: Record, row: Record) -> bool:
    if not row.timing.is_running:
        return bool(silences.last_row >= _TELLING_STEPS)
    is_even = row.timing.pace < _EVEN * math.exp(silences.log_step)
    return bool(silences.steps >= (_TELLING_STEPS if is_even else _TELLING_UNEVEN_STEPS))


@inlined
def is_outage(silences: Record, row: Record, silence: float) -> bool:
    is_timed = row.timing.is_running or row.time >= silences.last_time
    if silences.last_row < 0 or (not is_timed and silences.last_row == row.index - 1):
        return False
    if silences.max_gap == silences.max_gap:
        return bool(silence > silences.max_gap)
    is_far = 0 < _FAR * _longest_of_late(silences, row) < silence
    return bool(is_far and _knows_habit(silences, row) and not _has_held(silences, row, silence))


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
    if silences.steps and step >= _LEAST_HELD * silences.shortest and _has_held(silences, row, step):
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
    channels, moved, move = view(row.channels), 0, 0.0
    for index in range(len(channels)):
        step = abs(channels[index].value - channels[index].latest)
        if channels[index].seen and step > 0:
            moved, move = moved + 1, step
    silences.moves += 1
    rate, silences.has_jumped = 1 / min(silences.moves, _HORIZON), False
    silences.misfits += rate * ((moved != 1) - silences.misfits)
    if moved == 1:
        is_first, surplus = silences.least_move == 0, math.log(move) - silences.log_move
        least = move if is_first else min(move, silences.least_move)
        silences.least_moves = silences.least_moves * (silences.least_move <= 2 * least) + (move <= 2 * least)
        silences.least_move = least
        silences.has_jumped = surplus > math.log(_JUMP)
        silences.log_move += (1.0 if is_first else rate) * surplus
