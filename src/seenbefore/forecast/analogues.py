"""What earlier cycles say of each cell of an even grid, and how far the stream has lately been from that.

An analogue of a cell is the cell a whole number of cycles before it. Each base forecast is a weighted mean of
analogues: of the last few cycles, of the same point in a longer season, of cycles whose shape there is
usually alike (a Tuesday is like a Wednesday), or of those that began as this one has (a holiday is like
a Sunday). Tables are (analogue, cell), and the cells run on past the last known one.
"""

from typing import NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.kernel.seasons.seasonal_history import smoothed

_MOST_ANALOGUES = 56
# The cycles over which an analogue's weight falls by a factor of e.
_LATELY, _FORMERLY, _EVER = 1.5, 10.0, 30.0
_LONGER_CYCLES = 3.0  # The same, in cycles of a longer season.
# Shares of a cycle: what counts as "about then", and as "just now".
_ABOUT, _JUST_NOW = 1 / 8, 1 / 6
_UNLIKE = 0.05  # The weight left to a cycle that is usually unlike, since it may be like today.
# An analogue this many mean distances from the rest keeps a quarter of its weight.
_DOUBTFUL, _ROUNDS = 2.0, 3
_TINY = 1e-9  # Values are in units of the stream's spread.


class Grid(NamedTuple):
    cycle: int
    """The cells in the shortest season."""
    longer: tuple[float, ...]
    """The cells in each longer one."""


def recent(values: Floats, span: float) -> Floats:
    """A running mean along the last axis, which is zero until there has been a value."""
    found = smoothed(np.ascontiguousarray(np.atleast_2d(values)), float(span)).reshape(values.shape)
    found[np.isnan(found)] = 0
    return found


class Table:
    """A series at each of some lags, with zero in place of what is not known."""

    def __init__(self, series: Floats, lags: Floats) -> None:
        most = int(lags.max())
        padded = np.concatenate([np.full(most, np.nan), series])
        self.values = np.stack([padded[most - lag :][: len(series)] for lag in lags.astype(int)])
        self.is_known = ~np.isnan(self.values)
        self.values[~self.is_known] = 0

    def mean(self, weights: Floats) -> Floats:
        """NaN where no analogue is known."""
        return _mean(self.values, weights * self.is_known, np.nan)

    def doubting(self, weights: Floats) -> Floats:
        return _doubting(self.values, weights * self.is_known, _ROUNDS)


def _mean(table: Floats, weights: Floats, otherwise: Floats | float = 0.0) -> Floats:
    total = weights.sum(axis=0)
    return np.where(
        total > 0, np.einsum("ac,ac->c", weights, table) / np.where(total > 0, total, 1), otherwise
    )


def _doubting(table: Floats, weights: Floats, rounds: int) -> Floats:
    """The weights, less for each analogue that is far from the others, as an odd day is."""
    trusted = weights
    for _ in range(rounds):
        distances = np.abs(table - _mean(table, trusted))
        distances /= _DOUBTFUL * _mean(distances, trusted) + _TINY
        trusted = weights / (1 + distances * distances) ** 2
    return trusted


def by_phase(values: Floats, period: int) -> Floats:
    """A row for each period."""
    return np.pad(values, (0, -len(values) % period), constant_values=np.nan).reshape(-1, period)


def _about(values: Floats, width: float) -> Floats:
    """Smoothed around a circle, along the last axis."""
    period = values.shape[-1]
    bell = np.exp(-0.5 * (np.minimum(np.arange(period), period - np.arange(period)) / width) ** 2)
    return np.maximum(np.fft.irfft(np.fft.rfft(values) * np.fft.rfft(bell / bell.sum()), period), 0)


def likeness(series: Floats, grid: Grid, cycles: Floats) -> Floats:
    """How like each cell is to those `cycles` before, going by the usual course of the next longer season."""
    period = round(grid.longer[0]) if grid.longer else 0
    if not period or period % grid.cycle or np.count_nonzero(~np.isnan(series)) < 2 * period:
        return np.ones((len(cycles), len(series)))
    level = 0.5 * (recent(series, period) + recent(series[::-1], period)[::-1])
    table = by_phase(series - level, period)
    table[:, np.isnan(table).all(axis=0)] = 0
    course, width = np.nanmedian(table, axis=0), _ABOUT * grid.cycle
    noise = _about(np.nanmean(np.abs(table - course), axis=0), width) ** 2 + _TINY
    earlier = np.stack([np.roll(course, shift) for shift in range(0, period, grid.cycle)])
    alike = 1 / (1 + _about((course - earlier) ** 2, width) / (1.5 * noise)) ** 2
    return np.asarray(alike[cycles.astype(int) % len(alike)][:, np.arange(len(series)) % period])


class BaseForecasts:
    """For cells that are more than `skipped` cycles ahead, and no more than one cycle further."""

    def __init__(self, series: Floats, known: int, grid: Grid, skipped: int) -> None:
        ages = np.arange(np.clip(known // grid.cycle - skipped, 1, _MOST_ANALOGUES), dtype=float)[:, None]
        cycles = skipped + 1 + ages[:, 0]
        self._known, self._lags = known, cycles * grid.cycle
        self._spans = (1.0, _JUST_NOW * grid.cycle, float(grid.cycle))
        self._table, alike = Table(series, self._lags), likeness(series, grid, cycles)
        self.level = recent(series, grid.cycle)

        lately = np.exp(-ages / _LATELY)
        chosen = (lately, alike * lately, alike * np.exp(-ages / _FORMERLY))
        self._weights = [self._table.doubting(weights) for weights in chosen]
        self._means = [_or_else(self._table.mean(weights), self.level) for weights in self._weights]
        for period in grid.longer:
            count = np.arange(max(min(known, self._lags[-1]) // period, 1))
            table = Table(series, np.round((np.ceil(self._lags[0] / period) + count) * period))
            mean = table.mean(table.doubting(np.exp(-count[:, None] / _LONGER_CYCLES)))
            self._means.append(_or_else(mean, self._means[2]))
        self._departures = [
            recent((series - mean)[:known], span) for mean in self._means for span in self._spans
        ]

        misses = np.where(self._table.is_known, series - self._table.values, np.nan)[:, :known]
        distances = np.where(np.isnan(misses), np.inf, recent(misses**2, _ABOUT * grid.cycle) + _TINY)
        self._matches = (np.minimum(distances.min(axis=0), 1) / distances) ** 1.5 * np.exp(-ages / _EVER)
        self._alike = (alike + _UNLIKE) * self._table.is_known
        self._misses = [recent(misses, span) for span in (1.0, grid.cycle)]

    def at(self, ahead: int) -> tuple[Floats, list[Floats]]:
        """From each known cell: the base forecasts' values `ahead` of it, and its departures."""
        targets = slice(ahead, ahead + self._known)
        table, values = self._table.values[:, targets], [mean[targets] for mean in self._means]
        weights = _doubting(table, self._matches * self._alike[:, targets], rounds=1)
        departures = [_mean(misses, weights) for misses in self._misses]
        return np.stack([*values, _mean(table, weights, values[0])]), [*self._departures, *departures]

    def surprises(self, other: Floats) -> list[Floats]:
        """Another series less its analogues, weighted as in the quickest and slowest base forecasts."""
        table = Table(other, self._lags)
        return [np.nan_to_num(other - table.mean(self._weights[index])) for index in (0, -1)]


def _or_else(values: Floats, others: Floats) -> Floats:
    return np.where(np.isnan(values), others, values)
