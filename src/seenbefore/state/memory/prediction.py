"""What the density filter predicts, as plain arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seenbefore.base.checks import Floats
from seenbefore.kernel.density import mixture
from seenbefore.kernel.density.filter import PRIOR
from seenbefore.kernel.density.gaussians import LAG_BAR
from seenbefore.state import factors
from seenbefore.state.memory.block import Block, at
from seenbefore.state.memory.density import BANKS, by_channel, noise_variances, of_posteriors
from seenbefore.state.memory.seasons import FITS
from seenbefore.state.memory.stream import IS_SIGNED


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


def _lowest(is_signed: NDArray[np.int64]) -> Floats:
    return np.where(is_signed, -np.inf, 0.0)


def lowest(block: Block) -> Floats:
    """Each channel's least forecast: zero if it has never been negative."""
    return _lowest(block[IS_SIGNED])


def foresee(block: Block, rows: Floats) -> Floats:
    """Get ready for the first of these rows, and give the inputs' effects as (row, channel)."""
    effects = np.empty((len(rows), block.width))
    mixture.foresee(block.address, rows, effects)
    return effects


class Marginals:
    """Each channel's predicted mixture at several rows. The last axis is the hypothesis."""

    def __init__(self, block: Block, rows: int) -> None:
        hypotheses, self._address = block[f"{BANKS}.weight"].size, block.address
        self._described = np.zeros((rows, 3, hypotheses))
        self._marginals = np.zeros((rows, 2, block.width, hypotheses))
        self.weights, self.degrees, self.correlated = (
            self._described[:, field] for field in (mixture.WEIGHT, mixture.DEGREES, mixture.CORRELATED)
        )
        self.locations, self.scales = self._marginals[:, mixture.LOCATION], self._marginals[:, mixture.SCALE]
        self.effects, self._is_signed = np.zeros((rows, block.width)), block[IS_SIGNED]
        self._were_signed = np.empty((rows, block.width), np.int64)

    @property
    def lowest(self) -> Floats:
        return _lowest(self._were_signed)

    def predict(self, row: int, coming: Floats | None = None) -> None:
        """Fill one row with the prediction as it now stands. `coming` has that row's time and inputs."""
        if coming is not None:
            mixture.foresee(self._address, coming, self.effects[row : row + 1])
        self._were_signed[row] = self._is_signed
        mixture.describe(self._address, self._described[row], self._marginals[row])


def prospect(block: Block) -> Prospect:
    marginals = Marginals(block, 1)
    marginals.predict(0)
    entries, outlier_rate = block[f"{BANKS}.entries"].ravel(), block["density.outlier_rate"]
    arrivals = (1 - outlier_rate) * entries / entries.sum()
    arrivals[PRIOR] += outlier_rate
    weights = marginals.weights[0]
    chosen = np.flatnonzero(weights + arrivals > 0)
    joint = marginals.correlated[0, chosen] > 0
    pivots = of_posteriors(block, "noise.pivot", at(chosen))
    slopes = of_posteriors(block, "noise_slopes.value", at(chosen)) * joint[:, None]
    components = Components(
        weights[chosen],
        marginals.degrees[0, chosen],
        marginals.locations[0].T[chosen],
        factors.covariances(marginals.scales[0].T[chosen], pivots, slopes),
        joint,
    )
    rate = float(block["density.switch_rate"])
    return Prospect(components, arrivals[chosen], rate, _autoregressions(block, chosen))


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
    return _without_cues(block, found) if block.shape.has_seasons else found


def _without_cues(block: Block, found: Autoregressions) -> Autoregressions:
    """A cue is a constant plus a share of the latest lag, for as long as the expectation holds."""
    expected, persistence = block["row.channels.seasonal"], block[f"{FITS}.persistence"]
    means, coefficients, lag_means, _ = found
    slope = np.where(np.isnan(block["row.channels.cue"] + expected), 0, coefficients[..., -1])
    cue = np.nan_to_num(expected + persistence * (lag_means[..., 0] - expected))
    coefficients[..., -1] -= slope
    coefficients[..., 0] += slope * persistence
    return found._replace(means=means + slope * (cue - lag_means[..., -1]))
