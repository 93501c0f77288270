"""From a fit to the plain arrays and words of one panel of a plot."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.axis import DAY, Axis
from curvesmith.fitting.budget import Budget, require_at_most
from curvesmith.fitting.curve import Curve
from curvesmith.fitting.errors import Notice
from curvesmith.fitting.formula.formula import Formula
from curvesmith.fitting.formula.program import Program
from curvesmith.fitting.formula.tree import Node, terms
from curvesmith.fitting.inference.checks import check
from curvesmith.fitting.inference.fitted import Scatter
from curvesmith.fitting.inference.prediction import Wanted, predict
from curvesmith.fitting.inference.result import Fit
from curvesmith.fitting.linear.banded import Rows as BandedRows
from curvesmith.fitting.linear.basis import BasisCurve
from curvesmith.fitting.model import Model
from curvesmith.fitting.nonlinear.curve import FormulaCurve
from curvesmith.fitting.nonlinear.formula_model import FormulaModel
from curvesmith.fitting.nonlinear.separation import as_line
from curvesmith.fitting.observations import Rows
from curvesmith.plotting.scales import Scale
from curvesmith.plotting.scene import Panel, Points, Trace
from curvesmith.plotting.thinning import outline
from curvesmith.schemas.plot import Layer

_SAMPLES = 16_000  # of the curve, before it is cut down to its outline
_MOST_FUNCTIONS = 300  # more could not be told apart
_SIZE_OPTIONS = ("degree", "count", "segments", "window", "span")


def origin_of(axis: Axis) -> float:
    """What to add to the model's x for the plot's, in which dates are days since 1970."""
    if isinstance(axis.origin, np.datetime64):
        return float((axis.origin - np.datetime64("1970-01-01")) / DAY)
    return axis.origin


def has_layer(fit: Fit, layer: Layer) -> bool:
    curve = fit.solution.curve
    if layer in ("data", "fit", "residuals"):
        return True
    if fit.rows.x.ndim == 3:
        return False
    if layer == "basis":
        return isinstance(curve, BasisCurve) or (
            isinstance(curve, FormulaCurve) and len(_addends(curve.formula)) > 1
        )
    return "bands" in fit.solution.model.supports


def name_of(model: Model) -> str:
    if isinstance(model, FormulaModel):
        return model.expression
    sizes = [
        f"{name} {size:g}"
        for name in _SIZE_OPTIONS
        if isinstance(size := getattr(model, name, None), int | float)
    ]
    return ", ".join([model.type, *sizes])


def points_of(rows: Rows, x: Floats) -> tuple[Points | None, Points | None]:
    """The rows that were fitted and the others, where `x` is every row's place on the plot."""
    sent = rows.sent
    columns = (x, sent.y[0], sent.sigma, sent.x_sigma if rows.x.ndim == 2 else None)

    def chosen(which: Flags | slice) -> Points:
        picked = [
            None if values is None else np.broadcast_to(values, sent.y.shape)[0][which] for values in columns
        ]
        return Points(*picked)  # type: ignore[arg-type]

    return (chosen(slice(None)), None) if rows.used is None else (chosen(rows.used[0]), chosen(~rows.used[0]))


