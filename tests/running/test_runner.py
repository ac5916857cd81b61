"""The runner's state, and what every way of running does with `while` lines and `na`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sdcore
from sdcore.engines.native.jit import vector_lanes
from sdcore.engines.native.kernel import NativeMachine
from sdcore.running import plans
from sdcore.running.job import prepare, read_call
from sdcore.running.runner import Runner
from sdcore.support import errands

NAN = np.nan
FILLING = """
time = 0 to 6
param k = 2
aux twice = 2 * k
stock s
    init 0
    rate k
while s <= 5 "Full"
"""
SPOILT = """
time = 0 to 4
param k = 1
aux gap = if time == 1 and k > 0 then na else 0
stock s
    init 1
    rate gap
aux small = 1 + s / 1e30
"""
engines = pytest.mark.parametrize("engine", ["native", "numpy"])


@engines
@pytest.mark.parametrize("count", [3, 37, 9000])
def test_the_state_of_all_runs_can_be_resampled(engine, count):
    model = sdcore.parse(FILLING.replace("while", "#") + "aux old = delay_fixed(s, 2, 0)")
    k = np.arange(count, dtype=float)
    call = read_call(model.structure, {"k": k}, ["s", "old"], {"engine": engine}, ensemble=True)
    runner = Runner(call.settle())
    runner.advance(3)
    halfway, parents = runner.state, np.arange(count)[::-1] // 2
    runner.state = halfway.take(parents)
    assert_array_equal(runner.advance(4).series[4], [3 * k[parents] + k, 2 * k[parents]])
    runner.state = halfway
    assert_array_equal(runner.advance(6).series[6], [6 * k, 4 * k])


@engines
def test_an_ensemble_has_no_values_after_a_stop(engine):
    found = sdcore.parse(FILLING).ensemble({"k": [0.5, 2, 6]}, ["s", "twice"], engine=engine)
    assert not found.failed.any()
    assert_array_equal(found.stopped, [NAN, 3, 1])
    assert_array_equal(found.s[:2], [np.arange(7) / 2, [0, 2, 4, 6, NAN, NAN, NAN]])
    assert_array_equal(found.twice[2], [12, 12, NAN, NAN, NAN, NAN, NAN])


def test_scenarios_and_stores_say_when_runs_stopped(tmp_path):
    pytest.importorskip("zarr")
    cases = {"slow": {"k": 0.5}, "fast": {"k": 2}}
    for store in (None, tmp_path / "runs.zarr"):
        found = sdcore.parse(FILLING).ensemble(outputs="s", scenarios=cases, runs=3, store=store)
        assert_array_equal(found.stopped, [[NAN] * 3, [3] * 3])


def test_a_summary_says_why_it_ends():
    with pytest.warns(RuntimeWarning, match="`while` line"):
        found = sdcore.parse(FILLING).ensemble({"k": [0.5, 2]}, "s", summary=True)
    assert found.s.sel(statistic="mean", time=3) == 3.75


def test_a_failure_counts_only_up_to_the_stop():
    model = sdcore.parse(FILLING + "param limit = 9\ncheck time < limit\naux y = 1 / (6 - s)")
    with pytest.warns(RuntimeWarning, match="2 of 4 runs failed. In run 0, check failed"):
        found = model.ensemble({"limit": [2, 3, 4, 9]}, ["s", "y"])
    assert_array_equal(found.failed, [True, True, False, False])
    assert_array_equal(found.stopped, [NAN, NAN, 3, 3])


def test_a_while_line_on_parameters_stops_at_the_start():
    found = sdcore.parse(FILLING + "while k > 0").ensemble({"k": [-1, 0.5]}, "s")
    assert_array_equal(found.stopped, [0, NAN])


def test_a_function_has_no_values_after_a_stop():
    function = sdcore.parse(FILLING).function("k", "s")
    rows = [[0, 2, 4, 6, NAN, NAN, NAN], np.arange(7) / 2]
    assert_array_equal(function([[2], [0.5]])[..., 0], rows)
    for _ in range(2):
        assert_array_equal([function([k])[:, 0] for k in (2, 0.5)], rows)


@engines
def test_stepping_ends_at_a_stop(engine):
    sim = sdcore.parse(FILLING).start(outputs="s", engine=engine).advance(1).set({"k": 4})
    with pytest.warns(UserWarning, match="stopped the run at time 2: Full"):
        sim.advance()
    assert sim.finished
    assert_array_equal(sim.advance().results().s, [0, 2, 6])
    with pytest.raises(sdcore.Error, match="stopped the run at 2"):
        sim.set({"k": 1})


def test_searches_and_sensitivity_run_past_a_stop():
    model = sdcore.parse(FILLING)
    observed = pd.DataFrame({"time": range(5), "s": [0, 2, 4.0, 6, 8]})
    fit = sdcore.calibrate(model, {"k": (0.1, 3)}, observed)
    assert_allclose(fit.params["k"], 2)
    assert_allclose(fit.results.s, 2 * np.arange(7))
    assert sdcore.sensitivity(model, {"k": (0.5, 3)}, "s", 64).runs_used == 64


def test_a_crosscheck_compares_up_to_the_stop():
    model = sdcore.parse(FILLING)
    recorded = pd.DataFrame({"time": range(7), "s": 2.0 * np.arange(7)})
    with pytest.warns(UserWarning, match="stopped the run"):
        assert sdcore.crosscheck(model, recorded, outputs="s")
        assert not sdcore.crosscheck(model, recorded.assign(s=recorded.s + 1), outputs="s")


def test_a_loop_is_judged_up_to_the_stop():
    model = sdcore.parse("time = 0 to 9\nstock s\n    init 1\n    rate s * s / 10\nwhile s < 1.3")
    assert [loop.polarity for loop in model.loops("s")] == ["reinforcing"]


def test_every_way_of_running_follows_na_through_stocks():
    model, expected = sdcore.parse(SPOILT), [1, 1, NAN, NAN, NAN]
    function = model.function("k", "small")
    assert_array_equal(function([0])[:, 0], np.ones(5))
    for spoilt in (
        lambda: model.run(outputs="small").small,
        lambda: function([1])[:, 0],
        lambda: model.start(outputs="small").advance(1).advance().results().small,
    ):
        with pytest.warns(RuntimeWarning, match="`na` from 'gap' reached 's'"):
            assert_array_equal(spoilt(), expected)
    # A spoilt trial would give less than any true value.
    assert sdcore.optimize(model, {"k": (-1, 1)}, minimize="small").value == 1


def test_times_are_not_read_from_the_characters_of_a_text():
    model = sdcore.parse("time = 0 to 30\nparam k = 1")
    for call in (model.run, model.start, lambda **options: model.function("k", **options)):
        with pytest.raises(sdcore.Error, match="not the text '24'"):
            call(times="24")


@pytest.mark.parametrize("calls", range(1, 8))
def test_repeated_runs_go_over_to_the_tuned_code_whenever_it_comes(monkeypatch, calls):
    model, used, run = sdcore.example("sir"), [], NativeMachine.run
    job = prepare(model.structure, None, None, {})
    monkeypatch.setattr(plans, "TUNING_PAYS", calls * job.grid.last * job.plan().breadth)
    monkeypatch.setattr(
        NativeMachine, "run", lambda own, *a, **k: (used.append(own.kernel), run(own, *a, **k))
    )
    for _ in range(10):
        model.run()
        errands.finish()
    assert used[-1].tuned and not used[0].tuned


def test_the_widest_code_waits_for_many_runs_or_much_work_and_gives_the_same_bits():
    model = sdcore.parse("time = 0 to 50\nparam k = 1\naux y = smooth(exp(-k * time), 3)")
    values = np.linspace(0, 1, plans.MANY_RUNS)
    few, many = (model.ensemble({"k": own}, "y").y for own in (values[:100], values))
    assert_array_equal(few, many.isel(run=slice(100)))
    job = prepare(model.structure, None, None, {})
    for enough in (plans.MANY_RUNS, 50), (100, 1e9):
        plan, asked = (
            plans.Plan(job.structure, job.request),
            [(100, 1e4)] * 99 + [enough, (100, 50)],
        )
        widths = [plan.kernel("native", *call).lanes // vector_lanes() for call in asked]
        assert widths == [2] * 99 + [4, 4]


def test_memory_that_is_claimed_during_a_compile_is_left_alone_after_it(engine):
    model = sdcore.parse("time = 0 to 99\ndim A = 1..50000\naux x[A] = 1 + time + A")
    expected = 1 + np.add.outer(np.arange(100), np.arange(1, 50001))
    for _ in range(2):
        assert_array_equal(model.run(engine=engine).x, expected)
