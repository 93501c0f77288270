"""The instructions of a tape, and what each does to rows of memory."""

import math

import numpy as np

from curvesmith.fitting.elementary import exp, expm1, log, power, sine
from curvesmith.fitting.formula.special import faddeeva, lambert_w, polygamma, sinc_slope, voigt_slope
from curvesmith.fitting.intrinsics import from_bits, pointer, scipy_special
from curvesmith.fitting.kernels import IntMatrix, Vector, subroutine

# An instruction is (opcode, target, up to five operands). In "_SCALAR" ones an operand is a single number.
(
    CONSTANT, FILL, COPY, ADD, ADD_SCALAR, SUBTRACT, SCALAR_SUBTRACT, MULTIPLY, MULTIPLY_SCALAR, CHAIN,
    CHAIN_SCALAR, DIVIDE, DIVIDE_SCALAR, SCALAR_DIVIDE, ABS, SQRT, EXP, EXPM1, LOG, POWER, SINE, MIN, MAX,
    LESS, LESS_EQUAL, EQUAL, IF, FADDEEVA, FADDEEVA_IMAGINARY, VOIGT_SLOPE, SIGN, STEP, FLOOR, MOD, LOG10,
    LOG2, LOG1P, CBRT, HYPOT, TAN, ASIN, ACOS, ATAN2, ASINH, ACOSH, ATANH, ERF, ERFC, ERFCX, GAMMA, LGAMMA,
    POLYGAMMA, LAMBERTW, BESSEL, SINC_SLOPE,
) = range(55)  # fmt: skip

_erfcx, _gamma, _lgamma, _digamma, _j0, _j1 = map(
    scipy_special, ("erfcx", "gamma", "gammaln", "psi", "j0", "j1")
)
_bessel = scipy_special("jv", 2)


@subroutine
def _scalar_function(opcode: int, u: float, v: float) -> float:
    """The functions that are too rare in formulas, or too intricate, to have a vectorised loop."""
    if opcode == SIGN:
        return 1.0 if u > 0 else -1.0 if u < 0 else u
    if opcode == STEP:
        return 1.0 if u >= 0 else 0.0 if u < 0 else u
    if opcode == FLOOR:
        return float(np.floor(u))
    if opcode == MOD:
        return u % v
    if opcode == LOG10:
        return math.log10(u)
    if opcode == LOG2:
        return math.log2(u)
    if opcode == LOG1P:
        return math.log1p(u)
    if opcode == CBRT:
        return float(np.cbrt(u))
    if opcode == HYPOT:
        return math.hypot(u, v)
    if opcode == TAN:
        return math.tan(u)
    if opcode == ASIN:
        return math.asin(u)
    if opcode == ACOS:
        return math.acos(u)
    if opcode == ATAN2:
        return math.atan2(u, v)
    if opcode == ASINH:
        return math.asinh(u)
    if opcode == ACOSH:
        return math.acosh(u)
    if opcode == ATANH:
        return math.atanh(u)
    if opcode == ERF:
        return math.erf(u)
    if opcode == ERFC:
        return math.erfc(u)
    if opcode == ERFCX:
        return float(_erfcx(u, 0))
    if opcode == GAMMA:
        return float(_gamma(u, 0))
    if opcode == LGAMMA:
        return float(_lgamma(u, 0))
    if opcode == POLYGAMMA:
        return polygamma(u, v) if v else float(_digamma(u, 0))
    if opcode == LAMBERTW:
        return lambert_w(u)
    if opcode == BESSEL:
        return float(_j0(u, 0) if v == 0 else _j1(u, 0) if v == 1 else _bessel(v, u, 0))
    return sinc_slope(u, int(v))


