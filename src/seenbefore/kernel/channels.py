"""What the stream as a whole says of each channel: the raw material of the density's priors."""

import math

import numpy as np

from seenbefore.base.compiling import inlined
from seenbefore.kernel.simd.memory import FLAG, Record, array_of, record

_HORIZON = 500.0
# A value this many standard deviations from the stream's centre is taken for an error code.
_WILD = 100.0
# Smaller steps would underflow when squared, and count as none.
_SMALLEST_STEP = 1e-130

CHANNEL = record(
    column=np.int64,  # Where it stands in a row.
    value=np.float64,  # The current row's, less the effect. NaN when missing.
    effect=np.float64,  # What the known inputs add to it.
    seasonal=np.float64,  # What the seasons expect of the value. NaN unless they help.
    cue=np.float64,  # The same, in the light of the row before.
    is_signed=FLAG,  # It has been negative.
    present=FLAG,  # The value is there, and the channel had varied before it.
    seen=np.int64,
    repeats=np.int64,
    latest=np.float64,  # The last two values that were not missing.
    earlier=np.float64,
    cleaned=np.float64,  # The earlier one, with a spike cut off.
    rounding=np.float64,  # The variance of rounding to the smallest step seen. Zero until it varies.
    centre=np.float64,
    spread=np.float64,  # The variance about the centre.
    noise=np.float64,  # Half the typical squared step.
    distance=np.float64,  # From the mean of the regime that is learning a row.
    known_variance=np.float64,  # Zero unless the user gave it.
)
CHANNELS = array_of("channels", CHANNEL)


@inlined
def clip(value: float, centre: float, reach: float) -> float:
    return min(max(value, centre - reach), centre + reach)


@inlined
def breadth(channel: Record) -> float:
    """The variance of the whole stream, or the best stand-in while too little has been seen."""
    return float(max(channel.spread, channel.noise, 12 * channel.rounding))


@inlined
def typical_noise(channel: Record) -> float:
    """At first, half the smallest squared step. Any variance serves until a channel varies and is scored."""
    return float(max(channel.noise, channel.rounding * (6 if channel.seen < 10 else 1)) or 1.0)


@inlined
def is_wild(channel: Record) -> bool:
    return bool((channel.value - channel.centre) ** 2 > _WILD**2 * breadth(channel))


@inlined
def median(before: float, middle: float, after: float) -> float:
    return max(min(before, middle), min(max(before, middle), after))


@inlined
def _learn_scales(channel: Record, value: float, rows: int) -> None:
    rate, distance = 1 / min(rows, _HORIZON), value - channel.centre
    channel.centre = value - (1 - rate) * distance
    channel.spread = (1 - rate) * (channel.spread + rate * distance * distance)
    if rows > 1:
        step = abs(value - channel.cleaned)
        square = 0.5 * step * step
        if rows > 8:  # Steps between regimes are not noise.
            square = min(square, 9 * max(channel.noise, 0.01 * channel.spread))
        channel.noise += rate * (square - channel.noise)
    channel.cleaned = value


@inlined
def observe(channel: Record) -> None:
    """Learn from the value before the current one, which both its neighbours can now vouch for."""
    before, middle, after = channel.earlier, channel.latest, channel.value
    channel.seen += 1
    step = abs(after - middle)
    if step > _SMALLEST_STEP and channel.seen > 1:
        channel.repeats = 0
        if channel.rounding == 0 or step * step < 12 * channel.rounding:
            channel.rounding = step * step / 12
    else:
        channel.repeats += 1
    rows = channel.seen - 2
    if rows < 1:
        channel.centre = after
    if rows < 1 or channel.repeats > _HORIZON:  # A stuck sensor must not wear the scales away.
        return
    likely, reach = median(before, middle, after), 4 * math.sqrt(channel.spread)
    value = clip(middle, likely, reach)
    _learn_scales(channel, clip(value, channel.centre, 5 * reach) if reach > 0 else value, rows)


@inlined
def remember(channel: Record) -> None:
    """Move on from the current value."""
    channel.earlier, channel.latest = channel.latest, channel.value
