"""The tracker as a scikit-learn estimator."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore._utils.extras import needing
from seenbefore.run import Run
from seenbefore.tracker.tracker import Parameters, Tracker

with needing("sklearn"):
    from sklearn.base import BaseEstimator, DensityMixin
    from sklearn.utils.validation import check_is_fitted, validate_data


class RegimeEstimator(Parameters, DensityMixin, BaseEstimator):  # type: ignore[misc]
    """Learns regimes from rows in time order. It takes `Tracker`'s options, and NaN is a missing value.

    The methods that score take their rows to follow the fitted ones. They learn nothing and change nothing.

    Attributes:
        tracker_: The fitted `Tracker`.
        labels_: The hindsight regime of each row in the latest `fit` or `partial_fit`.
        classes_: The ids of the regimes in memory, in the order of the columns of `predict_proba`.

    Example:
        >>> import numpy as np
        >>> watts = np.repeat([5, 120, 5, 120], 200) + np.random.default_rng(0).normal(0, 3, 800)
        >>> estimator = RegimeEstimator().fit(watts.reshape(-1, 1))
        >>> estimator.labels_[[100, 300, 500, 700]].tolist()
        [0, 1, 0, 1]
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        return self._learn(Tracker(**self.get_params()), X)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        return self._learn(self.tracker_, X) if hasattr(self, "tracker_") else self.fit(X)

    def fit_predict(self, X: Any, y: Any = None) -> NDArray[np.int64]:
        """Fit, and give `labels_`. They look ahead, to the end of `X`."""
        return self.fit(X).labels_

    @property
    def classes_(self) -> NDArray[np.int64]:
        return np.array([regime.id for regime in self.tracker_.regimes], np.int64)

    def predict(self, X: Any) -> NDArray[np.int64]:
        """Each row's likeliest regime, given the rows up to it."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`, given the rows so far and that the regime is one of them."""
        run = self._score(X, probabilities=True)
        found = np.column_stack([run.probabilities[id] for id in self.classes_])
        return np.asarray(found / found.sum(axis=1, keepdims=True))

    def score_samples(self, X: Any) -> Floats:
        """Each row's log density, given the rows before it. Lower is more surprising."""
        return self._score(X).log_density

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density of the rows that have one."""
        return float(np.nanmean(self.score_samples(X)))

    def _learn(self, tracker: Tracker, X: Any) -> Self:
        values = validate_data(self, X, reset=tracker.rows == 0, ensure_all_finite="allow-nan")
        self.labels_: NDArray[np.int64] = tracker.update_many(
            values, channels=getattr(self, "feature_names_in_", None)
        ).hindsight
        self.tracker_: Tracker = tracker
        return self

    def _score(self, X: Any, *, probabilities: bool = False) -> Run:
        check_is_fitted(self, "tracker_")
        values = validate_data(self, X, reset=False, ensure_all_finite="allow-nan")
        return copy.copy(self.tracker_).update_many(values, learn=False, probabilities=probabilities)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
