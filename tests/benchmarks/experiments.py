"""Streaming, threads, sensitivity and calibration on World3. Pass a number of runs for a trial."""

import itertools
import resource
import sys
import time
from functools import partial
from unittest import mock

import numpy as np
from peers import WORK, best, sdeverywhere_seconds_per_run, world3

import sdcore
from sdcore.experiments.fitting.trials import Trials

OUTPUTS = WORK["world3"].outputs
PARAMETERS = [
    "initial nonrenewable resources",
    "industrial capital output ratio 1",
    "average life of industrial capital 1",
    "land yield factor 1",
    "life expectancy normal",
]
PIECE = 20_000  # runs of the bare ensemble at a time, since a million would not fit in memory


def seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def streaming(model, ranges, runs):
    def bands(threads, runs=runs):
        return model.ensemble(
            outputs=OUTPUTS, vary=ranges, runs=runs, summary=True, threads=threads
        )

    def bare(threads):
        return model.ensemble(outputs=OUTPUTS, vary=ranges, runs=min(runs, PIECE), threads=threads)

    bands(2, PIECE)
    streamed = {threads: seconds(lambda threads=threads: bands(threads)) for threads in (1, 2)}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    print(f"{runs:,} runs to bands: peak memory {peak / 1e6:,.0f} MB (target: under 1,000)")
    plain = {n: best(lambda n=n: bare(n)) * runs / min(runs, PIECE) for n in (1, 2)}
    for n in (1, 2):
        ratio = streamed[n] / plain[n]
        print(f"bands over bare, {n} thread(s): {ratio:.2f} ({streamed[n]:.1f} s; target: under 2)")
    for label, times in (("bare", plain), ("bands", streamed)):
        print(f"two threads over one, {label}: {times[1] / times[2]:.2f}x (target: 1.7)")


def sensitivity(model, ranges):
    whole = best(lambda: sdcore.sensitivity(model, ranges, OUTPUTS, 2048, threads=1), 3)
    runs = 2048 * (len(ranges) + 2)
    bare = best(lambda: model.ensemble(outputs=OUTPUTS, vary=ranges, runs=runs, threads=1), 3)
    print(f"Sobol analysis over its simulation: {(whole - bare) / bare:.2f} (target: under 1)")


def calibration(model, ranges):
    truth = {name: np.interp(0.8, [0, 1], bounds) for name, bounds in ranges.items()}
    exact, random = model.run(truth, OUTPUTS, times=range(1900, 2101, 5)), np.random.default_rng(0)
    noisy = exact.map(lambda series: series + random.normal(0, series.std() / 50, series.shape))
    peer = sdeverywhere_seconds_per_run("world3")
    cases = itertools.product(
        ("multistart", "local", "global"), [("exact", exact), ("noisy", noisy)]
    )
    for search, (label, observed) in cases:
        fit = partial(sdcore.calibrate, model, ranges, observed, search=search, threads=1)
        with mock.patch.object(
            Trials, "slopes", autospec=True, side_effect=Trials.slopes
        ) as slopes:
            found = fit()
        # Without exact slopes, each set of them takes a further run for each parameter.
        runs, ours = found.evaluations + slopes.call_count * len(ranges), best(fit, 20)
        error = max(abs(found.params[name] / truth[name] - 1) for name in truth)
        print(
            f"{search} fit, {label} data: {runs * peer / ours:.2f}x SDEverywhere "
            f"(target: 2); {runs:,} runs in {ours * 1e3:.1f} ms, error {error:.0e}"
        )


def main(runs=1_000_000):
    model = sdcore.load(world3())
    own = model.run(outputs=PARAMETERS)
    ranges = {name: (0.8 * float(value), 1.2 * float(value)) for name, value in own.items()}
    streaming(model, ranges, runs)
    sensitivity(model, ranges)
    calibration(model, ranges)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
