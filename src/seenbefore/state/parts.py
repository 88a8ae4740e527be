"""A regime that the user merged or taught may be several parts with one id. This makes one of them."""

from typing import Any

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.state.durable import Learned

_ADDED = ("rows", "visits", "timed_visits", "typical_visits", "time", "counts", "blocks")
# Each mean, with its variance and what lies behind both.
_MOMENTS = (
    ("means", "variances", "counts"),
    ("duration", "duration_variance", "timed_visits"),
    ("usual_time", "time_variance", "timed_visits"),
    ("typical_rows", "typical_rows_variance", "typical_visits"),
    ("typical_time", "typical_time_variance", "typical_visits"),
)


def _shares(amounts: Any) -> Floats:
    total = amounts.sum(axis=0)
    return np.asarray(np.where(total > 0, amounts / np.where(total > 0, total, 1), 1 / len(amounts)))


def pooled(amounts: Any, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of several groups together. The first axis is the group."""
    shares = _shares(amounts)
    mean = (shares * means).sum(axis=0)
    return mean, (shares * (variances + (means - mean) ** 2)).sum(axis=0)


def pooled_correlations(counts: Floats, means: Floats, variances: Floats, correlations: Floats) -> Floats:
    if not correlations.size:
        return np.empty(0)
    rows, columns = np.tril_indices(means.shape[1], -1)
    mean, variance = pooled(counts, means, variances)
    units = np.sqrt(np.where(variance > 0, variance, 1))
    spreads, offsets = np.sqrt(variances) / units, (means - mean) / units
    products = correlations * spreads[:, rows] * spreads[:, columns] + offsets[:, rows] * offsets[:, columns]
    return np.asarray((_shares(counts.max(axis=1)) @ products).clip(-1, 1))


def _joined(parts: Learned) -> Learned:
    whole = {name: values[0] for name, values in parts.items()}
    whole |= {name: parts[name].sum(axis=0) for name in _ADDED if name in parts}
    whole |= {name: parts[name].max(axis=0) for name in ("last_seen", "has_summaries")}
    for mean, variance, amounts in _MOMENTS:
        if mean in parts:
            whole[mean], whole[variance] = pooled(parts[amounts], parts[mean], parts[variance])
    shares = _shares(parts["has_summaries"] * parts["blocks"][:, None])
    whole["summaries"] = (shares * parts["summaries"]).sum(axis=0)
    moments = (parts[name] for name in ("counts", "means", "variances", "correlations"))
    return whole | {"correlations": pooled_correlations(*moments)}


def grouped(learned: Learned, groups: Any) -> Learned:
    """The arrays of regimes without their prefix, and with one entry for each group, lowest first."""
    found = {name[len("regimes.") :]: each for name, each in learned.items() if name.startswith("regimes.")}
    members = np.unique(groups)[:, None] == groups
    transitions = members @ found.pop("transitions") @ members.T
    np.fill_diagonal(transitions, 0)
    whole = {name: values[members.argmax(axis=1)] for name, values in found.items()}
    for group in np.flatnonzero(members.sum(axis=1) > 1):
        for name, value in _joined({name: values[members[group]] for name, values in found.items()}).items():
            whole[name][group] = value
    return whole | {"transitions": transitions}


def by_id(learned: Learned) -> Learned:
    return grouped(learned, learned["regimes.id"])


def visited_as(ids: Any, names: Any) -> Any:
    """For each of some ids in order, the first that has its name. Those that share one share their visits."""
    return np.where(names < 0, ids, ids[(names[:, None] == names).argmax(axis=1)])
