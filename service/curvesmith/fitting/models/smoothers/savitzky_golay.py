"""Savitzky-Golay smoothing: the least-squares polynomial of each window, read at its middle point.

Each window gets polynomials that are orthonormal over its own x (Brubeck, Nakatsukasa and Trefethen,
"Vandermonde with Arnoldi", SIAM Review 63, 2021), so uneven x, ties and high degrees lose no digits.
On even x all windows are alike, and smoothing is one convolution. Points nearer to an end than half
a window are read off the first or the last window's polynomial.
"""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, ClassVar, Literal

import numpy as np
from annotated_types import Ge, Le
from numpy.lib.stride_tricks import sliding_window_view

from curvesmith.fitting.arrays import EPSILON, Floats, blocks
from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.declarations import option
from curvesmith.fitting.errors import InvalidRequest
from curvesmith.fitting.kernels import Matrix, Vector, kernel
from curvesmith.fitting.model import Feature, Model, Solution
from curvesmith.fitting.models.smoothers.curve import SmoothedCurve
from curvesmith.fitting.models.smoothers.ordered import SortedSample
from curvesmith.fitting.solvers.extended import fma

_LONGEST_DIRECT_FILTER = 400  # beyond this an FFT is quicker
_FILTERED_ROWS = 1024  # at a time, so that their sums stay in the first-level cache
_MOST_JITTER = 1e-4  # of a step: x that rounds more coarsely is not taken for even
_NO_NEW_DIRECTION = 1e-12  # a power of x that adds less than this is one too many for the distinct x


@dataclass(frozen=True, kw_only=True)
class SavitzkyGolay(Model):
    """A polynomial fitted to the window around each point. It keeps peaks tall, and gives derivatives."""

    type: Literal["savitzky_golay"] = "savitzky_golay"
    window: Annotated[int, Ge(1), Le(1_000_000_000)] = option(
        "Points in each local fit. An even window spans one more, with half weight on the outer two."
    )
    degree: Annotated[int, Ge(0)] = option("Degree of the local polynomial; less than the window.", 2)

    family: ClassVar[str] = "smoother"
    supports: ClassVar[frozenset[Feature]] = frozenset({"sigma", "weights", "derivative"})

    def fit(self, sample: Sample, budget: Budget) -> Solution:
        require_at_most(self.degree, budget.limits.degree, "degrees", "/model/degree")
        if self.degree >= self.window:
            raise InvalidRequest(
                f"A polynomial of degree {self.degree} needs a window of at least {self.degree + 1} points "
                f"and this one has {self.window}; widen the window or lower the degree.",
                "/model/window",
            )
        sample.require_points(self.window | 1, f"Savitzky-Golay smoothing with a window of {self.window:,}")
        rows = SortedSample.of(sample, budget)
        smooth, trace = self._filter(rows, 0, budget)

        @cache
        def estimate_derivative(order: int) -> Floats:
            return rows.mean_of_ties(self._filter(rows, order, budget)[0])

        return Solution(
            model=self,
            curve=SmoothedCurve(rows.distinct_x, rows.mean_of_ties(smooth), estimate_derivative),
            fitted=rows.in_input_order(smooth),
            rank=np.array([trace]),
        )

    def _filter(self, rows: SortedSample, order: int, budget: Budget) -> tuple[Floats, float]:
        """The derivative of this order at every row, and the trace of the matrix that gives it."""
        series, n = rows.y.shape
        width, half, terms = self.window | 1, self.window // 2, self.degree + 1
        alike = (rows.weights is None or rows.weights.min() == 1) and _is_even(rows.x)
        fitted_windows = 2 if alike else n - width + 3
        budget.spend(
            (fitted_windows * (width + 10)) * terms * (terms + 2 + order)
            + rows.y.size * (min(width, _LONGEST_DIRECT_FILTER) / 4 + 10 if alike else width),
            "the window, the degree or the number of points",
            memory=16 * width * terms * (order + 3),
        )
        taper = np.ones(width)
        if width > self.window:
            taper[[0, -1]] = 0.5
        x = sliding_window_view(rows.x, width)
        prior = None if rows.weights is None else sliding_window_view(rows.weights, width)

        def polynomials(windows: slice | list[int], at: slice) -> tuple[Floats, Floats]:
            weights = taper[None] if prior is None else taper * prior[windows]
            return _local_polynomials(x[windows], weights, self.degree, at, order)

        smooth = np.empty((series, n))
        duals, read = polynomials([0, -1], slice(None))
        smooth[:, :half] = rows.y[:, :width] @ duals[:, 0].T @ read[:, 0, :half]
        smooth[:, n - half :] = rows.y[:, n - width :] @ duals[:, 1].T @ read[:, 1, half + 1 :]
        own_weights = (duals * read).sum(axis=0)
        trace = own_weights[0, :half].sum() + own_weights[1, half + 1 :].sum()

        middle = smooth[:, half : n - half]
        if alike:
            _correlate(rows.y, read[:, 0, half] @ duals[:, 0], smooth)
            return smooth, trace + len(x) * own_weights[0, half]
        y = sliding_window_view(rows.y, width, axis=1)
        for part in blocks(len(x), 2 * width):
            duals, read = polynomials(part, slice(half, half + 1))
            filters = np.einsum("kbw,kb->bw", duals, read[..., 0])
            middle[:, part] = np.einsum("sbw,bw->sb", y[:, part], filters)
            trace += filters[:, half].sum()
            budget.check_time()
        return smooth, trace


