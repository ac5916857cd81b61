"""Running a batch in slices short enough for Ctrl-C to be noticed, on one thread or several."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from importlib import import_module

from sdcore.engines import Batch, Kernel
from sdcore.support import collector

SLICE_COST = 100_000_000  # operations between looks at signals: milliseconds, or at worst 0.1 s
FEWEST_STEPS = 2  # in a slice, since each slice repeats one step
PATIENCE = 0.1  # seconds between looks at signals, while other threads work

Progress = Callable[[float], object]  # is told each share of the job that gets done

_wanted: ContextVar[str | None] = ContextVar("wanted", default=None)


@contextmanager
def importing_meanwhile(library: str | None) -> Iterator[None]:
    """A run that leaves a processor idle imports a library that its results are going to need."""
    token = _wanted.set(None if library in sys.modules else library)
    try:
        yield
    finally:
        _wanted.reset(token)


def _stride(cost: int) -> int:
    return max(FEWEST_STEPS, SLICE_COST // cost)


def spans(first: int, last: int, cost: int) -> Iterator[tuple[int, int]]:
    """The first and last step of each slice, where a step takes `cost`. There is at least one."""
    stride = _stride(cost)
    return ((step, min(step + stride, last)) for step in range(first, max(last, first + 1), stride))


def drive(
    kernel: Kernel,
    batch: Batch,
    last: int,
    cost: int,
    threads: int | None,
    progress: Progress | None,
) -> None:
    runs = len(batch.keys)
    cost *= kernel.lanes
    blocks = max(1, _stride(cost) // (last + 1))  # more than one only if each fits in one slice
    starts = range(0, runs, blocks * kernel.block)
    pending, stop = iter(starts), threading.Event()
    errors: list[BaseException] = []

    def guarded(task: Callable[[], object]) -> None:
        try:
            task()
        except BaseException as error:
            errors.append(error)
            stop.set()

    def work() -> None:
        machine = kernel.machine(batch)
        for start in pending:
            chunk = range(start, min(start + starts.step, runs))
            for first, end in spans(0, last, cost):
                if stop.is_set():
                    return
                machine.run(chunk, first, end, first == 0)
                if progress:
                    progress(len(chunk) / runs * ((end - first) / last if last else 1))

    allowed = threads or processors()
    tasks: list[Callable[[], object]] = [work] * (min(len(starts), allowed) - 1)
    if len(starts) < allowed and (library := _wanted.get()):
        # Not on this thread, where Ctrl-C would leave the library half imported for good.
        tasks.append(collector.paused()(partial(import_module, library)))
    helpers = [threading.Thread(target=guarded, args=[task], daemon=task is work) for task in tasks]
    try:
        for helper in helpers:
            helper.start()
        guarded(work)
        for helper in helpers:
            while helper.is_alive():  # on Windows, Ctrl-C cannot end a wait
                helper.join(PATIENCE)
    finally:
        stop.set()
    if errors:
        raise errors[0]


def processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
