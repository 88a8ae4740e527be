"""What the labelling filter knows of eight regimes: each channel's level and variance, with no lags.

The moments hold rows alone. `prepare` applies the prior and the time scale to them, so what is learned
of those later reaches regimes found earlier.
"""

from seenbefore.base.compiling import inlined, outlined
from seenbefore.kernel.labels import correlations
from seenbefore.kernel.labels.correlations import CORRELATIONS
from seenbefore.kernel.simd.beam import only
from seenbefore.kernel.simd.elementary import empty_product, log, log_product, times
from seenbefore.kernel.simd.lanes import Lanes, at_least, at_most, lanes, sqrt, store, where
from seenbefore.kernel.simd.memory import FLAG, LANES, Record, array_of, record, view

# Tails are heavy, and errors are learned up to this many standard deviations: noise founds no regime.
_DEGREES = 8.0
_CLIP = 3.0
_HORIZON = 1e4
# Two regimes differ if this many observations of each would repay their parameters.
_MOST_OBSERVATIONS = 70.0
_FARTHEST = 1e30
# Recent errors add up with this discount, which shows a shift too small for one row to show.
_DRIFT_KEEP = 0.8

MOMENTS = record(
    count=LANES,
    mean=LANES,
    variance=LANES,
    location=LANES,  # The prediction, and one over its standard deviation.
    sharpness=LANES,
    drift=LANES,
)
LEVELS = record(
    observations=LANES,  # Rows, over the longest time scale.
    baseline=LANES,  # The part of the fit that does not depend on the row.
    distance=LANES,  # The current row's squared distance, in standard deviations.
    drift=LANES,  # The same for the recent rows together.
    usual_distance=LANES,  # Its running mean.
    correlations=CORRELATIONS,
    moments=array_of("moments", MOMENTS),
    is_prepared=FLAG,
)


@inlined
def takes_part(channel: Record) -> bool:
    return bool(channel.least_variance > 0 and channel.value == channel.value)


@inlined
def _regularised(observations: Lanes, variance: Lanes, channel: Record) -> Lanes:
    """A variance drawn towards the prior's, and no less than the least."""
    scatter = channel.prior_count * channel.prior_variance + observations * variance
    # A run of one rounded value is no narrower than the rounding.
    rounding = min(2 * channel.rounding, channel.spread)
    return at_least(scatter / (channel.prior_count + observations), rounding) + channel.least_variance


@inlined
def _prepare(levels: Record, row: Record) -> None:
    """Predict a fraction `share` of an observation, so that a newborn pays in full for its unknown mean."""
    moments, channels = view(levels.moments), view(row.channels)
    cost, wides, variances, share = lanes(0.0), empty_product(), empty_product(), 1.0
    for index in range(len(moments)):
        term, channel = moments[index], channels[index]
        if not takes_part(channel):
            continue
        if channel.share != share:  # Neighbours with one time scale share a logarithm.
            cost += (share - 1) * log_product(variances)
            variances, share = empty_product(), channel.share
        observations = lanes(term.count) * share
        variance = _regularised(observations, lanes(term.variance), channel)
        shrink = variance / (variance + observations * channel.spread)
        wide = variance + shrink * (share * channel.spread)
        store(term.location, lanes(term.mean) + shrink * (channel.centre - lanes(term.mean)))
        store(term.sharpness, 1.0 / sqrt(wide))
        wides = times(wides, wide * channel.unit)
        if share != 1:
            variances = times(variances, variance * channel.unit)
    if share != 1:
        cost += (share - 1) * log_product(variances)
    store(levels.baseline, -0.5 * (cost + log_product(wides)))
    correlations.prepare(levels.correlations, row.least_share)


@outlined
def score(levels: Record, row: Record, weight: Lanes) -> Lanes:
    """Each lane's tempered Student-t fit to the row, up to a constant."""
    if row.gaps or not levels.is_prepared:
        _prepare(levels, row)
        levels.is_prepared = not row.gaps
    moments, channels, errors = view(levels.moments), view(row.channels), view(levels.correlations.terms)
    cost, distance, drift, tails, share = lanes(0.0), lanes(0.0), lanes(0.0), empty_product(), 0.0
    keep = _DRIFT_KEEP * weight
    for index in range(len(moments)):
        term, channel = moments[index], channels[index]
        error = lanes(0.0)
        if takes_part(channel):
            if channel.share != share:
                if share:
                    cost += share * log_product(tails)
                tails, share = empty_product(), channel.share
            error = (channel.value - lanes(term.location)) * lanes(term.sharpness)
            square = at_most(error * error, _FARTHEST)
            tails = times(tails, 1.0 + square * (1 / _DEGREES))
            distance += square
            error = at_most(at_least(error, -_CLIP), _CLIP)
            recent = keep * lanes(term.drift) + error
            store(term.drift, recent)
            drift += recent * recent
        if len(errors):
            store(errors[index].error, error)
    store(levels.distance, distance)
    usual = lanes(levels.usual_distance)
    store(levels.usual_distance, usual + 0.1 * (at_most(distance, 4.0 * row.width) - usual))
    store(levels.drift, drift * (1 - _DRIFT_KEEP**2))
    fit = lanes(levels.baseline) - 0.5 * (_DEGREES + 1) * (cost + share * log_product(tails))
    if levels.correlations.matter and not row.gaps:
        fit += row.least_share * correlations.score(levels.correlations)
    return fit


