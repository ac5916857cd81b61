"""The pages of the learning study."""

import pytest
from selenium.webdriver import Keys

import sdcore
from sdcore.models.learning.qlearning import QLearning

from . import browsers

# What sticks out of the window or of its own card, and text that is cut short.
MISFITS = """return [...document.querySelectorAll("header *, aside *, main, .chart, .chart *")]
    .filter((e) => e.checkVisibility() && !e.closest("#share div")).filter((e) => {
        const own = e.getBoundingClientRect(), card = e.closest(".chart")?.getBoundingClientRect();
        const cut = e.matches("main, .label, .doc") && e.scrollWidth > e.clientWidth + 1;
        const { left, right } = card ?? { left: 0, right: innerWidth };
        return cut || own.right > right + 1 || own.left < left - 1;
    }).map((e) => e.outerHTML.slice(0, 80))"""
FOCUSED = """const e = document.activeElement;
    return [e.id || e.ariaLabel || e.innerText, getComputedStyle(e).outlineStyle]"""


def test_learning_opens_on_the_studys_result(visit):
    page = visit("learning")
    runs = sdcore.example("learning").ensemble({"true_delay": 9}, "payoff_percent", runs=48)
    means = runs["payoff_percent"].isel(time=-1).mean("run").values
    assert page.values("payoff_percent") == pytest.approx(means)
    assert max(means) < 80

    fans = "[data-name=payoff_percent] .fan"
    first = set(page.each(fans, "e.getAttribute('fill')"))
    page.click("[title='Show the fan of myopic']")
    third = set(page.each(fans, "e.getAttribute('fill')"))
    assert len(first) == len(third) == 1
    assert first != third

    assert all(page.each(".control", "e.querySelector('.doc')?.innerText"))
    assert page.text("#glossary dt") == "regression|correlation|myopic|reinforcement"
    page.click("#presets :nth-child(3)")  # the delay is known
    assert min(page.values("payoff_percent")) > 90


def test_learning_says_not_converged_and_keeps_its_exponents_whole(visit):
    page = visit("learning", link="show=one&set.min_noise=0.05&set.true_delay=15")
    assert page.values("converged") == [0] * 4
    assert page.text("[data-name=convergence_time] data") == "|".join(["not converged"] * 4)
    for activity, value, expected in (
        (1, 0.7, [0.7, 0.2, 0.1]),
        (2, 1, [0, 1, 0]),
        (2, 0.5, [0.25, 0.5, 0.25]),
    ):
        page.slide({f"payoff_exponent[{activity}]": value})
        boxes = page.each("[type=number][aria-label^=payoff_exponent]", "e.valueAsNumber")
        assert (boxes, page.text("#error")) == (expected, "")


def play(page):
    """For a moment, which ends at the period that it gives."""
    before = page.text("#clock")
    page.find("#play").send_keys(Keys.ENTER)
    page.until(lambda: page.text("#clock") != before)
    page.press(Keys.ENTER)
    return int(page.text("#clock").split()[1])


def test_q_learning_survives_a_refused_value_and_a_lost_server(page, explore):
    with explore("qlearning") as address:
        paused = play(page.open(address + "#show=one"))
        page.type("discount", 7)
        assert "from 0 to 1" in page.text("#error")
        assert not page.find("#play").is_enabled()
        page.type("discount", 0.8)
        page.slide({"exponent_1": 0.85})
        page.find("#play").send_keys(Keys.ENTER)
        page.until(lambda: page.text("#clock") != f"period {paused}")
    page.until(lambda: "does not answer" in page.text("#fault"))
    with explore("qlearning", port=int(address.split(":")[-1].strip("/"))):
        page.until(lambda: page.text("#fault, #error") == "|" and page.find("#play").is_enabled())
        end = play(page)
        run = QLearning(runs=48)
        run.advance(paused)
        run.set({"discount": 0.8, "exponent_1": 0.85, "exponent_2": 0.1})
        run.advance(end)
        assert page.values("distance") == pytest.approx(run.results()["distance"].values[0, -1:])
        marks = page.each("[data-name=distance] .change", "e.textContent")
        assert marks == ["discount = 0.8, exponent 1 = 0.85, exponent 2 = 0.1"]
        page.open(page.link(f"until={end}"))
        assert page.text("#clock") == f"period {end}"


@pytest.mark.parametrize(
    ("kind", "model", "link"),
    [
        ("publish", "learning", "show=one&set.true_delay=15"),
        ("explore", "qlearning", "from.250=set.discount%3D0.8%26set.greed%3D2&until=300"),
    ],
)
def test_the_pages_fit_narrow_windows_and_the_keyboard(page, addresses, kind, model, link):
    page.open(f"{addresses(kind, model)}#{link}")
    try:
        for width in 390, 820:
            browsers.resize(page.driver, width, 900)
            page.until(lambda: page.js(MISFITS) == [])
            assert min(page.each(".plot", "Math.min(e.clientWidth, e.clientHeight)")) >= 170
        stops = {}
        while not page.js("return document.activeElement.type === 'range'"):
            page.press(Keys.TAB)
            name, outline = page.js(FOCUSED)
            assert name not in stops
            stops[name] = outline
            if name == "Share":  # which opens, and closes to where it was
                page.press(Keys.ENTER, Keys.TAB)
                assert page.js(FOCUSED)[0] == "link"
                page.press(Keys.ESCAPE)
        assert {"skip", "pin", "reset", "Share"} <= stops.keys()
        assert set(stops.values()) == {"solid"}
        name, before = page.js(FOCUSED)[0], page.values("distance")
        page.press(Keys.PAGE_UP, Keys.PAGE_UP, Keys.PAGE_UP)
        assert (page.js(FOCUSED)[0], page.values("distance") != before) == (name, True)
        page.find("#skip").send_keys(Keys.ENTER)
        assert page.js(FOCUSED)[0] == "main"
    finally:
        browsers.resize(page.driver, 1400, 950)
