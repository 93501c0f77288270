"""Models whose number of terms is an option."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from annotated_types import Interval

from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.declarations import option
from curvesmith.fitting.models.library.entry import Entry
from curvesmith.fitting.models.library.model import EntryBased
from curvesmith.fitting.models.library.waves import MEAN_LEVEL, PERIOD


@dataclass(frozen=True, kw_only=True)
class Fourier(EntryBased):
    """A periodic curve of any shape, as a sum of harmonics of one fitted frequency."""

    type: Literal["fourier"] = "fourier"
    harmonics: Annotated[int, Interval(ge=1, le=25)] = option("How many, counting the fundamental.", 3)

    family: ClassVar[str] = "wave"

    @cached_property
    def entry(self) -> Entry:
        terms, parameters, derived = ["offset"], {"offset": MEAN_LEVEL}, dict(PERIOD)
        for k in range(1, self.harmonics + 1):
            angle = f"{2 * k}*pi*frequency*x"
            terms.append(f"a{k}*cos({angle}) + b{k}*sin({angle})")
            parameters[f"a{k}"] = f"The cosine part of harmonic {k}."
            parameters["frequency"] = "Cycles of the fundamental per unit of x."
            parameters[f"b{k}"] = f"The sine part of harmonic {k}."
            derived[f"amplitude{k}"] = (f"sqrt(a{k}^2 + b{k}^2)", f"The amplitude of harmonic {k}.")
        return Entry(
            "A periodic curve of any shape. Fix `frequency` if it is known: with twice the harmonics that "
            "the data has, half the frequency fits as well.",
            " + ".join(terms),
            parameters,
            derived=derived,
        )


@dataclass(frozen=True, kw_only=True)
class Rational(EntryBased):
    """One polynomial over another."""

    type: Literal["rational"] = "rational"
    numerator: Annotated[int, Interval(ge=0, le=10)] = option("The degree of the numerator.", 2)
    denominator: Annotated[int, Interval(ge=1, le=10)] = option("The degree of the denominator.", 2)

    family: ClassVar[str] = "law"

    @cached_property
    def entry(self) -> Entry:
        above = {f"p{k}": "x" if k == 1 else f"x^{k}" for k in range(1, self.numerator + 1)}
        below = {f"q{k}": "x" if k == 1 else f"x^{k}" for k in range(1, self.denominator + 1)}
        top, bottom = (
            "".join(f" + {name}*{power}" for name, power in side.items()) for side in (above, below)
        )
        return Entry(
            "One polynomial over another. Too high a degree can put a pole between two points.",
            f"(p0{top})/(1{bottom})",
            {"p0": "y at x = 0."}
            | {name: f"The numerator's coefficient of {power}." for name, power in above.items()}
            | {name: f"The denominator's coefficient of {power}." for name, power in below.items()},
        )