@outlined
def learn(levels: Record, row: Record, weight: Lanes) -> None:
    """Learn the row just scored, counted `weight` times. A far value counts as a nearer one."""
    moments, channels = view(levels.moments), view(row.channels)
    for index in range(len(moments)):
        term, channel = moments[index], channels[index]
        if channel.value != channel.value or channel.seen < 3:
            continue
        count = at_most(lanes(term.count) + weight, _HORIZON)
        store(term.count, count)
        if channel.least_variance == 0:  # Constant so far.
            store(term.mean, channel.centre)
            continue
        reach, share = _CLIP / lanes(term.sharpness), weight / (count + 1e-300)
        distance = at_most(at_least(channel.value - lanes(term.mean), 0.0 - reach), reach)
        store(term.mean, lanes(term.mean) + share * distance)
        store(term.variance, (1.0 - share) * (lanes(term.variance) + share * distance * distance))
    store(levels.observations, lanes(levels.observations) + weight * row.least_share)
    if len(view(levels.correlations.terms)) and not row.gaps:
        correlations.learn(levels.correlations, weight, _HORIZON)
    levels.is_prepared = False


@inlined
def clear(levels: Record, lane: int, row: Record) -> None:
    moments, channels, chosen = view(levels.moments), view(row.channels), only(lane)
    for index in range(len(moments)):
        term = moments[index]
        store(term.count, where(chosen, 0.0, lanes(term.count)))
        store(term.variance, where(chosen, 0.0, lanes(term.variance)))
        store(term.mean, where(chosen, channels[index].latest, lanes(term.mean)))
    store(levels.observations, where(chosen, 0.0, lanes(levels.observations)))
    if len(view(levels.correlations.terms)):
        correlations.clear(levels.correlations, lane)
    levels.is_prepared = False


@outlined
def pool(source: Record, source_lane: int, target: Record, lane: int) -> None:
    """Add one lane's rows to another's."""
    extra, moments = view(source.moments), view(target.moments)
    for index in range(len(moments)):
        added, term = extra[index], moments[index]
        count = term.count[lane] + added.count[source_lane]
        if count > 0:
            share, gap = added.count[source_lane] / count, added.mean[source_lane] - term.mean[lane]
            variance = (1 - share) * (term.variance[lane] + share * gap * gap)
            term.variance[lane] = variance + share * added.variance[source_lane]
            term.mean[lane] = added.mean[source_lane] - (1 - share) * gap
            term.count[lane] = count
    target.observations[lane] += source.observations[source_lane]
    correlations.keep_better(source.correlations, source_lane, target.correlations, lane)
    target.is_prepared = False


@inlined
def _capped(observations: Lanes) -> Lanes:
    return observations * _MOST_OBSERVATIONS / (observations + _MOST_OBSERVATIONS)


@outlined
def differences(one: Record, lane: int, others: Record, row: Record) -> Lanes:
    """Roughly the log Bayes factor for one lane differing from each of eight others.

    Counts are capped, which sets how alike two visits must be however long they were.
    """
    own, moments, channels = view(one.moments), view(others.moments), view(row.channels)
    evidence = lanes(0.0)
    for index in range(len(moments)):
        channel = channels[index]
        if channel.least_variance == 0:
            continue
        count = lanes(own[index].count[lane] * channel.share)
        counts = lanes(moments[index].count) * channel.share
        variance = _regularised(count, lanes(own[index].variance[lane]), channel)
        variances = _regularised(counts, lanes(moments[index].variance), channel)
        count, counts = _capped(count), _capped(counts)
        mix, gap = count / (count + counts + 1e-300), own[index].mean[lane] - lanes(moments[index].mean)
        both = mix * variance + (1.0 - mix) * (variances + mix * gap * gap)
        evidence += 0.5 * (count * log(both / variance) + counts * log(both / variances))
        evidence -= row.penalty * log(1.0 + mix * counts)
    pairs = len(view(one.correlations.slopes))
    if pairs:
        count = _capped(lanes(one.correlations.rows[lane] * row.least_share))
        counts = _capped(lanes(others.correlations.rows) * row.least_share)
        joint = count * counts / (count + counts)
        gain = 0.5 * joint * correlations.squared_gaps(one.correlations, lane, others.correlations)
        evidence += at_least(gain - pairs * row.penalty * log(1.0 + joint), 0.0)
    return evidence
