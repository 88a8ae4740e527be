"""The one rule for whether a column that is left out tells several series apart. docs/files.md states it.

Such a column differs from a label, like `on` and `off`, in that the rows make more sense apart than together.
"""

import shlex
from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore.io import column_names
from seenbefore.io.cells import quoted

Codes: TypeAlias = NDArray[np.integer[Any]]  # A number from 0 up for each row. Equal cells share one.

_LEAST_ROWS = 3  # Outside the longest series. Fewer are strays.
_LEAST_TURNS = 10
_LEFT_OVER = 0.02  # The share of the disorder that may remain once the series are apart.
_LEVELS_APART = 5  # A label that only cuts noise in two gives about 3.


class BlendError(InputError):
    """The refusal of a table whose columns `names` separate series, beside any keys `by` and tags `pivot`."""

    def __init__(
        self, names: Sequence[str], examples: Sequence[str], by: Sequence[str], pivot: Sequence[str]
    ) -> None:
        shown = ", ".join([*map(quoted, examples[:3]), *["..."] * (len(examples) > 3)])
        subject = "column {} separates" if len(names) == 1 else "columns {} separate"
        cause = f"{subject.format(' and '.join(map(quoted, names)))} several series ({shown})"
        advice = "; give {} to make each a channel, or {} to track each apart; if the rows are one series, {}"
        tags, keys = [*pivot, *names], [*by, *names]
        flags = (f"--pivot {_flag(tags)}", f"--by {_flag(keys)}", f"give --ignore {_flag(names)}")
        super().__init__(cause + advice.format(*flags))
        arguments = (
            f"pivot={_argument(tags)} (to sb.track)",
            f"by={_argument(keys)}",
            f"drop {_argument(names)}",
        )
        self.in_python = cause + advice.format(*arguments)


def _flag(names: Sequence[str]) -> str:
    return shlex.quote(",".join(f'"{name}"' if "," in name else name for name in names))


def _argument(names: Sequence[str]) -> str:
    return repr(names[0] if len(names) == 1 else list(names))


def separating(
    texts: Mapping[str, Codes],
    identifiers: Mapping[str, Codes],
    keys: Codes,
    times: Callable[[], Floats] | None,
    values: Floats,
) -> list[str]:
    """The columns that separate series within a key: one if that is enough, and none if the rows are one.

    `times` is called only if needed, and gives NaN for a time that cannot be read.
    """
    seconds = cache(times or (lambda: None))
    splits = {
        name: series
        for name, codes in {**texts, **identifiers}.items()
        if not column_names.names_cycle(name) and _is_split(keys, series := paired(keys, codes))
    }
    trials = [[name] for name in sorted(splits, key=lambda name: not column_names.may_name_series(name))]
    for name in splits:
        if name in texts and column_names.names_series(name):
            return [name]
    for names in trials + ([list(splits)] if len(splits) > 1 else []):
        series = reduce(paired, (splits[name] for name in names))
        is_named = len(names) == 1 and names[0] in texts and column_names.may_name_series(names[0])
        if _is_split(keys, series) and _are_apart(keys, series, seconds(), values, is_named):
            return names
    return []


def labels(codes: Codes, is_empty: NDArray[np.bool_]) -> Codes:
    """An empty cell starts no series of its own, and a column that is mostly empty holds only remarks."""
    if 2 * np.count_nonzero(is_empty) >= len(codes):
        return np.zeros_like(codes)
    return np.where(is_empty, np.bincount(codes[~is_empty]).argmax(), codes)


def paired(first: Codes, second: Codes) -> Codes:
    """Codes that are equal where both of these are."""
    return np.unique(first.astype(np.int64) * (int(second.max(initial=0)) + 1) + second, return_inverse=True)[
        1
    ]


def _is_split(keys: Codes, series: Codes) -> bool:
    """Whether some key has several values that repeat, as free text and garbled cells do not."""
    _, firsts, counts = np.unique(series, return_index=True, return_counts=True)
    owners = keys[firsts[counts > 1]]
    return len(np.unique(owners)) < len(owners) and 2 * len(counts) <= len(series)


