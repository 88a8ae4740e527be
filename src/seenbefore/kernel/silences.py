"""What the silence between two rows with values was: an ordinary step, a value that held, or an outage.

A stream without times is measured in rows, so that its silences are its runs of empty rows.
A grid judges its rows here too, so a `row` need have only the fields of `grid.ROW`.
"""

import math

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore._utils.lengths import DAY
from seenbefore._utils.limits import FAR_LEAP_SECONDS, FAR_LEAP_STEPS
from seenbefore.kernel.simd.fields import COUNT, FINITE, PROBABILITY, VARIANCE, flag, real, setting, whole
from seenbefore.kernel.simd.memory import Record, record

ORDINARY, FIRST_STEP, OUTAGE = range(3)

_HORIZON = 500.0
# An outage is this many times the longest ordinary silence of late, once there have been this many steps.
# Uneven steps take longer to show how long they can be.
_FAR, _TELLING_STEPS, _TELLING_UNEVEN_STEPS = 10.0, 16, 100
# With no step to go by, a leap is longer than from one census to the next, or in plain numbers from 1970 to
# today.
_FIRST_LEAP, _FIRST_PLAIN_LEAP = 11 * 365.0 * DAY, 50 * 365.0 * DAY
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
    max_gap=setting(np.float64),  # NaN leaves it to the stream's cadence.
    last_row=whole(saved="timing.last_row", first=-1, restart=-1),  # The last row with a value, or -1.
    last_time=real(FINITE, first=np.nan, restart=np.nan),  # Its time. NaN until the recording has had one.
    first_row=np.int64,  # The first row with a time, since the recording began or resumed.
    steps=whole(COUNT, "timing.steps", restart=0),  # Those that the cadence comes from.
    longest=real(VARIANCE, "timing.longest", restart=0),  # Of the ordinary silences. It fades.
    longest_row=np.int64,
    shortest=real(VARIANCE, "timing.shortest"),
    log_step=real(FINITE),  # The mean logarithm of the steps above zero.
    outage=real(VARIANCE),  # The length of the last one, or zero if the clock has gone back since.
    # How the values move from row to row.
    moves=whole(COUNT),
    misfits=real(PROBABILITY),  # The share of rows in which no channel moved, or several did.
    least_move=real(VARIANCE),
    least_moves=np.int64,
    log_move=real(FINITE),
    has_jumped=flag(),
    holds=whole((0, 0)),  # How many more times the labeller is to see the last row before the current one.
)


@inlined
def length(silences: Record, row: Record) -> float:
    """Since the last row with a value. Where the times cannot say, or are set back, it is the usual step."""
    if silences.last_row < 0:
        return float(row.timing.pace)
    step = row.time - silences.last_time
    if step >= 0:
        return float(step)
    if step < 0 and silences.steps == 1:  # The only step so far was to a wild stamp.
        return 0.0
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
def _knows_cadence(silences: Record, row: Record) -> bool:
    if not row.timing.is_running:
        return bool(silences.last_row >= _TELLING_STEPS)
    is_even = row.timing.pace < _EVEN * math.exp(silences.log_step)
    return bool(silences.steps >= (_TELLING_STEPS if is_even else _TELLING_UNEVEN_STEPS))


@inlined
def is_leap(start: float, step: float, usual: float, has_clock: bool) -> bool:
    """Whether a step is one that no clock makes by itself. `usual` is zero if there has been no other."""
    if not step > FAR_LEAP_SECONDS:
        return False
    if has_clock:
        return step > (FAR_LEAP_STEPS * usual if usual else _FIRST_LEAP)
    # Plain numbers may be microseconds, so the step must also dwarf all that they have counted.
    return step > FAR_LEAP_STEPS * max(usual, abs(start)) and (usual > 0 or step > _FIRST_PLAIN_LEAP)


@inlined
def longest_step(silences: Record, row: Record) -> float:
    """Zero for none. Until the clock runs, the longest silence is in rows, unless leaps are the cadence."""
    return float(silences.longest if row.timing.is_running or silences.longest > FAR_LEAP_SECONDS else 0.0)


@inlined
def _has_leapt(silences: Record, row: Record) -> bool:
    step = row.time - silences.last_time
    return is_leap(silences.last_time, step, longest_step(silences, row), row.has_clock != 0)


@inlined
def is_outage(silences: Record, row: Record, silence: float) -> bool:
    is_timed = row.timing.is_running or row.time >= silences.last_time
    if silences.last_row < 0 or (not is_timed and silences.last_row == row.index - 1):
        return False
    if silences.max_gap == silences.max_gap:
        return bool(silence > silences.max_gap)
    if _has_leapt(silences, row):
        return True
    is_far = 0 < _FAR * _longest_of_late(silences, row) < silence
    return bool(is_far and _knows_cadence(silences, row) and not _has_held(silences, row, silence))


@inlined
def judge(silences: Record, row: Record, silence: float) -> int:
    """What the silence before a row with a value was."""
    is_measured, is_running = row.time >= silences.last_time, row.timing.is_running != 0
    if is_measured and not is_running:
        is_auto = silences.max_gap != silences.max_gap
        if silence > silences.max_gap or (is_auto and _has_leapt(silences, row)):
            return OUTAGE
        return FIRST_STEP if silence > 0 else ORDINARY
    return OUTAGE if (is_measured or not is_running) and is_outage(silences, row, silence) else ORDINARY


@inlined
def missed_rows(row: Record, silence: float) -> float:
    return float(silence / row.timing.pace if row.timing.pace > 0 else silence)


@outlined
def _note_outage(silences: Record, row: Record, silence: float) -> None:
    """Outages that follow close on each other are the new cadence. Leaps must be alike and in turn."""
    timing, shorter = row.timing, min(silence, silences.outage)
    rows_between = silences.last_row - timing.resumed
    if _has_leapt(silences, row):
        is_cadence = rows_between == 0 and 2 * shorter > max(silence, silences.outage)
    else:
        is_cadence = rows_between < _TELLING_STEPS and shorter > 0
    if is_cadence:
        silences.longest, silences.longest_row = shorter, row.index
    silences.outage, silences.first_row = silence, row.index
    timing.interrupted, timing.resumed = silences.last_row, row.index


@inlined
def _note_step(silences: Record, row: Record, step: float) -> None:
    """Learn the cadence from an ordinary step in time."""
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
def note(silences: Record, row: Record, silence: float, verdict: int) -> bool:
    """Learn from a silence as it was judged. True if the rows on both sides have times, for `note_move`."""
    timing, had_time = row.timing, silences.last_time == silences.last_time
    if verdict == FIRST_STEP:
        timing.is_running, silences.longest = True, 0.0  # It was in rows.
    if verdict == OUTAGE:
        _note_outage(silences, row, silence)
    elif row.time >= silences.last_time:
        if timing.is_running:
            _note_step(silences, row, silence)
    elif not timing.is_running and silences.last_row >= 0:
        silences.longest, silences.longest_row = max(silence, _longest_of_late(silences, row)), row.index
    if row.time < silences.last_time:
        silences.outage = 0.0
        if silences.steps == 1:
            silences.steps, silences.longest = 0, 0.0
    silences.last_row = row.index
    if row.time != row.time:
        silences.last_time += timing.pace
        return False
    silences.last_time = row.time
    if not had_time:
        silences.first_row = row.index
    return bool(had_time)


@inlined
def note_move(silences: Record, moved: int, move: float) -> None:
    """So many channels differ from the last row's, one of them by `move`."""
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
