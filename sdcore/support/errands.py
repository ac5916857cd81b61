"""Work that goes on beside its caller, and that must not be cut off."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress


class Errand(threading.Thread):
    """An exit or a fork waits for it: the one would free what LLVM uses, the other copy its locks.

    If it fails, it is as if it had never begun.
    """

    def __init__(self, work: Callable[[], object]) -> None:
        super().__init__(daemon=False)
        self._work = work
        self.start()

    def run(self) -> None:
        with suppress(Exception):
            vars(self).pop("_work")()


def finish() -> None:
    for thread in threading.enumerate():
        if isinstance(thread, Errand):
            thread.join()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=finish)
