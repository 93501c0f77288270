"""A problem, with how to search it and which of its equivalent forms to report."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.formula.derivatives import differentiate
from curvesmith.fitting.formula.discontinuities import denominators
from curvesmith.fitting.formula.scale_rules import SCALE
from curvesmith.fitting.formula.separation import ORIGIN, Separation, separate
from curvesmith.fitting.formula.symmetry import Symmetries
from curvesmith.fitting.formula.tape import Tape
from curvesmith.fitting.formula.tree import Node, symbol, without_limits
from curvesmith.fitting.problem.problem import Problem, analysis
from curvesmith.fitting.starts.equivalents import Equivalence
from curvesmith.fitting.starts.plan import Plan

_TRIALS = 4
_DEPENDENT = 1e-9  # a singular value; integrated states are not exact to much less
# Words in two names that say which is the greater. A time constant that is "fast" is the lesser.
_ORDERED_WORDS = (("top", "bottom"), ("max", "min"), ("upper", "lower"), ("high", "low"), ("fast", "slow"))


class Twin(NamedTuple):
    """Other coefficients of the same curve that a model prefers, in its parameters' names."""

    when_negative: Node
    instead: tuple[Node, ...]  # for each coefficient
    defining: bool  # the names mean that form and no other, so a user's bounds are bounds on it


