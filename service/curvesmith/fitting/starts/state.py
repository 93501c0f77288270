"""A search in progress on a stack of series: what it has found, and the means to look further."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats, Ints, take_series
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.formula.interpreter import CHUNK
from curvesmith.fitting.kernels import contiguous
from curvesmith.fitting.problem.predictor import LINEAR_TAPE, Predictor
from curvesmith.fitting.solvers.levenberg_marquardt import CAUTIOUS_DAMPING
from curvesmith.fitting.solvers.minimize import REDUCE, WORK_PER_CALL, Optimum, minimize, residuals_of
from curvesmith.fitting.starts import multistart, sampling, scoring
from curvesmith.fitting.starts.multistart import POOL_SIZE, Pool, Screen
from curvesmith.fitting.starts.periodogram import Spectrum, find_spectrum
from curvesmith.fitting.starts.plan import Plan
from curvesmith.fitting.starts.points import Points
from curvesmith.fitting.starts.sampling import Sampler

_PROBES = 24  # points at which a scale rule is evaluated
_USUAL_STEPS = 10  # of one start in a race
_LEAST_SHARING = 4  # series, from which it pays to make a candidate's columns orthogonal once for all
_MOST_OFFSET = 1e5  # of y beside its range; beyond it, shared scoring would lose its digits
_NO_PEAKS, _NO_LIMIT, _NOT_SHARED = np.empty((1, 0)), np.array([np.inf]), np.empty((0, 0))
_ADJACENT = np.ones(1, np.intp)

Limits = tuple[Floats, Floats]  # lower and upper bounds, each (1 or series, parameters)


@dataclass
class SearchState:
    """Candidates and starts are (1 or series, count, parameters)."""

    plan: Plan
    points: Points  # on which the pool is ranked: thinned, until the search ends
    all_points: Points
    spectrum: Spectrum | None
    limits: Limits  # equal ones hold a parameter
    screen: Screen
    pool: Pool
    budget: Budget
    drawn: int = 0  # the number of the next candidate

    @staticmethod
    def begin(
        plan: Plan,
        thinned: Points,
        points: Points,
        spectrum: Spectrum | None,
        limits: Limits,
        avoid_poles: bool,
        budget: Budget,
    ) -> "SearchState":
        tapes = plan.screen_against_poles if avoid_poles else plan.screen
        screen = Screen(tapes, _NO_LIMIT if spectrum is None else spectrum.grid.highest)
        return SearchState(
            plan, thinned, points, spectrum, limits, screen, empty_pool(len(points.y), limits), budget
        )

    @property
    def best(self) -> Floats:
        return self.pool.values[:, 0]

    @property
    def spare(self) -> int:
        """The degrees of freedom."""
        return self.all_points.n - self.plan.linear - len(self.plan.nonlinear)

    def take(self, series: Ints) -> "SearchState":
        if len(series) == len(self.pool.ranks):
            return replace(self)
        points = self.points.take(series)
        return replace(
            self,
            points=points,
            all_points=points if self.points is self.all_points else self.all_points.take(series),
            spectrum=self.spectrum and self.spectrum.take(series),
            limits=(take_series(self.limits[0], series), take_series(self.limits[1], series)),
            screen=Screen(self.screen.tapes, take_series(self.screen.most_cycles, series)),
            pool=Pool(self.pool.values[series], self.pool.ranks[series]),
        )

    def put(self, series: Ints, part: "SearchState") -> None:
        if part.pool is not self.pool:
            self.pool.values[series], self.pool.ranks[series] = part.pool

    def blank(self, count: int, known: Floats | None = None, unknown: Flags | None = None) -> Floats:
        """Candidates with NaN for all that is to be drawn: the `unknown` among `known` values, or all."""
        lower, upper = self.limits
        row = self.plan.blank if known is None else np.where(unknown, np.nan, known)  # type: ignore[arg-type]
        if lower is not self.plan.predictor.lower:
            row = np.where(lower == upper, lower, row)
        return row[:, None].repeat(count, axis=1)

    def draw(
        self, candidates: Floats, sampler: Sampler | None = None, residuals: Floats | None = None
    ) -> Floats:
        """Fill in the blanks. With `residuals`, places and widths are drawn where those run together."""
        plan, points = self.plan, self.points
        chosen = _even_probes(points.n) if residuals is None else _probes_at(residuals)
        uses_level = plan.uses_level or sampler is not None
        probed = points.pick(chosen) if uses_level or len(chosen) > 1 else None
        probes = points.x.take(chosen[0], axis=2) if probed is None else probed.x
        if points is not self.all_points and plan.ordered:
            probes[..., [0, -1]] = self.all_points.x[..., [0, -1]]  # thinning has dropped the very ends
        if uses_level and probed is not None:
            level = np.exp(probed.y) if plan.logarithmic else probed.y
            level = level - level.mean(axis=1, keepdims=True) if plan.linear else level
            probes = np.concatenate([probes + np.zeros_like(level), level[None]])
        peaks, most_cycles = _NO_PEAKS, _NO_LIMIT
        if self.spectrum is not None:
            peaks, most_cycles = self.spectrum.peaks, self.spectrum.grid.highest + np.zeros(len(points.y))
        if len(candidates) < max(probes.shape[1], len(peaks)):
            candidates = candidates.repeat(len(points.y), axis=0)
        self.budget.spend(100 * candidates.size, REDUCE, memory=8 * candidates.size)
        (lower, upper), flat = self.limits, contiguous(probes).reshape(len(probes), -1)
        sampling.draw(
            sampler or plan.sampler, flat, chosen.shape[1], peaks, most_cycles, lower[0],
            upper[0], self.drawn, candidates,
        )  # fmt: skip
        self.drawn += candidates.shape[1]
        return candidates

    def score(
        self, candidates: Floats, predictor: Predictor | None = None, limits: Limits | None = None
    ) -> Floats:
        """(series, count)."""
        points, count, weighted = self.points, candidates.shape[1], _NOT_SHARED
        series, is_plain = len(points.y), predictor is None and limits is None and self.plan.shares_columns
        may_share = is_plain and len(candidates) == 1 and points.shares_design and points.n <= CHUNK
        if (
            series >= _LEAST_SHARING
            and may_share
            and (np.abs(points.y[:, 0]) <= _MOST_OFFSET * np.ptp(points.y, axis=1)).all()
        ):
            weighted = contiguous(points.weigh(points.y))
        predictor, (lower, upper) = predictor or self.plan.predictor, limits or self.limits
        each = predictor.work(points.n, LINEAR_TAPE)
        self.budget.spend(count * (each + series * points.n / 4 if len(weighted) else series * each), REDUCE)
        costs = np.empty((series, count))
        scoring.score(predictor.tapes, points.blocks, contiguous(candidates), lower, upper, weighted, costs)
        return costs

    def winners(
        self,
        candidates: Floats,
        count: int,
        predictor: Predictor | None = None,
        limits: Limits | None = None,
        signed: int = -1,
    ) -> Floats:
        """The best candidate of each of `count` groups, best first."""
        return best_of_groups(candidates, self.score(candidates, predictor, limits), count, signed)

    def basins(self, candidates: Floats, costs: Floats, most: int) -> Floats:
        """The best candidate of each of the deepest basins."""
        starts = np.empty((len(costs), most, candidates.shape[2]))
        if len(self.plan.map_samplers) > 1:
            # The lone parameter's ranges overlap, so only the values say which candidates are adjacent.
            order = candidates[..., self.plan.linear].argsort(axis=1)
            candidates = np.take_along_axis(candidates, order[..., None], axis=1)
            costs, neighbours = contiguous(np.take_along_axis(costs, order, axis=1)), _ADJACENT
        else:
            neighbours = sampling.neighbours(len(self.plan.nonlinear), costs.shape[1])
        scoring.pick_basins(candidates, costs, neighbours, starts)
        return starts

    def race(self, starts: Floats, independent: int = 0, most_steps: int = 200) -> Floats:
        """Descend, and pool the ends. Returns how many of the first `independent` starts reached the best."""
        predictor, series, count = self.plan.predictor, len(starts), starts.shape[1]
        each = 1.5 * predictor.work(self.points.n) * (count * min(_USUAL_STEPS, most_steps) + 2)
        if series > 1 and series * each > WORK_PER_CALL:
            halves = np.array_split(np.arange(series), 2)
            parts = [self.take(half) for half in halves]
            agreed = [
                part.race(starts[half], independent, most_steps)
                for part, half in zip(parts, halves, strict=True)
            ]
            for part, half in zip(parts, halves, strict=True):
                self.put(half, part)
            return np.concatenate(agreed)
        self.budget.spend(series * each, REDUCE)
        agreements = np.empty(series)
        multistart.race(
            predictor.tapes, self.points.blocks, contiguous(starts), *self.limits, self.screen, independent,
            most_steps, self.pool, agreements,
        )  # fmt: skip
        return agreements

    def descend(
        self,
        starts: Floats,
        tolerance: float,
        steps: int,
        predictor: Predictor | None = None,
        limits: Limits | None = None,
    ) -> Optimum:
        """From each start, without pooling. `limits` may have a row for each start."""
        series, count, size = starts.shape
        lower, upper = (
            each.repeat(count, axis=0) if 1 < len(each) < series * count else each
            for each in limits or self.limits
        )
        return minimize(
            predictor or self.plan.predictor,
            self.points.blocks,
            starts.reshape(-1, size),
            self.budget,
            np.arange(series).repeat(count),
            bounds=(lower, upper),
            tolerance=tolerance,
            steps=steps,
            damping=CAUTIOUS_DAMPING,
        )

    def assess(self) -> Floats:
        """(series, 5), as `multistart.assess` fills it."""
        out, plan = np.empty((len(self.pool.ranks), 5)), self.plan
        multistart.assess(
            plan.predictor.tapes, self.points.blocks, self.pool, *self.limits, self.screen, plan.sized,
            plan.first_shaped, out,
        )  # fmt: skip
        return out

    def residuals(
        self, values: Floats, predictor: Predictor | None = None, points: Points | None = None
    ) -> Floats:
        points = points or self.points
        residuals = residuals_of(predictor or self.plan.predictor, points.blocks, values)[0]
        return np.where(np.isfinite(residuals), residuals, 0).reshape(points.y.shape)

    def after(self, values: Floats, predictor: Predictor | None = None) -> "SearchState":
        """A state whose waves are drawn from the periodogram of what a fit leaves over."""
        if self.spectrum is None:
            return self
        left = self.all_points.weigh(self.residuals(values, predictor, self.all_points))
        return replace(self, spectrum=find_spectrum(self.spectrum.grid, left, self.budget))

    def clip(self, candidates: Floats) -> Floats:
        return np.minimum(np.maximum(candidates, self.limits[0][:, None]), self.limits[1][:, None])


def best_of_groups(candidates: Floats, costs: Floats, count: int, signed: int = -1) -> Floats:
    starts = np.empty((len(costs), min(count, costs.shape[1]), candidates.shape[2]))
    scoring.pick_winners(contiguous(candidates), costs, signed, starts)
    return starts


def empty_pool(series: int, limits: Limits) -> Pool:
    values = np.empty((series, POOL_SIZE, limits[0].shape[1]))
    values[:] = np.minimum(np.maximum(limits[0], 1.0), limits[1])[:, None]
    return Pool(values, np.full((series, POOL_SIZE), np.inf))


@lru_cache(maxsize=256)
def _even_probes(n: int) -> Ints:
    ranks = np.clip([0, 1, 2, *np.linspace(0, n - 1, _PROBES).round()], 0, n - 1)
    return np.unique(ranks.astype(np.intp))[None]


def _probes_at(residuals: Floats) -> Ints:
    """Probes that crowd where the residuals run together, which is where a component is missing."""
    misfit = (residuals[:, 1:] + residuals[:, :-1]) ** 2
    mass = np.cumsum(misfit + misfit.mean(axis=1, keepdims=True) / 2 + 1e-300, axis=1)
    levels = mass[:, -1:] * np.linspace(0, 1, 2 * _PROBES)
    return np.asarray((mass[:, None, :] <= levels[:, :, None]).sum(axis=2))
