"""The durable tier: what a tracker has learned, in terms that outlive any one model.

docs/state.md says what each array means. A change to this table is a new format.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore._utils.limits import MAX_VALUE
from seenbefore.state.options import Options

Learned: TypeAlias = dict[str, NDArray[Any]]
Bounds: TypeAlias = tuple[float, float]
NO_NAME = -1

COUNT: Bounds = (0, 2**53)
INDEX: Bounds = (-1, 2**53)  # -1 stands for none.
FLAG: Bounds = (0, 1)
SOME_ROWS: Bounds = (0.5, 2**53)
PROBABILITY: Bounds = (0, 1.001)  # Sums are rounded.
VALUE: Bounds = (-2 * MAX_VALUE, 2 * MAX_VALUE)
VARIANCE: Bounds = (0, 1e300)
FINITE: Bounds = (-1e300, 1e300)
POSITIVE: Bounds = (5e-324, 1e300)
# A range is from infinity to minus infinity until it holds a value.
LOWEST: Bounds = (VALUE[0], math.inf)
HIGHEST: Bounds = (-math.inf, VALUE[1])
VALUE_OR_NONE = LOWEST
RATE: Bounds = (0, 1 - 1e-9)
_SPREAD: Bounds = (1e-280, 1e260)  # A posterior's variance, with room to be multiplied and divided.
_CORRELATION: Bounds = (-1, 1)
_DEGREES: Bounds = (2.001, 2**53)  # With fewer, a Student-t has no variance.


class _Array(NamedTuple):
    kind: str
    axes: tuple[str, ...]
    bounds: Bounds


def _whole(bounds: Bounds, *axes: str) -> _Array:
    return _Array("int64", axes, bounds)


def _real(bounds: Bounds, *axes: str) -> _Array:
    return _Array("float64", axes, bounds)


ARRAYS = {
    "rows": _whole(COUNT),
    "next_id": _whole(COUNT),
    "timescale": _whole(COUNT),
    "visit.regime": _whole(COUNT),
    "visit.start": _whole(COUNT),
    "visit.is_cut": _whole(FLAG),
    "visit.is_piece": _whole(FLAG),
    "visit.is_overdue": _whole(FLAG),
    "regimes.id": _whole(COUNT, "regimes"),
    "regimes.name": _whole(INDEX, "regimes"),
    "regimes.rows": _whole(COUNT, "regimes"),
    "regimes.visits": _whole(COUNT, "regimes"),
    "regimes.last_seen": _whole(INDEX, "regimes"),
    "regimes.timed_visits": _whole(COUNT, "regimes"),
    "regimes.duration": _real(COUNT, "regimes"),
    "regimes.duration_variance": _real(VARIANCE, "regimes"),
    "regimes.typical_visits": _whole(COUNT, "regimes"),
    "regimes.typical_rows": _real(COUNT, "regimes"),
    "regimes.typical_rows_variance": _real(VARIANCE, "regimes"),
    "regimes.transitions": _whole(COUNT, "regimes", "regimes"),
    "regimes.counts": _real(COUNT, "regimes", "channels"),
    "regimes.means": _real(VALUE, "regimes", "channels"),
    "regimes.variances": _real(VARIANCE, "regimes", "channels"),
    "regimes.correlations": _real(_CORRELATION, "regimes", "regime pairs"),
    "regimes.summaries": _real(VALUE, "regimes", "summaries"),
    "regimes.has_summaries": _whole(FLAG, "regimes", "summaries"),
    "regimes.blocks": _real(COUNT, "regimes"),
    "regimes.level_variances": _real(VARIANCE, "regimes", "levels"),
    "summaries.kind": _whole(COUNT, "summaries"),
    "summaries.channel": _whole(COUNT, "summaries"),
    "summaries.reach": _whole(COUNT, "summaries"),
    "summaries.count": _real(COUNT, "summaries"),
    "summaries.mean": _real(VALUE, "summaries"),
    "summaries.variance": _real(VARIANCE, "summaries"),
    "summaries.step": _real(VARIANCE, "summaries"),
    "levels.double_step": _real(VARIANCE, "levels"),
    "levels.squared_step": _real(VARIANCE, "levels"),
    "levels.jump": _real(FINITE, "levels"),  # Rounding can take it below zero.
    "levels.within": _real(VARIANCE, "levels"),
    "channels.count": _whole(COUNT, "channels"),
    "channels.repeats": _whole(COUNT, "channels"),
    "channels.latest": _real(VALUE, "channels"),
    "channels.mean": _real(VALUE, "channels"),
    "channels.variance": _real(VARIANCE, "channels"),
    "channels.noise": _real(VARIANCE, "channels"),
    "channels.rounding": _real(VARIANCE, "channels"),
    "channels.is_signed": _whole(FLAG, "channels"),
    "anomaly.count": _real(COUNT, "channels"),
    "anomaly.level": _real(VALUE, "channels"),
    "anomaly.errors": _real(VARIANCE, "channels", "expectations"),
    "anomaly.lows": _real(VALUE, "channels", "spans"),
    "anomaly.highs": _real(VALUE, "channels", "spans"),
    "anomaly.breadth": _real(VARIANCE, "channels"),
    "anomaly.lowest_mean": _real(VALUE, "channels"),
    "anomaly.highest_mean": _real(VALUE, "channels"),
    "anomaly.longest_missing": _whole(COUNT, "channels"),
    "anomaly.longest_still": _whole(COUNT, "channels"),
    "anomaly.resting_value": _real(VALUE, "channels"),
    "anomaly.resting_rows": _whole(COUNT, "channels"),
    "anomaly.wariness": _real(COUNT),
    "anomaly.oddness": _real(COUNT, "bins"),
    "anomaly.counts": _real(COUNT, "channels", "bins"),
    "anomaly.record": _real(COUNT, "channels"),
    "density.rows": _whole(COUNT),
    "density.switch_rate": _real(PROBABILITY),
    "density.outlier_rate": _real(RATE),
    "density.fresh_entries": _real(SOME_ROWS),
    "density.recent": _real(VALUE, "channels", "lags"),
    "posteriors.is_stored": _whole(FLAG, "posteriors"),
    "posteriors.probability": _real(PROBABILITY, "posteriors"),
    "posteriors.entries": _real(COUNT, "posteriors"),
    "posteriors.use": _real(COUNT, "posteriors"),
    "posteriors.horizon": _real(_DEGREES, "posteriors"),
    "posteriors.count": _real(SOME_ROWS, "posteriors"),
    "posteriors.degrees": _real(_DEGREES, "posteriors"),
    "posteriors.means": _real(VALUE, "posteriors", "channels"),
    "posteriors.variances": _real(_SPREAD, "posteriors", "channels"),
    "posteriors.correlations": _real(_CORRELATION, "posteriors", "posterior pairs"),
    "posteriors.lag_means": _real(VALUE, "posteriors", "channels", "lags"),
    "posteriors.lag_variances": _real(_SPREAD, "posteriors", "channels", "lags and value"),
    "posteriors.lag_correlations": _real(_CORRELATION, "posteriors", "channels", "lag pairs"),
}
# A tracker has all of these, or if it has had no times, none.
TIMED_ARRAYS = {
    "visit.time": _real(VARIANCE),
    "regimes.time": _real(VARIANCE, "regimes"),
    "regimes.usual_time": _real(VARIANCE, "regimes"),
    "regimes.time_variance": _real(VARIANCE, "regimes"),
    "regimes.typical_time": _real(VARIANCE, "regimes"),
    "regimes.typical_time_variance": _real(VARIANCE, "regimes"),
    "timing.last_row": _whole(INDEX),
    "timing.last_time": _real(FINITE, "none or one"),
    "timing.resumed": _whole(INDEX),
    "timing.steps": _whole(COUNT),
    "timing.pace": _real(VARIANCE),
    "timing.longest": _real(VARIANCE),
    "timing.shortest": _real(VARIANCE),
}
# Likewise for seasons, and for inputs. Infinity stands for a value that has not been seen.
SEASONAL_ARRAYS = {
    "diary.times": _real(FINITE, "entries"),
    "diary.means": _real(VALUE_OR_NONE, "entries", "columns"),
    "diary.samples": _real(VALUE_OR_NONE, "entries", "columns"),
    "seasons.usual": _real(VALUE_OR_NONE, "slots", "channels"),
    "seasons.shares": _real(PROBABILITY, "seasons", "channels"),
    "seasons.helps": _whole(FLAG, "channels"),
    "seasons.slots": _real(COUNT, "channels"),
    "seasons.scatter": _real(VARIANCE, "channels"),
    "seasons.expected_scatter": _real(VARIANCE, "channels"),
    "seasons.agreement": _real(FINITE, "channels"),
    "seasons.is_cued": _whole(FLAG, "channels"),
    "seasons.cues": _real(COUNT, "channels"),
    "seasons.cue_misses": _real(VARIANCE, "channels"),
    "seasons.plain_misses": _real(VARIANCE, "channels"),
    "seasons.departure": _real(FINITE, "channels"),
    "seasons.persistence": _real(PROBABILITY, "channels"),
}
INPUT_ARRAYS = {
    "inputs.latest": _real(VALUE_OR_NONE, "regressors"),
    "inputs.lowest": _real(LOWEST, "regressors"),
    "inputs.highest": _real(HIGHEST, "regressors"),
    "inputs.count": _real(COUNT, "channels"),
    "inputs.offsets": _real(FINITE, "channels"),
    "inputs.haste": _real(COUNT, "channels"),
    "inputs.references": _real(VALUE, "channels", "regressors"),
    "inputs.coefficients": _real(FINITE, "channels", "regressors"),
    "inputs.pivots": _real(POSITIVE, "channels", "regressors"),
    "inputs.slopes": _real(FINITE, "channels", "regressor pairs"),
}
# Only a tracker that has been taught, and has had no row.
EXAMPLE_ARRAYS = {
    "examples.values": _real(VALUE_OR_NONE, "example rows", "columns"),
    "examples.rows": _whole(SOME_ROWS, "examples"),
    "examples.name": _whole(COUNT, "examples"),
}
_EVERY = ARRAYS | TIMED_ARRAYS | SEASONAL_ARRAYS | INPUT_ARRAYS | EXAMPLE_ARRAYS
_STORED = {"int64": np.dtype("<i8"), "float64": np.dtype("<f8")}


def _arrays_of(learned: Learned) -> dict[str, _Array]:
    arrays = ARRAYS.copy()
    for group in (TIMED_ARRAYS, SEASONAL_ARRAYS, INPUT_ARRAYS, EXAMPLE_ARRAYS):
        if not learned.keys().isdisjoint(group):
            arrays |= group
    return arrays


def are_parts(ids: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Which regimes share their id with another."""
    return np.asarray((ids[:, None] == ids).sum(axis=1) > 1)


