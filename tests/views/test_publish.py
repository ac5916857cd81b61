"""Published modules, run in Node."""

import json
import math
import shutil
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import sdcore
from sdcore.cli import main
from sdcore.ir import exposure
from sdcore.running.job import prepare
from sdcore.views.publish.module import bundle

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")

# Answers each line, which is an expression, with a line of JSON.
SERVER = """
import { createInterface } from "node:readline";
const plain = (key, value) => value instanceof Map ? Object.fromEntries(value)
  : ArrayBuffer.isView(value) ? [...value].map(String) : value;
let run, simulate, values, about;
for await (const line of createInterface({ input: process.stdin })) {
  try {
    console.log(JSON.stringify({ value: await eval(JSON.parse(line)) }, plain));
  } catch (error) {
    console.log(JSON.stringify({ error: error.message }));
  }
}
"""


class Refused(Exception):
    pass


class Node:
    def __init__(self, process):
        self.process = process

    def __call__(self, expression):
        print(json.dumps(expression), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        if "error" in answer:
            raise Refused(answer["error"])
        return answer.get("value")

    def load(self, model, *arguments, **options):
        model = sdcore.parse(model) if isinstance(model, str) else model
        self.made = bundle(model, *arguments, **options)
        self(f"{self.made.script}.then((made) => void ({{run, simulate, values, about}} = made))")
        return model

    def call(self, function, inputs, options):
        found = self(
            f"{function}(JSON.parse({json.dumps(json.dumps(inputs))}), {json.dumps(options)})"
        )
        return {key: np.array(own, float) for key, own in found.items()}

    def run(self, inputs=None, **options):
        return self.call("run", inputs or {}, options)

    def values(self, inputs=None, **options):
        return {k: own.tolist() for k, own in self.call("values", inputs or {}, options).items()}

    def agrees(self, model, inputs=None, scenarios=(), **options):
        expected = model.run(inputs, scenario=list(scenarios) or None, **options)
        for name, found in self.run(inputs, scenarios=scenarios, **options).items():
            own = expected[name].broadcast_like(expected["time"]).transpose("time", ...)
            np.testing.assert_allclose(found, own.values.ravel(), rtol=1e-11, err_msg=name)


@pytest.fixture(scope="module")
def node():
    command = ["node", "--input-type=module", "-e", SERVER]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, encoding="utf-8", **pipes) as process:
        yield Node(process)


SHOPS = """
time = 0 to 4
dim Region = north, south, west
dim Coast = south, west
param start_size = 100
param capacity = 10 * start_size
param base_rate = 0.1
param weight[Region] = [1, 2, 3]
param growth[Region] = base_rate * weight
table effect = (0, 1), (1, 0.5)
flow opening[Region] = growth * effect(0) * size
stock size[Region]
    init start_size
    inflow opening
aux room = capacity - sum(size)
"""


def test_the_command_writes_a_module_that_node_imports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rates.csv").write_text("time,push\n0,1\n2,1\n")
    (tmp_path / "m.sd").write_text(
        'time = 0 to 2\nparam growth_rate = 1\ndata push from "rates.csv"\n'
        "stock x\n    init 1\n    rate growth_rate * x * push\ncheck x > 0"
    )
    options = ["--vary", "Growth Rate", "--output", "X", "-o", "m.mjs"]
    done = CliRunner().invoke(main, ["publish", str(tmp_path / "m.sd"), *options])
    assert done.exit_code == 0
    assert "rates.csv" in done.output
    script = 'import {run} from "./m.mjs"; console.log(run({"Growth Rate": 2}).X.join())'
    assert subprocess.check_output(["node", "--input-type=module", "-e", script]) == b"1,3,9\n"
    assert '"Growth Rate"?: Value;' in (tmp_path / "m.d.ts").read_text()
    assert tmp_path.name not in (tmp_path / "m.mjs").read_text()


