"""Pages of both kinds, in both browsers. No script may fail on them."""

import csv
import threading
import time
from contextlib import ExitStack, contextmanager

import pytest
import uvicorn
from click.testing import CliRunner
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from sdcore.cli import main
from sdcore.views.explore import server

from . import browsers

PATIENCE = 60  # seconds
WATCH = """() => {
    window.problems = [];
    for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"]) {
        addEventListener(kind, (e) => problems.push(`${e.message ?? e.reason ?? e.blockedURI}`));
    }
}"""
SETTLE = """const done = arguments[0];
    const look = () => document.body.ariaBusy === "false" ? setTimeout(done) : setTimeout(look, 5);
    look();"""


class Page:
    """What a user does to a page, and sees on it."""

    def __init__(self, driver, downloads):
        self.driver, self.downloads, self.js = driver, downloads, driver.execute_script

    def open(self, address):
        if self.driver.current_url != "about:blank":  # or else only the fragment might change
            self.driver.get("about:blank")
        self.driver.get(address)
        self.settle()
        return self

    def settle(self):
        self.driver.execute_async_script(SETTLE)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (found := condition()):
            assert time.monotonic() < deadline, self.text("#messages")
            time.sleep(0.02)
        return found

    def find(self, selector):
        return self.until(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector))[0]

    def each(self, selector, expression):
        script = f"return [...document.querySelectorAll(arguments[0])].map((e) => {expression})"
        return self.js(script, selector)

    def text(self, selector):
        return "|".join(self.each(selector, "e.checkVisibility() ? e.innerText.trim() : ''"))

    def click(self, selector):
        self.find(selector).click()
        self.settle()

    def press(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()
        self.settle()

    def box(self, name):
        return self.find(f".control input:not([type=range])[aria-label='{name}']")

    def type(self, name, value):
        self.js("arguments[0].focus(); arguments[0].select()", self.box(name))
        self.press(str(value), Keys.ENTER)

    def slide(self, values):
        """Gives the values that the sliders took, which keep to their steps."""
        script = """return Object.fromEntries(Object.entries(arguments[0]).map(([name, value]) => {
            const slider = document.querySelector(`[type=range][aria-label="${name}"]`);
            slider.value = value;
            const taken = slider.valueAsNumber;
            slider.dispatchEvent(new Event("input"));
            return [name, taken];
        }))"""
        taken = self.js(script, values)
        self.settle()
        return taken

    def values(self, chart):
        """In its legend, with all their digits."""
        return [*map(float, self.each(f".chart[data-name='{chart}'] data", "e.value"))]

    def baseline(self, chart):
        return self.text(f".chart[data-name='{chart}'] .legend .faint").removeprefix("baseline ")

    def charts(self):
        return self.each(".chart", "e.dataset.name")

    def add_chart(self, name):
        self.js("arguments[0].focus(); arguments[0].select()", self.find("#find"))
        self.press(name, Keys.ENTER)
        self.until(lambda: self.js("return document.activeElement.id") == "entry")
        self.press(Keys.TAB, Keys.ENTER)

    def link(self, part):
        """The address, once it has `part`."""
        return self.until(lambda: part in (address := self.driver.current_url) and address)

    def export(self, choice):
        for old in self.downloads.iterdir():
            old.unlink()
        self.click("#share summary")
        self.click(f"#{choice}")

        def saved():
            found = [*self.downloads.iterdir()]
            whole = len(found) == 1 and found[0].suffix in (".csv", ".cin", ".py")
            return whole and found[0].read_text("utf-8")

        return self.until(saved)

    def table(self, choice):
        return list(csv.reader(self.export(choice).splitlines(keepends=True)))


@pytest.fixture(scope="session", params=browsers.PROGRAMS)
def browser(request, tmp_path_factory):
    if not browsers.find(request.param):
        pytest.skip(f"{request.param} and {browsers.PROGRAMS[request.param][1]} must be on PATH")
    downloads = tmp_path_factory.mktemp("downloads")
    with browsers.start(request.param, downloads) as driver:
        driver.script.pin(WATCH)
        driver.set_script_timeout(PATIENCE)
        browsers.resize(driver, 1400, 950)
        yield Page(driver, downloads)


@pytest.fixture
def page(browser):
    yield browser
    problems = browser.js("return window.problems")
    browser.driver.get("about:blank")
    assert problems == []


def command(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output


@contextmanager
def serving(model, *options, port=0):
    """`sdcore explore` in a thread, which starts far sooner than a process."""
    sessions = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(server, "serve", lambda session, _: sessions.append(session))
        command("explore", model, "--no-browser", *options)
    with server.listen(port) as listener:
        running = uvicorn.Server(server.configured(*sessions))
        (thread := threading.Thread(target=running.run, args=[[listener]])).start()
        try:
            yield f"http://{server.HOST}:{listener.getsockname()[1]}/"
        finally:
            running.should_exit = True
            thread.join()


@pytest.fixture
def explore():
    return serving


@pytest.fixture(scope="session")
def addresses(tmp_path_factory):
    """The address of a model's page of either kind. Each is made once."""
    known = {}

    def address(kind, model, *options):
        if (identity := (kind, model, options)) not in known:
            folder = tmp_path_factory.mktemp("page")
            if "\n" in model:
                text, model = model, folder / ("model.stmx" if model[0] == "<" else "model.sd")
                model.write_text(text, "utf-8")
            if kind == "explore":
                known[identity] = stack.enter_context(serving(model, *options))
            else:
                command("publish", model, "-o", folder / "page.html", *options)
                known[identity] = (folder / "page.html").as_uri()
        return known[identity]

    with ExitStack() as stack:
        yield address


@pytest.fixture(params=["explore", "publish"])
def visit(request, page, addresses):
    def visit(model, *options, link=""):
        return page.open(addresses(request.param, model, *options) + (link and f"#{link}"))

    return visit
