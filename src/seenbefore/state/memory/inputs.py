"""The fields of each channel's regression on the known inputs."""

import math
from typing import Any

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.kernel.inputs import LEAST_PIVOT, SPANS
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.state.durable import (
    COUNT,
    FINITE,
    FLAG,
    INPUT_ARRAYS,
    VALUE,
    Bounds,
    Learned,
    with_infinity,
    with_nan,
)
from seenbefore.state.memory.block import Block, Shape, at

_REGRESSORS, _RESPONSES = "inputs.regressors", "inputs.responses"
_LATEST, _TERMS = f"{_REGRESSORS}.latest", f"{_RESPONSES}.terms"
_RANGE = {f"inputs.{name}": f"{_REGRESSORS}.{name}" for name in ("lowest", "highest")}
SCRATCH = (f"{_REGRESSORS}.is_far", f"{_REGRESSORS}.value", f"{_RESPONSES}.value")
_OF_EACH = {
    "inputs.count": f"{_RESPONSES}.count",
    "inputs.offsets": f"{_RESPONSES}.offset",
    "inputs.haste": f"{_RESPONSES}.usual_haste",
    "inputs.references": f"{_TERMS}.reference",
    "inputs.coefficients": f"{_TERMS}.coefficient",
    "inputs.pivots": f"{_TERMS}.pivot",
    "inputs.slopes": f"{_RESPONSES}.slopes.value",
}
BOUNDS: dict[str, Bounds] = {
    **{path: INPUT_ARRAYS[name].bounds for name, path in _OF_EACH.items()},
    **dict.fromkeys((_LATEST, f"{_TERMS}.mean"), VALUE),
    **dict.fromkeys((f"{_RESPONSES}.mean", f"{_RESPONSES}.error"), FINITE),
    **dict.fromkeys((f"{_RESPONSES}.age", f"{_RESPONSES}.haste"), COUNT),
    **{path: INPUT_ARRAYS[name].bounds for name, path in _RANGE.items()},
    f"{_REGRESSORS}.was_far": FLAG,
}


def lengths(shape: Shape) -> dict[str, int]:
    regressors = len(shape.inputs) * len(SPANS)
    return {
        _REGRESSORS: regressors,
        _RESPONSES: -(-shape.width // WIDTH) if regressors else 0,
        _TERMS: regressors,
        f"{_RESPONSES}.slopes": math.comb(regressors + 1, 2),
    }


def settings(shape: Shape) -> dict[str, Any]:
    return {
        "inputs.count": len(shape.inputs),
        f"{_REGRESSORS}.column": np.tile(shape.inputs, len(SPANS)),
        f"{_REGRESSORS}.rate": 1 / np.repeat(SPANS, len(shape.inputs)),
    }


def start(block: Block) -> None:
    block.fill({_LATEST: np.nan, f"{_RESPONSES}.value": np.nan, f"{_TERMS}.pivot": LEAST_PIVOT})
    block.fill(dict(zip(_RANGE.values(), (np.inf, -np.inf), strict=True)))


def restart(block: Block) -> None:
    """The recent means begin again at the next row."""
    block[f"{_RESPONSES}.age"] = 0


def slopes(block: Block) -> Floats:
    """(channel, input): the whole effect of a unit, once any lag has passed."""
    count = len(block.shape.inputs)
    found = block[f"{_TERMS}.coefficient"][at(np.arange(block.width))] if count else np.empty(0)
    return np.asarray(found.reshape(block.width, len(SPANS), count).sum(axis=1))


def learned(block: Block) -> Learned:
    if not block.shape.inputs:
        return {}
    channels = at(np.arange(block.width))
    found = {name: block[path][channels] for name, path in _OF_EACH.items()}
    found |= {name: block[path] for name, path in _RANGE.items()}
    return found | {"inputs.latest": with_infinity(block[_LATEST])}


def rebuild(block: Block, learned: Learned) -> None:
    if block.shape.inputs:
        block.fill({path: learned[name] for name, path in _OF_EACH.items()}, at(np.arange(block.width)))
        block.fill({path: learned[name] for name, path in _RANGE.items()})
        block[f"{_RESPONSES}.haste"] = block[f"{_RESPONSES}.usual_haste"]
        block[_LATEST] = with_nan(learned["inputs.latest"])
