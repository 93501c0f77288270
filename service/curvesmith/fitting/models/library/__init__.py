"""Named models. To add one, write its entry in the file of its family."""

from curvesmith.fitting.models.library import (
    binding,
    decay,
    enzymes,
    growth,
    kinetics,
    laws,
    lineshapes,
    waves,
)

ENTRIES_BY_FAMILY = {
    "decay": decay.ENTRIES,
    "growth": growth.ENTRIES,
    "dose-response": binding.ENTRIES,
    "inhibition": enzymes.ENTRIES,
    "kinetics": kinetics.ENTRIES,
    "peak": lineshapes.ENTRIES,
    "wave": waves.ENTRIES,
    "law": laws.ENTRIES,
}
ENTRIES = {name: entry for entries in ENTRIES_BY_FAMILY.values() for name, entry in entries.items()}
