from itertools import combinations
from xml.etree.ElementTree import fromstring

import pytest

import sdcore
from sdcore.io.loading import read_sketch
from sdcore.syntax.tree import Bounds
from sdcore.views.diagram import atlas_of, diagram

MDL = r"""
Tank = INTEG(-drain, 10) ~~|
drain = Tank / "time, to drain" ~~|
"time, to drain" = 4 ~~|
INITIAL TIME = 0 ~~|
FINAL TIME = 10 ~~|
TIME STEP = 1 ~~|
SAVEPER = 1 ~~|
\\\---/// Sketch information - do not modify anything except names
V300  Do not put anything below this section - it will be ignored
*Cover
$192-192-192,0,Arial|12||0-0-0|0-0-0|0-0-255|-1--1--1|-1--1--1|96,96,100,0
12,1,0,100,100,80,20,3,124,0,0,0,0,0,0
"time, to drain",1,9,0.5
\\\---/// Sketch information - do not modify anything except names
V300  Do not put anything below this section - it will be ignored
*Plumbing
$192-192-192,0,Arial|12||0-0-0|0-0-0|0-0-255|-1--1--1|-1--1--1|96,96,100,0
10,1,Tank,100,100,40,20,3,3,0,0,0,0,0,0
12,2,48,300,100,10,8,0,3,0,0,-1,0,0,0
1,3,5,1,100,0,0,22,0,0,0,-1--1--1,,1|(170,100)|
1,4,5,2,4,0,0,22,0,0,0,-1--1--1,,1|(250,100)|
11,5,48,200,100,6,8,34,3,0,0,1,0,0,0
10,6,drain,200,120,20,11,40,3,0,0,-1,0,0,0
10,7,"time, to drain",260,200,60,11,8,2,0,3,-1,0,0,0,128-128-128,0-0-0,|12||128-128-128
1,8,1,6,1,0,43,0,0,65,0,-1--1--1,,1|(140,160)|
1,9,7,6,0,0,0,0,0,64,0,-1--1--1,,1|(0,0)|
10,10,TIME STEP,0,0,40,11,8,2,1,3,-1,0,0,0
12,11,0,200,20,80,11,8,7,0,0,-1,0,0,0
A leaking tank
///---\\\
:GRAPH Level
:VAR drain|The drain
"""

XMILE = """<xmile version="1.0" xmlns="http://docs.oasis-open.org/xmile/ns/XMILE/v1.0">
<sim_specs><start>0</start><stop>5</stop><dt>1</dt></sim_specs>
<model><variables><module name="Bath"/></variables></model>
<model name="Bath">
  <variables>
    <stock name="Full tank"><eqn>10</eqn><outflow>drain</outflow></stock>
    <flow name="drain"><eqn>Full_tank * leak</eqn></flow>
    <aux name="leak"><eqn>0.1</eqn></aux>
  </variables>
  <views><view>
    <stock name="Full\\ntank" x="60" y="80" width="80" height="40"/>
    <flow name="drain" x="200" y="100"><pts><pt x="140" y="100"/><pt x="300" y="100"/></pts></flow>
    <aux name="leak" x="500" y="500"/>
    <alias uid="7" x="200" y="200"><of>leak</of></alias>
    <connector angle="90" polarity="+"><from>Full_tank</from><to>drain</to></connector>
    <connector angle="90"><from><alias uid="7"/></from><to>drain</to></connector>
  </view></views>
</model></xmile>"""


@pytest.fixture
def load(tmp_path):
    def load(name, text, **options):
        (tmp_path / name).write_text(text, **options)
        return sdcore.load(tmp_path / name)

    return load


@pytest.mark.parametrize("saved", [{}, {"encoding": "utf-16", "newline": "\r\n"}])
def test_a_vensim_view_keeps_its_places(load, saved):
    views = atlas_of(load("tank.mdl", MDL, **saved)).views
    assert list(views) == ["Plumbing"]
    view = views["Plumbing"]
    assert [(s.kind, s.name, s.centre, s.shadow) for s in view.shapes] == [
        ("stock", "Tank", 100 + 100j, False),
        ("cloud", "", 300 + 100j, False),
        ("valve", "drain", 200 + 100j, False),
        ("text", "drain", 200 + 120j, False),
        ("text", "time, to drain", 260 + 200j, True),
        ("note", "", 200 + 20j, False),
    ]
    assert [pipe.points for pipe in view.pipes] == [(140 + 100j, 200 + 100j, 288 + 100j)]
    links = [(link.via, link.mark, link.delayed) for link in view.links]
    assert links == [(140 + 160j, "+", True), (None, "", False)]


def test_vensim_graphs_and_sliders_are_read(load):
    sketch = read_sketch(load("tank.mdl", MDL).structure)
    assert sketch.charted == ["drain"]
    assert sketch.sliders == {'"time, to drain"': Bounds(1, 9, 0.5)}


@pytest.mark.parametrize("place", ["x,100", "nan,100", "1e99,100"])
def test_a_damaged_line_is_left_out(load, place):
    drawn = diagram(load("tank.mdl", MDL.replace("Tank,100,100", f"Tank,{place}")))
    assert 'data-name="drain"' in drawn.svg
    assert 'data-name="Tank"' not in drawn.svg


def test_an_xmile_module_keeps_its_places(load):
    model = load("bath.stmx", XMILE)
    view = atlas_of(model).views["Bath"]
    assert [(s.kind, s.name, s.centre, s.shadow) for s in view.shapes] == [
        ("stock", "Bath.Full tank", 100 + 100j, False),
        ("valve", "Bath.drain", 200 + 100j, False),
        ("circle", "Bath.leak", 500 + 500j, False),
        ("circle", "Bath.leak", 200 + 200j, True),
        ("cloud", "", 309 + 100j, False),
    ]
    # Leaving straight upwards for a target on the right makes a half circle.
    assert [link.via for link in view.links] == pytest.approx([150 + 50j, 200 + 150j])
    assert 'data-name="Bath.Full tank"' in diagram(model, view=1).svg


def stella(items, names):
    variables = "".join(f'<aux name="{name}"><eqn>1</eqn></aux>' for name in names)
    return XMILE.replace(
        "</variables>\n  <views><view>", f"{variables}</variables><views><view>{items}"
    )


def test_stella_names_that_would_overprint_move_apart(load):
    names = [f"share of the people who wait for test {number}" for number in range(4)]
    items = (
        f'<aux name="{name}" x="700" y="{100 + 30 * row}" label_side="right"/>'
        for row, name in enumerate(names)
    )
    drawn = fromstring(diagram(load("crowd.stmx", stella("".join(items), names)), view=1).svg)
    groups = [group for group in drawn if "people" in group.get("data-name", "")]
    assert [" ".join(t.text for t in g.findall("{*}text")) for g in groups] == names
    lines = [text for group in groups for text in group.findall("{*}text")]
    for a, b in combinations(lines, 2):
        across, down = (abs(float(a.get(axis)) - float(b.get(axis))) for axis in "xy")
        assert down >= 10 or across >= 2.5 * len(a.text + b.text)  # letters are over 5 wide


def test_a_stella_name_may_lie_at_a_corner(load):
    item = '<aux name="tilt" x="700" y="100" label_side="left" label_angle="135"/>'
    shape = atlas_of(load("tilt.stmx", stella(item, ["tilt"]))).views["Bath"].shapes[0]
    assert shape.offset == -shape.half - shape.label.half
