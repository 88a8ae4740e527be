"""The density's mixture, carried on from the next row to later ones."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.forecast.transitions import Visiting
from seenbefore.kernel.density import quantiles
from seenbefore.kernel.simd.lanes import WIDTH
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


def _weights(
    prospect: Prospect, visiting: Visiting | None, steps: Floats, locations: Floats, variances: Floats
) -> Floats:
    """By then the stream may have switched, to any hypothesis that has been switched to before."""
    staying = (1 - prospect.switch_rate) ** (steps[:, None] - 1)
    weights = staying * prospect.first.weights + (1 - staying) * prospect.arrivals
    weights = np.asarray(weights / weights.sum(axis=1, keepdims=True))
    return weights if visiting is None else visiting.reweighted(weights, steps, locations, variances)


def components(prospect: Prospect, visiting: Visiting | None, steps: int) -> Components:
    """The mixture for the row `steps` ahead."""
    first, ahead = prospect.first, np.array([steps], float)
    locations, responses = zip(*islice(_rows(first, prospect.autoregressions), steps), strict=True)
    stacked = np.stack(responses, axis=-1)
    later = first._replace(locations=locations[-1], scales=first.scales * (stacked @ stacked.mT))
    variances = np.diagonal(later.scales, 0, 1, 2)
    (weights,) = _weights(prospect, visiting, ahead, later.locations[None], variances[None])
    return later._replace(weights=weights).only(weights > 0)


def _summaries(
    weights: Floats, degrees: Floats, locations: Floats, scales: Floats, levels: Sequence[float]
) -> Floats:
    """From mixtures as (row, component, channel) to (mean then levels, channel, row)."""
    rows, count, width = locations.shape
    mixtures = np.zeros((rows, width, -(-count // WIDTH)), quantiles.COMPONENTS)
    fields = {"weight": weights[:, None], "degrees": degrees, "location": locations.mT, "scale": scales.mT}
    padded = np.zeros((rows, width, mixtures.shape[-1] * WIDTH))
    for field, values in fields.items():
        padded[..., :count] = values
        mixtures[field] = padded.reshape(*mixtures.shape, WIDTH)
    found = np.empty((1 + len(levels), width, rows))
    quantiles.summarise_each(mixtures, quantiles.tails_of(levels), found)
    return found


def summarised(mixture: Components, levels: Sequence[float]) -> Floats:
    """(mean then levels, channel)."""
    weights, degrees, locations, scales, _ = mixture
    spreads = np.sqrt(np.diagonal(scales, 0, 1, 2))
    return _summaries(weights[None], degrees, locations[None], spreads[None], levels)[..., 0]


def path(prospect: Prospect, visiting: Visiting | None, steps: int, levels: Sequence[float]) -> Floats:
    """Every row up to `steps` ahead, as (mean then levels, channel, row)."""
    first = prospect.first
    rows, spreads = _rows(first, prospect.autoregressions), np.sqrt(np.diagonal(first.scales, 0, 1, 2))
    result = np.empty((1 + len(levels), spreads.shape[1], steps))
    block, growth = max(1, _BLOCK_CELLS // spreads.size), np.zeros((1, *spreads.shape))
    for start in range(0, steps, block):
        ahead = np.arange(start + 1, min(start + block, steps) + 1, dtype=np.float64)
        locations, responses = map(np.array, zip(*islice(rows, len(ahead)), strict=True))
        growth = growth[-1] + np.cumsum(responses**2, axis=0)
        scales = spreads * np.sqrt(growth)
        weights = _weights(prospect, visiting, ahead, locations, scales**2)
        result[..., start : start + block] = _summaries(weights, first.degrees, locations, scales, levels)
    return result
