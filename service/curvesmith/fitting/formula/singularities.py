"""Gives a formula its limit where, as written, it is 0/0, 0·∞ or ∞ − ∞.

sin(x)/x becomes if(x == 0, 1 − x²/6, sin(x)/x). The branch is the start of a power series and not the limit
alone, so that its derivatives are right too. It is linear in every parameter that the original is linear in.
"""

import math
from collections.abc import Iterator, Sequence
from functools import reduce

from curvesmith.fitting.formula.separation import as_line
from curvesmith.fitting.formula.series import Coefficient, Expander, Imprecise, Series, constant
from curvesmith.fitting.formula.tree import ONE, ZERO, Node, apply, number, symbol, walk, written_sizes

_INFINITE_AT_ZERO = ("log", "log10", "log2", "cot", "coth", "csc", "csch")
_HIGHEST_DERIVATIVE = 2  # that a curve is asked for
# Terms of each series. One shows that there is no limit to take, as in most formulas. The longest serves a
# numerator whose first six terms cancel.
_LENGTHS = (1, 5, 9)
_MOST_WORK = 50_000  # nodes visited and coefficients multiplied: a few tenths of a second
_MOST_NODES = 100_000  # of a tree with its limits, written out, as exported code has it
_LONGEST_LINE = 30  # nodes of a sum that is tested for being linear, since each test is a pass over it


class Limiter:
    """Rewrites the trees of one formula. Past its allowance of work, it leaves them as they were written."""

    def __init__(self, variables: Sequence[str]) -> None:
        self._variables = variables
        self._work_left = _MOST_WORK

    def with_limits(self, root: Node) -> Node:
        """`root` itself, unless it has a removable singularity in one of the variables."""
        for variable in self._variables:
            if variable not in root.names or self._work_left < 0:
                continue
            self._work_left -= len(walk([root]))
            seen = set[float]()
            for distance, place in _suspect_points(root, variable):
                if self._work_left < 0:
                    return root
                point = _as_coefficient(place)
                if point.probe not in seen:
                    seen.add(point.probe)
                    root = self._at_point(root, variable, distance, point)
        return root

    def _at_point(self, root: Node, variable: str, distance: Node, point: Coefficient) -> Node:
        for length in _LENGTHS:
            attempt = _Attempt(variable, distance, point, length)
            rewritten = attempt.rewrite(root, self._work_left)
            self._work_left -= attempt.work
            if attempt.is_precise:
                return (
                    rewritten
                    if rewritten is root or written_sizes([rewritten])[rewritten] < _MOST_NODES
                    else root
                )
        return root


def series_at_zero(root: Node, variable: str, powers: float) -> Series | None:
    """The series of `root`, if it can be had beyond u^powers."""
    for length in _LENGTHS[1:]:
        expander, found = Expander(variable, constant(0), length), dict[Node, Series]()
        try:
            for node in walk([root]):
                found[node] = expander.expand(node, [found[operand] for operand in node.operands])
        except Imprecise:
            continue
        if found[root].remainder > powers:
            return found[root]
    return None


def _suspect_points(root: Node, variable: str) -> Iterator[tuple[Node, Node]]:
    """Where a divisor may vanish, as (a tree that is exactly 0 there and has slope 1, the place)."""
    x = symbol(variable)
    divisors = [divisor for node in walk([root]) if (divisor := _divisor(node)) and variable in divisor.names]
    if not divisors:
        return
    yield x, ZERO
    yield x - ONE, ONE  # the zero of log(x) and of x^n − 1
    for node, count in written_sizes(divisors).items():
        if node.operation not in ("+", "-") or variable not in node.names or count > _LONGEST_LINE:
            continue
        if line := as_line(node, variable):
            if line[0] is not ZERO and line[1] is not ZERO:
                yield node / line[1], -(line[0] / line[1])
        elif node.operation == "-" and x ** number(2) in node.operands:
            other = node.operands[node.operands[0] is x ** number(2)]
            if variable not in other.names:
                is_square = other.operands[1:] == (number(2),) and other.operation == "^"
                size = other.operands[0] if is_square else apply("sqrt", other)
                yield from ((x - size, size), (x + size, -size))


def _divisor(node: Node) -> Node | None:
    if node.operation == "/":
        return node.operands[1]
    if node.operation == "^" and node.operands[1].value < 0:
        return node.operands[0]
    return node.operands[0] if node.operation in _INFINITE_AT_ZERO else None


class _Attempt:
    """One pass over a tree, for one point and one length of series."""

    def __init__(self, variable: str, distance: Node, point: Coefficient, length: int) -> None:
        self._distance = distance
        self._condition = apply("==", distance, ZERO)
        self._expander = Expander(variable, point, length)
        self._visited = 0
        self.is_precise = True

    @property
    def work(self) -> int:
        return self._visited + self._expander.products

    def rewrite(self, root: Node, most_work: int) -> Node:
        series: dict[Node, Series] = {}
        rebuilt: dict[Node, Node] = {}
        undefined: set[Node] = set()  # NaN at the point, as written
        limits: dict[Node, Node] = {}
        for node in walk([root]):
            self._visited += 1
            if self.work > most_work:
                return root
            operands = [series[operand] for operand in node.operands]
            try:
                found = series[node] = self._expander.expand(node, operands)
            except Imprecise:
                self.is_precise = False
                return root
            if _is_indeterminate(node.operation, operands) or not undefined.isdisjoint(node.operands):
                self.is_precise &= found.order < 0 < len(found.terms) or _has_derivatives(found)
                if found.order >= 0 and found.remainder > 0 and not _holds(found, node):
                    limits[node] = self._branch(found)
                else:
                    undefined.add(node)
        for node in walk([root]) if limits else ():
            inner = [rebuilt[operand] for operand in node.operands]
            written = apply(node.operation, *inner) if inner else node
            rebuilt[node] = apply("if", self._condition, limits[node], written) if node in limits else written
        return rebuilt.get(root, root)

    def _branch(self, series: Series) -> Node:
        kept = (p for p in series.terms if p <= _HIGHEST_DERIVATIVE or p == series.order)
        terms = (series.terms[p].node * self._distance ** number(p) for p in kept)
        return reduce(Node.__add__, terms, ZERO)


def _as_coefficient(point: Node) -> Coefficient:
    expander, found = Expander("#none", constant(0), 1), dict[Node, Series]()
    for node in walk([point]):
        found[node] = expander.expand(node, [found[operand] for operand in node.operands])
    return found[point].terms.get(0, constant(0))


def _is_indeterminate(operation: str, operands: list[Series]) -> bool:
    if operation not in ("+", "-", "*", "/") or math.inf in (operands[0].order, operands[1].order):
        return False
    left, right = operands[0].order, operands[1].order
    return (
        left * right < 0
        if operation == "*"
        else left * right > 0
        if operation == "/"
        else max(left, right) < 0
    )


def _has_derivatives(series: Series) -> bool:
    """Whether the terms settle each derivative. After a fractional power, the higher ones are infinite."""
    return series.remainder > _HIGHEST_DERIVATIVE or any(power % 1 for power in series.terms)


def _holds(series: Series, node: Node) -> bool:
    """Whether `node` had no series, and stands for itself."""
    return any(term.node is node for term in series.terms.values())
