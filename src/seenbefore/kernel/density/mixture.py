"""The density filter's prediction for the next row, as plain arrays."""

import math

from seenbefore.base.checks import Floats
from seenbefore.base.compiling import compiled
from seenbefore.kernel import inputs
from seenbefore.kernel.density import gaussians
from seenbefore.kernel.density.filter import PRIOR, banks_in_use
from seenbefore.kernel.simd import factor
from seenbefore.kernel.simd.lanes import WIDTH, store
from seenbefore.kernel.simd.memory import record_at, view
from seenbefore.kernel.step import STATE, take_context, take_cues

WEIGHT, DEGREES, CORRELATED = range(3)
LOCATION, SCALE = range(2)


@compiled
def foresee(address: int, rows: Floats, effects: Floats) -> None:
    """Get ready for the first of these rows, given its time and inputs, and give each row's `effects`.

    With a single row, tracking goes on afterwards as it would have. More move the inputs on.
    """
    state = record_at(address, STATE)
    channels = view(state.row.channels)
    for position in range(len(rows)):
        take_context(state, rows, position)
        if position == 0:
            take_cues(state)
        for index in range(len(channels)):
            effects[position, index], channels[index].value = channels[index].effect, math.nan
        if position + 1 < len(rows) and state.inputs.count:
            inputs.move_on(state.inputs, channels, False)


@compiled
def describe(address: int, components: Floats, marginals: Floats) -> None:
    """Fill `components` (field, hypothesis) and `marginals` (field, channel, hypothesis), given as zeros.

    A channel that has not varied keeps its value, with no scale.
    """
    state = record_at(address, STATE)
    density, channels = state.density, view(state.row.channels)
    banks = banks_in_use(density)
    for index in range(len(banks)):
        bank = banks[index]
        noise, slopes = view(bank.gaussians.noise), view(bank.gaussians.noise_slopes)
        gaussians.predict(bank.gaussians)
        store(components[CORRELATED, index * WIDTH :], gaussians.correlated(bank.gaussians))
        for lane in range(WIDTH):
            at, degrees = index * WIDTH + lane, bank.gaussians.degrees[lane]
            components[WEIGHT, at] = (1 - density.outlier_rate) * bank.weight[lane]
            components[DEGREES, at] = degrees
            for channel in range(len(noise)):
                term = noise[channel]
                if channels[channel].rounding == 0:
                    marginals[LOCATION, channel, at] = channels[channel].latest
                    continue
                scatter = term.scatter[lane]
                if components[CORRELATED, at]:
                    scatter = term.pivot[lane]
                    for column in range(channel):
                        slope = slopes[factor.row_start(channel) + column].value[lane]
                        scatter += slope * noise[column].pivot[lane] * slope
                marginals[LOCATION, channel, at] = term.location[lane]
                marginals[SCALE, channel, at] = math.sqrt(scatter * term.inflation[lane] / degrees)
    components[WEIGHT, PRIOR] += density.outlier_rate
