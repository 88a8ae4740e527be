"""The density's mixture, projected from the next row to later ones."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.forecast.durations import Chain
from seenbefore.kernel.density import quantiles
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.state import parts
from seenbefore.state.memory import State, labeller
from seenbefore.state.memory.prediction import Autoregressions, Components, Prospect

_BLOCK_CELLS = 1 << 18
_LEAST_VISITS = 3
# The labels confirm a change about this many blocks late, so until then the density knows better.
_DELAY_BLOCKS = 3
# A regime that no component stands for must not lend its weight to a far one.
_LEAST_MASS = 1e-6


class VisitModel(NamedTuple):
    """The density switches at a constant rate. The visits' lengths move its weights to when they end."""

    chain: Chain
    step: float
    """From one row to the next, in the chain's unit."""
    delay: int
    trust: float
    members: Floats
    """By part and state of the chain, one where the part is that state's."""
    means: Floats
    variances: Floats
    """By part and channel."""

    def reweighted(self, weights: Floats, steps: Floats, locations: Floats, variances: Floats) -> Floats:
        """`weights` is by step and component, and the components' moments are by channel too."""
        spreads = np.maximum(variances[:, :, None] + self.variances, 1e-280)
        with np.errstate(over="ignore"):
            squares = np.minimum((locations[:, :, None] - self.means) ** 2 / spreads, 1e280)
        fits = -0.5 * (squares + np.log(spreads)).sum(axis=-1)
        belonging = np.exp(fits - fits.max(axis=-1, keepdims=True)) @ self.members
        belonging /= belonging.sum(axis=-1, keepdims=True)
        staying, wanted = self.chain.occupancy(steps * self.step)
        wanted[:, self.chain.current] += staying
        masses = (weights[..., None] * belonging).sum(axis=1)
        moved = weights * np.vecdot(belonging, ((wanted + _LEAST_MASS) / (masses + _LEAST_MASS))[:, None])
        trust = self.trust * np.minimum((steps[:, None] - 1) / self.delay, 1)
        return np.asarray((1 - trust) * weights + trust * moved / moved.sum(axis=1, keepdims=True))


def visit_model(state: State, step: float) -> VisitModel | None:
    """None until the current regime has had a few visits. `step` is NaN where rows have no times."""
    if len(set(state.ids().values())) < 2:
        return None
    in_time = state.is_timed and step > 0
    chain, learned = Chain.of(state, in_time=in_time), state.regimes()
    if (visits := chain.lengths[chain.current].visits) < _LEAST_VISITS:
        return None
    groups = parts.visited_as(learned["regimes.id"], learned["regimes.name"])
    return VisitModel(
        chain,
        step if in_time else 1.0,
        _DELAY_BLOCKS * state.scales[state.shown].size,
        # By Laplace's rule, the chance that this visit is like the others at all.
        labeller.probability_among_remembered(state) * (visits + 1) / (visits + 2),
        (groups[:, None] == chain.ids) * 1.0,
        np.where(learned["regimes.counts"] > 0, learned["regimes.means"], np.nan_to_num(state.latest())),
        learned["regimes.variances"],
    )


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
    prospect: Prospect, visits: VisitModel | None, steps: Floats, locations: Floats, variances: Floats
) -> Floats:
    """By then the stream may have switched, to any hypothesis that has been switched to before."""
    staying = (1 - prospect.switch_rate) ** (steps[:, None] - 1)
    weights = staying * prospect.first.weights + (1 - staying) * prospect.arrivals
    weights = np.asarray(weights / weights.sum(axis=1, keepdims=True))
    return weights if visits is None else visits.reweighted(weights, steps, locations, variances)


def components(prospect: Prospect, visits: VisitModel | None, steps: int) -> Components:
    """The mixture for the row `steps` ahead."""
    first, ahead = prospect.first, np.array([steps], float)
    locations, responses = zip(*islice(_rows(first, prospect.autoregressions), steps), strict=True)
    stacked = np.stack(responses, axis=-1)
    later = first._replace(locations=locations[-1], scales=first.scales * (stacked @ stacked.mT))
    variances = np.diagonal(later.scales, 0, 1, 2)
    (weights,) = _weights(prospect, visits, ahead, later.locations[None], variances[None])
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


def path(prospect: Prospect, visits: VisitModel | None, steps: int, levels: Sequence[float]) -> Floats:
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
        weights = _weights(prospect, visits, ahead, locations, scales**2)
        result[..., start : start + block] = _summaries(weights, first.degrees, locations, scales, levels)
    return result
