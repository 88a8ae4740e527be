"""What earlier cycles say of each cell of an even grid, and how far the stream has lately been from that.

An analogue of a cell is the cell a whole number of cycles before it. Each base forecast is a weighted mean of
analogues: of the last few cycles, of the same point in a longer season, of cycles whose shape there is
usually alike (a Tuesday is like a Wednesday), or of those that began as this one has (a holiday is like
a Sunday). Tables are (cell, analogue), and the cells run on past the last known one.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore.forecast.smoothing import doubting, smoothed

Cells: TypeAlias = NDArray[np.intp]

_MOST_ANALOGUES = 56
# The cycles over which an analogue's weight falls by a factor of e.
_LATELY, _FORMERLY, _EVER = 1.5, 10.0, 30.0
_LONGER_CYCLES = 3.0  # The same, in cycles of a longer season.
# Shares of a cycle: what counts as "about then", and as "just now".
_ABOUT, _JUST_NOW = 1 / 8, 1 / 6
_UNLIKE = 0.05  # The weight left to a cycle that is usually unlike, since it may be like today.
_ROUNDS = 3  # After two, an odd day that has most of the weight still shows in the mean.
_TINY = 1e-9  # Values are in units of the stream's spread.


class Grid(NamedTuple):
    cycle: int
    """The cells in the shortest season."""
    longer: tuple[float, ...]
    """The cells in each longer one."""


def recent(values: Floats, span: float) -> Floats:
    """A running mean along the first axis, which is zero until there has been a value."""
    return smoothed(np.ascontiguousarray(values).reshape(len(values), -1), float(span)).reshape(values.shape)


class Table:
    """A series at each of some lags, with zero in place of what is not known."""

    def __init__(self, series: Floats, lags: Floats) -> None:
        most = int(lags.max())
        padded = np.concatenate([np.full(most, np.nan), series])
        windows = np.lib.stride_tricks.sliding_window_view(padded, most + 1)
        self.values = np.ascontiguousarray(windows[:, most - lags.astype(int)])
        self.is_known = ~np.isnan(self.values)
        self.values[~self.is_known] = 0

    def mean(self, weights: Floats) -> Floats:
        """NaN where no analogue is known."""
        weights = weights * self.is_known
        total = weights.sum(axis=1)
        return np.asarray(np.vecdot(weights, self.values) / np.where(total > 0, total, np.nan))

    def robust_mean(self, weights: Floats, otherwise: Floats) -> tuple[Floats, Floats]:
        """That, in which an odd day counts little, and the weights that it came from."""
        weights = doubting(self.values, weights * self.is_known, _ROUNDS)
        return np.where(weights.any(axis=1), np.vecdot(weights, self.values), otherwise), weights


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
        return np.ones((len(series), len(cycles)))
    level = 0.5 * (recent(series, period) + recent(series[::-1], period)[::-1])
    table = by_phase(series - level, period)
    table[:, np.isnan(table).all(axis=0)] = 0
    course, width = np.nanmedian(table, axis=0), _ABOUT * grid.cycle
    noise = _about(np.nanmean(np.abs(table - course), axis=0), width) ** 2 + _TINY
    earlier = np.stack([np.roll(course, shift) for shift in range(0, period, grid.cycle)])
    alike = 1 / (1 + _about((course - earlier) ** 2, width) / (1.5 * noise)) ** 2
    return np.asarray(alike[cycles.astype(int) % len(alike)].T.copy()[np.arange(len(series)) % period])


class BaseForecasts:
    """For cells that are more than `skipped` cycles ahead, and no more than one cycle further."""

    def __init__(self, series: Floats, known: int, grid: Grid, skipped: int) -> None:
        ages = np.arange(np.clip(known // grid.cycle - skipped, 1, _MOST_ANALOGUES), dtype=float)
        cycles = skipped + 1 + ages
        self._lags = cycles * grid.cycle
        self._table, alike = Table(series, self._lags), likeness(series, grid, cycles)
        self.level, lately = recent(series, grid.cycle), np.exp(-ages / _LATELY)

        chosen = (lately, alike * lately, alike * np.exp(-ages / _FORMERLY))
        found = [self._table.robust_mean(weights, self.level) for weights in chosen]
        means, self._weights = [mean for mean, _ in found], [weights for _, weights in found]
        for period in grid.longer:
            count = np.arange(max(min(known, self._lags[-1]) // period, 1))
            table = Table(series, np.round((np.ceil(self._lags[0] / period) + count) * period))
            means.append(table.robust_mean(np.exp(-count / _LONGER_CYCLES), means[2])[0])
        self._means, spans = np.column_stack(means), (1.0, _JUST_NOW * grid.cycle, grid.cycle)
        self._departures = np.hstack(
            [recent((series[:, None] - self._means)[:known], span) for span in spans]
        )

        misses = np.where(self._table.is_known, series[:, None] - self._table.values, np.nan)[:known]
        distances = np.where(np.isnan(misses), np.inf, recent(misses * misses, _ABOUT * grid.cycle) + _TINY)
        nearness = np.minimum(distances.min(axis=1, keepdims=True), 1) / distances
        self._matches = nearness * np.sqrt(nearness) * np.exp(-ages / _EVER)
        self._alike = (alike + _UNLIKE) * self._table.is_known
        self._misses = [recent(misses, span) for span in (1.0, grid.cycle)]

    def at(self, origins: Cells, targets: Cells) -> tuple[Floats, Floats]:
        """With a row for each pair: the base forecasts' values at the target, and the origin's departures."""
        table, values = self._table.values[targets], self._means[targets]
        weights = doubting(table, self._matches[origins] * self._alike[targets], 1)
        matched = np.where(weights.any(axis=1), np.vecdot(weights, table), values[:, 0])
        departures = [np.vecdot(weights, misses[origins]) for misses in self._misses]
        return np.column_stack([values, matched]), np.column_stack([self._departures[origins], *departures])

    def surprises(self, other: Floats) -> list[Floats]:
        """Another series less its analogues, weighted as in the quickest and slowest base forecasts."""
        table = Table(other, self._lags)
        return [np.nan_to_num(other - table.mean(self._weights[index])) for index in (0, -1)]
