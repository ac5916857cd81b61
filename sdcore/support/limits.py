"""Sizes past which input is refused. Each is far above real use."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from sdcore.errors import Error
from sdcore.support import collector

FILE_BYTES = 256 * 2**20
UNPACKED_BYTES = 512 * 2**20  # of a workbook
SHEET_CELLS = 20_000_000  # in the rectangle that a sheet or a table of results spans
NESTING = 2_000  # levels of one expression, where each operator of a chain is a level
CALL_DEPTH = 40  # components within components, and imports within imports
INSTANCES = 20_000  # the calls that one call of a component expands to
VARIABLES = 1_000_000  # with those that expansion makes
DIMENSION_ELEMENTS = 1_000_000
ELEMENTS = 50_000_000  # over all variables of a model, and in the loops of one equation
LINKS = 2_000_000  # between elements on feedback loops, for their scores
STEPS = 1_000_000_000
BUFFER_BYTES = 4 * 2**30  # the delay buffers of the runs in progress on one thread
_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if os.name == "posix" else 2**34
RESULT_BYTES = max(1, _memory >> 31) << 30  # half of the machine's memory, in whole GiB


def allow_nesting() -> None:
    """Let the passes, which recurse over expressions, reach the nesting limit."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 12 * NESTING))


@contextmanager
def compiling() -> Iterator[None]:
    """Allow deep nesting, and pause the cycle collector, which would rescan a growing model."""
    allow_nesting()
    with collector.paused():
        yield


def check_runs(runs: int, parameters: int) -> None:
    """Whatever becomes of the results, each run's number and parameters are held in memory."""
    # Sampling and laying them out for the engine take a few copies at once.
    size = 4 * 8 * runs * (parameters + 1)
    check_memory(size, f"the parameters of {runs:,} runs alone", "make fewer runs")


def check_memory(size: float, what: str, remedy: str) -> None:
    """Refuse to hold `size` bytes, if that is too many."""
    if size > RESULT_BYTES:
        raise Error(
            f"{what} would take {size / 2**30:,.1f} GiB, past the limit of "
            f"{RESULT_BYTES >> 30} GiB; {remedy}"
        )
