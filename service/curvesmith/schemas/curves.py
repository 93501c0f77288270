"""The `curve` document that users store, and the requests that use one."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Gt, Le, Len
from pydantic import Field, PlainValidator

from curvesmith.exporting.languages import LANGUAGES
from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.fitting.catalogue import STORED_COVARIANCES, STORED_CURVES
from curvesmith.fitting.covariance import StoredCovariance
from curvesmith.fitting.curve import StoredCurve
from curvesmith.fitting.curves.fitted import FittedCurve, Scatter, Uncertainty
from curvesmith.fitting.curves.outputs import chosen_output, one_output
from curvesmith.fitting.curves.spacing import Spacing
from curvesmith.fitting.data.axis import Axis, Position, read_dates
from curvesmith.fitting.data.distributions import Distribution
from curvesmith.fitting.data.observations import WeightRule
from curvesmith.fitting.declarations import Declared, option, require_intact
from curvesmith.fitting.errors import InvalidRequest, Notice
from curvesmith.schemas.columns import NewWeightsField, NumbersField, SigmaField, read_numbers
from curvesmith.schemas.decoding import validate_declared
from curvesmith.schemas.format_one import fits_format_one
from curvesmith.schemas.models import as_json
from curvesmith.schemas.requests import Confidence, Label, Predict, Range, Strict

PositiveField = SigmaField  # a number above 0, or an array of them

FORMATS = (1, 2)
_DEEPEST = 8
# These are about one request's rows and predictions, and say nothing of the curve.
_NOT_KEPT = ("extrapolation", "no_prediction_band", "rows_dropped")

if TYPE_CHECKING:
    AnyFunction = StoredCurve
    AnyCovariance = StoredCovariance
    LanguageName = str
else:
    LanguageName = Literal[tuple(LANGUAGES)]
    AnyFunction = Annotated[reduce(or_, STORED_CURVES), Field(discriminator="kind")]
    AnyCovariance = Annotated[reduce(or_, STORED_COVARIANCES), Field(discriminator="kind")]


@dataclass(frozen=True, kw_only=True)
class StoredScatter(Declared):
    """How the new readings of one output scatter."""

    sigma: Annotated[float, Gt(0)] | None = None
    weights: Annotated[float, Gt(0)] | None = None


@dataclass(frozen=True, kw_only=True)
class StoredUncertainty(Declared):
    """What bands and intervals are computed from."""

    covariance: AnyCovariance
    variance_factor: Annotated[float, Ge(0)] | None = option(
        "Multiplies the covariance; absent after an exact fit.", None
    )
    unit_variance: Annotated[float, Ge(0)] | None = option("The variance of a reading with weight 1.", None)
    dof: Annotated[float, Gt(0)] | None = option("Of Student's t; absent when the variance is known.", None)
    sigma: Annotated[float, Gt(0)] | None = option("The standard deviation that new readings inherit.", None)
    weights: Annotated[float, Gt(0)] | WeightRule | None = option(
        "The weight that new readings inherit.", None
    )
    from_sigma: bool = option("Whether the fit's weights were 1/sigma².")
    log_scale: bool = option("Whether the variances are those of ln y.")
    distribution: Distribution | None = option("Of readings that are counts.", None)
    outputs: dict[str, StoredScatter] | None = option(
        "What readings inherit, where each output has its own.", None
    )


@dataclass(frozen=True, kw_only=True)
class StoredWarning(Declared):
    """A warning of the fit, which every use of the curve repeats."""

    code: str
    message: str
    parameters: tuple[str, ...] | None = None


@dataclass(frozen=True, kw_only=True)
class CurveDocument(Declared):
    """A fitted curve without its data. Store it whole, and send it back unchanged."""

    format: Literal[1, 2] = option("1 if release 0.1.0 can use the document, and otherwise 2.")
    model: dict[str, Any] = option("The model that was fitted, for the record.")
    variables: Annotated[tuple[str, ...], Len(1)]
    x_origin: Position = option("What the numbers below count from; for a date, they are days.")
    x_low: tuple[float, ...] = option("The data's least value of each variable.")
    x_high: tuple[float, ...]
    step: Annotated[float, Ge(0)] = option("The data's usual spacing.")
    step_months: Annotated[int, Ge(0), Le(120_000)] = option("That spacing in calendar months, or 0.")
    step_day: Annotated[int, Ge(28), Le(30)] | None = option(
        "The day of the month that those steps keep to, if a short month could hide it.", None
    )
    extends: bool = option("Whether the function has a meaning beyond the data.")
    has_derivative: bool
    confidence: Confidence
    function: AnyFunction
    uncertainty: StoredUncertainty | None = None
    warnings: tuple[StoredWarning, ...] | None = None
    checksum: str = option("SHA-256 of the rest. It shows damage; it is not a signature.")

    @property
    def outputs(self) -> tuple[str, ...]:
        """None, unless y was named columns."""
        return getattr(self.function, "outputs", None) or ()

    def restore(self, budget: Budget, output: str | None = None) -> tuple[FittedCurve, Spacing]:
        require_at_most(len(self.variables), budget.limits.columns, "columns", "/curve/variables")
        counts = {len(self.variables), len(set(self.variables)), len(self.x_low), len(self.x_high)}
        require_intact(len(counts) == 1, "its range does not match its variables")
        low, high = np.array([self.x_low]), np.array([self.x_high])
        require_intact(
            (low <= high).all() and (high - low).max() < 1e300, "its range is reversed or too wide"
        )
        require_intact(
            len(self.variables) == 1 or self.x_origin == 0, "several variables cannot have an origin"
        )
        dated = isinstance(self.x_origin, str)
        require_intact(dated or not self.step_months, "only dates can step in months")
        curve = self.function.restore(self.variables, budget)
        fitted = FittedCurve(
            curve,
            Axis(read_dates([self.x_origin], "/curve/x_origin")[0] if dated else float(self.x_origin)),
            self.variables,
            (low[0], high[0]) if len(self.variables) == 1 else (low, high),
            self._uncertainty(curve.coefficients.shape[1]),
            self.confidence,
            self.extends,
            self.has_derivative,
        )
        if self.outputs or output is not None:
            fitted = self._one_output(fitted, output)
        return fitted, Spacing(*np.array([[self.step], [self.step_months], [self.step_day or 0]], np.float64))

    def _one_output(self, fitted: FittedCurve, asked: str | None) -> FittedCurve:
        name = chosen_output(self.outputs, asked)
        if fitted.uncertainty is None or self.uncertainty is None:
            return one_output(fitted, name, Scatter())
        own = (self.uncertainty.outputs or {}).get(name)
        return one_output(
            fitted, name, Scatter(own.sigma, own.weights) if own else fitted.uncertainty.scatter
        )

    def _uncertainty(self, coefficients: int) -> Uncertainty | None:
        if (stored := self.uncertainty) is None:
            return None
        by_x = isinstance(stored.weights, str) and "x" in stored.weights
        require_intact(
            not by_x or (len(self.variables) == 1 and not isinstance(self.x_origin, str)),
            "its weights do not suit its x",
        )
        return Uncertainty(
            stored.covariance.restore(coefficients),
            np.array([stored.variance_factor], np.float64),
            np.array([stored.unit_variance], np.float64),
            np.array([stored.dof or np.inf]),
            Scatter(stored.sigma, stored.weights),
            stored.from_sigma,
            stored.log_scale,
            stored.distribution or "normal",
        )


def write_curve(
    fitted: FittedCurve,
    spacing: Spacing,
    model: dict[str, Any],
    notices: Sequence[Notice],
    index: int,
    outputs: Mapping[str, FittedCurve] = MappingProxyType({}),
) -> dict[str, Any]:
    """The document of one series of the stack."""

    def own(values: np.ndarray) -> Any:
        return values[min(index, len(values) - 1)]

    def defined(values: np.ndarray) -> float | None:
        return float(own(values)) if np.isfinite(own(values)) else None

    def own_scatter(output: FittedCurve) -> StoredScatter | None:
        scatter = output.uncertainty.scatter if output.uncertainty else Scatter()
        if scatter.sigma is not None:
            return StoredScatter(sigma=defined(np.ravel(scatter.sigma)))
        return StoredScatter(weights=scatter.weights) if isinstance(scatter.weights, float) else None

    scatters = {name: scatter for name, output in outputs.items() if (scatter := own_scatter(output))}
    domain = next(iter(outputs.values()), fitted)  # in the user's variables alone
    stored = None
    if (known := fitted.uncertainty) is not None:
        sigma, weights = known.scatter.sigma, known.scatter.weights
        assert not isinstance(weights, np.ndarray)
        stored = StoredUncertainty(
            covariance=known.covariance.store(index),
            variance_factor=defined(known.variance_factor),
            unit_variance=defined(known.unit_variance),
            dof=defined(known.dof),
            sigma=None if sigma is None else defined(np.ravel(sigma)),
            weights=weights,
            from_sigma=known.from_sigma,
            log_scale=known.log_scale,
            distribution=None if known.distribution == "normal" else known.distribution,
            outputs=scatters or None,
        )
    document = CurveDocument(
        format=2,
        model=model,
        variables=domain.variables,
        x_origin=fitted.axis.written_origin,
        x_low=tuple(np.ravel(own(domain.x_range[0])).tolist()),
        x_high=tuple(np.ravel(own(domain.x_range[1])).tolist()),
        step=float(own(spacing.step)),
        step_months=int(own(spacing.months)),
        step_day=int(own(spacing.day)) or None,
        extends=fitted.extends,
        has_derivative=fitted.has_derivative,
        confidence=fitted.confidence,
        function=fitted.curve.store(index),
        uncertainty=stored,
        checksum="",
    )
    written: dict[str, Any] = as_json(document)
    warnings = [
        as_json(StoredWarning(code=notice.code, message=notice.message, parameters=notice.parameters or None))
        for notice in notices
        if notice.code not in _NOT_KEPT and (notice.series is None or own(notice.series))
    ]
    if warnings:
        written["warnings"] = warnings
    if fits_format_one(written):
        written["format"] = 1
    return written | {"checksum": checksum(written)}


def checksum(document: dict[str, Any]) -> str:
    """Of values, not of text: it survives any JSON store that keeps numbers exact. Part of the format."""
    digest = hashlib.sha256()

    def feed(value: Any, depth: int) -> None:
        require_intact(depth < _DEEPEST, "it is nested too deeply")
        if isinstance(value, dict):
            digest.update(b"{")
            for key in sorted(key for key in value if value[key] is not None):
                feed(key, depth)
                feed(value[key], depth + 1)
            digest.update(b"}")
        elif isinstance(value, str):
            digest.update(b"s%d:%s" % (len(encoded := value.encode()), encoded))
        elif not isinstance(value, list | tuple | np.ndarray):
            digest.update(b"n" + (np.array(value, "<f8") + 0.0).tobytes())
        elif all(issubclass(kind, float | int | type(None)) for kind in set(map(type, value))):
            digest.update(b"a%d:" % len(value) + (np.array(value, "<f8") + 0.0).tobytes())
        else:
            digest.update(b"l%d:" % len(value))
            for item in value:
                feed(item, depth + 1)

    feed({**document, "checksum": None}, 0)
    return digest.hexdigest()


def read_curve(sent: Any) -> CurveDocument:
    if not isinstance(sent, dict) or "format" not in sent:
        raise InvalidRequest('curve should be the `curve` of a fit made with "include": ["curve"].', "/curve")
    if isinstance(sent["format"], bool) or sent["format"] not in FORMATS:
        raise InvalidRequest(
            f"This service reads curves up to format {FORMATS[-1]}. A later format needs a later release.",
            "/curve/format",
        )
    # Not strictly, as some stores write 1 as 1.0. The checksum catches any other change of type.
    document: CurveDocument = validate_declared(sent, CurveDocument, "/curve", strict=False)
    require_intact(
        document.checksum == checksum(sent), "its checksum does not match, so a value was changed or rounded"
    )
    return document


CurveField = Annotated[CurveDocument, PlainValidator(read_curve, json_schema_input_type=CurveDocument)]

_OUTPUT_FIELD: Any = Field(None, description="Which one, of a curve that has several outputs.")


class _CurveRequest(Strict):
    curve: CurveField
    output: Label | None = _OUTPUT_FIELD
    confidence: Confidence | None = Field(
        None, description="The level of the intervals; by default the fit's."
    )

    def open(self, budget: Budget) -> tuple[FittedCurve, Spacing]:
        fitted, spacing = self.curve.restore(budget, self.output)
        return replace(fitted, confidence=self.confidence or fitted.confidence), spacing


class PredictRequest(Predict, _CurveRequest):
    """A curve, and one of `x`, `grid` and `ahead`."""

    parts: bool = Field(False, description="Add what the curve is a sum of: basis functions, peaks or terms.")


def _standards_column(name: str) -> PlainValidator:
    return PlainValidator(
        lambda values: read_numbers(values, f"/standards/{name}"), json_schema_input_type=list[float | None]
    )


class Standards(Strict):
    """Samples of known x, such as those that the curve was fitted to. Rows of equal x are replicates."""

    x: Annotated[Any, _standards_column("x")]
    y: Annotated[Any, _standards_column("y")]


class SolveRequest(_CurveRequest):
    """A curve, and the values to find on it."""

    y: NumbersField | None = Field(None, description="The values whose x is wanted; null for a missing one.")
    names: list[Label | int] | None = Field(
        None, description="The sample that each y is a reading of. Equal names are replicates."
    )
    dilution: PositiveField | None = Field(
        None, description="How many times the sample was diluted, for all y or for each: 10 for 1 in 10."
    )
    standards: Standards | None = Field(None, description="Read these back, and report their recovery.")
    range: Range | None = Field(
        None,
        description="Where to look; by default within the data, and then for the nearest root beyond it.",
    )
    interval: Literal["prediction", "confidence"] = Field(
        "prediction", description="`prediction` takes y as a noisy reading, `confidence` as exact."
    )
    replicates: int = Field(1, ge=1, le=10**9, description="How many readings each y is the mean of.")
    sigma: SigmaField | None = Field(
        None, description="Standard deviation of one reading; by default the fit's."
    )
    weights: NewWeightsField | None = Field(None, description="Weight of one reading; by default the fit's.")


class IntegrateRequest(_CurveRequest):
    """A curve, and the range to integrate it over."""

    range: Range = Field(description="From and to; for dates the result is in y × days.")


class ExportRequest(Strict):
    """A curve, and the language to write it in."""

    curve: CurveField
    language: LanguageName
    output: Label | None = _OUTPUT_FIELD
    name: Annotated[str, Len(1, 60)] | None = Field(
        None, description="Of the function, by default `curve`. In LaTeX, the left-hand side."
    )
