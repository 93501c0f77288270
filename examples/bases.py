"""Nine hats and nine Gaussians through a noisy quartic, beside a dense solve of the textbook bases.

Start the service, then: python examples/bases.py [URL]
"""

import sys

import httpx
import numpy as np

url = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000"
rng = np.random.default_rng(0)
x = np.linspace(-0.5, 5.5, 200) + rng.uniform(0, 0.2, 200)
y = x**4 - 12 * x**3 + 47 * x**2 - 60 * x + rng.normal(0, 1, 200)

distances = (x[:, None] - np.linspace(-0.5, 5.5, 9)) / 0.75
for kind, design in {"hat": np.maximum(1 - abs(distances), 0), "rbf": np.exp(-(distances**2))}.items():
    request = {"x": x.tolist(), "y": y.tolist(), "model": {"type": kind, "count": 9, "range": [-0.5, 5.5]}}
    fit = httpx.post(f"{url}/v1/fit", json=request).raise_for_status().json()
    weights = np.linalg.lstsq(design, y)[0]
    np.testing.assert_allclose([entry["value"] for entry in fit["coefficients"]], weights, rtol=1e-9)
    np.testing.assert_allclose(fit["predictions"]["y"], design @ weights, atol=1e-9)
    print(f"{kind}: rmse = {fit['metrics']['rmse']:.4f}, and the dense solve agrees")
