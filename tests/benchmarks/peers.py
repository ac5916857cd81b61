"""The models and the other engines that the benchmarks measure against.

SDCORE_CORPUS names the folder of published models. The peers are installed and built on first
use, under the user's cache folder, and need npm and gcc.
"""

import csv
import ctypes
import json
import os
import shutil
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs
from released import settle

CORPUS = Path(os.environ.get("SDCORE_CORPUS", Path(__file__).parents[3] / "shared" / "corpus"))
BUILDS = platformdirs.user_cache_path("sdcore-benchmarks")
SDEVERYWHERE = "@sdeverywhere/cli@0.7.49"


class Work(NamedTuple):
    path: Path
    parameter: str
    low: float
    high: float
    outputs: list[str]

    def values(self, runs):
        return np.random.default_rng(0).uniform(self.low, self.high, runs)


WORK = {
    "world3": Work(
        CORPUS / "real/world3/wrld3-03.mdl",
        "initial nonrenewable resources",
        5e11,
        2e12,
        ["population", "industrial output", "persistent pollution index"],
    ),
    "c-learn": Work(
        CORPUS / "real/c-learn/c-learn.mdl",
        # The hardest case: of all constants that move the outputs, it reaches the most work, 90%.
        "One year",
        0.995,
        1.005,
        [
            "Temperature change from preindustrial[Deterministic]",
            "Atm conc CO2[Deterministic]",
            "Sea Level Rise[Deterministic]",
        ],
    ),
}


def world3():
    return WORK["world3"].path


def cases():
    """Each case of the corpus: its name, its path and the arguments that load it."""
    with open(CORPUS / "cases.tsv", encoding="utf-8", newline="") as file:
        for case in csv.DictReader(file, delimiter="\t"):
            data = [CORPUS / path for path in case["data"].split(";") if path]
            alias, _, target = case["files"].partition("=")
            inputs = {"data": data or None, "files": {alias: CORPUS / target} if alias else None}
            yield case["model"], CORPUS / case["model"], inputs


def published():
    return [(name.split("/")[1], *rest) for name, *rest in cases() if name.startswith("real/")]


def show(label, ours, theirs):
    print(
        f"{label}: {theirs / ours:.2f}x ({ours * 1e6:,.1f} and {theirs * 1e6:,.1f} us)", flush=True
    )


def best(action, rounds=5):
    """The shortest time of several, which is the least disturbed by other work."""
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
        settle()
    return min(times)


def sdeverywhere(name, work=None):
    """The model as SDEverywhere's C, cut down to the same input and outputs, as a function."""
    work = work or WORK[name]
    spec = {"inputVarNames": [work.parameter], "outputVarNames": work.outputs}
    vector = "-mno-avx512f" if "-avx512f" in os.environ.get("SDCORE_CPU_FEATURES", "") else "-O3"
    folder = BUILDS / f"{name} {work.parameter}{vector}".replace(" ", "-")
    package = BUILDS / "node_modules/@sdeverywhere/cli"
    if not (library := folder / "model.so").exists():
        folder.mkdir(parents=True, exist_ok=True)
        if not package.exists():
            subprocess.run(
                ["npm", "install", "--silent", "--prefix", BUILDS, SDEVERYWHERE], check=True
            )
        adapted = work.path.with_name("for-sdeverywhere.mdl")
        shutil.copyfile(adapted if adapted.exists() else work.path, folder / "peer.mdl")
        (folder / "spec.json").write_text(json.dumps(spec))
        generate = ["generate", "--outformat", "c", "--spec", "spec.json", "peer.mdl"]
        subprocess.run([BUILDS / "node_modules/.bin/sde", *generate], cwd=folder, check=True)
        runtime = [p for p in (package / "src/c").glob("*.c") if p.name != "main.c"]
        # These flags give a library the same code as a program would have.
        linking = ["-shared", "-Wl,-Bsymbolic", "-fvisibility=protected", "-fPIC"]
        flags = ["-O3", "-march=native", vector, "-fno-semantic-interposition", *linking]
        sources = [folder / "build/peer.c", *runtime, f"-I{package / 'src/c'}"]
        subprocess.run(["gcc", *flags, *sources, "-lm", "-o", library], check=True)
    code = ctypes.CDLL(str(library))
    code.runModel.argtypes = [ctypes.c_void_p] * 2
    for getter in (code.getInitialTime, code.getFinalTime, code.getSaveper):
        getter.restype = ctypes.c_double
    rows = round((code.getFinalTime() - code.getInitialTime()) / code.getSaveper()) + 1
    given, results = np.empty(1), np.empty((len(work.outputs), rows))
    addresses = given.ctypes.data, results.ctypes.data

    def run(value, into=None):
        given[0] = value
        code.runModel(addresses[0], addresses[1] if into is None else into.ctypes.data)
        return results

    return run


def sdeverywhere_seconds_per_run(name, runs=200):
    run, values = sdeverywhere(name), WORK[name].values(runs).tolist()
    return best(lambda: [run(value) for value in values]) / runs
