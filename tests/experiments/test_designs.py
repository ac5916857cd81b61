import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import sdcore

MODEL = """
time = 0 to 4
dim Region = north, south
param a = 1 in 0..2
param b = 10 in 10..20
param twice_a = 2 * a
param gain[Region] = [1, 2] in 0..5
table shape = (0, 0), (4, 4)
aux y = a * time + b + twice_a + shape(time) + sum(gain, over=Region)
aux noise = normal(0, 1)

scenario steep
    a = 3 * a
    gain[south] = -1
scenario flat_table
    shape = (0, 0), (4, 0)
    gain = [5, 6]
"""


@pytest.fixture(scope="module")
def model():
    return sdcore.parse(MODEL)


def final(a=1, b=10, gains=3, shape=4):
    return 6 * a + b + gains + shape


def test_a_grid_is_crossed_with_a_table_and_samples(model, engine):
    results = model.ensemble(
        {"gain[north]": [0, 1]},
        "y",
        grid={"a": [1, 2, 3]},
        table=pd.DataFrame({"b": [5, None]}),
        engine=engine,
    )
    assert results.b.values.tolist() == [5] * 6 + [10] * 6
    assert results.a.values.tolist() == [1, 1, 2, 2, 3, 3] * 2
    assert results["gain[north]"].values.tolist() == [0, 1] * 6
    assert (results.y.sel(time=4) == final(results.a, results.b, results["gain[north]"] + 2)).all()


def test_the_models_own_scenarios(model, engine):
    results = model.ensemble(outputs="y", scenarios=True, engine=engine).isel(run=0)
    assert results.scenario.values.tolist() == ["base", "steep", "flat_table"]
    expected = [final(), final(a=3, gains=0), final(gains=11, shape=0)]
    assert results.y.sel(time=4).values.tolist() == expected
    assert results.coords["a"].values.tolist() == [1, 3, 1]


def test_scenarios_share_samples_and_noise_and_override_params(model):
    results = model.ensemble(
        {"b": stats.norm(), "A": 2}, scenarios={"low": {"a": 0}, "as given": {}}, runs=5
    )
    assert results.y.dims == ("scenario", "run", "time")
    assert (results.noise[0] == results.noise[1]).all()
    np.testing.assert_allclose(results.y[1, :, -1] - results.y[0, :, -1], 12)


def test_a_table_of_scenarios(model, tmp_path):
    (path := tmp_path / "cases.csv").write_text("Cases\n\nname;A;b\nx;0,5;\ny;;20\n")
    frame = pd.DataFrame({"a": [0.5, None], "b": [None, 20]}, index=["x", "y"])
    for table in (path, str(path), frame):
        results = model.ensemble(outputs="y", scenarios=table)
        assert results.y.sel(time=4, run=0, scenario=["x", "y"]).values.tolist() == [
            final(a=0.5),
            final(b=20),
        ]


@pytest.mark.parametrize("sample", ["lhs", "sobol"])
def test_even_samples_have_one_point_in_each_stratum(model, sample):
    results = model.ensemble(
        {"b": stats.norm(3, 2)}, "y", vary=["a", "gain"], runs=64, sample=sample
    )
    for shares in (stats.norm(3, 2).cdf(results.b), results.a / 2, results["gain[south]"] / 5):
        assert sorted((np.array(shares) * 64).astype(int)) == list(range(64))


@pytest.mark.parametrize("sample", ["random", "lhs", "sobol"])
def test_any_run_can_be_repeated_alone(model, sample, engine):
    options = {"outputs": ["y", "noise"], "seed": 7, "engine": engine}
    results = model.ensemble(
        vary={"a": (0, 1)}, grid={"b": [1, 2]}, runs=5, sample=sample, **options
    )
    member = results.sel(run=8)
    alone = model.run({"a": float(member.a), "b": float(member.b)}, run=8, **options)
    xr.testing.assert_equal(alone, member.reset_coords(drop=True))


def test_vary_everything_that_is_not_set(model):
    results = model.ensemble({"gain": 0}, "y", vary=True, runs=3)
    assert set(results.coords) == {"run", "time", "failed", "a", "b"}


