"""The request of /v1/plot."""

from typing import Annotated, Literal

from pydantic import Field

from curvesmith.schemas.models import ModelField, ModelsField
from curvesmith.schemas.requests import Label, PointsRequest, Position, Strict

Layer = Literal["data", "fit", "confidence", "prediction", "residuals", "basis"]


class Plot(Strict):
    """How to draw. Text is drawn as it stands, never as markup or mathematics."""

    format: Literal["svg", "png"] = Field("svg", description="A PNG has two pixels to each of `width`.")
    title: Label | None = Field(None, description="Above the whole picture.")
    x_label: Label | None = Field(None, description="By default the name of x; empty for none.")
    y_label: Label | None = Field(None, description="By default y; empty for none.")
    log_x: bool = Field(False, description="Points at or below 0 are left off, and the caption counts them.")
    log_y: bool = Field(False, description="As `log_x`. Residuals keep a linear axis.")
    layers: Annotated[list[Layer], Field(min_length=1, max_length=16)] | None = Field(
        None, description="By default the data, the fit and, where the model has one, the confidence band."
    )
    x_range: Annotated[list[Position | None], Field(min_length=2, max_length=2)] | None = Field(
        None, description="The x to show. By default, or for a null end, all of the data and of `predict`."
    )
    width: Annotated[int, Field(ge=360, le=2000)] | None = Field(
        None, description="Of each panel, in CSS pixels."
    )
    height: Annotated[int, Field(ge=280, le=2000)] | None = Field(
        None, description="Of each panel, in CSS pixels."
    )


class PlotRequest(PointsRequest):
    """Points, a model or several, and how to draw them."""

    model: ModelField | None = Field(None, description="As in a fit request.")
    models: ModelsField | None = Field(
        None, description="Instead of `model`: one panel for each, in this order."
    )
    plot: Plot = Field(Plot(), description="The picture's format, labels and layers.")
