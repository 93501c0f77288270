"""One fit over many series, in which some parameters are common to all.

For given shared values every series is a small fit of its own. Eliminating its own parameters from its
triangle leaves a few rows in the shared ones, and those rows of all series make the problem that the
ordinary descent solves. Time and memory are linear in the number of series.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats, Ints
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.covariance import DenseCovariance
from curvesmith.fitting.errors import FitError, InvalidRequest, NotConverged, TooFewPoints, quote, suggestion
from curvesmith.fitting.formula.tree import ZERO
from curvesmith.fitting.model import Solution
from curvesmith.fitting.nonlinear.descent import descend, resting
from curvesmith.fitting.nonlinear.points import Points
from curvesmith.fitting.nonlinear.problem import Problem
from curvesmith.fitting.nonlinear.projection import Linearisation, Projection
from curvesmith.fitting.nonlinear.triangles import triangulate
from curvesmith.fitting.sample import Sample

if TYPE_CHECKING:
    from curvesmith.fitting.nonlinear.formula_model import FormulaBased

_PILOTS = 12  # series that the search for the shared values runs on
_PROPOSERS = 4  # of those, the ones whose own fits are tried as the shared values
_FINALISTS = 2
_ROUNDS = 4


def fit_together(
    model: "FormulaBased", samples: Sequence[Sample], shared: Sequence[str], budget: Budget
) -> list[Solution]:
    """As `Model.fit_shared`."""
    problem = model.problem(samples[0], budget)
    for place, name in enumerate(shared):
        if name not in problem.names:
            advice = (
                suggestion(name, problem.names) or f" It has {', '.join(map(quote, problem.names[:12]))}."
            )
            raise InvalidRequest(
                f"The model has no parameter {quote(name)} to share.{advice}", f"/shared/{place}"
            )
    common = np.array([name in shared for name in problem.bounds], bool)
    own = len(common) - int(common.sum())
    usable = [sample for sample in samples if sample.n >= own]
    if (spare := sum(sample.series * (sample.n - own) for sample in usable)) < common.sum() or not usable:
        raise TooFewPoints(
            f"Each series needs {own} points for its own parameters, and the {common.sum()} shared ones need as "
            f"many more in all, but {spare} are left; send more points or share more parameters."
        )
    joint = _Joint(model, problem, common, usable, budget)
    joint.settle(_search(model, problem, common, _strongest(usable), budget))
    solutions = iter(joint.solutions())
    return [
        next(solutions) if sample.n >= own else _too_short(model, problem, sample, own) for sample in samples
    ]


class _Group(NamedTuple):
    """The state of one sample's series."""

    here: Linearisation  # in all free parameters
    sound: Flags  # the others take no part
    failures: dict[int, FitError]


