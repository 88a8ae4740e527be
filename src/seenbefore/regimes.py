"""The remembered regimes, as the user sees them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from seenbefore.base.checks import Floats
from seenbefore.kernel.labels.ledger import NONE
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.state.memory import State, covariances


@dataclass(frozen=True, eq=False)
class Regime:
    id: int
    name: str | None
    mean: Floats
    covariance: Floats = field(repr=False)
    """Of the rows, with spikes cut down. Correlations are zero under `covariance="diag"`."""
    rows: int
    visits: int
    last_seen: int
    last_seen_time: Any = field(repr=False)
    usual_duration: float | None = field(repr=False)
    """The mean number of rows in its complete visits, if it has had any."""

    @property
    def spread(self) -> Floats:
        """Each channel's standard deviation."""
        return np.sqrt(np.diag(self.covariance))


def describe(state: State, names: Sequence[str], time_of: Callable[[int], Any]) -> list[Regime]:
    slots = np.flatnonzero(state.regimes["id"] != NONE)
    slots = slots[np.argsort(state.regimes["id"][slots])]
    hypotheses, path = WIDTH + slots, "labels.banks.levels"
    count, means, variances = (
        state.by_hypothesis(f"{path}.moments", field)[hypotheses] for field in ("count", "mean", "variance")
    )
    pivots = state.by_hypothesis(f"{path}.correlations.terms", "pivot")[hypotheses]
    slopes = state.by_hypothesis(f"{path}.correlations.slopes", "value")[hypotheses]
    channels = state.records("row.channels")
    means = np.where(count > 0, means, np.where(channels["seen"] > 0, channels["latest"], np.nan))
    matrices = covariances(np.sqrt(variances), pivots if pivots.size else np.ones_like(means), slopes)
    return [
        Regime(
            id=int(record["id"]),
            name=None if record["name"] == NONE else names[record["name"]],
            mean=mean,
            covariance=matrix if state.known_covariance is None else state.known_covariance.copy(),
            rows=int(record["rows"]),
            visits=int(record["visits"]),
            last_seen=int(record["last_seen"]),
            last_seen_time=time_of(int(record["last_seen"])),
            usual_duration=float(record["duration"]) if record["timed_visits"] else None,
        )
        for record, mean, matrix in zip(state.regimes[slots], means, matrices, strict=True)
    ]
