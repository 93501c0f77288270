"""Fits each series of a sample on its own, and decides which of several optima is the answer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats, Ints
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.estimation.assessment import Assessment, Estimate, rejection_rise
from curvesmith.fitting.estimation.formulation import Formulation
from curvesmith.fitting.estimation.optimum import Found, find_optimum
from curvesmith.fitting.estimation.poles import has_pole
from curvesmith.fitting.estimation.reweighting import minimize_robustly
from curvesmith.fitting.problem.blocks import Blocks, blocks_of
from curvesmith.fitting.problem.loss import without_spikes
from curvesmith.fitting.solvers.levenberg_marquardt import CAUTIOUS_DAMPING
from curvesmith.fitting.solvers.minimize import Optimum, minimize, residuals_of
from curvesmith.fitting.starts.multistart import SAME

_POLISH_STEPS = 60
_LOST = 1e-6  # of the cost
_NEAR_LIMIT = 1e-3  # of the cost: what a fit may lose by stopping earlier on the way to a limiting curve
_TINY = 1e-135  # an amplitude whose variance is about to leave float64


def fit_independently(problem: Formulation, sample: Sample, budget: Budget) -> Estimate:
    pilot = sample if sample.loss == "squares" else without_spikes(sample)[1]
    blocks, is_local = blocks_of([pilot]), sample.settings.search == "local"
    best = _Attempt.of(problem, pilot, blocks, budget, local=is_local or bool(problem.starts))
    if problem.starts and problem.plan.nonlinear and not is_local:
        best.prefer_sound(_Attempt.of(problem, pilot, blocks, budget))
    poles = has_pole(problem, pilot, best.end.values)
    if np.count_nonzero(poles) and problem.plan.nonlinear and not is_local:
        poles[best.avoid_poles(poles.nonzero()[0])] = False
    found, end = best.found, best.end
    if sample.loss != "squares":
        blocks, end = minimize_robustly(
            problem.predictor, blocks_of([sample]), sample.loss, end.values, budget
        )
        found = found._replace(cost=np.where(np.isinf(found.cost), np.inf, np.nan))
        end.values[:] = problem.simplify(end.values)
        end = minimize(problem.predictor, blocks, end.values, budget, steps=0)._replace(outcomes=end.outcomes)
    return Assessment(problem, sample, blocks, end, budget).conclude(found, poles)


@dataclass
class _Attempt:
    """The end of a search, and of the descent from there on the formula as it is written."""

    problem: Formulation
    sample: Sample
    blocks: Blocks
    found: Found
    end: Optimum
    budget: Budget

    @staticmethod
    def of(
        problem: Formulation,
        sample: Sample,
        blocks: Blocks,
        budget: Budget,
        *,
        local: bool = False,
        avoid_poles: bool = False,
    ) -> "_Attempt":
        found = find_optimum(
            problem, sample, budget, local=local and bool(problem.starts), avoid_poles=avoid_poles
        )
        if sample.x_sigma is not None or sample.whitening is not None:
            found = _under_own_noise(problem, sample, blocks, found, local, budget)
        start = problem.simplify(found.values)
        if (swapped := problem.label_swapped_starts(start)) and (rows := swapped[0].nonzero()[0]).size:
            end = minimize(
                problem.predictor, blocks, swapped[1][rows], budget, rows, damping=CAUTIOUS_DAMPING
            )
            start[rows], found.cost[rows] = end.values, end.cost + end.cost_error(1)
        attempt = _Attempt(
            problem,
            sample,
            blocks,
            found,
            minimize(problem.predictor, blocks, start, budget, steps=_POLISH_STEPS),
            budget,
        )
        if problem.plan.separation.exponents:
            attempt._keep_in_range(start)
        if problem.twins:
            attempt._regain_digits()
        if problem.ordered_pairs and not problem.starts:
            attempt._restore_order()
        return attempt

    def prefer_sound(self, other: "_Attempt") -> None:
        """Take the other's fit where it is better, unless only this one is sound."""
        better = other.end.cost + other.end.cost_error(self.sample.n) < self.end.cost * (1 - SAME)
        if better.any():
            better &= other._is_sound() | ~self._is_sound()
        self._adopt(np.arange(len(better)), other, better)

    def avoid_poles(self, series: Ints) -> Ints:
        """Take the best fit without a pole wherever the data does not reject it. Returns those series."""
        problem, sample = self.problem, self.sample.take(series)
        other = _Attempt.of(problem, sample, blocks_of([sample]), self.budget, avoid_poles=True)
        if (crossed := has_pole(problem, sample, other.end.values).nonzero()[0]).size:  # in the last descent
            start = problem.simplify(other.found.values[crossed])
            other.end.put(
                crossed, minimize(problem.predictor, other.blocks, start, self.budget, crossed, steps=0)
            )
        cost = self.end.cost[series]
        as_good = other.end.cost <= cost + rejection_rise(sample, cost, sample.n - len(problem.bounds))
        as_good &= ~has_pole(problem, sample, other.end.values)
        self._adopt(series, other, as_good)
        return series[as_good]

    def _is_sound(self) -> Flags:
        assessment = Assessment(self.problem, self.sample, self.blocks, self.end, self.budget)
        return np.asarray((assessment.covariance[1] == len(self.problem.bounds)) & (self.end.cost < np.inf))

    def _adopt(self, series: Ints, other: "_Attempt", chosen: Flags) -> None:
        """`other` is of `series`. Whichever fit loses becomes a rival."""
        mine, theirs = self.found, other.found
        losers = np.where(chosen[:, None], self.end.values[series], other.end.values)
        self.end.put(series[chosen], other.end.take(chosen))
        mine.cost[series[chosen]], mine.exponent[series[chosen]] = (
            theirs.cost[chosen],
            theirs.exponent[chosen],
        )
        self.found = mine._replace(
            rival_owners=np.concatenate([mine.rival_owners, series, series[theirs.rival_owners]]),
            rivals=np.concatenate([mine.rivals, losers, theirs.rivals]),
        )

    def _keep_in_range(self, start: Floats) -> None:
        """The search has capped a spare exponential's rate, and the descent must not steepen it again."""
        sizes = np.abs(self.end.values)
        if np.count_nonzero(is_extreme := (sizes > 1 / _TINY) | (sizes < _TINY)):
            rows = np.flatnonzero(is_extreme.any(axis=1))
            before = minimize(self.problem.predictor, self.blocks, start[rows], self.budget, rows, steps=0)
            as_found = before.cost <= self.found.cost[rows] * (1 + _LOST)
            self.end.put(rows[as_found], before.take(as_found))

    def _regain_digits(self) -> None:
        """Search again under the plain form's signs, where that form lost the fit.

        With one sign of its slope, a logistic's far plateau can run off to infinity at no cost in digits.
        With the other, it cancels against the span until nothing is left of the curve.
        """
        problem, end = self.problem, self.end
        lost = end.cost > self.found.cost * (1 + _LOST)
        for name in problem.plan.nonlinear if lost.any() else ():
            k = problem.predictor.names.index(name)
            turned = lost & (end.values[:, k] * self.found.values[:, k] < 0)
            for rows, again in self._search_with_signs(name, np.where(turned, np.sign(end.values[:, k]), 0)):
                better = again.cost < end.cost[rows]
                end.put(rows[better], again.take(better))

    def _restore_order(self) -> None:
        """Search again under the other sign of a slope, where names such as max and min are out of order.

        The search could not simply turn such a fit round: its far plateau had run off too far for the other
        form to keep any digits. Searched by itself, that form stops earlier on the way to the same limit.
        """
        problem, end = self.problem, self.end
        for change in problem.equivalences if problem.disorder(end.values).any() else ():
            if change.is_exchange:
                continue
            name, disorder = problem.plan.names[change.pivot], problem.disorder(end.values)
            signs = -np.sign(end.values[:, problem.predictor.names.index(name)]) * (disorder > 0)
            for rows, again in self._search_with_signs(name, signs):
                chosen = problem.disorder(again.values) < disorder[rows]
                chosen &= again.cost <= end.cost[rows] * (1 + _NEAR_LIMIT)
                end.put(rows[chosen], again.take(chosen))
                self.found.cost[rows[chosen]] = (again.cost + again.cost_error(self.sample.n))[chosen]

    def _search_with_signs(self, name: str, signs: Floats) -> Iterator[tuple[Ints, Optimum]]:
        """Series, and their fits with this parameter kept to their sign. A sign of 0 leaves a series out."""
        problem, (low, high) = self.problem, self.problem.bounds[name]
        for sign, side in ((1, (max(low, 0.0), high)), (-1, (low, min(high, 0.0)))):
            if side[0] < side[1] and (rows := (signs == sign).nonzero()[0]).size:
                held = replace(problem, bounds={**problem.bounds, name: side}, starts={})
                start = problem.simplify(find_optimum(held, self.sample.take(rows), self.budget).values)
                yield (
                    rows,
                    minimize(problem.predictor, self.blocks, start, self.budget, rows, steps=_POLISH_STEPS),
                )


