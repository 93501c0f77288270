"""/v1/plot beside curve_fit and a plain matplotlib scatter, both from the same JSON to a picture."""

import io
import timeit
from functools import partial

import numpy as np
import orjson
from matplotlib.figure import Figure
from scipy.optimize import curve_fit

from curvesmith.fitting.budget import Budget
from curvesmith.operations.calls import Call
from curvesmith.operations.routes import perform_here

SIGNATURES = {"svg": b"<?xml", "png": b"\x89PNG"}


def decay(x, amplitude, rate, offset):
    return amplitude * np.exp(-rate * x) + offset


def ours(body):
    return perform_here(Call("/v1/plot", body), Budget()).body


def plain(body):
    request = orjson.loads(body)
    x, y = np.array(request["x"]), np.array(request["y"])
    coefficients, _ = curve_fit(decay, x, y, p0=(5, 0.3, 1))
    figure, picture, grid = Figure((7.5, 5)), io.BytesIO(), np.linspace(x.min(), x.max(), 500)
    figure.add_subplot().plot(x, y, ".", grid, decay(grid, *coefficients))
    figure.savefig(picture, format=request["plot"]["format"], dpi=192)
    return picture.getvalue()


def main():
    print("| Points | Format | Curvesmith | Plain | Ratio |\n| --- | --- | --- | --- | --- |")
    random = np.random.default_rng(0)
    for count in (200, 1_000_000):
        x = random.uniform(0, 10, count)
        request = {"x": x, "y": random.normal(decay(x, 5, 0.3, 1), 0.3), "model": "exponential_decay"}
        for kind, signature in SIGNATURES.items():
            body = orjson.dumps(request | {"plot": {"format": kind}}, option=orjson.OPT_SERIALIZE_NUMPY)
            seconds, cells = [], []
            for draw in (ours, plain):
                picture = draw(body)
                assert picture.startswith(signature), picture[:300]
                seconds.append(min(timeit.repeat(partial(draw, body), number=1, repeat=2)))
                cells.append(f"{seconds[-1]:.2f} s, {len(picture) / 1000:,.0f} kB")
            print(f"| {count:,} | {kind} | {' | '.join(cells)} | {seconds[1] / seconds[0]:.1f}× |")


if __name__ == "__main__":
    main()
