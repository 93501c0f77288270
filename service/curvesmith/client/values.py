"""The parts of the service's answers, with types. Arrays have NaN where the service has null."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from curvesmith.client.answers import Answer, Json, as_records
from curvesmith.client.display import Block, Displayed, Listing, interval, measured, number, shortened
from curvesmith.documents import Dates
from curvesmith.iso8601 import coarsest

Floats: TypeAlias = NDArray[np.float64]
Position: TypeAlias = float | str  # a number, or an ISO 8601 date
Value = TypeVar("Value")


def floats(values: Any) -> Floats:
    array = np.array(values, np.float64)
    array[np.isinf(array)] = np.nan  # as over JSON
    return array


def arrays(values: Any) -> Any:
    """An array or None; for a model with several outputs, a dict of arrays."""
    if isinstance(values, dict):
        return {name: arrays(each) for name, each in values.items()}
    return None if values is None else floats(values)


def positions(values: Any) -> NDArray[Any]:
    """float64, or datetime64 in UTC."""
    if isinstance(values, Dates):
        return coarsest(values.instants)
    if isinstance(next((value for value in values if value is not None), None), str):
        return np.array([value and value.removesuffix("Z") for value in values], "datetime64")
    return floats(values)


class _FromJson:
    @classmethod
    def read(cls, document: Json) -> Self:
        """Every field of the document becomes an attribute, whether the class names it or not."""
        record, known = object.__new__(cls), cls.__dataclass_fields__  # type: ignore[attr-defined]
        fields = vars(record)  # several times as quick as a frozen __init__
        fields.update(document)
        if document.keys() != known.keys():
            fields.update(dict.fromkeys(known.keys() - document.keys()))
            fields.update({name: as_records(document[name]) for name in document.keys() - known.keys()})
        return record


@dataclass(frozen=True)
class Estimate(_FromJson):
    """A coefficient, or a quantity derived from the coefficients."""

    name: str
    value: float
    stderr: float | None
    ci: tuple[float | None, float | None] | None
    p_value: float | None
    fixed: bool
    ci_method: str | None = None

    @classmethod
    def read(cls, document: Json) -> Self:
        ci = document.get("ci") and tuple(document["ci"])
        return super().read(document | {"ci": ci, "fixed": bool(document.get("fixed"))})

    def cells(self) -> list[str]:
        error = "fixed" if self.fixed else number(self.stderr, 3)
        method = " (profile)" * (self.ci_method == "profile")
        return [self.name, measured(self.value, self.stderr), error, interval(self.ci, self.stderr) + method]


@dataclass(frozen=True)
class Estimates(_FromJson):
    """One coefficient over all the series; NaN where a series failed."""

    name: str
    value: Floats
    stderr: Floats
    ci: Floats  # (series, 2)
    p_value: Floats
    difference: "Estimates | None" = None  # from the `reference` series
    ratio: "Estimates | None" = None

    @classmethod
    def read(cls, document: Json) -> Self:
        nothing = [None] * len(document["value"])
        numbers = {
            name: nothing if document.get(name) is None else document[name]
            for name in ("value", "stderr", "ci", "p_value")
        }
        if isinstance(numbers["ci"], list):
            numbers["ci"] = [(None, None) if pair is None else pair for pair in numbers["ci"]]
        contrasts = {
            name: cls.read(document[name] | {"name": document["name"]})
            for name in ("difference", "ratio")
            if document.get(name)
        }
        return super().read(document | arrays(numbers) | contrasts)


@dataclass(frozen=True)
class Metrics(_FromJson, Generic[Value]):
    """Numbers for one fit, with None where one is undefined; arrays for a batch."""

    n: Value
    dof: Value
    ss_total: Value
    ss_residual: Value
    ss_explained: Value
    standard_error: Value
    r_squared: Value
    adjusted_r_squared: Value
    r: Value
    r_squared_log: Value
    rmse: Value
    mae: Value
    max_error: Value
    aic: Value
    aicc: Value
    bic: Value
    chi_squared: Value
    reduced_chi_squared: Value
    deviance: Value
    log_likelihood: Value


@dataclass(frozen=True)
class Notice(_FromJson):
    """A warning. In a batch, `indices` lists the series that it is about."""

    code: str
    message: str
    parameters: list[str] | None
    indices: list[int] | None
    rows: list[int] | None = None

    def __str__(self) -> str:
        return f"Warning ({self.code}): {self.message}"


class Result(Displayed):
    """Each section of the answer is an attribute, and is read only when it is asked for."""

    def __init__(self, answer: Answer) -> None:
        self._answer = answer

    @property
    def json(self) -> Json:
        """The service's whole answer."""
        return self._answer.json

    @property
    def warnings(self) -> list[Notice]:
        return [Notice.read(warning) for warning in self._answer.plain("warnings") or ()]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._answer:
            advice = " Ask for it with include=." if name in ("tests", "diagnostics") else ""
            raise AttributeError(f"This {type(self).__name__} has no {name!r}.{advice}")
        return as_records(self._answer.plain(name))

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._answer.names()})


@dataclass(frozen=True)
class Band:
    lower: Floats
    upper: Floats

    @classmethod
    def read(cls, band: Json | None) -> Any:
        """A band or None; for a model with several outputs, a dict of bands."""
        if not band:
            return None
        if not isinstance(next(iter(band.values())), dict):
            return cls(floats(band["lower"]), floats(band["upper"]))
        if band.keys() == {"lower", "upper"}:
            band = {name: {end: band[end][name] for end in band} for name in band["lower"]}
        return {name: cls.read(each) for name, each in band.items()}


