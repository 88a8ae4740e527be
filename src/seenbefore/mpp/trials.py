"""Trials over finitely many experts, compiled: the loss update, and then the mixing update."""

import math
import sys
from typing import NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import compiled

_EPSILON, _SMALLEST = sys.float_info.epsilon, sys.float_info.min
_NEGLIGIBLE = -60.0  # A term with a lower logarithm cannot change a sum of 1, and underflow is slow.


class Course(NamedTuple):
    """What a run of trials changes in place, and the rules that it goes by."""

    log_weights: Floats
    past: Floats
    """Under decaying past, each log posterior and room for those to come. Else their running average."""
    log_by_age: Floats
    """Under decaying past the shares, in any scale, from the newest back. Else empty."""
    newest_shares: Floats
    """For each trial, its posterior's share of the running average."""
    switch_rate: float
    is_tuned: bool


@compiled
def normalise(log_weights: Floats) -> tuple[Floats, float]:
    """Return log weights that sum to 1, and the log of what they summed to."""
    largest = -math.inf
    for log_weight in log_weights:
        largest = max(largest, log_weight)
    total = 0.0
    for log_weight in log_weights:
        if log_weight - largest > _NEGLIGIBLE:
            total += math.exp(log_weight - largest)
    log_total = math.log(total)
    normalised = np.empty_like(log_weights)
    for index in range(len(log_weights)):
        # Two subtractions, because a huge `largest` would swallow `log_total`.
        normalised[index] = (log_weights[index] - largest) - log_total
    return normalised, largest + log_total


@compiled
def _loss_update(log_weights: Floats, losses: Floats, temperature: float) -> tuple[Floats, float]:
    """Return the log posterior, proportional to w exp(-loss / temperature), and the mix loss.

    The mix loss is -temperature ln sum(w exp(-loss / temperature)): under log loss, the mixture's own
    loss. It is NaN unless some expert that has weight has a finite loss.
    """
    least, best, origin = math.inf, -math.inf, math.inf
    for expert, loss in enumerate(losses):
        if log_weights[expert] > -math.inf:
            least = min(least, loss)
    # Losses count from the new leader's. Taken whole, huge ones would round the old weights away.
    for expert, loss in enumerate(losses):
        merit = log_weights[expert] - (loss - least) / temperature
        if merit > best:
            best, origin = merit, loss
    weighted = np.empty(len(losses))
    for expert, loss in enumerate(losses):
        log_weight = log_weights[expert]
        weighted[expert] = (
            log_weight - (loss - origin) / temperature if log_weight > -math.inf else log_weight
        )
    log_posterior, log_total = normalise(weighted)
    return log_posterior, origin - temperature * log_total if best > -math.inf else math.nan


@compiled
def _tune(log_weights: Floats, losses: Floats, temperature: float, switch_rate: float) -> float:
    """Return the new temperature, which is 1 / learning rate. If it has risen, soften the weights.

    This is AdaHedge (de Rooij, van Erven, Grünwald and Koolen, 2014): the temperature is the sum of the
    gaps between the weighted loss and the mix loss, over ln n. Here the sum fades at the switch rate,
    so that it spans about one segment, and neither a wild loss nor an old scale sets the rate for good.
    """
    least, most = math.inf, -math.inf
    for loss in losses:
        least, most = min(least, loss), max(most, loss)
    if least == most:
        return temperature
    excess, expected = np.empty(len(losses)), 0.0
    for expert, loss in enumerate(losses):
        excess[expert] = loss - least
        expected += math.exp(log_weights[expert]) * excess[expert]
    # At a temperature of 0, as at the start, weights would fall to exactly 0 and never recover.
    floor = max(_EPSILON * (most - least), _SMALLEST)
    old = max(temperature, floor)
    gap = max(expected - _loss_update(log_weights, excess, old)[1], 0.0)
    new = max((1 - switch_rate) * temperature + gap / math.log(len(losses)), floor)
    for expert in range(len(losses)):  # The loss update will make them sum to 1 again.
        log_weights[expert] *= min(old / new, 1.0)
    return new


@compiled
def _blend(log_old: Floats, log_new: Floats, rate: float, result: Floats) -> None:
    """ln((1 - rate) old + rate new)."""
    log_keep, log_rate = math.log(1 - rate), math.log(rate)
    for expert in range(len(result)):
        old, new = log_keep + log_old[expert], log_rate + log_new[expert]
        gap = -abs(old - new)
        result[expert] = max(old, new) + (math.log(1 + math.exp(gap)) if gap > _NEGLIGIBLE else 0.0)


@compiled
def _decayed(past: Floats, log_by_age: Floats) -> Floats:
    """The logarithm of the posteriors' average."""
    log_average, terms = np.empty(past.shape[1]), np.empty(len(past))
    for expert in range(len(log_average)):
        for birth in range(len(past)):
            terms[birth] = past[birth, expert] + log_by_age[len(past) - 1 - birth]
        log_average[expert] = normalise(terms)[1]
    return normalise(log_average)[0]


@compiled
def run(course: Course, losses: Floats, temperature: float, history: Floats, mix_losses: Floats) -> float:
    """Fill in each trial's opening log weights and its mix loss, and return the last temperature."""
    log_weights, past, log_by_age = course.log_weights, course.past, course.log_by_age
    for trial in range(len(losses)):
        for expert, log_weight in enumerate(log_weights):
            history[trial, expert] = log_weight
        if course.is_tuned:
            temperature = _tune(log_weights, losses[trial], temperature, course.switch_rate)
        log_posterior, mix_losses[trial] = _loss_update(
            log_weights, losses[trial], max(temperature, _SMALLEST)
        )
        if len(log_by_age):
            held = len(past) - len(losses) + trial
            _blend(log_posterior, _decayed(past[:held], log_by_age), course.switch_rate, log_weights)
            for expert, log_weight in enumerate(log_posterior):
                past[held, expert] = log_weight
        else:
            _blend(log_posterior, past[0], course.switch_rate, log_weights)
            _blend(past[0], log_posterior, course.newest_shares[trial], past[0])
    return temperature
