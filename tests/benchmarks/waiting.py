"""What a modeller waits for, beside the last release: `python waiting.py [PART ...]`.

A new process is timed on the clock, from its start to its end, and the best of three rounds counts.
"""

import json
import sys
import tempfile
from functools import partial

import numpy as np
from peers import WORK, best, cases
from released import both, python

LARGE = {
    "BSM": "real/nrel-bsm/",
    "EPS": "real/eps-saudi/",
    "MEDEAS": "real/medeas-world/",
    "FeliX": "real/felix-algae/",
}
FRIDA = {"FRIDA": "wild/frida/"}
LIBRARY = """
import json, os, sdcore, sys
sdcore.load(sys.argv[1], files=json.loads(sys.argv[2])).run()
os._exit(0)
"""
OVERRIDES = """
import sdcore, sys, time
model = sdcore.load(sys.argv[1])
constants = [(name, float(value)) for name, value in model.run().items() if not value.dims]
chosen = [pair for pair in constants if pair[1] % 1][:: len(constants) // 40][:12]
began = time.process_time()
for name, value in chosen:
    model.run({name: 1.01 * value})
assert len(chosen) == 12
print(time.process_time() - began)
"""
SLIDER = """
import sys, time
from sdcore.views.explore import session
from sdcore.views.explore.panel import Ask
def measure(load):
    panel = load()
    page = panel.describe()
    charts = [chart["name"] for chart in page["charts"]]
    panel.run(Ask({}, charts))
    slider = next(slider for slider in page["sliders"] if slider["value"] % 1)
    began = time.process_time()
    panel.run(Ask({slider["name"]: 1.01 * slider["value"]}, charts))
    sys.exit(print(time.process_time() - began))
session.Session = measure
from sdcore.cli import explore
explore.command([sys.argv[1], "--no-browser"])
"""
ELEMENTS = """
import json, sdcore, sys, time
def seconds(size, call):
    model = sdcore.parse(f"time = 0 to 9\\ndim A = 1..{size}\\nparam p[A] = 1\\naux x[A] = p")
    began = time.process_time()
    call(model, [f"p[{at + 1}]" for at in range(size)])
    return time.process_time() - began
calls = {
    "overriding": lambda model, names: model.run(dict.fromkeys(names, 2), "x"),
    "varying": lambda model, names: model.ensemble(dict.fromkeys(names, [1, 2]), "x"),
}
sizes = [5, *map(int, sys.argv[1:])]
print(json.dumps({word: [seconds(n, call) for n in sizes][1:] for word, call in calls.items()}))
"""


def show(label, ours, theirs):
    print(f"{label}: {theirs / ours:.1f}x ({ours:.2f} and {theirs:.2f} s)", flush=True)


def in_turn(*commands, released=(False, True)):
    """For each command, its seconds on each version. The first of them fills an empty cache."""

    def seconds(released):
        with tempfile.TemporaryDirectory() as cache:
            return [best(partial(python, *c, released=released, cache=cache), 1) for c in commands]

    return np.min([[*map(seconds, released)] for _ in range(3)], axis=0).T


def case(folder):
    path, inputs = next((path, own) for name, path, own in cases() if name.startswith(folder))
    return path, {alias: str(target) for alias, target in (inputs["files"] or {}).items()}


def first_results(models=LARGE):
    for name, folder in models.items():
        path, files = case(folder)
        library = "-c", LIBRARY, path, json.dumps(files)
        aliases = [f"--file={alias}={target}" for alias, target in files.items()]
        command = "-m", "sdcore", "run", path, *aliases, "-o", "out.csv"
        labels = "empty cache, load and run", "warm cache, load and run", "warm cache, sdcore run"
        for label, pair in zip(labels, in_turn(library, library, command), strict=True):
            show(f"{name}, {label}", *pair)


def frida():
    """The release gives no result within 100 s."""
    path, files = case(*FRIDA.values())
    library = "-c", LIBRARY, path, json.dumps(files)
    (empty,), (warm,) = in_turn(library, library, released=[False])
    print(f"FRIDA, load and run: {empty:.2f} s with an empty cache, and then {warm:.2f} s")


def overrides():
    path, _ = case(LARGE["FeliX"])
    show("FeliX, twelve calls that each set another constant", *both(OVERRIDES, path))
    show("FeliX, a slider's first move", *both(SLIDER, path))


def elements():
    ours, theirs = both(ELEMENTS, 400)
    for word, (small, large) in json.loads(
        python("-c", ELEMENTS, 1000, 10_000, released=False)
    ).items():
        show(f"{word} 400 single elements", *ours[word], *theirs[word])
        print(f"{word} 10,000: {large:.2f} s, which is {large / small:.1f} times that for 1,000")


def netcdf():
    command = "-m", "sdcore", "run", WORK["c-learn"].path, "-o", "out.nc"
    for label, pair in zip(("empty", "warm"), in_turn(command, command), strict=True):
        show(f"C-LEARN to NetCDF, {label} cache", *pair)


PARTS = {part.__name__: part for part in (overrides, elements, first_results, netcdf, frida)}

if __name__ == "__main__":
    for released in False, True:  # which writes the bytecode
        python("-m", "sdcore", "run", WORK["world3"].path, "-o", "out.nc", released=released)
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
