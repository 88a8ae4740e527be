"""Sixty-four rows, drawn evenly from the whole stream.

Their values give each channel's usual range, which no error code can move. Their labels show how far
two scales agree. A set of witnesses is one word, with a bit for each.
"""

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.simd.lanes import count_bits
from seenbefore.kernel.simd.memory import ABREAST, Record, Records, array_of, record, view

COUNT = 64
# The usual range leaves out this part of the witnesses at each end.
TAIL = 1 / 9
# A late channel has its first 20 values after about 100 rows, and all of them after about 2,700.
_LATE, _TRIAL, _SLOWING = 2 * COUNT, 20, 32

SAMPLE = record(
    values=(np.float64, COUNT),  # By witness. NaN for none.
    ordered=(np.float64, COUNT),
    count=np.int64,
    low=ABREAST,  # The usual range.
    high=ABREAST,
)
WITNESSES = record(
    samples=array_of("samples", SAMPLE),
    rows=(np.int64, COUNT),
    offered=np.int64,
    credit=np.float64,  # Rises by each row's chance of being drawn, and a row is when it reaches one.
)
# For each witness, those with its label.
PARTITION = np.dtype((np.int64, COUNT))
NONE = -1


@inlined
def _scrambled(number: int) -> int:
    """A hash, so that witnesses give way in no particular order."""
    mixed = (number * 2654435769) & (2**32 - 1)
    return (((mixed ^ (mixed >> 15)) * 1540483477) & (2**32 - 1)) >> 13


@inlined
def draw(witnesses: Record) -> int:
    """The witness whose place the current row takes, or NONE."""
    witnesses.offered += 1
    if witnesses.offered <= COUNT:
        return int(witnesses.offered - 1)
    witnesses.credit += COUNT / witnesses.offered
    if witnesses.credit < 1:
        return NONE
    witnesses.credit -= 1
    return _scrambled(witnesses.offered) % COUNT


@outlined
def replace(sample: Record, witness: int, value: float) -> None:
    ordered, old, place = sample.ordered, sample.values[witness], 0
    for index in range(sample.count):  # A witness that had no value takes a new place, at the end.
        place += not ordered[index] >= old
    place = min(place, COUNT - 1)
    last = max(sample.count - 1, place)
    while place > 0 and ordered[place - 1] > value:
        ordered[place] = ordered[place - 1]
        place -= 1
    while place < last and ordered[place + 1] < value:
        ordered[place] = ordered[place + 1]
        place += 1
    sample.values[witness] = ordered[place] = value
    sample.count = last + 1
    tail = int(TAIL * sample.count)
    sample.low, sample.high = ordered[tail], ordered[last - tail]


@inlined
def is_late(witnesses: Record, sample: Record) -> bool:
    """Whether a channel began long after the others, and has yet to have a value for every witness."""
    return bool(sample.count < COUNT and witnesses.offered > _LATE)


@inlined
def is_untried(witnesses: Record, sample: Record) -> bool:
    return bool(is_late(witnesses, sample) and sample.count < _TRIAL)


@outlined
def stand_in(sample: Record, value: float, row: int) -> bool:
    """A late channel's own values stand for the witnesses that it missed, or it would have no range.

    They are taken ever more seldom, so as to span several regimes, and at once where they are far outside it.
    """
    width = sample.high - sample.low
    is_due = _scrambled(row) % (1 + sample.count * sample.count // _SLOWING) == 0
    if is_due or value < sample.low - width or value > sample.high + width:
        for witness in range(COUNT):
            if sample.values[witness] != sample.values[witness]:
                replace(sample, witness, value)
                return True
    return False


@inlined
def since(witnesses: Record, start: int) -> int:
    found = 0
    for witness in range(min(witnesses.offered, COUNT)):
        found |= (1 << witness) if witnesses.rows[witness] >= start else 0
    return found


@outlined
def relabel(partition: Records, ledger: Record, slot: int, moved: int) -> None:
    """Give some witnesses to the regime in a slot. A forgotten regime's stay together in the partition."""
    regimes = view(ledger.regimes)
    joined = regimes[slot].witnesses | moved
    for other in range(len(regimes)):
        regimes[other].witnesses &= ~moved
    regimes[slot].witnesses = joined
    for witness in range(COUNT):
        partition[witness] = joined if (joined >> witness) & 1 else partition[witness] & ~moved


@outlined
def agreement(witnesses: Record, one: Records, other: Records) -> float:
    """The adjusted Rand index of two partitions. Zero if either has one label."""
    count = min(witnesses.offered, COUNT)
    both = first = second = -count
    left = -1 if count == COUNT else (1 << count) - 1
    while left:  # The witnesses that share both labels are counted together.
        witness = count_bits(~left & (left - 1))
        alike = left & (one[witness] & other[witness] | 1 << witness)
        size, left = count_bits(alike), left & ~alike
        both += size * size
        first, second = first + size * count_bits(one[witness]), second + size * count_bits(other[witness])
    chance = first * second / max(count * (count - 1), 1)
    return float((both - chance) / max(0.5 * (first + second) - chance, 1e-9))
