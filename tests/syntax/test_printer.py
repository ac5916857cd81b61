"""What is printed reads back as the same tree."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sdcore
from sdcore.errors import Source
from sdcore.syntax import tree
from sdcore.syntax.expressions import PRECEDENCE
from sdcore.syntax.parser import parse_expression, parse_module
from sdcore.syntax.printer import print_expression, print_module, wrap

texts = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\r"), max_size=150)
names = st.sampled_from(
    ["a", "b c", "if", "to", "in", "1st", "x.y", "é", 'q"`\\', "#"]
) | texts.filter(bool)
floats = st.floats(allow_nan=False, allow_infinity=False).filter(lambda x: x != tree.NA)
numbers = floats.map(tree.Number)
points = st.lists(st.tuples(floats, floats), min_size=1, max_size=4).map(
    lambda pairs: tree.Points(*zip(*pairs, strict=True))
)


def some(items, least=0):
    return st.lists(items, min_size=least, max_size=3).map(tuple)


def compound(inner):
    binary = st.sampled_from([name for name in PRECEDENCE if name not in ("neg", "not")])
    negated = inner.filter(lambda expr: not isinstance(expr, tree.Number))  # that would be folded
    return st.one_of(
        st.builds(tree.Apply, binary, st.tuples(inner, inner)),
        st.builds(tree.Apply, st.sampled_from(["neg", "not"]), st.tuples(negated)),
        st.builds(tree.Apply, st.just("if"), st.tuples(inner, inner, inner)),
        st.builds(tree.Name, names, some(inner), st.booleans()),
        st.builds(tree.Call, names.map(tree.Name), some(inner), some(st.tuples(names, inner))),
    )


leaves = numbers | names.map(tree.Name) | names.map(tree.Each) | texts.map(tree.Text) | points
expressions = st.recursive(leaves, compound, max_leaves=12)
arrays = some(floats, 1).map(tree.List)


def equations(roles, values=expressions):
    whole = st.builds(tree.Equation, st.sampled_from(roles), values)
    part = st.builds(
        tree.Equation, st.sampled_from(roles), values, some(names, 1), some(some(names, 1))
    )
    return some(whole | part)


def variables(kind, equations, **more):
    bounds = st.builds(tree.Bounds, *[st.none() | floats] * 3)
    return st.builds(
        tree.Variable,
        st.just(kind),
        names,
        some(names),
        equations,
        texts,
        texts,
        texts,
        bounds,
        **more,
    )


flows = some(names.map(tree.Name))
declarations = st.one_of(
    variables("param", equations(["value"], numbers | arrays)),
    variables("aux", equations(["value", "init"])),
    variables("stock", equations(["init", "rate"])),
    variables("stock", equations(["init"]), inflows=flows, outflows=flows),
    variables("state", equations(["init", "next"])),
    variables("table", equations(["value"], points), mode=st.sampled_from(["hold", "raw"])),
    st.builds(tree.Dimension, names, some(names, 1), st.just("") | names, doc=texts),
    st.builds(tree.Use, names, some(names), equations(["value"]), texts),
    st.builds(tree.Check, expressions, texts),
)


@given(expressions)
def test_expressions_round_trip(expr):
    assert parse_expression(print_expression(expr)) == expr


@given(
    some(declarations), st.builds(tree.Clock, numbers, numbers, numbers, st.none() | numbers, texts)
)
def test_modules_round_trip(body, clock):
    module = tree.Module(body, clock)
    assert parse_module(Source("printed", print_module(module))) == module


def test_a_tidy_file_is_printed_as_it_is():
    text = """\
time: day = 0 to 9 step 0.5 save 1 method rk4
unit person, people

dim Age = young, old -> Band(low, high)
dim Slot = 1..count

component Tank(supply[Age], leak = 0.1) = level  "Fills and leaks"
    stock level[Age]
        init 0
        rate supply - leak * level

group "Belt"

stock belt: person
    init 10
    inflow loading
    outflow unloading
    conveyor transit 3, discrete

param grid[Age, Age] = [[1, 2], [3, na]] in 0..? by 1  "Two by two"

scenario fast  "Twice the speed"
    speed = 2

scenario late
    speed = 0.5 * speed from 2024-03-01 until lag + 3
    grid[1, Age] = (0, 1), (5, 2) until 4

scenario both = fast + late  "In this order"
    speed = speed + 1 from 2
"""
    assert print_module(parse_module(Source("tidy", text))) == text


def test_a_constant_is_not_captured_by_an_element_of_its_name():
    body = (
        tree.Dimension("Region", ("EU", "NA")),
        tree.Variable("aux", "x", (), (tree.Equation("value", tree.Number(tree.NA)),)),
    )
    assert np.isnan(sdcore.parse(print_module(tree.Module(body))).run()["x"]).all()


def test_imports_and_data_are_taken_in(tmp_path):
    source, elsewhere = tmp_path / "source", tmp_path / "whole.sd"
    source.mkdir()
    (source / "sales.csv").write_text("time,sales\n0,10\n2,30\n")
    (source / "staff.sd").write_text(
        "param size = 4\ncomponent twice(size) = 2 * size\naux cost = twice(size + 1) + round(0.6)"
    )
    (source / "firm.sd").write_text(
        'time = 0 to 2\nimport "staff.sd" as hr\n'
        'data sales from "sales.csv"\nparam size = 100\ncomponent round(x) = 1000\n'
        "aux profit = sales - hr.cost + hr.twice(size)"
    )
    sdcore.load(source / "firm.sd").save(elsewhere, standalone=True)
    source.rename(tmp_path / "gone")
    results = sdcore.load(elsewhere).run(engine="numpy")
    assert (results["hr.cost"] == 11).all()
    assert results["profit"].values == pytest.approx([199, 209, 219])


@pytest.mark.parametrize("units", ["time", "kg/(m*s)", "`a, b`", "`((m))`"])
def test_a_component_keeps_its_units(units):
    line = f"component pace(amount: {units}, period: {units} = 1): amount/time = amount / period"
    assert line in print_module(parse_module(Source("pace.sd", line)))


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("", []),
        ("one two six", ["one two", "six"]),
        ("a well-known name", ["a", "well-known", "name"]),
        ("a  b  three", ["a  b", "three"]),
    ],
)
def test_prose_is_broken_only_between_words(text, lines):
    assert wrap(text, 7) == lines
