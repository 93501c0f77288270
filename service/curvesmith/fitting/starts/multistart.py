"""Descents from many starts, with the laggards dropped on the way, and a judgement of the best."""

import math
from typing import NamedTuple

import numpy as np

from curvesmith.fitting.formula.interpreter import (
    CHUNK,
    OUTPUTS,
    ROW,
    VARIABLES,
    Tapes,
    memory_size,
    run,
    set_parameters,
    set_variables,
)
from curvesmith.fitting.kernels import FlagVector, Matrix, Tensor, Vector, kernel, subroutine
from curvesmith.fitting.likelihood import von_neumann_score
from curvesmith.fitting.problem.blocks import COUNT, X_START, Y_START, Blocks
from curvesmith.fitting.problem.predictor import LINEAR_TAPE
from curvesmith.fitting.problem.residuals import FACTOR, columns_of, evaluate_chunk
from curvesmith.fitting.solvers.levenberg_marquardt import (
    CAUTIOUS_DAMPING,
    cost_rounding_error,
    descend,
    new_workspace,
    no_penalty,
    set_bounds,
)
from curvesmith.fitting.solvers.minimize import STATIONARY
from curvesmith.fitting.solvers.schur import LEAST_DAMPING
from curvesmith.fitting.vectors import copy

POOL_SIZE = 6  # the best optimum, and enough rivals to leave three distinct ones
SAME, ALIKE = 1e-7, 1e-4  # shares of the cost: within which one optimum ties, and two descents agree
RIVAL_VARIANCES = 60.0  # above the best cost: t² at 99.9% on 4 degrees of freedom
PHASE_TAPE, DENOMINATOR_TAPE = range(2)

# The columns that `assess` fills.
STRENGTH, PATTERN, IS_STATIONARY, CYCLES, CANCELLATION = range(5)

_STAGE_STEPS = np.array([6, 14, 40, 200])  # for all starts, the best third, the best three and a new record
_ROUGH, _FINE = 1e-7, 1e-11  # tolerances: to tell optima apart, and to tell whether one is stationary
_VAST = 1e140  # a coefficient whose variance is about to overflow
_SLIGHT = 0.01  # of the cost, or of the spread of y
_HUGGING = 0.1  # a denominator at an end point, as a share of that at the next
SLIGHT_PATTERN = 2.0  # standard deviations of von Neumann's ratio


class Pool(NamedTuple):
    """Each series' best distinct optima, best first. A rank is a cost with no credit for rounding errors."""

    values: Tensor  # (series, POOL_SIZE, parameters)
    ranks: Matrix


class Screen(NamedTuple):
    """What a fit may not do: turn faster than the points can show, or have a denominator change sign."""

    tapes: Tapes
    most_cycles: Vector  # (1 or series,)


@subroutine
def _cycles(tapes: Tapes, blocks: Blocks, series: int, values: Vector, memory: Vector) -> float:
    """The most cycles that any wave makes across the data."""
    start, turn = blocks.spans[series, X_START], 0.0
    for k in range(len(blocks.x)):
        memory[k * ROW], memory[k * ROW + 1] = (
            blocks.x[k, start],
            blocks.x[k, start + blocks.spans[series, COUNT] - 1],
        )
    set_parameters(tapes, PHASE_TAPE, values, memory)
    first = run(tapes, PHASE_TAPE, memory, 2)
    for k in range(tapes.table[PHASE_TAPE, OUTPUTS]):
        turn = max(turn, abs(memory[first + k * ROW + 1] - memory[first + k * ROW]))
    return turn / math.tau


