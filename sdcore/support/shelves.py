"""Keeping the stages of a compile on disk, each under the one that it was made from.

Entries are written in arrears, so that the wait for LLVM can be spent on them.
"""

from __future__ import annotations

import atexit
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar

from sdcore.support import cache, limits, records

T = TypeVar("T")

MOST_ARREARS = 16  # entries, each of which holds on to its memory

_arrears: deque[Callable[[], None]] = deque()


@atexit.register
def catch_up() -> None:
    """Write all that has been put on shelves. Threads that race here can only lose entries."""
    while True:
        try:
            write = _arrears.popleft()
        except IndexError:
            return
        write()


@dataclass(eq=False)
class Shelf:
    """The place for all that is made from one entry. It is empty until that has a `name`.

    The name is of that entry's very bytes, so its nodes can be referred to by number.
    """

    name: str | None = None
    nodes: Sequence[object] = ()
    parent: Shelf | None = None  # whose nodes come first

    def fetch(
        self, identity: object, make: Callable[[], T], *, later: bool = False
    ) -> tuple[T, Shelf]:
        """What `make` gives or once gave, and the shelf for what is made from that.

        It may be written `later`, if machine code is likely to be made from it.
        """
        if found := self.get(identity):
            return found
        made = make()
        shelf = self.put(identity, copy(made))  # without what it may work out meanwhile
        if not later:
            catch_up()
        return made, shelf

    def get(self, identity: object) -> tuple[Any, Shelf] | None:
        if not (self.name and (found := cache.read(self._entry(identity)))):
            return None
        with limits.compiling(), suppress(UnpicklingError):
            value, nodes = records.load(found[0], self.nodes)
            return value, Shelf(found[1], [*self.nodes, *nodes], self)
        return None

    def put(self, identity: object, value: object) -> Shelf:
        """It is written by the next `catch_up`, and must stay as it is until then."""
        if not ((self.name or self.parent) and (home := cache.folder())):
            return NOWHERE
        shelf = Shelf(parent=self)
        _arrears.append(partial(self._write, home, identity, value, shelf))
        if len(_arrears) > MOST_ARREARS:
            catch_up()
        return shelf

    def _write(self, home: Path, identity: object, value: object, shelf: Shelf) -> None:
        if not self.name:
            return
        with limits.compiling(), suppress(RuntimeError):  # as another thread studies a dimension
            content, nodes = records.dump(value, self._numbers)
            shelf.nodes = [*self.nodes, *nodes]
            shelf.name = cache.write(home, self._entry(identity), content)

    @cached_property
    def _numbers(self) -> dict[int, int]:
        earlier = self.parent._numbers if self.parent else {}
        return earlier | dict(zip(map(id, self.nodes[len(earlier) :]), count(len(earlier))))

    def _entry(self, identity: object) -> str:
        return cache.named([str(self.name), repr(identity)])


NOWHERE = Shelf()
