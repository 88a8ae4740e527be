"""Seeded streams with times."""

import numpy as np
from streams import noise

START = np.datetime64("2024-03-01T00:00:00")


def every(seconds, rows, start=START):
    return start + seconds * np.arange(rows)


def fridge(seed=0, cycles=24):
    """Whole watts every 10 seconds: off for about 45 minutes, then on and falling for about 15."""
    generator, parts = np.random.default_rng(seed), []
    for off, on in 6 * (np.array([45, 15]) + generator.integers(-2, 3, (cycles, 2))):
        parts += [
            np.zeros(off),
            np.round(128 + 30 * np.exp(-np.arange(on) / 25) + generator.normal(0, 0.7, on)),
        ]
    watts = np.concatenate(parts)
    return watts, every(10, len(watts))


def on_change(values, times, deadband=3):
    kept = [0]
    for row in range(len(values)):
        if abs(values[row] - values[kept[-1]]) >= deadband:
            kept.append(row)
    return values[kept], times[kept]


def duty(tracker):
    return sum(regime.share for regime in tracker.regimes if regime.mean[0] > 20)


def of_kind(events, kind):
    return [event for event in events if event.kind == kind]


def awkward(seed):
    """Jitter, repeated and missing stamps, late rows, outages, empty rows, and a stretch given twice."""
    generator = np.random.default_rng(seed)
    if seed % 3 == 0:
        values, times = on_change(*fridge(seed, 100))
    else:
        values = np.repeat(9.0 * generator.integers(0, 3, 20), 60) + noise(1200, seed=seed)
        times = START + generator.choice([0, 9, 10, 11, 30], 1200, p=[0.05, 0.3, 0.3, 0.3, 0.05]).cumsum()
    for row in generator.integers(150, len(values), 3):
        times[row:] += 10**6
    for row in generator.integers(50, len(values) - 5, 6):
        times[[row, row + 2]] = times[[row + 2, row]]
    empty = generator.integers(100, len(values))
    values[empty : empty + 70] = np.nan
    times[generator.integers(1, len(values), 4)] = np.datetime64("NaT", "s")
    back = generator.integers(300, 700)
    rows = np.r_[: back + generator.integers(1, 200), back : len(values)]
    return values[rows], times[rows]


EPOCH, YEAR_2099 = np.datetime64("1970-01-01T00:00:00"), np.datetime64("2099-01-01T00:00:00")
FAULTS = ("reset", "step back", "set back", "wild", "year ahead", "boot", "late", "outage")


def spoil(times, fault, row):
    """In place. The times stay on their grid of minutes."""
    if fault == "reset":
        times[row:] -= times[row] - EPOCH
    elif fault in ("step back", "set back", "outage"):
        times[row:] += 60 * {"step back": -6, "set back": -120, "outage": 5000}[fault]
    elif fault in ("wild", "year ahead"):
        times[row] = YEAR_2099 if fault == "wild" else times[row] + 365 * 86_400
    elif fault == "boot":
        times[row : row + 5] = every(60, 5, EPOCH)
    else:
        times[[row, row + 3]] = times[[row + 3, row]]
    return times
