"""What the two density estimators share: rows go in, log densities come out."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from seenbefore._utils.checks import Floats, as_finite, as_table
from seenbefore._utils.errors import InputError

# In standard deviations of the noise. Not far beyond it, a squared distance overflows.
MAX_DISTANCE = 1e150


@dataclass(frozen=True)
class Score:
    """`log_density` is ln p(row given earlier rows), in the data's units."""

    log_density: float


@dataclass(frozen=True, eq=False)
class Scores:
    """`log_density` holds ln p(row given earlier rows) for each row. Its negated sum is the total loss."""

    log_density: Floats


class Whitening:
    """Coordinates in which the noise is standard normal: row = origin + root @ point."""

    def __init__(self, origin: Floats, root: Floats) -> None:
        self.origin = origin
        self.root = root
        self.inverse_root = np.linalg.inv(root)
        # The log density of the noise at its mean, in the data's units.
        self.log_peak = -float(np.linalg.slogdet(root).logabsdet) - len(origin) / 2 * math.log(2 * math.pi)

    def apply(self, name: str, rows: Floats) -> Floats:
        if rows.shape[1] != len(self.origin):
            raise InputError(f"each row must have {len(self.origin)} channel(s), not {rows.shape[1]}")
        with np.errstate(over="ignore", invalid="ignore"):
            points: Floats = (rows - self.origin) @ self.inverse_root.T
        if not (np.abs(points) <= MAX_DISTANCE).all():
            raise InputError(f"{name} must lie within {MAX_DISTANCE} standard deviations of the noise")
        return points


class DensityEstimator(ABC):
    """Scores each row before learning from it. A refused call changes nothing."""

    def update(self, row: ArrayLike) -> Score:
        """Score and learn one row: a number, or a sequence with one number a channel."""
        values = as_finite("row", row)
        if values.ndim > 1 or values.size == 0:
            raise InputError(
                f"row must be a number or have shape (d,), not {values.shape}; update_many takes several rows"
            )
        return Score(float(self._learn(values.reshape(1, -1))[0]))

    def update_many(self, rows: ArrayLike) -> Scores:
        """Score and learn rows in order: an array of shape (n,) or (n, d), or a data frame of numbers."""
        table = as_table("rows", rows)
        return Scores(self._learn(table) if len(table) else np.empty(0))

    @abstractmethod
    def _learn(self, rows: Floats) -> Floats:
        """Return the log densities of finite rows, of shape (n, d)."""
