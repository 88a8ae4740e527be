"""The mixing schemes. With u_t the posterior after trial t, and u_0 the prior, the next weights are

    w_{t+1} = (1 - switch_rate) u_t + switch_rate * sum_{q<t} share_t(q) u_q

A scheme is a choice of the shares, which sum to 1. Every weight is kept as its logarithm, so that
an expert can fall behind by any loss and still come back.
"""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from seenbefore.base.checks import Floats, check_choice, is_number
from seenbefore.base.compiling import compiled
from seenbefore.base.errors import InputError

Mixing = Literal["static", "start", "uniform", "decaying", "geometric"]


@compiled
def normalise(log_weights: Floats) -> tuple[Floats, float]:
    """Return log weights that sum to 1, and the log of what they summed to."""
    largest = -math.inf
    for log_weight in log_weights:
        largest = max(largest, log_weight)
    total = 0.0
    for log_weight in log_weights:
        if log_weight - largest > -60.0:  # Smaller terms cannot change the sum, and underflow is slow.
            total += math.exp(log_weight - largest)
    log_total = math.log(total)
    normalised = np.empty_like(log_weights)
    for index in range(len(log_weights)):
        # Two subtractions, because a huge `largest` would swallow `log_total`.
        normalised[index] = (log_weights[index] - largest) - log_total
    return normalised, largest + log_total


def _log(probability: float) -> float:
    return math.log(probability) if probability > 0 else -math.inf


@dataclass(frozen=True)
class Scheme:
    """How much of the next weights each past posterior gets."""

    mixing: Mixing
    switch_rate: float
    decay: float = 1.0
    wake_rate: float = 0.01

    def __post_init__(self) -> None:
        check_choice("mixing", self.mixing, get_args(Mixing))
        for name, rate in [("switch_rate", self.switch_rate), ("wake_rate", self.wake_rate)]:
            if not (is_number(rate) and 0 <= rate <= 1):
                raise InputError(f"{name} must be a number from 0 to 1, not {rate!r}")
        if not (is_number(self.decay) and self.decay >= 0):
            raise InputError(f"decay must be a number, 0 or more, not {self.decay!r}")

    def __str__(self) -> str:
        """The options that have an effect, as they are written in a call."""
        names = ["switch_rate"] if self.mixing != "static" else []
        names += {"decaying": ["decay"], "geometric": ["wake_rate"]}.get(self.mixing, [])
        return ", ".join([f"mixing={self.mixing!r}", *(f"{name}={getattr(self, name)}" for name in names)])

    @property
    def alpha(self) -> float:
        """The switch rate in force."""
        return 0.0 if self.mixing == "static" else float(self.switch_rate)

    @property
    def recalls(self) -> Literal["nothing", "prior", "everything"]:
        """Which past posteriors can ever have weight again."""
        if self.alpha == 0:
            return "nothing"
        if self.mixing == "start" or (self.mixing == "geometric" and self.wake_rate == 0):
            return "prior"
        return "everything"

    def log_shares(self, trial: int, births: NDArray[np.int64]) -> Floats:
        """Return ln share_trial(q) for each q in `births`, all of them below `trial`."""
        if self.recalls != "everything":
            return np.where(births == 0, 0.0, -math.inf)
        if self.mixing == "uniform":
            return np.full(len(births), -math.log(trial))
        if self.mixing == "decaying":
            by_age, _ = normalise(-self.decay * np.log(np.arange(1.0, trial + 1)))
            return by_age[trial - 1 - births]
        wake_rate = float(self.wake_rate)
        waits = trial - 1 - births
        log_survival: Floats = np.where(waits > 0, np.maximum(waits, 1) * _log(1 - wake_rate), 0.0)
        return log_survival + np.where(births == 0, 0.0, _log(wake_rate))

    def log_coefficients(self, trial: int, births: NDArray[np.int64]) -> Floats:
        """Return the log weight of u_q in w_{trial+1}, for each q in the ascending `births`."""
        coefficients = np.zeros(len(births))
        if trial > 0:
            n_past = births.searchsorted(trial)
            coefficients[:n_past] = _log(self.alpha) + self.log_shares(trial, births[:n_past])
            coefficients[n_past:] = _log(1 - self.alpha)
        return coefficients


def _blend(log_old: Floats, log_new: Floats, rate: float) -> Floats:
    """Return ln((1 - rate) old + rate new)."""
    if rate == 0:
        return log_old
    blended: Floats = np.logaddexp(_log(1 - rate) + log_old, _log(rate) + log_new)
    return blended


class Mixer:
    """The weights of finitely many experts, and what a scheme needs of their past."""

    def __init__(self, scheme: Scheme, log_prior: Floats) -> None:
        self.scheme = scheme
        self.log_weights = log_prior
        self.trials = 0
        # Decaying shares change their ratios at each trial, so that scheme keeps every posterior.
        # Under the others, old shares only shrink together, and their running average is enough.
        self._keeps_each = scheme.mixing == "decaying" and scheme.recalls == "everything"
        self._past = [log_prior]

    def mix(self, log_posterior: Floats) -> None:
        """Take this trial's posterior, and set the weights for the next trial."""
        trial = self.trials + 1
        if self._keeps_each:
            log_shares = self.scheme.log_shares(trial, np.arange(trial))
            log_average = np.logaddexp.reduce(np.array(self._past) + log_shares[:, None])
            self._past.append(log_posterior)
        else:
            [log_average] = self._past
            [log_newest_share] = self.scheme.log_shares(trial + 1, np.array([trial]))
            self._past = [_blend(log_average, log_posterior, math.exp(log_newest_share))]
        self.log_weights = _blend(log_posterior, log_average, self.scheme.alpha)
        self.trials = trial


def loss_update(log_weights: Floats, losses: Floats, temperature: float = 1.0) -> tuple[Floats, float]:
    """Return the log posterior, proportional to w exp(-loss / temperature), and the mix loss.

    The mix loss is -temperature ln sum(w exp(-loss / temperature)): under log loss, the mixture's own
    loss. Some expert that has weight must have a finite loss.
    """
    losses = np.where(log_weights > -math.inf, losses, math.inf)
    with np.errstate(over="ignore"):
        # Losses count from the new leader's. Taken whole, huge ones would round the old weights away.
        leader = np.argmax(log_weights - (losses - losses.min()) / temperature)
        log_posterior, log_total = normalise(log_weights - (losses - losses[leader]) / temperature)
    return log_posterior, float(losses[leader]) - temperature * log_total
