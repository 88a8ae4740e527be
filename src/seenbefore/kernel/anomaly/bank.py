"""Eight channels at once, one in each lane, so that an ordinary row is a few vector instructions.

What is seldom needed, such as the counts and the spans, is in a detector for each channel.
"""

import math

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.anomaly import departure, novelty, rarity
from seenbefore.kernel.anomaly.departure import DEPARTURE, READINGS, SLOW_ROWS, TRACE
from seenbefore.kernel.anomaly.novelty import NOVELTY, RANGES
from seenbefore.kernel.anomaly.rarity import RARITY, Wearing
from seenbefore.kernel.anomaly.runs import RUNS
from seenbefore.kernel.row import SAMPLING, is_sampled
from seenbefore.kernel.simd.fields import COUNT, Field, whole
from seenbefore.kernel.simd.lanes import (
    Lanes,
    absolute,
    any_lane,
    at_least,
    at_most,
    is_number,
    lane_numbers,
    lanes,
    store,
    where,
)
from seenbefore.kernel.simd.memory import LANES, Record, Records, record
from seenbefore.kernel.simd.spans import vector_at

# A channel's first values may hold a wild one, so its detector starts from what `channels` made of them.
OPENING = 10
# A channel is back from a break after an outage, or after this many of its usual spacings.
_BREAK = 8
# An error counts towards the usual one in full unless it is this many times the record. Less would starve
# the usual error of a channel that moves only now and then.
_LEARNED_ERROR = 2.0
SPIKES, _SHIFT_GROWTH = Wearing(1 / 20, SLOW_ROWS), 1 / 32
_NEVER = -2  # Not even the row before the first.

BANK = record(
    sensitivity=LANES,  # One over the smoothed residual that is notable.
    shift_sensitivity=Field(LANES, first=1),
    readings=READINGS,
    departure=DEPARTURE,
    ranges=RANGES,
    plain_row=whole((_NEVER, COUNT[1]), first=_NEVER, restart=_NEVER),  # The last with known values only.
)
DETECTOR = record(
    # Of the last value that was judged, unless the bank's `plain_row` is later. Both are negative before
    # the first, and after a restart.
    last_row=whole((_NEVER, COUNT[1]), first=_NEVER, restart=_NEVER),
    excess=np.float64,  # Of the current value.
    runs=RUNS,
    novelty=NOVELTY,
    rarity=RARITY,
    shifts=RARITY,
)
# The current row's rarest channel, by the counts alone and with its novelty.
_CANDIDATE = record(frequency=np.float64, channel=np.int64)
RAREST = record(counted=_CANDIDATE, with_novelty=_CANDIDATE)


@outlined
def _tabulate(bank: Record, lane: int, detector: Record) -> None:
    rarity.tabulate(detector.rarity)
    bank.departure.most[lane] = _LEARNED_ERROR * rarity.residual_at(detector.rarity.record)
    usual_step, least_error = bank.departure.last.long_run_error[lane], bank.departure.least_error[lane]
    bank.ranges.noise[lane] = novelty.noise_of(usual_step, least_error)
    bank.sensitivity[lane] = 1 / (rarity.notable(detector.rarity) + TRACE)


@outlined
def _tabulate_shifts(bank: Record, lane: int, detector: Record) -> None:
    """A shift of under one usual error is never notable."""
    rarity.tabulate(detector.shifts)
    bank.shift_sensitivity[lane] = 1 / max(rarity.notable(detector.shifts), 1.0)


@inlined
def _admit(bank: Record, lane: int, detector: Record, channel: Record, row: Record) -> bool:
    """Whether to judge a value. A channel's first start its detector, and one after a break resumes it."""
    count, last_row = bank.departure.count[lane], max(detector.last_row, bank.plain_row)
    if count < OPENING:
        if row.learning:
            # While the density rests, `channels` sees only a sample of them.
            bank.departure.count[lane] = min(count + 1, channel.seen)
            bank.departure.given[lane] = channel.given
            departure.start(bank.departure, lane, channel.centre, math.sqrt(channel.noise))
            novelty.start(detector.novelty, bank.ranges, lane, channel.centre, math.sqrt(channel.spread))
        return False
    if last_row < 0:
        _tabulate(bank, lane, detector)
        _tabulate_shifts(bank, lane, detector)
    if last_row < max(row.timing.resumed, 0) or (row.index - 1 - last_row) * count > _BREAK * row.index:
        departure.resume(bank.departure, lane, channel.value, channel.seasonal)
    return True


@outlined
def _read_each(bank: Record, detectors: Records, channels: Records, row: Record) -> None:
    readings, learning, is_plain = bank.readings, row.learning != 0, True
    for lane in range(len(channels)):
        channel, detector = channels[lane], detectors[lane]
        is_judged = channel.value == channel.value and _admit(bank, lane, detector, channel, row)
        if is_judged:
            detector.last_row = row.index
            detector.excess = novelty.of_value(detector.novelty, bank.ranges, lane, channel.value, learning)
        else:
            readings.value[lane] = 0.0
        readings.is_judged[lane] = is_judged
        readings.is_trusted[lane] = is_judged and (learning or detector.excess == 0)
        is_plain &= is_judged and detector.excess == 0
    if is_plain:
        bank.plain_row = row.index


