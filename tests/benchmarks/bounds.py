"""Where the time goes in the waits and sweeps that are furthest from their targets."""

import json
import os
import tempfile
import time
import warnings
from contextlib import ExitStack
from functools import partial
from unittest import mock

import numpy as np
from peers import WORK, best, sdeverywhere_seconds_per_run, show
from released import python
from waiting import LARGE, case

import sdcore
from sdcore.engines.native import operations

STAGES = """
import collections, json, pkgutil, sys, time
spent, inner = collections.Counter(), [0.0]
def timed(stage, function):
    def call(*arguments, **options):
        began = time.perf_counter()
        inner.append(0.0)
        result = function(*arguments, **options)
        inner[-2] += (taken := time.perf_counter() - began)
        spent[stage] += taken - inner.pop()
        return result
    return call
load = timed("imports", pkgutil.resolve_name)
load("numpy"), load("llvmlite.binding")
spent["NumPy and LLVM"] = spent.pop("imports")
for stage, home, name in [
    ("reading", "io.loading", "_read"),
    ("flattening", "compiler.flatten", "flatten"),
    ("passes", "running.plans", "specialise"),
    ("assembling", "engines.native.assemble", "assemble"),
    ("LLVM, after the cache", "engines.native.jit", "_interruptibly"),
    ("the cache", "support.shelves:Shelf", "_write"),
    ("the run", "running.runner:Runner", "run"),
    ("xarray", "running.results", "dataset"),
]:
    setattr(owner := load(f"sdcore.{home}"), name, timed(stage, getattr(owner, name)))
model = load("sdcore:load")
timed("the rest", lambda: model(sys.argv[1], files=json.loads(sys.argv[2])).run())()
print(json.dumps(spent))
"""


def stages():
    for name, (path, files) in ("BSM", case(LARGE["BSM"])), ("World3", (WORK["world3"].path, {})):
        script = "-c", STAGES, path, json.dumps(files)
        rounds = [json.loads(python(*script, released=False)) for _ in range(3)]
        parts = (f"{stage} {1000 * min(r[stage] for r in rounds):.0f}" for stage in rounds[0])
        print(f"{name}, empty cache, ms:", ", ".join(parts), flush=True)


def new_memory(size=400_000_000):
    """A virtual machine hands free memory back to its host, and is slow to get it again."""
    time.sleep(10)
    first, again = (best(lambda: np.empty(size // 8).fill(1), 1) for _ in range(2))
    print(f"filling {size / 1e6:.0f} MB: {first:.2f} s after a pause, and then {again:.2f} s")


def sweep(runs=4000):
    """With parts of the work left out, which gives other numbers."""
    work, apply = WORK["world3"], operations.apply

    def multiplying(function, name, *args):
        if name == "/" and isinstance(args[1], float):
            return apply(function, "*", args[0], 1 / args[1])
        return apply(function, name, *args)

    reciprocals = mock.patch.object(operations, "apply", multiplying)
    cases = {
        "as it is": ([], work.values(runs)),
        "with products for quotients of constants": ([reciprocals], work.values(runs)),
        "with runs that cross tables' points together": ([], np.full(runs, 1e12)),
        "with both": ([reciprocals], np.full(runs, 1e12)),
    }
    peer = sdeverywhere_seconds_per_run("world3")
    for label, (patches, values) in cases.items():
        with ExitStack() as stack:
            cache = stack.enter_context(tempfile.TemporaryDirectory())
            for patch in (mock.patch.dict(os.environ, SDCORE_CACHE=cache), *patches):
                stack.enter_context(patch)
            model, params = sdcore.load(work.path), {work.parameter: values}
            call = partial(model.ensemble, params, work.outputs, threads=1)
            show(f"world3 sweep {label}, against SDEverywhere", best(call, 30) / runs, peer)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with mock.patch.dict(os.environ, SDCORE_CPU_FEATURES="-avx512f"):
        sweep()
    stages()
    new_memory()
