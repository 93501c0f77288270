"""Weights that follow the fitted curve, iterated to a fixed point.

That point solves the quasi-likelihood equations, so it is the GLM's fit for counts, and the gamma GLM's for
"1/fit^2" (McCullagh and Nelder, Generalized Linear Models, ch. 9).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.data import counts
from curvesmith.fitting.data.distributions import LEAST_MEAN
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.data.whitening import rescaled
from curvesmith.fitting.errors import NotConverged
from curvesmith.fitting.model import Solution

# Fits the samples. Given earlier solutions, it keeps every choice that they made.
Fitter: TypeAlias = Callable[[Sequence[Sample], Sequence[Solution] | None], list[Solution]]

_CHOOSING_STEPS = 3  # later choices could alternate for ever
_FREE_STEPS, _MOST_STEPS = 40, 150  # what has not settled after the first is swinging, and gets short steps
_TOLERANCE = 1e-9  # on the change of any fitted value, in standard deviations of its row
# A change this small that has not shrunk for so many steps is the solver's rounding, or a mean creeping to 0.
_STALLED, _PATIENCE = 1e-2, 5
_LONGEST_STEP = 4.0  # in the log of a variance
_WIDEST_WHILE_CHOOSING = 3.0  # likewise, below the typical one
_LEAST_FIT = 1e-30  # of the largest y, where errors are relative
_LEVELS = 1e8  # with errors in x, how far the variance of y may fall from its first estimate


def fit_to_fixed_point(
    samples: Sequence[Sample], power: int | None, fitter: Fitter, budget: Budget
) -> tuple[list[Sample], list[Solution]]:
    """The variance is the fit to the `power`, or by default the distribution's.

    Returns the samples under their final weights too.
    """
    states = [_Iteration.of(sample, power) for sample in samples]
    solutions: list[Solution] | None = None
    for step in range(_MOST_STEPS):
        budget.check_time()
        working = [state.working() for state in states]
        solutions = fitter(working, solutions if step >= _CHOOSING_STEPS else None)
        misfits = [_misfit(*each) for each in zip(working, solutions, strict=True)]
        if len(samples) > 1 or solutions[0].shared_columns:
            misfits = [sum(each.sum(axis=1, keepdims=True) for each in misfits)] * len(samples)  # type: ignore[list-item]
        for state, solution, (squares, dof) in zip(states, solutions, misfits, strict=True):
            state.advance(solution, squares / np.maximum(dof, 1))
        if all(state.is_settled for state in states):
            break
    assert solutions is not None
    return working, [state.concluded(each) for state, each in zip(states, solutions, strict=True)]


def _misfit(sample: Sample, solution: Solution) -> Floats:
    """Each series' sum of squares and degrees of freedom: (2, series)."""
    residuals = solution.weighted_residuals
    if residuals is None:
        assert sample.weights is not None
        residuals = np.nan_to_num(sample.y - solution.fitted) * np.sqrt(sample.weights)
    return np.array(np.broadcast_arrays(np.vecdot(residuals, residuals), sample.n - solution.rank))


