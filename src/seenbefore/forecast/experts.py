"""Days, weeks and months ahead: smoothers of the seasonally adjusted series, mixed by their past losses."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore.forecast import marginals
from seenbefore.forecast.analogues import Cells, by_phase, recent
from seenbefore.forecast.decomposition import Calendar, explained, weights_by_loss
from seenbefore.forecast.smoothing import DAMPING, levels_and_trends

_LEAST_VALUES = 8
_RATES = (0.03, 0.1, 0.25, 0.5, 0.9)
# A trend's rate, and the part of the series' slope that goes on: none, half as in the Theta method, or all.
_TRENDS = ((0.0, 0.0), (0.0, 0.5), (0.0, 1.0), (0.1, 0.0))
_MOST_ORIGINS = 600
_JUDGED = np.array([1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144])  # The distances at which errors are measured.
_WEIGHED = 7  # The first so many of them weigh the experts.
# The slope and the weights have seen the errors that set the band, so it widens with the distance.
_DOUBT = 4.0
_GAUSSIAN_BAND = 1.05  # Makes the Student-t's 80% band that of a Gaussian with the same mean error.
_SPANS = (30, 100, 300, 1e4)  # Of the memories that are tried for a series with many zeros.
_MANY_ZEROS = 0.25


def student_quantiles() -> Floats:
    """With four degrees of freedom, which has a closed form and a mean size of one."""
    root = np.sqrt(4 * marginals.LEVELS * (1 - marginals.LEVELS))
    sizes = 2 * np.sqrt(np.abs(np.cos(np.arccos(root) / 3) / root - 1))
    return np.asarray(np.sign(marginals.LEVELS - 0.5) * sizes)


def _forecasts(series: Floats, calendar: Calendar, origins: Cells, ahead: Cells) -> Iterator[Floats]:
    """Each expert's, for these pairs of an origin and a distance."""
    added = explained(series, calendar)
    adjusted, cells = series - added[: len(series)], np.flatnonzero(~np.isnan(series))
    slope = np.polyfit(cells, adjusted[cells], 1, w=np.exp(cells / len(series)))[0]
    damped, added = DAMPING * (1 - DAMPING**ahead) / (1 - DAMPING), added[origins + ahead]
    for rate, (trend_rate, part) in product(_RATES, _TRENDS):
        levels, trends = levels_and_trends(adjusted, rate, trend_rate, part * slope)
        yield levels[origins] + trends[origins] * damped + part * slope * ahead + added


def _smooth(series: Floats, calendar: Calendar, wanted: Cells) -> Floats:
    known, least, most = len(series), float(np.nanmin(series)), float(np.nanmax(series))
    # Cells too deep in a hole to be judged from are no origins, and do not age the errors before them.
    cells, every = np.flatnonzero(~np.isnan(series)), np.arange(known - 1)
    near = every[cells[cells.searchsorted(every, "right")] - every <= _JUDGED[-1]]
    count = min(len(near) - 2, _MOST_ORIGINS)
    origins, ahead = (one.ravel() for one in np.meshgrid(near[::-1][:count], _JUDGED[count / 2 > _JUDGED]))
    kept = (origins + ahead < known) & ~np.isnan(series[np.minimum(origins + ahead, known - 1)])
    kept &= origins >= np.isnan(series).argmin()  # The smoothers have no level before the first value.
    origins, ahead = origins[kept], ahead[kept]
    asked = np.append(origins, np.full(len(wanted), known - 1)), np.append(ahead, wanted)
    table, truths = np.array([*_forecasts(series, calendar, *asked)]), series[origins + ahead]
    if is_positive := least > most / 1000:  # Then seasons and errors may grow with the level.
        table = np.vstack(
            [np.log(np.maximum(table, least / 4)), *_forecasts(np.log(series), calendar, *asked)]
        )
        truths = np.log(truths)
    ages, errors = len(near) - near.searchsorted(origins + ahead), np.abs(table[:, : len(truths)] - truths)
    cases = np.exp(-ages / count) * (ahead <= _JUDGED[_WEIGHED - 1]) / np.sqrt(ahead)
    centres = weights_by_loss(errors @ cases, cases.sum() / _WEIGHED) @ table
    sizes, recency = np.abs(centres[: len(truths)] - truths), np.exp(-ages / max(count / 5, 24))
    sizes = np.minimum(sizes, 4 * (np.bincount(ahead, sizes) / np.bincount(ahead).clip(1))[ahead])
    distances = np.unique(ahead)
    usual = np.maximum.accumulate(
        np.bincount(ahead, recency * sizes)[distances] / np.bincount(ahead, recency)[distances]
    )
    scales = np.interp(wanted, distances, usual) * np.sqrt(np.maximum(wanted / distances[-1], 1))
    scales *= _GAUSSIAN_BAND * np.sqrt(1 + _DOUBT * np.minimum(wanted, distances[-1]) / count)
    found = centres[len(truths) :] + np.outer(student_quantiles(), scales)
    if is_positive:  # A ratio's tail is cut where it would swamp the mean.
        ceiling = np.maximum(centres[len(truths) :], math.log(most)).clip(max=600) + 2
        found = np.exp(np.minimum(found, ceiling))
    return np.vstack([marginals.SHARES @ found, found])


def _intermittent(series: Floats, period: int, wanted: Cells) -> Floats:
    """The past values themselves: recent ones or all, of the same weekday or any, as has done best."""

    def loss(span: float, stride: int) -> float:
        table = by_phase(series, stride)
        errors = (table[1:] - recent(table, span / stride)[:-1]).ravel()[period - stride :]
        return float(np.nansum(errors**2))

    span, stride = min(product(_SPANS[::-1], {1, period}), key=lambda pair: loss(*pair))
    cells, tables = np.flatnonzero(~np.isnan(series)), []
    for phase in range(stride):
        own = cells[cells % stride == phase] if (cells % stride == phase).any() else cells
        tables.append(marginals.of_outcomes(series[own], np.exp((own - own[-1]) / span)))
    return np.array(tables)[(len(series) - 1 + wanted) % stride].T


def _are_shut(series: Floats, period: int) -> NDArray[np.bool_]:
    """The phases that are always zero, as a shop's Sundays are, where the others seldom are."""
    table = by_phase(series, period)[-8:]
    is_shut = ((table == 0).sum(axis=0) >= 3) & ~(np.abs(table) > 0).any(axis=0)
    return np.asarray(is_shut & (not is_shut.all() and np.mean(table[:, ~is_shut] == 0) < _MANY_ZEROS / 2))


def path(series: Floats, calendar: Calendar, wanted: Cells) -> Floats | None:
    """(mean then levels, place), for cells so far after the series' last."""
    period = round(calendar.periods[0]) if calendar.periods and calendar.periods[0] <= 12 else 1
    is_shut = _are_shut(series, period)[np.arange(len(calendar.causes)) % period]
    cells = np.flatnonzero(~np.isnan(series) & ~is_shut[: len(series)])
    if len(cells) < _LEAST_VALUES or np.ptp(series[cells]) == 0:
        return None
    if np.mean(series[cells[-_MOST_ORIGINS:]] == 0) >= _MANY_ZEROS:
        return _intermittent(series, period, wanted)
    # The smoothers are judged on their latest cells, so those must end with a value.
    usable, places = (
        np.where(is_shut[: len(series)], np.nan, series)[: cells[-1] + 1],
        len(series) - 1 + wanted,
    )
    return np.where(is_shut[places], 0, _smooth(usable, calendar, places - cells[-1]))
