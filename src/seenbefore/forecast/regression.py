"""A robust ridge regression, and the quantiles of its errors."""

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats

# The coefficients are held at zero with the weight of this share of the cases, and of this many more.
# A share, because overlapping cases are far from independent.
_RIDGE_SHARE, _RIDGE_CASES = 0.06, 20.0
_ORDINARY = 0.95  # The share of errors that set their usual size. The rest may be an odd day's.
_FOLDS = 6
_TINY = 1e-9


def _reweighted(weights: Floats, errors: Floats, reach: float) -> tuple[Floats, float]:
    """Huber's weights, which fall past `reach` mean errors, and the ridge that goes with them."""
    sizes, rank = np.abs(errors), int(_ORDINARY * (len(errors) - 1))
    size = weights @ np.minimum(sizes, np.partition(sizes, rank)[rank]) / weights.sum() + _TINY
    weights = weights / np.maximum(sizes / size, reach)
    return weights, size * size * (_RIDGE_SHARE * weights.sum() + _RIDGE_CASES * weights.mean())


def _solved(scatters: Floats, ridge: float) -> Floats:
    """The coefficients, from one scatter or several of the features and then the target."""
    features = scatters[..., :-1, :-1]
    # The trace is for a stream with no noise, whose guides all agree.
    ridges = ridge + _TINY * np.trace(features, axis1=-2, axis2=-1)[..., None, None]
    return np.linalg.solve(features + ridges * np.eye(features.shape[-1]), scatters[..., :-1, -1:])[..., 0]


def fit(cases: Floats, weights: Floats, groups: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """The coefficients, and each case's error under those that were fitted without its group.

    A case is a row: its features, and then its target.
    """
    features, targets = cases[:, :-1], cases[:, -1]
    first, ridge = _reweighted(weights, targets, 2.0)
    weights, ridge = _reweighted(weights, targets - features @ _solved((cases.T * first) @ cases, ridge), 0.5)
    folds, weighted = groups % _FOLDS, cases * np.sqrt(weights)[:, None]
    scatters = np.array([own.T @ own for own in (weighted[folds == fold] for fold in range(_FOLDS))])
    whole = scatters.sum(axis=0)
    held_out = features @ _solved(whole - scatters, ridge).T
    return _solved(whole, ridge), targets - held_out[np.arange(len(cases)), folds]


def quantiles(values: Floats, weights: Floats, levels: Floats) -> Floats:
    order = values.argsort()
    below = weights[order].cumsum() - weights[order] / 2
    return np.asarray(np.interp(levels, below / weights.sum(), values[order]))
