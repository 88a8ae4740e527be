"""The fields of the anomaly score: each channel's usual errors, known values and counts of odd rows."""

from typing import Any

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.kernel.anomaly.departure import TRACE
from seenbefore.kernel.anomaly.novelty import SPANS
from seenbefore.kernel.anomaly.rarity import BINS, BINS_PER_DOUBLING, HIGHEST_RECORD, LEAST_RECORD
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.state.durable import (
    COUNT,
    FINITE,
    FLAG,
    POSITIVE,
    PROBABILITY,
    VALUE,
    VARIANCE,
    Bounds,
    Learned,
)
from seenbefore.state.memory.block import Block, Shape

_BANKS, _WATCHES = "anomaly.banks", "anomaly.watches"
_EXPECTATIONS = [f"{_BANKS}.departure.{name}" for name in ("last", "quick", "slow")]
_MEANS = [f"{_BANKS}.ranges.{name}" for name in ("mean", "lowest_mean", "highest_mean")]
_GIVEN = f"{_BANKS}.departure.given"
_LAST_ROWS = (f"{_BANKS}.plain_row", f"{_WATCHES}.last_row")
NOTES, WAITING = "anomaly.notes.queue", "anomaly.notes.waiting"
# Each collection is a return to Python, so this many wait beside the room kept for one row's.
_SPARE_NOTES = 24
_SPELLS = f"{_WATCHES}.spells"
_NEVER = -2  # Not even the row before the first.
_IN_LANES = {
    "anomaly.count": f"{_BANKS}.departure.count",
    "anomaly.level": f"{_BANKS}.departure.slow.value",
    "anomaly.lowest_mean": f"{_BANKS}.ranges.lowest_mean",
    "anomaly.highest_mean": f"{_BANKS}.ranges.highest_mean",
}
_AS_THEY_ARE = {
    "anomaly.wariness": "anomaly.crowd.wariness",
    "anomaly.breadth": f"{_WATCHES}.novelty.breadth",
    "anomaly.longest_missing": f"{_SPELLS}.missing.longest",
    "anomaly.longest_still": f"{_SPELLS}.still.longest",
    "anomaly.resting_value": f"{_SPELLS}.resting_value",
    "anomaly.resting_rows": f"{_SPELLS}.resting_rows",
}
_DOUBLINGS, _STEPS = np.divmod(np.arange(BINS), BINS_PER_DOUBLING)
_EDGES = np.ldexp(1 + _STEPS / BINS_PER_DOUBLING, _DOUBLINGS) - 1  # The oddness at each bin's lower edge.

BOUNDS: dict[str, Bounds] = {
    **dict.fromkeys(_LAST_ROWS, (_NEVER, COUNT[1])),
    **{f"{path}.value": FINITE for path in _EXPECTATIONS},
    **{f"{path}.unit": POSITIVE for path in _EXPECTATIONS},
    **{
        f"{path}.{name}": VARIANCE
        for path in _EXPECTATIONS
        for name in ("errors", "long_run_error", "recent_error")
    },
    **{f"{_BANKS}.departure.{name}": COUNT for name in ("oddness", "most", "count", "judged", "trusted")},
    **{f"{_BANKS}.readings.{name}": FLAG for name in ("is_judged", "is_trusted")},
    **dict.fromkeys((*_MEANS, _GIVEN, f"{_WATCHES}.novelty.lows", f"{_WATCHES}.novelty.highs"), VALUE),
    **{f"{_WATCHES}.novelty.{name}": VARIANCE for name in ("breadth", "recent")},
    **{f"{_SPELLS}.{name}_value": VALUE for name in ("still", "resting")},
    **{f"{_SPELLS}.{name}": COUNT for name in ("missing.longest", "still.longest", "resting_rows")},
    f"{_WATCHES}.rarity.record": (LEAST_RECORD, HIGHEST_RECORD),
    f"{_WATCHES}.rarity.least_frequency": PROBABILITY,
    **{f"{_WATCHES}.rarity.{name}": COUNT for name in ("peak", "counts", "incidents")},
    "anomaly.crowd.wariness": COUNT,
}


