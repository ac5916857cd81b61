"""From the flat model's index tables back to subscripts.

An equation is first tried over whole dimensions. Whatever cannot be said that way raises `Split`,
and the equation is tried again for the parts or the elements of that dimension.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from sdcore import ir
from sdcore.ir.dimensions import Dimension
from sdcore.support.arrays import Integers
from sdcore.syntax import tree
from sdcore.syntax.tree import key
from sdcore.translators.writers.plain import FreshNames, Piece, Roles, Target

POINT = ir.Axis(1)  # takes over an axis that is fixed at one position


@dataclass(eq=False, slots=True)
class Range(ir.Axis):
    """A dimension that the written equation runs over, or sums over."""

    dimension: Dimension
    summed: bool = False

    @property
    def subscript(self) -> tree.Expr:
        return (tree.Each if self.summed else tree.Name)(self.dimension.name)


class Split(Exception):
    """The positions of a range need separate equations: in `parts`, or else one by one."""

    def __init__(self, axis: ir.Axis, parts: Iterable[Sequence[int]] | None = None) -> None:
        self.axis, self.parts = axis, parts or [[at] for at in range(axis.size)]


@lru_cache(1 << 12)
def point(position: int) -> tuple[ir.Axis, Integers]:
    return POINT, np.array([position])


def view(index: ir.Index, at: ir.Choices) -> ir.Index:
    """An index in terms of ranges, in a form that is the same wherever it reads the same."""
    if not index.terms:
        return index
    base, moves = index.base, {a: table for a, table in index.terms.items() if a not in at}
    for axis, table in index.terms.items():
        if axis in at:
            via, positions = at[axis]
            if via.size == 1:
                base += table.item(positions.item(0))
            else:
                moves[via] = moves.get(via, 0) + table[positions]
    if not moves:
        return ir.Index(base)
    base += sum(table.item(0) for table in moves.values())
    moves = {axis: table - table[0] for axis, table in moves.items()}
    return ir.Index(base, {axis: table for axis, table in moves.items() if table.any()})


def identity(index: ir.Index) -> tuple[object, ...]:
    return index.base, frozenset((axis, table.tobytes()) for axis, table in index.terms.items())


def fixed(index: ir.Index) -> int:
    """The one offset that an index reads."""
    for axis in index.terms:
        raise Split(axis)
    return index.base


def uniform(values: np.ndarray, index: ir.Index) -> np.generic:
    """The one value that an index reads."""
    if not index.terms:
        return values[index.base]
    grid = values[index.grid(list(index.terms))]
    for place, axis in enumerate(index.terms):
        parts: dict[bytes, list[int]] = {}
        for at, cells in enumerate(np.moveaxis(grid, place, 0)):
            parts.setdefault(cells.tobytes(), []).append(at)
        if len(parts) > 1:
            raise Split(axis, parts.values())
    return grid.flat[0]


def coordinates(
    cells: Integers, shape: Sequence[int], axes: Sequence[ir.Axis]
) -> Iterator[tuple[ir.Axis, Integers]]:
    """For each side of `shape`, the one axis that moves `cells` along it, and their positions."""
    if not axes:  # as in all that is written element by element
        cell, stride = int(cells), math.prod(shape)
        for size in shape:
            yield point(cell // (stride := stride // size) % size)
        return
    for positions in np.unravel_index(cells, shape) if shape else ():
        moving = [at for at in range(len(axes)) if np.ptp(positions, axis=at).any()]
        if len(moving) > 1:
            raise Split(axes[moving[0]])
        if moving:
            axis = axes[moving[0]]
            yield axis, np.moveaxis(positions, moving[0], -1).reshape(-1, axis.size)[0]
        else:
            yield point(positions.item(0))


class Ranges:
    """The dimensions of the written model, renamed where their names are taken."""

    def __init__(
        self,
        dimensions: Iterable[Dimension],
        names: FreshNames,
        target: Target,
        elements: Mapping[str, str],
    ) -> None:
        """`elements` has the new names of those that need one, by key."""
        self.target = target
        alike: dict[object, Dimension] = {}
        self.written: dict[Dimension, Dimension] = {}
        for old in dimensions:
            if (same := (key(old.name), old.keys)) not in alike:
                labels = tuple(elements.get(key(e), e) for e in old.elements)
                alike[same] = Dimension(names.fresh(old.name), labels, old.numbers)
            self.written[old] = alike[same]
        self.dimensions = list(alike.values())
        self.listing = {dimension.keys: dimension for dimension in reversed(self.dimensions)}
        self.range = cache(lambda dim, summed: Range(len(dim.elements), dim, summed))

    def subscripts(self, dims: Sequence[Dimension], index: ir.Index) -> tuple[tree.Expr, ...]:
        """How a reference to a variable over `dims` is written."""
        axes, shape = list(index.terms), [len(dimension.elements) for dimension in dims]
        found: list[tree.Expr] = []
        places = coordinates(index.grid(axes), shape, axes)
        for dimension, (axis, positions) in zip(dims, places, strict=True):
            if not isinstance(axis, Range):
                found.append(tree.Name(dimension.elements[positions[0]]))
                continue
            follows = tuple(dimension.keys[at] for at in positions) == axis.dimension.keys
            # The same elements in another order are a mapping, which is written out.
            ordered = axis.size < len(dimension.keys) or axis.dimension.keys == dimension.keys
            within = self.target.subranges and ordered
            if not (follows and (within or axis.dimension is dimension)) or axis.subscript in found:
                raise Split(axis)
            found.append(axis.subscript)
        return tuple(found)

    def summed(self, axis: ir.Axis, body: ir.Expr) -> Range | None:
        """The dimension that a reduction's axis runs over, going by the variables that it reads."""
        for node in ir.walk(body):
            if isinstance(node, ir.Ref) and node.variable.dims and axis in node.index.terms:
                others = {other: point(0) for other in node.index.terms if other is not axis}
                cells = node.index.select(others).grid([axis])
                places = coordinates(cells, node.variable.shape, [axis])
                for dimension, (mover, positions) in zip(node.variable.dims, places, strict=True):
                    if mover is axis and (part := self.part(self.written[dimension], positions)):
                        return self.range(part, summed=True)
        return None

    def part(self, dimension: Dimension, positions: Sequence[int] | Integers) -> Dimension | None:
        keys = tuple(dimension.keys[at] for at in positions)
        if keys == dimension.keys:
            return dimension
        return self.listing.get(keys) if self.target.subranges else None

    def pieces(self, places: Sequence[Range], write: Callable[[ir.Choices], Roles]) -> list[Piece]:
        """As few pieces as `write` manages, which is told what each covers of each place."""
        if not places:
            return [Piece((), roles)] if (roles := write({})) else []
        whole = {p: (self.range(p.dimension, summed=False), np.arange(p.size)) for p in places}
        pending: list[dict[ir.Axis, tuple[ir.Axis, Integers]]] = [dict(whole)]  # type: ignore[arg-type]
        found = []
        while pending:
            chosen = pending.pop()
            try:
                self._check(chosen)
                roles = write(chosen)
            except Split as split:
                place = next(p for p in reversed(places) if chosen[p][0] is split.axis)
                parts = self._parts(place, [chosen[place][1][list(at)] for at in split.parts])
                pending += [chosen | {place: part} for part in reversed(list(parts))]
                continue
            where = [
                axis.dimension if isinstance(axis, Range) else place.dimension.elements[at[0]]
                for place, (axis, at) in zip(places, chosen.values(), strict=True)
            ]
            found += [Piece(tuple(where), roles)] if roles else []
        return found

    def _check(self, chosen: ir.Choices) -> None:
        axes = [axis for axis, _ in chosen.values() if axis is not POINT]
        divided = any(axis is POINT and place.size > 1 for place, (axis, _) in chosen.items())
        for axis in axes:
            if axes.count(axis) > 1 or (divided and not self.target.subranges):
                raise Split(axis)

    def _parts(self, place: Range, parts: Iterable[Integers]) -> Iterator[tuple[ir.Axis, Integers]]:
        for positions in parts:
            if len(positions) > 1 and (part := self.part(place.dimension, positions)):
                yield self.range(part, summed=False), positions
            else:
                yield from map(point, positions.tolist())
