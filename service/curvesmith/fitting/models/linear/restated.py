"""A line or a polynomial as a problem for the general solver, for the options that the direct one lacks."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from curvesmith.fitting.arrays import Floats, Ints
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.covariance import DenseCovariance
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.errors import OutsideDomain
from curvesmith.fitting.estimation.profiles import CONSTANT, FormulaProfiler
from curvesmith.fitting.formula.formula import Formula
from curvesmith.fitting.formula.tree import ZERO, Node, number, symbol
from curvesmith.fitting.model import Profiler, Solution
from curvesmith.fitting.models.formula import FormulaBased
from curvesmith.fitting.models.linear.chebyshev import ChebyshevBasis
from curvesmith.fitting.problem.parameters import Parameter
from curvesmith.fitting.solvers.dense import DenseSolution
from curvesmith.fitting.solvers.design import DenseBasis

_MOST_CANCELLATION = 1e11  # among raw powers; beyond it the engine could no longer tell them apart


class Terms(NamedTuple):
    """A model's basis on one sample. Names and powers are in the order of the basis' raw coefficients."""

    basis: DenseBasis
    names: tuple[str, ...]
    powers: tuple[tuple[int, int], ...]  # each term's variable, and its power
    order: Ints  # in which they are reported
    reported_names: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class SumOfPowers(FormulaBased):
    type: Literal["linear"] = "linear"
    coefficients: tuple[str, ...]
    powers: tuple[tuple[int, int], ...]

    def formula(self, sample: Sample, budget: Budget) -> Formula:
        return _sum_of_powers(self.coefficients, self.powers, sample.variables)


@lru_cache(maxsize=256)
def _sum_of_powers(
    names: tuple[str, ...], powers: tuple[tuple[int, int], ...], variables: tuple[str, ...]
) -> Formula:
    terms = (
        symbol(name) * symbol(variables[k]) ** number(power)
        for name, (k, power) in zip(names, powers, strict=True)
    )
    return Formula("", sum(terms, ZERO), variables, names)


@dataclass(frozen=True)
class Restated:
    """The same sum with x counted from `origin`."""

    model: SumOfPowers
    origin: Floats  # (1 or series,)

    @staticmethod
    def of(terms: Terms, parameters: Mapping[str, Parameter], shared: Collection[str]) -> "Restated":
        """Counting from the middle of the data keeps the digits.

        It changes each coefficient by multiples of the higher ones, so only the highest few may be held or
        shared, and only the highest be bounded.
        """
        basis, names, origin = terms.basis, terms.names, np.zeros(1)
        given = {name: replace(each, start=None) for name, each in parameters.items()}
        given = {name: each for name, each in given.items() if each != Parameter()}
        if isinstance(basis, ChebyshevBasis):
            is_tied = any(each.expression for each in given.values())
            highest = set(given) <= {names[-1]} and set(shared) == set(names[len(names) - len(shared) :])
            if basis.intercept and highest and not is_tied:
                # The highest is the same from any origin, so alone it lets each series have its own.
                origin = basis.center if len(shared) <= 1 else basis.center[:1]
            elif ((np.abs(basis.center) / basis.scale) ** (len(names) - 1) > _MOST_CANCELLATION).any():
                raise OutsideDomain(
                    "The data lies so far from x = 0 that these coefficients, which describe the curve "
                    "there, need more digits than numbers have. Set x_origin to about the least x.",
                    "/x_origin",
                )
        return Restated(SumOfPowers(coefficients=names, powers=terms.powers, parameters=given), origin)

    def profiler(self, found: Solution) -> Profiler | None:
        """One that takes quantities in the raw coefficients."""
        if not isinstance(found.profiler, FormulaProfiler) or not self.origin.any():
            return found.profiler
        return replace(
            found.profiler, reported=_raw_coefficients(self.model.coefficients), constants=-self.origin
        )

    def sample(self, sample: Sample) -> Sample:
        variables = tuple(f"#x{k}" for k in range(len(sample.variables)))
        x = sample.x - self.origin[:, None] if self.origin.any() else sample.x
        return replace(sample, x=x, variables=variables)

    def in_basis(self, basis: DenseBasis, sample: Sample, found: Solution) -> DenseSolution:
        """The formula's solution as one in the model's own basis."""
        assert isinstance(found.covariance, DenseCovariance)
        moved, raw = basis, found.estimates
        if isinstance(basis, ChebyshevBasis) and self.origin.any():
            moved = replace(basis, center=basis.center - self.origin)
            raw = np.matvec(_expansion(self.origin, basis.size), raw)
        from_formula = np.asarray(np.linalg.inv(moved.raw_matrix()), np.float64)
        coefficients = np.matvec(from_formula, found.estimates)
        return DenseSolution(
            coefficients,
            raw,
            basis.combine(coefficients, sample.x),
            found.weighted_residuals,
            found.covariance.mapped(from_formula),
            found.rank,
            basis.raw_matrix(),
        )


@lru_cache(maxsize=64)
def _raw_coefficients(names: tuple[str, ...]) -> tuple[tuple[str, Node], ...]:
    """Each in the coefficients about an origin of −CONSTANT."""

    def raw(power: int) -> Node:
        higher = range(power, len(names))
        return sum(
            (number(math.comb(k, power)) * symbol(names[k]) * CONSTANT ** number(k - power) for k in higher),
            ZERO,
        )

    return tuple((name, raw(power)) for power, name in enumerate(names))


def _expansion(origin: Floats, size: int) -> Floats:
    """Column k holds (x − origin)ᵏ in ascending powers of x."""
    powers = np.arange(size)
    binomials = special.comb(powers, powers[:, None]).round()
    return np.asarray(binomials * (-origin[:, None, None]) ** np.maximum(powers - powers[:, None], 0))
