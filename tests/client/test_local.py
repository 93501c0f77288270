"""`curvesmith.fit` and the other calls, which need no server."""

import inspect
import pickle
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.optimize import curve_fit

import curvesmith
from curvesmith.client import CurvesmithError
from curvesmith.operations import batch as batch_operation
from tests.client.wire import over_json

X = np.linspace(0, 8, 24)
Y = 5 * np.exp(-X / 2) + 1 + np.random.default_rng(0).normal(0, 0.05, 24)
DECAY = "A*exp(-x/tau) + c"
SERIES = np.outer([1, 2, 3], Y)
BOTH = pytest.mark.parametrize("caller", [curvesmith, over_json()], ids=["in process", "over JSON"])


def outcome(caller, call, *arguments, **options):
    try:
        result = getattr(caller, call)(*arguments, **options)
    except CurvesmithError as error:
        return type(error), error.problem
    return result.summary(), result.json


def test_a_fit_agrees_with_scipy():
    values, covariance = curve_fit(lambda x, a, tau, c: a * np.exp(-x / tau) + c, X, Y, [5, 2, 1])
    fit = curvesmith.fit(X, Y, DECAY)
    assert fit.values == approx(dict(zip(["A", "tau", "c"], values, strict=True)), rel=1e-6)
    assert fit["tau"].stderr == approx(np.sqrt(covariance[1, 1]), rel=1e-4)
    assert fit.predict(0).y == approx([values[0] + values[2]], rel=1e-6)
    assert isinstance(fit, curvesmith.Fit)


CASES = {
    "everything": (
        "fit",
        X,
        Y,
        DECAY,
        {"include": ["residuals", "covariance", "diagnostics"], "sigma": 0.05},
    ),
    "gaps": ("fit", np.r_[np.inf, X[1:]], np.ma.masked_greater(Y, 5), "linear", {"predict": {"bands": True}}),
    "dates": (
        "fit",
        pd.date_range("2024-01-01", periods=24, tz="CET"),
        Y,
        "linear",
        {"predict": {"ahead": 2}},
    ),
    "date objects": ("fit", [date(2024, 1, 1) + timedelta(day) for day in range(24)], Y, "linear", {}),
    "integers": ("fit", np.arange(24, dtype="u1"), pd.Series([*range(23), None], dtype="Int8"), "linear", {}),
    "long integers": ("fit", 2**60 + 1000 * np.arange(24), Y, "linear", {}),
    "columns": (
        "fit",
        pl.DataFrame({"a": X, "b": X**2}),
        pl.Series(Y),
        "linear",
        {"confidence": np.float32(0.5)},
    ),
    "a smoother": ("fit", X[::-1], Y.astype(np.float32), "lowess", {"fit_range": (1, 7)}),
    "an exact fit": ("fit", (1, 2), (3, 4), "linear", {}),
    "unequal": ("fit", X, Y[1:], "linear", {}),
    "a matrix": ("fit", X, SERIES, "linear", {}),
    "empty": ("fit", [], np.array([]), "linear", {}),
    "text": ("fit", X[:2], ["a", True], "linear", {}),
    "a misspelling": ("fit", X, Y, "linear", {"sigmas": Y}),
    "a ranking": ("compare", X, Y, ["linear", DECAY, "power"], {}),
    "a batch": ("batch", X, np.r_[SERIES, [Y * np.nan]], DECAY, {"predict": {"grid": 3}}),
    "ragged": ("batch", [X, X[:9]], [Y, Y[:9]], "linear", {"include": ["curve"]}),
    "all failed": ("batch", X[:2], SERIES[:, :2], DECAY, {}),
}


@pytest.mark.parametrize("name", CASES)
def test_results_and_errors_are_the_clients(name):
    *arguments, options = CASES[name]
    assert outcome(curvesmith, *arguments, **options) == outcome(over_json(), *arguments, **options)


@given(st.lists(st.tuples(st.floats(width=32), st.none() | st.floats(width=32)), max_size=6))
def test_any_numbers_give_what_the_client_gives(points):
    x, y = np.array(points, float).reshape(-1, 2).T
    assert outcome(curvesmith, "fit", x, y, "linear") == outcome(over_json(), "fit", x, y, "linear")


