"""What the stream as a whole says of each channel: the raw material of the density's priors."""

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.simd.elementary import clip_lanes
from seenbefore.kernel.simd.fields import BIT, COUNT, VALUE, VARIANCE, Field, scratch, setting
from seenbefore.kernel.simd.lanes import Lanes, Mask, absolute, at_least, at_most, is_number, sqrt, where
from seenbefore.kernel.simd.memory import SOA, Record, array_of, record

_HORIZON = 500.0
# A value this many standard deviations from the stream's centre is taken for an error code.
WILD = 100.0
# Smaller steps would underflow when squared, and count as none.
SMALLEST_STEP = 1e-130

CHANNEL = record(
    column=setting(np.int64),  # Where it stands in a row.
    given=scratch(SOA),  # The current row's. NaN when missing.
    value=scratch(SOA),  # The same, less the effect.
    effect=scratch(SOA),  # What the known inputs add to it.
    seasonal=scratch(SOA, first=np.nan),  # What the seasons expect of the value. NaN unless they help.
    seasonal_spread=scratch(SOA, first=np.nan),  # The size of its errors at this time, in usual ones.
    misfit=scratch(SOA, first=np.nan),  # The size of the current one.
    seasonal_regressor=scratch(np.float64, first=np.nan),  # `seasonal`, in the light of the row before.
    is_signed=Field(SOA, BIT, "channels.is_signed", is_whole=True),  # One if it has been negative.
    present=scratch(SOA),  # One if the value is there, and the channel had varied before it.
    seen=Field(SOA, COUNT, "channels.count", is_whole=True),
    repeats=Field(SOA, COUNT, "channels.repeats", is_whole=True),
    latest=Field(SOA, VALUE, "channels.latest"),  # The last two values that were not missing.
    earlier=Field(SOA, VALUE),
    cleaned=Field(SOA, VALUE),  # The earlier one, with a spike cut off.
    rounding=Field(SOA, VARIANCE, "channels.rounding"),  # That of its smallest step. Zero until it varies.
    centre=Field(SOA, VALUE, "channels.mean"),
    spread=Field(SOA, VARIANCE, "channels.variance"),  # The variance about the centre.
    noise=Field(SOA, VARIANCE, "channels.noise"),  # Half the typical squared step.
    distance=scratch(SOA),  # From the mean of the regime that is learning a row.
    known_variance=setting(np.float64),  # Zero unless the user gave it.
)
CHANNELS = array_of("channels", CHANNEL, "channels")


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
    return bool((channel.value - channel.centre) ** 2 > WILD**2 * breadth(channel))


@inlined
def are_wild(eight: Record) -> Mask:
    distance, breadths = (
        eight.value - eight.centre,
        at_least(at_least(eight.spread, eight.noise), 12 * eight.rounding),
    )
    return distance * distance > WILD**2 * breadths


@inlined
def median(before: Lanes, middle: Lanes, after: Lanes) -> Lanes:
    return clip_lanes(after, at_most(before, middle), at_least(before, middle))


@inlined
def _learn_scales(eight: Record, value: Lanes, rows: Lanes, chosen: Mask) -> None:
    rate, distance = 1.0 / at_most(rows, _HORIZON), value - eight.centre
    eight.centre = where(chosen, value - (1.0 - rate) * distance, eight.centre)
    eight.spread = where(chosen, (1.0 - rate) * (eight.spread + rate * distance * distance), eight.spread)
    # Steps between regimes are not noise.
    most = where(rows > 8.0, 9.0 * at_least(eight.noise, 0.01 * eight.spread), np.inf)
    square = at_most(0.5 * (value - eight.cleaned) * (value - eight.cleaned), most)
    eight.noise = where(chosen & (rows > 1.0), eight.noise + rate * (square - eight.noise), eight.noise)
    eight.cleaned = where(chosen, value, eight.cleaned)


@outlined
def observe(eight: Record, chosen: Mask) -> None:
    """Learn from the value before the current one, which both its neighbours can now vouch for."""
    before, middle, after = eight.earlier, eight.latest, eight.value
    eight.seen += where(chosen, 1.0, 0.0)
    step, rows = absolute(after - middle), eight.seen - 2.0
    has_moved = chosen & (step > SMALLEST_STEP) & (eight.seen > 1.0)
    eight.repeats = where(has_moved, 0.0, eight.repeats + where(chosen, 1.0, 0.0))
    least = at_most(step * step * (1 / 12), where(eight.rounding > 0.0, eight.rounding, np.inf))
    eight.rounding = where(has_moved, least, eight.rounding)
    eight.centre = where(chosen & (rows < 1.0), after, eight.centre)
    likely, reach = median(before, middle, after), 4.0 * sqrt(eight.spread)
    value, far = clip_lanes(middle, likely - reach, likely + reach), where(reach > 0.0, 5.0 * reach, np.inf)
    value = clip_lanes(value, eight.centre - far, eight.centre + far)
    # A stuck sensor must not wear the scales away.
    _learn_scales(eight, value, rows, chosen & (rows > 0.0) & (eight.repeats < _HORIZON + 1))


@inlined
def pass_over(eight: Record, chosen: Mask) -> None:
    eight.cleaned = where(chosen, eight.latest, eight.cleaned)


@inlined
def remember(eight: Record) -> None:
    """Move on from the current value."""
    has_value = is_number(eight.value)
    eight.earlier = where(has_value, eight.latest, eight.earlier)
    eight.latest = where(has_value, eight.value, eight.latest)
