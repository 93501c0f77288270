"""Formulas as text again, with numbers in place of parameters."""

from collections.abc import Mapping, Sequence

import numpy as np
import orjson

from curvesmith.fitting.arrays import Floats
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
    signed = np.count_nonzero(values < 0, axis=0)
    written = {name: (f"{{{k}}}", _SIGNED if signed[k] else _ATOM) for k, name in enumerate(names)}
    written |= {name: (text.replace("{", "{{").replace("}", "}}"), _ATOM) for name, text in variables.items()}
    template = _write(root, written)
    columns = [write_numbers(column + 0.0) for column in values.T]
    lines = "\n".join(map(template.format, *columns) if columns else [template.format()] * len(values))
    return lines.replace("--", "").replace("+ -", "- ").replace("- -", "+ ").split("\n")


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
