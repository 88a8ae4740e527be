"""What the time since the last row does to the clock and the filters, before a row is scored."""

import math

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel import silences
from seenbefore.kernel.density import filter as density
from seenbefore.kernel.labels import events, labeller, visit_statistics
from seenbefore.kernel.labels.filter import transition
from seenbefore.kernel.labels.records import in_use, probability
from seenbefore.kernel.simd.lanes import lanes, where
from seenbefore.kernel.simd.memory import Record, view

_LEAST_KEPT = 1e-12  # No weight may reach zero, which marks an empty lane.


@outlined
def _start_clock(state: Record, step: float) -> None:
    """The first step in time. The rows before it are taken to have come at the same pace."""
    row, cadence, timing = state.row, state.silences, state.row.timing
    timing.is_running, timing.pace = True, step / (row.index - cadence.first_row)
    timing.first_row, timing.first_clock = row.index, row.index * timing.pace
    timing.clock, timing.resumed_clock = timing.first_clock, timing.resumed * timing.pace
    scales = view(state.labels.scales)
    for index in range(len(scales)):
        visit_statistics.start_timing(scales[index].visits, row, step)


@inlined
def _tick(row: Record, step: float) -> None:
    row.timing.clock += step
    row.timing.taught += step * row.learning


@inlined
def _kept(scale: Record, row: Record, missed: float) -> float:
    """The chance of no change in so many rows, at the rate at which this scale has seen them."""
    return max(math.exp(-missed * (visit_statistics.changes(scale.visits) + 1) / row.index), _LEAST_KEPT)


@inlined
def _fade(scale: Record, row: Record, missed: float) -> None:
    """After a change that nobody saw, the stream may be in any remembered regime."""
    banks, kept = in_use(scale), _kept(scale, row, missed)
    for index in range(len(banks)):
        bank = banks[index]
        arrival = where(lanes(bank.weight) > 0.0, (1 - kept) / scale.visits.held if index else 0.0, 0.0)
        transition(bank, row.index, lanes(kept), arrival)
    scale.is_resting = False


@outlined
def _resume(state: Record, silence: float, rows: int) -> None:
    """The current row ends an outage."""
    row, labels, missed = state.row, state.labels, silences.missed_rows(state.row, silence)
    density.resume(state.density, max(missed - rows, 0.0))
    scales = view(labels.scales)
    for index in range(labels.running):
        _fade(scales[index], row, missed)
    visits, found = scales[labels.shown].visits, view(labels.events)[labels.waiting]
    regime = view(visits.regimes)[visits.current]
    events.event(labels, row, visit_statistics.GAP, regime.id, regime.name)
    found.start = row.timing.interrupted
    if row.time == row.time:
        found.elapsed = silence
    _tick(row, row.timing.pace)
    row.timing.resumed_clock = row.timing.clock


@inlined
def _note_move(cadence: Record, row: Record) -> None:
    """Compare the current row with the last, before the channels have moved on."""
    channels, moved, move = view(row.channels), 0, 0.0
    for index in range(len(channels)):
        step = abs(channels[index].value - channels[index].latest)
        if channels[index].seen and step > 0:
            moved, move = moved + 1, step
    silences.note_move(cadence, moved, move)


@outlined
def arrive(state: Record) -> None:
    """The current row has a value."""
    row, cadence = state.row, state.silences
    silence, rows = silences.length(cadence, row), row.index - cadence.last_row
    verdict = silences.judge(cadence, row, silence)
    if verdict == silences.FIRST_STEP:
        _start_clock(state, silence)
    elif verdict == silences.ORDINARY and row.timing.is_running:
        _tick(row, silence)
    if silences.note(cadence, row, silence, verdict):
        _note_move(cadence, row)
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
    """Count the row to no regime. Gives the id shown, and its probability, which fades during an outage."""
    row, cadence = state.row, state.silences
    silence = silences.length(cadence, row)
    missed = silences.missed_rows(row, silence) if silences.is_outage(cadence, row, silence) else 0.0
    scales = view(state.labels.scales)
    for index in range(len(scales)):
        visit_statistics.pass_over(scales[index].visits, row)
    scale = scales[state.labels.shown]
    visits, kept = scale.visits, _kept(scale, row, missed) if missed else 1.0
    return view(visits.regimes)[visits.current].id, kept * probability(scale) + (1 - kept) / visits.held
