"""One channel's forecast for the next cells of an even grid, by regressions at several distances ahead.

Every earlier cell is a case: the base forecasts and the departures from them then, and what followed.
The band comes from those cases' errors.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore.forecast import marginals
from seenbefore.forecast.analogues import BaseForecasts, Cells, Grid, recent

_Cases: TypeAlias = Callable[[Cells, Cells], tuple[Floats, Floats]]

_LEAST_CASES, _MOST_CASES = 12, 1000
_SPACING = 1.7  # Of the distances that are fitted, as a ratio.
_GOLDEN_RATIO = 0.6180339887
# Cases at about the same point in the cycle count most: those within this share of it.
_NEAR, _FAR_WEIGHT = 1 / 12, 0.2
_GROUP_CYCLES = 2  # Cases that are held out together, since neighbours share their errors.
# The first cases have too few analogues to be like the latest. They go once there are enough without them.
_SETTLING_CYCLES, _ENOUGH_CYCLES = 7, 28
_ERROR_CYCLES = (0.5, 7.0)  # Spans over which recent errors foretell the next.
# Few cycles show too little of what can happen, so the band widens as a Student-t's does.
_DOUBT_CYCLES = 3.0
_LEAST_SCALE = 0.05  # Of the mean error.
# The coefficients are held at zero with the weight of this share of the cases, and of this many more.
# A share, because overlapping cases are far from independent.
_RIDGE_SHARE, _RIDGE_CASES = 0.06, 20.0
_ORDINARY = 0.95  # The share of errors that set their usual size. The rest may be an odd day's.
_FOLDS = 6
_TINY = 1e-9


class Past(NamedTuple):
    """A channel's cells. `quantiles` needs them in units of their spread, with a value in the last."""

    means: Floats
    samples: Floats
    """A single row of each cell."""
    inputs: list[Floats]
    """Each goes on past the last cell as far as the forecast goes."""


class _Fit(NamedTuple):
    coefficients: Floats
    usual: Floats
    """The size of error to expect now, at each point in the cycle."""
    errors: Floats
    """Their quantiles, in units of their scale."""


class _Influence(NamedTuple):
    """How unusual an input is in each cell, which is all that the base forecasts have not allowed for."""

    now: list[Floats]
    lately: Floats


def _influences(inputs: list[Floats], bases: BaseForecasts, grid: Grid) -> Iterator[_Influence]:
    for series in inputs:
        if len(known := series[~np.isnan(series)]) and known.min() < known.max():
            standard = (series - np.median(known)) / (known.std() + np.finfo(float).tiny)
            # The size as well, since heating and cooling both add to a load.
            for shape in (standard, np.abs(standard))[: 1 + (len(np.unique(known)) > 2)]:
                quick, slow = bases.surprises(shape)
                yield _Influence([quick, slow, recent(slow, grid.cycle / 6)], recent(slow, grid.cycle))


def _features(
    bases: BaseForecasts, influences: list[_Influence], origins: Cells, targets: Cells
) -> tuple[Floats, Floats]:
    """The base forecasts' values, and the features, with a row for each pair."""
    values, departures = bases.at(origins, targets)
    swings = values - bases.level[origins, None]
    columns = [swings, departures, np.ones(len(origins))]
    for now, lately in influences:
        columns += [each[targets] for each in now] + [now[1][origins], lately[origins]]
        columns.append(now[1][targets] * swings.mean(axis=1))  # A holiday flattens the peaks.
    return values, np.column_stack(columns)


def _signs_of_error(sizes: Floats, targets: Cells, known: int, cycle: int) -> tuple[Floats, Floats]:
    """The usual error at each point in the cycle, and for each cell a factor for how bad the latest were."""
    phases, least = targets % cycle, _LEAST_SCALE * sizes.mean() + _TINY
    totals, counts = (
        2 * each + np.roll(each, 1) + np.roll(each, -1)
        for each in (np.bincount(phases, sizes, cycle), np.bincount(phases, minlength=cycle))
    )
    usual, latest = (totals + sizes.mean()) / (counts + 1) + least, np.full((known, 2), np.nan)
    latest[targets] = np.column_stack([sizes, usual[phases]])
    pairs = ((recent(latest, span * cycle) + least).T for span in _ERROR_CYCLES)
    return usual, 1 + np.sum([found / expected for found, expected in pairs], axis=0)


def _origins(is_there: NDArray[np.bool_], ahead: int, cycle: int) -> tuple[Cells, Floats]:
    """The cases, and their weights. Of a long past's that count little, one in a few stands for them all."""
    origins = np.flatnonzero(is_there[: max(len(is_there) - ahead, 0)] & is_there[ahead:])
    if is_there.sum() >= _ENOUGH_CYCLES * cycle:
        origins = origins[origins >= is_there.argmax() + _SETTLING_CYCLES * cycle]
    ages, stride = len(is_there) - 1 - origins, max(len(origins) / _MOST_CASES, 1)
    weights = _FAR_WEIGHT + np.exp(-0.5 * (np.minimum(ages % cycle, -ages % cycle) / (_NEAR * cycle)) ** 2)
    chances = np.minimum(weights / (weights.mean() if len(ages) else 1) / stride, 1)
    chances[ages < ahead + cycle] = 1
    is_kept = ages * _GOLDEN_RATIO % 1 < chances
    return origins[is_kept], (weights / chances)[is_kept]


