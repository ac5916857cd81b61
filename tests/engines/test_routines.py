"""Equations of one form share their code, and keep their own numbers."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

import sdcore
from sdcore import ir
from sdcore.engines.native import routines
from sdcore.engines.native.assemble import assemble
from sdcore.ir import build
from sdcore.ir.primitives import PRIMITIVES
from sdcore.running import plans
from sdcore.running.job import prepare
from sdcore.running.runner import Runner

# Each sector has its own numbers, tables and variables, and the forms of the others.
SECTOR = """
table curve{n} = (0, {n}), (1, 0.5), (3, 0.{n})
table curves{n}[B] = (0, 1), ({n}, 0), (9, 3)
    [2] = (0, {n}), (5, 1)
aux known{n}[B, A] = 1 / (A + {n} * B)
aux total{n}[A] = sum(x{n}[A, B] * known{n}[B, A], over=B) + curve{n}(time / {n})
aux chain{n}[A] = chain{n}[A - 1] * 0.{n} + curve{n}(total{n}[A] / 9)
    [1] = gain * {n}
aux one{n} = max(x{n}[2, 3] - {n}.5, 0) + min(0, {sign} * 0 * time)
aux copy{n}[A, B] = x{source}[A, B] * 0.{n}
stock x{n}[A, B]
    init A / {n} + B
    rate if copy{n} > {n} then -gain * exp(-chain{n}) else curves{n}[B](copy{n}) / (one{n} + 3)
"""


def sectors(count):
    parts = (SECTOR.format(n=n, source=n // 2 + 1, sign=(-1) ** n) for n in range(1, count + 1))
    head = "time = 0 to 4 step 0.5\ndim A = 1..11\ndim B = 1..9\nparam gain = 0.3\n"
    return sdcore.parse(head + "".join(parts))


@pytest.fixture(params=["quick", "busy", "tuned"])
def sharing(request, monkeypatch):
    for name in ("LARGE", "SHORT_LOOP", "LONG_LOOP"):
        monkeypatch.setattr(routines, name, 0)
    monkeypatch.setattr(routines, "TUNING_PAYS", 0 if request.param == "busy" else math.inf)
    monkeypatch.setattr(plans, "TUNING_PAYS", 0 if request.param == "tuned" else math.inf)
    monkeypatch.setattr(plans, "QUICKLY_TUNED", 1)


@pytest.mark.parametrize("method", ["euler", "rk4"])
@pytest.mark.parametrize("runs", [1, 19])
def test_shared_code_agrees_with_the_reference_engine(sharing, method, runs):
    model, gains = sectors(4), {"gain": np.linspace(0.1, 0.5, runs)}
    found, expected = (model.ensemble(gains, method=method, engine=e) for e in ("native", "numpy"))
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, 1e-12, err_msg=name)


def test_a_choice_between_equal_numbers_does_not_decide_for_others(sharing):
    arms = {"a": (1, 1), "b": (2, 5), "c": (1, 1)}
    lines = (f"aux {n}[A] = if A * time > 9 then {x} else {y}\n" for n, (x, y) in arms.items())
    results = sdcore.parse("time = 0 to 1\ndim A = 1..30\n" + "".join(lines)).run()
    for name, (chosen, otherwise) in arms.items():
        assert results[name][1].values.tolist() == [otherwise] * 9 + [chosen] * 21


def test_the_loops_of_nested_reductions_are_told_apart(sharing):
    results = sdcore.parse("""
time = 0 to 1
dim A = 1..3
dim B = 1..3
dim C = 1..3
aux x[A, B, C] = (100 * A + 10 * B + C) * time
aux last_c = sum(max(x[A, B, C], over=C), over=[A, B])
aux last_b = sum(max(x[A, B, C], over=B), over=[A, C])
""").run()
    assert (results["last_c"][1], results["last_b"][1]) == (9 * 223, 9 * 232)


@pytest.mark.parametrize("params", [{}, {"floor": 0}])
def test_the_greater_of_two_zeros_is_the_second_however_it_is_given(sharing, params):
    results = sdcore.parse("""
time = 0 to 1
dim A = 1..3
param floor = 0
param floors[A] = [0, 1, 0]
aux written = max(-time, 0)
aux named = max(-time, floor)
aux listed[A] = max(-time, floors)
aux least = -min(time, -floor)
""").run(params)
    for name in ("written", "named", "listed", "least"):
        assert not np.signbit(results[name][0]).any(), name


def test_sharing_changes_no_bit(sharing, monkeypatch):
    def bits():
        return Runner(prepare(sectors(4).structure, None, None, {})).run().series.tobytes()

    shared = bits()
    monkeypatch.setattr(routines, "forms", lambda program, layout: [])
    assert bits() == shared


def test_more_equations_of_the_same_forms_need_no_more_routines(monkeypatch):
    monkeypatch.setattr(routines, "LARGE", 0)

    def text(count):
        program = prepare(sectors(count).structure, None, None, {}).plan().program
        return assemble(program, 1, tuned=False, steps=8).text

    few, many = text(8), text(32)
    assert many.count("\n") < 2 * few.count("\n")
    assert many.count("define internal ptr @routine") < 1.2 * few.count("internal ptr @routine")


def test_only_the_busiest_routines_of_a_long_run_are_tuned():
    program = prepare(sectors(4).structure, None, None, {}).plan().program
    brief, long = (assemble(program, 1, False, vector=4, steps=steps) for steps in (4, 4**8))
    assert not brief.busiest and "x double>" in long.busiest and "x double>" not in long.text
    assert 0 < long.layout.tuned_cost < program.step_cost


def test_quick_code_is_made_again_for_a_far_longer_run(monkeypatch):
    monkeypatch.setattr(plans, "TUNING_PAYS", math.inf)
    plan = prepare(sectors(2).structure, None, None, {}).plan()
    brief = plan.kernel("native", 1, 10)
    assert plan.kernel("native", 1, 100) is brief is not plan.kernel("native", 1, 100_000)


@pytest.mark.parametrize("first", [1, -1, 2, 0.5, math.inf, math.nan])
def test_no_routine_depends_on_the_numbers_of_its_first_equation(first):
    """Every primitive, with numbers that could tempt the compiler into a shortcut."""
    x = ir.Ref(ir.Variable("x"))
    empty = prepare(sdcore.parse("aux y = time").structure, None, None, {}).plan().program

    def text(number):
        shapes = (
            ir.Op(name, tuple(ir.Const(float(number)) if given else x for given in places))
            for name, primitive in PRIMITIVES.items()
            for places in itertools.product([False, True], repeat=primitive.arity)
        )
        equations = [
            ir.Equation(ir.Variable("y"), "value", (), ir.ORIGIN, value)
            for value in shapes
            for _ in range(2)
        ]
        start = build.set_cell(x, ir.Step())
        program = replace(empty, initial=(*empty.initial, start, *equations))
        return assemble(program, 1, tuned=False, steps=1).text

    assert text(first) == text(3.7) != text(0)
