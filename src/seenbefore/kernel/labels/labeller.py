"""One row through every scale: its blocks, its filter and its changes, and then the choice among them."""

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels import (
    blocks,
    changes,
    choice,
    events,
    history,
    merits,
    moments,
    reservoir,
    resting,
    stretches,
    visit_statistics,
)
from seenbefore.kernel.labels import filter as labelling
from seenbefore.kernel.labels.filter import LEAST_FIT
from seenbefore.kernel.labels.records import bank_of, probability, shape_features_of
from seenbefore.kernel.labels.verdicts import USUAL_DELAY
from seenbefore.kernel.labels.visit_statistics import OVERDUE
from seenbefore.kernel.row import is_sampled
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.kernel.simd.memory import Record, view

# A regime with this many rows learns more from one block in eight.
_MATURE_ROWS = 300.0
# Noise and merges are looked at again when the stream has grown by one part in this, or by these blocks.
_TUNING_PART, _LONGEST_UNTUNED = 32, 127


@outlined
def _add_to_reservoir(labels: Record, row: Record, member: int) -> None:
    samples, histories, scales = view(labels.reservoir.samples), view(labels.histories), view(labels.scales)
    labels.reservoir.rows[member] = row.index
    for index in range(len(samples)):
        if histories[index].seen:
            reservoir.replace(samples[index], member, histories[index].latest)
    for index in range(len(scales)):
        visits = scales[index].visits
        if not view(visits.regimes)[visits.current].members & (1 << member):
            reservoir.relabel(scales[index].partition, visits, visits.current, 1 << member)


@inlined
def _learn_rows(labels: Record, scale: Record, row: Record) -> None:
    slot = scale.visits.current
    fits = view(scale.banks)[bank_of(slot)].fit[slot % WIDTH] > LEAST_FIT and probability(scale) > 0.5
    if fits and (is_sampled(scale.blocks) or moments.count(scale, slot) < _MATURE_ROWS):
        moments.learn(labels, scale, row, max(scale.size, 1))


