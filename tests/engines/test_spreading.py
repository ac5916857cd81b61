"""Tuned code puts elements in lanes and work where it is needed, and changes no bit."""

import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sdcore
from sdcore import ir
from sdcore.compiler.passes import sinking
from sdcore.engines.native import statements
from sdcore.engines.native.assemble import assemble
from sdcore.running.job import prepare
from sdcore.running.runner import Runner

TERMS = [
    "x[A, B]",
    "y[B, A] * A",
    "along[A] - across[B]",
    "known[B, A] * x[A, B]",
    "curve(x[A, B] / 3 + time / 4)",
    "curves[B](x[A, B] + time)",
    "exp(-x[A, B] ^ 2) + sin(along[A])",
    "(if x[A, B] > along[A] then ln(1 + x[A, B] ^ 2) else curve(across[B]))",
    "(if x[A, B] > along[A] then sin(x[A, B]) else rem(5, x[A, B]) + tanh(time))",
    "sum(x[A, B] * known[B, A], over=B) / 100",
    "sum(exp(-abs(x[A, B])), over=[A, B]) / 100",
    "max(x[A, B], over=A)",
    "normal(0, 0.1)",
    "pipeline(x[A, B], 2, 0)",
    "pipeline(x[A, B], 1 + rem(A + time, 3), 0)",
    "smooth(x[A, B], 4, order=3)",
    "across[1 + rem(floor(abs(x[A, B]) * 7), columns)]",
]


def grid(rows, columns, terms):
    return sdcore.parse(f"""
        time = 0 to 6
        dim A = 1..{rows}
        dim B = 1..{columns}
        aux columns = {columns}
        param gain = 0.1
        table curve = (0, 0), (0.5, 0.2), (1, 1), (1.5, 0.7), (4, 2)
        table curves[B] = (0, 1), (2, 0), (5, 3)
        aux known[B, A] = 1 / (A + 3 * B)
        aux along[A] = (A + time) / {rows}
        aux across[B] = B * time / {columns} / 5
        aux y[B, A] = x[A, B] / {rows}
        stock x[A, B]
            init A / {rows} + B / 70
            rate gain * ({" + ".join(terms)})
    """)


def numbers(model, tuned):
    job = prepare(model.structure, None, None, {})
    return Runner(job, work=math.inf if tuned else 0).run().series.copy()


@settings(deadline=None)
@given(
    st.integers(2, 37), st.integers(2, 19), st.lists(st.sampled_from(TERMS), min_size=1, max_size=3)
)
def test_elements_in_lanes_give_the_same_bits(rows, columns, terms):
    model = grid(rows, columns, terms)
    plain = numbers(model, tuned=False)
    assert np.isfinite(plain).all()
    assert plain.tobytes() == numbers(model, tuned=True).tobytes()


@pytest.mark.parametrize("term", TERMS)
def test_every_kind_of_term_agrees_with_the_reference_engine(term):
    model = grid(13, 11, [term])
    job = prepare(model.structure, None, None, {"engine": "numpy"})
    np.testing.assert_allclose(numbers(model, tuned=True), Runner(job).run().series, 1e-12)


def test_known_values_are_lined_up_along_joined_loops():
    model = sdcore.parse("""
        time = 0 to 1
        dim A = 1..5
        dim B = 1..3
        dim C = 1..7
        aux weight[A, B, C] = 100 * A + 10 * B + C
        aux level[A, B] = time + A - B
        aux total[A, B] = sum(weight * level, over=C)
    """)
    total = model.function([], ["total"])
    a, b = np.ogrid[1:6, 1:4]
    for _ in range(2):  # the second call is tuned
        assert np.array_equal(total([])[1], ((700 * a + 70 * b + 28) * (1 + a - b)).ravel())


def test_a_single_run_uses_vectors():
    program = prepare(grid(30, 10, TERMS[:1]).structure, None, None, {}).plan().program
    assert "x double>" in assemble(program, 1, tuned=True, vector=4).text
    assert "x double>" not in assemble(program, 1, tuned=True).text


