"""What blocks would say of regimes that are known by their rows' moments alone, as those of format 1 are.

Each regime is taken for a Gaussian autoregression of order one, and the stream for jumps between them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.kernel.labels.summaries import CONCORDANCE, LEVEL, PERSISTENCE, ROUGHNESS
from seenbefore.state.durable import Learned
from seenbefore.state.memory.scales import Scale

# An estimate counts for no more blocks than this, so that real ones can correct it.
_MOST_BLOCKS = 200
_MOST_PERSISTENCE = 0.999
# Two regimes can be told apart when a block puts this squared distance between them.
_APART = 2.0
# A scale is tried if a usual visit to each regime fills this many of its blocks, up to this size.
_BLOCKS_A_VISIT, _LARGEST_SIZE = 6, 64
_MOST_COMPARED = 20  # The regimes with the most rows.
_LEAST_USE = 0.1  # A posterior speaks for a regime if it has explained this part as many rows.
_TINY = 1e-300


def _pooled(learned: Learned, values: Floats) -> Floats:
    """The mean over the regimes, by their rows."""
    rows = learned["regimes.rows"] + 1.0
    return np.asarray((rows / rows.sum()) @ values)


def _nearest_posteriors(learned: Learned) -> list[int]:
    """For each regime, the well-used posterior whose rows are most like its own."""
    use, rows = learned["posteriors.use"], learned["regimes.rows"]
    means, variances = learned["posteriors.means"], learned["posteriors.lag_variances"][..., -1]
    correlations, nearest = learned["posteriors.correlations"], []
    for regime, mean in enumerate(learned["regimes.means"]):
        both = variances + learned["regimes.variances"][regime] + learned["channels.rounding"]
        # Bhattacharyya's distance for each channel alone.
        distances = ((mean - means) ** 2 / both + 2 * np.log(both) - np.log(variances)).sum(axis=1)
        if correlations.size and learned["regimes.correlations"].size:
            distances += ((correlations - learned["regimes.correlations"][regime]) ** 2).sum(axis=1)
        is_used = use >= min(_LEAST_USE * rows[regime], use.max())
        nearest.append(int(np.where(is_used, distances, np.inf).argmin()))
    return nearest


class _Steps(NamedTuple):
    """How each regime moves from row to row."""

    noise: Floats  # Half of each channel's squared step.
    persistence: Floats  # Each channel's correlation with its last value.
    correlations: Floats


def _steps(learned: Learned) -> _Steps:
    """A posterior knows best: a regime's moments hold the rows before each change was confirmed."""
    variances, correlations = learned["regimes.variances"], learned["regimes.correlations"]
    if learned["posteriors.use"].any():
        nearest, lags = _nearest_posteriors(learned), learned["density.recent"].shape[-1]
        variances, correlations = (
            learned["posteriors.variances"][nearest],
            learned["posteriors.correlations"][nearest],
        )
        if lags:
            persistence = learned["posteriors.lag_correlations"][nearest, :, -lags].clip(0, _MOST_PERSISTENCE)
            return _Steps(variances / (1 + persistence), persistence, correlations)
    persistence = np.broadcast_to(_persistence(learned, variances), variances.shape)
    return _Steps(variances * (1 - persistence), persistence, correlations)


def _persistence(learned: Learned, variances: Floats) -> Floats:
    """What lets regimes with these variances take steps as small as the stream's."""
    found = 1 - learned["channels.noise"] / (_pooled(learned, variances) + _TINY)
    return np.asarray(found.clip(0, _MOST_PERSISTENCE))


def _block_moments(persistence: Floats, size: int) -> tuple[Floats, Floats]:
    """The variance of a block's mean, and half its squared step, for rows with a variance of one."""
    rest, faded = size * (1 - persistence), 1 - persistence**size
    variance = (1 + persistence) / rest - 2 * persistence * faded / rest**2
    return variance, np.maximum(variance - persistence * (faded / rest) ** 2, 0)


def _mean_sign(correlation: Floats) -> Floats:
    """That of the product of two Gaussians."""
    return np.asarray(2 / np.pi * np.arcsin(correlation))


