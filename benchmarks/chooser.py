"""The choice of scale as a Markov chain, so that it can be fitted by gradients.

At each moment a scale is drawn by the softmax of the scores, with the kernel's margin added to that of the
one shown. So a wrong choice costs for as long as it lasts.
"""

import numba
import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from seenbefore.kernel.labels.choice import MARGIN

OBJECTIONS, DECAY, ITERATIONS = 8, 2e-5, 150
# The fit begins by imitating the best choice at each moment, which has fewer local optima.
IMITATIONS = (0.3, 0.01)
CLOSED = np.float32(-60)


@numba.njit
def expected_gain(odds, bonus, gains, slopes):
    """For one stream, by moment and scale. Fills `slopes` with the gradient by the scores."""
    moments, scales = odds.shape
    shown, totals = np.zeros((moments + 1, scales)), np.empty((moments, scales))
    shown[0, 0] = 1
    for now in range(moments):
        totals[now] = odds[now].sum() + bonus[now]
        leaving = shown[now] / totals[now]
        shown[now + 1] = odds[now] * leaving.sum() + bonus[now] * leaving
    later = np.zeros(scales)
    for now in range(moments - 1, -1, -1):
        chosen = gains[now] + later
        later = ((odds[now] * chosen).sum() + bonus[now] * chosen) / totals[now]
        leaving = shown[now] * later / totals[now]
        slopes[now] = shown[now + 1] * chosen - odds[now] * leaving.sum() - bonus[now] * leaving
    return later[0]


@numba.njit
def total_gain(odds, bonus, gains, edges):
    slopes, total = np.empty_like(odds), 0.0
    for stream in range(len(edges) - 1):
        own = slice(edges[stream], edges[stream + 1])
        total += expected_gain(odds[own], bonus[own], gains[own], slopes[own])
    return total, slopes


def fit(examples, seed=0):
    """A row of weights for the merit and for each objection. An example is one stream's moments."""
    values, is_open, worth, weights = (np.concatenate(field) for field in zip(*examples, strict=True))
    edges = np.cumsum([0, *(len(signs) for signs, *_ in examples)])
    scored = is_open & (np.arange(is_open.shape[1]) > 0)
    centre, spread = values[scored].mean(axis=0), values[scored].std(axis=0) + 1e-9
    inputs = np.c_[(values[scored] - centre) / spread, np.ones(scored.sum(), np.float32)]
    weights, closed = (weights[:, None] / weights.sum()).astype(np.float32), CLOSED * ~is_open
    best, places = weights * softmax(20 * worth + closed, axis=1), np.flatnonzero(scored)

    def loss(flat, imitation):
        strengths = inputs @ flat.reshape(1 + OBJECTIONS, -1).T.astype(np.float32)
        slopes, scores = np.clip((strengths + 1) / 2, 0, 1), closed.copy()
        objections = np.where(strengths > 1, strengths, slopes**2)[:, 1:].sum(axis=1)
        scores.ravel()[places], slopes[:, 0] = strengths[:, 0] - objections, -1
        logs = log_softmax(scores, axis=1).clip(CLOSED)
        odds = np.exp(logs)
        gain, pulls = total_gain(odds, odds * scored * np.float32(np.expm1(MARGIN)), weights * worth, edges)
        gain += imitation * (best * logs).sum(dtype=float)
        pulls += imitation * (best - weights * odds)
        gradient = (slopes * pulls.ravel()[places, None]).T @ inputs
        return DECAY * flat @ flat - gain, 2 * DECAY * flat + gradient.ravel()

    flat = np.random.default_rng(seed).normal(0, 0.1, (1 + OBJECTIONS) * inputs.shape[1])
    for imitation in IMITATIONS:
        flat = minimize(loss, flat, (imitation,), "L-BFGS-B", jac=True, options={"maxiter": ITERATIONS}).x
    terms = flat.reshape(1 + OBJECTIONS, -1)
    slopes = terms[:, :-1] / spread
    return np.c_[slopes, terms[:, -1] - slopes @ centre].round(2)
