"""A model that was read before, if none of the files that it came from has changed since."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any

from sdcore.ir import build
from sdcore.running.plans import Structure
from sdcore.support import files, traces, version
from sdcore.support.shelves import Shelf, catch_up

WORTH_KEEPING = 0.02  # seconds of reading
SINGLETONS = (build.ZERO, build.ONE, build.NAN)  # which passes know by identity


def recalled(arguments: Iterable[Any], read: Callable[[], Structure]) -> Structure:
    """What `read` gives for the `arguments`, with the same warnings."""
    try:
        call = os.getcwd(), _spelt(list(arguments))
    except (OSError, TypeError):
        return read()
    catch_up()
    shelf = Shelf(version.fingerprint(), SINGLETONS)
    if structure := _recall(shelf, call):
        return structure
    began = time.thread_time()
    with traces.tracing() as trace:
        structure = read()
    if shelf.name and trace.sound and time.thread_time() - began >= WORTH_KEEPING:
        entry = trace.warnings, structure.module, copy(structure.flat.studied())
        structure.shelf = shelf.put((call, trace.answers), entry)
        shelf.put(call, list(trace.answers))
    return structure


def _recall(shelf: Shelf, call: object) -> Structure | None:
    """One entry has the questions of the last reading, and their answers lead to the model."""
    if not (asked := shelf.get(call)):
        return None
    found = None
    with suppress(OSError, ValueError, RuntimeError):  # which reading will then report
        found = shelf.get((call, {question: traces.answer(question) for question in asked[0]}))
    if not found:
        return None
    (warnings, module, flat), shelf = found
    if (inputs := files.inputs.get()) is not None:
        inputs.update(Path(path) for name, path, *_ in asked[0] if name == traces.digest.__name__)
    for message in warnings:
        traces.warn(message)
    return Structure(module, None, flat, shelf)


def _spelt(value: Any) -> Any:
    """Arguments that only name files. Tables in memory are not kept."""
    if value is None or type(value) is str or isinstance(value, Path):
        return value
    if type(value) in (list, tuple):
        return [_spelt(item) for item in value]
    raise TypeError(value)