@subroutine
def _is_allowed(screen: Screen, blocks: Blocks, series: int, values: Vector, memory: Vector) -> bool:
    tapes, n = screen.tapes, blocks.spans[series, COUNT]
    most = screen.most_cycles[series % len(screen.most_cycles)]
    if most < math.inf and _cycles(tapes, blocks, series, values, memory) > most * (1 + 1e-6):
        return False
    for start in range(0, n - 1 if tapes.table[DENOMINATOR_TAPE, OUTPUTS] else 0, CHUNK - 1):
        count = min(CHUNK, n - start)
        set_variables(blocks.x, blocks.spans[series, X_START] + start, count, memory)
        set_parameters(tapes, DENOMINATOR_TAPE, values, memory)
        first = run(tapes, DENOMINATOR_TAPE, memory, count)
        for k in range(tapes.table[DENOMINATOR_TAPE, OUTPUTS]):
            for i in range(first + k * ROW, first + k * ROW + count - 1):
                if memory[i] * memory[i + 1] < 0:
                    return False
            # A pole that hugs an end only serves to fit that one point.
            low, high = first + k * ROW, first + k * ROW + count - 1
            if start == 0 and 0 < memory[low] / memory[low + 1] < _HUGGING:
                return False
            if start + count == n and 0 < memory[high] / memory[high - 1] < _HUGGING:
                return False
    return True


@subroutine
def _offer(values: Matrix, ranks: Vector, new: Vector, rank: float, noise: float) -> None:
    """Put an optimum in its place in a pool. Of two that tie the earlier stays."""
    last = len(ranks) - 1
    for k in range(len(ranks)):
        if abs(rank - ranks[k]) <= ALIKE * rank + 100 * noise:
            last = k
            break
    if not rank + noise < ranks[last] * (1 - SAME):
        return
    while last and rank < ranks[last - 1]:
        ranks[last] = ranks[last - 1]
        copy(values[last - 1], values[last])
        last -= 1
    ranks[last] = rank
    copy(new, values[last])


