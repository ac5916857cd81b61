"""Scenarios that are scheduled, combined and relative. Expected values are worked out by hand."""

import pickle

import numpy as np
import pytest

import sdcore
from sdcore.engines.native.kernel import NativeKernel

MODEL = """
time = 0 to 4
dim Region = north, south, west
dim Coast = Region(south, west)
param contact = 10
param p = 0.1
param beta = contact * p
param begin = 2
param seed_stock = 5
param tax[Region] = [1, 2, 3]
table effect = (0, 0), (4, 8)
data rain = (0, 1), (4, 5)
aux felt = effect(time)
aux curved = lookup(((0, 0), (4, 4)), time)
flow inflow = beta
stock level
    init seed_stock
    inflow inflow
scenario masks
    contact = 0.5 * contact from begin
scenario extra
    contact = contact + 2
scenario fixed
    contact = 4
scenario both = masks + extra
"""


@pytest.fixture(scope="module")
def model():
    return sdcore.parse(MODEL)


def same(found, expected):
    np.testing.assert_allclose(np.broadcast_to(found, np.shape(expected)), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("scenario", "name", "expected"),
    [
        ("masks", "beta", [1, 1, 0.5, 0.5, 0.5]),
        ("masks", "level", [5, 6, 7, 7.5, 8]),
        ("contact = 0 from 1 until 3", "contact", [10, 0, 0, 10, 10]),
        ("contact = 0 until 1", "contact", [0, 10, 10, 10, 10]),
        ("contact = 0 from 1.5 until begin + 0.5", "contact", [10, 10, 0, 10, 10]),
        ("contact = 0 from -5 until 9", "contact", [0] * 5),
        ("contact = contact + time", "beta", [1, 1.1, 1.2, 1.3, 1.4]),
        ("contact = (2, 1), (4, 3) from 2", "contact", [10, 10, 1, 2, 3]),
        ("contact = (2, contact), (4, 0) from 1", "contact", [10, 10, 10, 5, 0]),
        ("inflow = 2 * inflow from 3", "level", [5, 6, 7, 8, 10]),
        ("inflow = level from 3", "level", [5, 6, 7, 8, 16]),
        ("level = 2 * level + 1", "level", [11, 12, 13, 14, 15]),
        ("seed_stock = 2 * seed_stock", "level", [10, 11, 12, 13, 14]),
        ("rain = 2 * rain from 3", "rain", [1, 2, 3, 8, 10]),
        ("rain = rain(time - 1)", "rain", [1, 1, 2, 3, 4]),
        ("effect = 0.5 * effect from 3", "felt", [0, 2, 4, 3, 4]),
        ("effect = min(effect, contact / 2)", "felt", [0, 2, 4, 5, 5]),
        ("effect = 1 from 2 until 4", "felt", [0, 2, 1, 1, 8]),
        ("effect = (0, 4), (4, 0) from 3", "felt", [0, 2, 4, 1, 0]),
        ("effect = (0, contact), (4, 2) from 3", "felt", [0, 2, 4, 4, 2]),
        ("curved = (0, 4), (4, 0) from 3", "curved", [0, 1, 2, 1, 0]),
        ("curved = effect from 3", "curved", [0, 1, 2, 6, 8]),
        ("tax[Coast] = 2 * tax", "tax", [1, 4, 6]),
        ("tax[north] = tax[west] + sum(tax)", "tax", [9, 2, 3]),
        ("tax = [2, 3, 4] * tax", "tax", [2, 6, 12]),
        ("tax[Coast] = [7, 8]", "tax", [1, 7, 8]),
        ("tax[south] = 0 from 4", "tax", [[1, 2, 3]] * 4 + [[1, 0, 3]]),
        # In one scenario, names are as they were before it.
        ("contact = p\np = contact", "p", 10),
        ("contact = 2 * contact\nbegin = beta", "begin", 1),
        ("contact = 2 * beta", "beta", 0.2),
        ("contact = 3\nbegin = contact", "begin", 10),
        ("contact = contact / 2 from 1\ncontact = contact / 5 from 3", "contact", [10, 5, 5, 2, 2]),
        ("tax[north] = 9\ntax = 2 * tax", "tax", [9, 4, 6]),
        ("contact = 2 * contact\ninflow = inflow + 1\nfelt = felt + 1", "felt", [1, 3, 5, 7, 9]),
        # In a sum, they are as the earlier ones left them.
        ("both", "contact", [12, 12, 7, 7, 7]),
        ("extra + masks", "contact", [12, 12, 6, 6, 6]),
        ("masks+masks", "contact", [10, 10, 2.5, 2.5, 2.5]),
        ("fixed + masks", "contact", [4, 4, 2, 2, 2]),
        ("masks + fixed", "contact", [4] * 5),
        (["begin = 1", "masks"], "contact", [10, 5, 5, 5, 5]),
        (["masks", "begin = 1"], "contact", [10, 10, 5, 5, 5]),
        (["beta = 3 * beta", "masks"], "beta", [3, 3, 1.5, 1.5, 1.5]),
        (["masks", "beta = 3 * beta"], "beta", [3, 3, 1.5, 1.5, 1.5]),
        (["begin = beta", "fixed"], "begin", 1),
        (["tax = 2 * tax", {"tax": {"west": 0}}], "tax", [2, 4, 0]),
        (["masks", {"contact": [(0, 0), (4, 8)]}], "contact", [0, 2, 4, 6, 8]),
        (["effect = 2 * effect", "effect = effect + 1 from 4"], "felt", [0, 4, 8, 12, 17]),
        (["effect = 2 * effect", "curved = effect(1)"], "curved", [4] * 5),
        (["rain = 2 * rain from 2", "felt = rain(time - 1)"], "felt", [1, 1, 2, 6, 8]),
    ],
)
def test_what_a_scenario_means(model, engine, scenario, name, expected):
    results = model.run(scenario=scenario, engine=engine)
    same(results[name], expected)
    assert list(results) == list(model.run(engine=engine))


