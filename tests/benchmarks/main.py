"""Print every figure in docs/performance.md: `python tests/benchmarks/main.py [PART ...]`."""

import subprocess
import sys
from pathlib import Path

from sdcore.engines.native import jit

PARTS = [
    "engine",
    "arrays",
    "first_run",
    "waiting",
    "bounds",
    "experiments",
    "intervals",
    "learning",
    "checking",
    "slider",
    "publishing",
    "features",
    "interfaces",
    "scaling",
    "editor",
    "filtering",
    "sampling pelts",
    "sampling ages",
    "posteriors",
    "slopes",
    "explaining",
]

if __name__ == "__main__":
    print(f"{jit.host()[1]}, {jit.vector_lanes()} doubles to a vector", flush=True)
    for part in sys.argv[1:] or PARTS:
        print(f"\n== {part}", flush=True)
        name, *arguments = part.split()
        script = Path(__file__).with_name(f"{name}.py")
        subprocess.run([sys.executable, script, *arguments], check=True)
