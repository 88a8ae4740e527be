"""One channel's forecast for the next cells of an even grid, by a regression for each distance ahead.

Every earlier cell is a case: what the guides and the departures from them were then, and what followed.
The band comes from those cases' errors.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore.forecast import regression
from seenbefore.forecast.analogues import Grid, Guides, recent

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
    """How unusual an input is in each cell, which is all that the guides have not allowed for."""

    now: list[Floats]
    lately: Floats


def _influences(inputs: list[Floats], guides: Guides, grid: Grid) -> Iterator[_Influence]:
    for series in inputs:
        if len(known := series[~np.isnan(series)]) and known.min() < known.max():
            standard = (series - np.median(known)) / (known.std() + np.finfo(float).tiny)
            # The size as well, since heating and cooling both add to a load.
            for shape in (standard, np.abs(standard))[: 1 + (len(np.unique(known)) > 2)]:
                quick, slow = guides.surprises(shape)
                yield _Influence([quick, slow, recent(slow, grid.cycle / 6)], recent(slow, grid.cycle))


def _features(guides: Guides, influences: list[_Influence], ahead: int) -> tuple[Floats, Floats]:
    """The guides' values, and a row of features, for each origin."""
    values, columns = guides.at(ahead)
    known = values.shape[1]
    swings = values - guides.level[:known]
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
    weights, guided = _FAR_WEIGHT + np.exp(-0.5 * apart**2), values.mean(axis=0)
    cases = np.column_stack([features[origins], past.means[origins + ahead] - guided[origins]])
    groups = ages // max(min(_GROUP_CYCLES * cycle, int(np.ptp(ages)) // 6), 1)
    coefficients, errors = regression.fit(cases, weights, groups)
    errors += (past.samples - past.means)[origins + ahead]

    centres = guided + features @ coefficients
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
            guides = Guides(series, len(past.means), grid, skipped)
            influences = list(_influences([each[: len(series)] for each in past.inputs], guides, grid))
        yield _outcomes(past, *_features(guides, influences, ahead), ahead, grid.cycle)
