"""Seeded streams for the tests."""

import numpy as np
from scipy.signal import lfilter


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def autoregressive(rows, coefficient=0.9, seed=0):
    return lfilter([1], [1, -coefficient], noise(rows, seed=seed))


def interrupted(width=1, seed=0):
    """A baseline interrupted five times, by 5 standard deviations for 60 rows, and where it changes."""
    pattern = np.r_[np.tile(np.r_[np.zeros(300), np.ones(60)], 5), np.zeros(300)]
    return 5 * pattern[:, None] + noise(len(pattern), width, seed=seed), np.flatnonzero(np.diff(pattern)) + 1


def visiting(levels, length=100, width=1, seed=0):
    return np.repeat(np.array(levels, float), length)[:, None] + noise(len(levels) * length, width, seed=seed)


def rhythms(periods, length, seed=0):
    """Visits to sine waves, which have the same mean and spread."""
    phases = np.cumsum(2 * np.pi / np.repeat(periods, length))
    return np.sin(phases) + 0.1 * noise(len(phases), seed=seed)


def changes(run):
    return [event for event in run.events if event.is_change]


def live(run):
    return np.c_[run.log_density, run.regime, run.probability, run.anomaly]


def rate(holds, seeds=20):
    """The share of seeds for which a claim holds."""
    return np.mean([bool(holds(seed)) for seed in range(seeds)])


DAY_ROWS = 288


def traffic(seed, days=35):
    """Requests in each five minutes from a Monday on, with fewer at night and at weekends."""
    rows = np.arange(days * DAY_ROWS)
    usual = (600 + 400 * np.sin(2 * np.pi * (rows / DAY_ROWS - 0.35))) * np.where(
        rows // DAY_ROWS % 7 > 4, 0.7, 1
    )
    times = np.datetime64("2025-03-03T00:00") + rows * np.timedelta64(5, "m")
    return usual * (1 + 0.04 * noise(len(rows), seed=seed)), times
