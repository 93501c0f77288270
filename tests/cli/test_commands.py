import csv
import json
import socket
import subprocess
import sys

import numpy as np
import pytest
import statsmodels.api as sm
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


def run_watching_imports(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "curvesmith", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_and_version_import_nothing_heavy():
    printed, imported = run_watching_imports("--version")
    assert printed == f"curvesmith {__version__}\n"
    assert "typer" in imported and not imported & {"numpy", "httpx", "pydantic", "rich"}


def test_a_remote_fit_of_a_small_file_imports_no_numerics(server):
    printed, imported = run_watching_imports(
        "fit", "examples/peak.csv", "-m", "gaussian", "--url", server.url
    )
    assert "center" in printed and not imported & {"numba", "scipy"}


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


@pytest.mark.parametrize("command", ["fit", "compare"])
@pytest.mark.parametrize(
    "outputs", ["--save own.svg", "--plot ./own.svg", "--save link", "--save out.png --plot sub/../out.png"]
)
def test_no_output_is_an_input_or_another_output(tmp_path, monkeypatch, command, outputs):
    monkeypatch.chdir(tmp_path)
    (data := tmp_path / "own.svg").write_text(LINE)
    (tmp_path / "link").hardlink_to(data)
    (tmp_path / "sub").mkdir()
    assert "overwritten" in run(command, "own.svg", "-m", "linear", *outputs.split(), code=2).stderr
    assert data.read_text() == LINE and not (tmp_path / "out.png").exists()


def test_a_redirected_input_is_not_overwritten(tmp_path):
    (data := tmp_path / "own.csv").write_text(LINE)
    with data.open("rb") as stdin:
        command = [sys.executable, "-m", "curvesmith", "fit", "--save", data]
        assert subprocess.run(command, stdin=stdin, capture_output=True, check=False).returncode == 2
    assert data.read_text() == LINE


@pytest.mark.parametrize(
    "arguments",
    [
        "fit -m linear -m gaussian",
        "fit --sigma a --sigma=b",
        "fit -m polynomial --set degree=1 --set degree=2",
        'fit --loss huber --options {"loss":"bisquare"}',
        'fit --options {"loss":"huber","loss":"bisquare"}',
        "serve --port 1 --port 2",
    ],
)
def test_a_repeated_option_is_refused(arguments):
    assert "once" in run(*arguments.split(), stdin=LINE, code=2).stderr


def test_several_groups_and_replicates():
    text = "a,b,t,u,v\n" + "".join(
        f"{a},{b},{t},{b * t + 1},{b * t - 1}\n" for a in "pq" for b in (2, 5) for t in range(3)
    )
    arguments = ["batch", "-m", "linear", "--group", "a", "--group", "b", "-y", "u", "-y", "v", "--json"]
    found = json.loads(run(*arguments, stdin=text).stdout)
    assert (found["names"], found["metrics"]["n"]) == (["p, 2", "p, 5", "q, 2", "q, 5"], [6] * 4)


def table_from(*arguments, stdin=None):
    return list(csv.DictReader(run(*arguments, "--csv", stdin=stdin).stdout.splitlines()))


def test_every_table_has_intervals_and_warnings(tmp_path):
    text, saved = "t,v,w\n0,1,5\n1,3.1,2\n2,4.9,9\n3,7,4\n", tmp_path / "line.json"
    fitted = table_from("fit", "-m", "linear", "--save", saved, stdin=text)[0]
    band = sm.OLS([1, 3.1, 4.9, 7], sm.add_constant(range(4))).fit().get_prediction().conf_int()[0]
    assert (float(fitted["confidence_lower"]), fitted["warnings"]) == (
        pytest.approx(band[0]),
        "columns_unused",
    )
    predicted = table_from("predict", saved, "-x", "0,9")
    assert float(predicted[0]["confidence_upper"]) == pytest.approx(band[1])
    assert [row["extrapolated"] for row in predicted] == ["False", "True"]
    assert {"x_lower", "x_upper", "warnings"} <= table_from("solve", saved, "-y", 4)[0].keys()
    assert {"slope_lower", "slope_upper", "warnings"} <= table_from("batch", "-m", "linear", stdin=text)[
        0
    ].keys()
    assert table_from("compare", "-m", "linear", stdin=text + "4,9,1\n")[0]["warnings"] == "columns_unused"


@pytest.mark.parametrize("dilutions", [("10", ""), ("1/10", "1/1")])
def test_a_table_of_unknowns(tmp_path, dilutions):
    (standards := tmp_path / "standards.csv").write_text(LINE)
    run("fit", standards, "-m", "linear", "--save", saved := tmp_path / "line.json")
    text = "sample,dilution,rep 1,rep 2\nA,{},3.9,4.1\nB,{},4,\n".format(*dilutions)
    rows = table_from("solve", saved, "--unknowns", "-", stdin=text)
    assert [(row["name"], row["n"], float(row["x"])) for row in rows] == [
        ("A", "2", pytest.approx(15)),
        ("B", "1", pytest.approx(1.5)),
    ]
    assert "Line 3" in run("solve", saved, "--unknowns", "-", stdin="name,v\nA,4\nB,\n").stdout
    assert "double curve(" in run("export", saved, "-l", "c").stdout
    assert "recovery_percent" in run("solve", saved, "--standards", standards).stdout
