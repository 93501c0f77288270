"""Runs a call without a server, as the command line does."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from curvesmith.execution.capacity import allowed_cores
from curvesmith.fitting.budget import Budget, Limits
from curvesmith.operations.calls import Call, Reply
from curvesmith.operations.routes import perform_here, perform_spread


def run_locally(
    call: Call, limits: Limits | None = None, progress: Callable[[int, int], None] | None = None
) -> Reply:
    """The reply that a server would give. `progress(done, total)` follows the parts of a large batch."""
    budget = Budget(limits or Limits())
    threads = ThreadPoolExecutor(allowed_cores())  # NumPy releases the interpreter lock on stacked arrays

    def spread(parts: Sequence[Call]) -> Iterator[Reply]:
        for done, reply in enumerate(threads.map(lambda part: perform_here(part, replace(budget)), parts), 1):
            if progress:
                progress(done, len(parts))
            yield reply

    try:
        return perform_spread(call, budget, spread)
    finally:
        threads.shutdown(cancel_futures=True)
