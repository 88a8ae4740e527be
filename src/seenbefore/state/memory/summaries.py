"""What describes each regime: the moments of its rows, and its mean of each summary, with their noise."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.kernel.labels.moments import HORIZON
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.state import factors, parts
from seenbefore.state.durable import Learned
from seenbefore.state.memory import estimates, visits
from seenbefore.state.memory.block import Block, Shape, at
from seenbefore.state.memory.scales import (
    BANKS,
    LEVELS,
    MOMENTS,
    SCALES,
    has_correlations,
    of_slots,
    scales_of,
)

_SUMMARIES = "labels.summaries"
_MEANS, _LEVEL_VARIANCES = f"{_SUMMARIES}.means.value", f"{MOMENTS}.level_variance"
_KEYS = ("summaries.kind", "summaries.channel", "summaries.reach")
_PRODUCTS, _SMALLEST_STEPS = f"{SCALES}.products.value", "labels.histories.smallest_step"
_WORD_STEP = 0.5
_STRETCHES, _ROW_MOMENTS = "labels.stretches", ("regimes.counts", "regimes.means", "regimes.variances")
_SAMPLED = [f"{MOMENTS}.{name}" for name in ("count", "mean", "variance")]


@lru_cache(maxsize=16)
def _keys(shape: Shape, index: int) -> Learned:
    """What each of a scale's summaries is, in terms that no model changes."""
    keys = [(summary.kind, summary.channel, summary.reach) for summary in scales_of(shape)[index].summaries]
    columns = np.array(keys, np.int64).reshape(-1, len(_KEYS)).T
    columns.flags.writeable = False
    return dict(zip(_KEYS, columns, strict=True))


def _products(block: Block) -> Floats:
    """A view by scale and slot. Each is a lower triangle, with its diagonal."""
    products = block[_PRODUCTS]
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


def _row_moments(block: Block, shown: int, slots: Any) -> Learned:
    """With the open visit. The sample stands in for values that held, or that all seemed error codes."""
    where, names = of_slots(shown, slots), ("rows", "mean", "variance")
    found = np.array([block[f"{MOMENTS}.whole.{name}"][where] for name in names])
    starts = block[f"{_STRETCHES}.starts"][: block[f"{_STRETCHES}.length"]]
    places = np.flatnonzero(starts >= block[f"{visits.VISITS}.entered"][shown])
    waiting = np.array(
        [block[f"{_STRETCHES}.groups.{name}"].reshape(-1, block.width)[places] for name in names]
    )
    is_current = slots == block[visits.CURRENT][shown]
    counts, means, variances = np.concatenate([found[:, is_current], waiting], axis=1)
    origin = means[counts.argmax(axis=0), np.arange(block.width)]  # So that a constant stays exact.
    mean, variance = parts.pooled(counts, means - origin, variances)
    found[:, is_current] = np.array([counts.sum(axis=0), origin + mean, variance])[:, None]
    sampled = [block[path][where] for path in _SAMPLED]
    is_whole = (found[0] > 0) & (block[f"{_STRETCHES}.has_held"] == 0)
    return dict(zip(_ROW_MOMENTS, np.where(is_whole, found, sampled), strict=True))


def learned(block: Block) -> Learned:
    shown, slots = visits.shown(block), visits.slots(block)
    scale, held = scales_of(block.shape)[shown], at(WIDTH + slots)
    means, levels = block[_MEANS][(scale.span, *held)].T, slice(block.width if scale.size else 0)
    is_known = ~np.isnan(means)
    return {
        **_keys(block.shape, shown),
        **block.saved(_SUMMARIES, scale.span),
        **block.saved(LEVELS, (shown, levels)),
        **block.saved(BANKS, (shown, *held)),
        **_row_moments(block, shown, slots),
        "regimes.summaries": np.where(is_known, means, 0),
        "regimes.has_summaries": is_known.astype(np.int64),
        "regimes.level_variances": block[_LEVEL_VARIANCES][of_slots(shown, slots)][:, levels],
        "regimes.correlations": _correlations(_products(block)[shown, slots], block.width),
    }


def weights(block: Block, index: int) -> Floats:
    """How much each of a scale's summaries counts."""
    return block[f"{_SUMMARIES}.weight"][scales_of(block.shape)[index].span]


