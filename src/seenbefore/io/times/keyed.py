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
    require_order_by_key(positions, stamps, learn)
    return {key: admit_key(key, timeline_of(key), at, stamps, values, learn) for key, at in positions.items()}


def require_order_by_key(positions: Mapping[str, Any], stamps: Stamps | None, learn: bool) -> None:
    if stamps is not None and stamps.extent != "unchecked" and positions:
        keys = np.arange(len(positions)).repeat([len(rows) for rows in positions.values()])
        stamps.require_order(learn, np.concatenate(list(positions.values())), keys)


def admit_key(
    key: str, known: Timeline | None, rows: Any, stamps: Stamps | None, values: Floats, learn: bool
) -> Admitted:
    timeline = Timeline() if known is None else known.copy()
    if stamps is None:
        return Admitted(timeline, rows, np.full(len(rows), np.nan), [])
    try:
        found = timeline.admit(stamps.at(rows, None), values[rows], learn)
    except InputError as error:
        raise InputError(f"key {key!r}: {error}" if key else str(error)) from None
    kept = rows if found.kept is None else rows[found.kept]
    return Admitted(timeline, kept, found.stamps.seconds, rows[found.set_back].tolist())