def _under_own_noise(
    problem: Formulation, sample: Sample, blocks: Blocks, found: Found, local: bool, budget: Budget
) -> Found:
    """The best of the optima that were found as though the errors were independent and in y alone."""
    every = np.arange(sample.series)
    owners, starts = np.concatenate([every, found.rival_owners]), np.concatenate([found.values, found.rivals])
    if sample.x_sigma is not None and problem.plan.nonlinear and not local:
        # Points on a steep flank count for far less, which can make another optimum the best.
        roots = residuals_of(problem.predictor, blocks, found.values)[2].reshape(sample.y.shape)
        assert sample.weights is not None
        again = find_optimum(
            problem, sample.reweighted(np.where(roots > 0, roots**2, sample.weights)), budget
        )
        owners, starts = np.concatenate([owners, every]), np.concatenate([starts, again.values])
    ends = minimize(
        problem.predictor, blocks, starts, budget, owners, tolerance=1e-12, damping=CAUTIOUS_DAMPING
    )
    order = np.lexsort((ends.cost, owners))
    is_best = np.r_[True, np.diff(owners[order]) > 0]
    best, rest = ends.take(order[is_best]), order[~is_best]
    rest = rest[~np.isclose(ends.values[rest], best.values[owners[rest]], rtol=1e-4, atol=0).all(axis=1)]
    cost: Floats = best.cost + best.cost_error(sample.n)
    return found._replace(values=best.values, cost=cost, rival_owners=owners[rest], rivals=ends.values[rest])
