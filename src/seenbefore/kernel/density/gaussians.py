"""Eight conjugate Gaussian posteriors, one in each lane.

Each channel is regressed on its own lags (see `autoregression`). What that leaves, divided by its
standard error, is the innovation. Its scatter is kept twice: for each channel alone, which gives a
product of Student-t densities, and as a factor, which gives a multivariate one.
"""

import math

import numpy as np

from seenbefore._utils.compiler import inlined, outlined, unrolled
from seenbefore._utils.limits import MAX_VALUE
from seenbefore.kernel.channels import breadth, is_wild
from seenbefore.kernel.density import autoregression
from seenbefore.kernel.density.autoregression import Pace
from seenbefore.kernel.simd import factor
from seenbefore.kernel.simd.elementary import (
    Product,
    clip_lanes,
    empty_product,
    log,
    log_product,
    over,
    squared_gamma_ratio,
    times,
)
from seenbefore.kernel.simd.fields import DEGREES, POSITIVE, SOME_ROWS, VALUE, Field, flag, setting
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
from seenbefore.kernel.simd.memory import LANES, Record, Records, array_of, record, view
from seenbefore.kernel.simd.spans import part

# Forms of the covariance. AUTO is full in the lanes where the correlations exceed chance.
DIAGONAL, FULL, AUTO = 0, 1, 2
# The fewest degrees of freedom, and so the heaviest tails, that leave the prior a variance.
PRIOR_DEGREES = 3.0
# The orders that "auto" takes. Eight lags reach a week of daily rows, and the day before it.
SHORT_ORDER, LONG_ORDER = 3, 8
# Scatter that a lag must explain, in units of what a useless one does on average.
LAG_BAR = 5.0
# An autoregression fed its own predictions may explode, so they stay within this many of the stream's
# standard deviations from its mean.
_STAND_IN_REACH = 100.0

NOISE = record(
    mean=Field(LANES, VALUE, "posteriors.means"),
    scatter=Field(LANES, POSITIVE, first=1),
    pivot=Field(LANES, POSITIVE, first=1),
    residual=LANES,
    gain=LANES,
    location=LANES,  # The prediction for the current row.
    inflation=LANES,  # One plus its leverage: how much the estimates add to the noise's variance.
)
GAUSSIANS = record(
    count=Field(LANES, SOME_ROWS, "posteriors.count", first=1),  # Rows behind the means and lags' slopes.
    degrees=Field(LANES, DEGREES, "posteriors.degrees", first=PRIOR_DEGREES),  # Rows behind the scatter.
    # Most rows teach a bank nothing, so `score` keeps these from row to row.
    correlated=LANES,
    log_normaliser=LANES,  # Of one channel's density.
    volume=LANES,  # A `Product` of the channels' scatters, and its logarithm with their normalisers.
    volume_power=LANES,
    log_volume=LANES,
    joint_log_volume=LANES,  # The same with the correlations.
    is_settled=flag(),  # No posterior has changed since the last score.
    is_measured=flag(),  # The predictions and the volumes serve for any row that has every channel.
    noise=array_of("noises", NOISE, "channels"),
    noise_slopes=factor.SLOPES,
    lags=array_of("lags", autoregression.LAG),
    lag_slopes=factor.SLOPES,
    order=setting(np.int64),
    form=setting(np.int64),
    known=setting(np.int64),  # The covariance is given, and is not learned.
)


@inlined
def _regression(gaussians: Record, channel: int, order: int) -> tuple[Records, Records]:
    lags, slopes, pairs = view(gaussians.lags), view(gaussians.lag_slopes), factor.row_start(order + 1)
    return part(lags, channel * order, order), part(slopes, channel * pairs, pairs)


@inlined
def regression(gaussians: Record, channel: int) -> tuple[Records, Records]:
    """One channel's lags, and their slopes."""
    return _regression(gaussians, channel, gaussians.order)


@outlined
def predict(gaussians: Record) -> None:
    """Set each channel's location and inflation for the next row."""
    noise = view(gaussians.noise)
    inflation, bar = 1.0 + 1.0 / lanes(gaussians.count), LAG_BAR / lanes(gaussians.degrees)
    for index in range(len(noise)):
        term = noise[index]
        lags, slopes = regression(gaussians, index)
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


@inlined
def _independent_score(gaussians: Record, channels: Records) -> Lanes:
    """A product of Student-t densities. Multiplying first leaves two logarithms for all channels."""
    volume = lanes(gaussians.volume), lanes(gaussians.volume_power)
    tails = log_product(over(_widths(view(gaussians.noise), channels, True), volume))
    return -0.5 * (lanes(gaussians.log_volume) + (lanes(gaussians.degrees) + 1.0) * tails)


