"""Named formulas in a fit's coefficients, and in each other."""

from collections.abc import Mapping
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.budget import CALL_WORK, Budget, Limits
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.errors import InvalidFormula, InvalidRequest, pointer_to, quote, suggestion
from curvesmith.fitting.formula.derivatives import differentiate
from curvesmith.fitting.formula.formula import parse
from curvesmith.fitting.formula.tape import Tape
from curvesmith.fitting.formula.tree import Node, substitute, symbol
from curvesmith.fitting.model import Solution


class Derived:
    def __init__(self, names: tuple[str, ...], fixed: frozenset[str], nodes: Mapping[str, Node]) -> None:
        self.names, self.fixed, self.labels = names, fixed, tuple(nodes)
        self.quantities = (*map(symbol, names), *nodes.values())  # the coefficients, and then the derived

    @cached_property
    def _slopes(self) -> tuple[Tape, np.ndarray]:
        """A tape of the derived values and their slopes that are not zero, and where those slopes belong."""
        count = len(self.names)
        pairs = [
            (row, self.names.index(name))
            for row in range(count, len(self.quantities))
            for name in sorted(self.quantities[row].names - self.fixed)
        ]
        slopes = [differentiate(self.quantities[row], self.names[place]) for row, place in pairs]
        places = np.array([row * count + place for row, place in pairs], np.intp)
        return Tape([*self.quantities[count:], *slopes], self.names, ()), places

    def evaluate(self, coefficients: Floats, budget: Budget) -> tuple[Floats, Floats]:
        """All quantities, (series, quantities), and their slopes in the coefficients."""
        (tape, places), (series, count), size = self._slopes, coefficients.shape, len(self.quantities)
        budget.spend(
            series * (10 * tape.steps + size * count),
            "the derived quantities",
            memory=16 * series * size * count,
        )
        outputs, slopes = tape.evaluate(coefficients)[..., 0].T, np.zeros((series, size * count))
        slopes[:, : count * count : count + 1] = 1
        slopes[:, places] = outputs[:, len(self.labels) :]
        return np.concatenate([coefficients, outputs[:, : len(self.labels)]], axis=1), slopes.reshape(
            series, size, count
        )


@lru_cache(maxsize=256)
def unlabelled(names: tuple[str, ...], fixed: frozenset[str], nodes: tuple[Node, ...]) -> Derived:
    return Derived(names, fixed, {str(place): node for place, node in enumerate(nodes)})


def derived_quantities(solution: Solution, asked: Mapping[str, str], budget: Budget) -> Derived:
    """The model's own, and those asked for."""
    if asked:
        budget.spend(20 * CALL_WORK * sum(map(len, asked.values())), "the derived quantities")
    return _read(
        solution.names, solution.fixed, tuple(solution.derived.items()), tuple(asked.items()), budget.limits
    )


@lru_cache(maxsize=256)
def _read(
    names: tuple[str, ...],
    fixed: frozenset[str],
    own: tuple[tuple[str, str], ...],
    asked: tuple[tuple[str, str], ...],
    limits: Limits,
) -> Derived:
    texts, trees = dict(own + asked), {}
    for label, text in texts.items():
        pointer = pointer_to("derived", label)
        if label in names and (label, text) in asked:
            raise InvalidRequest(
                f"{quote(label)} is a coefficient; give the derived quantity another name.", pointer
            )
        formula = parse(text, (), limits, pointer)
        if formula.system is not None:
            raise InvalidFormula("A derived quantity cannot be a differential equation.", pointer, 1)
        for name in formula.parameters:
            if name not in names and name not in texts:
                advice = suggestion(name, [*names, *texts])
                raise InvalidFormula(
                    f"{quote(name)} is not a coefficient of this model.{advice}", pointer, text.find(name) + 1
                )
        trees[label] = formula.root
    uses = {label: sorted(tree.names.difference(names)) for label, tree in trees.items()}
    try:
        order = list(TopologicalSorter(uses).static_order())
    except CycleError as cycle:
        loop = cycle.args[1]
        raise InvalidFormula(
            f"The derived quantities {' and '.join(map(quote, loop[1:]))} are defined by themselves. Write "
            "one in the coefficients.",
            pointer_to("derived", loop[0]),
            1,
        ) from None
    for label in order:
        trees[label] = substitute(trees[label], {symbol(name): trees[name] for name in uses[label]})
    return Derived(names, fixed, trees)