def with_infinity(values: Floats) -> Floats:
    """NaN has no bounds, so a value that has not been seen is saved as infinity."""
    return np.where(np.isnan(values), np.inf, values)


def with_nan(values: Floats) -> Floats:
    return np.where(values > VALUE[1], np.nan, values)


def encode(learned: Learned) -> tuple[list[Any], bytes]:
    """The name, type and shape of each array, and the arrays end to end."""
    listed = [(name, array.kind, learned[name].shape) for name, array in _arrays_of(learned).items()]
    return listed, b"".join(np.asarray(learned[name], _STORED[kind]).tobytes() for name, kind, _ in listed)


def decode(listed: Sequence[Any], body: bytes) -> tuple[Learned, int]:
    """The arrays that a header lists, and where in the body they end."""
    arrays, offset = {}, 0
    for name, kind, shape in listed:
        arrays[name] = np.ndarray(shape, _STORED[kind], body, offset)
        offset += arrays[name].nbytes
    return arrays, offset


def check(learned: Learned, options: Options, width: int, names: int) -> None:
    """Raise ValueError unless a tracker with these options, channels and names could have learned this."""
    arrays = {name: learned[name] for name in _arrays_of(learned)}
    _check_bounds(arrays, _bounds(tuple((name, one.dtype, one.shape) for name, one in arrays.items()), width))
    _check_regimes(learned, options, names)
    if "examples.rows" in learned:
        _check_examples(learned, width + len(options.inputs or ()))
    if learned["posteriors.is_stored"].sum() > options.remember:
        raise ValueError("it has more posteriors than its options allow")
    edges = learned["anomaly.oddness"]
    if not (len(edges) and (edges[1:] > edges[:-1]).all()):
        raise ValueError("the bins of its anomaly counts are out of order")
    spans = np.stack([learned["anomaly.lows"], learned["anomaly.highs"]], axis=2).reshape(width, -1)
    if not spans.size or (spans[:, 1:] < spans[:, :-1]).any():
        raise ValueError("the spans of its known values are out of order")


