"""Mixing past posteriors over a continuum of experts: every possible mean of a Gaussian."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seenbefore._utils.checks import Floats, as_finite, check_choice, covariance_root
from seenbefore._utils.errors import InputError
from seenbefore.mpp.components import Components, condition, join, log_predictives, log_widths, prior
from seenbefore.mpp.density import MAX_DISTANCE, DensityEstimator, Whitening
from seenbefore.mpp.mixing import Mixing, Scheme
from seenbefore.mpp.trials import normalise

Reduce = Literal["weight", "density"]

MAX_COMPONENTS = 2**22


@dataclass(frozen=True, eq=False)
class Mixture:
    """A mixture of k Gaussians over the next row's mean, in the data's units, oldest component first.

    Attributes:
        weights: Shape (k,). They sum to 1.
        means: Shape (k, d).
        counts: Shape (k,). How many rows each component has learned from; 0 is the prior.
    """

    weights: Floats
    means: Floats
    counts: NDArray[np.int64]
    _root: Floats = field(repr=False)
    _prior_variances: Floats = field(repr=False)

    @cached_property
    def covariances(self) -> Floats:
        """Shape (k, d, d). Worked out on first use, as it is the largest by far."""
        counts, places = np.unique(self.counts, return_inverse=True)
        variances = self._prior_variances / (1 + counts[:, None] * self._prior_variances)
        distinct: Floats = (self._root * variances[:, None, :]) @ self._root.T
        return distinct[places]


def _diagonalise(
    covariance: Floats, prior_mean: Floats, prior_covariance: Floats, n_channels: int
) -> tuple[Whitening, Floats]:
    """Return coordinates that make the noise white and the prior diagonal, and the prior's variances."""
    if prior_mean.shape not in [(), (n_channels,)]:
        raise InputError(f"prior_mean must be a number or have shape ({n_channels},), not {prior_mean.shape}")
    noise_root = covariance_root("covariance", covariance, n_channels)
    prior_root = covariance_root("prior_covariance", prior_covariance, n_channels)
    whitened_root = np.linalg.solve(noise_root, prior_root)
    if not (np.abs(whitened_root) <= MAX_DISTANCE).all():
        raise InputError(f"prior_covariance must be less than {MAX_DISTANCE**2:.0e} times covariance")
    rotation, spreads, _ = np.linalg.svd(whitened_root)
    return Whitening(prior_mean + np.zeros(n_channels), noise_root @ rotation), spreads**2


def _reduced_parents(reduce: Reduce, log_weights: Floats, log_densities: Floats) -> NDArray[np.int64]:
    """Reduce: only the prior and the best other component go on to learn the row."""
    if reduce == "weight":
        merits = log_weights + log_densities
    else:
        merits = np.where(log_weights > -np.inf, log_densities, -np.inf)
    return np.array([0, 1 + merits[1:].argmax()])


