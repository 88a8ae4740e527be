"""The fields that describe the stream as a whole: its rows and its channels' scales."""

from typing import Any

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.state.durable import COUNT, FLAG, VALUE, VARIANCE, Bounds, Learned
from seenbefore.state.memory.block import Block, Shape

ROWS = "row.index"
# Even a row that is refused, or only foreseen, sets these.
INPUT = (
    *(f"row.channels.{name}" for name in ("given", "value", "present", "effect", "seasonal", "cue")),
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
}
BOUNDS: dict[str, Bounds] = {
    **{f"row.channels.{name}": VALUE for name in ("latest", "earlier", "cleaned", "centre")},
    **{f"row.channels.{name}": VARIANCE for name in ("spread", "noise", "rounding")},
    **{f"row.channels.{name}": COUNT for name in ("seen", "repeats")},
    IS_SIGNED: FLAG,
}


def lengths(shape: Shape) -> dict[str, int]:
    return {"row.channels": shape.width}


def settings(shape: Shape) -> dict[str, Any]:
    return {"known": shape.is_known, "row.channels.column": shape.channel_columns}


def start(block: Block) -> None:
    block.fill({"row.channels.seasonal": np.nan, "row.channels.cue": np.nan})


def latest(block: Block) -> Floats:
    """Each channel's last value, or NaN if it has had none."""
    return np.where(block["row.channels.seen"] > 0, block["row.channels.latest"], np.nan)


def has_values(block: Block) -> bool:
    return bool(block["row.channels.seen"].any())


def has_varied(block: Block) -> bool:
    return bool(block["row.channels.rounding"].any())


def learned(block: Block) -> Learned:
    return {name: block[path] for name, path in _DURABLE.items()}


def rebuild(block: Block, learned: Learned) -> None:
    block.fill({path: learned[name] for name, path in _DURABLE.items()})
    block["row.channels.earlier"] = block["row.channels.cleaned"] = learned["channels.latest"]
