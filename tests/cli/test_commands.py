import csv
import json
import socket
import subprocess
import sys

import numpy as np
import pytest
from scipy.optimize import curve_fit
from typer.testing import CliRunner

from curvesmith import __version__
from curvesmith.cli import app
from tests.service import coefficients

LINE = "t;v\n0;1,0\n1;3,1\n2;4,9\n3;7,0\n"


def run(*arguments, stdin=None, code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_fit_agrees_with_scipy():
    x, y = np.loadtxt("examples/peak.csv", delimiter=",", skiprows=1).T
    best, _ = curve_fit(
        lambda x, h, c, s, o: h * np.exp(-((x - c) ** 2) / (2 * s**2)) + o, x, y, [1, 520, 8, 0]
    )
    found = json.loads(run("fit", "examples/peak.csv", "--model", "gaussian", "--json").stdout)
    assert list(coefficients(found).values()) == pytest.approx(best, rel=1e-5)
    assert found["table"]["columns"] == {"x": ["wavelength"], "y": ["absorbance"]}


def test_standard_input_and_model_options():
    printed = run("fit", "-m", "a*x + b", "--set", "parameters.b.fixed=1", stdin=LINE).stdout
    assert "fixed" in printed and f"{(2.1 + 2 * 3.9 + 3 * 6) / 14:.6g}" in printed


@pytest.mark.parametrize(
    ("command", "suffix", "start"), [("fit", "png", b"\x89PNG"), ("compare", "SVG", b"<")]
)
def test_plot(tmp_path, command, suffix, start):
    run(command, "examples/decays.csv", "-m", "linear", "--plot", tmp_path / f"fit.{suffix}")
    assert (tmp_path / f"fit.{suffix}").read_bytes().startswith(start)


def test_a_saved_curve(tmp_path):
    run("fit", "-m", "linear", "--save", tmp_path / "line.json", stdin=LINE)
    rows = list(
        csv.DictReader(run("predict", tmp_path / "line.json", "-x", "-1,10", "--csv").stdout.splitlines())
    )
    assert [float(row["y"]) for row in rows] == pytest.approx([1.03 - 1.98, 1.03 + 19.8])
    whole_answer = run("fit", "-m", "linear", "--json", stdin=LINE).stdout
    assert run("solve", "-", "-y", 4, stdin=whole_answer).stdout.split()[3:5] == ["4", "1.5"]


def test_fitted_values():
    smoothed = run("fit", "-m", "moving_average", "--set", "window=3", "--csv", stdin=LINE).stdout
    assert float(list(csv.DictReader(smoothed.splitlines()))[1]["v fitted"]) == pytest.approx(3)
    assert "20.83" in run("fit", "-m", "linear", "--options", '{"predict": {"x": [10]}}', stdin=LINE).stdout


def test_limits_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("CURVESMITH_MAX_POINTS", "3")
    assert "the limit is 3" in run("fit", stdin=LINE, code=1).stderr
    monkeypatch.setenv("CURVESMITH_MAX_POINTS", "many")
    assert "CURVESMITH_MAX_POINTS" in run("fit", stdin=LINE, code=2).stderr


def test_series_in_groups():
    text = "well,t,v\n" + "".join(f"{well},{t},{well * t}\n" for t in range(4) for well in (2, 7))
    found = json.loads(run("batch", "-m", "linear", "--group", "WELL", "--json", stdin=text).stdout)
    assert (found["names"], coefficients(found)["slope"]) == (["2", "7"], pytest.approx([2, 7]))


def test_names_stay_text_and_a_failed_series_sets_the_exit_code():
    text = "t,=1+1,[bold]\x1b[2J,@a\n0,1,2,\n1,2,4,\n2,3,7,5\n"
    printed = run("batch", "-m", "linear", stdin=text, code=4).stdout
    assert r"[bold]\x1b[2J" in printed and "@a failed" in printed
    written = run("batch", "-m", "linear", "--csv", stdin=text, code=4)
    rows = list(csv.DictReader(written.stdout.splitlines()))
    assert [row["series"] for row in rows] == ["'=1+1", r"[bold]\x1b[2J", "'@a"]
    assert (float(rows[1]["slope"]), rows[2]["slope"]) == (pytest.approx(2.5), "")
    assert "@a failed" in written.stderr


@pytest.mark.parametrize(
    ("arguments", "stdin", "code", "message"),
    [
        (["fit", "-m", "gausian"], LINE, 1, "'gaussian'"),
        (["fit"], "d,v\n03/04/2024,1\n04/04/2024,2\n", 1, "--date-order"),
        (["fit", "no-such-file.csv"], None, 2, "No such file"),
        (["fit", "--plot", "fit.bmp"], LINE, 2, ".png or .svg"),
        (["fit", "--options", "loss"], LINE, 2, "not JSON"),
        (["fit", "--options", '{"model": "linear"}'], LINE, 2, "--model"),
        (["fit", "-m", "linear", "--save", "no-such-folder/curve.json"], LINE, 2, "No such file"),
        (["predict", "-", "-x", "1"], LINE, 1, "not a saved curve"),
        (["models", "gausian"], None, 2, "did you mean gaussian"),
    ],
)
def test_errors(arguments, stdin, code, message):
    result = run(*arguments, stdin=stdin, code=code)
    assert message in result.stderr and not result.stdout


def test_no_service():
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        result = run("models", "--json", "--url", f"127.0.0.1:{unanswered.getsockname()[1]}", code=3)
    assert json.loads(result.stdout)["code"] == "unreachable"


@pytest.mark.parametrize(
    "command",
    [
        "fit examples/assay.xlsx -m logistic4 --sigma sd --json",
        "compare examples/decays.csv -m linear -m exponential_decay",
        "batch examples/decays.csv -m exponential_decay --csv",
        "models gaussian",
    ],
)
def test_a_server_gives_the_same_output(server, command):
    assert run(*command.split(), "--url", server.url).stdout == run(*command.split()).stdout


def test_help_and_version_import_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "curvesmith", "--version"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout == f"curvesmith {__version__}\n"
    assert "typer" in imported and not imported & {"numpy", "httpx", "pydantic", "rich"}


def test_weights_may_be_a_column():
    found = json.loads(
        run("fit", "-m", "linear", "--weights", "w", "--json", stdin="w,t,v\n1,1,2\n4,2,3\n9,3,5\n").stdout
    )
    assert list(coefficients(found).values()) == pytest.approx(
        np.polyfit([1, 2, 3], [2, 3, 5], 1, w=[1, 2, 3])
    )


def test_a_warning_names_the_option_that_settles_it():
    text = "t,v\n" + "".join(f"{t},{v}\n" for t, v in enumerate([1, 2, -999, 4, 5, 7]))
    assert "set --missing to none" in run("fit", "-m", "linear", stdin=text).stdout
