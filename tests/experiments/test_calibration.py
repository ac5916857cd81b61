import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sdcore
from sdcore.experiments.fitting import walking

MODEL = """
time = 0 to 20 step 0.5
param first = 50
param decay = 0.3 in 0..1
param gain = 1
param other_gain = 1
param unused = 1
stock level
    init first
    rate -decay * level
aux tiny = 1e-6 * gain * other_gain * time
"""
BOUNDS = {"first": (1, 500), "decay": (0.001, 1), "gain": (0.1, 10)}
TRUTH = {"first": 120, "decay": 0.1, "gain": 3}
TIMES = np.arange(21.0)


@pytest.fixture(scope="module")
def model():
    return sdcore.parse(MODEL)


@pytest.fixture
def exact():
    table = pd.DataFrame({"Level": 120 * 0.95 ** (2 * TIMES), "tiny": 3e-6 * TIMES}, TIMES)
    table.iloc[3:7, 0] = table.iloc[::4, 1] = np.nan
    return table


@pytest.mark.parametrize("search", ["multistart", "local", "global"])
def test_known_parameters_are_recovered_despite_gaps(model, exact, search, engine):
    fit = sdcore.calibrate(model, params=BOUNDS, observed=exact, search=search, engine=engine)
    assert fit.params == pytest.approx(TRUTH, rel=1e-6)
    assert fit.converged
    assert not fit.unidentifiable
    assert fit.statistics["count"].to_dict() == {"level": 17, "tiny": 15}


def test_a_dataset_and_a_file(model, exact, tmp_path):
    exact.rename_axis("time").to_csv(path := tmp_path / "seen.csv")
    for observed in (model.run(TRUTH), path):
        assert sdcore.calibrate(model, BOUNDS, observed).params == pytest.approx(TRUTH)


def test_times_between_steps_are_interpolated(model):
    times = np.array([0.1, 3.33, 19.99])
    fit = sdcore.calibrate(model, {"gain": (0, None)}, pd.DataFrame({"tiny": 3e-6 * times}, times))
    assert fit.params["gain"] == pytest.approx(3)


def test_intervals_cover_the_truth_as_often_as_they_should(model, exact):
    random, covered = np.random.default_rng(0), []
    for _ in range(120):
        # One series is far noisier than the other, for its size.
        noisy = exact + random.normal(size=exact.shape) * [0.5, 8e-6]
        fit = sdcore.calibrate(model, BOUNDS, noisy, search="local", guess=TRUTH)
        covered.append([low < TRUTH[name] < high for name, (low, high) in fit.intervals.items()])
    assert np.mean(covered, 0) == pytest.approx(0.95, abs=0.045)


NOISES = {  # each as the matrix that makes it of independent draws
    "adding up": np.tri(200),
    "in streaks": np.tril(0.8 ** abs(np.subtract.outer(np.arange(200), np.arange(200)))),
    "growing": np.diag(np.arange(1.0, 201) / 10),
}


@pytest.mark.parametrize("noise", NOISES)
def test_errors_allow_for_the_pattern_of_the_noise(noise):
    model = sdcore.parse("time = 0 to 200\nparam gain = 1 in 0..99\naux y = gain * time")
    times, random, errors = np.arange(1.0, 201), np.random.default_rng(0), []
    for _ in range(15):
        seen = pd.DataFrame(
            {"time": times, "y": 9 * times + NOISES[noise] @ random.normal(size=200)}
        )
        errors.append(sdcore.calibrate(model, None, seen, search="local").errors["gain"])
    true = np.linalg.norm(times @ NOISES[noise]) / (times @ times)
    assert np.median(errors) == pytest.approx(true, rel=0.2)


def test_slopes_are_exact_where_differences_would_drown():
    model = sdcore.parse("time = 0 to 3\nparam a = 1 in 0..9\naux y = 1e8 + a * time")
    seen = pd.DataFrame({"time": [1, 2, 3], "y": 1e8 + np.array([2, 4, 6])})
    fit = sdcore.calibrate(model, None, seen, sigma={"y": 1})
    assert fit.errors["a"] == pytest.approx(14**-0.5, rel=1e-12)


