"""Do the intervals cover, and do the warnings cry wolf? A seeded simulation through the routes.

python -m benchmarks.coverage [--runs 2000] [--tables noise alarms ...]

With 2,000 runs, chance alone moves a 95% coverage by about 0.5 points, and a 0.5% rate by 0.16.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import signal, special

from tests.service import answer

COVERAGE = (0.93, 0.97)
MOST_FALSE_ALARMS = 0.01
MOST_TOUCHED = 0.03  # clean data sets that lose a row to outlier removal
SIZES = (10, 30, 100, 500)
HEADS = [f"n = {n}" for n in SIZES]
FEW = (8, 12, 16)
START = np.datetime64("2024-01-01")


@dataclass(frozen=True)
class Case:
    label: str
    request: dict
    truth: dict
    curve: Callable
    spacing: Callable  # n values of x over the case's range
    noise: float
    scatter: Callable = lambda y, errors: y + errors
    warning: str = ""  # the one that a wrong model deserves
    draw: Callable | None = None  # readings from the true y and a generator, where the noise is not normal
    points: int = 24
    dated: bool = False  # x counts days, and is sent as dates

    def sent(self, x):
        return (
            np.datetime_as_string(START + np.rint(x * 86_400).astype("timedelta64[s]")) if self.dated else x
        )

    def true_y(self, x):
        return self.curve(x, **self.truth)

    def observe(self, x, runs, rng):
        if self.draw:
            return self.draw(np.tile(self.true_y(x), (runs, 1)), rng)
        return self.scatter(self.true_y(x), rng.normal(0, self.noise, (runs, len(x))))


def in_proportion(y, errors):
    return y * (1 + errors)


LINE = Case(
    "Line",
    {"model": "linear"},
    {"slope": 0.7, "intercept": 2},
    lambda x, slope, intercept: slope * x + intercept,
    lambda n: np.linspace(0, 10, n),
    0.3,
)
DECAY = Case(
    "Decay",
    {"model": "exponential_decay"},
    {"amplitude": 5, "rate": 0.4, "offset": 1},
    lambda x, amplitude, rate, offset: amplitude * np.exp(-rate * x) + offset,
    lambda n: np.linspace(0, 10, n),
    0.1,
)
ASSAY = Case(
    "4PL, weights 1/y²",
    {"model": "logistic4", "weights": "1/y^2"},
    {"bottom": 0.1, "top": 2.5, "ec50": 10, "hill": 1.2},
    lambda x, bottom, top, ec50, hill: bottom + (top - bottom) / (1 + (ec50 / x) ** hill),
    lambda n: np.geomspace(0.1, 1000, n),
    0.05,
    in_proportion,
)
POWER = Case(
    "Power law, log scale",
    {"model": "power", "fit_scale": "log"},
    {"a": 3, "b": 0.75},
    lambda x, a, b: a * x**b,
    lambda n: np.geomspace(1, 1000, n),
    0.2,
    lambda y, errors: y * np.exp(errors),
)
RIGHT = (
    LINE,
    DECAY,
    ASSAY,
    POWER,
    replace(ASSAY, label="4PL, weights 1/fit²", request={"model": "logistic4", "weights": "1/fit^2"}),
)
PEAK = Case(
    "Peak on 2 counts",
    {"model": "height*exp(-(x - center)^2/(2*width^2)) + background", "distribution": "poisson"},
    {"height": 15, "center": 5, "width": 0.8, "background": 2},
    lambda x, height, center, width, background: (
        height * np.exp(-((x - center) ** 2) / (2 * width**2)) + background
    ),
    lambda n: np.linspace(0, 10, n),
    0,
    draw=lambda y, rng: rng.poisson(y),
    points=60,
)
DEATHS = Case(
    "ED50, 20 a dose",
    {"model": "expit(slope*log(x/ed50))", "distribution": "binomial", "trials": 20},
    {"slope": 1.5, "ed50": 10},
    lambda x, slope, ed50: special.expit(slope * np.log(x / ed50)),
    lambda n: np.geomspace(1, 100, n),
    0,
    draw=lambda y, rng: rng.binomial(20, y),
    points=8,
)


def drifting(rho, correlation="auto"):
    def scatter(y, errors):
        errors[:, 1:] *= np.sqrt(1 - rho**2)
        return y + signal.lfilter([1], [1, -rho], errors)

    request = {"model": "linear", "correlation": correlation}
    label = f"Dated line, ρ = {rho}, {correlation}"
    return replace(
        LINE,
        label=label,
        request=request,
        spacing=lambda n: np.arange(float(n)),
        noise=3,
        scatter=scatter,
        points=100,
        dated=True,
    )


TRENDS = [drifting(rho, correlation) for correlation in ("auto", "ar1") for rho in (0, 0.5, 0.8)]
SPARSE = [
    Case(label, {"model": model, **options}, {}, curve, lambda n: np.geomspace(0.01, 100, n), 0.02, *scatter)
    for label, model, curve, options, scatter in [
        ("Cubic", {"type": "polynomial", "degree": 3}, lambda x: 1 + x / 20 - (x / 60) ** 3, {}, ()),
        (
            "Quadratic, 1/y²",
            {"type": "polynomial", "degree": 2},
            lambda x: x - x**2 / 400,
            {"weights": "1/y^2"},
            (in_proportion,),
        ),
        ("Line, 1/x²", "linear", lambda x: 2 * x, {"weights": "1/x^2"}, (in_proportion,)),
        ("4PL", "logistic4", lambda x: 2 / (1 + 1 / x), {}, ()),
        ("Two decays", "a*exp(-k*x) + b*exp(-m*x)", lambda x: np.exp(-5 * x) + np.exp(-x / 10), {}, ()),
        ("Michaelis-Menten", "michaelis_menten", lambda x: 3 * x / (2 + x), {}, ()),
    ]
]
RIGHT_WITH_SIGMA = [
    replace(case, label=f"{case.label}, with sigma", request={**case.request, "sigma": case.noise})
    for case in (LINE, DECAY)
]
WRONG = [
    replace(case, label=label, warning=warning, **changes)
    for case, warning, label, changes in [
        (DECAY, "poor_fit", "Line through a decay", {"request": LINE.request}),
        (
            LINE,
            "poor_fit",
            "Line through a bend of 3σ",
            {"curve": lambda x, slope, intercept: slope * x + intercept + 0.9 * (x / 5 - 1) ** 2},
        ),
        (ASSAY, "nonconstant_variance", "4PL without its weights", {"request": {"model": "logistic4"}}),
        (LINE, "nonconstant_variance", "Line with 5% errors", {"scatter": in_proportion, "noise": 0.05}),
        (
            PEAK,
            "overdispersion",
            "Counts with twice the variance",
            {"draw": lambda y, rng: rng.negative_binomial(y, 0.5)},
        ),
        (LINE, "sigma_mismatch", "sigma half the scatter", {"request": {**LINE.request, "sigma": 0.15}}),
        (LINE, "sigma_mismatch", "sigma twice the scatter", {"request": {**LINE.request, "sigma": 0.6}}),
    ]
]


def fit_runs(case, n, runs, rng, **request):
    x = case.spacing(n)
    return answer("/v1/batch", x=case.sent(x), y=case.observe(x, runs, rng), **case.request, **request)


def covers(interval, value):
    """A null end is an open one; a missing interval covers nothing."""
    if interval is None:
        return False
    low, high = interval
    return (low is None or low <= value) and (high is None or value <= high)


def band_coverage(band, values):
    return np.mean(
        (np.array(band["lower"], float) <= values) & (values <= np.array(band["upper"], float)), axis=0
    )


def solve_coverage(curves, readings, x, interval):
    hits = np.zeros(len(x))
    for curve, y in zip(curves, readings, strict=True):
        solutions = answer("/v1/solve", curve=curve, y=y, interval=interval)["solutions"] if curve else []
        for k, solution in enumerate(solutions):
            hits[k] += any(covers(root["ci"], x[k]) for root in solution["roots"])
    return hits / len(curves)


def coverages(case, n, runs, rng):
    """By kind of interval, the coverage of each coefficient or at each of several x."""
    new_x = case.spacing(5)
    fits = fit_runs(case, n, runs, rng, predict={"x": new_x, "bands": True}, include=["curve"])
    unknowns = case.spacing(11)[[3, 5]]
    exact = np.tile(case.true_y(unknowns), (runs, 1))
    return {
        "Coefficients": coefficient_coverages(case, fits),
        "Confidence band": band_coverage(fits["predictions"]["confidence"], case.true_y(new_x)),
        "Prediction band": band_coverage(fits["predictions"]["prediction"], case.observe(new_x, runs, rng)),
        "Solve, a reading": solve_coverage(
            fits["curve"], case.observe(unknowns, runs, rng), unknowns, "prediction"
        ),
        "Solve, exact y": solve_coverage(fits["curve"], exact, unknowns, "confidence"),
    }


def threshold_coverage(case, fits, x):
    """Of the x at which the true curve reaches its value there."""
    hits = 0
    for curve in fits["curve"]:
        roots = (
            answer("/v1/solve", curve=curve, y=[case.true_y(x)], interval="confidence")["solutions"][0][
                "roots"
            ]
            if curve
            else []
        )
        for root in roots:
            ends = root["ci"]
            if case.dated:
                ends = [
                    end and (np.datetime64(end.rstrip("Z")) - START) / np.timedelta64(1, "D") for end in ends
                ]
            hits += covers(ends, x)
    return hits / len(fits["curve"])


def coefficient_coverages(case, fits):
    return [
        np.mean([covers(interval, case.truth[entry["name"]]) for interval in entry["ci"]])
        for entry in fits["coefficients"]
    ]


def rates_of(fits):
    """The share of all series that has each warning."""
    series = defaultdict(set)
    for warning in fits["warnings"]:
        series[warning["code"]].update(warning["indices"])
    return defaultdict(float, {code: len(each) / len(fits["status"]) for code, each in series.items()})


def warning_rates(case, n, runs, rng):
    return rates_of(fit_runs(case, n, runs, rng, intervals="asymptotic"))


def scattered_rates(case, n, runs, rng):
    """Each series has its own uneven x."""
    x = np.geomspace(0.01, 100, n) * 10 ** rng.uniform(-2 / n, 2 / n, (runs, n))
    y = case.scatter(case.true_y(x), rng.normal(0, case.noise, x.shape))
    return rates_of(answer("/v1/batch", x=x, y=y, intervals="asymptotic", **case.request))


def alarm_row(case, rates, misses):
    misses += [f"{case.label}: {code}" for each in rates for code in each if each[code] >= MOST_FALSE_ALARMS]
    worst = (max(each.items(), key=lambda pair: pair[1], default=("", 0)) for each in rates)
    return [case.label, *(f"{100 * rate:.2f} {code}".strip() for code, rate in worst)]


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(cells) + " |")


def intervals(runs, rng, misses):
    rows = []
    for case in RIGHT:
        found = coverages(case, 24, runs, rng)
        rows.append(
            [case.label, *(f"{100 * min(each):.1f} to {100 * max(each):.1f}" for each in found.values())]
        )
        misses += [
            f"{case.label}: {kind}"
            for kind, each in found.items()
            if min(each) < COVERAGE[0] or max(each) > COVERAGE[1]
        ]
    title = "Coverage of 95% intervals on 24 points, in %: least to greatest over coefficients or places."
    print_table(title, ["Case", *found], rows)


def noise(runs, rng, misses):
    rows = []
    for case, x in [(PEAK, 4.2), (DEATHS, 10.0), *((trend, 130.0) for trend in TRENDS)]:
        fits = fit_runs(case, case.points, runs, rng, include=["curve"])
        each = [*coefficient_coverages(case, fits), threshold_coverage(case, fits, x)]
        rows.append(
            [
                case.label,
                str(case.points),
                " / ".join(f"{100 * share:.1f}" for share in each[:-1]),
                f"{100 * each[-1]:.1f}",
            ]
        )
        misses += [case.label] * bool(min(each) < COVERAGE[0] or max(each) > COVERAGE[1])
    print_table(
        "Coverage for counts and correlated noise, in %.",
        ["Case", "Points", "Coefficients", "Threshold's x"],
        rows,
    )


def sensors(runs, rng, misses):
    """These are outside the model that the errors assume, so no bound applies."""
    rows = []
    for n, rho in ((100, 0.8), (365, 0.95), (2000, 0.98)):
        trend, cells = drifting(rho), []
        for share in (0, 0.5, 1, 3):

            def scatter(y, errors, trend=trend, share=share):
                return trend.scatter(y, errors) + rng.normal(0, share * trend.noise, errors.shape)

            case = replace(trend, scatter=scatter)
            cells.append(f"{100 * coefficient_coverages(case, fit_runs(case, n, runs, rng))[0]:.0f}")
        rows.append([f"{n:,} days, ρ = {rho}", *cells])
    title = "Coverage of a dated slope in %, by the size of reading noise beside that of the drift."
    print_table(title, ["Drift", "None", "Half", "Equal", "Three times"], rows)


def alarms(runs, rng, misses):
    rows = [
        alarm_row(case, [warning_rates(case, n, runs, rng) for n in SIZES], misses)
        for case in (*RIGHT, *RIGHT_WITH_SIGMA, DEATHS, TRENDS[0])
    ]
    rows += [
        alarm_row(case, [{}, {}, *(warning_rates(case, n, runs, rng) for n in SIZES[2:])], misses)
        for case in (PEAK, *TRENDS[1:3])
    ]
    for row in rows[-3:]:
        row[1:3] = "", ""  # too few points to show the peak, or to tell the correlation from 1
    print_table("The commonest false alarm on right models, in %.", ["Case", *HEADS], rows)


def sparse(runs, rng, misses):
    # The cubic's alarms on 8 points are true ones: its error in the last gap is over a quarter of y's range.
    rows = [alarm_row(case, [scattered_rates(case, n, runs, rng) for n in FEW], misses) for case in SPARSE]
    misses[:] = [miss for miss in misses if miss != "Cubic: ill_conditioned"]
    print_table("The same on few points over four decades of x.", ["Case", *(f"n = {n}" for n in FEW)], rows)


def outliers(runs, rng, misses):
    rows = []
    for case in (LINE, DECAY, ASSAY):
        removed = (
            fit_runs(case, n, runs, rng, outliers="remove", intervals="asymptotic")["data"]["outliers"]
            for n in SIZES[:3]
        )
        touched = [np.mean([bool(found) for found in each]) for each in removed]
        rows.append([case.label, *(f"{100 * share:.1f}" for share in touched)])
        misses += [f"{case.label}: outliers"] * bool(max(touched) > MOST_TOUCHED)
    print_table("Clean data sets that lose a row to outlier removal, in %.", ["Case", *HEADS[:3]], rows)


def power(runs, rng, misses):
    rows = [
        [
            case.label,
            case.warning,
            *(f"{100 * warning_rates(case, n, runs, rng)[case.warning]:.0f}" for n in SIZES),
        ]
        for case in WRONG
    ]
    print_table("Wrong models that get their warning, in %.", ["Case", "Warning", *HEADS], rows)


def main():
    tables = {table.__name__: table for table in (intervals, noise, sensors, alarms, sparse, outliers, power)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    asked, misses = parser.parse_args(), []
    for name in asked.tables:
        tables[name](asked.runs, np.random.default_rng(0), misses)
    if misses:
        raise SystemExit("Outside the bounds: " + "; ".join(misses))


if __name__ == "__main__":
    main()
