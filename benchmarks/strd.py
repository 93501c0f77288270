"""Reads NIST's Statistical Reference Datasets for regression, in NIST's own .dat format.

The files are at https://www.itl.nist.gov/div898/strd/. Put them in a folder `strd` inside the folder that
CURVESMITH_REFERENCE_DATA names.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

LINEAR = (
    "Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley",
    "Wampler1", "Wampler2", "Wampler3", "Wampler4", "Wampler5",
)  # fmt: skip
NONLINEAR = (
    "Misra1a", "Chwirut2", "Chwirut1", "Lanczos3", "Gauss1", "Gauss2", "DanWood", "Misra1b", "Kirby2",
    "Hahn1", "Nelson", "MGH17", "Lanczos1", "Lanczos2", "Gauss3", "Misra1c", "Misra1d", "Roszman1",
    "ENSO", "MGH09", "Thurber", "BoxBOD", "Rat42", "MGH10", "Eckerle4", "Rat43", "Bennett5",
)  # fmt: skip


@dataclass(frozen=True)
class Problem:
    x: np.ndarray | dict[str, np.ndarray]
    y: np.ndarray
    model: dict
    names: list[str]  # of the coefficients in a response, in NIST's order
    values: np.ndarray
    stderrs: np.ndarray
    certified_digits: int
    starts: tuple[np.ndarray, ...] = ()
    ss_residual: float | None = None

    def request(self, start: np.ndarray | None = None) -> dict:
        model = dict(self.model)
        if start is not None:
            model["parameters"] = {name: {"start": at} for name, at in zip(self.names, start, strict=True)}
        return {"x": self.x, "y": self.y, "model": model, "predict": False}

    def digits(self, response: dict) -> tuple[float, float]:
        """The correct digits of the worst coefficient and of the worst standard error."""
        found = {entry["name"]: (entry["value"], entry["stderr"]) for entry in response["coefficients"]}
        estimates = np.array([found[name] for name in self.names], float).T
        certified = np.array([self.values, self.stderrs])
        # NIST's log relative error, which is the absolute error where the certified value is zero.
        errors = np.abs(estimates - certified) / np.where(certified == 0, 1, np.abs(certified))
        worst = np.clip(np.nan_to_num(errors, nan=1).max(axis=1), 10.0**-self.certified_digits, 1)
        return tuple(np.abs(np.log10(worst)).tolist())

    def is_optimum(self, ss_residual: float) -> bool:
        # The second term is the rounding of y, which is all that Lanczos1's residuals are.
        return ss_residual <= self.ss_residual * (1 + 1e-6) + 1e-26 * float(self.y @ self.y)


def read(reference: Path, name: str) -> Problem:
    text = (reference / "strd" / f"{name}.dat").read_text()
    first, last = map(int, re.search(r"Data +\(lines +(\d+) +to +(\d+)\)", text).groups())
    y, *columns = np.loadtxt(text.splitlines()[first - 1 : last]).T
    x = columns[0] if len(columns) == 1 else {f"x{k}": column for k, column in enumerate(columns, 1)}
    return _linear(text, x, y) if name in LINEAR else _nonlinear(text, x, y)


def _linear(text: str, x: np.ndarray | dict, y: np.ndarray) -> Problem:
    indices, values, stderrs = np.array(re.findall(r"^ +B(\d+) +(\S+) +(\S+) *$", text, re.M), float).T
    if isinstance(x, dict):
        return Problem(x, y, {"type": "linear"}, ["intercept", *x], values, stderrs, 15)
    model = {"type": "polynomial", "degree": int(indices[-1]), "intercept": bool(indices[0] == 0)}
    return Problem(x, y, model, [f"c{index:.0f}" for index in indices], values, stderrs, 15)


def _nonlinear(text: str, x: np.ndarray | dict, y: np.ndarray) -> Problem:
    left, right = re.search(r"^ +(y|log\[y\]) += (.*?)\+ +e *$", text, re.M | re.S).groups()
    formula = "".join(right.split()).replace("[", "(").replace("]", ")").replace("arctan", "atan")
    rows = np.array(re.findall(r"^ +(b\d+) += +(\S+) +(\S+) +(\S+) +(\S+) *$", text, re.M))
    *starts, values, stderrs = rows[:, 1:].astype(float).T
    return Problem(
        x,
        y if left == "y" else np.log(y),
        {"type": "formula", "expression": formula},
        rows[:, 0].tolist(),
        values,
        stderrs,
        11,
        tuple(starts),
        float(re.search(r"Residual Sum of Squares: +(\S+)", text)[1]),
    )