def test_errors_and_statistics_match_linear_regression(model):
    seen = 3e-6 * TIMES + np.random.default_rng(1).normal(0, 1e-6, 21)
    observed, x = pd.DataFrame({"tiny": seen}, TIMES), 1e-6 * TIMES
    fit = sdcore.calibrate(model, {"gain": (0, 10)}, observed)
    slope = x @ seen / (x @ x)
    residuals = seen - slope * x
    assert fit.params["gain"] == pytest.approx(slope)
    assert fit.errors["gain"] == pytest.approx(np.sqrt(residuals @ residuals / 20 / (x @ x)))
    np.testing.assert_allclose(fit.residuals.tiny, residuals, atol=1e-12)
    np.testing.assert_allclose(fit.results.tiny.sel(time=TIMES), slope * x)
    row, square = fit.statistics.loc["tiny"], np.mean(residuals**2)
    covariation = 2 * (1 - np.corrcoef(x, seen)[0, 1]) * seen.std() * (slope * x).std()
    assert row.theil_bias == pytest.approx(residuals.mean() ** 2 / square, rel=1e-4)
    assert row.theil_covariation == pytest.approx(covariation / square)
    known = sdcore.calibrate(model, {"gain": (0, 10)}, observed, sigma={"tiny": 1e-5})
    assert known.errors["gain"] == pytest.approx(1e-5 / np.sqrt(x @ x))


@pytest.mark.parametrize("noise", [0, 0.01])
def test_parameters_that_the_data_cannot_tell_apart(model, exact, noise):
    observed = exact * (1 + noise * np.random.default_rng(0).normal(size=exact.shape))
    fit = sdcore.calibrate(model, BOUNDS | {"other_gain": (0.1, 10), "unused": (0, 2)}, observed)
    assert fit.unidentifiable == [("gain", "other_gain"), ("unused",)]
    assert fit.errors["gain"] == np.inf > fit.errors["decay"]
    assert "cannot tell apart: gain, other_gain" in repr(fit)


@pytest.mark.parametrize("idle", [{}, {"unused": (0, 2e12)}])
def test_a_fit_ends_at_a_bound_beside_a_huge_parameter(idle):
    text = "param huge = 1e12\nparam unused = 1e12\nparam slope = 1\naux x = huge\n"
    model = sdcore.parse(f"time = 0 to 20\n{text}aux y = slope * time")
    observed = pd.DataFrame({"x": 1e12, "y": 3 * TIMES}, TIMES)
    bounds = {"huge": (0, 2e12), "slope": (0, 2), **idle}
    fit = sdcore.calibrate(model, bounds, observed, search="local", sigma={"x": 1e9, "y": 1})
    assert fit.converged and fit.evaluations < 400
    assert (fit.params["huge"], fit.params["slope"]) == pytest.approx((1e12, 2), rel=1e-9)


@pytest.mark.parametrize("guess", [0, 1])
@pytest.mark.parametrize("jump", [3, 200])
def test_a_fit_finds_a_bound_at_which_the_model_jumps(guess, jump):
    model = sdcore.parse(f"""
        time = 0 to 20
        param aid = {guess}
        param a = 1
        param b = 1
        aux y = a * time + b * time ^ 2 + (if aid > 0 then {jump} + aid else 0)
    """)
    observed = pd.DataFrame({"y": 2 * TIMES + 1.1 * TIMES**2}, TIMES)
    bounds = {"aid": (0, 5), "a": (0, 4), "b": (0, 4)}
    fit = sdcore.calibrate(model, bounds, observed, search="local")
    assert fit.converged and fit.evaluations < 1000
    assert fit.params == pytest.approx({"aid": 0, "a": 2, "b": 1.1})


def test_a_parameter_without_a_slope_takes_no_further_steps():
    text = "param a = 1\nparam b = 1\nparam c = 1\nparam unused = 1"
    model = sdcore.parse(f"time = 0 to 20\n{text}\naux y = a * time ^ b + c * time")
    observed = pd.DataFrame({"y": TIMES**1.1 + TIMES + (-1) ** TIMES}, TIMES)
    bounds = dict.fromkeys("abc", (0.5, 2))
    alone, beside = (
        sdcore.calibrate(model, bounds | idle, observed, search="local")
        for idle in ({}, {"unused": (0, 2)})
    )
    assert beside.params == pytest.approx(alone.params | {"unused": 1})
    assert beside.evaluations - alone.evaluations == 2 * len(walking.STRIDES)


def test_a_parameter_is_fitted_once_another_gives_it_a_slope():
    model = sdcore.parse("time = 0 to 20\nparam a = 0\nparam b = 1\naux y = a * exp(-time / b)")
    observed = pd.DataFrame({"y": 5 * np.exp(-TIMES / 4)}, TIMES)
    fit = sdcore.calibrate(model, {"a": (-9, 9), "b": (0.5, 9)}, observed, search="local")
    assert fit.params == pytest.approx({"a": 5, "b": 4})


