"""Fits several models to the same rows and ranks them by AICc (Burnham and Anderson, 2002)."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy import special

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.curves.survey import survey
from curvesmith.fitting.data.axis import Axis
from curvesmith.fitting.data.faults import faults_of_one_x
from curvesmith.fitting.data.observations import Failures, Observations
from curvesmith.fitting.data.preparation import prepare
from curvesmith.fitting.errors import (
    FitError,
    InvalidFormula,
    LimitExceeded,
    Notice,
    TimeLimit,
    TooFewPoints,
)
from curvesmith.fitting.estimation.verdicts import EFFECT_BY_CHANCE, LEAST_DOF_FOR_EFFECT
from curvesmith.fitting.fit import fit_one, require_support
from curvesmith.fitting.inference.checks import check
from curvesmith.fitting.inference.outliers import FALSE_DISCOVERY_RATE
from curvesmith.fitting.inference.result import Fit, Method
from curvesmith.fitting.likelihood import criteria, deviance
from curvesmith.fitting.model import Feature, Model
from curvesmith.fitting.models.library import ENTRIES
from curvesmith.fitting.models.library.assays import DoseResponseModel, InhibitionModel
from curvesmith.fitting.models.library.model import LibraryModel
from curvesmith.fitting.models.library.series import Fourier, Rational
from curvesmith.fitting.models.linear.polynomial import Linear, Polynomial
from curvesmith.fitting.models.peaks import Peaks

_POLYNOMIAL_DEGREES = (2, 3, 4)
_EXACT = 1e-12  # residuals this small beside y are all equally perfect, so the simplest model wins

_CANDIDATE_WORK = 2e6  # the least that fitting and vetting one model takes
_SCREEN_ROWS, _SCREEN_MARGIN = (1_000, 16_000), 50
_MANY_MODELS = 8  # fewer are done before threads would have started
_MOST_THREADS = 4  # the lock is held for a quarter of the time
_MOST_THREADED_ROWS = 50_000  # memory is declared for one fit at a time
_FEW = 4  # parameters, as of one peak, which a sample could miss altogether

_ONLY_CHANCE = Notice(
    "no_effect",
    "The best of so many models could explain as much of pure noise, so these points do not establish it.",
)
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


def default_candidates(variables: Sequence[str]) -> list[Model]:
    """Low polynomials and the library. A second form of the same curves would only split their weight."""
    entries = {name: entry for name, entry in ENTRIES.items() if not entry.same_curves_as}
    if len(variables) > 1:
        suited = (name for name, entry in entries.items() if entry.find_columns(variables))
        return [Linear(), *(InhibitionModel(type=name) for name in suited)]
    named = [
        (DoseResponseModel if entry.effective_dose else LibraryModel)(type=name)
        for name, entry in entries.items()
        if not entry.variables
    ]
    polynomials = [Polynomial(degree=degree) for degree in _POLYNOMIAL_DEGREES]
    return [Linear(), *polynomials, *named, Peaks(count=2), Fourier(), Rational()]


@dataclass(frozen=True)
class Contest:
    """What all the models of a comparison are given."""

    sent: Observations
    method: Method
    asked: Mapping[Feature, str]
    axis: Axis
    movable: bool

    def fit(self, model: Model, budget: Budget) -> Fit | FitError:
        try:
            require_support(model, self.asked)
            fit = fit_one(model, self.sent, self.method, self.axis, self.movable, budget)
            _require_comparable(fit)
        except TimeLimit:
            raise
        except FitError as fault:
            return fault
        return fit

    def without_outliers(self, models: Sequence[Model] | None, budget: Budget) -> "Contest":
        """Models must be ranked on the same rows, so those of the model that explains them all best serve."""
        if not self.method.removes_outliers:
            return self
        models = default_candidates(self.sent.variables) if models is None else models
        fits = [fit for model in models if isinstance(fit := self.fit(model, budget), Fit)]
        if not fits:
            return self
        outliers = min(
            fits, key=lambda fit: (_flaw(fit, budget) is not None, _cost_with_outliers(fit))
        ).outliers
        method = replace(self.method, removes_outliers=False)
        return replace(self, sent=replace(self.sent, outliers=outliers), method=method)


def _cost_with_outliers(fit: Fit) -> float:
    """As in `_without_lucky`, over all rows. An outlier costs as much as a row that only just stands out."""
    assert fit.outliers is not None
    count, n = int(fit.outliers.sum()), fit.rows.sample.n
    threshold = 2 * np.log((n + count) / FALSE_DISCOVERY_RATE)
    penalty = fit.solution.rank[0] * np.log(n) + count * threshold
    return float(_aicc(fit) + _deviance(fit)[0] * count / n + penalty)


def rank(models: Sequence[Model] | None, contest: Contest, budget: Budget) -> Ranking:
    """Rank `models`, or by default those of the library that have a chance."""
    contest = contest.without_outliers(models, budget)
    failures: Failures = {}
    prepared = list(prepare(contest.sent, contest.method, contest.axis, failures))
    for fault in (faults_of_one_x(prepared[0]) if prepared else failures).values():
        raise fault  # of the rows, whatever the model
    skipped: list[tuple[Model, FitError | Notice]] = []
    searching = models is None
    if models is None:
        models = default_candidates(contest.sent.variables)
        for rows in _SCREEN_ROWS:
            if contest.sent.y.size >= 4 * rows:
                skipped += _screen(models, contest, rows, budget)
                models = [model for model in models if all(model is not out for out, _ in skipped)]
    points = contest.sent.y.size * len(models)
    budget.spend(
        _CANDIDATE_WORK * len(models) + 100 * points, "the number of points or of models", memory=16 * points
    )

    sound: list[Fit] = []
    flawed: list[tuple[Fit, Notice]] = []
    faults: list[tuple[Model, FitError]] = []
    for place, (model, fit, flaw) in enumerate(_fit_each(models, contest, budget)):
        if isinstance(fit, InvalidFormula):
            raise InvalidFormula(fit.detail, f"/models/{place}", fit.position)
        if isinstance(fit, FitError):
            faults.append((model, fit))
        elif flaw:
            flawed.append((fit, flaw))
        else:
            sound.append(fit)
    if not sound and not flawed:
        model, fault = faults[0]
        raise type(fault)(f"No model could be ranked. For {model.type}: {fault}")
    skipped += [*faults, *((fit.solution.model, flaw) for fit, flaw in flawed if sound)]
    if searching and sound:
        sound, lucky = _without_lucky(sound)
        skipped += lucky
    ranked = _by_aicc(sound or [fit for fit, _ in flawed])
    best = ranked[0].fit
    notices = [flaw for fit, flaw in flawed if fit is best and flaw.code == "pole"]
    if any(notice.code == "poor_fit" for notice in (*best.solution.notices, *check(best))):
        notices.append(NO_MODEL_FITS)
    if searching and _may_be_chance(best):
        notices.append(_ONLY_CHANCE)
    return Ranking(ranked, skipped, tuple(notices))


def _may_be_chance(best: Fit) -> bool:
    """By an F test against a constant. A nonlinear model has had such a test of its own."""
    sample, sums = best.rows.sample, best.sums
    extra, dof = sums["rank"][0] - 1, sample.n - sums["rank"][0]
    if (
        not sample.is_plain
        or dof < LEAST_DOF_FOR_EFFECT
        or any(each.code == "no_effect" for each in best.solution.notices)
    ):
        return False
    ratio = np.maximum(sums["ss_total"][0] / sums["ss_residual"][0] - 1, 0) * dof / extra
    if (serial := best.solution.serial) is not None:
        ratio, dof = ratio / serial.inflation[0], 1 / (1 / dof + serial.inverse_dof[0])
    return bool(extra > 0 and special.fdtrc(extra, dof, ratio) > EFFECT_BY_CHANCE)


def _fit_each(
    models: Sequence[Model], contest: Contest, budget: Budget
) -> list[tuple[Model, Fit | FitError, Notice | None]]:
    """Each model with its fit and that fit's flaw.

    Threads help, since the kernels release the interpreter lock.
    """

    @np.errstate(all="ignore")
    def fit_one_model(model: Model) -> tuple[Model, Fit | FitError, Notice | None]:
        fit = contest.fit(model, budget)
        return model, fit, _flaw(fit, budget) if isinstance(fit, Fit) else None

    if budget.threads == 1 or len(models) < _MANY_MODELS or contest.sent.y.size > _MOST_THREADED_ROWS:
        return list(map(fit_one_model, models))
    with ThreadPoolExecutor(min(budget.threads, _MOST_THREADS)) as threads:
        # The library lists its slowest models last, and they should not be the last to start.
        return list(threads.map(fit_one_model, models[::-1]))[::-1]


def _screen(models: list[Model], contest: Contest, rows: int, budget: Budget) -> list[tuple[Model, Notice]]:
    """The models that a sample of the rows already rules out, with the reasons."""
    chosen = np.sort(np.random.default_rng(0).choice(contest.sent.y.shape[1], rows, replace=False))
    trial = replace(contest, sent=contest.sent.pick(chosen))
    fits = [
        (model, fit, flaw) for model, fit, flaw in _fit_each(models, trial, budget) if isinstance(fit, Fit)
    ]
    best = min((_aicc(fit) for _, fit, flaw in fits if not flaw), default=np.inf)
    outclassed = Notice(
        "outclassed", f"On a sample of {rows:,} rows its AICc was over {_SCREEN_MARGIN} above the best."
    )
    out = []
    for model, fit, flaw in fits:
        score = _aicc(fit)
        if score > best + _SCREEN_MARGIN:
            out.append((model, outclassed))
        elif (
            flaw
            and rows == _SCREEN_ROWS[-1]
            and score > best - _SCREEN_MARGIN
            and len(fit.solution.names) > _FEW
        ):
            # Such fits creep along a valley, which takes longest of all on many rows.
            out.append((model, replace(flaw, message=f"On a sample of {rows:,} rows: {flaw.message}")))
    return out


def _without_lucky(fits: list[Fit]) -> tuple[list[Fit], list[tuple[Model, Notice]]]:
    """Among dozens of candidates, some spare parameter always catches enough noise to please AICc.

    So a model may outrank a simpler one only by a further ln n for each extra parameter.
    """
    plain = min(fits, key=lambda fit: _aicc(fit) + fit.solution.rank[0] * np.log(fit.rows.sample.n))
    reason = Notice(
        "needless_parameters",
        f"It fits better than the simpler {plain.solution.model.type} only by as much as chance gives some "
        "model in a search of the library. List it in `models` to rank it all the same.",
    )
    bound = _aicc(plain)
    lucky = [fit.solution.rank[0] > plain.solution.rank[0] and _aicc(fit) < bound for fit in fits]
    kept = [fit for fit, out in zip(fits, lucky, strict=True) if not out]
    return kept, [(fit.solution.model, reason) for fit in compress(fits, lucky)]


def _require_comparable(fit: Fit) -> None:
    n = fit.rows.sample.n
    if fit.sums["n"][0] < n:
        raise TooFewPoints("It gives no value at some rows, so it cannot be compared on all of them.")
    solution = fit.solution
    # A formula that has collapsed to a simpler curve has a lower rank, and must not get in by that.
    size = len(solution.names) - len(solution.fixed) if solution.model.searches else solution.rank[0]
    needed = int(size) + 3 - fit.rows.sample.known_variance
    if n < needed or not np.isfinite(_aicc(fit)):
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
        try:
            cells = survey(fit.curve, low, high, budget)
        except LimitExceeded:
            return Notice("pole", "The fitted curve turns too often inside the data's range to follow.")
        if len(cells.poles) or np.isnan(cells.y).any():
            return Notice("pole", "The fitted curve has a pole or a gap inside the data's range.")
    return None


def _aicc(fit: Fit) -> float:
    sample = fit.rows.sample
    return float(criteria(_deviance(fit), fit.sums["rank"], sample.n, sample.known_variance)[1][0])


def _deviance(fit: Fit) -> Floats:
    """With the weights' own term, since those that follow the fit differ from model to model."""
    sample, sums = fit.rows.sample, fit.sums
    floor = _EXACT**2 * np.vecdot(sample.y, sample.y if sample.weights is None else sample.y * sample.weights)
    likelihood = deviance(np.maximum(sums["misfit"], floor + 1e-300), sample.n, sample.known_variance)
    return likelihood - sums["log_weights"]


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
