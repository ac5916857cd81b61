import _thread
import pickle
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import sdcore

MODEL = sdcore.parse("""
time = 0 to 4
dim Region = north, south, west
dim Coast = Region(south, west)
param gain = 2
param size[Region] = [1, 2, 3]
table effect = (0, 0), (4, 4)
aux demand[Region] = gain * size
aux shaped = effect(time)
stock level[Region]
    init 0
    rate demand
check gain >= 0
""")


@pytest.mark.parametrize(
    ("params", "level"),
    [
        ({"GAIN": 1}, [4, 8, 12]),
        ({"size": 1}, [8, 8, 8]),
        ({"size": [3, 2, 1]}, [24, 16, 8]),
        ({"size[west]": 0, "size": 1}, [8, 8, 0]),
        ({"size[Coast]": [0, 1]}, [8, 0, 8]),
        ({"size": {"south": 0}}, [8, 0, 24]),
        ({"size": pd.Series({"west": 1, "north": 0})}, [0, 16, 8]),
        ({"size": xr.DataArray([1, 0], {"Region": ["west", "north"]})}, [0, 16, 8]),
        ({"demand[north]": 5}, [20, 16, 24]),
        ({"level": 100, "gain": 0}, [100, 100, 100]),
        ({"gain": pd.Series([0, 4], [0, 4])}, [6, 12, 18]),
        ({"gain": xr.DataArray([0, 4], {"time": [0, 4]})}, [6, 12, 18]),
        ({"demand": pd.DataFrame({"west": [0, 4], "north": [1, np.nan]}, [0, 4])}, [4, 16, 6]),
    ],
)
def test_overrides(params, level, engine):
    assert_array_equal(MODEL.run(params, engine=engine).level[-1], level)


@pytest.mark.parametrize("points", [[(0, 1), (2, 5), (4, 5)], pd.Series([1, 5], [0, 2])])
def test_new_points_for_a_table(points, engine):
    assert_array_equal(MODEL.run({"effect": points}, engine=engine).shaped, [1, 3, 5, 5, 5])
    assert_array_equal(MODEL.run(engine=engine).shaped, [0, 1, 2, 3, 4])


@pytest.mark.parametrize("value", [{0: 5, 1: 6}, pd.Series([5, 6])])
def test_numbers_can_label_elements(value):
    model = sdcore.parse("dim Age = 0..1\nparam x[Age] = 1")
    assert model.run({"x": value}).x.values.tolist() == [5, 6]


def test_an_override_takes_effect_or_is_refused():
    model = sdcore.parse(
        "dim D = a, b\nparam x[D]\n  [a] = 1\ndata d = (0, 1)\naux y = d(time - 1)"
    )
    assert model.run({"d": 7}).y[0] == 7
    with pytest.raises(sdcore.Error, match="no equation"):
        model.run({"x[b]": 5})
    with pytest.raises(sdcore.Error, match="ambiguous"):
        model.ensemble({"x": np.ones((3, 2))})


@pytest.mark.parametrize(
    ("kind", "message"), [("table", "became NaN"), ("data", r"t\[b\]' has no")]
)
def test_missing_points_do_not_slip_into_a_stock(kind, message):
    model = sdcore.parse(f"dim D = a, b\n{kind} t[D]\n  [a] = (0, 1)\naux y[D] = integral(t(time))")
    with pytest.raises(sdcore.Error, match=message):
        model.run()


def test_coordinates_hold_the_values_that_were_used():
    results = MODEL.ensemble({"size": xr.DataArray([4, 5], dims="run"), "size[west]": 9})
    assert results["size"].values.tolist() == [[4, 4, 9], [5, 5, 9]]


def test_shapes_of_results():
    results = MODEL.run()
    assert {name: array.dims for name, array in results.items()} == {
        "gain": (),
        "size": ("Region",),
        "demand": ("time", "Region"),
        "shaped": ("time",),
        "level": ("time", "Region"),
    }
    picked = MODEL.run(outputs=["level[south]"], times=[3, 1])
    assert picked["level[south]"].to_series().to_dict() == {1: 4, 3: 12}
    clash = sdcore.parse("dim age = a, b\nparam Age[age] = 1").run()
    assert clash.Age.dims == ("age_",)


def test_changing_results_leaves_the_model_alone():
    results = MODEL.run()
    for array in results.values():
        array.values[...] = -1
    assert_array_equal(MODEL.run()["size"], [1, 2, 3])


