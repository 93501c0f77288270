"""Joined lines beside pwlf: who finds the lesser sum of squares, and how quickly.

python -m benchmarks.segmented [--problems 20] [--cache FILE]

pwlf takes about a second a problem. With --cache its sums of squares are kept for later runs.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pwlf

from tests.service import fit


def draw(seed, n=None, segments=None):
    """Random joined lines with noise. A quarter are fitted with one segment too many or too few."""
    rng = np.random.default_rng(seed)
    n = n or int(rng.choice([20, 50, 100, 300, 1000]))
    asked = segments or int(rng.integers(2, 6))
    true = segments or asked + int(rng.choice([-1, 0, 1], p=[0.125, 0.75, 0.125]))
    x = np.sort(rng.uniform(0, 10, n)) if rng.random() < 0.6 else np.linspace(0, 10, n)
    slopes, breaks = rng.normal(0, 1, true), np.sort(rng.uniform(0.5, 9.5, true - 1))
    y = slopes[0] * x + np.maximum(x[:, None] - breaks, 0) @ np.diff(slopes)
    return x, y + rng.normal(0, rng.choice([0.02, 0.1, 0.3, 1]), n), asked


def ours(x, y, segments):
    return fit(x=x, y=y, model={"type": "segmented", "segments": segments})["metrics"]["ss_residual"]


def theirs(x, y, segments):
    model = pwlf.PiecewiseLinFit(x, y, seed=0)
    model.fit(segments)
    return float(np.sum((y - model.predict(x)) ** 2))


def timed(solve, problems):
    start = time.perf_counter()
    sums = np.array([solve(*problem) for problem in problems])
    return sums, 1e3 * (time.perf_counter() - start) / len(problems)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=20)
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    cached = json.loads(options.cache.read_text()) if options.cache and options.cache.exists() else []
    for seed in range(len(cached), options.problems):
        cached.append(theirs(*draw(seed)))
        if options.cache:
            options.cache.write_text(json.dumps(cached))
    ratios = np.array([ours(*draw(seed)) / cached[seed] for seed in range(options.problems)])
    worse, better = np.sum(ratios > 1 + 1e-9), np.sum(ratios < 1 - 1e-3)
    print(f"Of {len(ratios)} random problems, {worse} fit worse than pwlf and {better} over 0.1% better.\n")

    print("| Points | Segments | Curvesmith, ms | pwlf, ms | Ratio |\n| --- | --- | --- | --- | --- |")
    for n, segments in [(100, 2), (100, 3), (1000, 2), (1000, 4), (1000, 6)]:
        problems = [draw(seed, n, segments) for seed in range(3)]
        (our_sums, our_time), (their_sums, their_time) = timed(ours, problems), timed(theirs, problems)
        worse += np.sum(our_sums > their_sums * (1 + 1e-9))
        print(f"| {n:,} | {segments} | {our_time:.1f} | {their_time:,.0f} | {their_time / our_time:.0f}× |")
    print(f"| 1,000,000 | 4 | {timed(ours, [draw(0, 1_000_000, 4)])[1]:,.0f} | not run | |")
    if worse:
        raise SystemExit(f"{worse} fits were worse than pwlf's.")


if __name__ == "__main__":
    main()
