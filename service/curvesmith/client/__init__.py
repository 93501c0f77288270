"""A Python client for a Curvesmith service. It holds no fitting logic and imports no server code."""

from curvesmith.client.clients import AsyncClient, Client
from curvesmith.client.curve import Curve
from curvesmith.client.errors import (
    CurvesmithError,
    InvalidFormula,
    InvalidRequest,
    LimitExceeded,
    NotConverged,
    OutsideDomain,
    TooFewPoints,
    Unauthorized,
    Unavailable,
    UnreadableTable,
)
from curvesmith.client.results import Batch, Comparison, Fit
from curvesmith.client.values import (
    Band,
    Estimate,
    Integral,
    Metrics,
    Predictions,
    Root,
    Solution,
    Solutions,
    Table,
)

__all__ = [
    "AsyncClient",
    "Band",
    "Batch",
    "Client",
    "Comparison",
    "Curve",
    "CurvesmithError",
    "Estimate",
    "Fit",
    "Integral",
    "InvalidFormula",
    "InvalidRequest",
    "LimitExceeded",
    "Metrics",
    "NotConverged",
    "OutsideDomain",
    "Predictions",
    "Root",
    "Solution",
    "Solutions",
    "Table",
    "TooFewPoints",
    "Unauthorized",
    "Unavailable",
    "UnreadableTable",
]