@lru_cache(maxsize=256)  # A fleet's keys have few layouts among them.
def _bounds(layout: tuple[tuple[str, Any, tuple[int, ...]], ...], width: int) -> tuple[Floats, Floats, Any]:
    """Each array's lowest value, highest value and size, once their types and shapes prove right."""
    _check_shapes(layout, width)
    lowest, highest = np.array([_EVERY[name].bounds for name, _, _ in layout]).T
    return lowest, highest, np.array([math.prod(shape) for _, _, shape in layout])


def _check_shapes(layout: Sequence[tuple[str, Any, tuple[int, ...]]], width: int) -> None:
    lengths = {"channels": width, "expectations": 3}
    for name, dtype, shape in layout:
        kind, axes, _ = _EVERY[name]
        if dtype != _STORED[kind] or len(shape) != len(axes):
            raise ValueError(f"{name} has the wrong type")
        for axis, length in zip(axes, shape, strict=True):
            if lengths.setdefault(axis, length) != length:
                raise ValueError(f"{name} has the wrong shape")
    lags, pairs = lengths["lags"], {lengths["regime pairs"], lengths["posterior pairs"]}
    if (lengths["lags and value"], lengths["lag pairs"]) != (lags + 1, math.comb(lags + 1, 2)):
        raise ValueError("its arrays disagree on the number of lags")
    if not pairs <= {0, math.comb(width, 2)}:
        raise ValueError("its correlations do not match its channels")
    if lengths["levels"] not in (0, width):
        raise ValueError("its levels do not match its channels")


