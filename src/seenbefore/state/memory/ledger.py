"""The ledgers' fields: each scale's regimes, with their ids, names and visits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from seenbefore.kernel.labels.ledger import BORDER_BITS, MOST_CHANGES, NONE
from seenbefore.state.durable import COUNT, FLAG, Bounds, Learned, are_parts
from seenbefore.state.memory import estimates, stream
from seenbefore.state.memory.block import Block, Shape
from seenbefore.state.memory.scales import scales_of

SHOWN, LEDGERS = "labels.shown", "labels.scales.ledger"
REGIMES, CURRENT, VISIT_START = (f"{LEDGERS}.{name}" for name in ("regimes", "current", "visit_start"))
SERIALS, IDS, NAMES, IS_PART = (f"{REGIMES}.{name}" for name in ("serial", "id", "name", "is_part"))
_BORDERS, IS_PIECE = f"{LEDGERS}.borders.count", f"{LEDGERS}.visit_is_piece"
_OF_EACH = {
    f"regimes.{name}": f"{REGIMES}.{name}"
    for name in ("id", "name", "rows", "visits", "last_seen", "timed_visits", "duration", "duration_variance")
} | {f"regimes.typical_{name}": f"{REGIMES}.typical.{name}" for name in ("visits", "rows", "rows_variance")}
_OF_THE_VISIT = {
    f"visit.{name}": f"{LEDGERS}.visit_{name}" for name in ("start", "is_cut", "is_piece", "is_overdue")
}
ANY_WORD: Bounds = (-(2**63), 2**63)
BOUNDS: dict[str, Bounds] = {
    f"{REGIMES}.duration": COUNT,
    **{f"{REGIMES}.{name}": (0, 2**106) for name in ("duration_variance", "typical.rows_variance")},
    f"{REGIMES}.witnesses": ANY_WORD,
    **{
        f"{REGIMES}.{name}": COUNT
        for name in ("rows", "visits", "timed_visits", "typical.visits", "typical.rows")
    },
    **{f"{LEDGERS}.{name}": COUNT for name in ("current", "visit_start", "returns", "merges")},
    SHOWN: COUNT,
    IS_PART: FLAG,
    _BORDERS: (0, 1 << 2 * BORDER_BITS),
}


def lengths(shape: Shape) -> dict[str, int]:
    slots = shape.options.most_regimes
    return {REGIMES: slots, f"{LEDGERS}.borders": slots * (slots + 1) // 2}


def settings(shape: Shape) -> dict[str, Any]:
    return {f"{LEDGERS}.remember": shape.options.remember}


def start(block: Block) -> None:
    """Every scale begins in a regime that, unless it proves to be another's, has the id 0."""
    block[SERIALS][:, 1:] = block[IDS][:, 1:] = block[NAMES][:] = NONE
    block[f"{REGIMES}.visits"][:, 0] = 1
    block.fill(
        {f"{LEDGERS}.{name}": 1 for name in ("held", "founded", "visit_is_cut")} | {"labels.next_id": 1}
    )


def restart(block: Block) -> None:
    block[VISIT_START] = block[stream.ROWS]
    block.fill({f"{LEDGERS}.visit_is_cut": True, f"{LEDGERS}.visit_is_overdue": False})


def shown(block: Block) -> int:
    return int(block[SHOWN])


def slots(block: Block) -> NDArray[np.intp]:
    """Those of the shown scale that hold a regime, by id. Of one id's parts, the current one is first."""
    ids = block[IDS][shown(block)]
    order = np.lexsort((np.arange(len(ids)) != block[CURRENT][shown(block)], ids))
    return np.asarray(order[np.count_nonzero(ids == NONE) :])


def _borders(slots: NDArray[np.intp]) -> tuple[Any, Any]:
    """For the changes from each of these slots to each, the word that counts them and its shift."""
    higher, lower = np.maximum.outer(slots, slots), np.minimum.outer(slots, slots)
    return higher * (higher + 1) // 2 + lower, BORDER_BITS * (slots > slots[:, None])


def transitions(block: Block, slots: NDArray[np.intp]) -> NDArray[np.int64]:
    """The changes from each of these slots of the shown scale to each."""
    words, shifts = _borders(slots)
    counts = (block[_BORDERS][shown(block), words] >> shifts) & MOST_CHANGES
    np.fill_diagonal(counts, 0)
    return np.asarray(counts)


def set_transitions(block: Block, scale: int, slots: NDArray[np.intp], counts: NDArray[np.int64]) -> None:
    words, shifts = _borders(slots)
    shifted = np.minimum(counts, MOST_CHANGES) << shifts
    block[_BORDERS][scale, words] = shifted | shifted.T