def _fitted(past: Past, cases: _Cases, ahead: int, cycle: int) -> _Fit | None:
    known, (origins, weights) = len(past.means), _origins(~np.isnan(past.means), ahead, cycle)
    if len(origins) < _LEAST_CASES:
        return None
    (values, features), targets, ages = cases(origins, origins + ahead), origins + ahead, known - 1 - origins
    groups = ages // max(min(_GROUP_CYCLES * cycle, int(np.ptp(ages)) // 6), 1)
    base_mean = values.mean(axis=1)
    coefficients, errors = fit(np.column_stack([features, past.means[targets] - base_mean]), weights, groups)
    errors += (past.samples - past.means)[targets]
    usual, factors = _signs_of_error(np.abs(errors), targets, known, cycle)
    scales = _discord(values, base_mean + features @ coefficients) + usual[targets % cycle] * factors[origins]
    doubt = 1 + _DOUBT_CYCLES * cycle / min(np.ptp(ages) + 1, np.count_nonzero(~np.isnan(past.means)))
    band = doubt * marginals.of_outcomes(errors / scales, weights)[1:]
    return _Fit(coefficients, usual * factors[-1], band)


def _discord(values: Floats, centres: Floats) -> Floats:
    return np.asarray(np.column_stack([values, centres]).std(axis=1))


def quantiles(past: Past, grid: Grid, cells: int) -> Floats:
    """At `marginals.LEVELS`, with a row for each of the next cells. NaN where the cases were too few.

    Coefficients change slowly with the distance, so they are fitted at a few and interpolated between.
    """
    series, known = np.pad(past.means, (0, cells), constant_values=np.nan), len(past.means)
    found = np.full((cells, len(marginals.LEVELS)), np.nan)
    for skipped, first in enumerate(range(1, cells + 1, grid.cycle)):
        bases, last = BaseForecasts(series, known, grid, skipped), first + grid.cycle - 1
        influences = list(_influences([each[: len(series)] for each in past.inputs], bases, grid))
        cases, ahead = partial(_features, bases, influences), np.arange(first, min(last, cells) + 1)
        distances = np.unique(np.geomspace(first, last, 2 + int(math.log(last / first, _SPACING))).round())
        distances = distances[: distances.searchsorted(ahead[-1]) + 1].astype(int)
        if fits := {at: one for at in distances if (one := _fitted(past, cases, at, grid.cycle))}:
            shares = np.array(
                [np.interp(np.log(ahead), np.log(list(fits)), own) for own in np.eye(len(fits))]
            ).T
            coefficients, usual, errors = (
                shares @ np.array(part) for part in zip(*fits.values(), strict=True)
            )
            targets = known - 1 + ahead
            values, features = cases(np.full(len(ahead), known - 1), targets)
            centres = values.mean(axis=1) + np.vecdot(features, coefficients)
            scales = _discord(values, centres) + usual[np.arange(len(ahead)), targets % grid.cycle]
            found[ahead - 1] = centres[:, None] + scales[:, None] * errors
    return found


def _reweighted(weights: Floats, errors: Floats, reach: float) -> tuple[Floats, float]:
    """Huber's weights, which fall past `reach` mean errors, and the ridge that goes with them."""
    sizes, rank = np.abs(errors), int(_ORDINARY * (len(errors) - 1))
    size = weights @ np.minimum(sizes, np.partition(sizes, rank)[rank]) / weights.sum() + _TINY
    weights = weights / np.maximum(sizes / size, reach)
    return weights, size * size * (_RIDGE_SHARE * weights.sum() + _RIDGE_CASES * weights.mean())


def _solved(scatters: Floats, ridge: float) -> Floats:
    """The coefficients, from one scatter or several of the features and then the target."""
    features = scatters[..., :-1, :-1]
    # The trace is for a stream with no noise, whose base forecasts all agree.
    ridges = ridge + _TINY * np.trace(features, axis1=-2, axis2=-1)[..., None, None]
    return np.linalg.solve(features + ridges * np.eye(features.shape[-1]), scatters[..., :-1, -1:])[..., 0]


def fit(cases: Floats, weights: Floats, groups: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """A robust ridge regression's coefficients, and each case's error when its group is held out.

    A case is a row: its features, and then its target.
    """
    features, targets = cases[:, :-1], cases[:, -1]
    first, ridge = _reweighted(weights, targets, 2.0)
    weights, ridge = _reweighted(weights, targets - features @ _solved((cases.T * first) @ cases, ridge), 0.5)
    folds, weighted = groups % _FOLDS, cases * np.sqrt(weights)[:, None]
    scatters = np.array([own.T @ own for own in (weighted[folds == fold] for fold in range(_FOLDS))])
    whole = scatters.sum(axis=0)
    held_out = features @ _solved(whole - scatters, ridge).T
    return _solved(whole, ridge), targets - held_out[np.arange(len(cases)), folds]
