"""One channel's regression on its inputs, with the scatter kept as a plain matrix."""

import numpy as np

SPANS = np.array([1, 3, 9, 27, 81])
RECENT_ROWS, BAR, REACH, REACH_GROWTH, MOST_PROOF, RIDGE = 96, 20, 4, 100, 400, 1e-10
SPEED_UP, SLOW_DOWN = 1.04, 1 / 1.07


class InputTwin:
    def __init__(self, inputs):
        size = inputs * len(SPANS)
        self.rates, self.regressors = 1 / SPANS.repeat(inputs), None
        self.scatter, self.cross, self.coefficients = np.zeros((size, size)), np.zeros(size), np.zeros(size)
        self.count = self.offset = self.error = self.mean_speed = 0.0
        self.age, self.speed = 1, 1.0

    def update(self, inputs, value, noise):
        """Learn from a row, and give the inputs' effect on it. The first row must be complete."""
        if self.regressors is None:
            self.regressors = self.means = self.references = np.tile(inputs, len(SPANS))
            self.mean = value
            return 0.0
        given = np.tile(np.where(np.isnan(inputs), self.regressors[: len(inputs)], inputs), len(SPANS))
        self.regressors = self.regressors + self.rates * (given - self.regressors)
        if not np.isnan(value):
            self._learn(value, noise)
        return self.offset + self.coefficients @ (self.regressors - self.references)

    def _learn(self, value, noise):
        distances, leverage, error = self.regressors - self.means, 1e30, value - self.mean
        if self.count:
            direction = np.linalg.solve(self.scatter, distances)
            leverage, error = direction @ distances, error - direction @ self.cross
        credit = min((REACH * (1 + REACH_GROWTH * leverage) / error) ** 2 * noise, 1)
        weight = min(MOST_PROOF * noise / error**2, credit) * self.age / (self.age + 1)
        self._add_to_pivots(RIDGE * weight * distances**2)
        self.scatter += weight * np.outer(distances, distances)
        self.cross += weight * distances * (value - self.mean)

        root = np.linalg.cholesky(self.scatter)
        slopes = np.linalg.solve(root, self.cross)
        slopes[(slopes**2 <= BAR * noise) | (self.mean_speed >= 1.5 * RECENT_ROWS * self.rates)] = 0
        self.coefficients, self.count = np.linalg.solve(root.T, slopes), self.count + weight
        move = weight / max(self.count, 1) * (self.regressors - self.references)
        self.references, self.offset = self.references + move, self.offset + self.coefficients @ move

        self.speed = np.clip(self.speed * (SPEED_UP if error * self.error > 0 else SLOW_DOWN), 1, RECENT_ROWS)
        self.mean_speed += (self.speed - self.mean_speed) / (self.count + 1)
        self.error, self.age = error, 1 if credit < 1 else self.age + 1
        share = max(self.speed / RECENT_ROWS, 1 / self.age)
        self.mean, self.means = self.mean + share * (value - self.mean), self.means + share * distances

    def _add_to_pivots(self, added):
        """This leaves the slopes as they were."""
        root = np.linalg.cholesky(self.scatter) if self.count else np.eye(len(added))
        unit, pivots = root / np.diag(root), np.diag(root) ** 2 * (self.count > 0)
        self.cross = self.cross + unit @ (added * np.linalg.solve(unit, self.cross) / np.diag(root) ** 2)
        self.scatter = unit * (pivots + added) @ unit.T
