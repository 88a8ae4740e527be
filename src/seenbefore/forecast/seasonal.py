"""From the seasonal history to an even grid, and from each cell's outcomes back to the rows to come."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.forecast import marginals, regression
from seenbefore.forecast.analogues import Grid, by_phase
from seenbefore.forecast.regression import Past
from seenbefore.kernel.seasons.profiles import SLOTS
from seenbefore.kernel.seasons.seasonal_history import ENTRIES

_LEAST_CYCLES, _LEAST_CELLS = 2, 12
_MOST_CELLS = 7 * SLOTS  # That are fitted. Later ones repeat the last season of these.
_MOST_CYCLES = 56
_ODD_CYCLES = 2  # One odd day may lie across two.
_ROOT_OFFSET = 0.01  # Of the mean. The square root is too steep at zero.


class Layout(NamedTuple):
    """An even grid in time, whose cell zero holds the seasonal history's last entry."""

    origin: float
    length: float
    grid: Grid

    @classmethod
    def of(cls, seasons: Sequence[float], step: float) -> Self | None:
        """None if no season holds two steps."""
        if not (usable := [length for length in seasons if length > 1.9 * step]):
            return None
        cycle = round(usable[0] / max(step, seasons[0] / SLOTS))
        length = usable[0] / cycle
        return cls(0.0, length, Grid(cycle, tuple(longer / length for longer in usable[1:])))

    def ending_at(self, latest: float, step: float) -> Self:
        is_dense = step < 0.9 * self.length
        return self._replace(origin=round(latest / self.length) * self.length if is_dense else latest)

    def places(self, times: Floats) -> Floats:
        return (times - self.origin) / self.length

    def past(self, times: Floats, values: Floats) -> Floats:
        """The `ENTRIES` cells up to zero. Where two entries share one, the later stands."""
        cells, result = np.round(self.places(times)) + ENTRIES - 1, np.full(ENTRIES, np.nan)
        kept = (cells >= 0) & (cells < ENTRIES) & ~np.isnan(values)
        result[cells[kept].astype(int)] = values[kept]
        return result

    def future(self, places: Floats, values: Floats) -> Floats:
        """The mean of the values in each cell after zero, as far as forecasts are fitted."""
        cells = np.round(places)
        kept = (cells >= 1) & (cells <= _MOST_CELLS) & ~np.isnan(values)
        totals, counts = (
            np.bincount(cells[kept].astype(int) - 1, w, _MOST_CELLS) for w in (values[kept], None)
        )
        return totals / np.where(counts > 0, counts, np.nan)

    def at(self, cells: Floats, places: Floats) -> Floats:
        """The cells of `past` and then `future`, at some places after zero."""
        known = np.flatnonzero(~np.isnan(cells[ENTRIES:]))
        return np.asarray(
            np.interp(places, known + 1, cells[ENTRIES + known]) if len(known) else np.nan * places
        )


def _recurring(cells: Floats, cycle: int) -> tuple[float, float]:
    """Limits past which a value is an outage or an error code, and says nothing of what is to come.

    They are well outside all that several cycles have reached, and where the stream now is.
    """
    table = by_phase(cells, cycle)
    table = table[~np.isnan(table).all(axis=1)]
    rank, now = min(_ODD_CYCLES, len(table) // 3), np.median(cells[~np.isnan(cells)][-3:])
    low = min(np.sort(np.nanmin(table, axis=1))[rank], now)
    high = max(np.sort(np.nanmax(table, axis=1))[-1 - rank], now)
    return low - (high - low), high + (high - low)


def _sound(cells: Floats, cycle: int) -> Floats:
    if np.isnan(cells).all():
        return cells
    low, high = _recurring(cells, cycle)
    return np.where((cells < low) | (cells > high), np.nan, cells)


class _Units(NamedTuple):
    """Those in which a channel is fitted. Noise grows with the level in most that are never negative."""

    offset: float | None
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, means: Floats) -> Self:
        units = cls(_ROOT_OFFSET * means.mean() if means.min() >= 0 else None)
        plain = units.into(means)
        return units._replace(centre=np.median(plain), spread=plain.std())

    def into(self, values: Floats) -> Floats:
        plain = values if self.offset is None else np.sqrt(np.maximum(values, 0) + self.offset)
        return (plain - self.centre) / self.spread

    def back(self, values: Floats) -> Floats:
        values = values * self.spread + self.centre
        return values if self.offset is None else np.maximum(np.maximum(values, 0) ** 2 - self.offset, 0)


def _folded(ahead: Floats, grid: Grid, known: int) -> Floats:
    """Distances that the past is too short to judge, or that cost too much, go back by whole seasons."""
    reach = max(min(known // 3, _MOST_CELLS, _MOST_CYCLES * grid.cycle), grid.cycle)
    period = max(length for length in (grid.cycle, *grid.longer) if length <= reach)
    return np.maximum(ahead - period * np.maximum(np.ceil((ahead - reach) / period), 0), 1)


def path(past: Past, grid: Grid, places: Floats) -> Floats | None:
    """(mean then levels, place), for places in cells after the last of a `past` in the channel's own units.

    None if the past is too short, or has not varied.
    """
    means, samples = _sound(past.means, grid.cycle), _sound(past.samples, grid.cycle)
    cells = np.flatnonzero(~np.isnan(means))
    if len(cells) < _LEAST_CELLS or cells[-1] - cells[0] + 1 < _LEAST_CYCLES * grid.cycle:
        return None
    units, known = _Units.of(means[cells]), slice(cells[0], cells[-1] + 1)
    if not units.spread > 0:
        return None
    ahead = _folded(places + ENTRIES - known.stop, grid, known.stop - known.start)
    inputs = [np.append(_sound(each[:ENTRIES], grid.cycle), each[ENTRIES:]) for each in past.inputs]
    samples = np.where(np.isnan(samples), means, samples)
    past = Past(
        units.into(means[known]), units.into(samples[known]), [each[known.start :] for each in inputs]
    )
    found = units.back(regression.quantiles(past, grid, math.ceil(ahead.max() - 1e-6)))
    if not len(cells := np.flatnonzero(~np.isnan(found[:, 0]))):
        return None
    table = np.vstack([found[cells] @ marginals.SHARES, found[cells].T])
    return np.array([np.interp(ahead, cells + 1, row) for row in table])
