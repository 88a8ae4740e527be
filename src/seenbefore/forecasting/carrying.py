"""The density's mixture, carried on from the next row to later ones."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from seenbefore.base.checks import Floats
from seenbefore.kernel.density.quantiles import mixture_quantiles
from seenbefore.state.memory.prediction import Autoregressions, Components, Prospect

_BLOCK_CELLS = 1 << 18


def _tamed(coefficients: Floats) -> Floats:
    """Autoregressions made no worse than a random walk."""
    order = coefficients.shape[-1]
    companion = np.tile(np.eye(order, k=-1), (*coefficients.shape[:-1], 1, 1))
    companion[..., 0, :] = coefficients
    radius = np.abs(np.linalg.eigvals(companion)).max(axis=-1, keepdims=True)
    return np.asarray(coefficients / np.maximum(radius, 1) ** np.arange(1, order + 1))


def _rows(first: Components, autoregressions: Autoregressions | None) -> Iterator[tuple[Floats, Floats]]:
    """For each row to come, the components' locations, and their responses to the first row's noise."""
    locations, response = first.locations, np.ones_like(first.locations)
    yield locations, response
    while autoregressions is None:
        yield locations, 0 * response
    means, coefficients, lag_means, lags = autoregressions
    coefficients, echoes = _tamed(coefficients), np.zeros_like(lags)
    varied = np.diagonal(first.scales[0]) > 0
    while True:
        lags = np.concatenate([locations[..., None], lags[..., :-1]], axis=-1)
        echoes = np.concatenate([response[..., None], echoes[..., :-1]], axis=-1)
        locations = np.where(varied, means + np.vecdot(coefficients, lags - lag_means), first.locations)
        response = np.vecdot(coefficients, echoes)
        yield locations, response


def _weights(prospect: Prospect, steps: Floats) -> Floats:
    """By then the stream may have switched, to any hypothesis that has been switched to before."""
    staying = (1 - prospect.switch_rate) ** (steps[:, None] - 1)
    weights = staying * prospect.first.weights + (1 - staying) * prospect.arrivals
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def components(prospect: Prospect, steps: int) -> Components:
    """The mixture for the row `steps` ahead."""
    first, (weights,) = prospect.first, _weights(prospect, np.array([steps], float))
    locations, responses = zip(*islice(_rows(first, prospect.autoregressions), steps), strict=True)
    stacked = np.stack(responses, axis=-1)
    later = first._replace(
        weights=weights, locations=locations[-1], scales=first.scales * (stacked @ stacked.mT)
    )
    return later.only(weights > 0)


def summaries(
    weights: Floats, degrees: Floats, locations: Floats, scales: Floats, levels: Sequence[float]
) -> Floats:
    """Mixtures, shaped as for `mixture_quantiles`, as (mean then levels, channel, row)."""
    # Measured from one component, so that a constant comes back exactly.
    leading = np.take_along_axis(locations, weights.argmax(axis=1)[:, None, None], 2)
    offsets = np.where(weights[:, None] > 0, locations - leading, 0)
    means = leading[..., 0] + np.vecdot(weights[:, None], offsets)
    parts = [np.ascontiguousarray(part) for part in (weights, degrees, locations, scales)]
    found = [mixture_quantiles(parts[0], parts[1], parts[2], parts[3], level) for level in levels]
    return np.stack([means, *found]).mT


def summarised(mixture: Components, levels: Sequence[float]) -> Floats:
    """The same of one mixture, as a single row."""
    weights, degrees, locations, scales, _ = mixture
    spreads = np.sqrt(np.diagonal(scales, 0, 1, 2))
    return summaries(weights[None], degrees[None], locations.T[None], spreads.T[None], levels)


def path(prospect: Prospect, steps: int, levels: Sequence[float]) -> Floats:
    """Every row up to `steps` ahead, as (mean then levels, channel, row)."""
    first = prospect.first
    rows, spreads = _rows(first, prospect.autoregressions), np.sqrt(np.diagonal(first.scales, 0, 1, 2))
    result = np.empty((1 + len(levels), spreads.shape[1], steps))
    block, growth = max(1, _BLOCK_CELLS // spreads.size), np.zeros((1, *spreads.shape))
    for start in range(0, steps, block):
        ahead = np.arange(start + 1, min(start + block, steps) + 1, dtype=np.float64)
        locations, responses = map(np.array, zip(*islice(rows, len(ahead)), strict=True))
        growth = growth[-1] + np.cumsum(responses**2, axis=0)
        degrees, scales = np.tile(first.degrees, (len(ahead), 1)), spreads * np.sqrt(growth)
        result[..., start : start + block] = summaries(
            _weights(prospect, ahead), degrees, locations.mT, scales.mT, levels
        )
    return result
