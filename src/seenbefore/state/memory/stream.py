"""The fields that describe the stream as a whole: its rows, its channels' scales and its anomaly counts."""

from typing import Any

import numpy as np

from seenbefore.base.checks import Floats
from seenbefore.kernel.anomaly import BINS_PER_E
from seenbefore.state.durable import COUNT, HIGHEST, LOWEST, VALUE, VARIANCE, Bounds, Learned
from seenbefore.state.memory.block import Block, Shape

ROWS = "row.index"
# Even a row that is refused, or only foreseen, sets these.
INPUT = (
    *(f"row.channels.{name}" for name in ("value", "present", "effect", "seasonal", "cue")),
    "row.learning",
)
IS_SIGNED = "row.channels.is_signed"
_DURABLE = {
    "rows": ROWS,
    "channels.count": "row.channels.seen",
    "channels.repeats": "row.channels.repeats",
    "channels.latest": "row.channels.latest",
    "channels.mean": "row.channels.centre",
    "channels.variance": "row.channels.spread",
    "channels.noise": "row.channels.noise",
    "channels.rounding": "row.channels.rounding",
    "channels.is_signed": IS_SIGNED,
    "channels.lowest": "row.channels.lowest",
    "channels.highest": "row.channels.highest",
}
BOUNDS: dict[str, Bounds] = {
    **{f"row.channels.{name}": VALUE for name in ("latest", "earlier", "cleaned", "centre")},
    **{f"row.channels.{name}": VARIANCE for name in ("spread", "noise", "rounding")},
    **{f"anomaly.{name}": COUNT for name in ("odder", "waiting_positions", "furthest")},
    "row.channels.lowest": LOWEST,
    "row.channels.highest": HIGHEST,
    "anomaly.waiting_weights": (0, 1),
}


def lengths(shape: Shape) -> dict[str, int]:
    return {"row.channels": shape.width}


def settings(shape: Shape) -> dict[str, Any]:
    return {"known": shape.is_known, "row.channels.column": shape.channel_columns}


def start(block: Block) -> None:
    block.fill({"row.channels.lowest": np.inf, "row.channels.highest": -np.inf})
    block.fill({"row.channels.seasonal": np.nan, "row.channels.cue": np.nan})


def latest(block: Block) -> Floats:
    """Each channel's last value, or NaN if it has had none."""
    return np.where(block["row.channels.seen"] > 0, block["row.channels.latest"], np.nan)


def has_varied(block: Block) -> bool:
    return bool(block["row.channels.rounding"].any())


def _oddness(position: Any) -> Any:
    return 3 * np.expm1(position / BINS_PER_E)


def learned(block: Block) -> Learned:
    """The rows that wait to be counted as anomalies are counted now."""
    positions, weights = block["anomaly.waiting_positions"], block["anomaly.waiting_weights"]
    counts = block["anomaly.odder"]
    bins = np.arange(len(counts))
    record = min(positions[weights > 0].max(initial=float(block["anomaly.furthest"])), bins[-1])
    return {name: block[path] for name, path in _DURABLE.items()} | {
        "anomaly.oddness": _oddness(bins),
        "anomaly.counts": counts + (bins[:, None] <= positions) @ weights,
        "anomaly.record": _oddness(record),
    }


def rebuild(block: Block, learned: Learned) -> None:
    block.fill({path: learned[name] for name, path in _DURABLE.items()})
    block["row.channels.earlier"] = block["row.channels.cleaned"] = learned["channels.latest"]
    edges = _oddness(np.arange(len(block["anomaly.odder"])))
    block["anomaly.odder"] = np.interp(edges, learned["anomaly.oddness"], learned["anomaly.counts"])
    block["anomaly.furthest"] = BINS_PER_E * np.log1p(learned["anomaly.record"] / 3)
