"""What residuals say of a first-order autoregression, in which rows d spacings apart have correlation ρ^d.

The best estimate of ρ makes errors too small, as if it were known. So ρ is averaged over its restricted
likelihood, and its spread lowers the degrees of freedom (Satterthwaite). The work is in θ = artanh ρ, in
which the log of a variance is nearly straight.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from curvesmith.fitting.arrays import Flags, Floats, Ints
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.intrinsics import pointer
from curvesmith.fitting.kernels import IntMatrix, Matrix, Tensor, contiguous, kernel

_GRID = 24
_NEGLIGIBLE = 9.0  # a fall in the log of the posterior
_MOST_ZOOMS = 6
_LONGEST_MEMORY = 20  # times the length of the data; beyond it, every ρ looks like a random walk
_MOST_NEGATIVE = -3.0  # of θ
# By the data's length in spacings, the most that the best ρ may gain on a random walk. Under 1% of fits stay
# within it at ρ = 0.5 on 30 points, and at ρ = 0.8 on 100. The last is the usual one-sided test at 5%.
_WALK_LENGTHS, _WALK_GAINS = (30, 100, 200), (0.05, 0.6, 2.71)
_CLEAR_GAIN = 7.0  # on ρ = 0, which a few points seldom tell from 1; chance gives it in 0.4% of fits
_GAP_RESOLUTION = 0.02  # gaps within this share of each other count as their mean


@kernel
def _sum_products(rows: Tensor, classes: IntMatrix, gaps: Matrix, out: Tensor) -> None:
    """By series and class of gap, sum the products of [step from the last row | that row], 1 and the gap."""
    width = rows.shape[2]
    both = np.empty(2 * width)
    for series in range(len(rows)):
        own = series % len(classes)
        for i in range(rows.shape[1]):
            group = classes[own, i]
            if group < 0:
                continue
            for k in range(width):
                both[width + k] = rows[series, i - 1, k] if gaps[own, i] < np.inf else 0.0
                both[k] = rows[series, i, k] - both[width + k]
            sums, factors = out[series, group], pointer(both, 0)
            for j in range(2 * width):
                row, factor = pointer(sums, 2 * width * j), both[j]
                for k in range(2 * width):
                    row[k] += factor * factors[k]
            sums[-2] += 1
            sums[-1] += gaps[own, i]


def correlations_at(theta: Floats, gaps: Floats) -> Floats:
    """Zero across an infinite gap. A negative ρ needs whole gaps."""
    rho = np.tanh(theta)
    sizes = np.abs(rho) ** gaps
    return np.asarray(np.where((rho < 0) & (gaps % 2 == 1), -sizes, sizes))


def innovations_of(residuals: Floats, theta: Floats, gaps: Floats) -> Floats:
    """What each residual adds to the one before it."""
    neighbours = correlations_at(theta[:, None], gaps)
    return np.asarray((residuals - neighbours * np.roll(residuals, 1, axis=1)) / np.sqrt(1 - neighbours**2))


@dataclass(frozen=True)
class Regression:
    """A stack's weighted rows in order of x, with the curve taken as linear about its fit."""

    gaps: (
        Floats  # (1 or series, n): from the row before, in spacings; infinite at a start and 0 at a replicate
    )
    design: Floats  # (series, n, p), with orthonormal columns, or shorter ones where a penalty holds the rest
    residuals: Floats  # (series, n)
    dof: Floats  # (series,), with replicates counted once
    shared: int = 0  # the last columns, which belong to all series together
    excess: Floats | None = None  # (series, p, p): what the columns' products have gained by reweighting

    def in_cells(self, length: int) -> "Regression":
        """With each `length` dates as replicates. No cell reaches across a gap longer than that."""
        dates: Ints = np.cumsum(self.gaps > 0, axis=1)
        counted: Ints = dates - np.maximum.accumulate(np.where(self.gaps > length, dates, 0), axis=1)
        is_first = (self.gaps > 0) & (counted % length == 0)
        places = np.where(np.isinf(self.gaps), 0, self.gaps).cumsum(axis=1)
        steps = np.diff(np.maximum.accumulate(places * is_first, axis=1), axis=1, prepend=0)
        counts = is_first & ~np.isinf(self.gaps)
        middle = np.maximum(counts.sum(axis=1, keepdims=True) - 1, 0) // 2
        median = np.take_along_axis(np.sort(np.where(counts, steps, np.inf)), middle, axis=1)
        steps = np.where(np.isinf(self.gaps), np.inf, steps / median)
        joined = replace(self, gaps=steps)
        used = np.trace(joined.gram - joined.within, axis1=1, axis2=2)
        return replace(joined, dof=(np.count_nonzero(steps, axis=1) - used) * self.design.any(axis=(1, 2)))

    @cached_property
    def gram(self) -> Floats:
        return np.asarray(self.design.mT @ self.design)

    @cached_property
    def within(self) -> Floats:
        """The part of `gram` that comes of differences between replicates."""
        return 0 * self.gram if self._runs is None else self.gram - self.spread_at(np.zeros(1))

    def innovations_at(self, theta: Floats) -> Floats:
        """A run of replicates has one, and then zeros."""
        return np.where(self.gaps > 0, innovations_of(self._rows[..., -1], theta, self.gaps), 0)

    @cached_property
    def _runs(self) -> tuple[Ints, Ints] | None:
        """In the flattened stack, the start and the length of each run of replicates."""
        if self.gaps.all():
            return None
        starts = np.flatnonzero(np.broadcast_to(self.gaps, self.residuals.shape))
        return starts, np.diff(starts, append=self.residuals.size)

    @cached_property
    def _rows(self) -> Floats:
        """Replicates all hold their sum over the root of their number."""
        own = self.design[..., : self.design.shape[2] - self.shared]
        rows = np.concatenate([own, self.residuals[..., None]], axis=2)
        if self._runs is None:
            return rows
        starts, lengths = self._runs
        sums = np.add.reduceat(rows.reshape(-1, rows.shape[2]), starts) / np.sqrt(lengths)[:, None]
        return np.asarray(sums.repeat(lengths, axis=0).reshape(rows.shape))

    @cached_property
    def _sums(self) -> tuple[Floats, Floats, Floats, Floats]:
        """By class of gap, the three matrices that a whitened product is made of; counts; mean gaps; and what
        the columns lack of being orthonormal.
        """
        bins = np.rint(np.log(self.gaps).clip(-50, 50) / _GAP_RESOLUTION).astype(np.intp)
        bins -= bins.min()
        is_used = np.bincount(bins[self.gaps > 0]) > 0
        classes = np.where(self.gaps > 0, (is_used.cumsum() - 1).take(bins, mode="clip"), -1)
        series, _, width = self._rows.shape
        out = np.zeros((series, is_used.sum(), 4 * width**2 + 2))
        _sum_products(contiguous(self._rows), np.ascontiguousarray(classes), contiguous(self.gaps), out)
        products = out[..., :-2].reshape(series, -1, 2, width, 2, width)
        steps, mixed, before = products[:, :, 0, :, 0], products[:, :, 0, :, 1], products[:, :, 1, :, 1]
        parts = np.concatenate([steps, mixed + mixed.mT, before], axis=1)
        lacking = np.eye(width) - parts.sum(axis=1)
        if self.excess is not None:
            lacking[:, :-1, :-1] += self.excess[:, : width - 1, : width - 1]
        lacking[:, -1] = lacking[:, :, -1] = 0
        counts = out[:, None, :, -2]
        gaps = np.where(counts > 0, out[:, None, :, -1] / counts, np.inf)
        return parts.reshape(series, -1, width**2), counts, gaps, lacking

    def likelihood_terms(self, theta: Floats) -> Floats:
        """At each θ, (1 or series, grid): the log-determinants, and the whitened sum of squares."""
        parts, counts, gaps, lacking = self._sums
        neighbours = correlations_at(theta[..., None], gaps)
        inverse, fall = 1 / (1 - neighbours**2), 1 - neighbours
        products = np.concatenate([inverse, inverse * fall, inverse * fall**2], axis=2) @ parts
        products = products.reshape(*products.shape[:2], *lacking.shape[1:]) + lacking[:, None]
        whole, columns = (np.linalg.slogdet(each)[1] for each in (products, products[..., :-1, :-1]))
        return np.array([columns - np.vecdot(np.log(inverse), counts), np.exp(whole - columns)])

    def spread_at(self, theta: Floats) -> Floats:
        """The covariance of designᵀ·errors at unit variance: (series, p, p)."""
        design, shape = self.design, self.residuals.shape
        if self._runs is not None:
            design = design / np.sqrt(self._runs[1].repeat(self._runs[1])).reshape(*shape, 1)
        band = np.zeros((2, self.residuals.size), order="F")
        band[1, :-1] = -np.broadcast_to(correlations_at(theta[:, None], self.gaps), shape).ravel()[1:]
        # Each row plus the fading sum of those before it.
        faded = lapack.dtbtrs(band, design.reshape(-1, design.shape[2]), uplo="L", diag="U")[0]
        half = design.mT @ faded.reshape(design.shape)
        return np.asarray(half + half.mT - design.mT @ design)