@dataclass(frozen=True, eq=False)
class Formulation(Problem):
    twins: tuple[Twin, ...] = ()
    # For a kind of formula that has a better way to its optimum: as `find_optimum`, or None to use that.
    own_search: Callable[..., Any] | None = None

    @analysis
    def plan(self) -> Plan:
        """The search for a series' own parameters, on the scale of y itself, where they can be linear."""
        own = {name: pair for name, pair in self.bounds.items() if name not in self.shared}
        return Plan(separate(self.root, own, self.formula.variables), self.formula.variables, self.shared)

    @analysis
    def exact_plan(self) -> Plan:
        """The search in the problem's own values, for noise under which none can be solved for directly."""
        own = {name: self.bounds[name] for name in self.predictor.names if name not in self.shared}
        exponential = self.root if self.log_scale else None
        return Plan(Separation(self.predictor.root, own), self.formula.variables, self.shared, exponential)

    @analysis
    def recovery(self) -> Tape:
        """The values from those of `plan` and the least x, and then the exponents on the way."""
        separation = self.plan.separation
        values = [separation.recovered.get(name, symbol(name)) for name in self.predictor.names]
        return Tape([*values, *separation.exponents], self.plan.names, [ORIGIN.name])

    @analysis
    def nonlinear(self) -> Flags:
        """Which values do not enter the formula linearly."""
        recovered = self.separately.plan.separation.recovered
        names = self.predictor.names
        return np.array(
            [name not in recovered or recovered[name].operation in ("/", "atan2") for name in names], bool
        )

    @cached_property
    def separately(self) -> "Formulation":
        if self.shared and self.general is not self:
            return self.general.separately.narrowed(self.bounds)
        return replace(self, shared=()) if self.shared else self

    @cached_property
    def under_logarithm(self) -> tuple["Formulation", float] | None:
        """For a formula that is a number times ln G, as one in decibels is:

        G on a log scale, and that number.
        """
        node, factor = self.root, 1.0
        while node.operation == "negate" or (node.operation == "*" and node.operands[0].is_number):
            factor *= -1 if node.operation == "negate" else node.operands[0].value
            node = node.operands[-1]
        if node.operation not in ("log", "log10") or self.log_scale or self.general is not self or not factor:
            return None
        inner = replace(self, formula=replace(self.formula, root=node.operands[0]), log_scale=True)
        is_alike = inner.predictor.names == self.predictor.names
        return (inner, factor / math.log(10) if node.operation == "log10" else factor) if is_alike else None

    @cached_property
    def given_each(self) -> list["Formulation"]:
        """For each value, the search for all the others."""
        if self.general is not self:
            return [each.narrowed(self.bounds) for each in self.general.given_each]
        return [replace(self, shared=(name,), starts={}) for name in self.predictor.names]

    @analysis
    def symmetries(self) -> Symmetries:
        bounds = {name: self.bounds[name] for name in self.predictor.names}
        plan = self.separately.plan
        return Symmetries(without_limits(self.root), plan.rules, plan.variables, bounds, self.starts)

    @analysis
    def equivalences(self) -> list[Equivalence]:
        """Those that neither `symmetries` nor the model's twins already settle."""
        names = self.plan.names

        def is_known(change: Equivalence) -> bool:
            if change.is_exchange:
                return self.symmetries.are_alike(names[change.pivot], names[change.sources[change.pivot]])
            return any(twin.defining for twin in self.twins)

        return [change for change in self.plan.equivalences if not is_known(change)]

    @analysis
    def denominators(self) -> Tape | None:
        found = denominators([without_limits(self.root)], self.formula.variables)
        return Tape(found, self.predictor.names, self.formula.variables) if found else None

    @analysis
    def ordered_pairs(self) -> list[tuple[int, int]]:
        """The places of values whose names say that the first is the greater, as with Top and Bottom."""
        names, pairs = self.predictor.names, []
        places = {name.lower(): place for place, name in enumerate(names)}
        rules = {rule.name: rule for rule in self.separately.plan.rules}
        for name, (greater, lesser) in ((name, words) for name in names for words in _ORDERED_WORDS):
            other = places.get(re.sub(greater, lesser, name.lower())) if greater in name.lower() else None
            if other is None or (greater == "fast" and name not in rules):  # an amplitude is not fast
                continue
            pair = names.index(name), other
            is_time = greater == "fast" and _falls_with_scale(rules[name].value)
            pairs.append(pair[::-1] if is_time else pair)
        return pairs

    @analysis
    def moves_with_origin(self) -> bool:
        """Whether the formula gives the same curves when x is counted from elsewhere.

        Then its slope in x is a sum of its slopes in the parameters, which is tried at arbitrary values.
        """
        names = self.predictor.names
        if len(self.formula.variables) > 1 or not names:
            return False
        pinned = np.array([any(0 < abs(end) < np.inf for end in self.bounds[name]) for name in names])
        tried = self._arbitrary_slopes((*names, *self.formula.variables))
        shifts = [np.linalg.lstsq(each[:, :-1], each[:, -1])[0] for each in tried]
        return bool(tried) and all(
            np.linalg.norm(each[:, :-1] @ shift - each[:, -1]) < 1e-9
            and not (np.abs(shift[pinned]) > 1e-6).any()
            for each, shift in zip(tried, shifts, strict=True)
        )

    @analysis
    def usual_rank(self) -> int:
        """The parameters, less those that others can stand in for whatever the data."""
        tried = self._arbitrary_slopes(self.predictor.names)
        return max((int(np.linalg.matrix_rank(each, _DEPENDENT)) for each in tried), default=0)

    def _arbitrary_slopes(self, wanted: tuple[str, ...]) -> list[Floats]:
        """Several Jacobians in these names, with columns of length 1."""
        names, variables, random = self.predictor.names, self.formula.variables, np.random.default_rng(0)
        values, x = random.uniform(0.5, 1.5, (_TRIALS, len(names))), np.linspace(0.1, 3, 3 * len(names) + 10)
        tape = Tape([differentiate(self.root, name) for name in wanted], names, variables)
        columns = np.array([x, *(random.permutation(x) for _ in variables[1:])])
        slopes = tape.evaluate(values, columns[:, None]).transpose(1, 2, 0)
        return [each / (np.linalg.norm(each, axis=0) + 1e-300) for each in slopes if np.isfinite(each).all()]

    def disorder(self, values: Floats) -> Floats:
        """How many of `ordered_pairs` each row has the wrong way round."""
        first, second = np.array(self.ordered_pairs, np.intp).reshape(-1, 2).T
        return np.asarray((values[:, first] < values[:, second]).sum(axis=1), np.float64)

    def simplify(self, values: Floats) -> Floats:
        """The plainest values that give the same curves."""
        plain = self.symmetries.simplify(values)
        if self.general is not self:  # the symmetries know only the general bounds
            plain = np.where((self._clip(plain) == plain).all(axis=1)[:, None], plain, values)
        values = plain
        if self.ordered_pairs and not self.starts:
            for other in self.symmetries.relabellings(values):
                values = np.where((self.disorder(other) < self.disorder(values))[:, None], other, values)
        for _, tape in self._twin_tapes:
            if (found := self._twins_of(tape, values)) is not None:
                wanted, other = found
                values = np.where((wanted & (self._clip(other) == other).all(axis=1))[:, None], other, values)
        return values

    def label_swapped_starts(self, values: Floats) -> tuple[Flags, Floats] | None:
        """The rows that meet their bounds only under exchanged names, and starts under the right ones."""
        for twin, tape in self._twin_tapes if self.predictor.is_bounded else ():
            if twin.defining and (found := self._twins_of(tape, values)) is not None:
                swapped, other = found
                starts = self._clip(other)
                # Bounds that rule the plain form out, as one on the sign of a slope does, ask for the other.
                swapped &= tape.evaluate(starts)[0, :, 0] > 0
                swapped &= ((other != -values) | (starts * other > 0)).all(axis=1)
                return swapped, starts
        return None

    def _clip(self, values: Floats) -> Floats:
        return np.minimum(np.maximum(values, self.predictor.lower), self.predictor.upper)

    @analysis
    def _twin_tapes(self) -> list[tuple[Twin, Tape]]:
        def outputs(twin: Twin) -> Iterator[Node]:
            return map(self.in_free_parameters, (twin.when_negative, *twin.instead))

        return [(twin, Tape(list(outputs(twin)), self.predictor.names, ())) for twin in self.twins]

    def _twins_of(self, tape: Tape, values: Floats) -> tuple[Flags, Floats] | None:
        """The rows whose twin is the plainer form and keeps what is fixed or tied, and the twins."""
        outputs = tape.evaluate(values)[..., 0].T
        if not (wanted := outputs[:, 0] < 0).any():
            return None
        other = outputs[:, 1:][:, self.free]
        return wanted & (self.complete(other) == outputs[:, 1:]).all(axis=1) & np.isfinite(other).all(
            axis=1
        ), other


def _falls_with_scale(value: Node) -> bool:
    names = [SCALE.name, *(value.names - {SCALE.name})]
    trials = np.ones((2, len(names)))
    trials[1, 0] = 2
    before, after = np.abs(Tape([value], names, ()).evaluate(trials)[0, :, 0])
    return bool(after < before)
