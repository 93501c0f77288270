"""`curvesmith predict` and `solve`, which use a saved curve."""

from typing import Annotated, Any, Literal

import typer

from curvesmith.cli.options import CsvOption, Service, json_object, number_or_text

CurveFile = Annotated[
    typer.FileBinaryRead,
    typer.Argument(metavar="CURVE", help="Written by `fit --save` or `fit --json`; - is standard input."),
]
OtherFields = Annotated[
    str, typer.Option("--options", metavar="JSON", help="Any other fields of the request.")
]


def predict(
    curve: CurveFile,
    x: Annotated[
        list[str] | None,
        typer.Option("--x", "-x", metavar="VALUES", help="Numbers or dates, with commas between."),
    ] = None,
    grid: Annotated[
        int | None, typer.Option(metavar="N", help="So many even steps over the data's range.")
    ] = None,
    ahead: Annotated[int | None, typer.Option(metavar="N", help="So many steps past the last x.")] = None,
    bands: Annotated[bool, typer.Option("--bands", help="Add the confidence and prediction bands.")] = False,
    extrapolate: Annotated[
        Literal["extend", "hold", "null", "error"] | None, typer.Option(help="What to do outside the data.")
    ] = None,
    options: OtherFields = "{}",
    as_csv: CsvOption = False,
    *,
    service: Service,
) -> None:
    """Evaluate a saved curve."""
    from curvesmith.cli import session

    named = {
        "x": _values(x) or None,
        "grid": grid,
        "ahead": ahead,
        "bands": bands or None,
        "extrapolate": extrapolate,
    }
    request = json_object(options, "--options") | {
        name: value for name, value in named.items() if value is not None
    }
    if not request.keys() & {"x", "grid", "ahead"}:
        raise typer.BadParameter("say where, with --x, --grid or --ahead")
    with session.connect(service) as client:
        result = client.load_curve(curve.read()).predict(**request)
        if as_csv:
            session.print_csv(result.columns(), list(map(str, result.warnings)))
        else:
            session.show(result, service)


def solve(
    curve: CurveFile,
    y: Annotated[
        list[str],
        typer.Option("--y", "-y", metavar="VALUES", help="The levels to find, with commas between."),
    ],
    options: OtherFields = "{}",
    *,
    service: Service,
) -> None:
    """Find where a saved curve crosses a level."""
    from curvesmith.cli import session

    request = json_object(options, "--options")
    with session.connect(service) as client:
        session.show(client.load_curve(curve.read()).solve(_values(y), **request), service)


def _values(texts: list[str] | None) -> list[Any]:
    return [number_or_text(word.strip()) for text in texts or () for word in text.split(",") if word.strip()]
