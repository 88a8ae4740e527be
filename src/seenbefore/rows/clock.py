"""The times of the few past rows that a later event could name."""

import datetime
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

_MOST_TIMES = 128  # Each key of a fleet holds this many.
_ISO_TYPES: dict[str, Any] = {"datetime": datetime.datetime, "date": datetime.date, "time": datetime.time}


def plain(time: Any) -> Any:
    """A time as a value that can be saved: text, a number, or one of `datetime`'s types."""
    if isinstance(time, np.datetime64 | np.timedelta64) and isinstance(time.item(), int):
        time = time.astype(f"{time.dtype.kind}8[us]")
    if isinstance(time, np.generic):
        time = time.item()
    if time is None or str(time) in ("NaT", "nan", "<NA>"):
        return None
    known = str | int | float | datetime.date | datetime.time | datetime.timedelta
    return time if isinstance(time, known) else str(time)


class Clock:
    def __init__(self, times: dict[int, Any] | None = None) -> None:
        self.times = times or {}

    def reader(self, first: int = 0, times: Any = None) -> Callable[[int], Any]:
        """Looks up a row's time, among those kept so far and `times`, which begin at row `first`."""
        kept = self.times
        if times is None:
            return lambda row: plain(kept.get(row))
        return lambda row: plain(times[row - first] if row >= first else kept.get(row))

    def add(self, first: int, times: Any, in_play: Callable[[], Iterable[int]]) -> None:
        end = first + len(times)
        if len(self.times) + len(times) <= _MOST_TIMES:
            self.times.update(zip(range(first, end), times, strict=True))
        else:
            # A new dict, as earlier runs may still read the old one.
            time_of = self.reader(first, times)
            self.times = {row: time for row in in_play() if row < end and (time := time_of(row)) is not None}

    def to_json(self, in_play: Iterable[int]) -> dict[str, Any]:
        times = ((row, plain(self.times.get(row))) for row in sorted(in_play))
        return {str(row): _encode(time) for row, time in times if time is not None}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Clock":
        return cls({int(row): _decode(time) for row, time in saved.items()})


def _encode(time: Any) -> Any:
    if isinstance(time, datetime.timedelta):
        return {"microseconds": time // datetime.timedelta(microseconds=1)}
    return next(
        ({name: time.isoformat()} for name, kind in _ISO_TYPES.items() if isinstance(time, kind)), time
    )


def _decode(saved: Any) -> Any:
    if not isinstance(saved, dict):
        return saved
    ((name, value),) = saved.items()
    return (
        datetime.timedelta(microseconds=value)
        if name == "microseconds"
        else _ISO_TYPES[name].fromisoformat(value)
    )
