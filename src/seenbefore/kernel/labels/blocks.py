"""From rows to each scale's summaries. Two blocks make one of the next scale, so a row is added up once."""

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels import history, reservoir, summaries
from seenbefore.kernel.labels.records import are_inside, bank_of, shape_features_of, summaries_of
from seenbefore.kernel.labels.summaries import CONCORDANCE
from seenbefore.kernel.simd.elementary import clip_lanes, log
from seenbefore.kernel.simd.lanes import WIDTH, Lanes, at_least, is_number, lanes, largest, total, where
from seenbefore.kernel.simd.memory import Record, Records, view
from seenbefore.kernel.simd.spans import part, vector_at

# The standard deviation of rounding to a step of one.
_ROUNDING = 12**-0.5


@inlined
def add_row(labels: Record, scale: Record, row: Record) -> None:
    """A block's level is the mean of running medians, and the first two values have none."""
    levels, channels, histories = view(scale.levels), view(row.channels), view(labels.histories)
    for index in range(len(levels)):
        if channels[index].value == channels[index].value and histories[index].seen >= 3:
            levels[index].total += histories[index].median
            levels[index].rows += 1
    if scale.filled == 0:
        scale.block_start = row.index
    scale.filled += 1


@outlined
def add_block(labels: Record, scale: Record, finer: Record) -> None:
    levels, added = view(scale.levels), view(finer.levels)
    for index in range(len(levels)):
        levels[index].total += added[index].total
        levels[index].rows += added[index].rows
    for index in range(finer.shape_feature_count):
        history.pool(shape_features_of(labels, finer)[index], shape_features_of(labels, scale)[index])
    if scale.filled == 0:
        scale.block_start = finer.block_start
    scale.filled += finer.size


@inlined
def clear(labels: Record, scale: Record) -> None:
    levels = view(scale.levels)
    for index in range(len(levels)):
        levels[index].total = levels[index].rows = 0.0
    for index in range(scale.shape_feature_count):
        history.clear(shape_features_of(labels, scale)[index])
    scale.filled = 0


@inlined
def _limits(sample: Record, past: Record) -> tuple[Lanes, Lanes]:
    """One width beyond the usual range. Levels are cut down to these, so that an error code hides nothing."""
    width = at_least(sample.high - sample.low, past.smallest_step)
    return sample.low - width, sample.high + width


@inlined
def _put(found: Records, place: int, values: Lanes, count: int) -> int:
    """Set so many summaries, and give the place after them. Those that follow are to be set next."""
    eight = vector_at(found, place)
    if place + WIDTH > len(found):
        eight.value = where(are_inside(found, place), values, eight.value)
        eight.clipped = where(are_inside(found, place), values, eight.clipped)
    else:
        eight.value = eight.clipped = values
    return place + count


@outlined
def _summarise_shape_features(labels: Record, scale: Record) -> None:
    """NaN without a row to go by. A block with no bend at all has no roughness to take the logarithm of."""
    found, features = summaries_of(labels, scale), shape_features_of(labels, scale)
    place = len(features)
    for index in range(len(features)):
        sums, least = features[index], _ROUNDING * view(labels.histories)[index].smallest_step
        count = lanes(sums.count)
        roughness = lanes(sums.roughness) / count
        place = _put(found, place, where(roughness > 0.0, log(roughness + least), np.nan), scale.lags)
        for signs in (sums.rise, sums.bend, sums.persistence):
            place = _put(found, place, lanes(signs) / count, scale.lags)
        concordance = lanes(sums.concordance) / lanes(sums.pair_count)
        place = _put(found, place, concordance, min(index, labels.neighbours))


