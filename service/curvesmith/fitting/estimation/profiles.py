"""Profile intervals of a formula's coefficients, and of any quantity made from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from curvesmith.fitting.arrays import SIDES, Flags, Floats, Ints
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.estimation.formulation import Formulation
from curvesmith.fitting.estimation.optimum import best_candidates, find_optimum
from curvesmith.fitting.estimation.profile_ends import EndFinder
from curvesmith.fitting.formula.derivatives import differentiate
from curvesmith.fitting.formula.interpreter import evaluate
from curvesmith.fitting.formula.tape import Tape, joined
from curvesmith.fitting.formula.tree import Node, substitute, symbol
from curvesmith.fitting.kernels import contiguous
from curvesmith.fitting.model import Profiler, ProfileRequest
from curvesmith.fitting.problem.blocks import Blocks, by_variable, stacked
from curvesmith.fitting.solvers.levenberg_marquardt import CAUTIOUS_DAMPING
from curvesmith.fitting.solvers.minimize import minimize
from curvesmith.fitting.solvers.profiles.quantities import Quantities

CONSTANT = symbol("#constant")  # in a quantity: a number that each series has its own of

_STAND_IN_POINTS = 512
_MOST_EXACT_SERIES = 24  # with more, one series hardly moves the shared values, which are then held
_BENT = 0.3  # of the half-width: an end further than this from the asymptotic one may have another valley
_VALLEYS = 3
_STEPS_INWARD = (0, 2, 4, 8, 16)  # a few at a time, since more would run off to the limit again
_WELL_INSIDE = 0.5  # of the rise


@dataclass(frozen=True)
class Together:
    """All the series that share parameters."""

    blocks: Blocks
    values: Floats
    factors: Floats
    cost: float
    known_ends: dict[tuple[Node, float, bool], Floats] = field(default_factory=dict)  # of shared quantities


@dataclass(frozen=True)
class FormulaProfiler(Profiler):
    problem: Formulation
    sample: Sample
    blocks: Blocks
    values: Floats
    costs: Floats | None  # None when the series are `together`
    factors: Floats  # of the values' covariance
    together: Together | None = None
    members: Ints | None = None  # each series' place there, or −1
    # Where the reported coefficients are not the problem's: each in its values and CONSTANT, and that number.
    reported: tuple[tuple[str, Node], ...] = ()
    constants: Floats | None = None

    def ends(self, request: ProfileRequest, budget: Budget) -> Floats:
        nodes, quantities = _quantities(self.problem.general, request.quantities, self.reported)
        wanted = request.wanted & quantities.involves.any(axis=1)
        constants = np.zeros(len(self.values)) + (0.0 if self.constants is None else self.constants)
        if self.together is None:
            finder = EndFinder(
                self.problem,
                self.blocks,
                self.values,
                self.factors,
                quantities._replace(constants=constants[None]),
                budget,
            )
            return self._alone(finder, request, wanted)
        return self._jointly(nodes, quantities, constants, request, wanted, budget)

    def _alone(self, finder: EndFinder, request: ProfileRequest, wanted: Flags) -> Floats:
        assert self.costs is not None
        rows = np.arange(len(self.values))
        if request.only_if_bent and self.sample.n > 8 * _STAND_IN_POINTS and self.sample.whitening is None:
            replace(finder, blocks=self._stand_in()).clear_quadratic(rows, request, wanted, is_stand_in=True)
            finder = replace(finder, condensed=self._condensed() if wanted.any() else None)
        loose = wanted & np.isnan(request.widths) & (finder.quantities.parameters >= 0)
        if np.count_nonzero(loose) and self.problem.plan.nonlinear and self.problem.own_search is None:
            moved, inner = self._from_moderate_values(
                finder, request, wanted, np.flatnonzero(loose.any(axis=1))
            )
            wanted[moved] = False
            ends = finder.ends(rows, self.costs, request, wanted)
            ends[moved] = inner
        else:
            ends = finder.ends(rows, self.costs, request, wanted)
        if not request.only_if_bent and self.problem.plan.nonlinear:
            self._cross_valleys(finder, request, ends)
        if np.count_nonzero(np.isinf(ends)):
            self._open_both_ends(finder.quantities.parameters, request, ends)
        return ends

    def _from_moderate_values(
        self, finder: EndFinder, request: ProfileRequest, wanted: Flags, series: Ints
    ) -> tuple[Ints, Floats]:
        """A walk from a limiting curve cannot find its way back, so it starts at a good fit of ordinary size.

        Returns the series that have such a fit, and their ends.
        """
        problem, costs, budget = self.problem, self.costs, finder.budget
        assert costs is not None
        values, is_inside = self.values.copy(), np.zeros(len(costs), bool)
        values[series], rest = best_candidates(problem, self.sample.take(series), budget), series
        for steps in _STEPS_INWARD:
            end = minimize(
                problem.predictor,
                self.blocks,
                values[rest],
                budget,
                rest,
                steps=steps,
                damping=CAUTIOUS_DAMPING,
            )
            values[rest] = problem.simplify(end.values)
            is_inside[rest] = end.cost <= costs[rest] + _WELL_INSIDE * request.rises[rest]
            if not (rest := rest[~is_inside[rest]]).size:
                break
        finder, rows = replace(finder, values=values), np.arange(len(costs))
        origins = np.column_stack(
            [_evaluated(finder.quantities, place, values)[-1] for place in range(wanted.shape[1])]
        )
        own = replace(request, values=origins, widths=np.full(origins.shape, np.nan), only_if_bent=False)
        asked = finder.affordable(wanted) if request.only_if_bent else wanted
        ends = finder.ends(rows, costs, own, asked & is_inside[:, None] & np.isfinite(origins))[is_inside]
        # Where the best fit lies beyond an end, the walk stopped short: of zero, or of infinity.
        best = request.values[is_inside, :, None]
        is_short = (best - ends) * SIDES > 0
        nears_zero = (best * ends >= 0) & (np.abs(best) < np.abs(ends))
        return is_inside.nonzero()[0], np.where(is_short, np.where(nears_zero, 0.0, SIDES * np.inf), ends)

    def _open_both_ends(self, parameters: Ints, request: ProfileRequest, ends: Floats) -> None:
        """An amplitude that grows without end as a rate nears zero returns with the other sign beyond it."""
        predictor = self.problem.predictor
        is_nonlinear = np.isin(predictor.names, self.problem.plan.nonlinear)[parameters] & (parameters >= 0)
        is_free = (np.isinf(predictor.lower) & np.isinf(predictor.upper))[0, parameters] & (parameters >= 0)
        known = np.where(np.isnan(ends), request.values[..., None] + SIDES * request.widths[..., None], ends)
        holds_zero = (known[..., 0] < 0) & (known[..., 1] > 0) & np.isfinite(known).all(axis=2)
        crosses = (holds_zero & is_nonlinear).any(axis=1, keepdims=True)
        ends[crosses & is_free & ~is_nonlinear & np.isinf(ends).any(axis=2)] = SIDES * np.inf

    def _stand_in(self) -> Blocks:
        """A few of the x with y on the curve, where a test of its linearity costs next to nothing."""
        sample, stride = self.sample, self.sample.n // _STAND_IN_POINTS
        chosen: slice | Ints = slice(stride // 2, None, stride)
        if sample.x.ndim == 2 and len(sample.x) == 1 and sample.order is not None:
            chosen = sample.order[0, chosen]
        x = by_variable(sample.x[:, chosen])
        y = self.problem.predictor.value_tape.evaluate(self.values, x)[0]
        roots = np.sqrt(
            stride * (np.ones((1, y.shape[1])) if sample.weights is None else sample.weights[:, chosen])
        )
        few = stacked(x, y, roots)._replace(distribution=self.blocks.distribution)
        if sample.x_sigma is None:
            return few
        return few._replace(
            x_sigma=np.broadcast_to(sample.x_sigma, sample.y.shape)[:, chosen].ravel() / stride**0.5
        )

    def _condensed(self) -> Blocks | None:
        """Runs of neighbours as one weighted point each, at the curve plus their mean residual."""
        sample, tape = self.sample, self.problem.predictor.value_tape
        if not sample.is_plain or self.blocks.loss or sample.x.ndim == 3:
            return None
        residuals = sample.y - tape.evaluate(self.values, sample.x[None])[0]
        weights = sample.in_order(np.ones((1, sample.n)) if sample.weights is None else sample.weights)
        # Runs are shortest at the two ends, where a curve can follow single points.
        places = np.linspace(0, np.pi, 2 * _STAND_IN_POINTS, endpoint=False)
        firsts = np.unique((sample.n * np.sin(places / 2) ** 2).astype(np.intp))
        totals = np.add.reduceat(weights, firsts, axis=1)
        x, offsets = (
            np.add.reduceat(sample.in_order(each) * weights, firsts, axis=1) / totals
            for each in (sample.x, residuals)
        )
        return stacked(x[None], tape.evaluate(self.values, x[None])[0] + offsets, np.sqrt(totals))

    def _jointly(
        self,
        nodes: Sequence[Node],
        quantities: Quantities,
        constants: Floats,
        request: ProfileRequest,
        wanted: Flags,
        budget: Budget,
    ) -> Floats:
        together, members, problem = self.together, self.members, self.problem
        assert together is not None and members is not None
        wanted &= members[:, None] >= 0
        count, own = len(together.values), len(problem.bounds) - len(problem.shared)
        is_common = np.array([node.names <= set(problem.shared) for node in nodes])
        everyone = np.zeros((1, count))
        everyone[0, members[members >= 0]] = constants[members >= 0]
        finder = EndFinder(
            problem,
            together.blocks,
            together.values,
            together.factors,
            quantities._replace(constants=everyone),
            budget,
            count,
        )
        costs, first = np.full(len(members), together.cost), int(members.argmax())
        key = float(request.rises[first]), request.only_if_bent
        joint = wanted & ~is_common & (count <= _MOST_EXACT_SERIES)
        joint[first] |= (
            wanted[first] & is_common & [(node, *key) not in together.known_ends for node in nodes]
        )
        ends = finder.ends(np.maximum(members, 0), costs, request, joint)
        for place in (is_common & wanted[first]).nonzero()[0].tolist():
            ends[:, place] = together.known_ends.setdefault((nodes[place], *key), ends[first, place].copy())
        if count > _MOST_EXACT_SERIES and own:
            # The rise grows by what holding the shared values takes from each quantity's variance.
            factors = self.factors * (np.arange(self.factors.shape[2]) < own)
            costs = minimize(problem.predictor, self.blocks, self.values, budget, steps=0).cost
            for place in (~is_common & wanted.any(axis=0)).nonzero()[0].tolist():
                slopes = _slopes(quantities, place, self.values, constants)
                variances = (np.sum(np.vecmat(slopes, each) ** 2, axis=1) for each in (self.factors, factors))
                scaled = replace(request, rises=request.rises * np.divide(*variances))
                alone = EndFinder(
                    problem,
                    self.blocks,
                    self.values,
                    factors,
                    quantities._replace(constants=constants[None]),
                    budget,
                    holds_shared=True,
                )
                only = wanted & (np.arange(len(nodes)) == place) & np.isfinite(scaled.rises)[:, None]
                ends[:, place] = alone.ends(np.arange(len(members)), costs, scaled, only)[:, place]
        return ends

    def _cross_valleys(self, finder: EndFinder, request: ProfileRequest, ends: Floats) -> None:
        """A walk keeps to one valley. So a search checks each end, and a lower valley there is walked too."""
        problem, costs = self.problem, self.costs
        assert costs is not None
        misses = np.abs(np.abs(ends - request.values[..., None]) / request.widths[..., None] - 1)
        is_bent = np.asarray((~np.isnan(ends) & ~(misses <= _BENT)).any(axis=(1, 2)))
        for place, k in enumerate(finder.quantities.parameters.tolist()):
            if k < 0:
                continue
            given, (low, high) = problem.given_each[k], problem.bounds[problem.predictor.names[k]]
            series, sides = (is_bent[:, None] & np.isfinite(ends[:, place])).nonzero()
            for _ in range(_VALLEYS):
                held = ends[series, place, sides]
                is_open = (
                    (held > low) & (held < high) & (held != 0)
                )  # a bound, or the domain's edge, is final
                if not is_open.any():
                    break
                series, sides, held = series[is_open], sides[is_open], held[is_open]
                found = find_optimum(given, self.sample.take(series), finder.budget, held[:, None])
                start = given.complete(found.values)[:, problem.free]
                is_held = np.arange(start.shape[1]) == k
                bounds = (
                    np.where(is_held, start, problem.predictor.lower),
                    np.where(is_held, start, problem.predictor.upper),
                )
                end = minimize(
                    problem.predictor,
                    self.blocks,
                    start,
                    finder.budget,
                    series,
                    bounds=bounds,
                    tolerance=1e-10,
                    damping=CAUTIOUS_DAMPING,
                )
                # The same curves under exchanged names are no other valley.
                plain = problem.simplify(end.values)
                swapped = problem.label_swapped_starts(plain)
                lower = (end.cost < costs[series] + 0.98 * request.rises[series]) & (plain[:, k] == held)
                lower &= ~swapped[0] if swapped else True
                series, sides = series[lower], sides[lower]
                steps = (held[lower] - request.values[series, place]) / 4
                tasks = np.stack([series, np.full(len(series), place)], axis=1)
                ends[series, place, sides] = finder.follow(
                    tasks,
                    end.values[lower],
                    np.stack([steps, costs[series], request.rises[series], 0 * steps], axis=1),
                )


def _evaluated(quantities: Quantities, place: int, values: Floats) -> Floats:
    """A quantity's slopes in the parameters that it involves, and then its value; each for every row."""
    out = np.empty((int(quantities.involves[place].sum()) + 1, len(values), 1))
    evaluate(quantities.tapes, place, contiguous(values), quantities.constants, out)
    return out[..., 0]


