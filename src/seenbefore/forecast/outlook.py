"""What comes next: the rest of this visit, and the regimes that follow each other."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from seenbefore._utils.checks import check_choice, is_number
from seenbefore._utils.errors import InputError
from seenbefore.forecast.durations import Chain
from seenbefore.io.times.reading import Kind
from seenbefore.io.times.timeline import as_length
from seenbefore.state import parts
from seenbefore.state.memory import State

Length: TypeAlias = datetime.timedelta | float


@dataclass(frozen=True)
class Outlook:
    """The rest of the visit under way, going by the regime's complete visits. None until it has had one.

    Example:
        >>> import numpy as np, seenbefore as sb
        >>> watts = np.tile(np.repeat([5, 120], [200, 100]), 8) + np.random.default_rng(0).normal(size=2400)
        >>> tracker = sb.Tracker()
        >>> run = tracker.update_many(watts[:-60])
        >>> outlook = tracker.outlook()
        >>> outlook.regime, round(outlook.remaining, -1), outlook.following
        (1, 60.0, {0: 1.0})
    """

    regime: int
    name: str | None
    remaining: float | None
    """The median number of rows from the latest to the first of the next visit."""
    remaining_range: tuple[float, float] | None
    remaining_time: Length | None
    """The same where rows have times. A number if those are plain numbers."""
    remaining_time_range: tuple[Length, Length] | None
    following: dict[int, float]
    """How often each regime has come next, likeliest first. Those that share a name count as the oldest."""


def _middle_and_range(chain: Chain, coverage: float, kind: Kind) -> tuple[Any, Any]:
    found = chain.remaining(0.5 + np.array([0, -coverage, coverage]) / 2)
    if found is None:
        return None, None
    middle, low, high = (as_length(each, kind) for each in found.tolist())
    return middle, (low, high)


def outlook(state: State | None, names: Mapping[int, str], kind: Kind, coverage: float) -> Outlook:
    if not (is_number(coverage) and 0 < coverage < 1):
        raise InputError(f"coverage must lie strictly between 0 and 1, not {coverage!r}")
    if state is None or not state.rows:
        raise InputError("there is no visit to look ahead from; give the tracker rows first")
    chain = Chain.of(state, in_time=False)
    rows, time = _middle_and_range(chain, coverage, Kind.NUMBER), (None, None)
    if state.is_timed:
        time = _middle_and_range(Chain.of(state, in_time=True), coverage, kind)
    counts = chain.transitions[chain.current]
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    following = {chain.ids[at]: float(counts[at] / counts.sum()) for at in order}
    return Outlook(state.regime, names.get(state.regime), *rows, *time, following)


def transitions(state: State | None, names: Mapping[int, str], backend: str | None) -> Any:
    from seenbefore.io import frames  # Narwhals takes a while to import.

    check_choice("backend", backend, (None, "polars", "pandas", "pyarrow"))
    ids, counts = np.empty(0, np.int64), np.empty((0, 0), np.int64)
    if state is not None:
        learned = state.regimes()
        groups = parts.visited_as(learned["regimes.id"], learned["regimes.name"])
        ids, counts = np.unique(groups), parts.grouped(learned, groups)["transitions"]
    sources, targets = counts.nonzero()
    columns: dict[str, Any] = {
        "previous": ids[sources],
        "regime": ids[targets],
        "count": counts[sources, targets],
    }
    columns["probability"] = columns["count"] / counts.sum(axis=1)[sources]
    if names:
        for column, of in (("previous_name", "previous"), ("name", "regime")):
            columns[column] = [names.get(id) for id in columns[of].tolist()]
    return frames.build(columns, None, backend).to_native()
