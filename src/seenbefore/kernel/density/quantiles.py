"""The mean and quantiles of one channel's mixture of Student-t distributions.

Each is found from the mixture alone, and not from the last row's, so that it is the same however the rows
are split among calls. From level 0.01 to 0.99, the mass beyond one is right to a part in a thousand.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import compiled, inlined, outlined
from seenbefore.kernel.simd import beam
from seenbefore.kernel.simd.elementary import exp, log
from seenbefore.kernel.simd.lanes import Lanes, at_least, at_most, lanes, largest, sqrt, total, where
from seenbefore.kernel.simd.memory import LANES, Record, Records, record

# A component counts if it has this part of the mass of the tail that is sought.
_NEGLIGIBLE = 1e-5
# The last step is at most this part of the distance over which any component's density bends. It
# mends at most this error in the logarithm of the mass.
_LAST_STEP, _LAST_ERROR = 0.05, 0.15
_MOST_STEPS = 2000  # Enough to cross the range of floats by doubling, and to come back by halving.
_MOST_DEGREES, _FARTHEST = 1e6, 1e100

# Eight components of one channel. A mixture is an array of these.
COMPONENTS = record(weight=LANES, degrees=LANES, location=LANES, scale=LANES, is_joint=LANES)
# An upper quantile is the mirror image's lower one, where the tail has its full precision.
_TAIL = record(
    mass=np.float64,
    side=np.float64,  # -1 for the mirror image, and otherwise 1.
    normal=np.float64,  # The standard normal's quantile.
)


def tails_of(levels: Sequence[float]) -> Records:
    sides = [(level, 1.0) if level <= 0.5 else (1 - level, -1.0) for level in levels]
    return np.array([(mass, side, NormalDist().inv_cdf(mass)) for mass, side in sides], _TAIL)


@inlined
def _normal_tail(z: Lanes) -> Lanes:
    """P(Z > z) for positive z, to one part in a million, by a rational fit to Mills' ratio."""
    square = z * z
    above = (0.5 + 0.371831658 * z) + square * (0.125231075 + 0.0183979058 * z)
    below = (1.0 + 1.54152611 * z) + square * (0.980619407 + 0.313785095 * z + 0.0461190673 * square)
    return above / below * exp(-0.5 * square)


@inlined
def _student(t: Lanes, degrees: Lanes) -> tuple[Lanes, Lanes]:
    """P(T < t), by Hill's transformation to a normal (CACM algorithm 395), and the density at t."""
    inverse, shifted = 1.0 / degrees, degrees - 0.5
    log_base = at_least(log(1.0 + t * t * inverse), 0.0)
    y, b = shifted * log_base, 48.0 * shifted * shifted
    divisor = 0.8 * y * y + 100.0 + b
    z = sqrt(y) * (1.0 + ((y + 3.0) * divisor - ((0.4 * y + 3.3) * y + 24.0) * y - 85.5) / (divisor * b))
    beyond = _normal_tail(z)
    peak = (1.0 + inverse * (inverse * (1 / 24) - 0.25)) * (1 / math.sqrt(2 * math.pi))
    return where(t < 0.0, beyond, 1.0 - beyond), peak * exp(-0.5 * (degrees + 1.0) * log_base)


@inlined
def _survey(mixture: Records, tail: Record, x: float, unit: float) -> tuple[float, float, float, float]:
    """The mass below x, its two derivatives, and the sharpest bend of any component's log density.

    The last three are in `unit`, or they could overflow.
    """
    mass = density = slope = bend = lanes(0.0)
    for index in range(len(mixture)):
        bank = mixture[index]
        weight, least = lanes(bank.weight), _NEGLIGIBLE * tail.mass
        if largest(weight) > least:
            counts, degrees = weight > least, at_most(lanes(bank.degrees), _MOST_DEGREES)
            inverse = 1.0 / lanes(bank.scale)
            t = at_most(at_least((x - tail.side * lanes(bank.location)) * inverse, -_FARTHEST), _FARTHEST)
            below, height = _student(t, degrees)
            pace = unit * inverse
            pull = pace * (degrees + 1.0) / (degrees + t * t)
            mass += where(counts, weight * below, 0.0)
            height *= weight * pace
            density += where(counts, height, 0.0)
            slope -= where(counts, height * pull * t, 0.0)
            bend = at_least(where(counts, pull * pace, 0.0), bend)
    return total(mass), total(density), total(slope), largest(bend)


