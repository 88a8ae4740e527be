"""Format 1, whose arrays were the fields of that release's kernel, as the durable tier of format 2.

The names and numbers here describe files that exist. They do not follow the kernel, and import none of it.
"""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from seenbefore.state import durable, factors
from seenbefore.state.durable import ARRAYS, VALUE, Learned

_PRIOR = 8  # Eight candidates come first. Then come the prior and the stored posteriors, or the regimes.
_ODDNESS = np.linspace(0, 3, 25)
_MOST_SUPPOSED_ROWS = 3000
_TYPICAL = {
    "typical_visits": "timed_visits",
    "typical_rows": "duration",
    "typical_rows_variance": "duration_variance",
}
_LEDGER = ["id", "name", "rows", "visits", "last_seen", "timed_visits", "duration", "duration_variance"]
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


def migrate(header: dict[str, Any], body: bytes) -> tuple[dict[str, Any], bytes]:
    if "sizes" in header:
        return _migrate_fleet(header, body)
    if "arrays" not in header:  # A tracker that had no rows.
        return header, body
    with np.errstate(all="ignore"):  # Damage shows when the result is checked.
        learned = to_durable(durable.decode(header["arrays"], body)[0])
    listed, body = durable.encode(learned)
    return header | {"arrays": listed}, body


def _migrate_fleet(header: dict[str, Any], body: bytes) -> tuple[dict[str, Any], bytes]:
    """The size of each key's state moves from the header to stand before it. Those migrate when read."""
    edges = [0, *accumulate(header.pop("sizes"))]
    if edges[-1] != len(body):
        raise ValueError("its keys do not match its contents")
    sized = ((end - start).to_bytes(8, "little") + body[start:end] for start, end in pairwise(edges))
    return header, b"".join(sized)


def to_durable(old: Learned) -> Learned:
    renamed = {name: old[path] for name, path in _RENAMED.items()}
    renamed["channels.is_signed"] = np.minimum(old["row.channels.lowest"], renamed["channels.latest"]) < 0
    return _without_overflows(renamed | _regimes(old) | _anomaly(old) | _density(old) | _rates(old))


def _without_overflows(learned: Learned) -> Learned:
    """Wild rows could make a posterior overflow. It is of no use, and must not cost the user the rest."""
    names = [name for name in ARRAYS if name.startswith("posteriors.")]
    count = len(learned[names[0]])
    tables = [learned[name].reshape(count, learned[name].size // max(count, 1)) for name in names]
    bounds = np.array([ARRAYS[name].bounds for name in names]).repeat([t.shape[1] for t in tables], axis=0)
    values = np.concatenate(tables, axis=1)
    is_sound = ((values >= bounds[:, 0]) & (values <= bounds[:, 1])).all(axis=1)
    recent = learned["density.recent"]
    recent = np.where(np.abs(recent) <= VALUE[1], recent, learned["channels.latest"][:, None])
    sound = {} if is_sound.all() else {name: learned[name][is_sound] for name in names}
    return learned | sound | {"density.recent": recent}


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
        **{f"regimes.{name}": old[f"labels.ledger.regimes.{name}"][slots] for name in _LEDGER},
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
        **{name: np.empty(0) for name in ARRAYS if name.startswith(("summaries.", "levels."))},
    }


def _anomaly(old: Learned) -> Learned:
    """That release counted another oddness. Its ranges carry over, and its noise is supposed Gaussian."""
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
        # The one spell that it knew of is the one under way.
        "anomaly.longest_missing": np.zeros(len(count), np.int64),
        "anomaly.longest_still": old["row.channels.repeats"],
        "anomaly.resting_value": old["row.channels.latest"],
        "anomaly.resting_rows": old["row.channels.repeats"],
        "anomaly.wariness": np.array(len(count) - 1.0),
        "anomaly.oddness": _ODDNESS,
        "anomaly.counts": np.outer(count.clip(None, _MOST_SUPPOSED_ROWS), np.exp(-(_ODDNESS**2))),
        "anomaly.record": np.full(len(count), _ODDNESS[-1]),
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
