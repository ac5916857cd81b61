"""Where a kernel keeps things: its workspace, its pools of constants and its frame of arguments."""

from collections.abc import Sequence
from enum import IntEnum, auto
from typing import Any

import numpy as np

from sdcore.engines.storage import CACHE_LINE
from sdcore.ir import Variable
from sdcore.ir.program import Program
from sdcore.support.arrays import Integers

ENTRY = "simulate"  # the function that takes the frame


class Slot(IntEnum):
    """The 64-bit fields of the frame. After them come each ring's offset and last slot."""

    WORK = 0
    NUMBERS = auto()
    INTEGERS = auto()
    SEGMENTS = auto()
    DIRECTORY = auto()
    FIXED = auto()  # the inputs that all runs share
    PER_RUN = auto()
    KEYS = auto()
    SAVES = auto()  # ends with -1
    SERIES = auto()
    CONSTANTS = auto()
    STREAMING = auto()  # whether rows go to memory past the processor's caches
    STRIDE = auto()  # the runs in the batch
    FIRST_RUN = auto()
    END_RUN = auto()
    FIRST_STEP = auto()
    LAST_STEP = auto()
    FIRST_ROW = auto()
    FRESH = auto()
    RINGS = auto()


class Pool:
    """Arrays that code reads by offset. Keeping them out of the code keeps compiling quick."""

    def __init__(self, kind: type) -> None:
        self.parts: list[Any] = [np.empty(0, kind)]
        self.size = 0
        self.offsets: dict[bytes, int] = {}

    def add(self, values: Any) -> int:
        content = values.tobytes()
        if content not in self.offsets:
            self.offsets[content] = self.size
            self.parts.append(values)
            self.size += len(values)
        return self.offsets[content]

    def array(self) -> Any:
        return np.concatenate(self.parts)

    def __getstate__(self) -> dict[str, Any]:
        """A pool is kept only once it is complete."""
        return {"parts": [self.array()]}


class Layout:
    """Offsets are in doubles. An element that varies between runs has its lanes side by side."""

    def __init__(self, program: Program, lanes: int) -> None:
        self.lanes = lanes
        self.wide = program.varying if lanes > 1 else frozenset()
        self.size = 0
        self.offsets: dict[Variable, int] = {}
        for variable in sorted(program.variables, key=lambda v: (v.size > 1, v not in self.wide)):
            if variable.kind != "ring":
                self.offsets[variable] = self.reserve(variable.size, self.width(variable))
        # A store can bypass the caches if it fills a whole line of theirs.
        self.streams = 8 * lanes >= CACHE_LINE
        self.staged = self.reserve(program.row.size, lanes) if self.streams else 0
        self.numbers, self.integers = Pool(np.float64), Pool(np.int64)
        self.tuned_cost = 0  # of a step of quick code, in routines that are tuned all the same

    def width(self, variable: Variable) -> int:
        return self.lanes if variable in self.wide else 1

    def reserve(self, elements: int, width: int) -> int:
        start = self.size + -self.size % width
        self.size = start + elements * width
        return start

    def framed(
        self, rings: Sequence[Variable], lengths: Sequence[int]
    ) -> tuple[Integers, dict[Variable, slice], int]:
        """A frame that has the rings, their cells, and the size of the workspace with them."""
        frame, cells, size = np.zeros(Slot.RINGS + 2 * len(rings), np.int64), {}, self.size
        for number, (ring, slots) in enumerate(zip(rings, lengths, strict=True)):
            start = size + -size % self.lanes
            size = start + slots * ring.size * self.width(ring)
            cells[ring] = slice(start, size)
            frame[Slot.RINGS + 2 * number :][:2] = start, slots - 1
        return frame, cells, size
