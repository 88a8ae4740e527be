"""Clipping, and the logarithm, exponential and gamma ratio on lanes, which the C library lacks."""

import math

from seenbefore._utils.compiler import inlined
from seenbefore.kernel.simd.lanes import (
    Lanes,
    at_least,
    at_most,
    exponent_to_low_bits,
    lanes,
    low_bits_to_exponent,
    mantissa,
    polynomial,
    where,
)

_LOG_TWO = math.log(2)
_ROOT_TWO = math.sqrt(2)
_EXPONENT_OFFSET = 2.0**52 + 1023
# Smaller powers count as zero, which keeps products clear of slow subnormal numbers.
_SMALLEST_POWER = -250.0
_artanh_series = polynomial(*(2 / (2 * power + 1) for power in range(8)))
_exp_series = polynomial(*(1 / math.factorial(power) for power in range(12)))

# A product of many positive factors as (mantissa, power of two), which cannot overflow.
Product = tuple[Lanes, Lanes]


@inlined
def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@inlined
def clip_lanes(values: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return at_most(at_least(values, low), high)


@inlined
def within(values: Lanes, reach: Lanes) -> Lanes:
    return clip_lanes(values, 0.0 - reach, reach)


@inlined
def empty_product() -> Product:
    return lanes(1.0), lanes(0.0)


@inlined
def times(product: Product, factor: Lanes) -> Product:
    value, power = product
    value *= factor
    return mantissa(value), power + (exponent_to_low_bits(value) - _EXPONENT_OFFSET)


@inlined
def times_moderate(product: Product, factor: Lanes, count: int) -> Product:
    """For the `count`th of factors between 1e-35 and 1e35, of which eight in a row cannot overflow."""
    return (product[0] * factor, product[1]) if count % 8 else times(product, factor)


@inlined
def over(numerator: Product, denominator: Product) -> Product:
    return numerator[0] / denominator[0], numerator[1] - denominator[1]


@inlined
def log_product(product: Product) -> Lanes:
    """By the series of 2 artanh(s), after centring the mantissa on one."""
    value, power = times(product, lanes(_ROOT_TWO))
    s = (value - _ROOT_TWO) / (value + _ROOT_TWO)
    return power * _LOG_TWO + s * _artanh_series(s * s)


@inlined
def log(x: Lanes) -> Lanes:
    return log_product((x, lanes(0.0)))


@inlined
def power_of_two(whole: Lanes) -> Lanes:
    return low_bits_to_exponent(whole + _EXPONENT_OFFSET)


@inlined
def exp(x: Lanes) -> Lanes:
    """For x up to 700: a power of two times a Taylor polynomial of the rest."""
    bounded = at_least(x, _SMALLEST_POWER)
    shifted = bounded * (1 / _LOG_TWO) + _EXPONENT_OFFSET
    r = bounded - (shifted - _EXPONENT_OFFSET) * _LOG_TWO
    return where(x > _SMALLEST_POWER, _exp_series(r) * low_bits_to_exponent(shifted), 0.0)


@inlined
def squared_gamma_ratio(degrees: Lanes) -> Lanes:
    """(Gamma(degrees / 2) / Gamma((degrees + 1) / 2))**2, within one part in 1e7 from three degrees up."""
    # Two steps of the recurrence move the argument to where three terms of a continued fraction do.
    odd, even = (degrees + 1.0) * (degrees + 3.0), degrees * (degrees + 2.0)
    x = 2.0 * degrees + 7.0
    x2 = x * x
    return odd * odd * x * (272.0 + 32.0 * x2) / (even * even * (25.0 + x2 * (72.0 + 8.0 * x2)))
