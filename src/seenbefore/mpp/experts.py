"""Mixing past posteriors over finitely many experts."""

import math
import sys
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from seenbefore._utils.checks import Floats, as_finite, as_floats, is_number
from seenbefore._utils.errors import InputError
from seenbefore.mpp.mixing import Mixer, Mixing, Scheme

# Under learning_rate="auto" losses are added up, and larger ones would overflow.
MAX_TUNED_LOSS = 1e300


class ExpertMPP:
    """Weights for n experts, when the best one changes and earlier ones come back.

    At each trial, `predict` with the experts' forecasts, then `update` with their losses.
    A trial costs O(n), or O(n t) under decaying past. A refused call changes nothing.

    Args:
        n_experts: How many experts there are. They start with equal weights.
        learning_rate: An update multiplies each weight by exp(-learning_rate * loss). 1 is Bayes' rule
            for log loss. For any other loss use "auto", which adapts to the losses' scale as they arrive.
        mixing: Where the weight comes from after a switch. "static": there are no switches. "start": the
            prior. "uniform": all past posteriors alike. "decaying" and "geometric": recent ones most.
        switch_rate: The share of the weight that goes to the past at each trial, the report's alpha.
            Aim for the number of switches a trial. Static mixing ignores it.
        decay: For decaying past only: a posterior's share is proportional to age ** -decay.
        wake_rate: For geometric past only: the newest posterior's share. Older shares shrink by
            1 - wake_rate a trial, so the memory spans about 1 / wake_rate trials.

    Example:
        >>> experts = ExpertMPP(2, switch_rate=0.1)
        >>> experts.update([0.0, 50.0])
        >>> experts.weights
        array([0.95, 0.05])
        >>> round(experts.predict([10.0, 30.0]), 6)
        11.0
    """

    def __init__(
        self,
        n_experts: int,
        learning_rate: float | Literal["auto"] = 1.0,
        mixing: Mixing = "uniform",
        switch_rate: float = 0.05,
        *,
        decay: float = 1.0,
        wake_rate: float = 0.01,
    ) -> None:
        if not (is_number(n_experts) and isinstance(n_experts, int | np.integer) and n_experts >= 1):
            raise InputError(f"n_experts must be a whole number, 1 or more, not {n_experts!r}")
        self._tuned = isinstance(learning_rate, str) and learning_rate == "auto"
        if not (self._tuned or (is_number(learning_rate) and float(learning_rate) >= sys.float_info.min)):
            raise InputError(f"learning_rate must be a positive number or 'auto', not {learning_rate!r}")
        self._temperature = 0.0 if self._tuned else 1 / float(learning_rate)
        scheme = Scheme(mixing, switch_rate, decay, wake_rate)
        self._mixer = Mixer(scheme, np.full(n_experts, -math.log(n_experts)))

    def __repr__(self) -> str:
        rate = "'auto'" if self._tuned else f"{self.learning_rate:g}"
        return (
            f"<ExpertMPP n_experts={self.n_experts}, learning_rate={rate}, {self._mixer.scheme}, "
            f"trials={self._mixer.trials}>"
        )

    @property
    def n_experts(self) -> int:
        return len(self._mixer.log_weights)

    @property
    def learning_rate(self) -> float:
        """The rate in force. Under "auto" it is infinite until two losses have differed."""
        return 1 / self._temperature if self._temperature else math.inf

    @property
    def weights(self) -> Floats:
        """The weights for the next trial, given the losses so far. They sum to 1."""
        return np.exp(self._mixer.log_weights)

    def predict(self, forecasts: ArrayLike) -> float | Floats:
        """Return the weighted mean of one forecast an expert: shape (n,), or (n, ...) for arrays."""
        values = as_finite("forecasts", forecasts)
        if values.shape[:1] != (self.n_experts,):
            raise InputError(
                f"forecasts must have length {self.n_experts}, one an expert, not shape {values.shape}"
            )
        combined = np.tensordot(self.weights, values, axes=1)
        return combined if combined.ndim else float(combined)

    def update(self, losses: ArrayLike) -> None:
        """Learn from one loss an expert. With a fixed learning rate, a loss may be +inf."""
        values = as_floats("losses", losses)
        if values.shape != (self.n_experts,):
            raise InputError(f"losses must have shape ({self.n_experts},), one an expert, not {values.shape}")
        self._learn(values)

    def update_many(self, losses: ArrayLike) -> Floats:
        """Learn from a row of losses for each trial, and return the weights that each trial began with."""
        values = as_floats("losses", losses)
        if values.shape[1:] != (self.n_experts,):
            raise InputError(f"losses must have shape (trials, {self.n_experts}), not {values.shape}")
        return np.exp(self._learn(values))

    def _learn(self, losses: Floats) -> Floats:
        usable = np.abs(losses) <= MAX_TUNED_LOSS if self._tuned else losses > -math.inf
        if not usable.all():
            place = np.argwhere(~usable)[0].tolist()
            rule = (
                f"within ±{MAX_TUNED_LOSS} when learning_rate is 'auto'" if self._tuned else "finite or +inf"
            )
            raise InputError(f"losses must be {rule}, but losses{place} is {losses[tuple(place)]}")
        learned = self._mixer.learn(np.atleast_2d(losses), self._temperature, is_tuned=self._tuned)
        self._temperature = learned.temperature
        return learned.log_weights