@pytest.mark.parametrize("call", ["fit", "batch", "compare", "plot", "fit_file", "read_table", "load_curve"])
def test_signatures_are_the_clients(call):
    assert inspect.signature(getattr(curvesmith, call)) == inspect.signature(getattr(over_json(), call))


def test_files_are_read_as_the_service_reads_them():
    for arguments in (("read_table", "examples/assay.xlsx"), ("fit_file", "examples/peak.csv", "gaussian")):
        assert outcome(curvesmith, *arguments) == outcome(over_json(), *arguments)


def test_arrays_never_become_json(monkeypatch):
    import orjson

    longest, dumps = [0], orjson.dumps

    def measuring(*arguments, **options):
        longest.append(len(text := dumps(*arguments, **options)))
        return text

    monkeypatch.setattr(orjson, "dumps", measuring)
    x = np.linspace(0, 1, 20_000)
    fit = curvesmith.fit(x, np.sin(x), "linear", include=["residuals"], sigma=x + 1)
    assert fit.predictions.y + fit.residuals == approx(np.sin(x))
    assert fit.predict(x, bands=True).y == approx(fit.predictions.y)
    assert "slope" in fit.summary() and max(longest) < 5_000


def test_a_fit_neither_changes_nor_follows_the_callers_arrays():
    x, y = X.copy(), Y.copy()
    fit, untouched = curvesmith.fit(x, y, "spline"), curvesmith.fit(X, Y, "spline")
    assert (x == X).all() and (y == Y).all()
    x[:], y[:] = 0, 0
    assert fit.json == untouched.json and fit.plot() == untouched.plot()


@BOTH
def test_results_can_be_pickled_and_go_on_working(caller):
    fit = caller.fit(X, Y, DECAY)
    results = [fit, fit.predict([1]), fit.solve(2), fit.integrate(0, 1), caller.batch(X, SERIES, DECAY)]
    results += [caller.compare(X, Y, ["linear", DECAY]), caller.read_table("examples/peak.csv")]
    copies = pickle.loads(pickle.dumps(results))
    assert list(map(repr, copies)) == list(map(repr, results))
    for curve in (copies[0], copies[5].best, pickle.loads(pickle.dumps(caller.load_curve(fit.json)))):
        assert curve.predict([1]).y == approx(results[1].y)


def test_a_pickle_holds_no_key():
    assert b"s3cret" not in pickle.dumps(over_json(api_key="s3cret").fit(X, Y, "linear"))


@BOTH
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_a_square_table_has_its_series_in_columns(caller, frame):
    batch = caller.batch([0, 1, 2], frame({"a": [0.0, 1, 2], "b": [5.0, 7, 9], "c": [1.0, 4, 7]}), "linear")
    assert (batch.names, batch["slope"].value) == (["a", "b", "c"], approx([1, 2, 3]))


def test_columns_of_one_name_are_all_fitted():
    batch = curvesmith.batch(X, pd.DataFrame(np.outer(X, [1, 2]), columns=["a", "a"]), "linear")
    assert batch["slope"].value == approx([1, 2])


def test_a_batch_in_parts_is_the_whole_batch(monkeypatch):
    y = np.outer(np.arange(1, 41), Y)
    whole = curvesmith.batch(X, y, DECAY)
    monkeypatch.setattr(batch_operation, "_PART_POINTS", 200)
    assert curvesmith.batch(X, y, DECAY)["A"].value == approx(whole["A"].value)


def test_ctrl_c_stops_a_batch(monkeypatch):
    from curvesmith import local

    started, perform = [], local.perform_here

    def interrupted(part, budget):
        started.append(part)
        if len(started) == 3:
            raise KeyboardInterrupt  # where the caller waits for this part
        return perform(part, budget)

    monkeypatch.setattr(batch_operation, "_PART_POINTS", 50)
    monkeypatch.setattr(local, "perform_here", interrupted)
    with pytest.raises(KeyboardInterrupt):
        curvesmith.batch(X, np.outer(np.arange(1, 2001), Y), DECAY)
    assert len(started) < 1000


def test_a_notebook_shows_the_table_and_the_plot():
    page = curvesmith.fit(X, Y, DECAY)._repr_html_()
    assert "<table>" in page and "data:image/svg+xml" in page
    assert "<img" not in over_json().fit(X, Y, DECAY)._repr_html_()


