"""Each scale's regimes, with their ids and visits, and the user's names and merges."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seenbefore.kernel.labels.visit_statistics import MOST_CHANGES, NONE, TRANSITION_BITS
from seenbefore.state.durable import TIMED_ARRAYS, Learned, are_parts
from seenbefore.state.memory import estimates
from seenbefore.state.memory.block import IS_TIMED, ROWS, Block
from seenbefore.state.memory.scales import SCALES, scales_of

SHOWN, VISITS = "labels.shown", "labels.scales.visits"
REGIMES, CURRENT, VISIT_START = (f"{VISITS}.{name}" for name in ("regimes", "current", "visit_start"))
SERIALS, IDS, NAMES, IS_PART = (f"{REGIMES}.{name}" for name in ("serial", "id", "name", "is_part"))
_TRANSITIONS, IS_PIECE = f"{VISITS}.transitions.count", f"{VISITS}.visit_is_piece"


def start(block: Block) -> None:
    """Every scale begins in a regime that, unless it proves to be another's, has the id 0."""
    block.fill({SERIALS: 0, IDS: 0, f"{REGIMES}.visits": 1}, (slice(None), 0))


def restart(block: Block) -> None:
    block[VISIT_START] = block[ROWS]


def shown(block: Block) -> int:
    return int(block[SHOWN])


def slots(block: Block) -> NDArray[np.intp]:
    """Those of the shown scale that hold a regime, by id. Of one id's parts, the current one is first."""
    ids = block[IDS][shown(block)]
    order = np.lexsort((np.arange(len(ids)) != block[CURRENT][shown(block)], ids))
    return np.asarray(order[np.count_nonzero(ids == NONE) :])


def _pairs(slots: NDArray[np.intp]) -> tuple[Any, Any]:
    """For the changes from each of these slots to each, the word that counts them and its shift."""
    higher, lower = np.maximum.outer(slots, slots), np.minimum.outer(slots, slots)
    return higher * (higher + 1) // 2 + lower, TRANSITION_BITS * (slots > slots[:, None])


def transitions(block: Block, slots: NDArray[np.intp]) -> NDArray[np.int64]:
    """The changes from each of these slots of the shown scale to each."""
    words, shifts = _pairs(slots)
    counts = (block[_TRANSITIONS][shown(block), words] >> shifts) & MOST_CHANGES
    np.fill_diagonal(counts, 0)
    return np.asarray(counts)


def set_transitions(block: Block, scale: int, slots: NDArray[np.intp], counts: NDArray[np.int64]) -> None:
    words, shifts = _pairs(slots)
    shifted = np.minimum(counts, MOST_CHANGES) << shifts
    block[_TRANSITIONS][scale, words] = shifted | shifted.T


def current(block: Block, path: str) -> NDArray[Any]:
    """A field of each scale's current regime."""
    values = block[path]
    return np.asarray(values[np.arange(len(values)), block[CURRENT]])


def last_seen(block: Block) -> NDArray[np.int64]:
    """The rows at which regimes were last seen, now and when each scale's visit began."""
    return np.append(block[f"{REGIMES}.last_seen"][block[SERIALS] != NONE], block[f"{VISITS}.last_seen"])