class _Joint(Projection):
    """The problem in the shared parameters alone, with every series' own parameters at their best."""

    def __init__(
        self,
        model: "FormulaBased",
        problem: Problem,
        common: Flags,
        samples: Sequence[Sample],
        budget: Budget,
    ) -> None:
        super().__init__(
            ZERO, [], {name: problem.bounds[name] for name in np.array(problem.whole.names)[common].tolist()}
        )
        self.model, self.problem, self.common, self.samples, self.budget = (
            model,
            problem,
            common,
            samples,
            budget,
        )
        self.points = [Points.of(sample) for sample in samples]
        self.groups: list[_Group] = []  # at the best shared values so far
        self.shared, self.cost, self.settled = np.zeros(len(self.names)), np.inf, True

    @property
    def standing(self) -> tuple[int, float]:
        """Lower is better: a fit that leaves series out never beats one that does not."""
        return sum(len(group.failures) for group in self.groups), self.cost

    def seed(self, shared: Floats) -> bool:
        """Search every series' own parameters at `shared`, and keep what is better. True if any was."""
        held = self.model.holding(dict(zip(self.names, shared.tolist(), strict=True)))
        groups, gained = [], not self.groups
        for place, (sample, points) in enumerate(zip(self.samples, self.points, strict=True)):
            alone = held.fit(sample, self.budget)
            here = self.problem.whole.linearise(points, alone.curve.coefficients[:, self.problem.free])
            # A series that wanders on its own may yet come to rest with the others.
            failures = {
                row: fault for row, fault in alone.failures.items() if not isinstance(fault, NotConverged)
            }
            sound = ~np.isin(np.arange(sample.series), list(failures))
            if self.groups:
                old = self.groups[place]
                better = sound & (
                    ~old.sound | (here.cost < old.here.cost * (1 - 1e-6) - old.here.blur(sample.n))
                )
                gained |= bool(better.any())
                here.put(~better, old.here.take(~better))
                sound |= old.sound
            groups.append(
                _Group(here, sound, {row: failures[row] for row in np.flatnonzero(~sound).tolist()})
            )
        self.groups, self.shared = groups, shared
        self.cost = sum(group.here.cost[group.sound].sum() for group in groups)
        return gained

    def improve(self, tolerance: float) -> None:
        n = sum(
            int(group.sound.sum()) * sample.n for group, sample in zip(self.groups, self.samples, strict=True)
        )
        if n and self.names:
            self.cost = np.inf
            everything = Points({}, np.broadcast_to(0.0, (1, n)))
            end, settled = descend(self, everything, self.shared[None], self.budget, tolerance=tolerance)
            self.groups, self.shared, self.settled = (
                self._adjust(end.values[0]),
                end.values[0],
                bool(settled[0]),
            )

    def settle(self, shared: Floats) -> None:
        """As the shared values move, a series' best optimum may become another one, so search again."""
        for _ in range(_ROUNDS):
            if not self.seed(shared):
                return
            self.improve(1e-22)
            shared = self.shared

    def work(self, rows: int, n: int) -> float:
        return len(self.samples) * self.problem.whole.work(0, 0)  # the inner descents declare their own

    def linearise(self, points: Points, values: Floats) -> Linearisation:
        groups = self._adjust(values[0])
        own = len(self.common) - len(self.names)
        eliminated, cost, rounding = [], 0.0, 0.0
        for here, sound, _ in groups:
            triangles = self._own_first(here, resting(self.problem.whole, here))[sound]
            eliminated.append(triangles)
            cost += here.cost[sound].sum() - np.sum(triangles[:, :own, -1] ** 2)
            rounding += np.sum(here.rounding[sound] ** 2)
        if cost < self.cost:
            self.groups, self.cost = groups, cost
        pooled = self._pool(eliminated)
        return Linearisation(
            values,
            np.empty((1, 0)),
            np.array([cost]),
            np.sqrt([rounding]),
            pooled[:, :-1, :-1],
            pooled[:, :-1, -1],
        )

    def solutions(self) -> Iterator[Solution]:
        """A series' triangle with the pooled one in its corner gives its marginal covariance."""
        size, own = len(self.common), len(self.common) - len(self.names)
        triangles = [self._own_first(group.here, np.False_) for group in self.groups]
        count = sum(int(group.sound.sum()) for group in self.groups)
        rank, corner = 0.0, np.zeros((size - own, size - own))
        if count and self.names:
            corner = self._pool(
                [each[group.sound] for each, group in zip(triangles, self.groups, strict=True)]
            )[0, :-1, :-1]
            rank = float(DenseCovariance.of_triangle(corner[None])[1][0])
            if not self.settled and rank == len(self.names):
                raise NotConverged(
                    "The shared parameters were still moving when the steps ran out. Bound or fix one, or share fewer."
                )
        spare = sum(
            group.sound.sum() * (sample.n - own)
            for group, sample in zip(self.groups, self.samples, strict=True)
        )
        variance = self.cost / max(spare - rank, 1)
        for sample, group, triangle in zip(self.samples, self.groups, triangles, strict=True):
            triangle[:, own:-1, own:-1] = corner
            columns = triangle[:, :-1, np.argsort(self._order)].transpose(2, 0, 1).copy()
            end = group.here._replace(
                triangle=triangulate(columns)[0] if size else group.here.triangle,
                cost=np.full(
                    sample.series, variance * max(sample.n - size, 1)
                ),  # so that it implies the pooled noise
            )
            solution = self.model.solution_at(self.problem, sample, end)
            solution.fitted[~group.sound] = sample.y[~group.sound]
            ranks = np.maximum(solution.rank - rank, 0) + rank / max(count, 1)
            yield replace(solution, rank=ranks, failures=group.failures)

    @property
    def _order(self) -> Ints:
        return np.argsort(self.common, kind="stable")

    def _adjust(self, shared: Floats) -> list[_Group]:
        groups = []
        for group, points in zip(self.groups, self.points, strict=True):
            start = group.here.values.copy()
            start[:, self.common] = shared
            free = ~self.common & group.sound[:, None]
            end = descend(
                self.problem.whole, points, start, self.budget, tolerance=1e-18, steps=50, free=free
            ).end
            groups.append(group._replace(here=end))
        return groups

    def _own_first(self, here: Linearisation, held: Flags | np.bool_) -> Floats:
        """R of each series' own columns, then the shared ones, then the residuals. Own ones may be `held`."""
        columns = here.triangle * (self.common | ~held)[..., None, :]
        joined = np.concatenate([columns[:, :, self._order], here.pull[:, :, None]], axis=2)
        return triangulate(joined.transpose(2, 0, 1).copy())[0]

    def _pool(self, triangles: Sequence[Floats]) -> Floats:
        """R, (1, shared + 1, shared + 1), of the rows that the series' own parameters leave."""
        width = len(self.names) + 1
        rows = np.concatenate([each[:, -width:, -width:].reshape(-1, width) for each in triangles])
        return triangulate(rows.T[:, None].copy())[0]


