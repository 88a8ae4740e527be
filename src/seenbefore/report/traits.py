"""What sets a regime apart from the others, in words."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.events.descriptions import PERIOD_RATIO, RISING_GAP, ROUGHNESS_RATIO
from seenbefore.regimes import Regime

_MOST_TRAITS = 3
LEAST_DISTANCE = 0.03  # That of two means half a standard deviation apart.
_SLIGHT_DISTANCE = 0.005
# A difference in shape feature that is just notable counts as two means one standard deviation apart.
_NOTABLE_SHAPE_FEATURE = 0.125
_SHAPE_FEATURES = {
    "period": ("cycles faster", "cycles more slowly"),
    "rising": ("rises less often", "rises more often"),
    "roughness": ("is smoother", "is rougher"),
}


class Trait(NamedTuple):
    channels: tuple[int, ...]
    verdict: str
    measure: str
    here: float
    elsewhere: float
    distance: float
    """Bhattacharyya's, between Gaussians that differ in this alone. It puts all traits on one scale."""


def _weighted(values: Sequence[Floats], others: Sequence[Regime]) -> Floats:
    stacked = np.array(values)
    weights = np.array([other.rows for other in others], float).reshape(-1, *[1] * (stacked.ndim - 1))
    average: Floats = np.nansum(stacked * weights, axis=0) / (weights * np.isfinite(stacked)).sum(axis=0)
    return average


def _levels(regime: Regime, others: Sequence[Regime]) -> list[Trait]:
    means = np.array([other.mean for other in others])
    mean = _weighted(list(means), others)
    variance = _weighted([other.spread**2 for other in others], others)
    distances = (regime.mean - mean) ** 2 / (4 * (regime.spread**2 + variance))
    verdicts = np.where(regime.mean > mean, "is higher", "is lower")
    if len(others) > 1:
        ranks = {
            "is highest": (regime.mean > means).all(axis=0),
            "is lowest": (regime.mean < means).all(axis=0),
            "is in between": np.abs(regime.mean - mean) < np.ptp(means, axis=0) / 4,
        }
        verdicts = np.select(list(ranks.values()), list(ranks), verdicts)
    return [
        Trait((at,), str(verdicts[at]), "mean", regime.mean[at], mean[at], distance)
        for at, distance in enumerate(distances)
    ]


def _spreads(regime: Regime, others: Sequence[Regime]) -> list[Trait]:
    here, elsewhere = regime.spread, _weighted([other.spread for other in others], others)
    distances = np.log((here / elsewhere + elsewhere / here) / 2) / 2
    return [
        Trait((at,), "varies more" if own > other else "is steadier", "spread", own, other, distance)
        for at, (own, other, distance) in enumerate(zip(here, elsewhere, distances, strict=True))
    ]


def _shape_features(regime: Regime, others: Sequence[Regime]) -> list[Trait]:
    """For each channel, a cycle or else the waveform or else roughness, as each can explain the next."""
    period, rising, roughness, spread = (
        _weighted([getattr(one, name) for one in others], others) for name in (*_SHAPE_FEATURES, "spread")
    )
    # Each strength is a signed difference, over the least that is notable.
    slower = np.log(regime.period / period) / np.log(PERIOD_RATIO)
    slower[np.isnan(period) & (regime.period > 0)] = 1  # No other regime has a cycle.
    bends = np.log(regime.roughness / roughness)
    # Only as much of it counts as the spread does not explain.
    rougher = (bends - np.log(regime.spread / spread)).clip(np.minimum(bends, 0), np.maximum(bends, 0))
    found: dict[int, Trait] = {}
    for measure, elsewhere, strengths in (
        ("period", period, slower),
        ("rising", rising, (regime.rising - rising) / RISING_GAP),
        ("roughness", roughness, rougher / np.log(ROUGHNESS_RATIO)),
    ):
        here, verdicts = getattr(regime, measure), _SHAPE_FEATURES[measure]
        for at in np.flatnonzero(np.isfinite(strengths) & (np.abs(strengths) >= 1)).tolist():
            verdict = "has a cycle" if np.isnan(elsewhere[at]) else verdicts[int(strengths[at] > 0)]
            distance = _NOTABLE_SHAPE_FEATURE * strengths[at] ** 2
            found.setdefault(at, Trait((at,), verdict, measure, here[at], elsewhere[at], distance))
    return list(found.values())


def _correlation(regime: Regime) -> Floats:
    return np.clip(regime.covariance / np.outer(regime.spread, regime.spread), -0.99, 0.99)


def _strongest_link(regime: Regime, others: Sequence[Regime]) -> Trait:
    here, elsewhere = _correlation(regime), _weighted([_correlation(other) for other in others], others)
    middle = (here + elsewhere) / 2
    distances = np.nan_to_num(np.log((1 - middle**2) / np.sqrt((1 - here**2) * (1 - elsewhere**2))) / 2)
    first, second = sorted(divmod(int(distances.argmax()), len(here)))
    own, other = here[first, second], elsewhere[first, second]
    verdict = "move together" if own > 0 else "move oppositely"
    if abs(own) < abs(other) and (own * other > 0 or abs(own) < 0.3):
        verdict = "are less linked"
    return Trait((first, second), verdict, "correlation", own, other, distances[first, second])


def traits(regime: Regime, others: Sequence[Regime]) -> list[Trait]:
    """The largest differences from the other regimes, which count by their rows, or one slight one."""
    if not others:
        return []
    with np.errstate(all="ignore"):  # A constant or empty channel gives NaN, and so no trait.
        found = [*_levels(regime, others), *_spreads(regime, others), _strongest_link(regime, others)]
        found += _shape_features(regime, others)
    found = sorted((one for one in found if one.distance >= _SLIGHT_DISTANCE), key=lambda one: -one.distance)
    return [trait for trait in found if trait.distance >= LEAST_DISTANCE][:_MOST_TRAITS] or found[:1]


def telling_channels(traits_of: Mapping[Regime, Sequence[Trait]], width: int) -> list[int]:
    """The channels, those that differ most between regimes first."""
    scores = np.zeros(width)
    for regime, found in traits_of.items():
        for trait in found:
            scores[list(trait.channels)] += regime.rows * min(trait.distance, 1)
    return sorted(range(width), key=lambda channel: -scores[channel])