def test_results_record_what_made_them(model):
    attrs = model.ensemble({"a": stats.norm(1, 2), "b": 3}, "y", runs=2, seed=5, stop=2).attrs
    assert json.loads(attrs["params"]) == {"b": 3}
    assert json.loads(attrs["design"])["distributions"] == {"a": {"norm": [1, 2]}}
    assert json.loads(attrs["clock"])["stop"] == 2
    assert (attrs["seed"], attrs["sdcore_version"]) == (5, sdcore.__version__)
    other = sdcore.parse(MODEL.replace("b = 10", "b = 11")).ensemble(runs=1)
    assert other.attrs["model_sha256"] != attrs["model_sha256"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"vary": {"a": (2, 1)}, "runs": 2}, "'a', 2 and 1, are in the wrong order"),
        ({"vary": ["twice_a"], "runs": 2}, "gives 'twice_a' no range"),
        ({"vary": ["a"]}, "say how many"),
        ({"vary": ["a"], "runs": 2, "sample": "halton"}, "unknown sample"),
        ({"grid": {"a": [1]}, "params": {"A": 2}}, "set twice"),
        ({"table": {"a": [1], "A": [2]}}, "same parameter"),
        ({"table": {"a": "12"}}, "no column"),
        ({"params": {"a": pd.Series([1, 2], [3, 4]), "b": [1, 2]}}, "each run or for each time"),
        ({"vary": {"gain": [1, 2]}, "runs": 2}, "a range for 'gain' or the values"),
        ({"grid": {"a": []}}, "one or more values"),
        ({"grid": {"a": [1]}, "params": {"b": [1, 2]}, "runs": 3}, "disagree"),
        ({"table": {"a": [1], "b": [1, 2]}}, "equal length"),
        ({"table": {"twice_a": [1, None]}}, "computed by the model"),
        ({"scenarios": ["steap"]}, "Did you mean 'steep'"),
        ({"runs": 10**10, "vary": ["a"]}, r"GiB.*summary=True"),
        ({"runs": 10**6, "stop": 10**4}, r"GiB.*store="),
        ({"runs": 10**12, "summary": True}, "parameters of .* runs alone"),
    ],
)
def test_refusals(model, arguments, message):
    with pytest.raises(sdcore.Error, match=message):
        model.ensemble(**arguments)


@pytest.mark.parametrize("sample", ["random", "lhs"])
@pytest.mark.parametrize("argument", ["params", "vary"])
def test_a_distribution_may_differ_by_element(model, sample, argument):
    given = {argument: {"gain": stats.uniform([0, 100], 1)}}
    gain = model.ensemble(outputs="gain", runs=3, sample=sample, **given).gain
    assert (gain.astype(int) == [0, 100]).all()


def test_params_may_be_a_row_of_a_table(model):
    assert model.ensemble(pd.Series({"a": 2, "b": 0}), "y", runs=1).y[0, -1] == final(2, 0)


def test_a_scenarios_whole_array_wins_over_an_element_in_params(model):
    scenarios = {"whole": {"gain": [7, 8]}, "plain": {}}
    runs = model.ensemble({"gain[north]": 4}, "y", scenarios=scenarios)
    assert runs.y.sel(time=4, run=0).values.tolist() == [final(gains=15), final(gains=6)]


@pytest.mark.parametrize("value", [xr.DataArray([1, 2], dims="run"), stats.uniform(), [1, 2]])
def test_a_scenario_cannot_vary_between_its_runs(model, value):
    with pytest.raises(sdcore.Error, match=r"same values in all its runs|shape \(2,\)"):
        model.ensemble(scenarios={"plain": {}, "varied": {"a": value}}, runs=2)


def test_names_to_vary_may_be_an_array(model):
    assert {"a", "b"} <= set(model.ensemble(vary=np.array(["a", "b"]), runs=2).coords)


ROWS = pd.DataFrame({"a": [2, 3], "b": [5, None]})


@pytest.mark.parametrize(
    "table",
    [
        ROWS.set_index("a"),
        ROWS.set_axis(["low", "high"]),
        ROWS.convert_dtypes(),
        ROWS.to_dict(),
        ROWS.to_dict("records"),
        {"a": ROWS.a, "b": ROWS.b[::-1]},
    ],
)
def test_a_table_of_runs_in_any_form(model, table):
    results = model.ensemble(outputs="y", table=table)
    assert results.y[:, -1].values.tolist() == [final(2, 5), final(3)]


def test_an_empty_cell_for_an_element_leaves_what_its_array_was_given(model):
    in_table = model.ensemble(outputs="y", table={"gain[north]": [0, None], "gain": [4, 5]})
    in_params = model.ensemble({"gain": {"north": 5, "south": 4}}, "y", table={"b": [None]})
    assert in_table.y[:, -1].values.tolist() == [final(gains=4), final(gains=10)]
    assert in_params.y[0, -1] == final(gains=9)


def test_scenarios_may_be_named_by_numbers_in_any_column(model):
    years = pd.Index([2030, 2050], name="horizon")
    for table in (ROWS.assign(scenario=years), ROWS.set_axis(years)):
        results = model.ensemble(outputs="y", scenarios=table)
        assert results.y.sel(scenario="2050", run=0)[-1] == final(3)


@pytest.mark.parametrize("outputs", [None, "y"])
@pytest.mark.parametrize("name", ["run", "failed", "stopped"])
def test_a_varied_name_makes_room_for_the_ensembles_own(name, outputs):
    model = sdcore.parse(f"time = 0 to 1\nparam {name} = 1\naux y = {name} * time\nwhile time < 9")
    results = model.ensemble({name: [5, 7]}, outputs)
    assert results.coords[f"{name}_"].values.tolist() == [5, 7] == results.y[:, 1].values.tolist()
    assert results.run.values.tolist() == [0, 1] and not results.failed.any()
