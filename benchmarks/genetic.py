"""One fit by pyeq3's genetic search. It is no dependency of this project: `pip install pyeq3` first."""

import re
from collections.abc import Mapping

import numpy as np

_FUNCTIONS = {"exp": "exp", "log": "log", "sqrt": "sqrt", "sin": "sin", "cos": "cos", "atan": "arctan"}


def can_fit(formula: str) -> bool:
    return set(re.findall(r"(\w+)\(", formula)) <= _FUNCTIONS.keys()


def least_squares(formula: str, columns: Mapping[str, np.ndarray], y: np.ndarray) -> float:
    """The sum of squares that it reaches."""
    import pyeq3

    names = _FUNCTIONS | {"pi": "pi"} | dict(zip(columns, "XY", strict=False))

    def rename(name: re.Match) -> str:  # it allows no digits in a name
        return names.setdefault(name[0], "b" + chr(ord("A") + sum(new[0] == "b" for new in names.values())))

    text = re.sub(r"(?<![\d.])\b[A-Za-z]\w*", rename, formula).replace("^", "**")
    models = pyeq3.Models_3D if len(columns) == 2 else pyeq3.Models_2D
    model = models.UserDefinedFunction.UserDefinedFunction(inUserFunctionString=text)
    table = "\n".join(" ".join(map(repr, row)) for row in np.c_[(*columns.values(), y)].tolist())
    pyeq3.dataConvertorService().ConvertAndSortColumnarASCII(table, model, False)
    return model.CalculateAllDataFittingTarget(model.Solve())
