"""Streams with seasons and inputs, and a way to score their forecasts."""

import numpy as np
from scipy.signal import lfilter

LEVELS = [0.1, 0.5, 0.9]
MONDAY = np.datetime64("2024-01-01T00:00:00")


def clock(rows, step=3600):
    return MONDAY + np.arange(rows) * np.timedelta64(step, "s")


def course(times):
    """Busy by day, and less so at weekends."""
    days = (times - MONDAY) / np.timedelta64(1, "D")
    return 50 + np.where(days % 7 < 5, 30, 10) * np.sin(np.pi * days) ** 4


def office(seed, days, step=3600):
    times = clock(days * 86_400 // step, step)
    return course(times) + np.random.default_rng(seed).normal(size=len(times)), times


def unseasonal(seed, rows, persistence):
    return lfilter([1], [1, -persistence], np.random.default_rng(seed).normal(size=rows))


def heated(seed, rows=4000, lag=0):
    """Heat that follows a stepping load, with unit noise."""
    generator = np.random.default_rng(seed)
    load = generator.integers(0, 4, rows // 80).repeat(80).astype(float)
    felt = load[0] + lfilter([1 / (1 + lag)], [1, -lag / (1 + lag)], load - load[0])
    return np.column_stack([40 + 12 * felt + generator.normal(size=rows), load])


def band(tracker, steps, channel="x0", **how):
    """The low, middle and high forecasts."""
    frame = tracker.forecast_many(steps, LEVELS, **how)
    return np.array([frame[f"{channel}_q{level}"] for level in LEVELS])