@pytest.mark.parametrize(
    ("params", "scenario", "name", "expected"),
    [
        ({"contact": 6, "begin": 3}, "masks", "contact", [6, 6, 6, 3, 3]),
        ({"contact": [(0, 0), (4, 8)]}, "masks", "contact", [0, 2, 2, 3, 4]),
        ({"contact": 6}, "fixed", "contact", 4),
        ({"beta": 7}, "masks", "beta", 7),
        ({"beta": 7}, "contact = 0\nbegin = beta", "begin", 7),
        ({"p": 1}, "contact = 0\nbegin = beta", "begin", 10),
        ({"level": 1}, "level = 3 * level", "level", [3, 4, 5, 6, 7]),
        ({"tax[west]": 5}, "tax = 2 * tax", "tax", [2, 4, 10]),
        ({"rain": [(0, 4), (4, 0)]}, "rain = 2 * rain from 2", "rain", [4, 3, 4, 2, 0]),
        ({"effect": [(0, 1), (4, 1)]}, "effect = 2 * effect from 2", "felt", [1, 1, 2, 2, 2]),
        ({"curved": [(0, 1), (4, 1)]}, "curved = 2 * curved from 2", "curved", [1, 1, 2, 2, 2]),
    ],
)
def test_it_builds_on_what_the_call_gives(model, engine, params, scenario, name, expected):
    same(model.run(params, scenario=scenario, engine=engine)[name], expected)


@pytest.mark.parametrize("method", ["euler", "rk2", "midpoint", "rk4", "rk4_auto"])
@pytest.mark.parametrize(("dt", "rules"), [(0.1, ""), (0.3, ""), (0.05, "rules vensim")])
def test_a_schedule_is_exact_with_decimal_steps_and_in_stages(method, dt, rules):
    model = sdcore.parse(f"time = 0 to 3 step {dt} {rules}\nparam r = 0\nstock s\n init 0\n rate r")
    results = model.run(scenario="r = 1 from 0.9 until 2.1", method=method)
    np.testing.assert_allclose(results.s, np.clip(results.time, 0.9, 2.1) - 0.9, atol=1e-12)


