"""Where each row lies along a picture."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seenbefore._utils.checks import Floats
from seenbefore.alerts.standing import CALENDAR_SECONDS
from seenbefore.events.visits import Path
from seenbefore.io.times.reading import Kind
from seenbefore.report.recording import Recording
from seenbefore.report.times import Outage, RowTime

AxisKind = Literal["row", "number", "clock", "date"]

_KINDS: dict[Kind, AxisKind] = {
    Kind.NUMBER: "number",
    Kind.LENGTH: "clock",
    Kind.TIME_OF_DAY: "clock",
    Kind.LOCAL: "date",
    Kind.UNIVERSAL: "date",
}
_MOST_STRAY_SHARE = 0.1


class Axis:
    """The stream's times, in seconds, where nearly all are in order, and otherwise row numbers.

    Rows whose time was not kept, or is out of order, are spaced evenly between the others.
    """

    def __init__(self, recording: Recording) -> None:
        time_log, buckets = recording.time_log, recording.buckets()
        self.kind: AxisKind = "row"
        self.title = (
            "row" if time_log.last.given is None else "row (the times are unreadable or out of order)"
        )
        moments = list(recording.moments())
        self.given = {one.row: one.given for one in (*moments, time_log.first, time_log.last)}
        self._rows = self._places = np.array([recording.start, recording.end], float)

        ends = [time_log.last, *(outage.before for outage in time_log.outages)]
        rows, places = _with(buckets.rows, buckets.times, ends)
        is_kept = _in_order(places)
        strays = np.diff(rows, append=recording.end)[~is_kept].sum()
        rows, places = rows[is_kept], places[is_kept]
        is_shuffled = strays > max(2, _MOST_STRAY_SHARE * (recording.end - recording.start))
        if time_log.goes_back or is_shuffled or len(places) < 2 or places[0] == places[-1]:
            return
        self._rows, places = _with(rows, places, (one for one in moments if _fits(one, rows, places)))
        self._places = np.maximum.accumulate(places)
        self.kind, self.title = _KINDS[time_log.reading.kind], "time"
        if self.kind == "date" and not CALENDAR_SECONDS[0] < places[0] < places[-1] < CALENDAR_SECONDS[1]:
            self.kind, self.title = "number", "seconds since 1970"

    def __call__(self, rows: ArrayLike) -> Floats:
        places: Floats = np.interp(np.asarray(rows, float), self._rows, self._places)
        return places

    def edges(self, stripes: Path, end: int) -> Floats:
        return self(np.append(stripes.starts, end))

    def rows_of(self, outage: Outage) -> tuple[int, int]:
        """Where it begins and ends. On an axis of rows, the last with values keeps its width."""
        return outage.before.row + (self.kind == "row"), outage.after.row


def _with(rows: ArrayLike, times: Floats, moments: Iterable[RowTime]) -> tuple[Floats, Floats]:
    """Every row whose time is known, in order, and those times."""
    more = np.reshape([moment[:2] for moment in moments], (-1, 2))
    rows, times = np.append(rows, more[:, 0]), np.append(times, more[:, 1])
    known, firsts = np.unique(rows[np.isfinite(times)], return_index=True)
    return known, times[np.isfinite(times)][firsts]


def _fits(moment: RowTime, rows: Floats, times: Floats) -> bool:
    after = int(rows.searchsorted(moment.row))
    return 0 < after < len(rows) and times[after - 1] <= moment.time <= times[after]


def _in_order(times: Floats) -> NDArray[np.bool_]:
    """Late rows are below an earlier time, and a stamp from the future is above a later one."""
    not_late = times == np.maximum.accumulate(times)
    not_early = times == np.minimum.accumulate(times[::-1])[::-1]
    return np.asarray(max(not_late, not_early, key=np.count_nonzero))
