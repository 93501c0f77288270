"""Formulas as text again, with numbers in place of parameters."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
import orjson

from curvesmith.fitting.arrays import Floats, any_along
from curvesmith.fitting.formula.tree import Node, walk

_SUM, _PRODUCT, _SIGNED, _POWER, _ATOM = range(5)
# Each operator's text and binding, and the least binding that its operands may have without brackets.
_OPERATORS = {
    "+": ("{} + {}", _SUM, (_SUM, _PRODUCT)),
    "-": ("{} - {}", _SUM, (_SUM, _PRODUCT)),
    "*": ("{}*{}", _PRODUCT, (_PRODUCT, _SIGNED)),
    "/": ("{}/{}", _PRODUCT, (_PRODUCT, _SIGNED)),
    "^": ("{}^{}", _POWER, (_ATOM, _SIGNED)),
    "negate": ("-{}", _SIGNED, (_SIGNED,)),
}


def as_names(columns: Sequence[str]) -> list[str]:
    """Distinct names that a formula can have: "Time (s)" becomes Time_s, and "2θ" becomes _2θ."""
    names = [
        name if name.isidentifier() else re.sub(r"^(?=\d|$)", "_", re.sub(r"\W+", "_", name).strip("_"))
        for name in columns
    ]
    return names if len(set(names)) == len(names) else [f"{name}_{k}" for k, name in enumerate(names, 1)]


def write_numbers(values: Floats) -> list[str]:
    """The shortest text that reads back as exactly each value, in row order."""
    if not values.size:
        return []
    listed = orjson.dumps(np.ascontiguousarray(values, np.float64).ravel(), option=orjson.OPT_SERIALIZE_NUMPY)
    return (listed[1:-1].decode() + ",").replace(".0,", ",").split(",")[:-1]


def write_equations(
    root: Node, names: Sequence[str], values: Floats, variables: Mapping[str, str]
) -> list[str]:
    """The formula once for each row of `values`, (series, names). `variables` gives each one's text."""
    signed = tuple(any_along(values < 0, 0).tolist())
    template = _template(root, tuple(names), signed, tuple(variables.items()))
    numbers = write_numbers(values + 0.0)
    columns = [numbers[k :: len(names)] for k in range(len(names))]
    lines = "\n".join(map(template.format, *columns) if columns else [template.format()] * len(values))
    return lines.replace("--", "").replace("+ -", "- ").replace("- -", "+ ").split("\n")


@lru_cache(maxsize=256)
def _template(
    root: Node, names: tuple[str, ...], signed: tuple[bool, ...], variables: tuple[tuple[str, str], ...]
) -> str:
    """The formula with a numbered gap for each name. Those that are `signed` may take a negative number."""
    written = {name: (f"{{{k}}}", _SIGNED if signed[k] else _ATOM) for k, name in enumerate(names)}
    written |= {name: (text.replace("{", "{{").replace("}", "}}"), _ATOM) for name, text in variables}
    return _write(root, written)


def _write(root: Node, symbols: Mapping[str, tuple[str, int]]) -> str:
    written: dict[Node, tuple[str, int]] = {}
    for node in walk([root]):
        operands = [written[operand] for operand in node.operands]
        if node.name:
            written[node] = symbols[node.name]
        elif node.is_number:
            text = "pi" if node.value == np.pi else write_numbers(np.array(node.value))[0]
            written[node] = text, _SIGNED if node.value < 0 else _ATOM
        elif node.operation in _OPERATORS:
            layout, binding, needs = _OPERATORS[node.operation]
            texts = (
                text if has >= need else f"({text})"
                for (text, has), need in zip(operands, needs, strict=True)
            )
            written[node] = layout.format(*texts), binding
        else:
            written[node] = f"{node.operation}({', '.join(text for text, _ in operands)})", _ATOM
    return written[root][0]
