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
        super().__init__(target=work, daemon=False)
        self.done = threading.Event()  # after Ctrl-C in `join`, Python takes a thread for ended
        try:
            self.start()
        except RuntimeError:  # no more threads are allowed
            self.done.set()

    def run(self) -> None:
        with suppress(Exception):
            super().run()
        self.done.set()


def finish() -> None:
    """Ctrl-C cannot call off a fork, so it does not end this wait."""
    for thread in threading.enumerate():
        while isinstance(thread, Errand) and not thread.done.is_set():
            with suppress(KeyboardInterrupt):
                thread.done.wait()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=finish)
