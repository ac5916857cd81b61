"""Delays, belts and queues with room for a whole run, of which only a part is in use."""

from dataclasses import replace

import numpy as np
import pytest

import sdcore
from sdcore import ir
from sdcore.compiler.passes import shortening, stretches
from sdcore.ir import runtime
from sdcore.ir.program import Carried
from sdcore.running.job import prepare
from sdcore.running.slopes import Gradient
from sdcore.running.values.names import select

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
    "growing queue": QUEUE.format("whole").replace("capacity 9", "capacity 4"),
    "belts": "dim R = 1..3\naux y = sum(z)\n"
    "aux z[R] = delay_conveyor(x * R, wait * R, 0.01 * R, hill, 10, 5 * R)",
    "fixed window": "aux y = window_total(x, 0, 90) + window_max(x, -1, time)",
    "moving window": "aux y = window_mean(x, time - wait, time) + window_min(x, time - 9, time)",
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


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("method", ["euler", "rk4"])
def test_the_slots_that_are_skipped_make_no_difference(name, method, monkeypatch):
    def run():
        text = HEAD + MODELS[name] + "\nstock total\n init 0\n rate y"
        return sdcore.parse(text).run(None, ["y", "total"], method=method, engine="numpy")

    short = run()
    monkeypatch.setattr(shortening, "SHORTEST", np.inf)
    monkeypatch.setattr(stretches, "rewrite", lambda expr, rule: expr)
    np.testing.assert_allclose(short.to_array(), run().to_array(), rtol=1e-14)


@pytest.mark.parametrize("name", ["material", "ordered", "leaking", "measure 1", "moving window"])
def test_alike_particles_follow_the_run(name):
    text = HEAD + MODELS[name] + "\ndata seen = (60, 1), (85, 2), (150, 3), (240, 1)"
    model = sdcore.parse(text + "\nobserve seen ~ normal(y, 2)")
    errors = model.run()["y"].values[[60, 85, 150, 240]] - [1, 2, 3, 1]
    expected = np.sum(-(errors**2) / 8 - np.log(8 * np.pi) / 2)
    assert sdcore.particle_filter(model, particles=40).log_likelihood == pytest.approx(expected)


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
    found, expected = slopes
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_each_input_comes_out_after_its_own_wait(engine):
    text = HEAD + "aux total = delay_material(x, wait, 0)\naux news = delay_information(x, wait, 0)"
    results = sdcore.parse(text).run(engine=engine)
    total, news = np.zeros(400), np.zeros(400)
    for now, (x, wait) in enumerate(zip(results["x"].values, results["wait"].values, strict=True)):
        total[now + int(wait + 0.5)] += x
        news[now + int(wait + 0.5) :] = x
    np.testing.assert_array_equal(results["total"], total[:241])
    np.testing.assert_array_equal(results["news"], news[:241])


def unlimited_cost(program):
    """The work of a step outside the loops that stop early."""
    statements = program.evaluate + program.save + program.advance
    return sum(ir.cost(statement) for statement in statements if not program.limited(statement))


def work(name, monkeypatch, **options):
    """Roughly the operations of a run: the loops that stop early are counted as they go."""
    needed, gather, counts = runtime.needed, runtime.gather, []
    job = prepare(sdcore.parse(HEAD + MODELS[name]).structure, None, "y", options)
    with monkeypatch.context() as patch:
        patch.setattr(runtime, "needed", lambda *a: counts.append(needed(*a)) or counts[-1])
        patch.setattr(runtime, "gather", lambda *a: counts.append(1) or gather(*a))
        sdcore.parse(HEAD + MODELS[name]).run(None, "y", engine="numpy", **options)
    return sum(counts) + job.grid.last * unlimited_cost(job.plan().program)


ANY_STEP = ["material", "information", "arrays", "belt", "ordered", "vensim's conveyor", "belts"]
ANY_STEP += ["whole batches", "single batches", "growing queue", "fixed window"]


