"""What the density filter predicts, as plain arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore.kernel.density import mixture
from seenbefore.kernel.density.filter import PRIOR
from seenbefore.kernel.density.gaussians import LAG_BAR
from seenbefore.kernel.density.quantiles import COMPONENTS
from seenbefore.kernel.inputs import SPANS
from seenbefore.kernel.simd.memory import Records
from seenbefore.state import factors
from seenbefore.state.memory.block import Block, at
from seenbefore.state.memory.density import BANKS, by_channel, noise_variances, of_posteriors
from seenbefore.state.memory.seasons import FITS


class Components(NamedTuple):
    weights: Floats
    degrees: Floats
    locations: Floats
    scales: Floats
    """A matrix for each component."""
    joint: NDArray[np.bool_]
    """Whether a component is one multivariate Student-t, or one for each channel."""

    def only(self, chosen: NDArray[np.bool_]) -> "Components":
        return Components._make(part[chosen] for part in self)


class Autoregressions(NamedTuple):
    """Each channel's, in each component. All but `means` have a last axis of lags, latest first."""

    means: Floats
    coefficients: Floats
    lag_means: Floats
    lags: Floats


class Prospect(NamedTuple):
    """The prediction for the next row, and what carries it on to later ones."""

    first: Components
    arrivals: Floats
    """The weights just after a switch."""
    switch_rate: float
    autoregressions: Autoregressions | None


def lowest(block: Block) -> Floats:
    """Each channel's least forecast: zero if it has never been negative."""
    return np.where(block["row.channels.is_signed"], -np.inf, 0.0)


def highest(block: Block) -> Floats:
    """Each channel's highest value. With inputs it is not known."""
    return np.where(bool(block.shape.inputs), np.nan, block["anomaly.detectors.novelty.highs"][:, -1])


def steps_by_one(block: Block) -> NDArray[np.bool_]:
    """Whether each channel is a count, going by its smallest step and its last value."""
    return np.asarray(
        np.isclose(12 * block["row.channels.rounding"], 1, 1e-12) & (block["row.channels.latest"] % 1 == 0)
    )


def input_slopes(block: Block) -> Floats:
    """(channel, input): the whole effect of a unit, once any lag has passed."""
    count = len(block.shape.inputs)
    found = block["inputs.responses.terms.coefficient"][at(np.arange(block.width))] if count else np.empty(0)
    return np.asarray(found.reshape(block.width, len(SPANS), count).sum(axis=1))


def foresee(block: Block, rows: Floats) -> Floats:
    """Get ready for the first of these rows, and give the inputs' effects as (row, channel)."""
    effects = np.empty((len(rows), block.width))
    mixture.foresee(block.address, rows, effects)
    return effects


def blank_mixtures(block: Block) -> Records:
    """Room for the kernel's prediction, as (channel, bank)."""
    return np.zeros((block.width, len(block[f"{BANKS}.weight"])), COMPONENTS)


def prospect(block: Block, *, goes_on: bool) -> Prospect:
    """Unless it `goes_on` past the next row, it leaves the autoregressions out."""
    mixtures = blank_mixtures(block)
    mixture.predict_at(block.address, mixtures)
    entries, outlier_rate = block[f"{BANKS}.entries"].ravel(), block["density.outlier_rate"]
    arrivals = (1 - outlier_rate) * entries / entries.sum()
    arrivals[PRIOR] += outlier_rate
    chosen = np.flatnonzero(mixtures[0]["weight"].ravel() + arrivals > 0)
    weights, degrees, locations, scales, is_joint = (
        mixtures[field].reshape(block.width, -1).T[chosen]
        for field in ("weight", "degrees", "location", "scale", "is_joint")
    )
    pivots = of_posteriors(block, "noise.pivot", at(chosen))
    slopes = of_posteriors(block, "noise_slopes.value", at(chosen)) * is_joint[:, :1]
    matrices = factors.covariances(scales, pivots, slopes)
    components = Components(weights[:, 0], degrees[:, 0], locations, matrices, is_joint[:, 0] > 0)
    rate = float(block["density.switch_rate"])
    return Prospect(components, arrivals[chosen], rate, _autoregressions(block, chosen) if goes_on else None)


def _autoregressions(block: Block, hypotheses: NDArray[np.intp]) -> Autoregressions | None:
    chosen = at(hypotheses)
    pivots, slopes = by_channel(block, "lags.pivot", chosen), by_channel(block, "lag_slopes.value", chosen)
    order = pivots.shape[-1]
    if order == 0:
        return None
    among_lags, own = slopes[..., :-order], slopes[..., -order:]
    own = np.where(own * own * pivots < LAG_BAR * noise_variances(block, chosen)[..., None], 0, own)
    coefficients = np.linalg.solve(factors.unit_lower(among_lags, order).mT, own[..., None])[..., 0]
    found = Autoregressions(
        of_posteriors(block, "noise.mean", chosen),
        np.asarray(coefficients),
        by_channel(block, "lags.mean", chosen),
        by_channel(block, "lags.value", chosen),
    )
    return _without_seasonal_regressors(block, found) if block.shape.has_seasons else found


def _without_seasonal_regressors(block: Block, found: Autoregressions) -> Autoregressions:
    """Each is a constant plus a share of the latest lag, for as long as the expectation holds."""
    expected, persistence = block["row.channels.seasonal"], block[f"{FITS}.persistence"]
    means, coefficients, lag_means, _ = found
    slope = np.where(np.isnan(block["row.channels.seasonal_regressor"] + expected), 0, coefficients[..., -1])
    regressor = np.nan_to_num(expected + persistence * (lag_means[..., 0] - expected))
    coefficients[..., -1] -= slope
    coefficients[..., 0] += slope * persistence
    return found._replace(means=means + slope * (regressor - lag_means[..., -1]))
