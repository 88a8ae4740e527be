"""The labelling filter's fields, with the smoothness and time scales that serve only it."""

from typing import Any

import numpy as np

from seenbefore.kernel.labels import correlations
from seenbefore.kernel.labels.filter import FIRST_SWITCH_RATE
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.state import factors
from seenbefore.state.durable import (
    COUNT,
    FLAG,
    POSITIVE,
    PROBABILITY,
    SOME_ROWS,
    VALUE,
    VARIANCE,
    Bounds,
    Learned,
)
from seenbefore.state.memory import ledger, stream
from seenbefore.state.memory.block import Block, Shape, at, banks_for

_BANKS = "labels.banks"
_LEVELS = f"{_BANKS}.levels"
_MOMENTS, _CORRELATIONS = f"{_LEVELS}.moments", f"{_LEVELS}.correlations"
_FINITE: Bounds = (-1e300, 1e300)
# What `timescales.tune` gives independent rows, but with a least variance so low that it is called at once.
_PRIOR_ROWS, _KNOWN_ROWS, _LEAST_VARIANCE, _PENALTY = 10.0, 1e9, 4e-5, 0.8

BOUNDS: dict[str, Bounds] = {
    "labels.is_resting": FLAG,
    "labels.switch_rate": PROBABILITY,
    f"{_BANKS}.weight": PROBABILITY,
    f"{_BANKS}.best_path": VARIANCE,
    f"{_BANKS}.start": COUNT,
    f"{_BANKS}.held": FLAG,
    f"{_LEVELS}.observations": COUNT,
    f"{_MOMENTS}.count": COUNT,
    f"{_MOMENTS}.mean": VALUE,
    f"{_MOMENTS}.variance": VARIANCE,
    f"{_MOMENTS}.drift": _FINITE,
    f"{_CORRELATIONS}.rows": SOME_ROWS,
    f"{_CORRELATIONS}.terms.scatter": POSITIVE,
    f"{_CORRELATIONS}.terms.pivot": POSITIVE,
    f"{_CORRELATIONS}.slopes.value": _FINITE,
    "row.least_share": FLAG,
    "row.penalty": FLAG,
    "row.channels.share": FLAG,
    "row.channels.recent": VALUE,
    "row.channels.prior_count": COUNT,
    **{f"row.channels.{name}": VARIANCE for name in ("prior_variance", "least_variance")},
    **{f"timescales.{name}": COUNT for name in ("together", "apart")},
    **{f"row.channels.{motion}.between": PROBABILITY for motion in ("near", "far")},
    **{f"row.channels.{motion}.judged": COUNT for motion in ("near", "far")},
    **{f"row.channels.{motion}.step": VARIANCE for motion in ("near", "far")},
    **{f"row.channels.{motion}.squared_step": VARIANCE for motion in ("near", "far")},
}


def lengths(shape: Shape) -> dict[str, int]:
    pairs = 0 if shape.is_known else shape.pairs
    return {
        _BANKS: banks_for(shape.options.most_regimes),
        _MOMENTS: shape.width,
        f"{_CORRELATIONS}.terms": shape.width if pairs else 0,
        f"{_CORRELATIONS}.slopes": pairs,
    }


def settings(shape: Shape) -> dict[str, Any]:
    options = shape.options
    return {
        "labels.switch_rate_is_fixed": options.switch_rate != "auto",
        "timescales.fixed": 0 if options.timescale == "auto" else options.timescale,
        "row.channels.known_variance": shape.known_variances() if shape.is_known else 0,
    }


def start(block: Block) -> None:
    rate = block.shape.options.switch_rate
    for field in ("rows", "terms.scatter", "terms.pivot"):
        block[f"{_CORRELATIONS}.{field}"] = correlations.PRIOR_ROWS
    block.fill({f"{_BANKS}.{field}": 1 for field in ("weight", "best_path", "held")}, at(WIDTH))
    block.fill({"labels.held": 1, "labels.banks_in_use": 2})
    block["labels.switch_rate"] = FIRST_SWITCH_RATE if rate == "auto" else rate


def restart(block: Block) -> None:
    held = block[f"{_BANKS}.held"]
    block[f"{_BANKS}.weight"] = block[f"{_BANKS}.best_path"] = held / held.sum()
    block[f"{_BANKS}.start"] = block[stream.ROWS]


