"""How many independent things a scale's summaries say. Copies of one channel say one.

Take the squared length of the step from one block to the next. If it is a sum of k independent squares, two
such lengths a and b have a mean |a - b| / (a + b) near sqrt(2 / (pi (k + 1/2))), whatever the noise's size.
"""

import math

import numpy as np

from seenbefore._utils.compiler import inlined
from seenbefore.kernel.simd.memory import Record, record

# The summaries begin as independent, as surely as if these blocks had shown it.
_FIRST_BLOCKS = 4.0
# Changes and heavy tails make the lengths uneven too, so the count errs low by about this factor.
_ALLOWANCE = 1.5

REDUNDANCY = record(
    latest=np.float64,  # The squared lengths of the last two steps.
    earlier=np.float64,
    imbalance=np.float64,  # Added over the blocks.
    blocks=np.float64,
    discount=np.float64,  # What every summary's weight is multiplied by.
)


@inlined
def learn(redundancy: Record, square: float, importance: float) -> None:
    """Steps two apart are compared, as they share no block."""
    square = square / redundancy.discount if square else 0.0
    if square and redundancy.earlier:
        redundancy.imbalance += importance * abs(square - redundancy.earlier) / (square + redundancy.earlier)
        redundancy.blocks += importance
    redundancy.earlier, redundancy.latest = redundancy.latest, square


@inlined
def discount(redundancy: Record, claimed: float) -> float:
    """The part of `claimed` summaries that are independent."""
    expected = math.sqrt(2 / (math.pi * (claimed + 0.5)))
    imbalance = (redundancy.imbalance + _FIRST_BLOCKS * expected) / (redundancy.blocks + _FIRST_BLOCKS)
    return min(_ALLOWANCE * max(2 / (math.pi * imbalance**2) - 0.5, 1.0) / claimed, 1.0)
