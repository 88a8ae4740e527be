"""What the density filter's weights must be, though no output shows it."""

import numba
import numpy as np
from streams import visiting

import seenbefore as sb
from seenbefore.kernel.simd.memory import record_at, view
from seenbefore.kernel.step import STATE


@numba.njit
def lightest_weight(address):
    banks, lightest = view(record_at(address, STATE).density.banks), np.inf
    for index in range(len(banks)):
        for weight in banks[index].weight:
            if weight > 0:
                lightest = min(lightest, weight)
    return lightest


def test_weights_round_to_zero_long_before_they_are_slow_subnormal_numbers():
    tracker, lightest = sb.Tracker(remember=0), []
    for row in visiting([0, 50, 0], width=4):
        tracker.update(row)
        lightest.append(lightest_weight(tracker.stream.state.address))
    assert 1e-60 < min(lightest) < 1e-50
