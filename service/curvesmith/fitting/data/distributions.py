"""The distributions of counts: all that is particular to each. Their variance follows from the mean alone.

To add one, name it in `Distribution`, give it a branch in `variance_of` and `deviance_of`, and list it in
`FAMILIES`. As in a GLM, a weight divides the variance; a proportion's weight is its number of trials.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np
from scipy import special

from curvesmith.fitting.arrays import Flags, Floats
from curvesmith.fitting.elementary import log
from curvesmith.fitting.kernels import inline

Distribution: TypeAlias = Literal["normal", "poisson", "binomial"]
Violation: TypeAlias = tuple[Flags, str, str]  # the rows that break a rule, the rule, and advice

CODES: dict[Distribution, int] = {name: code for code, name in enumerate(get_args(Distribution))}
NORMAL, _BINOMIAL = CODES["normal"], CODES["binomial"]

LEAST_MEAN = 1e-12  # under this the variance stays level, so an impossible curve has a finite cost
_WHOLE = 1e-6  # how far from a whole number a count may be, having been computed from a proportion


@inline
def variance_of(code: int, mean: float) -> float:
    return mean * (1 - mean) if code == _BINOMIAL else mean


@inline
def _count_deviance(count: float, mean: float) -> float:
    return 2 * ((count * log(count / mean) if count > 0 else 0.0) - (count - mean))


@inline
def deviance_of(code: int, y: float, mean: float) -> float:
    """Twice the log likelihood that a mean other than y itself gives up."""
    return _count_deviance(y, mean) + (_count_deviance(1 - y, 1 - mean) if code == _BINOMIAL else 0.0)


@dataclass(frozen=True)
class Family:
    quantity: str  # what y is, as a plot's label
    highest_mean: float
    variance_slope: Callable[[Floats], Floats]  # in the mean, which gives the skewness
    link: Callable[[Floats], Floats]  # the scale on which a band is symmetric
    link_slope: Callable[[Floats], Floats]
    inverse_link: Callable[[Floats], Floats]
    saturated: Callable[[Floats, Floats], Floats]  # the log likelihood of y at the mean y, given the weights
    violations: Callable[[Floats, Floats | None], Iterator[Violation]]  # of y with its weights
    has_trials: bool = False


def _at_own_mean(counts: Floats) -> Floats:
    """The log of each count's Poisson probability when that count is the mean."""
    return np.asarray(special.xlogy(counts, counts) - counts - special.gammaln(counts + 1))


def _saturated_binomial(shares: Floats, trials: Floats) -> Floats:
    return _at_own_mean(shares * trials) + _at_own_mean(trials - shares * trials) - _at_own_mean(trials)


def _impossible_counts(y: Floats, _: Floats | None) -> Iterator[Violation]:
    yield y < 0, "A count cannot be negative", "Send the raw counts, and put any background in the model."


def _impossible_events(shares: Floats, trials: Floats | None) -> Iterator[Violation]:
    yield from _impossible_counts(shares, trials)
    if trials is None:
        advice = "Send trials, and the number of events as y."
        yield (shares != 0) & (shares != 1), "Without trials, y must be 0 or 1", advice
        return
    advice, events = "Send the number of events as y, and the number tried as trials.", shares * trials
    yield shares > 1, "There cannot be more events than trials", advice
    are_shares = (events.max(axis=1, keepdims=True) <= 1) & (trials.min(axis=1, keepdims=True) > 1)
    fractions = are_shares & (np.abs(events - events.round()) > _WHOLE)
    yield fractions, "y must count events and not give their share", advice


FAMILIES: dict[Distribution, Family] = {
    "poisson": Family(
        "Count",
        math.inf,
        np.ones_like,
        np.log,
        np.reciprocal,
        np.exp,
        lambda y, exposures: _at_own_mean(y * exposures),
        _impossible_counts,
    ),
    "binomial": Family(
        "Proportion",
        1.0,
        lambda means: 1 - 2 * means,
        special.logit,
        lambda means: 1 / (means * (1 - means)),
        special.expit,
        _saturated_binomial,
        _impossible_events,
        has_trials=True,
    ),
}
HIGHEST_MEANS = np.array([FAMILIES[name].highest_mean if name in FAMILIES else math.inf for name in CODES])


def has_trials(distribution: Distribution) -> bool:
    return distribution in FAMILIES and FAMILIES[distribution].has_trials
