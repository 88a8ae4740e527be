"""From one scale's weights to its changes: returns, new regimes and merges."""

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels import events, merits, moments, regimes, reservoir, stretches, visit_statistics
from seenbefore.kernel.labels.differences import differences
from seenbefore.kernel.labels.filter import novelty
from seenbefore.kernel.labels.records import bank_of, in_use, summaries_of
from seenbefore.kernel.labels.visit_statistics import FORGET, MERGE, NEW, NONE, RETURN
from seenbefore.kernel.simd import beam
from seenbefore.kernel.simd.beam import only
from seenbefore.kernel.simd.lanes import WIDTH, any_lane, at_least, lanes, store, total, where
from seenbefore.kernel.simd.memory import Record, view

# A visit is over when its regime's probability is under this. Candidates found a regime when they leave no
# more to all the others. Failing a clear winner, the leader is believed after this many blocks.
OVER, _PATIENCE = 0.05, 10.0
# Two regimes are taken as one when the evidence for that passes this many nats.
_ALIKE = -0.5
# What ends within this many rows of the stream's start is no regime.
_OPENING_ROWS = 8
_OVERRULED = 1e-6


@outlined
def _most_alike(labels: Record, scale: Record, hypothesis: int) -> tuple[int, float]:
    """The slot least different from a hypothesis, and by how much."""
    banks, held, slot = in_use(scale), view(scale.visits.regimes), hypothesis - WIDTH
    nearest, least = NONE, np.inf
    for index in range(1, len(banks)):
        found = banks[index].fit
        store(found, differences(labels, scale, hypothesis, index))
        for other in range((index - 1) * WIDTH, min(index * WIDTH, len(held))):
            eligible = held[other].serial != NONE and other != slot and found[other % WIDTH] < least
            if eligible and (slot < 0 or visit_statistics.may_merge(scale.visits, slot, other)):
                nearest, least = other, found[other % WIDTH]
    return nearest, least


@inlined
def _dated(labels: Record, index: int, start: int) -> int:
    """A change at the edge of a block is dated as the finer scales date it, if they found it too."""
    scales, reach = view(labels.scales), view(labels.scales)[index].size
    for finer in range(index - 1, 0, -1):
        visits = scales[finer].visits
        if not visits.visit_is_cut and abs(visits.visit_start - start) < reach:
            start, reach = visits.visit_start, scales[finer].size
    return start


@inlined
def _note_before(labels: Record, scale: Record) -> None:
    summaries, levels, slot = summaries_of(labels, scale), view(scale.levels), scale.visits.current
    for index in range(len(levels)):
        levels[index].before, levels[index].spread_before = moments.describe(scale, slot, index)
    for index in range(len(summaries)):
        summaries[index].before = regimes.mean_of(summaries[index], WIDTH + slot)


@outlined
def _learn_afresh(labels: Record, scale: Record, row: Record, start: int) -> None:
    """Begin the current regime's moments from its rows so far. Its first block may hold others."""
    moments.clear(scale, scale.visits.current)
    rows = row.index + 1 - start
    moments.learn(labels, scale, row, rows if scale.size == 1 else max(scale.size, rows - scale.size))


@inlined
def _commit(scale: Record, slot: int) -> None:
    """Events are final, so the paths that they rule out give their weight to the regime that won."""
    banks = in_use(scale)
    for index in range(len(banks)):
        kept = where(only(slot % WIDTH if index == bank_of(slot) else -1), 1.0, 0.0)
        kept = at_least(kept, where(lanes(banks[index].weight) > 0.0, _OVERRULED if index else 0.0, 0.0))
        store(banks[index].weight, kept)
        store(banks[index].best_path, kept)


@outlined
def _change(labels: Record, index: int, row: Record, kind: int, slot: int) -> None:
    scale = view(labels.scales)[index]
    visits, start = scale.visits, int(view(scale.banks)[bank_of(slot)].start[slot % WIDTH])
    old = view(visits.regimes)[visits.current]
    previous_id, previous_name = old.id, old.name
    dated, is_silent = _dated(labels, index, start), visit_statistics.continues(visits, kind, slot)
    is_too_early = dated < visits.visit_start + (not visits.visit_is_cut)
    left, entered = visits.current, visits.entered
    visit_statistics.change(visits, row, kind, slot, scale.block_start if is_too_early else dated)
    stretches.settle(labels, scale, left, entered)
    if kind == NEW:
        stretches.clear(scale, slot)
        _learn_afresh(labels, scale, row, start)
    _commit(scale, slot)
    if row.learning:
        merits.note_change(labels, scale)
    moved = reservoir.since(labels.reservoir, visits.entered)
    if row.learning and moved != 0:
        reservoir.relabel(scale.partition, visits, slot, moved)
    events.trace(labels, index, kind, slot, visits.previous)
    if index == labels.shown and not is_silent:
        events.change(labels, row, previous_id, previous_name)


@inlined
def _found(labels: Record, index: int, row: Record, nearest: int) -> int:
    """Make room for a new regime, and return its slot."""
    scale = view(labels.scales)[index]
    slot, held = visit_statistics.slot_for_new(scale.visits, row), view(scale.visits.regimes)
    scale.visits.nearest = NONE if nearest == NONE else held[nearest].serial
    if held[slot].id != NONE:
        events.trace(labels, index, FORGET, slot, held[slot].id)
    scale.banks_in_use = max(scale.banks_in_use, bank_of(slot) + 1)
    return slot


