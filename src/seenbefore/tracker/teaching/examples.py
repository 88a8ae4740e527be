"""Labelled rows, and what the kernel makes of them at one scale."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore.kernel.labels.reservoir import TAIL
from seenbefore.state import durable
from seenbefore.state.durable import Learned
from seenbefore.state.memory import State, prediction, summaries
from seenbefore.state.memory.block import Shape
from seenbefore.tracker.batch import Batch
from seenbefore.tracker.names import require_name

# A mean and its noise need this many blocks.
LEAST_BLOCKS = 2


class Example(NamedTuple):
    values: Floats
    """Consecutive rows."""
    name: int
    """An index into the tracker's names."""


def _as_name(label: Any) -> str | None:
    """A whole number names the same regime whether or not gaps have made its column one of floats."""
    if isinstance(label, float | np.floating) and float(label).is_integer():
        label = int(label)
    is_missing = label is None or (not isinstance(label, str) and str(label) in ("nan", "<NA>"))
    return None if is_missing or not str(label).strip() else str(label)


def _runs(labels: Any, rows: int) -> list[tuple[str, slice]]:
    """The stretches that have one label. Rows without one are in none."""
    if not (hasattr(labels, "__len__") and np.ndim(labels) == 1 and len(labels) == rows):
        raise InputError(f"name must be text, or hold a label for each of the {rows:,} rows")
    found, start = [], 0
    for name, run in groupby(map(_as_name, labels.to_pylist() if hasattr(labels, "to_pylist") else labels)):
        end = start + len(list(run))
        if name is not None:
            found.append((name, slice(start, end)))
        start = end
    return found


def labelled(values: Floats, labels: Any, known: Sequence[str]) -> tuple[list[Example], list[str]]:
    """The examples that one name or a label for each row makes, and the names that they index."""
    if isinstance(labels, str):
        require_name(labels)
    runs = [(labels, slice(None))] if isinstance(labels, str) else _runs(labels, len(values))
    if not runs:
        raise InputError("no row has a label, so there is nothing to teach")
    names = list(dict.fromkeys([*known, *(name for name, _ in runs)]))
    return [Example(values[rows], names.index(name)) for name, rows in runs], names


def whole_blocks(given: Sequence[Example], size: int) -> dict[int, int]:
    """How many each name has."""
    counts = dict.fromkeys((each.name for each in given), 0)
    for example in given:
        counts[example.name] += len(example.values) // size
    return counts


def packed(examples: Sequence[Example]) -> Learned:
    return {
        "examples.values": durable.with_infinity(np.concatenate([each.values for each in examples])),
        "examples.rows": np.array([len(each.values) for each in examples], np.int64),
        "examples.name": np.array([each.name for each in examples], np.int64),
    }


def unpacked(arrays: Learned) -> list[Example]:
    if not arrays:
        return []
    values = np.split(durable.with_nan(arrays["examples.values"]), arrays["examples.rows"].cumsum()[:-1])
    return list(map(Example, values, arrays["examples.name"].tolist()))


def plain_shape(shape: Shape) -> Shape:
    """That of a tracker which sees only what the labeller sees."""
    return Shape(replace(shape.options, inputs=None, season="auto"), shape.width)


def unexplained(state: State, example: Example) -> Example:
    """The channels, less what the inputs explain."""
    values = example.values[:, state.shape.channel_columns]
    if state.shape.inputs:
        values = values - prediction.foresee(state.copy(), np.ascontiguousarray(example.values))
    return example._replace(values=np.ascontiguousarray(values))


def usual_range(values: Floats) -> tuple[Floats, Floats]:
    """Each column's, as the kernel's reservoir sample estimates it."""
    ordered, counts = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)
    tails, columns = (TAIL * counts).astype(int), np.arange(values.shape[1])
    return ordered[tails, columns], ordered[counts - 1 - tails, columns]


def tamed(values: Floats) -> Floats:
    """Each column cut down to within one width of its usual range, so that an error code teaches little."""
    low, high = usual_range(values)
    return np.asarray(values.clip(2 * low - high, 2 * high - low))


class Moments(NamedTuple):
    """Each column's. All are zero where it has no value."""

    counts: Floats
    means: Floats
    variances: Floats


def moments(values: Floats) -> Moments:
    """Several times quicker than `nanmean` and `nanvar` on the few rows of an example."""
    is_there = ~np.isnan(values)
    counts = is_there.sum(axis=0, dtype=float)
    divisors = np.maximum(counts, 1)
    means = np.where(is_there, values, 0).sum(axis=0) / divisors
    return Moments(counts, means, np.where(is_there, (values - means) ** 2, 0).sum(axis=0) / divisors)


def blocks_of(shape: Shape, index: int, values: Floats, rounding: Floats) -> Floats:
    """The summaries of each whole block of a scale, as the kernel computes them."""
    state = State(plain_shape(shape))
    if state.scales[index].size == 1:
        return values
    summaries.set_rounding(state, rounding)
    return Batch(state, np.ascontiguousarray(values), None, False).summarise([index])[0]
