"""The density filter's fields."""

from typing import Any

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.kernel.density.filter import LONG_HORIZON, PRIOR
from seenbefore.kernel.density.gaussians import PRIOR_DEGREES
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.state import factors
from seenbefore.state.durable import Learned
from seenbefore.state.memory.block import Block, at

BANKS = "density.banks"
POSTERIORS = f"{BANKS}.gaussians"
# With this many degrees of freedom a Student-t is a Gaussian, and still has seven exact digits.
_KNOWN_DEGREES = 1e8
_NOISE = f"{POSTERIORS}.noise"


def start(block: Block) -> None:
    if block.shape.is_known:
        _start_known(block)
    block.fill({f"{POSTERIORS}.degrees": PRIOR_DEGREES, f"{POSTERIORS}.count": LONG_HORIZON}, at(PRIOR))
    block.fill({f"{BANKS}.weight": 1, f"{BANKS}.entries": 1}, at(PRIOR))
    if block.shape.options.switch_rate != "auto":
        block["density.switch_rate"] = block.shape.options.switch_rate


def _start_known(block: Block) -> None:
    root = block.shape.known_root()
    block[f"{POSTERIORS}.degrees"] = _KNOWN_DEGREES
    block[f"{POSTERIORS}.noise.scatter"] = _KNOWN_DEGREES * block.shape.known_variances()
    block[f"{POSTERIORS}.noise.pivot"] = _KNOWN_DEGREES * np.diag(root) ** 2
    if block.shape.pairs:
        block[f"{POSTERIORS}.noise_slopes.value"] = (root / np.diag(root))[factors.below_diagonal(len(root))]


def restart(block: Block) -> None:
    entries = block[f"{BANKS}.entries"]
    block[f"{BANKS}.weight"] = entries / entries.sum()


def of_posteriors(block: Block, field: str, chosen: Any) -> Floats:
    return np.asarray(block[f"{POSTERIORS}.{field}"][chosen])


