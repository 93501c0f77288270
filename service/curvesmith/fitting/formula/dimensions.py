"""The dimension of each parameter, as powers of the variables and of y.

Terms of a sum have one dimension, and a function's argument has none. Those are linear equations in the
powers. They size a parameter that no single place in the formula does, as v in v²/g·ln cosh(g·x/v).
"""

from collections.abc import Collection, Sequence

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.formula.functions import KEEP_DIMENSION, ROOT_POWERS
from curvesmith.fitting.formula.tree import ONE, ZERO, Node, apply, number, symbol, walk, without_limits

_RATIOS = ("atan2", "sign", "step", "<", "<=")  # the operands have one, and the result has none


def natural_sizes(
    roots: Sequence[Node], names: Sequence[str], variables: Collection[str], level: Node
) -> dict[str, Node]:
    """For the parameters whose dimension the formula settles. The last root has that of `level`."""
    bases = [*(symbol(name) for name in sorted(variables)), level]
    symbols = [*map(symbol, names), *bases]
    equations = _equations(
        [*map(without_limits, roots)], dict(zip(symbols, np.eye(len(symbols)), strict=True)), level
    )
    own, given = np.split(equations, [len(names)], axis=1)
    inverse = np.linalg.pinv(own, rtol=1e-9)
    powers = -inverse @ given
    # A constant in the formula may have a dimension of its own, and then that unit is fixed.
    powers *= (np.abs(own @ powers + given) < 1e-6).all(axis=0)
    sizes = {}
    for name, row, settled in zip(names, powers.round(6), (inverse @ own).diagonal() > 1 - 1e-6, strict=True):
        if settled:
            sizes[name] = ONE
            for base, power in zip(bases, row.tolist(), strict=True):
                sizes[name] *= apply("abs", base) ** number(power) if power else ONE
    return sizes


def _equations(roots: Sequence[Node], symbols: dict[Node, Floats], level: Node) -> Floats:
    """Combinations of the dimensions of `symbols` that must vanish. That of x^n is open, and left out."""
    none = np.zeros(len(symbols))
    found, equations = dict(symbols), [none]
    for node in walk(roots):
        operation, inner = node.operation, [found[operand] for operand in node.operands]
        if operation == "if":
            del inner[0]
        if not inner:
            found.setdefault(node, none + np.nan if node is ZERO else none)
        elif operation in ("*", "/"):
            found[node] = inner[0] + inner[1] if operation == "*" else inner[0] - inner[1]
        elif operation in ROOT_POWERS:
            found[node] = inner[0] * ROOT_POWERS[operation]
        elif operation == "^":
            equations.append(inner[1])
            exponent = node.operands[1]
            found[node] = np.where(inner[0], inner[0] * (exponent.value if exponent.is_number else np.nan), 0)
        elif operation in (*KEEP_DIMENSION, *_RATIOS, "voigt"):
            first = next((each for each in inner if np.isfinite(each).all()), inner[0])
            equations += [each - first for each in inner]
            found[node] = first if operation in KEEP_DIMENSION else none if operation in _RATIOS else -first
        else:
            equations += inner
            found[node] = none
    equations.append(found[roots[-1]] - symbols[level])
    return np.array([each for each in equations if np.isfinite(each).all()])
