import base64

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.testclient import TestClient

import sdcore
from sdcore.cli import main
from sdcore.models.learning.panel import QLearningPanel
from sdcore.running import plans
from sdcore.running.job import Call
from sdcore.views.explore import server
from sdcore.views.explore.model_panel import ModelPanel
from sdcore.views.explore.panel import Ask, Presentation
from sdcore.views.explore.session import Session

MODEL = """
time = 0 to 4 step 1
dim Side = left, right
dim Many = 1..50
param speed = 2 in 1..5
param weight[Side] = [1, 10]
param crowd[Many] = 1
param twice = 2 * speed
stock x[Side]
    init 0
    rate speed * weight
aux total = sum(crowd, over=Many) + twice
check speed > 0
"""


def panel_of(model, params=None, **options):
    return ModelPanel(model, Presentation(), params or {}, options)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "model.sd").write_text(MODEL)
    return tmp_path / "model.sd"


@pytest.fixture
def client(path):
    session = Session(lambda: panel_of(sdcore.load(path), engine="numpy"))
    return TestClient(server.application(session), base_url="http://127.0.0.1:8000")


def last_values(answer):
    (series,) = answer["series"]
    values = np.frombuffer(base64.b64decode(series["values"]))
    return values.reshape(len(series["labels"]), -1)[:, -1].tolist()


def ends(client, output, values):
    answer = client.post("/api/run", json={"outputs": [output], "values": values}).json()
    return last_values(answer)


def test_each_parameter_has_sliders(client):
    sliders = client.post("/api/state", json={}).json()["panel"]["sliders"]
    assert {s["name"]: (s["low"], s["value"], s["high"]) for s in sliders} == {
        "speed": (1, 2, 5),
        "weight[left]": (0, 1, 2),
        "weight[right]": (0, 10, 20),
        "crowd[*]": (0, 1, 2),
        "twice": (0, 4, 8),
    }


def test_sliders_set_elements_scale_large_arrays_and_reach_derived_parameters(client):
    assert ends(client, "x", {"speed": 3, "weight[left]": 2}) == [24, 120]
    assert ends(client, "x[right]", {}) == [80]
    assert ends(client, "total", {"crowd[*]": 2, "speed": 3}) == [106]
    assert ends(client, "total", {"twice": 1, "speed": 3}) == [51]


def test_the_sliders_start_from_what_the_command_sets(path):
    panel = panel_of(sdcore.load(path), {"weight[right]": 3, "twice": 5}, engine="numpy", stop=2)
    x, total = panel.run(Ask({"weight[left]": 2}, ["x", "total"])).series
    assert x.values[-1, :, 0].tolist() == [8, 12]
    assert total.values[-1, 0, 0] == 55
    assert '"twice" = 5.0' in panel.settings(Ask())


@pytest.mark.parametrize(("params", "crowd"), [({"crowd": 3}, 150), ({"crowd[1]": 11}, 60)])
def test_an_array_that_the_command_sets_can_be_scaled(path, params, crowd):
    panel = panel_of(sdcore.load(path), params, engine="numpy")
    (total,) = panel.run(Ask({"crowd[*]": 2}, ["total"])).series
    assert total.values[-1, 0, 0] == 2 * crowd + 4


def test_moving_sliders_compiles_nothing(path, engine, monkeypatch):
    panel = panel_of(sdcore.load(path), engine=engine)
    panel.run(Ask({}, ["x"], lines=12))
    monkeypatch.setattr(plans, "specialise", None)
    monkeypatch.setattr("sdcore.engines.native.kernel.NativeKernel", None)
    monkeypatch.setattr(plans, "TUNING_PAYS", 1)
    for values, end in ({"speed": 5}, 20), ({"weight[left]": 3}, 24):
        assert panel.run(Ask(values, ["x"], lines=12)).series[0].values[-1, 0, 0] == end


def test_exported_settings_repeat_the_run(client, path):
    ask = {"values": {"speed": 3, "weight[right]": 0.5}, "outputs": ["x"]}
    changes = path.with_name("settings.cin")
    changes.write_text(client.post("/api/settings", json=ask).json()["text"])
    assert sdcore.load(path, data=changes).run(engine="numpy")["x"][-1].values.tolist() == [12, 6]