@inlined
def _read(bank: Record, detectors: Records, channels: Records, row: Record) -> None:
    readings, eight = bank.readings, vector_at(channels, 0)
    store(readings.value, where(lane_numbers() < len(channels), eight.value, 0.0))
    store(readings.seasonal, eight.seasonal)
    store(readings.spread, departure.spread_of(eight.seasonal_spread))
    store(readings.is_signed, eight.is_signed)
    store(readings.given, eight.given)
    goes_on = bank.plain_row == row.index - 1 and row.timing.resumed != row.index
    if goes_on and novelty.are_in_their_spans(bank.ranges, lanes(readings.value)):
        bank.plain_row = row.index
    else:
        _read_each(bank, detectors, channels, row)


@inlined
def offer(rarest: Record, frequency: float, channel: int) -> None:
    if frequency < rarest.frequency:
        rarest.frequency, rarest.channel = frequency, channel


@outlined
def judge_each(bank: Record, detectors: Records, row: Record, rarest: Record, first: int) -> None:
    """Offer the frequency of rows as odd as this in each channel, which then counts it."""
    for lane in range(len(detectors)):
        if not bank.readings.is_judged[lane]:
            continue
        detector, residual = detectors[lane], bank.departure.smoothed_residual[lane]
        position, is_notable = rarity.position_of(residual), residual * bank.sensitivity[lane] > 1
        frequency = rarity.frequency(detector.rarity, position)
        offer(rarest.counted, frequency, first + lane)
        excess = max(detector.excess, novelty.of_mean(bank.ranges, lane, row.learning != 0))
        if excess > 0:
            frequency /= novelty.weigh(detector.novelty, row, excess, bank.departure.count[lane])
        offer(rarest.with_novelty, frequency, first + lane)
        rows = 1 if is_notable else SAMPLING * is_sampled(row.index)
        if row.learning and rarity.count(detector.rarity, position, rows, SPIKES):
            _tabulate(bank, lane, detector)


@outlined
def _judge_shifts(bank: Record, detectors: Records, row: Record) -> tuple[float, int]:
    rarest, found, wearing = 1.0, 0, Wearing(_SHIFT_GROWTH, max(SLOW_ROWS, row.season_rows / 2))
    for lane in range(len(detectors)):
        size, shifts = abs(bank.departure.shift[lane]), detectors[lane].shifts
        position, is_notable = rarity.position_of(size), size * bank.shift_sensitivity[lane] > 1
        if bank.readings.is_judged[lane] and (is_notable or is_sampled(row.index)):
            frequency = rarity.frequency(shifts, position) if is_notable else 1.0
            rarest, found = min(rarest, frequency), lane if frequency < rarest else found
            if row.learning and rarity.count(shifts, position, 1 if is_notable else SAMPLING, wearing):
                _tabulate_shifts(bank, lane, detectors[lane])
    return rarest, found


@inlined
def rarest_shift(bank: Record, detectors: Records, row: Record) -> tuple[float, int]:
    """The frequency of shifts as large as the bank's most notable, and its lane."""
    notability = absolute(lanes(bank.departure.shift)) * lanes(bank.shift_sensitivity)
    return (
        _judge_shifts(bank, detectors, row)
        if is_sampled(row.index) or any_lane(notability > 1.0)
        else (1.0, 0)
    )


@inlined
def error_beside(bank: Record, mean: Lanes) -> Lanes:
    """The values less their season, or else less this mean. A time that is always wild says little."""
    value, spread = lanes(bank.readings.value), at_least(lanes(bank.readings.spread), 1.0)
    has_season = is_number(lanes(bank.readings.seasonal))
    return where(has_season, (value - lanes(bank.departure.slow.before)) / spread, value - mean)


@inlined
def misfit(bank: Record) -> Lanes:
    """The size of each error, in usual ones, from which the seasons learn their spreads."""
    error = absolute(lanes(bank.readings.value) - lanes(bank.departure.slow.before))
    return where(
        lanes(bank.readings.is_judged) > 0.0,
        at_most(error / departure.slow_unit(bank.departure), 1e6),
        np.nan,
    )


@inlined
def step(bank: Record, detectors: Records, channels: Records, row: Record) -> Lanes:
    """Take in a row. Gives each channel's notability, which is over one if it must be judged."""
    _read(bank, detectors, channels, row)
    departure.step(bank.departure, bank.readings, row)
    has_strayed = novelty.follow_means(bank.ranges, bank.readings) > 0.0
    if bank.plain_row != row.index or is_sampled(row.index):
        return lanes(np.inf)
    return where(has_strayed, np.inf, lanes(bank.departure.smoothed_residual) * lanes(bank.sensitivity))


@inlined
def frequency_of(bank: Record, lane: int, detector: Record) -> float:
    """That of rows as odd as this in one channel."""
    return rarity.frequency(detector.rarity, rarity.position_of(bank.departure.smoothed_residual[lane]))
