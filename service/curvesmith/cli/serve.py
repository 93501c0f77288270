"""`curvesmith serve`."""

import gc
import os
from typing import Annotated, Any, NoReturn

import typer

# Processes use the cores. Threads inside BLAS would compete with them, and would not survive a fork.
ONE_THREAD = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on (127.0.0.1).")] = None,
    port: Annotated[int | None, typer.Option(help="The port to listen on (8000).")] = None,
) -> None:
    """Run the HTTP service. CURVESMITH_* environment variables hold its other settings."""
    if not hasattr(os, "fork"):
        _stop("The service needs Linux or macOS. On Windows, run it in WSL or from the container image.")
    os.environ.update(dict.fromkeys(ONE_THREAD, "1"))
    gc.disable()  # imports make many objects and no garbage; the supervisor turns it on again

    from pydantic import ValidationError

    from curvesmith.api.instance import CannotStart, run_instance
    from curvesmith.settings import Settings

    options: dict[str, Any] = {"host": host, "port": port}
    try:
        settings = Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        _stop(
            "\n".join(
                f"CURVESMITH_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors()
            )
        )
    try:
        run_instance(settings)
    except CannotStart as error:
        _stop(str(error))


def _stop(message: str) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(1)
