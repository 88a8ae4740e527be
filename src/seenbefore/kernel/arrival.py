"""What the time since the last row does to the clock and the filters, before a row is scored."""

from seenbefore.base.compiling import inlined, outlined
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
    habit.longest = 0.0  # It was in rows.
    gaps.start_timing(state.labels, row, step)


@outlined
def _resume(state: Record, silence: float) -> None:
    row, habit = state.row, state.silences
    missed = silences.missed_rows(row, silence)
    density.resume(state.density, max(missed - (row.index - habit.last_row), 0.0))
    silences.note_outage(habit, row, silence)
    gaps.resume(state.labels, row, silence, missed)


@inlined
def _tick(row: Record, step: float) -> None:
    row.timing.clock += step
    row.timing.taught += step * row.learning


@outlined
def arrive(state: Record) -> None:
    """The current row has a value."""
    row, habit, timing = state.row, state.silences, state.row.timing
    silence, is_measured = silences.length(habit, row), row.time >= habit.last_time
    if is_measured and not timing.is_running and not silence > habit.max_gap:
        if silence > 0:
            _start_clock(state, silence)
            silences.note_step(habit, row, silence)
    elif (is_measured or not timing.is_running) and silences.is_outage(habit, row, silence):
        _resume(state, silence)
        _tick(row, timing.pace)
        timing.resumed_clock, habit.first_row = timing.clock, row.index
    elif timing.is_running:
        _tick(row, silence)
        if is_measured:
            silences.note_step(habit, row, silence)
    elif habit.last_row >= 0:
        silences.note_empty_rows(habit, row, silence)
    if row.time == row.time:
        if habit.last_time == habit.last_time:
            silences.note_move(habit, row)
        else:
            habit.first_row = row.index
        habit.last_time = row.time
    else:
        habit.last_time += timing.pace
    habit.last_row = row.index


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
