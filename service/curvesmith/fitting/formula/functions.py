"""The functions that a formula may call: how each is computed, and its derivatives as formulas."""

from dataclasses import dataclass

from curvesmith.fitting.formula import instructions as op

ARGUMENTS = ("u", "v", "w", "n", "k")
KEEP_DIMENSION = ("+", "-", "negate", "abs", "min", "max", "hypot", "mod", "if")  # that of their operands
ROOT_POWERS = {"sqrt": 1 / 2, "cbrt": 1 / 3}


@dataclass(frozen=True)
class Function:
    computation: int | str  # an opcode of the interpreter, or a formula in ARGUMENTS
    partials: tuple[str, ...]  # one for each argument; f is the function's value
    work: float = 15.0  # nanoseconds for one value of an opcode

    @property
    def opcode(self) -> int | None:
        return self.computation if isinstance(self.computation, int) else None


_BY_TAPE = ""  # the tape has a rule of its own for it

FUNCTIONS = {
    "exp": Function(op.EXP, ("f",), 1),
    "expm1": Function(op.EXPM1, ("exp(u)",), 1),
    "log": Function(op.LOG, ("1/u",), 1.5),
    "log10": Function(op.LOG10, ("1/(u*log(10))",)),
    "log2": Function(op.LOG2, ("1/(u*log(2))",)),
    "log1p": Function(op.LOG1P, ("1/(1+u)",)),
    "sqrt": Function(op.SQRT, ("0.5/f",), 0.5),
    "cbrt": Function(op.CBRT, ("1/(3*f^2)",)),
    "hypot": Function(op.HYPOT, ("u/f", "v/f")),
    "sin": Function(_BY_TAPE, ("cos(u)",)),
    "cos": Function(_BY_TAPE, ("-sin(u)",)),
    "tan": Function(op.TAN, ("1+f^2",)),
    "sec": Function("1/cos(u)", ("f*tan(u)",)),
    "csc": Function("1/sin(u)", ("-f*cot(u)",)),
    "cot": Function("1/tan(u)", ("-1-f^2",)),
    "asin": Function(op.ASIN, ("1/sqrt(1-u^2)",)),
    "acos": Function(op.ACOS, ("-1/sqrt(1-u^2)",)),
    "atan": Function("atan2(u, 1)", ("1/(1+u^2)",)),
    "atan2": Function(op.ATAN2, ("v/(u^2+v^2)", "-u/(u^2+v^2)")),
    "sinh": Function("(expm1(u)-expm1(-u))/2", ("cosh(u)",)),
    "cosh": Function("(exp(u)+exp(-u))/2", ("sinh(u)",)),
    "tanh": Function("expm1(2*min(u, 20))/(expm1(2*min(u, 20))+2)", ("sech(u)^2",)),
    "sech": Function("1/cosh(u)", ("-f*tanh(u)",)),
    "csch": Function("1/sinh(u)", ("-f*coth(u)",)),
    "coth": Function("1/tanh(u)", ("-csch(u)^2",)),
    "asinh": Function(op.ASINH, ("1/sqrt(u^2+1)",)),
    "acosh": Function(op.ACOSH, ("1/sqrt(u^2-1)",)),
    "atanh": Function(op.ATANH, ("1/(1-u^2)",)),
    "sinc": Function("sinc_slope(u, 0)", ("sinc_slope(u, 1)",)),
    "expit": Function("1/(1+exp(-u))", ("f*expit(-u)",)),
    "erf": Function(op.ERF, ("2/sqrt(pi)*exp(-u^2)",)),
    "erfc": Function(op.ERFC, ("-2/sqrt(pi)*exp(-u^2)",)),
    "erfcx": Function(op.ERFCX, ("2*u*f-2/sqrt(pi)",)),
    "gamma": Function(op.GAMMA, ("f*polygamma(u, 0)",), 50),
    "lgamma": Function(op.LGAMMA, ("polygamma(u, 0)",), 50),
    "lambertw": Function(op.LAMBERTW, ("exp(-f)/(1+f)",), 100),
    "j0": Function("bessel(u, 0)", ("-j1(u)",)),
    "j1": Function("bessel(u, 1)", ("(j0(u)-bessel(u, 2))/2",)),
    "abs": Function(op.ABS, ("sign(u)",), 0.15),
    "sign": Function(op.SIGN, ("0",), 2),
    "step": Function(op.STEP, ("0",), 2),
    "floor": Function(op.FLOOR, ("0",), 2),
    "ceil": Function("-floor(-u)", ("0",)),
    "mod": Function(op.MOD, ("1", "-floor(u/v)")),
    "normcdf": Function("erfc(-u/sqrt(2))/2", ("exp(-u^2/2)/sqrt(2*pi)",)),
    "min": Function(op.MIN, ("step(v-u)", "1-step(v-u)"), 0.2),
    "max": Function(op.MAX, ("step(u-v)", "1-step(u-v)"), 0.2),
    "voigt": Function(
        "voigt_slope(u, v, w, 0, 0)",
        (
            "voigt_slope(u, v, w, 1, 0)",
            "v*voigt_slope(u, v, w, 2, 0)",
            "(2*step(w)-1)*voigt_slope(u, v, w, 1, 1)",
        ),
    ),
}

# Derivatives need these too. Their orders are whole numbers, which a user's formula could not promise.
ALL_FUNCTIONS = FUNCTIONS | {
    # A comparison is 1 or 0, and "if" takes one as its first argument.
    "<": Function(op.LESS, ("0", "0"), 0.2),
    "<=": Function(op.LESS_EQUAL, ("0", "0"), 0.2),
    "==": Function(op.EQUAL, ("0", "0"), 0.2),
    "if": Function(op.IF, ("0", "u", "1-u"), 0.2),
    "polygamma": Function(op.POLYGAMMA, ("polygamma(u, v+1)", "0"), 100),
    "bessel": Function(op.BESSEL, ("(bessel(u, v-1)-bessel(u, v+1))/2", "0"), 100),
    "sinc_slope": Function(op.SINC_SLOPE, ("sinc_slope(u, v+1)", "0"), 30),
    "voigt_slope": Function(
        _BY_TAPE,
        (
            "voigt_slope(u, v, w, n+1, k)",
            "v*voigt_slope(u, v, w, n+2, k)",
            "(2*step(w)-1)*voigt_slope(u, v, w, n+1, k+1)",
            "0",
            "0",
        ),
    ),
}

ALIASES = {
    "ln": "log",
    "arcsin": "asin",
    "arccos": "acos",
    "arctan": "atan",
    "arctan2": "atan2",
    "arcsinh": "asinh",
    "arccosh": "acosh",
    "arctanh": "atanh",
    "sigmoid": "expit",
    "gammaln": "lgamma",
    "besselj0": "j0",
    "besselj1": "j1",
    "J0": "j0",
    "J1": "j1",
    "heaviside": "step",
    "minimum": "min",
    "maximum": "max",
    "pow": "^",
}
