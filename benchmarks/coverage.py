"""Do the intervals cover, and do the warnings cry wolf? A seeded simulation through the routes.

python -m benchmarks.coverage [--runs 2000]

With 2,000 runs, chance alone moves a 95% coverage by about 0.5 points, and a 0.5% rate by 0.16.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tests.service import answer

COVERAGE = (0.93, 0.97)
MOST_FALSE_ALARMS = 0.01
WARNINGS = ("poor_fit", "nonconstant_variance", "sigma_mismatch")
SIZES = (10, 30, 100, 500)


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

    def true_y(self, x):
        return self.curve(x, **self.truth)

    def observe(self, x, runs, rng):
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
RIGHT = (LINE, DECAY, ASSAY, POWER)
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
        (LINE, "sigma_mismatch", "sigma half the scatter", {"request": {**LINE.request, "sigma": 0.15}}),
        (LINE, "sigma_mismatch", "sigma twice the scatter", {"request": {**LINE.request, "sigma": 0.6}}),
    ]
]


def fit_runs(case, n, runs, rng, **request):
    x = case.spacing(n)
    return answer("/v1/batch", x=x, y=case.observe(x, runs, rng), **case.request, **request)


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
        "Coefficients": [
            np.mean([covers(interval, case.truth[entry["name"]]) for interval in entry["ci"]])
            for entry in fits["coefficients"]
        ],
        "Confidence band": band_coverage(fits["predictions"]["confidence"], case.true_y(new_x)),
        "Prediction band": band_coverage(fits["predictions"]["prediction"], case.observe(new_x, runs, rng)),
        "Solve, a reading": solve_coverage(
            fits["curve"], case.observe(unknowns, runs, rng), unknowns, "prediction"
        ),
        "Solve, exact y": solve_coverage(fits["curve"], exact, unknowns, "confidence"),
    }


def warning_rates(case, n, runs, rng):
    warnings = fit_runs(case, n, runs, rng)["warnings"]
    return {
        code: len({index for entry in warnings if entry["code"] == code for index in entry["indices"]}) / runs
        for code in WARNINGS
    }


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(cells) + " |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    runs, rng = parser.parse_args().runs, np.random.default_rng(0)
    misses, rows = [], []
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

    sizes, rows = [f"n = {n}" for n in SIZES], []
    for case in (*RIGHT, *RIGHT_WITH_SIGMA):
        rates = [warning_rates(case, n, runs, rng) for n in SIZES]
        codes = WARNINGS if "sigma" in case.request else WARNINGS[:2]
        rows.append(
            [case.label, *(" / ".join(f"{100 * rate[code]:.2f}" for code in codes) for rate in rates)]
        )
        misses += [
            f"{case.label}: {code}"
            for code in codes
            if max(rate[code] for rate in rates) >= MOST_FALSE_ALARMS
        ]
    print_table(f"False alarms on right models, in %: {' / '.join(WARNINGS)}.", ["Case", *sizes], rows)

    rows = [
        [
            case.label,
            case.warning,
            *(f"{100 * warning_rates(case, n, runs, rng)[case.warning]:.0f}" for n in SIZES),
        ]
        for case in WRONG
    ]
    print_table("Wrong models that get their warning, in %.", ["Case", "Warning", *sizes], rows)
    if misses:
        raise SystemExit("Outside the bounds: " + "; ".join(misses))


if __name__ == "__main__":
    main()
