"""Each channel's seasonal expectation for a row, and the seasonal regressor that the density takes from it.

The regressor is the expectation, plus as much of the last row's departure from its own as usually persists.
The expectation is NaN until the seasons have been seen to help that channel. The regressor is NaN unless it
also beats the last value, which it does not where rows are close and smooth.
"""

import math

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import inlined, outlined
from seenbefore._utils.lengths import DAY, WEEK, to_sunday
from seenbefore.kernel.channels import breadth, is_wild
from seenbefore.kernel.density import filter as density
from seenbefore.kernel.seasons import profiles, seasonal_history
from seenbefore.kernel.seasons.profiles import CELLS, LEAD, PROFILE, SLOTS, SPREADS
from seenbefore.kernel.seasons.seasonal_history import SEASONAL_HISTORY
from seenbefore.kernel.simd.elementary import clip
from seenbefore.kernel.simd.fields import (
    COUNT,
    FINITE,
    PROBABILITY,
    VALUE,
    VARIANCE,
    flag,
    real,
    setting,
    whole,
)
from seenbefore.kernel.simd.memory import Record, array_of, record, view

MOST_STRIDE = 32  # Every stride up to this divides a season's slots.
# Seasons are judged on moves away from the mean of a few slots, so that a drifting level hides nothing.
_RECENT_RATE, _REACH = 1 / 8, 5.0
_HORIZON = 1000.0
# The correlation of those moves with the expected ones, in standard errors, to start and to stop.
_PROVEN, _DISPROVEN = 4.0, 2.0
# A regressor must miss by less than the last value does, at first by about this many standard errors.
_BETTER = 1.5
_STRIDE_INTERVAL = 32
_UNEXPLAINED = 0.5  # A channel keeps a schedule if the seasons leave less than this of its variance.

FIT = record(
    helps=flag("seasons.helps"),
    # The rows of the open slot.
    total=real(FINITE),
    rows=real(COUNT),
    misfits=real(FINITE),
    judged=real(COUNT),
    # The moves of the slots' means, and of what was expected of them.
    slots=real(COUNT, "seasons.slots"),
    recent=real(VALUE),
    scatter=real(VARIANCE, "seasons.scatter"),
    expected_scatter=real(VARIANCE, "seasons.expected_scatter"),
    agreement=real(FINITE, "seasons.agreement"),
    # The departures of rows from their expectations.
    departure=real(FINITE, "seasons.departure", restart=0),
    departure_scatter=real(VARIANCE),
    departure_agreement=real(FINITE),
    persistence=real(PROBABILITY, "seasons.persistence"),
    # The absolute errors of the regressor and of the last value, over so many trials.
    has_regressor=flag("seasons.is_cued"),
    trials=real(COUNT, "seasons.cues"),
    regressor_errors=real(VARIANCE, "seasons.cue_misses"),
    naive_errors=real(VARIANCE, "seasons.plain_misses"),
)
SEASONS = record(
    profiles=array_of("profiles", PROFILE, "seasons"),  # Shortest first. None, in a tracker without seasons.
    fits=array_of("fits", FIT, "channels"),
    cells=CELLS,
    spreads=SPREADS,
    seasonal_history=SEASONAL_HISTORY,
    holidays=array_of("holidays", record(bits=setting(np.int64))),  # A bit for each day from 1970 on.
    counts_rows=flag(),  # The lengths are in rows, and not in time.
    slot_length=setting(np.float64),
    stride=whole((1, MOST_STRIDE), first=1),
    is_dense=flag(),  # A slot has several rows.
    middle=real(FINITE, first=np.nan),  # Of the open slot. NaN if there is none.
)


_to_sunday = inlined(to_sunday)


@inlined
def _time(seasons: Record, row: Record) -> float:
    return float(row.index if seasons.counts_rows else row.time + row.offset)


