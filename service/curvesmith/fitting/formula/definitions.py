"""Expands a formula's statements into one graph, as if each part and call had been written out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from graphlib import CycleError, TopologicalSorter

from curvesmith.fitting.errors import InvalidFormula, LimitExceeded, quote, suggestion
from curvesmith.fitting.formula.functions import FUNCTIONS
from curvesmith.fitting.formula.parsing import CALL, Parser, Scope, read_builtin
from curvesmith.fitting.formula.statements import Statement, read_statements
from curvesmith.fitting.formula.system import Equations, System, find_equations
from curvesmith.fitting.formula.tokens import Source
from curvesmith.fitting.formula.tree import Node, apply, number, substitute, symbol, walk, written_sizes
from curvesmith.fitting.formula.writing import nesting

# Functions that are formulas themselves, in their arguments u and v. Like voigt, they have unit area.
_LINE_SHAPES = {
    "gaussian": "exp(-(u/v)^2/2)/(abs(v)*sqrt(2*pi))",
    "lorentzian": "1/(pi*abs(v)*(1 + (u/v)^2))",
}
# The most that a formula may expand to, for each character that its text may have. Work goes by the distinct
# operations. Written out, a part counts once for each use, as it does in a spreadsheet's formula.
_DISTINCT_PER_CHARACTER, _WRITTEN_PER_CHARACTER = 2, 25
_RESULT = "#result"  # the name of a result that has none; no formula can hold this one


@dataclass(frozen=True)
class Size:
    """The limits on one formula."""

    length: int
    depth: int

    def require(self, roots: Sequence[Node], pointer: str, *, nested: bool = True) -> None:
        """Check expanded trees. The parser has checked the depth of those that are not `nested` in others."""
        sizes = written_sizes(roots)
        self.require_operations(len(sizes), _DISTINCT_PER_CHARACTER, pointer)
        self.require_operations(max(sizes.values()), _WRITTEN_PER_CHARACTER, pointer)
        if nested and nesting(roots) > self.depth:
            raise LimitExceeded(
                f"With its definitions written out, the formula nests more than {self.depth} levels deep; "
                "nest them less.",
                pointer,
            )

    def require_operations(self, count: int, per_character: int, pointer: str) -> None:
        if count > per_character * self.length:
            raise LimitExceeded(
                "With its definitions written out, the formula has more than "
                f"{per_character * self.length:,} operations; nest them less.",
                pointer,
            )


@dataclass(frozen=True)
class Expansion:
    root: Node
    parameters: tuple[str, ...]
    parts: dict[str, Node]
    system: System | None
    unused: tuple[str, ...]  # definitions that nothing fitted depends on


def expand(source: Source, variables: Sequence[str], outputs: Sequence[str], size: Size) -> Expansion:
    """`outputs` names the parts or states that are fitted; with none, the formula's result is."""
    return _Expander(source, variables, size).expand(outputs)


@cache
def _argument(index: int) -> Node:
    return symbol(f"#argument{index}")


@cache
def _line_shape(name: str) -> Node:
    return read_builtin(_LINE_SHAPES[name], Scope(FUNCTIONS, {"u": _argument(0), "v": _argument(1)}))