def set_rounding(block: Block, rounding: Floats) -> None:
    """A roughness allows for each channel's smallest step."""
    block[_SMALLEST_STEPS] = np.sqrt(12 * rounding)


def set_apart(block: Block, channels: Iterable[int]) -> None:
    """The smallest step so far is taken for rounding, which would blur two words with neighbouring codes."""
    steps = block[_SMALLEST_STEPS]
    for channel in channels:
        steps[channel] = min(steps[channel] or _WORD_STEP, _WORD_STEP)


def of_stream(block: Block, index: int) -> Learned:
    """The durable tier's summaries at any scale, with the whole stream as its one regime."""
    scale = scales_of(block.shape)[index]
    found = block.saved(_SUMMARIES, scale.span)
    counts = found["summaries.count"][None]
    return found | {
        **_keys(block.shape, index),
        **block.saved(LEVELS, index),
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
    _rebuild_moments(block, learned)
    set_rounding(block, learned["channels.rounding"])
    scales, index = scales_of(block.shape), visits.shown(block)
    index += not scales[index].size
    # What was saved goes over the estimates, which stay for the summaries that the saving model lacked.
    _rebuild_scale(block, index, _keys(block.shape, index) | estimates.summaries(learned, scales[index]))
    if scales[index].size == learned["timescale"] and learned["levels.within"].size:
        _rebuild_scale(block, index, learned)


def _rebuild_moments(block: Block, learned: Learned) -> None:
    """The shown scale has every regime, and the others have the current one."""
    shown, spreads, covariances = visits.shown(block), np.sqrt(learned["regimes.variances"]), None
    if has_correlations(block.shape):
        matrices = factors.symmetric(learned["regimes.correlations"], block.width)
        covariances = (matrices * spreads[:, None] * spreads[..., None])[(..., *np.tril_indices(block.width))]
    for index in range(len(scales_of(block.shape))):
        chosen = np.arange(len(spreads)) if index == shown else block[visits.CURRENT][[shown]]
        where = of_slots(index, np.arange(len(chosen)))
        block.load(MOMENTS, learned, where, chosen)
        counts, *moments = (learned[name][chosen] for name in _ROW_MOMENTS)
        block.fill(dict(zip(_SAMPLED, (counts.clip(max=HORIZON), *moments), strict=True)), where)
        if covariances is not None:
            _products(block)[index, : len(chosen)] = covariances[chosen]


def _shared(keys: Learned, learned: Learned) -> Any:
    """Where the summaries that both have are in each."""
    ours, theirs = (zip(*(one[name].tolist() for name in _KEYS), strict=True) for one in (keys, learned))
    saved = {key: place for place, key in enumerate(theirs)}
    pairs = [(place, saved[key]) for place, key in enumerate(ours) if key in saved]
    return np.array(pairs, np.intp).reshape(-1, 2).T


def _rebuild_scale(block: Block, index: int, learned: Learned) -> None:
    slots = np.arange(len(learned["regimes.blocks"]))
    block.load(LEVELS, learned, index)
    block[_LEVEL_VARIANCES][of_slots(index, slots)] = learned["regimes.level_variances"]
    # As if the regimes were white noise, so that none is taken for narrower than it is.
    block[f"{MOMENTS}.level_step"][of_slots(index, slots)] = np.sqrt(
        4 / np.pi * learned["regimes.level_variances"]
    )
    block.load(BANKS, learned, (index, *at(WIDTH + slots)))
    places, sources = _shared(_keys(block.shape, index), learned)
    places = places + scales_of(block.shape)[index].first_summary
    block.load(_SUMMARIES, learned, places, sources)
    means = np.where(learned["regimes.has_summaries"], learned["regimes.summaries"], np.nan)[:, sources]
    block[_MEANS][(places[:, None], *at(WIDTH + np.arange(len(means))))] = means.T
    # The first step is from the current regime, or it would count a whole change as noise.
    current = means[block[visits.CURRENT][index]]
    latest = np.where(np.isnan(current), learned["summaries.mean"][sources], current)
    recent = {"latest": latest, "earlier": latest, "guesses": latest[:, None]}
    block.fill({f"{_SUMMARIES}.{name}": value for name, value in recent.items()}, places)
    # A change in the first block, before the kernel has tuned this, must not count as noise either.
    block[f"{_SUMMARIES}.longest_step"][places] = learned["summaries.step"][sources]
