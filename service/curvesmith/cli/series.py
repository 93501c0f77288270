"""A table's series for a batch: one a column, or one for each label in a column."""

from typing import Any

import numpy as np

from curvesmith.fitting.errors import InvalidRequest
from curvesmith.tables.table import Selection, Table


def in_columns(table: Table, wanted: dict[str, list[str]]) -> tuple[Selection, dict[str, Any]]:
    selection = table.choose(wanted, every_y=True)
    columns = selection.columns["y"]
    series = {"y": [column.values for column in columns], "names": [column.name for column in columns]}
    return selection, selection.fields() | series


def in_groups(table: Table, wanted: dict[str, list[str]], group: str) -> tuple[Selection, dict[str, Any]]:
    if len(wanted["x"]) > 1 or len(wanted["y"]) > 1:
        raise InvalidRequest("With --group, give one column for --x and one for --y.")
    labels = table.find(group, "group")
    selection = table.choose(wanted, without=[labels])
    rows_of: dict[object, list[int]] = {}
    for row, label in enumerate(labels.listed()):
        rows_of.setdefault(label, []).append(row)
    groups = [np.array(rows) for rows in rows_of.values()]
    series = {field: [values[rows] for rows in groups] for field, values in selection.fields().items()}
    names = [f"{label:.15g}" if isinstance(label, float) else str(label or "(no label)") for label in rows_of]
    return selection, series | {"names": names}