def test_what_is_not_given_follows_its_equation(node):
    node.load(SHOPS)
    assert node.values({"start_size": 200})["capacity"] == [2000]
    assert node.run({"start_size": 200})["room"][0] == 1400
    assert node.run({"start_size": 200, "capacity": 700})["room"][0] == 100
    moved = {"growth[south]": 1, "base_rate": 0.5}
    assert node.values(moved)["growth"] == [0.5, 1, 1.5]
    assert node.run(moved)["size"][-3:].tolist() == [100 * 1.5**4, 100 * 2**4, 100 * 2.5**4]
    assert node.values({"weight[west]": 7, "weight": [4, 5, 6]})["weight"] == [4, 5, 7]
    assert node.values()["growth"] == pytest.approx([0.1, 0.2, 0.3])


def test_parts_of_arrays_and_initial_values(node):
    vary, outputs = ["weight[Coast]", "size[north]"], ["size[Coast]", "size[north]", "time"]
    node.load(SHOPS, vary, outputs, {"base_rate": 1, "weight[west]": 0})
    found = node.run({"weight[south]": 1, "size[north]": 1})
    assert found["size[north]"].tolist() == [1, 2, 4, 8, 16]
    assert found["size[Coast]"][-2:].tolist() == [1600, 100]
    assert [entry["labels"] for entry in node("about.outputs")] == [["south", "west"], None]
    assert node("about.inputs") == node.made.about["inputs"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("{capacty: 1}", "unknown input 'capacty'; choose from 'start_size', 'capacity'"),
        ("{'weight[east]': 1}", r"unknown input 'weight\[east\]'"),
        ("{constructor: 1}", "unknown input 'constructor'"),
        ("{capacity: NaN}", "'capacity' takes a number, not NaN"),
        ("{capacity: '5'}", "not the text '5'"),
        ("{capacity: null}", "not null"),
        ("{weight: [1, 2]}", "a flat list of 3, not a list of 2"),
        ("{weight: [1, NaN, 2]}", "'weight' takes a number, not NaN"),
        ("[1, 2]", "inputs are given as an object"),
        ("{}, {sed: 1}", "unknown option 'sed'"),
        ("{}, new Map([['seed', -1]])", "seed must be a whole number"),
        ("{}, {seed: 0.5}", "seed must be a whole number"),
        ("{}, {run: -1}", "run must be a whole number"),
        ("{}, {scenarios: ['boom']}", "unknown scenario 'boom'; there are none"),
        ("{}, {outputs: ['rom']}", "unknown output 'rom'"),
    ],
)
def test_bad_calls_are_refused(node, call, message):
    node.load(SHOPS)
    with pytest.raises(Refused, match=message):
        node(f"run({call})")


def test_names_stay_text(node, tmp_path):
    names = ["__proto__", "</script><!--", 'a "b" \\ */ ${c} é']
    model = node.load(
        "\n".join(f"param `{name}` = 1\n    '*/ </script>'".replace("'", '"') for name in names),
        names,
        names,
    )
    found = node.run(dict(zip(names, [2, 3, 4], strict=True)))
    assert [found[name][0] for name in names] == [2, 3, 4]
    assert node.made.script.isascii()
    assert not any(mark in node.made.script for mark in ("</script", "<!--"))
    sdcore.publish(model, tmp_path / "m.mjs")
    typed = (tmp_path / "m.d.ts").read_text()
    assert typed.count("*/\n") == typed.count("/**")


def test_random_draws_are_those_of_the_native_engine(node):
    model = node.load(
        "time = 0 to 50\ndim D = 1..3\naux a[D] = uniform(0, 1)\naux b = normal(0, 1)\n"
        "aux c = poisson(4)",
        seed=5,
    )
    members = model.ensemble(runs=3, seed=2**62 + 1)
    found = node(f"run({{}}, {{seed: {2**62 + 1}n, run: 2}})")
    for name in "abc":
        assert np.array_equal(np.array(found[name], float), members[name][2].values.ravel())
    assert np.array_equal(node.run()["b"], model.run(seed=5)["b"])