class GaussianMPP(DensityEstimator):
    """Density estimation for rows that are N(mean, covariance), where the mean switches and comes back.

    The posterior over the mean is a Gaussian mixture. After t rows it has 1 component under static
    mixing, t + 1 under the start vector, and 2^t under the other schemes, or 2t with `reduce`.
    A call that would go past `MAX_COMPONENTS` (2^22) is refused before it does any work.

    Args:
        covariance: The known noise: a variance, one variance a channel, or a matrix.
        prior_mean: A number, or one a channel. If it and both covariances are single numbers,
            the first row sets the number of channels.
        prior_covariance: Of the mean, in the same forms as `covariance`. Let it cover the regimes.
        mixing, switch_rate, decay, wake_rate: As in `ExpertMPP`.
        reduce: None is exact. Otherwise a row is learned by two components only: the prior, and the
            one with the highest weight times predictive density ("weight") or the highest predictive
            density ("density"). Use "weight": "density" is the report's wording, and fails on long streams.

    Example:
        >>> estimator = GaussianMPP(covariance=0.1, prior_covariance=25.0)
        >>> scores = estimator.update_many([0.1, -0.2, 5.1, 4.9, 0.0])
        >>> estimator.n_components
        32
        >>> bool(scores.log_density[4] > scores.log_density[2])  # A return surprises less than a new mean.
        True
    """

    def __init__(
        self,
        covariance: ArrayLike = 0.1,
        prior_mean: ArrayLike = 0.0,
        prior_covariance: ArrayLike = 1.0,
        mixing: Mixing = "uniform",
        switch_rate: float = 0.05,
        reduce: Reduce | None = None,
        *,
        decay: float = 1.0,
        wake_rate: float = 0.01,
    ) -> None:
        check_choice("reduce", reduce, [None, "weight", "density"])
        self._reduce = reduce
        self._scheme = Scheme(mixing, switch_rate, decay, wake_rate)
        self._model = (
            as_finite("covariance", covariance),
            as_finite("prior_mean", prior_mean),
            as_finite("prior_covariance", prior_covariance),
        )
        self._n_channels = next((len(array) for array in self._model if array.ndim), None)
        if self._n_channels == 0:
            raise InputError("covariance, prior_mean and prior_covariance must not be empty")
        self._whitening, self._prior_variances = _diagonalise(*self._model, self._n_channels or 1)
        self._components = prior(self._prior_variances)
        self._trials = 0

    def __repr__(self) -> str:
        return (
            f"<GaussianMPP channels={self._n_channels}, {self._scheme}, reduce={self._reduce!r}, "
            f"trials={self._trials}, components={self.n_components}>"
        )

    @property
    def n_components(self) -> int:
        """The number of Gaussians in `posterior`."""
        return len(self._components.counts)

    @property
    def posterior(self) -> Mixture:
        """The distribution of the next row's mean, given the rows so far: after the mixing update."""
        root = self._whitening.root
        means = self._whitening.origin + self._components.means @ root.T
        weights = np.exp(self._log_weights())
        return Mixture(weights, means, self._components.counts.copy(), root, self._prior_variances)

    def _log_weights(self) -> Floats:
        components = self._components
        return components.log_weights + self._scheme.log_coefficients(self._trials, components.births)

    def _check_room(self, n_rows: int) -> None:
        if self._scheme.recalls == "everything":
            most_rows = MAX_COMPONENTS // 2 if self._reduce else MAX_COMPONENTS.bit_length() - 1
        elif self._scheme.recalls == "prior" and not self._reduce:
            most_rows = MAX_COMPONENTS - 1
        else:
            return
        if self._trials + n_rows > most_rows:
            ways_on = "Use Tracker" if self._reduce else 'Pass reduce="weight", or use Tracker'
            raise InputError(
                f"{self._trials + n_rows:,} rows would need more than {MAX_COMPONENTS:,} components: with "
                f"mixing={self._scheme.mixing!r} and reduce={self._reduce!r} the limit is "
                f"{most_rows:,} rows. {ways_on}, whose memory is bounded"
            )

    def _learn(self, rows: Floats) -> Floats:
        self._check_room(len(rows))
        if self._n_channels is None:
            whitening, prior_variances = _diagonalise(*self._model, rows.shape[1])
            points = whitening.apply("rows", rows)
            self._whitening, self._prior_variances = whitening, prior_variances
            self._components, self._n_channels = prior(prior_variances), rows.shape[1]
        else:
            points = self._whitening.apply("rows", rows)
        return np.array([self._whitening.log_peak + self._trial(point) for point in points])

    def _trial(self, point: Floats) -> float:
        """Predict the point, make the loss update, and keep the old components that the scheme recalls."""
        old, trial = self._components, self._trials + 1
        log_weights = self._log_weights()
        log_densities = log_predictives(old, point, self._prior_variances)
        log_posterior, log_density = normalise(log_weights + log_densities)

        if self._reduce and self.n_components > 2:
            parents = _reduced_parents(self._reduce, log_weights, log_densities)
            log_posterior, _ = normalise(log_posterior[parents])
        else:
            parents = np.arange(self.n_components)
        means, counts = condition(old, parents, point, self._prior_variances)
        births = np.full(len(parents), trial)
        new = Components(means, counts, births, log_posterior, log_widths(counts, self._prior_variances))

        n_kept = {"nothing": 0, "prior": 1, "everything": self.n_components}[self._scheme.recalls]
        self._components, self._trials = join(old, n_kept, new), trial
        return log_density