class Predictions(Result):
    """With several outputs, `y`, `derivative` and each band are dicts by name."""

    def __init__(self, answer: Answer) -> None:
        super().__init__(answer)
        x = answer.bulk("x")  # None when it is the x that was sent
        self.x: Any = arrays(x) if x is None or isinstance(x, dict) else positions(x)
        self.y: Floats = arrays(answer.bulk("y"))
        self.derivative: Floats | None = arrays(answer.bulk("derivative"))
        self.confidence: Band | None = Band.read(answer.bulk("confidence"))
        self.prediction: Band | None = Band.read(answer.bulk("prediction"))

    @cached_property
    def extrapolated(self) -> list[int]:
        return self._answer.plain("extrapolated") or []

    def columns(self) -> dict[str, NDArray[Any]]:
        """The arrays by name, as `pandas.DataFrame` takes them."""
        columns = dict(self.x) if isinstance(self.x, dict) else {} if self.x is None else {"x": self.x}
        for field in ("y", "derivative", "confidence", "prediction"):
            found = getattr(self, field)
            for output, values in found.items() if isinstance(found, dict) else [("", found)]:
                name = (output if field == "y" else f"{output}_{field}") if output else field
                if isinstance(values, Band):
                    columns |= {f"{name}_lower": values.lower, f"{name}_upper": values.upper}
                elif values is not None:
                    columns[name] = values
        return columns

    def blocks(self, rows: int | None) -> list[Block]:
        columns, outside = self.columns(), set(self.extrapolated)
        shown, rest = shortened(len(next(iter(columns.values()))), rows)
        digits = [10 if name == "x" else 6 for name in columns]
        cells = [
            [
                *map(number, (values[row] for values in columns.values()), digits),
                "extrapolated" * (row in outside),
            ]
            for row in shown
        ]
        return [Listing([*columns, ""], cells, text_columns=()), rest, list(map(str, self.warnings))]


@dataclass(frozen=True)
class Root(_FromJson):
    x: Position
    ci: list[Position | None] | None
    extrapolated: bool | None = None


@dataclass(frozen=True)
class Solution(_FromJson):
    """Every x at which the curve crosses one y."""

    y: float | None
    status: str  # ok, outside_range, above_curve, below_curve or missing
    roots: list[Root]

    @classmethod
    def read(cls, document: Json) -> Self:
        return super().read(document | {"roots": [Root.read(root) for root in document["roots"]]})


class Solutions(Result, list[Solution]):
    """One solution for each y that was asked for."""

    def __init__(self, answer: Answer) -> None:
        super().__init__(answer)
        self.extend(map(Solution.read, answer.plain("solutions")))

    def _rows(self) -> list[tuple[Solution, Root | None]]:
        return [(each, root) for each in self for root in each.roots or [None]]  # type: ignore[list-item]

    def columns(self) -> dict[str, list[Any]]:
        """As `pandas.DataFrame` takes it: a row for each root or rootless y, or for each of `unknowns`."""
        if table := self._answer.plain("unknowns") or (not self and self._answer.plain("standards")):
            return _concentrations(table)
        rows = self._rows()
        ends = [(root and root.ci) or (None, None) for _, root in rows]
        return {
            "y": [each.y for each, _ in rows],
            "status": [each.status for each, _ in rows],
            "x": [root and root.x for _, root in rows],
            "x_lower": [lower for lower, _ in ends],
            "x_upper": [upper for _, upper in ends],
            "extrapolated": [root and bool(root.extrapolated) for _, root in rows],
        }

    def blocks(self, rows: int | None) -> list[Block]:
        cells = [
            [number(each.y), number(root.x, 8), interval(root.ci), "extrapolated" * bool(root.extrapolated)]
            if root
            else [number(each.y), "-", each.status.replace("_", " "), ""]
            for each, root in self._rows()
        ]
        listing = Listing(["y", "x", "interval", ""], cells[:rows], text_columns=())
        blocks: list[Block] = [listing, shortened(len(cells), rows)[1]] if cells else []
        for table in filter(None, map(self._answer.plain, ("unknowns", "standards"))):
            columns = _concentrations(table)
            cells = [list(map(number, row)) for row in zip(*columns.values(), strict=True)]
            blocks += [Listing(list(columns), cells[:rows]), shortened(len(cells), rows)[1]]
        return [*blocks, list(map(str, self.warnings))]


def _concentrations(rows: list[Json]) -> dict[str, list[Any]]:
    """The unknowns or the standards of an assay, as columns."""
    columns: dict[str, list[Any]] = {}
    for name in sorted(rows[0], key=lambda name: name not in ("name", "nominal")):
        if name == "ci":
            ends = [row["ci"] or (None, None) for row in rows]
            columns |= {"x_lower": [lower for lower, _ in ends], "x_upper": [upper for _, upper in ends]}
        elif name != "dilutions":
            columns[name] = [row[name] for row in rows]
    return columns


@dataclass(frozen=True)
class Integral(_FromJson):
    value: float
    stderr: float | None
    ci: list[float] | None
    warnings: list[Notice]

    @classmethod
    def read(cls, document: Json) -> Self:
        return super().read(document | {"warnings": list(map(Notice.read, document.get("warnings") or ()))})
