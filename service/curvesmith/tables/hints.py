"""What a user can say about a file, where the file itself leaves doubt."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, MaxLen

from curvesmith.fitting.declarations import Declared, option


@dataclass(frozen=True, kw_only=True)
class Hints(Declared):
    sheet: Annotated[str, MaxLen(200)] | None = option(
        "A workbook's sheet, by name or 1-based number. Default: the first that holds a table.", None
    )
    delimiter: Literal["tab", ";", ",", "|", "space"] | None = option("What separates the cells.", None)
    decimal: Literal[".", ","] | None = option("The decimal mark; it settles a number such as 1,234.", None)
    date_order: Literal["dmy", "mdy", "ymd", "none"] | None = option(
        "Settles a date such as 03/04/2024. With none, a number such as 20240403 stays a number.", None
    )
    missing: Annotated[str, MaxLen(200)] | None = option(
        "Numbers that stand for a missing value, separated by spaces, or none. Default: codes such as -999.",
        None,
    )
    first_line: Annotated[int, Ge(1)] | None = option("Ignore the lines above this one.", None)
    last_line: Annotated[int, Ge(1)] | None = option("Ignore the lines below this one.", None)
