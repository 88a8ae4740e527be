"""The Gaussian mixture over the mean, and its conjugate algebra.

Everything here is in coordinates where the noise is N(0, I) and the prior is N(0, diag(v)). A component
that has seen n points then has the variances v / (1 + n v), so it needs only its mean and n, and
costs O(d) a trial however full the covariances are.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import compiled


class Components(NamedTuple):
    """One entry for each component, oldest first. The first is the prior, if the scheme recalls it."""

    means: Floats
    counts: NDArray[np.int64]  # points seen
    births: NDArray[np.int64]  # the trial of the last of them, and so the posterior that it belongs to
    log_weights: Floats  # within that posterior
    log_widths: Floats  # half the log determinant of the predictive covariance


@compiled
def _predictive_variance(prior_variance: float, count: int) -> float:
    return (1 + (count + 1) * prior_variance) / (1 + count * prior_variance)


@compiled
def log_widths(counts: NDArray[np.int64], prior_variances: Floats) -> Floats:
    widths = np.zeros(len(counts))
    for index, count in enumerate(counts):
        for prior_variance in prior_variances:
            widths[index] += math.log(_predictive_variance(prior_variance, count)) / 2
    return widths


def prior(prior_variances: Floats) -> Components:
    zero = np.zeros(1, np.int64)
    means = np.zeros((1, len(prior_variances)))
    return Components(means, zero, zero, np.zeros(1), log_widths(zero, prior_variances))


@compiled
def log_predictives(components: Components, point: Floats, prior_variances: Floats) -> Floats:
    """Return each component's log density at the point, less the constant that they all share."""
    log_densities = np.empty(len(components.counts))
    for index, count in enumerate(components.counts):
        distance = 0.0
        for axis, prior_variance in enumerate(prior_variances):
            error = point[axis] - components.means[index, axis]
            distance += error * error / _predictive_variance(prior_variance, count)
        log_densities[index] = -distance / 2 - components.log_widths[index]
    return log_densities


@compiled
def condition(
    components: Components, parents: NDArray[np.int64], point: Floats, prior_variances: Floats
) -> tuple[Floats, NDArray[np.int64]]:
    """Return the means and counts that the chosen components have once they have seen the point."""
    means = np.empty((len(parents), len(point)))
    counts = np.empty_like(parents)
    for child, parent in enumerate(parents):
        counts[child] = components.counts[parent] + 1
        for axis, prior_variance in enumerate(prior_variances):
            gain = prior_variance / (1 + counts[child] * prior_variance)
            mean = components.means[parent, axis]
            means[child, axis] = mean + gain * (point[axis] - mean)
    return means, counts


def join(old: Components, n_kept: int, new: Components) -> Components:
    """Return the first `n_kept` old components, and then the new ones."""
    return Components(*[np.concatenate((kept[:n_kept], added)) for kept, added in zip(old, new, strict=True)])