def test_work_waits_until_it_is_needed():
    model = sdcore.parse("""
        time = 0 to 4
        aux costly = exp(x)
        aux twice = exp(2 * x)
        aux inflow = if time > 2 then costly + twice - twice else 1
        aux shown = 2 * x
        stock x
            init 0
            rate inflow
    """)
    program = prepare(model.structure, None, ["shown"], {}).plan().program
    every_step = {e.variable.name for e in program.evaluate if isinstance(e, ir.Equation)}
    assert "inflow" in every_step and every_step.isdisjoint({"costly", "twice", "shown"})
    shown = model.run(outputs="shown").shown.values
    assert shown == pytest.approx([0, 2, 4, 6, 6 + 2 * math.e**3])


def test_guards_do_not_nest_without_end(engine):
    links = (f"aux a{n + 1} = if time > gate then a{n} + 1 else 0" for n in range(200))
    model = sdcore.parse("\n".join(["time = 0 to 2", "param gate = 1", "aux a0 = time", *links]))
    model = model.edit("stock x\n    init 0\n    rate a200")
    program = prepare(model.structure, None, ["x"], {}).plan().program

    def depth(statements):
        return max((1 + depth(s.body) for s in statements if isinstance(s, ir.When)), default=0)

    assert 0 < depth(program.evaluate + program.advance) <= sinking.DEEPEST
    found = model.ensemble({"gate": [-1, 0.5, 5]}, "x", engine=engine).x[:, -1]
    assert found.values.tolist() == [200 + 201, 201, 0]


def test_the_c_library_is_called_only_for_lanes_that_take_the_branch():
    model = grid(30, 10, ["(if x[A, B] > 1 then tan(x[A, B]) else 0)"])
    program = prepare(model.structure, None, None, {}).plan().program
    text = assemble(program, 1, tuned=True, vector=4).text
    blocks = re.split(r"\nb\d+:", text)
    assert "x double>" in text and max(block.count("call double @tan(") for block in blocks) == 1


def test_work_does_not_wait_until_what_it_reads_has_changed(engine):
    model = sdcore.parse("""
        time = 0 to 3
        param gate = 1
        stock a
            init 1
            rate 1
        aux square = exp(2 * ln(a))
        stock b
            init 0
            rate if gate > 0 then square else if gate < 0 then -1 else 0
    """)
    found = model.ensemble({"gate": [1, 0, -1] * 3}, "b", engine=engine).b[:3, -1]
    assert found.values == pytest.approx([1 + 4 + 9, 0, -3])


@pytest.mark.parametrize("method", ["rk4", "rk4_auto"])
@pytest.mark.parametrize("tuned", [False, True])
def test_long_loops_are_split_with_the_same_bits(monkeypatch, method, tuned):
    def stepped():
        model = grid(5, 4, TERMS[:11]).edit("aux ahead[A] = ahead[A - 1] + curve(along)\n [1] = 0")
        job = prepare(model.structure, None, None, {"method": method, "dt": 0.25})
        functions = assemble(job.plan().program, 1, tuned).text.count("define ")
        return functions, Runner(job, work=math.inf if tuned else 0).run().series.tobytes()

    few, whole = stepped()
    monkeypatch.setattr(statements, "PART_LINES", 0)
    many, split = stepped()
    assert many > few + 5 and split == whole


def test_neighbouring_divisions_share_an_instruction_and_keep_their_order():
    model = sdcore.parse("""
        time = 0 to 3
        dim A = 1..3
        aux a = time / 3
        aux b[A] = (time + A) / 7
        aux c = a / b[2]
        aux d = c / 5
        aux e = smooth(time, 2, 0) + smooth(time, 4, 0) + smooth(time, 5, 0)
    """)
    program = prepare(model.structure, None, None, {}).plan().program
    assert assemble(program, 1, tuned=True, vector=4).text.count("fdiv <4 x double>") >= 2
    a, b = 3 / 3, [4 / 7, 5 / 7, 6 / 7]
    e = sum(1 / lag + (2 - 1 / lag) / lag for lag in (2, 4, 5))
    assert numbers(model, tuned=True)[-1, :, 0].tolist() == [a, *b, a / b[1], a / b[1] / 5, e]
