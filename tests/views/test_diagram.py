import itertools
import random
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.image import imread

import sdcore
from sdcore.cli import main
from sdcore.running.job import prepare
from sdcore.sketch import Box, arc
from sdcore.sketch.layout import CLEARANCE, SPIRAL, Page, lay_out
from sdcore.views.diagram import atlas_of, diagram, marks

CHAIN = """
param birth_rate = 0.1
param age = 20
stock young
    init 100
    inflow births
    outflow growing
stock old
    init 50
    rate growing - deaths
stock memory
    init 0
    rate (old - memory) / age
flow births = birth_rate * old
flow growing = young / smooth(age, 2)
aux deaths = old / age
"""


def groups(drawn, kind):
    return [g for g in fromstring(drawn.svg).iterfind("{*}g") if g.get("class") == kind]


def named(drawn):
    return {g.get("data-name") for g in fromstring(drawn.svg).iterfind("{*}g[@data-name]")}


def laid_out(model):
    network = atlas_of(model).network
    return lay_out("", network, network.variables, shadows=True)


def test_stocks_are_boxes_and_flows_are_valves_on_pipes_that_end_in_clouds():
    drawn = diagram(sdcore.parse(CHAIN))
    assert {g.get("data-name") for g in groups(drawn, "stock")} == {"young", "old", "memory"}
    # The rate of `memory` is a formula, so its valve has no name.
    valves = {g.get("data-name") for g in groups(drawn, "valve")}
    assert valves == {"births", "growing", "deaths", None}
    assert len(groups(drawn, "pipe")) == 4
    assert len(groups(drawn, "cloud")) == 3


def test_links_follow_causes_through_hidden_stocks_and_leave_flows_to_their_pipes():
    links = {(link.source.name, link.target.name) for link in laid_out(sdcore.parse(CHAIN)).links}
    assert links == {
        *[("birth_rate", "births"), ("old", "births"), ("young", "growing"), ("age", "growing")],
        *[("old", "deaths"), ("age", "deaths"), ("old", ""), ("age", ""), ("memory", "")],
    }


def test_a_chain_runs_from_left_to_right_and_its_pipes_point_downstream():
    view = laid_out(sdcore.parse(CHAIN))
    x = {shape.name: shape.centre.real for shape in view.shapes}
    assert x["births"] < x["young"] < x["growing"] < x["old"] < x["deaths"]
    assert all(pipe.points[0].real < pipe.points[-1].real for pipe in view.pipes)


def test_a_return_flow_points_back():
    text = "stock a\n init 1\n rate back - on\nstock b\n init 1\n rate on - back\n"
    pipes = laid_out(sdcore.parse(text + "flow on = a\nflow back = b")).pipes
    assert sorted(pipe.points[0].real < pipe.points[-1].real for pipe in pipes) == [False, True]


def tangled(seed):
    """Flows between stocks and clouds at random, with branches, returns and loose parts."""
    draw = random.Random(seed)
    ends = [draw.sample(range(9), 2) for _ in range(seed)]  # 6 to 8 are clouds
    text = "".join(f"flow f{n} = 1\n" for n in range(seed))
    for stock in range(6):
        terms = [f"{'-+'[e.index(stock)]} f{n}" for n, e in enumerate(ends) if stock in e]
        text += f"stock s{stock}\n init 1\n rate 0 {' '.join(terms)}\n"
    return sdcore.parse(text)


@pytest.mark.parametrize("seed", [None, *range(0, 24, 3)])
def test_no_two_shapes_overlap(seed):
    shapes = laid_out(sdcore.example("learning") if seed is None else tangled(seed)).shapes
    for one, other in itertools.combinations(shapes, 2):
        for a, b in itertools.product(one.boxes, other.boxes):
            gap, reach = a.centre - b.centre, a.half + b.half
            assert abs(gap.real) >= reach.real or abs(gap.imag) >= reach.imag


def test_a_crowded_page_gives_the_nearest_free_place_in_each_trial():
    page, half = Page(trials=2), 40 + 15j
    reach, taken = 2 * half + CLEARANCE, np.zeros((2, len(SPIRAL)), bool)
    wishes = [0j, 300 - 70j]
    page.take([Box(0j, half)])
    latest = [0j, 0j]
    for _ in range(200):
        gaps = np.subtract(wishes, latest)[:, None] + SPIRAL
        taken |= (abs(gaps.real) <= reach.real) & (abs(gaps.imag) <= reach.imag)
        moves = page.claim_each(Box(wish, half) for wish in wishes)
        assert moves == SPIRAL[taken.argmin(axis=1)].tolist()
        latest = np.add(wishes, moves)


