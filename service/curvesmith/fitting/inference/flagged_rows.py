"""For warnings that list rows."""

from collections.abc import Iterator

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.inference.result import Fit


def series_by_rows(
    fit: Fit, flagged: Flags, marks: Flags | Floats
) -> Iterator[tuple[Flags, tuple[int, ...]]]:
    """The flagged series that have the same rows marked, with those rows as they were sent."""
    sent = fit.rows.restore(np.broadcast_to(marks, fit.rows.sample.y.shape).astype(np.float64), 0.0) > 0
    for rows in np.unique(sent[flagged], axis=0):
        yield flagged & (sent == rows).all(axis=1), tuple(np.flatnonzero(rows).tolist())
