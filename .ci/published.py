#!/usr/bin/env python3
"""Publish each case with all its parameters and outputs, and compare Node with the native engine.

python .ci/published.py SHARED                 SHARED holds conformance.py and corpus/
python .ci/published.py SHARED world3 delay    cases whose name contains one of these

Each is run as it stands, and with another seed and some parameters changed.
"""

import argparse
import json
import random
import runpy
import subprocess
import sys
from pathlib import Path

import cases
import numpy as np

import sdcore
from sdcore.running import results
from sdcore.running.job import prepare
from sdcore.running.runner import execute

TOLERANCE = 1e-9  # of each series' peak
CHANGED = 5  # parameters
DRIVER = """
import { writeFileSync } from "node:fs";
import { run } from "./model.mjs";
const [inputs, options] = JSON.parse(process.argv[1]);
try {
  const series = Object.values(run(inputs, options));
  writeFileSync("numbers", Buffer.concat(series.map((own) => Buffer.from(own.buffer))));
} catch (error) {
  console.log(error.message);
}
"""


def difference(model: sdcore.Model, folder: Path, params: dict[str, float], seed: int) -> str:
    call = json.dumps([params, {"seed": seed, "run": seed}])
    command = ["node", "--input-type=module", "-e", DRIVER, call]
    refusal = subprocess.check_output(command, cwd=folder, text=True).strip()
    try:
        job = prepare(model.structure, params, None, {"seed": seed}, np.array([seed]))
        outcome = results.concluded(execute(job))
    except sdcore.Error as error:
        return "" if refusal else f"it runs, though the native engine says: {error}"
    if refusal:
        return refusal
    numbers, times = np.fromfile(folder / "numbers"), outcome.job.grid.times
    sizes = [len(times) * target.size for target in job.outputs]
    if len(numbers) != len(times) + sum(sizes) or (numbers[: len(times)] != times).any():
        return "the times differ"
    parts = np.split(numbers[len(times) :], np.cumsum(sizes))
    for number, target in enumerate(job.outputs):
        found, expected = parts[number].reshape(len(times), -1), outcome.values(number)[..., 0]
        peak = np.abs(np.where(np.isfinite(expected), expected, 0)).max(axis=0)
        if not (alike := np.isclose(found, expected, 0, TOLERANCE * peak, equal_nan=True)).all():
            row, at = np.argwhere(~alike)[0]
            native = np.broadcast_to(expected, found.shape)[row, at]
            return f"{target.variable.label(at)} at {times[row]}: {found[row, at]}, not {native}"
    return ""


def fault(model: sdcore.Model, folder: Path) -> str:
    try:
        inputs = sdcore.publish(model, folder / "model.mjs").about["inputs"]
    except sdcore.Error as error:
        return f"not published: {error}"
    single = [entry["key"] for entry in inputs if not entry["labels"]]
    chosen = random.Random(0).sample(single, min(CHANGED, len(single)))
    job = prepare(model.structure, None, [], {})
    starts = job.at_start([job.flat.variables[name] for name in chosen])
    values = {name: 1.05 * own.item() for name, own in zip(chosen, starts, strict=True)}
    params = {name: value for name, value in values.items() if np.isfinite(value)}
    if miss := difference(model, folder, {}, 0):
        return miss
    return (miss := difference(model, folder, params, 1)) and f"with {params}: {miss}"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("shared", type=Path)
    parser.add_argument("names", nargs="*")
    args = parser.parse_args()
    conformance = runpy.run_path(str(args.shared / "conformance.py"))
    corpus = args.shared.resolve() / "corpus"

    def briefly(case: cases.Case, folder: Path) -> str:
        return " ".join(fault(cases.load(case, corpus), folder).split())[:500]

    return cases.judge(cases.named(conformance["read_cases"](corpus), args.names), briefly)


if __name__ == "__main__":
    sys.exit(main())
