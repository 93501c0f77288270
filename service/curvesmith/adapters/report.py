"""The sections of a fit response, for a stack of series."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from curvesmith.adapters import predictions
from curvesmith.adapters.intent import AnyRequest, prediction_of
from curvesmith.adapters.outputs import for_output, merged_notices, merged_rows
from curvesmith.adapters.sections import Each, Section, each_series, indices_where, intervals_section, only
from curvesmith.adapters.significance import tests_by_series
from curvesmith.fitting.arrays import any_along
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.curves.fitted import Scatter
from curvesmith.fitting.curves.outputs import curves_by_output
from curvesmith.fitting.curves.prediction import Prediction, predict
from curvesmith.fitting.curves.spacing import Spacing, spacing_of
from curvesmith.fitting.errors import Notice
from curvesmith.fitting.formula.terms import centred
from curvesmith.fitting.formula.writing import as_names, joined_equations
from curvesmith.fitting.inference.checks import check
from curvesmith.fitting.inference.diagnostics import diagnose
from curvesmith.fitting.inference.estimates import Estimates, covariance_matrix, estimate
from curvesmith.fitting.inference.outputs import OutputFit, check_balance, split
from curvesmith.fitting.inference.result import Fit
from curvesmith.schemas.batch import BatchRequest
from curvesmith.schemas.curves import write_curve
from curvesmith.schemas.models import as_json
from curvesmith.schemas.requests import Predict

_NUMBERS_PER_SERIES = 20  # metrics and data
_NUMBERS_PER_ESTIMATE = 5
_METHODS = ("asymptotic", "profile")
_ALL_ASYMPTOTIC = Each(_METHODS[:1])


def row_numbers(request: AnyRequest, series: int, rows: int, variables: int) -> int:
    """The numbers in a response that do not depend on the model. `rows` counts those of all series."""
    include = request.include or ()
    total = series * _NUMBERS_PER_SERIES + rows * (("residuals" in include) + 5 * ("diagnostics" in include))
    if asked := prediction_of(request):
        count = predictions.count_of(asked, "/predict")
        total += predictions.numbers_each(asked, count is not None, variables) * (
            rows if count is None else series * count
        )
    return total


def equations_of(fit: Fit) -> Each:
    origin = fit.rows.sample.axis.origin
    names = as_names(fit.rows.sent.variables)
    variables = [centred(name, origin) if isinstance(origin, float | int) else name for name in names]
    curves = curves_by_output(fit.solution.curve) if fit.rows.sent.outputs else {"y": fit.solution.curve}
    statements = [
        [f"{name} = {side}" for side in curve.equations(variables) or ()] for name, curve in curves.items()
    ]
    return Each(map(joined_equations, zip(*statements, strict=True))) or Each([None])


@dataclass
class Report:
    fit: Fit
    request: AnyRequest
    budget: Budget
    scale: float = 1.0  # how many times more series the whole response has than this stack

    def for_one(self, *more: Notice) -> Section:
        sections, notices = self.for_stack(*more, defers=True)
        return self._answer(only(sections), notices)

    def for_each_unwarned(self) -> list[Section | None]:
        """What `for_one` would give for each series.

        None where it has a warning, which may speak of the others.
        """
        sections, notices = self.for_stack()
        is_warned = np.zeros(self.fit.rows.sample.series, bool)
        for notice in notices:
            is_warned |= True if notice.series is None else notice.series
        each = zip(each_series(sections, len(is_warned)), is_warned.tolist(), strict=True)
        return [None if warned else self._answer(own, []) for own, warned in each]

    def _answer(self, sections: Section, notices: list[Notice]) -> Section:
        return {"model": self._model, **sections, "warnings": [notice.as_warning() for notice in notices]}

    def for_stack(self, *more: Notice, defers: bool = False) -> tuple[Section, list[Notice]]:
        fit, include = self.fit, self.request.include or ()
        self._require_room()
        notices = [*fit.solution.notices, *self._checks(), *more]
        sections: Section = {"equation": equations_of(fit), **self._estimates()}
        sections |= {name: dict(extra) for name, extra in fit.solution.extras.items()}
        sections["metrics"] = fit.metrics
        if fit.solution.model.searches:
            sections["alternatives"] = self._alternatives()
        if "tests" in include and not fit.method.shared:
            sections["tests"] = tests_by_series(fit, self.budget)
        if "covariance" in include:
            sections["covariance"] = covariance_matrix(fit, self.budget)
        sections |= self._of_outputs(notices) if self._outputs else self._of_rows(notices)
        if "curve" in include:
            curves = self._curves(notices)  # Python's calls always ask for it, and seldom read it
            sections["curve"] = Each(curves if defers else (write() for write in curves))
        return sections, [notice for notice in notices if notice.series is None or notice.series.any()]

    @cached_property
    def _outputs(self) -> dict[str, OutputFit]:
        return split(self.fit) if self.fit.rows.sent.outputs else {}

    def _checks(self) -> Iterable[Notice]:
        if not self._outputs:
            return check(self.fit)
        each = {name: list(check(fit)) for name, fit in self._outputs.items() if fit.rows.sample.n}
        return [*merged_notices(each), *check_balance(self._outputs)]

    def _of_rows(self, notices: list[Notice]) -> Section:
        """The sections that each of several outputs has to itself."""
        fit, include = self.fit, self.request.include or ()
        sections: Section = {}
        if asked := prediction_of(self.request):
            sections["predictions"] = self._predictions(asked, notices)
        if "residuals" in include:
            sections["residuals"] = fit.residuals
        if "diagnostics" in include:
            sections["diagnostics"] = diagnose(fit, self.budget)
        sections["data"] = self._data(notices)
        return sections

    def _of_outputs(self, notices: list[Notice]) -> Section:
        names, sections = list(self._outputs), {}
        own: dict[str, list[Notice]] = {name: [] for name in names}
        for name, fit in self._outputs.items():
            report = Report(fit, for_output(self.request, name, names), self.budget, self.scale)
            sections[name] = {"outputs": fit.metrics} | report._of_rows(own[name])
        notices += merged_notices(own)
        return merged_rows(sections)

    @cached_property
    def estimates(self) -> Estimates:
        return estimate(self.fit, self.request.derived or {}, self.request.intervals, self.budget)

    @cached_property
    def _model(self) -> Any:
        return as_json(self.fit.solution.model)

    def _require_room(self) -> None:
        solution, include, sent = self.fit.solution, self.request.include or (), self.fit.rows.sent
        count, stored = len(solution.names), solution.curve.coefficients.shape[1]
        each = _NUMBERS_PER_ESTIMATE * (count + len(solution.derived) + len(self.request.derived or ()))
        each *= 3 if isinstance(self.request, BatchRequest) and self.request.reference is not None else 1
        each += ("covariance" in include) * count**2 + ("curve" in include) * stored * min(count + 3, 60)
        numbers = row_numbers(self.request, len(sent.y), sent.y.size, len(sent.variables))
        predictions.require_room(numbers + each * len(sent.y), self.budget, self.scale)

    def _estimates(self) -> Section:
        solution, found = self.fit.solution, self.estimates
        columns = zip(
            found.names,
            found.values.T,
            found.errors.T,
            found.intervals.swapaxes(0, 1),
            found.p_values.T,
            strict=True,
        )
        entries: list[Section] = [
            {"name": name, "value": value, "stderr": error, "ci": interval, "p_value": p_value}
            for name, value, error, interval, p_value in columns
        ]
        for entry in entries if np.count_nonzero(np.isnan(found.intervals)) else ():
            entry["ci"] = intervals_section(entry["ci"])
        for column, entry in enumerate(entries):
            profiled = None if found.is_profiled is None else found.is_profiled[:, column].tolist()
            entry["ci_method"] = (
                _ALL_ASYMPTOTIC if profiled is None else Each([_METHODS[each] for each in profiled])
            )
        count = len(solution.names)
        for entry in entries[:count] if solution.fixed else ():
            if entry["name"] in solution.fixed:
                entry["fixed"] = True
        return {"coefficients": entries[:count]} | ({"derived": entries[count:]} if entries[count:] else {})

    def _alternatives(self) -> Each:
        solution, found = self.fit.solution, self.fit.solution.alternatives
        if found is None:
            return Each([[]])
        listed = Each([] for _ in range(self.fit.rows.sample.series))
        for series, values, total in zip(
            found.series.tolist(), found.coefficients.tolist(), found.ss_residual.tolist(), strict=True
        ):
            listed[series].append(
                {"coefficients": dict(zip(solution.names, values, strict=True)), "ss_residual": total}
            )
        return listed

    @cached_property
    def _spacing(self) -> Spacing:
        rows = (self.fit.whole if isinstance(self.fit, OutputFit) else self.fit).rows
        if rows.x.ndim == 3:
            return Spacing.even(np.zeros(1))
        return spacing_of(np.atleast_3d(rows.sample.x)[..., 0], rows.sample.axis)

    def _curves(self, notices: list[Notice]) -> list[Callable[[], Section]]:
        curve = self.fit.curve
        series, stored = curve.curve.coefficients.shape
        self.budget.spend(series * (2e5 + 300 * stored), "the number of series, or leave out `curve`")

        def write(index: int) -> Section:
            outputs = {name: fit.curve for name, fit in self._outputs.items()}
            return write_curve(curve, self._spacing, self._model, notices, index, outputs)

        return [partial(write, index) for index in range(series)]

    def _predictions(self, asked: Predict, notices: list[Notice]) -> Section:
        fit = self.fit
        count = predictions.count_of(asked, "/predict")
        if count is None:
            found, shown = self._at_own_x(asked), None
        else:
            x, shown = predictions.new_x(asked, fit.curve, lambda: self._spacing, "/predict")
            wanted = predictions.wanted_of(asked, count, fit.curve, "/predict")
            found = predict(fit.curve, x, wanted, self.budget)
        if found.outside is not None and (count is not None or self.request.fit_range is None):
            message = (
                "Some predictions lie outside the data's range, where nothing tests the model; see "
                "`extrapolated`."
            )
            notices.append(Notice("extrapolation", message, any_along(found.outside)))
        notices += predictions.band_notices(found)
        return predictions.predictions_section(found, shown)

    def _at_own_x(self, asked: Predict) -> Prediction:
        fit, rows = self.fit, self.fit.rows
        own = Scatter(rows.sent.sigma, rows.sent.weights)
        wanted = predictions.wanted_of(
            asked, rows.x.shape[1], fit.curve, "/predict", own if own.is_known else None
        )
        if rows.used is None:
            return predict(fit.curve, rows.x, wanted, self.budget, known=fit.fitted)
        found = predict(fit.curve, rows.x, wanted, self.budget)
        # A smoother gives tied x different values, which its curve cannot.
        return found if fit.curve.extends else replace(found, y=rows.restore(fit.fitted, found.y))

    def _data(self, notices: list[Notice]) -> Section:
        rows = self.fit.rows
        axis, (low, high) = rows.sample.axis, rows.sample.x_range
        if rows.dropped is not None:
            message = "Rows with a null or a zero weight were left out; data.dropped lists them."
            notices.append(Notice("rows_dropped", message, any_along(rows.dropped)))
        if low.ndim == 1:
            x_range = predictions.shown(np.array([low, high]).T, axis)
        else:
            x_range = Each(
                dict(zip(rows.sent.variables, ends, strict=True))
                for ends in np.stack([low, high], axis=-1).tolist()
            )
        return {
            "rows": np.array([rows.x.shape[1]]),
            "dropped": indices_where(rows.dropped),
            "outliers": indices_where(self.fit.outliers),
            "x_range": x_range,
            "x_origin": axis.written_origin,
        }