def learned(block: Block) -> Learned:
    scale, held = shown(block), slots(block)
    found = block.saved(REGIMES, (scale, held)) | block.saved(SCALES, (scale, ...))
    if block[IS_TIMED]:
        uncounted = block["row.timing.taught"] - block[f"{VISITS}.counted_time"][scale]
        found["regimes.time"][held == block[CURRENT][scale]] += uncounted
    return found | {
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
    block.load(REGIMES, learned, (slice(None), 0), slot)
    block.load(REGIMES, learned, (scale, slice(len(ids))))
    block.load(SCALES, learned)
    block[NAMES][np.arange(len(block[NAMES])) != scale] = NONE
    block[SERIALS][scale, : len(ids)] = np.arange(len(ids))
    block[IS_PART][scale, : len(ids)] = are_parts(ids)
    set_transitions(block, scale, np.arange(len(ids)), learned["regimes.transitions"])
    counts: dict[str, Any] = dict.fromkeys(("held", "founded", "inherited"), len(ids))
    counts |= {"current": slot, "returns": changes(learned) + 1 - len(ids)}
    block.fill({f"{VISITS}.{name}": count for name, count in counts.items()}, scale)
    block[f"{VISITS}.counted"], block[SHOWN] = learned["rows"], scale
    block["labels.announced_start"] = learned["visit.start"]


def is_consistent(block: Block) -> bool:
    """The kernel checks no index, so those that it will use are checked here."""
    is_held, names = block[SERIALS] != NONE, block[NAMES] != NONE
    if shown(block) >= len(is_held) or block[CURRENT].max() >= is_held.shape[1]:
        return False
    serials, held = np.sort(block[SERIALS]), (shown(block), slots(block))
    return bool(
        (current(block, SERIALS) != NONE).all()
        and ((serials[:, 1:] > serials[:, :-1]) | (serials[:, 1:] == NONE)).all()
        and (serials[:, -1] < block[f"{VISITS}.founded"]).all()
        and (block[f"{VISITS}.held"] == is_held.sum(axis=1)).all()
        and (block[f"{VISITS}.founded"] - block[f"{VISITS}.merges"] >= is_held.sum(axis=1)).all()
        and (is_held[shown(block)] == (block[IDS][shown(block)] != NONE)).all()
        and names.sum() == (names & is_held)[shown(block)].sum()
        and (block[f"{VISITS}.counted"] == block[ROWS]).all()
        and max(block[VISIT_START].max(), block[f"{VISITS}.entered"].max()) <= block[ROWS]
        and (block[IS_PART][held] == are_parts(block[IDS][held])).all()
    )


def agrees(block: Block, durable: Learned) -> bool:
    """Whether the shown scale says what a durable tier says, which has been checked."""
    found = learned(block) | {"rows": block[ROWS]}
    compared = found.keys() - {"timescale", *TIMED_ARRAYS}
    return all(found[name].tolist() == durable[name].tolist() for name in compared)


def _slots_of(block: Block, ids: Sequence[int]) -> NDArray[np.intp]:
    return np.flatnonzero(np.isin(block[IDS][shown(block)], ids))


def kept_with(block: Block, ids: Sequence[int]) -> int:
    """How many slots could never be evicted, if these regimes too were named or merged."""
    scale = shown(block)
    is_kept = (block[NAMES][scale] != NONE) | (block[IS_PART][scale] != 0)
    is_kept[_slots_of(block, ids)] = True
    return int(is_kept.sum())


def _forget_durations(block: Block, slots: NDArray[np.intp]) -> None:
    """Visits that were timed apart and are now one would make every whole visit look overdue."""
    scale = shown(block)
    if transitions(block, slots).any():
        block.fill({f"{REGIMES}.timed_visits": 0, f"{REGIMES}.typical.visits": 0}, (scale, slots))
        if block[CURRENT][scale] in slots:
            block.fill({IS_PIECE: True, f"{VISITS}.joined_rows": 0}, scale)


def set_name(block: Block, ids: Sequence[int], index: int | None) -> None:
    names, slots = block[NAMES][shown(block)], _slots_of(block, ids)
    is_news = index is not None and (names[slots] != index).any()
    names[slots] = NONE if index is None else index
    if is_news:
        _forget_durations(block, np.flatnonzero(names == index))


def merge(block: Block, ids: Sequence[int]) -> None:
    """The regimes, which have at most one name among them, become parts of the oldest."""
    scale, slots = shown(block), _slots_of(block, ids)
    if (index := int(block[NAMES][scale, slots].max())) != NONE:
        set_name(block, ids, index)
    _forget_durations(block, slots)
    counts, between = block[f"{REGIMES}.visits"][scale], transitions(block, slots)
    had_visits = counts[slots].any()
    counts[slots] = np.maximum(counts[slots] - between.sum(axis=0), 0)
    counts[slots[0]] += had_visits and not counts[slots].any()
    set_transitions(block, scale, slots, 0 * between)
    block.fill({IDS: min(ids), IS_PART: True}, (scale, slots))
