"""Expands a tree in powers of u, the distance of a variable from one point, with trees as coefficients.

The powers may be negative or fractional. Whether coefficients cancel is decided on a probe: their value at
arbitrary parameters. A function without a known value gets an arbitrary one too, so a cancellation can be
missed, which leaves the formula as it was written, but is not invented.
"""

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from curvesmith.fitting.formula.derivatives import differentiate
from curvesmith.fitting.formula.functions import ROOT_POWERS
from curvesmith.fitting.formula.tree import Node, apply, number, symbol, walk

_CANCELLED = 1e-13  # a sum this small beside its terms is their rounding error
_DIGITS = 9  # to which powers are told apart, so that three thirds make one
_LOG_POWER = -1e-3  # log u grows more slowly than any power, and stands in as this one
_ODD = ("sin", "tan", "asin", "atan", "sinh", "tanh", "asinh", "atanh", "erf")
_KNOWN_VALUES = {
    **{(name, 0.0): 0.0 for name in (*_ODD, "expm1", "log1p", "lambertw", "j1")},
    **{(name, 0.0): 1.0 for name in ("exp", "cos", "cosh", "sec", "sech", "erfc", "erfcx", "sinc", "j0")},
    **{(name, 0.0): 0.5 for name in ("expit", "normcdf")},
    **{(name, 1.0): 0.0 for name in ("log", "log10", "log2", "lgamma")},
    ("gamma", 1.0): 1.0,
}
_SMOOTH = frozenset(name for name, _ in _KNOWN_VALUES)
_RECIPROCALS = {"cot": "tan", "coth": "tanh", "csc": "sin", "csch": "sinh"}
_LOGARITHMS = {"log": 1.0, "log10": 1 / math.log(10), "log2": 1 / math.log(2)}


@dataclass(frozen=True)
class Coefficient:
    node: Node
    probe: float

    def __bool__(self) -> bool:
        return self.probe != 0

    def __neg__(self) -> "Coefficient":
        return Coefficient(-self.node, -self.probe)

    def __add__(self, other: "Coefficient") -> "Coefficient":
        total = self.probe + other.probe
        if abs(total) <= _CANCELLED * abs(self.probe):
            return constant(0)
        return Coefficient(self.node + other.node, total)

    def __mul__(self, other: "Coefficient") -> "Coefficient":
        return _checked(self.node * other.node, self.probe * other.probe) if self and other else constant(0)

    def __pow__(self, power: float) -> "Coefficient":
        if power % 1 and self.probe < 0:
            if self.node.is_number:
                raise ArithmeticError("The root of a negative number")
            return unknown(self.node ** number(power))
        if self.node.is_number:
            return constant(self.probe**power)
        return _checked(
            number(1) / self.node if power == -1 else self.node ** number(power), self.probe**power
        )


def _checked(node: Node, probe: float) -> Coefficient:
    if not 0 < abs(probe) < math.inf:
        raise ArithmeticError("The probe has left float64")
    return Coefficient(node, probe)


def constant(value: float) -> Coefficient:
    return Coefficient(number(value), value)


def unknown(node: Node, key: object = None) -> Coefficient:
    """A coefficient with an arbitrary probe, which is the same for the same key."""
    return Coefficient(node, _arbitrary(repr(key or id(node))))


def _arbitrary(seed: str) -> float:
    return random.Random(seed).uniform(1, 2)


@dataclass(frozen=True)
class Series:
    """Σ terms[p]·u^p, up to a remainder of the order of u^remainder. No coefficient is zero."""

    terms: dict[float, Coefficient]
    remainder: float = math.inf

    @property
    def order(self) -> float:
        """The leading power: positive for a zero and negative for a pole."""
        return min(self.terms, default=self.remainder)


class Imprecise(ArithmeticError):
    """Every term that was kept has cancelled."""


