import itertools

import numpy as np
import pytest

import sdcore

FARM = """
time: year = 0 to 20 step 0.25
dim Field = a, b
param growth[Field]: 1/year = [0.5, 0.6] in 0..1  "How fast a <b>young</b> crop grows"
param room: ton = 100
param seed: ton = 1
stock crop[Field]: ton
    init seed
    inflow growing
flow growing[Field]: ton/year = growth * crop * (1 - crop / room)
aux seen[Field]: ton = smooth(crop, 2)
"""


@pytest.fixture(scope="module")
def farm():
    return sdcore.parse(FARM)


def test_describe_gives_the_authors_text(farm):
    assert str(farm.describe("CROP")).splitlines() == [
        "stock crop[Field]: ton",
        "    init seed",
        "    inflow growing",
        "    causes: seed, growing",
        "    uses: growing, seen",
    ]
    with pytest.raises(sdcore.Error, match="Did you mean 'crop'"):
        farm.describe("crops")


def test_describe_shows_traits_and_not_what_they_become():
    model = sdcore.parse("stock s\n    init 1\n    outflow f\n    nonnegative\nflow f = 2")
    assert model.describe("s").equation == "init 1\noutflow f\nnonnegative"
    assert model.describe("f").equation == "= 2"


def test_variables_are_searched_by_name_equation_and_doc(farm):
    assert len(farm.variables()) == 6
    assert list(farm.variables("ROOM").index) == ["room", "growing"]
    assert list(farm.variables("young fast").index) == ["growth"]
    assert farm.variables(kind="param").loc["growth", "range"] == "0..1"
    assert farm.variables("nothing").empty


def test_trees_see_through_smooths_and_open_each_variable_once(farm):
    assert str(farm.causes("seen", depth=99)).splitlines() == [
        "seen",
        "└── crop",
        "    ├── seed",
        "    └── growing",
        "        ├── growth",
        "        ├── (crop)",
        "        └── room",
    ]
    assert [branch.name for branch in farm.uses("room", depth=1).branches] == ["growing"]


def test_the_summary_keeps_text_as_text(farm):
    page = farm._repr_html_()
    assert "0 to 20 year, step 0.25" in page and "Stocks (1)" in page
    assert "&lt;b&gt;young" in page and "<b>young" not in page


def test_a_logistic_loop_turns_at_half_the_room(farm, engine):
    (loop,) = farm.loops("crop[a]", engine=engine)
    assert (loop.variables, loop.polarity) == (("crop", "growing"), "mixed")
    assert np.array_equal(loop.signs, np.sign(50 - farm.run()["crop"][:, 0]))
    assert farm.loops("crop", stop=2)[0].polarity == "reinforcing"
    assert farm.loops("crop", {"growth": 0})[0].polarity == "inactive"
    assert farm.loops("crop", {"growing": 1})[0].polarity == "inactive"
    assert farm.loops("seen") == []


@pytest.mark.parametrize(
    "link",
    [
        "s",
        "smooth(s, 2, order=3)",
        "delay(s, 3, order=3)",
        "delay_fixed(s, 2)",
        "previous(s)",
        "rising(s)",
        "sum(s * Item)",
        "1 / (1 + 1 / exp(s / 99))",
    ],
)
@pytest.mark.parametrize(("sign", "polarity"), [("", "reinforcing"), ("-", "balancing")])
def test_polarity_passes_through_delays_and_tables(link, sign, polarity):
    model = sdcore.parse(
        "time = 0 to 5 step 0.5\ndim Item = 1..2\ntable rising = (0, 0), (9, 1)\n"
        f"stock s\n    init 1\n    rate {sign}0.1 * x\naux x = {link}"
    )
    (loop,) = model.loops("x", engine="numpy")
    assert str(loop) == f"{polarity}: x -> s -> x"


def test_predators_and_prey_balance_each_other():
    assert [str(loop) for loop in sdcore.example("predator_prey").loops("hares")] == [
        "reinforcing: hares -> hare_births -> hares",
        "balancing: hares -> catch -> predation -> hares",
        "balancing: hares -> catch -> lynx_births -> lynx -> predation -> hares",
    ]


def test_all_loops_come_once_and_shortest_first():
    def web(size):
        names = [f"s{n}" for n in range(size)]
        stocks = [f"stock {n}\n    init 1\n    rate 0.001 * ({' + '.join(names)})" for n in names]
        return sdcore.parse("time = 0 to 2\n" + "\n".join(stocks)), names

    model, names = web(5)
    found = [loop.variables for loop in model.loops("s0", limit=1000, engine="numpy")]
    expected = [("s0", *rest) for n in range(5) for rest in itertools.permutations(names[1:], n)]
    assert sorted(found) == sorted(expected) and list(map(len, found)) == list(map(len, expected))
    assert len(web(30)[0].loops("s0", limit=5, engine="numpy")) == 5


def test_listings_loops_and_messages_see_through_the_same_helpers():
    model = sdcore.parse("""
        time = 0 to 4
        param first = 2
        stock level
            init first
            rate smooth(level, 2, init=0)
        check (level - 1) ^ 2 < 2
    """)
    assert model.describe("level").causes == ("first",)
    assert [loop.polarity for loop in model.loops("level", stop=1)] == ["reinforcing"]
    with pytest.raises(sdcore.Error, match=r"\(level = 3\)"):
        model.run()


def test_a_loop_through_many_short_stages_has_a_sign():
    model = sdcore.parse("""time = 0 to 4 step 0.01 save 1
stock trees
    init 10
    rate delay_n(0.1 * trees, 30, 1, 12)""")
    assert model.loops("trees")[0].polarity == "reinforcing"


def test_a_table_from_params_decides_a_loops_polarity_under_a_scenario():
    model = sdcore.parse("""
        time = 0 to 4
        table effect = (0, 0), (100, 10)
        stock x
            init 10
            rate effect(x)
        scenario more
            effect = 2 * effect from 1
    """)
    (loop,) = model.loops("x", params={"effect": [(0, 0), (100, -10)]}, scenario="more")
    assert loop.polarity == "balancing"
