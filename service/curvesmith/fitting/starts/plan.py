"""All that the search learns from a formula before it sees any data. Nothing in it changes once computed."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from curvesmith.fitting.arrays import UNBOUNDED, Flags
from curvesmith.fitting.data.sample import OUTPUT
from curvesmith.fitting.formula.derivatives import differentiate
from curvesmith.fitting.formula.discontinuities import denominators, switches
from curvesmith.fitting.formula.interpreter import Tapes
from curvesmith.fitting.formula.scale_rules import LEVEL, SCALE, ScaleRule, find_scale_rules
from curvesmith.fitting.formula.separation import ELAPSED, Separation, coefficient
from curvesmith.fitting.formula.tape import Tape, joined
from curvesmith.fitting.formula.tree import ZERO, Node, substitute, walk, without_limits
from curvesmith.fitting.problem.predictor import Predictor
from curvesmith.fitting.starts.equivalents import Equivalence, find_equivalences
from curvesmith.fitting.starts.sampling import Sampler

VARIANTS = 5  # ways to settle the close calls among scale rules

_KINKS = frozenset({"abs", "min", "max"})


class Plan:
    """Its parameters are the linear coefficients, the nonlinear ones and the `given` ones, in that order."""

    def __init__(
        self,
        separation: Separation,
        variables: Sequence[str],
        given: Sequence[str] = (),
        exponential: Node | None = None,
    ) -> None:
        """`exponential` is the formula, where the separation is of its logarithm."""
        self.separation, self.nonlinear, self.linear = (
            separation,
            tuple(separation.nonlinear),
            len(separation.columns),
        )
        self.variables = (*variables, ELAPSED.name) if separation.exponents else tuple(variables)
        self.ordered, self.logarithmic = len({*variables} - {OUTPUT}) == 1, exponential is not None
        self.bounds = {coefficient(k).name: bounds for k, (_, bounds) in enumerate(separation.columns)}
        self.bounds |= separation.nonlinear | dict.fromkeys(given, UNBOUNDED)
        self.predictor = self.predictor_of(separation.parts)
        self.names = self.predictor.names
        self.parts = [
            without_limits(part) for part in (*separation.parts[:-1], exponential or separation.offset)
        ]
        self.rules = find_scale_rules(self.parts, self.nonlinear, self.variables, [])
        self.sampler = Sampler.of(self.rules, self.names, self.variables)
        self.kinds = {rule.name: rule.kind for rule in self.rules}
        self.waves = [rule for rule in self.rules if rule.kind == "wave"]
        # A location or an angle of zero is as good as any; for the others, zero says that nothing was found.
        self.sized = self.flags(
            name for name, kind in self.kinds.items() if kind not in ("location", "angle")
        )
        self.locates = "location" in self.kinds.values()
        sawteeth = [node for node in walk(self.parts) if node.operation == "mod"]
        self.jumps = [node for node in (*switches(self.parts), *sawteeth) if self.unknowns(node)]
        self.kinked = bool(self.jumps or self.inside(_KINKS))
        # The first column that a nonlinear parameter shapes.
        self.first_shaped = next((k for k, part in enumerate(self.parts) if self.unknowns(part)), self.linear)
        self.blank = np.where(self.flags(self.nonlinear), np.nan, 0.0)[None]  # a candidate yet to be drawn
        self.uses_level = any(LEVEL.name in rule.reference.names for rule in self.rules)

    def predictor_of(self, parts: Sequence[Node]) -> Predictor:
        """With other columns and another offset, in the same parameters."""
        root = sum((coefficient(k) * column for k, column in enumerate(parts[:-1])), parts[-1])
        return Predictor(root, self.bounds, self.variables, self.linear)

    def tape(self, *outputs: Node) -> Tape:
        return Tape(outputs, self.names, self.variables)

    def flags(self, names: Iterable[str]) -> Flags:
        chosen = set(names)
        return np.array([name in chosen for name in self.names], bool)

    def unknowns(self, node: Node) -> frozenset[str]:
        return node.names.intersection(self.nonlinear)

    def inside(self, operations: Collection[str]) -> set[str]:
        return {
            name for node in walk(self.parts) if node.operation in operations for name in self.unknowns(node)
        }

    def place_tape(self, rule: ScaleRule) -> Tape:
        """At each x, the value of the rule's parameter that puts its centre, kink or pole there."""
        return self.tape(substitute(rule.value, {SCALE: substitute(rule.reference, {LEVEL: ZERO})}))

    @cached_property
    def samplers(self) -> list[Sampler]:
        """One for each variant of the rules, so that one poor choice cannot blind the whole search."""
        variants = [self.rules]
        for _ in range(1, VARIANTS):
            variants.append(find_scale_rules(self.parts, self.nonlinear, self.variables, variants))
        distinct = {
            tuple(rules): Sampler.of(rules, self.names, self.variables) for rules in set(map(tuple, variants))
        }
        return [distinct[tuple(rules)] for rules in variants]

    @cached_property
    def map_samplers(self) -> list[Sampler | None]:
        """A parameter that is in several terms, as in a/(x − b) + c/(x + b), has a range for each.

        None stands for `sampler`, whose candidates the series of a batch can share.
        """
        if not self.has_rival_terms or sum(bool(self.unknowns(part)) for part in self.parts) < 2:
            return [None]
        return [None, *list({id(each): each for each in self.samplers}.values())[1:]]

    @cached_property
    def outside_sampler(self) -> Sampler:
        """With locations drawn mostly outside the data."""
        rules = [replace(rule, kind="pole") if rule.kind == "location" else rule for rule in self.rules]
        return Sampler.of(rules, self.names, self.variables)

    @cached_property
    def terms(self) -> list[frozenset[str]]:
        """The nonlinear parameters in use as the formula is built up term by term, waves last."""
        frequencies, stages = {rule.name for rule in self.waves}, [frozenset[str]()]
        for names in sorted(map(self.unknowns, self.parts), key=lambda names: bool(names & frequencies)):
            stages += [] if names <= stages[-1] else [stages[-1] | names]
        return stages[1:]

    @cached_property
    def has_fixed_height(self) -> bool:
        """Whether a curved term has no free amplitude."""
        offset = self.separation.offset
        return bool(self.unknowns(offset)) and not offset.names.isdisjoint(self.variables)

    @cached_property
    def can_be_mapped(self) -> bool:
        """Whether the cost is a smooth function of so few parameters that candidates can cover it."""
        is_smooth = self.ordered and not (self.waves or self.kinked or self.has_fixed_height)
        return is_smooth and len(self.nonlinear) <= (1 if self.two_sided >= 0 or self.has_rival_terms else 2)

    @cached_property
    def has_rival_terms(self) -> bool:
        """Whether there are several curved terms, which can take each other's roles."""
        return sum(not part.names.isdisjoint(self.variables) for part in self.parts) > 1

    @cached_property
    def has_unlike_terms(self) -> bool:
        """Whether terms have parameters of their own, and give another curve if they exchange them."""
        return len(self.terms) > 1 and not any(each.is_exchange for each in self.equivalences)

    @cached_property
    def shares_columns(self) -> bool:
        """Whether a candidate's cost is that of projecting y itself, with no bounds."""
        return self.separation.offset is ZERO and all(
            pair == UNBOUNDED for _, pair in self.separation.columns
        )

    @cached_property
    def equivalences(self) -> list[Equivalence]:
        return find_equivalences(
            self.predictor, self.sized, range(self.linear, self.linear + len(self.nonlinear))
        )

    @cached_property
    def two_sided(self) -> int:
        """An exponent whose two signs may give two families of nearly the same curves; −1 for none."""
        unlimited = all(bounds == UNBOUNDED for _, bounds in self.separation.columns)
        mirrored = [each.pivot for each in self.equivalences if unlimited and (each.signs < 0).sum() == 1]
        exponents = (rule.name for rule in self.rules if rule.kind == "exponent")
        free = (self.names.index(name) for name in exponents if self.bounds[name] == UNBOUNDED)
        return next((place for place in free if place not in mirrored), -1)

    @cached_property
    def warp(self) -> Tape | None:
        """What a lone wave is periodic in, where that is not x itself: 1/x for fringes against wavelength."""
        unit = self.waves[0].reference if len(self.waves) == 1 else ZERO
        if len(unit.names) != 1 or not unit.names <= set(self.variables):
            return None
        return Tape([unit], (), self.variables) if differentiate(unit, *unit.names).names else None

    @cached_property
    def phases(self) -> list[Node]:
        return [node.operands[0] for node in walk(self.parts) if node.operation in ("sin", "cos")]

    @cached_property
    def screen(self) -> Tapes:
        """The tapes of a `Screen` that allows poles."""
        return joined([self._phase_tape, self.tape()])

    @cached_property
    def screen_against_poles(self) -> Tapes:
        movable = filter(self.unknowns, denominators(self.parts, self.variables))
        return joined([self._phase_tape, self.tape(*movable)])

    @cached_property
    def _phase_tape(self) -> Tape:
        """The first phase that each frequency is in, unless the user has bounded that frequency."""
        free = (rule.name for rule in self.waves if self.bounds[rule.name] in (UNBOUNDED, (0, np.inf)))
        return self.tape(
            *(next((phase for phase in self.phases if name in phase.names), ZERO) for name in free)
        )
