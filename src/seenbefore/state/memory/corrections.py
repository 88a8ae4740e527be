"""What a user says of the shown scale's regimes: their names, and that several are one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from seenbefore.kernel.labels.ledger import NONE
from seenbefore.state.memory import ledger
from seenbefore.state.memory.block import Block
from seenbefore.state.memory.ledger import IDS, IS_PART, NAMES, REGIMES


def _slots_of(block: Block, ids: Sequence[int]) -> NDArray[np.intp]:
    return np.flatnonzero(np.isin(block[IDS][ledger.shown(block)], ids))


def kept_with(block: Block, ids: Sequence[int]) -> int:
    """How many slots could never be evicted, if these regimes too were named or merged."""
    shown = ledger.shown(block)
    is_kept = (block[NAMES][shown] != NONE) | (block[IS_PART][shown] != 0)
    is_kept[_slots_of(block, ids)] = True
    return int(is_kept.sum())


def _forget_durations(block: Block, slots: NDArray[np.intp]) -> None:
    """Visits that were timed apart and are now one would make every whole visit look overdue."""
    shown = ledger.shown(block)
    if ledger.transitions(block, slots).any():
        block.fill({f"{REGIMES}.timed_visits": 0, f"{REGIMES}.typical.visits": 0}, (shown, slots))
        block[ledger.IS_PIECE][shown] |= block[ledger.CURRENT][shown] in slots


def name(block: Block, ids: Sequence[int], index: int | None) -> None:
    names, slots = block[NAMES][ledger.shown(block)], _slots_of(block, ids)
    is_news = index is not None and (names[slots] != index).any()
    names[slots] = NONE if index is None else index
    if is_news:
        _forget_durations(block, np.flatnonzero(names == index))


def merge(block: Block, ids: Sequence[int]) -> None:
    """The regimes, which have at most one name among them, become parts of the oldest."""
    shown, slots = ledger.shown(block), _slots_of(block, ids)
    if (index := int(block[NAMES][shown, slots].max())) != NONE:
        name(block, ids, index)
    _forget_durations(block, slots)
    visits, between = block[f"{REGIMES}.visits"][shown], ledger.transitions(block, slots)
    had_visits = visits[slots].any()
    visits[slots] = np.maximum(visits[slots] - between.sum(axis=0), 0)
    visits[slots[0]] += had_visits and not visits[slots].any()
    ledger.set_transitions(block, shown, slots, 0 * between)
    block.fill({IDS: min(ids), IS_PART: True}, (shown, slots))
