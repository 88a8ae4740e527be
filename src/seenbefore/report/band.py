"""The range in which each row was expected, from a run that was asked for quantiles."""

from typing import NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.report.subjects import RunLike


class Band(NamedTuple):
    """The lowest and the highest level, as the predictions' names spell them."""

    lower: str
    upper: str

    @property
    def words(self) -> str:
        return f"expected one row ahead, {100 * float(self.lower):g}% to {100 * float(self.upper):g}%"


def band_of(run: RunLike) -> Band | None:
    prefix = f"{run.channels[0]}_q"
    suffixes = [name.removeprefix(prefix) for name in run.predictions if name.startswith(prefix)]
    # Another channel's name may begin in the same way.
    levels = sorted((one for one in suffixes if one[:1].isdigit() and "_" not in one), key=float)
    return Band(levels[0], levels[-1]) if len(levels) > 1 else None


def limits(run: RunLike, band: Band | None) -> list[Floats]:
    """The lows and the highs, by row and channel. They are NaN for a run that lacks the band's levels."""
    if band is None:
        return [np.empty((len(run), 0))] * 2
    missing = np.broadcast_to(np.nan, len(run))
    return [
        np.column_stack([run.predictions.get(f"{channel}_q{level}", missing) for channel in run.channels])
        for level in band
    ]