def _are_apart(keys: Codes, series: Codes, times: Floats | None, values: Floats, is_named: bool) -> bool:
    before, own_before = _previous(keys), _previous(series)
    turns = (before >= 0) & (series != series[before])
    returns = np.flatnonzero(turns & (own_before >= 0))
    across, within = (np.abs(values[returns] - values[at[returns]]) for at in (before, own_before))
    if is_named and times is None and not len(returns):
        return True
    if (
        is_named
        and _are_brief(turns, before)
        and (_are_polled(returns, series, own_before) or _differ(across, within))
    ):
        return True
    longest = np.zeros(keys.max() + 1, np.int64)
    np.maximum.at(longest, keys, np.bincount(series)[series])
    others = len(series) - int(longest.sum())
    if others < _LEAST_ROWS:
        return False
    if times is not None and (
        _share_times(keys, series, times, others) or _go_back(before, own_before, times)
    ):
        return True
    return len(returns) >= max(_LEAST_TURNS, len(values) / 4) and _differ_clearly(across, within)


def _previous(groups: Codes) -> Codes:
    """The place of the last earlier row in each row's group, or -1."""
    order, previous = np.argsort(groups, kind="stable"), np.full(len(groups), -1)
    previous[order[1:]] = np.where(np.diff(groups[order]) == 0, order[:-1], -1)
    return previous


def _are_brief(turns: NDArray[np.bool_], before: Codes) -> bool:
    """Whether values often last for one row, as the label of a regime does not."""
    brief = np.count_nonzero(turns & turns[before])
    return bool(brief >= 2 and 3 * brief >= np.count_nonzero(turns))


def _are_polled(returns: Codes, series: Codes, own_before: Codes) -> bool:
    """Whether each value comes back at regular steps."""
    steps = len(np.unique(paired(series[returns], returns - own_before[returns])))
    return 0 < 3 * steps <= len(returns) and steps <= len(np.unique(series[returns]))


def _differ(across: Floats, within: Floats) -> bool:
    """Whether in some channel a row is, on average, nearer its own series' last than its neighbour."""
    known = np.isfinite(across + within)
    factor = 1.5 + 20 / known.sum(axis=0).clip(1)  # A few rows must differ by more.
    return bool((across.sum(axis=0, where=known) > factor * within.sum(axis=0, where=known)).any())


def _share_times(keys: Codes, series: Codes, times: Floats, others: int) -> bool:
    """Whether times come several times over, and only once in each series."""
    known = ~np.isnan(times)
    moments = np.unique(times[known], return_inverse=True)[1]
    together, apart = (len(moments) - paired(by[known], moments).max(initial=-1) - 1 for by in (keys, series))
    return bool(2 * together >= others > 0 and apart <= _LEFT_OVER * together)


def _go_back(before: Codes, own_before: Codes, times: Floats) -> bool:
    """Whether the times start over from one series to the next, whichever way they run."""
    steps, own_steps = (np.nan_to_num((times - times[at])[at >= 0]) for at in (before, own_before))
    direction = 1 if np.sign(own_steps).sum() >= 0 else -1
    together, apart = (-(direction * part).clip(max=0).sum() for part in (steps, own_steps))
    span = np.fmax.reduce(times) - np.fmin.reduce(times)
    return bool(4 * together >= span > 0 and apart <= _LEFT_OVER * together)


def _differ_clearly(across: Floats, within: Floats) -> bool:
    """Whether most rows are far nearer their own series' last than their neighbour, in most channels."""
    # A channel that never moves within a series is the label over again, as a number.
    telling = np.nansum(within, axis=0) > 0
    apart = np.count_nonzero(across > _LEVELS_APART * within, axis=0) > 0.75 * np.isfinite(
        across + within
    ).sum(0)
    return bool(telling.any() and apart[telling].mean() >= 0.5)
