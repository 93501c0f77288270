"""A formula with its bounds, fixed values and starts: the least-squares problem, apart from the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.formula.formula import Formula
from curvesmith.fitting.formula.program import Program
from curvesmith.fitting.formula.tree import Node, apply, number, substitute, symbol
from curvesmith.fitting.nonlinear.descent import Descent, descend
from curvesmith.fitting.nonlinear.plan import Plan
from curvesmith.fitting.nonlinear.points import Points
from curvesmith.fitting.nonlinear.projection import Bounds, Projection
from curvesmith.fitting.nonlinear.separation import Separation, separate
from curvesmith.fitting.nonlinear.symmetry import Symmetries


@dataclass(frozen=True)
class Problem:
    """Coefficients are (rows, len(names)), fixed ones included. It is built once and serves many fits."""

    formula: Formula
    bounds: Mapping[str, Bounds]  # of every parameter that is not fixed
    fixed: Mapping[str, float]
    starts: Mapping[str, float]
    log_scale: bool

    @property
    def names(self) -> tuple[str, ...]:
        return self.formula.parameters

    @cached_property
    def free(self) -> Flags:
        return np.array([name in self.bounds for name in self.names], bool)

    @cached_property
    def whole(self) -> Projection:
        """The problem in all the free parameters, on the scale of `Sample.y`."""
        return Projection(apply("log", self._root) if self.log_scale else self._root, [], self.bounds)

    @cached_property
    def plan(self) -> Plan:
        """The search on the scale of y itself, where parameters can be linear."""
        return Plan(separate(self._root, self.bounds, self.formula.variables), self.formula.variables)

    @cached_property
    def logarithmic_plan(self) -> Plan:
        return Plan(Separation(self.whole.offset, dict(self.bounds)), self.formula.variables, self._root)

    @cached_property
    def recovery(self) -> Program:
        """The free parameters from the coefficients of `plan`, and then the exponents on the way."""
        separation = self.plan.separation
        parameters = [separation.recovered.get(name, symbol(name)) for name in self.bounds]
        return Program([*parameters, *separation.exponents])

    @cached_property
    def regrouped(self) -> frozenset[str]:
        """The parameters that are quotients or angles of the plan's coefficients."""
        recovered = self.plan.separation.recovered
        return frozenset(name for name, node in recovered.items() if node.operation in ("/", "atan2"))

    @cached_property
    def symmetries(self) -> Symmetries:
        return Symmetries(self._root, self.plan, self.bounds, self.starts)

    @cached_property
    def _root(self) -> Node:
        return substitute(
            self.formula.root, {symbol(name): number(value) for name, value in self.fixed.items()}
        )

    def complete(self, values: Floats) -> Floats:
        """All coefficients from the free ones."""
        if not self.fixed:
            return values
        coefficients = np.tile([self.fixed.get(name, 0.0) for name in self.names], (len(values), 1))
        coefficients[:, self.free] = values
        return coefficients

    def linearise(self, points: Points, coefficients: Floats) -> tuple[Floats, Floats]:
        """Weighted residuals, (rows, n), and the weighted Jacobian of the fit, (rows, n, names)."""
        stack = self.whole.stack(points, coefficients[:, self.free])
        jacobian = np.zeros((*stack.shape[1:], len(self.names)))
        jacobian[..., self.free] = np.moveaxis(stack[:-1], 0, 2)
        return stack[-1], jacobian

    def polish(self, points: Points, start: Floats, budget: Budget, free: Flags | None = None) -> Descent:
        """The optimum nearest to each row of coefficients. Those not `free`, (1 or rows, names), stay."""
        movable = None if free is None else free[..., self.free]
        end, settled = descend(self.whole, points, start[:, self.free], budget, free=movable)
        return Descent(end._replace(values=self.complete(end.values)), settled)
