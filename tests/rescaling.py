"""A stream that makes the tracker move to another scale."""

import numpy as np

import seenbefore as sb


def rescaling(seed):
    """Steps that single rows show, and then two rhythms that only blocks do."""
    rng = np.random.default_rng(seed)
    periods = np.repeat(np.tile([40, 16], 4), rng.integers(700, 1100, 8))
    values = np.r_[np.repeat([0, 1.5, 0, 1.5, 0], 40), np.sin(np.cumsum(2 * np.pi / periods))]
    return values + 0.1 * rng.normal(size=len(values))


def rescaled(count, **options):
    """So many streams in which the tracker leaves a scale that had shown a change."""
    found = []
    for seed in range(10 * count):
        kinds = [event.kind for event in sb.Tracker(**options).update_many(rescaling(seed)).events]
        if "new" in kinds and "rescale" in kinds[kinds.index("new") :]:
            found.append(rescaling(seed))
        if len(found) == count:
            return found
    raise AssertionError("these streams no longer make the tracker move")
