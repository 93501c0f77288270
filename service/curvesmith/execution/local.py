"""Runs a call without a server, as the command line does."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from curvesmith.execution.capacity import allowed_cores
from curvesmith.fitting.budget import Budget, Limits
from curvesmith.operations.calls import Call, Reply
from curvesmith.operations.routes import perform, perform_here


def run_locally(
    call: Call, limits: Limits | None = None, progress: Callable[[int, int], None] | None = None
) -> Reply:
    """The reply that a server would give. `progress(done, total)` follows the parts of a large batch."""
    budget = Budget(limits or Limits())
    outcome = perform(call, budget)
    if isinstance(outcome, Reply):
        return outcome

    bodies = []
    threads = ThreadPoolExecutor(allowed_cores())  # NumPy releases the interpreter lock on stacked arrays
    try:
        for reply in threads.map(lambda part: perform_here(part, replace(budget)), outcome.parts):
            if reply.status != 200:
                return reply
            bodies.append(reply.body)
            if progress:
                progress(len(bodies), len(outcome.parts))
    finally:
        threads.shutdown(cancel_futures=True)
    return perform_here(replace(outcome.join, parts=tuple(bodies)), budget)
