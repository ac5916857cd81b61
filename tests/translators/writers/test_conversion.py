"""A converted model gives the numbers of its source, and reads like the target's own."""

import importlib.util
import inspect
import math
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from lxml import etree

import sdcore
from sdcore.cli.convert import command
from sdcore.running.job import prepare
from sdcore.translators.vensim.writer import for_pysd

SHOP = """
time: month = 0 to 6 step 0.25 save 1
dim Region = north, south, west
dim Coast = Region(south, west)
group "Stores"
param base[Region]: widget/month = [100, 80, 60]  "Demand ~ at first | <b>"
param cover: month = 2 in 0.5..6
table fill = (0, 0), (0.5, 0.8), (1, 1)
stock inventory[Region]: widget
    init wanted
    inflow arrivals
    outflow shipments
aux demand[Region] = base * (1 + step(0.2, 1))
aux wanted[Region] = cover * smooth(demand, 3)
    [Coast] = 1.5 * cover * demand
aux total = sum(inventory)
flow arrivals[Region] = delay(max(0, demand + (wanted - inventory) / 4), 3, order=3)
flow shipments[Region] = demand * fill(inventory / wanted)
"""
MODELS = {
    "shop": SHOP,
    "arithmetic": """
        time = 0 to 6 step 0.5
        aux x = time - 3.2
        aux rounded = floor(x) + 10 * ceil(x) + 100 * trunc(x) + 1000 * round(x)
        aux remainders = x % 2 + 10 * rem(x, 2) + x % -2
        aux logic = (x > 0) + 2 * (x and time) - (not x < 1 or x > 2)
        aux powers = -x ^ 2 + 2 ^ -x + (2 ^ 2) ^ x - (x - (1 - x)) + tanh(x)
        aux tails = erfc(x) + erfc(x / 500) + normal_quantile(0.01 + time / 6.1)
    """,
    "memory": """
        time = 0 to 5 step 0.25
        param lag = 1
        aux x = sin(time)
        state peak
            init x
            next max(peak, x)
        aux piped = pipeline(x, lag, 5) + pipeline(x, 0) + delay_fixed(x, 0, 7)
        aux varying = if time < 1 then 0 else past(x, 1 + step_number % 3, 3)
        aux sampled = sample(every(2), x) + previous(x) + initial(x + 1) + integral(x, 2)
        aux price = 1 + level
            init 3
        stock level
            init price
            rate -price / 9
    """,
    "tables": """
        time = -1 to 5 step 0.5
        dim Kind = a, b
        table curve[Kind] = (0, 1), (2, 3), (3, 7)
            [b] = (1, 1), (4, 2)
        table stairs = (0, 1), (2, 3) hold
        data sales[Kind] = (0, 4), (1, 6), (3, 1) forward
        data counted = (0, 4), (2, 6) raw
        aux read[Kind] = curve(time) + stairs(time) + lookup(curve, time, "extrapolate")
        aux back[Kind] = lookup(curve, time, "invert") + lookup(curve, time, "hold")
        aux inline = lookup(((0, 0), (1, 5)), time)
    """,
    "arrays": """
        time = 0 to 3
        dim Row = 1..3
        dim Column = Row
        dim Side = left, right
        dim Hand = r, l -> Side(right, left)
        param matrix[Row, Column] = [[0, 2, 1], [1, 1, 0], [3, 0, 1]]
        param grip[Hand] = [1, 2]
        aux vector[Row] = Row + time
        aux solved[Row] = solve(matrix, vector)
        aux inverse[Row, Column] = invert_matrix(matrix)
        aux place[Row] = rank(solved)
        aux running[Row] = running[Row - 1] + vector
            [1] = vector
        aux picked = vector[1 + time % 3] + max(matrix) + prod(vector) + sum(matrix[Row, Row])
        aux mapped[Side] = grip * time
    """,
    "components": """
        time = 0 to 4 step 0.5
        dim Firm = fast, still
        dim Good = x, y
        component Grow(target[Good], pace)
            stock size[Good]
                init 1
                rate (target - size) * pace
        component Stay(target[Good])
            aux size[Good] = initial(target)
        aux target[Firm, Good] = 5 + position(Good) + time
        use plan[Firm]
            [fast] = Grow(target, 1 / sum(plan.size, over=Good))
            [still] = Stay(target)
        aux `odd "name", 1%` = sum(plan.size)
    """,
    "belt": """
        time = 0 to 8 step 0.5
        param pace = 2
        stock store
            init 5
            outflow loading
            nonnegative
        flow loading = 3 - time
            nonnegative
        stock belt
            init 4
            inflow loading
            outflow unloading, spill
            conveyor transit pace + 1
        flow unloading
        flow spill = 0.1
            leak
    """,
    "vendors_differ": """
        time = 0.25 to 5.25 step 0.5 rules xmile
        param start = 2.4
        param short = 0.4
        aux steps = step(1, start) + step(2, 1.3) + step(4, 1.4) + step_from(8, 1.4)
        aux pulses = pulse(1.3, 1) + pulse(0.8, 0.5, 2) + pulse(start, 0.25) + impulse(1, 1)
        aux ramps = ramp(1, 1) + ramp(2, 1, 3) + rem(time - 3, 2)
        aux quick = delay(time, short) + delay(time, 1.2, order=3) + delay(time, short + time / 9)
        aux staged = delay(time, 3, 0, 4) + smooth(time, 3, order=2) + smooth(time, 1.6, order=4)
        aux fixed = pipeline(time, 0) + pipeline(time, 1) + delay_fixed(time, short - time)
        aux discrete = delay_n(time, 3, 1, 2) + smooth_n(time, 1, 1, 3)
    """,
    "runge_kutta": """
        time = 0 to 4 step 0.5 method rk4
        stock x
            init 1
            rate time - x + step(1, 1.2) + pulse(2) + ramp(1, 1) + previous(x)
    """,
}


