"""Trees and flat models as bytes. Reading them can make records and arrays, and nothing else.

It is a pickle in which nodes are empty at first. Their fields follow by column, which is several
times as fast both ways and needs no recursion. Nodes that are `known` to both ends go by number.
"""

import copyreg
import io
import pickle
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from datetime import datetime
from functools import cache
from importlib import import_module
from operator import attrgetter
from typing import Any

import numpy as np

# The modules whose classes hold data, and do nothing when they are made.
HOMES = """
    errors support.calendars syntax.tree syntax.library ir ir.dimensions ir.exposure ir.flat
    ir.program ir.tables engines.native.layout
""".split()  # noqa: SIM905
PLAIN = {(kind.__module__, kind.__name__): kind for kind in (datetime, defaultdict, list)}


def _known(number: int) -> Any:
    """Stands for the known nodes."""


def _named_tuple(kind: type, items: tuple[Any, ...]) -> Any:
    """Stands for `tuple.__new__`, which is quicker than a named tuple's own."""


def _array(content: bytes, kind: str, shape: tuple[int, ...]) -> Any:
    return np.frombuffer(content, kind).reshape(shape)


def _scalar(kind: str, value: float) -> Any:
    return np.dtype(kind).type(value)


@cache
def _record(module: str, name: str) -> type:
    if (module, name) in PLAIN:
        return PLAIN[module, name]
    if module.startswith("sdcore.") and module.removeprefix("sdcore.") in HOMES:
        found = vars(import_module(module)).get(name)
        if isinstance(found, type) and found.__module__ == module:
            return found
    raise pickle.UnpicklingError(f"{module}.{name} is no record")


class _Reducers(dict[type, Callable[[Any], Any]]):
    """How to write each class, and the nodes whose fields are yet to be written."""

    def __init__(self, numbers: Mapping[int, int]) -> None:
        self.numbers = numbers
        self.waiting: dict[type, list[object]] = {}
        self[np.ndarray] = lambda array: (_array, (array.tobytes(), array.dtype.str, array.shape))

    def __missing__(self, kind: type) -> Callable[[Any], Any]:
        if issubclass(kind, np.generic):
            self[kind] = lambda value: (_scalar, (value.dtype.str, value.item()))
        elif issubclass(kind, tuple):
            self[kind] = lambda items: (_named_tuple, (kind, tuple(items)))
        elif is_dataclass(kind) and hasattr(kind, "__slots__"):
            self[kind] = self._node(kind)
        else:
            raise KeyError(kind)
        return self[kind]

    def _node(self, kind: type) -> Callable[[Any], Any]:
        wait, number = self.waiting.setdefault(kind, []).append, self.numbers.get
        empty = copyreg.__newobj__, (kind,)  # type: ignore[attr-defined]

        def reduce(node: object) -> Any:
            if (known := number(id(node))) is not None:
                return _known, (known,)
            wait(node)
            return empty

        return reduce


def dump(value: object, known: Mapping[int, int]) -> tuple[bytes, list[object]]:
    """The bytes, and the nodes that are new in them. `known` has the others' numbers by `id`."""
    pickler, nodes = pickle.Pickler(stream := io.BytesIO(), 5), list[object]()
    pickler.dispatch_table = reducers = _Reducers(known)
    pickler.dump(value)
    while batches := [(kind, own.copy()) for kind, own in reducers.waiting.items() if own]:
        for kind, batch in batches:
            reducers.waiting[kind].clear()
            nodes += batch
        pickler.dump([(batch, _columns(kind, batch)) for kind, batch in batches])
    pickler.dump([])
    return stream.getvalue(), nodes


def _columns(kind: type, nodes: list[object]) -> list[list[object]]:
    return [list(map(attrgetter(each.name), nodes)) for each in fields(kind)]


def load(content: bytes, known: Sequence[object]) -> tuple[Any, list[object]]:
    """The value, and the nodes that are new in it."""
    makers = {
        "_known": known.__getitem__,
        "_named_tuple": tuple.__new__,
        "_array": _array,
        "_scalar": _scalar,
    }

    class Reader(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            return makers[name] if module == __name__ else _record(module, name)

    reader, nodes = Reader(io.BytesIO(content)), list[object]()
    value = reader.load()
    while batches := reader.load():
        for batch, columns in batches:
            kind = type(batch[0])
            for each, column in zip(fields(kind), columns, strict=True):
                deque(map(getattr(kind, each.name).__set__, batch, column), maxlen=0)
            nodes += batch
    return value, nodes
