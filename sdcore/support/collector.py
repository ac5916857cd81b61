"""Sparing Python's cycle collector the scans of a model, nearly all of which stays alive."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from sdcore.support.errands import Errand

MANY = 10_000  # new objects, whose scans are worth avoiding
MOST_SPARED = 16  # pauses between full collections, which bounds the garbage that can pile up
PYTHONS_OWN = 1000  # frozen objects, of which Python 3.12 has a few hundred

_spared: list[int] = []  # for each pause, the count of full collections at the time


@contextmanager
def paused() -> Iterator[None]:
    """But not for an errand, beside which the user's program may switch the collector."""
    if collecting := gc.isenabled() and not isinstance(threading.current_thread(), Errand):
        gc.disable()
    try:
        yield
    finally:
        if collecting:
            _spare()
            gc.enable()


def _spare() -> None:
    """Move the new objects to the oldest generation, unless the program has frozen its own."""
    if gc.get_count()[0] < MANY or gc.get_freeze_count() > PYTHONS_OWN:
        return
    if (collections := gc.get_stats()[-1]["collections"]) not in _spared:
        _spared.clear()
    if len(_spared) < MOST_SPARED:
        _spared.append(collections)
        gc.freeze()
        gc.unfreeze()