def test_a_broken_save_keeps_the_last_model_and_an_imported_file_is_watched(client, path):
    path.write_text(MODEL + 'import "extra.sd"\n')
    state = client.post("/api/state", json={"version": 0}).json()
    assert "extra.sd" in state["fault"]
    assert ends(client, "x", {}) == [8, 80]
    path.with_name("extra.sd").write_text("aux y = 7")
    assert not client.post("/api/state", json={"version": 0}).json()["fault"]
    assert ends(client, "y", {}) == [7]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"values": {"speed": -1}, "outputs": ["x"]}, "speed > 0"),
        ({"values": {"speed": "fast"}}, "must be a number"),
        ({"values": {"x": 1}}, "has no slider"),
        ({"lines": 0}, "lines must be a whole number"),
        ({"seed": -1}, "seed must be a whole number"),
        ([1], "not a JSON object"),
    ],
)
def test_a_bad_request_is_explained(client, body, message):
    response = client.post("/api/run", json=body)
    assert response.status_code == 422
    assert message in response.json()["error"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "http://127.0.0.1:8000"}, 200),
        ({"origin": "http://127.0.0.1:8001"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"host": "elsewhere.test:8000"}, 400),
    ],
)
def test_other_origins_and_host_names_are_refused(client, headers, status):
    assert client.get("/", headers=headers).status_code == status
    assert client.post("/api/state", json={}, headers=headers).status_code == status


@pytest.mark.parametrize("url", ["/model.sd", "/server.py", "/%2e%2e/server.py", "/page.js"])
def test_no_other_file_is_served(client, url):
    assert client.get(url).status_code == 404


def test_it_listens_on_loopback_and_says_when_its_port_is_taken():
    with server.listen(0) as listener:
        host, port = listener.getsockname()
        result = CliRunner().invoke(main, ["explore", "sir", "--no-browser", "--port", str(port)])
    assert host == "127.0.0.1"
    assert result.exit_code == 1
    assert f"cannot listen on port {port}" in result.output


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr("sdcore.cli.explore.find_spec", lambda name: None)
    assert "sdcore[explore]" in CliRunner().invoke(main, ["explore", "sir"]).output


def test_q_learning_takes_a_grid_and_a_delay_from_sliders():
    ask = Ask({"grid_size": 4.0, "delay": 1.0}, ["share"], until=30)
    (share,) = QLearningPanel({}, 0).run(ask).series
    assert set(share.values.ravel()) <= {0, 0.25, 0.5, 0.75, 1}


def test_a_change_in_q_learning_leaves_the_past_alone_and_its_settings_print_it(capsys):
    panel = QLearningPanel({}, seed=0)
    asks = [
        Ask({}, ["payoff_percent"], seed=3, until=60, changes=changes)
        for changes in ([], [(20, {"exponent_1": 0.1})])
    ]
    plain, changed = (panel.run(ask).series[0].values[:, 0, 0] for ask in asks)
    assert plain[:21].tolist() == changed[:21].tolist()
    assert plain[21:].tolist() != changed[21:].tolist()
    exec(panel.settings(asks[1]), {})
    printed = np.loadtxt(capsys.readouterr().out.splitlines()[2:])
    assert printed[:, 1] == pytest.approx(changed, abs=1e-5)


def test_a_slider_spans_the_run_only_for_what_may_be_a_date():
    model = sdcore.parse("time = 1900 to 2100\nparam onset = 2000\nparam area = 5e14")
    sliders = panel_of(model).describe()["sliders"]
    assert [(slider["low"], slider["high"]) for slider in sliders] == [(1900, 2100), (0, 1e15)]


def test_scenarios_build_on_the_sliders(path, client):
    path.write_text(MODEL + "scenario late\n speed = 2 * speed from 2\nscenario even\n weight = 3")
    listed = client.post("/api/state", json={}).json()["panel"]["scenarios"]
    assert {s["name"]: s["fixes"] for s in listed} == {
        "late": [],
        "even": ["weight[left]", "weight[right]"],
    }
    ask = {"outputs": ["x"], "values": {"speed": 1}, "scenarios": ["late", "even"]}
    answer = client.post("/api/run", json=ask).json()
    assert last_values(answer) == [18, 18]
    path.with_suffix(".cin").write_text(client.post("/api/settings", json=ask).json()["text"])
    again = sdcore.load(path, path.with_suffix(".cin")).run(scenario="late + even")
    assert again.x[-1].values.tolist() == [18, 18]
    # A request chooses among those listed, and cannot name a file.
    refused = client.post("/api/run", json=ask | {"scenarios": [str(path.with_suffix(".cin"))]})
    assert "there is no scenario" in refused.json()["error"]


