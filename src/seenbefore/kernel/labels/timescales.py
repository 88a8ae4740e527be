"""How many rows count as one observation when labelling, for each channel.

Independent rows count fully. Once any channel is smooth, rows repeat what their neighbours said, and a
regime is expected to wander: evidence is discounted, and no regime is narrower than a part of the
stream's spread. A channel that moves by rare jumps is discounted least, and one that drifts most.
"""

import math

import numpy as np

from seenbefore.base.compiling import inlined, outlined
from seenbefore.kernel.channels import SMOOTHNESS_HORIZON
from seenbefore.kernel.simd.memory import Record, record, view

# `between` is a third for independent rows, a little more when they switch often, and a half for a random
# walk. Smoothness rises from none to full over this range of it.
ROUGH, _SMOOTH = 0.375, 0.415
# Over the longer stride, switches between regimes raise it further, so only even motion counts.
_FAR_ROUGH, _EVEN_DRIFT = 0.41, 0.85
# A short stream cannot afford much discounting. It gets half after this many rows.
_SHORT_STREAM = 100.0
# The time scale of a smooth channel that moves evenly: what keeps AR(1) noise at 0.9 in one regime.
_EVEN_ROWS = 13.0
_LONGEST = 1000.0
_LONGEST_ROUGH = 100.0
# The prior's variance counts for this many observations, and for no fewer than this many rows.
_PRIOR_OBSERVATIONS, _PRIOR_ROWS = 3.0, 10.0
_KNOWN_OBSERVATIONS = 1e9
# Parts of the stream's variance: what smoothness adds to the prior's, and to the least that a regime has.
_SMOOTH_PRIOR, _SMOOTH_LEAST = 1.25, 0.25
_LEAST = 1e-4
# What a channel's parameters cost a regime of its own, in nats for each factor of e in the observations.
# Visits to one regime differ less where rows are independent, so there further channels cost less.
_PENALTY, _ROUGH_DISCOUNT = 0.8, 0.5

TIMESCALES = record(
    fixed=np.float64,  # The user's time scale, or zero.
    # Mean squares of the channels' surprises (see `channels.observe`), summed first and summed last.
    # Their ratio is the number of channels that say the same thing.
    together=np.float64,
    apart=np.float64,
)


@inlined
def is_outgrown(channel: Record) -> bool:
    """Whether the spread has grown too much to wait for the next tuning."""
    return bool(_LEAST * channel.spread > 2 * channel.least_variance)


@inlined
def learn_echo(timescales: Record, together: float, apart: float) -> None:
    timescales.together += (together - timescales.together) * (1 / SMOOTHNESS_HORIZON)
    timescales.apart += (apart - timescales.apart) * (1 / SMOOTHNESS_HORIZON)


@inlined
def _evenness(motion: Record) -> float:
    """One for a channel that moves by Gaussian steps, and near zero for one that moves by rare jumps."""
    if motion.squared_step == 0:
        return 1.0
    return float(min(1.0, math.pi / 2 * motion.step * motion.step / motion.squared_step))


@inlined
def _excess(motion: Record, luck: float) -> float:
    return float(motion.between - luck / math.sqrt(min(motion.judged + 1, SMOOTHNESS_HORIZON)))


@inlined
def _smoothness(channel: Record, luck: float) -> float:
    # Jumps between regimes mimic smoothness, and a channel that moves by them has little need of it.
    excess = _excess(channel.near, luck + 0.8 * (1 - _evenness(channel.near))) - ROUGH
    if _evenness(channel.far) > _EVEN_DRIFT and channel.far.judged > _SHORT_STREAM:
        excess = max(excess, _excess(channel.far, luck) - _FAR_ROUGH)
    return float(min(1.0, max(0.0, excess / (_SMOOTH - ROUGH))))


@outlined
def tune(timescales: Record, row: Record) -> None:
    channels = view(row.channels)
    luck = 0.4 * math.sqrt(math.log(len(channels)))  # One of many channels will look smooth by chance.
    smoothness, smooth_channels, least_even = 0.0, 0.0, 1.0
    for index in range(len(channels)):
        if channels[index].spread > 0:
            own = _smoothness(channels[index], luck)
            smoothness, smooth_channels = max(smoothness, own), smooth_channels + own
            least_even = min(least_even, _evenness(channels[index].near))
    row.penalty = _PENALTY - _ROUGH_DISCOUNT * (1 - smoothness) * (1 - 1 / len(channels))
    smoothness *= row.index / (row.index + _SHORT_STREAM)
    even_rows = smoothness * _EVEN_ROWS * math.sqrt(max(1.0, smooth_channels))
    echo = max(1.0, timescales.together / timescales.apart - 0.1) if timescales.apart > 0 else 1.0
    row.least_share = 1.0
    for index in range(len(channels)):
        channel = channels[index]
        even, spread = _evenness(channel.near), channel.spread
        drift = min(
            even_rows * (even * even / least_even) ** 3,
            _LONGEST_ROUGH + _smoothness(channel, luck) * _LONGEST,
        )
        channel.share = 1 / (timescales.fixed or min(echo + drift, _LONGEST))
        channel.least_variance = (_LEAST + smoothness * _SMOOTH_LEAST) * spread
        if channel.known_variance:
            channel.prior_count, channel.prior_variance = _KNOWN_OBSERVATIONS, channel.known_variance
        else:
            channel.prior_count = max(_PRIOR_OBSERVATIONS, _PRIOR_ROWS * channel.share)
            channel.prior_variance = channel.noise + smoothness * _SMOOTH_PRIOR * spread
        if spread > 0:
            channel.unit, row.least_share = 1 / spread, min(row.least_share, channel.share)
