"""Each call that the last release has too, on the published models: `interfaces.py [CALL ...]`.

It takes those whose run lasts under 20 ms. A first call has a newly loaded model and an empty
cache, but no imports to wait for.
"""

import json
import sys
from collections import defaultdict
from subprocess import CalledProcessError

import numpy as np
from peers import published
from released import both, python

LARGEST = 350_000  # bytes, which keeps this to about ten minutes
CHOOSE = """
import json, sdcore, sys, timeit
model = sdcore.load(sys.argv[1])
base = model.run()
brief = min(timeit.repeat(model.run, number=1, repeat=3)) < 0.02
series = [name for name, x in base.items() if x.dims == ("time",) and x.notnull().all()]
settings = ("time step", "saveper", "final time", "initial time", "dt")
moved = {}
for name in (name for name, x in base.items() if not x.dims and 0 < x != 1):
    if brief and name.lower() not in settings and len(moved) < 3:
        try:
            other = model.run({name: 1.02 * float(base[name])})
        except sdcore.Error:
            continue
        if changed := [each for each in series if not other[each].equals(base[each])]:
            moved[name] = float(base[name]), changed[-1]
print(json.dumps(moved))
"""
CALLS = """
import json, numpy as np, os, sdcore, sys, tempfile, time
from released import settle
def calls(model, values, outputs, observed):
    ranges = {name: (0.95 * value, 1.05 * value) for name, value in values.items()}
    sweep = {name: np.linspace(*ends, 1000) for name, ends in ranges.items()}
    def step():
        simulation = model.start(outputs=outputs)
        for until in observed.index[1:51]:
            simulation.advance(until)
    def call():
        function = model.function(list(values), outputs)
        for _ in range(100):
            function(list(values.values()))
    return {
        "run": model.run,
        "ensemble": lambda: model.ensemble(sweep, outputs, threads=1),
        "function": call,
        "start": step,
        "sensitivity": lambda: sdcore.sensitivity(model, ranges, outputs, 64),
        "calibrate": lambda: sdcore.calibrate(model, ranges, observed),
        "optimize": lambda: sdcore.optimize(model, ranges, maximize=outputs[0]),
        "check": model.check,
        "diagram": lambda: sdcore.diagram(model).save("diagram.svg"),
        **{end: lambda end=end: model.save("model" + end) for end in (".sd", ".mdl", ".xmile")},
    }
def seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began
def measure(path, moved):
    values = {name: value for name, (value, _) in moved.items()}
    outputs = sorted({output for _, output in moved.values()})
    changed = {name: 1.02 * value for name, value in values.items()}
    observed = sdcore.load(path).run(changed, outputs).to_dataframe()
    found = {}
    for name in sys.argv[3:] or calls(sdcore.load(path), values, outputs, observed):
        os.environ["SDCORE_CACHE"] = tempfile.mkdtemp(dir=".")
        action = calls(sdcore.load(path), values, outputs, observed)[name]
        try:
            found[name] = seconds(action), min(seconds(action) for _ in range(3))
        except (sdcore.Error, ImportError, KeyError):  # the release needs Graphviz, and has faults
            continue
        settle()
    return found
with open("small.sd", "w") as file:
    file.write("time = 0 to 9\\nparam a = 1\\naux x = smooth(a * time, 3)")
measure("small.sd", {"a": (1, "x")})
print(json.dumps(measure(sys.argv[1], json.loads(sys.argv[2]))))
"""


def main():
    ratios = defaultdict(list)
    for name, path, inputs in published():
        if path.stat().st_size > LARGEST or any(inputs.values()):
            continue
        try:
            moved = python("-c", CHOOSE, path, released=True)
        except CalledProcessError:
            continue
        ours, theirs = both(CALLS, path, moved, *sys.argv[1:]) if json.loads(moved) else ({}, {})
        for call in theirs.keys() - ours.keys():
            print(name, call, "works only in the release")
        for call in filter(theirs.get, ours):
            ratios[call].append(np.divide(theirs[call], ours[call]))
            pairs = zip(ours[call], theirs[call], strict=True)
            print(name, call, *(f"{1000 * a:.1f} and {1000 * b:.1f} ms;" for a, b in pairs))
    print("| Call | Models | First: median and least | Again: median and least |")
    for call, found in ratios.items():
        cells = (f"{np.median(own):.2f}x, {own.min():.2f}x" for own in np.transpose(found))
        print(f"| {call} | {len(found)} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
