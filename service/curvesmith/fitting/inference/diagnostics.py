"""The influence of each row on the fit."""

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.inference.result import Fit


def diagnose(fit: Fit, budget: Budget) -> dict[str, Floats]:
    """Per-row values in the input's order; for a nonlinear model, those of its tangent plane."""
    sample, uncertainty = fit.rows.sample, fit.curve.uncertainty
    assert uncertainty is not None
    budget.spend(sample.y.size * (5 * fit.solution.curve.point_work + 30), memory=64 * sample.y.size)
    leverage = fit.curve.unit_variances(sample.x, fit.fitted) * _effective_weights(fit)
    slack = np.where(leverage < 1 - 1e-12, 1 - leverage, np.nan)
    standardized = fit.weighted_residuals / np.sqrt(uncertainty.unit_variance[:, None] * slack)
    studentized = standardized
    if fit.robustness is None and np.isfinite(uncertainty.dof).any():
        dof = np.where(uncertainty.dof > 1, uncertainty.dof, np.nan)[:, None]
        studentized = standardized * np.sqrt((dof - 1) / (dof - standardized**2))
    columns = {
        "leverage": leverage,
        "cooks_distance": standardized**2 * leverage / (slack * fit.solution.rank[:, None]),
        "standardized_residuals": standardized,
        "studentized_residuals": studentized,
    }
    if fit.robustness is not None:
        columns["robust_weights"] = fit.robustness.weights
    return {name: fit.rows.restore(values) for name, values in columns.items()}


def _effective_weights(fit: Fit) -> Floats | float:
    sample = fit.rows.sample
    if sample.weights is None:
        return 1.0
    if sample.x_sigma is None:
        return sample.weights
    slope = fit.solution.curve.derivative(sample.x, 1) / (fit.fitted if sample.log_scale else 1)
    return 1 / (1 / sample.weights + (slope * sample.x_sigma) ** 2)
