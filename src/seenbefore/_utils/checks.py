"""Turn what a caller passed into numbers and arrays, or say what is wrong with it."""

import math
from collections.abc import Collection
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seenbefore._utils.errors import InputError

Floats = NDArray[np.float64]


def check_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def as_floats(name: str, value: ArrayLike) -> Floats:
    """Return a new array, in which masked entries are NaN."""
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "biufO":
            raise TypeError(array.dtype)
        floats = array.astype(np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must hold real numbers only, in a rectangular array") from error
    if isinstance(value, np.ma.MaskedArray):
        floats[np.ma.getmaskarray(value)] = np.nan
    return floats


def as_finite(name: str, value: ArrayLike) -> Floats:
    array = as_floats(name, value)
    finite = np.isfinite(array)
    if not finite.all():
        index = np.argwhere(~finite)[0].tolist()
        place = f"{name}{index}" if index else "it"
        raise InputError(f"{name} must be finite, but {place} is {array[tuple(index)]}")
    return array


def as_table(name: str, value: ArrayLike) -> Floats:
    """Return shape (n, d). A flat array is n rows of one channel."""
    table = as_finite(name, value)
    if table.ndim == 1:
        table = table[:, None]
    if table.ndim != 2 or table.shape[1] == 0:
        raise InputError(f"{name} must have shape (n,) or (n, d) with d > 0, not {table.shape}")
    return table


def covariance_root(name: str, covariance: Floats, n_channels: int) -> Floats:
    """Return the lower Cholesky factor of a variance, of one variance a channel, or of a matrix."""
    if covariance.shape not in [(), (n_channels,), (n_channels, n_channels)]:
        raise InputError(
            f"{name} must be a number or have shape ({n_channels},) or ({n_channels}, {n_channels}), "
            f"not {covariance.shape}"
        )
    matrix = covariance if covariance.ndim == 2 else np.eye(n_channels) * covariance
    try:
        root = np.linalg.cholesky(matrix).astype(np.float64)
    except np.linalg.LinAlgError as error:
        kind = "positive definite" if covariance.ndim == 2 else "positive"
        raise InputError(f"{name} must be {kind}") from error
    spread = np.sqrt(np.diag(matrix))
    if (np.abs(matrix - matrix.T) > 1e-6 * np.outer(spread, spread)).any():
        raise InputError(f"{name} must be symmetric")
    return root
