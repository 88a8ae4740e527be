"""A caller's rows as one series: each key's in order of time, one key after another, less the empty ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seenbefore._utils.errors import InputError
from seenbefore.events.visits import Wholes
from seenbefore.fleet.frames import by_time
from seenbefore.io import alignment
from seenbefore.io.keys import Positions, key_names, keyed_frame, read_keyed
from seenbefore.io.rows import Rows, read_rows
from seenbefore.io.times.keyed import require_order_by_key
from seenbefore.tracker import Tracker


class Recordings:
    def __init__(
        self, given: Any, time: Any, channels: Sequence[str] | None, by: Any, blank: Tracker
    ) -> None:
        positions: dict[str, Positions]
        if by is None:
            rows = read_rows(given, time, channels, blank.schema)
            positions = {"": np.arange(len(rows.values))}
        else:
            rows, positions = read_keyed(given, by, time, channels, blank.schema)
        if np.isnan(rows.values).all():
            raise InputError("there is nothing to segment, as no row has a value")
        rows, self.channels = alignment.accepted(rows, blank.schema, True)
        if (stamps := rows.stamped(blank.timeline.reading)) is not None:
            if isinstance(time, str):
                positions = by_time(positions, stamps, time)
            else:
                require_order_by_key(positions, stamps, True)
            rows = rows._replace(stamps=stamps._replace(extent="unchecked", are_new=True))
        self.rows, self.positions = rows, positions
        self.keys = {} if by is None else _key_cells(given, by, time, positions)
        """For each column of keys, each recording's cell."""

        self.order = np.concatenate(list(positions.values()), dtype=np.intp)
        has_value = np.asarray(~np.isnan(rows.values).all(axis=1))[self.order]
        self.values = rows.values[self.order[has_value]]
        lengths, counts = [len(at) for at in positions.values()], has_value.cumsum()
        self.ends: Wholes = counts[np.cumsum(lengths) - 1]
        """Where each recording ends among the values."""
        self.places: Wholes = np.empty(len(self.order), np.int64)
        """For each row given, its place among the values. An empty row has that of a neighbour in its key."""
        firsts = np.append(0, self.ends[:-1]).repeat(lengths)
        self.places[self.order] = np.maximum(counts - 1, firsts).clip(max=len(self.values) - 1)

    def of(self, key: str) -> Rows:
        at = self.positions[key]
        rows = self.rows._replace(frame=None).only(at)
        return rows._replace(stamps=rows.stamps and rows.stamps.at(at, rows.times))


def _key_cells(given: Any, by: Any, time: Any, positions: dict[str, Positions]) -> dict[str, list[Any]]:
    if not (names := key_names(given, by)):
        return {"key": list(positions)}
    frame, firsts = keyed_frame(given, names, time), [int(at[0]) for at in positions.values()]
    return {name: frame.get_column(name)[firsts].to_list() for name in names}
