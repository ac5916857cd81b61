"""What goes into a published page. tests/views/browser has the pages at work."""

import gzip
import json
import re
from base64 import b64decode

import pytest
from click.testing import CliRunner

import sdcore
from sdcore.cli import main
from sdcore.views.publish import page

MODEL = """time = 0 to 2 * half
param half = 2
param shops = 2
dim Shop = 1..shops
param sales[Shop] = 10
param price = 2
param rent = 7
param opening = 2
aux takings = sum(sales) * price
aux costs = rent
stock cash
    init 0
    rate takings
scenario sale
    price = price / 2 from opening
scenario chain
    shops = 9
"""


def unpacked(path):
    packs = re.findall(r'<script id="(\w+)-data"[^>]*>([^<]*)', path.read_text("utf-8"))
    return {name: json.loads(gzip.decompress(b64decode(text))) for name, text in packs}


@pytest.fixture
def published(tmp_path):
    def published(text, **options):
        made = sdcore.publish(sdcore.parse(text), tmp_path / "page.html", **options)
        panel = unpacked(tmp_path / "page.html")["model"]["panel"]
        return panel, [slider["name"] for slider in panel["sliders"]], made

    return published


def test_all_that_can_vary_does_and_the_rest_is_named(published):
    panel, sliders, made = published(MODEL)
    assert sliders == ["sales[1]", "sales[2]", "price", "rent", "opening"]
    assert [scenario["name"] for scenario in panel["scenarios"]] == ["sale"]
    assert made.left_out.keys() == {"half", "shops", "chain"}
    assert "costs" in panel["outputs"]


def test_chosen_charts_get_only_the_sliders_that_can_move_them(published):
    panel, sliders, _ = published(MODEL, outputs="cash")
    assert (panel["outputs"], sliders) == (["cash"], ["sales[1]", "sales[2]", "price", "opening"])


def test_chosen_sliders_keep_their_order(published):
    _, sliders, _ = published(MODEL, vary=["Rent", "cash", "sales[2]"])
    assert sliders == ["rent", "cash", "sales[2]"]


def test_a_large_model_gets_the_sliders_nearest_to_its_charts(published, monkeypatch):
    monkeypatch.setattr(page, "PARAMETERS", 2)
    monkeypatch.setattr(page, "VARIABLES", 3)
    links = "".join(f"param p{n} = 1\naux a{n} = p{n} + a{n + 1}\n" for n in reversed(range(5)))
    panel, sliders, made = published(f"{links}aux a5 = 0\nstock s\n init 0\n rate a0")
    charted = [chart["name"] for chart in panel["charts"]]
    assert (panel["outputs"], len(sliders)) == (charted, 2)
    assert list(made.left_out) == ["3 more parameters"]
    assert published(f"{links}aux a5 = 0", outputs="a0")[1] == ["p1", "p0"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": "shops"}, "sets the size of a dimension"),
        ({"vary": "prise"}, "unknown parameter 'prise'"),
        ({"outputs": "cahs"}, "unknown output 'cahs'"),
        ({"params": {"price": 1e308}}, "became infinite"),
        ({"seed": 2**53}, r"below 2\^53"),
        ({"scenario": "chain"}, "'chain' cannot be a choice"),
    ],
)
def test_what_cannot_be_published_is_refused(published, tmp_path, options, message):
    with pytest.raises(sdcore.Error, match=message):
        published(MODEL, **options)
    assert not list(tmp_path.iterdir())


def test_no_page_opens_on_the_failure_of_a_part_that_is_switched_off(published):
    text = (
        "time = 0 to 3\nparam on = 0\nparam size = 0\nstock s\n init 1\n rate 1 / size\n"
        "aux y = if on then s else time\n"
    )
    with pytest.raises(sdcore.Error, match=r"(?s)switched off fails.*'s' became infinite"):
        published(text, outputs="y")
    assert published(text, outputs="y", vary="size")[1] == ["size"]
    text += "scenario mended\n size = 1\nscenario broken\n on = 1"
    assert published(text, outputs="y", scenario="mended")[1] == ["on", "size"]
    with pytest.raises(sdcore.RunError, match="became infinite"):
        published(text, outputs="y", scenario="broken")


def test_the_command_names_its_data_and_the_page_holds_no_path(tmp_path, monkeypatch):
    (folder := tmp_path / "secret client").mkdir()
    (folder / "demand.csv").write_text("time,demand\n0,1\n10,2\n")
    (folder / "dear.cin").write_text("price = 3\n")
    (folder / "shop.sd").write_text(
        f'time = 0 to 9\nparam price = 1\ndata demand from "{(folder / "demand.csv").as_posix()}"\n'
        "aux takings = price * demand\ncheck takings < 99"
    )
    monkeypatch.chdir(tmp_path)
    arguments = ["publish", str(folder / "shop.sd"), "--scenario", str(folder / "dear.cin")]
    said = CliRunner().invoke(main, arguments).output
    assert f"holds data from {folder / 'demand.csv'}" in said
    held = (tmp_path / "shop.html").read_text("utf-8") + str(unpacked(tmp_path / "shop.html"))
    assert "price * demand" in held
    assert "secret" not in held
    assert tmp_path.name not in held


def test_a_page_without_equations_holds_none(published, tmp_path):
    published(MODEL, equations=False)
    held = str(unpacked(tmp_path / "page.html"))
    assert [text for text in ("sum(sales)", "price / 2", "<svg") if text in held] == []


@pytest.mark.parametrize(("most", "signed"), [(99, True), (3, False)])
def test_only_a_huge_model_goes_without_signs(published, tmp_path, monkeypatch, most, signed):
    monkeypatch.setattr(page, "SIGNED", most)
    published(MODEL)
    assert (
        ">+<" in unpacked(tmp_path / "page.html")["structure"]["group"]["Whole model"]
    ) == signed