@kernel
def race(
    tapes: Tapes,
    blocks: Blocks,
    starts: Tensor,
    lower: Matrix,
    upper: Matrix,
    screen: Screen,
    independent: int,
    most_steps: int,
    pool: Pool,
    agreements: Vector,
) -> None:
    """Descend from `starts`, (series, count, parameters), in place, and offer the ends to the pool.

    `agreements` is set to how many of the first `independent` starts reached each series' best cost.
    """
    work = new_workspace(tapes, blocks, 1, memory_size(screen.tapes))
    penalty = no_penalty(tapes, blocks, work)
    count, state = starts.shape[1], np.empty((4, starts.shape[1]))
    ranks, noises, is_running, is_chosen = state[0], state[1], state[2], state[3]
    for series in range(len(starts)):
        set_bounds(lower, upper, series, work)
        record = pool.ranks[series, 0]
        for k in range(count):
            is_running[k] = (
                not starts.shape[2] or starts[series, k, -1] == starts[series, k, -1]
            )  # NaN is no start
            ranks[k], noises[k] = 0.0 if is_running[k] else math.inf, 0.0
        for stage in range(4):
            places = count if stage == 0 else max(4, count // 3) if stage == 1 else 3 if stage == 2 else 1
            for k in range(count):
                ahead = 0
                for other in range(count if places < count else 0):
                    ahead += ranks[other] < ranks[k] or (ranks[other] == ranks[k] and other < k)
                is_chosen[k] = ahead < places and (
                    ranks[k] < record * (1 - SAME) if stage == 3 else is_running[k] > 0
                )
            for k in range(count):
                if not is_chosen[k]:
                    continue
                values, damping = (
                    starts[series, k : k + 1],
                    CAUTIOUS_DAMPING if is_running[k] else LEAST_DAMPING,
                )
                tolerance, steps = (
                    _FINE if stage == 3 or count == 1 else _ROUGH,
                    min(_STAGE_STEPS[stage], most_steps),
                )
                cost, rounding, _, settled = descend(
                    tapes, blocks, series, 0, values, penalty, tolerance, steps, damping, work
                )
                rank, largest = cost + cost_rounding_error(cost, rounding, blocks.spans[series, COUNT]), 0.0
                for j in range(values.shape[1]):
                    largest = max(largest, abs(values[0, j]))
                # The last slight gains on the way to a limit are not worth coefficients that leave float64.
                rank *= 1 + _SLIGHT if largest > _VAST else 1.0
                is_allowed = rank < math.inf and _is_allowed(
                    screen, blocks, series, values[0], work.scratch.memory
                )
                ranks[k], noises[k], is_running[k] = (
                    rank if is_allowed else math.inf,
                    rounding * rounding,
                    1 - settled,
                )
                if stage == 3 or (settled and count == 1):
                    _offer(pool.values[series], pool.ranks[series], values[0], ranks[k], noises[k])
                    record = pool.ranks[series, 0]
        agreements[series] = 0
        for k in range(count):
            if not is_running[k] or ranks[k] < pool.ranks[series, 0]:
                _offer(pool.values[series], pool.ranks[series], starts[series, k], ranks[k], noises[k])
        for k in range(independent):
            agreements[series] += ranks[k] <= pool.ranks[series, 0] * (1 + ALIKE) + 100 * noises[k] < math.inf


@subroutine
def _cancellation(r_factor: Matrix, values: Vector, first: int, last: int) -> float:
    """The squares of these columns' terms over the square of their sum, apart from the earlier columns."""
    apart = together = 0.0
    for row in range(first, last):
        total = 0.0
        for k in range(row, last):
            term = r_factor[row, k] * values[k]
            apart, total = apart + term * term, total + term
        together += total * total
    return apart / together if together else 1.0


@kernel
def assess(
    tapes: Tapes,
    blocks: Blocks,
    pool: Pool,
    lower: Matrix,
    upper: Matrix,
    screen: Screen,
    sized: FlagVector,
    first_shaped: int,
    out: Matrix,
) -> None:
    """Judge each series' best fit.

    Its strength is how many standard errors the weakest `sized` parameter is from zero. That is infinite if
    only rounding is left, and 0 if the fit is not stationary or leaves a pattern, or if the others can all
    but make up for some parameter, as they then can at a second optimum too.
    """
    work = new_workspace(tapes, blocks, 1, memory_size(screen.tapes))
    penalty = no_penalty(tapes, blocks, work)
    scratch, size = work.scratch, pool.values.shape[2]
    first = (tapes.table[LINEAR_TAPE, VARIABLES] + columns_of(tapes, LINEAR_TAPE)) * ROW
    for series in range(len(out)):
        set_bounds(lower, upper, series, work)
        values, n, y = (
            pool.values[series, :1],
            blocks.spans[series, COUNT],
            blocks.y[blocks.spans[series, Y_START] :],
        )
        cost, rounding, attainable, _ = descend(
            tapes, blocks, series, 0, values, penalty, 0.0, 0, LEAST_DAMPING, work
        )
        squares = steps = previous = weight = total = spread = 0.0
        for start in range(0, n, CHUNK):
            evaluate_chunk(tapes, LINEAR_TAPE, blocks, series, start, values[0], scratch)
            for i in range(min(CHUNK, n - start)):
                residual, own, deviation = (
                    scratch.memory[first + i],
                    scratch.rows[FACTOR, i] ** 2,
                    y[start + i] - y[0],
                )
                steps += (residual - previous) ** 2 if start + i else 0.0
                squares, previous = squares + residual * residual, residual
                weight, total, spread = (
                    weight + own,
                    total + own * deviation,
                    spread + own * deviation * deviation,
                )
        magnitude, spread = spread + weight * y[0] ** 2, spread - total * total / weight
        effect, spare = math.inf, n
        for k in range(size):
            is_free = work.space.lower[0, k] < work.space.upper[0, k]
            spare -= is_free
            effect = (
                min(effect, (work.r_factors[0, k, k] * values[0, k]) ** 2) if sized[k] and is_free else effect
            )
        out[series, PATTERN] = von_neumann_score(steps / squares, n)
        out[series, IS_STATIONARY] = attainable <= STATIONARY * cost + 4 * rounding * rounding
        out[series, CYCLES] = _cycles(screen.tapes, blocks, series, values[0], scratch.memory)
        out[series, CANCELLATION] = _cancellation(
            work.r_factors[0], values[0], first_shaped, columns_of(tapes, LINEAR_TAPE)
        )
        is_sound = (
            out[series, IS_STATIONARY]
            and out[series, PATTERN] < SLIGHT_PATTERN
            and effect > _SLIGHT**2 * spread
        )
        out[series, STRENGTH] = (
            math.sqrt(min(effect * max(spare, 1) / cost, 1e300)) if is_sound and cost < math.inf else 0.0
        )
        if cost <= (100 * rounding) ** 2 and cost <= 1e-20 * magnitude:  # a wild fit has much rounding too
            out[series, STRENGTH] = math.inf
