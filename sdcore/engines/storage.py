"""Arrays that native code works on."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from sdcore.support.arrays import Floats
from sdcore.support.errands import Errand

CACHE_LINE = 64
PAGE, PORTION = 512, 2**21  # in doubles


def aligned(shape: tuple[int, ...]) -> Floats:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    spare = np.empty(size + CACHE_LINE // 8)
    start = -spare.ctypes.data % CACHE_LINE // 8
    return spare[start : start + size].reshape(shape)


@contextmanager
def claiming(empty: Floats | None) -> Iterator[None]:
    """Meanwhile, touch the pages of a large array: the system is slow to hand over new memory."""
    if empty is None or empty.size <= PORTION:
        yield
        return
    cells, done = empty.reshape(-1), threading.Event()

    def touch() -> None:
        for start in range(0, cells.size, PORTION):
            if not done.is_set():
                cells[start : start + PORTION : PAGE] = 0

    errand = Errand(touch)
    try:
        yield
    finally:
        done.set()
        errand.done.wait()