def test_the_default_search_leaves_a_local_minimum():
    model = sdcore.parse("time = 0 to 20\nparam pace = 0.3\naux y = sin(pace * time)")
    observed = pd.DataFrame({"y": np.sin(2 * TIMES)}, TIMES)
    assert sdcore.calibrate(model, {"pace": (0.1, 3)}, observed, search="local").params["pace"] < 1
    assert sdcore.calibrate(model, {"pace": (0.1, 3)}, observed).params["pace"] == pytest.approx(2)


def test_a_pipeline_delay_is_fitted_to_the_step():
    model = sdcore.parse("time = 0 to 20\nparam lag = 1\naux y = pipeline(time, lag)")
    observed = pd.DataFrame({"y": np.maximum(TIMES - 12, 0)}, TIMES)
    assert round(sdcore.calibrate(model, {"lag": (0, 16)}, observed).params["lag"]) == 12


def test_failed_trials_are_counted_and_never_win(exact):
    model = sdcore.parse(MODEL + "check decay < 0.2")
    fit = sdcore.calibrate(model, BOUNDS, exact)
    assert fit.failures > 0
    assert fit.params == pytest.approx(TRUTH)
    with pytest.raises(sdcore.Error, match=r"every trial failed.*decay < 0\.2"):
        sdcore.calibrate(model, {"decay": (0.5, 1)}, exact)


def test_a_fit_says_when_it_did_not_converge_or_is_at_a_bound(model, exact):
    with pytest.warns(RuntimeWarning, match="did not converge"):
        fit = sdcore.calibrate(model, BOUNDS, exact, search="local", iterations=1)
    assert not fit.converged
    assert sdcore.calibrate(model, {"gain": (0, 2)}, exact[["tiny"]]).at_bounds == ["gain"]


@pytest.mark.parametrize(
    ("params", "observed", "message"),
    [
        ({"gain": (2, 1)}, pd.DataFrame({"tiny": [1]}), "wrong order"),
        (
            BOUNDS,
            pd.DataFrame({"levle": [1]}, [2]),
            "observed column 'levle'. Did you mean 'level'",
        ),
        (BOUNDS, pd.DataFrame({"level": [1]}, [21]), "'level'.* time 21, outside the run"),
        (BOUNDS, pd.DataFrame({"level": [np.nan]}, [2]), "no observations"),
        (BOUNDS, xr.Dataset({"first": 1}), "no observations"),
        (BOUNDS, pd.DataFrame({"level": [5, 4]}), "row numbers"),
        (BOUNDS, pd.DataFrame({"level": ["5 kg"], "tiny": [1]}, [2]), "'5 kg', which is not"),
        (BOUNDS, None, "observed="),
    ],
)
def test_refusals(model, params, observed, message):
    with pytest.raises(sdcore.Error, match=message):
        sdcore.calibrate(model, params, observed)


POLICY = """
time = 0 to 10
param price = 1 in 0..10
param effort = 0 in 0..5
stock profit
    init 1e6
    rate price * (8 - price) + 4 * effort - effort^2 * (1 + normal(0, 0.5))
"""


@pytest.mark.parametrize("search", ["global", "local"])
def test_policy_search(search):
    model = sdcore.parse(POLICY.replace("0.5", "0"))
    best = sdcore.optimize(model, maximize="profit", search=search)
    assert best.params == pytest.approx({"price": 4, "effort": 2}, abs=1e-3)
    assert best.value - 1e6 == pytest.approx(200)
    assert best.converged


def test_the_least_value_at_a_time():
    worst = sdcore.optimize(sdcore.parse(POLICY), {"price": None}, minimize="profit", at=2)
    assert (worst.value - 1e6, worst.at_bounds) == (pytest.approx(-40), ["price"])


def test_policy_search_averages_over_noise():
    best = sdcore.optimize(sdcore.parse(POLICY), maximize="profit", runs=400, search="local")
    assert best.params["effort"] == pytest.approx(2, abs=0.05)


def test_the_default_search_finds_a_parameter_that_acts_in_jumps():
    model = sdcore.parse(
        "time = 0 to 40 step 0.25\nparam lag = 2 in 0..10\nparam gain = 1 in 0..10\n"
        "aux y = gain * delay_fixed(sin(time / 3), lag, 0)"
    )
    times = np.arange(10.0, 40)
    fit = sdcore.calibrate(
        model, observed=pd.DataFrame({"y": 3 * np.sin((times - 6.5) / 3)}, times)
    )
    assert fit.params["lag"] == pytest.approx(6.5, abs=0.125)
    assert fit.params["gain"] == pytest.approx(3)
    assert (fit.jumping, fit.unidentifiable) == (["lag"], [])
    assert "acting in jumps: lag" in repr(fit)


