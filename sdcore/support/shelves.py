"""Keeping the stages of a compile on disk, each under the one that it was made from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pickle import UnpicklingError
from typing import Any, TypeVar

from sdcore.support import cache, limits, records

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Shelf:
    """The place for all that is made from one entry. Without a `name`, nothing is kept.

    The name is of that entry's very bytes, so its nodes can be referred to by number.
    """

    name: str | None = None
    nodes: Sequence[object] = ()
    parent: Shelf | None = None  # whose nodes come first

    def fetch(self, identity: object, make: Callable[[], T]) -> tuple[T, Shelf]:
        """What `make` gives or once gave, and the shelf for what is made from that."""
        if found := self.get(identity):
            return found
        made = make()
        return made, self.put(identity, made)

    def get(self, identity: object) -> tuple[Any, Shelf] | None:
        if not (self.name and (found := cache.read(self._entry(identity)))):
            return None
        with limits.compiling(), suppress(UnpicklingError):
            value, nodes = records.load(found[0], self.nodes)
            return value, Shelf(found[1], [*self.nodes, *nodes], self)
        return None

    def put(self, identity: object, value: object) -> Shelf:
        if not (self.name and cache.folder()):
            return NOWHERE
        with limits.compiling():
            content, nodes = records.dump(value, self._numbers)
        return Shelf(cache.write(self._entry(identity), content), [*self.nodes, *nodes], self)

    @cached_property
    def _numbers(self) -> dict[int, int]:
        earlier = self.parent._numbers if self.parent else {}
        return earlier | dict(zip(map(id, self.nodes[len(earlier) :]), count(len(earlier))))

    def _entry(self, identity: object) -> str:
        return cache.named([str(self.name), repr(identity)])


NOWHERE = Shelf()
