"""Errors in x: orthogonal distance regression on ODRPACK, started from blind fits.

Each point may shift along x, at the cost (shift/x_sigma)². About given shifts that is an ordinary fit in
which a point's variance is sigma² + (slope·x_sigma)². This "tangent" sample gives the start, and at the
optimum it gives the covariance.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.budget import CALL_WORK, Budget
from curvesmith.fitting.errors import NotConverged
from curvesmith.fitting.formula.derivatives import differentiate
from curvesmith.fitting.formula.program import Program
from curvesmith.fitting.model import Solution
from curvesmith.fitting.nonlinear.points import Points, by_variable
from curvesmith.fitting.nonlinear.problem import Problem
from curvesmith.fitting.sample import Sample

if TYPE_CHECKING:
    from curvesmith.fitting.nonlinear.formula_model import FormulaBased

_STEPS = 1000
_REDUCE = "the number of points or series"


def fit_orthogonal(model: "FormulaBased", sample: Sample, budget: Budget) -> Solution:
    problem = model.problem(sample, budget)
    distances = _Distances(problem, sample)
    shifts = np.zeros(distances.x_sigma.shape)
    rough = model.fit(replace(sample, x_sigma=None), budget)
    tangent = distances.tangent(rough.curve.coefficients, shifts)
    start = model.fit(tangent, budget)

    coefficients, failures = start.curve.coefficients.copy(), dict(start.failures)
    triangles = problem.whole.linearise(Points.of(tangent), coefficients[:, problem.free]).triangle
    for index in np.setdiff1d(np.arange(sample.series), list(failures)).tolist():
        row = slice(index, index + 1)
        if not distances.minimise(row, coefficients[row], shifts[row], triangles[index], budget):
            failures[index] = NotConverged(
                "The fit with errors in x did not settle. Check that x_sigma is in the unit of x and small "
                "beside the curve's features, or fix a parameter."
            )

    coefficients = model.simplify(problem, coefficients[:, problem.free], budget)
    tangent = distances.tangent(coefficients, shifts)
    end = problem.whole.linearise(Points.of(tangent), coefficients[:, problem.free])
    solution = model.solution_at(problem, tangent, end)
    fitted = solution.curve.values(sample.x)
    fitted = np.log(fitted) if sample.log_scale else fitted
    misses = -distances.at(slice(None), coefficients, shifts)[0]
    residuals = np.copysign(np.sqrt(misses**2 + np.vecdot(shifts, shifts)), misses)
    fitted[list(failures)], residuals[list(failures)] = sample.y[list(failures)], 0
    return replace(solution, fitted=fitted, weighted_residuals=residuals, failures=failures)


class _Distances:
    """The weighted misses in y of points that have shifted. Shifts, (series, n, variables), count x_sigmas."""

    def __init__(self, problem: Problem, sample: Sample) -> None:
        assert sample.x_sigma is not None and sample.weights is not None
        self.problem, self.sample = problem, sample
        shape = (sample.series, *sample.x.shape[1:])
        self.x, self.x_sigma = (np.atleast_3d(np.broadcast_to(x, shape)) for x in (sample.x, sample.x_sigma))
        self.roots = np.broadcast_to(np.sqrt(sample.weights), sample.y.shape)
        root = problem.whole.offset
        self.program = Program(
            [root, *(differentiate(root, name) for name in (*sample.variables, *problem.bounds))]
        )

    def at(self, rows: slice, coefficients: Floats, shifts: Floats) -> tuple[Floats, Floats, Floats]:
        """Fit − y, and its derivatives in the shifts and in the free parameters, each on the last axis."""
        x, x_sigma, roots = self.x[rows], self.x_sigma[rows], self.roots[rows]
        outputs = self._evaluate(coefficients, x + shifts * x_sigma)
        undefined = ~np.isfinite(outputs[..., :1])
        if undefined.any():
            # A shift out of the formula's domain, as from a dose of zero, gains nothing.
            outputs = np.where(undefined, self._evaluate(coefficients, x), outputs)
        slopes = np.nan_to_num(outputs[..., 1:], posinf=0, neginf=0) * roots[..., None]
        along_x, along_parameters = np.split(slopes, [x.shape[2]], axis=2)
        return (
            (outputs[..., 0] - self.sample.y[rows]) * roots,
            along_x * x_sigma * ~undefined,
            along_parameters,
        )

    def tangent(self, coefficients: Floats, shifts: Floats) -> Sample:
        slopes = self.at(slice(None), coefficients, shifts)[1]
        x = self.x + shifts * self.x_sigma * (slopes != 0)
        return replace(
            self.sample,
            x=x.reshape(len(x), *self.sample.x.shape[1:]),
            y=self.sample.y + np.vecdot(slopes, shifts) / self.roots,
            weights=self.roots**2 / (1 + np.vecdot(slopes, slopes)),
            x_sigma=None,
        )

    def minimise(
        self, row: slice, coefficients: Floats, shifts: Floats, triangle: Floats, budget: Budget
    ) -> bool:
        """Move one series' coefficients and shifts to the optimum, in place. False if they did not settle."""
        from odrpack import odr_fit

        whole, free, n = self.problem.whole, self.problem.free, self.sample.n
        bounded = np.isfinite(whole.lower) | np.isfinite(whole.upper)
        start, basis = coefficients[0, free], _unit_steps(triangle, bounded)
        lower, upper = (
            (bound - start) / np.where(bounded, basis.diagonal(), 1) for bound in (whole.lower, whole.upper)
        )
        work = 100 * CALL_WORK + n * (self.program.work + 20 * self.program.size)
        budget.spend(20 * work, _REDUCE, memory=n * (60 * self.program.size + 100))

        def move(moved: Floats, steps: Floats) -> tuple[Floats, Floats, Floats]:
            budget.spend(work, _REDUCE)
            coefficients[0, free] = np.clip(start + basis @ steps[: len(start)], whole.lower, whole.upper)
            shifts[0] = moved.T
            return self.at(row, coefficients, shifts)

        result = odr_fit(
            lambda moved, steps: np.nan_to_num(move(moved, steps)[0][0], nan=1e100).clip(-1e100, 1e100),
            np.zeros(shifts[0].T.shape),
            np.zeros(n),
            np.zeros(len(start)),
            bounds=(lower, upper),
            jac_beta=lambda moved, steps: np.ascontiguousarray((move(moved, steps)[2][0] @ basis).T),
            jac_x=lambda moved, steps: np.ascontiguousarray(move(moved, steps)[1][0].T),
            scale_beta=np.ones(len(start)),
            scale_delta=np.ones(shifts[0].T.shape),
            ndigit=12,
            sstol=1e-15,
            partol=1e-12,
            maxit=_STEPS,
        )
        move(result.delta, result.beta)
        on_bound = np.select([result.beta <= lower, result.beta >= upper], [whole.lower, whole.upper], np.nan)
        coefficients[0, free] = np.where(np.isnan(on_bound), coefficients[0, free], on_bound)
        return bool(result.info < 10_000 and result.info % 10 < 4)  # the digits between are remarks

    def _evaluate(self, coefficients: Floats, x: Floats) -> Floats:
        known = dict(zip(self.problem.names, coefficients.T[:, :, None], strict=True))
        outputs = self.program.run(known | by_variable(x, self.sample.variables))
        return np.stack([np.broadcast_to(output, x.shape[:2]) for output in outputs], axis=2)


def _unit_steps(triangle: Floats, bounded: Floats) -> Floats:
    """Columns are steps in the parameters that each move the fit by about 1, in directions far apart.

    They keep the solver blind to units and to the origin of x. A bounded parameter moves in its own step
    alone, so that its bounds remain bounds on that step.
    """
    sizes = np.abs(triangle).max(axis=0, initial=0)
    sizes = np.where(sizes > 0, sizes, 1)
    scaled, basis = triangle / sizes, np.eye(len(sizes))
    earlier: list[int] = []
    for k in np.argsort(bounded, kind="stable").tolist():
        for _ in range(2):  # once more takes out what rounding left
            basis[:, k] -= basis[:, earlier] @ ((scaled @ basis[:, k]) @ scaled @ basis[:, earlier])
        length = np.linalg.norm(scaled @ basis[:, k])
        if length > 1e-12:
            basis[:, k] /= length
            earlier += [] if bounded[k] else [k]
    return basis / sizes[:, None]