SHOPS = """time = 0 to 2
param shops = 3 in 2..6
dim Shop = 1..shops
dim Region = north, south
dim Many = 1..50
param sales[Shop] = 10
param count = size(Shop)
param base = 2
param weight[Region] = [1, 3]
param growth[Region] = base * weight
param crowd[Many] = base
param luck = initial(uniform())
aux total = sum(sales) + 7 * count + sum(growth * weight) + sum(crowd) + luck
"""
MOVES = {name: st.floats(0, 9) for name in ("sales[2]", "base", "weight[north]", "growth[south]")}


@pytest.fixture(scope="module")
def shops():
    return panel_of(sdcore.parse(SHOPS), {"Growth[North]": 5}, engine="numpy")


@settings(deadline=None, max_examples=40)
@given(
    st.fixed_dictionaries({}, optional=MOVES | {"shops": st.integers(2, 6)}),
    st.floats(0, 2),
    st.integers(0, 3),
)
def test_any_moves_give_the_models_own_run(shops, values, scale, seed):
    params = {"growth[north]": 5, **values, "crowd": scale * values.get("base", 2)}
    run = shops.model.run(params, seed=seed, engine="numpy")
    ask = Ask(values | {"crowd[*]": scale}, ["total"], seed, follow=True)
    assert shops.run(ask).series[0].values.ravel() == pytest.approx(run["total"].values)
    assert shops.run(ask).following["count"] == values.get("shops", 3)


def test_the_command_may_resize_a_dimension():
    panel = panel_of(sdcore.parse(SHOPS), {"shops": 5, "sales[5]": 1}, engine="numpy")
    assert panel.controls.named["sales[5]"].slider.value == 1
    (sales,) = panel.run(Ask({"sales[4]": 2}, ["sales"])).series
    assert sales.values[0].ravel().tolist() == [10, 10, 10, 2, 1]


def test_an_input_whose_shape_the_call_changes_is_refused():
    function = sdcore.parse(SHOPS).function(["shops", "sales"], "total")
    with pytest.raises(sdcore.Error, match=r"'sales' is given for the shape \(3,\).* to \(5,\)"):
        function([5, 1, 2, 3])


def test_a_run_settles_once_and_follows_only_if_asked(shops, monkeypatch):
    settled, settle = [], Call.settle
    monkeypatch.setattr(Call, "settle", lambda *a, **k: settled.append(1) or settle(*a, **k))
    assert shops.run(Ask({"base": 3}, ["total"], follow=True)).following["growth[south]"] == 9
    assert shops.run(Ask({"base": 3}, ["total"], fan=True)).following == {}
    assert len(settled) == 2


def test_a_resize_adds_and_removes_sliders(shops):
    for count in (2, 5):
        listed = [s.name for s in shops.sliders(Ask({"shops": count})) if s.variable == "sales"]
        assert listed == [f"sales[{shop + 1}]" for shop in range(count)]
    (sales,) = shops.run(Ask({"shops": 5, "sales[5]": 1}, ["sales[5]"])).series
    assert sales.values.ravel().tolist() == [1, 1, 1]


def test_a_run_that_stops_ends_there_and_says_why():
    model = sdcore.parse('time = 0 to 9\naux x = time\nwhile x < 3 "it is full"')
    answer = panel_of(model, engine="numpy").run(Ask({}, ["x"]))
    assert answer.series[0].values.ravel().tolist() == answer.time.tolist() == [0, 1, 2, 3]
    assert "it is full" in answer.stopped


@pytest.fixture
def opened(monkeypatch):
    """The panel that `sdcore explore` would serve."""

    def opened(*arguments):
        served = []
        monkeypatch.setattr(server, "serve", lambda session, _: served.append(session.panel))
        result = CliRunner().invoke(main, ["explore", "--no-browser", *arguments])
        return served[0] if served else result.output

    return opened


@pytest.mark.parametrize("name", ["learning", "qlearning"])
def test_the_study_pages_take_stop_and_output(opened, name):
    panel = opened(name, "--stop", "40", "--output", "share", "--output", "distance")
    described = panel.describe()
    charts = [(chart["name"], chart["triangle"]) for chart in described["charts"]]
    assert charts == [("share", True), ("distance", False)]
    assert (described.get("periods") or panel.controls.times[-1]) == 40


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("qlearning --dt 0.5", "has no --dt"),
        ("qlearning --stop 2.5", "stop must be a whole number"),
        ("qlearning --output profit", "no output 'profit'"),
        ("sir --output profit", "unknown output 'profit'"),
    ],
)
def test_options_that_cannot_be_used_are_refused(opened, arguments, message):
    assert message in opened(*arguments.split())
