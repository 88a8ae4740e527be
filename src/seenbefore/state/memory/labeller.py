"""The labelling filter's fields: each scale's hypotheses, the reservoir sample, and the choice of scale."""

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore.kernel.labels import reservoir
from seenbefore.kernel.labels.choice import SETTLING_CHANGES, SETTLING_ROWS
from seenbefore.kernel.labels.visit_statistics import NONE
from seenbefore.kernel.simd.fields import VALUE
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.state.durable import Learned, are_parts
from seenbefore.state.memory import visits
from seenbefore.state.memory.block import ROWS, Block, at, banks_for
from seenbefore.state.memory.scales import BANKS, SCALES, scales_of

_WEIGHTS, _BEST_PATHS, _STARTS = (f"{BANKS}.{name}" for name in ("weight", "best_path", "start"))
_LEADER, _BANKS_IN_USE, _BLOCKS = (f"{SCALES}.{name}" for name in ("leader", "banks_in_use", "blocks"))
_IS_PINNED, _RUNNING = "labels.is_pinned", "labels.running"
_BLOCK_STARTS, _SAMPLES = f"{SCALES}.block_start", "labels.reservoir.samples"
_ALL_MEMBERS = -1  # A word with every bit set.
# A remembered regime needs some weight, as none marks an empty lane.
_TOKEN_WEIGHT = 1e-12
# A scale's weights add up to one, less those of a regime that has just been forgotten.
_LEAST_TOTAL_WEIGHT = 0.1


def start(block: Block) -> None:
    _weigh(block, _is_held(block))
    count = len(scales_of(block.shape))
    block.fill({_RUNNING: count, _IS_PINNED: count == 1})


def _is_held(block: Block) -> NDArray[np.bool_]:
    """Which hypotheses are remembered regimes, by scale, bank and lane."""
    serials, weights = block[visits.SERIALS], block[_WEIGHTS]
    held = np.zeros((len(weights), weights[0].size), bool)
    held[:, WIDTH:][:, : serials.shape[1]] = serials != NONE
    return held.reshape(weights.shape)


def _weigh(block: Block, odds: NDArray[Any]) -> None:
    """Drop the candidates, and give the regimes these odds on paths that begin at the next row."""
    block[_WEIGHTS] = block[_BEST_PATHS] = odds / odds.sum(axis=(1, 2), keepdims=True)
    block.fill({f"{BANKS}.fit": 1, _STARTS: block[ROWS], _LEADER: WIDTH + block[visits.CURRENT]})


def keep_every_scale(block: Block) -> None:
    """Make no choice among the scales, so that none of them stops."""
    block[_IS_PINNED] = True


def restart(block: Block) -> None:
    _weigh(block, _is_held(block))
    block[_BLOCK_STARTS] = block[ROWS]  # No block spans two recordings.


def starts(block: Block) -> NDArray[np.int64]:
    """The rows at which the best paths entered their hypotheses, and at which the open blocks began."""
    return np.append(block[_STARTS][block[_WEIGHTS] > 0].astype(np.int64), block[_BLOCK_STARTS])


def probability_among_remembered(block: Block) -> float:
    """That of the current regime and its parts. Candidates are left out, as they gain on one that drifts."""
    shown, ids = visits.shown(block), block[visits.IDS]
    slots = np.flatnonzero(ids[shown] == visits.current(block, visits.IDS)[shown])
    weights = block[_WEIGHTS][shown]
    return min(float(weights[at(WIDTH + slots)].sum() / weights[1:].sum()), 1.0)


def _was_pinned(learned: Learned, changes: int) -> bool:
    """The durable tier does not say, but it shows the causes."""
    is_kept = (learned["regimes.name"] != NONE) | are_parts(learned["regimes.id"])
    is_from_template = learned["channels.count"].max() > learned["rows"]
    is_settled = learned["rows"] >= SETTLING_ROWS and changes >= SETTLING_CHANGES
    return bool(is_kept.any() or is_from_template or is_settled)


