"""A straight line through six points. Start the service, then: python examples/line.py [URL]"""

import sys

import httpx

url = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000"
request = {"x": [0, 1, 2, 3, 4, 5], "y": [0, 1.2, 2.3, 3.1, 3.9, 5.2], "model": "linear"}
fit = httpx.post(f"{url}/v1/fit", json=request).raise_for_status().json()

print(fit["equation"])
for name in ("standard_error", "r_squared", "r"):
    print(f"{name} = {fit['metrics'][name]:.6f}")
