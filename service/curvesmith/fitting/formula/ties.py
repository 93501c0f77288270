"""Parameters that are expressions in the others."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from curvesmith.fitting.budget import Limits
from curvesmith.fitting.errors import InvalidFormula, InvalidRequest, pointer_to, quote, suggestion
from curvesmith.fitting.formula.definitions import Size, describe_cycle
from curvesmith.fitting.formula.formula import Formula, parse
from curvesmith.fitting.formula.tokens import Source
from curvesmith.fitting.formula.tree import Node, substitute, symbol


def tie(formula: Formula, expressions: Mapping[str, str], limits: Limits) -> tuple[Formula, dict[str, Node]]:
    """The formula, with no text, in the parameters that are not tied; and each tied one in those."""
    known, pointer = set(formula.parameters), "/model/parameters"
    constants = {name: node for name, node in formula.parts.items() if node.names <= known}
    ties = read_ties(expressions, formula.parameters, limits, pointer, constants)
    replacements = {symbol(name): node for name, node in ties.items()}
    tied = formula.rewrite(lambda node: substitute(node, replacements))
    Size(limits.formula_length, limits.formula_depth).require(tied.roots, pointer, nested=False)
    return replace(tied, parameters=tuple(name for name in formula.parameters if name not in ties)), ties


def read_ties(
    expressions: Mapping[str, str],
    parameters: Collection[str],
    limits: Limits,
    pointer: str = "/model/parameters",
    parts: Mapping[str, Node] | None = None,
) -> dict[str, Node]:
    """Each tied parameter in terms of those that are not, for any model. A tie may use the named `parts`."""
    pointers = {name: pointer + pointer_to(name, "expression") for name in expressions}
    trees = {}
    for name, text in expressions.items():
        if name not in parameters:
            advice = suggestion(name, parameters) or " Tie one that it has."
            raise InvalidRequest(
                f"The model has no parameter {quote(name)}.{advice}", pointer + pointer_to(name)
            )
        trees[name] = _read(Source(text, pointers[name]), parameters, parts or {}, limits)
    uses = {name: sorted(tree.names & trees.keys()) for name, tree in trees.items()}
    try:
        order = list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise InvalidFormula(
            f"{quote(cycle[0])} is tied to itself. {describe_cycle(cycle)}", pointers[cycle[0]]
        ) from None
    size = Size(limits.formula_length, limits.formula_depth)
    for name in order:
        trees[name] = substitute(trees[name], {symbol(other): trees[other] for other in uses[name]})
        size.require([trees[name]], pointers[name])
    return trees


def _read(source: Source, parameters: Collection[str], parts: Mapping[str, Node], limits: Limits) -> Node:
    expression = parse(source.text, (), limits, source.pointer)
    for name in expression.parameters:
        if name not in parameters and name not in parts:
            token = next(token for tokens in source.statements() for token in tokens if token.text == name)
            advice = suggestion(name, parameters).strip() or "A tie is written in the other parameters."
            raise source.error(token, f"There is no parameter {quote(name)}", advice)
    return substitute(expression.root, {symbol(name): node for name, node in parts.items()})
