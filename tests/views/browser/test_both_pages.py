"""What `sdcore explore` and a published page do alike."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from selenium.webdriver import ActionChains, Keys

import sdcore

MARKUP = "</script><img src=x onerror=alert(1)>"
FORMULA = '=1+2, "so"'
TRIP = f"""
time: year = 2020 to 2030 step 0.25
dim Side = left, right
param speed = 2 in 0..5 "{MARKUP}"
param `{MARKUP}` = 1
param top = 10 * speed
param stop_time = 1
param desktop = 1
param cost = 1 "At the top"
param top_gear_ratio = 1
param weight[Side] = [1, 10]
stock trip: km
    init 0
    inflow moving
flow moving = speed * `{MARKUP}`
aux room = top + 0 * time
aux `{FORMULA}`[Side] = weight * time
check trip < 1000
scenario rush "Twice as fast"
    speed = 2 * speed from 2025
scenario crawl
    speed = 1
"""
SHOP = """
time = 0 to 6
dim Region = north, south
dim Many = 1..50
param base = 2 in 0..9
param weight[Region] = [1, 3] in 0..9
param growth[Region] = base * weight in 0..9
param crowd[Many] = base
param lag = 2 in 1..5
param luck = initial(uniform())
stock sold[Region]
    init luck
    rate pipeline(growth * time, lag) + normal()
aux total = sum(sold * weight) + sum(crowd)
scenario boom
    base = 2 * base from 3
scenario lean
    weight[south] = weight[south] - 1
"""
STELLA = """<xmile version="1.0" xmlns="http://docs.oasis-open.org/xmile/ns/XMILE/v1.0">
<sim_specs><start>0</start><stop>5</stop><dt>1</dt></sim_specs>
<model><variables>
  <aux name="open"><eqn>0</eqn></aux><aux name="beds"><eqn>30</eqn></aux>
  <aux name="used"><eqn>open * beds + TIME</eqn></aux>
</variables><views>
  <view><aux name="open" x="0" y="0"/><aux name="beds" x="3000" y="0"/>
    <aux name="used" x="1500" y="2000"/><connector><from>open</from><to>used</to></connector></view>
  <view type="interface"><switch><entity name="open"/></switch>
    <numeric_input min="0" max="99"><entity name="beds"/></numeric_input></view>
