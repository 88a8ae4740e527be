"""Format 1, whose arrays were the fields of that release's kernel, as the durable tier of format 2.

The names and numbers here describe files that exist. They do not follow the kernel, and import none of it.
"""

from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np

from seenbefore.state import factors

Learned: TypeAlias = dict[str, Any]

_PRIOR = 8  # Eight candidates come first. Then come the prior and the stored posteriors, or the regimes.
_RESIDUALS = np.linspace(0, 3, 25)
_MOST_SUPPOSED_ROWS = 3000
_TYPICAL = {
    "typical_visits": "timed_visits",
    "typical_rows": "duration",
    "typical_rows_variance": "duration_variance",
}
_OF_REGIMES = ["id", "name", "rows", "visits", "last_seen", "timed_visits", "duration", "duration_variance"]
_OF_SUMMARIES = ["kind", "channel", "reach", "count", "mean", "variance", "step"]
_RENAMED = {
    "rows": "row.index",
    "next_id": "labels.ledger.next_id",
    "visit.start": "labels.ledger.visit_start",
    "visit.is_cut": "labels.ledger.visit_is_cut",
    "visit.is_overdue": "labels.ledger.visit_is_overdue",
    "channels.count": "row.channels.seen",
    "channels.repeats": "row.channels.repeats",
    "channels.latest": "row.channels.latest",
    "channels.mean": "row.channels.centre",
    "channels.variance": "row.channels.spread",
    "channels.noise": "row.channels.noise",
    "channels.rounding": "row.channels.rounding",
    "density.rows": "density.rows",
}
_FIRST_RATES = {"density.switch_rate": 0.01, "density.outlier_rate": 0.005, "density.fresh_entries": 1.0}


def migrate_fleet(header: dict[str, Any], body: bytes) -> tuple[dict[str, Any], bytes]:
    """The size of each key's state moves from the header to stand before it. Those migrate when read."""
    edges = [0, *accumulate(header.pop("sizes"))]
    if edges[-1] != len(body):
        raise ValueError("its keys do not match its contents")
    sized = ((end - start).to_bytes(8, "little") + body[start:end] for start, end in pairwise(edges))
    return header, b"".join(sized)


def to_durable(old: Learned) -> Learned:
    renamed = {name: old[path] for name, path in _RENAMED.items()}
    renamed["channels.is_signed"] = np.minimum(old["row.channels.lowest"], renamed["channels.latest"]) < 0
    return renamed | _regimes(old) | _anomaly(old) | _density(old) | _rates(old)


def _rates(old: Learned) -> Learned:
    """One that wild rows made overflow begins again."""
    rates = {name: old[name] for name in ("density.switch_rate", "density.outlier_rate")}
    rates["density.fresh_entries"] = old["density.banks.entries"][_PRIOR]
    return {name: np.where(np.isfinite(rate), rate, _FIRST_RATES[name]) for name, rate in rates.items()}


def _regimes(old: Learned) -> Learned:
    ids, current = old["labels.ledger.regimes.id"], old["labels.ledger.current"]
    if not 0 <= current < len(ids):
        raise ValueError("its regimes contradict each other")
    slots = np.flatnonzero(ids != -1)
    slots = slots[ids[slots].argsort()]

    def levels(path: str) -> Any:
        return old[f"labels.banks.levels.{path}"][_PRIOR + slots]

    _, correlations = factors.unfactor(
        levels("correlations.terms.pivot"), levels("correlations.slopes.value")
    )
    return {
        **{f"regimes.{name}": old[f"labels.ledger.regimes.{name}"][slots] for name in _OF_REGIMES},
        **{f"regimes.{name}s": levels(f"moments.{name}") for name in ("count", "mean", "variance")},
        "regimes.correlations": correlations,
        "regimes.transitions": np.zeros((len(slots), len(slots)), np.int64),
        **{f"regimes.{name}": old[f"labels.ledger.regimes.{path}"][slots] for name, path in _TYPICAL.items()},
        "visit.regime": ids[current],
        "visit.is_piece": np.array(0),
        **_no_blocks(len(slots)),
    }