def test_an_arc_lies_on_the_circle_through_its_three_points():
    assert arc(1, 1j, -1j, 4) == pytest.approx([1, 1j, -1, -1j])


def test_a_neighbourhood_reaches_as_far_as_its_depth():
    model = sdcore.parse("param v0 = 1\n" + "".join(f"aux v{n + 1} = v{n}\n" for n in range(500)))
    assert named(diagram(model, around="V9", depth=1)) == {"v8", "v9", "v10"}
    assert named(diagram(model, around="v9")) == {"v7", "v8", "v9", "v10", "v11"}
    with pytest.raises(sdcore.Error, match=r"501 variables.*Draw a view, a group"):
        diagram(model, group="Whole model")


def test_a_group_shows_outside_causes_as_shadows():
    drawn = diagram(sdcore.example("learning"), group="task")
    assert "&lt;true delay&gt;" in drawn.svg
    assert "distance" not in named(drawn)


def test_names_and_comments_stay_text():
    name = '<script>alert(1)</script> & "x" -> y'
    drawn = diagram(sdcore.parse(f'param `{name}` = 1 "</title><b>\x01"\naux y = `{name}`'))
    assert named(drawn) == {name, "y"}
    tags = {node.tag.partition("}")[2] for node in fromstring(drawn.svg).iter()}
    assert tags == {"svg", "title", "rect", "g", "path", "polygon", "text"}


def test_the_command_writes_png_and_svg(tmp_path):
    for name in "sir.png", "sir.svg":
        result = CliRunner().invoke(main, ["diagram", "sir", "-o", str(tmp_path / name)])
        assert result.exit_code == 0, result.output
    page, picture = fromstring((tmp_path / "sir.svg").read_bytes()), imread(tmp_path / "sir.png")
    assert picture.shape[1] == pytest.approx(2 * float(page.get("width")), abs=2)
    assert picture[..., :3].min() < 0.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--view", "1"], "unknown view '1'. The model has none"),
        (["--group", "whole modle"], "Did you mean 'Whole model'"),
        (["--around", "nothing"], "unknown variable 'nothing'"),
        (["--view", "1", "--group", "1"], "only one of"),
        (["-o", "sir.gif"], "end it in .png, .svg, .pdf"),
    ],
)
def test_a_wrong_choice_is_explained(options, message):
    result = CliRunner().invoke(main, ["diagram", "sir", *options])
    assert result.exit_code == 1
    assert message in result.output


def test_a_large_model_without_views_or_groups_opens_on_its_most_used_stock():
    model = sdcore.parse(CHAIN + "".join(f"\nparam p{number} = 1" for number in range(400)))
    assert diagram(model).title == "Around old"


def marks_of(model):
    job = prepare(model.structure, None, [], {}, np.arange(1))
    links = marks.marked([laid_out(model)], model.flat, job)[0].links
    return {(k.source.name, k.target.name or f"rate of {k.target.fills}"): k for k in links}


def test_links_carry_the_signs_of_their_slopes():
    signs = {pair: link.mark for pair, link in marks_of(sdcore.parse(CHAIN)).items()}
    assert signs["old", "births"] == signs["old", "rate of memory"] == "+"
    assert signs["age", "deaths"] == signs["memory", "rate of memory"] == "\N{MINUS SIGN}"
    both_ways = sdcore.parse("param a = 1\naux wave = a * sin(time)")
    assert marks_of(both_ways)["a", "wave"].mark == ""


def test_a_slope_through_the_largest_of_an_array_has_a_sign():
    model = sdcore.parse("dim D = a, b\nparam x[D] = [1, 2]\naux top = -max(x)")
    assert marks_of(model)["x", "top"].mark == "\N{MINUS SIGN}"


def test_delays_and_starting_values_are_told_apart():
    links = marks_of(
        sdcore.parse("""param first = 5
param lag = 4
stock level
    init first
    rate -seen / 100
aux seen = smooth(level, lag)
aux shipped = pipeline(level, lag)
aux prompt = level + smooth(lag, lag)""")
    )
    assert {pair for pair, link in links.items() if link.delayed} == {
        ("level", "seen"),
        ("level", "shipped"),
    }
    assert [pair for pair, link in links.items() if link.initial] == [
        ("first", "level"),
        ("lag", "shipped"),  # a pipeline reads its delay once
    ]


def test_a_model_that_fails_is_drawn_without_signs():
    model = sdcore.parse("param a = 1\nstock s\n    init 1\n    rate a / (time - 2)")
    assert {link.mark for link in marks_of(model).values()} == {""}