@outlined
def _promote(labels: Record, index: int, row: Record, best: int) -> None:
    """Give the candidates' weight, and the best one's blocks, to a regime like it or else to a new one."""
    scale = view(labels.scales)[index]
    visits, candidates = scale.visits, view(scale.banks)[0]
    is_opening = candidates.start[best] < _OPENING_ROWS and visit_statistics.changes(visits) == 0
    is_opening &= not visit_statistics.is_kept(view(visits.regimes)[visits.current])
    slot, difference = _most_alike(labels, scale, best)
    is_new = not is_opening and not difference < _ALIKE
    if is_new:
        slot = _found(labels, index, row, slot)
    if is_new or slot != visits.current:
        _note_before(labels, scale)
    bank, lane = view(scale.banks)[bank_of(slot)], slot % WIDTH
    if is_new or is_opening:
        regimes.clear(labels, scale, WIDTH + slot)
        bank.weight[lane] = 0.0
    regimes.pool(labels, scale, best, WIDTH + slot)
    bank.weight[lane] += novelty(scale)
    bank.best_path[lane], bank.start[lane] = candidates.best_path[best], candidates.start[best]
    store(candidates.weight, 0.0)
    store(candidates.best_path, 0.0)
    scale.leader = WIDTH + slot
    if is_opening:
        _learn_afresh(labels, scale, row, int(bank.start[lane]))
    elif is_new or slot != visits.current:
        _change(labels, index, row, NEW if is_new else RETURN, slot)


@outlined
def confirm(labels: Record, index: int, row: Record) -> None:
    """The visit is over: record what follows, once that is clear. One row is only a spike."""
    scale = view(labels.scales)[index]
    candidates, leader = view(scale.banks)[0], view(scale.banks)[scale.leader // WIDTH]
    best, lane, new = beam.leading(lanes(candidates.best_path)), scale.leader % WIDTH, novelty(scale)
    is_new = new > 1 - OVER or (new > 0.5 and candidates.count[best] >= _PATIENCE)
    age = (row.index - leader.start[lane]) / scale.size
    # Remembered regimes that are alike share their weight, and merge only once one of them is current.
    is_return = leader.weight[lane] > 0.5 or (new < 0.5 and age >= _PATIENCE)
    if row.learning and is_new and candidates.start[best] < scale.block_start:
        _promote(labels, index, row, best)
    elif scale.leader >= WIDTH and is_return and age > 0:
        _note_before(labels, scale)
        _change(labels, index, row, RETURN, scale.leader - WIDTH)


@outlined
def fold(labels: Record, scale: Record) -> None:
    """A candidate that has grown just like the current regime is no rival, and gives it its weight."""
    candidates, slot = view(scale.banks)[0], scale.visits.current
    is_grown = ~(lanes(candidates.count) < _PATIENCE)
    if not any_lane(is_grown):
        return
    is_alike = is_grown & (differences(labels, scale, WIDTH + slot, 0) < _ALIKE)
    folded = total(where(is_alike, lanes(candidates.weight), 0.0))
    view(scale.banks)[bank_of(slot)].weight[slot % WIDTH] += folded
    store(candidates.weight, where(is_alike, 0.0, lanes(candidates.weight)))
    store(candidates.best_path, where(is_alike, 0.0, lanes(candidates.best_path)))


@outlined
def merge(labels: Record, index: int, row: Record) -> None:
    """Merge the current regime with the one most like it, if they are alike enough."""
    scale = view(labels.scales)[index]
    banks, visits = view(scale.banks), scale.visits
    held, slot = view(visits.regimes), visits.current
    other, difference = _most_alike(labels, scale, WIDTH + slot)
    if not difference < _ALIKE:
        return
    is_shown = index == labels.shown
    if held[other].id < held[slot].id if is_shown else held[other].serial < held[slot].serial:
        slot, other = other, slot
    kept, lane = banks[bank_of(slot)], slot % WIDTH
    retired, retired_lane = banks[bank_of(other)], other % WIDTH
    regimes.pool(labels, scale, WIDTH + other, WIDTH + slot)
    moments.pool(scale, other, slot)
    stretches.pool(scale, other, slot)
    kept.weight[lane] += retired.weight[retired_lane]
    if retired.best_path[retired_lane] > kept.best_path[lane]:
        kept.best_path[lane], kept.start[lane] = retired.best_path[retired_lane], retired.start[retired_lane]
    retired.weight[retired_lane] = retired.best_path[retired_lane] = 0.0
    scale.leader = WIDTH + slot
    reservoir.relabel(scale.partition, visits, slot, held[other].members)
    visit_statistics.catch_up(visits, row.index, row.learning)
    events.trace(labels, index, MERGE, slot, held[other].serial)
    retired_id, retired_name = held[other].id, held[other].name
    visit_statistics.merge(visits, row, slot, other)
    if is_shown:
        events.event(labels, row, MERGE, retired_id, retired_name)
