"""The mixing schemes. With u_t the posterior after trial t, and u_0 the prior, the next weights are

    w_{t+1} = (1 - switch_rate) u_t + switch_rate * sum_{q<t} share_t(q) u_q

A scheme is a choice of the shares, which sum to 1. Every weight is kept as its logarithm, so that
an expert can fall behind by any loss and still come back.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats, check_choice, is_number
from seenbefore._utils.errors import InputError
from seenbefore.mpp.trials import Course, normalise, run

Mixing = Literal["static", "start", "uniform", "decaying", "geometric"]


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

    def log_by_age(self, oldest: int) -> Floats:
        """The shares under decaying past, in any scale, from the newest back."""
        return np.asarray(-self.decay * np.log(np.arange(1.0, oldest + 1)))

    def log_shares(self, trial: int | NDArray[np.int64], births: NDArray[np.int64]) -> Floats:
        """Return ln share_trial(q) for each q in `births`, all of them below `trial`.

        Except under decaying past, each may have a trial of its own.
        """
        if self.recalls != "everything":
            return np.where(births == 0, 0.0, -math.inf)
        if self.mixing == "uniform":
            return np.full(len(births), -np.log(trial))
        if self.mixing == "decaying":
            by_age, _ = normalise(self.log_by_age(int(trial)))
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


class Learned(NamedTuple):
    log_weights: Floats
    """Those that each trial began with."""
    mix_losses: Floats
    temperature: float


class Mixer:
    """The weights of finitely many experts, and what a scheme needs of their past."""

    def __init__(self, scheme: Scheme, log_prior: Floats) -> None:
        self.scheme = scheme
        self.log_weights = log_prior
        self.trials = 0
        # Decaying shares change their ratios at each trial, so that scheme keeps every posterior.
        # Under the others, old shares only shrink together, and their running average is enough.
        self._keeps_each = scheme.mixing == "decaying" and scheme.recalls == "everything"
        self._past = log_prior[None]

    def learn(self, losses: Floats, temperature: float = 1.0, *, is_tuned: bool = False) -> Learned:
        """Take a row of losses for each trial. Nothing changes if one of them leaves no posterior."""
        past, log_by_age, newest_shares = np.array(self._past), np.empty(0), np.empty(0)
        if self._keeps_each:
            past = np.concatenate([past, np.empty(losses.shape)])
            log_by_age = self.scheme.log_by_age(len(past))
        else:
            births = np.arange(self.trials + 1, self.trials + 1 + len(losses))
            newest_shares = np.exp(self.scheme.log_shares(births + 1, births))
        course = Course(self.log_weights.copy(), past, log_by_age, newest_shares, self.scheme.alpha, is_tuned)
        history, mix_losses = np.empty(losses.shape), np.empty(len(losses))
        temperature = run(course, losses, temperature, history, mix_losses)
        if np.isnan(mix_losses).any():
            where = f" in row {np.isnan(mix_losses).argmax()}" if len(losses) > 1 else ""
            raise InputError(
                f"every expert that has weight has an infinite loss{where}, so no posterior exists"
            )
        self.log_weights, self._past, self.trials = course.log_weights, past, self.trials + len(losses)
        return Learned(history, mix_losses, temperature)
