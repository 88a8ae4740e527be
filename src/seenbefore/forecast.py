"""The predictive distribution of a row to come: a mixture of Student-t distributions."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seenbefore.base.checks import Floats, as_floats
from seenbefore.base.errors import InputError
from seenbefore.kernel.density.quantiles import mixture_quantiles
from seenbefore.rows import inputs
from seenbefore.rows.channels import Channels
from seenbefore.state.memory import State
from seenbefore.state.memory.prediction import Autoregressions, Components, Marginals, next_row


class Forecast:
    """The distribution of the single row `steps` ahead. A channel that has not varied keeps its value.

    Example:
        >>> import numpy as np, seenbefore as sb
        >>> watts = np.repeat([5, 120, 5], 200) + np.random.default_rng(0).normal(size=600)
        >>> tracker = sb.Tracker()
        >>> run = tracker.update_many(watts)
        >>> forecast = tracker.forecast(steps=3)
        >>> forecast.quantile(0.5).round()
        array([5.])
        >>> forecast.log_density([5]) > forecast.log_density([60])
        True
    """

    def __init__(self, components: Components, steps: int, channels: Channels) -> None:
        self.steps = steps
        self._components, self._channels = components, channels

    def __repr__(self) -> str:
        return f"<Forecast {self.steps} ahead: mean {self.mean}, spread {np.sqrt(np.diag(self.covariance))}>"

    @cached_property
    def mean(self) -> Floats:
        weights, locations = self._components.weights, self._components.locations
        # Measured from one component, so that a constant comes back exactly.
        return np.asarray(locations[0] + weights @ (locations - locations[0]))

    @cached_property
    def covariance(self) -> Floats:
        weights, degrees, locations, scales, _ = self._components
        offsets = locations - self.mean
        return np.tensordot(weights * degrees / (degrees - 2), scales, 1) + (offsets.T * weights) @ offsets

    def log_density(self, rows: Any) -> Any:
        """At one row, or at each of many, on the channels that are present."""
        dicts = isinstance(rows, list | tuple) and len(rows) > 0 and isinstance(rows[0], Mapping)
        flat = np.ndim(rows) == 1 and len(self.mean) == 1 and len(rows) != 1
        many, known = dicts or flat or np.ndim(rows) == 2, self._channels
        read = inputs.read_rows(rows, None, None, known) if many else inputs.read_row(rows, None, known)
        values = inputs.aligned(read, known)
        scored = ~np.isnan(values) & (np.diagonal(self._components.scales[0]) > 0)
        result = np.full(len(values), np.nan)
        patterns, which = np.unique(scored, axis=0, return_inverse=True)
        for index, present in enumerate(patterns):
            if present.any():
                chosen = which.ravel() == index
                result[chosen] = _log_density(self._components, values[chosen], present)
        return result if many else float(result[0])

    def quantile(self, level: ArrayLike) -> Floats:
        """Each channel's quantile. Several levels give a row for each."""
        levels = checked_levels(level)
        weights, degrees, locations, scales, _ = self._components
        spreads = np.sqrt(np.diagonal(scales, axis1=1, axis2=2))
        parts = [np.ascontiguousarray(part.T[None]) for part in (weights, degrees, locations, spreads)]
        found = [mixture_quantiles(parts[0], parts[1], parts[2], parts[3], level)[0] for level in levels]
        return np.reshape(found, (*np.shape(level), len(self.mean)))

    def sample(self, size: int | None = None, seed: int | np.random.Generator | None = None) -> Floats:
        """One row, or `size` of them."""
        weights, degrees, locations, scales, joint = self._components
        generator = np.random.default_rng(seed)
        which = generator.choice(len(weights), 1 if size is None else size, p=weights)
        rows = np.empty((len(which), len(self.mean)))
        for index in np.unique(which):
            count, spreads = np.count_nonzero(which == index), np.sqrt(np.diag(scales[index]))
            units = np.where(spreads > 0, spreads, 1)
            correlations = scales[index] / units / units[:, None]
            normal = generator.multivariate_normal(np.zeros(len(units)), correlations, count, method="eigh")
            squares = generator.chisquare(degrees[index], (count, 1 if joint[index] else len(units)))
            rows[which == index] = locations[index] + spreads * normal * np.sqrt(degrees[index] / squares)
        return rows[0] if size is None else rows


