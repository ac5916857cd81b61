"""Values that are missing, NaN or infinite."""

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

import sdcore

SOURCES = [
    "data gauge = (0, 4), (1, 4), (3, 4) raw",
    "aux gauge = if time == 2 then na else 4",
]


@pytest.mark.parametrize("source", SOURCES)
def test_na_spoils_only_what_depends_on_it(source, engine):
    model = sdcore.parse(f"""
        time = 0 to 4
        {source}
        stock total
            init 4
            rate gauge
        stock pond
            init 10
            rate 2 + 0 * total
        aux billionths = total / 1e30
        aux share = pond / total
        aux ratio = total / (2 * total)
        aux floored = max(0, total)
    """)
    with pytest.warns(RuntimeWarning, match="`na` from 'gauge' reached 'total'. "):
        results = model.run(engine=engine)
    assert_array_equal(results.total, [4, 8, 12, nan, nan])
    assert_array_equal(results.pond, [10, 12, 14, 16, 18])
    assert_array_equal(results.share, [2.5, 1.5, 14 / 12, nan, nan])
    assert_array_equal(np.isnan(results.billionths), [0, 0, 0, 1, 1])
    assert_array_equal(results.floored, [4, 8, 12, 0, 0])


@pytest.mark.parametrize("source", SOURCES)
def test_arithmetic_on_a_gap_is_a_gap(source, engine):
    model = sdcore.parse(f"time = 0 to 3\n{source}\naux y = 2 * gauge\naux z = gauge == na")
    results = model.run(engine=engine)
    assert_array_equal(results.y, [8, 8, nan, 8])
    assert_array_equal(results.z, [0, 0, 1, 0])


@pytest.mark.filterwarnings("error")
def test_a_gap_that_is_tested_for_spoils_nothing(engine):
    text = f"time = 0 to 3\n{SOURCES[0]}\naux y = integral(if gauge == na then 0 else gauge)"
    assert_array_equal(sdcore.parse(text).run(engine=engine).y, [0, 4, 8, 8])


def test_na_spoils_only_the_runs_that_it_reaches():
    text = "time = 0 to 2\nparam k = 1\naux y = integral(if time >= k then na else 1)"
    with pytest.warns(RuntimeWarning, match="`na` from 'y'"):
        results = sdcore.parse(text).ensemble({"k": [1, 2]})
    assert_array_equal(results.y, [[0, 1, nan], [0, 1, 2]])


def test_a_series_without_values_spoils_its_own_stocks():
    text = "time = 0 to 2\ndata survey\naux misfit = integral(survey)\naux pond = integral(2)"
    with pytest.warns(RuntimeWarning), pytest.warns(UserWarning, match="'survey' has no values"):
        results = sdcore.parse(text).run()
    assert_array_equal(results.misfit, [0, nan, nan])
    assert_array_equal(results.pond, [0, 2, 4])


POLE = "time = 0 to 3 {}\nparam k = 2\naux gap = time - k\naux y = 1 / gap\naux z = 2 * y"


def test_an_output_that_is_not_finite_fails_the_run(engine):
    model = sdcore.parse(POLE.format(""))
    with pytest.raises(sdcore.RunError, match=r"'y' became infinite at time 2 .* output 'z'"):
        model.run(outputs=["z"], engine=engine)
    with pytest.warns(RuntimeWarning, match="1 of 2 runs failed"):
        assert_array_equal(model.ensemble({"k": [0.5, 1]}, engine=engine).failed, [False, True])
    assert model.run(outputs=["gap"], engine=engine).gap[-1] == 1


def test_a_constant_that_is_not_finite_fails_the_run():
    with pytest.raises(sdcore.RunError, match="'y' became NaN"):
        sdcore.parse("param k = -1\naux y = sqrt(k)").run()


def test_a_vendors_model_fails_only_for_outputs_that_were_asked_for():
    model = sdcore.parse(POLE.format("rules vensim"))
    with pytest.warns(RuntimeWarning, match="'y' became infinite at time 2"):
        assert_array_equal(model.run().y, [-0.5, -1, np.inf, 1])
    with pytest.raises(sdcore.RunError):
        model.run(outputs=["y"])


