"""Writes docs/library.md from the library's entries. Run it as `python -m scripts.library_page`."""

from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

from curvesmith.fitting.catalogue import MODELS
from curvesmith.fitting.models.library import ENTRIES_BY_FAMILY
from curvesmith.fitting.models.library.aliases import ALIASES
from curvesmith.fitting.models.library.model import EntryBased

PAGE = Path(__file__).parent.parent / "docs" / "library.md"
INTRODUCTION = """\
<!-- Written by `python -m scripts.library_page` from the library's entries. Edit those. -->

# Named models

Send a model's name as `model`. None needs start values, and each works in any units. Capitals, hyphens
and spaces make no difference, and usual names such as `4PL`, `IC50` or `Emax` work too.

```bash
curl http://127.0.0.1:8000/v1/fit -d '{
  "x": [0, 0.1, 0.3, 1, 3, 10, 30, 100], "y": [98, 97, 93, 76, 45, 16, 7, 4],
  "model": {"type": "logistic4", "parameters": {"top": {"fixed": 100}}}
}'
```

```text
{… {"name": "ec50", "value": 2.3995…, "stderr": 0.0882…}, …}
```

- Derived quantities come back under `derived`, with standard errors and intervals.
- The dose-response curves report any ECx or ICx: `{"type": "logistic4", "ec": [20, 80]}`. The effect is
  counted from zero dose, whether the curve rises or falls.
- The inhibition models take two columns: `"x": {"substrate": [...], "inhibitor": [...]}`. A name may go
  on, as in `Substrate_mM`. With such columns, the model finder ranks the four mechanisms.
- `parameters` sets a `start`, `min`, `max` or `fixed` value for any parameter. Your `min` or `max` replaces
  the bound that is listed here.
- Where several sets of parameters give one curve, you get the plain one: positive amplitudes and frequencies
  for waves, like terms in order, `top` above `bottom`. Your bounds and fixed values come first.
- A parameter that is a value "at x = 0" means little when the data lies far from 0, as calendar years do.
  Set `x_origin` to count x from somewhere nearer. If an amplitude would overflow, the origin moves to the
  least x by itself, and `data.x_origin` says so.
"""


def section(model: EntryBased) -> Iterator[str]:
    entry, aliases = model.entry, ", ".join(f"`{alias}`" for alias in ALIASES.get(model.type, ()))
    summary = f"{entry.summary} Also called {aliases}." if aliases else entry.summary
    yield f"\n### {model.type}\n\n{summary}\n\n```text\ny = {entry.formula}\n```\n"
    yield "| Name | Meaning | |\n| --- | --- | --- |"
    for option in fields(model):
        if option.name not in ("type", "parameters"):
            meaning = option.metadata["description"]
            default = "" if option.default is None else f"; default `{option.default}`"
            yield f"| `{option.name}` | {meaning} | option{default} |"
    for name, meaning in entry.variables.items():
        yield f"| `{name}` | {meaning} | column of `x`; also `{name[0].upper()}` |"
    for name, meaning in entry.parameters.items():
        low, high = entry.bounds.get(name, (None, None))
        bounds = "" if low is None else f"≥ {low:g}" if high == float("inf") else f"{low:g} to {high:g}"
        yield f"| `{name}` | {meaning} | {bounds} |"
    for name, (formula, meaning) in entry.derived.items():
        yield f"| `{name}` | {meaning} | derived: `{formula}` |"


def page() -> str:
    families = {family: [] for family in ENTRIES_BY_FAMILY}
    for name, model in MODELS.items():
        if issubclass(model, EntryBased):
            families[model.describe(name).family].append(model(type=name))
    lines = [INTRODUCTION, "| Family | Models |\n| --- | --- |"]
    for family, models in families.items():
        links = ", ".join(f"[{model.type}](#{model.type})" for model in models)
        lines.append(f"| {family.capitalize()} | {links} |")
    for family, models in families.items():
        lines.append(f"\n## {family.capitalize()}")
        lines.extend(line for model in models for line in section(model))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