@outlined
def _take_in_full(labels: Record, index: int, row: Record, importance: float) -> None:
    scale = view(labels.scales)[index]
    if row.learning:
        if not labels.is_pinned:
            merits.compare(labels, scale, importance)
        blocks.learn(labels, scale, importance)
    is_due = scale.blocks >= scale.next_tuning
    if is_due:
        blocks.tune(labels, scale, row)
        scale.next_tuning = scale.blocks + 1 + min(scale.blocks // _TUNING_PART, _LONGEST_UNTUNED)
    labelling.step(labels, scale, row, importance)
    if row.learning and is_due:
        changes.fold(labels, scale)
    if row.learning:
        _learn_rows(labels, scale, row)
    if probability(scale) < changes.OVER:
        changes.confirm(labels, index, row)
        labels.next_choice = min(labels.next_choice, row.index + choice.wait(scale, row) - 1)
    elif row.learning and is_due and scale.visits.held > 1 and probability(scale) > 0.5:
        changes.merge(labels, index, row)
    resting.consider(labels, scale, is_due)


@inlined
def _finish_block(labels: Record, index: int, row: Record) -> None:
    scale = view(labels.scales)[index]
    blocks.summarise(labels, scale, row)
    importance = resting.importance(labels, scale)
    if importance:
        _take_in_full(labels, index, row, importance)
    if row.learning:
        if not labels.is_pinned:
            merits.guess(labels, scale)
        blocks.move_on(labels, scale)
    scale.blocks += 1
    labels.stretches.next_edge = scale.size


@outlined
def _wake(labels: Record) -> None:
    """A channel has varied for the first time, or has a new range, and every scale must weigh it anew."""
    scales = view(labels.scales)
    for index in range(len(scales)):
        scales[index].next_tuning = scales[index].is_resting = 0


@inlined
def _follow_late_channels(labels: Record, row: Record) -> None:
    samples, channels = view(labels.reservoir.samples), view(row.channels)
    labels.reservoir.is_complete = True
    for index in range(len(samples)):
        value = channels[index].value
        labels.reservoir.is_complete &= samples[index].count == reservoir.SIZE
        is_wanted = reservoir.is_late(labels.reservoir, samples[index]) and value == value
        if is_wanted and reservoir.stand_in(samples[index], value, row.index):
            _wake(labels)


@inlined
def _add_shape_features(labels: Record, scale: Record) -> None:
    """Empty the chunk, into the finest scale that has shape features if there is one."""
    histories = view(labels.histories)
    history.add_chunk(histories, labels.chunk_rows, shape_features_of(labels, scale), labels.neighbours)
    history.shift(histories, labels.chunk_rows)
    labels.chunk_rows = 0


@inlined
def _step_scales(labels: Record, row: Record) -> None:
    """Single rows and the finest blocks take the row itself. Each coarser scale takes the one before."""
    scales = view(labels.scales)
    for index in range(labels.running):
        scale = scales[index]
        if scale.size == 0:
            if row.learning:
                _learn_rows(labels, scale, row)
            scale.blocks += 1
            continue
        if scale.size == 1:
            scale.block_start = row.index
        elif index == 0 or scales[index - 1].size <= 1:
            blocks.add_row(labels, scale, row)
        else:
            blocks.add_block(labels, scale, scales[index - 1])
            blocks.clear(labels, scales[index - 1])
        if scale.filled < scale.size and scale.size > 1:
            break
        if index == labels.finest_with_shape and scale.shape_feature_count:
            _add_shape_features(labels, scale)
        _finish_block(labels, index, row)
        if scale.size > 1 and index == labels.running - 1:
            blocks.clear(labels, scale)
    if labels.chunk_rows == history.CHUNK:
        _add_shape_features(labels, scales[min(labels.finest_with_shape, labels.running - 1)])


@outlined
def step(labels: Record, row: Record) -> None:
    """Take a row that has a value."""
    histories = view(labels.histories)
    if history.append(histories, view(row.channels), labels.chunk_rows, row.learning):
        _wake(labels)
    labels.chunk_rows += 1
    labels.stretches.steps, labels.stretches.next_edge = labels.stretches.steps + 1, 0
    is_offered = row.learning and history.any_is_moving(histories)
    member = reservoir.draw(labels.reservoir) if is_offered else reservoir.NONE
    if member != reservoir.NONE:
        _add_to_reservoir(labels, row, member)
    if row.learning and not labels.reservoir.is_complete:
        _follow_late_channels(labels, row)
    _step_scales(labels, row)
    if row.learning and row.index >= labels.next_choice and not labels.is_pinned:
        choice.choose(labels, row)


@inlined
def step_again(labels: Record, row: Record) -> None:
    """Take once more a row whose value held."""
    visits = view(labels.scales)[0 if labels.is_pinned else choice.SINGLE_ROWS].visits
    before, labels.stretches.has_held = visit_statistics.changes(visits), True
    step(labels, row)
    labels.held_visits += not labels.is_pinned and visit_statistics.changes(visits) > before


@inlined
def stay(labels: Record, row: Record) -> tuple[int, float]:
    """Count the row, and give the id of the regime shown for it, and its probability."""
    if row.learning:
        stretches.add_row(labels, row)
    scale = view(labels.scales)[labels.shown]
    regime, chance = view(scale.visits.regimes)[scale.visits.current], probability(scale)
    delay = USUAL_DELAY * scale.size
    if chance > 0.5 and visit_statistics.has_become_overdue(scale.visits, row, delay):
        scale.visits.visit_is_overdue = True
        events.event(labels, row, OVERDUE, regime.id, regime.name)
    return regime.id, chance


@inlined
def count_rows(labels: Record, row: Record) -> None:
    """Bring every scale's visit statistics up to date, before the caller looks."""
    scales = view(labels.scales)
    for index in range(len(scales)):
        visit_statistics.catch_up(scales[index].visits, row.index, row.learning)
