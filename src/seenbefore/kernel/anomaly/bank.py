"""Eight channels at once, one in each lane, so that an ordinary row is a few vector instructions.

What is seldom needed, such as the counts and the spans, is in a watch for each channel.
"""

import math

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.anomaly import departure, novelty, rarity
from seenbefore.kernel.anomaly.departure import DEPARTURE, READINGS, TRACE
from seenbefore.kernel.anomaly.novelty import NOVELTY, RANGES
from seenbefore.kernel.anomaly.rarity import RARITY
from seenbefore.kernel.anomaly.spells import SPELLS
from seenbefore.kernel.row import SAMPLING, is_sampled
from seenbefore.kernel.simd.lanes import Lanes, lane_numbers, lanes, store, where
from seenbefore.kernel.simd.memory import LANES, Record, Records, record
from seenbefore.kernel.simd.spans import abreast

# A channel's first values may hold a wild one, so its watch starts from what `channels` made of them.
OPENING = 10
# A channel is back from a break after an outage, or after this many of its usual spacings.
_BREAK = 8
# Twice the novelty is about ten times as rare.
_NOVELTY_POWER = 3.5
# An error counts towards the usual one in full unless it is this many times the record. Less would starve
# the usual error of a channel that moves only now and then.
_LEARNED_ERROR = 2.0

BANK = record(
    keenness=LANES,  # One over the oddness that is notable.
    readings=READINGS,
    departure=DEPARTURE,
    ranges=RANGES,
    plain_row=np.int64,  # The last at which every channel had a known value.
)
WATCH = record(
    # Of the last value that was judged, unless the bank's `plain_row` is later. Both are negative before
    # the first, and after a restart.
    last_row=np.int64,
    excess=np.float64,  # Of the current value.
    spells=SPELLS,
    novelty=NOVELTY,
    rarity=RARITY,
)


@outlined
def _tabulate(bank: Record, lane: int, watch: Record) -> None:
    rarity.tabulate(watch.rarity)
    bank.departure.most[lane] = _LEARNED_ERROR * rarity.oddness_at(watch.rarity.record)
    bank.ranges.noise[lane] = bank.departure.last.long_run_error[lane]
    bank.keenness[lane] = 1 / (rarity.notable(watch.rarity) + TRACE)


@inlined
def _admit(bank: Record, lane: int, watch: Record, channel: Record, row: Record) -> bool:
    """Whether to judge a value. A channel's first start its watch, and one after a break resumes it."""
    count, last_row = bank.departure.count[lane], max(watch.last_row, bank.plain_row)
    if count < OPENING:
        if row.learning:
            # While the density rests, `channels` sees only a sample of them.
            bank.departure.count[lane] = min(count + 1, channel.seen)
            bank.departure.given[lane] = channel.given
            departure.start(bank.departure, lane, channel.centre, math.sqrt(channel.noise))
            novelty.start(watch.novelty, bank.ranges, lane, channel.centre, math.sqrt(channel.spread))
        return False
    if last_row < 0:
        _tabulate(bank, lane, watch)
    if last_row < max(row.timing.resumed, 0) or (row.index - 1 - last_row) * count > _BREAK * row.index:
        departure.resume(bank.departure, lane, channel.value, channel.seasonal)
    return True


@outlined
def _read_each(bank: Record, watches: Records, channels: Records, row: Record) -> None:
    readings, learning, is_plain = bank.readings, row.learning != 0, True
    for lane in range(len(channels)):
        channel, watch = channels[lane], watches[lane]
        is_judged = channel.value == channel.value and _admit(bank, lane, watch, channel, row)
        if is_judged:
            watch.last_row = row.index
            watch.excess = novelty.of_value(watch.novelty, bank.ranges, lane, channel.value, learning)
        else:
            readings.value[lane] = 0.0
        readings.is_judged[lane] = is_judged
        readings.is_trusted[lane] = is_judged and (learning or watch.excess == 0)
        is_plain &= is_judged and watch.excess == 0
    if is_plain:
        bank.plain_row = row.index


@inlined
def _read(bank: Record, watches: Records, channels: Records, row: Record) -> None:
    readings, eight = bank.readings, abreast(channels, 0)
    store(readings.value, where(lane_numbers() < len(channels), eight.value, 0.0))
    store(readings.seasonal, eight.seasonal)
    store(readings.given, eight.given)
    goes_on = bank.plain_row == row.index - 1 and row.timing.resumed != row.index
    if goes_on and novelty.are_in_their_spans(bank.ranges, lanes(readings.value)):
        bank.plain_row = row.index
    else:
        _read_each(bank, watches, channels, row)


@inlined
def _judge(bank: Record, lane: int, watch: Record, crowd: Record, row: Record) -> float:
    """The frequency of rows as odd as this in one channel, which then counts it."""
    oddness = bank.departure.oddness[lane]
    position, is_notable = rarity.position_of(oddness), oddness * bank.keenness[lane] > 1
    frequency = rarity.frequency(watch.rarity, position)
    excess = max(watch.excess, novelty.of_mean(bank.ranges, lane, row.learning != 0))
    if excess > 0:
        surprise = novelty.weigh(watch.novelty, crowd, row, excess, bank.departure.count[lane])
        if surprise > 1:
            frequency /= surprise**_NOVELTY_POWER
            novelty.beware(crowd, row, frequency)
        if frequency < watch.rarity.least_frequency:  # It is among the oddest, and must count there.
            position, is_notable = max(position, watch.rarity.record), True
    rows = 1 if is_notable else SAMPLING * is_sampled(row.index)
    if row.learning and rarity.count(watch.rarity, position, rows):
        _tabulate(bank, lane, watch)
    return frequency


@outlined
def judge_each(bank: Record, watches: Records, crowd: Record, row: Record) -> tuple[float, int]:
    """The frequency of rows as odd as this in the bank's oddest channel, and that channel's lane."""
    rarest, found = 1.0, 0
    for lane in range(len(watches)):
        if bank.readings.is_judged[lane]:
            frequency = _judge(bank, lane, watches[lane], crowd, row)
            rarest, found = min(rarest, frequency), lane if frequency < rarest else found
    return rarest, found


@inlined
def step(bank: Record, watches: Records, channels: Records, row: Record) -> Lanes:
    """Take in a row. Gives each channel's notability, which is over one if it must be judged."""
    _read(bank, watches, channels, row)
    departure.step(bank.departure, bank.readings, row.learning != 0)
    has_strayed = novelty.follow_means(bank.ranges, bank.readings) > 0.0
    if bank.plain_row != row.index or is_sampled(row.index):
        return lanes(np.inf)
    return where(has_strayed, np.inf, lanes(bank.departure.oddness) * lanes(bank.keenness))


@inlined
def frequency_of(bank: Record, lane: int, watch: Record) -> float:
    """That of rows as odd as this in one channel."""
    return rarity.frequency(watch.rarity, rarity.position_of(bank.departure.oddness[lane]))
