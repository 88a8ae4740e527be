"""One row through every scale: its blocks, its filter and its changes, and then the choice among them."""

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels import (
    blocks,
    changes,
    choice,
    events,
    history,
    ledger,
    merits,
    moments,
    resting,
    witnesses,
)
from seenbefore.kernel.labels import filter as labelling
from seenbefore.kernel.labels.filter import LEAST_FIT
from seenbefore.kernel.labels.ledger import OVERDUE
from seenbefore.kernel.labels.records import bank_of, probability, shape_features_of
from seenbefore.kernel.row import is_sampled
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.kernel.simd.memory import Record, view

# A regime with this many rows learns more from one block in eight.
_MATURE_ROWS = 300.0
# Noise and merges are looked at again when the stream has grown by one part in this, or by these blocks.
_TUNING_PART, _LONGEST_UNTUNED = 32, 127


@outlined
def _witness(labels: Record, row: Record, witness: int) -> None:
    samples, histories, scales = view(labels.witnesses.samples), view(labels.histories), view(labels.scales)
    labels.witnesses.rows[witness] = row.index
    for index in range(len(samples)):
        if histories[index].seen:
            witnesses.replace(samples[index], witness, histories[index].latest)
    for index in range(len(scales)):
        book = scales[index].ledger
        if not view(book.regimes)[book.current].witnesses & (1 << witness):
            witnesses.relabel(scales[index].partition, book, book.current, 1 << witness)


@inlined
def _learn_rows(labels: Record, scale: Record, row: Record) -> None:
    slot = scale.ledger.current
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
        # What the user is being told is judged at once, so that a wrong choice raises few events.
        is_watched = index == labels.shown and ledger.changes(scale.ledger) < choice.SETTLING_CHANGES
        wait = 0 if is_watched else choice.wait(scale, row) - 1
        labels.next_choice = min(labels.next_choice, row.index + wait)
    elif row.learning and is_due and scale.ledger.held > 1 and probability(scale) > 0.5:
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


@outlined
def _wake(labels: Record) -> None:
    """A channel has varied for the first time, or has a new range, and every scale must weigh it anew."""
    scales = view(labels.scales)
    for index in range(len(scales)):
        scales[index].next_tuning = scales[index].is_resting = 0


@inlined
def _follow_late_channels(labels: Record, row: Record) -> None:
    samples, channels = view(labels.witnesses.samples), view(row.channels)
    for index in range(len(samples)):
        value = channels[index].value
        is_wanted = witnesses.is_late(labels.witnesses, samples[index]) and value == value
        if is_wanted and witnesses.stand_in(samples[index], value, row.index):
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
    is_offered = row.learning and history.any_is_moving(histories)
    witness = witnesses.draw(labels.witnesses) if is_offered else witnesses.NONE
    if witness != witnesses.NONE:
        _witness(labels, row, witness)
    if row.learning:
        _follow_late_channels(labels, row)
    _step_scales(labels, row)
    if row.learning and row.index >= labels.next_choice and not labels.is_pinned:
        choice.choose(labels, row)


@inlined
def step_again(labels: Record, row: Record) -> None:
    """Take once more a row whose value held."""
    book = view(labels.scales)[0 if labels.is_pinned else choice.SINGLE_ROWS].ledger
    before = ledger.changes(book)
    step(labels, row)
    labels.held_visits += not labels.is_pinned and ledger.changes(book) > before


@inlined
def stay(labels: Record, row: Record) -> tuple[int, float]:
    """The id of the regime shown for this row, and its probability."""
    scale = view(labels.scales)[labels.shown]
    regime, chance = view(scale.ledger.regimes)[scale.ledger.current], probability(scale)
    if chance > 0.5 and ledger.has_become_overdue(scale.ledger, row):
        scale.ledger.visit_is_overdue = True
        events.event(labels, row, OVERDUE, regime.id, regime.name)
    return regime.id, chance


@inlined
def count_rows(labels: Record, row: Record) -> None:
    """Bring every ledger up to date, before the caller looks."""
    scales = view(labels.scales)
    for index in range(len(scales)):
        ledger.catch_up(scales[index].ledger, row.index, row.learning)