class Expander:
    """The series of nodes in `variable` about `point`, each to at most `length` terms."""

    def __init__(self, variable: str, point: Coefficient, length: int) -> None:
        self._variable, self._point, self._length = variable, point, length
        self.products = 0  # of coefficients so far, as a measure of the work

    def expand(self, node: Node, operands: Sequence[Series]) -> Series:
        """A node with no series here, such as abs(x), becomes a coefficient. Raises Imprecise."""
        if node.name == self._variable:
            return self._series([(0, self._point), (1, constant(1))])
        if not operands:
            return self._series([(0, constant(node.value) if node.is_number else unknown(node, node.name))])
        try:
            return self._operate(node, operands)
        except Imprecise:
            raise
        except ArithmeticError:
            return Series({0: unknown(node)})

    def _operate(self, node: Node, operands: Sequence[Series]) -> Series:
        first, last, operation = operands[0], operands[-1], node.operation
        match operation:
            case "negate":
                return self._scaled(first, constant(-1))
            case "+":
                return self._add(first, last)
            case "-":
                return self._add(first, self._scaled(last, constant(-1)))
            case "*":
                return self._multiply(first, last)
            case "/":
                return self._multiply(first, self._power(last, -1))
            case "^" if (power := _as_number(last)) is not None:
                return self._power(first, power)
            case "^" if self._leading(first)[0] == 0:
                return self._compose("exp", self._multiply(last, self._compose("log", first)))
        if operation in ROOT_POWERS:
            return self._power(first, ROOT_POWERS[operation])
        if operation in _RECIPROCALS:
            return self._power(self._compose(_RECIPROCALS[operation], first), -1)
        if operation in _LOGARITHMS and (order := self._leading(first)[0]):
            return Series({_LOG_POWER: constant(-order * _LOGARITHMS[operation])}, 0)
        if operation in _SMOOTH:
            return self._compose(operation, first)
        raise ArithmeticError("Not smooth")

    def _series(self, terms: Iterable[tuple[float, Coefficient]], remainder: float = math.inf) -> Series:
        sums: dict[float, Coefficient] = {}
        remainder = round(remainder, _DIGITS)
        for exact, coefficient in terms:
            if (power := round(exact, _DIGITS)) < remainder:
                sums[power] = sums[power] + coefficient if power in sums else coefficient
        powers = sorted(power for power, coefficient in sums.items() if coefficient)
        return Series(
            {power: sums[power] for power in powers[: self._length]},
            min([remainder, *powers[self._length :]]),
        )

    def _leading(self, series: Series) -> tuple[float, Coefficient]:
        if not series.terms:
            raise Imprecise if series.remainder < math.inf else ArithmeticError("Zero everywhere")
        return series.order, series.terms[series.order]

    def _scaled(self, series: Series, factor: Coefficient, power: float = 0) -> Series:
        return self._multiply(series, Series({power: factor}))

    def _add(self, left: Series, right: Series) -> Series:
        return self._series([*left.terms.items(), *right.terms.items()], min(left.remainder, right.remainder))

    def _multiply(self, left: Series, right: Series, remainder: float = math.inf) -> Series:
        remainder = min(remainder, left.remainder + right.order, right.remainder + left.order)
        products = [
            (p + q, a * b) for p, a in left.terms.items() for q, b in right.terms.items() if p + q < remainder
        ]
        self.products += len(products)
        return self._series(products, remainder)

    def _power(self, series: Series, power: float) -> Series:
        """(c·u^p·(1 + small))^power, by the binomial series."""
        order, leading = self._leading(series)
        rest = Series({p: term for p, term in series.terms.items() if p > order}, series.remainder)
        small = self._scaled(rest, leading**-1, -order)
        binomials = [constant(1)]
        for k in range(1, self._length):
            binomials.append(constant(binomials[-1].probe * (power - k + 1) / k))
        return self._scaled(self._polynomial(binomials, small), leading**power, order * power)

    def _compose(self, function: str, series: Series) -> Series:
        """Taylor's series of a function about the constant term of its argument."""
        if series.order < 0:
            raise ArithmeticError("The argument is infinite")
        if series.remainder <= 0:
            raise Imprecise
        centre = series.terms.get(0, constant(0))
        small = Series({p: term for p, term in series.terms.items() if p}, series.remainder)
        count = self._length if small.terms else 1
        slopes = [_slope_at(function, k, centre) * constant(1 / math.factorial(k)) for k in range(count)]
        return self._polynomial(slopes, small)

    def _polynomial(self, coefficients: Sequence[Coefficient], small: Series) -> Series:
        remainder = len(coefficients) * small.order
        total, power = Series({}, remainder), Series({0: constant(1)})
        for coefficient in coefficients:
            total = self._add(total, self._scaled(power, coefficient))
            power = self._multiply(power, small, remainder)
        return total


def _as_number(series: Series) -> float | None:
    term = series.terms.get(0)
    is_constant = len(series.terms) == 1 and series.remainder == math.inf
    return term.probe if term and is_constant and term.node.is_number else None


@cache
def _slope(function: str, order: int) -> Node:
    return differentiate(_slope(function, order - 1), "u") if order else apply(function, symbol("u"))


def _slope_at(function: str, order: int, centre: Coefficient) -> Coefficient:
    root = _slope(function, order)
    found: dict[Node, Coefficient] = {}
    for node in walk([root]):
        operands = [found[operand] for operand in node.operands]
        found[node] = (
            _apply(node.operation, operands) if operands else centre if node.name else constant(node.value)
        )
    return found[root]


def _apply(operation: str, operands: Sequence[Coefficient]) -> Coefficient:
    first, last = operands[0], operands[-1]
    match operation:
        case "negate":
            return -first
        case "+" | "-":
            return first + (last if operation == "+" else -last)
        case "*" | "chain":
            return first * last
        case "/":
            return first * last**-1
        case "^":
            return first**last.probe
    if operation in ROOT_POWERS:
        return first ** ROOT_POWERS[operation]
    if (operation, first.probe) in _KNOWN_VALUES:
        return constant(_KNOWN_VALUES[operation, first.probe])
    node = apply(operation, *(operand.node for operand in operands))
    return unknown(node, (operation, *(f"{operand.probe:.12g}" for operand in operands)))
