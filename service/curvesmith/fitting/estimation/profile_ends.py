"""The ends of profiles that all start from one fit, within the request's budget."""

from dataclasses import dataclass

import numpy as np

from curvesmith.fitting.arrays import SIDES, Flags, Floats, Ints, blocks
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.estimation.formulation import Formulation
from curvesmith.fitting.formula.interpreter import evaluate
from curvesmith.fitting.kernels import contiguous
from curvesmith.fitting.model import ProfileRequest
from curvesmith.fitting.problem.blocks import Blocks
from curvesmith.fitting.solvers.minimize import WORK_PER_CALL, minimize, pass_work, tapes_for
from curvesmith.fitting.solvers.profiles.bent import find_bent
from curvesmith.fitting.solvers.profiles.ends import find_ends
from curvesmith.fitting.solvers.profiles.quantities import Quantities
from curvesmith.fitting.solvers.profiles.walk import LEAST, RISE

_REDUCE = 'the number of points, series or parameters, or use intervals "asymptotic"'
_STEPS_TO_AN_END = 20
_MOST_AUTOMATIC_WORK = 2e9  # for one problem's profiles that nobody asked for
_AGREEMENT = 0.02  # of the rise, which is a hundredth of the distance to an end
_ALONG = np.linspace(-1, 1, 9)  # shares of the way to an end