def test_values_that_are_meant_to_be_missing_or_endless_pass():
    text = "time = 0 to 1\nparam cap = 9\naux room = cap - time\naux y = if time then nan else 1"
    assert sdcore.parse(text).run({"cap": np.inf}).room[0] == np.inf
    assert sdcore.parse(text.replace("9", "inf")).run().room[0] == np.inf
    assert_array_equal(sdcore.parse(text).run().y, [1, nan])


@pytest.mark.parametrize("cap", [{}, {"cap": np.inf}, {"cap": 7}])
def test_an_endless_value_excuses_only_what_it_makes_endless(cap, engine):
    text = "param cap = inf\nparam k = 1\naux room = cap - time\naux y = min(room, 5) / k"
    model = sdcore.parse(text)
    assert model.run(cap, engine=engine).y[0] == 5
    with pytest.raises(sdcore.RunError, match="'y' became infinite at time 0"):
        model.run({**cap, "k": 0}, engine=engine)


def test_a_written_nan_excuses_only_its_own_branch_and_element(engine):
    model = sdcore.parse(
        "time = 0 to 2\ndim D = a, b\nparam k[D] = [4, 9]\nparam late[D] = [0, 5]\n"
        "aux y[D] = if time >= late[D] then nan else sqrt(k[D])\naux z = sum(y[D!])"
    )
    assert_array_equal(model.run(engine=engine).y[-1], [nan, 3])
    with pytest.raises(sdcore.RunError, match=r"'y\[b\]' became NaN at time 0"):
        model.run({"k": [-1, -1]}, engine=engine)


def test_every_way_of_running_a_vendors_model_warns_of_its_arithmetic():
    model = sdcore.parse("time = 0 to 2 rules vensim\nparam k = 1\naux y = 1 / k")
    with pytest.warns(RuntimeWarning, match="'y' became infinite"):
        model.run({"k": 0})
    with pytest.warns(RuntimeWarning, match="1 of 2 runs .* In run 1, 'y' became infinite"):
        model.ensemble({"k": [1, 0]})
    with pytest.warns(RuntimeWarning, match="'y' became NaN or infinite"):
        model.start({"k": 0}).advance()


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    "rate", ["abs((9 - gauge) / gauge)", "if gauge == na and time > 2 then 0 else gauge / 1e9"]
)
def test_a_stock_is_spoilt_even_by_a_value_of_ordinary_size(source, rate):
    with pytest.warns(RuntimeWarning, match="`na` from 'gauge' reached 'y'"):
        results = sdcore.parse(f"time = 0 to 4\n{source}\naux y = integral({rate})").run()
    assert_array_equal(np.isnan(results.y), [0, 0, 0, 1, 1])


def test_a_test_of_one_element_guards_no_other():
    model = sdcore.parse("""
        time = 0 to 2
        dim Site = a, b
        data seen[Site] raw
            [a] = (0, 1), (1, 1), (2, 1)
            [b] = (0, 2), (2, 2)
        aux y = if seen[a] == na then 0 else 2 * seen[a] + 2 * seen[b]
    """)
    assert_array_equal(model.run().y, [6, nan, 6])


def test_an_na_that_could_reach_much_of_a_model_is_followed_once_it_does():
    chain = "".join(f"aux x{n + 1} = x{n}\n" for n in range(120))
    text = f"time = 0 to 2\naux x0 = if time then na else 1\n{chain}aux y = 1 / integral(x120, 1)"
    with pytest.warns(RuntimeWarning, match="`na` from 'x0'"):
        assert_array_equal(sdcore.parse(text).run(outputs=["y"]).y, [1, 0.5, nan])


def test_a_sweep_says_which_runs_of_a_vendors_model_have_faulty_arithmetic(tmp_path, engine):
    clock = "INITIAL TIME = 0 ~~|\nFINAL TIME = 3 ~~|\nTIME STEP = 1 ~~|\nSAVEPER = 1 ~~|\n"
    (path := tmp_path / "m.mdl").write_text(f"a = 1 ~~|\ny = 1 / (Time - a) ~~|\n{clock}")
    model = sdcore.load(path)
    assert np.isfinite(model.ensemble({"a": [0.5, 1.5]}, engine=engine).y).all()
    with pytest.warns(RuntimeWarning, match="1 of 3 runs have results that are NaN.*In run 1"):
        model.ensemble({"a": [0.5, 2, 7]}, engine=engine)
