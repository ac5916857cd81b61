"""A run and its slopes as a C function, so that a sampler can call it without Python."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from sdcore.engines.native.assembler import Function, Module, Value
from sdcore.engines.native.jit import Code, compiled
from sdcore.engines.native.kernel import NativeMachine
from sdcore.engines.native.layout import ENTRY
from sdcore.support.arrays import Floats


class Callback:
    """At `address` is `int64 f(uint64 n, double *x, double *slopes, double *value, void *data)`.

    With `addresses` as its data, it repeats the machine's last run with `axes @ x` in `inputs`, and
    gives the slopes along `x`. It returns 1 if the run failed or a result is not finite, and else
    0. One thread at a time may call it.
    """

    def __init__(
        self, machine: NativeMachine, cells: Sequence[Floats], axes: Floats | None = None
    ) -> None:
        """`cells` are views of the machine's inputs, value, slopes and verdict, in that order."""
        assert all(view.flags.c_contiguous for view in cells)
        self.cells = [*cells] if axes is None else [*cells, axes.copy(), axes.T.copy()]
        places = [machine.kernel.code.address, machine.address]
        self.addresses = np.array([*places, *(view.ctypes.data for view in self.cells)])
        self.machine, self.address = machine, _code(axes is not None).address


@cache
def _code(turned: bool) -> Code:
    module = Module(1)
    code = Function(module, ENTRY, [("i64", False), *[("ptr", False)] * 4])
    code.linkage = "external"
    count, x, slopes, value, data = code.parameters
    run, frame, inputs, result, found, verdict = (code.load(data, at, "ptr") for at in range(6))

    def total(term: Callable[[Value], Value]) -> Value:
        def round_(at: Value, sum_: Value) -> tuple[Value, Value, Value]:
            return at + 1 < count, at + 1, sum_ + term(at)

        return code.repeat([code.coerce(0, "i64"), code.coerce(0.0)], round_)[1]

    def copy(source: Value, target: Value, place: int) -> Value:
        """Through the matrix at a place in the data. Gives 0 if all is finite, and else NaN."""

        def product(row: Value) -> Value:
            cells = code.offset(code.load(data, place, "ptr"), row * count)
            return total(lambda at: code.load(cells, at) * code.load(source, at))

        def stored(at: Value) -> Value:
            code.store(number := product(at) if turned else code.load(source, at), target, at)
            return number * 0.0

        return total(stored)

    copy(x, inputs, 6)
    code.lines.append(f"call void {run.name}({frame})")
    code.store(height := code.load(result, 0), value, 0)
    sound = copy(found, slopes, 7) + (height + code.load(verdict, 0)) * 0.0
    code.finish(code.binary("!=", sound, 0.0).cast("zext", "i64"))
    return Code(compiled(str(module), tuned=True))
