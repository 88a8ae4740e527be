"""How rare a row is, judged by each channel's own history and by the channels' relations.

A channel's departure from what was expected becomes a frequency by counting. A value or a mean never seen
before makes it rarer still. The row is as rare as its rarest channel, allowing for how many there are and
for how often one of them is that rare, or as its Mahalanobis distance if that is rarer. A shift, which is a
departure that lasts, has a score of its own.
"""

import math

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.anomaly import bank, departure, notes, rarity, relations, runs
from seenbefore.kernel.anomaly.bank import BANK, DETECTOR, OPENING, RAREST, SPIKES
from seenbefore.kernel.anomaly.departure import TRACE
from seenbefore.kernel.anomaly.notes import NOTES, ODD, SHIFT, STUCK
from seenbefore.kernel.anomaly.rarity import HIGHEST_RECORD, ORDINARY, RARITY
from seenbefore.kernel.anomaly.relations import RELATION
from seenbefore.kernel.anomaly.runs import NO_FAULT, ROUND
from seenbefore.kernel.simd import beam
from seenbefore.kernel.simd.fields import COUNT, real, scratch
from seenbefore.kernel.simd.lanes import (
    WIDTH,
    Lanes,
    absolute,
    any_lane,
    lane_numbers,
    lanes,
    largest,
    store,
    where,
)
from seenbefore.kernel.simd.memory import LANES, Record, Records, array_of, record, record_at, view
from seenbefore.kernel.simd.spans import part, vector_at

# A row or a shift that scores this or more gets notes of which channel it was, and what was expected.
EXPLAINED = 2.0
# A value this many standard deviations from what was expected is plainly away from it.
AWAY = 3.0
_DISTANCE_ROWS = 8.0
# In real systems one channel or another is always spiking, and what matters moves several. So one channel
# alone must be up to this many times as rare as the channels together. With two or three it is less.
_ALONE = 8.0
_CLOSER = 0.075  # The oddest channel's figures span many powers of ten, so their positions are drawn in.
_LEAST_FREQUENCY = 1e-300
_TOGETHER = -1  # In place of a channel, when it is their relation that is odd.

ANOMALY = record(
    banks=array_of("anomaly_banks", BANK, "channels"),
    detectors=array_of("detectors", DETECTOR, "channels"),
    relations=array_of("relations", RELATION),
    distance=real(COUNT),  # The smoothed position of the squared Mahalanobis distance for each channel.
    distances=RARITY,
    oddest=RARITY,
    rarest=scratch(RAREST),
    notes=scratch(NOTES),
)
_FIGURES = record(values=LANES)


@inlined
def is_full(anomaly: Record) -> bool:
    return notes.is_full(anomaly.notes, len(view(anomaly.detectors)))


@inlined
def _of_bank(records: Records, index: int) -> Records:
    return part(records, index * WIDTH, min(len(records) - index * WIDTH, WIDTH))


