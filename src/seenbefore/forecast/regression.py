"""One channel's forecast for the next cells of an even grid, by a regression for each distance ahead.

Every earlier cell is a case: the base forecasts and the departures from them then, and what followed.
The band comes from those cases' errors.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore.forecast.analogues import BaseForecasts, Grid, recent

_LEAST_CASES = 12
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
    """In units of the channel's spread. The last cell has a value, and any other may be NaN."""

    means: Floats
    samples: Floats
    """A single row of each cell."""
    inputs: list[Floats]
    """Each goes on past the last cell as far as the forecast goes."""


class Outcomes(NamedTuple):
    """What a cell may hold."""

    values: Floats
    weights: Floats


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


def _features(bases: BaseForecasts, influences: list[_Influence], ahead: int) -> tuple[Floats, Floats]:
    """The base forecasts' values, and a row of features, for each origin."""
    values, columns = bases.at(ahead)
    known = values.shape[1]
    swings = values - bases.level[:known]
    for now, lately in influences:
        columns += [each[ahead : ahead + known] for each in now] + [now[1][:known], lately[:known]]
        columns.append(now[1][ahead : ahead + known] * swings.mean(axis=0))  # A holiday flattens the peaks.
    return values, np.stack([*swings, *columns, np.ones(known)], axis=1)


def _signs_of_error(
    sizes: Floats, origins: NDArray[np.intp], ahead: int, known: int, cycle: int
) -> list[Floats]:
    """For each origin: the usual error at that point in the cycle, and that times how bad the latest were."""
    phases, least = origins % cycle, _LEAST_SCALE * sizes.mean() + _TINY
    totals, counts = (
        2 * each + np.roll(each, 1) + np.roll(each, -1)
        for each in (np.bincount(phases, sizes, cycle), np.bincount(phases, minlength=cycle))
    )
    usual = ((totals + sizes.mean()) / (counts + 1) + least)[np.arange(known) % cycle]
    latest = np.full((2, known), np.nan)
    latest[:, origins + ahead] = sizes, usual[origins]
    pairs = (recent(latest, span * cycle) + least for span in _ERROR_CYCLES)
    return [usual, *(usual * found / expected for found, expected in pairs)]


def _outcomes(past: Past, values: Floats, features: Floats, ahead: int, cycle: int) -> Outcomes | None:
    known, is_there = len(past.means), ~np.isnan(past.means)
    origins = np.flatnonzero(is_there[: max(known - ahead, 0)] & is_there[ahead:])
    if is_there.sum() >= _ENOUGH_CYCLES * cycle:
        origins = origins[origins >= is_there.argmax() + _SETTLING_CYCLES * cycle]
    if len(origins) < _LEAST_CASES:
        return None
    ages = known - 1 - origins
    apart = np.minimum(ages % cycle, -ages % cycle) / (_NEAR * cycle)
    weights, base_mean = _FAR_WEIGHT + np.exp(-0.5 * apart**2), values.mean(axis=0)
    cases = np.column_stack([features[origins], past.means[origins + ahead] - base_mean[origins]])
    groups = ages // max(min(_GROUP_CYCLES * cycle, int(np.ptp(ages)) // 6), 1)
    coefficients, errors = fit(cases, weights, groups)
    errors += (past.samples - past.means)[origins + ahead]

    centres = base_mean + features @ coefficients
    discord = np.vstack([values, centres]).std(axis=0)
    scales = discord + sum(_signs_of_error(np.abs(errors), origins, ahead, known, cycle))
    doubt = 1 + _DOUBT_CYCLES * cycle / len(origins)
    return Outcomes(centres[-1] + doubt * scales[-1] * errors / scales[origins], weights)


def outcomes(past: Past, grid: Grid, cells: int) -> Iterator[Outcomes | None]:
    """For each of the next `cells`. None where too few cases had values that far apart."""
    series = np.pad(past.means, (0, cells), constant_values=np.nan)
    for ahead in range(1, cells + 1):
        skipped, within = divmod(ahead - 1, grid.cycle)
        if not within:
            bases = BaseForecasts(series, len(past.means), grid, skipped)
            influences = list(_influences([each[: len(series)] for each in past.inputs], bases, grid))
        yield _outcomes(past, *_features(bases, influences, ahead), ahead, grid.cycle)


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