def starts(block: Block) -> list[int]:
    """The rows at which a later event could say that a visit began."""
    return list(block[f"{_BANKS}.start"].astype(int).ravel().tolist())


def learned(block: Block) -> Learned:
    held = at(WIDTH + ledger.slots(block))
    pivots, slopes = (block[f"{_CORRELATIONS}.{field}"][held] for field in ("terms.pivot", "slopes.value"))
    moments = {
        f"regimes.{name}s": block[f"{_MOMENTS}.{name}"][held] for name in ("count", "mean", "variance")
    }
    return moments | {"regimes.correlations": factors.unfactor(pivots, slopes)[1]}


def rebuild(block: Block, learned: Learned) -> None:
    """Begin from the regimes' moments, sure of the current visit. The ledger and the stream are in place."""
    count, counts = len(learned["regimes.id"]), learned["regimes.counts"]
    held, current = at(WIDTH + np.arange(count)), at(WIDTH + block[ledger.CURRENT])
    _assume_independent_rows(block, learned)
    _infer_smoothness(block, learned)
    for name in ("count", "mean", "variance"):
        block[f"{_MOMENTS}.{name}"][held] = learned[f"regimes.{name}s"]
    block[f"{_LEVELS}.observations"][held] = counts.max(axis=1) * block["row.least_share"]
    if block[f"{_CORRELATIONS}.slopes.value"].size:
        rows = correlations.PRIOR_ROWS + counts.min(axis=1)
        scatters = rows[:, None] * np.ones(block.width)
        pivots, slopes = factors.factor(scatters, learned["regimes.correlations"])
        factor = {"rows": rows, "terms.scatter": scatters, "terms.pivot": pivots, "slopes.value": slopes}
        block.fill({f"{_CORRELATIONS}.{field}": value for field, value in factor.items()}, held)
    block[f"{_BANKS}.held"][held] = 1
    block[f"{_BANKS}.start"] = learned["visit.start"]
    for field in ("weight", "best_path"):
        block[f"{_BANKS}.{field}"] = 0
        block[f"{_BANKS}.{field}"][current] = 1
    block.fill({"labels.held": count, "labels.banks_in_use": banks_for(count)})


def _assume_independent_rows(block: Block, learned: Learned) -> None:
    """Time scales and priors until the first tuning, which with `learn=False` never comes."""
    variances, known = learned["channels.variance"], block["row.channels.known_variance"]
    block["row.channels.share"] = block["row.least_share"] = 1 / (block["timescales.fixed"] or 1)
    block["row.penalty"] = _PENALTY
    block["row.channels.unit"] = 1 / np.where(variances > 0, variances, 1)
    block["row.channels.least_variance"] = _LEAST_VARIANCE * variances
    block["row.channels.prior_count"] = np.where(known, _KNOWN_ROWS, _PRIOR_ROWS)
    block["row.channels.prior_variance"] = np.where(known, known, learned["channels.noise"])


def _infer_smoothness(block: Block, learned: Learned) -> None:
    """Take each channel for a Gaussian AR(1): the smaller its steps beside its regimes, the smoother."""
    counts, noise = learned["regimes.counts"], learned["channels.noise"]
    within = (counts * learned["regimes.variances"]).sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    roughness = np.where(within > noise, noise / within, 1)
    block["row.channels.near.between"] = 0.5 - np.arcsin(roughness / 2) / np.pi
    block["row.channels.near.judged"] = learned["channels.count"]
    block["row.channels.near.squared_step"] = 2 * noise
    block["row.channels.near.step"] = np.sqrt(4 / np.pi * noise)


def is_consistent(block: Block) -> bool:
    """The kernel checks no index, so those that it will use are checked here."""
    held, banks = block[f"{_BANKS}.held"], int(block["labels.banks_in_use"])
    slots, weights = sorted(ledger.slots(block).tolist()), block[f"{_BANKS}.weight"]
    return bool(
        (np.flatnonzero(held) - WIDTH).tolist() == slots
        and block["labels.held"] == held.sum() == len(slots)
        and banks_for(slots[-1] + 1) <= banks <= len(held)
        and weights.sum() > 1e-100
        and not weights[1:][held[1:] == 0].any()
        and block[f"{_BANKS}.start"].max() <= block[stream.ROWS]
    )
