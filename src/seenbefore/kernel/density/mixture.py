"""The density filter's prediction for the next row, as a mixture for each channel."""

import math

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import compiled, inlined, outlined
from seenbefore.kernel import inputs
from seenbefore.kernel.density import gaussians
from seenbefore.kernel.density.filter import PRIOR, banks_in_use
from seenbefore.kernel.simd import beam, factor
from seenbefore.kernel.simd.lanes import WIDTH, Lanes, lanes, largest, sqrt, store, where
from seenbefore.kernel.simd.memory import Record, Records, record_at, view
from seenbefore.kernel.step import STATE, take_context, take_seasonal_regressors


@compiled
def foresee(address: int, rows: Floats, effects: Floats) -> None:
    """Get ready for the first of these rows, given its time and inputs, and give each row's `effects`.

    It moves the inputs on, so it is for a copy of a state.
    """
    state = record_at(address, STATE)
    channels = view(state.row.channels)
    for position in range(len(rows)):
        take_context(state, rows, position)
        if position == 0:
            take_seasonal_regressors(state)
        for index in range(len(channels)):
            effects[position, index], channels[index].value = channels[index].effect, math.nan
        if position + 1 < len(rows) and state.inputs.count:
            inputs.move_on(state.inputs, channels, False)


@inlined
def _scatter(posteriors: Record, channel: int, is_joint: Lanes) -> Lanes:
    """One channel's, from the factor in the lanes that predict with correlations."""
    noise, slopes = view(posteriors.noise), view(posteriors.noise_slopes)
    joint = lanes(noise[channel].pivot)
    for column in range(channel if largest(is_joint) > 0 else 0):
        slope = lanes(slopes[factor.row_start(channel) + column].value)
        joint += slope * lanes(noise[column].pivot) * slope
    return where(is_joint > 0.0, joint, lanes(noise[channel].scatter))


@outlined
def predict(state: Record, mixtures: Records) -> tuple[int, int]:
    """Fill `mixtures` (channel, bank) for the banks that have weight, and return the range of those.

    A channel that has not varied keeps its value, with no scale.
    """
    density, channels = state.density, view(state.row.channels)
    banks = banks_in_use(density)
    for index in range(density.is_resting, len(banks)):
        posteriors = banks[index].gaussians
        gaussians.predict(posteriors)
        is_joint, degrees = gaussians.correlated(posteriors), lanes(posteriors.degrees)
        weight = (1 - density.outlier_rate) * lanes(banks[index].weight)
        weight += where(beam.only(PRIOR - WIDTH * index), density.outlier_rate, 0.0)
        for channel in range(len(channels)):
            term, found = view(posteriors.noise)[channel], mixtures[channel, index]
            location = lanes(term.location)
            scale = sqrt(_scatter(posteriors, channel, is_joint) * lanes(term.inflation) / degrees)
            if channels[channel].rounding == 0:
                location, scale = lanes(channels[channel].latest), lanes(0.0)
            store(found.weight, weight)
            store(found.degrees, degrees)
            store(found.location, location)
            store(found.scale, scale)
            store(found.is_joint, is_joint)
    return density.is_resting, len(banks)


@compiled
def predict_at(address: int, mixtures: Records) -> None:
    predict(record_at(address, STATE), mixtures)