@dataclass(frozen=True)
class Draughtsman:
    """Draws up each panel of one request."""

    layers: Collection[Layer]
    across: Scale
    log_y: bool
    columns: int  # how finely the curve is outlined
    wanted: Wanted
    compares: bool
    budget: Budget

    def panel(self, fit: Fit, notices: Sequence[Notice]) -> Panel:
        rows = fit.rows
        # With several columns of x there is no curve to see, so the points are drawn against their fit.
        x = rows.x[0] + origin_of(rows.sample.axis) if rows.x.ndim == 2 else rows.restore(fit.fitted)[0]
        data, unused = points_of(rows, x)
        assert data is not None
        codes = dict.fromkeys(notice.code for notice in (*fit.solution.notices, *check(fit), *notices))
        residuals = Points(data.x, data.y - fit.fitted[0], data.sigma) if "residuals" in self.layers else None
        return Panel(
            name_of(fit.solution.model),
            self._caption(fit, data),
            "Warning: " + ", ".join(codes) if codes else "",
            data if "data" in self.layers else None,
            unused if "data" in self.layers else None,
            self._trace(fit) if set(self.layers) - {"data", "residuals"} else None,
            residuals,
        )

    def _caption(self, fit: Fit, data: Points) -> str:
        names = {
            "r_squared": "R²",
            "reduced_chi_squared": "reduced χ²",
            "aicc": "AICc" if self.compares else None,
        }
        known = {
            name: float(value[0])
            for name in names
            if names[name] and (value := fit.metrics.get(name)) is not None
        }
        parts = [
            f"{names[name]} = {_written(name, value)}" for name, value in known.items() if np.isfinite(value)
        ]
        hidden = np.count_nonzero((self.across.log & (data.x <= 0)) | (self.log_y & (data.y <= 0)))
        parts.append(f"n = {len(data.x):,}" + (f" ({hidden:,} off the log axis)" if hidden else ""))
        return "  ·  ".join(parts)

    def _trace(self, fit: Fit) -> Trace:
        if fit.rows.x.ndim == 3:
            line = self.across.values(np.linspace(0, 1, self.columns))
            return Trace(line, line, np.zeros(len(line), bool), label="Perfect fit")
        layers = [layer for layer in self.layers if has_layer(fit, layer)]
        x = self._outline(fit)
        bands = "confidence" in layers or "prediction" in layers
        wanted = replace(self.wanted, bands=bands, scatter=self.wanted.scatter or _scatter_between(fit, x))
        found = predict(fit.curve, x[None], wanted, self.budget)
        outside = np.zeros(len(x), bool) if found.outside is None else found.outside[0]
        confidence, prediction = (
            (band[0][0], band[1][0]) if band and name in layers else None
            for name, band in (("confidence", found.confidence), ("prediction", found.prediction))
        )
        return Trace(
            x + origin_of(fit.curve.axis),
            found.y[0] if "fit" in layers else None,
            outside,
            confidence,
            prediction,
            np.where(outside, np.nan, _parts(fit.solution.curve, x)) if "basis" in layers else None,
        )

    def _outline(self, fit: Fit) -> Floats:
        """The model's x at which to draw, so that no peak, kink or end of the data is missed."""
        origin = origin_of(fit.curve.axis)
        own, marks = fit.rows.sample.x[0], fit.solution.curve.landmarks()
        ends = np.concatenate(fit.curve.x_range)
        even = self.across.values(np.linspace(0, 1, _SAMPLES)) - origin
        # Rounding may have put an end of the view just beyond the data's, where nothing is extrapolated.
        for end in ends:
            even[
                np.abs(self.across.shares(even + origin) - self.across.shares(np.array([end + origin])))
                < 1e-6
            ] = end
        x = np.unique(np.concatenate([even, own[:: len(own) // _SAMPLES + 1], marks, ends]))
        x = x[(x >= even[0]) & (x <= even[-1])]
        y = predict(fit.curve, x[None], self.wanted, self.budget).y[0]
        exact = np.concatenate([ends, marks]) if len(marks) <= self.columns else ends
        drawn = x[outline(self.across.shares(x + origin).clip(0, 1), y, self.columns)]
        return np.union1d(drawn, exact[(exact >= x[0]) & (exact <= x[-1])])


def _written(metric: str, value: float) -> str:
    if metric == "r_squared" and 0 < value < 1:
        return f"{value:.{int(np.clip(2 - np.log10(1 - value), 4, 10))}f}"  # two digits past its run of nines
    return (f"{value:.1f}" if metric == "aicc" else f"{value:.3g}").replace("-", "−")


def _scatter_between(fit: Fit, x: Floats) -> Scatter | None:
    """After errors given point by point, a new reading is taken to scatter as its neighbours do."""
    rows, uncertainty = fit.rows, fit.curve.uncertainty
    if (
        uncertainty is None
        or uncertainty.scatter.sigma is not None
        or uncertainty.scatter.weights is not None
    ):
        return None
    name, sent = ("weights", rows.sent.weights) if rows.sent.sigma is None else ("sigma", rows.sent.sigma)
    assert sent is not None
    own, values = (rows.sample.in_order(column)[0] for column in (rows.sample.x, rows.keep(sent)))
    return Scatter(**{name: np.interp(x, own, values, left=np.nan, right=np.nan)})


def _addends(formula: Formula) -> list[Node]:
    """The terms of the sum. Those that make a straight line, such as a baseline, count as one."""
    signed = [node if sign > 0 else -node for sign, node in terms(formula.root)]
    straight = [
        node
        for node in signed
        if formula.variables[0] not in node.names or as_line(node, formula.variables[0])
    ]
    return [node for node in signed if node not in straight] + ([reduce(add, straight)] if straight else [])


def _parts(curve: Curve, x: Floats) -> Floats:
    """What adds up to the curve, (parts, points): a basis's weighted functions, or a formula's terms."""
    coefficients = curve.coefficients[0]
    if isinstance(curve, FormulaCurve):
        formula = curve.formula
        values = {**dict(zip(formula.parameters, coefficients, strict=True)), formula.variables[0]: x}
        return np.array([term + 0 * x for term in Program(_addends(formula)).run(values)])
    require_at_most(len(coefficients), _MOST_FUNCTIONS, "basis functions to draw", "/plot/layers")
    gradient = curve.gradient(x[None])
    assert gradient.first is not None
    functions = BandedRows(gradient.first, gradient.values[0].T).dense(0, len(coefficients))
    return np.asarray((functions * coefficients).T)
