"""Keeps a formula from passing through infinity, for languages in which that is an error.

At a dose of 0, ec50/x is infinite and the logistic is its plateau. Python, Excel and SQL stop at dividing.
So wherever a part of the formula turns an infinity back into a constant, it is given that constant directly.
"""

from collections.abc import Mapping

import numpy as np

from curvesmith.exporting.language import COMPARISONS
from curvesmith.exporting.routine import argument
from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.budget import CALL_WORK, Budget
from curvesmith.fitting.curves.brackets import narrow
from curvesmith.fitting.formula.program import Program
from curvesmith.fitting.formula.tree import Node, apply, choose, number, walk

_NEGLIGIBLE = 1e-150  # even its square does not underflow
_DISTANCES = np.geomspace(1e-2, 1e9, 45)  # from the data, in its spans
_X = argument(0)


def probes_around(low: float, high: float, marks: Floats) -> Floats:
    """Arguments at which to look for infinities: over the data, far beyond it, and at each of `marks`."""
    beyond = (high - low or abs(low) or 1.0) * _DISTANCES
    return np.unique(np.r_[low - beyond, np.linspace(low, high, 65), high + beyond, marks])


def guarded(
    root: Node, constants: Mapping[str, float], probes: Floats, underflow: bool, budget: Budget
) -> Node:
    """With `underflow`, an exponential is also kept from falling to 0."""
    known = {name: np.float64(value) for name, value in constants.items()}

    def evaluate(nodes: list[Node], x: Floats) -> list[Floats]:
        program = Program(nodes)
        budget.spend(
            program.work * (x.size + 10 * CALL_WORK), "the size of the curve", memory=8 * len(nodes) * x.size
        )
        return [np.broadcast_to(value, x.shape) for value in program.run({**known, _X.name: x})]

    def edge(node: Node, limit: float, outer: float, inner: float) -> Node:
        near, _ = narrow(
            np.array([outer]), np.array([inner]), lambda x: _is_at(evaluate([node], x)[0], limit)
        )
        return number(near[0])

    def guard(node: Node, inner: Node, troubled: Flags) -> Node:
        own = values[node]
        for end, direction in ((0, 1), (-1, -1)):
            settled = np.logical_and.accumulate(_is_at(own, own[end])[::direction])[::direction]
            if (settled & troubled).any() and not settled.all():
                ordered, count = probes[::direction], settled.sum()
                bound = edge(node, own[end], ordered[count - 1], ordered[count])
                inner = choose(apply("<=", *(_X, bound)[::direction]), number(own[end]), inner)
                troubled = troubled & ~settled
        if troubled.all() and _is_at(own, own[0]).all():
            return number(own[0])
        alone = troubled & ~np.r_[False, troubled[:-1]] & ~np.r_[troubled[1:], False]
        for x, value in zip(probes[alone], own[alone], strict=True):
            inner = choose(apply("==", _X, number(x)), number(value), inner)
        return inner

    nodes = walk([root])
    values = dict(zip(nodes, evaluate(nodes, probes), strict=True))
    rebuilt: dict[Node, Node] = {}
    for node in nodes:
        if not node.operands:
            rebuilt[node] = node
            continue
        rebuilt[node] = apply(node.operation, *(rebuilt[operand] for operand in node.operands))
        troubled = np.isinf([values[operand] for operand in node.operands]).any(axis=0) & np.isfinite(
            values[node]
        )
        if underflow and node.operation == "exp":
            troubled |= values[node] == 0
        if troubled.any() and node.operation not in ("if", *COMPARISONS):
            rebuilt[node] = guard(node, rebuilt[node], troubled)
    return rebuilt[root]


def _is_at(values: Floats, limit: float) -> Flags:
    return np.asarray(np.abs(values - limit) <= _NEGLIGIBLE)