def _check_bounds(arrays: Learned, bounds: tuple[Floats, Floats, Any]) -> None:
    lowest, highest, sizes = bounds
    values = np.concatenate(list(arrays.values()), axis=None)
    possible = (values >= lowest.repeat(sizes)) & (values <= highest.repeat(sizes))
    if not possible.all():
        at = possible.argmin()
        name = list(arrays)[sizes.cumsum().searchsorted(at, "right")]
        raise ValueError(f"{name} holds {values[at]:g}, which is impossible")


def _check_examples(learned: Learned, columns: int) -> None:
    names = set(learned["examples.name"].tolist())
    is_whole = learned["examples.values"].shape == (learned["examples.rows"].sum(), columns)
    if not (is_whole and names == set(learned["regimes.name"].tolist())):
        raise ValueError("its examples do not match its regimes")


def _check_regimes(learned: Learned, options: Options, names: int) -> None:
    ids, rows = learned["regimes.id"].tolist(), int(learned["rows"])
    given = learned["regimes.name"].tolist()
    kept = (learned["regimes.name"] != NO_NAME) | are_parts(learned["regimes.id"])
    if not (
        int(learned["visit.regime"]) in ids
        and ids == sorted(ids)
        and len(set(zip(ids, given, strict=True))) == len(set(ids))
        and ids[-1] < learned["next_id"]
        and len(ids) <= options.most_regimes
        and kept.sum() <= options.most_names
        and all(name < names for name in given)
        and max(int(learned["visit.start"]), *learned["regimes.last_seen"].tolist()) <= rows
        and max(learned["regimes.rows"].tolist()) <= rows
    ):
        raise ValueError("its regimes contradict each other")
