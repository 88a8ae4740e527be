"""The candidates: hypotheses that a regime began at some recent row, one in each lane."""

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.simd.lanes import (
    WIDTH,
    Lanes,
    Mask,
    any_lane,
    at_least,
    lane_numbers,
    lanes,
    largest,
    last_lane,
    where,
)
from seenbefore.kernel.simd.memory import Records

# How much lighter the heaviest candidate of its age may be than one that is not, and still outlive it.
_PROTECTION = 1e10
_WIDTH_BITS = WIDTH.bit_length() - 1


@inlined
def bank_number(hypothesis: int) -> int:
    """As `// WIDTH`, which compiles to six more instructions."""
    return hypothesis >> _WIDTH_BITS


@inlined
def only(lane: float) -> Mask:
    return lane_numbers() == lane


@inlined
def leading(values: Lanes) -> int:
    """The lane with the largest value."""
    return int(last_lane(~(values < largest(values))))


@inlined
def nearest_in_age(weight: Lanes, start: Records, now: int) -> tuple[int, int]:
    """The two candidates whose ages have the ratio nearest to one, or an empty lane twice.

    A recent candidate needs many rows to pay for its parameters, so pruning by weight alone would kill it.
    Dropping the weaker of these two keeps the ages spread over octaves.
    """
    is_empty = ~(weight > 0.0)
    if any_lane(is_empty):
        return last_lane(is_empty), last_lane(is_empty)
    starts, next_older = lanes(start), lanes(-np.inf)
    for lane in range(WIDTH):
        next_older = at_least(where(starts > start[lane], start[lane], -np.inf), next_older)
    ratios = (now + 1.0 - starts) / (now + 1.0 - next_older)
    younger = leading(ratios)
    return leading(where(starts < start[younger], starts, -np.inf)), younger


@outlined
def weakest(weight: Records, age: Records) -> int:
    """The lightest candidate, sparing any that is the heaviest within a factor of two of its own age."""
    weights, ages = lanes(weight), lanes(age)
    victim, lowest = 0, np.inf
    for lane in range(WIDTH):
        peers = where((ages - 0.5 * age[lane]) * (2.0 * age[lane] - ages) > 0.0, weights, 0.0)
        worth = weight[lane] * (1.0 if largest(peers) > weight[lane] else _PROTECTION)
        if worth < lowest:
            victim, lowest = lane, worth
    return victim
