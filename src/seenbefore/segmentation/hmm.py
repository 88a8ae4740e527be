"""A hidden Markov model of one scale's blocks, with one cost for every change of regime."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import compiled, inlined

Labels: TypeAlias = NDArray[np.uint8]

# As in the filter, one block proves at most this many nats, so a spike makes no visit.
MOST_EVIDENCE = 6.0
_FARTHEST = 25.0  # A squared distance. Beyond it one summary says no more.
_BLOCKS_IN_CACHE = 200
_POOLED_BLOCKS = 10.0  # A regime's variance counts this many blocks of the pooled one.


class Sums(NamedTuple):
    """By regime and summary, of the blocks that have that summary."""

    counts: Floats
    values: Floats
    squares: Floats


class Gaussians(NamedTuple):
    """By summary and regime. Summaries are independent, and each counts by its weight."""

    weights: Floats
    means: Floats
    precisions: Floats
    log_variances: Floats


@compiled
def sums_of(values: Floats, labels: Labels, regimes: int) -> Sums:
    shape = regimes, values.shape[1]
    found = Sums(np.zeros(shape), np.zeros(shape), np.zeros(shape))
    for block in range(len(values)):
        own, regime = values[block], labels[block]
        counts, totals, squares = found.counts[regime], found.values[regime], found.squares[regime]
        for summary in range(len(own)):
            value = own[summary] if own[summary] == own[summary] else 0.0
            counts[summary] += own[summary] == own[summary]
            totals[summary] += value
            squares[summary] += value * value
    return found


@inlined
def mean_and_scatter(sums: Sums, regime: int, summary: int, floor: float) -> tuple[float, float]:
    count, total = sums.counts[regime, summary], sums.values[regime, summary]
    mean = total / max(count, 1.0)
    return mean, sums.squares[regime, summary] - mean * total + floor * count


@inlined
def pooled_variance(sums: Sums, summary: int, floor: float) -> float:
    count = scatter = 0.0
    for regime in range(len(sums.counts)):
        count += sums.counts[regime, summary]
        scatter += mean_and_scatter(sums, regime, summary, floor)[1]
    return scatter / count


@compiled
def gaussians(sums: Sums, weights: Floats, floors: Floats) -> Gaussians:
    shape = len(weights), len(sums.counts)
    found = Gaussians(weights, np.empty(shape), np.empty(shape), np.empty(shape))
    for summary in range(shape[0]):
        pooled = pooled_variance(sums, summary, floors[summary])
        for regime in range(shape[1]):
            found.means[summary, regime], scatter = mean_and_scatter(sums, regime, summary, floors[summary])
            variance = (scatter + _POOLED_BLOCKS * pooled) / (sums.counts[regime, summary] + _POOLED_BLOCKS)
            found.precisions[summary, regime] = 1 / variance
            found.log_variances[summary, regime] = math.log(variance)
    return found


@compiled
def squared_steps_and_errors(values: Floats, labels: Labels, means: Floats) -> tuple[Floats, Floats]:
    """For each summary, the sums of squares of its residuals' steps, and of the residuals."""
    steps, errors, last = np.zeros(values.shape[1]), np.zeros(values.shape[1]), np.zeros(values.shape[1])
    for block in range(len(values)):
        own, mean = values[block], means[labels[block]]
        for summary in range(len(own)):
            is_there = own[summary] == own[summary]
            error = own[summary] - mean[summary] if is_there else last[summary]
            steps[summary] += (error - last[summary]) ** 2 if block else 0.0
            errors[summary] += error * error if is_there else 0.0
            last[summary] = error
    return steps, errors


@compiled
def evidence(values: Floats, gaussians: Gaussians) -> Floats:
    """By regime and block, the log-likelihood less that of the best regime. Inner loops are over blocks."""
    weights, means, precisions, log_variances = gaussians
    found, column = np.zeros((means.shape[1], len(values))), np.empty(len(values))
    for summary in range(values.shape[1]):
        for block in range(len(values)):
            column[block] = values[block, summary]
        for regime in range(len(found)):
            mean, precision = means[summary, regime], precisions[summary, regime]
            half, log_variance, own = 0.5 * weights[summary], log_variances[summary, regime], found[regime]
            for block in range(len(own)):
                square = (column[block] - mean) ** 2 * precision
                loss = (square if square < _FARTHEST else _FARTHEST) + log_variance
                own[block] -= half * loss if square == square else 0.0
    best = found[0].copy()
    for regime in range(len(found)):
        for block in range(len(best)):
            best[block] = max(best[block], found[regime, block])
    for regime in range(len(found)):
        for block in range(len(best)):
            found[regime, block] = max(found[regime, block] - best[block], -MOST_EVIDENCE)
    return found


@compiled
def viterbi(values: Floats, gaussians: Gaussians, cost: float) -> Labels:
    """The likeliest path. One that changes always comes from the leader, so a block needs a bit a regime."""
    scores, leader, lead = np.zeros(gaussians.means.shape[1]), 0, 0.0
    leaders, entered = np.empty(len(values), np.uint8), np.empty(len(values), np.int64)
    for first in range(0, len(values), _BLOCKS_IN_CACHE):
        found = evidence(values[first : first + _BLOCKS_IN_CACHE], gaussians)
        for block in range(found.shape[1]):
            leaders[first + block], after_change, bits, lead = leader, lead - cost, 0, -math.inf
            for regime in range(len(scores)):
                bits |= (scores[regime] < after_change) << regime
                score = scores[regime] = max(scores[regime], after_change) + found[regime, block]
                leader, lead = (regime, score) if score > lead else (leader, lead)
            entered[first + block] = bits
    path = np.empty(len(values), np.uint8)
    for block in range(len(values) - 1, -1, -1):
        path[block] = leader
        leader = leaders[block] if entered[block] >> leader & 1 else leader
    return path


@inlined
def _carry(weights: Floats, odds: float) -> None:
    """Over one step, in which each change has these odds against staying."""
    total = 0.0
    for regime in range(len(weights)):
        total += weights[regime]
    for regime in range(len(weights)):
        weights[regime] = odds + (1 - odds) * weights[regime] / total


@compiled
def forward_backward(likelihoods: Floats, cost: float) -> Floats:
    """Each block's probability of each regime, given all the blocks."""
    found, regimes = likelihoods.copy(), likelihoods.shape[1]
    before, after, odds = np.ones(regimes), np.ones(regimes), math.exp(-cost)
    for block in range(len(found)):
        mirror = len(found) - 1 - block
        for regime in range(regimes):
            found[block, regime] *= before[regime]
            found[mirror, regime] *= after[regime]
            before[regime] *= likelihoods[block, regime]
            after[regime] *= likelihoods[mirror, regime]
        _carry(before, odds)
        _carry(after, odds)
    found /= found.sum(axis=1).reshape(-1, 1)
    return found
