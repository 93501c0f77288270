"""Whether the end of a descent may be called a fit, and what must be said of it. Every path ends here."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from curvesmith.fitting.arrays import UNBOUNDED, Flags, Floats, Ints, take_series
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.covariance import DenseCovariance
from curvesmith.fitting.data.outputs import spans_of
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.errors import FitError, Notice, OriginTooFar, OutsideDomain
from curvesmith.fitting.estimation.alternatives import find_alternatives
from curvesmith.fitting.estimation.formulation import Formulation
from curvesmith.fitting.estimation.identifiability import Curvature, covariance_of
from curvesmith.fitting.estimation.optimum import Found, find_optimum
from curvesmith.fitting.estimation.profiles import FormulaProfiler
from curvesmith.fitting.estimation.verdicts import (
    TOO_FAR,
    no_effect_notices,
    out_of_range,
    pole_notice,
    rounding_notice,
    unconfirmed_notice,
    undefined_fault,
    unsettled,
    wrong_side_notices,
)
from curvesmith.fitting.formula.tree import apply, choose, number, symbol
from curvesmith.fitting.kernels import Matrix, Tensor, kernel
from curvesmith.fitting.likelihood import t_quantile
from curvesmith.fitting.model import Alternatives
from curvesmith.fitting.problem.blocks import COUNT, WEIGHT_START, Y_START, Blocks
from curvesmith.fitting.problem.loss import Robustness
from curvesmith.fitting.problem.parameters import parameter_notices
from curvesmith.fitting.problem.predictor import Predictor
from curvesmith.fitting.solvers.levenberg_marquardt import CAUTIOUS_DAMPING
from curvesmith.fitting.solvers.minimize import STATIONARY, Optimum, minimize, residuals_of

_FARTHEST_EXPONENT = 345.0  # an amplitude beyond e to this power has a variance beyond float64
_RUNAWAY_DECADES = 50
_CLEARLY = 1e-3  # a share of the cost
_LEAST_NOISE = 1e-9  # of the size of y: exact data must not make every tail of an exponential count

# The rows that `_inspect` fills.
_SPREAD, _NOISE, _STALLED, _ROUNDED, _EXTREME = range(5)


@dataclass(frozen=True)
class Estimate:
    """A sample's coefficients, with all that a `Solution` says of them."""

    coefficients: Floats
    covariance: DenseCovariance
    rank: Floats
    notices: tuple[Notice, ...]
    failures: Mapping[int, FitError]
    weighted_residuals: Floats | None = None
    effective_weights: Floats | None = None
    robustness: Robustness | None = None
    profiler: FormulaProfiler | None = None
    alternatives: Alternatives | None = None
    shared_columns: int = 0
    at_limit: Floats | None = None


def rejection_rise(sample: Sample, cost: Floats, dof: float) -> Floats:
    """How far above `cost` the data rejects another fit. It is the rise that ends a profile interval."""
    is_known = sample.known_variance and not sample.settings.scale_errors
    square = t_quantile(sample.settings.confidence, math.inf if is_known else dof) ** 2
    return np.full(len(cost), square) if is_known else cost * (square / dof if dof > 0 else 0.0)


