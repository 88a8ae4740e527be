"""How rare a row is, judged by each channel's own history.

A channel's departure from what was expected becomes a frequency by counting. A value or a mean never seen
before makes it rarer still. The row is as rare as its rarest channel, allowing for how many there are.
"""

import math

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.anomaly import bank, departure, notes, novelty, runs
from seenbefore.kernel.anomaly.bank import BANK, DETECTOR, OPENING
from seenbefore.kernel.anomaly.notes import NOTES, ODD, STUCK
from seenbefore.kernel.anomaly.novelty import HABITUATION
from seenbefore.kernel.anomaly.runs import NO_FAULT, ROUND
from seenbefore.kernel.simd import beam
from seenbefore.kernel.simd.fields import scratch
from seenbefore.kernel.simd.lanes import WIDTH, any_lane, lane_numbers, largest, where
from seenbefore.kernel.simd.memory import Record, array_of, record, view
from seenbefore.kernel.simd.spans import part

# A row that scores this or more gets a note of which channel it was, and what was expected of it.
EXPLAINED = 2.0
_LEAST_FREQUENCY = 1e-300

ANOMALY = record(
    banks=array_of("anomaly_banks", BANK, "channels"),
    detectors=array_of("detectors", DETECTOR, "channels"),
    habituation=HABITUATION,
    notes=scratch(NOTES),
)


@inlined
def is_full(anomaly: Record) -> bool:
    return notes.is_full(anomaly.notes, len(view(anomaly.detectors)))


@outlined
def _note(anomaly: Record, row: Record, kind: int, index: int) -> None:
    departures, lane = view(anomaly.banks)[index // WIDTH].departure, index % WIDTH
    level, spread = departure.explain(departures, lane)
    expected = level + view(row.channels)[index].effect
    notes.add(anomaly.notes, row.index, kind, index, (departures.given[lane], expected, spread))


@outlined
def _end_round(anomaly: Record, row: Record) -> None:
    """Look for channels that are missing or stuck, and learn the usual errors."""
    banks, detectors, channels = view(anomaly.banks), view(anomaly.detectors), view(row.channels)
    for index in range(len(channels)):
        departures, lane, lengths = banks[index // WIDTH].departure, index % WIDTH, detectors[index].runs
        departures.rounding[lane] = channels[index].rounding
        is_suspect = departures.travel[lane] == 0 or runs.are_under_way(lengths)
        if is_suspect and departures.count[lane] >= OPENING:
            fault = runs.look(lengths, departures, lane, row.learning != 0)
            if fault != NO_FAULT and (fault != STUCK or channels[index].rounding > 0):
                _note(anomaly, row, fault, index)
    for index in range(len(banks)):
        departure.tune(banks[index].departure, row.learning != 0)
    novelty.relax(anomaly.habituation, ROUND * row.learning)


@inlined
def _rarest(anomaly: Record, row: Record) -> tuple[float, int]:
    """The frequency of rows as odd as this in the oddest channel, and that channel."""
    banks, detectors, channels = view(anomaly.banks), view(anomaly.detectors), view(row.channels)
    rarest, culprit, most, at = 1.0, 0, -1.0, 0
    for index in range(len(banks)):
        first = index * WIDTH
        own = part(detectors, first, min(len(channels) - first, WIDTH))
        notability = bank.step(banks[index], own, part(channels, first, len(own)), row)
        notability = where(lane_numbers() < len(own), notability, -1.0)
        if any_lane(notability > 1.0):
            frequency, lane = bank.judge_each(banks[index], own, anomaly.habituation, row)
            rarest, culprit = min(rarest, frequency), first + lane if frequency < rarest else culprit
        else:
            highest, lane = largest(notability), beam.leading(notability)
            most, at = max(most, highest), first + lane if highest > most else at
    # Where nothing is notable and nothing is counted, the likeliest to be rarest speaks for all.
    if most >= 0:
        frequency = bank.frequency_of(banks[beam.bank_number(at)], at % WIDTH, detectors[at])
        rarest, culprit = min(rarest, frequency), at if frequency < rarest else culprit
    return rarest, culprit


@outlined
def step(anomaly: Record, row: Record) -> float:
    """-log10 of the frequency of rows as odd as this one. Empty rows come here too, as part of a run."""
    rarest, culprit = _rarest(anomaly, row)
    # Any of the channels could have been the rare one.
    rarest = max(rarest, _LEAST_FREQUENCY)
    score = math.log(1 + (1 - rarest) / (rarest * max(row.width, 1))) * (1 / math.log(10))
    if score >= EXPLAINED:
        _note(anomaly, row, ODD, culprit)
    if row.index % ROUND == 0:
        _end_round(anomaly, row)
    return score
