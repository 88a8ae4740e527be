"""What the time since the last row does to the clock and the filters, before a row is scored."""

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel import silences
from seenbefore.kernel.density import filter as density
from seenbefore.kernel.labels import gaps, labeller
from seenbefore.kernel.simd.memory import Record, view


@outlined
def _start_clock(state: Record, step: float) -> None:
    """The first step in time. The rows before it are taken to have come at the same pace."""
    row, habit, timing = state.row, state.silences, state.row.timing
    timing.is_running, timing.pace = True, step / (row.index - habit.first_row)
    timing.first_row, timing.first_clock = row.index, row.index * timing.pace
    timing.clock, timing.resumed_clock = timing.first_clock, timing.resumed * timing.pace
    gaps.start_timing(state.labels, row, step)


@inlined
def _tick(row: Record, step: float) -> None:
    row.timing.clock += step
    row.timing.taught += step * row.learning


@outlined
def _resume(state: Record, silence: float, rows: int) -> None:
    row, missed = state.row, silences.missed_rows(state.row, silence)
    density.resume(state.density, max(missed - rows, 0.0))
    gaps.resume(state.labels, row, silence, missed)
    _tick(row, row.timing.pace)
    row.timing.resumed_clock = row.timing.clock


@inlined
def _note_move(habit: Record, row: Record) -> None:
    """Compare the current row with the last, before the channels have moved on."""
    channels, moved, move = view(row.channels), 0, 0.0
    for index in range(len(channels)):
        step = abs(channels[index].value - channels[index].latest)
        if channels[index].seen and step > 0:
            moved, move = moved + 1, step
    silences.note_move(habit, moved, move)


@outlined
def arrive(state: Record) -> None:
    """The current row has a value."""
    row, habit = state.row, state.silences
    silence, rows = silences.length(habit, row), row.index - habit.last_row
    verdict = silences.judge(habit, row, silence)
    if verdict == silences.FIRST_STEP:
        _start_clock(state, silence)
    elif verdict == silences.ORDINARY and row.timing.is_running:
        _tick(row, silence)
    if silences.note(habit, row, silence, verdict):
        _note_move(habit, row)
    if verdict == silences.OUTAGE:
        _resume(state, silence, rows)


@outlined
def hold(state: Record) -> None:
    """Show the labeller the last row once more, as a logger on a timer would have."""
    channels = view(state.row.channels)
    for index in range(len(channels)):
        if channels[index].seen:
            channels[index].value = channels[index].latest
    labeller.step_again(state.labels, state.row)
    state.silences.holds -= 1


@outlined
def pass_empty_row(state: Record) -> tuple[int, float]:
    """The id of the regime shown, and its probability, which fades once the silence is an outage."""
    row, habit = state.row, state.silences
    silence = silences.length(habit, row)
    missed = silences.missed_rows(row, silence) if silences.is_outage(habit, row, silence) else 0.0
    return gaps.pass_empty_row(state.labels, row, missed)