def _slopes(quantities: Quantities, place: int, values: Floats, constants: Floats) -> Floats:
    slopes, own = np.zeros(values.shape), quantities._replace(constants=constants[None])
    slopes[:, quantities.involves[place]] = _evaluated(own, place, values)[:-1].T
    return slopes


@lru_cache(maxsize=256)
def _quantities(
    problem: Formulation, asked: tuple[Node, ...], reported: tuple[tuple[str, Node], ...]
) -> tuple[list[Node], Quantities]:
    names, meanings = problem.predictor.names, {symbol(name): node for name, node in reported}
    nodes = [problem.in_free_parameters(substitute(node, meanings)) for node in asked]
    tapes = [
        Tape(
            [*(differentiate(node, name) for name in names if name in node.names), node],
            names,
            [CONSTANT.name],
        )
        for node in nodes
    ]
    involves = np.array([[name in node.names for name in names] for node in nodes], bool).reshape(
        len(nodes), len(names)
    )
    parameters = np.array([names.index(node.name) if node.name in names else -1 for node in nodes], np.intp)
    lone = [node.names.intersection(names) if node.operands else () for node in nodes]
    sources = np.array(
        [
            nodes.index(symbol(*each)) if len(each) == 1 and symbol(*each) in nodes[:k] else -1
            for k, each in enumerate(lone)
        ],
        np.intp,
    )
    plan = problem.separately.plan
    changes = plan.equivalences if problem.own_search is None else ()
    mirrored = np.isin(names, [plan.names[each.pivot] for each in changes if not each.is_exchange])
    return nodes, Quantities(joined(tapes), involves, parameters, sources, mirrored, np.zeros((1, 1)))
