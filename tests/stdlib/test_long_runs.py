"""Delays, belts and queues with room for a whole run, of which only a part is in use.

The reference engine goes through all the room in every step.
"""

import time

import numpy as np
import pytest

import sdcore
from sdcore import ir
from sdcore.running.job import prepare

# The wait jumps far past anything before it, and then back.
HEAD = """
time = 0 to 240
param k = 1
param scale = 1
aux wait = 6 + k * 4 * sin(time / 3) + k * (step(50, 70) - step(50, 90))
aux x = scale * (2 + sin(time))
table even = (0, 1), (1, 1)
table hill = (0, 0), (0.5, 2), (1, 1)
"""


def belt(options="", inflow="", outflows="y", name="belt"):
    return f"""
flow onto_{name} = x{inflow}
flow {outflows.split(",")[0]}
stock {name}
    init 5
    inflow onto_{name}
    outflow {outflows}
    conveyor transit wait{options}
"""


QUEUE = """
flow arriving = x * (time % 50 < 40)
flow served
flow y
stock waiting
    inflow arriving
    outflow served
    queue contents [2, 1, 3]
stock belt
    init 5
    inflow served
    outflow y
    conveyor transit 4, capacity 9, {}
"""
MEASURE = "aux y = queue_measure({}, 3, 6, x, 2 * (time % 60 > 9), wait, 0.1, even, hill, 9, 1, 4)"
MODELS = {
    "material": "aux y = delay_material(x, wait, 1)",
    "information": "aux y = delay_information(x, wait, 1)",
    "arrays": "dim R = 1..3\naux z[R] = delay_material(x, wait + R, 1)"
    " + delay_information(x, wait * R, 1)\naux y = sum(z)",
    "vensim's conveyor": "aux y = delay_conveyor(x, wait, 0.01, hill, 10, 5)",
    "belt": belt(),
    "arrested": belt(", arrest time % 20 > 15"),
    "ordered": belt(", ordered"),
    "leaking": belt(outflows="y, lost") + "flow lost = 0.1\n    leak from 0.2, to 0.7",
    "profiled": belt(inflow="\n    spread profile hill"),
    "inspected": belt(outflows="off") + "aux y = aged(belt, 1, 4) + slat(belt, 30)",
    "fed by a leak": belt(outflows="off, lost")
    + "flow lost = 0.1\n    leak\n    spread source\nflow y\n"
    "stock second\n    init 0\n    inflow lost\n    outflow y\n    conveyor transit wait / 2",
    "whole batches": QUEUE.format("whole"),
    "single batches": QUEUE.format("single"),
    **{f"measure {number}": MEASURE.format(number) for number in range(1, 9)},
}


@pytest.fixture(params=MODELS, scope="module")
def model(request):
    return sdcore.parse(HEAD + MODELS[request.param])


def test_runs_and_ensembles_agree_with_the_reference(model):
    ks = np.linspace(0, 1.2, 11)
    expected = model.ensemble({"k": ks}, "y", engine="numpy")["y"]
    np.testing.assert_array_equal(model.ensemble({"k": ks}, "y")["y"], expected)
    np.testing.assert_array_equal(model.run({"k": ks[9]}, "y", save_every=7)["y"], expected[9, ::7])
    tuned = model.function("k", "y")
    np.testing.assert_array_equal(np.ravel(tuned([ks[10]])), expected[10])


def test_a_run_can_stop_and_be_changed(model):
    found = []
    for engine in ("native", "numpy"):
        simulation = model.start(outputs="y", engine=engine)
        for _ in range(4):
            simulation.advance(25)
        simulation.set({"k": 0.5})
        simulation.advance(140)
        found.append(simulation.results()["y"])
    np.testing.assert_array_equal(*found)


@pytest.mark.filterwarnings("ignore:results move only in jumps")
def test_slopes_agree_with_the_reference(model):
    slopes = (model.function("scale", "y", engine=e).jacobian([1.1]) for e in ("native", "numpy"))
    np.testing.assert_allclose(*slopes, atol=1e-12)


def test_each_input_comes_out_after_its_own_wait(engine):
    text = HEAD + "aux total = delay_material(x, wait, 0)\naux news = delay_information(x, wait, 0)"
    results = sdcore.parse(text).run(engine=engine)
    total, news = np.zeros(400), np.zeros(400)
    for now, (x, wait) in enumerate(zip(results["x"].values, results["wait"].values, strict=True)):
        total[now + int(wait + 0.5)] += x
        news[now + int(wait + 0.5) :] = x
    np.testing.assert_array_equal(results["total"], total[:241])
    np.testing.assert_array_equal(results["news"], news[:241])


@pytest.mark.parametrize("name", ["material", "arrays", "vensim's conveyor", "leaking", "ordered"])
def test_time_grows_with_the_steps_and_not_their_square(name):
    def seconds(stop):
        function = sdcore.parse(HEAD + MODELS[name]).function("k", "y", stop=stop, save_every=100)
        taken = []
        for _ in range(5):
            start = time.process_time()
            function([1])
            taken.append(time.process_time() - start)
        return min(taken)

    assert seconds(100_000) < 35 * seconds(10_000)


@pytest.mark.parametrize("name", ["material", "information", "arrays", "belt"])
@pytest.mark.parametrize("method", ["euler", "rk4"])
def test_a_step_costs_the_same_however_many_a_delay_lasts(name, method):
    model = sdcore.parse(HEAD + MODELS[name])
    jobs = (prepare(model.structure, None, "y", {"dt": dt, "method": method}) for dt in (1, 0.01))
    coarse, fine = (sum(map(ir.cost, job.plan().program.advance)) for job in jobs)
    assert coarse == fine


@pytest.mark.parametrize("function", ["delay_material", "delay_information"])
def test_a_loop_through_a_varying_delay_scores_as_through_a_fixed_one(function):
    def scores(delay):
        model = sdcore.parse(
            f"time = 0 to 10 step 0.5\naux y = {delay}\nstock x\n init 1\n rate 0.3 * y - 0.1 * x"
        )
        assert [loop.polarity for loop in model.loops("y")] == ["reinforcing"]
        return model.dominance()["score"].values

    varying, fixed = scores(f"{function}(x, 2 + 0 * time, 0.2)"), scores("pipeline(x, 2, 0.2)")
    np.testing.assert_allclose(varying, fixed, atol=1e-12)