def test_time_options(engine):
    results = MODEL.run(start=1, stop=2, dt=0.1, save_every=0.3, engine=engine)
    assert results.time.values.tolist() == [1, 1.3, 1.6, 1.9]
    assert_allclose(results.level[:, 0], [0, 0.6, 1.2, 1.8])
    assert MODEL.run(stop=10, dt=4, engine=engine).time[-1] == 8


def test_controls_that_change(engine):
    model = sdcore.parse("""
        time = 0 to (if y > 6 then time else 99) step (if time < 2 then 1 else 2)
        aux y = integral(1)
    """)
    assert_array_equal(model.run(engine=engine).y.time, [0, 1, 2, 4, 6, 8])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"params": {"gian": 1}}, "unknown parameter 'gian'. Did you mean 'gain'"),
        ({"outputs": ["levle"]}, "unknown output 'levle'"),
        ({"outputs": ["level[east]"]}, "not an element"),
        ({"params": {"size": [1, 2]}}, "shape"),
        ({"params": {"gain": "high"}}, "not a number"),
        ({"params": {"effect": 2}}, "takes points"),
        ({"params": {"level": pd.Series([1, 2], [0, 4])}}, "not a series"),
        ({"params": {"gain": -1}}, r"check failed: gain >= 0 \(gain = -1\)"),
        ({"times": [0.5]}, "not a step"),
        ({"times": [9]}, "outside the run"),
        ({"dt": 0}, "above zero"),
        ({"stop": -1}, "before it starts"),
        ({"method": "rk5"}, "unknown method"),
        ({"engine": "gpu"}, "unknown engine"),
        ({"seed": -1}, "seed"),
        ({"final_time": 3}, "unknown option"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(sdcore.Error, match=message):
        MODEL.run(**arguments)


def test_ensemble(engine):
    sizes = xr.DataArray(np.arange(33.0).reshape(11, 3), dims=["run", "Region"])
    results = MODEL.ensemble({"gain": stats.uniform(1, 2), "size": sizes}, runs=11, engine=engine)
    assert results.level.dims == ("run", "time", "Region")
    assert ((results.gain > 1) & (results.gain < 3)).all()
    assert_allclose(results.level[:, -1], 4 * results.gain * sizes)
    with pytest.raises(sdcore.Error, match="ambiguous"):
        MODEL.ensemble({"size": [1, 2, 3]})
    with pytest.raises(sdcore.Error, match="2 values, for 3 runs"):
        MODEL.ensemble({"gain": [1, 2]}, runs=3)
    with pytest.raises(sdcore.Error, match="check failed in run 1"):
        MODEL.ensemble({"gain": [1, -2]})


def test_function(engine):
    function = MODEL.function(["size[west]", "gain"], ["level", "gain"], engine=engine)
    assert function.outputs == ["level[north]", "level[south]", "level[west]", "gain"]
    for gain in (1, 2, 3):
        assert_array_equal(function([5, gain])[-1], np.array([4, 8, 20, 1]) * gain)
    batch = function([[5, 1], [0, 2]])
    assert batch.shape == (2, 5, 4)
    assert_array_equal(batch[1], function([0, 2]))
    with pytest.raises(sdcore.Error, match="check failed"):
        function([5, -1])
    with pytest.raises(sdcore.Error, match="shape"):
        function([1])


def test_function_resizes_its_buffers(engine):
    model = sdcore.parse("time = 0 to 50\nparam lag = 1\naux y = pipeline(time, lag)")
    function = model.function(["lag"], ["y"], engine=engine)
    assert [function([lag])[-1, 0] for lag in (1, 40, 2)] == [49, 10, 48]


FRAGILE = sdcore.parse("""
time = 0 to 10
dim D = a, b
param pole[D] = [99, 3]
aux unused = 1 / 0
aux ratio[D] = if time < 0 then unused else 1 / (pole - time)
aux late[D] = pipeline(previous(2 * ratio), 2)
stock level[D]
    init 0
    rate late
""")


def test_a_failure_names_its_first_cause(engine):
    with pytest.raises(sdcore.RunError) as caught:
        FRAGILE.run(outputs=["level"], engine=engine)
    assert str(caught.value).startswith("<text>:6:14: 'ratio[b]' became infinite at time 3")
    assert caught.value.results.time[-1] == 7
    assert np.isfinite(caught.value.results.level[:-1]).all()


def test_an_ensemble_keeps_its_other_runs(engine):
    with pytest.warns(RuntimeWarning, match=r"2 of 4 runs failed.*ratio\[b\]") as warned:
        results = FRAGILE.ensemble({"pole[b]": [20, 3, 30, 4]}, engine=engine)
    assert len(warned) == 1
    assert results.failed.values.tolist() == [False, True, False, True]
    assert np.isfinite(results.level[::2]).all()


def test_a_check_that_breaks_during_the_run(engine):
    model = sdcore.parse("dim D = a, b\naux x[D] = D * pulse(4)\ncheck x < 2")
    with pytest.raises(sdcore.RunError, match=r"at time 4: x < 2 \(x\[b\] = 2\)"):
        model.run(engine=engine)


def test_an_interrupt_stops_a_run_that_would_take_hours(engine, request):
    # A process started in the background ignores the signal.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    model = sdcore.parse("time = 0 to 1e9 save 1e9\naux y = integral(uniform())")
    timer = threading.Timer(0.3, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        model.ensemble(runs=4000, threads=2, engine=engine)


FIRST_RUN = """
import _thread, signal, sys, threading, sdcore
from sdcore.running import slices
signal.signal(signal.SIGINT, signal.default_int_handler)
slices.processors = lambda: 2
model = sdcore.parse("time = 0 to {0} save {0}\\naux y = integral(1 + 0 * sin(time))")
"""


def test_interrupting_a_first_run_leaves_no_library_half_imported():
    script = FIRST_RUN.format(1e9) + textwrap.dedent("""
        def interrupt():
            while "pandas" not in sys.modules:
                threading.Event().wait(0.001)
            _thread.interrupt_main()
        threading.Thread(target=interrupt).start()
        try:
            model.run()
        except KeyboardInterrupt:
            print(hasattr(sys.modules.get("xarray"), "Dataset"))
    """)
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True\n"


def test_a_long_first_run_is_waited_for():
    script = FIRST_RUN.format(5e7) + "print(float(model.run().y[-1]))"
    assert float(subprocess.check_output([sys.executable, "-c", script])) == 5e7


def test_models_can_be_shared_and_pickled():
    function = pickle.loads(pickle.dumps(MODEL.function(["gain"], ["level[north]"])))
    model = pickle.loads(pickle.dumps(MODEL))

    def both(gain):
        return float(model.run({"gain": gain}).level[-1, 0]), function([gain])[-1, 0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(both, range(40))) == [(4 * gain, 4 * gain) for gain in range(40)]


def test_a_series_in_params_supplies_a_model_with_a_computed_dimension():
    model = sdcore.parse("param n = 2\ndim N = 1..n\ndata d\naux y[N] = integral(d)")
    results = model.run({"n": 3, "d": pd.Series([2, 2], [0, 9])}, times=[1])
    assert results.y.values.tolist() == [[2, 2, 2]]


def test_a_call_like_the_last_is_a_run_of_its_own(engine):
    text = "time = 0 to end\nparam end = 2\nparam a = 1\ncheck a < 9\naux x = time / a"
    model = sdcore.parse(text)
    runs = [model.run({"a": a}, engine=engine) for a in (1, 2, 4, 8)]
    runs[2]["x"].attrs["units"] = runs[2]["time"].attrs["units"] = "changed"
    runs[2]["x"][0] = 5
    assert [run["x"].values.tolist()[1:] for run in runs] == [[1 / a, 2 / a] for a in (1, 2, 4, 8)]
    assert runs[3]["x"][0] == 0 and runs[3]["x"].units == runs[3]["time"].units == ""
    for a, message in (9, "check failed"), (0, "became NaN"), (float("nan"), "NaN or missing"):
        for _ in range(3):
            model.run({"a": 1}, engine=engine)
        with pytest.raises(sdcore.Error, match=message):
            model.run({"a": a}, engine=engine)
    assert [model.run({"end": end}).sizes["time"] for end in range(1, 5)] == [2, 3, 4, 5]


def test_changing_results_changes_no_later_ones():
    model = sdcore.parse("time: day = 2020-01-01 to 2020-01-03\naux x = time")
    expected = model.run().copy(deep=True)
    for _ in range(3):
        results = model.run()
        assert results.identical(expected)
        results["x"].to_pandas().index.name = "Day"
        results["date"].values[0] = results["date"].values[1]
        results["x"].values[:] = 7
        assert model.run().to_dataframe().index.name == "time"
