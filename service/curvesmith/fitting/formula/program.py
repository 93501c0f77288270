"""Trees laid out as a list of NumPy calls, with each shared subexpression computed once."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.formula.functions import ALL_FUNCTIONS
from curvesmith.fitting.formula.tree import ZERO, Node, walk


def _chain(left: Floats, right: Floats) -> Floats:
    result = np.asarray(left * right)
    result[np.isnan(result)] = 0
    return result


_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "chain": _chain,
    "/": np.divide,
    "negate": operator.neg,
}
# pow() is many times slower than multiplying, above all for a negative base.
_SMALL_POWERS: dict[float, Callable[..., Any]] = {
    2: lambda base, _: base * base,
    3: lambda base, _: base * base * base,
    4: lambda base, _: np.square(base * base),
    -2: lambda base, _: np.divide(1.0, base * base),
}


def _step_of(node: Node) -> tuple[Callable[..., Any], float]:
    """How to compute a node from its operands, and the work of one value."""
    if node.operation in ALL_FUNCTIONS:
        function = ALL_FUNCTIONS[node.operation]
        return function.compute, function.work
    if node.operation != "^":
        return _OPERATORS[node.operation], 1.0
    small = _SMALL_POWERS.get(node.operands[1].value)
    return (small, 2.0) if small else (np.power, 20.0)


class Program:
    def __init__(self, outputs: Sequence[Node]) -> None:
        nodes = walk(outputs)
        slot = {node: index for index, node in enumerate(nodes)}
        last_use = {operand: node for node in nodes for operand in node.operands}
        last_use |= dict.fromkeys(outputs, ZERO)  # which uses nothing, so outputs are never released
        self._inputs = [(slot[node], node.name) for node in nodes if node.name]
        self._constants: list[Any] = [np.float64(node.value) for node in nodes]
        self._steps = []
        self.work = 1.0  # for one point, in the budget's units
        vacant: list[int] = []  # a result takes the slot of a spent operand, and so releases its memory
        for node in nodes:
            if node.operands:
                compute, work = _step_of(node)
                fetch = operator.itemgetter(*(slot[operand] for operand in node.operands))
                spent = (each for each in dict.fromkeys(node.operands) if last_use[each] is node)
                vacant += [slot[operand] for operand in spent if operand.operands]
                slot[node] = vacant.pop() if vacant else slot[node]
                self._steps.append((slot[node], compute, fetch, len(node.operands) == 1))
                self.work += work
        self._outputs = [slot[node] for node in outputs]
        called = (ALL_FUNCTIONS[node.operation].compute for node in nodes if node.operation in ALL_FUNCTIONS)
        # Whether it can compute in longdouble, which NumPy's own functions can and SciPy's cannot.
        self.extends = all(getattr(np, function.__name__, None) is function for function in called)
        self.size = len(outputs)
        self.calls = len(self._steps) + 1

    def run(self, values: Mapping[str, Any]) -> list[Floats]:
        """Each output, in the shape that its own symbols broadcast to."""
        slots = self._constants.copy()
        for index, name in self._inputs:
            slots[index] = values[name]
        for index, compute, fetch, unary in self._steps:
            slots[index] = compute(fetch(slots)) if unary else compute(*fetch(slots))
        return [slots[index] for index in self._outputs]
