"""Reads a formula's text into a tree. Nothing in the text is ever run.

    sum     = product {("+" | "-") product}
    product = signed {("*" | "/") signed}
    signed  = ("+" | "-") signed | atom [("^" | "**") signed]
    atom    = number | name | name "(" sum {"," sum} ")" | "(" sum ")"

Python's own parser would not do: it reserves `lambda`, folds look-alike letters into one name, and
counts positions in bytes.
"""

import math
import re
from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple, NoReturn

from curvesmith.fitting.errors import InvalidFormula, LimitExceeded, quote, suggestion
from curvesmith.fitting.formula.functions import ALIASES, Function
from curvesmith.fitting.formula.tree import Node, apply, number, symbol

_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<name>[^\W\d²³¹][^\W²³¹]*)|(?P<sign>\*\*|[-+*/^(),])|(?P<stray>\S)"
)
_LEFT_SIDE = re.compile(r"\s*(?:y|[yf]\s*\(\s*\w+\s*\))\s*=")
_STRAY_ADVICE = {
    "=": "Write the right-hand side alone, or after 'y ='.",
    "[]{}": "Group with round brackets.",
    "²³": "Write a power with ^, as in x^2.",
    "×·": "Multiply with *.",
    "−–": "Subtract with the plain hyphen, -.",
    "<>": "Switch between pieces with step(x - c), min or max.",
    ".": "Call a function by its bare name, as in exp(x).",
}
# Without brackets these are a slip. Other functions' names (gamma, max, j0) are common as parameters.
_ALWAYS_CALLED = frozenset({"exp", "log", "ln", "log10", "sqrt", "sin", "cos", "tan", "tanh", "erf"})


class _Token(NamedTuple):
    kind: str
    text: str
    position: int  # counted from 1


class Parser:
    def __init__(
        self,
        text: str,
        variables: tuple[str, ...],
        functions: Mapping[str, Function],
        depth: int,
        pointer: str,
    ) -> None:
        left_side = _LEFT_SIDE.match(text)
        matches = _TOKEN.finditer(text, left_side.end() if left_side else 0)
        tokens = [_Token(match.lastgroup or "", match[0], match.start() + 1) for match in matches]
        self._ahead = [_Token("end", "", len(text) + 1), *reversed(tokens)]
        self._variables = variables
        self._functions = functions
        self._depth = depth
        self._pointer = pointer

    def read(self) -> Node:
        root = self._sum(0)
        if self._ahead[-1].kind != "end":
            self._unexpected("an operator")
        return root

    def _sum(self, level: int) -> Node:
        node = self._product(level)
        while sign := self._accept("+", "-"):
            node = apply(sign, node, self._product(level))
        return node

    def _product(self, level: int) -> Node:
        node = self._signed(level)
        while sign := self._accept("*", "/"):
            node = apply(sign, node, self._signed(level))
        return node

    def _signed(self, level: int) -> Node:
        if level > self._depth:
            raise LimitExceeded(
                f"The formula nests more than {self._depth} levels deep at position "
                f"{self._ahead[-1].position}; write it with fewer brackets.",
                self._pointer,
            )
        if sign := self._accept("+", "-"):
            operand = self._signed(level + 1)
            return -operand if sign == "-" else operand
        base = self._atom(level)
        return self._power(base, self._signed(level + 1)) if self._accept("^", "**") else base

    def _power(self, base: Node, exponent: Node) -> Node:
        if base.name == "e" and "e" not in self._variables:
            return apply("exp", exponent)
        return apply("^", base, exponent)

    def _atom(self, level: int) -> Node:
        token = self._ahead[-1]
        if self._accept("("):
            node = self._sum(level + 1)
            self._close(token)
            return node
        if token.kind not in ("number", "name"):
            self._unexpected("a number, a name or '('")
        self._ahead.pop()
        if token.kind == "number":
            if math.isinf(float(token.text)):
                self._fail(token, "The number is too large", "The largest is about 1.8e308.")
            return number(float(token.text))
        if self._ahead[-1].text == "(":
            return self._call(token, level)
        if token.text in self._variables:
            return symbol(token.text)
        if token.text in _ALWAYS_CALLED:
            self._fail(token, f"The function {token.text} has no argument", f"Write {token.text}(...).")
        return number(math.pi) if token.text in ("pi", "π") else symbol(token.text)

    def _call(self, token: _Token, level: int) -> Node:
        name = ALIASES.get(token.text, token.text)
        if name != "^" and name not in self._functions:
            advice = suggestion(name, [*self._functions, *ALIASES]).strip() if len(name) > 2 else ""
            self._fail(
                token, f"There is no function {quote(name)}", advice or "To multiply, put * before '('."
            )
        opening = self._ahead.pop()
        arguments = [self._sum(level + 1)]
        while self._accept(","):
            arguments.append(self._sum(level + 1))
        self._close(opening)
        if name in ("min", "max") and len(arguments) > 2:
            return reduce(lambda left, right: apply(name, left, right), arguments)
        needed = 2 if name == "^" else len(self._functions[name].partials)
        if len(arguments) != needed:
            self._fail(token, f"{token.text} is given {len(arguments)} argument(s)", f"Give it {needed}.")
        return self._power(*arguments) if name == "^" else apply(name, *arguments)

    def _accept(self, *signs: str) -> str | None:
        return self._ahead.pop().text if self._ahead[-1].text in signs else None

    def _close(self, opening: _Token) -> None:
        if self._ahead[-1].kind == "end":
            self._fail(opening, "A bracket is left open", "Add its ')'.")
        if not self._accept(")"):
            self._unexpected("an operator or ')'")

    def _unexpected(self, expected: str) -> NoReturn:
        token = self._ahead[-1]
        if token.kind == "end":
            self._fail(token, "The formula ends too soon", f"Expected {expected}.")
        if token.kind in ("number", "name") or token.text == "(":
            self._fail(token, "An operator is missing", "Write every product with *, as in 2*x.")
        advice = next((text for signs, text in _STRAY_ADVICE.items() if token.text in signs), None)
        self._fail(token, f"Unexpected {quote(token.text)}", advice or f"Expected {expected}.")

    def _fail(self, token: _Token, fault: str, advice: str) -> NoReturn:
        raise InvalidFormula(f"{fault} at position {token.position}. {advice}", self._pointer, token.position)