def _no_blocks(regimes: int) -> Learned:
    """That release summed no blocks, so the rebuilt tracker chooses their size and estimates the rest."""
    of_each = ("regimes.summaries", "regimes.has_summaries", "regimes.level_variances")
    return {
        "timescale": np.array(0),
        "regimes.blocks": np.zeros(regimes),
        **dict.fromkeys(of_each, np.empty((regimes, 0))),
        **{f"summaries.{name}": np.empty(0) for name in _OF_SUMMARIES},
        **{f"levels.{name}": np.empty(0) for name in ("double_step", "squared_step", "jump", "within")},
    }


def _anomaly(old: Learned) -> Learned:
    """That release counted another residual. Its ranges carry over, and its noise is supposed Gaussian."""
    lowest, highest, level = (old[f"row.channels.{name}"] for name in ("lowest", "highest", "centre"))
    has_range = lowest <= highest
    lowest, highest = np.where(has_range, lowest, level), np.where(has_range, highest, level)
    count = np.where(has_range, old["row.channels.seen"], 0).astype(float)
    noise, spread = np.sqrt(old["row.channels.noise"]), np.sqrt(old["row.channels.spread"])
    return {
        "anomaly.count": count,
        "anomaly.level": level,
        "anomaly.errors": np.column_stack([1.1 * noise, 0.9 * noise, 0.8 * spread]),
        "anomaly.lows": lowest[:, None],
        "anomaly.highs": highest[:, None],
        "anomaly.breadth": highest - lowest,
        "anomaly.lowest_mean": lowest,
        "anomaly.highest_mean": highest,
        # The one run that it knew of is the one under way.
        "anomaly.longest_missing": np.zeros(len(count), np.int64),
        "anomaly.longest_still": old["row.channels.repeats"],
        "anomaly.resting_value": old["row.channels.latest"],
        "anomaly.resting_rows": old["row.channels.repeats"],
        "anomaly.oddness": _RESIDUALS,
        "anomaly.counts": np.outer(count.clip(None, _MOST_SUPPOSED_ROWS), np.exp(-(_RESIDUALS**2))),
        "anomaly.record": np.full(len(count), _RESIDUALS[-1]),
    }


def _density(old: Learned) -> Learned:
    weights, stored = old["density.banks.weight"], int(old["density.stored"])
    if not 0 <= stored < len(weights) - _PRIOR:
        raise ValueError("it has more posteriors than its options allow")
    chosen = np.r_[np.flatnonzero(weights[:_PRIOR] > 0), _PRIOR + 1 + np.arange(stored)]
    width = len(old["row.channels.latest"])
    recent = old["density.banks.gaussians.lags.value"][weights.argmax()].reshape(width, -1)
    copied = {"probability": "weight", "entries": "entries", "use": "rows", "horizon": "horizon"}
    return {
        "density.recent": recent,
        "posteriors.is_stored": (chosen > _PRIOR).astype(np.int64),
        **{f"posteriors.{name}": old[f"density.banks.{path}"][chosen] for name, path in copied.items()},
        **_gaussians(old, chosen, *recent.shape),
    }


def _gaussians(old: Learned, chosen: Any, width: int, lags: int) -> Learned:
    def field(path: str, *shape: int) -> Any:
        found = old[f"density.banks.gaussians.{path}"][chosen]
        return found.reshape(len(chosen), *shape) if shape else found

    variances = field("noise.scatter") / field("degrees")[:, None]
    lag_variances, lag_correlations = factors.unfactor(
        np.dstack([field("lags.pivot", width, lags) / field("count", 1, 1), variances]),
        field("lag_slopes.value", width, lags * (lags + 1) // 2),
    )
    return {
        "posteriors.count": field("count"),
        "posteriors.degrees": field("degrees"),
        "posteriors.means": field("noise.mean"),
        "posteriors.variances": variances,
        "posteriors.correlations": factors.unfactor(field("noise.pivot"), field("noise_slopes.value"))[1],
        "posteriors.lag_means": field("lags.mean", width, lags),
        "posteriors.lag_variances": lag_variances,
        "posteriors.lag_correlations": lag_correlations,
    }