@dataclass
class _Iteration:
    sample: Sample
    power: int | None
    floor: Floats  # (series, 1): the least size that a fitted value counts as
    is_nonnegative: Flags  # (series, 1): whether y is like counts, whose mean cannot fall below 0
    logs: Floats  # of the variances: (series, n)
    fitted: Floats
    level: Floats  # (series, 1): the log of a factor of all variances, which matters beside errors in x
    typical: Floats  # (series, 1): the log of the variance at a typical y
    changes: list[Floats]
    first_level: Floats | float = 0.0
    last: tuple[Floats, Floats] | None = None  # the logs that the previous step asked for, and its move

    @staticmethod
    def of(sample: Sample, power: int | None) -> "_Iteration":
        y = np.exp(sample.y) if sample.log_scale else sample.y
        # A reading of the wrong sign shows a noise that does not vanish with the curve.
        is_stray = y * np.median(y, axis=1, keepdims=True) < 0
        least = np.where(is_stray, np.abs(y), np.inf).min(axis=1, keepdims=True)
        floor = np.where(
            least < np.inf,
            least,
            (_LEAST_FIT if power == 2 else LEAST_MEAN) * np.abs(y).max(axis=1, keepdims=True) + 1e-150,
        )
        is_nonnegative = (y.min(axis=1, keepdims=True) >= 0) & (power == 1)
        state = _Iteration(
            sample, power, floor, is_nonnegative, y, y, np.zeros((sample.series, 1)), floor, []
        )
        # Halfway to a typical y, since weights from y itself would let the zeros rule.
        sizes = np.abs(y)
        typical = np.median(sizes, axis=1, keepdims=True) if power else 0
        typical = np.where(typical > 0, typical, sizes.mean(axis=1, keepdims=True))
        is_proportional = power == 2 and (sizes > 0).all()
        state.logs = state._log_variances(sizes if is_proportional else (sizes + typical) / 2)
        state.typical = state._log_variances(typical)
        if sample.x_sigma is not None:  # start where the errors in y are ample
            state.level = np.log(sample.y.var(axis=1, keepdims=True) + 1e-300) - state.logs.mean(
                axis=1, keepdims=True
            )
            state.logs += state.level
        state.first_level = state.level
        return state

    def working(self) -> Sample:
        sample, weights = self.sample, np.exp(-self.logs)
        typical = np.exp(-self.typical[:, 0]) * (1 if sample.weights is None else sample.weights.mean(axis=1))
        return replace(
            sample,
            typical_weight=None if self.power == 2 else typical,
            weights=weights if sample.weights is None else weights * sample.weights,
            whitening=None if sample.whitening is None else rescaled(sample.whitening, np.sqrt(weights)),
            distribution="normal",
        )

    def advance(self, solution: Solution, dispersion: Floats) -> None:
        sample = self.sample
        fitted = np.exp(solution.fitted) if sample.log_scale else solution.fitted
        fitted = np.where(np.isfinite(fitted), fitted, self.fitted)
        if sample.x_sigma is not None:
            lowered = self.level + np.log(dispersion[:, None] + 1e-300)
            self.level = np.maximum(lowered, self.first_level - np.log(_LEVELS))
        asked = self._log_variances(fitted) + self.level
        is_held = len(self.changes) < _CHOOSING_STEPS - 1 and self.power != 2
        if is_held:  # a stretch of zeros would leave the other rows no say
            asked = np.maximum(asked, self.typical + self.level - _WIDEST_WHILE_CHOOSING)
        move = (asked - self.logs).clip(-_LONGEST_STEP, _LONGEST_STEP)
        # A row whose weight is changing counts by how far the curve moved there, in its standard deviations.
        spread = np.exp(self.logs / 2) * (1 if self.power is None else np.sqrt(dispersion[:, None]))
        moved = np.abs(fitted - self.fitted) / (spread * (fitted if sample.log_scale else 1) + 1e-300)
        change = np.minimum(np.abs(move), moved if self.changes and sample.x_sigma is None else np.inf).max(
            axis=1
        )
        change += np.inf if is_held else 0
        change[list(solution.failures)] = 0
        self.changes.append(change)
        target = self.logs + move
        step = move if self.last is None else self._secant_step(target, move)
        self.logs, self.fitted, self.last = self.logs + step, fitted, (target, move)

    def _secant_step(self, target: Floats, move: Floats) -> Floats:
        """Anderson's, of depth one. It damps a swing and speeds a crawl."""
        assert self.last is not None
        # A variance on its way to zero changes by a steady factor, which says nothing of the other rows.
        say = 1.0 if self.power == 2 else np.exp(np.minimum(self.logs - self.typical - self.level, 0))
        turn = move - self.last[1]
        share = np.nan_to_num(np.vecdot(move * say, turn) / np.vecdot(turn * say, turn)).clip(-3, 0.9)
        share *= np.abs(move * say).max(axis=1) < _LONGEST_STEP / 2
        if len(self.changes) > _FREE_STEPS:
            return move / 4
        step: Floats = move - share[:, None] * (target - self.last[0])
        return step.clip(-_LONGEST_STEP, _LONGEST_STEP)

    def _log_variances(self, fitted: Floats) -> Floats:
        if self.power is None:
            return np.log(counts.variance_at(self.sample.distribution, fitted))
        sizes = np.where(self.is_nonnegative, fitted, np.abs(fitted))
        return np.asarray(self.power * np.log(np.maximum(sizes, self.floor)))

    @property
    def is_settled(self) -> bool:
        settled = self.changes[-1] <= _TOLERANCE
        if len(self.changes) > _PATIENCE:
            recent = np.array(self.changes[-_PATIENCE - 1 :])
            settled |= (recent[-1] <= _STALLED**2) & (recent[1:].min(axis=0) > 0.9 * recent[0])
        return bool(settled.all())

    def concluded(self, solution: Solution) -> Solution:
        fault = NotConverged(
            f"The weights that follow the fit were still changing after {_MOST_STEPS} steps, as when the "
            "curve passes through zero among the points. Use a model that keeps its sign, or send weights.",
            "/weights" if self.power else "/distribution",
        )
        restless = np.flatnonzero(~(self.changes[-1] <= _STALLED)).tolist()
        solution = replace(solution, failures=dict.fromkeys(restless, fault) | dict(solution.failures))
        if self.power is not None:
            return solution
        return replace(
            solution,
            weighted_residuals=counts.deviance_residuals(self.sample, solution.fitted),
            effective_weights=counts.weights_at(self.sample, solution.fitted),
        )
