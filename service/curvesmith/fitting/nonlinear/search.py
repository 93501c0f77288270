"""The search for the global optimum.

It begins cheaply: score some candidates, and descend from the best. A series whose answer is clear stops
there. The others go through rounds of fresh candidates, and of the best fit with one component drawn
anew, until the rounds stop improving it. Effort is counted and nothing is random, so answers repeat; each
series decides for itself, so its neighbours in a batch do not matter.
"""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats, Ints, blocks, take_series
from curvesmith.fitting.budget import CALL_WORK, Budget
from curvesmith.fitting.likelihood import pattern_score
from curvesmith.fitting.nonlinear.anchors import LEVEL
from curvesmith.fitting.nonlinear.descent import Descent, descend
from curvesmith.fitting.nonlinear.draws import draw
from curvesmith.fitting.nonlinear.plan import Plan
from curvesmith.fitting.nonlinear.points import Points
from curvesmith.fitting.nonlinear.projection import UNBOUNDED, Linearisation, Projection
from curvesmith.fitting.nonlinear.spectrum import Spectrum, find_spectrum, highest_frequency
from curvesmith.fitting.nonlinear.thinning import thin

_THINNED = 256  # points in the stand-in for a sample of more than twice as many
_PROBES = 24
_MOST_ROUNDS = 12
_SAME = 1e-7  # costs this close are one optimum
_ROUGH, _FINE = 1e-8, 1e-16  # tolerances: for telling optima apart, and for the winner
_DAMPING = 1e-3
_PATTERN = 2.5  # standard deviations of `pattern_score`


