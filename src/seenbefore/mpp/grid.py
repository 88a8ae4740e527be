"""Mixing past posteriors with grid points as Gaussian means."""

import numpy as np
from numpy.typing import ArrayLike

from seenbefore._utils.checks import Floats, as_finite, as_table, covariance_root
from seenbefore._utils.errors import InputError
from seenbefore.mpp.density import DensityEstimator, Whitening
from seenbefore.mpp.mixing import Mixer, Mixing, Scheme
from seenbefore.mpp.trials import normalise


def _log_prior(prior_weights: ArrayLike | None, n_points: int) -> Floats:
    weights = np.ones(n_points) if prior_weights is None else as_finite("prior_weights", prior_weights)
    if weights.shape != (n_points,):
        raise InputError(f"prior_weights must have shape ({n_points},), one a point, not {weights.shape}")
    if weights.min() < 0 or weights.max() == 0:
        raise InputError("prior_weights must be 0 or more, and not all 0")
    with np.errstate(divide="ignore"):
        return normalise(np.log(weights))[0]


class GridMPP(DensityEstimator):
    """Density estimation in which expert i says that rows are N(grid[i], covariance).

    A row costs time in proportion to the number of points, which grows exponentially with the
    dimension if the spacing is to stay the same. `GaussianMPP` has no grid.

    Args:
        grid: The candidate means, of shape (n, d), or (n,) for one channel.
        covariance: The known noise: a variance, one variance a channel, or a matrix.
        prior_weights: One weight a point, on any scale. Equal by default.
        mixing, switch_rate, decay, wake_rate: As in `ExpertMPP`.

    Example:
        >>> estimator = GridMPP([0.0, 5.0, 10.0], covariance=0.1)
        >>> scores = estimator.update_many([0.1, -0.2, 5.1, 4.9])
        >>> int(estimator.weights.argmax())
        1
    """

    def __init__(
        self,
        grid: ArrayLike,
        covariance: ArrayLike = 0.1,
        prior_weights: ArrayLike | None = None,
        mixing: Mixing = "uniform",
        switch_rate: float = 0.05,
        *,
        decay: float = 1.0,
        wake_rate: float = 0.01,
    ) -> None:
        scheme = Scheme(mixing, switch_rate, decay, wake_rate)
        means = as_table("grid", grid)
        if len(means) == 0:
            raise InputError("grid must have at least one point")
        root = covariance_root("covariance", as_finite("covariance", covariance), means.shape[1])
        self._whitening = Whitening(np.median(means, axis=0), root)
        self._means = self._whitening.apply("grid", means)
        self._bounds = self._means.min(axis=0), self._means.max(axis=0)
        self._mixer = Mixer(scheme, _log_prior(prior_weights, len(means)))

    def __repr__(self) -> str:
        n_points, n_channels = self._means.shape
        mixer = self._mixer
        return f"<GridMPP points={n_points}, channels={n_channels}, {mixer.scheme}, trials={mixer.trials}>"

    @property
    def weights(self) -> Floats:
        """The probability that each grid point is the next row's mean, given the rows so far."""
        return np.exp(self._mixer.log_weights)

    def _learn(self, rows: Floats) -> Floats:
        log_density = np.empty(len(rows))
        for index, point in enumerate(self._whitening.apply("rows", rows)):
            # Split each squared distance at the grid's edge. The part beyond it is the same for all
            # points, and for a wild row it would round their differences away.
            inside = np.clip(point, *self._bounds)
            beyond, errors = point - inside, inside - self._means
            losses = np.einsum("ij,ij->i", errors, errors) / 2 + errors @ beyond
            (mix_loss,) = self._mixer.learn(losses[None]).mix_losses
            log_density[index] = self._whitening.log_peak - mix_loss - beyond @ beyond / 2
        return log_density
