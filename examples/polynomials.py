"""Polynomials of degree 1 to 6 beside NumPy's.

Start the service, then: python examples/polynomials.py [URL]
"""

import sys

import httpx
import numpy as np

url = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000"
x, y = list(range(9)), [0, 0.8, 0.9, 0.1, -0.6, -0.8, -1, -0.9, -0.4]

for degree in range(1, 7):
    request = {"x": x, "y": y, "model": {"type": "polynomial", "degree": degree}}
    fit = httpx.post(f"{url}/v1/fit", json=request).raise_for_status().json()
    coefficients = [coefficient["value"] for coefficient in fit["coefficients"]]
    np.testing.assert_allclose(coefficients, np.polyfit(x, y, degree)[::-1], rtol=1e-9)
    print(f"degree {degree}: R² = {fit['metrics']['r_squared']:.4f}, and numpy.polyfit agrees")
