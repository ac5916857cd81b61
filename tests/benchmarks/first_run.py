"""From file to results with an empty cache, for every model of the corpus, beside PySD.

Each measurement is a child of a process that has imported both libraries, so imports are left out.
PySD works on a copy, and is stopped once it has taken twice our time.
"""

import multiprocessing
import os
import resource
import shutil
import sys
import tempfile
import time
import warnings
from pathlib import Path

import pysd
import xarray
from peers import cases

import sdcore
import sdcore.engines.native.kernel


def ours(path, inputs, folder):
    os.environ["SDCORE_CACHE"] = folder
    start = time.perf_counter()
    sdcore.load(path, **inputs).run()
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def theirs(path, inputs, folder):
    copy = Path(shutil.copytree(path.parent, Path(folder, "copy"), copy_function=shutil.copyfile))
    copy.chmod(0o700)
    start = time.perf_counter()
    read = pysd.read_vensim if path.suffix.lower() == ".mdl" else pysd.read_xmile
    try:
        read(copy / path.name).run()
    except Exception:
        return None
    return time.perf_counter() - start


def in_child(function, *arguments, timeout=None):
    with (
        tempfile.TemporaryDirectory() as folder,
        multiprocessing.get_context("fork").Pool(1) as pool,
    ):
        return pool.apply_async(function, (*arguments, folder)).get(timeout)


def main(names=("",)):
    warnings.simplefilter("ignore")
    xarray.Dataset(coords={"time": [0.0]})  # its first Dataset imports more
    measured, ratios, stopped = {}, {}, 0
    for name, path, inputs in cases():
        if not any(part in name for part in names):
            continue
        try:
            seconds, _ = measured[name] = in_child(ours, path, inputs)
        except sdcore.Error:
            print(f"{name} does not load")
            continue
        try:
            if peer := in_child(theirs, path, inputs, timeout=2 * seconds + 1):
                ratios[name] = peer / seconds
        except multiprocessing.TimeoutError:
            stopped += 1
    for name in sorted(measured, key=measured.get, reverse=True)[:5]:
        print("{}: {:.2f} s, {:.0f} MB".format(name, *measured[name]))
    print(f"most memory: {max(memory for _, memory in measured.values()):.0f} MB")
    print(f"of {len(measured)} cases, PySD finished {len(ratios)} and was stopped on {stopped}")
    ranked = sorted(ratios, key=ratios.get)
    print(f"against PySD: median {ratios[ranked[len(ranked) // 2]]:.1f}x")
    print(f"slower than PySD: {sum(ratio < 1 for ratio in ratios.values())}")
    for name in ranked[:3]:
        print(f"{name}: {ratios[name]:.2f}x")


if __name__ == "__main__":
    main(sys.argv[1:] or ("",))
