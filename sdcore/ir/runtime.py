"""What generated NumPy code calls. It needs only NumPy, so saved modules can include it."""

import math
from typing import Any

import numpy as np

GOLDEN = 0x9E3779B97F4A7C15
SCRAMBLE = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))  # SplitMix64's
ONE_BITS = 0x3FF << 52
FRACTION_BITS = (1 << 52) - 1


def mix(bits: Any) -> Any:
    """Scramble unsigned 64-bit integers, which may be either engine's."""
    for shift, factor in SCRAMBLE:
        bits = (bits ^ (bits >> shift)) * factor
    return bits


def random_bits(keys: Any, stream: int, element: Any, step: Any) -> Any:
    """The bits of a number in [1, 2). Only the last mix differs between runs."""
    return (mix(keys ^ mix(mix(element * GOLDEN + stream) + step * GOLDEN)) >> 12) | ONE_BITS


def run_key(seed: Any, run: Any) -> Any:
    return mix(mix(seed + GOLDEN) + run * GOLDEN)


def run_keys(seed: int, runs: Any) -> Any:
    return run_key(np.array([seed], np.uint64), np.asarray(runs, np.uint64))


def draw(keys: Any, stream: int, element: Any, step: int) -> Any:
    elements = np.asarray(element, np.uint64)[..., None]
    return random_bits(keys, stream, elements, np.uint64(step)).view(float) - (1 - 2.0**-53)


def mantissa(x: Any) -> Any:
    return ((np.asarray(x, float).view(np.uint64) & FRACTION_BITS) | ONE_BITS).view(float)


def exponent(x: Any) -> Any:
    return ((np.asarray(x, float).view(np.uint64) >> 52) & 0x7FF) - 1023.0


def scale(x: Any, y: Any) -> Any:
    return np.where((x == 0) | (y == 0), 0.0, x * y)


def _ln_gamma(x: float) -> float:
    return math.inf if x > 2.5e305 or (x <= 0 and x % 1 == 0) else math.lgamma(x)


ln_gamma = np.vectorize(_ln_gamma, otypes=[float])
erfc = np.vectorize(math.erfc, otypes=[float])


def combine(function: Any, values: Any, shape: tuple[int, ...], rank: int) -> Any:
    """Reduce over the leading `shape`, strictly in order, leaving `rank` axes and the runs."""
    values = np.asarray(values)
    rest = ((1,) * (rank + 1) + values.shape)[-rank - 1 :]
    rows = np.broadcast_to(values, shape + rest).reshape(-1, *rest)
    return function.accumulate(rows)[-1]


def whole(value: Any, low: int, high: int) -> Any:
    """An integer within bounds, whatever the value."""
    return np.fmin(np.fmax(value, low), high).astype(np.int64)


def needed(counts: Any, size: int) -> int:
    """The most positions of a loop that any run needs. If that is NaN, it is all."""
    most = np.max(counts)
    return int(max(most, 1)) if most < size else size


def gather(storage: Any, offsets: Any) -> Any:
    """Rows of (elements, runs) storage, where each run may want another row."""
    storage = np.atleast_2d(storage)
    return storage[offsets, np.arange(storage.shape[1])]


def past(ring: Any, elements: Any, step: int, lag: Any) -> tuple[Any, Any]:
    """A ring as plain storage, and the offsets in it of what was pushed `lag` steps ago."""
    slots, size, runs = ring.shape
    slot = (step - whole(lag, 0, slots)) % slots
    return ring.reshape(-1, runs), slot * size + np.asarray(elements)[..., None]


def scatter(storage: Any, offsets: Any, values: Any, adding: bool) -> None:
    """The converse of `gather`. When adding, offsets may repeat."""
    runs = np.arange(storage.shape[1])
    if adding:
        rows, runs, values = np.broadcast_arrays(offsets, runs, values)
        np.add.at(storage, (rows, runs), values)
    else:
        storage[offsets, runs] = values


def lookup(segments: Any, directory: Any, table: Any, x: Any) -> Any:
    """Read the tables numbered `table`. A row is (lower end, upper end, x, y, slope)."""
    x = np.minimum(np.maximum(x, segments[0, 0]), -segments[0, 0])
    if np.ndim(table) == 0:
        first, end = directory[table], directory[table + 1]
        row = first + segments[first + 1 : end, 0].searchsorted(x, "right")
    else:
        row, end = directory[table][..., None], directory[table + 1][..., None]
        for bit in reversed(range(int((end - row).max()).bit_length())):
            trial = np.minimum(row + (1 << bit), end - 1)
            row = np.where(segments[trial, 0] <= x, trial, row)
    return segments[row, 3] + (x - segments[row, 2]) * segments[row, 4]
