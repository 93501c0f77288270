"""`curvesmith models`."""

from difflib import get_close_matches
from typing import Annotated, Any

import typer

from curvesmith.cli.options import Service


def models(
    name: Annotated[str | None, typer.Argument(help="Describe this model in full.")] = None,
    *,
    service: Service,
) -> None:
    """List the models, or describe one."""
    from curvesmith.cli import session
    from curvesmith.client.display import Listing

    with session.connect(service) as client:
        catalogue = {entry["type"]: entry for entry in client.models()}
        if name and name not in catalogue:
            near = get_close_matches(name.lower(), catalogue, n=1)
            advice = f"did you mean {near[0]}?" if near else "`curvesmith models` lists them"
            raise typer.BadParameter(f"there is no such model; {advice}", param_hint="NAME")
        if service.as_json:
            session.print_json(catalogue[name] if name else {"models": list(catalogue.values())})
        elif name:
            session.print_text(_description(catalogue[name]))
        else:
            rows = [[kind, entry["summary"]] for kind, entry in catalogue.items()]
            session.print_text(Listing(["model", "what it is"], rows, text_columns=(0, 1)).as_text())


def _description(entry: dict[str, Any]) -> str:
    from curvesmith.client.display import Listing, printable

    def usage(option: dict[str, Any]) -> str:
        note = "required" if option["required"] else option["default"] and f"default: {option['default']}"
        return f"{option['description']} ({note})" if note else str(option["description"])

    tables = {
        "parameter": [[each["name"], each["meaning"]] for each in entry["parameters"]],
        "derived": [[each["name"], f"{each['meaning']} ({each['expression']})"] for each in entry["derived"]],
        "option": [[each["name"], usage(each)] for each in entry["options"]],
    }
    head = "\n".join(
        map(printable, filter(None, [f"{entry['type']}: {entry['summary']}", entry["equation"]]))
    )
    listings = [
        Listing([title, ""], rows, text_columns=(0, 1)).as_text() for title, rows in tables.items() if rows
    ]
    return "\n\n".join([head, *listings])