def parse(text):
    return sdcore.parse(inspect.cleandoc("\n" + text))


def convert(model, path):
    model.save(path)
    return sdcore.load(path)


def assert_same(model, other):
    ours, theirs = model.run(engine="numpy"), other.run(engine="numpy")
    for name in ("time", *ours):
        got, wanted = np.broadcast_arrays(theirs[name].values, ours[name].values)
        np.testing.assert_allclose(got, wanted, 1e-11, 1e-11, err_msg=name)


def imported(model, path):
    model.save(path)
    spec = importlib.util.spec_from_file_location("saved", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.mark.filterwarnings("ignore:.*convert again")
@pytest.mark.parametrize("suffix", ["sd", "mdl", "xmile", "stmx"])
@pytest.mark.parametrize("name", MODELS)
def test_the_numbers_stay(name, suffix, tmp_path):
    model = parse(MODELS[name])
    assert_same(model, convert(model, tmp_path / f"model.{suffix}"))


@pytest.mark.parametrize("name", MODELS)
def test_python_modules_give_the_same_numbers(name, tmp_path):
    model = parse(MODELS[name])
    results, ours = imported(model, tmp_path / "saved.py").run(), model.run(engine="numpy")
    assert set(results) == {"time", *ours}
    for variable, values in results.items():
        np.testing.assert_array_equal(values, ours[variable].values, variable, strict=True)


@pytest.mark.parametrize("suffix", ["mdl", "xmile"])
def test_descriptions_and_parameters_survive(suffix, tmp_path):
    model = convert(parse(SHOP), tmp_path / f"shop.{suffix}")
    cover = model.flat.public["cover"].declaration
    assert (cover.kind, cover.units, cover.group) == ("param", "month", "Stores")
    assert (cover.bounds.low, cover.bounds.high) == (0.5, 6)
    results = model.run({"cover": 3, "base[north]": 0.5}, engine="numpy")
    assert results["total"][0] == 3 * 0.5 + 4.5 * 140
    assert "at first" in model.flat.public["base"].declaration.doc


@pytest.mark.parametrize(
    ("name", "suffix", "parts"),
    [
        (
            "shop",
            "mdl",
            ["base[Region] = 100, 80, 60", "wanted[Coast] =", "SUM(inventory[Region!])"],
        ),
        ("shop", "mdl", ["SMOOTH(demand[north], 3)", "DELAY3(", "STEP(0.2, 1)", "INTEG(arrivals["]),
        ("shop", "xmile", ["SMTH1(demand[north], 3)", "<inflow>arrivals<", "SUM(inventory[*])"]),
        ("arrays", "mdl", ["INVERT MATRIX(matrix[Row, Column], 3)", "VECTOR RANK(solved[Row], 1)"]),
        ("belt", "xmile", ["<non_negative/>", "<conveyor", "<leak/>"]),
    ],
)
def test_the_targets_own_words_are_used(name, suffix, parts, tmp_path):
    parse(MODELS[name]).save(path := tmp_path / f"model.{suffix}")
    assert [part for part in parts if part not in path.read_text()] == []


@pytest.mark.parametrize("suffix", ["xmile", "stmx"])
@pytest.mark.parametrize("name", ["vendors_differ", "runge_kutta", "memory", "arithmetic"])
@pytest.mark.filterwarnings("ignore:.*convert again")
def test_the_numbers_stay_under_stellas_rules(name, suffix, tmp_path):
    model = parse(MODELS[name])
    model.save(path := tmp_path / f"model.{suffix}")
    path.write_text(path.read_text().replace("<vendor>", "<vendor>isee systems, inc. "))
    assert_same(model, sdcore.load(path))


DRAWS = {  # with their means and standard deviations
    "poisson(5)": (5, 5**0.5),
    "poisson(1, low=1)": (1.582, 0.813),
    "binomial(10, 0.2)": (2, 1.6**0.5),
    "negative_binomial(3, 0.25)": (9, 6),
    "exponential(2)": (2, 2),
    "gamma(4, 3)": (12, 6),
    "gamma(0.5, 2)": (1, 2**0.5),
    "beta(2, 6)": (0.25, 48**-0.5),
    "weibull(2, 3)": (1.5 * math.pi**0.5, 3 * (1 - math.pi / 4) ** 0.5),
    "triangular(0, 3, 6)": (3, 1.5**0.5),
    "uniform(2, 8)": (5, 3**0.5),
    "truncated_normal(low=0)": ((2 / math.pi) ** 0.5, (1 - 2 / math.pi) ** 0.5),
    "table_draw(flat)": (1, 3**-0.5),
}


@pytest.mark.parametrize("suffix", ["mdl", "stmx"])
@pytest.mark.filterwarnings("ignore:.*random draws")
def test_each_distribution_is_one_call(suffix, tmp_path):
    lines = [f"aux x{at} = {call}" for at, call in enumerate(DRAWS)]
    text = "\n".join(["time = 0 to 4000 step 0.5", "table flat = (0, 1), (2, 1)", *lines])
    results = convert(parse(text), tmp_path / f"m.{suffix}").run()
    assert len([name for name in results if name.startswith("x")]) == len(DRAWS)
    for at, (call, (mean, sd)) in enumerate(DRAWS.items()):
        draws = results[f"x{at}"].values
        assert (draws.mean(), draws.std()) == pytest.approx((mean, sd), abs=0.07 * sd), call


@pytest.mark.parametrize(
    ("call", "suffix", "written"),
    [
        ("delay(time, 4, order=4)", "mdl", "DELAY N(Time, 4, Time, 4)"),
        ("pipeline(time, 2)", "mdl", "DELAY FIXED(Time, 2, Time)"),
        ("pulse(1, 2)", "mdl", "PULSE(1, 2)"),
        ("npv(time, 0.1)", "mdl", "NPV(Time, 0.1, 0, 1)"),
        ("table_area(curve, 0, time)", "mdl", "LOOKUP AREA(curve, 0, Time)"),
        ("market_priority(wish, wish, 2, 1, time)", "mdl", "MARKETP(wish[a], wish[a], 2, 1, Time)"),
        ("delay_fixed(time, 2)", "xmile", "DELAY(TIME, 2)"),
        ("delay_information(time, 2.5, 7)", "xmile", "DELAY(TIME, 2.5, 7)"),
        ("delay_material(time, 1.4, 7)", "stmx", "THEN 0 ELSE DELAY(TIME, 1.4, 7)"),
        ("delay_material(if time == 1 then na else time, 2, 7, 9)", "xmile", "THEN 9 ELSE DELAY("),
        ("table_mean(curve)", "stmx", "LOOKUPMEAN(curve)"),
        ("percentile(wish, 50)", "stmx", "PERCENTILE(wish[*], 50)"),
        ("allotted(wish, wish, 1, time, 1)", "stmx", "ALLOCATE(TIME, 1, wish[*], wish[*], 1)"),
        ("0 * exponential(2, seed=7)", "stmx", "EXPRND(2, 0)"),
        ("step_from(1, 1.5)", "stmx", "STEP(1, 1.5)"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*random draws")
def test_the_vendors_function_is_used(call, suffix, written, tmp_path):
    model = parse(f"""
        time = 0 to 4
        dim Party = a, b
        table curve = (0, 1), (2, 3)
        param wish[Party] = [1, 2]
        aux y = {call}
    """)
    other = convert(model, path := tmp_path / f"m.{suffix}")
    assert written in path.read_text()
    assert_same(model, other)


@pytest.mark.parametrize("suffix", ["mdl", "stmx"])
def test_reserved_names_are_changed(suffix, tmp_path):
    model = parse("""
        time = 0 to 2
        dim Case = least, sum
        param trend[Case] = [1, 2]
        param `trend 2` = 5
        stock npv
            init 3
            outflow ramp
            nonnegative
        flow ramp = trend[sum]
    """)
    with pytest.warns(UserWarning, match="is written as"):
        results = convert(model, tmp_path / f"m.{suffix}").run()
    assert results["npv 2"].values.tolist() == [3, 1, 0]
    assert (results["trend 2"], results["trend 3"].values.tolist()) == (5, [1, 2])
    assert results["Case"].values[1] == {"mdl": "sum 2", "stmx": "sum"}[suffix]


@pytest.mark.parametrize("suffix", ["mdl", "xmile"])
@pytest.mark.parametrize(("rules", "at_jump"), [("", 9), ("rules vensim", 3)])
def test_a_table_keeps_its_value_at_a_jump(rules, at_jump, suffix, tmp_path):
    model = parse(f"""
        time = 1 to 3 {rules}
        table tariff = (0, 1), (2, 3), (2, 9), (4, 11)
        aux y = tariff(time)
    """)
    results = convert(model, tmp_path / f"m.{suffix}").run()
    assert results["y"].values == pytest.approx([2, at_jump, 10])


def test_vensim_tells_a_missing_value_by_its_own_mark(tmp_path):
    model = parse("time = 0 to 1\naux x = if time > 0 then nan else 1\naux y = is_nan(x)")
    with pytest.warns(UserWarning, match="is NaN"):
        assert convert(model, tmp_path / "m.mdl").run()["y"].values.tolist() == [0, 1]


def test_infinity_stays_above_the_models_numbers(tmp_path):
    model = parse("""
        time = 0 to 2
        param cap = inf
        aux free = min(1e39 * time, inf)
        aux capped = min(free, cap)
    """)
    with pytest.warns(UserWarning, match="'cap' is infinite"):
        results = convert(model, tmp_path / "m.mdl").run()
    assert results["capped"].values.tolist() == [0, 1e39, 2e39]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("shop", {"uses_arrays": {"max_dimensions": "1"}, "has_model_view": {}}),
        ("belt", {"uses_conveyor": {"leak": "true"}, "has_model_view": {}}),
    ],
)
def test_xmile_declares_what_it_uses_in_the_standards_terms(name, options, tmp_path):
    parse(MODELS[name]).save(tmp_path / "m.xmile")
    root = etree.parse(tmp_path / "m.xmile").getroot()
    declared = root.find("{*}header/{*}options")
    assert {etree.QName(each).localname: dict(each.attrib) for each in declared} == options
    assert "isee:" not in (tmp_path / "m.xmile").read_text()


def test_saving_over_the_source_loses_nothing(tmp_path):
    texts = {"base.sd": "param k = 1e3  # why\n", "m.sd": '# A note\nimport "base.sd"\naux y = k\n'}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "change.cin").write_text("k = 2")
    sdcore.load(tmp_path / "m.sd").save(tmp_path / "m.sd")
    for name in texts:
        with pytest.raises(sdcore.Error, match="Choose another name"):
            sdcore.load(tmp_path / "m.sd", data=tmp_path / "change.cin").save(tmp_path / name)
    sdcore.load(tmp_path / "base.sd").save(tmp_path / "copy.sd")
    assert {name: (tmp_path / name).read_text() for name in texts} == texts
    assert (tmp_path / "copy.sd").read_text() == texts["base.sd"]


@pytest.mark.filterwarnings("ignore")
def test_pysd_gives_the_same_for_a_few_columns(tmp_path):
    pysd = pytest.importorskip("pysd")
    model = parse("""
        time = 0 to 6
        aux a = delay_fixed(time, 1, 0)
        aux b = delay_fixed(a + smooth(time, 2), 1, 0)
        aux c = previous(2 * b, 0)
        aux d = sample(time < 3, c + integral(1), 0)
        aux total = c + d
    """)
    model.save(tmp_path / "m.mdl")
    theirs = pysd.read_vensim(tmp_path / "m.mdl").run(return_columns=["total"])
    np.testing.assert_allclose(theirs["total"], model.run()["total"])


def test_a_value_is_held_through_runge_kutta_stages_or_refused(tmp_path):
    model = parse("time = 0 to 2 method rk4\nstock x\n    init 1\n    rate held(x)")
    assert convert(model, tmp_path / "held.mdl").run()["x"].values.tolist() == [1, 2, 4]
    with pytest.raises(sdcore.Error, match=r"'x' cannot be written for XMILE.*Runge-Kutta"):
        model.save(tmp_path / "held.xmile")
    assert not (tmp_path / "held.xmile").exists()


@pytest.mark.parametrize(
    ("method", "has", "lacks"), [("midpoint", "mdl", "xmile"), ("rk2", "xmile", "mdl")]
)
def test_the_second_order_methods_are_told_apart(method, has, lacks, tmp_path):
    model = parse(f"time = 0 to 1 method {method}\nstock x\n    init 0\n    rate time ^ 2")
    assert (
        convert(model, tmp_path / f"m.{has}").run()["x"][-1]
        == {"midpoint": 0.25, "rk2": 0.5}[method]
    )
    with pytest.raises(sdcore.Error, match=f"does not have the method '{method}'"):
        model.save(tmp_path / f"m.{lacks}")


def test_a_long_chain_of_helpers_is_written(tmp_path):
    model = parse("""
        time = 0 to 1
        component count(x) = total[3000]
            dim Slot = 1..3000
            aux total[Slot] = total[Slot - 1] + x
                [1] = x
        aux y = count(time)
    """)
    assert convert(model, tmp_path / "m.mdl").run(engine="numpy")["y"][-1] == 3000


def test_a_changing_step_is_kept_or_refused(tmp_path):
    model = parse("time = 0 to 4 step pace\naux pace = if time < 2 then 1 else 0.5")
    times = [0, 1, 2, 2.5, 3, 3.5, 4]
    assert convert(model, tmp_path / "m.mdl").run()["time"].values.tolist() == times
    assert imported(model, tmp_path / "m.py").run()["time"].tolist() == times
    with pytest.raises(sdcore.Error, match="'pace' cannot be written for XMILE"):
        model.save(tmp_path / "m.xmile")


@pytest.mark.parametrize("suffix", ["mdl", "xmile"])
def test_draws_keep_their_distribution_and_their_sharing(suffix, tmp_path):
    model = parse("""
        time = 0 to 3000
        dim Pair = a, b
        component less(x) = x - x
        aux noise[Pair] = normal(5, 2)
        aux nothing[Pair] = less(random())
    """)
    with pytest.warns(UserWarning, match="draws of 'noise'"):
        results = convert(model, tmp_path / f"noise.{suffix}").run()
    noise = results["noise"].values
    assert (noise.mean(), noise.std()) == pytest.approx((5, 2), abs=0.1)
    assert abs(np.corrcoef(noise.T)[0, 1]) < 0.1
    assert not results["nothing"].any()


def test_what_will_differ_is_said(tmp_path):
    text = (
        "param n = 2\ndim Slot = 1..n\naux x[Slot] = Slot\nparam `final time` = 7\nparam cap = inf"
    )
    with pytest.warns(UserWarning, match="m.mdl") as notes:
        results = convert(parse(text), tmp_path / "m.mdl").run()
    said = " ".join(str(note.message) for note in notes)
    assert all(part in said for part in ("value of 'n'", "'final time 2'", "'cap' is infinite"))
    assert (results["final time 2"], results["time"][-1]) == (7, 100)


def test_a_series_without_points_can_be_given_later(tmp_path):
    model = parse("time = 0 to 2\ndata sales hold\nstock sold\n    init 0\n    rate sales")
    results = convert(model, tmp_path / "m.mdl").run({"sales": {0: 1, 2: 9}})
    assert results["sold"].values.tolist() == [0, 1, 2]


@pytest.mark.parametrize("name", ["shop", "memory", "components"])
@pytest.mark.filterwarnings("ignore")
def test_pysd_runs_the_file(name, tmp_path):
    pysd = pytest.importorskip("pysd")
    model = parse(MODELS[name].replace('`odd "name", 1%`', "odd"))
    model.save(tmp_path / "model.mdl")
    theirs, ours = pysd.read_vensim(tmp_path / "model.mdl").run(), model.run(engine="numpy")
    series = [name for name in ours if ours[name].dims == ("time",)]
    assert series
    for variable in series:
        np.testing.assert_allclose(theirs[variable], ours[variable], 1e-7, 1e-9, err_msg=variable)


def test_the_bridge_gets_the_same_draws_and_overrides(tmp_path):
    model = parse("time = 0 to 9\ndim D = a, b\nparam sd = 1\naux noise[D] = normal(0, sd)")
    text, names = for_pysd(prepare(model.structure, {"sd": 3}, None, {"seed": 5}, np.arange(1)))
    assert "noise" not in text
    (tmp_path / "m.mdl").write_text(text)
    recorded = sdcore.load(tmp_path / "m.mdl").run()[names["noise[b]"]]
    np.testing.assert_allclose(recorded, model.run({"sd": 3}, seed=5)["noise"][:, 1], 1e-12)


def test_a_python_module_takes_parameters(tmp_path):
    model = parse("""
        time = 0 to 2
        dim D = a, b
        param pace[D] = [1, 2]
        param lag = 1
        param double = 2 * lag
        aux late[D] = pipeline(pace * time, double, -1)
        aux noise = normal()
        check lag < 9
    """)
    run = imported(model, tmp_path / "m.py").run
    results = run({"Pace[B]": 10, "lag": 2}, ["late"], stop=6, dt=0.5, save_every=3)
    assert results["time"].tolist() == [0, 3, 6]
    assert results["late"].tolist() == [[-1, -1], [-1, -1], [2, 20]]
    assert run(seed=4, run=2)["noise"].tolist() == model.run(seed=4, run=2)["noise"].values.tolist()
    with pytest.raises(KeyError, match="'double' is not a parameter"):
        run({"double": 1})
    with pytest.raises(ArithmeticError, match="check"):
        run({"lag": 10})


def test_a_python_module_needs_only_numpy_and_runs_none_of_the_models_words(tmp_path):
    name = "x'''\"\"\"); raise SystemExit(3) #"
    parse(f"time = 0 to 1\nparam `{name}` = 2\naux y = exp(`{name}`)").save(tmp_path / "saved.py")
    script = "import sys, saved; print(saved.run()['y'][0], 'sdcore' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert (float(output.split()[0]), output.split()[1]) == (pytest.approx(math.exp(2)), "False")


def test_the_command_prints_warnings(tmp_path):
    (tmp_path / "m.sd").write_text("aux x = random()")
    result = CliRunner().invoke(command, [str(tmp_path / "m.sd"), str(tmp_path / "m.mdl")])
    assert (result.exit_code, result.stderr[:14]) == (0, "warning: m.mdl")
    assert "RANDOM UNIFORM(0, 1, 0)" in (tmp_path / "m.mdl").read_text()


def test_a_condition_that_ends_the_run_is_not_dropped_silently(tmp_path):
    model = parse("while time < 3")
    with pytest.raises(sdcore.Error, match="`while` line"):
        model.save(tmp_path / "m.py")
    with pytest.warns(UserWarning, match="goes on to the stop time"):
        model.save(tmp_path / "m.mdl")


def test_an_unknown_ending_is_refused(tmp_path):
    with pytest.raises(sdcore.Error, match=r"must end in \.sd, \.mdl"):
        parse(SHOP).save(tmp_path / "shop.txt")


@pytest.mark.parametrize(("suffix", "lost"), [("mdl", 2), ("xmile", 2), ("py", 1)])
def test_checks_and_scenarios_that_are_left_out_are_mentioned(suffix, lost, tmp_path):
    model = parse("param speed = 1\ncheck speed > 0\nscenario fast\n    speed = 2")
    with pytest.warns(UserWarning, match="left out") as caught:
        model.save(tmp_path / f"model.{suffix}")
    assert len(caught) == lost
    assert "'fast'" in str(caught[-1].message)


def test_a_variable_does_not_hide_a_number_that_xmile_has_a_name_for(tmp_path):
    model = parse("time = 0 to 1\nparam inf = 1\naux larger = time + 5 < std.inf")
    with pytest.warns(UserWarning, match="'inf' is written as 'inf 2'"):
        assert convert(model, tmp_path / "model.xmile").run()["larger"].all()


@pytest.mark.parametrize("suffix", ["mdl", "xmile", "stmx"])
@pytest.mark.parametrize("rules", ["", "rules vensim"])
@pytest.mark.parametrize("mode", ["interpolate", "extrapolate", "hold", "forward", "invert"])
def test_a_table_keeps_its_values_at_and_beyond_jumps(mode, rules, suffix, tmp_path):
    model = parse(f"""
        time = 0 to 9 {rules}
        table jumps = (2, 1), (2, 5), (3, 5), (3, 6), (4, 7), (4, 8)
        aux read = lookup(jumps, time, "{mode}")
    """)
    assert_same(model, convert(model, tmp_path / f"model.{suffix}"))


@pytest.mark.parametrize("method", ["euler", "rk4"])
def test_vensims_rounding_of_the_time_is_written_out(method, tmp_path):
    model = parse(f"""
        time = 2000 to 2002 step 0.05 save 1 method {method} rules vensim
        aux season = rem(time, 1)
        stock open
            init 0
            rate 100 * (season >= dt)
    """)
    again = convert(model, tmp_path / "model.stmx")
    assert_same(model, again)
    if method == "euler":  # 19 of a year's 20 steps count
        np.testing.assert_allclose(again.run()["open"], [0, 95, 190])


@pytest.mark.parametrize("gate", ["time <= 0.3", "rem(time, 1)", "time % 1", "trunc(10 * time)"])
def test_gaining_vensims_rounding_of_the_time_is_noted(gate, tmp_path):
    with pytest.warns(UserWarning, match="Vensim rounds a decimal time.* 'gate' can"):
        parse(f"time = 0 to 2 step 0.1\naux gate = {gate}").save(tmp_path / "model.mdl")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("step", "gate"),
    [("0.25", "time <= 1"), ("0.1 rules vensim", "time <= 1"), ("0.1", "2 * time")],
)
def test_no_note_where_rounding_changes_nothing(step, gate, tmp_path):
    parse(f"time = 0 to 2 step {step}\naux gate = {gate}").save(tmp_path / "model.mdl")


@pytest.mark.parametrize("suffix", ["xmile", "stmx"])
def test_a_while_line_becomes_an_event(suffix, tmp_path):
    model = parse("""
        time = 0 to 9
        dim Tank = small, large
        aux level[Tank] = time * position(Tank)
        while level < 5  "It overflows"
    """)
    with pytest.warns(UserWarning, match="It overflows"):
        assert convert(model, tmp_path / f"model.{suffix}").run()["time"][-1] == 3


def test_increments_become_stellas_sliders(tmp_path):
    model = parse("dim Ward = east, west\nparam beds[Ward] = 4 in 2..8 by 2")
    bounds = convert(model, tmp_path / "model.stmx").flat.public["beds"].declaration.bounds
    assert (bounds.low, bounds.high, bounds.increment) == (2, 8, 2)


def test_a_table_that_extrapolates_is_written_out_for_vensim(tmp_path):
    model = parse("""
        time = 0 to 5
        table ramp_up = (1, 1), (2, 3), (3, 4) extrapolate
        aux y = ramp_up(time)
    """)
    again = convert(model, tmp_path / "model.mdl")
    np.testing.assert_allclose(again.run()["y"], [-1, 1, 3, 4, 5, 6])
