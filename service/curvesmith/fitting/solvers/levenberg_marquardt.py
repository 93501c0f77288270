"""Levenberg-Marquardt with bounds, for one block or for many that share parameters.

Near the optimum the cost is flat to rounding when the parameters have only half their digits. From there on a
step is judged by whether it shrinks the gradient, and the rest of the digits follow. Gauss-Newton steps
converge only linearly where residuals are large, so there the last two give a secant correction (Anderson, J.
ACM 12, 1965).
"""

import math
from typing import NamedTuple

import numpy as np

from curvesmith.fitting.arrays import EPSILON
from curvesmith.fitting.formula.interpreter import (
    LANES,
    PARAMETERS,
    ROW,
    Tapes,
    run,
    set_parameters,
    set_variables,
)
from curvesmith.fitting.intrinsics import pointer
from curvesmith.fitting.kernels import (
    FlagVector,
    IntVector,
    Matrix,
    Tensor,
    Vector,
    inline,
    kernel,
    subroutine,
)
from curvesmith.fitting.problem.blocks import COUNT, Blocks
from curvesmith.fitting.problem.predictor import JACOBIAN_TAPE, LINEAR_TAPE
from curvesmith.fitting.problem.residuals import Scratch, columns_of, fold, linearize, new_scratch
from curvesmith.fitting.solvers.projection import column_length, is_least_squares, project
from curvesmith.fitting.solvers.schur import LEAST_DAMPING, StepSpace, multiply, solve_step
from curvesmith.fitting.vectors import copy, dot

CAUTIOUS_DAMPING = 1e-3  # to begin with far from an optimum; near one, begin with LEAST_DAMPING

_NEGLIGIBLE = 1e-11  # a share of the cost that no statistic can tell from nothing
_CLOSE = 1e-2  # with less of the cost to gain, the gradient is about linear in the parameters
_LAST_DIGITS = 2e-12  # a change of every parameter by this share of itself is the last that matters
_MOST_TINY_REJECTIONS = 4  # a formula that cancels inside is noisier than its estimated rounding
_CREEP, _CREEP_STEPS = 1e-7, 12  # a descent that gains less of its cost in so many steps is only creeping
_GOOD, _POOR = 0.75, 0.25  # the usual ratios of actual to predicted reduction (Nocedal and Wright, §4.1)

TARGET, WEIGHT = range(2)

# The rows of `Workspace.vectors`.
_TRIAL, _STEP, _CHANGE, _PLAIN_STEP, _MOVE, _CORRECTION, _OTHER_CHANGE = range(7)


class Workspace(NamedTuple):
    r_factors: Tensor  # (blocks, parameters + 1, parameters + 1), at the values that a descent returns
    trial_r_factors: Tensor
    vectors: Tensor
    projected: FlagVector  # the linear parameters that are solved for exactly
    space: StepSpace  # its bounds are the caller's to fill in
    linear_space: StepSpace
    linear_steps: Tensor
    scratch: Scratch


class Penalty(NamedTuple):
    """A further residual, weight·(target − quantity), in one block. A weight of 0 is none."""

    tapes: Tapes  # their outputs are a quantity's slopes in the parameters that it involves, and its value
    tape: int
    involves: FlagVector
    constants: Matrix  # (the tapes' variables, blocks)
    member: int  # counted from the descent's first block
    aim: Vector  # the target and the weight


@kernel
def _new_space(count: int, size: int) -> StepSpace:
    vectors, rows = np.empty((4, count, size)), np.empty((2, size + 1))
    triangles = np.empty((count + 1, size + 1, size + 1))
    return StepSpace(vectors[0], vectors[1], vectors[2], rows[0], vectors[3], triangles, rows[1])


@kernel
def new_workspace(tapes: Tapes, blocks: Blocks, count: int, least_memory: int) -> Workspace:
    size = tapes.table[JACOBIAN_TAPE, PARAMETERS]
    projected = np.empty(size, np.bool_)
    for k in range(size):
        projected[k] = k < columns_of(tapes, LINEAR_TAPE) and is_least_squares(blocks)
    return Workspace(
        np.empty((count, size + 1, size + 1)),
        np.empty((count, size + 1, size + 1)),
        np.empty((_OTHER_CHANGE + 1, count, size)),
        projected,
        _new_space(count, size),
        _new_space(1, size),
        np.empty((2, 1, size)),
        new_scratch(tapes, blocks, least_memory),
    )


