"""What a model is, and what fitting one returns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from inspect import cleandoc
from typing import Any, ClassVar, Literal, TypeAlias

from curvesmith.fitting.arrays import Bounds, Flags, Floats, Ints
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.covariance import Covariance, Gradient
from curvesmith.fitting.curve import Curve
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.declarations import Declared
from curvesmith.fitting.errors import FitError, Notice
from curvesmith.fitting.formula.tree import Node
from curvesmith.fitting.problem.loss import Robustness

Feature: TypeAlias = Literal[
    "sigma", "weights", "x_sigma", "fit_scale", "loss", "intervals", "derived", "columns", "shared",
    "bands", "derivative", "extend", "covariance", "diagnostics", "distribution", "y_covariance",
    "correlation", "outliers", "outputs",
]  # fmt: skip
LEAST_SQUARES: frozenset[Feature] = frozenset(
    {
        "sigma",
        "weights",
        "loss",
        "intervals",
        "derived",
        "bands",
        "derivative",
        "extend",
        "covariance",
        "diagnostics",
        "distribution",
        "y_covariance",
        "correlation",
        "outliers",
    }
)


@dataclass(frozen=True)
class Description:
    """A model's entry in the catalogue."""

    family: str
    summary: str
    equation: str | None
    parameters: Mapping[str, str]  # name: meaning
    derived: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # name: (expression, meaning)


@dataclass(frozen=True)
class ProfileRequest:
    """Arrays are (series, quantities)."""

    quantities: tuple[Node, ...]  # in the names of the reported coefficients
    values: Floats
    widths: Floats  # half those of the asymptotic intervals; NaN where the data does not determine one
    rises: Floats  # (series,): of the cost, at an interval's end
    wanted: Flags
    only_if_bent: bool  # whether an asymptotic interval that is nearly right may stand


class Profiler(ABC):
    """A fitted problem that can be solved again with any quantity held."""

    @abstractmethod
    def ends(self, request: ProfileRequest, budget: Budget) -> Floats:
        """(series, quantities, 2): infinite where open, and NaN where the asymptotic interval stands."""


@dataclass(frozen=True)
class Alternatives:
    """Other optima that the data does not reject, each series' best first."""

    series: Ints  # (rows,)
    coefficients: Floats  # (rows, names)
    ss_residual: Floats
    notices: tuple[Notice, ...]


@dataclass(frozen=True)
class Serial:
    """How a fit allows for serially correlated noise. Each array is (series,)."""

    correlation: Floats  # between rows one median spacing apart
    inverse_dof: Floats  # what the doubt about it adds to 1/dof
    unit_variance: Floats  # of a reading, as a multiple of what the residuals show
    inflation: Floats  # of a typical coefficient's variance, where the fit itself ignores the correlation
    may_be_walk: Flags
    still_drifts: Flags  # whether slow drift is left that the errors do not allow for
    independent: Covariance | None = None  # where the fit ignores it: the covariance before it was widened

    def take(self, which: Ints) -> "Serial":
        arrays = self.correlation, self.inverse_dof, self.unit_variance, self.inflation
        correlation, inverse_dof, unit_variance, inflation = (each[which] for each in arrays)
        return Serial(
            correlation,
            inverse_dof,
            unit_variance,
            inflation,
            self.may_be_walk[which],
            self.still_drifts[which],
        )