def test_dates_and_calendar_months():
    model = sdcore.parse("time: month = 2024-01-01 to 2024-05-01\nparam x = 1")
    same(model.run(scenario="x = 2 * x from 2024-03-01 until 2024-05-01").x, [1, 1, 2, 2, 1])
    same(model.run(scenario="x = (2024-03-01, 3), (2024-05-01, 5) from 2").x, [1, 1, 3, 4, 5])


def test_initial_values_see_a_change_only_if_it_holds_at_the_start():
    model = sdcore.parse("time = 0 to 1\nparam r = 1\nstock s\n init 10 * r\n rate r")
    same(model.run(scenario="r = 2 from 0").s, [20, 22])
    same(model.run(scenario="r = 2 from 1").s, [10, 11])


def test_a_stock_still_limits_a_changed_flow():
    model = sdcore.parse(
        "time = 0 to 3\nflow out = 1\nstock s\n init 5\n outflow out\n nonnegative"
    )
    same(model.run(scenario="out = 3 * out from 1").s, [5, 4, 1, 0])
    for line in ("out = 3", "out = 1 + 2", "out = 3 from 0", "out = (0, 3), (3, 3)"):
        same(model.run(scenario=line).s, [5, 2, 0, 0])
    assert dict(model.edit("scenario fast\n out = 3").scenarios["fast"]) == {"out": 3}


def test_a_scheduled_delay_time_acts_as_a_series_would(engine):
    model = sdcore.parse(
        "time = 0 to 12 step 0.5\nparam lag = 2\naux a = delay(time, lag, order=3)\n"
        "aux b = smooth(time, lag)\naux c = step(lag, 1)"
    )
    series = model.run({"lag": [(0, 2), (4, 2), (4, 3)]}, engine=engine)
    assert model.run(scenario="lag = 1.5 * lag from 4", engine=engine).identical(series)


def test_arrays_of_tables_and_series_that_are_read_at_other_times():
    model = sdcore.parse("""
time = 0 to 3
dim R = a, b
param k[R] = [2, 3]
table t[R] = (0, 0), (1, 1)
data d = (0, 0), (3, 3)
component through(x) = t[b](x)
aux y[R] = lookup(t, 2, "extrapolate")
aux z = through(0.5)
aux late = d(time - 1)
""")
    results = model.run(scenario="t[b] = k * t\nd = 10 * d from 1")
    same(results.y, [[2, 6]] * 4)
    same(results.z, [1.5] * 4)
    same(results.late, [0, 0, 10, 20])


def test_a_member_of_one_instance():
    model = sdcore.parse("""
time = 0 to 1
dim R = a, b
component Inner(x)
    param gain = 2
    param twice = 2 * gain
    aux y = twice * x
component Other(x)
    aux y = x
component Outer(x)
    use inner = Inner(x)
use one[R] = Inner(R)
use two = Inner(1)
use mixed[R]
    [a] = Other(1)
    [b] = Inner(1)
use deep = Outer(1)
""")
    lines = "one.gain[b] = 10 * one.gain from 1\nmixed.y = 2 * mixed.y\ndeep.inner.gain = 4"
    results = model.run({"one.gain": 3}, scenario=lines)
    same(results["one.y"], [[6, 12], [6, 120]])
    same(results["two.y"], [4, 4])
    same(results["mixed.y"], [[2, 8]] * 2)
    same(results["deep.inner.y"], [8, 8])
    with pytest.raises(sdcore.Error, match="an instance within an instance"):
        model.run(scenario="deep.inner.gain = 4 from 1")


def test_time_settings_and_sizes():
    model = sdcore.parse(
        "time = 0 to end\nparam end = 2\nparam n = 2\ndim D = 1..n\nparam x[D] = 1\naux y = sum(x)"
    )
    assert model.run({"end": 3}, scenario="end = 2 * end").time[-1] == 6
    assert model.run(scenario="end = 2 * end", stop=3).time[-1] == 3
    assert model.start({"end": 3}, scenario="end = 2 * end").set({"x": 2}).advance().time == 6
    assert model.run(scenario="n = n + 1\nx = 2 * x").y[0] == 6
    assert model.run({"x": [1, 2, 3]}, scenario={"n": 3}).y[0] == 6


