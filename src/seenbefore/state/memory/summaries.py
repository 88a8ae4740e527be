"""The summaries' fields: how each varies from block to block, and each regime's mean of it."""

from functools import lru_cache
from typing import Any

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.state.durable import ARRAYS, COUNT, PROBABILITY, VALUE, VARIANCE, Bounds, Learned
from seenbefore.state.memory import estimates, ledger
from seenbefore.state.memory.block import Block, Shape, at, banks_for
from seenbefore.state.memory.scales import BANKS, MOMENTS, MOTIONS, SCALES, of_slots, scales_of

_SUMMARIES = "labels.summaries"
_MEANS, _BLOCKS, _LEVEL_VARIANCES = f"{_SUMMARIES}.means.value", f"{BANKS}.count", f"{MOMENTS}.level_variance"
_KEYS = ("summaries.kind", "summaries.channel", "summaries.reach")
_OF_EACH = {
    "summaries.count": f"{_SUMMARIES}.count",
    "summaries.mean": f"{_SUMMARIES}.centre",
    "summaries.variance": f"{_SUMMARIES}.spread",
    "summaries.step": f"{_SUMMARIES}.step",
}
_OF_LEVELS = {
    f"levels.{name}": f"{MOTIONS}.{name}" for name in ("double_step", "squared_step", "jump", "within")
}

BOUNDS: dict[str, Bounds] = {
    **{path: ARRAYS[name].bounds for name, path in (_OF_EACH | _OF_LEVELS).items()},
    **{f"{_SUMMARIES}.{name}": VALUE for name in ("means.value", "guesses", "latest", "earlier")},
    **{f"{_SUMMARIES}.{name}": VARIANCE for name in ("variance", "deviation", "prior_variance")},
    **dict.fromkeys((_LEVEL_VARIANCES, f"{MOTIONS}.noise", f"{SCALES}.untidiness"), VARIANCE),
    **{f"{MOTIONS}.{name}": VALUE for name in ("low", "high")},
    f"{MOTIONS}.share": PROBABILITY,
    f"{_SUMMARIES}.weight": (0, 100),
    f"{_SUMMARIES}.longest_step": (0, np.inf),
    _BLOCKS: COUNT,
}


def lengths(shape: Shape) -> dict[str, int]:
    return {
        _SUMMARIES: scales_of(shape)[-1].span.stop,
        f"{_SUMMARIES}.means": banks_for(shape.options.most_regimes),
        MOTIONS: shape.width,
    }


def settings(shape: Shape) -> dict[str, Any]:
    scales = scales_of(shape)
    kinds, channels, lanes = np.array([summary for scale in scales for summary in scale.summaries]).T
    return {
        f"{SCALES}.first_summary": [scale.first_summary for scale in scales],
        f"{SCALES}.summary_count": [len(scale.summaries) for scale in scales],
        **{f"{_SUMMARIES}.kind": kinds, f"{_SUMMARIES}.channel": channels, f"{_SUMMARIES}.lane": lanes},
        "row.channels.known_variance": shape.known_variances() if shape.is_known else 0,
    }


def start(block: Block) -> None:
    block.fill({_MEANS: np.nan, f"{_SUMMARIES}.longest_step": np.inf})


@lru_cache(maxsize=16)
def _keys(shape: Shape, index: int) -> Learned:
    """What each of a scale's summaries is, in terms that no model changes."""
    keys = [(summary.kind, summary.channel, summary.reach) for summary in scales_of(shape)[index].summaries]
    columns = np.array(keys, np.int64).reshape(-1, len(_KEYS)).T
    columns.flags.writeable = False
    return dict(zip(_KEYS, columns, strict=True))


def learned(block: Block) -> Learned:
    shown, slots = ledger.shown(block), ledger.slots(block)
    scale, held = scales_of(block.shape)[shown], at(WIDTH + slots)
    means, levels = block[_MEANS][(scale.span, *held)].T, slice(block.width if scale.size else 0)
    is_known = ~np.isnan(means)
    return {
        **_keys(block.shape, shown),
        **{name: block[path][scale.span] for name, path in _OF_EACH.items()},
        **{name: block[path][shown, levels] for name, path in _OF_LEVELS.items()},
        "regimes.summaries": np.where(is_known, means, 0),
        "regimes.has_summaries": is_known.astype(np.int64),
        "regimes.level_variances": block[_LEVEL_VARIANCES][of_slots(shown, slots)][:, levels],
        "regimes.blocks": block[_BLOCKS][shown][held],
    }


