"""Fits several models to the same rows and ranks them by AICc (Burnham and Anderson, 2002)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from curvesmith.fitting.axis import Axis
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.errors import FitError, InvalidFormula, NotConverged, Notice, TimeLimit, TooFewPoints
from curvesmith.fitting.fit import fit_one, require_support
from curvesmith.fitting.inference.checks import check
from curvesmith.fitting.inference.result import Fit, Method
from curvesmith.fitting.inference.survey import survey
from curvesmith.fitting.likelihood import criteria, deviance
from curvesmith.fitting.linear.polynomial import Linear, Polynomial
from curvesmith.fitting.model import Feature, Model
from curvesmith.fitting.nonlinear.library import ENTRIES
from curvesmith.fitting.nonlinear.library.model import LibraryModel
from curvesmith.fitting.nonlinear.library.series import Fourier, Rational
from curvesmith.fitting.nonlinear.peaks import Peaks
from curvesmith.fitting.observations import Failures, Observations, prepare

_POLYNOMIAL_DEGREES = (2, 3, 4)
_EXACT = 1e-12  # residuals this small beside y are all equally perfect, so the simplest model wins

NO_MODEL_FITS = Notice(
    "poor_fit",
    "None of these models fits: even the best leaves a pattern in the residuals. "
    'Use "model": "spline" for a curve without a formula, or write a formula of your own.',
)


@dataclass(frozen=True)
class Ranked:
    fit: Fit
    delta_aicc: float
    weight: float


@dataclass(frozen=True)
class Ranking:
    ranked: list[Ranked]  # best first
    skipped: list[tuple[Model, FitError | Notice]]
    notices: tuple[Notice, ...]


def default_candidates() -> list[Model]:
    """Low polynomials and the library. A second form of the same curves would only split their weight."""
    named = [LibraryModel(type=name) for name, entry in ENTRIES.items() if not entry.same_curves_as]
    polynomials = [Polynomial(degree=degree) for degree in _POLYNOMIAL_DEGREES]
    return [Linear(), *polynomials, *named, Peaks(count=2), Fourier(), Rational()]


def rank(
    models: Sequence[Model],
    sent: Observations,
    method: Method,
    asked: Mapping[Feature, str],
    axis: Axis,
    movable: bool,
    budget: Budget,
) -> Ranking:
    failures: Failures = {}
    if not list(prepare(sent, method, axis, failures)):
        raise failures[0]  # a fault of the rows, whatever the model
    sound: list[Fit] = []
    flawed: list[tuple[Fit, Notice]] = []
    skipped: list[tuple[Model, FitError | Notice]] = []
    for place, model in enumerate(models):
        try:
            require_support(model, asked)
            fit = fit_one(model, sent, method, axis, movable, budget)
            _require_comparable(fit)
            flaw = _flaw(fit, budget)
        except TimeLimit:
            raise
        except InvalidFormula as fault:
            raise InvalidFormula(fault.detail, f"/models/{place}", fault.position) from None
        except FitError as fault:
            skipped.append((model, fault))
            continue
        if flaw:
            flawed.append((fit, flaw))
        else:
            sound.append(fit)
    if sound:
        skipped += [(fit.solution.model, flaw) for fit, flaw in flawed]
    elif not flawed:
        model, reason = skipped[0]
        kind = type(reason) if isinstance(reason, FitError) else NotConverged
        raise kind(f"No model could be ranked. For {model.type}: {reason}")
    ranked = _by_aicc(sound or [fit for fit, _ in flawed])
    best = ranked[0].fit
    notices = [flaw for fit, flaw in flawed if fit is best and flaw.code == "pole"]
    if any(notice.code == "poor_fit" for notice in (*best.solution.notices, *check(best))):
        notices.append(NO_MODEL_FITS)
    return Ranking(ranked, skipped, tuple(notices))


def _require_comparable(fit: Fit) -> None:
    n = fit.rows.sample.n
    if fit.sums["n"][0] < n:
        raise TooFewPoints("It gives no value at some rows, so it cannot be compared on all of them.")
    if not np.isfinite(_aicc(fit)):
        needed = int(np.ceil(fit.solution.rank[0])) + 3 - fit.rows.sample.known_variance
        raise TooFewPoints(
            f"AICc needs at least {needed} points for this model and there are {n}; send more."
        )


def _flaw(fit: Fit, budget: Budget) -> Notice | None:
    for notice in fit.solution.notices:
        if notice.code == "not_identifiable":
            return notice
    sample = fit.rows.sample
    if fit.solution.model.searches and sample.x.ndim == 2:
        low, high = (float(end[0]) for end in sample.x_range)
        cells = survey(fit.curve, low, high, budget)
        if len(cells.poles) or np.isnan(cells.y).any():
            return Notice("pole", "The fitted curve has a pole or a gap inside the data's range.")
    return None


def _aicc(fit: Fit) -> float:
    sample, sums = fit.rows.sample, fit.sums
    floor = _EXACT**2 * np.vecdot(sample.y, sample.y if sample.weights is None else sample.y * sample.weights)
    likelihood = deviance(np.maximum(sums["misfit"], floor + 1e-300), sample.n, sample.known_variance)
    return float(criteria(likelihood, sums["rank"], sample.n, sample.known_variance)[1][0])


def _by_aicc(fits: list[Fit]) -> list[Ranked]:
    scores = np.array([_aicc(fit) for fit in fits])
    deltas = scores - scores.min()
    # Rounded, so that two forms of one curve keep their given order whatever the last digits do.
    order = np.argsort(deltas.round(6), kind="stable")
    deltas = np.maximum.accumulate(np.where(deltas.round(6) == 0, 0, deltas)[order])
    weights = np.exp(-deltas / 2) / np.exp(-deltas / 2).sum()
    return [
        Ranked(fits[place], *pair)
        for place, *pair in zip(order, deltas.tolist(), weights.tolist(), strict=True)
    ]
