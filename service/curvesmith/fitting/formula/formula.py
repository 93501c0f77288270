"""A user's formula: parsed once, then evaluated and differentiated on arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.budget import Limits, require_at_most
from curvesmith.fitting.formula.derivatives import differentiate
from curvesmith.fitting.formula.functions import FUNCTIONS
from curvesmith.fitting.formula.parsing import Parser
from curvesmith.fitting.formula.program import Program
from curvesmith.fitting.formula.tree import Node, walk


@dataclass(frozen=True)
class Formula:
    text: str  # as the user wrote it; a derivative has none
    root: Node
    variables: tuple[str, ...]  # those on offer; the formula need not use them all
    parameters: tuple[str, ...]  # every other name, in order of appearance
    _derivatives: dict[str, "Formula"] = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def program(self) -> Program:
        return Program([self.root])

    @cached_property
    def gradient(self) -> Program:
        """The value, and then its derivative in each parameter."""
        return Program([self.root, *(differentiate(self.root, name) for name in self.parameters)])

    def evaluate(self, values: Mapping[str, Floats]) -> Floats:
        """The formula's value, in the shape that all of `values` broadcast to. It may be read-only."""
        result = np.asarray(self.program.run(values)[0])
        shape = np.broadcast_shapes(*{np.shape(value) for value in values.values()})
        return result if result.shape == shape else np.broadcast_to(result, shape)

    def derivative(self, name: str) -> "Formula":
        if name not in self._derivatives:
            self._derivatives[name] = replace(
                self, text="", root=differentiate(self.root, name), _derivatives={}
            )
        return self._derivatives[name]


def parse(text: str, variables: Sequence[str], limits: Limits, pointer: str) -> Formula:
    """Read `text`, in which every name but `variables` is a parameter. Errors point at `pointer`."""
    require_at_most(len(text), limits.formula_length, "characters in a formula", pointer)
    formula = _parse(text, tuple(variables), limits.formula_depth, pointer)
    require_at_most(len(formula.parameters), limits.parameters, "parameters in a formula", pointer)
    return formula


@lru_cache(maxsize=256)
def _parse(text: str, variables: tuple[str, ...], depth: int, pointer: str) -> Formula:
    root = Parser(text, variables, FUNCTIONS, depth, pointer).read()
    names = (node.name for node in walk([root]) if node.name)
    return Formula(text, root, variables, tuple(name for name in names if name not in variables))