def test_guesses_and_sigmas_are_dictionaries_of_any_numbers(model, exact):
    guess, sigma = pd.Series({"first": np.int64(100)}), {"level": np.float32(2)}
    fit = sdcore.calibrate(model, BOUNDS, exact, guess=guess, sigma=sigma)
    assert fit.statistics.sigma["level"] == 2
    for argument in ("guess", "sigma"):
        with pytest.raises(sdcore.Error, match=f"{argument} takes a dictionary"):
            sdcore.calibrate(model, BOUNDS, exact, **{argument: [1, 2]})


def test_a_fits_params_repeat_its_best_run(model, exact):
    fit = sdcore.calibrate(model, {"decay": (0.001, 1), "first": 120}, exact[["Level"]], dt=1)
    assert fit.params == pytest.approx({"decay": 1 - 0.95**2, "first": 120})
    assert list(fit.varied) == list(fit.estimates.index) == ["decay"]
    again = model.run(fit.params, **fit.options)
    np.testing.assert_allclose(again.level, 120 * 0.95 ** (2 * TIMES), rtol=1e-6)


def test_an_optimums_params_repeat_its_best_run():
    model = sdcore.parse(
        "time = 0 to 1\ndim D = a, b, c\nparam w[D] = 0\nparam x = 0\naux y = x * (sum(w) - x)"
    )
    best = sdcore.optimize(model, {"x": (0, 9), "w": [1, 2, 3]}, maximize="y")
    assert model.run(best.params).y[-1] == pytest.approx(9)


LEVY = """
time = 0 to 30 step 0.5
param opening = 22 in 0..30
stock takings
    init 0
    rate step(1, opening) * (time - 11.75)
"""


@pytest.mark.parametrize("search", ["local", "global"])
def test_a_search_crosses_level_ground(search):
    # Takings are negative before 11.75, so the best opening is any that first counts at 12.
    best = sdcore.optimize(sdcore.parse(LEVY), maximize="takings", search=search)
    assert best.converged
    assert best.value == pytest.approx(0.5 * (np.arange(12, 30, 0.5) - 11.75).sum())


def test_a_local_fit_crosses_level_ground():
    model = sdcore.parse("time = 0 to 30\nparam opening = 22 in 0..30\naux y = time >= opening")
    seen = pd.DataFrame({"time": range(31), "y": np.arange(31) >= 7})
    assert 6 < sdcore.calibrate(model, None, seen, search="local").params["opening"] <= 7


def test_a_local_search_leaves_a_stationary_start():
    model = sdcore.parse("time = 0 to 1\nparam x = 0 in -1..2\naux y = x ^ 2")
    assert sdcore.optimize(model, maximize="y", search="local").value == 4


def test_a_local_search_that_sees_no_change_has_not_converged():
    model = sdcore.parse("param a = 0 in 0..1\nparam b = 0 in 0..1\naux y = a > 0.5 and b > 0.5")
    with pytest.warns(RuntimeWarning, match="did not converge"):
        assert not sdcore.optimize(model, maximize="y", search="local").converged


@pytest.mark.parametrize("observe", ["", "data seen = {}\nobserve seen ~ normal(y, 0.1)"])
def test_a_slight_slope_does_not_hide_that_a_parameter_acts_in_jumps(observe):
    times = np.arange(10.0, 40)
    shape = np.sin((times - 6.5) / 3)
    seen = 3 * shape + 0.0065 + 0.1 * (-1) ** times
    model = sdcore.parse(
        "time = 0 to 40 step 0.25\nparam lag = 5 in 0..10\nparam gain = 1 in 0..10\n"
        "aux y = gain * delay_fixed(sin(time / 3), lag, 0) + lag / 1000\n"
        + observe.format(str([*zip(times.tolist(), seen.tolist(), strict=True)])[1:-1])
    )
    given = {"observed": pd.DataFrame({"y": seen}, times), "sigma": {"y": 0.1}}
    fit = sdcore.calibrate(model, **({} if observe else given))
    assert fit.params["lag"] == pytest.approx(6.5, abs=0.126)
    assert (fit.jumping, fit.unidentifiable) == (["lag"], [])
    assert fit.errors["gain"] == pytest.approx(0.1 / np.linalg.norm(shape))