@kernel
def _inspect(blocks: Blocks, values: Matrix, r_factors: Tensor, outcomes: Matrix, out: Matrix) -> None:
    """For each block: the cost of a constant, the noise, and three kinds of trouble."""
    size = values.shape[1]
    for row in range(len(values)):
        n, y = blocks.spans[row, COUNT], blocks.y[blocks.spans[row, Y_START] :]
        roots, weight, mean, spread = blocks.root_weights[blocks.spans[row, WEIGHT_START] :], 0.0, 0.0, 0.0
        for i in range(n):
            own = roots[i] * roots[i] if len(roots) else 1.0
            weight, mean = weight + own, mean + own * (y[i] - y[0])
        mean = y[0] + mean / weight
        for i in range(n):
            spread += ((y[i] - mean) * (roots[i] if len(roots) else 1.0)) ** 2
        cost, rounding, magnitude = outcomes[row, 0], outcomes[row, 1] ** 2, spread + weight * mean * mean
        out[_SPREAD, row] = spread
        out[_NOISE, row] = max(
            math.sqrt(cost / max(n - size, 1)), _LEAST_NOISE * math.sqrt(magnitude / n), 1e-300
        )
        out[_STALLED, row] = not outcomes[row, 2] <= STATIONARY * cost + 4 * rounding
        # Rounding matters if it is negligible neither beside the residuals nor beside the data.
        out[_ROUNDED, row] = rounding > 1e-4 * cost and rounding > 1e-12 * spread + 1e-26 * magnitude
        out[_EXTREME, row] = False  # a coefficient shapes the curve, yet its variance leaves float64
        for k in range(size):
            peak = 0.0
            for i in range(k + 1):
                peak = max(peak, abs(r_factors[row, i, k]))
            if (
                not abs(math.log(peak)) <= _FARTHEST_EXPONENT
                and peak * abs(values[row, k]) > outcomes[row, 1]
            ):
                out[_EXTREME, row] = True