@dataclass(frozen=True)
class Posterior:
    """Of θ: one entry for each series, or one for all the series of a pool."""

    mean: Floats
    deviation: Floats
    evidence: Floats  # twice the rise of the log-likelihood from ρ = 0 to its best
    may_be_walk: Flags  # whether ρ = 1 is nearly as likely as the best


def posterior_of(stacks: Sequence[Regression], is_pooled: bool, may_be_negative: bool) -> Posterior:
    """Without pooling there is one stack. The prior is uniform in ρ."""
    lengths = [np.where(np.isinf(stack.gaps), 0, stack.gaps).sum(axis=1) for stack in stacks]
    length = np.array([max(each.max() for each in lengths)]) if is_pooled else lengths[0]

    def log_likelihood(theta: Floats) -> Floats:
        determinants, squares, dof = sums_at(stacks, theta, is_pooled)
        return np.nan_to_num(-(determinants + dof * np.log(squares)) / 2, nan=-1e300, posinf=-1e300)

    high = np.log(2 * _LONGEST_MEMORY * np.maximum(length, 1)) / 2
    ends = log_likelihood(np.stack([0 * high, high], axis=1))
    low, high = np.full(len(ends), _MOST_NEGATIVE * may_be_negative), np.broadcast_to(high, len(ends))
    for _ in range(_MOST_ZOOMS):
        step = (high - low) / _GRID
        theta = low[:, None] + step[:, None] * (np.arange(_GRID) + 0.5)
        likelihood = log_likelihood(theta)
        logs = likelihood - 2 * np.log(np.cosh(theta))
        logs -= logs.max(axis=1, keepdims=True)
        counts = logs > -_NEGLIGIBLE
        is_coarse = counts.sum(axis=1) < _GRID // 3
        if not is_coarse.any():
            break
        first, last = (
            np.where(counts, theta, np.inf).min(axis=1),
            np.where(counts, theta, -np.inf).max(axis=1),
        )
        low = np.where(is_coarse, np.maximum(first - step, low), low)
        high = np.where(is_coarse, np.minimum(last + step, high), high)
    weights = np.exp(logs) / np.exp(logs).sum(axis=1, keepdims=True)
    mean = np.vecdot(weights, theta)
    gains = 2 * (likelihood.max(axis=1, keepdims=True) - ends)
    deviation = np.sqrt(np.vecdot(weights, (theta - mean[:, None]) ** 2))
    may_be_walk = (gains[:, 1] < np.interp(length, _WALK_LENGTHS, _WALK_GAINS)) & (gains[:, 0] > _CLEAR_GAIN)
    return Posterior(mean, deviation, gains[:, 0], may_be_walk)


def sums_at(stacks: Sequence[Regression], theta: Floats, is_pooled: bool) -> tuple[Floats, Floats, Floats]:
    """The log-determinants, the whitened sum of squares and its degrees of freedom."""
    if not is_pooled:
        determinants, squares = stacks[0].likelihood_terms(theta)
        return determinants, squares, stacks[0].dof[:, None]
    terms = np.concatenate([stack.likelihood_terms(theta) for stack in stacks], axis=1)
    determinants, squares = np.nansum(terms, axis=1, keepdims=True)
    return determinants, squares, np.concatenate([stack.dof for stack in stacks]).sum(keepdims=True)[:, None]
