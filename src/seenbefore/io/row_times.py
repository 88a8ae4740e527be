"""The times of rows, and of the past ones that a later event could name."""

import datetime
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from seenbefore.io.times.columns import within_calendar
from seenbefore.io.times.reading import in_seconds

# Finding the rows in play is slow, so this many more times gather before the others are dropped.
_SPARE_TIMES = 128
# Polars is slow to give one item or a slice, so up to this many are quicker to list whole.
_MOST_LISTED, _MOST_LISTED_A_PIECE = 2048, 16
_NO_TIME = ("NaT", "nan", "<NA>")
_PLAIN_TYPES = (str, int, float, datetime.date, datetime.time, datetime.timedelta)
_ISO_TYPES: dict[str, Any] = {"datetime": datetime.datetime, "date": datetime.date, "time": datetime.time}


def plain(time: Any) -> Any:
    """A time as a value that can be saved: text, a number, or one of `datetime`'s types."""
    kind = type(time)
    if kind is int or kind is datetime.datetime or (kind is str and time not in _NO_TIME):
        return time
    if isinstance(time, np.ndarray) and time.size == 1:
        time = time.flat[0]
    moment = getattr(time, "asm8", time)  # As NumPy's type, if it is one of pandas'.
    if isinstance(moment, np.datetime64 | np.timedelta64):
        # Looking is slow, and what Python can hold, or nanoseconds, must lie within the calendar.
        is_safe = isinstance(moment.item(), datetime.date) or moment.dtype == "M8[ns]"
        if not is_safe and np.isnan(in_seconds(np.array([moment]))[0]):
            return None
    if isinstance(time, np.datetime64 | np.timedelta64) and isinstance(time.item(), int):
        time = time.astype(f"{time.dtype.kind}8[us]")
    if isinstance(time, np.generic):
        time = time.item()
    if time is None or (type(time) is not datetime.datetime and str(time) in _NO_TIME):
        return None
    return time if isinstance(time, _PLAIN_TYPES) else str(time)


class Picked:
    """Some items of a column of our own, fetched only when asked for. Few rows' times ever are."""

    def __init__(self, column: Any, positions: NDArray[np.integer[Any]]) -> None:
        self._column, self._positions = column, positions

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: int) -> Any:
        return self._column[self._positions.item(index)]

    def __iter__(self) -> Iterator[Any]:
        return map(self._column.__getitem__, self._positions.tolist())


def picked(times: Any, positions: NDArray[np.integer[Any]]) -> Any:
    if times is None:
        return None
    return times[positions] if isinstance(times, np.ndarray) else Picked(times, positions)


def in_pieces(times: Any, positions: NDArray[np.integer[Any]], spans: Sequence[slice]) -> list[Any]:
    """The times at each span of these positions."""
    column = times.to_native() if hasattr(times, "to_native") else times
    if not hasattr(column, "gather"):
        return [picked(times, positions[span]) for span in spans]
    column = column.gather(positions)
    if len(positions) > _MOST_LISTED_A_PIECE * len(spans):
        return [column.slice(span.start, span.stop - span.start) for span in spans]
    return list(map(column.to_list().__getitem__, spans))


def copied(times: Any) -> Any:
    """A time for each row, indexed by position, that nothing the caller does can change."""
    if isinstance(times, Picked | range | tuple):
        return times
    times = within_calendar(times)
    if isinstance(times, np.ndarray):
        return times.copy()
    if hasattr(times, "iloc"):  # A pandas Series indexes by label.
        return times.array.copy()
    if hasattr(times, "is_monotonic_increasing"):  # A pandas Index.
        return times.copy(deep=True)
    if hasattr(times, "gather"):  # A Polars Series may be a view of a NumPy array, and its clone is too.
        return times.gather(np.arange(len(times)))
    return times.to_pylist() if hasattr(times, "to_pylist") else list(times)


class Clock:
    def __init__(self, times: dict[int, Any] | None = None) -> None:
        self.times = times or {}
        self._most = len(self.times) + _SPARE_TIMES

    def reader(self, first: int = 0, times: Any = None) -> Callable[[int], Any]:
        """Looks up a row's time, among those kept so far and `times`, which begin at row `first`."""
        kept = self.times
        if times is None:
            return lambda row: plain(kept.get(row))
        return lambda row: plain(times[row - first] if row >= first else kept.get(row))

    def add_one(self, row: int, time: Any, in_play: Callable[[], Collection[int]]) -> None:
        if len(self.times) < self._most:
            self.times[row] = time
        else:
            self.add(row, [time], in_play)

    def add(self, first: int, times: Any, in_play: Callable[[], Collection[int]]) -> None:
        end = first + len(times)
        if hasattr(times, "gather") and end - first <= _MOST_LISTED:
            times = times.to_list()
        if len(self.times) + len(times) <= self._most:
            self.times.update(zip(range(first, end), times, strict=True))
            return
        rows, kept = in_play(), self.times
        # A new dict, as earlier runs may still read the old one.
        self.times = {row: kept[row] for row in rows if row in kept}
        self.times.update({row: plain(times[row - first]) for row in rows if first <= row < end})
        self._most = len(self.times) + _SPARE_TIMES

    def to_json(self, in_play: Iterable[int]) -> dict[str, Any]:
        times = ((row, plain(self.times.get(row))) for row in sorted(in_play))
        return {str(row): encode_time(time) for row, time in times if time is not None}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Clock":
        return cls({int(row): decode_time(time) for row, time in saved.items()})


def zone_of(time: Any) -> str | None:
    """Its name, where a time has more than an offset. pytz calls that its zone."""
    tzinfo = time.tzinfo if isinstance(time, datetime.datetime) else None
    name = getattr(tzinfo, "key", None) or getattr(tzinfo, "zone", None)
    return None if name == "UTC" else name


def encode_time(time: Any) -> Any:
    if isinstance(time, int | float | str):
        return time
    if isinstance(time, datetime.timedelta):
        return {"microseconds": time // datetime.timedelta(microseconds=1)}
    for name, kind in _ISO_TYPES.items():
        if isinstance(time, kind):
            return {name: time.isoformat()} | ({"zone": zone} if (zone := zone_of(time)) else {})
    return time


def decode_time(saved: Any) -> Any:
    if not isinstance(saved, dict):
        return plain(saved)
    if "zone" in saved:
        return datetime.datetime.fromisoformat(saved["datetime"]).astimezone(ZoneInfo(saved["zone"]))
    ((name, value),) = saved.items()
    if name == "microseconds":
        return datetime.timedelta(microseconds=value)
    return _ISO_TYPES[name].fromisoformat(value)