def test_draws_are_shared(engine):
    model = sdcore.parse("""
time = 0 to 5
param k = 1
param luck = k * initial(uniform())
param seen = 0
table t = (-9, -9), (9, 9)
aux noise = t(normal()) + smooth(normal(), 2) + uniform()
stock s
    init normal()
    rate normal()
""")
    base = model.run(seed=3, engine=engine)
    text = "noise = 2 * noise\ns = s + 1\nk = 0\nseen = luck\nt = t + 0"
    changed = model.run(scenario=text, seed=3, engine=engine)
    same(changed.noise, 2 * base.noise)
    np.testing.assert_allclose(changed.s, base.s + 1)
    assert (changed.seen, changed.luck) == (base.luck, 0)


def test_new_numbers_cost_no_compile(model, monkeypatch):
    lines = (
        "contact = {0} * contact from {0}\ntax = [{0}, 1, 2]\neffect = (0, {0}), (5, 1) until {0}"
    )
    model.run({"p": 1}, scenario=lines.format(1))
    monkeypatch.setattr(NativeKernel, "__init__", None)
    monkeypatch.setattr("sdcore.running.plans._flattened", None)
    same(model.run({"p": 2}, scenario=lines.format(3)).beta, [20, 20, 20, 60, 60])


def test_plain_values_need_no_other_model(model, monkeypatch):
    monkeypatch.setattr("sdcore.running.plans._flattened", None)
    assert model.run(scenario=["fixed", {"p": 1}]).beta == 4


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ("level = 0 from 2", "could make 'level' jump once, or hold it"),
        ("seed_stock = 1 from 2", "'seed_stock' is read only as the run starts"),
        ("contact = 1 from 3 until 3", "end before it begins"),
        ("contact = 1 from 1 to 3", "from 10 until 20"),
        ("contct = 2 * contact", "Did you mean 'contact'"),
        ("contact = 2 * contct", "unknown name 'contct'"),
        ("tax[east] = 2 * tax", "'east' is not an element"),
        ("tax = [1, 2]", "2 values, where the left side has 3"),
        ("p = 2 * tax", "which element of 'Region'"),
        ("felt = effect", "takes a value, not a table"),
        (["masks", {"contact": [(2, 1), (3, 2)]}], "series for 'contact' begins at 2"),
        ("contact = inflow + level\nlevel = 0 from 1", "jump"),
        ("mask", "Did you mean 'masks'"),
        ("masks + ", "unknown scenario ''"),
        (3, "a scenario is a name"),
        ("nowhere.cin", "nowhere.cin"),
        ("beta = 1 / (time - 2)", "'beta' became infinite at time 2"),
    ],
)
def test_refusals_name_the_users_own_things(model, scenario, message):
    with pytest.raises(sdcore.Error, match=message) as caught:
        model.run(scenario=scenario)
    assert "#" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "scenario", "message"),
    [
        ("time = 0 to 4 step h\nparam h = 1", "h = 0.5 from 2", "sets the time steps"),
        ("param n = 2\ndim D = 1..n\naux x[D] = n", "n = 3 from 2", "size of a dimension"),
        ("time: day = 2024-01-01 to 9\nparam x = 1", "x = 2 from 03/01/2024", "date or arithmetic"),
        ("dim Y = 2020, 2030\nparam x[Y] = 1", "x = x * (Y > 2025)", "position"),
        ("param big_rate = 1", "big rate = 2", "with underscores"),
        ("aux a = time\naux b = a", "a = b", "algebraic loop"),
        ("param a = 1\nscenario x = y\nscenario y = x", "x", "a part of itself"),
        ('table t = (0, 0), (1, 2)\naux y = lookup(t, 1, "invert")', "t = 2 * t", "'y' uses the"),
        ("flow o\nstock s\n init 1\n outflow o\n conveyor transit 2", "o = 2 * o", "by a conveyor"),
        ("param a = 1\naux b = a\ncheck a < 2", "a = 2 * a from 3", r"at time 3: a < 2 \(a = 2\)"),
        ("data d\nstock s\n init 0\n rate d", "d = 2 * d", "series 'd' has no values"),
    ],
)
def test_refusals_of_other_models(text, scenario, message):
    with pytest.raises(sdcore.Error, match=message) as caught:
        sdcore.parse(text).run(scenario=scenario)
    assert "#" not in str(caught.value)


