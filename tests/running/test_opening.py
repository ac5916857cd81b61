"""Calls that each set other parameters share one program, and get the numbers of their own."""

import numpy as np
import pytest
import xarray as xr

import sdcore
from sdcore.running import plans

TEXT = """
time = 0 to 4
dim Town = north, south, east
param a = 1
param b = 2 * a
param c = 3
param share[Town] = [10, 20, 30]
param weight[Town] = share * c
param on = 0
stock level[Town]
    init weight
    rate b
stock runaway
    init 1
    rate 1 / (time - 2)
aux chosen = if on then runaway else a
"""


def opened_model(text=TEXT, outputs="level", **options):
    """A model whose next new set of names is run by the open plan."""
    model = sdcore.parse(text)
    model.run({"a": 5}, outputs, **options)
    model.run({"c": 5}, outputs, **options)
    return model


@pytest.fixture
def compiled(monkeypatch):
    """The requests that have been compiled."""
    requests, specialise = [], plans.specialise

    def noting(flat, request):
        requests.append(request)
        return specialise(flat, request)

    monkeypatch.setattr(plans, "specialise", noting)
    return requests


@pytest.mark.parametrize(
    ("params", "last"),
    [
        ({"b": 7}, [58, 88, 118]),
        ({"a": 3, "c": 1}, [34, 44, 54]),
        ({"a": 3, "b": 0}, [30, 60, 90]),
        ({"share[south]": 1}, [38, 11, 98]),
        ({"weight[east]": 0, "c": 2}, [28, 48, 8]),
        ({"share[north]": 0, "share": [1, 2, 3]}, [8, 14, 17]),
    ],
)
def test_other_names_need_no_compile(params, last, engine, compiled):
    model = opened_model(engine=engine)
    compiled.clear()
    assert model.run(params, "level", engine=engine)["level"][-1].values.tolist() == last
    assert compiled == []


def test_a_parameter_that_is_set_has_no_time_though_its_cause_has():
    model = opened_model(outputs="b")
    for name in "c", "on", "share":
        assert model.run({"a": [(0, 0), (4, 4)], name: 0}, "b")["b"].dims == ("time",)
    assert model.run({"a": [(0, 0), (4, 4)], "b": 1}, "b")["b"].dims == ()


def test_a_sector_that_is_switched_off_cannot_fail_the_run():
    model = opened_model(outputs="chosen")
    assert model.run({"b": 0}, "chosen")["chosen"].values.tolist() == [1] * 5
    with pytest.raises(sdcore.RunError, match="runaway"):
        model.run({"on": 1}, "chosen")


def test_names_that_are_much_used_get_their_own_code(compiled):
    model = opened_model()
    compiled.clear()
    for value in range(100):
        assert model.run({"b": value}, "level")["level"][-1, 0] == 30 + 4 * value
    assert [request.opened for request in compiled] == [()]


def test_a_scenario_changes_what_was_given():
    text = TEXT + "scenario doubled\n    b = 2 * b\n"
    model = opened_model(text, scenario="doubled")
    assert model.run({"b": 3}, "level", scenario="doubled")["level"][-1, 0] == 30 + 4 * 6


@pytest.mark.filterwarnings("ignore:`na`")
def test_na_spoils_the_same_values():
    text = "time = 0 to 1\nparam a = 1\nparam c = 1\nparam d = 1\nparam gap = na\naux x = a / gap"
    model = opened_model(text, None)
    xr.testing.assert_identical(model.run({"d": 2}), sdcore.parse(text).run({"d": 2}))
    assert np.isnan(model.run({"d": 2})["x"]).all()
    assert model.run({"gap": 4})["x"][0] == 0.25


def test_every_parameter_of_a_classic_gives_the_same_bits():
    model = sdcore.example("sir")
    for variable in model.structure.openings(model.structure.open_names):
        params = {variable.name: 0.9 * model.run()[variable.name].item()}
        xr.testing.assert_identical(model.run(params), sdcore.example("sir").run(params))
