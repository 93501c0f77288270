"""The forms and responses of the routes that take a file."""

from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, WithJsonSchema

from curvesmith.schemas.requests import Label
from curvesmith.schemas.responses import FitResponse, FitWarning, Response

LineNumber = Annotated[int, Field(ge=1)]


class TableForm(BaseModel):
    """A file. The other fields are needed only where the file leaves doubt."""

    model_config: ClassVar[ConfigDict] = ConfigDict(extra="forbid", frozen=True)

    file: Annotated[bytes, SkipValidation, WithJsonSchema({"type": "string", "format": "binary"})] = Field(
        description="CSV, TSV, space-aligned text or an Excel workbook."
    )
    sheet: Label | None = Field(
        None, description="By name or 1-based number; by default the first with a table."
    )
    delimiter: Literal["tab", ";", ",", "|", "space"] | None = Field(
        None, description="What separates the cells."
    )
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark; it settles 1,234.")
    date_order: Literal["dmy", "mdy", "ymd", "none"] | None = Field(
        None, description="Settles 03/04/2024. With `none`, a number such as 20240403 stays a number."
    )
    missing: Label | None = Field(
        None, description="Numbers that stand for a missing value, with spaces between, or `none`."
    )
    first_line: LineNumber | None = Field(None, description="Ignore the lines above this one.")
    last_line: LineNumber | None = Field(None, description="Ignore the lines below this one.")


class FitFileForm(TableForm):
    """A file and a model. A column is chosen by its name, in any letter case, or by its 1-based number."""

    model: str = Field(
        description="A type, a formula, `auto`, or a model object as JSON.", examples=["linear"]
    )
    x: list[Label] = Field([], description="By default the first column of numbers or dates. May repeat.")
    y: Label | None = Field(None, description="By default the next column of numbers.")
    sigma: Label | None = Field(None, description="The column of y's standard deviations.")
    x_sigma: Label | None = Field(None, description="The column of x's standard deviations.")
    weights: Label | None = Field(None, description="The column of relative weights.")
    options: str | None = Field(None, description="Any other fields of a fit request, as a JSON object.")


class Extent(Response):
    sheet: str | None
    rows: int
    first_line: int
    last_line: int
    skipped_lines: list[int] = Field(description="The number of each line that is not blank, header or data.")


class TableColumn(Response):
    name: str
    kind: Literal["number", "date", "time", "text", "empty"] = Field(description="A time is in seconds.")
    unit: str | None
    values: list[float | str | None]


class TableResponse(Extent):
    columns: list[TableColumn]
    defaults: dict[str, str] = Field(
        description="The names of the x and y that a fit takes if it is not told."
    )
    warnings: list[FitWarning]


class TableUsed(Extent):
    columns: dict[str, list[str]] = Field(description="The names of the columns that filled each field.")


class FitFileResponse(FitResponse):
    table: TableUsed