def texts(drawn, kind):
    return [text.text for group in groups(drawn, kind) for text in group.iterfind("{*}text")]


def test_the_leading_loops_are_lit():
    drawn = diagram(sdcore.example("sir"), loops=2)
    captions = sorted(text.partition(" (")[0] for text in texts(drawn, "glow"))
    assert captions == ["B1: through recovery", "R2: through infection"]
    assert all(len(g.findall("{*}polyline")) == 3 for g in groups(drawn, "glow"))  # link, pipe, key


def test_a_causal_loop_diagram_joins_chains_and_multiplies_their_signs():
    steps = "\n".join(f"aux v{n} = -v{n - 1}" for n in range(1, 22))
    model = sdcore.parse(f"time = 0 to 9\nstock v0\n    init 1\n    rate v21 / 9\n{steps}")
    drawn = sdcore.loop_diagram(model)
    assert named(drawn) == {"v0", "v11"}
    assert sorted(texts(drawn, "link")) == ["+", "\N{MINUS SIGN}"]  # ten reversals, and eleven
    assert texts(drawn, "loop") + texts(drawn, "counterloop") == ["B1"]


def test_a_loop_may_pass_through_a_name_with_an_arrow():
    model = sdcore.parse("stock a\n    init 1\n    outflow `a -> b`\nflow `a -> b` = a / 9")
    assert named(sdcore.loop_diagram(model, output="a -> b")) == {"a", "a -> b"}


def test_a_diagram_is_saved_as_pdf(tmp_path):
    diagram(sdcore.parse(CHAIN)).save(tmp_path / "chain.pdf")
    assert (tmp_path / "chain.pdf").read_bytes().startswith(b"%PDF")


GROWTH = "param a = 0.1\nstock s\n    init 1\n    rate a * s\n"


def signs_of(text, params=None):
    model = sdcore.parse(text)
    links = marks.marked([laid_out(model)], model.flat, marks.signing(model, params, {}))[0].links
    return {(k.source.name, k.target.name or k.target.fills): k.mark for k in links}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("more", ["    rate a * s * d\ndata d", "    rate a * s\ncheck a > 1"])
def test_a_model_that_cannot_start_is_drawn_without_signs(more):
    model = sdcore.parse(GROWTH.replace("    rate a * s\n", more))
    assert diagram(model).svg == diagram(model, signs=False).svg
    with pytest.raises(sdcore.Error, match="unknown parameter 'b'"):
        diagram(model, params={"b": 1})


@pytest.mark.filterwarnings("error")
def test_missing_data_give_no_sign():
    signs = signs_of(GROWTH + "data d\naux y = d * s")
    assert (signs["s", "y"], signs["a", "s"]) == ("", "+")


def test_an_override_cuts_links_only_to_what_it_fixes():
    assert signs_of(GROWTH, {"s": 3})["a", "s"] == "+"
    text = "dim D = p, q\nparam k[D] = [1, -2]\nparam x = 1\naux y[D] = k * x"
    assert signs_of(text)["x", "y"] == "" and signs_of(text, {"y[q]": 1})["x", "y"] == "+"


def test_elements_that_pull_opposite_ways_give_no_sign():
    signs = signs_of("dim D = p, q\nparam x[D] = [1, 2]\naux y = 2 * x[p] - x[q]\naux z = sum(x)")
    assert (signs["x", "y"], signs["x", "z"]) == ("", "+")


@pytest.mark.parametrize(("trait", "drain"), [("nonnegative", " = 2"), ("conveyor transit 3", "")])
def test_a_stock_with_a_trait_keeps_its_pipes(trait, drain):
    text = (
        f"stock s\n    init 9\n    {trait}\n    inflow i\n    outflow o\nflow i = 1\nflow o{drain}"
    )
    view = laid_out(sdcore.parse(text))
    assert {shape.name for shape in view.shapes if shape.kind == "valve"} == {"i", "o"}


def test_a_drawing_with_no_loop_to_light_says_so():
    with pytest.warns(UserWarning, match="shows no link of a loop"):
        diagram(sdcore.parse(GROWTH + "aux y = s\naux z = y"), around="z", depth=1, loops=1)


def test_a_delay_of_very_many_steps_does_not_hold_up_the_signs():
    model = sdcore.parse(
        "time = 0 to 100 step 0.01\naux news = time\naux doubt = -news\n"
        "aux heard = delay_information(news, 99, 0)"
    )
    assert "\N{MINUS SIGN}" in sdcore.diagram(model).svg