@inlined
def _expectation(anomaly: Record, index: int) -> tuple[float, float]:
    found = view(anomaly.banks)[index // WIDTH]
    return departure.of_slow_level(found.departure, found.readings, index % WIDTH)


@outlined
def _note(anomaly: Record, row: Record, kind: int, index: int, figures: tuple[float, float, float]) -> None:
    """`figures` are the level that was expected, its standard deviation, and the score."""
    level, spread, score = figures
    expected = level * (abs(level) > 1e6 * TRACE) + view(row.channels)[index].effect
    given = view(anomaly.banks)[index // WIDTH].departure.given[index % WIDTH]
    previous = view(row.channels)[index].earlier
    notes.add(anomaly.notes, row, kind, index, (given, previous, expected, spread, score))


@outlined
def _most_at_odds(anomaly: Record, row: Record) -> tuple[int, float, float]:
    """The channel that is furthest from what the others imply, that value, and the deviation about it."""
    banks, found, most, spread = view(anomaly.relations), 0, 0.0, 1.0
    for index in range(len(banks)):
        lane, size, deviation = relations.most_at_odds(banks[index])
        if abs(size) > abs(most):
            found, most, spread = index * WIDTH + lane, size, deviation
    return found, view(row.channels)[found].value - most * spread, spread


@outlined
def _explain(anomaly: Record, row: Record, culprit: int, score: float) -> None:
    """A culprit that is near its slow level was odd beside the other channels, or its own latest values."""
    channels, is_related = view(row.channels), culprit == _TOGETHER
    if is_related:
        culprit, level, spread = _most_at_odds(anomaly, row)
    else:
        culprit = max(culprit, 0)
        level, spread = departure.of_quick_level(
            view(anomaly.banks)[culprit // WIDTH].departure, culprit % WIDTH
        )
    slow, deviation = _expectation(anomaly, culprit)
    value = channels[culprit].value
    is_away = abs(value - slow) / deviation >= min(AWAY, abs(value - level) / spread)
    _note(anomaly, row, ODD, culprit, (slow, deviation, score) if is_away else (level, spread, score))
    view(anomaly.notes.queue)[anomaly.notes.waiting - 1].is_sudden = not (is_away or is_related)


@outlined
def _end_round(anomaly: Record, row: Record) -> None:
    """Look for channels that are missing or stuck, and learn the usual errors."""
    banks, detectors, channels = view(anomaly.banks), view(anomaly.detectors), view(row.channels)
    for index in range(len(channels)):
        departures, lane, lengths = banks[index // WIDTH].departure, index % WIDTH, detectors[index].runs
        departures.least_error[lane] = math.sqrt(channels[index].rounding)
        is_suspect = departures.travel[lane] == 0 or runs.are_under_way(lengths)
        if is_suspect and departures.count[lane] >= OPENING:
            fault = runs.look(lengths, departures, lane, row.learning != 0)
            if fault != NO_FAULT and (fault != STUCK or channels[index].rounding > 0):
                level, spread = _expectation(anomaly, index)
                _note(anomaly, row, fault, index, (level, spread, 0.0))
    for index in range(len(banks)):
        departure.tune(banks[index].departure, row.learning != 0)


@inlined
def _find_rarest(anomaly: Record, row: Record) -> None:
    banks, detectors, channels = view(anomaly.banks), view(anomaly.detectors), view(row.channels)
    rarest, most, at = anomaly.rarest, -1.0, 0
    for candidate in (rarest.counted, rarest.with_novelty):
        candidate.frequency, candidate.channel = 1.0, 0
    for index in range(len(banks)):
        first, own = index * WIDTH, _of_bank(detectors, index)
        notability = bank.step(banks[index], own, _of_bank(channels, index), row)
        notability = where(lane_numbers() < len(own), notability, -1.0)
        if row.season_rows:
            vector_at(channels, first).misfit = bank.misfit(banks[index])
        if any_lane(notability > 1.0):
            bank.judge_each(banks[index], own, row, rarest, first)
        else:
            highest, lane = largest(notability), beam.leading(notability)
            most, at = max(most, highest), first + lane if highest > most else at
    # Where nothing is notable and nothing is counted, the likeliest to be rarest speaks for all.
    if most >= 0:
        frequency = bank.frequency_of(banks[beam.bank_number(at)], at % WIDTH, detectors[at])
        for candidate in (rarest.counted, rarest.with_novelty):
            bank.offer(candidate, frequency, at)


@inlined
def _rarest_shift(anomaly: Record, row: Record) -> tuple[float, int]:
    banks, rarest, culprit = view(anomaly.banks), 1.0, 0
    for index in range(len(banks)):
        frequency, lane = bank.rarest_shift(banks[index], _of_bank(view(anomaly.detectors), index), row)
        rarest, culprit = min(rarest, frequency), index * WIDTH + lane if frequency < rarest else culprit
    return rarest, culprit


@inlined
def _together(anomaly: Record, row: Record) -> float:
    """The frequency of rows whose channels are as far from their usual relation."""
    banks, squares, channels = view(anomaly.banks), 0.0, 0
    for index in range(len(banks)):
        relation, readings = view(anomaly.relations)[index], banks[index].readings
        error, width = (
            bank.error_beside(banks[index], lanes(relation.mean)),
            len(_of_bank(view(row.channels), index)),
        )
        square, count = relations.distance(relation, error, lanes(readings.is_judged), width)
        squares, channels = squares + square, channels + count
        if row.learning:
            relations.learn(relation, lanes(readings.value), width)
    if channels < 2:
        return 1.0
    position = min(rarity.position_of(squares / channels), HIGHEST_RECORD)
    anomaly.distance += (position + TRACE - anomaly.distance) * (1 / _DISTANCE_ROWS)
    return rarity.judge(anomaly.distances, anomaly.distance, row.learning != 0, SPIKES)


@inlined
def _among(frequency: float, chances: float) -> float:
    """How many rows it takes for one of so many chances to give something this rare."""
    return 1 + (1 - frequency) / (max(frequency, _LEAST_FREQUENCY) * chances)


@inlined
def _alone(anomaly: Record, row: Record, width: int) -> tuple[float, int]:
    """How many rows it takes for one channel to be as odd as the oddest is now, and that channel.

    Among several, one or another may often be somewhere new, so novelty is worth only as much as it is rare.
    """
    counted, novel = anomaly.rarest.counted, anomaly.rarest.with_novelty
    rows = _among(novel.frequency, width)
    if width == 1:
        return rows, novel.channel
    handicap = min(width * width / 2, _ALONE)
    position = min(ORDINARY + _CLOSER * rarity.position_of(rows - 1), HIGHEST_RECORD)
    rows = min(rows, _among(rarity.judge(anomaly.oddest, position, row.learning != 0, SPIKES), handicap))
    least = _among(counted.frequency, width * handicap)
    return max(rows, least), counted.channel if least > rows else novel.channel


@outlined
def step(anomaly: Record, row: Record) -> float:
    """-log10 of the frequency of rows as odd as this one. Empty rows come here too, as part of a run."""
    _find_rarest(anomaly, row)
    width = max(row.width, 1)
    rows, culprit = _alone(anomaly, row, width)
    if len(view(row.channels)) > 1:
        together = _among(_together(anomaly, row), 1)
        rows, culprit = max(rows, together), _TOGETHER if together > rows else culprit
    score = math.log(rows) * (1 / math.log(10))
    rarest, shifted = _rarest_shift(anomaly, row)
    if score >= EXPLAINED:
        _explain(anomaly, row, culprit, score)
    if _among(rarest, width) >= 10**EXPLAINED:
        level, spread = _expectation(anomaly, shifted)
        _note(anomaly, row, SHIFT, shifted, (level, spread, math.log10(_among(rarest, width))))
    if row.index % ROUND == 0:
        _end_round(anomaly, row)
    return score


@inlined
def _write(address: int, channel: int, figures: Lanes) -> None:
    store(record_at(address + 8 * channel, _FIGURES).values, figures)


@inlined
def write_expectations(anomaly: Record, row: Record, address: int) -> None:
    """What each channel was judged against, and then the deviations. It writes up to seven beyond."""
    channels, noted, waiting = view(row.channels), view(anomaly.notes.queue), anomaly.notes.waiting
    is_ordinary, spreads = waiting == 0 or noted[waiting - 1].row != row.index, address + 8 * len(channels)
    for index in range(len(view(anomaly.banks)) - 1, -1, -1):  # So the first spreads cover what spilled.
        own, first = view(anomaly.banks)[index], index * WIDTH
        level, spread = departure.shown(own.departure, own.readings, is_ordinary)
        level = where(absolute(level) > 1e6 * TRACE, level, 0.0) + vector_at(channels, first).effect
        _write(address, first, where(lanes(own.readings.is_judged) > 0.0, level, np.nan))
        _write(spreads, first, where(lanes(own.readings.is_judged) > 0.0, spread, np.nan))
    while waiting and noted[waiting - 1].row == row.index:
        waiting -= 1
        if noted[waiting].kind == ODD:
            record_at(address + 8 * noted[waiting].channel, _FIGURES).values[0] = noted[waiting].expected
            record_at(spreads + 8 * noted[waiting].channel, _FIGURES).values[0] = noted[waiting].spread
