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


class Components(NamedTuple):
    weights: Floats
    degrees: Floats
    locations: Floats
    scales: Floats
    """A matrix for each component."""
    joint: NDArray[np.bool_]
    """Whether a component is one multivariate Student-t, or one for each channel."""


class Autoregressions(NamedTuple):
    """Each channel's, in each component. All but `means` have a last axis of lags, latest first."""

    means: Floats
    coefficients: Floats
    lag_means: Floats
    lags: Floats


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

    def predict(self, row: int) -> None:
        """Fill one row with the prediction as it now stands."""
        mixture.describe(self._address, self._described[row], self._marginals[row])


def next_row(block: Block, steps: int) -> tuple[Components, Autoregressions | None]:
    """Each hypothesis's prediction for the next row, weighted as for the row `steps` ahead.

    With them comes what carries them on to that row, if anything does.
    """
    marginals = Marginals(block, 1)
    marginals.predict(0)
    # By then the stream may have switched, to any hypothesis that has been switched to before.
    entries, outlier_rate = block[f"{BANKS}.entries"].ravel(), block["density.outlier_rate"]
    arrivals = (1 - outlier_rate) * entries / entries.sum()
    arrivals[PRIOR] += outlier_rate
    staying = (1 - block["density.switch_rate"]) ** (steps - 1)
    weights = staying * marginals.weights[0] + (1 - staying) * arrivals
    chosen = np.flatnonzero(weights > 0)
    joint = marginals.correlated[0, chosen] > 0
    pivots = of_posteriors(block, "noise.pivot", at(chosen))
    slopes = of_posteriors(block, "noise_slopes.value", at(chosen)) * joint[:, None]
    components = Components(
        weights[chosen] / weights.sum(),
        marginals.degrees[0, chosen],
        marginals.locations[0].T[chosen],
        factors.covariances(marginals.scales[0].T[chosen], pivots, slopes),
        joint,
    )
    return components, _autoregressions(block, chosen) if steps > 1 else None


def _autoregressions(block: Block, hypotheses: NDArray[np.intp]) -> Autoregressions | None:
    chosen = at(hypotheses)
    pivots, slopes = by_channel(block, "lags.pivot", chosen), by_channel(block, "lag_slopes.value", chosen)
    order = pivots.shape[-1]
    if order == 0:
        return None
    among_lags, own = slopes[..., :-order], slopes[..., -order:]
    own = np.where(own * own * pivots < LAG_BAR * noise_variances(block, chosen)[..., None], 0, own)
    coefficients = np.linalg.solve(factors.unit_lower(among_lags, order).mT, own[..., None])[..., 0]
    return Autoregressions(
        of_posteriors(block, "noise.mean", chosen),
        np.asarray(coefficients),
        by_channel(block, "lags.mean", chosen),
        by_channel(block, "lags.value", chosen),
    )
