"""A state as a node: an opaque function of x and of the system's inputs, whose derivatives are nodes too.

So a formula with differential equations is a tree like any other. Its parameters can be fixed or tied by
substitution, and those outside the equations are still found to be linear.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from curvesmith.fitting.formula.system import System
from curvesmith.fitting.formula.tree import Node, apply, substitute, symbol, walk


@dataclass(frozen=True)
class Accuracy:
    tolerance: float  # of one step, relative to each state
    most_steps: int


# Errors add up to about the tolerance over a few time constants, and to 8 digits over dozens of cycles.
FINE = Accuracy(1e-10, 100_000)
ROUGH = Accuracy(1e-5, 8192)  # enough to tell optima apart; a cycle takes about 15 steps
LONGEST_WORK = 5e7  # nanoseconds of an integration that uses up its steps, which no input shows beforehand


class State(str):
    """The operation of such a node. Its operands are x, and then a value for each of `system.inputs`."""

    system: System
    place: int  # among the states
    varied: int | None  # for a sensitivity, the input that it is the derivative in
    accuracy: Accuracy

    def __new__(
        cls, system: System, place: int, varied: int | None = None, accuracy: Accuracy = FINE
    ) -> "State":
        # Equal trees are one object, and this keeps them alive, so their ids tell systems apart.
        trees = [id(tree) for tree in system.trees]
        own = super().__new__(
            cls, f"state {place} {varied} {accuracy} {system.variable} {system.states} {trees}"
        )
        own.system, own.place, own.varied, own.accuracy = system, place, varied, accuracy
        return own

    def node(self, operands: tuple[Node, ...], place: int, varied: int | None = None) -> Node:
        """Another state or sensitivity of the same solution."""
        return apply(State(self.system, place, varied, self.accuracy), *operands)


def solved(system: System) -> dict[Node, Node]:
    """For the symbol of each state, its node."""
    operands = [symbol(name) for name in (system.variable, *system.inputs)]
    return {symbol(name): apply(State(system, k), *operands) for k, name in enumerate(system.states)}


def state_nodes(*roots: Node) -> list[tuple[State, Node]]:
    return [(node.operation, node) for node in walk(roots) if isinstance(node.operation, State)]


def _meanings(system: System, operands: tuple[Node, ...]) -> Mapping[Node, Node]:
    return dict(zip(map(symbol, (system.variable, *system.inputs)), operands, strict=True))


def start_of(state: State, operands: tuple[Node, ...]) -> Node:
    return substitute(state.system.start, _meanings(state.system, operands))


def partial(state: State, operands: tuple[Node, ...], operand: int) -> Node:
    """A state's derivative in one of its operands."""
    assert state.varied is None, "there are no second derivatives in the parameters"
    if operand:
        return state.node(operands, state.place, operand - 1)
    states = {symbol(name): state.node(operands, k) for k, name in enumerate(state.system.states)}
    return substitute(state.system.rates[state.place], {**_meanings(state.system, operands), **states})


def with_accuracy(root: Node, accuracy: Accuracy) -> Node:
    changed = {
        node: apply(State(state.system, state.place, state.varied, accuracy), *node.operands)
        for state, node in state_nodes(root)
    }
    return substitute(root, changed)


@lru_cache(maxsize=256)
def opened(root: Node) -> tuple[Node, System | None]:
    """The tree in the symbols of its states again, and their equations in the operands that they have now."""
    found = state_nodes(root)
    if not found:
        return root, None
    system, meanings = found[0][0].system, _meanings(found[0][0].system, found[0][1].operands)
    symbols = {node: symbol(system.states[state.place]) for state, node in found}
    return substitute(root, symbols), system.rewrite(lambda tree: substitute(tree, meanings))