class Assessment:
    """Of a sample's series, each with its own block and outcome."""

    def __init__(
        self, problem: Formulation, sample: Sample, blocks: Blocks, end: Optimum, budget: Budget
    ) -> None:
        self.problem, self.sample, self.blocks, self.end, self.budget = problem, sample, blocks, end, budget
        self._facts = facts = np.empty((5, len(end.values)))
        _inspect(blocks, end.values, end.r_factors, end.outcomes, facts)
        self.noise, (self.stalled, self.rounded, self.extreme) = facts[_NOISE], facts[_STALLED:] > 0
        if problem.plan.nonlinear:
            self.stalled = self.stalled | self.rounded

    @cached_property
    def squares_blocks(self) -> Blocks:
        """Without the robust loss, whose weights the covariance and the residuals leave out."""
        return self.blocks._replace(loss=0) if self.blocks.loss else self.blocks

    @cached_property
    def triangles(self) -> Floats:
        if not self.blocks.loss:
            return self.end.r_factors
        return minimize(
            self.problem.predictor, self.squares_blocks, self.end.values, self.budget, steps=0
        ).r_factors

    def residuals_after(self, rows: Ints, steps: Floats) -> Floats:
        """Weighted, after a step in the first values of some rows."""
        values = self.end.values[rows]
        values[:, : steps.shape[1]] += steps
        residuals: Floats = residuals_of(self.problem.predictor, self.squares_blocks, values, rows)[0]
        return residuals.reshape(len(rows), -1)

    @cached_property
    def covariance(self) -> tuple[DenseCovariance, Floats]:
        """Of the values, and its rank."""
        nonlinear = self.problem.nonlinear
        return covariance_of(
            Curvature(
                self.triangles, self.end.values, self.noise, nonlinear, self.stalled, self.residuals_after
            )
        )

    @cached_property
    def constant_cost(self) -> Floats:
        """Of a constant for each output, under the same noise model and loss."""
        blocks, sample = self.blocks, self.sample
        if sample.is_plain and not blocks.loss and not sample.outputs:
            spread: Floats = self._facts[_SPREAD]
            return spread
        spans = spans_of(sample) if sample.outputs else [slice(sample.n)]
        own = {place: sample.y[:, span] for place, span in enumerate(spans) if span.stop != span.start}
        start = np.column_stack([np.median(y, axis=1) / 2 + y.mean(axis=1) / 2 for y in own.values()])
        levels = _constants(len(blocks.x), tuple(own))
        blocks = blocks._replace(x_sigma=blocks.x_sigma[:0])  # they make no difference to a constant
        return minimize(levels, blocks, start, self.budget, tolerance=1e-6, damping=CAUTIOUS_DAMPING).cost

    def conclude(self, found: Found, poles: Flags) -> Estimate:
        problem, sample, end, (covariance, rank) = self.problem, self.sample, self.end, self.covariance
        failures = self._failures(found, rank)
        idle = [
            *no_effect_notices(
                problem, sample, end.cost, self.constant_cost, sample.n, len(problem.bounds), 1
            )
        ]
        doubts = [unconfirmed_notice(found.unconfirmed, sample.series)] if len(found.unconfirmed) else []
        estimate = self.estimate(covariance, rank, poles, idle + doubts, failures)
        robustness, alternatives = None, None
        if self.blocks.loss:
            assert estimate.weighted_residuals is not None
            robustness = Robustness.of(
                sample.loss, estimate.weighted_residuals, self.blocks.loss_scales, rank
            )
        if len(found.rivals):
            rise = rejection_rise(sample, end.cost, sample.n - len(problem.bounds))
            rise[list(failures)] = np.nan
            for notice in idle:  # noise has many optima, and they add nothing to that warning
                rise[notice.series] = np.nan
            alternatives = find_alternatives(
                problem, sample, self.blocks, end, found, covariance, rise, self.budget
            )
        profiler = FormulaProfiler(problem, sample, self.blocks, end.values, end.cost, covariance.factor)
        notices = estimate.notices + (alternatives.notices if alternatives else ())
        at_limit = None if covariance.null_space is None else np.maximum(problem.usual_rank - rank, 0)
        return replace(
            estimate,
            robustness=robustness,
            profiler=profiler,
            alternatives=alternatives,
            notices=notices,
            at_limit=at_limit,
        )

    def estimate(
        self,
        covariance: DenseCovariance,
        rank: Floats,
        poles: Flags,
        more: list[Notice],
        failures: Mapping[int, FitError],
    ) -> Estimate:
        """With the warnings that every fit can get, whether or not it shares parameters."""
        problem, predictor, sample, values = (
            self.problem,
            self.problem.predictor,
            self.sample,
            self.end.values,
        )
        covariance, notices = covariance.mapped(problem.slopes(values)), list[Notice]()
        if covariance.null_space is not None:
            notices += parameter_notices("not_identifiable", problem.names, np.isnan(covariance.diagonal()))
        if predictor.is_bounded and np.count_nonzero(
            resting := (values <= predictor.lower) | (values >= predictor.upper)
        ):
            flags = np.zeros((len(values), len(problem.names)), bool)
            flags[:, problem.free] = resting
            notices += parameter_notices("at_bound", problem.names, flags)
        notices += [
            make(flags)
            for make, flags in ((rounding_notice, self.rounded), (pole_notice, poles))
            if np.count_nonzero(flags)
        ]
        if problem.separately.plan.jumps:
            notices += wrong_side_notices(problem, sample, self.end)
        residuals = weights = None
        if not sample.is_plain or self.blocks.loss:
            residuals, _, roots = residuals_of(predictor, self.squares_blocks, values).reshape(
                3, *sample.y.shape
            )
            residuals[list(failures)], weights = 0, roots**2 if sample.whitening is None else sample.weights
        return Estimate(
            problem.complete(values), covariance, rank, (*notices, *more), failures, residuals, weights
        )

    def faults_of_origin(self, exponents: Floats) -> dict[int, FitError]:
        """For series that share parameters, and so cannot be tried from another origin one by one."""
        too_far = exponents > _FARTHEST_EXPONENT
        if self.sample.x.ndim == 2 and self.problem.plan.nonlinear:
            too_far |= (self.extreme | self.rounded) & self._is_far()
        return dict.fromkeys(too_far.nonzero()[0].tolist(), self._too_far()) if too_far.any() else {}

    def _is_far(self) -> Flags:
        low, high = self.sample.x_range
        return np.maximum(low, -high) > 2 * (high - low)

    def _has_runaway_scale(self) -> Flags:
        """Whether a nonlinear parameter is so far from the size of x that no units would suit both."""
        size = np.abs(self.sample.x).reshape(len(self.sample.x), -1).max(axis=1, keepdims=True)
        decades = np.abs(np.log10(np.abs(self.end.values[:, self.problem.nonlinear])))
        return np.asarray((decades > _RUNAWAY_DECADES + np.abs(np.log10(size))).any(axis=1))

    def _too_far(self) -> OutsideDomain:
        return (OriginTooFar if self.problem.moves_with_origin else OutsideDomain)(TOO_FAR)

    def _failures(self, found: Found, rank: Floats) -> dict[int, FitError]:
        problem, end, n = self.problem, self.end, self.sample.n
        is_plain = (
            (end.cost <= found.cost * (1 + 1e-4)) & (found.exponent <= _FARTHEST_EXPONENT) & end.is_settled
        )
        if (is_plain & ~self.stalled & ~self.extreme & (end.cost < np.inf)).all() and rank.min() == len(
            problem.bounds
        ):
            return {}
        deficient, too_far, extreme = (
            rank < len(problem.bounds),
            found.exponent > _FARTHEST_EXPONENT,
            self.extreme,
        )
        undefined = np.isinf(found.cost)
        doubtful = (deficient | self.rounded | ~end.is_settled | extreme) & ~too_far
        if doubtful.any() and self.sample.x.ndim == 2:
            too_far |= self._better_from(
                self.sample.x_range[0], (doubtful & self._is_far() & ~undefined).nonzero()[0]
            )
        # On the way to a limiting curve, a coefficient runs off in any units.
        extreme = extreme & ~(deficient & (problem.plan.locates | self._has_runaway_scale()))
        # The formula as it is written must give the fit that the search found in another form.
        lost = ~(end.cost < np.inf) | (end.cost - 100 * end.cost_error(n) > found.cost * (1 + 1e-4))
        at_rest = (
            end.is_settled | deficient | (end.cost >= found.cost * (1 - 1e-7))
        )  # at a kink, steps only bounce
        at_rest |= end.outcomes[:, 2] <= 1e-7 * end.cost
        failures: dict[int, FitError] = {}
        for index in (undefined | too_far | extreme | lost | ~at_rest).nonzero()[0].tolist():
            if undefined[index]:
                failures[index] = undefined_fault(
                    problem, self.sample.take(slice(index, index + 1)), self.budget
                )
            elif too_far[index]:
                failures[index] = self._too_far()
            else:
                failures[index] = out_of_range() if extreme[index] else unsettled()
        return failures

    def _better_from(self, origin: Floats, rows: Ints) -> Flags:
        """Which of `rows` the formula fits better from another origin; or as well, if they are extreme."""
        better, sample = np.zeros(self.sample.series, bool), self.sample
        if rows.size and self.problem.moves_with_origin:
            moved = replace(
                sample.take(rows), x=take_series(sample.x, rows) - take_series(origin, rows)[:, None]
            )
            blocks = self.blocks.take(rows)._replace(x=self.blocks.x - np.repeat(origin, sample.n))
            start = find_optimum(self.problem, moved, self.budget).values
            near = minimize(self.problem.predictor, blocks, start, self.budget, tolerance=1e-9)
            cost = (self.end.cost + self.end.cost_error(sample.n)) * np.where(
                self.extreme, 1 + _CLEARLY, 1 - _CLEARLY
            )
            better[rows] = near.cost < cost[rows]
        return better


@lru_cache(maxsize=64)
def _constants(variables: int, outputs: tuple[int, ...]) -> Predictor:
    """A level for each of these outputs, which the last variable chooses."""
    names, levels = [f"x{k}" for k in range(variables)], [f"level{place}" for place in outputs]
    root = symbol(levels[0])
    for place, level in zip(outputs[1:], levels[1:], strict=True):
        root = choose(apply("<", symbol(names[-1]), number(place - 0.5)), root, symbol(level))
    return Predictor(root, dict.fromkeys(levels, UNBOUNDED), names, len(levels))
