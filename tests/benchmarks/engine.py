"""Sweeps and single runs, beside SDEverywhere's C and pysimlin."""

import os
import subprocess
import sys
import tempfile
import warnings

import numpy as np
import simlin
from peers import WORK, best, published, sdeverywhere, sdeverywhere_seconds_per_run, show

import sdcore
from sdcore.engines.native import jit
from sdcore.ir import graph, links

PEER_SCRIPT = """
import simlin, sys
simlin.load(sys.argv[1]).run(analyze_loops=False).results.to_csv(sys.argv[2])
"""
MEMORY_SCRIPT = """
import numpy, resource, sdcore, sys
params = {sys.argv[2]: numpy.linspace(5e11, 2e12, 100_000)}
results = sdcore.load(sys.argv[1]).ensemble(params, sys.argv[3:], threads=1)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024 - results.nbytes / 2**20)
"""


def sweeps():
    for name, runs in (("world3", 20_000), ("c-learn", 4000)):
        against_c(name, runs)


def against_c(name, runs):
    work = WORK[name]
    model, values = sdcore.load(work.path), work.values(runs)
    function = model.function([work.parameter], work.outputs)
    np.testing.assert_allclose(function(values[:1]).T, sdeverywhere(name)(values[0]), 1e-6, 1e-9)
    assert (function(values[:1])[-1] != function(values[1:2])[-1]).all()
    peer = sdeverywhere_seconds_per_run(name)
    one, two = (
        best(lambda n=n: model.ensemble({work.parameter: values}, work.outputs, threads=n)) / runs
        for n in (1, 2)
    )
    show(f"{name} sweep, against SDEverywhere", one, peer)
    show(f"{name} sweep, two threads against one", two, one)
    rows = list(values[:200, None])

    def calls():
        for row in rows:  # the peer keeps no results either
            function(row)

    show(f"{name} function, against SDEverywhere", best(calls) / len(rows), peer)


def everything_kept(runs=1000):
    """The peer keeps the outputs that move, but for the few whose names it cannot take."""
    work = WORK["world3"]
    model, values = sdcore.load(work.path), work.values(runs)
    moving = [name for name, value in model.run().items() if np.ptp(value.values)]
    plain = [name for name in moving if name.replace(" ", "").isalnum()]
    peer = sdeverywhere("world3-all", work._replace(outputs=plain))

    def peer_sweep():
        for value, results in zip(values, np.empty((runs, *peer(values[0]).shape)), strict=True):
            peer(value, results)

    ours = best(lambda: model.ensemble({work.parameter: values}, threads=1), 15) / runs
    show("world3, all outputs, against SDEverywhere", ours, best(peer_sweep) / runs)
    cells = runs * len(moving) * len(model.run().time)
    filling = best(lambda: np.empty(cells).fill(1)) / runs
    show("world3, all outputs, against filling as much new memory", ours, filling)


def memory():
    work = WORK["world3"]
    command = [sys.executable, "-P", "-c", MEMORY_SCRIPT, work.path, work.parameter, *work.outputs]
    print(
        f"world3, 100,000 runs: {float(subprocess.check_output(command)):.0f} MB beside the results"
    )


def published_models(names=()):
    ratios = {}
    for name, path, inputs in published():
        if names and name not in names:
            continue
        try:
            peer = simlin.load(path)
            peer_run = best(lambda peer=peer: peer.run(analyze_loops=False).results, 3)
        except simlin.SimlinError:
            continue
        model = sdcore.load(path, **inputs)
        show(f"{name} run(), against pysimlin", best(model.run, 10), peer_run)
        ours, theirs = final_values(model, peer)
        show(f"{name} sweep, against pysimlin", ours, theirs)
        ratios[name] = theirs / ours
    worst = min(ratios, key=ratios.get)
    median = np.median(list(ratios.values()))
    print(f"{len(ratios)} sweeps: median {median:.0f}x, least {ratios[worst]:.0f}x ({worst})")


def final_values(model, peer):
    """Seconds per run of a sweep over the constant that reaches the most variables."""
    results = model.run()
    # Small whole numbers are mostly switches, which nobody sweeps by a percent.
    constants = [
        name for name, value in results.items() if not value.dims and float(value) not in range(4)
    ]
    controls = {control.name for control in model.flat.controls}
    users = links.dependents(model.flat.equations)
    reach = {
        name: len(graph.reachable([model.flat.variables[name]], users))
        for name in constants
        if name not in controls
    }
    name = max(reach, key=reach.get)
    with peer.simulate() as simulation:

        def peer_run():
            simulation.reset()
            simulation.run_to_end()

        theirs = best(peer_run)
    runs = 8 * int(np.clip(0.5 / theirs, 16, 2000))
    values = {name: float(results[name]) * np.random.default_rng(0).uniform(0.99, 1.01, runs)}
    end = [float(results.time[-1])]
    return best(lambda: model.ensemble(values, times=end, threads=1), 12) / runs, theirs


def command_line():
    path = WORK["world3"].path
    with tempfile.TemporaryDirectory() as folder:

        def seconds(*command, cache=lambda: folder):
            def call():
                # An installed package has its bytecode, so a checkout is let write its own.
                env = os.environ | {"SDCORE_CACHE": cache(), "PYTHONDONTWRITEBYTECODE": ""}
                subprocess.run(
                    [sys.executable, *command, "out.csv"], cwd=folder, env=env, check=True
                )

            return best(call, 7)

        peer = seconds("-c", PEER_SCRIPT, path)
        ours = ("-m", "sdcore", "run", path, "-o")
        show("world3 to CSV, warm cache, against pysimlin", seconds(*ours), peer)
        cold = seconds(*ours, cache=lambda: tempfile.mkdtemp(dir=folder))
        show("world3 to CSV, empty cache, against pysimlin", cold, peer)


def without_avx512():
    if jit.vector_lanes() > 4:
        print("without AVX-512:", flush=True)
        env = os.environ | {"SDCORE_CPU_FEATURES": "-avx512f"}
        subprocess.run([sys.executable, __file__, "sweeps", "everything_kept"], env=env, check=True)


PARTS = [memory, published_models, command_line, sweeps, everything_kept, without_avx512]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in PARTS:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