</views></model></xmile>"""


def test_sliders_baselines_and_failures(visit):
    page = visit(TRIP)
    assert (page.values("trip"), page.baseline("trip")) == ([20], "")
    page.slide({"speed": 3})
    assert (page.values("trip"), page.baseline("trip")) == ([30], "20")
    page.click("#pin")

    page.type("speed", 500)
    assert "trip < 1000" in page.text("#error")
    assert not page.find("#pin").is_enabled()
    page.type("speed", 4)
    assert (page.values("trip"), page.baseline("trip"), page.text("#error")) == ([40], "30", "")

    assert page.box("top").get_property("value") == "40"
    page.type("top", 20)  # where it began
    assert page.values("room") == [20]
    page.click("[aria-label='Put back top']")
    assert (page.values("room"), page.box("top").get_property("value")) == ([40], "40")
    page.click("#reset")
    assert (page.values("trip"), page.baseline("trip")) == ([20], "")


def test_a_link_holds_the_whole_state(visit):
    page = visit(TRIP)
    page.slide({"speed": 1})
    page.click("#pin")
    page.slide({"speed": 4, MARKUP: 0.5})
    page.click("[value=rush]")
    page.click("[aria-label='Remove the chart of moving']")
    page.add_chart("weight[right]")
    charts = page.charts()
    assert ("moving" in charts, charts[-1]) == (False, "weight[right]")

    page.open(page.link("right"))
    assert (page.charts(), page.text("#notice")) == (charts, "")
    assert (page.values("trip"), page.baseline("trip")) == ([30], "10")
    assert page.values("weight[right]") == [10]
    page.click("[value=crawl]")
    assert page.values("trip") == [5]
    assert not page.box("speed").is_enabled()


def test_a_stale_link_says_what_it_could_not_use(visit):
    parts = "set.speed=3&set.gone=1&set.top=1,5&scenario=old&seed=-1&%zz&chart=trip&chart=lost"
    page = visit(TRIP, link=parts)
    assert (page.charts(), page.values("trip")) == (["trip"], [30])
    notice = page.text("#notice")
    assert all(part in notice for part in ("gone", "'1,5'", "'old'", "seed=-1", "%zz", "'lost'"))


def test_text_stays_text_on_the_page_and_in_its_table(visit):
    page = visit(TRIP, link="set.speed=3")
    page.find("#drawing [data-name=moving] text").click()
    page.until(lambda: page.text("#entry pre") == f"= speed * `{MARKUP}`")
    assert page.text(".control .doc").startswith(MARKUP)
    assert page.each("img", "1") == []
    header, *rows = page.table("all")
    run = sdcore.parse(TRIP).run({"speed": 3})
    columns = dict(zip(header, np.array(rows, float).T.tolist(), strict=True))
    assert columns["time"] == run["time"].values.tolist()
    assert columns["trip"] == run["trip"].values.tolist()
    assert columns[f"'{FORMULA}[right]"] == run[FORMULA][:, 1].values.tolist()


def test_the_time_under_the_pointer_has_all_its_digits(page, addresses):
    page.open(addresses("publish", TRIP))
    plot = page.find(".plot")
    page.js("arguments[0].focus()", plot)
    page.press(Keys.HOME, Keys.ARROW_RIGHT)
    assert (page.text(".when").split("|")[0], page.values("trip")) == ("at year 2020.25", [0.5])
    page.press(Keys.ARROW_RIGHT, Keys.ARROW_RIGHT)
    dot = page.find(".plot circle")
    across = round(dot.rect["x"] + dot.rect["width"] / 2 - plot.rect["x"] - plot.rect["width"] / 2)
    page.press(Keys.END)
    ActionChains(page.driver, duration=0).move_to_element_with_offset(plot, across, 0).perform()
    assert set(page.text(".when").split("|")) == {"at year 2020.75"}


def test_search_puts_whole_words_first(page, addresses):
    page.open(addresses("publish", TRIP))
    page.find("#search").send_keys("top")
    found = page.each("[type=range]", "e.ariaLabel")
    assert found == ["top", "top_gear_ratio", "desktop", "stop_time", "cost"]
    page.find("#find").send_keys("top")
    assert page.text("#found button") == "top|top gear ratio|desktop|stop time"


def test_any_moves_give_the_models_own_run(visit):
    page, model = visit(SHOP, "--output", "total", "--output", "sold"), sdcore.parse(SHOP)
    sliders = ("base", "weight[north]", "growth[south]", "lag", "crowd[*]")

    @settings(max_examples=12)
    @given(
        st.fixed_dictionaries({}, optional=dict.fromkeys(sliders, st.floats(0, 9))),
        st.sampled_from([[], ["boom"], ["lean"], ["boom", "lean"]]),
        st.integers(0, 3),
    )
    def agrees(moves, scenarios, seed):
        link = f"show=one&seed={seed}" + "".join(f"&scenario={name}" for name in scenarios)
        page.js("location.hash = arguments[0]; onhashchange()", link)
        page.settle()
        params = page.slide(moves)
        if (scale := params.pop("crowd[*]", 1)) != 1:
            params["crowd"] = scale * params.get("base", 2)
        run = model.run(params, seed=seed, scenario=scenarios, engine="numpy")
        assert page.values("sold") == pytest.approx(run["sold"][-1].values, rel=1e-9)
        assert page.values("total") == pytest.approx(run["total"].values[-1:], rel=1e-9)

    agrees()


def test_the_fan_and_the_mean_are_those_of_an_ensemble(visit):
    page = visit(SHOP, "--output", "total", "--output", "sold", link="seed=2")
    runs = sdcore.parse(SHOP).ensemble(outputs="total", runs=48, seed=2, engine="numpy")["total"]
    page.find(".fan")
    line, *bands = (
        np.array(
            [point.split(",")[1] for point in path.strip("M").removesuffix("h0").split()], float
        )
        for kind in ("current", "fan")
        for path in page.each(f"[data-name=total] path.{kind}", "e.getAttribute('d')")
    )
    pixels = np.poly1d(np.polyfit(runs[0], line, 1))
    for band, share in zip(bands, (0.05, 0.25), strict=True):
        lower, upper = runs.quantile([share, 1 - share], "run").values
        assert band == pytest.approx(pixels([*lower, *upper[::-1]]), abs=0.3)

    page.find("#show").send_keys(Keys.ARROW_DOWN)
    page.settle()
    header, *rows = page.table("charted")
    assert header[1] == "total (mean of 48 runs)"
    assert [float(row[1]) for row in rows] == pytest.approx(runs.mean("run").values)


def test_scaling_an_array_keeps_each_runs_own_draws_and_its_gaps(visit):
    text = (
        "time = 0 to 1\ndim Person = 1..50\n"
        "param wish[Person] = if Person == 1 then na else initial(uniform(0, 1))\n"
        "aux spent = time * wish[2] + (wish[1] != na)"
    )
    page = visit(text, "--output", "spent", link="set.wish[*]=3&show=mean")
    plain = sdcore.parse(text).ensemble(outputs="spent", runs=48)["spent"].sel(time=1)
    assert page.values("spent") == [pytest.approx(3 * float(plain.mean()))]


def test_stellas_devices_keep_their_kind_and_its_names_are_legible(visit):
    page = visit(STELLA)
    assert page.each("#sliders input", "e.role ?? e.type") == ["switch", "number"]
    page.box("open").send_keys(Keys.SPACE)
    page.type("beds", 45)
    assert page.values("used") == [50]
    page.find("#drawing text")
    assert min(page.each("#drawing text", "e.getAttribute('font-size') * e.getCTM().a")) >= 10


def test_a_wide_diagram_without_stocks_opens_on_a_name(visit):
    page = visit(STELLA)
    page.find("#drawing text")
    room, *names = page.each("#drawing, #drawing text", "e.getBoundingClientRect().toJSON()")
    assert any(
        room["left"] < name["x"] < room["right"] and room["top"] < name["y"] < room["bottom"]
        for name in names
    )


def test_one_of_stellas_radio_buttons_is_on_at_a_time(visit):
    page = visit(
        """<xmile version="1.0" xmlns="http://docs.oasis-open.org/xmile/ns/XMILE/v1.0">
