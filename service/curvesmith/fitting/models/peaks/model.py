"""The `peaks` model: several peaks of one shape on a baseline."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, ClassVar, Literal

import numpy as np
from annotated_types import Ge, Interval

from curvesmith.fitting.arrays import UNBOUNDED, Bounds
from curvesmith.fitting.budget import CALL_WORK, Budget, require_at_most
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.curves.built_curve import BuiltCurve
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.declarations import option
from curvesmith.fitting.errors import InvalidRequest, Notice
from curvesmith.fitting.estimation.assessment import Estimate
from curvesmith.fitting.estimation.formulation import Formulation
from curvesmith.fitting.estimation.shared import fit_together
from curvesmith.fitting.formula.formula import Formula
from curvesmith.fitting.model import Solution
from curvesmith.fitting.models.library.entry import Entry
from curvesmith.fitting.models.library.model import EntryBased
from curvesmith.fitting.models.peaks.curve import MOST_KNOTS, MOST_PEAKS, StoredPeaks
from curvesmith.fitting.models.peaks.formulation import SumOfPeaks, as_sum_of_peaks, count_peaks
from curvesmith.fitting.models.peaks.profiles import quicker_profiler
from curvesmith.fitting.models.peaks.shapes import CENTER, SHAPES, BaselineName, ShapeName, baseline_terms
from curvesmith.fitting.problem.loss import without_spikes
from curvesmith.fitting.problem.parameters import Parameter

# The search of any formula takes a whole batch at once and tries harder, which pays on a small problem.
_FEW_PEAKS, _FEW_POINTS = 3, 3000
_POSING_WORK = 500 * CALL_WORK  # for each parameter's tapes
_USUAL_KNOTS = 8
_BROAD = 0.25  # of the range of x, as a width
_POINTS_FOR_SHAPE = 60  # enough to count pseudo-Voigt peaks on any baseline


@dataclass(frozen=True, kw_only=True)
class Peaks(EntryBased):
    """Peaks or dips of one shape on a baseline, numbered in order of x unless `parameters` names them."""

    type: Literal["peaks"] = "peaks"
    count: Annotated[int, Ge(1)] | Literal["auto"] = option(
        f'The number of peaks, up to {MOST_PEAKS}; "auto" takes those that stand out of the noise.', 1
    )
    shape: ShapeName = option("The shape of every peak.", "gaussian")
    baseline: BaselineName = option("What the peaks stand on.", "constant")
    knots: Annotated[int, Interval(ge=2, le=MOST_KNOTS)] | None = option(
        f"The number of evenly spaced knots of a spline baseline; {_USUAL_KNOTS} if left out.", None
    )
    same_width: bool | None = option("True ties the width and form of every peak to the first one's.", None)

    family: ClassVar[str] = "peak"

    @property
    def open_choice(self) -> str | None:
        return "count" if self.count == "auto" else None

    @cached_property
    def entry(self) -> Entry:
        return _entry(self._count, self.shape, self.baseline, self._knots)

    def stacks(self, sample: Sample) -> bool:
        """The bounds follow the range of x."""
        low, high = sample.x_range
        return len(low) == 1 or bool((low == low[0]).all() and (high == high[0]).all())

    def formula(self, sample: Sample, budget: Budget) -> Formula:
        return self._options(_span([sample])).formula()

    def names(self, sample: Sample, budget: Budget) -> tuple[str, ...]:
        return () if self.open_choice else tuple(self.entry.parameters)

    def has_one_unknown(self, sample: Sample, budget: Budget) -> bool:
        return not self.open_choice and self.baseline != "spline" and super().has_one_unknown(sample, budget)

    def problem(self, sample: Sample, budget: Budget, shared: Sequence[str] = ()) -> Formulation:
        return self._within([sample], budget, shared)

    def fit(self, sample: Sample, budget: Budget) -> Solution:
        if self.count == "auto":
            count = self._best_count(sample, budget)
            solution = replace(self, count=count).fit(sample, budget)
            doubts = (
                *self._shape_notices(count, sample, budget),
                *self._baseline_notices(solution, sample, budget),
            )
            return replace(solution, notices=(*solution.notices, *doubts))
        return super().fit(sample, budget)

    def fit_shared(self, samples: Sequence[Sample], shared: Sequence[str], budget: Budget) -> list[Solution]:
        problem = self._within(samples, budget, shared)
        estimates = fit_together(problem, samples, budget)
        return [
            self._solution(problem, *each, _span(samples)) for each in zip(samples, estimates, strict=True)
        ]

    def solution(self, problem: Formulation, sample: Sample, estimate: Estimate) -> Solution:
        return self._solution(problem, sample, estimate, _span([sample]))

    @property
    def _count(self) -> int:
        assert self.count != "auto"
        require_at_most(self.count, MOST_PEAKS, "peaks", "/model/count")
        return self.count

    @property
    def _knots(self) -> int:
        if self.knots and self.baseline != "spline":
            raise InvalidRequest(
                'knots is for the baseline "spline"; choose that or leave knots out.', "/model/knots"
            )
        return self.knots or _USUAL_KNOTS

    def _options(self, span: Bounds) -> StoredPeaks:
        knots, ends = (self._knots, span) if self.baseline == "spline" else (None, None)
        return StoredPeaks(
            count=self._count, shape=self.shape, baseline=self.baseline, knots=knots, span=ends
        )

    def _solution(self, problem: Formulation, sample: Sample, estimate: Estimate, span: Bounds) -> Solution:
        curve = BuiltCurve(problem.formula, estimate.coefficients, self._options(span))
        profiler = quicker_profiler(estimate.profiler, self.shape)
        return replace(super().solution(problem, sample, estimate), curve=curve, profiler=profiler)

    def _within(self, samples: Sequence[Sample], budget: Budget, shared: Sequence[str]) -> Formulation:
        """Centres stay in the data's range and widths below it, on each side that the user leaves open."""
        (low, high), shape = _span(samples), SHAPES[self.shape]
        is_small = self._count <= _FEW_PEAKS and max(sample.n for sample in samples) <= _FEW_POINTS
        is_spectrum = not is_small or self.baseline == "spline" or self.shape == "voigt"
        problem = self._general(samples, budget, shared, is_spectrum)
        names, bounds = list(shape.meanings), {}
        limits = {names[CENTER]: (low, high)} | dict.fromkeys(
            names[shape.width_columns], (UNBOUNDED[0], high - low)
        )
        for stem, (least, most) in limits.items() if low < high else ():
            for name in (f"{stem}{k}" for k in range(1, self._count + 1)):
                if name in problem.bounds:
                    (lower, upper), start = problem.bounds[name], problem.starts.get(name, most)
                    bounds[name] = (
                        least if lower == UNBOUNDED[0] and least < upper and least <= start else lower,
                        most if upper == UNBOUNDED[1] and lower < most and start <= most else upper,
                    )
        return problem.narrowed(bounds)

    def _general(
        self, samples: Sequence[Sample], budget: Budget, shared: Sequence[str], is_spectrum: bool
    ) -> Formulation:
        shape = SHAPES[self.shape]
        stems = list(shape.meanings)[CENTER + 1 :] if self.same_width else []
        ties = {
            f"{stem}{k}": Parameter(expression=f"{stem}1")
            for stem in stems
            for k in range(2, self._count + 1)
        }
        model = replace(self, parameters={**ties, **self.parameters}) if ties else self
        whole = samples[0] if len(samples) == 1 else replace(samples[0], x=np.array([_span(samples)]))
        if not is_spectrum:
            return EntryBased.problem(model, whole, budget, shared)
        # That charges for an analysis of the formula, which a sum of peaks is spared.
        uncharged = Budget(replace(budget.limits, seconds=math.inf))
        problem = as_sum_of_peaks(EntryBased.problem(model, whole, uncharged, shared), shape, self._count)
        if "predictor" not in vars(problem):
            budget.spend(_POSING_WORK * len(problem.names), "the number of peaks")
        return problem

    def _shape_notices(self, count: int, sample: Sample, budget: Budget) -> Iterator[Notice]:
        """Peaks of the wrong shape add up to lines of the right one, and leave no trace in the residuals."""
        if self.shape not in ("gaussian", "lorentzian") or count == 1 or sample.n < _POINTS_FOR_SHAPE:
            return
        fewer = replace(self, shape="pseudo_voigt")._best_count(sample, budget)
        if fewer <= max(count - 2, 2 * count / 3):  # a single doubtful peak may come or go with the shape
            yield Notice(
                "poor_fit",
                f'The data needs {count} {self.shape} peaks but only {fewer} of the shape "pseudo_voigt", so '
                "some of these peaks only make up for their shape. Choose that shape.",
            )

    def _baseline_notices(self, solution: Solution, sample: Sample, budget: Budget) -> Iterator[Notice]:
        """Broad peaks add up to a sloping or curved background, and leave no trace either."""
        assert isinstance(solution.model, Peaks)
        count, shape, (low, high) = solution.model._count, SHAPES[self.shape], _span([sample])
        widths = shape.fwhm(solution.estimates[0, : count * shape.size].reshape(count, -1))
        is_plain = self.baseline not in ("cubic", "spline") and sample.n >= _POINTS_FOR_SHAPE
        if count == 1 or not is_plain or widths.max() < _BROAD * (high - low):
            return
        if (fewer := replace(self, baseline="cubic")._best_count(sample, budget)) < count:
            yield Notice(
                "poor_fit",
                f'The data needs {count} peaks but only {fewer} on the baseline "cubic", so the broadest may '
                'only stand in for a background. Choose that baseline, or "spline".',
            )

    def _best_count(self, sample: Sample, budget: Budget) -> int:
        """At least the highest that `parameters` names. Half the points are left to show the noise."""
        shape = SHAPES[self.shape]
        named = (
            re.fullmatch(f"(?:{'|'.join(shape.meanings)})([1-9][0-9]{{0,5}})", name)
            for name in self.parameters
        )
        levels = baseline_terms(self.baseline, self._knots, (0.0, 1.0))[1]
        sample.require_points(2 * shape.size + len(levels), "Counting peaks")
        of_baseline = {
            name: given for name, given in self.parameters.items() if name in levels and not given.expression
        }
        problem = replace(self, count=1, parameters=of_baseline)._general(
            [sample], budget, (), is_spectrum=True
        )
        assert isinstance(problem, SumOfPeaks)
        most = min(MOST_PEAKS, (sample.n - len(levels)) // (2 * shape.size))
        pilot = sample if sample.loss == "squares" else without_spikes(sample)[1]
        return max([count_peaks(problem, pilot, most, budget), *(int(match[1]) for match in named if match)])


def _span(samples: Sequence[Sample]) -> Bounds:
    lows, highs = zip(*(sample.x_range for sample in samples), strict=True)
    return min(float(each.min()) for each in lows), max(float(each.max()) for each in highs)


@lru_cache(maxsize=64)
def _entry(count: int, shape_name: ShapeName, baseline: BaselineName, knots: int) -> Entry:
    shape, numbers = SHAPES[shape_name], range(1, count + 1)
    terms, levels = baseline_terms(baseline, knots, (0.0, 1.0))
    return Entry(
        str(Peaks.__doc__),
        " + ".join([*(shape.text.format(k=k) for k in numbers), *terms]),
        {f"{name}{k}": text.format(k=k) for k in numbers for name, text in shape.meanings.items()} | levels,
        {f"{name}{k}": pair for k in numbers for name, pair in shape.bounds.items() if pair != UNBOUNDED},
        {
            f"{name}{k}": (formula.format(k=k), meaning.format(k=k))
            for k in numbers
            for name, (formula, meaning) in shape.derived.items()
        },
    )
