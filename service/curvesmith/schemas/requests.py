"""The requests of the routes that fit."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from curvesmith.fitting.curves.prediction import Policy
from curvesmith.fitting.data.distributions import Distribution
from curvesmith.fitting.data.sample import Correlation, Loss, Search
from curvesmith.fitting.inference.estimates import Intervals
from curvesmith.schemas.columns import (
    NewWeightsByOutputField,
    PointsField,
    SeriesField,
    SigmaByOutputField,
    SigmaField,
    WeightsField,
    XField,
    YField,
)
from curvesmith.schemas.models import ModelField, ModelsField

Position = float | str
Range = Annotated[list[Position], Field(min_length=2, max_length=2)]
Confidence = Annotated[float, Field(gt=0, lt=1)]
Label = Annotated[str, Field(max_length=200)]
RowIndices = list[Annotated[int, Field(ge=0, le=10**12)]]
Section = Literal["residuals", "covariance", "curve", "diagnostics", "tests"]

MOST_DERIVED = 50


class Strict(BaseModel):
    model_config: ClassVar[ConfigDict] = ConfigDict(
        strict=True, extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True
    )


class Predict(Strict):
    """Where to predict: at most one of `x`, `grid` and `ahead`. With none, at the input's x."""

    x: XField | None = Field(None, description="New x: numbers, ISO 8601 dates, or named columns.")
    grid: Annotated[int, Field(ge=2, le=10**12)] | None = Field(
        None, description="This many evenly spaced x."
    )
    range: Range | None = Field(None, description="The ends of `grid`; by default the data's.")
    ahead: Annotated[int, Field(ge=1, le=10**12)] | None = Field(
        None, description="This many steps past the last x."
    )
    step: Annotated[float, Field(gt=0)] | None = Field(
        None, description="The step of `ahead`, in days for dates; by default the data's usual spacing."
    )
    bands: bool = Field(False, description="Add the confidence and prediction bands.")
    derivative: Annotated[int, Field(ge=1, le=2)] | None = Field(None, description="Add this derivative.")
    extrapolate: Policy | None = Field(
        None, description="What to do beyond the data: by default `extend`, or `hold` for a smoother."
    )
    sigma: SigmaByOutputField | None = Field(None, description="Standard deviation of readings at the new x.")
    weights: NewWeightsByOutputField | None = Field(
        None, description="Weights of readings at the new x; for a proportion, its trials."
    )


class Options(Strict):
    """What every fitting request may ask for."""

    distribution: Distribution = Field(
        "normal",
        description="`poisson` for counts, `binomial` for events in `trials`. The model is the mean.",
    )
    y_covariance: SeriesField | None = Field(
        None, description="The covariance matrix of y, in place of `sigma`."
    )
    correlation: Correlation = Field(
        "auto",
        description="`ar1` fits serially correlated noise; `auto` allows for it in the errors on dates.",
    )
    outliers: Literal["keep", "remove"] = Field(
        "keep",
        description="`remove` leaves out a robust fit's outliers, at a false discovery rate of 1%.",
    )
    scale_errors: bool = Field(
        False, description="With known errors or counts: scale the errors by √(reduced χ²) and use t."
    )
    fit_scale: Literal["linear", "log"] = Field(
        "linear", description="`log` minimises the residuals of ln y."
    )
    fit_range: Range | None = Field(None, description="Fit only the rows with x in this closed range.")
    loss: Loss = Field("squares", description="`huber` and `bisquare` resist outliers.")
    confidence: Confidence = Field(0.95, description="The level of every interval.")
    intervals: Intervals = Field(
        "auto", description="`auto` gives the profile interval wherever the asymptotic one would be off."
    )
    search: Search = Field("global", description="`local` only descends from the given starts.")
    derived: Annotated[dict[Label, str], Field(max_length=MOST_DERIVED)] | None = Field(
        None, description="Named formulas in the coefficients, returned with their errors."
    )
    x_origin: Position | None = Field(
        None, description="Subtracted from x before the model sees it: by default 0, or the earliest date."
    )
    include: Annotated[list[Section], Field(max_length=16)] | None = Field(
        None, description="Further sections to return."
    )


class PointsRequest(Options):
    x: XField | None = Field(None, description="Numbers, ISO 8601 dates, or an object of named columns.")
    y: YField | None = Field(
        None,
        description="One value for each x, or named columns of them for several outputs. A null is left out.",
    )
    points: PointsField | None = Field(None, description="Instead of `x` and `y`.")
    sigma: SigmaByOutputField | None = Field(None, description="Known standard deviation of y.")
    weights: WeightsField | None = Field(None, description="Relative inverse variances, or a rule.")
    x_sigma: SigmaField | None = Field(
        None, description="Standard deviation of x. Needs `sigma`, `y_covariance` or weights from the fit."
    )
    trials: SigmaByOutputField | None = Field(
        None, description="With `binomial`: how many trials each y is out of."
    )
    exclude: RowIndices | None = Field(
        None, description="Rows to leave out, from 0. They keep their residuals."
    )
    predict: Predict | bool = Field(True, description="By default at the input's x; false for none.")


MODEL_FIELD: Any = Field(description='A type with its options, a type\'s name, "auto", or a formula.')


class FitRequest(PointsRequest):
    """Points and a model."""

    model: ModelField = MODEL_FIELD


class CompareRequest(PointsRequest):
    """Points, and the models to rank on them."""

    models: ModelsField | None = Field(None, description="By default the library and low polynomials.")
    nested: bool = Field(False, description="The models run from simple to complex; test each step.")