@inline
def _inner(left: Matrix, right: Matrix) -> float:
    return dot(pointer(left, 0), pointer(right, 0), left.size)


@inline
def cost_rounding_error(cost: float, rounding: float, n: int) -> float:
    """From the length that rounding alone would give the residuals; its products with them mostly cancel."""
    return float(rounding * (rounding + np.sqrt(cost * 64 / n)))


@subroutine
def evaluate_quantity(penalty: Penalty, block: int, values: Vector, memory: Vector) -> int:
    """Returns where its outputs' rows begin."""
    set_variables(penalty.constants, block, 1, memory)
    set_parameters(penalty.tapes, penalty.tape, values, memory)
    return run(penalty.tapes, penalty.tape, memory, 1)


@subroutine
def add_penalty(penalty: Penalty, block: int, values: Vector, r_factor: Matrix, memory: Vector) -> float:
    """Fold its row into R, and return its cost."""
    size, first = len(values), evaluate_quantity(penalty, block, values, memory)
    source = first
    for k in range(size):
        source += ROW * penalty.involves[k]
    memory[source] = residual = penalty.aim[TARGET] - memory[source]
    for k in range(size, -1, -1):  # spread out to one row for each parameter
        value = memory[source] * penalty.aim[WEIGHT] if k == size or penalty.involves[k] else 0.0
        source -= ROW if k == size or penalty.involves[k] else 0
        for i in range(LANES):
            memory[first + k * ROW + i] = value if i == 0 and abs(value) < 1e150 else 0.0
    fold(r_factor, size, memory, first, LANES)
    return float((residual * penalty.aim[WEIGHT]) ** 2)


@subroutine
def project_all(
    tapes: Tapes, blocks: Blocks, first: int, values: Matrix, usual_cost: float, work: Workspace
) -> float:
    cost, space = 0.0, work.space
    for b in range(len(values)):
        cost += project(
            tapes, blocks, first + b, values[b : b + 1], space.lower[b : b + 1], space.upper[b : b + 1],
            work.projected, usual_cost, work.trial_r_factors, work.linear_space, work.linear_steps,
            work.scratch,
        )  # fmt: skip
    return cost


@subroutine
def _linearize_all(
    tapes: Tapes,
    blocks: Blocks,
    first: int,
    values: Matrix,
    penalty: Penalty,
    r_factors: Tensor,
    scratch: Scratch,
) -> tuple[float, float]:
    """The cost, and the length that rounding errors alone would give the residuals."""
    total = squares = 0.0
    for b in range(len(values)):
        cost, rounding = linearize(tapes, JACOBIAN_TAPE, blocks, first + b, values[b], r_factors[b], scratch)
        for k in range(values.shape[1]):  # each parameter's last digit adds its own
            rounding += EPSILON * abs(values[b, k]) * column_length(r_factors[b], k)
        if penalty.aim[WEIGHT] and b == penalty.member:
            cost += add_penalty(penalty, first + b, values[b], r_factors[b], scratch.memory)
        total, squares = total + cost, squares + rounding * rounding
    return (total, math.sqrt(squares)) if total + squares < math.inf else (math.inf, 1.0)


@subroutine
def update_scales(r_factors: Tensor, shared: int, memory: float, scales: Matrix) -> None:
    """Column lengths. They fade slowly, so that a parameter that loses its effect cannot run off."""
    count, size = scales.shape
    for k in range(size):
        longest = 0.0
        for b in range(count):
            scales[b, k] = max(
                column_length(r_factors[b], k), memory * scales[b, k] if memory else 0.0, 1e-300
            )
            longest = max(longest, scales[b, k])
        for b in range(count if k >= size - shared else 0):
            scales[b, k] = longest


@subroutine
def damped_step(r_factors: Tensor, shared: int, values: Matrix, damping: float, work: Workspace) -> float:
    """Sets the vectors _STEP and _CHANGE, and returns the predicted reduction."""
    for k in range(values.shape[1]):
        work.space.dampings[k] = math.sqrt(LEAST_DAMPING if work.projected[k] else damping)
    return solve_step(
        r_factors, values.shape[1], shared, values, work.space, work.vectors[_STEP], work.vectors[_CHANGE]
    )


