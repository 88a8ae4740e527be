"""Where each row lies along a picture."""

import re
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from seenbefore.base.checks import Floats
from seenbefore.report.recording import Recording
from seenbefore.tables import parse_times

_OFFSET = re.compile(r":\d\d(?:\.\d+)? ?(?:Z|[+-]\d\d:?(?:\d\d)?)$")


class Axis:
    """The stream's own times where they can be read and are in order, and otherwise row numbers.

    Dates are milliseconds since 1970. Rows whose time was not kept are spaced evenly between the others.
    """

    def __init__(self, recording: Recording, marks: Iterable[tuple[int, Any]]) -> None:
        start, end, envelope = recording.start, recording.end, recording.values
        pairs = [*zip(range(start, end, envelope.size), envelope.times, strict=True), *marks]
        pairs.append((end - 1, recording.last_time))
        known = {row: time for row, time in pairs if time is not None and row >= start}
        self.kind: Literal["row", "number", "date"] = "row"
        self.title = "row (the times are unreadable or out of order)" if known else "row"
        self._rows = self._places = np.array([start, end], float)

        rows = sorted(known)
        times = parse_times(pl.Series([known[row] for row in rows], strict=False))
        if times is None:
            return
        is_date = times.dtype.is_temporal()
        places = (times.dt.epoch("us") / 1000 if is_date else times).cast(pl.Float64).to_numpy()
        read = np.isfinite(places)
        places = places[read]
        if len(places) > 1 and places[0] < places[-1] and (np.diff(places) >= 0).all():
            self._rows, self._places = np.array(rows, float)[read], places
            self.kind = "date" if is_date else "number"
            first = str(known[rows[int(read.argmax())]])
            self.title = "time (UTC)" if is_date and _OFFSET.search(first) else "time"
            if not is_date and ":" in first:
                self.title = "time (seconds)"

    def __call__(self, rows: ArrayLike) -> Floats:
        places: Floats = np.interp(np.asarray(rows, float), self._rows, self._places)
        return places