def current(block: Block, path: str) -> NDArray[Any]:
    """A field of each scale's current regime."""
    values = block[path]
    return np.asarray(values[np.arange(len(values)), block[CURRENT]])


def last_seen(block: Block) -> NDArray[np.int64]:
    """The rows at which regimes were last seen, now and when each scale's visit began."""
    return np.append(block[f"{REGIMES}.last_seen"][block[SERIALS] != NONE], block[f"{LEDGERS}.last_seen"])


def learned(block: Block) -> Learned:
    scale, held = shown(block), slots(block)
    return {
        **{name: block[path][scale, held] for name, path in _OF_EACH.items()},
        **{name: block[path][scale, ...] for name, path in _OF_THE_VISIT.items()},
        "visit.regime": current(block, IDS)[scale, ...],
        "regimes.transitions": transitions(block, held),
        "next_id": block["labels.next_id"],
        "timescale": np.array(scales_of(block.shape)[scale].size),
    }


def _scale_for(block: Block, learned: Learned) -> int:
    """The nearest to the saved one. A lone regime needs none, unless it has a name there."""
    scales = scales_of(block.shape)
    if len(learned["regimes.id"]) == 1 and not (learned["timescale"] and learned["regimes.name"][0] != NONE):
        return 0
    wanted = int(learned["timescale"]) or estimates.best_size(learned, scales)
    return int(np.argmin([abs(scale.size - wanted) for scale in scales]))


def changes(learned: Learned) -> int:
    """The fewest that explain the regimes and their visits."""
    return max(int(sum(learned["regimes.visits"].tolist())), len(learned["regimes.id"])) - 1


def rebuild(block: Block, learned: Learned) -> None:
    """The shown scale has every regime, and the others have the current one."""
    ids, scale = learned["regimes.id"], _scale_for(block, learned)
    slot = ids.searchsorted(learned["visit.regime"])
    block.fill({path: learned[name][slot] for name, path in _OF_EACH.items()}, (slice(None), 0))
    block.fill({path: learned[name] for name, path in _OF_EACH.items()}, (scale, slice(len(ids))))
    block.fill({path: learned[name] for name, path in _OF_THE_VISIT.items()})
    block[NAMES][np.arange(len(block[NAMES])) != scale] = NONE
    block[SERIALS][scale, : len(ids)] = np.arange(len(ids))
    block[IS_PART][scale, : len(ids)] = are_parts(ids)
    set_transitions(block, scale, np.arange(len(ids)), learned["regimes.transitions"])
    counts = {
        "current": slot,
        "held": len(ids),
        "founded": len(ids),
        "returns": changes(learned) + 1 - len(ids),
        "inherited": len(ids),
    }
    block.fill({f"{LEDGERS}.{name}": count for name, count in counts.items()}, scale)
    block[f"{LEDGERS}.counted"], block[SHOWN] = learned["rows"], scale
    block["labels.next_id"], block["labels.announced_start"] = learned["next_id"], learned["visit.start"]


def is_consistent(block: Block) -> bool:
    """The kernel checks no index, so those that it will use are checked here."""
    is_held, names = block[SERIALS] != NONE, block[NAMES] != NONE
    if shown(block) >= len(is_held) or block[CURRENT].max() >= is_held.shape[1]:
        return False
    serials = np.sort(block[SERIALS])
    return bool(
        (current(block, SERIALS) != NONE).all()
        and ((serials[:, 1:] > serials[:, :-1]) | (serials[:, 1:] == NONE)).all()
        and (serials[:, -1] < block[f"{LEDGERS}.founded"]).all()
        and (block[f"{LEDGERS}.held"] == is_held.sum(axis=1)).all()
        and (block[f"{LEDGERS}.founded"] - block[f"{LEDGERS}.merges"] >= is_held.sum(axis=1)).all()
        and (is_held[shown(block)] == (block[IDS][shown(block)] != NONE)).all()
        and names.sum() == (names & is_held)[shown(block)].sum()
        and (block[f"{LEDGERS}.counted"] == block[stream.ROWS]).all()
        and max(block[VISIT_START].max(), block[f"{LEDGERS}.entered"].max()) <= block[stream.ROWS]
        and (
            block[IS_PART][shown(block), slots(block)] == are_parts(block[IDS][shown(block), slots(block)])
        ).all()
    )


def agrees(block: Block, durable: Learned) -> bool:
    """Whether the shown ledger says what a durable tier says, which has been checked."""
    found = learned(block) | {"rows": block[stream.ROWS]}
    return all(
        values.tolist() == durable[name].tolist() for name, values in found.items() if name != "timescale"
    )