@subroutine
def _attainable(r_factors: Tensor, shared: int, values: Matrix, work: Workspace) -> float:
    """The reduction that an undamped step promises."""
    size, total = values.shape[1], 0.0
    for k in range(size):
        if len(values) > 1 or not work.space.lower[0, k] < values[0, k] < work.space.upper[0, k]:
            return abs(damped_step(r_factors, shared, values, LEAST_DAMPING, work))
        total += r_factors[0, k, size] ** 2
    return total


@subroutine
def _accelerate(r_factors: Tensor, vectors: Tensor) -> bool:
    """Add the secant correction to _STEP if it is moderate. _PLAIN_STEP is the last step without its own."""
    step, change, other, correction = (
        vectors[_STEP],
        vectors[_CHANGE],
        vectors[_OTHER_CHANGE],
        vectors[_CORRECTION],
    )
    steps, corrections, size = pointer(step, 0), pointer(correction, 0), step.shape[1]
    plain, move = pointer(vectors[_PLAIN_STEP], 0), pointer(vectors[_MOVE], 0)
    for i in range(step.size):
        corrections[i], plain[i] = plain[i] - steps[i], steps[i]
    multiply(r_factors, size, correction, other)
    share = _inner(change, other) / _inner(other, other)
    for i in range(step.size):
        corrections[i] = share * (move[i] - corrections[i])
    multiply(r_factors, size, correction, other)
    length = _inner(change, change)
    if not (_inner(other, change) > -0.9 * length and _inner(other, other) < 25 * length):
        return False
    for i in range(step.size):
        steps[i] += corrections[i]
    return True


@subroutine
def _take_step(values: Matrix, work: Workspace) -> tuple[float, float]:
    """Sets _TRIAL. Returns the largest relative change, and the squared length of the damped part."""
    trial, step, space, moved, length = work.vectors[_TRIAL], work.vectors[_STEP], work.space, 0.0, 1e-300
    for b in range(len(values)):
        for k in range(values.shape[1]):
            low, high, value = space.lower[b, k], space.upper[b, k], values[b, k]
            trial[b, k] = (
                low
                if step[b, k] <= low - value
                else high
                if step[b, k] >= high - value
                else value + step[b, k]
            )
            moved = max(moved, abs(step[b, k] / value) if step[b, k] else 0.0)
            length += 0.0 if work.projected[k] else (step[b, k] * space.scales[b, k]) ** 2
    return moved, length


