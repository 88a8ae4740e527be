"""Between correlations and the L D L' factors that filters keep. Matrices lie along the last axes.

Both L and a correlation matrix are held as the rows below the diagonal, one after another.
"""

from functools import cache
from typing import Any

import numpy as np

from seenbefore._utils.checks import Floats

# A duplicated channel has a correlation of one, which has no factor.
_SHRINKAGE = 1e-12


@cache
def below_diagonal(size: int) -> tuple[Any, ...]:
    return (..., *np.tril_indices(size, -1))


def unit_lower(slopes: Floats, size: int) -> Floats:
    """The matrices L. With no slopes, identities."""
    lower = np.zeros((*slopes.shape[:-1], size, size)) + np.eye(size)
    if slopes.shape[-1]:
        lower[below_diagonal(size)] = slopes
    return lower


def symmetric(correlations: Floats, size: int) -> Floats:
    """Whole correlation matrices. With no correlations, identities."""
    lower = unit_lower(correlations, size)
    return np.asarray(lower + lower.mT - np.eye(size))


def _standardised(pivots: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """The diagonal of L D L', and a root of its correlation matrix."""
    roots = unit_lower(slopes, pivots.shape[-1]) * np.sqrt(pivots)[..., None, :]
    diagonal = (roots * roots).sum(axis=-1)
    return diagonal, roots / np.sqrt(diagonal)[..., None]


def unfactor(pivots: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """The diagonal of L D L', and its correlations. With no slopes, there are none."""
    if not slopes.shape[-1]:
        return pivots, slopes
    diagonal, roots = _standardised(pivots, slopes)
    return diagonal, (roots @ roots.mT)[below_diagonal(pivots.shape[-1])].clip(-1, 1)


def factor(diagonal: Floats, correlations: Floats) -> tuple[Floats, Floats]:
    """The pivots and slopes of the matrices with this diagonal and these correlations."""
    size = diagonal.shape[-1]
    try:
        roots = np.linalg.cholesky(symmetric(correlations * (1 - _SHRINKAGE * size), size))
    except np.linalg.LinAlgError:
        raise ValueError("its correlations contradict each other") from None
    roots = roots * np.sqrt(diagonal)[..., None]
    spreads = np.diagonal(roots, axis1=-2, axis2=-1)
    return spreads * spreads, (roots / spreads[..., None, :])[below_diagonal(size)]


def covariances(spreads: Floats, pivots: Floats, slopes: Floats) -> Floats:
    """Matrices with the given standard deviations, and the correlations of the given factors."""
    roots = _standardised(pivots, slopes)[1] * spreads[..., None]
    return roots @ roots.mT
