"""Dimensions, and which element of one belongs to each position of a loop over another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sdcore.errors import Fault, Span
from sdcore.ir import Axis, Index
from sdcore.support.arrays import Floats, Integers
from sdcore.syntax.tree import key


def counting(size: int) -> Floats:
    return np.arange(1, size + 1, dtype=float)


@dataclass(eq=False)
class Dimension:
    """`numbers` is what each element counts as in arithmetic. A subrange keeps its parent's.

    Each mapping gives, for the elements of a target dimension, the elements of this one.
    """

    name: str
    elements: tuple[str, ...]
    numbers: Floats
    mappings: list[tuple[Dimension, dict[str, str]]] = field(default_factory=list)
    parent: Dimension | None = None  # of a subrange or a second axis

    @property
    def root(self) -> Dimension:
        return self.parent.root if self.parent else self

    def related(self, other: Dimension) -> bool:
        """Whether they are of one family or mapped. Sharing labels is not enough."""
        pairs = ((self, other), (other, self))
        mapped = any(target.root is b.root for a, b in pairs for target, _ in a.mappings)
        return mapped or self.root is other.root

    @cached_property
    def positions(self) -> dict[str, int]:
        return dict(zip(self.keys, range(len(self.keys)), strict=True))

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return self.elements if self._is_numbered else tuple(map(key, self.elements))

    @cached_property
    def _is_numbered(self) -> bool:
        """As a delay's slots are, of which there may be a million."""
        return "".join(self.elements).isdigit()

    def __contains__(self, word: object) -> bool:
        return (str(word).isdigit() or not self._is_numbered) and word in self.positions

    def holds(self, keys: Sequence[str]) -> bool:
        return keys is self.keys or all(element in self.positions for element in keys)


@dataclass(eq=False, slots=True)
class Binding:
    """A loop over some elements of `dimension`, which answers to `names`, best first."""

    dimension: Dimension
    keys: tuple[str, ...]
    names: tuple[str, ...]
    axis: Axis
    # How many elements the left side names, and which of them later equations have left over.
    written: tuple[int, Integers] | None = None
    stands_for: str = ""  # a dimension that follows this loop where no subscript is written
    _indices: dict[Dimension, Index] = field(default_factory=dict, init=False)

    @staticmethod
    def whole(dimension: Dimension, *names: str) -> Binding:
        return Binding(dimension, dimension.keys, names, Axis(len(dimension.elements)))

    def index(self, dimension: Dimension, keys: Sequence[str] | None = None) -> Index:
        """Where the loop's elements, or their counterparts `keys`, lie in a dimension."""
        if keys is not None and keys is not self.keys:
            return Index.along(self.axis, [dimension.positions[element] for element in keys])
        if dimension not in self._indices:
            keys, whole = self.keys, self.keys is dimension.keys
            table = np.arange(len(keys)) if whole else [dimension.positions[key] for key in keys]
            self._indices[dimension] = Index.along(self.axis, table)
        return self._indices[dimension]


Match = tuple[Binding, Sequence[str]]  # a loop, and a dimension's element at each of its positions


def find(bindings: Sequence[Binding], name: str, wanted: Dimension) -> Match | None:
    """The loop that drives the dimension `wanted`, which an equation calls `name`.

    With `dim Coast = Region(south, west)` and `dim Zone = inland, shore -> Region(north, Coast)`,
    the first of these that applies decides:

    1. The innermost loop of that name: `x[Region]` in an equation over Region.
    2. A mapping onto a loop: `tax[Zone]` in an equation over Region.
    3. The only loop whose elements all belong to it: `x[Region]` in an equation over Coast.
    4. A loop's own mapping, read backwards, if it is one to one.

    A name that is marked with `!` goes by the first rule alone.
    """
    inward = bindings[::-1]
    named = [b for b in inward if b.names[0] == name] + [b for b in inward if name in b.names[1:]]
    for binding in named:
        if wanted.holds(binding.keys):
            return binding, binding.keys
    if name.endswith("!"):
        return None
    loops = [binding for binding in inward if not binding.names[0].endswith("!")]
    return _mapped(loops, wanted) or _within(loops, wanted) or _mapped_back(loops, wanted)


def _mapped(loops: Sequence[Binding], wanted: Dimension) -> Match | None:
    """A mapping that names the loop's dimension beats one that merely covers its elements."""
    found = [
        (target is loop.dimension or key(target.name) in loop.names, loop, pairs)
        for loop in loops
        for target, pairs in wanted.mappings
        if all(element in pairs for element in loop.keys)
    ]
    if not found:
        return None
    _, loop, pairs = max(found, key=lambda match: match[0])
    return loop, [pairs[element] for element in loop.keys]


def _within(loops: Sequence[Binding], wanted: Dimension) -> Match | None:
    inside = [loop for loop in loops if wanted.holds(loop.keys)]
    if len(inside) > 1:  # a loop over a single element gives way
        inside = [loop for loop in inside if loop.axis.size > 1]
    return (inside[0], inside[0].keys) if len(inside) == 1 else None


def _mapped_back(loops: Sequence[Binding], wanted: Dimension) -> Match | None:
    for loop in loops:
        for _, pairs in loop.dimension.mappings:
            back = {own: other for other, own in pairs.items() if other in wanted.positions}
            if len(back) == len(wanted.elements) and all(own in back for own in loop.keys):
                return loop, [back[element] for element in loop.keys]
    return None


def pair(
    source: Dimension, target: Dimension, groups: Sequence[Sequence[str]], span: Span | None
) -> dict[str, str]:
    """A mapping that gives each group of the target's elements one element of the source."""
    if len(groups) != len(source.elements):
        groups = [[element] for group in groups for element in group]
    if len(groups) != len(source.elements) or not all(map(target.holds, groups)):
        raise Fault.subscripts(
            f"'{source.name}' does not map onto '{target.name}'",
            span,
            f"List one element or subrange of '{target.name}' for each element of '{source.name}'.",
        )
    return {other: own for own, group in zip(source.keys, groups, strict=True) for other in group}
