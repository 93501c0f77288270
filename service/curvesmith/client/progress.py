"""A progress bar on standard error, where that is a terminal or a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec


def _is_watched() -> bool:
    in_notebook = "ipykernel" in sys.modules and find_spec("ipywidgets") is not None  # rich draws in a widget
    return in_notebook or sys.stderr.isatty()


@contextmanager
def progress_bar(label: str, total: int | None, *, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Gives a function that advances the bar. With no total, the bar only shows that work goes on."""
    if not (shown and _is_watched()):
        yield lambda steps: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=total)
        yield lambda steps: bar.advance(task, steps)
