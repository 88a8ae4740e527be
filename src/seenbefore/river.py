"""The tracker as a River anomaly detector and drift detector."""

import math
import threading
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from seenbefore._utils.errors import InputError
from seenbefore._utils.extras import needing
from seenbefore._utils.limits import MAX_CHANNELS
from seenbefore.run import Step
from seenbefore.tracker.tracker import Parameters, Tracker

with needing("river"):
    from river import base


@dataclass(eq=False, repr=False)
class _Detector(Parameters):
    def __post_init__(self) -> None:
        self.tracker = Tracker(**{field.name: getattr(self, field.name) for field in fields(Parameters)})
        super(Parameters, self).__init__()  # River's own base class.


class _Scorer:
    """A copy of a tracker that takes each row first, to see its score.

    Once the tracker has learned that same row the two are equal again, so the usual loop copies nothing.
    """

    def __init__(self, features: tuple[Hashable, ...], tracker: Tracker) -> None:
        self._features, self._tracker, self._twin = features, tracker, Tracker()
        # The twin is the tracker at this revision, and then this row if there is one.
        self._revision = -1
        self._ahead: list[Any] | None = None
        self._lock = threading.Lock()

    def score(self, x: Mapping[Hashable, Any]) -> Step:
        row = list(map(x.get, self._features))
        with self._lock:
            now = self._tracker.stream.revision
            if now != self._revision or self._ahead is not None:
                self._twin.stream.copy_from(self._tracker.stream)
            self._revision = -1  # The row may be refused.
            step = self._twin.update(row)
            self._revision, self._ahead = now, row
            return step

    def learn(self, x: Mapping[Hashable, Any]) -> None:
        row = list(map(x.get, self._features))
        with self._lock:
            self._tracker.update(row)
            try:
                if row == self._ahead:
                    self._revision, self._ahead = self._revision + 1, None
            except TypeError:  # pandas' NA is neither equal to a number nor unequal.
                pass


class AnomalyDetector(_Detector, base.AnomalyDetector):
    """Scores a row by `Step.anomaly`: 3 means one row in a thousand. It takes `Tracker`'s options.

    `tracker` follows the features of the first row, sorted by name. Features that appear later get a
    tracker of their own, without inputs, and the score allows for the extra chances.

    Example:
        >>> import numpy as np
        >>> detector = AnomalyDetector()
        >>> for watts in np.random.default_rng(0).normal(120, 3, 500):
        ...     detector.learn_one({"watts": watts})
        >>> detector.score_one({"watts": 121}) < 2 < detector.score_one({"watts": 400})
        True
    """

    _groups: tuple[tuple[tuple[Hashable, ...], Tracker], ...] = ()
    _features: frozenset[Hashable] = frozenset()

    @cached_property
    def _scorers(self) -> list[_Scorer]:
        return [_Scorer(*group) for group in self._groups]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_scorers"}

    def learn_one(self, x: Mapping[Hashable, Any]) -> None:
        for scorer in self._scorers:
            scorer.learn(x)
        if not self._features.issuperset(x):
            new = tuple(sorted(x.keys() - self._features, key=str))
            if len(self._features) + len(new) > MAX_CHANNELS:
                raise InputError(f"the stream has passed the limit of {MAX_CHANNELS} features")
            options: dict[str, Any] = self.tracker.options | {"inputs": None}
            tracker = Tracker(**options) if self._groups else self.tracker
            tracker.update_many([[x[feature] for feature in new]], channels=list(map(str, new)))
            self._groups, self._features = (*self._groups, (new, tracker)), self._features.union(new)
            del self._scorers

    def score_one(self, x: Mapping[Hashable, Any]) -> float:
        steps = [scorer.score(x) for scorer in self._scorers]
        scores = [step.anomaly for step in steps if not math.isnan(step.log_density)]
        return max(0.0, max(scores) - math.log10(len(scores))) if scores else 0.0


class DriftDetector(_Detector, base.DriftDetector):
    """Signals each confirmed change, to a new regime or a known one. It takes `Tracker`'s options.

    `step` is the latest `Step`, whose events say which kind of change it was. Other events signal nothing.

    Example:
        >>> import numpy as np
        >>> watts = np.repeat([5, 120, 5, 120], 200) + np.random.default_rng(0).normal(0, 3, 800)
        >>> detector, changes = DriftDetector(), 0
        >>> for reading in watts:
        ...     detector.update(reading)
        ...     changes += detector.drift_detected
        >>> changes
        3
    """

    step: Step | None = None

    def update(self, x: Any) -> None:
        """`x` is a number, or any other row that `Tracker.update` takes."""
        self.step = self.tracker.update(x)
        self._drift_detected = any(event.is_change for event in self.step.events)