@subroutine
def _voigt(code: IntMatrix, step: int, memory: Vector, count: int) -> None:
    opcode, out = code[step, 0], pointer(memory, code[step, 1])
    u, v, w = pointer(memory, code[step, 2]), pointer(memory, code[step, 3]), pointer(memory, code[step, 4])
    if opcode == VOIGT_SLOPE:
        real, imaginary = pointer(memory, code[step, 5]), pointer(memory, code[step, 6])
        for i in range(count):
            out[i] = voigt_slope(u[i], v[i], w[i], real[i], imaginary[i], code[step, 7])
    else:
        for i in range(count):
            both = faddeeva(u[i], v[i])
            out[i] = both[0] if opcode == FADDEEVA else both[1]


@subroutine
def execute(code: IntMatrix, start: int, stop: int, memory: Vector, count: int) -> None:
    """Each instruction, on the first `count` numbers of its rows. No target is also an operand."""
    for step in range(start, stop):
        opcode, out = code[step, 0], pointer(memory, code[step, 1])
        u, v = pointer(memory, code[step, 2]), pointer(memory, code[step, 3])
        first, second = u[0], v[0]
        if opcode == CONSTANT:
            out[0] = from_bits(code[step, 7])
        elif opcode == FILL:
            for i in range(count):
                out[i] = first
        elif opcode == COPY:
            for i in range(count):
                out[i] = u[i]
        elif opcode == ADD:
            for i in range(count):
                out[i] = u[i] + v[i]
        elif opcode == ADD_SCALAR:
            for i in range(count):
                out[i] = u[i] + second
        elif opcode == SUBTRACT:
            for i in range(count):
                out[i] = u[i] - v[i]
        elif opcode == SCALAR_SUBTRACT:
            for i in range(count):
                out[i] = first - v[i]
        elif opcode == MULTIPLY:
            for i in range(count):
                out[i] = u[i] * v[i]
        elif opcode == MULTIPLY_SCALAR:
            for i in range(count):
                out[i] = u[i] * second
        elif opcode == CHAIN:
            for i in range(count):
                product = u[i] * v[i]
                out[i] = product if product == product else 0.0
        elif opcode == CHAIN_SCALAR:
            for i in range(count):
                product = u[i] * second
                out[i] = product if product == product else 0.0
        elif opcode == DIVIDE:
            for i in range(count):
                out[i] = u[i] / v[i]
        elif opcode == DIVIDE_SCALAR:
            for i in range(count):
                out[i] = u[i] / second
        elif opcode == SCALAR_DIVIDE:
            for i in range(count):
                out[i] = first / v[i]
        elif opcode == ABS:
            for i in range(count):
                out[i] = abs(u[i])
        elif opcode == SQRT:
            for i in range(count):
                out[i] = math.sqrt(u[i])
        elif opcode == EXP:
            for i in range(count):
                out[i] = exp(u[i])
        elif opcode == EXPM1:
            for i in range(count):
                out[i] = expm1(u[i])
        elif opcode == LOG:
            for i in range(count):
                out[i] = log(u[i])
        elif opcode == POWER:
            for i in range(count):
                out[i] = power(u[i], v[i])
        elif opcode == SINE:
            quarter_turns = code[step, 7]
            for i in range(count):
                out[i] = sine(u[i], quarter_turns)
        elif opcode <= MAX:
            sign = 1.0 if opcode == MAX else -1.0
            for i in range(count):
                a, b = u[i], v[i]
                out[i] = a if (sign * a >= sign * b) | (a != a) else b
        elif opcode <= EQUAL:
            less, equal = 1.0 * (opcode != EQUAL), 1.0 * (opcode != LESS)
            for i in range(count):
                out[i] = less * (u[i] < v[i]) + equal * (u[i] == v[i])
        elif opcode == IF:
            w = pointer(memory, code[step, 4])
            for i in range(count):
                a, b = v[i], w[i]
                out[i] = a if u[i] else b
        elif opcode <= VOIGT_SLOPE:
            _voigt(code, step, memory, count)
        else:
            for i in range(count):
                out[i] = _scalar_function(opcode, u[i], v[i])
