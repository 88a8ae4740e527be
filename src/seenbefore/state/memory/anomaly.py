"""The fields of the anomaly score: each channel's usual errors, known values and counts of residuals."""

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.kernel.anomaly.departure import TRACE
from seenbefore.kernel.anomaly.novelty import SPANS
from seenbefore.kernel.anomaly.rarity import BINS, BINS_PER_DOUBLING, HIGHEST_RECORD, LEAST_RECORD
from seenbefore.kernel.simd.fields import VALUE
from seenbefore.state.durable import Learned
from seenbefore.state.memory.block import Block, at

_BANKS, _DETECTORS = "anomaly.banks", "anomaly.detectors"
_EXPECTATIONS = [f"{_BANKS}.departure.{name}" for name in ("last", "quick", "slow")]
_LEVEL, _NOVELTY = f"{_BANKS}.departure.slow.value", f"{_DETECTORS}.novelty"
_RARITIES = {
    "anomaly": f"{_DETECTORS}.rarity",
    "shifts": f"{_DETECTORS}.shifts",
    "distances": "anomaly.distances",
    "oddest": "anomaly.oddest",
}
_RELATIONS = {f"relations.{name}": f"anomaly.relations.{name}" for name in ("mean", "count", "scatter")}
_DOUBLINGS, _STEPS = np.divmod(np.arange(BINS), BINS_PER_DOUBLING)
_EDGES = np.ldexp(1 + _STEPS / BINS_PER_DOUBLING, _DOUBLINGS) - 1  # The residual at each bin's lower edge.


def learned(block: Block) -> Learned:
    lanes = at(np.arange(block.width))
    found = {
        **block.saved(_BANKS, lanes),
        **block.saved(_DETECTORS),
        **{f"anomaly.{name}": block[f"{_NOVELTY}.{name}"] for name in ("lows", "highs")},
        "anomaly.level": block[_LEVEL][lanes].clip(*VALUE),
        "anomaly.errors": np.column_stack([block[f"{path}.long_run_error"][lanes] for path in _EXPECTATIONS]),
        "anomaly.oddness": _EDGES,
        **{name: block[path] for name, path in _RELATIONS.items()},
    }
    for name, path in _RARITIES.items():
        found[f"{name}.counts"] = block[f"{path}.counts"][..., ::-1].cumsum(axis=-1)[..., ::-1]
        found[f"{name}.record"] = np.asarray(np.interp(block[f"{path}.record"], np.arange(BINS), _EDGES))
    return found


def rebuild(block: Block, learned: Learned) -> None:
    """As after a restart, the next value sets the quick expectations, and the counts are tabulated."""
    lanes, lows, highs = at(np.arange(block.width)), learned["anomaly.lows"], learned["anomaly.highs"]
    block.load(_BANKS, learned, lanes)
    block.load(_DETECTORS, learned)
    block[_LEVEL][lanes] = learned["anomaly.level"]
    block[f"{_BANKS}.departure.given"][lanes] = learned["channels.latest"]
    middle = (learned["anomaly.lowest_mean"] + learned["anomaly.highest_mean"]) / 2
    for name, values in (("mean", middle), ("low", lows[:, 0]), ("high", highs[:, 0])):
        block[f"{_BANKS}.ranges.{name}"][lanes] = values
    for path, errors in zip(_EXPECTATIONS, learned["anomaly.errors"].T, strict=True):
        block.fill({f"{path}.long_run_error": errors, f"{path}.recent_error": errors}, lanes)
        block[f"{path}.unit"][lanes] = np.maximum(errors, np.sqrt(learned["channels.rounding"])) + TRACE
    _rebuild_spans(block, lows, highs)
    block[f"{_BANKS}.departure.least_error"][lanes] = np.sqrt(learned["channels.rounding"])
    for name, path in _RARITIES.items():
        if f"{name}.counts" in learned:
            _rebuild_rarity(block, path, learned, name)
    block.fill({path: learned[name] for name, path in _RELATIONS.items() if name in learned})


def _rebuild_rarity(block: Block, path: str, learned: Learned, name: str) -> None:
    record = np.interp(learned[f"{name}.record"], _EDGES, np.arange(BINS)).clip(LEAST_RECORD, HIGHEST_RECORD)
    edges, counts = learned["anomaly.oddness"], learned[f"{name}.counts"]
    tails = np.apply_along_axis(lambda each: np.interp(_EDGES, edges, each), -1, counts)
    tails[np.arange(BINS) > record[..., None]] = 0
    block.fill({f"{path}.record": record, f"{path}.counts": np.maximum(-np.diff(tails, append=0), 0)})


def _rebuild_spans(block: Block, lows: Floats, highs: Floats) -> None:
    """Spans that are not needed repeat the last edge. Too many become fewer by joining the last ones."""
    shared, last = min(lows.shape[1], SPANS), highs[:, -1:]
    for name, edges in (("lows", lows), ("highs", highs)):
        block[f"{_NOVELTY}.{name}"] = last
        block[f"{_NOVELTY}.{name}"][:, :shared] = edges[:, :shared]
    block[f"{_NOVELTY}.highs"][:, -1:] = last
