"""A fit, a comparison of models and a batch. Each keeps the service's whole answer in `json`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from curvesmith.client.curve import Curve
from curvesmith.client.display import Block, Displayed, Listing, measured, number, shortened
from curvesmith.client.jobs import Json, Runner
from curvesmith.client.values import (
    Estimate,
    Floats,
    Metrics,
    Notice,
    Predictions,
    floats,
    optional_floats,
)

_HEADLINE_METRICS = {
    "n": "points",
    "r_squared": "R²",
    "rmse": "RMSE",
    "reduced_chi_squared": "reduced χ²",
    "aicc": "AICc",
}
_MOST_RANKED = 10
_MOST_NAMED = 5
_MOST_COLUMNS = 8

Entry = TypeVar("Entry")


def model_name(model: Json | str) -> str:
    """A model's type, with the options that tell it from others of that type."""
    if isinstance(model, str):
        return model
    telling = [f"{key} {model[key]}" for key in ("degree", "count", "segments", "window") if model.get(key)]
    return str(model.get("expression") or ", ".join([model["type"], *telling]))


def _source(response: Json) -> list[str]:
    table = response.get("table")
    if not table:
        return []
    roles = [
        f"{field} = {', '.join(names) if len(names) < 5 else f'{len(names):,} columns'}"
        for field, names in table["columns"].items()
    ]
    sheet = f" of sheet {table['sheet']}" if table["sheet"] else ""
    return [f"Data: {', '.join(roles)} (lines {table['first_line']} to {table['last_line']}{sheet})"]


def _origin(response: Json) -> list[str]:
    origin = response["data"].get("x_origin")
    if isinstance(origin, str):
        return [f"x counts days from {origin}"]
    return [f"x is measured from {origin}"] if origin else []


class _Estimated(Generic[Entry]):
    """Coefficients and derived quantities by name."""

    json: Json
    coefficients: dict[str, Entry]
    derived: dict[str, Entry]

    def __getitem__(self, name: str) -> Entry:
        if name not in self:
            raise KeyError(f"{name!r} is not one of {', '.join(self.coefficients | self.derived)}")
        return (self.derived | self.coefficients)[name]

    def __contains__(self, name: object) -> bool:
        return name in self.coefficients or name in self.derived

    @property
    def warnings(self) -> list[Notice]:
        return Notice.all_in(self.json)


class Fit(Displayed, _Estimated[Estimate], Curve[Runner]):
    """`fit["rate"]` is a coefficient or a derived quantity; print the fit for a summary."""

    def __init__(self, client: Runner, response: Json, confidence: float | None = None) -> None:
        super().__init__(client, response.get("curve") or {})
        self.json = response
        self.confidence = confidence or 0.95
        self.model: Json = response["model"]
        self.equation: str | None = response.get("equation")
        self.coefficients = {entry["name"]: Estimate.read(entry) for entry in response["coefficients"]}
        self.derived = {entry["name"]: Estimate.read(entry) for entry in response.get("derived") or ()}
        self.metrics: Metrics[float | None] = Metrics.read(response["metrics"])
        self.dropped: list[int] = response["data"]["dropped"]

    @property
    def values(self) -> dict[str, float]:
        """Each coefficient's value."""
        return {name: estimate.value for name, estimate in self.coefficients.items()}

    @cached_property
    def predictions(self) -> Predictions | None:
        return Predictions.read(self.json["predictions"]) if self.json.get("predictions") else None

    @cached_property
    def residuals(self) -> Floats | None:
        """With `include=["residuals"]`."""
        return optional_floats(self.json.get("residuals"))

    @cached_property
    def covariance(self) -> Floats | None:
        """With `include=["covariance"]`."""
        return optional_floats(self.json.get("covariance"))

    def blocks(self, rows: int | None) -> list[Block]:
        equation = [self.equation] if self.equation else []
        head = [*_source(self.json), f"Model: {model_name(self.model)}", *equation, *_origin(self.json)]
        cells = [estimate.cells() for estimate in self.coefficients.values()]
        cells += [[f"{name} (derived)", *estimate.cells()[1:]] for name, estimate in self.derived.items()]
        _, rest = shortened(len(cells), rows)
        estimates = Listing(["", "value", "std. error", f"{100 * self.confidence:g}% interval"], cells[:rows])
        metrics = {label: getattr(self.metrics, key) for key, label in _HEADLINE_METRICS.items()}
        headline = "   ".join(
            f"{label} {number(value)}" for label, value in metrics.items() if value is not None
        )
        asked = self.predictions if self.json.get("predictions", {}).get("x") else None
        predicted = asked.blocks(rows) if asked else []
        return [head, estimates if cells else [], rest, [headline], *predicted, list(map(str, self.warnings))]


@dataclass(frozen=True)
class Ranked:
    model: Json
    equation: str | None
    metrics: Metrics[float | None]
    delta_aicc: float | None
    weight: float | None


