"""Carries a call through to its reply, wherever its parts are sent."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from curvesmith.fitting.budget import Budget
from curvesmith.operations.calls import Call, Reply, Split
from curvesmith.operations.routes import perform


def perform_spread(call: Call, budget: Budget, spread: Callable[[Sequence[Call]], Iterable[Reply]]) -> Reply:
    """`spread` gives the parts' replies in order, and may stop after one that failed."""
    outcome = perform(call, budget)
    while isinstance(outcome, Split):
        bodies = []
        for reply in spread(outcome.parts):
            if reply.status != 200:
                return reply
            bodies.append(reply.body)
        outcome = perform(replace(outcome.join, parts=tuple(bodies)), budget)
    return outcome
