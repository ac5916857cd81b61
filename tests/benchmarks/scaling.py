"""Generated models, far larger than published ones: time and memory should grow in proportion."""

import os
import subprocess
import sys
import tempfile

SCRIPT = """
import resource, sys, time, sdcore, xarray
xarray.Dataset(coords={"time": [0.0]})  # its first Dataset imports more
text = sys.stdin.read()
start = time.perf_counter()
sdcore.parse(text).run()
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


def equations(count):
    sector = """
param k{i} = 0.{i}1
aux gap{i} = max(0, s{j} - s{i}) * effect(s{i} / 100)
aux seen{i} = smooth(gap{i}, 3)
flow f{i} = if seen{i} > 1 then k{i} * seen{i} else exp(-s{i})
stock s{i}
    init {i} % 90
    inflow f{i}"""
    sectors = [sector.format(i=i, j=(i * 7 + 1) % (count // 5)) for i in range(count // 5)]
    return "table effect = (0, 1), (0.5, 0.7), (1, 0)" + "".join(sectors)


def elements(count):
    return f"""
time = 0 to 100 save 50
dim A = 1..1000
dim B = 1..{count // 4000}
aux share[A, B] = level / sum(level, over=A)
aux seen[A, B] = smooth(share, 3)
stock level[A, B]
    init A + B
    rate seen - 0.01 * level"""


def steps(count):
    return f"""
time = 0 to {count} save 1000
stock x
    init 1
    rate sin(time) - pipeline(x, 2) / 9"""


def _belts(clock, options):
    return f"""
time = {clock}
aux wait = 20 + 10 * sin(time / 30)
flow arriving = delay_material(2 + sin(time), wait, 0) + delay_information(1, wait, 0)
flow served
flow done
stock waiting
    init 0
    inflow arriving
    outflow served
    queue
stock belt
    init 0
    inflow served
    conveyor transit wait, capacity 80, whole{options}"""


LEAKING = "\n    outflow done, lost\nflow lost = 0.1\n    leak"


def belts(count):
    return _belts(f"0 to {count} save 1000", LEAKING)


def belts_in_shorter_steps(count):
    return _belts(f"0 to 1000 step {1000 / count} save 10", ", ordered\n    outflow done")


def leaks_in_shorter_steps(count):
    """A leak takes from every slat, so this one grows with the square of the steps."""
    return _belts(f"0 to 1000 step {1000 / count} save 10", LEAKING)


def chain(count):
    links = [f"aux x{i} = x{i + 1} * 0.999 + 1" for i in range(count)]
    return "\n".join([*links, f"aux x{count} = time"])


def recurrence(count):
    return f"dim N = 1..{count}\naux x[N] = x[N - 1] * 0.999 + 1\n    [1] = time"


def measure(text):
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"SDCORE_CACHE": cache}
        command = [sys.executable, "-P", "-c", SCRIPT]
        return map(float, subprocess.check_output(command, input=text, text=True, env=env).split())


def main():
    sizes = {
        equations: 50_000,
        elements: 20_000_000,
        steps: 10_000_000,
        belts: 500_000,
        belts_in_shorter_steps: 500_000,
        leaks_in_shorter_steps: 100_000,
        chain: 10_000,
        recurrence: 100_000,
    }
    for make, size in sizes.items():
        (small, small_memory), (large, large_memory) = (
            measure(make(n)) for n in (size // 10, size)
        )
        print(
            f"{make.__name__}, {size // 10:,} and {size:,}: {small:.2f} and {large:.2f} s, "
            f"{small_memory:.0f} and {large_memory:.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
