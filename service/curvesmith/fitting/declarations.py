"""Plain frozen dataclasses that double as the wire's schema, so that each is defined once."""

from dataclasses import MISSING, field
from typing import Any, ClassVar

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.errors import InvalidRequest


class Declared:
    """Base of every dataclass that is read from JSON. Constraints come from `annotated_types`."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "allow_inf_nan": False}


def option(description: str, default: Any = MISSING) -> Any:
    """A dataclass field with the description that the catalogue and OpenAPI show."""
    return field(default=default, metadata={"description": description})


def require_intact(condition: object, fault: str) -> None:
    """Check a stored curve, which is untrusted input."""
    if not condition:
        raise InvalidRequest(
            f"The curve is damaged: {fault}. Send it exactly as the fit returned it.", "/curve"
        )


def stored_matrix(rows: tuple[tuple[float, ...], ...]) -> Floats:
    require_intact(len({len(row) for row in rows}) <= 1, "the covariance is not a matrix")
    return np.array(rows, np.float64) if rows else np.empty((0, 0))
