"""The signs that a scale's regimes are real, and are the ones that a person would name."""

import math

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels import merits, regimes, reservoir, visit_statistics
from seenbefore.kernel.labels.records import summaries_of
from seenbefore.kernel.labels.summaries import noise_of
from seenbefore.kernel.labels.visit_statistics import NONE
from seenbefore.kernel.simd.elementary import clip
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.kernel.simd.memory import Record, Records, view

# In the order of the functions below. Most are logarithms.
SIGNS = (
    *("gain over a constant", "gain over the best average", "misfit", "contrast at a change", "doubt"),
    *("mean visit", "usual visit", "this visit", "regimes", "merges", "share of returns", "dominance"),
    *("variance explained", "separation"),
    *("persistence of a level", "share of a level", "jumps"),
    *("size of blocks", "single rows", "summaries", "independence"),
    *("other scales with regimes", "agreement with them"),
)
SIGN_COUNT = len(SIGNS)
# What a summary varies by that is too small to matter, as a part of its noise; and the inverse.
_TINY, _HUGE = 1e-3, 1e3


@inlined
def has_regimes(scale: Record) -> bool:
    return bool(scale.visits.founded - scale.visits.merges > 1)


@inlined
def _of_prediction(scale: Record) -> tuple[float, ...]:
    loss, constant, best = merits.losses(scale)
    changes = merits.changes(scale)
    return (
        math.asinh((constant - loss) / 4),
        math.asinh((best - loss) / 4),
        math.log(loss / (scale.merits.weight + 1e-9) + 0.02),
        scale.merits.contrast / max(changes, 1),
        math.log(scale.merits.doubt / (changes + 1) + 0.1),
    )


@inlined
def _of_visits(scale: Record, row: Record) -> tuple[float, ...]:
    """The usual visit is that of a row taken at random, and dominance the chance that two share a regime."""
    visits, held = scale.visits, visit_statistics.slots_in_use(scale.visits)
    rows, squares, usual, count = 1e-9, 0.0, 0.0, visit_statistics.changes(visits) + 1
    for slot in range(len(held)):
        if held[slot].serial != NONE:
            own = float(held[slot].rows)
            rows, squares = rows + own, squares + own * own
            usual += own * math.log1p((own + 1) / (max(held[slot].visits, 1) * scale.size))
    return (
        math.log(max(scale.blocks, 1) / count),
        usual / rows,
        math.log(2 + (row.index - visits.visit_start) / scale.size),
        math.log(visits.founded - visits.merges),
        math.log1p(visits.merges),
        visits.returns / count,
        squares / (rows * rows),
    )


@inlined
def _between_regimes(summary: Record, held: Records) -> float:
    """The variance of the regimes' means, over the rows."""
    rows, total, squares, reach = 1e-9, 0.0, 0.0, _HUGE * summary.deviation
    for slot in range(len(held)):
        if held[slot].serial != NONE:
            distance = regimes.mean_of(summary, WIDTH + slot) - summary.centre
            if distance == distance:
                own, distance = held[slot].rows, clip(distance, -reach, reach)
                rows, total, squares = rows + own, total + own * distance, squares + own * distance * distance
    return clip(squares / rows - (total / rows) ** 2, 0.0, summary.spread)


@inlined
def _of_regimes(summaries: Records, held: Records) -> tuple[float, ...]:
    weights, explained, separation = 1e-12, 0.0, 0.0
    for index in range(len(summaries)):
        summary = summaries[index]
        if summary.weight:
            between = summary.weight * _between_regimes(summary, held)
            explained += between / (summary.spread + _TINY * summary.variance)
            weights, separation = weights + summary.weight, separation + between / summary.variance
    return explained / weights, math.log(separation + 0.1)


@inlined
def _of_levels(summaries: Records, levels: Records) -> tuple[float, ...]:
    """Persistence is von Neumann's test, which independent values of any distribution pass."""
    weights, persistence, share, jumps = 1e-12, -np.inf, 0.0, 0.0
    for index in range(len(levels)):
        summary, level = summaries[index], levels[index]
        if summary.weight:
            tiny = _TINY * summary.variance
            correlation = 1 - (level.squared_step + tiny) / (2 * summary.spread + tiny)
            persistence = max(persistence, max(correlation, -1.0) * math.sqrt(summary.count))
            jumps += summary.weight * math.log((level.squared_step + tiny) / (2 * noise_of(summary) + tiny))
            weights, share = weights + summary.weight, max(share, level.share)
    return math.asinh(persistence) if share else 0.0, share, jumps / weights


@inlined
def _of_scale(scale: Record) -> tuple[float, ...]:
    return (
        math.log2(scale.size),
        1.0 if scale.size == 1 else 0.0,
        math.log(scale.merits.weight / max(scale.blocks - scale.merits.missed_blocks, 1) + 0.1),
        math.log(scale.redundancy.discount or 1.0),
    )


@inlined
def _of_others(labels: Record, index: int) -> tuple[float, ...]:
    scales, others, agreement = view(labels.scales), 0.0, 0.0
    for other in range(len(scales)):
        if other != index and has_regimes(scales[other]):
            others += 1
            agreement += reservoir.agreement(
                labels.reservoir, scales[index].partition, scales[other].partition
            )
    return others, agreement


@outlined
def read(labels: Record, index: int, row: Record, signs: Records) -> None:
    scale = view(labels.scales)[index]
    summaries = summaries_of(labels, scale)
    # Or the signs would depend on where calls end.
    visit_statistics.catch_up(scale.visits, row.index, row.learning)
    values = (
        _of_prediction(scale)
        + _of_visits(scale, row)
        + _of_regimes(summaries, visit_statistics.slots_in_use(scale.visits))
        + _of_levels(summaries, view(scale.levels))
        + _of_scale(scale)
        + _of_others(labels, index)
    )
    for place in range(SIGN_COUNT):
        signs[place].value = values[place]
