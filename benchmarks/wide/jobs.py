"""The rows of the wide table: a call, its arguments at a given size, and its peer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import statsmodels.api as sm
from scipy import optimize

import curvesmith
from benchmarks.blind_formulas import compiled
from benchmarks.wide import peers
from curvesmith.fitting.models.library import ENTRIES
from tests.library.truths import TRUTHS, truth_of

OFF = 1.1  # the peers start this far from the truth


@dataclass(frozen=True)
class Job:
    name: str
    call: str  # as Python names it
    arguments: dict
    peer_name: str
    peer: peers.Peer
    most_peer_points: float = np.inf  # beyond this the peer takes minutes


def decay(x, amplitude, rate, offset):
    return amplitude * np.exp(-rate * x) + offset


def gaussians(x, offset, *peaks):
    shapes = zip(peaks[::3], peaks[1::3], peaks[2::3], strict=True)
    return offset + sum(
        height * np.exp(-(((x - center) / width) ** 2) / 2) for height, center, width in shapes
    )


def fourier(x, frequency, offset, *amplitudes):
    angles = np.outer(np.arange(1, 4), 2 * np.pi * frequency * x)
    return offset + amplitudes[:3] @ np.cos(angles) + amplitudes[3:] @ np.sin(angles)


def rational(x, a0, a1, a2, b1, b2):
    return (a0 + x * (a1 + x * a2)) / (1 + x * (b1 + x * b2))


DECAY = np.array([3, 0.45, 1])
DECAY_FIT = peers.curve_fit(decay, DECAY * OFF)


def noisy(y: np.ndarray, share: float = 0.01) -> np.ndarray:
    return y + np.random.default_rng(y.size).normal(0, share * np.ptp(y), y.shape)


def points(n: int, curve: Callable = lambda x: decay(x, *DECAY)) -> dict:
    x = np.linspace(0.1, 10, n)
    return {"x": x, "y": noisy(curve(x))}


def as_dates(x: np.ndarray) -> np.ndarray:
    return np.datetime64("2024-01-01T00:00:00") + (x * 86_400).astype("timedelta64[s]")


def library_peer(name: str) -> peers.Peer:
    truth = truth_of(name)[1]
    start = [value * (1.01 if "frequency" in key else OFF) for key, value in truth.items()]
    return peers.curve_fit(compiled(ENTRIES[name].formula, ("x", *truth)), start)


def library_points(name: str, n: int) -> dict:
    usual_x, truth = truth_of(name)
    x = np.quantile(usual_x, np.linspace(0, 1, n))
    return {"x": x, "y": noisy(compiled(ENTRIES[name].formula, ("x", *truth))(x, *truth.values()))}


def library(n: int) -> Iterator[Job]:
    for name in TRUTHS:
        yield Job(
            f"`{name}`", "fit", library_points(name, n) | {"model": name}, "`curve_fit`", library_peer(name)
        )


def other_models(n: int) -> Iterator[Job]:
    def job(name: str, model: object, data: dict, *peer: object) -> Job:
        return Job(name, "fit", data | {"model": model}, *peer)

    def nonlinear(name: str, model: object, function: Callable, truth: list[float], off: float = OFF) -> Job:
        data = points(n, lambda x: function(x, *truth))
        return job(name, model, data, "`curve_fit`", peers.curve_fit(function, np.multiply(truth, off)))

    wave, sizes = points(n, np.sin), [size for size in (4, 6, 8, 12, 16, 24) if size < n]
    polynomials = [peers.least_squares(type="polynomial", degree=degree) for degree in range(1, 11)]
    yield job("`linear`", "linear", points(n), "`polyfit`", polynomials[0])
    yield job(
        "`polynomial`, degree 5", {"type": "polynomial", "degree": 5}, wave, "`polyfit`", polynomials[4]
    )
    yield job(
        "`polynomial`, automatic", "polynomial", wave, "`polyfit`, 10 degrees", peers.best_of(polynomials)
    )
    for kind in ("hat", "rbf"):
        bases = {count: peers.least_squares(type=kind, count=count) for count in sizes}
        yield job(f"`{kind}`, 12", {"type": kind, "count": 12}, wave, "normal equations", bases[12])
        yield job(f"`{kind}`, automatic", kind, wave, "the same, 6 sizes", peers.best_of([*bases.values()]))
    yield job("`spline`", "spline", wave, "`make_smoothing_spline`", peers.smoothing_spline, 10_000)
    joined = points(n, lambda x: np.interp(x, [0, 3, 7, 10], [0, 3, 4, 1]))
    yield job("`segmented`, automatic", "segmented", joined, "pwlf, told the count", peers.segments)
    yield job(
        "`moving_average`", {"type": "moving_average", "window": 5}, wave, "pandas", peers.moving_average
    )
    yield job(
        "`savitzky_golay`", {"type": "savitzky_golay", "window": 7}, wave, "SciPy", peers.savitzky_golay
    )
    yield job("`lowess`", "lowess", wave, "statsmodels", peers.lowess)
    seasons = points(n, lambda x: 0.2 * x + np.sin(x * np.pi))
    yield job("`seasonal`, automatic", "seasonal", seasons, "statsmodels, told all", peers.seasons(2))
    yield nonlinear("A formula", "a*exp(-k*x) + b*x", lambda x, a, k, b: decay(x, a, k, b * x), [3, 0.5, 0.1])
    yield nonlinear("`peaks`, 2", {"type": "peaks", "count": 2}, gaussians, [1, 3, 3, 0.7, 2, 7, 0.9])
    yield nonlinear("`fourier`", "fourier", fourier, [0.21, 1, 2, 0.5, 0.3, 1, 0.4, 0.2], 1.01)
    yield nonlinear("`rational`", "rational", rational, [1, 2, 0.3, -0.3, 0.1])
    chain = peers.differential(lambda s, _, k1, k2: [-k1 * s[0], k1 * s[0] - k2 * s[1]], [3.3, 1.1, 0.33])
    system = "dA/dt = -k1*A; dB/dt = k1*A - k2*B; A(0) = A0; B(0) = 0; y = B"
    data = points(n, lambda x: 3 / 0.7 * (np.exp(-0.3 * x) - np.exp(-x)))
    yield job("Differential equations", system, data, "`curve_fit`, `odeint`", chain)


def untidy(n: int) -> Iterator[Job]:
    rng = np.random.default_rng(n)
    order, is_null = rng.permutation(n), rng.random(n) < 0.05
    for name in ("exponential_decay", "logistic4", "gaussian", "sine"):
        x, y = library_points(name, n).values()
        levels = np.arange(n) * 8 // n * (n // 8) + n // 16
        kinds = {
            "20% noise": {"y": noisy(y, 0.2)},
            "no signal": {"y": rng.normal(1, 0.1, n)},
            "wrong model": {"y": noisy(np.abs(np.linspace(-2, 3, n)) + np.linspace(0, 1, n) ** 8)},
            "nulls, unsorted": {"x": x[order], "y": np.where(is_null, np.nan, y)[order]},
            "replicates of 8 x": {"x": x[levels], "y": noisy(y[levels], 0.05)},
        }
        for kind, change in kinds.items():
            yield Job(
                f"`{name}`, {kind}",
                "fit",
                {"x": x, "model": name} | change,
                "`curve_fit`",
                library_peer(name),
            )
    peak = peers.curve_fit(gaussians, [1, 3, 0.1, 2])
    yield Job("`peaks`, wrong model", "fit", points(n) | {"model": "peaks"}, "`curve_fit`", peak)
    waves = peers.curve_fit(fourier, [0.05, *[1] * 7])
    yield Job("`fourier`, wrong model", "fit", points(n) | {"model": "fourier"}, "`curve_fit`", waves)


def options(n: int) -> Iterator[Job]:
    rng, plain, start = np.random.default_rng(n), points(n), DECAY * OFF
    x, y = plain.values()
    huber = peers.curve_fit(decay, start, method="trf", loss="huber", f_scale=0.04)
    spiked = y + 2 * (rng.random(n) < 0.05)
    for name, change, *peer in (
        ("weights", {"weights": rng.uniform(0.5, 2, n)}, "`curve_fit`", DECAY_FIT),
        ("dates", {"x": as_dates(x)}, "`curve_fit`", DECAY_FIT),
        ("log scale", {"fit_scale": "log"}, "`curve_fit`", peers.on_log_scale(decay, start)),
        ("Huber", {"y": spiked, "loss": "huber"}, "`least_squares`", huber),
        ("outliers removed", {"y": spiked, "outliers": "remove"}, "`least_squares`", huber),
        ("errors in x", {"sigma": 0.03, "x_sigma": 0.01}, "ODRPACK", peers.errors_in_x(decay, start)),
        ("bands", {"predict": {"bands": True}}, "`curve_fit`", peers.with_bands(decay, start)),
        ("profiles", {"intervals": "profile"}, "lmfit", peers.profiles(decay, start)),
    ):
        yield Job(f"A decay, {name}", "fit", plain | {"model": "exponential_decay"} | change, *peer)
    line = points(n, lambda x: 0.4 * x + 1) | {"model": "linear"}
    counts = {"x": x, "y": rng.poisson(np.exp(1 + 0.3 * x)) * 1.0, "model": "exp(a + b*x)"}
    events = {"x": x, "y": 1.0 * (rng.random(n) < x / 10), "model": "expit(a + b*x)"}
    for name, arguments, build in (
        (
            "A line, bisquare",
            line | {"loss": "bisquare"},
            lambda *d: sm.RLM(*d, sm.robust.norms.TukeyBiweight()).fit(),
        ),
        ("A line, AR(1)", line | {"correlation": "ar1"}, lambda *d: sm.GLSAR(*d).iterative_fit(5)),
        (
            "A line, dates",
            line | {"x": as_dates(x)},
            lambda *d: sm.OLS(*d).fit(cov_type="HAC", cov_kwds={"maxlags": 5}),
        ),
        (
            "Poisson counts",
            counts | {"distribution": "poisson"},
            lambda *d: sm.GLM(*d, sm.families.Poisson()).fit(),
        ),
        (
            "Binomial events",
            events | {"distribution": "binomial"},
            lambda *d: sm.GLM(*d, sm.families.Binomial()).fit(),
        ),
    ):
        yield Job(name, "fit", arguments, "statsmodels", peers.statsmodels(build))
    dated = points(n, np.sin) | {"x": as_dates(x), "model": "spline"}
    yield Job("`spline`, dates", "fit", dated, "`make_smoothing_spline`", peers.smoothing_spline, 10_000)


def batches(n: int) -> Iterator[Job]:
    """With a series for every 10 of the n points."""
    rng, count, x = np.random.default_rng(n), max(n // 10, 2), np.linspace(0.1, 10, 30)
    decays = noisy(decay(x, *(DECAY * rng.uniform(0.7, 1.4, (count, 3))).T[..., None]))
    each = partial(Job, call="batch", peer_name="`curve_fit`", peer=peers.each_series(DECAY_FIT))
    common = {"x": x, "y": decays, "model": "exponential_decay"}
    yield each("Batch of decays", arguments=common)
    yield each(
        "Batch, nulls", arguments=common | {"y": np.where(rng.random(decays.shape) < 0.05, np.nan, decays)}
    )
    xs = [np.sort(rng.uniform(0.1, 10, size)) for size in rng.integers(15, 45, count)]
    yield each("Batch, ragged", arguments=common | {"x": xs, "y": [noisy(decay(x, *DECAY)) for x in xs]})
    one_peak = peers.each_series(peers.curve_fit(gaussians, [1.1, 3.3, 5.5, 1.1]))
    ragged_peaks = {"x": xs, "y": [noisy(gaussians(x, 1, 3, 5, 1)) for x in xs], "model": "peaks"}
    yield each("Batch of `peaks`, ragged", arguments=ragged_peaks, peer=one_peak)
    doses, truth = np.geomspace(0.03, 100, 8).repeat(2), truth_of("logistic4")[1]
    active = rng.random((count, 1)) > 0.2
    responses = 1 + 3 * active / (1 + (truth["ec50"] * 10 ** rng.uniform(-1.5, 2, (count, 1)) / doses) ** 1.4)
    screen = {"x": doses, "y": noisy(responses, 0.06), "model": "logistic4"}
    yield each("Batch, a screen", arguments=screen, peer=peers.each_series(library_peer("logistic4")))
    shared = common | {"y": noisy(decay(x, rng.uniform(2, 4, (count, 1)), 0.45, 1)), "shared": ["rate"]}
    yield each("Batch, a shared rate", arguments=shared, peer_name="`least_squares`", peer=peers.shared_rate)


def routes(n: int) -> Iterator[Job]:
    plain, few = points(n), points(30)
    whole_library = peers.best_of([library_peer(name) for name in TRUTHS])
    yield Job("Compare the library", "compare", plain, "`curve_fit` on each", whole_library, 10_000)
    curve = {"curve": curvesmith.fit(**few, model="exponential_decay").document}
    fitted = decay, *optimize.curve_fit(decay, *few.values(), DECAY)
    predict = curve | {"x": plain["x"], "bands": True}
    yield Job(
        "Predict, with bands", "predict", predict, "NumPy", lambda data: peers.bands(*fitted, data["x"])
    )
    levels = curve | {"y": np.linspace(1.5, 3, n // 10)}
    yield Job("Solve for a tenth as many y", "solve", levels, "`brentq`", peers.roots(*fitted, (0.1, 10)))
    yield Job("Integrate", "integrate", curve | {"range": [0.1, 10]}, "`quad`", peers.area(*fitted))
    for kind in ("svg", "png"):
        drawing = plain | {"model": "exponential_decay", "plot": {"format": kind}}
        yield Job(
            f"Plot, {kind.upper()}", "plot", drawing, "matplotlib", peers.plot(decay, DECAY * OFF, kind)
        )
    numbers = "x,y\n" + "".join(map("{:.6f},{:.6f}\n".format, *plain.values()))
    stamps = "x,y\n" + "".join(map("{},{:.6f}\n".format, as_dates(plain["x"]).astype(str), plain["y"]))
    saved = "Run 7\n\n" + numbers.replace(",", ";").replace(".", ",")
    for name, text, layout in (
        ("Read a CSV", numbers, {}),
        ("Read timestamps", stamps, {"parse_dates": ["x"]}),
        ("Read a title, semicolons and decimal commas", saved, {"sep": ";", "decimal": ",", "skiprows": 2}),
    ):
        yield Job(name, "read_table", {"file": text.encode()}, "pandas", peers.read_csv(**layout))
    upload = {"file": numbers.encode(), "model": "exponential_decay"}
    yield Job("Fit a file", "fit_file", upload, "pandas, `curve_fit`", peers.read_csv(DECAY_FIT))


def jobs(n: int) -> Iterator[Job]:
    for group in (library, other_models, untidy, options, batches, routes):
        yield from group(n)
