"""The command line beside a script of pandas and `curve_fit`: python -m benchmarks.command_line"""

import compileall
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import curvesmith
from benchmarks.race import heading, row
from benchmarks.stopwatch import seconds
from tests.server import running_server

SCRIPT = """
import sys, numpy, pandas
from scipy.optimize import curve_fit
x, *series = pandas.read_csv(sys.argv[1]).to_numpy().T
for y in series:
    print(curve_fit(lambda x, a, k, c: a * numpy.exp(-k * x) + c, x, y, [3.3, 0.5, 1.1]))
"""


def run(*arguments: object) -> partial:
    return partial(subprocess.run, [sys.executable, *arguments], capture_output=True, check=True)


def main() -> None:
    compileall.compile_dir(Path(curvesmith.__file__).parent, quiet=1)  # as installing a wheel does
    heading("Rows", "Series", "Script, s", "Curvesmith", "With `--url`")
    with running_server() as server, tempfile.TemporaryDirectory() as folder:
        for rows, series in ((20, 1), (100_000, 1), (2_000_000, 1), (30, 1_000)):
            x, file = np.linspace(0.1, 10, rows), Path(folder, "decay.csv")
            y = np.random.default_rng(0).normal(3 * np.exp(-0.45 * x) + 1, 0.03, (series, rows))
            header = ",".join(["x", *(f"well {k}" for k in range(series))])
            np.savetxt(file, np.vstack([x, y]).T, "%.6f", ",", header=header, comments="")
            command = (
                "-m",
                "curvesmith",
                "batch" if series > 1 else "fit",
                file,
                "--model",
                "exponential_decay",
            )
            peer, *own = seconds(
                run("-c", SCRIPT, file), run(*command), run(*command, "--url", server.url), rounds=3
            )
            row(
                f"{rows:,}",
                f"{series:,}",
                f"{peer:.2f}",
                *(f"{each:.2f}, {peer / each:.1f}×" for each in own),
            )


if __name__ == "__main__":
    main()