@inlined
def summarise(labels: Record, scale: Record, row: Record) -> None:
    """Set each summary from the block that has just filled. A single row's level is its value."""
    levels, channels = view(scale.levels), view(row.channels)
    found = part(summaries_of(labels, scale), 0, len(levels))
    for index in range(len(found) if scale.size > 1 else 0):
        found[index].value = levels[index].total / levels[index].rows
    for first in range(0, len(found), WIDTH):
        eight, is_level = vector_at(found, first), are_inside(found, first)
        if scale.size == 1:
            eight.value = where(is_level, vector_at(channels, first).value, eight.value)
        samples, histories = view(labels.reservoir.samples), view(labels.histories)
        low, high = _limits(vector_at(samples, first), vector_at(histories, first))
        eight.clipped = where(is_level, clip_lanes(eight.value, low, high), eight.clipped)
    if scale.shape_feature_count:
        _summarise_shape_features(labels, scale)


@inlined
def _is_stuck(labels: Record, summary: Record, size: int) -> bool:
    histories = view(labels.histories)
    other = summary.channel - 1 - summary.lane if summary.kind == CONCORDANCE else summary.channel
    return bool(
        history.is_stuck(histories[summary.channel], size) or history.is_stuck(histories[other], size)
    )


@outlined
def learn(labels: Record, scale: Record, importance: float) -> None:
    """Learn how each summary varies."""
    found, levels, current = summaries_of(labels, scale), view(scale.levels), scale.visits.current
    moments, squares = view(view(scale.banks)[bank_of(current)].moments), lanes(0.0)
    is_any_stuck = history.any_is_stuck(view(labels.histories), scale.size)
    for index in range(len(found) if is_any_stuck else 0):
        found[index].is_stuck = _is_stuck(labels, found[index], scale.size)
    for first in range(0, len(found), WIDTH):
        eight = vector_at(found, first)
        learns = are_inside(found, first) & is_number(eight.value)
        learns = learns & (eight.is_stuck == 0.0) if is_any_stuck else learns
        squares += summaries.learn(eight, learns, importance)
    for index in range(len(levels)):
        if found[index].value == found[index].value and not (is_any_stuck and found[index].is_stuck):
            own, lane = moments[index], current % WIDTH
            within, step = own.level_variance[lane], own.level_step[lane]
            summaries.learn_level(found[index], levels[index], within, step, importance)
    summaries.learn_redundancy(scale.redundancy, total(squares), importance)


@inlined
def move_on(labels: Record, scale: Record) -> None:
    """Make the block part of the past, whether or not it was skipped."""
    found = summaries_of(labels, scale)
    for first in range(0, len(found), WIDTH):
        eight = vector_at(found, first)
        has_value = are_inside(found, first) & is_number(eight.value)
        eight.earlier = where(has_value, eight.latest, eight.earlier)
        eight.latest = where(has_value, eight.clipped, eight.latest)


@inlined
def _tune_together(scale: Record, found: Records) -> None:
    weights = squares = 1e-30
    for index in range(len(found)):
        weights, squares = weights + found[index].weight, squares + found[index].weight ** 2
    claimed = max(weights * weights / squares, 1.0)
    scale.redundancy.discount = summaries.independent_share(scale.redundancy, claimed)
    for index in range(len(found)):
        summaries.tune_among(found[index], scale.redundancy.discount, weights)


@outlined
def tune(labels: Record, scale: Record, row: Record) -> None:
    found, levels = summaries_of(labels, scale), view(scale.levels)
    scale.overdispersion = 0.0
    for index in range(len(levels)):
        summary, level, sample = found[index], levels[index], view(labels.reservoir.samples)[index]
        level.low, level.high = sample.low, sample.high
        past = view(labels.histories)[index]
        low, high = _limits(sample, past)
        summaries.confine(summary, level, largest(low), largest(high))
        resolution, known_noise = past.smallest_step, view(row.channels)[index].known_variance
        summaries.tune_level(summary, level, resolution, scale.size, known_noise)
        if reservoir.is_untried(labels.reservoir, sample):  # Its first values would pass for a change.
            summary.weight, level.share = 0.0, 1e-9
        is_judged = summary.weight and not scale.shape_feature_count
        level.overdispersion = summaries.overdispersion(summary, level) if is_judged else 0.0
        scale.overdispersion += level.overdispersion
    for index in range(len(levels), len(found)):
        summaries.tune_shape_feature(found[index], scale.size, levels[found[index].channel].share)
    _tune_together(scale, found)
