"""Errors in x beside correlated errors, where no point's shift can be found on its own.

About the shifted points the curve is taken as straight. The shifts then only add slope·x_sigma to the errors
of y, which leaves generalised least squares. Its residuals give better shifts, and the fixed point is the
optimum over coefficients and shifts together (Britt and Luecke, Technometrics 15, 1973).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.data import whitening
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.errors import NotConverged
from curvesmith.fitting.model import Solution
from curvesmith.fitting.models.variance_weights import Fitter

_MOST_STEPS = 200
_TOLERANCE, _LOOSE = 1e-8, 1e-4  # in x_sigmas: enough, and all that rounding or a kink may allow
_STEP = 1e-3  # of x_sigma, for a slope


def needs_shifts(sample: Sample) -> bool:
    return sample.x_sigma is not None and sample.whitening is not None


def fit_with_shifts(
    samples: Sequence[Sample], fitter: Fitter, is_serial: bool, budget: Budget
) -> list[Solution]:
    """If the noise `is_serial`, the errors in x run together as those in y do.

    Otherwise they are independent.
    """
    states = [_Shifts.of(sample, is_serial, budget) for sample in samples]
    solutions, least, relaxation = None, np.inf, 1.0
    for _ in range(_MOST_STEPS):
        budget.check_time()
        solutions = fitter([state.straightened for state in states], solutions)
        pairs = list(zip(states, solutions, strict=True))
        change = max(state.advance(solution, relaxation).max() for state, solution in pairs)
        if change <= _TOLERANCE or least <= change <= _LOOSE:
            break
        relaxation, least = max(relaxation / 2, 0.1) if change > least else relaxation, change
    return [state.concluded(solution) for state, solution in pairs]


@dataclass
class _Shifts:
    """Arrays are (series, n)."""

    sample: Sample
    x_sigma: Floats
    covariance: Floats | None  # of y; None for serial noise, which needs no matrix
    straightened: Sample
    shifts: Floats
    slopes: Floats
    changes: Floats  # (series,): the longest last move of a shift

    @staticmethod
    def of(sample: Sample, is_serial: bool, budget: Budget) -> "_Shifts":
        assert sample.x_sigma is not None and sample.whitening is not None
        covariance, zeros = None, np.zeros(sample.y.shape)
        if not is_serial:
            budget.spend(5 * sample.series * sample.n**3, memory=64 * sample.series * sample.n**2)
            factors = np.linalg.inv(whitening.whitened(sample.whitening, np.eye(sample.n)[None]))
            covariance = factors @ factors.mT
        unshifted = replace(sample, x_sigma=None)
        return _Shifts(sample, sample.x_sigma + zeros, covariance, unshifted, zeros, zeros, zeros[:, 0])

    def advance(self, solution: Solution, relaxation: float) -> Floats:
        is_sound = ~np.isin(np.arange(self.sample.series), list(solution.failures))[:, None]
        step = _STEP * self.x_sigma
        rise = self._values(solution, self.shifts + step) - self._values(solution, self.shifts - step)
        run = self._x(self.shifts + step) - self._x(self.shifts - step)  # far from 0, a step is rounded
        slopes = np.nan_to_num(rise / (run if run.ndim == 2 else run[..., 0]), posinf=0, neginf=0) * is_sound
        residuals = np.nan_to_num(self.sample.y - solution.fitted) + slopes * self.shifts
        band, weighted = self._with_slopes(slopes, residuals)
        move = slopes * self.x_sigma**2 * weighted - self.shifts
        turn = (slopes - self.slopes) * self.x_sigma / np.hypot(slopes * self.x_sigma, self._y_sigma)
        self.changes = np.maximum(np.abs(move / self.x_sigma), np.abs(turn)).max(axis=1)
        self.shifts, self.slopes = self.shifts + relaxation * move, slopes
        y, weights = self.sample.y + slopes * self.shifts, self._weights(slopes)
        self.straightened = replace(
            self.straightened, x=self._x(self.shifts), y=y, weights=weights, whitening=band
        )
        return np.asarray(self.changes)

    def concluded(self, solution: Solution) -> Solution:
        fault = NotConverged(
            "The shifts in x did not converge, as when the curve bends much within x_sigma. Check "
            "x_sigma, or leave out the correlation.",
            "/x_sigma",
        )
        unconverged = dict.fromkeys(np.flatnonzero(~(self.changes <= _LOOSE)).tolist(), fault)
        return replace(
            solution,
            fitted=self._values(solution, 0 * self.shifts),
            effective_weights=self.straightened.weights,
            effective_whitening=self.straightened.whitening,
            failures=unconverged | dict(solution.failures),
        )

    @property
    def _y_sigma(self) -> Floats:
        assert self.sample.weights is not None
        return self.sample.weights**-0.5

    def _weights(self, slopes: Floats) -> Floats:
        return 1 / (self._y_sigma**2 + (slopes * self.x_sigma) ** 2)

    def _with_slopes(self, slopes: Floats, residuals: Floats) -> tuple[Floats, Floats]:
        """The whitening of all the errors together, and the residuals over their covariance."""
        assert self.sample.whitening is not None
        if self.covariance is None:
            weights = self._weights(slopes)
            return whitening.rescaled(
                self.sample.whitening, self._y_sigma * weights**0.5
            ), residuals * weights
        whole = self.covariance + np.eye(self.sample.n) * ((slopes * self.x_sigma) ** 2)[:, None]
        bands = np.array([whitening.of_covariance(matrix) for matrix in whole])
        return bands, np.asarray(np.linalg.solve(whole, residuals[..., None])[..., 0], np.float64)

    def _x(self, shifts: Floats) -> Floats:
        x = self.sample.x  # with several outputs, the last variable says which
        return x + (shifts if x.ndim == 2 else shifts[..., None] * np.eye(x.shape[2])[0])

    def _values(self, solution: Solution, shifts: Floats) -> Floats:
        values = solution.curve.values(self._x(shifts))
        return np.log(values) if self.sample.log_scale else values
