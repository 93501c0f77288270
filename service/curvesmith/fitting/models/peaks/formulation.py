"""A sum of peaks as a problem whose structure is known, so that nothing need be learnt from its formula."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache, cached_property, lru_cache

import numpy as np

from curvesmith.fitting.arrays import UNBOUNDED, Bounds, Flags, Floats
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.estimation.formulation import Formulation
from curvesmith.fitting.estimation.optimum import Found, gaussian_approximation, points_in_order
from curvesmith.fitting.formula.derivatives import differentiate
from curvesmith.fitting.formula.symmetry import Symmetries
from curvesmith.fitting.formula.tape import Tape
from curvesmith.fitting.models.peaks.binning import binned
from curvesmith.fitting.models.peaks.descent import REDUCE, PeakSet, Spectrum
from curvesmith.fitting.models.peaks.search import Search
from curvesmith.fitting.models.peaks.shapes import CENTER, Shape
from curvesmith.fitting.models.peaks.slots import Slots
from curvesmith.fitting.problem.blocks import blocks_of
from curvesmith.fitting.problem.problem import analysis
from curvesmith.fitting.solvers.levenberg_marquardt import CAUTIOUS_DAMPING
from curvesmith.fitting.solvers.minimize import minimize
from curvesmith.fitting.starts.equivalents import Equivalence
from curvesmith.fitting.starts.plan import Plan

_NEWTON_STEPS = 100
_CLOSE = 1e-13  # of the cost: the final descent then needs a step or two
_DEPENDENT = 1e-13  # a singular value of the baseline's functions, as a share of the greatest
_SEEDING_ROUNDS = 4
_SCAN_BYTES = 1500  # for each point: the boxes of the scan


@dataclass(frozen=True, eq=False, kw_only=True)
class SumOfPeaks(Formulation):
    """Its coefficients are those of each peak in turn, and then the baseline's."""

    shape: Shape
    count: int

    @analysis
    def plan(self) -> Plan:
        """That of one peak, which tells what kind of formula this is. It is not used to search."""
        return _plan_of(self.shape)

    @cached_property
    def nonlinear(self) -> Flags:
        """Only those that can run off, since the test for that can cost other peaks their errors."""
        is_open = np.isinf(self.predictor.upper - self.predictor.lower)[0]
        stems = (name.rstrip("0123456789") for name in self.predictor.names)
        return np.asarray(is_open & np.array([stem in ("center", "fwhm") for stem in stems], bool))

    @analysis
    def symmetries(self) -> Symmetries:
        """Only those of sign, since the search puts the peaks in order."""
        bounds = {name: self.bounds[name] for name in self.predictor.names}
        return Symmetries(self.root, (), self.formula.variables, bounds, self.starts)

    @analysis
    def equivalences(self) -> list[Equivalence]:
        return []

    @analysis
    def denominators(self) -> Tape | None:
        return None

    @analysis
    def moves_with_origin(self) -> bool:
        return False

    @analysis
    def usual_rank(self) -> int:
        return len(self.bounds)

    @analysis
    def baseline_tape(self) -> Tape:
        """The function that each of the baseline's coefficients multiplies."""
        names = self.names[self.count * self.shape.size :]
        return Tape([differentiate(self.formula.root, name) for name in names], (), ("x",))


@cache
def _plan_of(shape: Shape) -> Plan:
    return Formulation(shape.formula, shape.bounds).plan


@lru_cache(maxsize=64)
def as_sum_of_peaks(problem: Formulation, shape: Shape, count: int) -> SumOfPeaks:
    known = {field.name: getattr(problem, field.name) for field in fields(problem)}
    known["own_search"] = _find_peaks
    return SumOfPeaks(**known, shape=shape, count=count)


