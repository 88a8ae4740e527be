"""A robust ridge regression, and the spread of its errors."""

import numpy as np
from numpy.typing import NDArray

from seenbefore.base.checks import Floats

# The coefficients are held at zero with the weight of this share of the cases, and of this many more.
# A share, because overlapping cases are far from independent.
_RIDGE_SHARE, _RIDGE_CASES = 0.06, 20.0
_ORDINARY = 0.95  # The share of errors that set their usual size. The rest may be an odd day's.
_FOLDS = 6
_TINY = 1e-9
_SCALE_ROUNDS = 8


def _reweighted(weights: Floats, errors: Floats, reach: float) -> tuple[Floats, float]:
    """Huber's weights, which fall past `reach` mean errors, and the ridge that goes with them."""
    sizes = np.abs(errors)
    size = np.average(np.minimum(sizes, np.quantile(sizes, _ORDINARY)), weights=weights) + _TINY
    weights = weights / np.maximum(sizes / size, reach)
    return weights, size * size * (_RIDGE_SHARE * weights.sum() + _RIDGE_CASES * weights.mean())


def _solved(scatter: Floats, ridge: float) -> Floats:
    """The coefficients, from the scatter of the features and then the target."""
    features = scatter[:-1, :-1]
    ridge += _TINY * features.trace()  # For a stream with no noise, whose guides all agree.
    return np.asarray(np.linalg.solve(features + ridge * np.eye(len(features)), scatter[:-1, -1]))


def fit(cases: Floats, weights: Floats, groups: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """The coefficients, and each case's error under those that were fitted without its group.

    A case is a row: its features, and then its target.
    """
    features, targets = cases[:, :-1], cases[:, -1]
    first, ridge = _reweighted(weights, targets, 2.0)
    weights, ridge = _reweighted(weights, targets - features @ _solved((cases.T * first) @ cases, ridge), 0.5)
    folds = [np.flatnonzero(groups % _FOLDS == fold) for fold in range(_FOLDS)]
    scatters = [(cases[fold].T * weights[fold]) @ cases[fold] for fold in folds]
    whole, errors = np.sum(scatters, axis=0), np.empty(len(cases))
    for fold, scatter in zip(folds, scatters, strict=True):
        errors[fold] = targets[fold] - features[fold] @ _solved(whole - scatter, ridge)
    return _solved(whole, ridge), errors


def mixing(signs: Floats, sizes: Floats, weights: Floats) -> Floats:
    """The positive mix of the columns of `signs` that is the likeliest Laplace scale of the `sizes`."""
    mix = np.full(signs.shape[1], 1 / signs.shape[1])
    for _ in range(_SCALE_ROUNDS):
        scales = signs @ mix
        mix *= (
            ((weights * sizes / scales**2) @ signs + _TINY) / ((weights / scales) @ signs + _TINY)
        ) ** 0.75
    return mix


def quantiles(values: Floats, weights: Floats, levels: Floats) -> Floats:
    order = values.argsort()
    below = weights[order].cumsum() - weights[order] / 2
    return np.asarray(np.interp(levels, below / weights.sum(), values[order]))
