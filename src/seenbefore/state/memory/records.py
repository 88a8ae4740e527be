"""The small records that a grid and rates keep for each key. They are saved by their fields' names."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from seenbefore._utils.limits import MAX_VALUE
from seenbefore.kernel.counters import COUNTER
from seenbefore.kernel.grid import STREAM
from seenbefore.kernel.simd.memory import Records
from seenbefore.state.memory import timing
from seenbefore.state.memory.block import Block


def _fields(records: Records, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name in records.dtype.names or ():
        if records.dtype[name].names:
            yield from _fields(records[name], f"{prefix}{name}.")
        else:
            yield prefix + name, records[name]


def listed(values: Any) -> list[Any]:
    """For JSON, in which NaN is null."""
    return [value if value == value else None for value in values.tolist()]


def to_json(records: Records, blank: Records) -> dict[str, list[Any]]:
    """The fields that differ from a blank's."""
    pairs = zip(_fields(records), _fields(blank), strict=True)
    changed = ((path, field) for (path, field), (_, start) in pairs if field.tobytes() != start.tobytes())
    return {path: listed(field) for path, field in changed}


def from_json(saved: Mapping[str, Any], blank: Records) -> Records:
    records = blank.copy()
    for path, field in _fields(records):
        if path in saved:
            values = np.array(saved[path], float).reshape(field.shape)
            is_whole = field.dtype.kind == "i"
            if (~(np.abs(values) < 2**53) if is_whole else np.abs(values) > MAX_VALUE).any():
                raise ValueError(f"its {path} is impossible")
            field[:] = values
    return records


def counters(count: int) -> Records:
    return from_json(
        dict.fromkeys(("total", "time", "height", "doubted"), [None] * count), np.zeros(count, COUNTER)
    )


def counters_from(latest: Any, count: int) -> Records:
    """0.2.0 saved each counter's last total but one, its last total, and the time of that."""
    earlier, total, time = np.array(latest, float).reshape(count, 3).T
    fall = {"has_fallen": earlier > total, "height": np.where(earlier > total, earlier, np.nan)}
    return from_json({"total": total, "time": time} | fall, counters(count))


def grid_stream(max_gap: Any) -> Records:
    unknown = dict.fromkeys(("silences.last_time", "reached", "stamp", "waiting"), np.nan)
    no_row = dict.fromkeys(("silences.last_row", "row.timing.interrupted", "row.timing.resumed"), -1)
    stream = from_json(unknown | no_row, np.zeros(1, STREAM))
    stream["silences"]["max_gap"] = timing.as_field(max_gap)
    return stream


def grid_stream_from(scout: Block, blank: Records, time: float, every: float) -> Records:
    """0.2.0 kept a whole tracker to judge each key's silences."""
    shared = {path for path, _ in _fields(blank)} & set(scout.paths) - {"silences.max_gap"}
    place = {"reached": time / every, "stamp": time}
    return from_json({path: scout[path] for path in shared} | place, blank)


def set_clock(stream: Records, has_clock: bool) -> None:
    stream["row"]["has_clock"] = has_clock


def last_stamp(stream: Records) -> float:
    return float(stream["stamp"][0])


def take_waiting(stream: Records) -> float:
    """The point that waits for more rows at its stamp, or NaN. It then waits no longer."""
    point, stream["waiting"] = float(stream["waiting"][0]), np.nan
    return point
