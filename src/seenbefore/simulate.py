"""A simulated stream of recurring regimes, with the truth beside it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError


class Stream(NamedTuple):
    values: Floats
    """A row for each row and a column for each channel."""
    labels: NDArray[np.int64]
    """Each row's true regime."""
    log_density: Floats
    """Each row's log density under its true regime, which no tracker can beat on average."""


def recurring(
    rows: int = 10_000,
    *,
    channels: int = 2,
    regimes: int = 4,
    duration: int = 200,
    separation: float = 4.0,
    seed: int = 0,
) -> Stream:
    """Independent Gaussian rows, from regimes that each have their own mean and covariance.

    A visit lasts from half to one and a half times `duration`, and the next goes to any other regime.
    Standard deviations are 0.5 to 1, and the two closest means lie `separation` apart.
    """
    if rows < 0 or min(channels, regimes, duration) < 1:
        raise InputError("rows must be 0 or more, and channels, regimes and duration 1 or more")
    # Separate generators, so that a longer stream begins with the shorter one.
    model, lengths, moves, noise = np.random.default_rng(seed).spawn(4)
    shortest = -(-duration // 2)
    visits = rows // shortest + 1
    path = moves.integers(1, max(regimes, 2), visits).cumsum() % regimes
    labels = path.repeat(lengths.integers(shortest, 2 * duration - shortest + 1, visits))[:rows]

    values, log_density = noise.standard_normal((rows, channels)), np.empty(rows)
    for regime, mean in enumerate(separation * _means(model, regimes, channels)):
        axes, spreads = (
            np.linalg.qr(model.normal(size=(channels, channels))).Q,
            model.uniform(0.5, 1, channels),
        )
        standard = values[chosen := labels == regime]
        constant = np.log(spreads).sum() + channels * math.log(2 * math.pi) / 2
        log_density[chosen] = -(standard**2).sum(axis=1) / 2 - constant
        values[chosen] = mean + (standard * spreads) @ axes
    return Stream(values, labels, log_density)


def _means(generator: np.random.Generator, regimes: int, channels: int) -> Floats:
    """Points of which the closest two lie one apart. Each channel has a different level in each regime."""
    means = np.column_stack([generator.permutation(regimes) for _ in range(channels)]).astype(float)
    distances = np.linalg.norm(means[:, None] - means, axis=-1)
    return np.asarray(means / distances[distances > 0].min() if regimes > 1 else means)