FUNCTIONS = {
    "exp(x)": np.exp,
    "ln(abs(x))": lambda x: np.log(abs(x)),
    "abs(x) ^ 3.7": lambda x: abs(x) ** 3.7,
    "1.07 ^ x": lambda x: 1.07**x,
    "x ^ 3": lambda x: x**3,
    "sin(x) * cos(x) * tan(x)": lambda x: np.sin(x) * np.cos(x) * np.tan(x),
    "sinh(x) + cosh(x / 2) * tanh(x)": lambda x: np.sinh(x) + np.cosh(x / 2) * np.tanh(x),
    "arctan(x) + arcsin(x / 900)": lambda x: np.arctan(x) + np.arcsin(x / 900),
    "arccos(x / 900)": lambda x: np.arccos(x / 900),
    "rem(x, 0.7)": lambda x: np.fmod(x, 0.7),
    "erfc(x / 27)": lambda x: special.erfc(x / 27),
    "ln_gamma(x) + 1e4": lambda x: special.gammaln(x) + 1e4,
    "ln_gamma(abs(x) / 90) + 1": lambda x: special.gammaln(abs(x) / 90) + 1,
}


@pytest.mark.parametrize("formula", FUNCTIONS)
def test_functions_are_accurate(node, formula):
    xs = np.random.default_rng(0).uniform(-705, 705, 2000) * np.repeat([1, 0.01], 1000)
    node.load(f"time = 0 to 0\ndim D = 1..2000\nparam x[D] = 1.5\naux y[D] = {formula}")
    tolerance = 2e-13 if "erfc" in formula or "gamma" in formula else 2e-15
    np.testing.assert_allclose(node.run({"x": xs.tolist()})["y"], FUNCTIONS[formula](xs), tolerance)


@pytest.mark.parametrize("formula", ["exp(x)", "ln(abs(x))", "abs(x) ^ (x / 3)", "abs(x) ^ 0.3"])
def test_common_functions_have_the_bits_of_the_native_engine(node, formula):
    xs = np.random.default_rng(1).normal(0, 4, 20_000)
    model = node.load(
        f"time = 0 to 0\ndim D = 1..20000\nparam x[D] = 1\naux y[D] = {formula}", "x", "y"
    )
    assert (node.run({"x": xs.tolist()})["y"] != model.run({"x": xs}, "y")["y"].values).sum() == 0


def test_whole_powers_are_exact(node):
    node.load("time = 0 to 15\nparam base = 10\naux y = base ^ time")
    for base in (2, 3, 7, 10):
        assert node.run({"base": base})["y"].tolist() == [base**n for n in range(16)]


def test_failures_say_what_and_when(node):
    node.load(
        """
time = 0 to 10
param share = 0.5
param most = 100
check share <= 1  "a share cannot pass 1"
check time < most"""
    )
    with pytest.raises(Refused, match=r"^check failed: a share cannot pass 1$"):
        node.run({"share": 2})
    with pytest.raises(Refused, match=r"^check failed at time 4: time < most$"):
        node.run({"most": 4})


def test_a_stock_that_is_not_finite_is_named(node):
    node.load(
        "time = 0 to 10\ndim D = a, b\nparam pole[D] = 20\n"
        "stock level[D]\n    init 0\n    rate 1 / (pole - time)",
        outputs="level",
    )
    with pytest.raises(Refused, match=r"^'level\[b\]' became infinite at time 4$"):
        node.run({"pole[b]": 3})
    partly = "(() => { try { run({pole: 3}) } catch (error) { return error.results.time } })()"
    assert node(partly) == list("01234")
    assert node.run()["level"][2] == 1 / 20


def test_a_failure_between_saved_times(node):
    node.load("time = 0 to 10 save 5\nparam most = 99\nparam k = 1\naux x = k\ncheck time < most")
    with pytest.raises(Refused, match="check failed between the times 5 and 10"):
        node.run({"most": 7})


