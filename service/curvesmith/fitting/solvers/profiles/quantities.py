"""What a profile holds: a parameter, or any function of them."""

from typing import NamedTuple

from curvesmith.fitting.formula.interpreter import ROW, Tapes
from curvesmith.fitting.kernels import (
    FlagMatrix,
    FlagVector,
    IntVector,
    Matrix,
    Vector,
    subroutine,
)
from curvesmith.fitting.problem.blocks import Blocks
from curvesmith.fitting.problem.predictor import LINEAR_TAPE
from curvesmith.fitting.problem.residuals import columns_of
from curvesmith.fitting.solvers.levenberg_marquardt import (
    Penalty,
    Workspace,
    evaluate_quantity,
)
from curvesmith.fitting.solvers.projection import is_least_squares


class Quantities(NamedTuple):
    tapes: Tapes  # for each, its slopes in the parameters that it involves, and its value
    involves: FlagMatrix  # (quantities, parameters)
    parameters: IntVector  # the parameter that each is, or −1
    sources: IntVector  # the quantity that is the only parameter in each, or −1
    mirrored: FlagVector  # the parameters whose other sign gives the same curves under other names
    constants: Matrix  # (the tapes' variables, blocks)


@subroutine
def project_others(
    involves: FlagMatrix, quantity: int, tapes: Tapes, blocks: Blocks, work: Workspace
) -> bool:
    """Solve exactly for the linear parameters that the quantity leaves out. False if there are none."""
    any_left = False
    for k in range(columns_of(tapes, LINEAR_TAPE)):
        work.projected[k] = is_least_squares(blocks) and not involves[quantity, k]
        any_left |= work.projected[k]
    return any_left


@subroutine
def value_of(penalty: Penalty, block: int, values: Vector, memory: Vector) -> float:
    first = evaluate_quantity(penalty, block, values, memory)
    for k in range(len(values)):
        first += ROW * penalty.involves[k]
    return float(memory[first])
