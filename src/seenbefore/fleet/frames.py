"""`sb.track`: a frame in and a frame out. Nothing outlives the call, so the keys take turns in one state."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore._utils.lengths import HOUR
from seenbefore.fleet.fleet import starting_from
from seenbefore.fleet.groups import Groups, KeyResult, checked_threads
from seenbefore.io import frames
from seenbefore.io.cells import MISSING
from seenbefore.io.keys import Positions, key_text, keyed_frame, names_in, read_by_columns
from seenbefore.io.rows import Rows
from seenbefore.io.time_warnings import warn_of_times
from seenbefore.io.times.reading import Kind
from seenbefore.io.times.stamps import Stamps
from seenbefore.io.times.timeline import Timeline
from seenbefore.tracker import predictions, updates
from seenbefore.tracker.batch import Batch
from seenbefore.tracker.tracker import Tracker


def track(
    frame: Any,
    *,
    by: str | Sequence[str] | None = None,
    pivot: str | Sequence[str] | None = None,
    time: str | None = None,
    channels: Sequence[str] | None = None,
    quantiles: ArrayLike | None = None,
    threads: int | None = None,
    **options: Any,
) -> Any:
    """Track a data frame, with a new `Tracker(**options)` for each key in the column or columns `by`.

    A frame of the same kind comes back: the time, the key and the live outputs, in the input's order.
    With `template=tracker` among the options, each starts from that tracker's memory.
    With `time`, each key's rows are tracked in order of that column, and ties keep their order.
    So does the hour that local times repeat when the clocks go back.
    Rows whose key is missing are tracked together, as one more key. `channels` chooses the columns to track.
    With `pivot`, the rows are those of the wide frame that `sb.pivot` makes of this one, in its order.
    """
    if pivot is not None:
        from seenbefore.preprocessing.pivot import pivot as to_wide

        frame = to_wide(frame, pivot, time=time, by=by, channels=channels)
        channels = None
    names = names_in(by)
    source, threads = keyed_frame(frame, names, time), checked_threads(threads)
    start = starting_from(options.pop("template", None), options)
    rows, positions = read_by_columns(source, names, time, channels, start.schema)
    stamps = rows.stamped(start.timeline.reading)
    if time is not None and stamps is not None and positions:
        in_order = by_time(positions, stamps, time)
        positions = in_order if pivot is None else positions
        stamps = stamps._replace(extent="unchecked", are_new=True)  # Each row is to get a result.
    # No events come back, so there is no use for the times as they were given.
    rows = rows._replace(stamps=stamps and stamps._replace(given=None))
    groups = Groups(rows, positions, start.schema, True, quantiles)
    result = groups.track(_key_tracker(start, groups), threads)
    warn_of_times(rows, result.skipped, result.set_back, are_first=not start.channels)
    times = [rows.time_name] if rows.times is not None and rows.time_name in source.columns else []
    return frames.beside(result.columns(), source, [*times, *names]).to_native()


def _key_tracker(start: Tracker, groups: Groups) -> Callable[[str, Rows], KeyResult]:
    """Each thread has a state of its own, which stays in cache from one key to the next."""
    own = threading.local()

    def track_key(_: str, rows: Rows) -> KeyResult:
        if not hasattr(own, "state"):
            own.opening = groups.opening_state(start)
            own.state = own.opening.copy()
        own.state.memory[:] = own.opening.memory
        rows, admitted = updates.admit(Timeline(), rows, True)
        batch = Batch(own.state, rows.values, admitted, True)
        predicted = predictions.track(batch, groups.channels.tracked, groups.levels, False)[0]
        kept, set_back = (None, []) if admitted is None else (admitted.kept, admitted.set_back)
        return KeyResult(batch.results, predicted, kept, set_back, start.stream.name_of)

    return track_key


def by_time(positions: dict[str, Positions], stamps: Stamps, name: str) -> dict[str, Positions]:
    """Each key's rows in order of the time column `name`."""
    _require_times(stamps, name)
    if _are_in_order(stamps.seconds):
        return positions
    return {key: _in_time_order(stamps, at) for key, at in positions.items()}


def _are_in_order(times: Floats) -> bool:
    return bool((times[1:] >= times[:-1]).all())


def _require_times(stamps: Stamps, name: str) -> None:
    if (unread := np.isnan(stamps.seconds)).any():
        row = int(unread.argmax())
        if key_text(stamps.given[row]).strip().lower() in MISSING:
            raise InputError(f"row {row}, column {name!r}: the time is missing")
        raise InputError(f"the order of column {name!r} is not clear; convert it to datetimes or numbers")


def _in_time_order(stamps: Stamps, rows: Positions) -> Positions:
    """Sorted, but for an hour of local time that consecutive rows go through twice.

    Longer steps back are sorted too, since a frame that is grouped by another column shows the same.
    """
    times = stamps.seconds[rows]
    if _are_in_order(times):
        return rows
    order, steps = times.argsort(kind="stable"), np.diff(times, prepend=np.nan, append=np.nan)
    if stamps.reading.kind is Kind.LOCAL:
        falls = np.flatnonzero((steps <= -HOUR / 2) & (steps >= -HOUR))
        hours = times[falls] // HOUR * HOUR
        falls = falls[(times[falls - 1] <= hours + HOUR) & (steps[falls - 1] >= 0) & (steps[falls + 1] >= 0)]
        starts = times[order].searchsorted(times[falls])
        ends = times[order].searchsorted(times[falls - 1], "right")
        for start, end in np.unique([starts, ends], axis=1).T if 3 * (steps < 0).sum() < len(times) else ():
            inside = order[start:end]
            if np.ptp(inside) < len(inside) and (steps[inside] < 0).sum() == 1:
                inside.sort()
    return rows[order]
