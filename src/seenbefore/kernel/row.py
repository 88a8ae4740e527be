"""The current row, as the filters see it."""

from typing import Any

import numpy as np

from seenbefore._utils.compiler import inlined
from seenbefore.kernel.channels import CHANNELS
from seenbefore.kernel.density.gaussians import GAUSSIANS
from seenbefore.kernel.simd.fields import COUNT, flag, real, scratch, whole
from seenbefore.kernel.simd.memory import record
from seenbefore.kernel.timing import TIMING

ROW = record(
    spare=scratch(GAUSSIANS),  # Holds a factor while its marginal is scored.
    channels=CHANNELS,
    index=whole(COUNT, "rows"),
    width=np.int64,  # Channels present.
    gaps=flag(),  # A channel that matters to the others is missing.
    learning=scratch(np.int64),
    time=scratch(np.float64),  # In seconds, or a plain number as it was given. NaN without one.
    offset=scratch(np.float64),  # The seconds to add to `time` for the local time.
    has_clock=flag(),  # The times count from 1970, so they tell the time of day and the day of the week.
    season_rows=real(COUNT),  # In the shortest season. Zero without one.
    keeps_schedule=scratch(np.int64),  # The seasons explain most of some channel's variance.
    timing=TIMING,
)

SAMPLING = 8
_GOLDEN_RATIO = 2654435769  # Its fractional part, in 32 bits.


def are_sampled(indexes: Any) -> Any:
    return (indexes * _GOLDEN_RATIO) & (2**32 - 1) < 2**32 // SAMPLING


_are_sampled = inlined(are_sampled)


@inlined
def is_sampled(index: int) -> bool:
    """One row or block in eight, on average. What is already well known learns from these alone.

    Multiples of the golden ratio are spread evenly, and keep in step with no cycle in the data.
    """
    return bool(_are_sampled(index))