@inlined
def _joint_log_volume(gaussians: Record, row: Record) -> Lanes:
    channels, noise, degrees = view(row.channels), view(gaussians.noise), lanes(gaussians.degrees)
    volume, gammas = empty_product(), empty_product()
    for index in range(len(noise)):
        if channels[index].present:
            volume = times(volume, math.pi * lanes(noise[index].pivot) * lanes(noise[index].inflation))
    for pair in range(row.width // 2):
        half = 0.5 * (degrees + row.width) - (1.0 + pair)
        gammas = times(gammas, half * half)
    odd = (row.width % 2) * (lanes(gaussians.log_normaliser) - math.log(math.pi))
    return log_product(over(volume, gammas)) + odd


@inlined
def _joint_score(gaussians: Record, row: Record) -> Lanes:
    """A multivariate Student-t density."""
    channels, noise, distance = view(row.channels), view(gaussians.noise), lanes(1.0)
    if not gaussians.is_measured:
        store(gaussians.joint_log_volume, _joint_log_volume(gaussians, row))
    _load_innovations(noise, channels)
    factor.substitute(noise, view(gaussians.noise_slopes))
    for index in range(len(noise)):
        if channels[index].present:
            residual = lanes(noise[index].residual)
            distance += residual * residual / lanes(noise[index].pivot)
    return -0.5 * (lanes(gaussians.joint_log_volume) + (lanes(gaussians.degrees) + row.width) * log(distance))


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


@inlined
def score(gaussians: Record, row: Record) -> Lanes:
    """ln of each lane's predictive density at the channels that are present."""
    if not gaussians.is_settled:
        store(gaussians.log_normaliser, log(math.pi * squared_gamma_ratio(lanes(gaussians.degrees))))
        store(gaussians.correlated, correlated(gaussians))
    is_whole = row.width == len(view(row.channels))
    gaussians.is_measured &= gaussians.is_settled & is_whole
    if not gaussians.is_measured:
        _measure(gaussians, row)
    result = lanes(0.0) if gaussians.form == FULL else _independent_score(gaussians, view(row.channels))
    if any_lane(lanes(gaussians.correlated) > 0.0):
        result = where(lanes(gaussians.correlated) > 0.0, _marginal_score(gaussians, row), result)
    gaussians.is_settled, gaussians.is_measured = True, is_whole and gaussians.order == 0
    return result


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
def _learn_levels(gaussians: Record, channels: Records, pace: Pace, order: int) -> None:
    noise = view(gaussians.noise)
    for index in range(len(channels)):
        if channels[index].present:
            distance = channels[index].value - lanes(noise[index].mean)
            store(noise[index].mean, lanes(noise[index].mean) + pace.share * distance)
            lags, slopes = _regression(gaussians, index, order)
            autoregression.learn(lags, slopes, distance, pace, channels[index].rounding)


@unrolled
def learn(gaussians: Record, row: Record, weight: Lanes, horizon: Lanes) -> None:
    """Condition on the row just scored, counted `weight` times. Rows beyond the horizon fade."""
    channels = view(row.channels)
    kept = at_most(horizon - weight, lanes(gaussians.count))
    share = weight / (kept + weight)
    pace = Pace(share, share * kept, kept / lanes(gaussians.count))
    store(gaussians.count, kept + weight)
    gaussians.is_settled = False
    # With a constant order, the compiler unrolls the loops and keeps the lags in registers.
    if gaussians.order == SHORT_ORDER:
        _learn_levels(gaussians, channels, pace, SHORT_ORDER)
    elif gaussians.order == LONG_ORDER:
        _learn_levels(gaussians, channels, pace, LONG_ORDER)
    else:
        _learn_levels(gaussians, channels, pace, gaussians.order)
    if not gaussians.known:
        _learn_noise(gaussians, row, weight, horizon)


@inlined
def _stand_in(term: Record, channel: Record) -> Lanes:
    mean, reach = lanes(term.mean), _STAND_IN_REACH * math.sqrt(breadth(channel))
    lowest, highest = at_least(mean - reach, -MAX_VALUE), at_most(mean + reach, MAX_VALUE)
    return clip_lanes(lanes(term.location), lowest, highest)


@inlined
def shift_lags(gaussians: Record, row: Record, trusted: bool) -> None:
    """Make the row just scored the latest lag. A missing or untrusted value gives way to its prediction."""
    channels, noise = view(row.channels), view(gaussians.noise)
    for index in range(len(channels)):
        usable = trusted and channels[index].present != 0 and not is_wild(channels[index])
        value = lanes(channels[index].value) if usable else _stand_in(noise[index], channels[index])
        autoregression.shift(regression(gaussians, index)[0], value)


@inlined
def take_seasonal_regressors(gaussians: Record, channels: Records) -> None:
    """Where the seasons help a channel, their seasonal regressor takes the place of its oldest lag."""
    lags = view(gaussians.lags)
    for index in range(len(channels)):
        if channels[index].seasonal_regressor == channels[index].seasonal_regressor:
            store(lags[(index + 1) * gaussians.order - 1].value, channels[index].seasonal_regressor)