def checked_levels(levels: ArrayLike) -> list[float]:
    array = as_floats("a quantile's level", levels).ravel()
    if not ((array > 0) & (array < 1)).all():
        raise InputError(f"a quantile's level must lie strictly between 0 and 1, not {array.tolist()}")
    return list(array.tolist())


def _log_student(squares: Floats, degrees: float, width: int) -> Floats:
    """The standard density in `width` dimensions, at a squared distance."""
    constant = math.lgamma((degrees + width) / 2) - math.lgamma(degrees / 2)
    return (
        constant - (width * math.log(degrees * math.pi) + (degrees + width) * np.log1p(squares / degrees)) / 2
    )


def _log_density(components: Components, values: Floats, present: NDArray[np.bool_]) -> Floats:
    result = np.full(len(values), -np.inf)
    for weight, degrees, location, scale, joint in zip(*components, strict=True):
        root = np.linalg.cholesky(scale[np.ix_(present, present)])
        with np.errstate(over="ignore"):
            squares = np.linalg.solve(root, (values - location)[:, present].T) ** 2
        if joint:
            fit = _log_student(squares.sum(axis=0), degrees, len(root))
        else:
            fit = _log_student(squares, degrees, 1).sum(axis=0)
        result = np.logaddexp(result, math.log(weight) + fit - np.log(np.diag(root)).sum())
    return result


def _tamed(coefficients: Floats) -> Floats:
    """Autoregressions made no worse than a random walk."""
    order = coefficients.shape[-1]
    companion = np.tile(np.eye(order, k=-1), (*coefficients.shape[:-1], 1, 1))
    companion[..., 0, :] = coefficients
    radius = np.abs(np.linalg.eigvals(companion)).max(axis=-1, keepdims=True)
    return np.asarray(coefficients / np.maximum(radius, 1) ** np.arange(1, order + 1))


def _look_ahead(first: Components, autoregressions: Autoregressions, steps: int) -> Components:
    """Carry each component's autoregression on from the next row to the one `steps` ahead."""
    means, coefficients, lag_means, lags = autoregressions
    coefficients = _tamed(coefficients)
    locations, echoes = first.locations, np.zeros_like(lags)
    responses = [np.ones_like(locations)]
    for _ in range(steps - 1):
        lags = np.dstack([locations, lags[..., :-1]])
        echoes = np.dstack([responses[-1], echoes[..., :-1]])
        locations = means + (coefficients * (lags - lag_means)).sum(axis=-1)
        responses.append((coefficients * echoes).sum(axis=-1))
    stacked = np.stack(responses, axis=-1)
    varied = np.diagonal(first.scales[0]) > 0
    return first._replace(
        locations=np.where(varied, locations, first.locations), scales=first.scales * (stacked @ stacked.mT)
    )


def components(state: State, steps: int) -> Components:
    # Predicting leaves working figures in the memory, which would show in the saved bytes.
    first, autoregressions = next_row(state.copy(), steps)
    return first if autoregressions is None else _look_ahead(first, autoregressions, steps)


def predict_each(state: State, rows: int, levels: Sequence[float], advance: Callable[[int], None]) -> Floats:
    """Predict a row and then `advance` over it, `rows` times. Gives (mean then levels, channel, row)."""
    result = np.empty((1 + len(levels), state.width, rows))
    block = max(1, 4096 // state.width)
    for first in range(0, rows, block):
        marginals = Marginals(state, min(block, rows - first))
        for offset in range(len(marginals.weights)):
            marginals.predict(offset)
            advance(first + offset)
        weights, degrees = marginals.weights.copy(), marginals.degrees.copy()
        locations, scales = marginals.locations.copy(), marginals.scales.copy()
        found = result[..., first : first + block]
        found[0] = np.einsum("rh,rch->cr", weights, np.where(weights[:, None] > 0, locations, 0))
        for index, level in enumerate(levels, 1):
            found[index] = mixture_quantiles(weights, degrees, locations, scales, level).T
        # As for the density, there is no prediction until a channel has varied.
        found[:, ~scales.any(axis=2).T] = np.nan
    return result
