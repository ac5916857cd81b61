"""Published modules against SDEverywhere's JavaScript and its Emscripten build, all in Node.

`emcc` must be on the PATH: `micromamba create -p FOLDER -c conda-forge emscripten`. If its
Binaryen is older than 121, install that apart and name its folder in EM_BINARYEN_ROOT.
"""

import json
import shutil
import subprocess
import time

from peers import BUILDS, SDEVERYWHERE, WORK, show

import sdcore

HOME = BUILDS / "published"
RUNTIME = "@sdeverywhere/runtime@0.2.6"
# The rounds take turns, so that other work on the machine disturbs all alike.
SCRIPT = """
import { createSynchronousModelRunner } from "@sdeverywhere/runtime";
import generated from "./build/peer.js";
import emscripten from "./emscripten.mjs";

const [key, outputs, values] = JSON.parse(process.argv[1]);
const began = performance.now();
const { run } = await import("./model.mjs");
const rows = run().time.length, ready = (performance.now() - began) / 1e3;
const runner = createSynchronousModelRunner(await generated()), held = runner.createOutputs();
const c = await emscripten(), given = c._malloc(8), found = c._malloc(8 * rows * outputs.length);
const ways = [
  (value) => run({ [key]: value })[outputs[0]][rows - 1],
  (value) => runner.runModelSync([value], held).varSeries[0].points[rows - 1].y,
  (value) => {
    c.HEAPF64[given / 8] = value;
    c._runModel(given, found);
    return c.HEAPF64[found / 8 + rows - 1];
  },
];
const best = ways.map(() => Infinity);
for (let round = 0; round < 30; round++) {
  ways.forEach((way, at) => {
    const start = performance.now();
    values.forEach(way);
    best[at] = Math.min(best[at], (performance.now() - start) / 1e3 / values.length);
  });
}
console.log(JSON.stringify([ready, best, ways.map((way) => way(values[0]))]));
"""


def peers(name):
    """The folder with both of the peer's builds."""
    work, folder = WORK[name], HOME / name
    if not (HOME / "node_modules").exists():
        install = ["npm", "install", "--silent", "--prefix", HOME, SDEVERYWHERE, RUNTIME]
        subprocess.run(install, check=True)
    if not (folder / "emscripten.mjs").exists():
        folder.mkdir(exist_ok=True)
        spec = {"inputVarNames": [work.parameter], "outputVarNames": work.outputs}
        (folder / "spec.json").write_text(json.dumps(spec))
        (folder / "package.json").write_text('{"type": "module"}')
        shutil.copyfile(work.path.with_name("for-sdeverywhere.mdl"), folder / "peer.mdl")
        for form in ("js", "c"):
            generate = ["generate", "--outformat", form, "--spec", "spec.json", "peer.mdl"]
            subprocess.run([HOME / "node_modules/.bin/sde", *generate], cwd=folder, check=True)
        source = HOME / "node_modules/@sdeverywhere/cli/src/c"
        runtime = [path for path in source.glob("*.c") if path.name != "main.c"]
        flags = [
            "-O3",
            "-sEXPORTED_FUNCTIONS=_runModel,_malloc",
            "-sEXPORTED_RUNTIME_METHODS=HEAPF64",
        ]
        command = ["emcc", *flags, "build/peer.c", *runtime, f"-I{source}", "-o", "emscripten.mjs"]
        subprocess.run(command, cwd=folder, check=True)
    return folder


def main():
    for name, work in WORK.items():
        folder, model, start = peers(name), sdcore.load(work.path), time.process_time()
        sdcore.publish(model, folder / "model.mjs", work.parameter, work.outputs)
        seconds, size = time.process_time() - start, (folder / "model.mjs").stat().st_size
        values = work.values(50 if name == "world3" else 3).tolist()
        asked = json.dumps([work.parameter, work.outputs, values])
        command = ["node", "--input-type=module", "-e", SCRIPT, asked]
        ready, (ours, *theirs), ends = json.loads(subprocess.check_output(command, cwd=folder))
        assert max(ends) - min(ends) < 1e-3 * abs(ends[0]), ends
        print(
            f"{name}: published in {seconds:.1f} s as {size / 1e3:.0f} kB, "
            f"first run {ready * 1e3:.0f} ms after the import began"
        )
        show(f"{name}, against JavaScript", ours, theirs[0])
        show(f"{name}, against Emscripten", ours, theirs[1])


if __name__ == "__main__":
    main()
