"""Trials of the development formulas, in random units, against SciPy started from the truth."""

import pytest

from benchmarks.blind_formulas import DEVELOPMENT, SLACK, draw
from tests.service import fit

HARD = {
    "a narrow basin beside a wide one": ("redlich_kwong_isotherm", [0, 7, 21, 34]),
    "unlike terms that cancel in each other's roles": ("cosmogenic_depth", [5, 22, 28]),
    "two frequencies in each other's roles": ("ramsey_two_tone", [1, 7]),
    "a phase of many turns": ("maker_fringes", [1, 7, 24]),
    "a sawtooth with a free period and phase": ("rectifier_ripple", [0, 3, 8]),
}
KNOWN_MISSES = [("photoelectrons", 4), ("dark_adaptation", 4)]  # "Limits of the search" in docs/formulas.md


def outcome(name, seed):
    """Whether the fit is at the optimum, and its warnings."""
    trial = draw(name, seed)
    response = fit(x=trial.x, y=trial.y, model=trial.formula)
    return response["metrics"]["ss_residual"] <= trial.optimum() * (1 + SLACK), response["warnings"]


@pytest.mark.parametrize("name", DEVELOPMENT)
def test_reaches_the_optimum(name):
    assert outcome(name, len(name) % 2)[0]  # odd seeds sample unevenly


@pytest.mark.parametrize("kind", HARD)
def test_reaches_the_optimum_past_a_local_one(kind):
    name, seeds = HARD[kind]
    assert [seed for seed in seeds if not outcome(name, seed)[0]] == []


@pytest.mark.parametrize(("name", "seed"), KNOWN_MISSES)
def test_a_known_miss_is_not_silent(name, seed):
    is_optimal, warnings = outcome(name, seed)
    assert is_optimal or warnings