class Model(Declared, ABC):
    """A frozen dataclass of options with a literal `type`. It owns its defaults and knows how to fit."""

    type: str
    supports: ClassVar[frozenset[Feature]]  # one check refuses the rest
    searches: ClassVar[bool] = False  # whether fitting is a search among many local optima
    origin_may_move: ClassVar[bool] = False  # to the least x, when a coefficient would leave float64
    family: ClassVar[str]
    equation: ClassVar[str | None] = None
    meanings: ClassVar[Mapping[str, str]] = {}

    @classmethod
    def describe(cls, name: str) -> Description:
        """The catalogue's entry for the type `name`, which this class serves."""
        return Description(
            cls.family, cleandoc(cls.__doc__ or "").replace("\n", " "), cls.equation, cls.meanings
        )

    @abstractmethod
    def fit(self, sample: Sample, budget: Budget) -> "Solution":
        """Fit every series. Raise what dooms them all; list in `failures` what dooms only some."""

    def stacks(self, sample: Sample) -> bool:
        """Whether `fit` can take these series together. If not, it is given one at a time."""
        return sample.shares_design

    def names(self, sample: Sample, budget: Budget) -> tuple[str, ...]:
        """The coefficients' names, where the variables alone decide them."""
        return ()

    def has_one_unknown(self, sample: Sample, budget: Budget) -> bool:
        """Whether points at a single x can fix the curve, as in a one-point calibration."""
        return False

    @property
    def chooses_flexibility(self) -> bool:
        """Whether the data decides how closely the curve may follow it."""
        return False

    @property
    def open_choice(self) -> str | None:
        """The option whose "auto" decides the coefficients' names. A batch needs it settled."""
        return None

    def fits_loss(self, sample: Sample) -> bool:
        """Whether `fit` minimises a robust loss or a deviance. If not, it is called with ever new weights."""
        return False

    def profiler(
        self, sample: Sample, solution: "Solution", only_if_bent: bool, budget: Budget
    ) -> Profiler | None:
        """For a solution that came without one, if its asymptotic intervals are not the profile's."""
        return None

    def refit(self, sample: Sample, previous: "Solution", budget: Budget) -> "Solution":
        """Fit the same points under slightly different weights, keeping every choice already made."""
        return previous.model.fit(sample, budget)

    def covariance_at(self, sample: Sample, solution: "Solution", budget: Budget) -> Covariance | None:
        """The covariance under the sample's weights, at a solution that was found under others."""
        return solution.model.fit(sample, budget).covariance

    def profile(self, sample: Sample, solution: "Solution", rise: Floats, budget: Budget) -> Floats | None:
        """For a model with no `Profiler`.

        Where each coefficient's profile sum of squares has risen by `rise` (series,): (series, names, 2).

        NaN marks an open end. None says that the asymptotic interval is exact, as for a linear model.
        """
        return None

    def fit_shared(
        self, samples: Sequence[Sample], shared: Sequence[str], budget: Budget
    ) -> list["Solution"]:
        """One problem over all samples. Ranks add up to the whole problem's; covariances are marginal."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Solution:
    """An engine's answer for a stack. A failed series holds any finite numbers; they are never shown."""

    model: Model  # with every default and "auto" filled in: fitting it again gives the same answer
    curve: Curve
    fitted: Floats  # (series, n), on the scale of Sample.y
    rank: Floats  # (1 or series,): degrees of freedom used; effective ones for penalties and smoothers
    at_limit: Floats | None = None  # how many parameters have run off to a limiting curve, if any have
    names: tuple[str, ...] = ()
    covariance: Covariance | None = None
    fixed: frozenset[str] = frozenset()
    bounds: Mapping[str, Bounds] = field(default_factory=dict)  # of the coefficients that have any
    slope: str | None = None  # for a straight line, the coefficient that gives r its sign
    through_origin: bool = False  # sums of squares are then taken about zero
    # The reported coefficients, (series, names), with their gradient, where they are not the curve's own.
    reported: tuple[Floats, Gradient] | None = None
    # Residuals whose squares sum to what was minimised, where √weights·(y − fitted) would not do.
    weighted_residuals: Floats | None = None
    effective_weights: Floats | None = None  # where the noise model has made them other than the sample's
    effective_whitening: Floats | None = None  # likewise
    robustness: Robustness | None = None
    serial: Serial | None = None
    profiler: Profiler | None = None
    alternatives: Alternatives | None = None
    shared_columns: int = 0  # the last ones of the covariance's factor, which all series have in common
    derived: Mapping[str, str] = field(default_factory=dict)  # name: formula in the coefficients' names
    extras: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # response sections, per series
    notices: tuple[Notice, ...] = ()
    failures: Mapping[int, FitError] = field(default_factory=dict)

    @property
    def estimates(self) -> Floats:
        return self.reported[0] if self.reported else self.curve.coefficients[:, : len(self.names)]
