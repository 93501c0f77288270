"""Dimensional analysis, done with numbers: what in the formula sets the size of each parameter.

Terms of a sum are comparable somewhere in the data, the argument of a function is of order one, and the
whole formula is as large as y. Climbing from a parameter to the nearest such place turns the term that
holds it into unit·scale, where `unit` is known and the parameter follows from `scale`. Constants in the
formula, and parameters that were drawn earlier, are part of `unit`, so no unit of measure matters.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from random import Random
from typing import Literal

from curvesmith.fitting.formula.dimensions import natural_sizes
from curvesmith.fitting.formula.functions import ROOT_POWERS
from curvesmith.fitting.formula.tree import ONE, ZERO, Node, apply, number, substitute, symbol, terms, walk

SCALE, LEVEL = symbol("#scale"), symbol("#level")  # the level is y

# What the place says of the size: see `starts.sampling`, which draws each kind in its own way.
Kind = Literal[
    "wave",
    "exponent",
    "location",
    "pole",
    "portion",
    "correction",
    "argument",
    "angle",
    "share",
    "level",
    "free",
]
Path = tuple[tuple[Node, int], ...]  # from a symbol up to the root: each node, and which operand led to it

_PENALTIES: dict[Kind, float] = {
    "wave": 0, "exponent": 0, "location": 0.5, "pole": 1, "portion": 1, "correction": 0.25,
    "argument": 1, "angle": 2, "share": 3, "level": 4, "free": 9,
}  # fmt: skip
_GUESSED_UNIT = 10  # the penalty that comes of taking an unknown factor for 1
_LEEWAY = 0.5  # the penalty that the second answer may overlook; it doubles with each further one
_MOST_OCCURRENCES = 6
_SUMS = ("+", "-", "negate")
_WAVES = ("sin", "cos", "tan", "sec", "csc", "cot", "sinc", "j0", "j1")
_LOGARITHMS = {"log": number(2.718281828459045), "log10": number(10), "log2": number(2)}
_SWITCHES = ("min", "max", "<", "<=")
_COMPARISONS = (*_SWITCHES, "atan2", "hypot", "voigt")
_KEEP_UNIT = (*_SUMS, *ROOT_POWERS, "*", "/", "abs", "min", "max", "hypot", "voigt")


@dataclass(frozen=True)
class ScaleRule:
    name: str
    kind: Kind
    reference: Node  # for a function's argument, `unit`; for a sum, the scale at which its terms cancel
    value: Node  # the parameter, in terms of SCALE
    penalty: float  # how indirect the argument for it is; the least wins


def find_scale_rules(
    roots: Sequence[Node],
    names: Sequence[str],
    variables: Collection[str],
    earlier: Sequence[list[ScaleRule]],
) -> list[ScaleRule]:
    """One rule for each of `names`, in an order in which each needs only those before it.

    `roots` are the columns and then the offset. Close calls are settled differently than in the `earlier`
    answers, so that one poor choice cannot blind the whole search.
    """
    paths: dict[str, list[tuple[Path, bool]]] = {name: [] for name in names}
    for root in roots:
        for name, path in _occurrences(root, paths):
            paths[name].append((path, root is roots[-1]))
    random, leeway = Random(len(earlier)), _LEEWAY * (2 ** len(earlier) // 2)
    used = Counter((rule.name, rule.kind) for answer in earlier for rule in answer)
    rules: dict[str, ScaleRule] = {}
    found: dict[str, tuple[float, ScaleRule]] = {}
    stale = list(names)
    sizes = cache(lambda: natural_sizes(roots, names, variables, LEVEL))
    while len(rules) < len(names):
        finder = _RuleFinder(frozenset(names) - set(rules), frozenset(variables))
        for name in stale:
            options = [ScaleRule(name, "free", ONE, SCALE, 99)]
            for path, is_y in paths[name][:_MOST_OCCURRENCES]:
                options += finder.climb(name, path, is_y)
            if min(each.penalty for each in options) > _GUESSED_UNIT and name in sizes():
                options.append(ScaleRule(name, "level", sizes()[name], SCALE, _GUESSED_UNIT))
            best = min(
                options, key=lambda each: each.penalty + used[name, each.kind] + leeway * random.random()
            )
            # In x - c + d and x - c - d, draw d after c.
            places = {each.reference for each in options if each.kind == "location"}
            found[name] = best.penalty + 0.1 * (len(places) > 1) + leeway * random.random(), best
        _, chosen = found.pop(min(found, key=lambda name: found[name][0]))
        rules[chosen.name] = chosen
        stale = [name for name, (_, rule) in found.items() if rule.penalty > 1]
    return list(rules.values())


def _occurrences(root: Node, names: Collection[str]) -> Iterator[tuple[str, Path]]:
    pending: list[tuple[Node, Path]] = [(root, ())]
    while pending:
        node, path = pending.pop()
        if node.name in names:
            yield node.name, path
        elif not node.names.isdisjoint(names):
            pending.extend(
                (operand, ((node, k), *path)) for k, operand in reversed(list(enumerate(node.operands)))
            )


def _is_shape(root: Node) -> bool:
    """Whether an expression is a pure number that is seldom far above 1, as exponentials and sines are."""
    shape: dict[Node, bool] = {}
    for node in walk([root]):
        inner = [shape[operand] for operand in node.operands]
        if node.operation == "/" and node.operands[1].operation == "+":
            shape[node] = inner[0] and any(shape[operand] for operand in node.operands[1].operands)
        elif node.operation in _KEEP_UNIT:
            shape[node] = all(inner)
        else:
            shape[node] = (
                inner[0] if node.operation == "^" else not node.name and node.operation not in _LOGARITHMS
            )
    return shape[root]


def _log_of_base(power: Node) -> Node:
    return ONE if power.operation == "exp" else apply("log", apply("abs", power.operands[0]))


def _is_whole(node: Node) -> bool:
    return node.is_number and node.value.is_integer()


def _must_not_vanish(path: Path) -> bool:
    """Whether the expression at the foot of `path` is a denominator, or is under a root or a logarithm."""
    for node, side in path:
        exponent = node.operands[-1]
        if node.operation == "^" and side == 0:
            if not (_is_whole(exponent) and exponent.value > 0):
                return True
        elif (node.operation, side) == ("/", 1) or node.operation in (*ROOT_POWERS, *_LOGARITHMS):
            return True
        elif node.operation not in ("*", "/", "negate"):
            break
    return False


@dataclass
class _Term:
    """The expression climbed so far, as unit·SCALE."""

    name: str
    unit: Node = ONE
    value: Node = SCALE
    penalty: float = 0.0

    def rescale(self, unit: Node, old_scale: Node) -> None:
        self.unit, self.value = unit, substitute(self.value, {SCALE: old_scale})

    def raise_to(self, exponent: Node) -> None:
        base = self.unit if _is_whole(exponent) or self.unit is ONE else apply("abs", self.unit)
        root = apply("sign", SCALE) * apply("abs", SCALE) ** (ONE / exponent)
        self.rescale(ONE if base is ONE else base**exponent, root)

    def rule(self, kind: Kind, reference: Node | None = None) -> ScaleRule:
        return ScaleRule(self.name, kind, reference or self.unit, self.value, self.penalty + _PENALTIES[kind])


@dataclass(frozen=True)
class _RuleFinder:
    unknown: frozenset[str]
    variables: frozenset[str]

    def climb(self, name: str, path: Path, is_y: bool) -> Iterator[ScaleRule]:
        """Every rule on the way up. `is_y` says that the root is y itself, with no free amplitude."""
        term = _Term(name)
        for height, (node, side) in enumerate(path):
            operation, above = node.operation, path[height + 1 :]
            other = node.operands[-1 if side == 0 else 0]
            if operation in _SUMS:
                if operation == "negate" or (operation, side) == ("-", 1):
                    term.unit = -term.unit
                if not above or above[0][0].operation not in _SUMS:
                    summands = (top.operands[k] for top, k in path[height::-1])
                    own = next(summand for summand in summands if summand.operation not in _SUMS)
                    others = [(sign, part) for sign, part in terms(node) if part is not own]
                    if not above and is_y:  # the term is what the others leave of y
                        yield term.rule("level", (LEVEL - self._sum_of_known(others)) / term.unit)
                        return
                    yield from self._balance(term, others, above, is_y)
                    if not self._pass_sum(term, others, above):
                        return
            elif operation == "*":
                term.unit *= self._known(term, other)
            elif operation == "/" and side == 0:
                term.unit /= self._known(term, other)
            elif operation == "/":
                term.rescale(self._known(term, other) / term.unit, ONE / SCALE)
            elif operation in ROOT_POWERS:
                term.raise_to(number(ROOT_POWERS[operation]))
            elif operation == "^" and side == 0 and not self._varies(other):
                term.raise_to(self._known(term, other))
            elif operation == "^" and side == 0 and not self._varies(term.unit):
                term.rescale(self._known(term, other), apply("exp", SCALE) / term.unit)
                yield term.rule("argument")
                return
            elif operation in ("exp", "^") and (self._varies(node) or (operation == "^" and other.names)):
                term.penalty += 2 if operation == "exp" and not self._varies(term.unit) else 0
                yield term.rule(
                    "exponent" if operation == "^" and not self._varies(term.unit) else "argument"
                )
                if exponent := self._exponent_for_y(term.name, path[height:], is_y):
                    yield ScaleRule(term.name, "level", exponent / term.unit, term.value, term.penalty + 1.5)
                return
            elif operation in ("exp", "^"):
                term.rescale(ONE, apply("log", apply("abs", SCALE)) / (term.unit * _log_of_base(node)))
            elif operation in _LOGARITHMS and not self._varies(node):
                term.rescale(ONE, _LOGARITHMS[operation] ** SCALE / term.unit)
            elif operation in _COMPARISONS:
                if other is not ZERO and self.unknown.isdisjoint(other.names):
                    yield self._against(term, other, operation not in _SWITCHES)
                if operation in ("atan2", "voigt", "<", "<="):
                    return
            elif operation == "mod" and side == 1:  # a period
                term.rescale(self._known(term, other) / term.unit, number(math.tau) / SCALE)
                yield term.rule("wave")
                return
            elif operation in _WAVES:
                yield term.rule("wave" if self._varies(term.unit) else "angle")
                return
            elif operation not in ("abs", "if"):
                term.penalty += 0 if self._varies(term.unit) else 2
                yield term.rule("argument")
                return
        yield term.rule("level", LEVEL / term.unit) if is_y else term.rule("free")

    def _varies(self, node: Node) -> bool:
        return not node.names.isdisjoint(self.variables)

    def _compete(self, term: _Term, rest: Node) -> bool:
        return bool(self.variables & term.unit.names & rest.names)

    def _known(self, term: _Term, factor: Node) -> Node:
        """The factor, or else a stand-in of the same size that leaves the unknown parameters out."""
        if self.unknown.isdisjoint(factor.names):
            return factor
        sized: dict[Node, Node] = {}
        for node in walk([factor]):
            inner = [sized[operand] for operand in node.operands if operand in sized]
            if self.unknown.isdisjoint(node.names):
                sized[node] = node
            elif node.operation == "exp" and self.unknown & node.names == {term.name} and inner:
                sized[node] = apply("exp", *inner)  # a parameter in front of its own exponential
            elif inner and node.operation in (*_SUMS, "min", "max", "if"):
                sized[node] = inner[-1 if node.operation == "if" else 0]
            elif (
                node.operation == "^" and sized.get(node.operands[0], node).is_number
            ) or node.operation not in (*_KEEP_UNIT, "^", "symbol"):
                sized[node] = ONE
            elif inner and len(inner) == len(node.operands):
                sized[node] = apply(node.operation, *inner)
        term.penalty += 1.5 if factor in sized else _GUESSED_UNIT + 2 * len(self.unknown & factor.names)
        return sized.get(factor, ONE)

    def _sum_of_known(self, parts: list[tuple[int, Node]]) -> Node:
        return sum(
            (part if sign > 0 else -part for sign, part in parts if self.unknown.isdisjoint(part.names)), ZERO
        )

    def _against(self, term: _Term, rest: Node, avoid_zero: bool) -> ScaleRule:
        kind: Kind = "location"
        if not self._varies(rest) and not self._varies(term.unit):
            kind = "share"
        elif avoid_zero:
            kind = "pole"
        elif self._varies(term.unit):
            kind = "portion" if _is_shape(term.unit) else "pole" if self._varies(rest) else "location"
        return term.rule(kind, rest / term.unit)

    def _balance(
        self, term: _Term, parts: list[tuple[int, Node]], above: Path, is_y: bool
    ) -> Iterator[ScaleRule]:
        rest = self._sum_of_known(parts)
        if rest is ZERO:
            return
        if self._stands_alone(term, rest, above):
            return
        if above and above[0][0].operation in _WAVES and self._varies(rest):
            if not self._varies(term.unit) or _is_shape(term.unit):
                yield term.rule("angle")
                return
        elif not self._varies(term.unit) and self._varies(rest):
            rest -= self._exponent_for_y(term.name, above, is_y) or ZERO  # a is the amplitude in exp(a + b·x)
        rule = self._against(term, -rest, _must_not_vanish(above))
        in_phase = any(node.operation in _WAVES for node, _ in above)
        if in_phase and rule.kind == "location" and rest.is_number and self._varies(term.unit):
            yield term.rule("correction", rule.reference)
        shifts = (part for _, part in parts if not self._varies(part))
        if self._varies(rest) and any(self.unknown & part.names for part in shifts):
            # In x - centre - gap only one of the two lies among the x, and the other is counted from it.
            rule = replace(rule, penalty=rule.penalty + 0.75)
        yield rule

    def _stands_alone(self, term: _Term, rest: Node, above: Path) -> bool:
        """Whether the term is a rate or a frequency in its own right, whatever is added to it."""
        if not above or not self._varies(term.unit):
            return False
        consumer = above[0][0].operation
        return consumer == "exp" or (
            consumer in _WAVES and not self._compete(term, rest) and not _is_shape(term.unit)
        )

    def _exponent_for_y(self, name: str, path: Path, is_y: bool) -> Node | None:
        """If `path` begins at an exponent, and y sets the size of the power: what the exponent must be."""
        if not path or (path[0][0].operation, path[0][1]) not in (("exp", 0), ("^", 1)):
            return None
        base = _log_of_base(path[0][0])
        outer = min(self.climb(name, path[1:], is_y), key=lambda rule: rule.penalty, default=None)
        if (
            outer is None
            or outer.kind != "level"
            or outer.penalty > _GUESSED_UNIT
            or self.unknown & base.names
        ):
            return None
        return apply("log", apply("abs", substitute(outer.value, {SCALE: outer.reference}))) / base

    def _pass_sum(self, term: _Term, parts: list[tuple[int, Node]], above: Path) -> bool:
        """Go on as though the term were the whole sum, or solve for it where that is exact."""
        rest = self._sum_of_known(parts)
        if any(not self.unknown.isdisjoint(part.names) for _, part in parts):
            term.penalty += 0.75 if self._varies(term.unit) else 5
        if self._varies(term.unit):
            alone = rest is ZERO or self._stands_alone(term, rest, above)
            term.penalty += 0 if alone else 2.5 if self._compete(term, rest) else 1.25
        elif self._varies(rest):
            return False
        elif rest is not ZERO:
            term.rescale(ONE, (SCALE - rest) / term.unit)
            term.penalty += 1
        return True