@dataclass(frozen=True)
class EndFinder:
    problem: Formulation
    blocks: Blocks
    values: Floats
    factors: Floats
    quantities: Quantities
    budget: Budget
    count: int = 1  # blocks in each problem
    holds_shared: bool = False
    condensed: Blocks | None = None  # few points whose cost rises as that of `blocks` does, for a first try

    @property
    def _bounds(self) -> tuple[Floats, Floats]:
        predictor = self.problem.predictor
        if not self.holds_shared:
            return predictor.lower, predictor.upper
        is_shared = np.isin(predictor.names, self.problem.shared)
        return np.where(is_shared, self.values[:1], predictor.lower), np.where(
            is_shared, self.values[:1], predictor.upper
        )

    @property
    def _shared(self) -> int:
        return len(self.problem.shared) if self.count > 1 else 0

    def ends(self, rows: Ints, costs: Floats, request: ProfileRequest, wanted: Flags) -> Floats:
        """`rows` are the blocks of the request's series."""
        ends = np.full((*wanted.shape, 2), np.nan)
        if request.only_if_bent:
            self.clear_quadratic(rows, request, wanted)
            if not np.count_nonzero(wanted):
                return ends
            wanted = self.affordable(wanted)
        # A function of one parameter that rises or falls all the way has its ends at that parameter's.
        sources = self.quantities.sources
        follows = wanted & (sources >= 0)
        if not follows.any():
            self._walk(rows, costs, request, wanted, ends)
            return ends
        first = wanted & ~follows
        for place in np.flatnonzero(follows.any(axis=0)).tolist():
            first[:, sources[place]] |= follows[:, place]
        self._walk(rows, costs, request, first, ends)
        for place in np.flatnonzero(follows.any(axis=0)).tolist():
            series = follows[:, place].nonzero()[0]
            ends[series, place] = self._mapped(place, rows[series], ends[series, sources[place]])
        self._walk(rows, costs, request, follows & np.isnan(ends).any(axis=2), ends)
        return ends

    def affordable(self, wanted: Flags) -> Flags:
        work = 2 * _STEPS_TO_AN_END * self.count * pass_work(self.problem.predictor, self.blocks)
        return np.asarray(wanted & (wanted.cumsum(axis=1) * work <= _MOST_AUTOMATIC_WORK))

    def _mapped(self, place: int, rows: Ints, ends: Floats) -> Floats:
        """A quantity's ends from those of its one parameter; NaN if it turns or has a pole between them."""
        k, quantities = int(self.quantities.involves[place].argmax()), self.quantities
        values, out = self.values[rows].repeat(len(_ALONG), axis=0), np.empty((2, len(rows) * len(_ALONG), 1))
        estimate = self.values[rows, k, None]
        values[:, k] = np.where(
            _ALONG == 0,
            estimate,
            estimate * (1 - np.abs(_ALONG)) + ends[:, (_ALONG > 0) * 1] * np.abs(_ALONG),
        ).ravel()
        evaluate(
            quantities.tapes, place, values, quantities.constants[:, rows].repeat(len(_ALONG), axis=1), out
        )
        mapped = out[1].reshape(len(rows), -1)
        rises, falls = (
            (mapped[:, 1:] >= mapped[:, :-1]).all(axis=1),
            (mapped[:, 1:] <= mapped[:, :-1]).all(axis=1),
        )
        pairs = np.where(rises[:, None], mapped[:, [0, -1]], mapped[:, [-1, 0]])
        return np.where((rises != falls)[:, None], pairs, np.nan)

    def _walk(self, rows: Ints, costs: Floats, request: ProfileRequest, wanted: Flags, ends: Floats) -> None:
        if not np.count_nonzero(wanted):
            return
        series, places = (each.repeat(2) for each in wanted.nonzero())
        sides = np.arange(len(series)) % 2
        widths, values = request.widths[series, places], request.values[series, places]
        steps = SIDES[sides] * np.where(widths > 0, widths, np.where(values == 0, 1, 0.3 * np.abs(values)))
        targets = np.array([steps, costs[series], request.rises[series], widths]).T
        starts = self.values[rows[series]] if self.count == 1 else np.tile(self.values, (len(series), 1))
        ends[series, places, sides] = self.follow(np.array([rows[series], places]).T, starts, targets)

    def clear_quadratic(
        self, rows: Ints, request: ProfileRequest, wanted: Flags, is_stand_in: bool = False
    ) -> None:
        predictor, undetermined = self.problem.predictor, wanted & np.isnan(request.widths)
        each = self.count * pass_work(predictor, self.blocks) * wanted.shape[1] / 2
        asking = np.flatnonzero(wanted.any(axis=1))
        for part in blocks(len(asking), int(each / WORK_PER_CALL * 2**16)):
            series = asking[part]
            self.budget.spend(each * len(series), _REDUCE)
            find_bent(
                tapes_for(predictor, self.blocks), self.blocks, self.count, self._shared, rows[series],
                self.values, contiguous(self.factors), *self._bounds, self.quantities, request.rises[series],
                is_stand_in, flags := wanted[series],
            )  # fmt: skip
            wanted[series] = flags
        wanted |= undetermined

    def follow(self, tasks: Ints, starts: Floats, targets: Floats) -> Floats:
        if self.condensed is None:
            return self._follow(self.blocks, tasks, starts, targets)
        owners, fits, moved = tasks[:, 0], starts.copy(), targets.copy()
        moved[:, LEAST] += self._costs(self.condensed, starts, owners) - self._costs(
            self.blocks, starts, owners
        )
        ends = self._follow(self.condensed, tasks, fits, moved)
        # One pass over all the points shows whether they agree that the last fit is at the end, or inside.
        rises = (self._costs(self.blocks, fits, owners) - targets[:, LEAST]) / targets[:, RISE]
        holds = np.where(np.isinf(ends) | (ends == 0), rises < 1, np.abs(rises - 1) < _AGREEMENT)
        ends[~holds] = self._follow(self.blocks, tasks[~holds], starts[~holds], targets[~holds])
        return ends

    def _costs(self, data: Blocks, values: Floats, owners: Ints) -> Floats:
        return minimize(self.problem.predictor, data, values, self.budget, owners, steps=0).cost

    def _follow(self, data: Blocks, tasks: Ints, fits: Floats, targets: Floats) -> Floats:
        predictor, ends = self.problem.predictor, np.empty(len(tasks))
        each = _STEPS_TO_AN_END * self.count * pass_work(predictor, data)
        for part in blocks(len(tasks), int(10 * each / WORK_PER_CALL * 2**16)):
            self.budget.spend(each * len(tasks[part]), _REDUCE)
            own = contiguous(fits[part.start * self.count : part.stop * self.count])
            find_ends(
                tapes_for(predictor, data), data, self.count, self._shared, np.ascontiguousarray(tasks[part]),
                own, *self._bounds, self.quantities, contiguous(targets[part]), ends[part],
            )  # fmt: skip
        return ends