class Comparison(Displayed, Generic[Runner]):
    """Models ranked by AICc, best first. `best` is the winner's whole fit."""

    def __init__(self, client: Runner, response: Json, confidence: float | None = None) -> None:
        self.json = response
        self.best = Fit(client, response["best"], confidence)
        self.skipped: list[Json] = response["skipped"]
        self.ranking = [
            Ranked(
                entry["model"],
                entry["equation"],
                Metrics.read(entry["metrics"]),
                entry["delta_aicc"],
                entry["weight"],
            )
            for entry in response["ranking"]
        ]

    def blocks(self, rows: int | None) -> list[Block]:
        shown = self.ranking[:_MOST_RANKED]
        cells = [
            [
                model_name(entry.model),
                "-" if entry.delta_aicc is None else f"{entry.delta_aicc:.1f}",
                "-" if entry.weight is None else f"{entry.weight:.3f}",
                number(entry.metrics.r_squared),
                number(entry.metrics.rmse),
            ]
            for entry in shown
        ]
        notes = [f"... and {len(self.ranking) - len(shown)} worse"] if len(self.ranking) > len(shown) else []
        if len(self.skipped) > _MOST_NAMED:
            notes.append(f"{len(self.skipped)} models were skipped; the full answer gives the reasons.")
        else:
            notes += [f"Skipped {model_name(entry['model'])}: {entry['reason']}" for entry in self.skipped]
        ranking = Listing(["model", "ΔAICc", "weight", "R²", "RMSE"], cells)
        return [ranking, notes, *self.best.blocks(rows)]


@dataclass(frozen=True)
class Estimates:
    """One coefficient over all the series; NaN where a series failed."""

    name: str
    value: Floats
    stderr: Floats
    ci: Floats  # (series, 2)
    p_value: Floats

    @classmethod
    def read(cls, entry: Json) -> "Estimates":
        nothing = [None] * len(entry["value"])
        ci = [pair or (None, None) for pair in entry.get("ci") or nothing]
        return cls(
            entry["name"],
            *map(
                floats, (entry["value"], entry.get("stderr") or nothing, ci, entry.get("p_value") or nothing)
            ),
        )


class Batch(Displayed, _Estimated[Estimates]):
    """One model over many series. `batch["rate"].value` has one entry a series."""

    def __init__(self, response: Json) -> None:
        self.json = response
        self.model: Json = response["model"]
        self.ok: NDArray[np.bool_] = np.array(response["status"]) == "ok"
        self.names: list[str] = response.get("names") or [str(index) for index in range(len(self.ok))]
        self.coefficients = {entry["name"]: Estimates.read(entry) for entry in response["coefficients"]}
        self.derived = {entry["name"]: Estimates.read(entry) for entry in response.get("derived") or ()}
        arrays = {name: optional_floats(values) for name, values in response["metrics"].items()}
        self.metrics: Metrics[Floats | None] = Metrics.read(arrays)
        self.problems: list[Json] = response["problems"]

    def __len__(self) -> int:
        return len(self.ok)

    def columns(self) -> dict[str, Any]:
        """One row a series, as `pandas.DataFrame` takes it."""
        columns: dict[str, Any] = {"series": self.names, "status": self.json["status"]}
        columns |= {key: self.json["metrics"][key] for key in ("n", "r_squared", "rmse")}
        for name, estimates in (self.coefficients | self.derived).items():
            free_name = f"{name}_value" if name in columns else name
            columns |= {free_name: estimates.value, f"{name}_stderr": estimates.stderr}
        return columns

    def remarks(self, rows: int | None = None) -> list[str]:
        """Why series failed, and the warnings with the series that they are about."""
        shown, rest = shortened(len(self.problems), rows)
        failures = [
            f"{self.names[each['index']]} failed: {each['detail']}" for each in self.problems[: len(shown)]
        ]
        return [
            *failures,
            *rest,
            *(f"{notice}{self._about(notice.indices or [])}" for notice in self.warnings),
        ]

    def _about(self, indices: list[int]) -> str:
        names = [self.names[index] for index in indices[:_MOST_NAMED]]
        return f" [{', '.join(names + shortened(len(indices), _MOST_NAMED)[1])}]" if indices else ""

    def blocks(self, rows: int | None) -> list[Block]:
        def cell(estimates: Estimates, at: int) -> str:
            value, error = estimates.value[at], estimates.stderr[at]
            return measured(value, error) + ("" if np.isnan(error) else f" ± {error:.2g}")

        series, rest = shortened(len(self), rows)
        r_squared = self.json["metrics"]["r_squared"]
        shown = dict(list(self.coefficients.items())[:_MOST_COLUMNS])
        if hidden := len(self.coefficients) - len(shown):
            rest.append(f"... and {hidden:,} more coefficients, which the CSV and JSON forms hold")
        cells = [
            [self.names[at], *(cell(each, at) for each in shown.values()), number(r_squared[at])]
            for at in series
        ]
        head = [*_source(self.json), f"Model: {model_name(self.model)}", *_origin(self.json)]
        tally = f"{self.ok.sum():,} of {len(self):,} series fitted"
        return [
            head,
            Listing(["series", *shown, "R²"], cells),
            rest,
            [tally, *self.remarks(rows)],
        ]
