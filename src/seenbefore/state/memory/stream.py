"""The fields that describe the stream as a whole: its rows and its channels' scales."""

from typing import Any

import numpy as np

from seenbefore.base.checks import Floats
from seenbefore.state.durable import VALUE, VARIANCE, Bounds, Learned
from seenbefore.state.memory.block import Block, Shape

ROWS = "row.index"
INPUT = ("row.channels.value", "row.channels.present", "row.learning")  # Even a refused row sets these.
_DURABLE = {
    "rows": ROWS,
    "channels.count": "row.channels.seen",
    "channels.repeats": "row.channels.repeats",
    "channels.latest": "row.channels.latest",
    "channels.mean": "row.channels.centre",
    "channels.variance": "row.channels.spread",
    "channels.noise": "row.channels.noise",
    "channels.rounding": "row.channels.rounding",
}
BOUNDS: dict[str, Bounds] = {
    **{f"row.channels.{name}": VALUE for name in ("latest", "earlier", "cleaned", "centre")},
    **{f"row.channels.{name}": VARIANCE for name in ("spread", "noise", "rounding")},
}


def lengths(shape: Shape) -> dict[str, int]:
    return {"row.channels": shape.width}


def settings(shape: Shape) -> dict[str, Any]:
    return {"known": shape.is_known}


def start(block: Block) -> None:
    block["row.channels.seasonal"] = np.nan


def latest(block: Block) -> Floats:
    """Each channel's last value, or NaN if it has had none."""
    return np.where(block["row.channels.seen"] > 0, block["row.channels.latest"], np.nan)


def has_varied(block: Block) -> bool:
    return bool(block["row.channels.rounding"].any())


def learned(block: Block) -> Learned:
    return {name: block[path] for name, path in _DURABLE.items()}


def rebuild(block: Block, learned: Learned) -> None:
    block.fill({path: learned[name] for name, path in _DURABLE.items()})
    block["row.channels.earlier"] = block["row.channels.cleaned"] = learned["channels.latest"]
