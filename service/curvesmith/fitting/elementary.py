"""Elementary functions without calls or branches, so that a loop over them is vectorised.

The C library's are scalar, and several times slower. Each of these reduces its argument to a short range and
sums a Taylor series there (Muller, Elementary Functions, ch. 11). The tests hold them to 2 ulp.
"""

import math

import numpy as np

from curvesmith.fitting.intrinsics import fma, from_bits, to_bits
from curvesmith.fitting.kernels import inline

# Constants as a float and what that float lacks.
_LN2, _LN2_LOW = 0.6931471805599453, 2.3190468138462996e-17
_HALF_PI, _HALF_PI_LOW, _HALF_PI_LOWER = math.pi / 2, 6.123233995736766e-17, -1.4973849048591698e-33
_ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number, which the sum's low bits then hold
_UNDERFLOW, _OVERFLOW = -750.0, 711.0  # beyond these, e^u is 0 and infinite
_LARGEST_ANGLE = 1e15  # from here on, neighbouring floats are a good part of a turn apart
_LEAST_NORMAL = 2.0**-1022
_ROOT_HALF_BITS = int(np.float64(0.5**0.5).view(np.int64))

# Highest term first, and enough of them for 1e-17 over the reduced range.
_EXP_TERMS = np.array([1 / math.factorial(k) for k in range(13, 1, -1)])
_LOG_TERMS = np.array([2 / (2 * k + 1) for k in range(11, 0, -1)])
_SINE_TERMS = np.array([(-1) ** k / math.factorial(2 * k + 1) for k in range(8, 0, -1)])
_COSINE_TERMS = np.array([(-1) ** k / math.factorial(2 * k) for k in range(8, 0, -1)])


@inline
def _exp_parts(u: float, low: float) -> tuple[float, float, float]:
    """(m, a, b) with e^(u + low) = (1 + m)·a·b, where a and b are powers of two."""
    u = _UNDERFLOW if u < _UNDERFLOW else u
    u = _OVERFLOW if u > _OVERFLOW else u
    rounded = fma(u, 1 / _LN2, _ROUNDER)
    halvings = rounded - _ROUNDER
    r = fma(-halvings, _LN2, u) + fma(-halvings, _LN2_LOW, low)
    series = _EXP_TERMS[0]
    for k in range(1, 12):
        series = fma(series, r, _EXP_TERMS[k])
    whole = to_bits(rounded) - to_bits(_ROUNDER)
    half = whole >> 1
    return fma(series, r * r, r), from_bits((half + 1023) << 52), from_bits((whole - half + 1023) << 52)


@inline
def exp(u: float) -> float:
    m, a, b = _exp_parts(u, 0.0)
    return (1.0 + m) * a * b


@inline
def expm1(u: float) -> float:
    m, a, b = _exp_parts(u, 0.0)
    near: float = fma(m, a * b, a * b - 1.0)
    return (1.0 + m) * a * b if u > 40.0 else near  # e^40 has no digit left for the 1


@inline
def _log_parts(u: float) -> tuple[float, float]:
    """ln u as a float and what that float lacks."""
    tiny = u < _LEAST_NORMAL
    bits = to_bits(u * 2.0**54 if tiny else u)
    whole = (bits - _ROOT_HALF_BITS) >> 52
    f = from_bits(bits - (whole << 52)) - 1.0
    doublings = from_bits(to_bits(_ROUNDER) + whole) - (_ROUNDER + 54.0 if tiny else _ROUNDER)
    s = f / (2.0 + f)
    series = _LOG_TERMS[0]
    for k in range(1, 11):
        series = fma(series, s * s, _LOG_TERMS[k])
    half_square = 0.5 * f * f
    rest = fma(s, fma(series, s * s, half_square), -half_square)  # ln(1 + f) − f
    rough = fma(doublings, _LN2, f)
    rest += fma(doublings, _LN2, -rough) + f + doublings * _LN2_LOW
    high = rough + rest
    special = -math.inf if u == 0.0 else u if u > 0.0 else math.nan
    ordinary = (u > 0.0) & (u < math.inf)
    return high if ordinary else special, rough - high + rest


@inline
def log(u: float) -> float:
    return _log_parts(u)[0]


@inline
def power(base: float, exponent: float) -> float:
    """Its error grows by about a third of an ulp for each unit of the exponent."""
    high, low = _log_parts(abs(base))
    product = exponent * high
    lost = fma(exponent, low, fma(exponent, high, -product))
    m, a, b = _exp_parts(product, lost if abs(product) < -_UNDERFLOW else 0.0)
    is_whole, is_even = np.floor(exponent) == exponent, 2 * np.floor(0.5 * exponent) == exponent
    sign = 1.0 if is_even | (base >= 0.0) else -1.0 if is_whole else math.nan
    return 1.0 if (exponent == 0.0) | (base == 1.0) else sign * (1.0 + m) * a * b


@inline
def sine(u: float, quarter_turns: int) -> float:
    """sin(u + quarter_turns·π/2), so 1 gives the cosine."""
    rounded = fma(u, 1 / _HALF_PI, _ROUNDER)
    turns = rounded - _ROUNDER
    r = fma(-turns, _HALF_PI_LOWER, fma(-turns, _HALF_PI_LOW, fma(-turns, _HALF_PI, u)))
    odd, even = _SINE_TERMS[0], _COSINE_TERMS[0]
    for k in range(1, 8):
        odd, even = fma(odd, r * r, _SINE_TERMS[k]), fma(even, r * r, _COSINE_TERMS[k])
    quadrant = to_bits(rounded) + quarter_turns
    of_sine, of_cosine = fma(odd, r * r * r, r), fma(even, r * r, 1.0)
    value: float = of_cosine if quadrant & 1 else of_sine
    value = -value if quadrant & 2 else value
    return value if abs(u) < _LARGEST_ANGLE else math.nan
