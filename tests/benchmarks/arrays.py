"""One run of a model with thousands of elements, against SDEverywhere's C and the last release."""

import tempfile
from pathlib import Path

import array_models
import numpy as np
import released
from peers import Work, best, sdeverywhere, show

import sdcore

TIMES = """
import json, sys, peers, sdcore
model = sdcore.load(sys.argv[1])
function = model.function(["scale"], ["total"])
print(json.dumps([peers.best(lambda: function([1.0]), 9), peers.best(model.run, 9)]))
"""


def compare(name, path):
    path.write_text(array_models.text(name))
    peer = sdeverywhere(name, Work(path, "scale", 1, 1, ["total"]))
    np.testing.assert_allclose(sdcore.load(path).run(outputs="total").total, peer(1)[0], 1e-9)
    (one, everything), (old_one, old_everything) = released.both(TIMES, path)
    show(f"{name}, one output, against SDEverywhere", one, best(lambda: peer(1), 9))
    show(f"{name}, one output, against the release", one, old_one)
    show(f"{name}, all outputs, against the release", everything, old_everything)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for model in array_models.MODELS:
            compare(model, Path(folder, f"{model}.mdl"))
