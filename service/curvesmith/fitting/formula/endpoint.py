"""Derivatives at x = 0, where a formula with powers of x or with x in a divisor begins.

There the chain rule can leave 0·∞, which `derivatives` takes as 0. That is right for the slope in a
parameter. In x it may be anything: the slope of 1/(1 + (a/x)^b) at 0 is 0, 1/a or infinite, as b is above,
at or below 1.
"""

import math
from collections.abc import Mapping

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.formula.formula import Formula
from curvesmith.fitting.formula.singularities import series_at_zero
from curvesmith.fitting.formula.tree import (
    ZERO,
    Node,
    apply,
    number,
    substitute,
    symbol,
    walk,
    without_limits,
)


def derivative_at_zero(formula: Formula, order: int, values: Mapping[str, Floats]) -> Floats:
    """The derivative from above in the only variable; not finite if it has none. Each value is (series,)."""
    (variable,) = formula.variables
    slope = formula
    for _ in range(order):
        slope = slope.derivative(variable)
    known = {**values, variable: np.zeros(1)}
    slopes = np.array(slope.rewrite(_showing_nan).evaluate(known))
    for index in np.flatnonzero(np.isnan(slopes)):
        own = {name: float(column[index]) for name, column in values.items()}
        root = substitute(without_limits(formula.root), {symbol(name): number(own[name]) for name in own})
        term = _derivative_of_series(root, variable, order) if np.isfinite(list(own.values())).all() else None
        if term:
            slopes[index] = Formula("", term, (variable,), ()).evaluate({variable: np.zeros(1)})[0]
    return slopes


def _showing_nan(root: Node) -> Node:
    rebuilt: dict[Node, Node] = {}
    for node in walk([root]):
        operands = [rebuilt[operand] for operand in node.operands]
        rebuilt[node] = apply(node.operation.replace("chain", "*"), *operands) if operands else node
    return rebuilt[root]


def _derivative_of_series(root: Node, variable: str, order: int) -> Node | None:
    series = series_at_zero(root, variable, order)
    if series is None:
        return None
    powers = [power for power in series.terms if power <= order]
    if any(power % 1 or power < 0 or variable in series.terms[power].node.names for power in powers):
        return None
    return series.terms[order].node * number(math.factorial(order)) if order in series.terms else ZERO
