"""Finds promising starts for the search: candidates are drawn, scored in bulk, and the best are kept."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from curvesmith.fitting.arrays import Floats, Ints, lone, row_medians
from curvesmith.fitting.budget import CALL_WORK, Budget
from curvesmith.fitting.nonlinear.anchors import LEVEL
from curvesmith.fitting.nonlinear.descent import CAUTIOUS, descend
from curvesmith.fitting.nonlinear.draws import draw
from curvesmith.fitting.nonlinear.plan import Plan
from curvesmith.fitting.nonlinear.points import Points
from curvesmith.fitting.nonlinear.projection import Linearisation, Projection
from curvesmith.fitting.nonlinear.rowwise import choose
from curvesmith.fitting.nonlinear.scoring import Candidates, score, tangents
from curvesmith.fitting.nonlinear.spectrum import Spectrum, find_spectrum

_PROBES = 24
_VARIANTS = 5
_PROFILE = 192  # candidates along a lone parameter
_NEIGHBOURS = np.array([0, -1, 1, -2, 2])
_SIDEBANDS = np.array([-2, -1, 1, 2])
_RIVALS = 3  # starts for each new or redrawn component


@dataclass
class Scout:
    """One attempt on a stack of series. Starts are (series, count, nonlinear parameters)."""

    plan: Plan
    points: Points  # in order of x
    few: Points  # the same, thinned where they are many
    spectrum: Spectrum | None
    budget: Budget
    attempt: int = 0
    _drawn: int = 0

    def again(self, series: Ints, attempt: int) -> "Scout":
        """For some of the series, with candidates that no other attempt draws."""
        few = self.few.take(series)
        points = few if self.few is self.points else self.points.take(series)
        spectrum = self.spectrum and self.spectrum.take(series)
        return Scout(self.plan, points, few, spectrum, self.budget, attempt)

    def fresh(self, count: int, winners: int, held: Candidates) -> Floats:
        """The best of `count` candidates for every parameter that is not `held`."""
        values, name = self._draw(count, held), self.plan.two_sided
        if name and name not in held and winners > 1:
            by_sign = np.argsort(
                values[name][0, :, 0] < 0, kind="stable"
            )  # so that each sign has its own heats
            values = {
                key: value if value.shape[1] == 1 else value[:, by_sign] for key, value in values.items()
            }
        return self.heats(self.plan.projection, values, winners)

    def guided(self, count: int, winners: int, best: Linearisation) -> Floats:
        """As `fresh`, but with locations and widths drawn where `best` fits worst."""
        values = self._draw(count, {}, self.plan.projection.residuals(self.few, best))
        return self.heats(self.plan.projection, values, winners)

    def valleys(self) -> Floats:
        """For a lone parameter, the lowest candidate of each of the deepest valleys along it."""
        (name,) = self.plan.names
        values = np.sort(self._draw(_PROFILE, {})[name], axis=1)
        costs = score(self.plan.projection, self.few, {name: values}, None, self.budget)
        wall = np.full((len(costs), 1), np.inf)
        walled = np.concatenate([wall, costs, wall], axis=1)
        ridge = (costs >= walled[:, :-2]) | (costs > walled[:, 2:])
        # A ripple on the plateau is no valley, and is slow to descend from.
        ridge |= 2 * costs > costs.min(axis=1, keepdims=True) + row_medians(costs)
        rows, chosen = np.arange(len(costs))[:, None], np.lexsort((costs, ridge))[:, :_RIVALS]
        # A series with fewer valleys than its neighbours repeats its best, so that they do not matter.
        spare = ridge[rows, chosen]
        chosen = np.where(spare, chosen[:, :1], chosen)[:, : max(1, (~spare).sum(axis=1).max())]
        return np.asarray(values[rows % len(values), chosen])

    def shaped(self, count: int, winners: int) -> Floats:
        """The best by shape alone, with locations drawn mostly outside the data.

        With no free amplitude, the best by cost are merely those of the right height.
        """
        values = self._draw(count, {}, outside=True)
        return self.heats(self.plan.shapes or self.plan.projection, values, winners)

    def build(self, sign: int) -> Floats:
        """Add one term at a time where it helps most, letting the earlier ones adjust."""
        scout, residuals = self, None
        held: Candidates = {}
        rows = np.arange(len(self.few.y))
        for stage in self.plan.stages(sign):
            starts = scout.heats(stage, scout._draw(129, held, residuals), _RIVALS)
            points, starts = self.few.take(rows.repeat(_RIVALS)), starts.reshape(-1, len(stage.names))
            end = descend(stage, points, starts, self.budget, tolerance=1e-4, steps=8, damping=CAUTIOUS).end
            end = end.take(_RIVALS * rows + end.cost.reshape(-1, _RIVALS).argmin(axis=1))
            if len(stage.names) < len(self.plan.names):
                held, (scout, residuals) = as_candidates(stage, end), scout._after(stage, end)
        return end.values[:, None]

    def vary(self, best: Linearisation) -> list[Floats]:
        """The best fit with each component in turn drawn anew: in its old place, or where more is needed."""
        if not (self.plan.components or self.plan.kinked):
            return []
        projection, current = self.plan.projection, as_candidates(self.plan.projection, best)
        scout, residuals = self._after(projection, best)
        beside = tangents(projection, self.few, best.values) if len(projection.columns) > 1 else None
        starts = []
        for component in self.plan.components:
            count = 32 * min(len(component), 3)
            values = scout._draw(count, _without(current, component), residuals)
            if beside is None or component & projection.offset.names:
                starts.append(self.heats(projection, values, _RIVALS))
            else:
                starts.append(self.heats(projection, values, 1))
                starts.append(self.heats(projection, values, _RIVALS - 1, beside))
        for name in self.plan.names if self.plan.kinked else ():
            # A kink has a local optimum between every two points, so look close by as well as far off.
            far = scout._draw(128, _without(current, frozenset({name})))[name]
            near = current[name] + (far - current[name]) * np.geomspace(1e-3, 1, 128)[:, None]
            starts.append(self.heats(projection, {**current, name: near}, 4))
        return starts

    def retune(self, best: Linearisation) -> list[Floats]:
        """A strong modulation empties its carrier's line, so the best fit may have taken a sideband for it.

        Move the carrier by whole steps of the modulation, or of half of it, and draw the rest anew.
        """
        current, starts = as_candidates(self.plan.projection, best), []
        count = 60 * len(_SIDEBANDS)
        steps, halves = np.resize(_SIDEBANDS, count)[:, None], np.repeat([1, 0.5], count // 2)[:, None]
        for carrier, modulation in self.plan.modulations:
            spacing = current[modulation] * halves
            held = {modulation: spacing, carrier: current[carrier] + steps * spacing}
            held = {name: np.clip(held[name], *self.plan.separation.nonlinear[name]) for name in held}
            starts.append(self.heats(self.plan.projection, self._draw(count, held), 4))
        return starts

    def jolt(self, best: Linearisation, factor: float) -> Floats:
        """The best fit with each size in turn made larger, and smaller.

        These are not scored: with the others held, only a candidate in the old basin would score well.
        """
        projection = self.plan.projection
        powers = np.eye(len(projection.names))[self.plan.sized]
        values = best.values[:, None] * factor ** np.concatenate([powers, -powers])
        return np.asarray(np.clip(values, projection.lower, projection.upper))

    def flip(self, best: Linearisation) -> Floats:
        """The best fit with each folded parameter in turn given the other sign."""
        projection = self.plan.projection
        signs = 1 - 2 * np.eye(len(projection.names))[self.plan.folded]
        return np.asarray(np.clip(best.values[:, None] * signs, projection.lower, projection.upper))

    def spectrum_after(self, projection: Projection, fit: Linearisation) -> Spectrum | None:
        """The periodogram of what a fit leaves over."""
        if self.spectrum is None:
            return None
        residuals = projection.residuals(self.points, fit)
        return find_spectrum(self.spectrum.grid, self.points.weigh(residuals), self.budget)

    def _after(self, projection: Projection, fit: Linearisation) -> tuple["Scout", Floats]:
        """A scout that looks for what `fit` has missed, and the residuals."""
        scout = replace(self, spectrum=self.spectrum_after(projection, fit))
        return scout, projection.residuals(self.few, fit)

    def _draw(
        self, count: int, held: Candidates, residuals: Floats | None = None, outside: bool = False
    ) -> Candidates:
        self.budget.spend(len(self.plan.names) * (15 * CALL_WORK + 10 * len(self.few.y) * count))
        probed = self.few.pick(_probes(self.few.n) if residuals is None else _probes_at(residuals))
        probes = {name: values[:, None, :] for name, values in probed.x.items()}
        if self.few is not self.points and self.plan.ordered:
            # Frequencies are counted across all of the data, whose very ends thinning has dropped.
            for name, values in probes.items():
                values[:, 0, [0, -1]] = self.points.x[name][:, [0, -1]]
        anchors = self.plan.variant(0 if self.attempt % 2 else self.attempt // 2 % _VARIANTS)
        if outside:
            anchors = [replace(each, kind="pole") if each.kind == "location" else each for each in anchors]
        if any(LEVEL.name in anchor.reference.names for anchor in anchors):
            level = np.exp(probed.y) if self.plan.logarithmic else probed.y
            if self.plan.projection.columns:
                level = level - level.mean(axis=1, keepdims=True)
            probes[LEVEL.name] = level[:, None, :]
        first, self._drawn = (self.attempt << 16) + self._drawn, self._drawn + count
        return draw(anchors, self.plan.separation.nonlinear, probes, held, self.spectrum, first, count)

    def heats(
        self, projection: Projection, values: Candidates, winners: int, beside: Floats | None = None
    ) -> Floats:
        """The best of each of `winners` heats, best first. The best overall would mostly lie in one basin."""
        values = {name: values[name] for name in projection.names}
        costs = score(projection, self.few, values, beside, self.budget)
        series, heat = len(costs), max(costs.shape[1] // winners, 1)
        places = np.arange(winners * heat).reshape(winners, heat) % costs.shape[1]
        chosen = places[np.arange(winners), costs[:, places].argmin(axis=2)]
        starts, every = np.empty((series, winners, len(values))), np.arange(series)[:, None]
        if winners > 1:
            chosen = chosen[every, costs[every, chosen].argsort(axis=1, kind="stable")]
        for k, value in enumerate(values.values()):
            starts[:, :, k] = value[every % len(value), chosen % value.shape[1], 0]
        if winners == 1 and heat >= len(_NEIGHBOURS) and self.plan.is_simple:
            starts[:, 0, 0] = _vertex(values[projection.names[0]], costs, starts[:, 0, 0])
        return starts


def _vertex(values: Floats, costs: Floats, best: Floats) -> Floats:
    """The foot of the quartic through the best value and its neighbours, on a log scale. It saves steps."""
    order, rows = values[..., 0].argsort(axis=1), np.arange(len(costs))[:, None]
    places = (values[..., 0] < best[:, None]).sum(axis=1, keepdims=True)
    around = order[rows % len(order), (places + _NEIGHBOURS) % costs.shape[1]]
    nodes = list(lone(np.log(values[rows % len(order), around, 0] / best[:, None])).T)
    terms = list(lone(costs[rows, around]).T)
    for gap in range(1, len(nodes)):  # divided differences
        for k in range(len(nodes) - 1, gap - 1, -1):
            terms[k] = (terms[k] - terms[k - 1]) / (nodes[k] - nodes[k - gap])
    foot = nodes[0]
    for _ in range(2):  # Newton's method
        height = slope = bend = 0.0
        for node, term in zip(nodes[::-1], terms[::-1], strict=True):
            span = foot - node
            height, slope, bend = height * span + term, slope * span + height, bend * span + 2 * slope
        foot = foot - slope / bend
    between = (nodes[1] * nodes[2] < 0) & ((foot - nodes[1]) * (foot - nodes[2]) < 0)
    return np.asarray(best * np.exp(choose(between, foot, 0.0)))


def as_candidates(projection: Projection, fit: Linearisation) -> Candidates:
    return dict(zip(projection.names, fit.values.T[:, :, None, None], strict=True))


def _without(values: Candidates, names: frozenset[str]) -> Candidates:
    return {name: value for name, value in values.items() if name not in names}


@lru_cache(maxsize=256)
def _probes(n: int) -> Ints:
    ranks = np.clip([0, 1, 2, *np.linspace(0, n - 1, _PROBES).round()], 0, n - 1)
    return np.unique(ranks.astype(np.intp))[None]


def _probes_at(residuals: Floats) -> Ints:
    """Probes that crowd where the residuals run together, which is where a component is missing."""
    misfit = np.nan_to_num(residuals[:, 1:] + residuals[:, :-1], posinf=0, neginf=0) ** 2
    mass = np.cumsum(misfit + misfit.mean(axis=1, keepdims=True) / 2 + 1e-300, axis=1)
    levels = mass[:, -1:] * np.linspace(0, 1, 2 * _PROBES)
    return np.asarray((mass[:, None, :] <= levels[:, :, None]).sum(axis=2))
