"""Refusing rows that blend several series, which a column that is left out tells apart.

Such a column differs from a label, like `on` and `off`, in that the rows make more sense apart than together.
"""

from collections.abc import Callable, Sequence, Sized
from functools import cache, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore.io import column_names, column_roles
from seenbefore.io.cells import CellKind, as_flag, quoted
from seenbefore.io.channels import Choice, Columns
from seenbefore.io.column_roles import Keys
from seenbefore.io.times.columns import read_column
from seenbefore.io.times.reading import Reading

Codes: TypeAlias = NDArray[np.integer[Any]]  # A number from 0 up for each row. Equal cells share one.
Seconds: TypeAlias = Callable[[], Floats]  # Called only if needed. A time that cannot be read is NaN.

_LEAST_ROWS = 3  # Outside the longest series. Fewer are strays.
_LEAST_TURNS = 10
_LEFT_OVER = 0.02  # The share of the disorder that may remain once the series are apart.
_LEVELS_APART = 5  # A label that only cuts noise in two gives about 3.


class Suspects(NamedTuple):
    """The cells of the columns that are left out, and might tell series apart. None is missing."""

    texts: dict[str, list[Any]]
    identifiers: dict[str, list[Any]]


class BlendError(InputError):
    """The refusal of a table whose columns `names` separate series, beside any keys `by` and tags `pivot`."""

    def __init__(self, suspects: Suspects, names: list[str], by: Sequence[str], pivot: Sequence[str]) -> None:
        cells = (suspects.texts | suspects.identifiers)[names[0]]
        examples = list(dict.fromkeys(str(cell) for cell in cells if cell is not None))
        shown = ", ".join([*map(quoted, examples[:3]), *["..."] * (len(examples) > 3)])
        subject = "column {} separates" if len(names) == 1 else "columns {} separate"
        cause = f"{subject.format(' and '.join(map(quoted, names)))} several series ({shown})"
        advice = "; give {} to make each a channel, or {} to track each apart; if the rows are one series, {}"
        tags, keys = [*pivot, *names], [*by, *names]
        flags = (f"--pivot {as_flag(tags)}", f"--by {as_flag(keys)}", f"give --ignore {as_flag(names)}")
        super().__init__(cause + advice.format(*flags))
        as_pivot = f"pivot={_argument(tags)} (to sb.track)"
        self.in_python = cause + advice.format(as_pivot, f"by={_argument(keys)}", f"drop {_argument(names)}")


def _argument(names: Sequence[str]) -> str:
    return repr(names[0] if len(names) == 1 else list(names))


def require_one_series(
    columns: Columns, choice: Choice, times: Any, keys: Keys | None, by: Sequence[str], named: Sequence[Any]
) -> None:
    """`times` are any that were given apart from the columns. The `named` channels may hold words."""
    if columns.length < 2:
        return
    length = column_roles.sample_length(len(columns.names))
    others = [name for name in columns.names if name != choice.time and name not in named]
    worded = [name for name in others if columns.may_hold_text(name)]
    texts = {str(n): columns.cells(n) for n in worded if columns.sample(n, length).kind is CellKind.TEXT}
    left_out = [name for name in columns.names if str(name) in choice.left_out and name not in worded]
    identifiers = {str(n): columns.cells(n) for n in left_out if column_names.names_identifier(str(n))}
    if not (texts or identifiers):
        return
    owners = np.zeros(columns.length, np.intp) if keys is None else keys(columns.length)
    if len(owners) != columns.length:  # The caller refuses such keys.
        return
    times = columns.times(choice.time)[0] if times is None else times
    is_timed = isinstance(times, Sized) and len(times) == columns.length
    seconds = (lambda: read_column(times, Reading()).seconds) if is_timed else None
    values = columns.numbers([name for name in choice.channels if name not in (*worded, *named)])
    require_unblended(Suspects(texts, identifiers), owners, seconds, values, by)


def require_unblended(
    suspects: Suspects, keys: Codes, times: Seconds | None, values: Floats, by: Sequence[str]
) -> None:
    """The refusal in Python's terms."""
    if names := separating(suspects, keys, times, values):
        raise InputError(BlendError(suspects, names, by, ()).in_python)


def separating(suspects: Suspects, keys: Codes, times: Seconds | None, values: Floats) -> list[str]:
    """The columns that separate series within a key: one if that is enough, and none if the rows are one."""
    seconds, texts = cache(times or (lambda: None)), suspects.texts
    splits = {
        name: series
        for name, cells in (texts | suspects.identifiers).items()
        if not column_names.names_cycle(name) and _is_split(keys, series := paired(keys, _labels(cells)))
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


def _labels(cells: list[Any]) -> Codes:
    """An empty cell starts no series of its own, and a column that is mostly empty holds only remarks."""
    numbers: dict[str, int] = {}
    codes = np.array([numbers.setdefault(str(cell), len(numbers)) for cell in cells], np.intp)
    is_empty = np.array([cell is None for cell in cells])
    if 2 * np.count_nonzero(is_empty) >= len(codes):
        return np.zeros_like(codes)
    return np.where(is_empty, np.bincount(codes[~is_empty]).argmax(), codes)


def paired(first: Codes, second: Codes) -> Codes:
    """Codes that are equal where both of these are."""
    pairs = first.astype(np.int64) * (int(second.max(initial=0)) + 1) + second
    return np.unique(pairs, return_inverse=True)[1]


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
    is_interleaved = is_named and _are_brief(turns, before)
    if is_interleaved and (_are_polled(returns, series, own_before) or _differ(across, within)):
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
    known = np.isfinite(across + within).sum(axis=0)
    apart = np.count_nonzero(across > _LEVELS_APART * within, axis=0) > 0.75 * known
    return bool(telling.any() and apart[telling].mean() >= 0.5)
