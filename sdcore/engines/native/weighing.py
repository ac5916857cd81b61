"""Weighing particles and drawing them anew, in fewer passes than NumPy would make."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from sdcore.engines.native import elementary
from sdcore.engines.native.assembler import Function, Module, Value
from sdcore.engines.native.jit import Code, compiled
from sdcore.engines.native.layout import ENTRY
from sdcore.support.arrays import Floats

LANES = 16  # on any processor, so that sums round alike
FAINTEST = 1 - elementary.EXP_RANGE  # of a log weight below the best; any less counts as none


class Scales:
    """Works on `logs` and `verdicts`, which hold equal groups of particles, one after another.

    `weigh` fills `found` with each group's largest log weight, the sums of the weights beside that
    one and of their squares, and the number of particles that failed. `draw` fills `survivors`.
    """

    def __init__(self, logs: Floats, verdicts: Floats, groups: int) -> None:
        assert logs.flags.c_contiguous and verdicts.flags.c_contiguous
        self.found, self.survivors = np.empty((groups, 4)), np.empty(len(logs), np.int64)
        self._offsets = np.empty(groups)
        self._arrays = (
            logs,
            verdicts,
            np.empty(len(logs)),
            self.found,
            self._offsets,
            self.survivors,
        )
        addresses = (array.ctypes.data for array in self._arrays)
        self._frame = np.array([groups, len(logs) // groups, *addresses])
        self._address = self._frame.ctypes.data

    def weigh(self) -> None:
        _code(_weigh).call(self._address)

    def draw(self, offsets: Floats) -> None:
        """Systematic resampling, with an offset between 0 and 1 for each group."""
        self._offsets[:] = offsets
        _code(_draw).call(self._address)


@cache
def _code(work: Callable[..., None]) -> Code:
    code = Function(Module(LANES), ENTRY, [("ptr", False)])
    code.linkage = "external"
    groups, size = (code.load(code.parameters[0], at, "i64") for at in (0, 1))
    arrays = [code.load(code.parameters[0], at, "ptr") for at in range(2, 8)]

    def group(number: Value) -> tuple[Value, Value]:
        work(number, number * size, (number + 1) * size, *arrays)
        return number + 1 < groups, number + 1

    code.repeat([code.coerce(0, "i64")], group)
    code.finish()
    return Code(compiled(str(code.module), tuned=True))


def _along(
    first: Value, end: Value, step: int, start: Sequence[Value], body: Callable[..., list[Value]]
) -> Sequence[Value]:
    """A loop that may have no rounds. `body` takes a position and the values so far."""
    code = first.function

    def round_(at: Value, *values: Value) -> list[Value]:
        return [at + step < end, at + step, *body(at, *values)]

    def loop() -> Sequence[Value]:
        return code.repeat([first, *start], round_)[1:]

    results: Sequence[Value] = code.branch(first < end, loop, lambda: start)
    return results


def _totals(
    first: Value, end: Value, names: Sequence[str], terms: Callable[[Value, bool], list[Value]]
) -> Sequence[Value]:
    """Sums or maxima of terms, which are asked for in vectors, and singly for the remainder."""
    code, middle = first.function, end - ((end - first) & (LANES - 1))

    def combine(totals: Sequence[Value], more: Sequence[Value]) -> list[Value]:
        parts = zip(names, totals, more, strict=True)
        return [a + b if name == "+" else code.select(a > b, a, b) for name, a, b in parts]

    start = [code.coerce(0.0 if name == "+" else -math.inf, wide=True) for name in names]
    wide = _along(first, middle, LANES, start, lambda at, *old: combine(old, terms(at, True)))
    totals = [total.lane(0) for total in wide]
    for lane in range(1, LANES):
        totals = combine(totals, [total.lane(lane) for total in wide])
    return _along(middle, end, 1, totals, lambda at, *old: combine(old, terms(at, False)))


def _weigh(group: Value, first: Value, end: Value, *arrays: Value) -> None:
    code, (logs, verdicts, weights, found, _, _) = group.function, arrays

    def sound(at: Value, wide: bool) -> list[Value]:
        log = code.load(logs, at, wide=wide) + code.load(verdicts, at, wide=wide)  # 0 or NaN
        code.store(kept := code.select(usable := log < math.inf, log, -math.inf), weights, at)
        return [kept, code.select(usable, 0.0, 1.0)]

    def weighed(at: Value, wide: bool) -> list[Value]:
        log = code.load(weights, at, wide=wide) - most
        # If all are impossible, this is NaN, and all weigh the same.
        weight = elementary.exp(code.select(log > FAINTEST, log, 0.0))
        code.store(weight := code.select(log <= FAINTEST, 0.0, weight), weights, at)
        slight = code.select(weight > 1e-150, weight, 0.0)  # whose square would be slow
        return [weight, slight * slight]

    most, failed = _totals(first, end, ("max", "+"), sound)
    for place, value in enumerate([most, *_totals(first, end, "++", weighed), failed]):
        code.store(value, found, group * 4 + place)


def _draw(group: Value, first: Value, end: Value, *arrays: Value) -> None:
    """Each particle signs the first of the evenly spaced marks that lie beyond those before it."""
    code, (_, _, weights, found, offsets, survivors) = group.function, arrays
    size = (end - first).cast("sitofp", "double")
    scale, offset = size / code.load(found, group * 4 + 1), code.load(offsets, group)

    def clear(at: Value) -> list[Value]:
        code.store(first, survivors, at)
        return []

    def sign(at: Value, before: Value) -> list[Value]:
        weight, mark = code.load(weights, at), (before * scale + offset).cast("fptosi", "i64")
        # To save a branch, one that can have no mark signs its own weight, which is now spent.
        able, spent = (mark < end - first) & (weight > 0), code.offset(weights, at)
        code.store(at, code.select(able, code.offset(survivors, first + mark), spent), 0)
        return [before + weight]

    def spread(at: Value, last: Value) -> list[Value]:
        signed = code.load(survivors, at, "i64")
        code.store(last := code.select(signed > last, signed, last), survivors, at)
        return [last]

    _along(first, end, 1, [], clear)
    _along(first, end, 1, [code.coerce(0.0)], sign)
    _along(first, end, 1, [first], spread)