@subroutine
def descend(
    tapes: Tapes,
    blocks: Blocks,
    first: int,
    shared: int,
    values: Matrix,
    penalty: Penalty,
    tolerance: float,
    most_steps: int,
    damping: float,
    work: Workspace,
) -> tuple[float, float, float, float]:
    """Go downhill, in place, until less than `tolerance` of the cost is left to gain.

    `values` has a row for each block from `first` on. Returns the cost, the length of rounding in the
    residuals, the reduction that an undamped step still promises, and 1 unless the steps ran out.
    """
    here, there, vectors, n, projects = work.r_factors, work.trial_r_factors, work.vectors, 0, False
    trial, step, change = vectors[_TRIAL], vectors[_STEP], vectors[_CHANGE]
    for b in range(len(values)):
        n += blocks.spans[first + b, COUNT]
    for k in range(values.shape[1]):
        projects |= work.projected[k]
    if projects and damping > LEAST_DAMPING:
        project_all(tapes, blocks, first, values, 0.0, work)
    cost, rounding = _linearize_all(tapes, blocks, first, values, penalty, here, work.scratch)
    if cost == math.inf:
        for i in range(here.size):
            pointer(here, 0)[i] = 0.0
        return cost, rounding, 0.0, 1.0
    update_scales(here, shared, 0.0, work.space.scales)
    attainable, shrinkage, milestone = _attainable(here, shared, values, work), 1.0, cost
    rejected = has_overshot = is_close = False
    tiny_rejections = 0
    # The factors are from before the last step, so for exact standard errors that must be tiny.
    unseen = tolerance**0.25 if tolerance > _LAST_DIGITS**2 else 100 * _LAST_DIGITS
    for count in range(1, most_steps + 1):
        noise = rounding * rounding / 4
        enough = tolerance * cost + noise
        if attainable <= enough or tiny_rejections >= _MOST_TINY_REJECTIONS:
            return cost, rounding, attainable, 1.0
        predicted = damped_step(here, shared, values, damping, work)
        if not predicted > enough:
            if rejected or damping <= 2 * LEAST_DAMPING:
                return cost, rounding, attainable, 1.0
            damping = LEAST_DAMPING
            continue
        if count % _CREEP_STEPS == 0:
            if cost > milestone * (1 - _CREEP) and attainable > _CREEP * cost:
                return cost, rounding, attainable, 1.0
            milestone = cost
        is_accelerated = is_close and not rejected and _accelerate(here, vectors)
        if not is_close or rejected:
            copy(step, vectors[_PLAIN_STEP])
        moved, length = _take_step(values, work)
        is_last = moved * moved * shrinkage <= _LAST_DIGITS**2 or predicted * shrinkage <= tolerance * cost
        if is_last and predicted <= tolerance**0.4 * cost and moved <= unseen and attainable <= 2 * predicted:
            copy(trial, values)  # so short a step needs no look at the data
            return cost - predicted, rounding, predicted * shrinkage, 1.0

        copy(step, vectors[_MOVE])
        curvature, error = _inner(change, change) / length, cost_rounding_error(cost, rounding, n)
        new_cost = new_rounding = new_attainable = 0.0
        if projects and (has_overshot or count > 2 or predicted > _CLOSE * cost):
            new_cost = project_all(tapes, blocks, first, trial, cost, work)
        rejected = not new_cost <= cost * (1 + _NEGLIGIBLE) + 100 * error
        quality = 0.0
        if not rejected:
            new_cost, new_rounding = _linearize_all(tapes, blocks, first, trial, penalty, there, work.scratch)
            is_level = abs(cost - new_cost) <= error
            quality = 1.0 if is_level else (cost - new_cost) / predicted
            rejected = not (
                is_level or cost - new_cost > cost_rounding_error(new_cost, new_rounding, n) - error
            )
            if not rejected:
                new_attainable = _attainable(there, shared, trial, work)
                rejected = is_level and not new_attainable < attainable
        if rejected and is_accelerated:
            continue
        if rejected or quality < _POOR:  # this much more damping shortens the step 3 or 1.5 times
            damping = max((damping + curvature) * (3.0 if rejected else 1.5) - curvature, LEAST_DAMPING)
        elif not has_overshot and predicted <= math.sqrt(tolerance) * cost:
            damping = LEAST_DAMPING
        elif quality > _GOOD:
            damping = damping * (0.35 if has_overshot else 0.1) + LEAST_DAMPING
        if rejected:
            has_overshot, shrinkage = True, 1.0
            tiny_rejections += predicted < _NEGLIGIBLE * cost
            continue
        is_close, shrinkage = attainable < _CLOSE * cost, min(new_attainable / attainable, 1.0)
        cost, rounding, attainable = new_cost, new_rounding, new_attainable
        copy(trial, values)
        copy(there, here)
        update_scales(here, shared, 0.5, work.space.scales)
    return cost, rounding, attainable, 1.0 if attainable < max(_NEGLIGIBLE, tolerance) * cost else 0.0


@kernel
def no_penalty(tapes: Tapes, blocks: Blocks, work: Workspace) -> Penalty:
    return Penalty(tapes, 0, work.projected, blocks.x, 0, np.zeros(2))


@subroutine
def set_bounds(lower: Matrix, upper: Matrix, first_row: int, work: Workspace) -> None:
    """From arrays of one row for all, or one for each."""
    for b in range(len(work.space.lower)):
        copy(lower[(first_row + b) % len(lower)], work.space.lower[b])
        copy(upper[(first_row + b) % len(upper)], work.space.upper[b])


@kernel
def descend_each(
    tapes: Tapes,
    blocks: Blocks,
    owners: IntVector,
    shared: int,
    values: Matrix,
    lower: Matrix,
    upper: Matrix,
    tolerance: float,
    most_steps: int,
    damping: float,
    r_factors: Tensor,
    outcomes: Matrix,
) -> None:
    """One descent for each of `owners`, which is its first block. They divide the rows of `values` evenly."""
    count = len(values) // max(len(owners), 1)
    work = new_workspace(tapes, blocks, count, 0)
    penalty = no_penalty(tapes, blocks, work)
    for row in range(len(owners)):
        set_bounds(lower, upper, row * count, work)
        own = values[row * count : (row + 1) * count]
        outcome = descend(
            tapes, blocks, owners[row], shared, own, penalty, tolerance, most_steps, damping, work
        )
        outcomes[row, 0], outcomes[row, 1], outcomes[row, 2], outcomes[row, 3] = outcome
        copy(work.r_factors, r_factors[row * count : (row + 1) * count])
