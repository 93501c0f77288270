"""Polynomials, computed in Chebyshev's basis over the data's range, where they are well conditioned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Annotated, Literal

import numpy as np
from annotated_types import Gt, MinLen
from numpy.polynomial import chebyshev

from curvesmith.fitting.arrays import Floats, Ints, take_series
from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.covariance import Gradient
from curvesmith.fitting.curve import Curve, StoredCurve
from curvesmith.fitting.declarations import option, require_intact
from curvesmith.fitting.formula.terms import MOST_CANCELLATION, centred, write_sums
from curvesmith.fitting.kernels import FlagVector, Matrix, Vector, contiguous, kernel
from curvesmith.fitting.solvers.design import DenseBasis, power_of_two


@dataclass(frozen=True)
class ChebyshevBasis(DenseBasis):
    """T_k((x − center)/scale). Without an intercept each is multiplied by x/reach, and so is 0 at x = 0."""

    center: Floats  # (1 or series,)
    scale: Floats
    degree: int
    intercept: bool

    @property
    def size(self) -> int:
        return self.degree + self.intercept

    @property
    def frames(self) -> tuple[Floats, Floats, int]:
        return self.center, self.scale, 1

    @cached_property
    def reach(self) -> Floats:
        return power_of_two(np.abs(self.center) + self.scale)

    def take(self, which: Ints) -> "ChebyshevBasis":
        return replace(self, center=take_series(self.center, which), scale=take_series(self.scale, which))

    def curve(self, coefficients: Floats, raw: Floats) -> "PolynomialCurve":
        return PolynomialCurve(self, coefficients, raw)


@cache
def _in_powers(degree: int) -> Floats:
    """Column k holds T_k(t) in ascending powers of t."""
    return ChebyshevBasis(np.zeros(1), np.ones(1), degree, True).raw_matrix()[0, :, :]


@lru_cache
def _powers_of(base: str, degree: int) -> tuple[str, ...]:
    """In descending order, as equations are written."""
    return tuple({0: "", 1: base}.get(power, f"{base}^{power}") for power in range(degree, -1, -1))


@kernel
def _mark_cancellation(
    raw: Matrix, coefficients: Matrix, center: Vector, scale: Vector, intercept: bool, cancels: FlagVector
) -> bool:
    """Mark the series whose raw terms, at the far end of the data, dwarf their sum. True if there is any."""
    found = False
    for s in range(len(raw)):
        farthest, terms, size = abs(center[s % len(center)]) + scale[s % len(scale)], 0.0, 0.0
        for k in range(raw.shape[1] - 1, -1, -1):
            terms = terms * farthest + abs(raw[s, k])
            size += abs(coefficients[s, k])
        cancels[s] = not terms * (1.0 if intercept else farthest) <= MOST_CANCELLATION * size
        found |= cancels[s]
    return found


@dataclass(frozen=True)
class PolynomialCurve(Curve):
    basis: ChebyshevBasis
    coefficients: Floats
    raw: Floats | None = None  # ascending powers of x, for the equation

    def values(self, x: Floats) -> Floats:
        return self.basis.combine(self.coefficients, x)

    def gradient(self, x: Floats) -> Gradient:
        return Gradient(self.basis.design(x).mT)

    def derivative(self, x: Floats, order: int) -> Floats:
        slopes = chebyshev.chebder(self._plain_series, order, axis=1) / self.basis.scale[:, None] ** order
        return replace(self.basis, degree=slopes.shape[1] - 1, intercept=True).combine(slopes, x)

    @property
    def point_work(self) -> float:
        return 2.0 * self.basis.size + 2

    @cached_property
    def _plain_series(self) -> Floats:
        """The same polynomial as a plain Chebyshev series of the full degree."""
        basis, series = self.basis, self.coefficients
        if basis.intercept:
            return series
        # x = center + scale·t, and t·T_k = (T_(k+1) + T_|k−1|)/2.
        times_t = (np.eye(basis.size, basis.size + 1, 1) + np.eye(basis.size, basis.size + 1, -1)) / 2
        times_t[0, 1] = 1
        plain = basis.center[:, None] * np.pad(series, ((0, 0), (0, 1))) + basis.scale[:, None] * (
            series @ times_t
        )
        return plain / basis.reach[:, None]

    @cached_property
    def scaled(self) -> Floats:
        """Ascending coefficients in (x − center)/scale."""
        return np.asarray(self._plain_series @ _in_powers(self.basis.degree).T)

    def equations(self, variables: Sequence[str]) -> list[str]:
        basis, (x,) = self.basis, variables
        assert self.raw is not None
        equations = write_sums(self.raw[:, ::-1], _powers_of(x, basis.degree)[: basis.size])
        cancels = np.empty(len(equations), np.bool_)
        if not _mark_cancellation(
            contiguous(self.raw),
            contiguous(self.coefficients),
            basis.center,
            basis.scale,
            basis.intercept,
            cancels,
        ):
            return equations
        for place in cancels.nonzero()[0].tolist():
            center, scale = (values[min(place, len(values) - 1)] for values in (basis.center, basis.scale))
            around = _powers_of(f"({centred(x, center)}/{float(scale)!r})", basis.degree)
            equations[place] = write_sums(self.scaled[place, None, ::-1], around)[0]
        return equations

    def store(self, index: int) -> "StoredPolynomial":
        basis = self.basis.take(np.array([index]))
        return StoredPolynomial(
            center=float(basis.center[0]),
            scale=float(basis.scale[0]),
            intercept=basis.intercept,
            chebyshev=tuple(self.coefficients[index].tolist()),
        )


@dataclass(frozen=True, kw_only=True)
class StoredPolynomial(StoredCurve):
    """A line or polynomial as a Chebyshev series in (x − center)/scale."""

    kind: Literal["polynomial"] = "polynomial"
    center: float
    scale: Annotated[float, Gt(0)]
    intercept: bool = option(
        "If false, the series is multiplied by x over the least power of two above |center| + scale."
    )
    chebyshev: Annotated[tuple[float, ...], MinLen(1)]

    def restore(self, variables: tuple[str, ...], budget: Budget) -> PolynomialCurve:
        require_intact(len(variables) == 1, "a polynomial has one variable")
        degree = len(self.chebyshev) - self.intercept
        require_at_most(degree, budget.limits.degree, "powers of x", "/curve")
        basis = ChebyshevBasis(np.array([self.center]), np.array([self.scale]), degree, self.intercept)
        return PolynomialCurve(basis, np.array([self.chebyshev]))
