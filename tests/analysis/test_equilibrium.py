import numpy as np
import pytest

import sdcore


def stocks(**equations):
    lines = (
        f"stock {name}\n    init {x}\n    rate {rate}" for name, (x, rate) in equations.items()
    )
    return "time = 0 to 20 step 0.125\n" + "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (stocks(n=(1, "0.5 * n * (1 - n / 1000)")), {"n": 1000}),
        (stocks(a=(90, "b - 2 * a"), b=(0, "2 * a - b")), {"a": 30, "b": 60}),
        (stocks(x=(12, "x - 0.1 * x * y"), y=(5, "0.02 * x * y - 0.4 * y")), {"x": 20, "y": 10}),
        (stocks(debt=(70, "0.1 * debt - 5")), {"debt": 50}),
        (
            stocks(big=(0, "1e9 - big / 1e3"), small=(1, "1e-9 - small")),
            {"big": 1e12, "small": 1e-9},
        ),
    ],
    ids=["stable first", "conserved", "centre", "unstable", "scales"],
)
def test_known_equilibria(text, expected, engine):
    assert sdcore.parse(text).equilibrium(engine=engine) == pytest.approx(expected, rel=1e-3)


def test_a_run_starts_at_rest_inside_smooths_and_delays(engine):
    model = sdcore.parse(
        stocks(level=(0, "arrivals - level / 4"))
        + "param demand = 1\n"
        + "aux orders = smooth(demand + step(5, 10), 3, init=0, order=2)\n"
        + "aux arrivals = delay(delay_fixed(orders, 2, 0), 3, init=0, order=3)"
    )
    rest = model.equilibrium({"demand": 10}, engine=engine)
    level = model.run(rest, engine=engine).level
    np.testing.assert_allclose(level.sel(time=slice(12)), 40, rtol=1e-9)
    assert level[-1] > 41
    runs = model.ensemble(
        rest, "level", scenarios={"same": {}, "less": {"demand": 0}}, engine=engine
    )
    assert (runs.level[0, 0] == level).all()
    assert model.start(rest, engine=engine).advance(5)["level"] == pytest.approx(40)


def test_a_running_total_is_named_and_can_be_ignored():
    model = sdcore.parse(stocks(level=(0, "3 - level"), total=(7, "level")))
    with pytest.raises(sdcore.Error, match=r"no equilibrium: 'total' would not.*ignore="):
        model.equilibrium()
    assert model.equilibrium(ignore="total") == pytest.approx({"level": 3, "total": 7})


def test_an_equilibrium_must_pass_the_checks():
    with pytest.raises(sdcore.Error, match=r"not allowed.*level < 2"):
        sdcore.parse(stocks(level=(0, "3 - level")) + "check level < 2").equilibrium()


def test_a_computed_order():
    model = sdcore.parse(stocks(s=(0, "smooth(d, 2, 0, order=n) - s")) + "param n = 3\nparam d = 1")
    run = model.run(model.equilibrium({"n": 5, "d": 4}), stop=3, save_every=1)
    assert run.s.values == pytest.approx([4] * 4)


@pytest.mark.parametrize("seeded", [1, 25, 400])
def test_an_epidemic_comes_to_rest_where_it_would_end(seeded):
    model = sdcore.parse(
        stocks(s=("5000 - seeded", "-caught"), i=("seeded", "caught - i / 5"), r=(0, "i / 5"))
        + "param seeded = 2\naux caught = 0.4 * s * i / 5000"
    )
    rest = model.equilibrium({"seeded": seeded}, dt=1 / 32)
    assert sum(rest.values()) == pytest.approx(5000, rel=1e-10)
    assert 0 <= rest["i"] < 1e-6
    # Kermack and McKendrick's final size, with a reproduction number of 2.
    assert rest["s"] == pytest.approx((5000 - seeded) * np.exp(-2 * rest["r"] / 5000), rel=0.005)


def test_a_drained_stock_is_zero_and_passes_its_check():
    model = sdcore.parse(
        stocks(left=(3e6, "-won"), taken=(0, "won"))
        + "aux won = (0.01 + 0.5 * taken / 3e6) * left\ncheck left >= 0"
    )
    assert model.equilibrium() == {"left": 0, "taken": pytest.approx(3e6, rel=1e-12)}


@pytest.mark.parametrize(
    "late",
    ["if step_number < 2 then early else {}", "if step_number >= 2 then {} else early"],
)
def test_a_pipeline_of_ones_own_may_be_spelled_either_way(late):
    model = sdcore.parse(f"""
        component behind(x) = {late.format("past(x, 2, 2)")}
            aux early = 0
        stock tank
            init 9
            rate (4 - behind(tank)) / 10
    """)
    np.testing.assert_allclose(model.run(model.equilibrium()).tank, 4, rtol=1e-6)


def test_steep_growth_leads_to_the_stable_rest():
    model = sdcore.parse("time = 0 to 10\nstock x\n    init 1e-3\n    rate 1e7 * x * (1 - x)")
    assert model.equilibrium()["x"] == pytest.approx(1)


def test_a_stock_under_a_root_leaves_zero():
    model = sdcore.parse("time = 0 to 10\nstock x\n    init 0\n    rate 4 + 3 * sqrt(x) - x")
    assert model.equilibrium()["x"] == pytest.approx(16)
