"""Every model and every stored kind of curve. A new one is registered here and nowhere else."""

from typing import get_args, get_type_hints

from curvesmith.fitting.covariance import StoredCovariance, StoredDenseCovariance
from curvesmith.fitting.curve import StoredCurve
from curvesmith.fitting.linear.banded_covariance import StoredBandedCovariance
from curvesmith.fitting.linear.chebyshev import StoredPolynomial
from curvesmith.fitting.linear.hat import HatModel, StoredHatCurve
from curvesmith.fitting.linear.plane import StoredPlane
from curvesmith.fitting.linear.polynomial import Linear, Polynomial
from curvesmith.fitting.linear.rbf import RbfModel, StoredRbfCurve
from curvesmith.fitting.linear.segmented import Segmented
from curvesmith.fitting.linear.segmented_curve import StoredSegmentedCurve
from curvesmith.fitting.linear.spline import SplineModel, StoredSplineCurve
from curvesmith.fitting.model import Model
from curvesmith.fitting.nonlinear.curve import StoredFormulaCurve
from curvesmith.fitting.nonlinear.formula_model import FormulaModel
from curvesmith.fitting.nonlinear.library.model import LibraryModel
from curvesmith.fitting.nonlinear.library.series import Fourier, Rational
from curvesmith.fitting.nonlinear.peaks import Peaks
from curvesmith.fitting.smoothing.curve import StoredSmoothedCurve
from curvesmith.fitting.smoothing.lowess import Lowess
from curvesmith.fitting.smoothing.moving_average import MovingAverage
from curvesmith.fitting.smoothing.savitzky_golay import SavitzkyGolay

MODEL_CLASSES: tuple[type[Model], ...] = (
    Linear,
    Polynomial,
    FormulaModel,
    LibraryModel,
    Peaks,
    Fourier,
    Rational,
    HatModel,
    RbfModel,
    SplineModel,
    Segmented,
    MovingAverage,
    SavitzkyGolay,
    Lowess,
)
STORED_CURVES: tuple[type[StoredCurve], ...] = (
    StoredPolynomial,
    StoredPlane,
    StoredFormulaCurve,
    StoredHatCurve,
    StoredRbfCurve,
    StoredSplineCurve,
    StoredSegmentedCurve,
    StoredSmoothedCurve,
)
STORED_COVARIANCES: tuple[type[StoredCovariance], ...] = (StoredDenseCovariance, StoredBandedCovariance)

MODELS: dict[str, type[Model]] = {
    name: model for model in MODEL_CLASSES for name in get_args(get_type_hints(model)["type"])
}
