"""The cost of many candidates, each with its linear parameters at their best, and the pick among them."""

import math

import numpy as np

from curvesmith.fitting.formula.interpreter import ROW, VARIABLES, Tapes
from curvesmith.fitting.intrinsics import pointer
from curvesmith.fitting.kernels import IntVector, Matrix, Tensor, kernel
from curvesmith.fitting.problem.blocks import COUNT, Blocks
from curvesmith.fitting.problem.predictor import LINEAR_TAPE
from curvesmith.fitting.problem.residuals import columns_of
from curvesmith.fitting.solvers.levenberg_marquardt import new_workspace, project_all, set_bounds
from curvesmith.fitting.vectors import copy, dot


@kernel
def score(
    tapes: Tapes,
    blocks: Blocks,
    candidates: Tensor,
    lower: Matrix,
    upper: Matrix,
    weighted_y: Matrix,
    costs: Matrix,
) -> None:
    """Fill `costs`, (series, candidates).

    Give `weighted_y` if all series have the same columns, in one chunk, with no offset and no bounds. Those
    are then made orthogonal once, and a series costs only its products with them.
    """
    work, values = new_workspace(tapes, blocks, 1, 0), np.empty((1, candidates.shape[2]))
    linear, first, n = (
        columns_of(tapes, LINEAR_TAPE),
        tapes.table[LINEAR_TAPE, VARIABLES] * ROW,
        blocks.spans[0, COUNT],
    )
    squares = np.empty(len(weighted_y))
    for other in range(len(weighted_y)):
        squares[other] = dot(pointer(weighted_y, other * n), pointer(weighted_y, other * n), n)
    for series in range(1 if len(weighted_y) else len(costs)):
        set_bounds(lower, upper, series, work)
        for number in range(candidates.shape[1]):
            copy(candidates[series % len(candidates), number], values)
            for k in range(linear):
                values[0, k] = min(max(0.0, work.space.lower[0, k]), work.space.upper[0, k])
            cost = project_all(tapes, blocks, series, values, math.inf, work)
            costs[series, number] = cost if cost < math.inf else math.inf
            for other in range(1, len(weighted_y)):
                costs[other, number] = squares[other] if cost < math.inf else math.inf
            for k in range(linear if len(weighted_y) and cost < math.inf else 0):
                column, length = pointer(work.scratch.memory, first + k * ROW), work.trial_r_factors[0, k, k]
                inverse = 1 / (length * work.scratch.scales[k]) if length else 0.0
                for other in range(1, len(weighted_y)):
                    costs[other, number] -= (dot(column, pointer(weighted_y, other * n), n) * inverse) ** 2


@kernel
def pick_winners(candidates: Tensor, costs: Matrix, signed: int, starts: Tensor) -> None:
    """Fill `starts` with the best of as many groups, best first. The best overall would lie in one basin.

    Groups are runs of candidates, or are split by the sign of the parameter `signed` if that is not −1.
    """
    count, groups = costs.shape[1], starts.shape[1]
    best = np.empty(groups, np.intp)
    for series in range(len(costs)):
        own = candidates[series % len(candidates)]
        for group in range(groups):
            best[group] = group * count // groups
        for number in range(count):
            group = number * groups // count
            if signed >= 0 and groups > 1:
                group = min(group - group % 2 + (own[number, signed] < 0), groups - 1)
            if costs[series, number] < costs[series, best[group]] or (
                signed >= 0
                and groups > 1
                and (own[best[group], signed] < 0) != group % 2 == (own[number, signed] < 0)
            ):
                best[group] = number
        for group in range(groups):
            place = 0
            for other in range(groups):
                difference = costs[series, best[other]] - costs[series, best[group]]
                place += difference < 0 or (not difference > 0 and other < group)
            copy(own[best[group]], starts[series, place])


@kernel
def pick_basins(candidates: Tensor, costs: Matrix, neighbours: IntVector, starts: Tensor) -> None:
    """Fill `starts` with the lowest candidates that none of their `neighbours` beats, and then with NaN.

    A ripple on the plateau, nearer to the mean cost than to the least, is no basin and is slow to descend
    from.
    """
    count, wanted = costs.shape[1], starts.shape[1]
    best = np.empty(wanted + 1, np.intp)
    for series in range(len(costs)):
        own, least, total, defined, found = costs[series], math.inf, 0.0, 0, 0
        for number in range(count):
            least = min(least, own[number])
            total, defined = (
                (total + own[number], defined + 1) if own[number] < math.inf else (total, defined)
            )
        for number in range(count):
            is_lowest = own[number] <= max(least, (least + total / defined) / 2)
            for offset in neighbours[: len(neighbours) * is_lowest]:
                is_lowest &= number < offset or own[number] < own[number - offset]
                is_lowest &= number + offset >= count or own[number] <= own[number + offset]
            place = found
            while is_lowest and place and own[number] < own[best[place - 1]]:
                best[place] = best[place - 1]
                place -= 1
            best[place], found = number, min(found + is_lowest, wanted)
        for place in range(wanted):
            for k in range(starts.shape[2]):
                starts[series, place, k] = (
                    candidates[series % len(candidates), best[place], k] if place < found else math.nan
                )