def _means(learned: Learned, scale: Scale, steps: _Steps) -> Floats:
    """Each regime's mean of each summary, or NaN. Rises and bends average zero."""
    kinds, channels, reaches = np.array([(*one[:2], one.reach) for one in scale.summaries]).T
    noise, persistence = steps.noise[:, channels], steps.persistence[:, channels]
    memory = persistence**reaches
    bend = np.sqrt(4 / np.pi * noise * (3 - memory) * (1 - memory) / (1 - persistence))
    by_kind = {
        LEVEL: learned["regimes.means"][:, channels],
        ROUGHNESS: np.log(np.where(bend > 0, bend, np.nan)),
        PERSISTENCE: _mean_sign((memory - 1) / 2),
    }
    means = np.select([kinds == kind for kind in by_kind], list(by_kind.values()))
    pairs, correlations = kinds == CONCORDANCE, steps.correlations
    places = (channels * (channels + 1) // 2 - reaches)[pairs]
    means[:, pairs] = _mean_sign(correlations[:, places]) if correlations.size else np.nan
    return np.where(learned["regimes.counts"][:, channels] > 0, means, np.nan)


def summaries(learned: Learned, scale: Scale) -> Learned:
    """The durable tier's arrays of summaries and levels, as a tracker at this scale might have them."""
    row_steps, rows = _steps(learned), learned["regimes.rows"]
    # Changes of regime raise both estimates.
    persistence = np.minimum(
        _persistence(learned, learned["regimes.variances"]), _pooled(learned, row_steps.persistence)
    )
    means, width = _means(learned, scale, row_steps), len(persistence)
    is_known = ~np.isnan(means)
    means = np.where(is_known, means, 0)
    shares = np.maximum(_pooled(learned, is_known), _TINY)
    centres = _pooled(learned, means) / shares
    between = _pooled(learned, is_known * (means - centres) ** 2) / shares

    narrowing, stepping = _block_moments(persistence, scale.size)
    row_variances = _pooled(learned, learned["regimes.variances"])
    # A shape feature is a mean of signs, or the logarithm of a mean size, which vary about as much.
    within, noise = np.full((2, len(centres)), 1 / scale.size)
    within[:width], noise[:width] = row_variances * narrowing, row_variances * stepping
    spreads, steps = within + between, np.sqrt(4 / np.pi * noise)
    return {
        "regimes.summaries": means,
        "regimes.has_summaries": is_known,
        "regimes.level_variances": learned["regimes.variances"] * narrowing,
        "regimes.blocks": np.minimum(rows / scale.size, _MOST_BLOCKS),
        "summaries.count": is_known.any(axis=0) * np.clip(rows.sum() // scale.size, 2, _MOST_BLOCKS),
        "summaries.mean": centres,
        "summaries.variance": spreads,
        "summaries.step": steps,
        "levels.double_step": steps[:width],
        "levels.squared_step": (2 * noise + spreads / 10)[:width],
        "levels.jump": 4 * spreads[:width],
        "levels.within": within[:width],
    }


def _pairs_apart(learned: Learned, scale: Scale) -> int:
    """How many pairs of regimes this scale can tell apart."""
    chosen = learned["regimes.rows"].argsort(kind="stable")[-_MOST_COMPARED:]
    found = summaries(learned, scale)
    means = np.where(found["regimes.has_summaries"], found["regimes.summaries"], np.nan)[chosen]
    levels = found["regimes.level_variances"][chosen] + _TINY
    variances = np.full(means.shape, 1 / scale.size)
    variances[:, : levels.shape[1]] = levels
    gaps = 2 * (means - means[:, None]) ** 2 / (variances + variances[:, None])
    contrasts = 0.5 * (np.log(levels) - np.log(levels[:, None])) ** 2
    # The widest gap, as the many slight ones of a wide stream are only the estimates' errors.
    return int((np.fmax(np.fmax.reduce(gaps, axis=-1), contrasts.max(axis=-1)) > _APART).sum())


def best_size(learned: Learned, scales: Sequence[Scale]) -> int:
    """The finest that tells as many of the regimes apart as any does."""
    shortest = (learned["regimes.rows"] / np.maximum(learned["regimes.visits"], 1)).min()
    largest = np.clip(shortest / _BLOCKS_A_VISIT, 1, _LARGEST_SIZE)
    tried = [scale for scale in scales if 1 <= scale.size <= largest]
    return max(tried, key=lambda scale: _pairs_apart(learned, scale)).size if len(tried) > 1 else 1
