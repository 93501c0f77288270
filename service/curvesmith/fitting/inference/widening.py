"""Makes a fit's covariance, and its profiles, wider than those of independent errors."""

from dataclasses import dataclass, replace

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.covariance import Covariance, DenseCovariance, Gradient
from curvesmith.fitting.inference.derived import unlabelled
from curvesmith.fitting.model import Profiler, ProfileRequest, Solution


def as_dense(covariance: Covariance | None) -> DenseCovariance:
    assert covariance is not None
    if isinstance(covariance, DenseCovariance):
        return covariance
    matrix = covariance.matrix()
    is_open = np.isnan(matrix.diagonal(axis1=1, axis2=2))
    spectrum, directions = np.linalg.eigh(np.nan_to_num(matrix))
    factor = directions * np.sqrt(np.maximum(spectrum, 0))[:, None, :]
    if not is_open.any():
        return DenseCovariance(factor)
    return DenseCovariance(factor, np.eye(matrix.shape[1]) * is_open[:, None, :], np.ones(is_open.shape))


def widened(solution: Solution, covariance: DenseCovariance, spread: Floats) -> Solution:
    # Factorised from the last column, so that those of shared parameters stay common to all series.
    least = np.linalg.eigvalsh(spread)[:, :1, None]
    spread = spread + np.eye(spread.shape[1]) * np.maximum(1e-9 - least, 0)
    factor = covariance.factor @ np.linalg.cholesky(spread[:, ::-1, ::-1])[:, ::-1, ::-1]
    null_space, scales = (
        None if each is None else np.broadcast_to(each, (len(factor), *each.shape[1:]))
        for each in (covariance.null_space, covariance.scales)
    )
    wider = replace(solution, covariance=DenseCovariance(factor, null_space, scales))
    if solution.profiler is None:
        return wider
    return replace(wider, profiler=_WidenedProfiler(solution.profiler, wider, covariance))


@dataclass(frozen=True)
class _WidenedProfiler(Profiler):
    """Each quantity's profile must rise further by as much as correlation has raised its variance."""

    profiler: Profiler
    solution: Solution
    independent: Covariance

    def ends(self, request: ProfileRequest, budget: Budget) -> Floats:
        solution, count = self.solution, len(self.solution.names)
        assert solution.covariance is not None
        nodes = tuple(request.quantities[count:])
        slopes = (
            unlabelled(solution.names, solution.fixed, nodes).evaluate(solution.estimates, budget)[1]
            if nodes
            else np.eye(count)[None]
        )
        gradient = Gradient(slopes @ solution.reported[1].values if solution.reported else slopes)
        growth = np.nan_to_num(
            solution.covariance.variances(gradient) / self.independent.variances(gradient), nan=1
        )
        ends = np.full((*request.wanted.shape, 2), np.nan)
        for place in np.flatnonzero(request.wanted.any(axis=0)).tolist():
            only = request.wanted & (np.arange(len(request.quantities)) == place)
            own = replace(request, rises=request.rises * growth[:, place], wanted=only)
            ends[:, place] = self.profiler.ends(own, budget)[:, place]
        return ends
