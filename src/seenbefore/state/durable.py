"""The durable tier: what a tracker has learned, in terms that outlive any one model.

An array that is a copy of one of the kernel's fields is declared with that field. The others are listed here.
docs/internals/format.md says what each means. A change to any name, type or axis is a new format.
"""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore.kernel.simd.fields import (
    BIT,
    COUNT,
    FINITE,
    INDEX,
    LOWEST,
    SOME_ROWS,
    VALUE,
    VARIANCE,
    Bounds,
    Field,
)
from seenbefore.kernel.step import FIELDS
from seenbefore.state.options import Options

Learned: TypeAlias = dict[str, NDArray[Any]]
NO_NAME = -1

_VALUE_OR_NONE = LOWEST  # Infinity stands for a value that has not been seen.
_SPREAD: Bounds = (1e-280, 1e260)  # A posterior's variance, with room to be multiplied and divided.
_CORRELATION: Bounds = (-1, 1)


class _Array(NamedTuple):
    kind: str
    axes: tuple[str, ...]
    bounds: Bounds


def _whole(bounds: Bounds, *axes: str) -> _Array:
    return _Array("int64", axes, bounds)


def _real(bounds: Bounds, *axes: str) -> _Array:
    return _Array("float64", axes, bounds)


def _copy_of(field: Field) -> _Array:
    make = _whole if field.is_whole or field.kind is np.int64 else _real
    return make(field.bounds or INDEX, *field.axes)


def _named(pattern: str) -> dict[str, _Array]:
    return {name: array for name, array in _EVERY.items() if re.search(pattern, name)}


_EVERY = {field.saved: _copy_of(field) for field in FIELDS.values() if field.saved} | {
    "timescale": _whole(COUNT),
    "visit.regime": _whole(COUNT),
    "regimes.transitions": _whole(COUNT, "regimes", "regimes"),
    "regimes.correlations": _real(_CORRELATION, "regimes", "regime pairs"),
    "regimes.summaries": _real(VALUE, "regimes", "summaries"),
    "regimes.has_summaries": _whole(BIT, "regimes", "summaries"),
    "regimes.level_variances": _real(VARIANCE, "regimes", "levels"),
    "summaries.kind": _whole(COUNT, "summaries"),
    "summaries.channel": _whole(COUNT, "summaries"),
    "summaries.reach": _whole(COUNT, "summaries"),
    "anomaly.level": _real(VALUE, "channels"),
    "anomaly.errors": _real(VARIANCE, "channels", "expectations"),
    "anomaly.lows": _real(VALUE, "channels", "spans"),
    "anomaly.highs": _real(VALUE, "channels", "spans"),
    "anomaly.oddness": _real(COUNT, "bins"),
    "anomaly.counts": _real(COUNT, "channels", "bins"),
    "anomaly.record": _real(COUNT, "channels"),
    "shifts.counts": _real(COUNT, "channels", "bins"),
    "shifts.record": _real(COUNT, "channels"),
    "distances.counts": _real(COUNT, "bins"),
    "distances.record": _real(COUNT),
    "oddest.counts": _real(COUNT, "bins"),
    "oddest.record": _real(COUNT),
    "relations.mean": _real(VALUE, "groups", "group members"),
    "relations.count": _real(COUNT, "groups", "group members"),
    "relations.scatter": _real(FINITE, "groups", "group pairs"),
    "density.fresh_entries": _real(SOME_ROWS),
    "density.recent": _real(VALUE, "channels", "lags"),
    "posteriors.is_stored": _whole(BIT, "posteriors"),
    "posteriors.variances": _real(_SPREAD, "posteriors", "channels"),
    "posteriors.correlations": _real(_CORRELATION, "posteriors", "posterior pairs"),
    "posteriors.lag_means": _real(VALUE, "posteriors", "channels", "lags"),
    "posteriors.lag_variances": _real(_SPREAD, "posteriors", "channels", "lags and value"),
    "posteriors.lag_correlations": _real(_CORRELATION, "posteriors", "channels", "lag pairs"),
    "visit.time": _real(VARIANCE),
    "timing.last_time": _real(FINITE, "none or one"),
    "diary.times": _real(FINITE, "entries"),
    "diary.means": _real(_VALUE_OR_NONE, "entries", "columns"),
    "diary.samples": _real(_VALUE_OR_NONE, "entries", "columns"),
    "seasons.usual": _real(_VALUE_OR_NONE, "slots", "channels"),
    "spreads.usual": _real((0, math.inf), "slots", "channels"),
    "inputs.latest": _real(_VALUE_OR_NONE, "regressors"),
    "examples.values": _real(_VALUE_OR_NONE, "example rows", "columns"),
    "examples.rows": _whole(SOME_ROWS, "examples"),
    "examples.name": _whole(COUNT, "examples"),
}
# A tracker has all of a group or none. It has examples only if it has been taught, and has had no row.
TIMED_ARRAYS = _named(r"^timing\.|[._]time(_variance)?$")
SEASONAL_ARRAYS = _named(r"^(seasons|diary)\.")
INPUT_ARRAYS = _named(r"^inputs\.")
EXAMPLE_ARRAYS = _named(r"^examples\.")
# States of formats 1 and 2 lack these two.
INCIDENT_ARRAYS, SPREAD_ARRAYS = _named(r"^(shifts|oddest|distances|relations)\."), _named(r"^spreads\.")
_GROUPS = (TIMED_ARRAYS, SEASONAL_ARRAYS, INPUT_ARRAYS, EXAMPLE_ARRAYS, INCIDENT_ARRAYS, SPREAD_ARRAYS)
ARRAYS = {name: array for name, array in _EVERY.items() if not any(name in group for group in _GROUPS)}
_STORED = {"int64": np.dtype("<i8"), "float64": np.dtype("<f8")}


def _arrays_of(learned: Learned) -> dict[str, _Array]:
    arrays = ARRAYS.copy()
    for group in _GROUPS:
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


def without_overflows(learned: Learned) -> Learned:
    """In format 1, wild rows could make a posterior overflow. That must not cost the user the rest."""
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
    lowest, highest = np.array([_EVERY[name].bounds for name, _, _ in layout], float).T
    return lowest, highest, np.array([math.prod(shape) for _, _, shape in layout])


def _check_shapes(layout: Sequence[tuple[str, Any, tuple[int, ...]]], width: int) -> None:
    lengths = {
        "channels": width,
        "expectations": 3,
        "groups": -(-width // 8),
        "group members": 8,
        "group pairs": 64,
    }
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
        and 0 <= ids[0] <= ids[-1] < learned["next_id"]
        and len(ids) <= options.most_regimes
        and kept.sum() <= options.most_names
        and all(name < names for name in given)
        and max(int(learned["visit.start"]), *learned["regimes.last_seen"].tolist()) <= rows
        and max(learned["regimes.rows"].tolist()) <= rows
    ):
        raise ValueError("its regimes contradict each other")
