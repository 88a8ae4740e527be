"""A reservoir sample of 64 rows, drawn evenly from the whole stream.

Its values estimate each channel's usual range, which no error code can move. Its labels show how far two
scales agree. A set of its members is one word, with a bit for each.
"""

import numpy as np

from seenbefore._utils.compiler import inlined, outlined, unrolled
from seenbefore.kernel.simd.fields import COUNT, PROBABILITY, VALUE, Field, flag, real, scratch, whole
from seenbefore.kernel.simd.lanes import count_bits
from seenbefore.kernel.simd.memory import SOA, Record, Records, array_of, record, view

SIZE = 64
# The usual range leaves out this part of the sample at each end.
TAIL = 1 / 9
# A late channel has its first 20 values after about 100 rows, and all of them after about 2,700.
_LATE, _TRIAL, _SLOWING = 2 * SIZE, 20, 32

SAMPLE = record(
    values=Field((np.float64, SIZE), VALUE, first=np.nan),  # By member. NaN for none.
    ordered=Field((np.float64, SIZE), VALUE),
    count=whole((0, SIZE)),
    low=Field(SOA, VALUE),  # The usual range.
    high=Field(SOA, VALUE),
)
RESERVOIR = record(
    samples=array_of("samples", SAMPLE),
    rows=(np.int64, SIZE),
    offered=whole(COUNT),
    credit=real(PROBABILITY),  # Adds up each row's chance of being drawn. A row is drawn when it reaches one.
    is_complete=scratch(flag()),  # Every channel has been found to have a value for every member.
)
# For each member, those with its label.
PARTITION = np.dtype((np.int64, SIZE))
NONE = -1


@inlined
def _scrambled(number: int) -> int:
    """A hash, so that members are replaced in no particular order."""
    mixed = (number * 2654435769) & (2**32 - 1)
    return (((mixed ^ (mixed >> 15)) * 1540483477) & (2**32 - 1)) >> 13


@inlined
def draw(reservoir: Record) -> int:
    """The member whose place the current row takes, or NONE."""
    reservoir.offered += 1
    if reservoir.offered <= SIZE:
        return int(reservoir.offered - 1)
    reservoir.credit += SIZE / reservoir.offered
    if reservoir.credit < 1:
        return NONE
    reservoir.credit -= 1
    return _scrambled(reservoir.offered) % SIZE


@unrolled
def replace(sample: Record, member: int, value: float) -> None:
    ordered, old, place = sample.ordered, sample.values[member], 0
    for index in range(sample.count):  # A member that had no value takes a new place, at the end.
        place += not ordered[index] >= old
    place = min(place, SIZE - 1)
    last = max(sample.count - 1, place)
    while place > 0 and ordered[place - 1] > value:
        ordered[place] = ordered[place - 1]
        place -= 1
    while place < last and ordered[place + 1] < value:
        ordered[place] = ordered[place + 1]
        place += 1
    sample.values[member] = ordered[place] = value
    sample.count = last + 1
    tail = int(TAIL * sample.count)
    sample.low, sample.high = ordered[tail], ordered[last - tail]


@inlined
def is_late(reservoir: Record, sample: Record) -> bool:
    """Whether a channel began long after the others, and has yet to have a value for every member."""
    return bool(sample.count < SIZE and reservoir.offered > _LATE)


@inlined
def is_untried(reservoir: Record, sample: Record) -> bool:
    return bool(is_late(reservoir, sample) and sample.count < _TRIAL)


@outlined
def stand_in(sample: Record, value: float, row: int) -> bool:
    """A late channel's own values stand for the members that it missed, or it would have no range.

    They are taken ever more seldom, so as to span several regimes, and at once where they are far outside it.
    """
    width = sample.high - sample.low
    is_due = _scrambled(row) % (1 + sample.count * sample.count // _SLOWING) == 0
    if is_due or value < sample.low - width or value > sample.high + width:
        for member in range(SIZE):
            if sample.values[member] != sample.values[member]:
                replace(sample, member, value)
                return True
    return False


@inlined
def since(reservoir: Record, start: int) -> int:
    found = 0
    for member in range(min(reservoir.offered, SIZE)):
        found |= (1 << member) if reservoir.rows[member] >= start else 0
    return found


@unrolled
def relabel(partition: Records, visits: Record, slot: int, moved: int) -> None:
    """Give some members to the regime in a slot. A forgotten regime's stay together in the partition."""
    regimes = view(visits.regimes)
    joined = regimes[slot].members | moved
    for other in range(len(regimes)):
        regimes[other].members &= ~moved
    regimes[slot].members = joined
    for member in range(SIZE):
        partition[member] = joined if (joined >> member) & 1 else partition[member] & ~moved


@outlined
def agreement(reservoir: Record, one: Records, other: Records) -> float:
    """The adjusted Rand index of two partitions. Zero if either has one label."""
    count = min(reservoir.offered, SIZE)
    both = first = second = -count
    left = -1 if count == SIZE else (1 << count) - 1
    while left:  # The members that share both labels are counted together.
        member = count_bits(~left & (left - 1))
        alike = left & (one[member] & other[member] | 1 << member)
        size, left = count_bits(alike), left & ~alike
        both += size * size
        first, second = first + size * count_bits(one[member]), second + size * count_bits(other[member])
    chance = first * second / max(count * (count - 1), 1)
    return float((both - chance) / max(0.5 * (first + second) - chance, 1e-9))
