"""The special functions that SciPy does not offer to compiled code, or only for complex arguments."""

import math

import numpy as np

from curvesmith.fitting.elementary import exp
from curvesmith.fitting.intrinsics import fma
from curvesmith.fitting.kernels import inline

_FADDEEVA_TERMS = 40  # enough for 1e-15 of the peak
_FADDEEVA_SCALE = math.sqrt(_FADDEEVA_TERMS / math.sqrt(2))
_FAR_WING = 12.0  # in sigmas: from here on the wing's series reaches rounding error within its terms
_BERNOULLI = np.array([1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6])
_ASYMPTOTIC_FROM = 20.0  # where those seven terms give polygamma to rounding error
_MOST_RECURRENCES = 1000


def _faddeeva_series() -> np.ndarray:
    """Weideman's coefficients (SIAM J. Numer. Anal. 31, 1994), highest first."""
    angles = np.arange(1 - 2 * _FADDEEVA_TERMS, 2 * _FADDEEVA_TERMS) * np.pi / (2 * _FADDEEVA_TERMS)
    t = _FADDEEVA_SCALE * np.tan(angles / 2)
    samples = np.exp(-np.minimum(t * t, 200)) * (_FADDEEVA_SCALE**2 + t * t) / (4 * _FADDEEVA_TERMS)
    return np.array([math.fsum(samples * np.cos(k * angles)) for k in range(_FADDEEVA_TERMS, 0, -1)])


_FADDEEVA = _faddeeva_series()


@inline
def _times(a: float, b: float, c: float, d: float) -> tuple[float, float]:
    """(a + ib)(c + id). Loops over numba's own complex numbers are not vectorised."""
    return a * c - b * d, a * d + b * c


@inline
def faddeeva(x: float, y: float) -> tuple[float, float]:
    """The real and imaginary parts of w(x + iy), for y ≥ 0."""
    size = 1 / ((_FADDEEVA_SCALE + y) ** 2 + x * x)
    a, b = (_FADDEEVA_SCALE + y) * size, x * size  # 1/(L − iz)
    c, d = _times(_FADDEEVA_SCALE - y, x, a, b)
    real, imaginary = 0.0, 0.0
    for k in range(_FADDEEVA_TERMS):
        real, imaginary = fma(real, c, fma(-imaginary, d, _FADDEEVA[k])), fma(real, d, imaginary * c)
    real, imaginary = _times(2 * real, 2 * imaginary, a, b)
    real, imaginary = _times(real + 1 / math.sqrt(math.pi), imaginary, a, b)
    return exp(-x * x) if y == 0.0 else real, imaginary


@inline
def voigt_slope(x: float, sigma: float, gamma: float, w: float, w_imaginary: float, code: int) -> float:
    """Re(i^turns · F⁽ᵒʳᵈᵉʳ⁾(x)), where F is the complex profile whose real part is Voigt's.

    `w` is Faddeeva's function at (x + iγ)/(σ√2), and `code` is 4·order + turns.
    """
    order, variance = code >> 2, sigma * sigma
    if x * x + gamma * gamma <= _FAR_WING**2 * variance:
        real, imaginary = w / (sigma * math.sqrt(2 * math.pi)), w_imaginary / (sigma * math.sqrt(2 * math.pi))
        carried, carried_imaginary = 0.0, -1 / math.pi
        for step in range(1, order + 1):
            a, b = _times(x, gamma, real, imaginary)
            a, b = -(a + carried) / variance, -(b + carried_imaginary) / variance
            real, imaginary, carried, carried_imaginary = a, b, step * real, step * imaginary
    else:  # that recurrence cancels in the wings, where the Lorentzian's expansion in σ² serves
        size = 1 / (x * x + gamma * gamma)
        a, b = x * size, -gamma * size
        c, d = _times(a, b, a * variance / 2, b * variance / 2)
        term, term_imaginary = -b / math.pi, a / math.pi
        for step in range(1, order + 1):
            term, term_imaginary = _times(term, term_imaginary, -step * a, -step * b)
        real, imaginary, k = term, term_imaginary, 0
        while k < 16 and abs(term) + abs(term_imaginary) > 1e-17 * (abs(real) + abs(imaginary)):
            k += 1
            growth = (2 * k + order) * (2 * k + order - 1) / k
            term, term_imaginary = _times(term, term_imaginary, growth * c, growth * d)
            real, imaginary = real + term, imaginary + term_imaginary
    value = -imaginary if code & 1 else real
    return -value if code & 2 else value


@inline
def sinc_slope(x: float, order: int) -> float:
    """A derivative of sin(x)/x: by its series near zero, where the recurrence cancels."""
    if abs(x) < 2.0:
        first = (order + 1) // 2
        total, term = 0.0, (-1.0 if first & 1 else 1.0) * (x if order & 1 else 1.0)
        for k in range(first, first + 14):
            total += term / (2 * k + 1)
            term *= -x * x / ((2 * k - order + 1) * (2 * k - order + 2))
        return total
    wave, next_wave = math.sin(x), math.cos(x)
    total = wave / x
    for step in range(1, order + 1):
        wave, next_wave = next_wave, -wave
        total = (wave - step * total) / x
    return total


@inline
def polygamma(x: float, order: float) -> float:
    """For an order of at least 1, by recurrence up to the asymptotic series (DLMF 5.15.5 and 5.15.9)."""
    if not x > -_MOST_RECURRENCES:
        return math.nan
    total = 0.0
    while x < _ASYMPTOTIC_FROM:
        total += x ** -(order + 1)
        x += 1
    term = x**-order / order
    total += term * (1 + order / (2 * x))
    for k in range(1, len(_BERNOULLI) + 1):
        term *= (order + 2 * k - 2) * (order + 2 * k - 1) / ((2 * k - 1) * 2 * k * x * x)
        total += _BERNOULLI[k - 1] * term
    return float(total) * math.gamma(order + 1) * (1.0 if order % 2 else -1.0)


@inline
def lambert_w(x: float) -> float:
    """The principal branch, by Newton's method on w + ln w (Iacono and Boyd, Adv. Comput. Math. 43, 2017)."""
    if x == 0.0 or x == math.inf:
        return x
    gap = math.sqrt(math.e * x + 1) if x < 0.0 else 1.0  # from the branch point
    if gap < 1e-4:
        return -1 + math.sqrt(2.0) * gap - 2 / 3 * gap * gap
    w = math.log1p(x) if x > 0.0 else math.e * x * math.log1p(gap) / (gap * gap + gap)
    for _ in range(6):
        w *= (1 + math.log(x / w)) / (1 + w)
    return w