def by_channel(block: Block, field: str, chosen: Any) -> Floats:
    """A field of the lags or their slopes, as (posterior, channel, lag or slope)."""
    found = of_posteriors(block, field, chosen)
    return found.reshape(*found.shape[:-1], block.width, found.shape[-1] // block.width)


def noise_variances(block: Block, chosen: Any) -> Floats:
    return of_posteriors(block, "noise.scatter", chosen) / of_posteriors(block, "degrees", chosen)[:, None]


def learned(block: Block) -> Learned:
    weights = block[f"{BANKS}.weight"]
    candidates = np.flatnonzero(weights[0] > 0)
    kept = np.concatenate([candidates, PRIOR + 1 + np.arange(int(block["density.stored"]))])
    return {
        **_learned_posteriors(block, at(kept)),
        "density.fresh_entries": block[f"{BANKS}.entries"][at(PRIOR)],
        "posteriors.is_stored": kept > PRIOR,
        "density.recent": by_channel(block, "lags.value", at(weights.argmax())),
    }


def _learned_posteriors(block: Block, chosen: Any) -> Learned:
    found = block.saved(BANKS, chosen) | block.saved(_NOISE, chosen)
    variances = noise_variances(block, chosen)
    unexplained = by_channel(block, "lags.pivot", chosen) / found["posteriors.count"][:, None, None]
    lag_variances, lag_correlations = factors.unfactor(
        np.concatenate([unexplained, variances[..., None]], axis=-1),
        by_channel(block, "lag_slopes.value", chosen),
    )
    _, correlations = factors.unfactor(
        of_posteriors(block, "noise.pivot", chosen), of_posteriors(block, "noise_slopes.value", chosen)
    )
    return found | {
        "posteriors.variances": variances,
        "posteriors.correlations": correlations,
        "posteriors.lag_means": by_channel(block, "lags.mean", chosen),
        "posteriors.lag_variances": lag_variances,
        "posteriors.lag_correlations": lag_correlations,
    }


def rebuild(block: Block, learned: Learned) -> None:
    learned = _with_likeliest_candidates(learned)
    is_stored = learned["posteriors.is_stored"] == 1
    places = at(np.where(is_stored, PRIOR + is_stored.cumsum(), (~is_stored).cumsum() - 1))
    _rebuild_prior(block, learned)
    block.load(BANKS, learned, places)
    block.load(_NOISE, learned, places)
    if not block.shape.is_known:
        _rebuild_noise(block, learned, places)
    _rebuild_lags(block, learned, places)
    block["density.stored"] = is_stored.sum()
    block[f"{BANKS}.weight"][at(PRIOR)] = max(0, 1 - learned["posteriors.probability"].sum())
    block[f"{BANKS}.entries"][at(PRIOR)] = learned["density.fresh_entries"]


def _with_likeliest_candidates(learned: Learned) -> Learned:
    """Another model may have had room for more."""
    candidates = np.flatnonzero(learned["posteriors.is_stored"] == 0)
    surplus = candidates[learned["posteriors.probability"][candidates].argsort()[:-WIDTH]]
    posteriors = [name for name in learned if name.startswith("posteriors.")]
    return learned | {name: np.delete(learned[name], surplus, axis=0) for name in posteriors}


def _rebuild_prior(block: Block, learned: Learned) -> None:
    """Make the prior as wide as the stream, and the empty lanes too, so that they work at its scale."""
    scales = [learned["channels.variance"], learned["channels.noise"], 12 * learned["channels.rounding"]]
    breadths = np.where(learned["channels.rounding"] > 0, np.max(scales, axis=0), 1)
    means, lags = learned["channels.mean"], block.shape.lags
    block[f"{POSTERIORS}.noise.mean"] = means
    block[f"{POSTERIORS}.lags.mean"] = means.repeat(lags)
    block[f"{POSTERIORS}.lags.pivot"] = breadths.repeat(lags)
    scatters = PRIOR_DEGREES * breadths
    noise = {"noise.scatter": scatters, "noise.pivot": scatters, "noise_slopes.value": 0}
    lanes = at(PRIOR) if block.shape.is_known else ...
    block.fill({f"{POSTERIORS}.{field}": value for field, value in noise.items()}, lanes)


def _rebuild_noise(block: Block, learned: Learned, places: Any) -> None:
    scatters = learned["posteriors.variances"] * learned["posteriors.degrees"][:, None]
    noise = {"noise.scatter": scatters, "noise.pivot": scatters}
    if block.shape.pairs:
        pivots, slopes = factors.factor(scatters, learned["posteriors.correlations"])
        noise |= {"noise.pivot": pivots, "noise_slopes.value": slopes}
    block.fill({f"{POSTERIORS}.{field}": value for field, value in noise.items()}, places)


def _rebuild_lags(block: Block, learned: Learned, places: Any) -> None:
    """Lags past this model's order are dropped, and those that it adds explain nothing yet."""
    saved, lags = learned["density.recent"].shape[-1], block.shape.lags
    sources = np.append(np.minimum(np.arange(lags), saved), saved)  # The value itself comes last.
    is_real = np.append(np.arange(lags) < saved, True)
    matrices = factors.symmetric(learned["posteriors.lag_correlations"], saved + 1)
    matrices = matrices[..., sources[:, None], sources] * np.outer(is_real, is_real)
    scatters = learned["posteriors.lag_variances"][..., sources] * learned["posteriors.count"][:, None, None]
    pivots, slopes = factors.factor(scatters, matrices[factors.below_diagonal(lags + 1)])
    means = np.dstack([learned["posteriors.lag_means"], learned["posteriors.means"]])[..., sources[:-1]]
    found = {"lags.mean": means, "lags.pivot": pivots[..., :-1], "lag_slopes.value": slopes}
    for field, values in found.items():
        target = block[f"{POSTERIORS}.{field}"]
        target[places] = values.reshape(len(values), target.shape[-1])
    recent = np.column_stack([learned["density.recent"], learned["channels.latest"]])
    block[f"{POSTERIORS}.lags.value"] = recent[:, sources[:-1]].ravel()


def is_consistent(block: Block) -> bool:
    """The kernel checks no index, so those that it will use are checked here."""
    stored = int(block["density.stored"])
    entries, weights = block[f"{BANKS}.entries"], block[f"{BANKS}.weight"]
    return bool(
        0 <= stored <= block.shape.options.remember
        and entries[at(PRIOR)] > 0.5
        and weights.sum() > 1e-100
        and not (entries + weights).ravel()[PRIOR + 1 + stored :].any()
    )
