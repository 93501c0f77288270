"""A fit of several outputs, seen one output at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from curvesmith.fitting.arrays import Flags, Floats, above
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.curves.fitted import FittedCurve, Scatter
from curvesmith.fitting.curves.outputs import one_output
from curvesmith.fitting.data.outputs import cut, rows_of, spans_of
from curvesmith.fitting.errors import Notice, quote
from curvesmith.fitting.inference.pooling import scatter_of
from curvesmith.fitting.inference.result import Fit

_SCATTER_TAIL = 0.002  # of the F test between two outputs, shared out among all pairs
_SCATTER_RATIO = 2.0  # standard deviations closer than this change the intervals little
_SCALE_RATIO = 100.0  # an output this much smaller has a ten-thousandth of the say
_NEGLIGIBLE = 1e-10  # residuals this small beside y are rounding


@dataclass(frozen=True, kw_only=True)
class OutputFit(Fit):
    """One output's rows and residuals, with the coefficients and the uncertainty of the whole fit."""

    whole: Fit
    name: str

    @cached_property
    def curve(self) -> FittedCurve:
        return one_output(self.whole.curve, self.name, self._scatter())

    @cached_property
    def metrics(self) -> dict[str, Any]:
        sample = self.rows.sample
        if sample.n:
            return self.metrics_from(self.sums)
        counts = dict.fromkeys(("n", "dof"), np.zeros(sample.series, np.int64))
        return dict.fromkeys(self.whole.metrics, np.full(sample.series, np.nan)) | counts

    @cached_property
    def outliers(self) -> Flags | None:
        found, outputs = self.whole.outliers, self.whole.rows.sent.outputs
        return None if found is None else np.split(found, len(outputs), axis=1)[outputs.index(self.name)]

    def _scatter(self) -> Scatter:
        """New readings inherit an error that is the same in all of an output's rows."""
        sent, known = self.rows.sent, self.whole.curve.uncertainty
        if sent.sigma is not None and (sent.sigma == sent.sigma[:, :1]).all():
            return Scatter(sigma=sent.sigma[:, :1])
        if sent.weights is not None and (sent.weights == sent.weights[0, 0]).all() and sent.weights[0, 0]:
            return Scatter(weights=float(sent.weights[0, 0]))
        return known.scatter if known else Scatter()


def split(fit: Fit) -> dict[str, OutputFit]:
    solution, sample, spans = fit.solution, fit.rows.sample, spans_of(fit.rows.sample)
    pool = fit.pool or (fit.sums["misfit"], fit.sums["n"] - solution.rank, solution.rank[:, None])
    fits = {}
    for place, (name, span, rank) in enumerate(zip(sample.outputs, spans, _ranks(fit, spans), strict=True)):
        own = replace(
            cut(solution, span),
            curve=one_output(fit.curve, name, Scatter()).curve,
            rank=rank,
            robustness=solution.robustness and cut(solution.robustness, span),
        )
        rows = rows_of(fit.rows, place, span)
        fits[name] = OutputFit(rows, own, fit.method, pool, whole=fit, name=name)  # type: ignore[arg-type]
    return fits


def _ranks(fit: Fit, spans: list[slice]) -> Floats:
    """(outputs, series): each one's share of the parameters is that of the rows' leverage."""
    sample, solution = fit.rows.sample, fit.solution
    weights = sample.weights if solution.effective_weights is None else solution.effective_weights
    leverage = fit.curve.unit_variances(sample.x, fit.fitted) * (1 if weights is None else weights)
    leverage = np.where(np.isfinite(leverage) & (leverage > 0), leverage, 1e-300)
    shares = np.array([leverage[:, span].sum(axis=1) for span in spans]) / leverage.sum(axis=1)
    return np.asarray((shares * solution.rank).round(9))


def check_balance(fits: Mapping[str, OutputFit]) -> Iterator[Notice]:
    """Unless their errors are known, the outputs are taken to scatter alike once weighted."""
    fits = {name: fit for name, fit in fits.items() if fit.rows.sample.n}
    if len(fits) < 2:
        return
    whole = next(iter(fits.values())).whole
    sample = whole.rows.sample
    if sample.distribution != "normal" or (sample.known_variance and not whole.method.scale_errors):
        return
    dof = np.array([above(fit.sums["n"] - fit.solution.rank, 1) for fit in fits.values()])
    variances = np.array([scatter_of(fit) for fit in fits.values()]) / dof
    ratios = variances[:, None] / variances
    tails = special.fdtrc(dof[:, None], dof, ratios) * len(fits) * (len(fits) - 1)
    sizes = np.array([np.abs(fit.rows.sample.y).max(axis=1) for fit in fits.values()])
    roots = 1 if sample.weights is None else np.sqrt(sample.weights)
    is_noisy = variances > (_NEGLIGIBLE * np.abs(sample.y * roots).max(axis=1)) ** 2
    unequal = (tails < _SCATTER_TAIL) & (ratios > _SCATTER_RATIO**2) & is_noisy[:, None]
    if sample.weights is None and not sample.log_scale:
        unequal |= (sizes[:, None] > _SCALE_RATIO * sizes) & (sizes > 0)
    if (series := unequal.any(axis=(0, 1))).any():
        greater, lesser = (quote(list(fits)[place]) for place in np.argwhere(unequal.any(axis=2))[0])
        yield Notice(
            "unequal_scatter",
            f"The output {greater} is on a far larger scale than {lesser}, or scatters more, so it rules the "
            "fit and the errors are unreliable. Send sigma or weights for each output by name.",
            series,
        )