def _search(
    model: "FormulaBased", problem: Problem, common: Flags, pilots: list[Sample], budget: Budget
) -> Floats:
    """Starts for the shared parameters: the best of what the pilot series propose."""

    def best_of(proposals: Floats) -> _Joint:
        joints = []
        for shared in np.unique(proposals[:, common], axis=0):
            joints.append(_Joint(model, problem, common, pilots, budget))
            joints[-1].seed(shared)
        finalists = sorted(joints, key=lambda joint: joint.standing)[:_FINALISTS]
        for joint in finalists:
            joint.improve(1e-8)
        return min(finalists, key=lambda joint: joint.standing)

    proposals = _proposals(model, problem, pilots, budget)
    best = best_of(proposals)
    # Which of two like terms is the shared one? The plain order stands unless another is clearly better.
    spare = sum(pilot.series * max(pilot.n - len(common), 1) for pilot in pilots)
    clearly = 1 + 4 * common.sum() * sum(pilot.series for pilot in pilots) / spare
    for relabelled in problem.symmetries.relabellings(proposals):
        if not np.array_equal(relabelled[:, common], proposals[:, common]):
            rival = best_of(relabelled)
            best = rival if (rival.standing[0], rival.cost * clearly) < best.standing else best
    return best.shared


def _proposals(model: "FormulaBased", problem: Problem, pilots: list[Sample], budget: Budget) -> Floats:
    """Values of all free parameters: from series fitted alone, their median, and all points as one series."""
    alone = [pilot for pilot in pilots if pilot.n > len(problem.bounds)]
    fits = [model.fit(sample, budget).curve.coefficients[:, problem.free] for sample in alone]
    if len(alone) < len(pilots) or not fits:
        merged = _merge(pilots)
        merged.require_points(len(problem.bounds), "The search for the shared parameters")
        fits.insert(0, model.fit(merged, budget).curve.coefficients[:, problem.free])
    values = np.concatenate(fits)
    return np.vstack([values[:_PROPOSERS], np.median(values, axis=0)])


def _strongest(samples: Sequence[Sample]) -> list[Sample]:
    """The series whose y varies most, since those weigh most in the sum of squares."""
    strengths = [
        np.sum(
            (sample.y - sample.y.mean(axis=1, keepdims=True)) ** 2
            * (1 if sample.weights is None else sample.weights),
            axis=1,
        )
        for sample in samples
    ]
    ranks = np.argsort(np.argsort(-np.concatenate(strengths), kind="stable"))
    chosen = np.split(ranks < _PILOTS, np.cumsum([sample.series for sample in samples])[:-1])
    return [
        sample.take(np.flatnonzero(rows)) for sample, rows in zip(samples, chosen, strict=True) if rows.any()
    ]


def _merge(samples: Sequence[Sample]) -> Sample:
    def join(arrays: Iterator[Floats]) -> Floats:
        stacks = (
            np.broadcast_to(array, (sample.series, *array.shape[1:]))
            for array, sample in zip(arrays, samples, strict=True)
        )
        return np.concatenate([row for stack in stacks for row in stack])[None]

    weights = join(
        np.ones(sample.y.shape) if sample.weights is None else sample.weights for sample in samples
    )
    return replace(
        samples[0],
        x=join(sample.x for sample in samples),
        y=join(sample.y for sample in samples),
        weights=weights,
    )


def _too_short(model: "FormulaBased", problem: Problem, sample: Sample, needed: int) -> Solution:
    coefficients = np.ones((sample.series, len(problem.names)))
    covariance = DenseCovariance(np.zeros((*coefficients.shape, 1)))
    solution = model.solution(problem, sample, coefficients, covariance, np.zeros(sample.series))
    fault = TooFewPoints(
        f"This series has {sample.n} usable points and needs {needed} for the parameters that it does not "
        "share; send more points or share more parameters."
    )
    return replace(
        solution, fitted=sample.y.copy(), notices=(), failures=dict.fromkeys(range(sample.series), fault)
    )