def lengths(shape: Shape) -> dict[str, int]:
    return {_BANKS: -(-shape.width // WIDTH), _WATCHES: shape.width, NOTES: shape.width + _SPARE_NOTES}


def settings(shape: Shape) -> dict[str, Any]:
    return {}


def start(block: Block) -> None:
    block.fill({f"{path}.unit": TRACE for path in _EXPECTATIONS} | dict.fromkeys(_MEANS, TRACE))
    block[f"{_WATCHES}.rarity.record"] = LEAST_RECORD
    block[f"{_BANKS}.departure.seasonal"] = np.nan
    restart(block)


def restart(block: Block) -> None:
    block.fill(
        dict.fromkeys(_LAST_ROWS, _NEVER) | {f"{_SPELLS}.{name}.rows": 0 for name in ("missing", "still")}
    )


def _of_channels(block: Block, path: str) -> Floats:
    return np.asarray(block[path].ravel()[: block.width])


def _set_channels(block: Block, path: str, values: Any) -> None:
    block[path][np.divmod(np.arange(block.width), WIDTH)] = values


def learned(block: Block) -> Learned:
    errors = [_of_channels(block, f"{path}.long_run_error") for path in _EXPECTATIONS]
    arrays = {name: _of_channels(block, path) for name, path in _IN_LANES.items()}
    return arrays | {
        **{f"anomaly.{name}": block[f"{_WATCHES}.novelty.{name}"] for name in ("lows", "highs")},
        **{name: block[path] for name, path in _AS_THEY_ARE.items()},
        "anomaly.level": arrays["anomaly.level"].clip(*VALUE),
        "anomaly.errors": np.column_stack(errors),
        "anomaly.oddness": _EDGES,
        "anomaly.counts": block[f"{_WATCHES}.rarity.counts"][:, ::-1].cumsum(axis=1)[:, ::-1],
        "anomaly.record": np.interp(block[f"{_WATCHES}.rarity.record"], np.arange(BINS), _EDGES),
    }


def rebuild(block: Block, learned: Learned) -> None:
    """As after a restart, the next value sets the quick expectations, and the counts are tabulated."""
    for name, path in _IN_LANES.items():
        _set_channels(block, path, learned[name])
    _set_channels(block, _GIVEN, learned["channels.latest"])
    _set_channels(block, _MEANS[0], (learned["anomaly.lowest_mean"] + learned["anomaly.highest_mean"]) / 2)
    for path, errors in zip(_EXPECTATIONS, learned["anomaly.errors"].T, strict=True):
        _set_channels(block, f"{path}.long_run_error", errors)
        _set_channels(block, f"{path}.recent_error", errors)
        _set_channels(
            block, f"{path}.unit", np.maximum(errors, np.sqrt(learned["channels.rounding"])) + TRACE
        )
    _rebuild_spans(block, learned["anomaly.lows"], learned["anomaly.highs"])
    block.fill({path: learned[name] for name, path in _AS_THEY_ARE.items()})
    record = np.interp(learned["anomaly.record"], _EDGES, np.arange(BINS)).clip(LEAST_RECORD, HIGHEST_RECORD)
    odder = np.array(
        [np.interp(_EDGES, learned["anomaly.oddness"], row) for row in learned["anomaly.counts"]]
    )
    odder[np.arange(BINS) > record[:, None]] = 0
    block[f"{_WATCHES}.rarity.record"] = record
    block[f"{_WATCHES}.rarity.counts"] = np.maximum(-np.diff(odder, append=0), 0)


def _rebuild_spans(block: Block, lows: Floats, highs: Floats) -> None:
    """Spans that are not needed repeat the last edge. Too many become fewer by joining the last ones."""
    shared, last = min(lows.shape[1], SPANS), highs[:, -1:]
    for name, edges in (("lows", lows), ("highs", highs)):
        block[f"{_WATCHES}.novelty.{name}"] = last
        block[f"{_WATCHES}.novelty.{name}"][:, :shared] = edges[:, :shared]
    block[f"{_WATCHES}.novelty.highs"][:, -1:] = last
    _set_channels(block, f"{_BANKS}.ranges.low", lows[:, 0])
    _set_channels(block, f"{_BANKS}.ranges.high", highs[:, 0])
