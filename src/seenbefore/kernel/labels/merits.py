"""The signs that a scale's regimes are real, and are the ones that a person would name."""

import math

import numpy as np

from seenbefore.base.compiling import inlined, outlined
from seenbefore.kernel.labels import ledger, regimes, witnesses
from seenbefore.kernel.labels.records import probability, summaries_of
from seenbefore.kernel.labels.regimes import DEGREES
from seenbefore.kernel.labels.summaries import LEVEL
from seenbefore.kernel.simd.beam import only
from seenbefore.kernel.simd.elementary import empty_product, exp, log_product, times
from seenbefore.kernel.simd.lanes import WIDTH, at_least, at_most, lane_numbers, lanes, smallest, store, where
from seenbefore.kernel.simd.memory import Record, Records, view

# A summary's guesses are moving averages whose rates halve from lane to lane, so the first is the last
# value. Then come the median and the mean of all, and the leading regime's mean.
_LAST, _MEDIAN, _MEAN, _REGIMES = 0, 5, 6, 7
_FARTHEST = 1e4

SIGNS = (
    "gain over a constant",
    "gain over the last value",
    "gain over the best average",
    "total gain over a constant",
    "total gain over the best average",
    "misfit",
    "length of visits",
    "changes",
    "contrast at a change",
    "regimes",
    "doubt at a change",
    "summaries",
    "age of this visit",
    "size of blocks",
    "single rows",
    "agreement with the finer",
    "agreement with the coarser",
    "agreement with all",
)
SIGN_COUNT = len(SIGNS)
_FINER, _COARSER, _ALL = range(SIGN_COUNT - 3, SIGN_COUNT)


@outlined
def compare(labels: Record, scale: Record, importance: float) -> None:
    """Add the block's loss under the leading regime and under each rival, before any has learned it."""
    summaries, merits, tails = summaries_of(labels, scale), scale.merits, empty_product()
    for index in range(len(summaries)):
        summary = summaries[index]
        if summary.weight and summary.value == summary.value:
            mean = regimes.mean_of(summary, scale.leader)
            guesses = where(lane_numbers() < _MEDIAN, lanes(summary.guesses), summary.centre)
            if summary.kind == LEVEL:
                sample = view(labels.witnesses.samples)[index]
                middles = sample.ordered[sample.count // 2] + sample.ordered[max(sample.count - 1, 0) // 2]
                guesses = where(only(_MEDIAN), 0.5 * middles, guesses)
            error = summary.value - where(only(_REGIMES), mean if mean == mean else summary.centre, guesses)
            squares = at_most(error * error * (1 / (DEGREES * summary.variance)), _FARTHEST)
            tails = times(tails, 1.0 + summary.weight * squares)
            merits.weight += importance * summary.weight
    store(merits.losses, lanes(merits.losses) + importance * 0.5 * (DEGREES + 1) * log_product(tails))
    merits.doubt += importance * (1 - probability(scale))


@inlined
def note_change(labels: Record, scale: Record) -> None:
    """Add the logarithm of the squared distance between the two regimes."""
    summaries, squares = summaries_of(labels, scale), 1.0
    for index in range(len(summaries)):
        summary = summaries[index]
        gap = regimes.mean_of(summary, WIDTH + scale.ledger.current) - summary.before
        if summary.weight and gap == gap:
            squares += summary.weight * min(gap * gap / summary.variance, _FARTHEST)
    scale.merits.contrast += math.log(squares)


@inlined
def move_on(labels: Record, scale: Record) -> None:
    """Make the block part of the past, whether or not it was skipped."""
    summaries = summaries_of(labels, scale)
    rates = at_least(exp(-math.log(2) * lane_numbers()), 1 / (scale.blocks + 1))
    for index in range(len(summaries)):
        summary = summaries[index]
        if summary.value == summary.value:
            guesses = lanes(summary.guesses)
            store(
                summary.guesses,
                guesses + (rates if summary.count > 1 else lanes(1.0)) * (summary.tamed - guesses),
            )
            summary.earlier, summary.latest = summary.latest, summary.tamed


@inlined
def _own_signs(scale: Record, row: Record, signs: Records) -> None:
    merits, book = scale.merits, scale.ledger
    loss, weight, visits = merits.losses[_REGIMES], merits.weight + 1e-9, ledger.changes(book) + 1
    constant, last = min(merits.losses[_MEAN], merits.losses[_MEDIAN]) - loss, merits.losses[_LAST] - loss
    best = smallest(where(only(_REGIMES), np.inf, lanes(merits.losses))) - loss
    blocks = max(scale.blocks, 1)
    values = (
        math.asinh(4 * constant / weight),
        math.asinh(4 * last / weight),
        math.asinh(4 * best / weight),
        math.asinh(constant / 4),
        math.asinh(best / 4),
        math.log(loss / weight + 0.02),
        math.log(blocks / visits),
        math.log(visits),
        merits.contrast / max(visits - 1, 1),
        math.log(book.founded - book.merges),
        math.log(merits.doubt / visits + 0.1),
        math.log(weight / blocks + 0.1),
        math.log1p((row.index - book.visit_start) * visits / (blocks * scale.size)),
        math.log2(scale.size),
        1.0 if scale.size == 1 else 0.0,
    )
    for place in range(len(values)):
        signs[place].value = values[place]


@inlined
def has_regimes(scale: Record) -> bool:
    return bool(scale.ledger.founded - scale.ledger.merges > 1)


@outlined
def read_signs(labels: Record, index: int, row: Record, signs: Records) -> None:
    scales = view(labels.scales)
    _own_signs(scales[index], row, signs)
    signs[_FINER].value = signs[_COARSER].value = signs[_ALL].value = 0.0
    for other in range(len(scales)):
        if other != index and has_regimes(scales[other]):
            agreement = witnesses.agreement(
                labels.witnesses, scales[index].partition, scales[other].partition
            )
            signs[_ALL].value += agreement
            if abs(other - index) == 1:
                signs[_FINER if other < index else _COARSER].value = agreement