def _made_up_sample(learned: Learned) -> Floats:
    """By channel. Each regime has its share of the members, spread as a Gaussian is."""
    rows = learned["regimes.rows"] + 1.0
    ends, places = rows.cumsum(), rows.sum() * (np.arange(reservoir.SIZE) + 0.5) / reservoir.SIZE
    regimes = ends.searchsorted(places)
    levels = ((ends[regimes] - places) / rows[regimes]).clip(0.01, 0.99)
    errors = np.array(list(map(NormalDist().inv_cdf, levels)))[:, None]
    values = learned["regimes.means"][regimes] + errors * np.sqrt(learned["regimes.variances"][regimes])
    return np.where(learned["regimes.counts"][regimes] > 0, values, learned["channels.latest"]).T.clip(*VALUE)


def _rebuild_reservoir(block: Block, learned: Learned) -> None:
    values = _made_up_sample(learned)
    ordered, tail = np.sort(values), int(reservoir.TAIL * reservoir.SIZE)
    sample = {"values": values, "ordered": ordered, "low": ordered[:, tail], "high": ordered[:, -1 - tail]}
    sample["count"] = np.array(reservoir.SIZE)
    has_values = learned["channels.count"] > 0
    for name, field in sample.items():
        target = block[f"{_SAMPLES}.{name}"]
        target[has_values] = np.broadcast_to(field, target.shape)[has_values]
    block["labels.reservoir.offered"] = max(int(learned["rows"]), reservoir.SIZE)
    if len(learned["regimes.id"]) == 1:
        block[f"{SCALES}.partition"] = block[f"{visits.REGIMES}.members"][:, 0] = _ALL_MEMBERS
    else:  # How the other scales labelled them is lost, so each stands alone until a row takes its place.
        block[f"{SCALES}.partition"] = 1 << np.arange(reservoir.SIZE, dtype=np.int64)


def rebuild(block: Block, learned: Learned) -> None:
    """Begin sure of the current visit, and as free to leave the scale as before."""
    block[_BLOCK_STARTS] = block[ROWS]
    _rebuild_reservoir(block, learned)
    shown, scales, odds = visits.shown(block), scales_of(block.shape), _TOKEN_WEIGHT * _is_held(block)
    current = (np.arange(len(scales)), *at(WIDTH + block[visits.CURRENT]))
    odds[current] = 1
    _weigh(block, odds)
    block[_STARTS][current] = learned["visit.start"]
    block[_BANKS_IN_USE][shown] = banks_for(len(learned["regimes.id"]))
    if scales[shown].size:
        # The switch rate is the changes over the blocks.
        block[_BLOCKS][shown] = learned["rows"] // scales[shown].size
        if _was_pinned(learned, visits.changes(learned)):
            block.fill({_IS_PINNED: True, _RUNNING: shown + 1})
        elif learned["timescale"] == scales[shown].size:  # Its regimes are not estimates, so they may merge.
            block[f"{visits.VISITS}.inherited"][shown] = 0


def is_consistent(block: Block) -> bool:
    """The kernel checks no index, so those that it will use are checked here."""
    held, weights, banks = _is_held(block), block[_WEIGHTS], block[_BANKS_IN_USE]
    in_use = np.arange(weights.shape[1]) < banks[:, None]
    return bool(
        ((weights > 0) == held)[:, 1:].all()
        and weights.sum(axis=(1, 2)).min() > _LEAST_TOTAL_WEIGHT
        and (in_use | ~held.any(axis=2)).all()
        and visits.shown(block) < block[_RUNNING] <= len(weights)
        and (block[_IS_PINNED] or block[_RUNNING] == len(weights))
        and banks.max() <= weights.shape[1]
        and (block[_LEADER] < banks * WIDTH).all()
        and (block[f"{SCALES}.filled"] < np.maximum(block[f"{SCALES}.size"], 1)).all()
        # A block that began in the future would have the kernel learn from rows beyond its history.
        and max(block[_STARTS].max(), block[_BLOCK_STARTS].max()) <= block[ROWS]
    )
