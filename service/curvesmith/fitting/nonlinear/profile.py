"""Profile-likelihood intervals: how far a parameter can go, while the others adjust, before the fit suffers.

Each end of each interval is one row of a stack. Along its profile, the square root of the rise in the sum
of squares is nearly linear in the parameter (Bates and Watts, Nonlinear Regression Analysis, 1988,
chapter 6), so secant steps on that "height" reach the end in a few fits.
"""

import numpy as np

from curvesmith.fitting.arrays import Floats, Ints, blocks
from curvesmith.fitting.budget import CALL_WORK, Budget
from curvesmith.fitting.model import Solution
from curvesmith.fitting.nonlinear.descent import descend
from curvesmith.fitting.nonlinear.points import Points
from curvesmith.fitting.nonlinear.problem import Problem
from curvesmith.fitting.sample import Sample

_TRIALS = 100
_TOLERANCE = 1e-6  # of the height, which is 1 at an end
_GROWTH = 3.0  # the longest step, over the distance covered so far
_FAR = 1e3  # times the asymptotic half-width: a profile that has levelled off by here stays level
_LEVEL = 1e-3  # the share of the missing height that a step must gain


def profile_intervals(
    problem: Problem, sample: Sample, solution: Solution, rise: Floats, budget: Budget
) -> Floats:
    """As `Model.profile`. An interval stops at a bound; fixed parameters and failed series get NaN."""
    assert solution.covariance is not None
    points, best = Points.of(sample), solution.curve.coefficients[:, problem.free]
    widths = np.sqrt(solution.covariance.diagonal()[:, problem.free]) * np.sqrt(rise)[:, None]
    widths = np.where(np.isnan(widths), np.where(best == 0, 1, 0.3 * np.abs(best)), widths)
    ends = np.full((*solution.curve.coefficients.shape, 2), np.nan)
    sound = np.setdiff1d(np.arange(sample.series), list(solution.failures))
    for part in blocks(len(sound) if problem.bounds else 0, sample.n):
        series = sound[part]
        found = _Walk(problem, points.take(series), best[series], widths[series], rise[series], budget).run()
        ends[np.ix_(series, problem.free)] = found.reshape(len(series), -1, 2)
    return ends


class _Walk:
    """Each row walks outwards from its optimum, and knows the farthest fit that is still inside."""

    def __init__(
        self, problem: Problem, points: Points, best: Floats, widths: Floats, rise: Floats, budget: Budget
    ) -> None:
        self.whole, self.points, self.budget = problem.whole, points, budget
        self.series, self.held, upwards = np.indices((*best.shape, 2)).reshape(3, -1)
        budget.spend(self.whole.work(len(best), points.n))
        optimum = self.whole.linearise(points, best)
        self.least, self.rise = optimum.cost[self.series], rise[self.series]
        self.tolerance = _TOLERANCE + optimum.blur(points.n)[self.series] / self.rise
        self.sign = 2.0 * upwards - 1
        self.bound = np.where(upwards, self.whole.upper[self.held], self.whole.lower[self.held])
        self.origin, self.width = best[self.series, self.held], widths[self.series, self.held]

        self.inside, self.inside_height = best[self.series], np.zeros(len(self.series))
        self.trend = np.zeros(self.inside.shape)  # of all parameters, for a unit change in the held one
        self.outside = self.sign * np.inf  # the nearest value known to be beyond the end
        self.last, self.last_height = self.origin.copy(), np.zeros(len(self.series))
        self.advances = np.zeros(len(self.series))  # trials in a row that fell inside

    def run(self) -> Floats:
        trial = self.origin + self.sign * self.width
        ends = np.where(self.tolerance < 0.1, np.nan, trial)  # an exact fit has only rounding to profile
        rows = np.flatnonzero(self.tolerance < 0.1)
        trial = trial[rows]
        for _ in range(_TRIALS):
            if not rows.size:
                break
            trial = np.clip(trial, self.whole.lower[self.held[rows]], self.whole.upper[self.held[rows]])
            gained = -self.inside_height[rows]
            height = self._try(rows, trial)
            gained += height
            inside, outside = self.inside[rows, self.held[rows]], self.outside[rows]
            arrived = (np.abs(height - 1) < self.tolerance[rows]) | (inside == self.bound[rows])
            # The profile jumps past the end here, or the formula's domain stops.
            arrived |= np.abs(outside - inside) < 1e-9 * np.maximum(np.abs(inside), 1e-12 * self.width[rows])
            is_open = np.isinf(outside) & (gained < _LEVEL * (1 - height))
            is_open &= np.isinf(self.bound[rows]) & (
                np.abs(trial - self.origin[rows]) > _FAR * self.width[rows]
            )
            ends[rows[arrived]] = trial[arrived]
            going = ~(arrived | is_open)
            rows, trial = rows[going], self._next(rows, trial, height)[going]
        return ends

    def _try(self, rows: Ints, trial: Floats) -> Floats:
        """The height of the profile at `trial`."""
        self.budget.spend(80 * CALL_WORK + 2 * self.whole.work(len(rows), self.points.n))
        points, inside = self.points.take(self.series[rows]), self.inside[rows]
        held = self.held[rows, None] == np.arange(inside.shape[1])
        step = (trial - inside[held])[:, None]
        ahead = np.clip(inside + step * self.trend[rows], self.whole.lower, self.whole.upper)
        starts = [np.where(held, trial[:, None], others) for others in (inside, ahead)]
        staying, following = (self.whole.linearise(points, start).cost for start in starts)
        start = np.where((following < staying)[:, None], starts[1], starts[0])
        end = descend(self.whole, points, start, self.budget, tolerance=1e-12, free=~held).end
        height = np.sqrt(np.maximum(end.cost - self.least[rows], 0) / self.rise[rows])

        within = height < 1
        self.trend[rows[within]] = np.nan_to_num((end.values - inside) / step)[within]
        self.inside[rows[within]], self.inside_height[rows[within]] = end.values[within], height[within]
        cleared = np.where(trial == self.outside[rows], self.sign[rows] * np.inf, self.outside[rows])
        self.outside[rows] = np.where(within, cleared, trial)
        self.advances[rows] = (self.advances[rows] + 1) * within
        return height

    def _next(self, rows: Ints, trial: Floats, height: Floats) -> Floats:
        """The secant's root if it lies ahead and within reach; otherwise a long step or a bisection."""
        inside, outside = self.inside[rows, self.held[rows]], self.outside[rows]
        secant = trial + (1 - height) * (trial - self.last[rows]) / (height - self.last_height[rows])
        self.last[rows], self.last_height[rows] = trial, height
        bracketed = np.isfinite(outside)
        farthest = np.where(bracketed, outside, inside + _GROWTH * (inside - self.origin[rows]))
        share = (secant - inside) / (farthest - inside)
        otherwise = np.where(bracketed, (inside + outside) / 2, farthest)
        # A fit may have seemed outside only because it started too far away, so it gets another try.
        otherwise = np.where(self.advances[rows] >= 3, farthest, otherwise)
        return np.where((share > 0) & (share < 1), secant, otherwise)
