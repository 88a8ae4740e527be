"""Eight conjugate Gaussian posteriors, one in each lane.

Each channel is regressed on its own lags (see `autoregression`). What that leaves, divided by its
standard error, is the innovation. Its scatter is kept twice: for each channel alone, which gives a
product of Student-t densities, and as a factor, which gives a multivariate one.
"""

import math

import numpy as np

from seenbefore.base.compiling import inlined, outlined
from seenbefore.base.limits import MAX_VALUE
from seenbefore.kernel.channels import breadth, is_wild, typical_noise
from seenbefore.kernel.density import autoregression
from seenbefore.kernel.density.autoregression import Pace
from seenbefore.kernel.simd import factor
from seenbefore.kernel.simd.elementary import (
    Product,
    empty_product,
    log,
    log_product,
    over,
    squared_gamma_ratio,
    times,
)
from seenbefore.kernel.simd.lanes import (
    Lanes,
    any_lane,
    at_least,
    at_most,
    lanes,
    largest,
    sqrt,
    store,
    where,
)
from seenbefore.kernel.simd.memory import FLAG, LANES, Record, Records, array_of, record, view
from seenbefore.kernel.simd.spans import part

# Forms of the covariance. AUTO is full in the lanes where the correlations exceed chance.
DIAGONAL, FULL, AUTO = 0, 1, 2
# The orders that "auto" takes. Eight lags reach a week of daily rows, and the day before it.
SHORT_ORDER, LONG_ORDER = 3, 8
# Scatter that a lag must explain, in units of what a useless one does on average.
LAG_BAR = 5.0
# The prior holds each lag's slope at zero with the weight of this many rows.
_RIDGE_ROWS = 4.0
# An autoregression fed its own predictions may explode, so they stay within this many of the stream's
# standard deviations from its mean.
_STAND_IN_REACH = 100.0

NOISE = record(
    mean=LANES,
    scatter=LANES,
    pivot=LANES,
    residual=LANES,
    gain=LANES,
    location=LANES,  # The prediction for the current row.
    inflation=LANES,  # One plus its leverage: how much the estimates add to the noise's variance.
)
NOISES = array_of("noises", NOISE)
GAUSSIANS = record(
    count=LANES,  # Rows behind the means and lags' slopes.
    degrees=LANES,  # Rows behind the scatter: the Student-t's degrees of freedom.
    # Most rows teach a bank nothing, so `score` keeps these from row to row.
    correlated=LANES,
    log_normaliser=LANES,  # Of one channel's density.
    volume=LANES,  # A `Product` of the channels' scatters, and its logarithm with their normalisers.
    volume_power=LANES,
    log_volume=LANES,
    is_settled=FLAG,  # No posterior has changed since the last score.
    is_measured=FLAG,  # The predictions and the volume serve for any row that has every channel.
    noise=NOISES,
    noise_slopes=factor.SLOPES,
    lags=autoregression.LAGS,
    lag_slopes=factor.SLOPES,
    order=np.int64,
    form=np.int64,
    known=FLAG,  # The covariance is given, and is not learned.
)


@inlined
def _regression(gaussians: Record, channel: int) -> tuple[Records, Records]:
    """One channel's lags, and their slopes."""
    order, pairs = gaussians.order, factor.row_start(gaussians.order + 1)
    lags, slopes = view(gaussians.lags), view(gaussians.lag_slopes)
    return part(lags, channel * order, order), part(slopes, channel * pairs, pairs)


@outlined
def predict(gaussians: Record) -> None:
    """Set each channel's location and inflation for the next row."""
    noise = view(gaussians.noise)
    inflation, bar = 1.0 + 1.0 / lanes(gaussians.count), LAG_BAR / lanes(gaussians.degrees)
    for index in range(len(noise)):
        term = noise[index]
        lags, slopes = _regression(gaussians, index)
        shift, leverage = autoregression.predict(lags, slopes, bar * lanes(term.scatter))
        store(term.location, lanes(term.mean) + shift)
        store(term.inflation, inflation + leverage)


