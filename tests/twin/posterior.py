"""What one hypothesis believes: an autoregression for each channel, and the noise that they leave.

Arrays have the channel as their first axis.
"""

import numpy as np
from scipy.special import poch

PRIOR_DEGREES = 3
KNOWN_DEGREES = 1e8
RIDGE_ROWS = 4
LAG_BAR = 5
STAND_IN_DEVIATIONS = 100
CORRELATION_BAR = 2.5
MOST_CORRELATION_ROWS = 500
LARGEST_VALUE = 1e120
FARTHEST = 1e30  # A squared distance beside which a scatter matrix is lost in rounding.


def log_student(squared_distance, log_determinant, degrees, width):
    """A Student-t's log density, with the distance and determinant taken from its scatter matrix."""
    constant = np.log(poch(degrees / 2, width / 2)) - width / 2 * np.log(np.pi)
    return constant - log_determinant / 2 - (degrees + width) / 2 * np.log1p(squared_distance)


def _pivots(root):
    """Each variable's scatter given the earlier ones, from a Cholesky root."""
    return np.diagonal(root, axis1=-2, axis2=-1) ** 2


def _solve(matrices, vectors):
    return np.linalg.solve(matrices, vectors[..., None])[..., 0]


def _is_too_far(vectors, scatters, weight):
    return weight * (_solve(np.linalg.cholesky(scatters), vectors) ** 2).sum(axis=-1) >= FARTHEST


class Regression:
    """Ridge regression of each channel on its own lags, latest first."""

    def __init__(self, width, order):
        self.count = 1.0
        self.mean = np.zeros(width)
        self.lags, self.lag_means = np.zeros((2, width, order))
        self.gram = np.tile(np.eye(order), (width, 1, 1))  # The scatter of the centred lags.
        self.cross = np.zeros((width, order))  # Their scatter with the channel itself.

    def start_channel(self, index, mean, variance):
        self.mean[index] = self.lags[index] = self.lag_means[index] = mean
        self.gram[index] = RIDGE_ROWS * variance * np.eye(self.lags.shape[1])
        self.cross[index] = 0

    def predict(self, variances):
        """Each channel's location, and the factor by which the estimates' errors inflate its variance."""
        # The root turns the lags into orthonormal regressors, which can be kept or dropped one by one.
        root = np.linalg.cholesky(self.gram)
        regressors, slopes = _solve(root, self.lags - self.lag_means), _solve(root, self.cross)
        regressors[slopes**2 < LAG_BAR * variances[:, None]] = 0
        leverage = (regressors**2).sum(axis=1)
        shift = np.where(leverage < FARTHEST, (slopes * regressors).sum(axis=1), 0)
        return self.mean + shift, 1 + 1 / self.count + np.minimum(leverage, FARTHEST)

    def learn(self, row, share, horizon):
        """Welford's update, after fading the past so that the count stays within the horizon."""
        kept = min(self.count, horizon - share)
        fade, step = kept / self.count, share / (kept + share)
        weight, present = step * kept, row.present
        gram, cross = self._blurred(weight * row.rounding)
        distance, lags = row.values - self.mean, self.lags - self.lag_means
        self.gram[present] = (fade * gram + weight * lags[:, :, None] * lags[:, None, :])[present]
        self.cross[present] = (fade * cross + weight * lags * distance[:, None])[present]
        self.mean[present] += step * distance[present]
        self.lag_means[present] += step * lags[present]
        self.count = kept + share
        for index in np.flatnonzero(present & _is_too_far(lags, fade * gram, weight)):
            scatter = ((self.lags - self.lag_means)[index] ** 2).sum() + row.rounding[index]
            self.gram[index], self.cross[index] = scatter * np.eye(self.lags.shape[1]), 0

    def _blurred(self, rounding):
        """The scatters with rounding added to each pivot, which leaves the slopes as they were."""
        root = np.linalg.cholesky(self.gram)
        stretched = root * (1 + rounding[:, None] / _pivots(root))[:, None, :]
        return stretched @ root.mT, np.einsum("cij,cj->ci", stretched, _solve(root, self.cross))

    def restart_oldest_lag(self, index, variance):
        """As a copy of the latest lag, with a little noise of its own."""
        if self.lags.shape[1] > 1:
            gram = self.gram[index]
            gram[-1] = gram[0]
            gram[:, -1] = gram[:, 0]
            gram[-1, -1] += RIDGE_ROWS * variance
            self.cross[index, -1], self.lag_means[index, -1] = self.cross[index, 0], self.lag_means[index, 0]

    def push(self, values):
        self.lags = np.column_stack([values, self.lags])[:, :-1]


