"""Known inputs: each channel is regressed on them, and the filters see only what that leaves.

Slopes are learned from departures from recent means, so a change of regime is not put down to an input.
Channels lie in lanes, and the regressors' scatter is a factor (see `factor`) with one more row of slopes
for the channel itself.
"""

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import inlined, outlined
from seenbefore._utils.limits import MAX_VALUE
from seenbefore.kernel.channels import typical_noise
from seenbefore.kernel.simd import factor
from seenbefore.kernel.simd.elementary import within
from seenbefore.kernel.simd.fields import (
    COUNT,
    FINITE,
    HIGHEST,
    LOWEST,
    POSITIVE,
    VALUE,
    Field,
    flag,
    real,
    scratch,
    setting,
)
from seenbefore.kernel.simd.lanes import WIDTH, Lanes, at_least, at_most, is_number, lanes, sqrt, store, where
from seenbefore.kernel.simd.memory import LANES, Record, Records, array_of, record, view
from seenbefore.kernel.simd.spans import vector_at

# Each input is a regressor as it is, and smoothed over each longer span of rows, for a response that lags.
SPANS = (1.0, 3.0, 9.0, 27.0, 81.0)
# The recent means span at most this many rows. Their rate rises while over 63% of errors repeat a sign.
_RECENT_ROWS, _SPEED_UP, _SLOW_DOWN = 96.0, 1.04, 1 / 1.07
_SLOWEST = 1.5 * _RECENT_ROWS
# Scatter that a regressor must explain, in units of the noise. A false one would make false regimes.
_BAR = 20.0
# An error past this many deviations is taken for a change of level. The reach grows with the row's leverage,
# since the first moves of an input say more than all that went before.
_REACH, _REACH_GROWTH = 4.0, 100.0
_MOST_PROOF = 400.0  # The scatter that one row can add, in units of the noise, however wild its inputs.
# A share of each row's scatter that belongs to one regressor alone, so that twins can be told apart.
_RIDGE = 1e-10
_WILD = 100.0  # A lone input this many of its ranges outside them is taken for an error code.
_LARGEST = 1e140  # A row with a larger error teaches nothing, since products would overflow.
_LEAST_PIVOT = 1e-280

REGRESSOR = record(
    column=setting(np.int64),
    rate=setting(np.float64),
    value=scratch(np.float64),  # At the current row.
    latest=real(VALUE, first=np.nan),  # At the row before. NaN until the input has had a value.
    # Of the input itself: its range so far, and whether this row and the last lay far outside it.
    lowest=real(LOWEST, "inputs.lowest", first=np.inf),
    highest=real(HIGHEST, "inputs.highest", first=-np.inf),
    is_far=scratch(np.int64),
    was_far=flag(),
)
TERM = record(
    mean=Field(LANES, VALUE),  # Of the recent rows.
    reference=Field(LANES, VALUE, "inputs.references"),  # The long-run mean, about which the line turns.
    coefficient=Field(LANES, FINITE, "inputs.coefficients"),
    pivot=Field(LANES, POSITIVE, "inputs.pivots", first=_LEAST_PIVOT),
    residual=LANES,
    gain=LANES,
)
RESPONSE = record(
    count=Field(LANES, COUNT, "inputs.count"),
    age=Field(LANES, COUNT, restart=0),  # The rows since the level last changed.
    mean=Field(LANES, FINITE),  # Of the recent ones.
    offset=Field(LANES, FINITE, "inputs.offsets"),  # The effect of inputs that stand at their references.
    value=scratch(LANES, first=np.nan),  # The current row's, or NaN.
    noise=LANES,
    error=Field(LANES, FINITE),  # The last row's.
    speed=Field(LANES, COUNT),  # The rate of the recent means, in units of the slowest.
    mean_speed=Field(LANES, COUNT, "inputs.haste"),  # Its mean so far.
    terms=array_of("terms", TERM, "regressors"),
    slopes=array_of("input_slopes", record(value=Field(LANES, FINITE, "inputs.slopes")), "regressor pairs"),
)
INPUTS = record(
    regressors=array_of("regressors", REGRESSOR, "regressors"),  # The inputs themselves come first.
    responses=array_of("responses", RESPONSE, "channels"),
    count=setting(np.int64),
)


