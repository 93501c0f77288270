"""What sets the size of each parameter and state of a system: dimensional analysis, with numbers.

Each term of a rate changes its state on some time scale of the data, the terms of a sum are comparable, the
argument of a function is of order one, a state is about as large as its initial value, and an output as large
as its data. In logarithms these balances are linear equations, which hold only roughly.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.formula.functions import KEEP_DIMENSION, ROOT_POWERS
from curvesmith.fitting.formula.program import Program
from curvesmith.fitting.formula.system import System
from curvesmith.fitting.formula.tree import Node, symbol, terms, walk, without_limits

VARIANTS = 8  # sets of equations, which differ in the values that they take for unknown exponents
_EXPONENTS = (1.0, 2.0, 1.5, 3.0, 0.7, 1.2, 5.0, 0.4)  # usual orders of reactions, and Hill's coefficients
_OF_DATA, _OF_RATE, _OF_SUM, _OF_ARGUMENT = 3.0, 1.0, 0.5, 0.5  # how far each kind of balance is trusted
_COMPARISONS = ("<", "<=", "atan2")
LOGARITHMS = {"log": 1.0, "log10": math.log(10), "log2": math.log(2)}


@dataclass(frozen=True)
class Balances:
    """Equations in the logarithms of the parameters, states, variables and outputs, and a constant."""

    equations: Floats  # (VARIANTS, count, those)
    weights: Floats  # (count,)
    paces: (
        Floats  # (count, terms): 1 where a balance is off by how many times faster than the span a term acts
    )
    exponents: Floats  # (VARIANTS, parameters): the values taken, and NaN for the other parameters
    is_moment: Flags  # a parameter that is a place along x, such as the time of a dose
    is_start: Flags  # the initial x


def find_balances(
    system: System, outputs: Sequence[Node], names: Sequence[str], variables: Sequence[str]
) -> Balances:
    """`outputs` are in the symbols of the states. The balance of a logarithm's is that of its argument."""
    system = system.rewrite(without_limits)
    outputs = [without_limits(root.operands[0] if root.operation in LOGARITHMS else root) for root in outputs]
    nodes = walk([*system.trees, *outputs])
    powers = [
        node.operands[1] for node in nodes if node.operation == "^" and node.operands[1].names <= {*names}
    ]
    in_exponents = [name for name in names if any(name in power.names for power in powers)]
    exponents, variants = np.full((VARIANTS, len(names)), np.nan), []
    for variant in range(VARIANTS if in_exponents else 1):
        taken = {name: _EXPONENTS[variant * (2 * k + 1) % VARIANTS] for k, name in enumerate(in_exponents)}
        exponents[variant] = [taken.get(name, np.nan) for name in names]
        values = dict(zip(powers, Program(powers).run(taken).tolist(), strict=True)) if powers else {}
        variants.append(_balances(system, outputs, [*names, *system.states, *variables], values))
    paced = list(dict.fromkeys(term for _, _, term in variants[0] if term))
    equations = np.array(
        [[row for row, _, _ in variant] for variant in variants] * (VARIANTS // len(variants))
    )
    usable = np.isfinite(equations).all(axis=(0, 2))
    is_start = np.array([system.start is symbol(name) for name in names], bool)
    moments = _moments(nodes, system.variable, {name for name in names if symbol(name) is system.start})
    return Balances(
        equations[:, usable],
        np.array([weight for _, weight, _ in variants[0]])[usable],
        np.array([[term is each for each in paced] for _, _, term in variants[0]], np.float64)[usable],
        exponents,
        np.array([name in moments for name in names], bool),
        is_start,
    )


def _balances(
    system: System, outputs: Sequence[Node], symbols: Sequence[str], powers: Mapping[Node, float]
) -> list[tuple[Floats, float, Node | None]]:
    """Each with its weight, and the term whose pace it holds. Those of a zero are NaN."""
    units = np.eye(len(symbols) + len(outputs) + 1)
    sizes: dict[Node, Floats] = dict(zip(map(symbol, symbols), units, strict=False))
    found: list[tuple[Floats, float, Node | None]] = []
    none, span = 0 * units[0], sizes[symbol(system.variable)]
    rate_terms = [[term for _, term in terms(rate)] for rate in system.rates]
    for node in walk(
        [*(term for each in rate_terms for term in each), *system.initial, system.start, *outputs]
    ):
        operation, inner = node.operation, [sizes[operand] for operand in node.operands]
        if node.is_number:
            sizes[node] = units[-1] * (math.log(abs(node.value)) if node.value else math.nan)
        elif operation in ("*", "/"):
            sizes[node] = inner[0] + inner[1] if operation == "*" else inner[0] - inner[1]
        elif operation in ROOT_POWERS or (operation == "^" and node.operands[1] in powers):
            sizes[node] = inner[0] * (ROOT_POWERS.get(operation) or powers[node.operands[1]])
        elif operation in (*KEEP_DIMENSION, *_COMPARISONS):
            alike = [each for each in inner[operation == "if" :] if np.isfinite(each).all()] or inner[-1:]
            if system.variable in node.names and any(each is span for each in alike):
                alike = [span, *(each for each in alike if each is not span and each[:-1].any())]
                sizes[node] = span  # a number beside x may be a calendar year
            else:
                sizes[node] = np.mean(alike, axis=0)
            found += [(each - alike[0], _OF_SUM, None) for each in alike[1:]]
            sizes[node] = none if operation in _COMPARISONS else sizes[node]
        elif inner:
            sizes[node], pace = none, node if system.variable in node.names else None
            found += [(each, _OF_ARGUMENT, pace) for each in inner if operation not in ("step", "sign")]
    for name, own, initial in zip(system.states, rate_terms, system.initial, strict=True):
        state = sizes[symbol(name)]
        found += [(sizes[term] + span - state, _OF_RATE, term) for term in own]
        found.append((sizes[initial] - state, _OF_SUM if initial.is_number else _OF_RATE, None))
    return found + [(sizes[root] - units[len(symbols) + k], _OF_DATA, None) for k, root in enumerate(outputs)]


def _moments(nodes: Sequence[Node], variable: str, known: set[str]) -> set[str]:
    """The names that x is compared with or counted from. In x < t0 + duration, that is the first alone."""
    sums = [
        node.operands[0] - node.operands[1] if node.operation in _COMPARISONS else node
        for node in nodes
        if node.operation in ("+", "-", *_COMPARISONS) and variable in node.names
    ]
    for names in sorted(([term.name for _, term in terms(each) if term.name] for each in sums), key=len):
        if variable in names and len(names) > 1 and known.isdisjoint(names):
            known.add(next((name for name in names if name != variable), ""))
    return known