LIKE_WINDOWS = """
import os, signal, sys
import numpy, matplotlib, psutil
for module in ("fcntl", "resource", "termios", "pwd", "grp", "uvloop"):
    sys.modules[module] = None
for owner, names in ((os, "fork sched_getaffinity register_at_fork"), (signal, "setitimer SIGPROF SIGKILL")):
    for name in names.split():
        vars(owner).pop(name, None)
numpy.seterr(all="raise")

def settings():
    return numpy.geterr(), dict(dict.items(matplotlib.rcParams)), dict(os.environ), signal.getsignal(2)

before = settings()
import curvesmith
curvesmith.fit([1, 2, 3, 4], [2, 4, 8, 17], "exponential").plot(format="png", log_y=True)
assert settings() == before and "matplotlib.pyplot" not in sys.modules
"""


def test_it_needs_nothing_of_unix_and_leaves_settings_alone():
    done = subprocess.run([sys.executable, "-c", LIKE_WINDOWS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@BOTH
def test_an_assays_unknowns_are_a_table(caller):
    line = caller.fit(X, 2 * X + 1e-3 * Y, "linear")
    found = line.solve([2, 2, 4, np.nan], names=pd.Series([7, 7, 8, 9]), dilution=np.array([10, 10, 1, 1]))
    table = pd.DataFrame(found.columns()).set_index("name")
    assert table["x"].tolist() == approx([10, 2, np.nan], rel=0.01, nan_ok=True)
    assert table.index.tolist() == ["7", "8", "9"] and "cv_percent" in found.summary()
    assert found.unknowns[0].dilutions[0].n == 2
    recovered = line.solve(standards=pd.DataFrame({"x": [1, 3], "y": [2, 6]}))
    assert recovered.columns()["recovery_percent"] == approx([100, 100], rel=0.01)
    assert line.solve([2, 1e3]).columns()["extrapolated"] == [False, True]


@BOTH
def test_exported_python_gives_the_curves_values(caller):
    fit, names = caller.fit(X, Y, DECAY), {}
    exec(fit.export("python", name="washout"), names)
    assert names["washout"](1.5) == approx(fit.predict(1.5).y[0], rel=1e-12)
    assert caller.load_curve(fit.document).export("excel") == fit.export("excel")
    with pytest.raises(curvesmith.InvalidRequest):
        fit.export("cobol")


def test_a_files_errors_are_converted_to_the_unit_of_its_readings():
    volts, millivolts = (
        curvesmith.fit_file(
            f"x,y (V),sd ({unit})\n1,1,{sd}\n2,2.1,{sd}\n3,2.9,{sd}\n".encode(), "linear", sigma="sd"
        )
        for unit, sd in (("V", 0.05), ("mV", 50))
    )
    assert millivolts["slope"].stderr == pytest.approx(volts["slope"].stderr)


@pytest.mark.parametrize("hours", [[0, 8, 16], [0, 8, 16, 24, 32, 40], [20, 22, 24, 26]])
@pytest.mark.parametrize("name", ["time", "elapsed"])
def test_times_gain_a_day_only_within_a_series(hours, name):
    rows = "".join(f"{well},{hour % 24:02d}:00:00,{hour}.5\n" for well in "AB" for hour in hours)
    found = curvesmith.batch_file(f"well,{name},v\n{rows}".encode(), "linear", group="well")
    assert found["intercept"].value == pytest.approx([0.5, 0.5])


def test_a_column_that_changes_at_midnight_starts_no_series():
    rows = "".join(f"{100 + hour // 24},{hour % 24:02d}:00:00,{hour}.5\n" for hour in range(20, 28))
    found = curvesmith.fit_file(f"DOY,time,v\n{rows}".encode(), "linear", x="time", y="v")
    assert found["slope"].value == pytest.approx(1 / 3600)


def test_each_series_takes_the_errors_in_its_own_unit():
    text = "x,A (V),B/mV,sd (mV)\n" + "".join(f"{x},{x}.01,{1000 * x + 10},10\n" for x in range(8))
    errors = curvesmith.batch_file(text.encode(), "linear", y=["A (V)", "B/mV"], sigma="sd")["slope"].stderr
    assert errors[1] == pytest.approx(1000 * errors[0])
