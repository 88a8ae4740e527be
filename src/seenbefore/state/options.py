"""The tracker's options, checked."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, TypeAlias

from seenbefore.base.checks import as_finite, covariance_root, is_number
from seenbefore.base.errors import InputError
from seenbefore.base.lengths import seconds_in
from seenbefore.base.limits import MAX_LAGS, MAX_REGIMES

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

    @property
    def most_names(self) -> int:
        return max(self.remember, 1)

    @property
    def most_regimes(self) -> int:
        """However many regimes have names, there is room for two that have none."""
        return self.most_names + 2


def checked(
    remember: Any, covariance: Any, lags: Any, timescale: Any, switch_rate: Any, max_gap: Any
) -> Options:
    if not _is_whole(remember, MAX_REGIMES):
        raise InputError(f"remember must be a whole number from 0 to {MAX_REGIMES}, not {remember!r}")
    if not (_is_auto(lags) or _is_whole(lags, MAX_LAGS)):
        raise InputError(f"lags must be 'auto' or a whole number from 0 to {MAX_LAGS}, not {lags!r}")
    if not (_is_auto(timescale) or (is_number(timescale) and timescale >= 1)):
        raise InputError(f"timescale must be 'auto' or a number of rows, 1 or more, not {timescale!r}")
    if not (_is_auto(switch_rate) or (is_number(switch_rate) and 0 <= switch_rate < 1)):
        raise InputError(f"switch_rate must be 'auto' or at least 0 and below 1, not {switch_rate!r}")
    return Options(
        int(remember),
        _checked_covariance(covariance),
        "auto" if _is_auto(lags) else int(lags),
        "auto" if _is_auto(timescale) else float(timescale),
        "auto" if _is_auto(switch_rate) else float(switch_rate),
        max_gap if max_gap is None or _is_auto(max_gap) else seconds_in("max_gap", max_gap),
    )


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def _is_whole(value: Any, most: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and 0 <= int(value) <= most


def _checked_covariance(covariance: Any) -> Any:
    if isinstance(covariance, str) and covariance in ("auto", "full", "diag"):
        return covariance
    if covariance is None or isinstance(covariance, str | bool):
        raise InputError(
            f"covariance must be 'auto', 'full', 'diag', or a variance or matrix, not {covariance!r}"
        )
    known = as_finite("covariance", covariance)
    covariance_root("covariance", known, len(known) if known.ndim else 1)
    return (
        tuple(map(tuple, known.tolist()))
        if known.ndim == 2
        else tuple(known.tolist())
        if known.ndim
        else known.item()
    )