@outlined
def _set_effects(inputs: Record, channels: Records) -> None:
    regressors, responses = view(inputs.regressors), view(inputs.responses)
    for index in range(len(channels)):
        response, lane = responses[index // WIDTH], index % WIDTH
        terms, effect = view(response.terms), response.offset[lane]
        for at in range(len(terms)):
            if terms[at].coefficient[lane]:
                effect += terms[at].coefficient[lane] * (regressors[at].value - terms[at].reference[lane])
        channels[index].effect = effect


@inlined
def unexplained(value: Lanes, effect: Lanes) -> Lanes:
    """Kept within the limit that the filters rely on."""
    return where(is_number(value), within(value - effect, MAX_VALUE), value)


@outlined
def explain(inputs: Record, channels: Records, rows: Floats, position: int) -> None:
    """Set each channel's `effect` for a row, and move nothing on. A missing input keeps its last value."""
    regressors = view(inputs.regressors)
    for index in range(inputs.count):
        source = regressors[index]
        given, reach = rows[position, source.column], _WILD * (source.highest - source.lowest)
        source.is_far = reach > 0 and max(source.lowest - given, given - source.highest) > reach
        is_missing = given != given or (source.is_far and not source.was_far)
        source.value = source.latest if is_missing else given
    for index in range(inputs.count, len(regressors)):
        regressor = regressors[index]
        given, latest = regressors[index % inputs.count].value, regressor.latest
        regressor.value = given - (1 - regressor.rate) * (given - latest) if latest == latest else given
    _set_effects(inputs, channels)


@inlined
def _load_distances(terms: Records, regressors: Records) -> None:
    for at in range(len(terms)):
        value = regressors[at].value
        store(terms[at].residual, value - lanes(terms[at].mean) if value == value else lanes(0.0))


@inlined
def _predict(response: Record, regressors: Records) -> tuple[Lanes, Lanes]:
    """The value's distance from its recent mean by least squares, and the row's leverage."""
    terms, slopes = view(response.terms), view(response.slopes)
    _load_distances(terms, regressors)
    factor.substitute(terms, slopes)
    distance, leverage, size = lanes(0.0), lanes(0.0), lanes(0.0)
    for at in range(len(terms)):
        residual = lanes(terms[at].residual)
        distance += lanes(slopes[factor.row_start(len(terms)) + at].value) * residual
        leverage += at_most(residual * residual / lanes(terms[at].pivot), factor.FARTHEST)
        size += residual * residual
    return where(size < _LARGEST**2, distance, np.inf), leverage


@inlined
def _absorb(response: Record, regressors: Records, distance: Lanes, weight: Lanes) -> None:
    terms, slopes = view(response.terms), view(response.slopes)
    _load_distances(terms, regressors)
    for at in range(len(terms)):
        residual = where(weight > 0.0, lanes(terms[at].residual), 0.0)
        store(terms[at].residual, residual)
        store(terms[at].pivot, lanes(terms[at].pivot) + _RIDGE * weight * residual * residual)
    factor.absorb(terms, slopes, weight, lanes(1.0))
    factor.absorb_row(terms, slopes, len(terms), where(weight > 0.0, distance, 0.0))


@inlined
def _solve(response: Record, regressors: Records) -> None:
    """Turn the slopes that exceed chance into a coefficient for each regressor."""
    terms, slopes = view(response.terms), view(response.slopes)
    for at in range(len(terms) - 1, -1, -1):
        slope = lanes(slopes[factor.row_start(len(terms)) + at].value)
        coefficient = where(slope * lanes(terms[at].pivot) * slope > _BAR * lanes(response.noise), slope, 0.0)
        # A response that is slower than the level's own wandering cannot be told from it.
        coefficient = where(lanes(response.mean_speed) < _SLOWEST * regressors[at].rate, coefficient, 0.0)
        for later in range(at + 1, len(terms)):
            coefficient -= lanes(slopes[factor.row_start(later) + at].value) * lanes(terms[later].coefficient)
        store(terms[at].coefficient, within(coefficient, _LARGEST))


@inlined
def _move_references(response: Record, regressors: Records, weight: Lanes) -> None:
    """This leaves every effect as it was."""
    terms = view(response.terms)
    store(response.count, lanes(response.count) + weight)
    for at in range(len(terms)):
        if regressors[at].value == regressors[at].value:
            term = terms[at]
            move = (
                weight / at_least(lanes(response.count), 1.0) * (regressors[at].value - lanes(term.reference))
            )
            store(term.reference, lanes(term.reference) + move)
            store(response.offset, lanes(response.offset) + lanes(term.coefficient) * move)


@inlined
def _adapt_speed(response: Record, error: Lanes) -> None:
    """Errors run on when the level wanders, which could pass for the effect of an input that does."""
    runs_on = where(error * lanes(response.error) > 0.0, _SPEED_UP, _SLOW_DOWN)
    speed = lanes(response.speed) * where(error * error > 0.0, runs_on, 1.0)
    store(response.speed, at_most(at_least(speed, 1.0), _RECENT_ROWS))
    usual = lanes(response.mean_speed)
    rate = where(error * error > 0.0, 1 / (lanes(response.count) + 1.0), 0.0)
    store(response.mean_speed, usual + rate * (lanes(response.speed) - usual))
    store(response.error, where(error * error > 0.0, error, lanes(response.error)))


@inlined
def _follow(response: Record, regressors: Records, learning: bool) -> None:
    terms, value, mean = view(response.terms), lanes(response.value), lanes(response.mean)
    is_there, age, noise = is_number(value), lanes(response.age), lanes(response.noise)
    predicted, leverage = _predict(response, regressors)
    error = where(is_there, where(age > 0.0, within(value - mean - predicted, _LARGEST), 0.0), 0.0)
    reach = _REACH * sqrt(noise) * (1.0 + _REACH_GROWTH * leverage)
    credit = at_most(reach * reach / (error * error), 1.0)
    if learning:
        weight = at_most(_MOST_PROOF * noise / (error * error), credit) * age / (age + 1.0)
        weight = where(is_there, where(error * error < 0.5 * _LARGEST**2, weight, 0.0), 0.0)
        _absorb(response, regressors, value - mean, weight)
        _solve(response, regressors)
        _move_references(response, regressors, weight)
        _adapt_speed(response, error)
    # The means of both sides move by the same share, and begin again together, so no level biases a slope.
    age = where(is_there, where(credit < 1.0, 1.0, age + 1.0), age)
    share = where(is_there, at_least(lanes(response.speed) * (1 / _RECENT_ROWS), 1 / age), 0.0)
    store(response.age, age)
    store(response.mean, where(is_there, value - (1.0 - share) * (value - mean), mean))
    _load_distances(terms, regressors)
    for at in range(len(terms)):
        store(terms[at].mean, lanes(terms[at].mean) + share * lanes(terms[at].residual))


@outlined
def move_on(inputs: Record, channels: Records, learning: bool) -> None:
    """Take in the row that `explain` was last given, and explain its values afresh.

    So an input's first move, which nothing could have predicted, is no spike to the labels.
    """
    regressors, responses = view(inputs.regressors), view(inputs.responses)
    for at in range(len(regressors)):
        regressor = regressors[at]
        if regressor.latest != regressor.latest and regressor.value == regressor.value:
            for index in range(len(responses)):
                store(view(responses[index].terms)[at].mean, regressor.value)
                store(view(responses[index].terms)[at].reference, regressor.value)
        regressor.latest, regressor.was_far = regressor.value, regressor.is_far
        if learning and regressor.value == regressor.value:
            regressor.lowest = min(regressor.lowest, regressor.value)
            regressor.highest = max(regressor.highest, regressor.value)
    for index in range(len(channels)):
        response, channel = responses[index // WIDTH], channels[index]
        response.value[index % WIDTH] = channel.value + channel.effect
        response.noise[index % WIDTH] = typical_noise(channel)
    for index in range(len(responses)):
        _follow(responses[index], regressors, learning)
    _set_effects(inputs, channels)
    for index in range(len(responses)):
        eight = vector_at(channels, index * WIDTH)
        value = unexplained(lanes(responses[index].value), eight.effect)
        eight.value = where(is_number(eight.value), value, eight.value)