@inlined
def _load_innovations(noise: Records, channels: Records) -> None:
    for index in range(len(noise)):
        term = noise[index]
        error = channels[index].value - lanes(term.location)
        store(term.residual, error / sqrt(lanes(term.inflation)) if channels[index].present else lanes(0.0))


@inlined
def _widths(noise: Records, channels: Records, with_errors: bool) -> Product:
    """The product of the predictions' scatters, each with its squared error added or not."""
    product = empty_product()
    for index in range(len(noise)):
        if channels[index].present:
            term = noise[index]
            error = channels[index].value - lanes(term.location)
            width = lanes(term.scatter) * lanes(term.inflation)
            product = times(product, width + error * error if with_errors else width)
    return product


@inlined
def _measure(gaussians: Record, row: Record) -> None:
    """Work out all that does not depend on the row's values."""
    predict(gaussians)
    if gaussians.form != FULL:
        volume = _widths(view(gaussians.noise), view(row.channels), False)
        store(gaussians.volume, volume[0])
        store(gaussians.volume_power, volume[1])
        store(gaussians.log_volume, log_product(volume) + row.width * lanes(gaussians.log_normaliser))
    gaussians.is_measured = gaussians.order == 0 and row.width == len(view(row.channels))


@inlined
def _independent_score(gaussians: Record, channels: Records) -> Lanes:
    """A product of Student-t densities. Multiplying first leaves two logarithms for all channels."""
    volume = lanes(gaussians.volume), lanes(gaussians.volume_power)
    tails = log_product(over(_widths(view(gaussians.noise), channels, True), volume))
    return -0.5 * (lanes(gaussians.log_volume) + (lanes(gaussians.degrees) + 1.0) * tails)