class _Expander:
    def __init__(self, source: Source, variables: Sequence[str], size: Size) -> None:
        self._source, self._variables, self._size = source, variables, size
        self._statements = read_statements(source)
        self._equations = equations = find_equations(source, self._statements, variables)
        self._states: dict[str, Node] = {}
        self._given = {name: symbol(name) for name in variables}  # the names that no statement may define
        if equations:
            for name in equations.rates:
                self._states[name] = symbol(f"{name}({equations.time})" if name in variables else name)
            self._given |= {equations.time: symbol(equations.variable), **self._states}
        self._defined = self._definitions()
        self._trees = self._read()  # by the position of each statement
        self._expanded: dict[str, Node] = {}
        self._copied = 0  # nodes, in the calls expanded so far

    def expand(self, outputs: Sequence[str]) -> Expansion:
        uses = {name: self._uses([statement]) for name, statement in self._defined.items()}
        order = self._in_order(uses)
        for name in order:
            self._expanded[name] = self._write_out(self._defined[name])
        parts = self._states | {
            name: self._expanded[name]
            for name, statement in self._defined.items()
            if statement.kind == "part" and name != _RESULT
        }
        system = self._system(self._equations) if self._equations else None
        in_system = self._uses(each for each in self._statements if each.kind in ("rate", "initial"))
        in_system |= {
            each.at for each in self._statements if isinstance(each.at, str) and self._is_part(each.at)
        }
        is_result_named = "y" in outputs and "y" not in parts and _RESULT in self._expanded
        if is_result_named:
            parts["y"] = self._expanded[_RESULT]
        if outputs:
            self._require_parts(outputs, parts)
            fitted = [parts[name] for name in outputs]
        else:
            outputs = [self._result(in_system.union(*uses.values()))]
            fitted = [self._value(*outputs)]
        roots = [*fitted, *(system.trees if system else ())]
        self._size.require(
            [*roots, *parts.values()], self._source.pointer, nested=bool(parts) or len(order) > 1
        )

        needed = {*outputs, *in_system, *[_RESULT] * is_result_named}
        for name in reversed(order):
            needed |= uses[name] if name in needed else set()
        unused = tuple(name for name in self._defined if name not in needed and name != _RESULT)
        return Expansion(fitted[0], self._parameters(roots), parts, system, unused)

    def _definitions(self) -> dict[str, Statement]:
        defined: dict[str, Statement] = {}
        for statement in self._statements:
            if statement.kind in ("rate", "initial"):
                continue
            name = statement.name
            if statement.kind == "result" or (name in ("y", "Y") and name in self._given):
                name = _RESULT
            if name in self._given:
                role = "a state" if name in self._states else "a variable"
                raise self._source.error(
                    statement.head, f"{quote(name)} is defined", f"It is {role}; use another name."
                )
            if name in (_RESULT, "y") and defined.keys() & {_RESULT, "y"}:
                raise self._source.error(
                    statement.head,
                    "A second result begins",
                    "Join it to the first with an operator, or give it a name, as in k = ...",
                )
            if defined.setdefault(name, statement) is not statement:
                raise self._source.error(
                    statement.head, f"{quote(name)} is defined again", "Rename or remove one."
                )
        return defined

    def _read(self) -> dict[int, Node]:
        arities = {name: len(each.arguments) for name, each in self._defined.items() if each.arguments}
        parts = {name: symbol(name) for name in self._defined if name not in arities}
        scope = Scope(
            FUNCTIONS, self._given | parts, dict.fromkeys(_LINE_SHAPES, 2) | arities, frozenset(arities)
        )
        trees = {}
        for statement in self._statements:
            names = statement.arguments if statement.kind == "function" else ()
            arguments = {name: _argument(index) for index, name in enumerate(names)}
            inner = replace(scope, values={**scope.values, **arguments})
            trees[statement.head.position] = Parser(
                self._source, statement.body, inner, self._size.depth
            ).read()
        return trees

    def _uses(self, statements: Iterable[Statement]) -> set[str]:
        nodes = walk(self._trees[statement.head.position] for statement in statements)
        called = {node.operation.removeprefix(CALL) for node in nodes if node.operation.startswith(CALL)}
        functions = {name for name, statement in self._defined.items() if statement.arguments}
        return (called & functions) | ({node.name for node in nodes} & (self._defined.keys() - functions))

    def _in_order(self, uses: Mapping[str, set[str]]) -> list[str]:
        try:
            return list(TopologicalSorter({name: sorted(used) for name, used in uses.items()}).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
        raise self._source.error(
            self._defined[cycle[0]].head,
            f"{quote(cycle[0])} is defined in terms of itself",
            describe_cycle(cycle),
        )

    def _write_out(self, statement: Statement) -> Node:
        done: dict[Node, Node] = {}
        tree = self._trees[statement.head.position]
        for node in walk([tree]):
            operands = [done[operand] for operand in node.operands]
            if not operands:
                done[node] = self._expanded[node.name] if self._is_part(node.name) else node
            elif node.operation.startswith(CALL):
                done[node] = self._call(node.operation.removeprefix(CALL), operands)
            else:
                done[node] = _plain(node.operation, operands)
        return done[tree]

    def _is_part(self, name: str) -> bool:
        return name in self._defined and not self._defined[name].arguments

    def _call(self, name: str, arguments: Sequence[Node]) -> Node:
        body = (
            self._expanded[name] if name in self._defined and not self._is_part(name) else _line_shape(name)
        )
        nodes = len(walk([body]))
        self._copied += nodes
        self._size.require_operations(nodes, _DISTINCT_PER_CHARACTER, self._source.pointer)
        self._size.require_operations(self._copied, _WRITTEN_PER_CHARACTER, self._source.pointer)
        return substitute(body, {_argument(index): node for index, node in enumerate(arguments)})

    def _system(self, equations: Equations) -> System:
        states = tuple(node.name for node in self._states.values())
        initial = []
        for name in equations.rates:
            statement = equations.initial[name]
            initial.append(self._write_out(statement))
            if not initial[-1].names.isdisjoint((*states, equations.variable)):
                raise self._source.error(
                    statement.head,
                    f"The initial value of {quote(name)} depends on a state or on {quote(equations.time)}",
                    "Write it in numbers and parameters.",
                )
        rates = tuple(map(self._write_out, equations.rates.values()))
        if not isinstance(at := statement.at, str):
            return System(equations.variable, states, rates, tuple(initial), number(at))
        start = self._expanded[at] if self._is_part(at) else self._given.get(at, symbol(at))
        if not start.names.isdisjoint((*states, equations.variable)):
            raise self._source.error(
                statement.head,
                f"The initial value of {quote(name)} is not at one x",
                f"Write it at a number or a parameter, as in {name}(0) = ... or {name}(lag) = ...",
            )
        return System(equations.variable, states, rates, tuple(initial), start)

    def _require_parts(self, outputs: Sequence[str], parts: Mapping[str, Node]) -> None:
        for name in outputs:
            if name not in parts:
                advice = suggestion(name, parts) or " Define it, or rename that column of y."
                raise InvalidFormula(
                    f"The formula has no state or named part {quote(name)}.{advice}", self._source.pointer
                )

    def _result(self, used: set[str]) -> str:
        """The name of what is fitted: y, or else the only thing that can be meant."""
        ends = [name for name in self._defined if name not in used]
        candidates = ends or list(self._states)
        for name in (_RESULT, "y", "Y"):
            if name in self._states or name in (ends if name == "Y" else self._defined):
                return name
        if len(candidates) > 1 or (ends and self._states and not self._follows_states(ends[0])):
            raise self._source.error(
                self._statements[-1].body[-1],
                "The formula ends without saying what to fit",
                f"Add a statement such as y = {[*candidates, *self._states][-1]}.",
            )
        return candidates[0]

    def _follows_states(self, name: str) -> bool:
        return any(state.name in self._expanded[name].names for state in self._states.values())

    def _value(self, name: str) -> Node:
        """A function that is the result, as in f(t) = ..., is taken at the variables."""
        if name in self._states:
            return self._states[name]
        statement = self._defined[name]
        names: Sequence[str] = statement.arguments
        if not self._given.keys() >= set(names):
            names = self._variables
            if len(names) != 1 or len(statement.arguments) != 1:
                raise self._source.error(
                    statement.head,
                    f"The function {quote(statement.name)} is never called",
                    f"Add a statement such as y = {statement.name}(...).",
                )
        return self._call(name, [self._given[each] for each in names]) if names else self._expanded[name]

    def _parameters(self, roots: Sequence[Node]) -> tuple[str, ...]:
        names = frozenset[str]().union(*(root.names for root in roots))
        names -= {*self._variables, *(state.name for state in self._states.values())}
        starts = (symbol(each.at) for each in self._statements if isinstance(each.at, str))
        return tuple(node.name for node in walk([*self._trees.values(), *starts]) if node.name in names)


def describe_cycle(names: Sequence[str]) -> str:
    """`names` ends with its first, and each uses the next."""
    shown = [*names[:5], "...", names[-1]] if len(names) > 7 else names
    return f"Break the cycle {' → '.join(name[:40] for name in shown)}."


def _plain(operation: str, operands: list[Node]) -> Node:
    """A node in the operations that trees have. They keep "==" for the limits that `singularities` adds."""
    if operation == "negate":
        return -operands[0]
    if operation in (">", ">="):
        return apply(operation.replace(">", "<"), *reversed(operands))
    if operation == "if" and operands[0].operation == "==":
        (left, right), equal, unequal = operands[0].operands, operands[1], operands[2]
        return apply(
            "if", apply("<=", left, right), apply("if", apply("<=", right, left), equal, unequal), unequal
        )
    return apply(operation, *operands)
