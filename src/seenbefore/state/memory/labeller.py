"""The labelling filter's fields: each scale's hypotheses and merits, and the choice among the scales."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from seenbefore.kernel.labels import fitted
from seenbefore.kernel.labels.choice import SETTLING_CHANGES, SETTLING_ROWS
from seenbefore.kernel.labels.ledger import NONE
from seenbefore.kernel.labels.signs import SIGN_COUNT
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.state.durable import COUNT, FINITE, FLAG, PROBABILITY, VARIANCE, Bounds, Learned, are_parts
from seenbefore.state.memory import ledger, stream
from seenbefore.state.memory.block import Block, Shape, at, banks_for
from seenbefore.state.memory.scales import BANKS, SCALES, scales_of

_WEIGHTS, _BEST_PATHS, _STARTS = (f"{BANKS}.{name}" for name in ("weight", "best_path", "start"))
_LEADER, _BANKS_IN_USE, _BLOCKS = (f"{SCALES}.{name}" for name in ("leader", "banks_in_use", "blocks"))
_IS_PINNED, _RUNNING, _IS_RESTING = "labels.is_pinned", "labels.running", f"{SCALES}.is_resting"
_MISSED_BLOCKS, _MISSED_CHANGES = (f"{SCALES}.merits.missed_{name}" for name in ("blocks", "changes"))
# A remembered regime needs some weight, as none marks an empty lane.
_TOKEN_WEIGHT = 1e-12
# A scale's weights add up to one, less those of a regime that has just been forgotten.
_LEAST_TOTAL_WEIGHT = 0.1

BOUNDS: dict[str, Bounds] = {
    **dict.fromkeys((_IS_PINNED, _IS_RESTING), FLAG),
    f"{SCALES}.merits.losses": FINITE,
    **{f"{SCALES}.merits.{name}": VARIANCE for name in ("weight", "contrast", "doubt")},
    **{f"{SCALES}.redundancy.{name}": VARIANCE for name in ("latest", "earlier", "imbalance", "blocks")},
    f"{SCALES}.redundancy.discount": PROBABILITY,
    **dict.fromkeys(
        (_BLOCKS, _LEADER, _STARTS, "labels.held_visits", _MISSED_BLOCKS, _MISSED_CHANGES), COUNT
    ),
    _WEIGHTS: PROBABILITY,
    _BEST_PATHS: VARIANCE,
}


def _sign_weights(shape: Shape) -> NDArray[np.float64]:
    return np.ravel(fitted.WEIGHTS) if len(scales_of(shape)) > 1 else np.empty(0)


def lengths(shape: Shape) -> dict[str, int]:
    return {
        SCALES: len(scales_of(shape)),
        BANKS: banks_for(shape.options.most_regimes),
        "labels.weights": len(_sign_weights(shape)),
        "labels.signs": SIGN_COUNT * len(scales_of(shape)),
    }


def settings(shape: Shape) -> dict[str, Any]:
    sizes, rate = np.array([scale.size for scale in scales_of(shape)]), shape.options.switch_rate
    return {
        f"{SCALES}.size": sizes,
        f"{SCALES}.switch_rate": np.nan if rate == "auto" else np.minimum(1 - (1 - rate) ** sizes, 0.5),
        "labels.weights.value": _sign_weights(shape),
    }


def start(block: Block) -> None:
    _weigh(block, _is_held(block))
    count = len(scales_of(block.shape))
    block.fill({_BANKS_IN_USE: banks_for(1), _RUNNING: count, _IS_PINNED: count == 1})


def _is_held(block: Block) -> NDArray[np.bool_]:
    """Which hypotheses are remembered regimes, by scale, bank and lane."""
    serials, weights = block[ledger.SERIALS], block[_WEIGHTS]
    held = np.zeros((len(weights), weights[0].size), bool)
    held[:, WIDTH:][:, : serials.shape[1]] = serials != NONE
    return held.reshape(weights.shape)


def _weigh(block: Block, odds: NDArray[Any]) -> None:
    """Drop the candidates, and give the regimes these odds on paths that begin at the next row."""
    block[_WEIGHTS] = block[_BEST_PATHS] = odds / odds.sum(axis=(1, 2), keepdims=True)
    block.fill({f"{BANKS}.fit": 1, _STARTS: block[stream.ROWS], _LEADER: WIDTH + block[ledger.CURRENT]})


def restart(block: Block) -> None:
    _weigh(block, _is_held(block))
    block[_IS_RESTING] = False


def starts(block: Block) -> NDArray[np.int64]:
    """The rows at which the best paths entered their hypotheses."""
    return block[_STARTS][block[_WEIGHTS] > 0].astype(np.int64)


def probability_among_remembered(block: Block) -> float:
    """That of the current regime and its parts. Candidates are left out, as they gain on one that drifts."""
    shown, ids = ledger.shown(block), block[ledger.IDS]
    slots = np.flatnonzero(ids[shown] == ledger.current(block, ledger.IDS)[shown])
    weights = block[_WEIGHTS][shown]
    return min(float(weights[at(WIDTH + slots)].sum() / weights[1:].sum()), 1.0)


def _was_pinned(learned: Learned, changes: int) -> bool:
    """The durable tier does not say, but it shows the causes."""
    is_kept = (learned["regimes.name"] != NONE) | are_parts(learned["regimes.id"])
    is_from_template = learned["channels.count"].max() > learned["rows"]
    is_settled = learned["rows"] >= SETTLING_ROWS and changes >= SETTLING_CHANGES
    return bool(is_kept.any() or is_from_template or is_settled)


def rebuild(block: Block, learned: Learned) -> None:
    """Begin sure of the current visit, and as free to leave the scale as before."""
    shown, scales, odds = ledger.shown(block), scales_of(block.shape), _TOKEN_WEIGHT * _is_held(block)
    current = (np.arange(len(scales)), *at(WIDTH + block[ledger.CURRENT]))
    odds[current] = 1
    _weigh(block, odds)
    block[_STARTS][current] = learned["visit.start"]
    block[_BANKS_IN_USE][shown] = banks_for(len(learned["regimes.id"]))
    if scales[shown].size:
        # The switch rate is the changes over the blocks.
        blocks, changes = learned["rows"] // scales[shown].size, ledger.changes(learned)
        block.fill({_BLOCKS: blocks, _MISSED_BLOCKS: blocks, _MISSED_CHANGES: changes}, shown)
        if _was_pinned(learned, changes):
            block.fill({_IS_PINNED: True, _RUNNING: shown + 1})
        elif learned["timescale"] == scales[shown].size:  # Its regimes are not estimates, so they may merge.
            block[f"{ledger.LEDGERS}.inherited"][shown] = 0


def is_consistent(block: Block) -> bool:
    """The kernel checks no index, so those that it will use are checked here."""
    held, weights, banks = _is_held(block), block[_WEIGHTS], block[_BANKS_IN_USE]
    in_use = np.arange(weights.shape[1]) < banks[:, None]
    return bool(
        ((weights > 0) == held)[:, 1:].all()
        and weights.sum(axis=(1, 2)).min() > _LEAST_TOTAL_WEIGHT
        and (in_use | ~held.any(axis=2)).all()
        and ledger.shown(block) < block[_RUNNING] <= len(weights)
        and (block[_IS_PINNED] or block[_RUNNING] == len(weights))
        and banks.max() <= weights.shape[1]
        and (block[_LEADER] < banks * WIDTH).all()
        and block[_STARTS].max() <= block[stream.ROWS]
    )