class Search:
    """Holds the best fit so far of each series. `points` are in order of x."""

    def __init__(self, plan: Plan, points: Points, starts: Mapping[str, float], budget: Budget) -> None:
        self.plan, self.points, self.budget = plan, points, budget
        self.projection = plan.projection
        self.starts = {name: np.full((1, 1, 1), starts[name]) for name in plan.names if name in starts}
        series, size = len(points.y), len(plan.names)
        self.best = Linearisation(
            np.ones((series, size)),
            np.zeros((series, len(self.projection.columns))),
            np.full(series, np.inf),
            np.zeros(series),
            np.zeros((series, size, size)),
            np.zeros((series, size)),
        )
        self.settled = np.zeros(series, bool)
        self._rough_cost = np.full(series, np.inf)  # of the best fit, on `_few`
        self._few = points
        self._drawn = 0

    def run(self, guesses: Floats | None = None) -> Descent:
        """`guesses`, (series, parameters), are tried first."""
        every, size = np.arange(len(self.points.y)), len(self.plan.names)
        if not size:
            return descend(self.projection, self.points, self.best.values, self.budget)
        spectrum = self._spectrum(every, None)
        self._thin(self.points.y, _THINNED, spectrum)
        count, starts = min(32 * 4 ** (size - 1), 256), 1 if size <= 2 else 4
        if guesses is not None:
            agreed = self._race(every, guesses[:, None]) * starts
        else:
            if self.starts:
                lacking = len(self.starts) < size
                self._race(
                    every,
                    self._pick(
                        every, self.starts, spectrum, count if lacking else 1, starts if lacking else 1
                    ),
                )
            if len(self.plan.stages) > 1:
                agreed = self._race(every, self._build(every, spectrum))
            else:
                agreed = self._race(every, self._pick(every, {}, spectrum, count, starts))
        unclear = every[(agreed < 0.75 * starts) | ~self._is_clear(every)]
        self._drawn = 0
        for part in blocks(len(unclear), 4 * self._few.n):
            self._persist(unclear[part])
        return Descent(self.best, self.settled)

    def _persist(self, series: Ints) -> None:
        """Rounds of wider search, until one or, while the residuals show a pattern, several gain nothing."""
        size = len(self.plan.names)
        fresh = 6 if size == 1 else 12 if size == 2 else 24
        idle = np.zeros(len(series))
        for round_ in range(1, _MOST_ROUNDS + 1):
            self._drawn = round_ << 16
            before = self.best.cost[series]
            starts = [self._pick(series, {}, self._spectrum(series, None), 24 * fresh, fresh)]
            starts += self._reseed(series)
            agreed = self._race(series, np.concatenate(starts, axis=1), fresh)
            idle = np.where(self.best.cost[series] < before * (1 - 1e-4), 0, idle + 1)
            patience = np.where(self._has_pattern(series), 3, 1) + (agreed < 2)
            going = (idle < patience) & (agreed < fresh / 2) & ~self._is_exact(series)
            series, idle = series[going], idle[going]
            if not series.size:
                return

    def _build(self, series: Ints, spectrum: Spectrum | None) -> Floats:
        """Add one term at a time where it helps most, letting the earlier ones adjust."""
        held: dict[str, Floats] = {}
        few, residuals = self._few.take(series), None
        for _, projection in self.plan.stages:
            starts = self._pick(series, held, spectrum, 128, 3, projection, residuals)
            rows = few.take(np.repeat(np.arange(len(series)), 3))
            end = self._descend(projection, rows, starts.reshape(3 * len(series), -1), 1e-4, 8).end
            end = end.take(3 * np.arange(len(series)) + end.cost.reshape(-1, 3).argmin(axis=1))
            held = dict(zip(projection.names, end.values.T[:, :, None, None], strict=True))
            if len(held) < len(self.plan.names):
                residuals = few.weigh(few.y - projection.fitted(few, end.values, end.linear))
                spectrum = self._spectrum(series, (projection, end))
        return end.values[:, None]

    def _reseed(self, series: Ints) -> list[Floats]:
        """The best fit with each component in turn drawn anew, and at kinks with each parameter nudged."""
        best, few = self.best.take(series), self._few.take(series)
        current = dict(zip(self.plan.names, best.values.T[:, :, None, None], strict=True))
        residuals = few.weigh(few.y - self.projection.fitted(few, best.values, best.linear))
        spectrum = self._spectrum(series, (self.projection, best))
        starts = []
        for component in self.plan.components:
            held = {name: value for name, value in current.items() if name not in component}
            starts.append(
                self._pick(series, held, spectrum, 32 * min(len(component), 3), 3, residuals=residuals)
            )
        if self.plan.kinked:
            for name in self.plan.names:
                held = {other: value for other, value in current.items() if other != name}
                values = self._draw(series, held, spectrum, 128, None)
                values[name] = current[name] + (values[name] - current[name]) * _nudges(128)
                starts.append(self._tournament(series, self.projection, values, 128, 4))
        return starts

    def _pick(
        self,
        series: Ints,
        held: Mapping[str, Floats],
        spectrum: Spectrum | None,
        count: int,
        winners: int,
        projection: Projection | None = None,
        residuals: Floats | None = None,
    ) -> Floats:
        """Promising starts, (series, winners, parameters), from `count` new candidates."""
        values = self._draw(series, held, spectrum, count, residuals)
        return self._tournament(series, projection or self.projection, values, count, winners)

    def _draw(
        self,
        series: Ints,
        held: Mapping[str, Floats],
        spectrum: Spectrum | None,
        count: int,
        residuals: Floats | None,
    ) -> dict[str, Floats]:
        few = self._few.take(series)
        self.budget.spend(len(self.plan.names) * (20 * CALL_WORK + 10 * len(series) * count))
        probed = few.part(_probes(few.n)) if residuals is None else few.pick(_probes_at(residuals))
        level = np.exp(probed.y) if self.plan.logarithmic else probed.y
        if self.projection.columns:
            level = level - level.mean(axis=1, keepdims=True)
        probes = {name: values[:, None, :] for name, values in {**probed.x, LEVEL.name: level}.items()}
        self._drawn += count
        return draw(
            self.plan.anchors,
            self.plan.separation.nonlinear,
            probes,
            held,
            spectrum,
            self._drawn - count,
            count,
        )

    def _tournament(
        self, series: Ints, projection: Projection, values: Mapping[str, Floats], count: int, winners: int
    ) -> Floats:
        """The best of each of `winners` heats. The best overall would mostly lie in one basin."""
        few, heat = self._few.take(series), count // winners
        values = {name: values[name] for name in projection.names}
        shared = projection.offset.is_number and all(
            len(array) == 1 for array in (few.position, *values.values())
        )
        shared &= few.roots is None or len(few.roots) == 1
        costs = np.empty((len(series), count))
        for rows in blocks(len(series), max(count, few.n) // 4 if shared else count * few.n):
            part = {name: take_series(value, rows) for name, value in values.items()}
            each = projection.parts.work + 2 * len(projection.columns) ** 2
            self.budget.spend(
                20 * CALL_WORK + count * few.n * (rows.stop - rows.start) * (0.2 if shared else each / 2)
            )
            costs[rows] = projection.score(few.take(rows), part)
        chosen = costs[:, : heat * winners].reshape(-1, winners, heat).argmin(axis=2) + heat * np.arange(
            winners
        )
        starts = np.empty((len(series), winners, len(values)))
        rows_ = np.arange(len(series))[:, None]
        for k, value in enumerate(values.values()):
            starts[:, :, k] = value[rows_ % len(value), chosen % value.shape[1], 0]
        return starts

    def _race(self, series: Ints, starts: Floats, independent: int | None = None) -> Floats:
        """Descend from `starts`, dropping the laggards, and keep what beats the best so far.

        Returns how many of the first `independent` starts of each series reached its best cost.
        """
        count, entrants, size = starts.shape
        few, rows = self._few.take(series), np.arange(count)[:, None]
        if entrants == 1:
            self._adopt(series, self._descend(self.projection, few, starts[:, 0], _FINE, 200))
            return np.ones(count)
        values, costs = starts.copy(), np.zeros((count, entrants))
        running = np.ones((count, entrants), bool)
        for steps, places in ((6, entrants), (14, max(4, entrants // 3)), (40, 3)):
            leaders = np.argsort(costs, axis=1, kind="stable")[:, :places]
            chosen = np.zeros_like(running)
            chosen[rows, leaders] = running[rows, leaders]
            if not np.count_nonzero(chosen):
                continue
            points = few.take(np.nonzero(chosen)[0])
            end, settled = self._descend(self.projection, points, values[chosen], _ROUGH, steps)
            values[chosen], costs[chosen], running[chosen] = end.values, self._rank(points, end), ~settled
        winner = costs.argmin(axis=1)
        lowest = costs[rows[:, 0], winner]
        better = np.flatnonzero(lowest < self._rough_cost[series] * (1 - _SAME))
        if better.size:
            finish = self._descend(
                self.projection, few.take(better), values[better, winner[better]], _FINE, 200
            )
            self._adopt(series[better], finish)
        return np.asarray((costs[:, :independent] <= self._rough_cost[series, None] * (1 + 1e-4)).sum(axis=1))

    def _adopt(self, series: Ints, descent: Descent) -> None:
        """Keep the descents that beat the best so far. An earlier fit wins a tie."""
        ranks = self._rank(self._few.take(series), descent.end)
        better = np.flatnonzero(ranks + descent.end.rounding**2 < self._rough_cost[series] * (1 - _SAME))
        if len(better) < len(series):
            series, ranks, descent = (
                series[better],
                ranks[better],
                Descent(descent.end.take(better), descent.settled[better]),
            )
        self._rough_cost[series] = ranks
        if self._few is not self.points and series.size:
            descent = descend(
                self.projection,
                self.points.take(series),
                descent.end.values,
                self.budget,
                tolerance=_FINE,
                steps=100,
            )
            better = np.flatnonzero(descent.end.cost < self.best.cost[series])
            series, descent = series[better], Descent(descent.end.take(better), descent.settled[better])
        self.best.put(series, descent.end)
        self.settled[series] = descent.settled

    def _descend(
        self, projection: Projection, points: Points, start: Floats, tolerance: float, steps: int
    ) -> Descent:
        return descend(
            projection, points, start, self.budget, tolerance=tolerance, steps=steps, damping=_DAMPING
        )

    def _rank(self, points: Points, end: Linearisation) -> Floats:
        """The cost, with no credit for rounding errors, nor for an alias that nobody asked for."""
        ranks = end.cost + end.blur(points.n)
        bounds = self.plan.separation.nonlinear
        asked = any(
            wave.name in self.starts or bounds[wave.name] not in (UNBOUNDED, (0, np.inf))
            for wave in self.plan.waves
        )
        if self.plan.waves and self.plan.ordered and not asked and self._few is self.points:
            highest = highest_frequency(points.position)[0]
            for phase in self.plan.phases.run(
                self.projection.inputs(points.part(np.array([0, -1])), end.values)
            ):
                if np.ndim(phase):
                    ranks[np.ptp(phase, axis=1) > 2 * np.pi * highest * (1 + 1e-6)] = np.inf
        return ranks

    def _thin(self, guide: Floats, count: int, spectrum: Spectrum | None) -> None:
        n, count = self.points.n, max(count * (2 if self.plan.waves else 1), 16 * self.projection.width)
        if n > 2 * count:
            self.budget.spend(len(guide) * (5 * n + 200 * CALL_WORK))
            windows = None if self.plan.ordered else np.ones(len(guide))
            if spectrum is not None:
                windows = n / (8 * spectrum.peaks[:, :3].max(axis=1) + 8)
            self._few = thin(self.points, guide, count, windows)

    def _spectrum(self, series: Ints, fit: tuple[Projection, Linearisation] | None) -> Spectrum | None:
        """Of what a fit leaves over; with no fit, of what a straight line does."""
        if not (self.plan.waves and self.plan.ordered):
            return None
        points = self.points.take(series)
        if fit is None:
            centred = points.position - points.position.mean(axis=1, keepdims=True)
            residuals = (
                points.y - centred * (np.vecdot(centred, points.y) / np.vecdot(centred, centred))[:, None]
            )
        else:
            residuals = points.y - fit[0].fitted(points, fit[1].values, fit[1].linear)
        return find_spectrum(points.position, residuals, self.budget)

    def _is_exact(self, series: Ints) -> Flags:
        return self.best.cost[series] <= (100 * self.best.rounding[series]) ** 2

    def _has_pattern(self, series: Ints) -> Flags:
        if not self.plan.ordered:
            return np.ones(len(series), bool)
        points = self.points.take(series)
        self.budget.spend(10 * CALL_WORK + len(series) * points.n * self.projection.parts.work)
        fitted = self.projection.fitted(points, self.best.values[series], self.best.linear[series])
        return ~(pattern_score(points.weigh(points.y - fitted)) < _PATTERN)

    def _is_clear(self, series: Ints) -> Flags:
        """Whether the fit leaves only noise, and every parameter has a strong effect beside that noise."""
        best, n = self.best.take(series), self.points.n
        spare = n - len(self.plan.names) - len(self.projection.columns)
        if spare < 5 or self.plan.kinked:
            return self._is_exact(series)
        effects = np.abs(best.triangle.diagonal(axis1=1, axis2=2) * best.values).min(axis=1)
        strong = effects**2 > 25 * best.cost / spare
        return self._is_exact(series) | (self.settled[series] & strong & ~self._has_pattern(series))


@lru_cache(maxsize=256)
def _probes(n: int) -> Ints:
    return np.unique(np.clip([0, 1, 2, *np.linspace(0, n - 1, _PROBES).round()], 0, n - 1).astype(np.intp))


def _probes_at(residuals: Floats) -> Ints:
    """Probes that crowd where the residuals run together, which is where a component is missing."""
    misfit = np.nan_to_num(residuals[:, 1:] + residuals[:, :-1], posinf=0, neginf=0) ** 2
    mass = np.cumsum(misfit + misfit.mean(axis=1, keepdims=True) / 2 + 1e-300, axis=1)
    levels = mass[:, -1:] * np.linspace(0, 1, 2 * _PROBES)
    return np.asarray((mass[:, None, :] <= levels[:, :, None]).sum(axis=2))


def _nudges(count: int) -> Floats:
    return np.geomspace(1e-3, 1, count)[:, None]