def test_a_while_line_ends_the_series(node):
    node.load('time = 0 to 10\nparam end = 99\naux x = 2 * time\nwhile time < end  "all is over"')
    assert node.run({"end": 2})["x"].tolist() == [0, 2, 4]
    assert node("simulate({end: 2}).stopped") == "the model stopped the run at time 2: all is over"
    assert node("simulate().stopped") is None


SIZED = """
time = 0 to horizon
param horizon = 6
param shops = 3
dim Shop = 1..shops
param sales[Shop] = 10
table t = (0, 1), (1, 2)
aux total = sum(sales) * t(time)
scenario longer
    horizon = 9
"""


@pytest.mark.parametrize(
    ("name", "reason"), [("horizon", "time steps"), ("shops", "dimension"), ("t", "only numbers")]
)
def test_what_is_fixed_cannot_vary(name, reason):
    with pytest.raises(sdcore.Error, match=f"'{name}' cannot vary.*{reason}"):
        bundle(sdcore.parse(SIZED), name)


def test_what_is_fixed_can_be_set_when_publishing(node):
    node.load(SIZED, params={"shops": 5}, scenario="longer")
    assert node.made.left_out.keys() == {"shops", "longer"}
    assert node.run({"sales[5]": 0})["total"].tolist() == [40] + [80] * 9


def test_delay_times_and_orders_can_vary(node):
    model = node.load("""
time = 0 to 60
param lag = 2
param order = 1 in 1..5
param wait = 3
aux late = pipeline(time, lag, -1)
aux smoothed = delay(time, 10, order=order)
aux shipped = delay_material(time, wait, 0)""")
    assert node.run({"lag": 57})["late"].tolist() == [-1] * 57 + [0, 1, 2, 3]
    node.agrees(model, {"lag": 0, "order": 5, "wait": 6})
    node.agrees(model, {"lag": 500, "order": 2, "wait": 1})
    with pytest.raises(Refused, match=r"'smoothed' needs 6 .* room for 5"):
        node.run({"order": 6})
    with pytest.raises(Refused, match="the order in 'smoothed' must be at least 1"):
        node.run({"order": 0})


def test_a_long_pipeline_has_room_for_its_range(node):
    node.load("time = 0 to 2e6 save 1e6\nparam lag = 2 in 0..1000\naux late = pipeline(time, lag)")
    assert node.run({"lag": 1000})["late"][-1] == 2e6 - 1000
    with pytest.raises(Refused, match=r"'late' needs 1001 .* room for 1000"):
        node.run({"lag": 1001})


POLICIES = (
    SHOPS
    + """
aux late = pipeline(room, lag) + delay_information(room, wait, 0)
aux noise = uniform(0, base_rate)
param lag = 1
param wait = 1
scenario boom
    base_rate = 0.3
scenario cut
    base_rate = base_rate / 2 from 2
    capacity = capacity + start_size
scenario coast
    weight[Coast] = 2 * weight until 3
    size[north] = 5
scenario slow
    lag = 3
    wait = 3
scenario flat
    effect = (0, 0.5), (1, 0.5)
    noise = 2 * noise
scenario small = coast
    start_size = 7
"""
)
MOVES = ["start_size", "capacity", "base_rate", "weight[south]", "growth[west]", "weight", "wait"]


def test_any_moves_and_scenarios_agree_with_run(node):
    model = node.load(POLICIES)
    names = list(model.scenarios)[1:]
    assert [entry["name"] for entry in node("about.scenarios")] == names

    @given(
        st.dictionaries(st.sampled_from(MOVES), st.floats(0.1, 2)), st.sets(st.sampled_from(names))
    )
    def check(moves, ticked):
        node.agrees(model, moves, sorted(ticked, key=names.index))

    check()


