"""Finds the peaks of one spectrum: adds them where the residuals are largest, and refits.

A greedy choice can go wrong where peaks overlap. So once there are enough, some more are added and those
that matter least are taken out again, for as long as that lowers the cost. Nothing is random.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from curvesmith.fitting.arrays import Flags, Floats, Ints
from curvesmith.fitting.caching import cached_property
from curvesmith.fitting.likelihood import MEDIAN_SQUARE, pattern_score
from curvesmith.fitting.models.peaks.descent import Fitted, PeakSet, Spectrum
from curvesmith.fitting.models.peaks.scan import Bumps, Scanner, strongest
from curvesmith.fitting.models.peaks.shapes import AMPLITUDE, CENTER

_STEPS = 12
_VARIANCE_SHARE = 0.3  # of one point's: a step that gains less changes no choice
_ROUGH = 2e-3  # of the cost, while peaks are still missing
_OTHER_SIGN = 0.3  # of its gain counts for a dip among peaks, since the gap between two looks like one
_CLEAR_SKEW = 1.0
_TOGETHER = 0.15  # of the best gain: peaks that gain this much, and lie apart, are added in the same round
_RIDGE = 3e-3  # peaks adjust to a new neighbour only so far before they stop being linear
_AROUND = np.linspace([-1.3, -0.25, 0.7], [-0.7, 0.25, 1.3], 9, axis=1)  # a dip's sides and floor, in widths
_VISIBLE = 0.25  # of its height, which a dip must show against its sides
_LEAST_RIDGE = 1e-10  # where a refit will check the answer
_MUCH_WIDER = 10.0  # than a bump in the residuals: a peak so wide is not that bump, badly fitted
_PATIENCE = 3  # exchanges in a row that fail; twice as many while the residuals show a pattern
_WORTH_EXCHANGE = 1.0  # variances
_PATTERN = 1.5  # as `pattern_score`
_LOCAL_POINTS = 10  # on each side, at least, for the scatter near a peak
_EXACT = 1e-7  # of the size of y: residuals below this are no evidence of anything


@dataclass(frozen=True)
class Search:
    spectrum: Spectrum
    scanner: Scanner
    lower: Floats  # of a peak that may be any of the model's
    upper: Floats
    sign: float  # of most peaks
    other_sign: float = _OTHER_SIGN

    @staticmethod
    def each_sign(spectrum: Spectrum, lower: Floats, upper: Floats) -> list["Search"]:
        """One search for peaks or for dips, where the data or the bounds show which; otherwise both."""
        scanner = Scanner(spectrum.x, spectrum.roots)
        if lower[AMPLITUDE] >= 0 or upper[AMPLITUDE] <= 0:
            signs = [1.0 if upper[AMPLITUDE] > 0 else -1.0]
        else:
            left = (
                spectrum.y
                - spectrum.baseline @ (spectrum.y * spectrum.roots @ spectrum.baseline) / spectrum.roots
            )
            skew = np.nan_to_num(np.mean((left / np.sqrt(np.mean(left**2))) ** 3))
            signs = [1.0] if skew > _CLEAR_SKEW else [-1.0] if skew < -_CLEAR_SKEW else [1.0, -1.0]
        return [Search(spectrum, scanner, lower, upper, sign) for sign in signs]

    @cached_property
    def threshold(self) -> float:
        """In variances. The best peak in pure noise gains about 2·ln n, and this once in several hundred."""
        return 2 * math.log(len(self.spectrum.x)) + 2 * self.spectrum.shape.size + 8

    @cached_property
    def noise(self) -> float:
        """The variance of a weighted residual, from second differences, which a smooth signal leaves out."""
        spectrum = self.spectrum
        bends = np.diff(spectrum.y, 2) * spectrum.roots[1:-1]
        variance = float(np.median(bends**2) or np.mean(bends**2)) / (6 * MEDIAN_SQUARE)
        return max(variance, self._least_variance)

    def no_peaks(self) -> PeakSet:
        return self.free_peaks(np.empty(0), np.empty(0), np.empty(0))

    def free_peaks(self, centers: Floats, widths: Floats, signs: Floats) -> PeakSet:
        """Each keeps its sign, and cannot shrink onto a single point."""
        shape = self.spectrum.shape
        lower, upper = (np.tile(limit, (len(centers), 1)) for limit in (self.lower, self.upper))
        lower[signs > 0, AMPLITUDE] = max(self.lower[AMPLITUDE], 0)
        upper[signs < 0, AMPLITUDE] = min(self.upper[AMPLITUDE], 0)
        narrowest = np.minimum(self.scanner.spacing, widths / 2)
        columns = shape.width_columns
        floor = shape.flat_peaks(centers, narrowest)[:, columns]
        lower[:, columns] = np.clip(floor, lower[:, columns], upper[:, columns])
        values = np.clip(shape.flat_peaks(centers, widths), lower, upper)
        return PeakSet(values, lower, upper, np.full(len(centers), -1))

    def find(self, seeds: PeakSet, count: int) -> Fitted:
        """`count` peaks, the seeds among them."""
        best = self._refit(seeds)
        if best.size == count:
            return best
        best = self._grow(best, count)
        for _ in range(_PATIENCE):
            if (cancelling := self._cancelling(best.peaks)).any():
                best = replace(self, other_sign=0.0)._grow(self._without(best, cancelling), count)
        return self._exchange(best)

    def _grow(self, fitted: Fitted, count: int) -> Fitted:
        while fitted.size < count:
            fitted = self._refit(fitted.peaks.join(self._additions(fitted, count - fitted.size)[0]), _ROUGH)
        return self._refit(fitted.peaks)

    def _exchange(self, best: Fitted) -> Fitted:
        """By turns it adds peaks or splits them, and drops by a cautious or a bold estimate of the loss."""
        count, added, split, failures = best.size, self.no_peaks(), self.no_peaks(), 0
        adder = self
        for turn in range(2 * (_PATIENCE + count)):
            splits, most = turn % 2 and (best.peaks.slots < 0).any(), 1 + count // 8
            if splits:
                chosen = self._worst_fitted(best, most, split)
                other = self._refit(best.peaks.take(~chosen).join(self._halves(best.peaks.take(chosen))))
            else:
                other = self._refit(best.peaks.join(extra := adder._additions(best, most, added)[0]))
            while (spare := other.size - count) > 0:
                losses = self._losses(other, _LEAST_RIDGE if (turn + 1) % 4 >= 2 else _RIDGE / 10)
                other = self._without(other, self._least_needed(other, losses, spare))
            if self._cancelling(other.peaks).any():
                adder = replace(self, other_sign=0.0)
            elif other.cost < best.cost * (1 - _WORTH_EXCHANGE / len(self.spectrum.x)):
                best, failures = other, 0
                continue
            added, split = (
                (added, split.join(best.peaks.take(chosen))) if splits else (added.join(extra), split)
            )
            failures += 1
            has_pattern = pattern_score(best.residuals[None])[0] > _PATTERN
            if failures >= _PATIENCE * (1 + has_pattern) or best.cost <= self.spectrum.rounding:
                break
        return best

    def _worst_fitted(self, fitted: Fitted, most: int, tried: PeakSet) -> Flags:
        peaks, (squares, points) = fitted.peaks, self._squares_near(fitted)
        excess = (squares - points * fitted.cost / len(fitted.residuals)) / np.sqrt(points)
        excess[self._overlap(peaks.values, tried.values, 0.1).any(axis=1)] = -fitted.cost
        chosen = np.zeros(fitted.size, bool)
        chosen[np.argsort(np.where(peaks.slots < 0, -excess, np.inf))[:most]] = True
        return np.asarray(chosen & (peaks.slots < 0))

    def _halves(self, peaks: PeakSet) -> PeakSet:
        """Two narrower peaks side by side, in place of each."""
        shape, both = self.spectrum.shape, peaks.join(peaks)
        both.values[:, CENTER] += np.repeat([-0.2, 0.2], len(peaks.values)) * shape.fwhm(both.values)
        both.values[:, shape.width_columns] *= 0.7
        both.values[:, AMPLITUDE] *= 0.6
        return both

    def count(self, most: int) -> Fitted:
        """As many peaks as stand out of the noise, from 1 to `most`."""
        best = self.spectrum.fitted(self.no_peaks())
        for _ in range(2 * most):
            noise = min(self.noise, max(best.cost / self._dof(best), self._least_variance))
            extra, gains = self._additions(best, most - best.size)
            # A gain is underestimated until the peak has been fitted, so the doubtful ones get a trial.
            if best.size and gains[0] < self.threshold * noise / 2:
                break
            other = self._refit(best.peaks.join(extra))
            best, gained = other, best.cost - other.cost
            if best.size == most or gained < self.threshold * noise / 2:
                break
        needed = np.zeros(best.size, bool)
        while best.size > 1:
            limits = self._least_losses(best)
            shares = np.where(needed, np.inf, self._losses(best, _LEAST_RIDGE) / limits)
            if not shares.min() < 2:
                break
            for dropped in (
                self._least_needed(best, shares, max(1, min(int((shares < 0.5).sum()), best.size - 1))),
                shares == shares.min(),
            ):
                other = self._without(best, dropped)
                if is_spare := other.size and other.cost - best.cost < limits[dropped].sum():
                    break
            best, needed = (other, needed[~dropped]) if is_spare else (best, needed | dropped)
        return best

    def own_bump(self, bumps: Bumps) -> int:
        """Of those at one place, the best until they first weaken with width. Wider ones hold neighbours."""
        scores, octaves = self.sign * bumps.scores, np.log2(bumps.widths / bumps.widths.min()).astype(np.intp)
        best = np.full(octaves.max() + 2, -np.inf)
        np.maximum.at(best, octaves, scores)
        crests = np.flatnonzero((best[:-1] > best[1:]) & (best[:-1] > math.sqrt(self.threshold * self.noise)))
        return int(np.where(octaves <= crests.min(initial=len(best)), scores, -np.inf).argmax())

    def unexplained(self, fitted: Fitted, centers: Floats) -> Flags:
        """At which of `centers` the residuals hold a clear peak, while the fit has none."""
        values, bumps = fitted.peaks.values, self.scanner.contrasts(fitted.residuals)
        found = strongest(bumps, self.sign * bumps.scores - math.sqrt(self.threshold * self.noise), 100)
        shows = np.abs(centers[:, None] - found.centers) <= found.widths
        widths = np.where(shows, found.widths, np.inf).min(axis=1, initial=np.inf)[:, None]
        fwhm = self.spectrum.shape.fwhm(values)
        has = (np.abs(centers[:, None] - values[:, CENTER]) <= fwhm / 2) & (fwhm < _MUCH_WIDER * widths)
        return np.asarray(shows.any(axis=1) & ~has.any(axis=1))

    @cached_property
    def _least_variance(self) -> float:
        return _EXACT**2 * float(np.mean((self.spectrum.y * self.spectrum.roots) ** 2)) + 1e-300

    def _dof(self, fitted: Fitted) -> int:
        return max(len(fitted.residuals) - fitted.peaks.values.size - int(self.spectrum.baseline.shape[1]), 1)

    def _refit(self, peaks: PeakSet, tolerance: float = 0.0) -> Fitted:
        return self.spectrum.descend(peaks, max(tolerance, _VARIANCE_SHARE / len(self.spectrum.x)), _STEPS)

    def _without(self, fitted: Fitted, dropped: Flags) -> Fitted:
        return self._refit(fitted.peaks.take(~dropped))

    def _cancelling(self, peaks: PeakSet) -> Flags:
        """The dips that make no dip in the curve. They cancel peaks, and both then grow without end."""
        shape, values = self.spectrum.shape, peaks.values
        is_dip = (values[:, AMPLITUDE] * self.sign < 0) & (peaks.slots < 0)
        if is_dip.any():
            dips = values[is_dip]
            x = dips[:, CENTER, None, None] + shape.fwhm(dips)[:, None, None] * _AROUND
            curve = shape.formula.value_tape.evaluate(values, x.reshape(1, 1, -1))[0].sum(axis=0)
            before, inside, after = np.median(curve.reshape(x.shape), axis=2).T
            is_dip[is_dip] = (inside - (before + after) / 2) / shape.heights(dips) < _VISIBLE
        return np.asarray(is_dip)

    def _candidates(self, residuals: Floats, count: int) -> PeakSet:
        found = []
        for bumps, share in ((self.scanner.contrasts(residuals), 1), (self.scanner.levels(residuals), 4)):
            found.append(strongest(bumps, bumps.scores**2 * self._preference(bumps.scores), count // share))
        centers, widths, scores = Bumps(*map(np.concatenate, zip(*found, strict=True)))
        x = self.spectrum.x  # one more, so that there is a candidate even where nothing is left to fit
        return self.free_peaks(
            np.append(centers, x[len(x) // 2]),
            np.append(widths, (x[-1] - x[0]) / 4),
            np.append(scores, self.sign),
        )

    def _preference(self, signs: Floats) -> Floats:
        is_allowed = np.where(signs > 0, self.upper[AMPLITUDE] > 0, self.lower[AMPLITUDE] < 0)
        return np.asarray(np.where(signs * self.sign > 0, 1.0, self.other_sign) * is_allowed)

    def _additions(self, fitted: Fitted, most: int, tried: PeakSet | None = None) -> tuple[PeakSet, Floats]:
        """The best new peaks and their gains, given that the old ones adjust to them: a score test."""
        spectrum, old = self.spectrum, fitted.peaks
        new = self._candidates(fitted.residuals, 12 + min(2 * most, 36))
        both = old.join(new)
        both.values[fitted.size :, AMPLITUDE] = 0  # so only their amplitudes have slopes
        matrix, gradient, lengths = spectrum.normal_equations(both.values, fitted.residuals)
        fresh = np.arange(fitted.size, len(both.values))
        free = np.flatnonzero((both.lower < both.upper).T & (np.arange(len(both.values)) < fitted.size))
        response = np.linalg.solve(matrix[free][:, free] + _RIDGE * np.eye(len(free)), matrix[free][:, fresh])
        curvatures = matrix.diagonal()[fresh] - np.vecdot(response.T, matrix[fresh][:, free]) + _RIDGE
        slopes = gradient[fresh] - gradient[free] @ response
        is_open = np.where(slopes > 0, new.upper[:, AMPLITUDE] > 0, new.lower[:, AMPLITUDE] < 0)
        gains = np.nan_to_num(slopes**2 / curvatures * is_open)
        merits = gains * self._preference(slopes)
        if tried is not None:
            merits[self._overlap(new.values, tried.values, 0.25).any(axis=1)] = 0
        clashes, chosen = self._overlap(new.values, new.values, 1.0), list[int]()
        for k in np.argsort(-merits, kind="stable").tolist():
            if chosen and (len(chosen) == most or not merits[k] > _TOGETHER * merits[chosen[0]]):
                break
            chosen += [] if clashes[k, chosen].any() else [k]
        # At its height without the others' help, a new peak lowers the cost from the first step on.
        new.values[:, AMPLITUDE] = gradient[fresh] / lengths[fresh] / (matrix.diagonal()[fresh] + _RIDGE)
        return new.take(np.array(chosen)), gains[chosen]

    def _overlap(self, first: Floats, second: Floats, share: float) -> Flags:
        """Which pairs are nearer than `share` of the sum of their widths."""
        fwhm = self.spectrum.shape.fwhm
        return np.abs(first[:, CENTER, None] - second[:, CENTER]) <= share * (
            fwhm(first)[:, None] + fwhm(second)
        )

    def _losses(self, fitted: Fitted, ridge: float) -> Floats:
        """What the cost would rise by without each peak, once the others have adjusted: Wald's test."""
        peaks = fitted.peaks
        matrix, _, lengths = self.spectrum.normal_equations(peaks.values, fitted.residuals)
        is_free = (peaks.lower < peaks.upper).T.ravel() | (np.arange(len(matrix)) < fitted.size)
        ridged = matrix[is_free][:, is_free] + ridge * np.eye(is_free.sum())
        variances = np.linalg.inv(ridged).diagonal()[: fitted.size]
        losses = (
            np.nan_to_num(peaks.values[:, AMPLITUDE] * lengths[: fitted.size], posinf=0, neginf=0) ** 2
            / variances
        )
        return np.where(peaks.slots < 0, losses, np.inf)

    def _least_needed(self, fitted: Fitted, losses: Floats, most: int) -> Flags:
        """Up to `most` peaks to drop at once. Of two that overlap, either may be spare but not both."""
        clashes, dropped = (
            self._overlap(fitted.peaks.values, fitted.peaks.values, 1.0),
            np.zeros(fitted.size, bool),
        )
        for k in np.argsort(losses, kind="stable")[:most].tolist():
            dropped[k] = not (clashes[k] & dropped).any()
        return dropped

    def _squares_near(self, fitted: Fitted) -> tuple[Floats, Ints]:
        """The sum of squared residuals around each peak, and of how many points."""
        x, values = self.spectrum.x, fitted.peaks.values
        centers, fwhm = values[:, CENTER], self.spectrum.shape.fwhm(values)
        middle = x.searchsorted(centers)
        first = np.maximum(np.minimum(x.searchsorted(centers - fwhm), middle - _LOCAL_POINTS), 0)
        last = np.minimum(np.maximum(x.searchsorted(centers + fwhm), middle + _LOCAL_POINTS), len(x))
        running = np.append(0, (fitted.residuals**2).cumsum())
        return running[last] - running[first], last - first

    def _least_losses(self, fitted: Fitted) -> Floats:
        """For each peak to be believed, given the scatter near it and how far the residuals run together."""
        residuals, dof, (squares, points) = fitted.residuals, self._dof(fitted), self._squares_near(fitted)
        variances = np.maximum(squares / points * len(residuals), fitted.cost) / dof
        correlation = min(max(float(residuals[1:] @ residuals[:-1]) / (fitted.cost + 1e-300), 0.0), 0.9)
        variances *= (1 + correlation) / (1 - correlation)
        return np.asarray(
            np.maximum(variances, self._least_variance) * dof * math.expm1(self.threshold / dof)
        )
