"""What must hold for any model, tried on generated ones."""

import contextlib
import runpy
import textwrap
import warnings
from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import sdcore
from sdcore.engines.native import routines
from sdcore.running import plans

HEADER = """
time = 0 to 3 step 0.25
dim A = a1, a2, a3
dim Sub = A(a3, a1)
dim B = b1, b2
param k = 1.5
param w[A] = [0.5, -1, 2]
table t = (-1, 2), (0, 0), (0.5, 1), (3, -1)
"""
SHAPES = [(), ("A",), ("B",), ("A", "B"), ("B", "A")]
# All of these round alike on both engines. Stocks' rates are clipped, so they stay finite.
EXACT = [
    "({} + {})",
    "({} - {})",
    "({} * {})",
    "({} / (1 + abs({})))",
    "max({}, {})",
    "(if {} > {} then {} else {})",
    "({} < {} or not {})",
    "t({})",
    'lookup(t, {}, "hold")',
    "sqrt(abs({}))",
    "(floor({}) % 3)",
    "smooth({}, 2)",
    "delay({}, 2 + abs(k), order=3)",
    "pipeline({}, abs(k) / 2)",
    "delay_fixed({}, 0.5, 1)",
    "previous({})",
    "sample({} > 0, {})",
    "initial({})",
    "held({})",
    "step({}, 1)",
    "normal({}, 1)",
    "sum({} * w, over=A)",
    "max({} + w[Sub!])",
    "w[clip({}, 1, 3)]",
]
ROUNDED = ["exp(-abs({}))", "ln(1 + abs({}))", "((1 + abs({})) ^ -abs(k))", "sin({})"]


@st.composite
def expressions(draw, forms, known, dims, depth=3):
    if depth and draw(st.integers(0, 4)):
        form = draw(st.sampled_from(forms))
        inner = expressions(forms, known, dims, depth - 1)
        return form.format(*(draw(inner) for _ in range(form.count("{}"))))
    name, own = draw(st.sampled_from([*known.items(), ("time", ()), ("2", ()), ("-0.3", ())]))
    elements = {"A": ["a1", "a3"], "B": ["b1", "b2"]}
    subscripts = [draw(st.sampled_from([dim] * 3 * (dim in dims) + elements[dim])) for dim in own]
    return f"{name}[{', '.join(subscripts)}]" if own else name


@st.composite
def models(draw, forms=EXACT + ROUNDED):
    """Declarations that make a model in any order."""
    stocks = {f"s{n}": draw(st.sampled_from(SHAPES)) for n in range(draw(st.integers(1, 3)))}
    known, lines = {"k": (), "w": ("A",), **stocks}, []

    def left(name, dims):
        return f"{name}[{', '.join(dims)}]" if dims else name

    for number in range(draw(st.integers(1, 4))):
        dims = draw(st.sampled_from(SHAPES))
        line = f"aux {left(f'x{number}', dims)} = {draw(expressions(forms, known, dims))}"
        if "A" in dims and draw(st.booleans()):
            where = ", ".join(dims).replace("A", draw(st.sampled_from(["Sub", "a2"])))
            line += f"\n    [{where}] = {draw(expressions(forms, known, dims))}"
        lines.append(line)
        known[f"x{number}"] = dims
    for name, dims in stocks.items():
        kind, role = draw(st.sampled_from([("stock", "rate"), ("state", "next")]))
        change = draw(expressions(forms, known, dims, 2))
        lines.append(f"{kind} {left(name, dims)}\n    init k\n    {role} clip({change}, -3, 3)")
    return lines


def parse(lines):
    return sdcore.parse(HEADER + "\n".join(lines))


