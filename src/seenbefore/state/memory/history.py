"""The rows that the labeller holds: the latest, the sums over its unfinished blocks, and the witnesses."""

from statistics import NormalDist
from typing import Any

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.kernel.labels import history, witnesses
from seenbefore.state.durable import COUNT, FINITE, PROBABILITY, VALUE, Bounds, Learned
from seenbefore.state.memory import ledger, stream, summaries
from seenbefore.state.memory.block import Block, Shape
from seenbefore.state.memory.scales import MOTIONS, SCALES, neighbours, scales_of

BLOCK_STARTS = f"{SCALES}.block_start"
_HISTORIES, _SHAPE_FEATURES, _SAMPLES = (
    "labels.histories",
    "labels.shape_features",
    "labels.witnesses.samples",
)
_SUMS = [f"{MOTIONS}.total", *(f"{_SHAPE_FEATURES}.{name}" for name in history.SHAPE_FEATURE.names or ())]
_TALLIES = [f"{MOTIONS}.rows", f"{SCALES}.filled", f"{_HISTORIES}.seen"]
_ALL_WITNESSES = -1  # A word with every bit set.

BOUNDS: dict[str, Bounds] = {
    **dict.fromkeys(_SUMS, FINITE),
    **dict.fromkeys((*_TALLIES, BLOCK_STARTS, f"{_HISTORIES}.repeats", "labels.witnesses.offered"), COUNT),
    **{f"{_HISTORIES}.{name}": VALUE for name in ("values", "latest", "earlier", "median")},
    **{f"{_SAMPLES}.{name}": VALUE for name in ("values", "ordered", "low", "high")},
    f"{_HISTORIES}.smallest_step": (0, 2 * VALUE[1]),
    f"{_SAMPLES}.count": (0, witnesses.COUNT),
    f"{SCALES}.partition": ledger.ANY_WORD,
    "labels.chunk_rows": (0, history.CHUNK - 1),
    "labels.witnesses.credit": PROBABILITY,
}


def _shape_feature_counts(shape: Shape) -> Any:
    return np.array([scale.has_shape_feature * shape.width for scale in scales_of(shape)])


def lengths(shape: Shape) -> dict[str, int]:
    return {
        _SHAPE_FEATURES: int(_shape_feature_counts(shape).sum()),
        _HISTORIES: shape.width,
        _SAMPLES: shape.width,
    }


def settings(shape: Shape) -> dict[str, Any]:
    counts = _shape_feature_counts(shape)
    return {
        f"{SCALES}.first_shape_feature": counts.cumsum() - counts,
        f"{SCALES}.shape_feature_count": counts,
        "labels.finest_with_shape": counts.argmax(),
        "labels.neighbours": neighbours(shape),
    }


def start(block: Block) -> None:
    block[f"{_SAMPLES}.values"] = np.nan
    restart(block)


def restart(block: Block) -> None:
    """No block, and no step between rows, spans two recordings."""
    block.fill(dict.fromkeys([*_SUMS, *_TALLIES, "labels.chunk_rows"], 0))
    block.fill({f"{_HISTORIES}.values": np.nan, BLOCK_STARTS: block[stream.ROWS]})


def _made_up_witnesses(learned: Learned) -> Floats:
    """By channel. Each regime has as many as its share of the rows, spread as a Gaussian is."""
    rows = learned["regimes.rows"] + 1.0
    ends, places = rows.cumsum(), rows.sum() * (np.arange(witnesses.COUNT) + 0.5) / witnesses.COUNT
    regimes = ends.searchsorted(places)
    levels = ((ends[regimes] - places) / rows[regimes]).clip(0.01, 0.99)
    errors = np.array(list(map(NormalDist().inv_cdf, levels)))[:, None]
    values = learned["regimes.means"][regimes] + errors * np.sqrt(learned["regimes.variances"][regimes])
    return np.where(learned["regimes.counts"][regimes] > 0, values, learned["channels.latest"]).T.clip(*VALUE)


def rebuild(block: Block, learned: Learned) -> None:
    restart(block)
    summaries.set_rounding(block, learned["channels.rounding"])
    values = _made_up_witnesses(learned)
    ordered, tail = np.sort(values), int(witnesses.TAIL * witnesses.COUNT)
    sample = {"values": values, "ordered": ordered, "low": ordered[:, tail], "high": ordered[:, -1 - tail]}
    sample["count"] = np.array(witnesses.COUNT)
    has_values = learned["channels.count"] > 0
    for name, field in sample.items():
        target = block[f"{_SAMPLES}.{name}"]
        target[has_values] = np.broadcast_to(field, target.shape)[has_values]
    block["labels.witnesses.offered"] = max(int(learned["rows"]), witnesses.COUNT)
    if len(learned["regimes.id"]) == 1:
        block[f"{SCALES}.partition"] = block[f"{ledger.REGIMES}.witnesses"][:, 0] = _ALL_WITNESSES
    else:  # How the other scales labelled them is lost, so each stands alone until a row takes its place.
        block[f"{SCALES}.partition"] = 1 << np.arange(witnesses.COUNT, dtype=np.int64)


def is_consistent(block: Block) -> bool:
    """A block that began in the future would have the kernel learn from rows beyond its history."""
    return bool(
        (block[f"{SCALES}.filled"] < np.maximum(block[f"{SCALES}.size"], 1)).all()
        and block[BLOCK_STARTS].max() <= block[stream.ROWS]
    )
