"""The `curvesmith` command. Each command imports what it needs when it runs, so `--help` is instant."""

from typing import Annotated

import typer

from curvesmith import __version__
from curvesmith.cli.serve import serve

app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
app.command()(serve)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"curvesmith {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Fit curves to data, with no start values."""


def main() -> None:
    app(prog_name="curvesmith")
