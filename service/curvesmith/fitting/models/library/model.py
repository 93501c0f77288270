"""The model that fits any entry of the library."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, ClassVar, Literal

from curvesmith.fitting.arrays import Bounds
from curvesmith.fitting.budget import Budget, Limits
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.estimation.formulation import Twin
from curvesmith.fitting.formula.formula import Formula, parse
from curvesmith.fitting.model import Description
from curvesmith.fitting.models.formula import FormulaBased
from curvesmith.fitting.models.library import ENTRIES, ENTRIES_BY_FAMILY
from curvesmith.fitting.models.library.entry import Entry

if TYPE_CHECKING:
    EntryName = str
else:
    EntryName = Literal[
        tuple(name for name, each in ENTRIES.items() if not (each.effective_dose or each.variables))
    ]


@dataclass(frozen=True, kw_only=True)
class EntryBased(FormulaBased):
    """Subclasses look their entry up, or build it from their options."""

    origin_may_move = True

    @property
    @abstractmethod
    def entry(self) -> Entry: ...

    @classmethod
    def describe(cls, name: str) -> Description:
        return cls(type=name).entry.describe(cls.family)  # type: ignore[call-arg]

    def formula(self, sample: Sample, budget: Budget) -> Formula:
        return parse(self.entry.formula, ("x",), budget.limits, "/model")

    def own_bounds(self) -> Mapping[str, Bounds]:
        return self.entry.bounds

    def derived_formulas(self) -> Mapping[str, str]:
        return {name: formula for name, (formula, _) in self.entry.derived.items()}

    def twins(self, formula: Formula) -> tuple[Twin, ...]:
        return tuple(
            _read_twin(
                twin.when_negative,
                tuple(twin.instead.get(name, name) for name in formula.parameters),
                twin.defining,
            )
            for twin in self.entry.twins
        )


@cache
def _read_twin(when_negative: str, instead: tuple[str, ...], defining: bool) -> Twin:
    first, *others = (parse(text, (), Limits(), "/model").root for text in (when_negative, *instead))
    return Twin(first, tuple(others), defining)


@dataclass(frozen=True, kw_only=True)
class Named(EntryBased):
    """A model whose type is the name of its entry."""

    family: ClassVar[str] = "library"

    @property
    def entry(self) -> Entry:
        return ENTRIES[self.type]

    @classmethod
    def describe(cls, name: str) -> Description:
        return ENTRIES[name].describe(
            next(family for family in ENTRIES_BY_FAMILY if name in ENTRIES_BY_FAMILY[family])
        )


@dataclass(frozen=True, kw_only=True)
class LibraryModel(Named):
    """A named model. GET /v1/models gives its equation and the meaning of its parameters."""

    type: EntryName
