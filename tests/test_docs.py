"""Every example in the README, docs/ and examples/ runs against a real server."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCKS = {
    f"{page.name}-{number}": block
    for page in PAGES
    for number, block in enumerate(
        re.findall(r"^```(bash|python)\n(.*?)^```", page.read_text(), re.M | re.S), 1
    )
}


def run(command, folder):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, input="")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("name", BLOCKS)
def test_a_documented_example_runs(name, server, tmp_path):
    language, code = BLOCKS[name]
    code = code.replace("127.0.0.1:8000", f"127.0.0.1:{server.port}")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if language == "python":
        run([sys.executable, "-c", code], tmp_path)
    else:
        run(["bash", "-eo", "pipefail", "-c", 'curl() { command curl --fail "$@"; }\n' + code], tmp_path)


@pytest.mark.parametrize(
    ("script", "says"),
    [
        ("line.py", "standard_error = 0.164462\nr_squared = 0.993821\nr = 0.996906"),
        ("polynomials.py", "degree 6"),
        ("bases.py", "rbf"),
    ],
)
def test_an_example_script_runs(script, says, server):
    assert says in run([sys.executable, script, server.url], ROOT / "examples")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