@pytest.mark.parametrize("name", [*ANY_STEP, "moving window", "leaking", "arrested"])
def test_work_grows_with_the_length_of_a_run_and_not_its_square(name, monkeypatch):
    assert work(name, monkeypatch, stop=1200) < 6 * work(name, monkeypatch, stop=240)


@pytest.mark.parametrize("name", ANY_STEP)
def test_work_grows_with_the_steps_as_they_get_shorter(name, monkeypatch):
    assert work(name, monkeypatch, dt=0.2) < 6 * work(name, monkeypatch, dt=1)


@pytest.mark.parametrize("name", ["material", "ordered", "leaking", "measure 8", "moving window"])
@pytest.mark.parametrize("use", ["run", "gradient", "filter"])
def test_no_use_of_a_model_goes_through_all_its_room(name, use):
    def cost(stop):
        model = sdcore.parse(HEAD + MODELS[name])
        job = prepare(model.structure, {"scale": 1}, "y", {"stop": stop})
        if use == "gradient":
            job = Gradient(job, [select(job.flat, "scale")]).runner.job
        elif use == "filter":
            # Like the weights, the clock is a hidden variable.
            hidden = job.showing([job.outputs[0].variable, job.flat.clock.now])
            job = replace(hidden, carried=Carried(True, ()))
        return unlimited_cost(job.plan().program)

    assert cost(2000) == cost(4000)


@pytest.mark.parametrize("name", ["material", "information", "arrays", "belt"])
@pytest.mark.parametrize("method", ["euler", "rk4"])
def test_a_step_costs_the_same_however_many_a_delay_lasts(name, method):
    model = sdcore.parse(HEAD + MODELS[name])
    jobs = (prepare(model.structure, None, "y", {"dt": dt, "method": method}) for dt in (1, 0.01))
    coarse, fine = (sum(map(ir.cost, job.plan().program.advance)) for job in jobs)
    assert coarse == fine


@pytest.mark.parametrize(
    ("delay", "first"),
    [
        ("aux y = delay_material(x, 2 + 0 * time, 0.2)", 0.2),
        ("aux y = delay_information(x, 2 + 0 * time, 0.2)", 0.2),
        ("aux y = delay_conveyor(x, 2, 0, even, 2, 2)\ntable even = (0, 1), (1, 1)", 1),
        (belt(", ordered").replace("wait", "2 + 0 * time").replace("init 5", "init 2"), 1),
    ],
)
def test_a_loop_through_a_varying_delay_scores_as_through_a_fixed_one(delay, first):
    def scores(text):
        model = sdcore.parse(
            f"time = 0 to 10 step 0.5\n{text}\nstock x\n init 1\n rate 0.3 * y - 0.1 * x"
        )
        assert [loop.polarity for loop in model.loops("y")] == ["reinforcing"]
        return model.dominance()["score"].values

    varying, fixed = scores(delay), scores(f"aux y = pipeline(x, 2, {first})")
    np.testing.assert_allclose(varying, fixed, atol=1e-12)


@pytest.mark.parametrize(
    "call", ["material(1, k, 0)", "information(1, k, 0)", "conveyor(1, k, 0, even, 0, 1)"]
)
def test_a_fixed_delay_cannot_be_set_longer_than_its_room(call):
    simulation = sdcore.parse(f"{HEAD}aux y = delay_{call}").start({"k": 5})
    simulation.advance(10)
    simulation.set({"k": 3})
    simulation.advance(10)
    with pytest.raises(sdcore.Error, match="outgrown"):
        simulation.set({"k": 9})
        simulation.advance(10)


@pytest.mark.parametrize("name", ["vensim's conveyor", "ordered", "whole batches", "moving window"])
@pytest.mark.parametrize("suffix", ["mdl", "xmile"])
@pytest.mark.filterwarnings("ignore:.*convert again", "ignore:.*is written as")
def test_other_formats_give_the_same_numbers(name, suffix, tmp_path):
    model = sdcore.parse(HEAD.replace("240", "16") + MODELS[name])
    model.save(path := tmp_path / f"model.{suffix}")
    np.testing.assert_allclose(sdcore.load(path).run()["y"], model.run()["y"], atol=1e-12)