@kernel
def _is_even(x: Vector) -> bool:
    """Whether x is evenly spaced but for its own rounding."""
    first, step = x[0], (x[-1] - x[0]) / (len(x) - 1)
    rounding = min(4 * EPSILON * max(abs(first), abs(x[-1])), _MOST_JITTER * step)
    strays = 0
    for i in range(len(x)):
        strays += not abs(x[i] - (first + i * step)) <= rounding
    return strays == 0


def _local_polynomials(
    x: Floats, weights: Floats, degree: int, at: slice, order: int
) -> tuple[Floats, Floats]:
    """Orthonormal polynomials q over each window of x, (windows, width).

    Returns weights·q, whose product with y is q's coefficient, and q's derivative at the points `at`,
    each with a leading axis of degrees. Polynomials beyond what the distinct x determine are zero.
    """
    windows, width = x.shape
    reach = x[:, -1:] - x[:, :1]
    reach[reach == 0] = 1
    # NumPy is quick along the axis that is contiguous, so that should be the longer one.
    t = np.subtract(x, x[:, width // 2, None], order="F" if windows > width else "C")
    t /= reach
    basis = [np.empty_like(t)]
    basis[0][:] = weights.sum(axis=1, keepdims=True) ** -0.5
    duals = [basis[0] * weights]
    slopes = [np.zeros((order, *t[:, at].shape))]  # the derivatives of order 1 and up, at the chosen points
    for power in range(1, degree + 1):
        q = t * basis[-1]
        lower = np.concatenate([basis[-1][None, :, at], slopes[-1]])[:order]
        slope = t[:, at] * slopes[-1] + np.arange(1, order + 1)[:, None, None] * lower
        for _ in range(2):
            for earlier, dual, earlier_slope in zip(basis, duals, slopes, strict=True):
                overlap = np.einsum("bw,bw->b", q, dual)[:, None]
                q -= overlap * earlier
                slope -= overlap * earlier_slope
            dual = q * weights
            norm = np.sqrt(np.einsum("bw,bw->b", q, dual))[:, None]
            if norm.min() > 1e-2:  # little has cancelled, so one pass left it orthogonal
                break
        scale = np.where(norm > _NO_NEW_DIRECTION, 1 / norm, 0)
        basis.append(q * scale)
        duals.append(dual * scale)
        slopes.append(slope * (np.where(scale > 0, scale, np.nan) if power == order else scale))
    read = np.array([s[-1] for s in slopes]) / reach**order if order else np.array([q[:, at] for q in basis])
    return np.stack(duals), read


def _correlate(y: Floats, taps: Floats, smooth: Floats) -> None:
    """Put the filter's product with every full window at that window's middle."""
    n, width = y.shape[1], len(taps)
    if width <= _LONGEST_DIRECT_FILTER:
        _correlate_directly(y, taps, smooth)
        return
    level = y.mean(axis=1, keepdims=True)
    size = 1 << (n - 1).bit_length()
    spectrum = np.fft.rfft(y - level, size) * np.fft.rfft(taps[::-1], size)
    smooth[:, width // 2 : -(width // 2)] = (
        np.fft.irfft(spectrum, size)[:, width - 1 : n] + level * taps.sum()
    )


@kernel
def _correlate_directly(y: Matrix, taps: Vector, smooth: Matrix) -> None:
    half, windows = len(taps) // 2, y.shape[1] - len(taps) + 1
    for s in range(len(y)):
        for start in range(0, windows, _FILTERED_ROWS):
            count = min(_FILTERED_ROWS, windows - start)
            sums, values, tap = smooth[s][start + half :], y[s][start + half :], taps[half]
            for i in range(count):
                sums[i] = tap * values[i]
            for k in range(half):  # two taps a pass halve the loads and stores of the sums
                early, late, tap, mirror = (
                    y[s][start + k :],
                    y[s][start + 2 * half - k :],
                    taps[k],
                    taps[-1 - k],
                )
                for i in range(count):
                    sums[i] = fma(tap, early[i], fma(mirror, late[i], sums[i]))
