"""From the labelling filter's weights to events: returns, new regimes and merges."""

import math

import numpy as np

from seenbefore.base.compiling import inlined, outlined
from seenbefore.kernel.labels import ledger, levels
from seenbefore.kernel.labels.filter import bank_of, in_use, novelty, probability
from seenbefore.kernel.labels.ledger import NONE
from seenbefore.kernel.simd import beam
from seenbefore.kernel.simd.lanes import WIDTH, lanes, store, where
from seenbefore.kernel.simd.memory import Record, view

# The probabilities that confirm a change. They can be low because switches and births are so unlikely.
_RETURN = 0.7
_NEW = 0.85
# Events are final, so paths that disagree with a confirmed start keep only this part of their weight.
_OVERRULED = 1e-6


@outlined
def _most_alike(labels: Record, row: Record, bank: Record, lane: int, slot: int) -> tuple[int, float]:
    """The remembered regime least different from a lane, and by how much. A candidate's slot is NONE."""
    banks, regimes = in_use(labels), view(labels.ledger.regimes)
    nearest, least = NONE, np.inf
    for index in range(1, len(banks)):
        differences = banks[index].fit
        store(differences, levels.differences(bank.levels, lane, banks[index].levels, row))
        for other in range((index - 1) * WIDTH, min(index * WIDTH, len(regimes))):
            eligible = regimes[other].id != NONE and other != slot and differences[other % WIDTH] < least
            if eligible and (slot == NONE or ledger.may_merge(regimes[slot], regimes[other])):
                nearest, least = other, differences[other % WIDTH]
    return nearest, least


@outlined
def _prepare_change(labels: Record, row: Record, bank: Record, lane: int) -> None:
    """Describe how a lane differs from the current regime, and commit to its start."""
    book, banks = labels.ledger, in_use(labels)
    moves, channels = view(view(book.events)[book.waiting].moves), view(row.channels)
    before, after = view(banks[bank_of(book.current)].levels.moments), view(bank.levels.moments)
    for index in range(len(moves)):
        move, least = moves[index], channels[index].least_variance
        move.before, move.after = before[index].mean[book.current % WIDTH], after[index].mean[lane]
        spread = math.sqrt(before[index].variance[book.current % WIDTH] + least)
        move.size = (move.after - move.before) / spread if least else 0.0
    for index in range(len(banks)):
        rival = banks[index]
        kept = where(lanes(rival.start) < bank.start[lane], _OVERRULED, 1.0)
        store(rival.weight, lanes(rival.weight) * kept)
        store(rival.best_path, lanes(rival.best_path) * kept)


@outlined
def _promote(labels: Record, row: Record) -> None:
    """Give the candidates' weight, and the best one's rows, to a regime like it or else to a new one."""
    banks, book, weight = view(labels.banks), labels.ledger, novelty(labels)
    young = banks[0]
    best = beam.leading(lanes(young.best_path))
    nearest, difference = _most_alike(labels, row, young, best, NONE)
    is_new = not difference < 0
    slot = ledger.slot_for_new(book, row) if is_new else nearest
    bank, lane = banks[bank_of(slot)], slot % WIDTH
    if is_new or slot != book.current:
        _prepare_change(labels, row, young, best)
    if is_new:
        ledger.found(book, row, slot, int(young.start[best]), nearest)
        levels.clear(bank.levels, lane, row)
        labels.held += bank.held[lane] == 0
        bank.held[lane], bank.weight[lane] = 1.0, 0.0
        labels.banks_in_use = max(labels.banks_in_use, bank_of(slot) + 1)
    elif slot != book.current:
        ledger.return_to(book, row, slot, int(young.start[best]))
    levels.pool(young.levels, best, bank.levels, lane)
    bank.weight[lane] += weight
    bank.best_path[lane], bank.start[lane] = young.best_path[best], young.start[best]
    store(young.weight, 0.0)
    store(young.best_path, 0.0)


@outlined
def _confirm_return(labels: Record, row: Record) -> None:
    banks = in_use(labels)
    for index in range(1, len(banks)):
        bank = banks[index]
        lane = beam.leading(lanes(bank.weight))
        if bank.weight[lane] > _RETURN and bank.start[lane] < row.index:  # One row is only a spike.
            _prepare_change(labels, row, bank, lane)
            ledger.return_to(labels.ledger, row, (index - 1) * WIDTH + lane, int(bank.start[lane]))


@inlined
def confirm(labels: Record, row: Record) -> bool:
    """Report a change if the weights now prove one, and say whether they did."""
    waiting = labels.ledger.waiting
    if probability(labels) < 1 - _RETURN:
        if row.learning and novelty(labels) > _NEW:
            _promote(labels, row)
        else:
            _confirm_return(labels, row)
    return bool(labels.ledger.waiting > waiting)


@outlined
def merge(labels: Record, row: Record) -> None:
    """Merge the current regime with the one most like it, if they are alike enough."""
    banks, regimes, slot = view(labels.banks), view(labels.ledger.regimes), labels.ledger.current
    other, difference = _most_alike(labels, row, banks[bank_of(slot)], slot % WIDTH, slot)
    if not difference < 0:
        return
    if regimes[other].id < regimes[slot].id:
        slot, other = other, slot
    kept, lane = banks[bank_of(slot)], slot % WIDTH
    retired, retired_lane = banks[bank_of(other)], other % WIDTH
    levels.pool(retired.levels, retired_lane, kept.levels, lane)
    kept.weight[lane] += retired.weight[retired_lane]
    if retired.best_path[retired_lane] > kept.best_path[lane]:
        kept.best_path[lane], kept.start[lane] = retired.best_path[retired_lane], retired.start[retired_lane]
    retired.held[retired_lane] = retired.weight[retired_lane] = retired.best_path[retired_lane] = 0.0
    labels.held -= 1
    ledger.merge(labels.ledger, row, slot, other)