class Noise:
    """An inverse-Wishart posterior for the innovations, and an inverse-gamma one for each alone."""

    def __init__(self, width, form, known=None):
        self.form, self.is_known = form, known is not None
        self.degrees = KNOWN_DEGREES if self.is_known else PRIOR_DEGREES
        self.joint = self.degrees * (known if self.is_known else np.eye(width))
        self.alone = np.diag(self.joint).copy()

    @property
    def variances(self):
        return self.alone / self.degrees

    def start_channel(self, index, variance):
        if not self.is_known:
            self.joint[index, :] = self.joint[:, index] = 0
            self.joint[index, index] = self.alone[index] = variance * self.degrees

    def is_correlated(self):
        """As the form says, or else by Bartlett's test."""
        if self.form != "auto":
            return self.form == "full"
        width = len(self.alone)
        gain = np.log(self.alone).sum() - np.linalg.slogdet(self.joint).logabsdet
        evidence = (min(self.degrees, MOST_CORRELATION_ROWS + width) - width / 3) * gain
        return evidence > CORRELATION_BAR * (width * (width - 1) / 2 + 1)

    def log_density(self, innovations, present):
        """The marginal density of the channels that are present."""
        innovations = innovations[present]
        if not self.is_correlated():
            alone = self.alone[present]
            return log_student(innovations**2 / alone, np.log(alone), self.degrees, 1).sum()
        joint = self.joint[np.ix_(present, present)]
        squared_distance = innovations @ np.linalg.solve(joint, innovations)
        return log_student(squared_distance, np.linalg.slogdet(joint).logabsdet, self.degrees, len(joint))

    def learn(self, innovations, row, share, horizon):
        if self.is_known:
            return
        fade = min((horizon - share) / self.degrees, 1)
        # A missing channel is taken to have done as expected, so that its variance stays as it was.
        squares = np.where(row.present, innovations**2 + row.rounding, self.variances)
        alone = fade * self.alone + share * squares
        if self.form == "diag":
            self.joint = np.diag(alone)
        elif row.has_gaps:  # The variances move, and the correlations stay.
            growth = np.sqrt(alone / self.alone)
            self.joint = self.joint * np.outer(growth, growth)
        elif _is_too_far(innovations := np.where(row.present, innovations, 0), fade * self.joint, share):
            self.joint = np.diag(alone)
        else:
            root = np.linalg.cholesky(fade * self.joint + share * np.outer(innovations, innovations))
            # Rounding is added to each pivot. A channel that has not varied has only its own scatter.
            pivots = np.where(row.present, _pivots(root) + share * row.rounding, alone)
            self.joint = (root * pivots / _pivots(root)) @ root.T
        self.alone, self.degrees = alone, fade * self.degrees + share


class Posterior:
    """For each row, call `predict` first."""

    def __init__(self, regression, noise):
        self.regression, self.noise = regression, noise

    @property
    def count(self):
        return self.regression.count

    def start_channel(self, index, mean, variance):
        self.regression.start_channel(index, mean, variance)
        self.noise.start_channel(index, variance)

    def predict(self):
        self.location, self.inflation = self.regression.predict(self.noise.variances)

    def log_density(self, row):
        stretch = np.log(self.inflation[row.present]).sum() / 2
        return self.noise.log_density(self._innovations(row), row.present) - stretch

    def learn(self, row, share, horizon):
        """Condition on the row, counted `share` times."""
        self.regression.learn(row, share, horizon)
        self.noise.learn(self._innovations(row), row, share, horizon)

    def push(self, row, is_trusted):
        """Make the row the latest lag. The prediction stands in for a value that cannot be used."""
        mean, reach = self.regression.mean, STAND_IN_DEVIATIONS * np.sqrt(row.breadth)
        stand_in = np.clip(self.location, mean - reach, mean + reach)  # Or the lags could explode.
        stand_in = stand_in.clip(-LARGEST_VALUE, LARGEST_VALUE)
        self.regression.push(np.where(is_trusted & row.present & ~row.wild, row.values, stand_in))

    def _innovations(self, row):
        return (row.values - self.location) / np.sqrt(self.inflation)