@inlined
def _solve(mixture: Records, tail: Record, x: float, unit: float) -> float:
    """Halley's steps on the logarithm of the mass, bisecting whenever one leaves the bracket."""
    low, high, reach, last_error = -np.inf, np.inf, unit, np.inf
    for _ in range(_MOST_STEPS):
        mass, density, slope, bend = _survey(mixture, tail, x, unit)
        error = math.log(max(mass, 1e-300) / tail.mass)
        step = -error * mass / density
        guess = x + unit * step / max(1 + 0.5 * step * (slope / density - density / mass), 0.5)
        if step * step * bend < _LAST_STEP**2 and abs(error) < _LAST_ERROR:
            return guess
        low, high = (low, x) if error > 0 else (x, high)
        if math.isinf(high - low):
            reach *= 2
            if not (low < guess < high and abs(guess - x) < reach):
                guess = x - math.copysign(reach, error)
        elif not low < guess < high or abs(error) > 0.5 * abs(last_error):
            guess = 0.5 * (low + high)
        if guess == x or abs(error) < _NEGLIGIBLE:
            break
        x, last_error = guess, error
    return x


@inlined
def _first_guess(mixture: Records, tail: Record, leader: Record, lane: int) -> float:
    """About the leader's own quantile, moved out to allow for the components that lie beyond it."""
    centre, unit = tail.side * leader.location[lane], leader.scale[lane]
    t, beyond = tail.normal * (1 + (tail.normal**2 + 1) / (4 * leader.degrees[lane])), lanes(0.0)
    for index in range(len(mixture)):
        bank = mixture[index]
        beyond += where(tail.side * lanes(bank.location) < centre + unit * t, lanes(bank.weight), 0.0)
    # The leader's tail is to fall by the factor 1 - share, and its logarithm falls at about this rate.
    share, rate = min(total(beyond) / tail.mass, 0.9), 0.8 - 0.85 * t
    return float(centre + unit * (t - share / ((1 - 0.5 * share) * rate)))


@outlined
def summarise(mixture: Records, tails: Records, found: Floats) -> None:
    """Fill `found` with the mean and then the quantiles. A mixture with no scale has one value."""
    leading, most = 0, 0.0
    for index in range(len(mixture)):
        weight = lanes(mixture[index].weight)
        if largest(weight) > most:
            leading, most = index, largest(weight)
    leader = mixture[leading]
    lane = beam.leading(lanes(leader.weight))
    centre, unit, shift = leader.location[lane], leader.scale[lane], lanes(0.0)
    for index in range(len(mixture)):  # Measured from one component, so that a constant comes back exactly.
        weight = lanes(mixture[index].weight)
        shift += where(weight > 0.0, weight * (lanes(mixture[index].location) - centre), 0.0)
    found[0] = centre + total(shift)
    for index in range(len(tails)):
        tail, found[1 + index] = tails[index], centre
        if unit > 0:
            guess = _first_guess(mixture, tail, leader, lane)
            found[1 + index] = tail.side * _solve(mixture, tail, guess, unit)


@compiled
def summarise_each(mixtures: Records, tails: Records, found: Floats) -> None:
    """From (row, channel, bank) to (mean then tails, channel, row)."""
    for row in range(mixtures.shape[0]):
        for channel in range(mixtures.shape[1]):
            summarise(mixtures[row, channel], tails, found[:, channel, row])