def count_peaks(one_peak: SumOfPeaks, sample: Sample, most: int, budget: Budget) -> int:
    """How many the first series holds, on the baseline of `one_peak`."""
    series = _Series(one_peak, sample.take(slice(1)), {}, budget)
    lower, upper = np.array(list(one_peak.shape.bounds.values())).T
    lower[CENTER], upper[CENTER] = series.spectrum.x[[0, -1]]
    upper[one_peak.shape.width_columns] = np.ptp(series.spectrum.x)
    searches = Search.each_sign(series.binned, lower, upper)
    found = [search.count(most) for search in searches]
    n = len(series.binned.x)
    return min(found, key=lambda each: n * np.log(each.cost) + searches[0].threshold * each.size).size


def _find_peaks(
    problem: SumOfPeaks, sample: Sample, budget: Budget, given: Floats | None, local: bool
) -> Found:
    rows = []
    for k in range(sample.series):
        held = {} if given is None else dict(zip(problem.shared, given[k % len(given)].tolist(), strict=True))
        rows.append(_Series(problem, sample.take(slice(k, k + 1)), held, budget).best(local))
    values, costs = np.array([row for row, _ in rows]), np.array([cost for _, cost in rows])
    return Found(values, costs, np.zeros(len(values)), np.empty(0, np.intp), values[:0])