def test_scenarios_come_in_the_order_that_was_published(node):
    model = node.load(POLICIES)
    assert node.run(scenarios=["boom", "cut"])["base_rate"].tolist() == [0.3, 0.3, 0.15, 0.15, 0.15]
    assert node.values({"base_rate": 2}, scenarios=["boom"])["base_rate"] == [2]
    node.agrees(model, {}, ["slow", "boom"])
    with pytest.raises(Refused, match="'boom' was published to come before 'cut'"):
        node.run(scenarios=["cut", "boom"])


def test_a_scenario_never_discards_what_was_set_on_publishing(node):
    node.load(POLICIES, params={"base_rate": 0.5})
    assert node.run(scenarios=["boom", "cut"])["base_rate"].tolist() == [0.5, 0.5, 0.25, 0.25, 0.25]


@pytest.mark.parametrize("function", ["smooth", "delay"])
def test_spare_stages_have_no_say_in_an_adaptive_step(node, function):
    text = "time = 0 to 12\nparam n = 1 in 1..6\nparam wait = 2\n"
    model = node.load(f"{text}aux y = {function}(time ^ 2, wait, order=n)", method="rk4_auto")
    for inputs in {}, {"wait": 0.2}, {"n": 2, "wait": 0.5}:
        expected = model.run(inputs, method="rk4_auto")["y"]
        np.testing.assert_allclose(node.run(inputs)["y"], expected, rtol=1e-13)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"seed": 2**53 + 1}, r"below 2\^53"), ({"equations": False}, "only a page")],
)
def test_what_a_module_cannot_honour_is_refused(tmp_path, options, message):
    with pytest.raises(sdcore.Error, match=message):
        sdcore.publish(sdcore.parse(SHOPS), tmp_path / "m.mjs", **options)


def test_an_input_that_the_scenario_would_discard_is_refused():
    with pytest.raises(sdcore.Error, match=r"'base_rate' cannot vary.*set by the scenario"):
        bundle(sdcore.parse(POLICIES), "base_rate", scenario="boom")


def test_dates_and_gaps(node):
    node.load(
        "time: month = 2024-01-31 to 2024-03-31\nparam k = 2\n"
        "aux seen = if time == 1 then na else time\naux twice = k * seen"
    )
    days = np.array(node("about.dates"), float).astype("datetime64[ms]").astype("datetime64[D]")
    assert days.astype(str).tolist() == ["2024-01-31", "2024-02-29", "2024-03-31"]
    np.testing.assert_array_equal(node.run({"k": 3})["twice"], [0, math.nan, 6])


def test_a_stock_that_na_reaches_is_spoilt(node):
    chain = "".join(f"aux a{at + 1} = a{at}\n" for at in range(exposure.NEAR))
    model = node.load(
        f"time = 0 to 4\nparam gap = 9\naux a0 = if time == gap then na else 1\n{chain}"
        f"stock x\n    init 0\n    rate a{exposure.NEAR}"
    )
    assert not prepare(model.structure, {"gap": 2}, None, {}).plan().program.flagged
    assert node.run()["x"].tolist() == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(node.run({"gap": 2})["x"], [0, 1, 2, math.nan, math.nan])


def test_a_scenario_with_draws_of_its_own_can_only_be_built_in(node):
    text = "time = 0 to 4\nparam a = 1\nscenario noisy\n    a = a + uniform(0, 1)"
    model = node.load(text)
    assert node.made.left_out == {"noisy": "it draws random numbers of its own"}
    node.load(model, scenario="noisy")
    assert np.array_equal(node.run({"a": 2})["a"], model.run({"a": 2}, scenario="noisy")["a"])


@pytest.mark.parametrize("method", ["euler", "rk4", "rk4_auto"])
def test_methods(node, method):
    model = node.load(sdcore.example("predator_prey"), method=method, stop=5)
    expected = model.run(method=method, stop=5)
    for name, found in node.run().items():
        np.testing.assert_allclose(found, np.broadcast_to(expected[name], found.shape), 1e-12)
