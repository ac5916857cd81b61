"""What only `sdcore explore` does, and what only a published page does."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import sdcore

MODEL = """time = 0 to 10
param speed = 2 in 0..5
stock trip
    init 0
    rate speed
aux twice = 2 * trip
"""


def test_editing_the_file_while_it_is_explored(page, explore, tmp_path):
    (path := tmp_path / "trip.sd").write_text(MODEL)
    with explore(path, "--output", "trip", "--engine", "numpy") as address:
        page.open(address).slide({"speed": 3})
        assert page.export("settings") == '"speed" = 3.0\n'
        path.write_text(MODEL.replace("init 0", "init zero"))
        page.until(lambda: "zero" in page.text("#fault"))
        path.write_text(MODEL.replace("init 0", "init 7"))
        page.until(lambda: page.values("trip") == [37])
        page.add_chart("twice")
        assert (page.baseline("trip"), page.text("#fault")) == ("20", "")
        assert (page.values("twice"), page.baseline("twice")) == ([74], "")
        assert page.each("[data-name=twice] .baseline", "1") == []

        path.write_text(MODEL.replace("trip", "journey"))
        page.until(lambda: page.charts() == ["twice"])
        assert "no 'trip' to chart" in page.text("#notice")
        page.slide({"speed": 1})
        assert (page.values("twice"), page.text("#fault, #error")) == ([20], "|")


def test_a_resize_brings_sliders_for_the_new_elements(page, addresses):
    model = "param shops = 2 in 1..4 by 1\ndim Shop = 1..shops\nparam sales[Shop] = 10\n"
    page.open(addresses("explore", model + "aux total = sum(sales)", "--engine", "numpy"))
    page.slide({"shops": 4})
    page.slide({"sales[4]": 1})
    page.open(page.link("sales"))
    assert page.values("total") == [31]
    page.slide({"shops": 1})
    assert page.each("[type=range]", "e.ariaLabel") == ["shops", "sales[1]"]
    assert page.values("total") == [10]


def test_a_published_page_makes_no_request_and_cannot(page, tmp_path):
    asked = []

    class Host(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    title = "</title><script>alert(1)</script> $5"
    sdcore.publish(sdcore.parse(MODEL), tmp_path / "page.html", title=title)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Host, directory=tmp_path)) as host:
        threading.Thread(target=host.serve_forever, args=[0.01], daemon=True).start()
        page.open(f"http://127.0.0.1:{host.server_port}/page.html").slide({"speed": 3})
        page.find("#drawing svg")
        assert page.table("charted")[-1][:2] == ["10", "30"]
        assert page.driver.title == page.text("h1") == title
        # The policy reports each request that it stops, so none has been tried.
        assert page.js("return problems") == []
        assert page.js("return fetch('other').then(() => 'made', () => 'stopped')") == "stopped"
        assert page.until(lambda: page.js("return problems.pop()")).endswith("/other")
        host.shutdown()
    assert asked == ["/page.html"]


def test_a_page_without_equations_has_only_its_sliders_and_charts(page, addresses):
    page.open(addresses("publish", MODEL, "--no-equations", "--output", "twice"))
    page.slide({"speed": 3})
    assert (page.values("twice"), page.text("#structure")) == ([60], "")
    assert page.table("all")[0] == ["time", "twice"]
