"""Errors in x: orthogonal distance regression on ODRPACK, started from blind fits.

Each point may shift along x, at the cost (shift/x_sigma)². About given shifts that is an ordinary fit in
which a point's variance is sigma² + (slope·x_sigma)². This "tangent" sample gives the start, and at the
optimum it gives the covariance.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.budget import CALL_WORK, Budget
from curvesmith.fitting.errors import NotConverged
from curvesmith.fitting.formula.derivatives import differentiate
from curvesmith.fitting.formula.program import Program
from curvesmith.fitting.model import Solution
from curvesmith.fitting.nonlinear.descent import resting
from curvesmith.fitting.nonlinear.points import Points, by_variable
from curvesmith.fitting.nonlinear.problem import Problem
from curvesmith.fitting.nonlinear.projection import Linearisation
from curvesmith.fitting.sample import Sample

if TYPE_CHECKING:
    from curvesmith.fitting.nonlinear.formula_model import FormulaBased

_RUNS, _STEPS = 6, 300  # of ODRPACK on one series, and in each run
_REDUCE = "the number of points or series"


def fit_orthogonal(model: "FormulaBased", sample: Sample, budget: Budget) -> Solution:
    problem = model.problem(sample, budget)
    rough = model.fit(replace(sample, x_sigma=None), budget)
    distances = _Distances(problem, sample, rough.curve.coefficients[:, problem.free], budget)
    start = model.fit(distances.tangent(), budget)
    distances.values, failures = start.curve.coefficients[:, problem.free], dict(start.failures)
    for index in distances.minimise([index for index in range(sample.series) if index not in failures]):
        failures[index] = NotConverged(
            "The fit with errors in x did not settle. Check that x_sigma is in the unit of x and small "
            "beside the curve's features, or fix a parameter."
        )

    distances.values = model.simplify(problem, distances.values, budget)[:, problem.free]
    solution = model.solution_at(problem, distances.tangent(), distances.linearise())
    fitted = solution.curve.values(sample.x)
    fitted = np.log(fitted) if sample.log_scale else fitted
    misses = distances.misses(slice(None))[0]
    residuals = np.copysign(np.sqrt(misses**2 + np.vecdot(distances.shifts, distances.shifts)), -misses)
    fitted[list(failures)], residuals[list(failures)] = sample.y[list(failures)], 0
    return replace(solution, fitted=fitted, weighted_residuals=residuals, failures=failures)


class _Distances:
    """The unknowns: the free parameters' `values`, and `shifts` in x_sigmas, (series, n, variables)."""

    def __init__(self, problem: Problem, sample: Sample, values: Floats, budget: Budget) -> None:
        assert sample.x_sigma is not None and sample.weights is not None
        self.whole, self.sample, self.budget = problem.whole, sample, budget
        shape = (sample.series, *sample.x.shape[1:])
        self.x, self.x_sigma = (np.atleast_3d(np.broadcast_to(x, shape)) for x in (sample.x, sample.x_sigma))
        self.roots = np.broadcast_to(np.sqrt(sample.weights), sample.y.shape)
        slopes = (differentiate(self.whole.offset, name) for name in (*sample.variables, *self.whole.names))
        self.program = Program([self.whole.offset, *slopes])
        self.values, self.shifts = values, np.zeros(self.x.shape)

    def misses(self, rows: slice) -> tuple[Floats, Floats, Floats]:
        """Weighted fit − y, and its derivatives in the shifts and in the values, each on the last axis."""
        x, x_sigma, roots = self.x[rows], self.x_sigma[rows], self.roots[rows]
        work = 150 * CALL_WORK + roots.size * (self.program.work + 20 * self.program.size)
        self.budget.spend(work, _REDUCE, memory=roots.size * (60 * self.program.size + 100))
        outputs = self._evaluate(self.values[rows], x + self.shifts[rows] * x_sigma)
        undefined = ~np.isfinite(outputs[..., :1])
        if undefined.any():
            # A shift out of the formula's domain, as from a dose of zero, gains nothing.
            outputs = np.where(undefined, self._evaluate(self.values[rows], x), outputs)
        slopes = np.where(np.isfinite(outputs[..., 1:]), outputs[..., 1:], 0) * roots[..., None]
        misses, count = (outputs[..., 0] - self.sample.y[rows]) * roots, x.shape[2]
        return misses, slopes[..., :count] * x_sigma * ~undefined, slopes[..., count:]

    def tangent(self) -> Sample:
        slopes = self.misses(slice(None))[1]
        x = self.x + self.shifts * self.x_sigma * (slopes != 0)
        return replace(
            self.sample,
            x=x.reshape(len(x), *self.sample.x.shape[1:]),
            y=self.sample.y + np.vecdot(slopes, self.shifts) / self.roots,
            weights=self.roots**2 / (1 + np.vecdot(slopes, slopes)),
            x_sigma=None,
        )

    def linearise(self) -> Linearisation:
        return self.whole.linearise(Points.of(self.tangent()), self.values)

    def minimise(self, series: list[int]) -> list[int]:
        """Move these series to their optima, and return those that did not settle.

        ODRPACK stalls against a bound, so what rests on one is held, and the run is repeated.
        """
        here = self.linearise()
        for _ in range(_RUNS):
            held = resting(self.whole, here)
            converged = [self._run(index, here.triangle[index], held[index]) for index in series]
            here = self.linearise()
            same = (resting(self.whole, here) == held).all(axis=1)
            series = [
                index for index, done in zip(series, converged, strict=True) if not (done and same[index])
            ]
            if not series:
                break
        return series

    def _run(self, index: int, triangle: Floats, held: Flags) -> bool:
        from odrpack import odr_fit

        low, high, start = self.whole.lower, self.whole.upper, self.values[index].copy()
        bounded = np.isfinite(low) | np.isfinite(high)
        basis = _unit_steps(triangle, bounded)
        lower, upper = ((bound - start) / np.where(bounded, basis.diagonal(), 1) for bound in (low, high))
        basis = np.c_[basis, 0 * start]  # ODRPACK needs a parameter to fit, even if all are held

        def move(shifts: Floats, steps: Floats) -> tuple[Floats, Floats, Floats]:
            inside = np.clip(start + basis @ steps, low, high)
            self.values[index] = np.where(
                steps[:-1] <= lower, low, np.where(steps[:-1] >= upper, high, inside)
            )
            self.shifts[index] = np.atleast_2d(shifts).T
            return self.misses(slice(index, index + 1))

        result = odr_fit(
            lambda shifts, steps: np.fmax(np.fmin(move(shifts, steps)[0][0], 1e100), -1e100),
            np.zeros(self.shifts[index].T.shape),
            np.zeros(self.sample.n),
            np.zeros(len(start) + 1),
            jac_beta=lambda shifts, steps: np.ascontiguousarray((move(shifts, steps)[2][0] @ basis).T),
            jac_x=lambda shifts, steps: np.ascontiguousarray(move(shifts, steps)[1][0].T),
            delta0=self.shifts[index].T.copy(),
            bounds=(np.r_[lower, -np.inf], np.r_[upper, np.inf]),
            fix_beta=np.r_[held, not held.all()],
            scale_beta=np.ones(len(start) + 1),
            scale_delta=np.ones(self.shifts[index].T.shape),
            ndigit=12,
            sstol=1e-15,
            partol=1e-12,
            maxit=_STEPS,
        )
        move(result.delta, result.beta)
        return bool(result.info < 10_000 and result.info % 10 < 4)  # the digits between are remarks

    def _evaluate(self, values: Floats, x: Floats) -> Floats:
        known = dict(zip(self.whole.names, values.T[:, :, None], strict=True))
        outputs = np.empty((*x.shape[:2], self.program.size))
        for k, output in enumerate(self.program.run(known | by_variable(x, self.sample.variables))):
            outputs[..., k] = output
        return outputs


def _unit_steps(triangle: Floats, bounded: Flags) -> Floats:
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
    return np.asarray(basis / sizes[:, None])
