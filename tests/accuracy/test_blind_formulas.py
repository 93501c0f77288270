"""One trial of each formula of the benchmark, in random units, against SciPy started from the truth."""

import pytest

from benchmarks.blind_formulas import SETS, SLACK, draw
from tests.service import fit

NAMES = [name for cases in SETS.values() for name in cases]


@pytest.mark.parametrize("name", NAMES)
def test_reaches_the_optimum(name):
    trial = draw(name, len(name) % 2)  # odd seeds sample unevenly
    response = fit(x=trial.x, y=trial.y, model=trial.formula)
    assert response["metrics"]["ss_residual"] <= trial.optimum() * (1 + SLACK)
