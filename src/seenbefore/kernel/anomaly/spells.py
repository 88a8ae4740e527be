"""A channel that is missing, or repeats one value, for far longer than is its habit."""

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.anomaly.notes import MISSING, STUCK
from seenbefore.kernel.simd.memory import Record, record

NO_FAULT = -1
# Spells are looked at, and so measured, in rounds of this many rows.
ROUND = 8
# A spell is a fault at this many times the longest before it, and no sooner than this many rows.
_FACTOR, _LEAST_ROWS = 3, 48
# A channel rests at a value where it has spent this part of its rows in spells, as an idle machine does.
_RESTING_SHARE = 0.1

SPELL = record(rows=np.int64, longest=np.int64)
SPELLS = record(
    missing=SPELL,
    still=SPELL,
    still_value=np.float64,
    resting_value=np.float64,
    resting_rows=np.int64,
)


@inlined
def _limit(spell: Record) -> int:
    return int(max(_FACTOR * spell.longest, _LEAST_ROWS))


@inlined
def _go_on(spell: Record) -> bool:
    """Whether it has just become a fault."""
    spell.rows += ROUND
    return bool(spell.rows - ROUND < _limit(spell) <= spell.rows)


@inlined
def _end(spell: Record, teaches: bool) -> None:
    """A fault only doubles the limit, so the next is not missed, and yet a habit is soon learned."""
    if teaches:
        spell.longest = max(spell.longest, min(spell.rows, 2 * _limit(spell) // _FACTOR))
    spell.rows = 0


@inlined
def _is_resting(spells: Record, count: float) -> bool:
    return bool(spells.still_value == spells.resting_value and spells.resting_rows > _RESTING_SHARE * count)


@inlined
def _end_stillness(spells: Record, count: float, learning: bool) -> None:
    if learning and spells.still_value == spells.resting_value:
        spells.resting_rows += spells.still.rows
    elif learning and spells.still.rows > spells.resting_rows:
        spells.resting_value, spells.resting_rows = spells.still_value, spells.still.rows
    _end(spells.still, learning and not _is_resting(spells, count))


@inlined
def are_under_way(spells: Record) -> bool:
    return bool(spells.missing.rows or spells.still.rows)


@outlined
def look(spells: Record, departure: Record, lane: int, learning: bool) -> int:
    """The fault that the last round has shown in a channel, if any."""
    if departure.judged[lane] == 0:
        return MISSING if _go_on(spells.missing) else NO_FAULT
    _end(spells.missing, learning)
    if departure.travel[lane] > 0:
        _end_stillness(spells, departure.count[lane], learning)
        return NO_FAULT
    spells.still_value = departure.given[lane]
    return STUCK if _go_on(spells.still) and not _is_resting(spells, departure.count[lane]) else NO_FAULT