def test_the_models_scenarios_serve_as_params_and_as_dictionaries(model):
    own = model.scenarios
    assert list(own) == ["base", "masks", "extra", "fixed", "both"]
    assert model.run(own["masks"] + own["extra"]).identical(model.run(scenario="both"))
    assert own["extra"] == {"contact": 12}
    same(model.run(own["extra"] | {"p": 1}).beta, 12)
    with pytest.raises(sdcore.Error, match="pass it as scenario="):
        dict(own["masks"])


def test_changes_files_go_line_by_line_and_file_by_file(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.cin").write_text(
        "TAX[north] = 9\ntax = 5\ntax[Coast] = 6,7\neffect(0,4,1,1)\np=1"
    )
    (tmp_path / "b.cin").write_text("p = 2\n")
    results = model.run(scenario="a.cin + b.cin + masks")
    same(results.tax, [5, 6, 7])
    same(results.beta * results.felt, [20, 20, 10, 10, 10])
    runs = model.ensemble(outputs="beta", scenarios=["base", tmp_path / "a.cin", "a.cin+b.cin"])
    assert runs.beta.to_series().to_dict() == {"base": 1, "a": 10, "a + b": 20}
    (tmp_path / "b.cin").write_text("p = 2\nlevel = 1")
    with pytest.raises(sdcore.Error, match=r"b.cin:2:1: 'level' is not a constant"):
        model.run(scenario="b.cin")


def test_a_function_and_its_slopes(model):
    f = model.function(["contact", "begin"], "level", scenario="masks")
    same(f([20.0, 1.0])[-1], [10])
    same(f([40.0, 3.0])[-1], [19])
    same(pickle.loads(pickle.dumps(f))([[20, 1], [40, 3]])[:, -1, 0], [10, 19])
    same(model.function("contact", "level", scenario="masks").jacobian([20])[-1, 0], [0.3])
    fixed = model.function("contact", "level", scenario="fixed")
    same([fixed([1.0])[-1], fixed([2.0])[-1]], [[6.6], [6.6]])


def test_stepping(model, engine):
    run = model.start({"contact": 20}, scenario="masks", engine=engine).advance(1)
    twin = pickle.loads(pickle.dumps(run))
    same(run.fork().advance().results().level, [5, 7, 9, 10, 11])
    same(
        run.set({"p": 0.2}).advance(3).set({"contact": 5}).advance().results().level,
        [5, 7, 11, 13, 14],
    )
    same(twin.set({"begin": 3}).advance().results().level, [5, 7, 9, 11, 12])
    waiting = pickle.loads(pickle.dumps(model.start(scenario="extra", engine=engine)))
    assert waiting.set({"p": 1})["beta"] == 12
    assert waiting.set({"contact": 1})["beta"] == 1


def test_equilibrium_and_loops():
    model = sdcore.parse("param r = 2\nflow out = s / 5\nstock s\n init 0\n rate r - out")
    assert model.equilibrium({"r": 3}, scenario="r = 2 * r")["s"] == pytest.approx(30)
    with pytest.raises(sdcore.Error, match="move 's' from rest"):
        model.equilibrium(scenario="s = 2 * s")
    assert len(model.loops("s", scenario="r = s / 10\nout = 2 * out")) == 2


def test_saving_keeps_scenarios(model, tmp_path):
    model.edit("aux more = 1").save(tmp_path / "saved.sd")
    same(sdcore.load(tmp_path / "saved.sd").run(scenario="both").contact, [12, 12, 7, 7, 7])


