"""Compiled programs, and the storage that they run in."""

import math
from typing import Any

import numpy as np

from sdcore.engines import Batch
from sdcore.engines.native.jit import Code, compiled, host, vector_lanes
from sdcore.engines.native.layout import Layout, Slot
from sdcore.engines.storage import CACHE_LINE, aligned
from sdcore.ir import Variable
from sdcore.ir.program import Program
from sdcore.support.arrays import Floats
from sdcore.support.shelves import Shelf

CACHED_BYTES = 2**25  # results that a processor may still hold when they are next read


class NativeKernel:
    """A `tuned` kernel is slower to compile and faster to run. The numbers are the same."""

    def __init__(
        self, program: Program, lanes: int, tuned: bool, steps: float, shelf: Shelf
    ) -> None:
        """Code for a number of `steps` serves for several times as many."""
        self.program, self.tuned = program, tuned
        self.steps = math.inf if tuned else 4 ** round(math.log(max(steps, 1), 4))
        self.lanes = self.block = lanes
        (self.layout, code), _ = shelf.fetch((lanes, self.steps, host()), self._compile)
        self.numbers, self.integers = self.layout.numbers.array(), self.layout.integers.array()
        self.code = Code(*code)

    def _compile(self) -> tuple[Layout, list[bytes]]:
        from sdcore.engines.native.assemble import assemble

        text, busiest, layout = assemble(
            self.program, self.lanes, self.tuned, vector=vector_lanes(), steps=self.steps
        )
        code = [compiled(text, self.tuned)]
        return layout, [*code, compiled(busiest, tuned=True)] if busiest else code

    def machine(self, batch: Batch) -> "NativeMachine":
        return NativeMachine(self, batch)


class NativeMachine:
    def __init__(self, kernel: NativeKernel, batch: Batch) -> None:
        self.kernel, self.batch = kernel, batch
        program, layout, runs = kernel.program, kernel.layout, len(batch.keys)
        assert runs % kernel.lanes == 0 and (runs == 1 or kernel.lanes > 1)
        assert batch.series.shape == (len(batch.saves), program.row.size, runs)
        assert batch.constants.shape == (program.constants.size, runs)
        self.frame, self.rings, size = layout.framed(program.rings, batch.rings)
        self.work = aligned((size,))
        self.work.fill(np.nan)
        self.views: dict[Variable, Floats] = {}
        self.arrays: dict[Slot, Any] = {
            Slot.WORK: self.work,
            Slot.NUMBERS: kernel.numbers,
            Slot.INTEGERS: kernel.integers,
            Slot.SEGMENTS: batch.segments,
            Slot.DIRECTORY: batch.directory,
            Slot.FIXED: batch.fixed,
            Slot.PER_RUN: batch.per_run,
            Slot.KEYS: batch.keys,
            Slot.SAVES: np.append(batch.saves, -1),
            Slot.SERIES: batch.series,
            Slot.CONSTANTS: batch.constants,
        }
        for slot, array in self.arrays.items():
            assert array.flags.c_contiguous
            self.frame[slot] = array.ctypes.data
        self.frame[Slot.STRIDE] = runs
        on_lines = batch.series.ctypes.data % CACHE_LINE == 0
        self.frame[Slot.STREAMING] = on_lines and batch.series.nbytes > CACHED_BYTES
        self.address = self.frame.ctypes.data
        self.framed: object = None  # the arguments that the frame holds

    def run(self, runs: range, first: int, last: int, fresh: bool) -> None:
        if (arguments := (runs, first, last, fresh)) != self.framed:
            assert 0 <= runs.start < runs.stop <= len(self.batch.keys)
            row = self.batch.saves.searchsorted(first)
            self.frame[Slot.FIRST_RUN : Slot.RINGS] = runs.start, runs.stop, first, last, row, fresh
            self.framed = arguments
        self.kernel.code.call(self.address)

    def _cells(self, variable: Variable) -> Floats:
        if (view := self.views.get(variable)) is None:
            layout = self.kernel.layout
            start, width = layout.offsets.get(variable, 0), layout.width(variable)
            cells = self.rings.get(variable, slice(start, start + variable.size * width))
            view = self.views[variable] = self.work[cells].reshape(-1, width)
        return view

    def read(self, variable: Variable) -> Floats:
        return self._cells(variable).copy()

    def write(self, variable: Variable, values: Floats) -> None:
        self._cells(variable)[:] = values
