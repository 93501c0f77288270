"""The search for the global optimum of one series under differential equations.

It runs at a loose tolerance and with few steps, so that a wild candidate is soon given up. Each round
descends from fresh candidates: on all the points, and on a part of the range that grows outwards from the
initial x, which brings an oscillation into phase cycle by cycle. Rounds go on while there is reason to doubt.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from curvesmith.fitting.arrays import Floats, Ints
from curvesmith.fitting.formula.ode.states import FINE, ROUGH
from curvesmith.fitting.solvers.minimize import Optimum, residuals_of
from curvesmith.fitting.starts.multistart import RIVAL_VARIANCES
from curvesmith.fitting.starts.systems.balances import VARIANTS
from curvesmith.fitting.starts.systems.candidates import Candidates
from curvesmith.fitting.starts.systems.population import Population

_FEW_STEPS = 256  # of the integrator: about ten cycles
_PATIENT_ROUNDS = (6, 12)  # in which it may take all its steps
_STARTS = 8  # of each kind in a round
_STEPS, _STEPS_IN_PART = 40, 5  # of a descent
_MOST_ROUNDS = 16
_REGRESSED_ROUNDS = _REGRESSIONS = 3  # a regression of slopes has few optima, so more would only repeat them
_ALIKE = 3e-3  # of the cost, for two descents to agree
_AGREEMENTS = 3
_PATTERN = 2.0  # standard deviations of von Neumann's ratio
_UNEXPLAINED = 0.1  # of the spread of y
_LOOSE = 0.7  # the standard error of a logarithm that the data hardly holds
_MOST_EXCHANGES = 15
_MOST_RIVALS = 5


class SearchResult(NamedTuple):
    values: Floats  # of the best optimum, and then of its rivals
    is_confirmed: bool  # whether several independent starts reached the best
    steps: int  # of the integrator, which are ample for the best


class Search:
    def __init__(
        self,
        population: Population,
        candidates: Candidates,
        from_slopes: Callable[[Floats], Floats],
        order: Ints,
        spread: float,
    ) -> None:
        """`order` puts the points of each curve together, and `spread` is the cost of a constant for each."""
        self._population, self._predictor, self._candidates = population, population.predictor, candidates
        self._from_slopes, self._steps = from_slopes, ROUGH.most_steps
        self._order, self._spread, self._random = order, spread, np.random.default_rng(0)
        self._free = (
            np.flatnonzero((population.lower < population.upper)[0, population.linear :]) + population.linear
        )
        self._ends: list[Optimum] = []
        self._independent = np.empty(0)  # the costs that fresh starts reached

    def run(self) -> SearchResult:
        if not len(self._free):
            return SearchResult(self._candidates.draw(VARIANTS, 0.0)[:1], True, FINE.most_steps)
        idle, record, needed = 0, np.inf, 0
        for round_ in range(_MOST_ROUNDS):
            usual = _FEW_STEPS * (1 if round_ < 2 and len(self._order) < 100 else 4)
            self._allow(ROUGH.most_steps if round_ in _PATIENT_ROUNDS else max(usual, needed))
            self._race(self._fresh(round_), record, independent=True)
            if (best := self._best()).cost[0] < np.inf:
                is_new = best.cost[0] < record * (1 - _ALIKE)
                self._race(self._near(best, round_, is_new), best.cost[0], independent=False)
                needed = self._make_room(needed)
                best = self._best()
            idle, record = 0 if best.cost[0] < record * (1 - _ALIKE) else idle + 1, best.cost[0]
            if idle >= self._doubt(best):
                break
        ends, spare = self._distinct(), max(len(self._order) - len(self._free), 1)
        limit = record * (1 + RIVAL_VARIANCES / spare) + 100 * best.rounding[0] ** 2
        is_confirmed = self._is_exact(best) or self._agreements(best) > 1
        return SearchResult(
            ends.values[ends.cost <= limit][: 1 + _MOST_RIVALS], is_confirmed, needed or FINE.most_steps
        )

    def _allow(self, steps: int) -> None:
        self._steps = steps
        self._population = replace(self._population, predictor=self._predictor.with_most_steps(steps))

    def _make_room(self, needed: int) -> int:
        """Steps enough for the best fit twice over. If it had fewer, they may be what stopped its descent."""
        allowed, needed = self._steps, max(needed, _FEW_STEPS)
        while needed < ROUGH.most_steps:
            self._allow(needed // 2)
            if self._population.at(self._best().values).cost[0] < np.inf:
                break
            self._allow(needed := min(4 * needed, ROUGH.most_steps))
            if needed > allowed:
                self._independent = np.empty(0)
                self._race(self._distinct().values[:_STARTS], np.inf, independent=True)
        self._allow(max(allowed, needed))
        return needed

    def _fresh(self, round_: int) -> Floats:
        population, draw = self._population, self._candidates.draw
        count, spread = _STARTS * min(4 * len(self._free) + 2, 32), 1 + min(round_, 8) / 8
        signed = round_ % 3 == 2 and bool((population.lower[0, self._free] < 0).any())
        candidates = draw(count, spread, signed=signed)
        starts = population.winners(candidates, _STARTS)
        if (parts := len(population.blocks.spans) - 1) and (round_ or len(self._free) > 2):
            first = round_ % min(parts, 2)
            growing = population.winners(candidates, _STARTS if round_ else _STARTS // 2, first)
            if round_ < _REGRESSED_ROUNDS:
                growing = np.concatenate([growing, self._from_slopes(starts[:_REGRESSIONS])])
            for part in range(first, parts):
                steps = _STEPS_IN_PART * (1 + (part == first))
                growing = population.descend(growing, steps, part).values
            starts = np.concatenate([starts, growing])
        return starts

    def _near(self, best: Optimum, round_: int, is_new: bool) -> Floats:
        """The best with two like parameters exchanged, a switch moved, or some parameters drawn again."""
        values, free, powers = best.values[0], self._free, self._candidates.time_powers
        starts = [best.values[:0]]
        pairs = [[i, j] for i, j in combinations(free, 2) if powers[i] == powers[j] != 0] if is_new else []
        pairs.sort(key=lambda pair: abs(np.log(abs(values[pair[0]] / values[pair[1]]))))
        for pair in pairs[:_MOST_EXCHANGES]:
            starts.append(best.values.copy())
            starts[-1][0, pair] = values[pair[::-1]]
        for k in np.intersect1d(free, self._candidates.moments) if is_new else ():
            # The cost has a kink wherever a switch passes a point, and may have a minimum between any two.
            for place in self._candidates.gaps_near(values[k]):
                starts.append(best.values.copy())
                starts[-1][0, k] = place
        if round_:
            drawn = self._candidates.draw(8 * _STARTS, 1.0, signed=round_ % 3 == 1)
            chances = np.zeros(len(values))
            chances[free] = np.where(self._errors(best) > _LOOSE, 0.7, min(0.5, 1.5 / len(free)))
            redrawn = (self._random.random((_STARTS, len(values))) < chances).repeat(8, axis=0)
            some = self._population.winners(np.where(redrawn, drawn, values), _STARTS)
            starts.append(some[redrawn[::8].any(axis=1)])
        return np.concatenate(starts).clip(self._population.lower, self._population.upper)

    def _race(self, starts: Floats, record: float, independent: bool) -> None:
        if not len(starts):
            return
        ends = self._population.descend(starts, _STEPS, record=record)
        leader = ends.cost.argmin(0, keepdims=True)
        if ends.cost[leader] < record * (1 - _ALIKE):  # now a parameter may pass through zero
            ends.put(leader, self._population.at(ends.values[leader], steps=_STEPS, tolerance=1e-7))
        self._ends.append(ends)
        if independent:
            self._independent = np.r_[self._independent, ends.cost]

    def _all(self) -> Optimum:
        self._ends = [Optimum(*map(np.concatenate, zip(*self._ends, strict=True)))]
        return self._ends[0]

    def _best(self) -> Optimum:
        ends = self._all()
        return ends.take(ends.cost.argmin(0, keepdims=True))

    def _distinct(self) -> Optimum:
        ends = self._all()
        ends = ends.take(ends.cost.argsort(kind="stable"))
        places = self._population.coordinates(ends.values)
        is_near = (np.abs(places[:, None] - places) < 0.1).all(axis=2)
        return ends.take(np.flatnonzero(~np.tril(is_near, -1).any(axis=1)))

    def _agreements(self, best: Optimum) -> int:
        limit = best.cost[0] * (1 + _ALIKE) + 100 * best.rounding[0] ** 2
        return int((self._independent <= limit).sum()) if limit < np.inf else 0

    def _errors(self, best: Optimum) -> Floats:
        """The standard error of each free coordinate."""
        noise = np.sqrt(best.cost[0] / max(len(self._order) - len(self._free), 1)) + best.rounding[0]
        jacobian = self._population.jacobians(best)[0][:, self._free - self._population.linear] / noise
        _, singular, directions = np.linalg.svd(
            np.nan_to_num(jacobian, posinf=0, neginf=0), full_matrices=False
        )
        return np.asarray(np.linalg.norm(directions / (singular[:, None] + 1e-9), axis=0))

    def _is_exact(self, best: Optimum) -> bool:
        """Whether no more is left than the integrator's errors."""
        return bool(best.cost[0] <= 100 * best.rounding[0] ** 2 < 1e-5 * self._spread)

    def _doubt(self, best: Optimum) -> int:
        """How many rounds must pass without gain."""
        if not best.cost[0] < np.inf:
            return _MOST_ROUNDS // 2
        if self._is_exact(best):
            return 0
        population, n = self._population, len(self._order)
        last = np.array([len(population.blocks.spans) - 1])
        residuals = residuals_of(population.predictor, population.blocks, best.values, last)[0, self._order]
        has_pattern = (1 - (np.diff(residuals) ** 2).sum() / (2 * residuals @ residuals)) * n**0.5 > _PATTERN
        is_poor, is_loose = best.cost[0] > _UNEXPLAINED * self._spread, (self._errors(best) > _LOOSE).any()
        is_lone = self._agreements(best) < _AGREEMENTS
        # A false optimum mostly has a loose parameter, and leaves a pattern or much unexplained.
        return int(
            has_pattern * (1 + 3 * is_loose + 3 * is_lone)
            + is_poor * (2 + 4 * has_pattern)
            + 2 * is_loose
            + 3 * is_lone
        )
