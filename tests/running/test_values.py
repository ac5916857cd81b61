"""The rules of docs/values.md, for the values in a call."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import sdcore

MODEL = sdcore.parse("""
time: year = 2000 to 2004 save 2
dim Port = oslo, riga, cork
dim Size = small, large
dim Goal = Port
dim Age = 1..3
param toll = 1
param fee[Port] = [1, 2, 3]
param cargo[Port, Size] = 0
param route[Port, Goal] = 0
param weight[Age] = 0
table effect = (0, 0), (1, 1)
aux charged = toll
aux shaped = effect(0.5)
""")
YEARS = [2000, 2004]
TOLLS = pd.DataFrame({"Year": YEARS, "toll": [4, 8], "other": [0, 0]})
FEES = pd.DataFrame({"place": ["cork", "oslo", "riga"], "fee": [9, 7, 8]})
CARGO = pd.DataFrame([[1, 2], [3, 4], [5, 6]], ["oslo", "riga", "cork"], ["small", "large"])
LONG = CARGO.rename_axis(index="Port", columns="Size").stack().rename("cargo")


@pytest.mark.parametrize(
    "value",
    [
        TOLLS,
        TOLLS.set_axis([5, 9]).rename(columns={"Year": "time"}),
        TOLLS.set_index("Year"),
        TOLLS.set_index("Year").toll,
        TOLLS.set_index("Year").toll.to_xarray(),
        pd.Series([8, 4], YEARS[::-1]),
        {2000: 4, 2004: 8},
        [(2000, 4), (2004, 8)],
    ],
)
def test_a_series_over_time(value):
    assert MODEL.run({"toll": value}).charged.values.tolist() == [4, 6, 8]


@pytest.mark.parametrize(
    "value",
    [
        pd.Series([7, 8, 9]),
        FEES,
        FEES.set_axis([4, 11, 12]),
        FEES.set_index("place"),
        FEES.set_index("place").fee,
        FEES.set_index("place").fee.to_xarray(),
    ],
)
def test_the_elements_of_an_array(value):
    assert MODEL.run({"fee": value}).fee.values.tolist() == [7, 8, 9]


@pytest.mark.parametrize(
    "value",
    [
        CARGO,
        CARGO.T,
        CARGO.reset_index(),
        pd.DataFrame(CARGO.values),
        LONG,
        LONG.swaplevel().rename_axis([None, None]),
        LONG.reset_index()[["Size", "cargo", "Port"]],
        LONG.to_xarray().T,
        LONG.to_dict(),
    ],
)
def test_labels_find_their_dimensions(value):
    assert MODEL.run({"cargo": value}).cargo.values.tolist() == CARGO.values.tolist()


def test_a_long_table_may_leave_elements_out():
    assert MODEL.run({"cargo": LONG.iloc[[0, 3]]}).cargo.values.tolist() == [[1, 0], [0, 4], [0, 0]]
    rows = pd.DataFrame({"time": [2000, 2004, 2000], "Port": ["oslo", "oslo", "cork"]})
    fee = MODEL.run({"fee": rows.assign(fee=[0, 4, 9])}).fee
    assert fee.values.tolist() == [[0, 2, 9], [2, 2, 9], [4, 2, 9]]


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_whole_floats_label_numbered_elements(kind):
    weights = kind({3.0: 30, 1.0: 10, 2.0: 20})
    assert MODEL.run({"weight": weights}).weight.values.tolist() == [10, 20, 30]


@pytest.mark.parametrize("rows", [None, [3, 4]])
@pytest.mark.parametrize("headings", [("y", "x"), ("Y", "X"), ("output", "input"), ("gain", "x")])
def test_a_table_from_two_columns(headings, rows):
    assert MODEL.run({"effect": pd.DataFrame([[2, 0], [6, 2]], rows, headings)}).shaped[0] == 3


def test_a_column_gives_an_ensemble_its_runs():
    assert MODEL.ensemble({"toll": TOLLS.toll}).charged[:, 0].values.tolist() == [4, 8]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({2002: 1, 2004: 5}, [1, 1, 5]),
        ([(2002, 1), (2002, 5)], [1, 5, 5]),
        ({2000: 5}, [5, 5, 5]),
        ({1990: 0, 2010: 20}, [10, 12, 14]),
    ],
)
def test_series_that_can_mean_only_one_thing(value, expected):
    assert MODEL.run({"toll": value}).charged.values.tolist() == expected


def test_a_part_of_the_run_may_miss_a_series():
    assert MODEL.run({"toll": {2003: 1, 2004: 5}}, stop=2002).charged[-1] == 1


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("toll", TOLLS.toll, r"row numbers.*rename_axis\('time'\)"),
        ("toll", TOLLS.set_axis([5, 9]), "'Year' or the unnamed index"),
        ("fee", FEES.sort_values("place").fee[::-1], "row numbers"),
        ("fee", FEES.set_axis([4, 11, 12]).fee, "times or stand for the elements of 'Port'"),
        ("weight", {0: 1, 1: 1, 2: 1}, "times or stand for the elements of 'Age'"),
        ("effect", pd.Series([0, 1]), "row numbers"),
        ("effect", pd.DataFrame({"gain": [2, 6], "load": [0, 2]}), "'gain' or 'load'"),
        ("toll", pd.DataFrame({"time": YEARS, "charged": 1}), "named like another variable"),
        ("toll", pd.Series([1, 2], pd.Index(YEARS, name="draw")), "axis 'draw' has no meaning"),
        ("toll", pd.Series([1, 2], pd.Index(YEARS, name="Month")), "the model counts years"),
        ("toll", pd.Series([1, 2, 3, 4], YEARS * 2), "times repeat"),
        ("fee", pd.Series([1, 2], ["oslo", "OSLO"]), "twice"),
        ("fee", pd.concat([FEES, FEES]).reset_index(drop=True), "twice"),
        ("toll", {2002: 5}, r"begins at 2002.*\(2000, 5\).*\(2000, 1\), \(2002, 1\), \(2002, 5"),
        ("toll", {2002: 5, 2004: 6}, "begins at 2002"),
        ("toll", {0: 5, 4: 6}, "from 0 to 4, but the run goes from 2000 to 2004"),
        ("fee", pd.DataFrame({"olso": [1.0, 2.0]}, YEARS), "Did you mean 'oslo'"),
        ("route", FEES.set_index("place").fee, "along 'Port' or 'Goal'"),
        ("effect", ([0, 1], [2, 4]), "two points, or the xs and then the ys"),
        ("toll", np.nan, "NaN"),
        ("fee", [1, None, 3], r"missing for 'fee\[riga\]'"),
        ("fee", pd.Series([1, pd.NA], ["oslo", "cork"], "Int64"), r"missing for 'fee\[cork\]'"),
        ("fee", np.ma.masked_equal([1, 2, 3], 2), "missing"),
        ("toll", np.datetime64("2002"), "dates"),
        ("toll", np.timedelta64(3, "D"), "durations"),
        ("toll", pd.Series([1, 2], pd.to_datetime(["2000", "2004"])), "time line has no dates"),
        ("toll", np.sqrt(np.array(-1 + 0j)), "complex"),
    ],
)
def test_what_could_be_misread_is_refused(name, value, message):
    for call in (MODEL.run, MODEL.start, lambda params: MODEL.function([], None, params)):
        with pytest.raises(sdcore.Error, match=message):
            call({name: value})


def by_run(order):
    return xr.DataArray([1, 2], {"run": order})


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"toll": [1, None]}, "missing in run 1"),
        ({"toll": stats.norm(0, -1)}, "gives NaN"),
        ({"toll": by_run([0, 1]), "fee": by_run([1, 0])}, "label their runs differently"),
    ],
)
def test_what_an_ensemble_refuses(params, message):
    with pytest.raises(sdcore.Error, match=message):
        MODEL.ensemble(params, runs=2)


ORDERED = {"toll": 9, "fee[oslo]": 1, "fee[riga]": 2, "fee[cork]": 3}
SHUFFLED = pd.Series(ORDERED)[::-1]


@pytest.fixture(scope="module")
def echo():
    return MODEL.function(["toll", "fee"], ["charged", "fee"], times=[2000])


@pytest.mark.parametrize(
    "x",
    [
        SHUFFLED,
        SHUFFLED.to_dict(),
        SHUFFLED.to_xarray(),
        {"fee": [1, 2, 3], "TOLL": 9},
        pd.Series([9, 1, 2, 3]),
    ],
)
def test_a_function_takes_inputs_by_name(echo, x):
    assert echo(x).tolist() == [[9, 1, 2, 3]]


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame,
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_records(index=False),
        lambda frame: list(frame.to_records(index=False)),
        lambda frame: [row for _, row in frame.iterrows()],
        lambda frame: frame.to_xarray(),
        lambda frame: xr.DataArray(frame).T,
    ],
)
def test_a_function_takes_columns_by_name(echo, form):
    frame = pd.DataFrame([SHUFFLED, 2 * SHUFFLED])
    assert echo(form(frame))[:, 0].tolist() == [[9, 1, 2, 3], [18, 2, 4, 6]]


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (SHUFFLED[:-1], "'toll' is missing"),
        (ORDERED | {"weight[1]": 0}, "not one of the inputs"),
        (ORDERED | {"fee": 0}, "twice"),
        ([[9, 1, 2, 3], SHUFFLED], "only some of its rows"),
        ([1, 2, np.nan, 4], r"'fee\[riga\]' is NaN"),
    ],
)
def test_what_a_function_refuses(echo, x, message):
    echo([1, 2, 3, 4])
    with pytest.raises(sdcore.Error, match=message):
        echo(x)


def test_a_function_takes_named_tuples_by_name():
    rows = list(pd.DataFrame({"shaped": [1, 2], "toll": [3, 4]}).itertuples(index=False))
    assert MODEL.function(["toll", "shaped"], "charged")(rows)[:, 0, 0].tolist() == [3, 4]


def test_a_row_with_nan_fails_alone(echo):
    with pytest.warns(RuntimeWarning, match="'toll' is NaN in row 0"):
        values = echo([[np.nan, 1, 2, 3], [9, 1, 2, 3]])
    np.testing.assert_array_equal(values[:, 0], [[np.nan] * 4, [9, 1, 2, 3]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"inputs": {"toll", "fee"}}, "no order"),
        ({"inputs": ["fee"], "params": {"fee[oslo]": 1}}, "also in params"),
        ({"inputs": ["toll"], "times": [2004, 2000]}, "must increase"),
    ],
)
def test_a_functions_columns_and_rows_are_as_asked(arguments, message):
    with pytest.raises(sdcore.Error, match=message):
        MODEL.function(**arguments)


VINTAGES = "time = 0 to 0\ndim V = 1990, 2000, 2010\ndim W = V\nparam x[V] = [5, 6, 7]\naux y[V] = "


@pytest.mark.parametrize("equation", ["V > 1995", "time - V", "V", "max(V, 2000)", "sum(W!)"])
def test_numerals_that_count_as_their_places_are_not_computed_with(equation):
    with pytest.raises(sdcore.ModelError, match="could count as 1990 or as its place, 1"):
        sdcore.parse(VINTAGES + equation).run()


@pytest.mark.parametrize(
    ("equation", "expected"),
    [
        ("position(V) + size(V)", [4, 5, 6]),
        ("x[V - 1]\n    [1990] = 0", [0, 5, 6]),
        ("sum(if W <= V then x[W] else 0, over=W)", [5, 11, 18]),
    ],
)
def test_numerals_as_labels(equation, expected):
    assert sdcore.parse(VINTAGES + equation).run().y[0].values.tolist() == expected


def test_an_element_can_be_named_though_its_label_has_a_comma():
    model = sdcore.parse("dim A = a, b\ndim B = x, `y, z`\nparam w[A, B] = 1\naux total = sum(w)")
    assert model.run({"w[b,y, z]": 5})["w"].values.tolist() == [[1, 1], [1, 5]]
