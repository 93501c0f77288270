"""Correct digits on NIST's 11 linear and 27 nonlinear reference problems.

CURVESMITH_REFERENCE_DATA names the folder that holds `strd/`. With --pyeq3, the 27 fits with no start are
also raced against pyeq3's genetic search, which takes a minute more.
"""

import argparse
import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks import genetic, strd
from benchmarks.fitter import URL_HELP, fitter


def print_digits(fit: Callable[[dict], dict], problems: dict[str, strd.Problem], titles: list[str]) -> None:
    print("\nCorrect digits of the worst coefficient / of the worst standard error\n")
    print("| Problem |", " | ".join(titles), "|\n| ---", "| --- " * len(titles) + "|")
    table = []
    for name, problem in problems.items():
        answers = [fit(problem.request(start)) for start in (None, *problem.starts)]
        table.append([problem.digits(answer) if "metrics" in answer else (0, 0) for answer in answers])
        print(f"| {name} | {cells(table[-1])} |")
    print(f"| **Least** | {cells(np.min(table, axis=0))} |")


def cells(pairs: list | np.ndarray) -> str:
    return " | ".join(f"{value:.1f} / {stderr:.1f}" for value, stderr in pairs)


def solve_by_pyeq3(problem: strd.Problem) -> float:
    columns = problem.x if isinstance(problem.x, dict) else {"x": problem.x}
    return genetic.least_squares(problem.model["expression"], columns, problem.y)


def print_blind_row(who: str, solve: Callable[[strd.Problem], float], problems: dict) -> None:
    began = time.perf_counter()
    missed = [name for name, problem in problems.items() if not problem.is_optimum(solve(problem))]
    seconds = time.perf_counter() - began
    print(
        f"| {who} | {len(problems) - len(missed)} of {len(problems)} | {seconds:.3f} | {', '.join(missed)} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help=URL_HELP)
    parser.add_argument("--pyeq3", action="store_true", help="race pyeq3 on the fits with no start")
    options = parser.parse_args()
    if not (folder := os.environ.get("CURVESMITH_REFERENCE_DATA")):
        parser.error("set CURVESMITH_REFERENCE_DATA to the folder that holds strd/")
    fit = fitter(options.url)
    nonlinear = {name: strd.read(Path(folder), name) for name in strd.NONLINEAR}

    print_digits(fit, {name: strd.read(Path(folder), name) for name in strd.LINEAR}, ["Digits"])
    print_digits(fit, nonlinear, ["No start", "Start 1", "Start 2"])

    def solve(problem: strd.Problem) -> float:
        return fit(problem.request()).get("metrics", {}).get("ss_residual", np.inf)

    print("\n| With no start | At the optimum | Seconds | Missed |\n| --- | --- | --- | --- |")
    print_blind_row("Curvesmith", solve, nonlinear)
    if options.pyeq3:
        print_blind_row("pyeq3", solve_by_pyeq3, nonlinear)


if __name__ == "__main__":
    main()
