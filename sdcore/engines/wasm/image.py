"""A program and its batch as a WebAssembly module and the contents of its memory.

`machine.js` knows only the addresses that it is told.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from sdcore.engines import Batch
from sdcore.engines.native import jit
from sdcore.engines.native.assemble import assemble
from sdcore.engines.native.assembler import Function, Module
from sdcore.engines.native.layout import ENTRY, Slot
from sdcore.engines.wasm import binary
from sdcore.errors import Error
from sdcore.ir import Variable, runtime
from sdcore.ir.program import Column, Program
from sdcore.support import cache

TARGET = "wasm32-unknown-unknown", "mvp", "+nontrapping-fptoint,+sign-ext"
FRAME = 2**13  # the cells before it are the stack
MOST_CELLS = 2**27  # a GiB, which browsers on phones still grant


class Image:
    """Addresses count cells of eight bytes. The `kept` variables can be read after a run."""

    def __init__(self, program: Program, batch: Batch, kept: Iterable[Variable] = ()) -> None:
        self.program, self.batch = program, batch
        stored = replace(program, state=(*program.state, *kept))
        self.text, _, self.layout = assemble(stored, lanes=1, tuned=True, fused=False)
        frame, _, workspace = self.layout.framed(program.rings, batch.rings)
        known = [column for column in program.columns if not isinstance(column, Column)]
        filled: dict[Slot, Any] = {
            Slot.NUMBERS: self.layout.numbers.array(),
            Slot.INTEGERS: self.layout.integers.array(),
            Slot.SEGMENTS: batch.segments,
            Slot.DIRECTORY: batch.directory,
            Slot.FIXED: batch.fixed,
            Slot.KEYS: batch.keys,
            Slot.SAVES: np.append(batch.saves, -1),
        }
        sizes = {slot: array.size for slot, array in filled.items()}
        sizes |= {Slot.WORK: workspace, Slot.SERIES: batch.series.size}
        sizes |= {Slot.CONSTANTS: batch.constants.size}
        self.starts: dict[Slot, int] = {}
        self.size = FRAME + len(frame) + sum(map(len, known))
        for slot, size in sizes.items():
            self.starts[slot], frame[slot] = self.size, 8 * self.size
            self.size += size
        if self.size > MOST_CELLS:
            raise Error(
                f"a run would need {8 * self.size / 2**30:,.1f} GiB, past the limit of 1 GiB for "
                "WebAssembly; publish fewer outputs or times"
            )
        frame[[Slot.STRIDE, Slot.END_RUN, Slot.FRESH]] = 1
        self.data: list[Any] = [frame, *known, *filled.values()]

    def columns(self) -> list[tuple[int, int, int]]:
        """Each output's address, the cells from one row to the next, and its size."""
        found, known = [], FRAME + len(self.data[0])
        for column in self.program.columns:
            if not isinstance(column, Column):
                found.append((known, 0, len(column)))
                known += len(column)
            elif column.store == "series":
                start = self.starts[Slot.SERIES] + column.start
                found.append((start, self.program.row.size, column.size))
            else:
                found.append((self.starts[Slot.CONSTANTS] + column.start, 0, column.size))
        return found

    def address(self, variable: Variable) -> int:
        return self.starts[Slot.WORK] + self.layout.offsets[variable]

    def description(self, opened: int, stored: Callable[[bytes], int]) -> dict[str, Any]:
        """What a machine is made from, with the numbers of the bytes that are `stored` apart.

        The last `opened` of the fixed inputs are the open ones.
        """
        inputs = self.starts[Slot.FIXED] + self.batch.fixed.size
        return {
            "module": stored(self._module()),
            "data": [stored(array.tobytes()) for array in self.data if array.size],
            "cells": self.size,
            "frame": FRAME,
            "lastStep": FRAME + Slot.LAST_STEP,
            "key": self.starts[Slot.KEYS],
            "saves": self.starts[Slot.SAVES],
            "work": [self.starts[Slot.WORK], self.starts[Slot.SERIES]],
            "verdict": self.starts[Slot.CONSTANTS],
            "open": [inputs - opened, inputs],
        }

    def _module(self) -> bytes:
        text = f"{self.text}\n{_keying()}"
        unit = cache.remembered((llvmlite.__version__, *TARGET, text), lambda: _compiled(text))
        return binary.finished(unit, [ENTRY, "key"])


def _keying() -> Function:
    code = Function(Module(1), "key", [("i64", False)] * 2)
    code.linkage = "external"
    code.finish(runtime.run_key(*code.parameters))
    return code


def _compiled(text: str) -> bytes:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return jit.compile_for(text, True, *TARGET)
