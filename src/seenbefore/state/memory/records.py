"""The small records that a grid and rates keep for each key. They are saved by their fields' names."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from seenbefore._utils.limits import MAX_VALUE
from seenbefore.kernel.counters import COUNTER
from seenbefore.kernel.grid import STREAM
from seenbefore.kernel.simd.fields import Field
from seenbefore.kernel.simd.memory import Records, declarations, field_of
from seenbefore.state.memory.block import Block
from seenbefore.state.memory.layout import max_gap_setting

_FIELDS = {kind: dict(declarations(Field(kind))) for kind in (COUNTER, STREAM)}


def _blank(kind: Any, count: int) -> Records:
    records = np.zeros(count, kind)
    for path, field in _FIELDS[kind].items():
        field_of(records, path)[:] = field.first
    return records


def listed(values: Any) -> list[Any]:
    """For JSON, in which NaN is null."""
    return [value if value == value else None for value in values.tolist()]


def to_json(records: Records, blank: Records) -> dict[str, list[Any]]:
    """The fields that differ from a blank's."""
    fields = ((path, field_of(records, path)) for path in _FIELDS[blank.dtype])
    return {
        path: listed(field) for path, field in fields if field.tobytes() != field_of(blank, path).tobytes()
    }


def from_json(saved: Mapping[str, Any], blank: Records) -> Records:
    records = blank.copy()
    for path in _FIELDS[blank.dtype]:
        if path in saved:
            field = field_of(records, path)
            values = np.array(saved[path], float).reshape(field.shape)
            is_whole = field.dtype.kind == "i"
            if (~(np.abs(values) < 2**53) if is_whole else np.abs(values) > MAX_VALUE).any():
                raise ValueError(f"its {path} is impossible")
            field[:] = values
    return records


def counters(count: int) -> Records:
    return _blank(COUNTER, count)


def counters_from(latest: Any, count: int) -> Records:
    """0.2.0 saved each counter's last total but one, its last total, and the time of that."""
    earlier, total, time = np.array(latest, float).reshape(count, 3).T
    fall = {"has_fallen": earlier > total, "height": np.where(earlier > total, earlier, np.nan)}
    return from_json({"total": total, "time": time} | fall, counters(count))


def grid_stream(max_gap: Any) -> Records:
    stream = _blank(STREAM, 1)
    stream["silences"]["max_gap"] = max_gap_setting(max_gap)
    return stream


def grid_stream_from(scout: Block, blank: Records, time: float, every: float) -> Records:
    """0.2.0 kept a whole tracker to judge each key's silences."""
    shared = _FIELDS[STREAM].keys() & set(scout.paths) - {"silences.max_gap"}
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
