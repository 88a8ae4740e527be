"""The seasons of a series of days, weeks or months, and the effects of its holidays and inputs.

A cell's season comes from the other cycles alone. So its errors are as large as a forecast's would be, and
they say how far each estimate should be trusted.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats

_KEPT = (0.6, 0.85, 1.0)  # Of its weight, by a cycle that is one further away.
_WIDTHS = (1 / 52, 1 / 20, 1 / 6)  # Of a season, over which it is smoothed.
_MOST_CYCLES, _RECENT_CYCLES, _RECENT_CELLS = 30, 5, 180
_LEAST_CASES, _WILD = 6, 4.5  # A departure counts as at most this many median ones.


class Calendar(NamedTuple):
    """An even grid, from a channel's first cell to the last that is to come."""

    periods: tuple[float, ...]
    """In cells, shortest first."""
    causes: Floats
    """By cell: the inputs, and whether it is a holiday or beside one."""
    stand_ins: NDArray[np.intp]
    """The cell whose season each has: its own, or for a holiday a Sunday's."""


def weights_by_loss(losses: Floats, cases: float) -> Floats:
    """The experts' posterior, tempered since overlapping errors are far from independent."""
    losses = losses + 1e-12 * losses.max() + np.finfo(float).tiny
    weights = (losses.min() / losses) ** (2 * math.sqrt(cases))
    return np.asarray(weights / weights.sum())


def _centred_mean(values: Floats, width: float) -> Floats:
    reach = math.ceil((width - 1) / 2)
    kernel = np.clip((width + 1) / 2 - np.abs(np.arange(-reach, reach + 1)), 0, 1)
    total = np.convolve(np.nan_to_num(values), kernel)[reach:][: len(values)]
    weight = np.convolve(~np.isnan(values), kernel)[reach:][: len(values)]
    return np.asarray(total / np.where(weight > 0, weight, np.nan))


def _trend(series: Floats, width: float) -> Floats:
    """A centred mean. At the ends, where that would have only part of a season, it follows a damped line."""
    found, reach = _centred_mean(series, width), math.ceil((width - 1) / 2)
    if reach and (span := min(2 * reach, len(series) - 2 * reach - 1)) > 1:
        for side in (found, found[::-1]):
            slope = 0.7 * np.nan_to_num(side[reach] - side[reach + span]) / span
            side[:reach] = side[reach] + slope * np.arange(reach, 0, -1)
    return found


def _other_cycles(departures: Floats, cells: int, period: float) -> Floats:
    """Their mean at each of so many cells, with a row for each of `_KEPT`."""
    most = min(int(cells / period), _MOST_CYCLES)
    cycles = np.setdiff1d(np.arange(-most, most + 1), [0])
    lags, weights = np.round(cycles * period).astype(int), np.power.outer(_KEPT, np.abs(cycles))
    padded = np.pad(departures, (lags.max(), lags.max() + cells - len(departures)), constant_values=np.nan)
    table = np.lib.stride_tricks.sliding_window_view(padded, cells)[lags.max() + lags]
    is_there = ~np.isnan(table)
    total, weight = weights @ np.where(is_there, table, 0), weights @ is_there.astype(float)
    return np.asarray(total / np.where(weight > 0, weight, np.nan))


def _trust(moves: Floats, expected: Floats, weights: Floats) -> tuple[float, float]:
    """The share of the expected moves that comes true, and the part of the moves that is then left."""
    kept = ~np.isnan(moves + expected)
    if kept.sum() < _LEAST_CASES or not expected[kept].any():
        return 0.0, 1.0
    moves, expected = (one[kept] - one[kept].mean() for one in (moves, expected))
    weights, share = weights[kept], 0.0
    for _ in range(3):
        sizes = np.abs(moves - share * expected)
        robust = weights * expected / np.maximum(sizes / (weights @ sizes / weights.sum() or 1), 1)
        share = min(max(robust @ moves / (robust @ expected or 1), 0.0), 1.1)
    return share, weights @ np.abs(moves - share * expected) / (weights @ np.abs(moves) or 1)


def _season_from(series: Floats, departures: Floats, cells: int, period: float) -> Floats:
    """Long and short memories, sharp and smooth, are mixed by how well they foretell the series' moves."""
    lag, known = max(round(period / 13), 1), len(series)
    weights = np.exp(np.arange(lag - known, 0) / max(_RECENT_CYCLES * period, _RECENT_CELLS))
    moves, widths = series[lag:] - series[:-lag], {max(period * part, 1) for part in _WIDTHS}
    tried = [
        _centred_mean(one, width) for one in _other_cycles(departures, cells, period) for width in widths
    ]
    shares, losses = np.array(
        [_trust(moves, one[lag:known] - one[: known - lag], weights) for one in tried]
    ).T
    return np.asarray(shares * weights_by_loss(losses, 4 * weights.sum() / lag) @ np.nan_to_num(tried))


def _tamed(departures: Floats) -> Floats:
    sizes = np.abs(departures[~np.isnan(departures)])
    reach = (_WILD * float(np.median(sizes)) if len(sizes) else 0) or np.inf
    return departures.clip(-reach, reach)


def _seasons(series: Floats, cells: int, periods: tuple[float, ...]) -> Floats:
    found, known = np.zeros(cells), len(series)
    for period in (period for period in periods if known > period + max(_LEAST_CASES, period / 8)):
        rest = series - found[:known]
        first = _season_from(rest, rest - _trend(rest, period), cells, period)[:known]
        # With most of the season gone, a trend can follow more closely, and odd cells stand out.
        wild = rest - first - _trend(rest - first, max(period / 16, 7))
        calm = rest - wild + _tamed(wild)
        found += _season_from(rest, calm - _trend(calm, period), cells, period)
    return found


def _effects(series: Floats, causes: Floats) -> Floats:
    """By least squares on the steps, with each slope shrunk by its standard error."""
    steps, moves = np.diff(series[kept := ~np.isnan(series)]), np.diff(causes[: len(series)][kept], axis=0)
    inverse = np.linalg.pinv(moves)
    slopes = inverse @ steps
    variances = (inverse**2).sum(axis=1) * np.var(steps - moves @ slopes)
    return np.asarray(causes @ (slopes * np.maximum(1 - variances / np.where(slopes, slopes**2, 1), 0)))


def explained(series: Floats, calendar: Calendar) -> Floats:
    """What the calendar adds to each of its cells. The series fills the first of them."""
    (cells, causes), known = calendar.causes.shape, len(series)
    is_usual, effects = calendar.stand_ins[:known] == np.arange(known), np.zeros(cells)
    for _ in range(1 + bool(causes)):
        usual = np.where(is_usual, series - effects[:known], np.nan)
        seasons = _seasons(usual, cells, calendar.periods)[calendar.stand_ins]
        effects = _effects(series - seasons[:known], calendar.causes) if causes else effects
    return seasons + effects
