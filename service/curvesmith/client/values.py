"""The parts of the service's answers, with types. Arrays have NaN where the service has null."""

from dataclasses import dataclass, fields
from typing import Any, Generic, Literal, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from curvesmith.client.display import Block, Displayed, Listing, interval, measured, number, shortened
from curvesmith.client.jobs import Json

Floats: TypeAlias = NDArray[np.float64]
Position: TypeAlias = float | str  # a number, or an ISO 8601 date
Value = TypeVar("Value")


def floats(values: Any) -> Floats:
    return np.array(values, np.float64)


def optional_floats(values: Any) -> Floats | None:
    return None if values is None else floats(values)


def positions(values: list[Any]) -> NDArray[Any]:
    """float64, or datetime64 in UTC."""
    if isinstance(next(filter(None, values), None), str):
        return np.array([value and value.removesuffix("Z") for value in values], "datetime64")
    return floats(values)


class _FromJson:
    @classmethod
    def read(cls, document: Json) -> Self:
        """Fields that a later service adds are ignored."""
        return cls(**{field.name: document.get(field.name) for field in fields(cls)})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Estimate:
    """A coefficient, or a quantity derived from the coefficients."""

    name: str
    value: float
    stderr: float | None
    ci: tuple[float | None, float | None] | None
    p_value: float | None
    fixed: bool

    @classmethod
    def read(cls, entry: Json) -> "Estimate":
        ci = entry.get("ci") and tuple(entry["ci"])
        return cls(
            entry["name"],
            entry["value"],
            entry.get("stderr"),
            ci,
            entry.get("p_value"),
            bool(entry.get("fixed")),
        )

    def cells(self) -> list[str]:
        error = "fixed" if self.fixed else number(self.stderr, 3)
        return [self.name, measured(self.value, self.stderr), error, interval(self.ci, self.stderr)]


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


@dataclass(frozen=True)
class Notice(_FromJson):
    """A warning. In a batch, `indices` lists the series that it is about."""

    code: str
    message: str
    parameters: list[str] | None
    indices: list[int] | None

    @classmethod
    def all_in(cls, document: Json) -> list[Self]:
        return [cls.read(warning) for warning in document.get("warnings") or ()]

    def __str__(self) -> str:
        return f"Warning ({self.code}): {self.message}"


@dataclass(frozen=True)
class Band:
    lower: Floats
    upper: Floats

    @classmethod
    def read(cls, band: Json | None) -> "Band | None":
        return cls(floats(band["lower"]), floats(band["upper"])) if band else None


@dataclass(frozen=True, repr=False)
class Predictions(Displayed):
    x: NDArray[Any] | dict[str, Floats] | None  # None when it is the x that was sent
    y: Floats
    extrapolated: list[int]
    confidence: Band | None
    prediction: Band | None
    derivative: Floats | None
    warnings: list[Notice]
    json: Json

    @classmethod
    def read(cls, document: Json) -> "Predictions":
        x = document.get("x")
        return cls(
            x={name: floats(x[name]) for name in x} if isinstance(x, dict) else positions(x) if x else None,
            y=floats(document["y"]),
            extrapolated=document.get("extrapolated") or [],
            confidence=Band.read(document.get("confidence")),
            prediction=Band.read(document.get("prediction")),
            derivative=optional_floats(document.get("derivative")),
            warnings=Notice.all_in(document),
            json=document,
        )

    def columns(self) -> dict[str, NDArray[Any]]:
        """The arrays by name, as `pandas.DataFrame` takes them."""
        columns = dict(self.x) if isinstance(self.x, dict) else {} if self.x is None else {"x": self.x}
        columns["y"] = self.y
        if self.derivative is not None:
            columns["derivative"] = self.derivative
        for name, band in (("confidence", self.confidence), ("prediction", self.prediction)):
            if band:
                columns |= {f"{name}_lower": band.lower, f"{name}_upper": band.upper}
        return columns

    def _listing(self, rows: range) -> Listing:
        columns, outside = self.columns(), set(self.extrapolated)
        digits = [10 if name == "x" else 6 for name in columns]
        cells = [
            [
                *map(number, (values[row] for values in columns.values()), digits),
                "extrapolated" * (row in outside),
            ]
            for row in rows
        ]
        return Listing([*columns, ""], cells, text_columns=())

    def blocks(self, rows: int | None) -> list[Block]:
        shown, rest = shortened(len(self.y), rows)
        return [self._listing(shown), rest, list(map(str, self.warnings))]


@dataclass(frozen=True)
class Root(_FromJson):
    x: Position
    ci: list[Position | None] | None


@dataclass(frozen=True)
class Solution:
    """Every x at which the curve crosses one y."""

    y: float
    status: Literal["ok", "above_curve", "below_curve"]
    roots: list[Root]

    @classmethod
    def read(cls, entry: Json) -> "Solution":
        return cls(entry["y"], entry["status"], [Root.read(root) for root in entry["roots"]])


class Solutions(Displayed, list[Solution]):
    """One solution for each y that was asked for."""

    def __init__(self, document: Json) -> None:
        super().__init__(map(Solution.read, document["solutions"]))
        self.warnings = Notice.all_in(document)
        self.json = document

    def blocks(self, rows: int | None) -> list[Block]:
        cells = []
        for each in self:
            crossings = [[number(root.x, 8), interval(root.ci)] for root in each.roots]
            cells += [
                [number(each.y), *found] for found in crossings or [["-", each.status.replace("_", " ")]]
            ]
        listing = Listing(["y", "x", "interval"], cells[:rows], text_columns=())
        return [listing, shortened(len(cells), rows)[1], list(map(str, self.warnings))]


@dataclass(frozen=True)
class Integral(_FromJson):
    value: float
    stderr: float | None
    ci: list[float] | None


@dataclass(frozen=True, repr=False)
class Table(Displayed):
    """A file as the service reads it. `table["time"]` is a column."""

    columns: dict[str, NDArray[Any]]
    rows: int
    skipped_lines: list[int]
    warnings: list[Notice]
    json: Json

    @classmethod
    def read(cls, document: Json) -> "Table":
        columns = {
            column["name"]: np.array(column["values"], object)
            if column["kind"] == "text"
            else positions(column["values"])
            for column in document["columns"]
        }
        return cls(columns, document["rows"], document["skipped_lines"], Notice.all_in(document), document)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name]

    def blocks(self, rows: int | None) -> list[Block]:
        shown, rest = shortened(self.rows, rows)
        cells = [[number(values[row], 15) for values in self.columns.values()] for row in shown]
        return [Listing(list(self.columns), cells, text_columns=()), rest, list(map(str, self.warnings))]