@inlined
def _joint_score(gaussians: Record, row: Record) -> Lanes:
    """A multivariate Student-t density."""
    channels, noise, degrees = view(row.channels), view(gaussians.noise), lanes(gaussians.degrees)
    _load_innovations(noise, channels)
    factor.substitute(noise, view(gaussians.noise_slopes))
    distance, volume, gammas = lanes(1.0), empty_product(), empty_product()
    for index in range(len(noise)):
        if channels[index].present:
            residual, pivot = lanes(noise[index].residual), lanes(noise[index].pivot)
            distance += residual * residual / pivot
            volume = times(volume, math.pi * pivot * lanes(noise[index].inflation))
    for pair in range(row.width // 2):
        half = 0.5 * (degrees + row.width) - (1.0 + pair)
        gammas = times(gammas, half * half)
    odd = (row.width % 2) * (lanes(gaussians.log_normaliser) - math.log(math.pi))
    return -0.5 * (log_product(over(volume, gammas)) + odd + (degrees + row.width) * log(distance))


@outlined
def _copy_factor(source: Record, target: Record) -> None:
    for index in range(len(view(source.noise))):
        store(view(target.noise)[index].pivot, lanes(view(source.noise)[index].pivot))
    for index in range(len(view(source.noise_slopes))):
        store(view(target.noise_slopes)[index].value, lanes(view(source.noise_slopes)[index].value))


@outlined
def _marginal_score(gaussians: Record, row: Record) -> Lanes:
    channels = view(row.channels)
    if row.gaps:
        _copy_factor(gaussians, row.spare)
        for index in range(len(channels)):
            if not channels[index].present:
                factor.detach(view(gaussians.noise), view(gaussians.noise_slopes), index)
    result = _joint_score(gaussians, row)
    if row.gaps:
        _copy_factor(row.spare, gaussians)
    return result


@inlined
def correlated(gaussians: Record) -> Lanes:
    """One in the lanes that predict with correlations, and zero in the others."""
    if gaussians.form == AUTO:
        return where(factor.exceeds_chance(view(gaussians.noise), lanes(gaussians.degrees)), 1.0, 0.0)
    return lanes(gaussians.form == FULL)


@outlined
def score(gaussians: Record, row: Record) -> Lanes:
    """ln of each lane's predictive density at the channels that are present."""
    if not gaussians.is_settled:
        store(gaussians.log_normaliser, log(math.pi * squared_gamma_ratio(lanes(gaussians.degrees))))
        store(gaussians.correlated, correlated(gaussians))
    if not (gaussians.is_settled and gaussians.is_measured and row.width == len(view(row.channels))):
        _measure(gaussians, row)
    gaussians.is_settled = True
    if gaussians.form == FULL:
        return _marginal_score(gaussians, row)
    result, chosen = _independent_score(gaussians, view(row.channels)), lanes(gaussians.correlated) > 0.0
    return where(chosen, _marginal_score(gaussians, row), result) if any_lane(chosen) else result


@inlined
def _learn_correlations(gaussians: Record, channels: Records, weight: Lanes, keep: Lanes) -> None:
    """A lane that the row spoils keeps its channels' own scatters, and forgets their correlations."""
    noise, slopes = view(gaussians.noise), view(gaussians.noise_slopes)
    _load_innovations(noise, channels)
    for index in range(len(noise)):  # As with lags, a lane that learns nothing must not overflow.
        store(noise[index].residual, where(weight > 0.0, lanes(noise[index].residual), 0.0))
    spoiled = factor.absorb(noise, slopes, weight, keep)
    for index in range(len(noise)):
        term, channel = noise[index], channels[index]
        pivot = lanes(term.pivot) + weight * channel.rounding if channel.present else lanes(term.scatter)
        store(term.pivot, where(spoiled > 0.0, lanes(term.scatter), pivot))
    if largest(spoiled) > 0:
        factor.clear_slopes(slopes, spoiled > 0.0)


@inlined
def _learn_noise(gaussians: Record, row: Record, weight: Lanes, horizon: Lanes) -> None:
    channels, noise, degrees = view(row.channels), view(gaussians.noise), lanes(gaussians.degrees)
    keep = at_most((horizon - weight) / degrees, 1.0)
    store(gaussians.degrees, keep * degrees + weight)
    for index in range(len(noise)):
        term, channel = noise[index], channels[index]
        old = lanes(term.scatter)
        if channel.present:
            error = channel.value - lanes(term.location)
            new = keep * old + weight * (error * error / lanes(term.inflation) + channel.rounding)
        else:
            new = old * (keep + weight / degrees)
        store(term.scatter, new)
        if row.gaps:
            store(term.gain, sqrt(new) / sqrt(old))
    if gaussians.form == DIAGONAL:
        return
    if row.gaps:  # Such a row teaches the variances, and leaves the correlations as they were.
        factor.rescale(noise, view(gaussians.noise_slopes))
    else:
        _learn_correlations(gaussians, channels, weight, keep)


@inlined
def _learn_levels(gaussians: Record, channels: Records, pace: Pace) -> None:
    noise = view(gaussians.noise)
    for index in range(len(channels)):
        if channels[index].present:
            distance = channels[index].value - lanes(noise[index].mean)
            store(noise[index].mean, lanes(noise[index].mean) + pace.share * distance)
            lags, slopes = _regression(gaussians, index)
            autoregression.learn(lags, slopes, distance, pace, channels[index].rounding)


@outlined
def learn(gaussians: Record, row: Record, weight: Lanes, horizon: Lanes) -> None:
    """Condition on the row just scored, counted `weight` times. Rows beyond the horizon fade."""
    channels = view(row.channels)
    kept = at_most(horizon - weight, lanes(gaussians.count))
    share = weight / (kept + weight)
    pace = Pace(share, share * kept, kept / lanes(gaussians.count))
    store(gaussians.count, kept + weight)
    gaussians.is_settled = False
    _learn_levels(gaussians, channels, pace)
    if not gaussians.known:
        _learn_noise(gaussians, row, weight, horizon)


@inlined
def _stand_in(term: Record, channel: Record) -> Lanes:
    mean, reach = lanes(term.mean), _STAND_IN_REACH * math.sqrt(breadth(channel))
    lowest, highest = at_least(mean - reach, -MAX_VALUE), at_most(mean + reach, MAX_VALUE)
    return at_most(at_least(lanes(term.location), lowest), highest)


@inlined
def shift_lags(gaussians: Record, row: Record, trusted: bool) -> None:
    """Make the row just scored the latest lag. A missing or untrusted value gives way to its prediction."""
    channels, noise = view(row.channels), view(gaussians.noise)
    for index in range(len(channels)):
        usable = trusted and channels[index].present != 0 and not is_wild(channels[index])
        value = lanes(channels[index].value) if usable else _stand_in(noise[index], channels[index])
        autoregression.shift(_regression(gaussians, index)[0], value)


@inlined
def take_cues(gaussians: Record, channels: Records) -> None:
    """Where the seasons help a channel, their cue takes the place of its oldest lag."""
    lags = view(gaussians.lags)
    for index in range(len(channels)):
        if channels[index].cue == channels[index].cue:
            store(lags[(index + 1) * gaussians.order - 1].value, channels[index].cue)


@inlined
def restart_oldest_lag(gaussians: Record, index: int, variance: float) -> None:
    """It is about to mean something else, and starts as a twin of the latest lag that adds nothing."""
    oldest = gaussians.order - 1
    if oldest > 0:
        lags, slopes = _regression(gaussians, index)
        store(lags[oldest].mean, lanes(lags[0].mean))
        store(lags[oldest].pivot, _RIDGE_ROWS * variance)
        for lag in range(oldest):
            store(slopes[factor.row_start(oldest) + lag].value, 1.0 if lag == 0 else 0.0)
        store(slopes[factor.row_start(oldest + 1) + oldest].value, 0.0)


@inlined
def start_level(gaussians: Record, lane: int, index: int, mean: float, variance: float) -> None:
    """Give one channel of one lane a mean, and lags that explain nothing yet."""
    gaussians.is_settled = False
    view(gaussians.noise)[index].mean[lane] = mean
    lags, slopes = _regression(gaussians, index)
    for lag in range(len(lags)):
        lags[lag].mean[lane] = lags[lag].value[lane] = mean
        lags[lag].pivot[lane] = _RIDGE_ROWS * variance
    for slope in range(len(slopes)):
        slopes[slope].value[lane] = 0.0


@inlined
def start_noise(gaussians: Record, lane: int, index: int, variance: float) -> None:
    """Give one channel of one lane a variance, and no correlation with earlier channels."""
    noise = view(gaussians.noise)[index]
    noise.scatter[lane] = noise.pivot[lane] = variance * gaussians.degrees[lane]
    if gaussians.form != DIAGONAL:
        slopes = part(view(gaussians.noise_slopes), factor.row_start(index), index)
        for slope in range(index):
            slopes[slope].value[lane] = 0.0


@outlined
def start_channel(gaussians: Record, lane: int, index: int, channel: Record) -> None:
    noise = typical_noise(channel)
    start_level(
        gaussians, lane, index, channel.value if channel.value == channel.value else channel.latest, noise
    )
    if not gaussians.known:
        start_noise(gaussians, lane, index, noise)


@outlined
def start_lane(gaussians: Record, lane: int, row: Record, degrees: float) -> None:
    """Begin a posterior at the current row, with the stream's typical noise as its prior."""
    channels = view(row.channels)
    gaussians.count[lane] = 1.0
    if not gaussians.known:
        gaussians.degrees[lane] = degrees
    for index in range(len(channels)):
        start_channel(gaussians, lane, index, channels[index])


@outlined
def copy_lane(source: Record, source_lane: int, target: Record, lane: int) -> None:
    target.count[lane], target.degrees[lane] = source.count[source_lane], source.degrees[source_lane]
    target.is_settled = False
    old, new = view(source.noise), view(target.noise)
    for index in range(len(old)):
        new[index].mean[lane] = old[index].mean[source_lane]
        new[index].scatter[lane] = old[index].scatter[source_lane]
        new[index].pivot[lane] = old[index].pivot[source_lane]
    old_lags, new_lags = view(source.lags), view(target.lags)
    for index in range(len(old_lags)):
        new_lags[index].mean[lane] = old_lags[index].mean[source_lane]
        new_lags[index].value[lane] = old_lags[index].value[source_lane]
        new_lags[index].pivot[lane] = old_lags[index].pivot[source_lane]
    factor.copy_slopes(view(source.noise_slopes), source_lane, view(target.noise_slopes), lane)
    factor.copy_slopes(view(source.lag_slopes), source_lane, view(target.lag_slopes), lane)