@contextlib.contextmanager
def tuning(kind):
    """Quick code or tuned, with nearly all equations in routines or few."""
    thresholds = {"TUNING_PAYS": 0 if "tuned" in kind else np.inf, "QUICKLY_TUNED": 1}
    sharing = {"LARGE": 0 if "shared" in kind else np.inf, "LONG_LOOP": 0, "SHORT_LOOP": 0}
    with (
        mock.patch.multiple(plans, **thresholds),
        mock.patch.multiple(routines, **sharing, TUNING_PAYS=0 if "busy" in kind else np.inf),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("error")
        yield


def assert_same(results, expected):
    for name, array in results.items():
        assert_array_equal(array, expected[name], err_msg=name)


METHODS = st.sampled_from(["euler", "rk2", "rk4"])
KINDS = st.sampled_from(["quick", "tuned", "shared", "shared and tuned", "shared and busy"])


@given(models(EXACT), METHODS, KINDS)
def test_the_engines_agree_to_the_bit(lines, method, kind):
    model = parse(lines)
    with tuning(kind):
        assert_same(model.run(method=method), model.run(method=method, engine="numpy"))


@given(models(ROUNDED + EXACT[:5]), METHODS)
def test_the_engines_agree_on_rounded_functions(lines, method):
    model = parse(lines)
    reference = model.run(method=method, engine="numpy")
    for name, array in model.run(method=method).items():
        assert_allclose(array, reference[name], rtol=1e-9, atol=1e-9)


@given(models(), METHODS, st.sampled_from(["native", "numpy"]), KINDS, st.sampled_from([5, 70]))
def test_an_ensemble_equals_its_runs(lines, method, engine, kind, runs):
    model, values = parse(lines), np.linspace(-2, 3, runs)
    with tuning(kind):
        together = model.ensemble({"k": values, "w[a2]": -values}, method=method, engine=engine)
    for run in (0, 3, runs - 1):
        params = {"k": values[run], "w[a2]": -values[run]}
        assert_same(together.sel(run=run), model.run(params, run=run, method=method, engine=engine))


@given(models(), METHODS, st.data())
def test_fewer_outputs_and_idle_overrides_change_no_value(lines, method, data):
    model = parse(lines)
    everything = model.run(method=method)
    outputs = data.draw(st.lists(st.sampled_from(list(everything)), min_size=1, unique=True))
    assert_same(model.run(outputs=outputs, method=method), everything)
    assert_same(model.run({"k": 1.5, "w": [0.5, -1, 2]}, method=method), everything)


@given(models(), METHODS, st.data())
def test_the_order_of_equations_changes_nothing(lines, method, data):
    shuffled = data.draw(st.permutations(lines))
    assert_same(parse(shuffled).run(method=method), parse(lines).run(method=method))


@given(models())
def test_printing_and_parsing_round_trips(tmp_path_factory, lines):
    model, path = parse(lines), tmp_path_factory.mktemp("printed") / "model.sd"
    model.save(path)
    assert sdcore.load(path).module == model.module


@given(st.data(), st.sampled_from(["", " as lib"]), st.sampled_from(["", "\n    nonnegative"]))
def test_moving_a_component_to_an_import_changes_nothing(tmp_path_factory, data, alias, trait):
    """The component lies on a loop through a stock's flows, and may draw random numbers."""
    forms = [form for form in EXACT if not any(name in form for name in ("t(", "(t,", "k", "w"))]
    change = data.draw(expressions(forms, {"x": (), "level": ()}, (), 2))
    component = f"component lag(x) = level\n  stock level\n    init 5\n    rate {change}\n"
    tank = f"""
        time = 0 to 4
        stock s
            init 0
            inflow fill
            outflow drain{trait.replace("    ", " " * 12)}
        flow fill = clip({{}}lag(drain), 0, 9) + random()
        flow drain = 7
    """
    tank, folder = textwrap.dedent(tank), tmp_path_factory.mktemp("imports")
    (folder / "lib.sd").write_text(component)
    (folder / "m.sd").write_text(f'import "lib.sd"{alias}' + tank.format("lib." if alias else ""))
    assert_same(sdcore.load(folder / "m.sd").run(), sdcore.parse(component + tank.format("")).run())


@given(models(EXACT), METHODS, st.sampled_from([0.2, 0.25, 0.35, 0.4, 0.5]))
def test_a_saved_python_module_gives_the_same_run(tmp_path_factory, lines, method, dt):
    model = sdcore.parse(HEADER.replace("0.25", f"{dt} method {method}") + "\n".join(lines))
    model.save(path := tmp_path_factory.mktemp("python") / "saved.py")
    saved, results = runpy.run_path(str(path))["run"](seed=3), model.run(seed=3)
    assert_array_equal(saved["time"], results.time)
    assert_same(results, saved)