class _Series:
    """One series of the problem, with the shared parameters `held`."""

    def __init__(
        self, problem: SumOfPeaks, sample: Sample, held: Mapping[str, float], budget: Budget
    ) -> None:
        self.problem, self.sample, self.budget = problem, sample, budget
        self.size = problem.count * problem.shape.size  # of the peaks' coefficients
        fixed: dict[str, Bounds] = {name: (value, value) for name, value in {**problem.fixed, **held}.items()}
        own = (problem.shape.bounds.get(name.rstrip("0123456789"), UNBOUNDED) for name in problem.names)
        bounds = {**dict(zip(problem.names, own, strict=True)), **problem.bounds, **fixed}
        self.lower, self.upper = np.array(list(bounds.values())).T

        budget.spend(300 * sample.n, REDUCE, memory=40 * sample.n * (len(problem.names) - self.size + 2))
        points = gaussian_approximation(points_in_order(sample), problem.log_scale)
        x, roots = points.position[0], np.ones(sample.n) if points.roots is None else points.roots[0]
        functions = problem.baseline_tape.evaluate(np.empty((1, 0)), points.x)[:, 0].T
        self.is_level_free = (self.lower < self.upper)[self.size :]
        y = points.y[0] - functions[:, ~self.is_level_free] @ self.lower[self.size :][~self.is_level_free]
        design = functions[:, self.is_level_free] * roots[:, None]
        lengths = np.linalg.norm(design, axis=0) + 1e-300
        basis, singular, directions = np.linalg.svd(design / lengths, full_matrices=False)
        seen = singular > _DEPENDENT * singular.max(initial=0)
        self.to_levels = (directions[seen] / singular[seen, None] / lengths).T
        self.spectrum = Spectrum(problem.shape, x, y, roots, basis[:, seen], budget)
        self.binned = binned(self.spectrum)
        budget.spend(300 * len(self.binned.x), REDUCE, memory=_SCAN_BYTES * len(self.binned.x))

    def best(self, local: bool) -> tuple[Floats, float]:
        """The free values, and at most what they cost."""
        problem, slots = self.problem, self._slots
        values, cost = self._finish(self._search(slots, local))
        involved = set(problem.ties).union(*(tie.names for tie in problem.ties.values()))
        is_tied = self._by_peak(np.array([name in involved for name in problem.names]))
        is_tied[:, : CENTER + 1] = False
        if is_tied.any() and cost < np.inf:  # peaks were free to take widths that their ties then denied them
            slots = slots.holding(is_tied, self._by_peak(problem.complete(values[None])[0]))
            values, cost = min(
                (values, cost), self._finish(self._search(slots, local)), key=lambda each: each[1]
            )
        return values, cost

    def _by_peak(self, coefficients: np.ndarray) -> np.ndarray:
        return coefficients[: self.size].reshape(self.problem.count, -1).copy()

    @cached_property
    def _slots(self) -> Slots:
        problem, x = self.problem, self.spectrum.x
        lower, upper = self._by_peak(self.lower), self._by_peak(self.upper)
        starts = self._by_peak(np.array([problem.starts.get(name, np.nan) for name in problem.names]))
        is_tied = self._by_peak(np.array([name in problem.ties for name in problem.names]))
        lower[is_tied[:, CENTER], CENTER], upper[is_tied[:, CENTER], CENTER] = x[0], x[-1]
        widths = problem.shape.width_columns
        upper[:, widths] = np.where(is_tied[:, widths], x[-1] - x[0], upper[:, widths])
        first, last = lower[:, CENTER], upper[:, CENTER]
        is_confined = (first == last) | ((first > x[0]) & (last < x[-1]))

        def tied_centers(sets: Floats) -> Floats:
            coefficients = np.zeros((len(sets), len(problem.names)))
            coefficients[:, : self.size] = sets.reshape(len(sets), -1)
            self.budget.check_time(REDUCE)
            return problem.complete(coefficients[:, problem.free])[:, CENTER : self.size : problem.shape.size]

        starts = np.where(lower == upper, np.nan, starts)
        return Slots(
            problem.shape,
            lower,
            upper,
            starts,
            is_confined,
            tied_centers if is_tied[:, CENTER].any() else None,
        )

    def _search(self, slots: Slots, local: bool) -> Floats:
        """The peaks by slot.

        A global search ignores the starts, except that it may not pass over a clear peak at one of them.
        """
        centers, count = slots.starts[:, CENTER], self.problem.count
        is_seeded = slots.is_confined | (~np.isnan(centers) & local)
        for _ in range(_SEEDING_ROUNDS):
            searches = Search.each_sign(self.binned, *slots.hull(~is_seeded))
            found = [(search, search.find(slots.seeds(search, is_seeded), count)) for search in searches]
            search, best = min(found, key=lambda each: each[1].cost)
            is_started = ~np.isnan(centers) & ~is_seeded
            if not is_started.any() or not (missed := is_started & search.unexplained(best, centers)).any():
                break
            is_seeded = is_seeded | missed
        peaks = PeakSet(slots.assign(best.peaks), slots.lower, slots.upper, np.arange(count))
        if self.problem.ties:
            return peaks.values
        peaks = self.binned.descend(peaks, 0.01 / len(self.binned.x), _NEWTON_STEPS // 4).peaks
        values = self.spectrum.descend(peaks, _CLOSE, _NEWTON_STEPS, newton=True).peaks.values
        # Centres may have passed each other.
        is_plain = (
            np.isnan(slots.starts)
            & (slots.lower == slots.lower.min(axis=0))
            & (slots.upper == slots.upper.max(axis=0))
        )
        return slots.in_order(values, np.asarray(is_plain.all(axis=1)))

    def _finish(self, peaks: Floats) -> tuple[Floats, float]:
        """Add the baseline, and descend under what the search left out: its bounds, ties and the noise."""
        problem, spectrum, sample = self.problem, self.spectrum, self.sample
        levels = self.lower[self.size :].copy()
        levels[self.is_level_free] = self.to_levels @ (spectrum.remainder(peaks) @ spectrum.baseline)
        lower, upper = self.lower[None, problem.free], self.upper[None, problem.free]
        wanted = np.append(peaks, levels)[None, problem.free]
        start = np.clip(wanted, lower, upper)
        is_exact = sample.is_plain and not (problem.log_scale or problem.ties) and (start == wanted).all()
        end = minimize(
            problem.predictor, blocks_of([sample]), start, self.budget, bounds=(lower, upper),
            tolerance=1e-10, steps=0 if is_exact else _NEWTON_STEPS, damping=CAUTIOUS_DAMPING,
        )  # fmt: skip
        return end.values[0], float((end.cost + end.cost_error(sample.n))[0])