@inlined
def _locate(seasons: Record, row: Record, time: float, is_dense: bool) -> None:
    """In a week, a holiday is taken for that week's Sunday."""
    cycles, words, day = view(seasons.profiles), view(seasons.holidays), np.floor(time * (1 / DAY))
    is_known = row.has_clock != 0 and seasons.counts_rows == 0 and 0 <= day < 64 * len(words)
    is_holiday = is_known and (words[int(day) // 64].bits >> (int(day) % 64)) & 1 == 1
    for at in range(len(cycles)):
        is_moved = is_holiday and cycles[at].frequency == 1 / WEEK
        profiles.locate(cycles[at], time + (_to_sunday(time) if is_moved else 0.0), seasons.stride, is_dense)


@outlined
def expect(seasons: Record, row: Record) -> bool:
    """Set each channel's seasonal fields, and learn nothing. True if any has them."""
    channels, fits, cycles = view(row.channels), view(seasons.fits), view(seasons.profiles)
    time, any_helps, row.keeps_schedule = _time(seasons, row), False, False
    for index in range(len(channels)):
        channels[index].seasonal = channels[index].seasonal_regressor = np.nan
        channels[index].seasonal_spread = np.nan
        any_helps |= fits[index].helps != 0
    if not any_helps or time != time:
        return False
    _locate(seasons, row, time, seasons.is_dense != 0)
    for index in range(len(channels)):
        channel, fit = channels[index], fits[index]
        if fit.helps:
            row.keeps_schedule |= fit.departure_scatter < _UNEXPLAINED * fit.trials * channel.spread
            for at in range(len(cycles)):
                usual = profiles.usual(seasons, cycles[at], index)
                share = view(cycles[at].blends)[index].share
                channel.seasonal = profiles.blended(channel.seasonal, usual, share)
                spread = view(seasons.spreads)[cycles[at].here * len(channels) + index].usual
                if not spread <= channel.seasonal_spread and spread == spread:
                    channel.seasonal_spread = spread
        if fit.has_regressor:
            regressor = channel.seasonal + fit.persistence * fit.departure
            channel.seasonal_regressor = regressor if channel.seasonal == channel.seasonal else channel.latest
    return True


@inlined
def _move(running: Record, value: float, reach: float, is_first: bool) -> float:
    """How far a value is from a record's recent mean, which then follows it."""
    move = 0.0 if is_first else value - running.recent
    running.recent = value - (1 - _RECENT_RATE) * move
    return clip(move, -reach, reach)


@inlined
def _share(agreement: float, scatter: float) -> float:
    return clip(agreement / scatter, 0.0, 1.0) if scatter > 0 else 0.0


@inlined
def _judge(seasons: Record, index: int, value: float, reach: float) -> None:
    """Learn how to blend the profiles, and whether they help, from a slot that they have not yet seen."""
    fit, cycles = view(seasons.fits)[index], view(seasons.profiles)
    usual = profiles.usual(seasons, cycles[0], index)
    if usual != usual:
        return
    is_first, keep = fit.slots == 0, 1 - 1 / _HORIZON
    move = _move(fit, value, reach, is_first)
    expected = _move(view(cycles[0].blends)[index], usual, reach, is_first)
    for at in range(1, len(cycles)):
        blend = view(cycles[at].blends)[index]
        usual = profiles.blended(usual, profiles.usual(seasons, cycles[at], index), 1.0)
        extra, share = _move(blend, usual, reach, is_first) - expected, blend.share
        blend.agreement = keep * blend.agreement + extra * (move - expected)
        blend.scatter = keep * blend.scatter + extra * extra
        blend.share = _share(blend.agreement, blend.scatter)
        expected += share * extra
    fit.slots, fit.agreement = keep * fit.slots + 1, keep * fit.agreement + move * expected
    fit.scatter = keep * fit.scatter + move * move
    fit.expected_scatter = keep * fit.expected_scatter + expected * expected
    chance = math.sqrt(fit.scatter / fit.slots) * math.sqrt(fit.expected_scatter)
    fit.helps = fit.agreement > (_DISPROVEN if fit.helps else _PROVEN) * chance


@inlined
def _wants_regressor(fit: Record) -> bool:
    margin = 0.0 if fit.has_regressor else _BETTER / math.sqrt(max(fit.trials, 1.0))
    return bool(fit.helps != 0 and fit.regressor_errors < (1 - margin) * fit.naive_errors)


@inlined
def _close_slot(state: Record) -> None:
    seasons, row = state.seasons, state.row
    channels, fits, cycles = view(row.channels), view(seasons.fits), view(seasons.profiles)
    _locate(seasons, row, seasons.middle, False)
    for index in range(len(channels)):
        fit = fits[index]
        if fit.rows:
            value = fit.total / fit.rows
            _judge(seasons, index, value, _REACH * math.sqrt(breadth(channels[index])))
            if _wants_regressor(fit) != (fit.has_regressor != 0):
                fit.has_regressor = not fit.has_regressor
                density.exchange_regressor(state.density, row, index)
            for at in range(len(cycles)):
                cell = cycles[at].here * len(channels) + index
                profiles.learn(view(seasons.cells)[cell], value)
                if fit.judged:
                    profiles.learn(view(seasons.spreads)[cell], fit.misfits / fit.judged)
            fit.total = fit.rows = fit.misfits = fit.judged = 0.0


@inlined
def _open_slot(seasons: Record, row: Record, time: float, log_step: float) -> None:
    written = seasons.seasonal_history.written
    if written < _STRIDE_INTERVAL or written % _STRIDE_INTERVAL == 0:
        slots = (1.0 if seasons.counts_rows else math.exp(log_step)) / seasons.slot_length
        seasons.stride, seasons.is_dense, row.season_rows = 1, slots < 0.6, SLOTS / max(slots, 1e-9)
        while seasons.stride < MOST_STRIDE and 2 * seasons.stride < 1.05 * slots:
            seasons.stride *= 2
    length = seasons.stride * seasons.slot_length
    seasons.middle = np.floor(time / length + LEAD) * length
    seasonal_history.add_entry(seasons.seasonal_history)


@inlined
def _follow_departure(fit: Record, departure: float, step: float, learning: bool) -> None:
    if departure != departure:
        fit.departure *= fit.persistence
        return
    if learning:
        keep = 1 - 1 / _HORIZON
        fit.trials, fit.naive_errors = keep * fit.trials + 1, keep * fit.naive_errors + abs(step)
        fit.regressor_errors = keep * fit.regressor_errors + abs(departure - fit.persistence * fit.departure)
        fit.departure_agreement = keep * fit.departure_agreement + departure * fit.departure
        fit.departure_scatter = keep * fit.departure_scatter + fit.departure * fit.departure
        fit.persistence = _share(fit.departure_agreement, fit.departure_scatter)
    fit.departure = departure


@outlined
def move_on(state: Record, rows: Floats, position: int) -> None:
    """Take in the row that `expect` was last given."""
    seasons, row = state.seasons, state.row
    channels, fits, time = view(row.channels), view(seasons.fits), _time(seasons, row)
    teaches = row.learning != 0 and time == time
    if teaches:
        if not 0 <= (time - seasons.middle) / (seasons.stride * seasons.slot_length) + LEAD < 1:
            if seasons.middle == seasons.middle:
                _close_slot(state)
            _open_slot(seasons, row, time, state.silences.log_step)
        seasonal_history.write(seasons.seasonal_history, rows, position, time, seasons.middle)
    for index in range(len(channels)):
        channel, fit = channels[index], fits[index]
        is_sound = channel.value == channel.value and not is_wild(channel)
        if teaches and is_sound:
            fit.total, fit.rows = fit.total + channel.value, fit.rows + 1
            if channel.seasonal == channel.seasonal and channel.misfit == channel.misfit:
                fit.misfits, fit.judged = fit.misfits + channel.misfit, fit.judged + 1
        if fit.helps:
            is_trusted = is_sound and state.density.trusts_row != 0
            departure = channel.value - channel.seasonal if is_trusted else np.nan
            _follow_departure(fit, departure, channel.value - channel.earlier, row.learning)
