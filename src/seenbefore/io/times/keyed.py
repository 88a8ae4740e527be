"""The rows of many keys, each admitted to a copy of its timeline, so that a refusal changes nothing."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore.io.times.stamps import Stamps
from seenbefore.io.times.timeline import Timeline


class Admitted(NamedTuple):
    timeline: Timeline
    rows: Any
    """Where the key's rows stand in the input, less those already tracked."""
    times: Floats
    """Theirs, as followed."""
    set_back: list[int]


def admit_by_key(
    timeline_of: Callable[[str], Timeline | None],
    positions: Mapping[str, Any],
    stamps: Stamps | None,
    values: Floats,
    learn: bool,
) -> dict[str, Admitted]:
    if stamps is not None and positions:
        keys = np.arange(len(positions)).repeat([len(rows) for rows in positions.values()])
        stamps.require_order(learn, np.concatenate(list(positions.values())), keys)
    admitted = {}
    for key, rows in positions.items():
        timeline = Timeline() if (known := timeline_of(key)) is None else known.copy()
        if stamps is None:
            admitted[key] = Admitted(timeline, rows, np.full(len(rows), np.nan), [])
            continue
        try:
            found = timeline.admit(stamps.at(rows, None), values[rows], learn)
        except InputError as error:
            raise InputError(f"key {key!r}: {error}" if key else str(error)) from None
        kept = rows if found.kept is None else rows[found.kept]
        admitted[key] = Admitted(timeline, kept, found.stamps.seconds, rows[found.set_back].tolist())
    return admitted
