"""The model that fits any entry of the library."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.formula.formula import Formula, parse
from curvesmith.fitting.model import Description
from curvesmith.fitting.nonlinear.formula_model import FormulaBased
from curvesmith.fitting.nonlinear.library import ENTRIES, FAMILIES
from curvesmith.fitting.nonlinear.library.entry import Entry
from curvesmith.fitting.nonlinear.parameters import Bounds
from curvesmith.fitting.nonlinear.problem import Problem
from curvesmith.fitting.sample import Sample

if TYPE_CHECKING:
    EntryName = str
else:
    EntryName = Literal[tuple(ENTRIES)]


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

    def plain_form(self, problem: Problem, coefficients: Floats, budget: Budget) -> Floats:
        def evaluate(text: str) -> Floats:
            known = dict(zip(problem.names, coefficients.T, strict=True))
            return parse(text, (), budget.limits, "/model").evaluate(known)

        for twin in self.entry.twins:
            wanted = evaluate(twin.when_negative) < 0
            if np.count_nonzero(wanted):
                other = np.stack([evaluate(twin.instead.get(name, name)) for name in problem.names], axis=1)
                values = other[:, problem.free]
                wanted &= (other == coefficients)[:, ~problem.free].all(axis=1) & np.isfinite(values).all(
                    axis=1
                )
                wanted &= ((values >= problem.whole.lower) & (values <= problem.whole.upper)).all(axis=1)
                coefficients = np.where(wanted[:, None], other, coefficients)
        return coefficients


@dataclass(frozen=True, kw_only=True)
class LibraryModel(EntryBased):
    """A named model. GET /v1/models gives its equation and the meaning of its parameters."""

    type: EntryName

    family: ClassVar[str] = "library"

    @property
    def entry(self) -> Entry:
        return ENTRIES[self.type]

    @classmethod
    def describe(cls, name: str) -> Description:
        return ENTRIES[name].describe(next(family for family in FAMILIES if name in FAMILIES[family]))
