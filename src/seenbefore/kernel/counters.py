"""Running totals as rates, one reading at a time. It is compiled only when rates are taken."""

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import compiled, inlined
from seenbefore._utils.limits import MAX_VALUE
from seenbefore.kernel.silences import is_leap
from seenbefore.kernel.simd.fields import flag, real
from seenbefore.kernel.simd.memory import Record, Records, record

_FAR = 100.0  # Times the highest rate of late. Such a reading is in doubt.
_HORIZON = 1000.0  # Rates above zero.
# Doubt lasts until the total has risen so many more times, or has stood for so many, as a stuck one does too.
_TELLING_RISES, _TELLING_REPEATS = 3, 8

COUNTER = record(
    total=real(first=np.nan),  # The last reading that was not in doubt, and its time. NaN for none.
    time=real(first=np.nan),
    step=np.float64,
    rate=np.float64,  # It joins the `peak` only if the next reading bears it out.
    peak=np.float64,
    height=real(first=np.nan),  # The total before the last fall, until it is surely regained, or NaN.
    has_fallen=flag(),  # And has not risen since.
    doubted=real(first=np.nan),  # The last reading, if it is in doubt. Otherwise NaN.
    support=np.float64,  # What the readings since a doubt or a fall add up to. One is enough.
    is_mistimed=flag(),  # The clock has gone back since `time`.
)


@inlined
def _is_doubted(counter: Record, total: float, is_far: bool) -> bool:
    if total >= counter.doubted:
        counter.support += 1 / (_TELLING_RISES if total > counter.doubted else _TELLING_REPEATS)
        return bool(counter.support < 1)
    if is_far:
        counter.support = 0.0
    return is_far


@inlined
def _take(counter: Record, total: float, time: float, step: float, has_clock: bool) -> float:
    rise, peak = total - counter.total, max(counter.peak, counter.rate)
    has_leapt = is_leap(counter.time, step, counter.step, has_clock)
    is_timed, rate = step > 0 and not has_leapt and not counter.is_mistimed, rise / step
    # A total that regains its height at a bound was more likely misread than reset.
    is_bound = rate > peak and total - counter.height < counter.height - counter.total
    is_back = total >= counter.height and (counter.has_fallen != 0 or is_bound)
    is_sure = is_timed and rise >= 0 and not is_back and rate < MAX_VALUE
    if is_sure and _is_doubted(counter, total, 0 < _FAR * peak < rate):
        counter.doubted = total
        return np.nan
    if rise < 0:
        is_unsettled = counter.has_fallen != 0 or counter.total >= counter.height
        counter.height = counter.height if is_unsettled else counter.total
        counter.has_fallen, counter.support = total < counter.height, 0.0
    elif rise == 0 and counter.has_fallen:
        counter.support += 1 / _TELLING_REPEATS
        counter.has_fallen = counter.peak > 0 and counter.support < 1
        is_sure = is_sure and not counter.has_fallen
    else:
        counter.height = np.nan if total >= counter.height and not is_back else counter.height
        counter.has_fallen = False
    if is_sure:
        counter.peak = peak * (1 - (rate > 0) / _HORIZON)
    counter.rate = rate if is_sure else 0.0
    counter.step = 0.0 if has_leapt else step if step > 0 else counter.step
    counter.total, counter.time, counter.doubted, counter.is_mistimed = total, time, np.nan, False
    return rate if is_sure else np.nan


def _follow(
    counters: Records, totals: Floats, stamps: Floats, times: Floats, period: float, has_clock: bool
) -> None:
    """Replace totals with rates. `stamps` are as given and `times` as followed. A `period` goes round."""
    for row in range(len(totals)):
        for column in range(len(counters)):
            counter, total, time = counters[column], totals[row, column], times[row]
            step = (time - counter.time) % period if period else time - counter.time
            totals[row, column] = np.nan
            if stamps[row] < time:  # A reading that was merely late would be no higher.
                counter.is_mistimed |= total > counter.total
            elif total == total and time == time and step != 0:  # A repeated stamp's rise goes to the next.
                totals[row, column] = _take(counter, total, time, step, has_clock)


follow = compiled(_follow, allocates=False)