<sim_specs><start>0</start><stop>1</stop><dt>1</dt></sim_specs>
<model><variables>
  <aux name="on foot"><eqn>1</eqn></aux><aux name="bus"><eqn>0</eqn></aux>
  <aux name="taxi"><eqn>0</eqn></aux>
  <aux name="fare"><eqn>(on_foot + 10 * bus + 100 * taxi) * TIME</eqn></aux>
</variables><views><view type="interface">
  <options><entity name="on_foot"/><entity name="bus"/><entity name="taxi"/></options>
</view></views></model></xmile>"""
    )
    for at, name in (1, "bus"), (2, "taxi"), (0, "on foot"):
        page.click(f"[type=radio][aria-label='{name}']")
        assert page.values("fare") == [10**at]
        assert page.each("[type=radio]:checked", "e.ariaLabel") == [name]


def test_a_model_with_a_calendar_goes_by_date(visit):
    page = visit(
        "time: month = 2024-01-31 to 2024-06-30\nparam opens = 2024-02-29\n"
        "stock visits\n    init 0\n    rate time >= opens"
    )
    assert (page.values("visits"), page.text(".when")) == ([4], "on 2024-06-30")
    assert page.box("opens").get_property("value") == "2024-02-29"
    page.slide({"opens": 2})
    assert (page.values("visits"), page.box("opens").get_property("value")) == ([3], "2024-03-31")
    page.js("arguments[0].value = '2024-04-15'; arguments[0].onchange()", page.box("opens"))
    page.link("set.opens=2.5")
    assert page.table("charted")[:3] == [
        ["time", "date", "visits"],
        ["0", "2024-01-31", "0"],
        ["1", "2024-02-29", "0"],
    ]