def test_infinity_is_taken_as_meant(model):
    assert model.run(scenario="begin = inf").begin == np.inf
    same(model.run(scenario="contact = 0 from 3 until inf").contact, [10, 10, 10, 0, 0])


def test_check_knows_the_scenarios():
    text = "param a = 1\nparam at = 2\naux y = a\nscenario s\n a = 2 * a from at\n"
    assert sdcore.parse(text).check() == []
    (finding,) = sdcore.parse(text + "scenario t\n a = b\nscenario u = s + t").check()
    assert (finding.kind, finding.span.text) == ("scenario", "b")


VENSIM = """
Stock[r] = INTEG(-Drain[r], 10) ~~|
Drain[r] = Rate[r] * Shape(Time) ~~|
Rate[a] = 1 ~~|
Rate[b] = 2 ~~|
Links[r, r2] = 1, 2; 3, 4; ~~|
Shape([(0,0)-(9,9)],(0,1),(9,1)) ~~|
r: a, b ~~|
r2 <-> r ~~|
INITIAL TIME = 0 ~~|
FINAL TIME = 1 ~~|
TIME STEP = 0.5 ~~|
SAVEPER = 1 ~~|
"""
STELLA = """<xmile xmlns="http://docs.oasis-open.org/xmile/ns/XMILE/v1.0" version="1.0">
<sim_specs><start>0</start><stop>3</stop><dt>1</dt></sim_specs><model><variables>
<stock name="Tank"><eqn>5</eqn><outflow>out</outflow><non_negative/></stock>
<flow name="out"><eqn>opening</eqn><non_negative/></flow>
<aux name="opening"><eqn>TIME</eqn><gf><xscale min="0" max="3"/><ypts>1,1</ypts></gf></aux>
</variables></model></xmile>"""


def test_vendors_models(tmp_path):
    (tmp_path / "m.mdl").write_text(VENSIM)
    lines = "rate[b] = 2 * rate from 1\nshape = shape / 2\n"
    lines += "final_time = final_time + 1\nlinks[a, r2] = -links"
    results = sdcore.load(tmp_path / "m.mdl").run(scenario=lines)
    same(results.Stock, [[10, 10], [9.5, 9], [9, 7]])
    same(results.Links, [[-1, -2], [3, 4]])
    (tmp_path / "m.stmx").write_text(STELLA)
    stella = sdcore.load(tmp_path / "m.stmx").edit(
        "scenario wide\n opening = (0, 3), (3, 3) from 1"
    )
    same(stella.run(scenario="wide").Tank, [5, 4, 1, 0])
    same(stella.run(scenario="out = -out").Tank, [5] * 4)


def test_one_dimension_twice():
    model = sdcore.parse(
        "dim A = p, q\ndim B = A\nparam m[A, A]\n [A, B] = [[1, 2], [3, 4]]\ntime = 0 to 0"
    )
    same(model.run(scenario="m = 2 * m").m, [[2, 4], [6, 8]])
    same(model.run(scenario="m[p, q] = 2 * m").m, [[1, 4], [3, 4]])


def test_elements_that_are_named_like_other_things():
    model = sdcore.parse("dim R = r, b\nparam b = 7\nparam i = 1\nparam v[R] = [1, 2]\nparam w = 0")
    same(model.run(scenario="v = if R == b then 0 else v\nb = 1").v, [1, 0])
    same(model.run(scenario="v[r] = 5 * v").v, [5, 2])
    same(model.run(scenario="w = v[i] + 10 * v[b]\ni = 2\nb = 1").w, 21)


def test_a_table_whose_points_are_worked_out():
    model = sdcore.parse("time = 0 to 2\nparam k = 2\ntable t = (0, 0), (2, k)\naux y = t(time)")
    same(model.run({"k": 4}, scenario="t = 2 * t from 2").y, [0, 2, 8])
    same(model.run(scenario="t = (0, 5), (2, 3) until 2").y, [5, 4, 2])
