"""Schemathesis against a real server: no 500, and no response off its schema."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.server import Server, running_server

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)


def run_schemathesis(server: Server, *options: str) -> int:
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *options]
    command += ["--checks", ",".join(CHECKS), "--suppress-health-check", "all", "--warnings", "off"]
    hooks = {
        "SCHEMATHESIS_HOOKS": "benchmarks.conformance_hooks",
        "PYTHONPATH": str(Path(__file__).parents[1]),
    }
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run(
            [*command, "--generation-database", "none"], cwd=folder, env=os.environ | hooks
        ).returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with running_server(log_level="error", max_seconds=5) as server:
        seed, failed = arguments.seed, 0
        while not failed and (sent := server.metric("requests_total")) < arguments.cases:
            # The coverage phase is the same for every seed, and alone sends about 10,000 cases.
            thorough = seed == arguments.seed and arguments.cases > 10_000
            phases = "examples,coverage,fuzzing" if thorough else "fuzzing"
            examples = min(1000, int(arguments.cases - sent) // 9 + 1)
            failed = run_schemathesis(
                server, "--phases", phases, "--seed", str(seed), "--max-examples", str(examples)
            )
            seed += 1
        for fault in server.log("fault"):
            print(fault["exception"], *fault["traceback"][-3:], sep="\n  ")
        answered = server.metric("requests_total", status="200")
        print(f"{server.metric('requests_total'):,.0f} requests; {answered:,.0f} were answered with 200.")
    sys.exit(failed)


if __name__ == "__main__":
    main()
