"""Chooses periods, harmonics and the trend's degree.

The residuals of a time series run together, and a test that ignores this finds seasons in every slow swing.
So a period must stand out of the spectrum around it, and terms are scored after AR(1) whitening.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from curvesmith.fitting.arrays import Floats
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.elementary import sine
from curvesmith.fitting.kernels import Matrix, Vector, contiguous, kernel
from curvesmith.fitting.models.seasonal.curve import MOST_HARMONICS, MOST_PERIODS, waves_of

YEAR = 365.2425  # days, on average in the Gregorian calendar

_CALENDAR = (1.0, 7.0, YEAR)
_HIGHEST_DEGREE = 2  # higher ones fit the past better, and forecast wildly
_PATIENCE = 3  # harmonics in a row that do not help
_LEAST_CYCLES = 1.9  # a period must be seen about twice
_FEW_CYCLES = 5  # up to which the spectrum has too little background
_CLEAR_BIC = 8.0  # a fall that noise seldom gives, even a random walk
_PADDING = 8  # frequencies tried for each cycle across the data
_MOST_CELLS = 1 << 19
_BACKGROUND_CYCLES = 20  # on each side of a frequency, whose median power is that of the noise there
_CHANCE = 0.005  # of finding a period in noise
_RESOLVED = 2  # cycles across the data: a frequency nearer to a known one only shows that its size drifts
_REFINING_HARMONICS = 6
_AS_GOOD = 9.0  # in −2 ln L: three standard errors
_FLAT = 1e-2  # a wave whose mean square at the points is under this is not seen there
_DEPENDENT = 1e-12  # of the greatest eigenvalue of the normal equations
_HEAVIEST = 1e3  # times the median root of a weight: that pins a row, and leaves the others their digits
_EXACT = 1e-10  # of the size of y


@dataclass(frozen=True)
class Series:
    x: Floats  # in order
    y: Floats
    roots: Floats  # of the weights
    has_dates: bool
    budget: Budget
    _scores: dict[object, float] = field(default_factory=dict)  # the choices ask for many again

    @staticmethod
    def of(sample: Sample, budget: Budget) -> "Series":
        roots = np.ones((1, sample.n)) if sample.weights is None else np.sqrt(sample.weights)
        roots = np.minimum(roots, _HEAVIEST * np.median(roots))
        x, y, roots = (sample.in_order(each)[0] for each in (sample.x, sample.y, roots))
        return Series(contiguous(x), y, roots, sample.axis.has_dates, budget)

    @cached_property
    def step(self) -> float:
        gaps = np.diff(np.unique(self.x))
        usual = np.quantile(gaps, 0.5, method="lower")
        return float(gaps[gaps < 1.5 * usual].mean())  # months differ, and decimal years are rounded

    @property
    def span(self) -> float:
        return float(self.x[-1] - self.x[0])

    def periods(self, degree: int | None) -> tuple[float, ...]:
        """The strongest in turn, each taken out with its harmonics before the next is looked for."""
        found: list[float] = []
        for _ in range(2 * MOST_PERIODS):
            harmonics, _ = self.terms(found, None, degree)
            residuals = self._residuals(found, harmonics, _HIGHEST_DEGREE if degree is None else degree)
            period = self._next_period(residuals, found, harmonics, degree)
            if period is None:
                break
            if any(self._order(period, old) for old in found) and not self._is_calendar(period):
                break
            # Those found before may have been harmonics of this one.
            kept = [old for old in found if self._is_calendar(old) or not self._order(old, period)]
            rivals = [sorted([*each, period]) for each in (kept, found) if len(each) < MOST_PERIODS]
            if not rivals:
                break
            found = min(rivals, key=lambda each: self._best_score(each, degree))
        return tuple(found)

    def terms(
        self, periods: Sequence[float], harmonics: Sequence[int] | None, degree: int | None
    ) -> tuple[tuple[int, ...], int]:
        """Whichever of the two is None, by least BIC: one choice at a time, twice over."""
        chosen = [1] * len(periods) if harmonics is None else list(harmonics)
        best_degree = _HIGHEST_DEGREE if degree is None else degree
        for _ in range(2 if len(periods) > 1 else 1):
            for place, period in enumerate(periods if harmonics is None else ()):
                scores: list[float] = []
                for count in range(1, self._most_harmonics(period) + 1):
                    chosen[place] = count
                    scores.append(self._score(periods, chosen, best_degree))
                    if count - np.argmin(scores) > _PATIENCE:
                        break
                chosen[place] = int(np.argmin(scores)) + 1
        if degree is None:
            best_degree = int(
                np.argmin([self._score(periods, chosen, k) for k in range(_HIGHEST_DEGREE + 1)])
            )
        return tuple(chosen), best_degree

    def unseen_terms(self, periods: Sequence[float], harmonics: Sequence[int]) -> Iterator[str]:
        """A wave that has just two points to a cycle shows only its cosine or its sine."""
        for wave in waves_of(periods, harmonics):
            if abs(2 * wave.frequency * self.step - 1) < 0.02:
                doubled = np.exp(4j * np.pi * wave.frequency * self.x).mean()
                if (1 - abs(doubled)) / 2 < _FLAT:
                    yield ("sin" if doubled.real > 0 else "cos") + wave.label

    def _design(self, periods: Sequence[float], harmonics: Sequence[int], degree: int) -> Floats:
        """A weighted row for each term, and then y."""
        frequencies = [wave.frequency for wave in waves_of(periods, harmonics)]
        size = 2 * len(frequencies) + degree + 2
        self.budget.spend(len(self.x) * size * (10 + size), memory=40 * len(self.x) * size)
        design, ramp = np.empty((size, len(self.x))), 2 * (self.x - self.x[0]) / self.span - 1
        design[: degree + 1], design[-1] = np.polynomial.chebyshev.chebvander(ramp, degree).T, self.y
        _fill_waves(self.x, np.array(frequencies, np.float64), design[degree + 1 : -1])
        design *= self.roots
        return design

    def _residuals(self, periods: Sequence[float], harmonics: Sequence[int], degree: int) -> Floats:
        return _solve(self._design(periods, harmonics, degree))[0]

    def _score(self, periods: Sequence[float], harmonics: Sequence[int], degree: int) -> float:
        if (key := (*periods, *harmonics, degree)) not in self._scores:
            self._scores[key] = self._bic(periods, harmonics, degree)
        return self._scores[key]

    def _bic(self, periods: Sequence[float], harmonics: Sequence[int], degree: int) -> float:
        design, n = self._design(periods, harmonics, degree), len(self.x)
        residuals, rank = _solve(design)
        if n - rank < max(2, n / 4):
            return math.inf
        correlation = _correlation(residuals)
        misfit = self._whitened_misfit(design, correlation)
        return n * math.log(misfit) - math.log1p(-(correlation**2)) + rank * math.log(n) * n / (n - rank)

    @cached_property
    def _rounding(self) -> float:
        return float((_EXACT * np.linalg.norm(self.y * self.roots)) ** 2) + 1e-300

    def _next_period(
        self, residuals: Floats, found: Sequence[float], harmonics: Sequence[int], degree: int | None
    ) -> float | None:
        if residuals @ residuals <= self._rounding:
            return None
        cycles, powers, ratios = self._spectrum(residuals)
        for wave in waves_of(found, harmonics):
            ratios[np.abs(cycles - wave.frequency * self.span) < _RESOLVED] = 0

        def strength(period: float) -> float:
            return float(np.interp(self.span / period, cycles, ratios, left=0))

        # A period that is expected needs less evidence than the best of all frequencies.
        expected = [
            each for each in _CALENDAR if self.has_dates and each not in found and each >= 2 * self.step
        ]
        if not len(cycles):
            return None
        is_clear, calendar = (
            ratios > self._least_ratio(3 * cycles[-1]),
            max(expected, key=strength, default=None),
        )
        if calendar is None or strength(calendar) <= self._least_ratio(len(expected)):
            if is_clear.any():
                return self._refined(residuals, float(cycles[(powers * is_clear).argmax()]), found)
            if (calendar := self._short_season(found, degree)) is None:
                return None
        # The calendar's period may only lie on the flank of another's peak.
        nearest = float(cycles[(powers * (np.abs(cycles - self.span / calendar) < _RESOLVED)).argmax()])
        if abs(nearest - self.span / calendar) < 1 / _PADDING:
            return calendar
        other = self._refined(residuals, nearest, found)
        own, rival = (self._best_score([*found, each], degree) for each in (calendar, other))
        return other if rival < own - _CLEAR_BIC - math.log(len(self.x)) else calendar

    def _best_score(self, periods: Sequence[float], degree: int | None) -> float:
        return self._score(sorted(periods), *self.terms(sorted(periods), None, degree))

    def _short_season(self, found: Sequence[float], degree: int | None) -> float | None:
        """On few cycles the spectrum has no background beside its peak, so BIC judges a calendar period."""
        for period in _CALENDAR if self.has_dates and len(found) < MOST_PERIODS else ():
            if (
                period in found
                or period < 2 * self.step
                or not _LEAST_CYCLES <= self.span / period <= _FEW_CYCLES
            ):
                continue
            if self._best_score([*found, period], degree) < self._best_score(found, degree) - _CLEAR_BIC:
                return period
        return None

    def _spectrum(self, residuals: Floats) -> tuple[Floats, Floats, Floats]:
        """Cycles across the data, the power at each, and its ratio to that of the noise nearby."""
        from scipy import ndimage

        cells = min(max(round(self.span / self.step), 2), 16 * len(self.x), _MOST_CELLS)
        self.budget.spend(400 * _PADDING * cells, memory=64 * _PADDING * cells)
        places = np.rint((self.x - self.x[0]) / self.span * cells).astype(np.intp)
        binned, length = np.bincount(places, residuals * self.roots), _PADDING * (cells + 1)
        # Differences flatten the spectrum of a wandering series, so that its slope is not taken for a peak.
        correlation = _correlation(np.asarray(binned, np.float64))
        power = np.abs(np.fft.rfft(binned, length)) ** 2
        cycles = np.arange(len(power)) * cells / length
        flat = power * (1 + correlation**2 - 2 * correlation * np.cos(2 * np.pi * cycles / cells))
        medians = ndimage.median_filter(flat[::_PADDING], 2 * _BACKGROUND_CYCLES + 1, mode="reflect")
        ratios = flat / (np.interp(cycles, cycles[::_PADDING], medians) / math.log(2) + 1e-300)
        seen = cycles >= _LEAST_CYCLES
        return cycles[seen], power[seen], ratios[seen]

    def _least_ratio(self, tries: float) -> float:
        """The ratio is like F on 2 and as many degrees of freedom as its median has frequencies."""
        half_dof = min(2 * _BACKGROUND_CYCLES, len(self.x) / 2) / 2
        return half_dof * math.expm1(math.log(tries / _CHANCE) / half_dof)

    def _refined(self, residuals: Floats, cycles: float, found: Sequence[float]) -> float:
        """The best period nearby; or, if as good, a multiple of a known one or of the step."""
        from scipy import optimize

        harmonics = min(_REFINING_HARMONICS, self._most_harmonics(self.span / cycles), len(self.x) // 8)

        def design(period: float) -> Floats:
            rows = self._design([period], [harmonics], _HIGHEST_DEGREE)
            rows[-1] = residuals
            return rows

        correlation = _correlation(_solve(design(self.span / cycles))[0])

        def misfit(period: float) -> float:
            return self._whitened_misfit(design(period), correlation)

        shift = optimize.minimize_scalar(
            lambda shift: misfit(self.span / (cycles + shift)), bounds=(-0.25, 0.25), options={"xatol": 1e-11}
        ).x
        period = float(self.span / (cycles + shift))
        whole, limit = (
            max(round(period / self.step), 2) * self.step,
            misfit(period) * math.exp(_AS_GOOD / len(self.x)),
        )
        multiples = (old * max(round(period / old), 2) for old in found)
        for tidy in (
            *(_CALENDAR if self.has_dates else ()),
            *multiples,
            float(f"{whole:.3g}"),
            float(f"{whole:.12g}"),
        ):
            if abs(self.span / tidy - cycles) < 0.5 and misfit(tidy) <= limit:
                return tidy
        return period

    def _whitened_misfit(self, design: Floats, correlation: float) -> float:
        whitened = design * math.sqrt(1 - correlation**2)
        np.subtract(design[:, 1:], correlation * design[:, :-1], out=whitened[:, 1:])
        left = _solve(whitened)[0]
        return float(left @ left) + self._rounding

    def _most_harmonics(self, period: float) -> int:
        """Down to two points a cycle."""
        return max(1, min(MOST_HARMONICS, int(period / self.step / 2 + 0.05)))

    def _is_calendar(self, period: float) -> bool:
        return self.has_dates and period in _CALENDAR

    def _order(self, short: float, long: float) -> int:
        """Which harmonic of the long period the short one is, or 0."""
        order = round(long / short)
        return order * (order <= MOST_HARMONICS and abs(self.span / short - order * self.span / long) < 0.5)


def _correlation(values: Floats) -> float:
    return min(max(float(values[1:] @ values[:-1] / (values @ values + 1e-300)), 0.0), 0.99)


@kernel
def _fill_waves(x: Vector, frequencies: Vector, rows: Matrix) -> None:
    for row in range(len(rows)):
        turn, out = 2 * math.pi * frequencies[row // 2], rows[row]
        for i in range(len(x)):
            out[i] = sine(turn * (x[i] - x[0]), row % 2)


def _solve(design: Floats) -> tuple[Floats, int]:
    """The residuals of the last row on the others, and their rank."""
    terms, residuals = design[:-1], design[-1]
    energies, directions = np.linalg.eigh(terms @ terms.T)
    is_seen = energies > _DEPENDENT * energies[-1]
    inverse = directions[:, is_seen] / energies[is_seen] @ directions[:, is_seen].T
    for _ in range(2):  # the second pass regains the digits that normal equations lose
        residuals = residuals - inverse @ (terms @ residuals) @ terms
    return residuals, int(is_seen.sum())
