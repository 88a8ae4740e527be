"""Public holidays, from the `holidays` package."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore._utils.extras import needing
from seenbefore._utils.lengths import DAY

_YEARS = range(1970, 2100)
DAYS = 64 * 742  # From 1970 on. They fill whole words as bits.


@lru_cache(maxsize=8)
def calendar(place: str) -> NDArray[np.bool_]:
    """Whether each day is a holiday in a country, such as "US", or a part of one, such as "DE-BY"."""
    with needing("holidays"):
        import holidays

    country, _, part = place.partition("-")
    try:
        dates = holidays.country_holidays(country, subdiv=part or None, years=_YEARS)
    except NotImplementedError:
        raise InputError(
            f"there are no holidays for {place!r}; give a code such as 'US' or 'DE-BY'"
        ) from None
    return np.isin(np.arange(DAYS), np.array(list(dates), "M8[D]").astype(np.int64))


def are_holidays(place: str | None, local_times: Floats) -> NDArray[np.bool_]:
    if place is None:
        return np.zeros(len(local_times), bool)
    days = np.nan_to_num(local_times // DAY, nan=-1)
    return np.asarray((days >= 0) & (days < DAYS) & calendar(place)[days.clip(0, DAYS - 1).astype(int)])