def latest(block: Block, index: int) -> Floats:
    """A view of the summaries of a scale's last whole block."""
    return block[f"{_SUMMARIES}.value"][scales_of(block.shape)[index].span]


def set_rounding(block: Block, rounding: Floats) -> None:
    """A roughness allows for each channel's smallest step."""
    block["labels.histories.smallest_step"] = np.sqrt(12 * rounding)


def of_stream(block: Block, index: int) -> Learned:
    """The durable tier's summaries at any scale, with the whole stream as its one regime."""
    scale = scales_of(block.shape)[index]
    found = {name: block[path][scale.span] for name, path in _OF_EACH.items()}
    counts = found["summaries.count"][None]
    return found | {
        **_keys(block.shape, index),
        **{name: block[path][index] for name, path in _OF_LEVELS.items()},
        "timescale": np.array(scale.size),
        "regimes.summaries": found["summaries.mean"][None],
        "regimes.has_summaries": (counts > 0).astype(np.int64),
        "regimes.level_variances": found["summaries.variance"][None, : block.width if scale.size else 0],
        "regimes.blocks": counts.max(axis=1, initial=0),
    }


def rebuild(block: Block, learned: Learned) -> None:
    """While nothing is shown, single rows know the one regime and blocks begin to learn it.

    An estimate that is wrong for blocks, as that of a skewed channel is, would look like a change.
    """
    scales, index = scales_of(block.shape), ledger.shown(block)
    index += not scales[index].size
    # What was saved goes over the estimates, which stay for the summaries that the saving model lacked.
    _rebuild_scale(block, index, _keys(block.shape, index) | estimates.summaries(learned, scales[index]))
    if scales[index].size == learned["timescale"] and learned["levels.within"].size:
        _rebuild_scale(block, index, learned)


def _rebuild_scale(block: Block, index: int, learned: Learned) -> None:
    slots = np.arange(len(learned["regimes.blocks"]))
    block.fill({path: learned[name] for name, path in _OF_LEVELS.items()}, index)
    block[_LEVEL_VARIANCES][of_slots(index, slots)] = learned["regimes.level_variances"]
    block[_BLOCKS][index][at(WIDTH + slots)] = learned["regimes.blocks"]
    _rebuild_summaries(block, index, learned)


def _shared(keys: Learned, learned: Learned) -> Any:
    """Where the summaries that both have are in each."""
    ours, theirs = (zip(*(one[name].tolist() for name in _KEYS), strict=True) for one in (keys, learned))
    saved = {key: place for place, key in enumerate(theirs)}
    pairs = [(place, saved[key]) for place, key in enumerate(ours) if key in saved]
    return np.array(pairs, np.intp).reshape(-1, 2).T


def _rebuild_summaries(block: Block, index: int, learned: Learned) -> None:
    places, sources = _shared(_keys(block.shape, index), learned)
    places = places + scales_of(block.shape)[index].first_summary
    block.fill({path: learned[name][sources] for name, path in _OF_EACH.items()}, places)
    means = np.where(learned["regimes.has_summaries"], learned["regimes.summaries"], np.nan)[:, sources]
    block[_MEANS][(places[:, None], *at(WIDTH + np.arange(len(means))))] = means.T
    # The first step is from the current regime, or it would count a whole change as noise.
    current = means[block[ledger.CURRENT][index]]
    latest = np.where(np.isnan(current), learned["summaries.mean"][sources], current)
    recent = {"latest": latest, "earlier": latest, "guesses": latest[:, None]}
    block.fill({f"{_SUMMARIES}.{name}": value for name, value in recent.items()}, places)
    # A change in the first block, before the kernel has tuned this, must not count as noise either.
    block[f"{_SUMMARIES}.longest_step"][places] = learned["summaries.step"][sources]
