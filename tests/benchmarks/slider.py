"""The page in headless browsers: its size, when it is ready, and from a slider's move to a repaint.

python tests/benchmarks/slider.py [MOVES]
"""

import re
import runpy
import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from peers import WORK

import sdcore

HELPERS = Path(__file__).parents[1] / "views" / "browser" / "browsers.py"
browsers = SimpleNamespace(**runpy.run_path(str(HELPERS)))
WORLD3, OPENINGS = WORK["world3"], 7
TARGET_KB, TARGET_READY_MS, TARGET_MOVE_MS = 600, 500, 50
# A task that is set in a frame runs once that has been painted.
WATCH = """() => {
    window.painted = () => new Promise((resolve) => {
        const watcher = new MutationObserver(() => {
            if (document.body?.ariaBusy !== "false") return;
            watcher.disconnect();
            requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
        });
        watcher.observe(document, { subtree: true, attributeFilter: ["aria-busy"] });
    });
    window.ready = painted();
}"""
MOVE = """const [name, values] = arguments, times = [];
    const slider = document.querySelector(`[type=range][aria-label="${name}"]`);
    return (async () => {
        for (const value of values) {
            await new Promise((resolve) => setTimeout(resolve, 60));
            const start = performance.now(), done = painted();
            slider.value = value;
            slider.dispatchEvent(new Event("input"));
            times.push(await done - start);
        }
        return times;
    })();"""


@contextmanager
def exploring(model):
    command = [sys.executable, "-P", "-m", "sdcore", "explore", model, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http\S+", server.stdout.readline())[0]
        finally:
            server.terminate()


def opened(driver, address):
    """Milliseconds from the start of loading until the charts are painted."""
    driver.get("about:blank")
    driver.get(address)
    return driver.execute_script("return ready")


def measure(driver, title, address, slider, moves):
    name, low, high = slider
    ready = statistics.median(opened(driver, address) for _ in range(OPENINGS))
    values = [low + (high - low) * (move % 11) / 10 for move in range(moves)]
    times = driver.execute_script(MOVE, name, values)
    median = statistics.median(times)
    print(f"{title}: ready in {ready:.0f} ms, a move in {median:.0f} ms, slowest {max(times):.0f}")


def main():
    moves = int(sys.argv[1]) if sys.argv[1:] else 100
    resources, delay = (WORLD3.parameter, WORLD3.low, WORLD3.high), ("true_delay", 1, 19)
    print(f"World3's targets: {TARGET_KB} kB, ready in {TARGET_READY_MS} ms, {TARGET_MOVE_MS} ms")
    with tempfile.TemporaryDirectory() as folder, exploring(WORLD3.path) as served:
        world3, learning = Path(folder, "world3.html"), Path(folder, "learning.html")
        for model, path in (
            (sdcore.load(WORLD3.path), world3),
            (sdcore.example("learning"), learning),
        ):
            sdcore.publish(model, path)
            print(f"{path.name}: {path.stat().st_size / 1000:.0f} kB")
        for name in filter(browsers.find, browsers.PROGRAMS):
            with browsers.start(name, folder) as driver:
                driver.script.pin(WATCH)
                driver.set_script_timeout(600)
                browsers.resize(driver, 1440, 960)
                measure(driver, f"{name}, World3 published", world3.as_uri(), resources, moves)
                measure(driver, f"{name}, World3 explored", served, resources, moves)
                measure(driver, f"{name}, learning published", learning.as_uri(), delay, 11)


if __name__ == "__main__":
    main()
