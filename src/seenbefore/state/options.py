"""The tracker's options, checked."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np

from seenbefore._utils.checks import as_finite, covariance_root, is_number
from seenbefore._utils.errors import InputError
from seenbefore._utils.lengths import seconds_in, spelled
from seenbefore._utils.limits import (
    MAX_INPUTS,
    MAX_LAGS,
    MAX_REGIMES,
    MAX_SEASON_RATIO,
    MAX_SEASONS,
    MAX_TIME,
)
from seenbefore.io.times.holidays import calendar
from seenbefore.io.times.reading import UNITS

Auto: TypeAlias = Literal["auto"]


@dataclass(frozen=True)
class Options:
    """See `Tracker`. A known covariance is held as a number or as nested tuples."""

    remember: int
    covariance: Any
    lags: int | Auto
    timescale: float | Auto
    switch_rate: float | Auto
    max_gap: float | Auto | None = "auto"
    season: tuple[float, ...] | tuple[str, ...] | Auto | None = "auto"
    """Numbers, or lengths of time as text, shortest first."""
    inputs: tuple[str, ...] | None = None
    time_unit: str = "auto"
    holidays: str | None = None

    @property
    def needs_times(self) -> bool:
        return isinstance(self.season, tuple) and isinstance(self.season[0], str)

    def require_times(self, has_times: bool) -> None:
        if self.needs_times and not has_times:
            raise InputError("a season that is a length of time needs times; give them, or a number of rows")

    @property
    def most_names(self) -> int:
        return max(self.remember, 1)

    @property
    def most_regimes(self) -> int:
        """However many regimes have names, there is room for two that have none."""
        return self.most_names + 2


def checked(given: Options) -> Options:
    remember, lags, max_gap = given.remember, given.lags, given.max_gap
    timescale: Any = given.timescale
    switch_rate: Any = given.switch_rate
    if not _is_whole(remember, MAX_REGIMES):
        raise InputError(f"remember must be a whole number from 0 to {MAX_REGIMES}, not {remember!r}")
    if not (_is_auto(lags) or _is_whole(lags, MAX_LAGS)):
        raise InputError(f"lags must be 'auto' or a whole number from 0 to {MAX_LAGS}, not {lags!r}")
    if not (_is_auto(timescale) or (is_number(timescale) and timescale >= 1)):
        raise InputError(f"timescale must be 'auto' or a number of rows, 1 or more, not {timescale!r}")
    if not (_is_auto(switch_rate) or (is_number(switch_rate) and 0 <= switch_rate < 1)):
        raise InputError(f"switch_rate must be 'auto' or at least 0 and below 1, not {switch_rate!r}")
    if not (isinstance(given.time_unit, str) and given.time_unit in ("auto", *UNITS)):
        raise InputError(f"time_unit must be 'auto' or one of {', '.join(UNITS)}; not {given.time_unit!r}")
    return Options(
        int(remember),
        _checked_covariance(given.covariance),
        "auto" if _is_auto(lags) else int(lags),
        "auto" if _is_auto(timescale) else float(timescale),
        "auto" if _is_auto(switch_rate) else float(switch_rate),
        max_gap if max_gap is None or _is_auto(max_gap) else seconds_in("max_gap", max_gap),
        _checked_season(given.season),
        _checked_inputs(given.inputs),
        str(given.time_unit),
        _checked_holidays(given.holidays),
    )


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def _is_whole(value: Any, most: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and 0 <= int(value) <= most


def _listed(given: Any) -> list[Any]:
    return list(given) if np.iterable(given) and not isinstance(given, str | bytes) else [given]


def _checked_season(season: Any) -> Any:
    if season is None or _is_auto(season):
        return season
    listed = _listed(season)
    are_numbers = {not isinstance(length, np.timedelta64) and is_number(length) for length in listed}
    if len(are_numbers) != 1 or len(listed) > MAX_SEASONS:
        raise InputError(
            f"season must be 'auto', None, or up to {MAX_SEASONS} lengths that are all numbers, like 24, "
            f"or all times, like '1d'; not {season!r}"
        )
    lengths = sorted({seconds_in("a season", length) for length in listed})
    if lengths[0] < 1 / MAX_TIME or lengths[-1] > min(MAX_SEASON_RATIO * lengths[0], MAX_TIME):
        raise InputError(f"the longest season may be {MAX_SEASON_RATIO} times the shortest; not {season!r}")
    return tuple(lengths) if True in are_numbers else tuple(map(spelled, lengths))


def _checked_holidays(place: Any) -> str | None:
    if place is None:
        return None
    if not isinstance(place, str):
        raise InputError(f"holidays must be a code such as 'US' or 'DE-BY', not {place!r}")
    calendar(place.strip().upper())
    return place.strip().upper()


def _checked_inputs(inputs: Any) -> tuple[str, ...] | None:
    names = [] if inputs is None else _listed(inputs)
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise InputError(f"inputs must name different columns, as in ['load'] or ['x1'], not {inputs!r}")
    if len(names) > MAX_INPUTS:
        raise InputError(f"there are {len(names):,} inputs, and the limit is {MAX_INPUTS}")
    return tuple(map(str, names)) or None


def _checked_covariance(covariance: Any) -> Any:
    if isinstance(covariance, str) and covariance in ("auto", "full", "diag"):
        return covariance
    if covariance is None or isinstance(covariance, str | bool):
        raise InputError(
            f"covariance must be 'auto', 'full', 'diag', or a variance or matrix, not {covariance!r}"
        )
    known = as_finite("covariance", covariance)
    covariance_root("covariance", known, len(known) if known.ndim else 1)
    if known.ndim == 2:
        return tuple(map(tuple, known.tolist()))
    return tuple(known.tolist()) if known.ndim else known.item()
