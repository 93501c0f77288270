"""The errors and warnings of a formula's fit, and the tests behind those that need one."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy import special

from curvesmith.fitting.arrays import Flags, Floats, Ints
from curvesmith.fitting.budget import Budget
from curvesmith.fitting.data.sample import Sample
from curvesmith.fitting.errors import NotConverged, Notice, OutsideDomain, UndefinedAtRows
from curvesmith.fitting.estimation.formulation import Formulation
from curvesmith.fitting.formula.discontinuities import switch_argument, switches
from curvesmith.fitting.formula.ode.states import ROUGH, state_nodes, with_accuracy
from curvesmith.fitting.formula.tape import Tape
from curvesmith.fitting.formula.tree import ONE, substitute
from curvesmith.fitting.likelihood import MEDIAN_SQUARE
from curvesmith.fitting.problem.blocks import by_variable
from curvesmith.fitting.solvers.minimize import Optimum

TOO_FAR = (
    "The data lies so far from x = 0 that the coefficients there need more range or more digits than "
    "numbers have. Set x_origin to about the least x, or write the formula around a point inside the data."
)

EFFECT_BY_CHANCE = 0.01  # how often pure noise passes for an effect
LEAST_DOF_FOR_EFFECT = 3  # with fewer, even a fit that is right to a few percent would not pass
_LEAST_DOF_FOR_SEARCH_TEST = 10
_MOST_NEAR = 1024  # points looked at beside a jump
_DOMAIN_TRIALS = 64


def out_of_range() -> OutsideDomain:
    return OutsideDomain(
        "A coefficient of this fit is too large or too small for numbers to hold it and its error. Send x "
        "and y in units that bring them nearer to 1, or write the formula around a point inside the data."
    )


def unsettled() -> NotConverged:
    return NotConverged(
        "The fit did not come to rest at an optimum, so the formula probably does not describe this data. "
        "Bound or fix a parameter, or choose another model."
    )


def rounding_notice(series: Flags) -> Notice:
    return Notice(
        "ill_conditioned",
        "The formula's terms cancel so far that rounding shows in the curve. Set x_origin to about the "
        "least x, or write the formula around a point inside the data.",
        series,
    )


def pole_notice(series: Flags) -> Notice:
    return Notice(
        "pole_in_range",
        "The curve is infinite somewhere inside the data's range, so do not interpolate near there. If the "
        "data cannot have such a pole, bound the parameter that places it or choose another model.",
        series,
    )


def unconfirmed_notice(series: Ints, count: int) -> Notice:
    return Notice(
        "search_unconfirmed",
        "The search found many optima and reached this one from a single start, so a better one may exist. "
        "If you know about how large a parameter is, give it a start or bounds, or fix it.",
        np.isin(np.arange(count), series),
    )


def undefined_fault(problem: Formulation, sample: Sample, budget: Budget) -> OutsideDomain:
    """Names the rows at which the formula has a value least often, over arbitrary parameters."""
    predictor, random = problem.predictor, np.random.default_rng(0)
    trials = max(1, min(_DOMAIN_TRIALS, 2_000_000 // sample.n))
    budget.spend(trials * predictor.work(sample.n))
    values = np.exp(random.normal(0, 2, (trials, len(predictor.names))))
    values[trials // 2 :] *= random.choice([-1, 1], values[trials // 2 :].shape)
    values = np.clip(values, predictor.lower, predictor.upper)
    if states := state_nodes(with_accuracy(predictor.root, ROUGH)):
        tape = Tape([states[0][1]], predictor.names, predictor.variables)
        if not np.isfinite(tape.evaluate(values, by_variable(sample.x))[0]).all(axis=1).any():
            return OutsideDomain(
                "No parameter values were found at which the differential equations can be solved over all "
                "the data: the solution blows up, has no value, or turns or switches too often. Check the "
                "signs, the bounds, and the x at which the initial values are given."
            )
    defined = np.isfinite(predictor.value_tape.evaluate(values, by_variable(sample.x))[0]).sum(axis=0)
    rule = "No parameter values were found at which the formula is finite"
    rule += ' (and positive, under fit_scale "log")' * problem.log_scale
    if defined.min() == defined.max():
        return OutsideDomain(
            f"{rule} at every x. Look for bounds that are too tight, or a root or logarithm of a negative "
            "number."
        )
    return UndefinedAtRows(rule, defined == defined.min())


@lru_cache(maxsize=1024)
def _chance_gain(n: int, size: int, constants: int, scans: int, is_known: bool) -> float:
    """The most that −2 ln L falls from that of the constants when the data is pure noise."""
    if scans and n >= size + _LEAST_DOF_FOR_SEARCH_TEST:
        # The best of about n frequencies or places gains 2·ln n in each dimension, and each parameter a
        # little.
        return 2 * scans * math.log(n) + 2 * (size - constants) + 6
    extra = max(size - constants, 1)
    if is_known:
        return float(special.chdtri(extra, EFFECT_BY_CHANCE))
    return n * math.log1p(extra * special.fdtri(extra, n - size, 1 - EFFECT_BY_CHANCE) / (n - size))


def no_effect_notices(
    problem: Formulation,
    sample: Sample,
    cost: Floats,
    constant_cost: Floats,
    n: int,
    size: int,
    constants: int,
) -> Iterator[Notice]:
    """`n` points and `size` parameters, against a constant for each output of `constants` series."""
    plan = problem.separately.plan
    if not plan.nonlinear or n - size < LEAST_DOF_FOR_EFFECT:
        return
    constants *= len(sample.outputs) or 1
    scans, is_known = (
        max(min(len(plan.waves), len(plan.variables)), plan.locates),
        sample.known_variance and not sample.settings.scale_errors,
    )
    gain = constant_cost - cost if is_known else n * np.log(constant_cost / cost)
    # A curve far worse than a constant is a poor fit, and a constant y is the zero of an implicit equation.
    idle = (gain < _chance_gain(n, size, constants, scans, is_known)) & (gain > -10) & (constant_cost > 0)
    if not np.count_nonzero(idle):
        return
    yield Notice(
        "no_effect",
        "The curve explains no more than it would of pure noise, so its coefficients mean little. The "
        "effect may be absent, too small for this scatter, or outside the range of x.",
        idle,
    )
    if scans and n >= size + _LEAST_DOF_FOR_SEARCH_TEST:
        yield Notice(
            "poor_fit",
            "A search would find as good a feature in pure noise. It may be absent, or faster or narrower "
            "than these points can show; if you know about where it is, give a start or bounds.",
            idle,
        )


@lru_cache(maxsize=64)
def _switch_tapes(problem: Formulation) -> list[Tape]:
    """For each movable jump: its argument, the formula, and that with the jump the other way."""
    predictor = problem.predictor
    jumps = [jump for jump in switches([predictor.root]) if not jump.names.isdisjoint(predictor.names)]
    flipped = (
        substitute(predictor.root, {jump: -jump if jump.operation == "sign" else ONE - jump})
        for jump in jumps
    )
    return [
        Tape([switch_argument(jump), predictor.root, other], predictor.names, predictor.variables)
        for jump, other in zip(jumps, flipped, strict=True)
    ]


def wrong_side_notices(problem: Formulation, sample: Sample, end: Optimum) -> Iterator[Notice]:
    """For a point near a jump that misses the curve by far, and would fit on its other side."""
    n, behind = sample.n, np.zeros(sample.series, bool)
    count = min(max(n // 20, 2), _MOST_NEAR, n)
    for tape in _switch_tapes(problem) if n >= len(problem.bounds) + _LEAST_DOF_FOR_SEARCH_TEST else ():
        argument, *sides = tape.evaluate(end.values, by_variable(sample.x))
        own, other = (
            (sample.y - side) ** 2 * (1 if sample.weights is None else sample.weights) for side in sides
        )
        # The median ignores such points. Noise alone reaches about 2·ln n variances.
        limit = (4 * np.log(n) + 25) * np.median(own, axis=1) / MEDIAN_SQUARE + 1e4 * end.rounding**2
        nearest = np.argpartition(np.abs(argument), count - 1, axis=1)[:, :count]
        behind |= np.take_along_axis((own > limit[:, None]) & (other < own / 9), nearest, axis=1).any(axis=1)
    if behind.any():
        yield Notice(
            "poor_fit",
            "Some points lie on the wrong side of a jump in the curve. Either the data does not switch as "
            "cleanly as the formula says, or the jump is misplaced; if you know about where it is, give a "
            "start or bounds.",
            behind,
        )
