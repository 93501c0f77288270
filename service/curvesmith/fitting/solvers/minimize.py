"""The solver as Python calls it: many descents at once, within the request's budget."""

from typing import NamedTuple

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats, Ints
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.formula.interpreter import Tapes
from curvesmith.fitting.kernels import contiguous
from curvesmith.fitting.problem.blocks import COUNT, Blocks
from curvesmith.fitting.problem.predictor import Predictor
from curvesmith.fitting.problem.residuals import residuals_at
from curvesmith.fitting.solvers.levenberg_marquardt import descend_each
from curvesmith.fitting.solvers.schur import LEAST_DAMPING

EXACT = 1e-24  # as a tolerance: about 1e-11 standard errors
REDUCE = "the number of points, series or parameters"
WORK_PER_CALL = 3e8  # between two looks at the deadline, if every step is taken

_USUAL_STEPS = 4
STATIONARY = 1e-9  # of the cost
_SHIFT_PASSES = 12  # over the data, to find the shifts in x


class Optimum(NamedTuple):
    """Where descents ended. With shared parameters there is one outcome, and a row for each block."""

    values: Floats  # (rows, parameters)
    r_factors: Floats  # (rows, parameters + 1, parameters + 1), of [Jacobian | residuals]
    outcomes: Floats  # as `descend` returns them

    @property
    def cost(self) -> Floats:
        """Infinite where the formula is undefined."""
        return self.outcomes[:, 0]

    @property
    def rounding(self) -> Floats:
        """The length that rounding errors alone would give the residuals."""
        return self.outcomes[:, 1]

    @property
    def is_settled(self) -> Flags:
        """Whether it came to rest before its steps ran out."""
        return self.outcomes[:, 3] > 0

    @property
    def is_stationary(self) -> Flags:
        """False where the way down goes on: past a kink or the edge of the domain, or to infinity."""
        return self.outcomes[:, 2] <= STATIONARY * self.cost + 4 * self.rounding**2

    def cost_error(self, n: int) -> Floats:
        """How far rounding may have moved the cost."""
        return self.rounding * (self.rounding + np.sqrt(self.cost * (64 / n)))

    def take(self, rows: Ints | Flags) -> "Optimum":
        return Optimum(self.values[rows], self.r_factors[rows], self.outcomes[rows])

    def put(self, rows: Ints | Flags, other: "Optimum") -> None:
        for field, new in zip(self, other, strict=True):
            field[rows] = new


def tapes_for(predictor: Predictor, blocks: Blocks) -> Tapes:
    return predictor.tapes_with_slope if len(blocks.x_sigma) else predictor.tapes


def pass_work(predictor: Predictor, blocks: Blocks) -> float:
    """Of one step on an average block."""
    n = len(blocks.y) if len(blocks.spans) == 1 else blocks.spans[:, COUNT].mean()
    whitening = n * blocks.whitening.shape[1] * len(predictor.names) / 8
    return float((predictor.work(n) + whitening) * (_SHIFT_PASSES if len(blocks.x_sigma) else 1.5))


def minimize(
    predictor: Predictor,
    blocks: Blocks,
    start: Floats,
    budget: Budget,
    owners: Ints | None = None,
    *,
    shared: int | None = None,
    bounds: tuple[Floats, Floats] | None = None,
    tolerance: float = EXACT,
    steps: int = 200,
    damping: float = LEAST_DAMPING,
) -> Optimum:
    """Descend from each row of `start`, on the block that `owners` names for it; by default its own.

    With a number of `shared` parameters, which come last, all blocks are one problem. `bounds` are
    (1 or rows, parameters); equal ones hold a parameter.
    """
    rows, size = start.shape
    owners = np.arange(rows if shared is None else 1) if owners is None else np.ascontiguousarray(owners)
    lower, upper = (predictor.lower, predictor.upper) if bounds is None else map(contiguous, bounds)
    end = Optimum(
        np.array(start, order="C"), np.empty((rows, size + 1, size + 1)), np.empty((len(owners), 4))
    )
    tapes, work = tapes_for(predictor, blocks), pass_work(predictor, blocks) * (1 if shared is None else rows)
    at_once = min(steps, max(_USUAL_STEPS, int(WORK_PER_CALL / work)))
    together = max(1, int(WORK_PER_CALL / (work * min(steps + 1, 10 * _USUAL_STEPS))))
    for first in range(0, len(owners), together):
        some = slice(first, first + together)
        part = some if shared is None else slice(None)
        limits = [each if len(each) == 1 else each[part] for each in (lower, upper)]
        for taken in range(0, steps or 1, at_once or 1):
            declared = len(owners[some]) * work * min(steps + 1, _USUAL_STEPS)
            budget.spend(declared, REDUCE, memory=32 * rows * size * size)
            descend_each(
                tapes, blocks, owners[some], shared or 0, end.values[part], limits[0], limits[1], tolerance,
                min(at_once, steps - taken), damping, end.r_factors[part], end.outcomes[some],
            )  # fmt: skip
            if at_once == steps or end.is_settled[some].all():
                break
    return end


def residuals_of(predictor: Predictor, blocks: Blocks, values: Floats, owners: Ints | None = None) -> Floats:
    """(3, all points): weighted or deviance residuals, fitted values, and root weights in effect."""
    owners = np.arange(len(values)) if owners is None else np.ascontiguousarray(owners)
    out = np.empty(
        (
            3,
            blocks.spans[0, COUNT] * len(owners)
            if len(blocks.spans) == 1
            else blocks.spans[owners, COUNT].sum(),
        )
    )
    residuals_at(tapes_for(predictor, blocks), blocks, owners, contiguous(values), out)
    return out
