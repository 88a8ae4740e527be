"""The fields that describe each regime's rows: their means, variances and correlations."""

from typing import Any

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.state import factors
from seenbefore.state.durable import ARRAYS, FINITE, Bounds, Learned
from seenbefore.state.memory import ledger
from seenbefore.state.memory.block import Block, Shape
from seenbefore.state.memory.scales import MOMENTS, SCALES, has_correlations, of_slots, scales_of

_PRODUCTS = f"{SCALES}.products"
_OF_EACH = {f"regimes.{name}s": f"{MOMENTS}.{name}" for name in ("count", "mean", "variance")}

BOUNDS: dict[str, Bounds] = {
    **{path: ARRAYS[name].bounds for name, path in _OF_EACH.items()},
    f"{_PRODUCTS}.value": FINITE,
}


def lengths(shape: Shape) -> dict[str, int]:
    products = shape.pairs + shape.width if has_correlations(shape) else 0
    return {MOMENTS: shape.width, _PRODUCTS: products * shape.options.most_regimes}


def settings(shape: Shape) -> dict[str, Any]:
    return {}


def start(block: Block) -> None:
    """Zeros stand for no rows."""


def _products(block: Block) -> Floats:
    """A view by scale and slot. Each is a lower triangle, with its diagonal."""
    products = block[f"{_PRODUCTS}.value"]
    return products.reshape(len(products), block.shape.options.most_regimes, -1)


def _correlations(products: Floats, width: int) -> Floats:
    if not products.size:
        return products
    _, rows, columns = factors.below_diagonal(width)
    firsts = np.arange(width).cumsum()  # Where each row of the triangle begins.
    spreads = np.sqrt(np.abs(products[:, firsts + np.arange(width)]))
    spreads[spreads == 0] = 1
    with np.errstate(over="ignore"):
        correlations = products[:, firsts[rows] + columns] / spreads[:, rows] / spreads[:, columns]
    return np.asarray(correlations.clip(-1, 1))


def learned(block: Block) -> Learned:
    shown, slots = ledger.shown(block), ledger.slots(block)
    found = {name: block[path][of_slots(shown, slots)] for name, path in _OF_EACH.items()}
    return found | {"regimes.correlations": _correlations(_products(block)[shown, slots], block.width)}


def _covariances(learned: Learned, width: int) -> Floats:
    spreads = np.sqrt(learned["regimes.variances"])
    matrices = (
        factors.symmetric(learned["regimes.correlations"], width) * spreads[:, None] * spreads[..., None]
    )
    return np.asarray(matrices[(..., *np.tril_indices(width))])


def rebuild(block: Block, learned: Learned) -> None:
    """The shown scale has every regime, and the others have the current one."""
    shown = ledger.shown(block)
    every, current = np.arange(len(learned["regimes.id"])), block[ledger.CURRENT][[shown]]
    covariances = _covariances(learned, block.width) if has_correlations(block.shape) else None
    for index in range(len(scales_of(block.shape))):
        chosen = every if index == shown else current
        slots = np.arange(len(chosen))
        block.fill({path: learned[name][chosen] for name, path in _OF_EACH.items()}, of_slots(index, slots))
        if covariances is not None:
            _products(block)[index, slots] = covariances[chosen]
