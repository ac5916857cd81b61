"""The loops that are open at a point of the code, and the cells that an index means there."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sdcore import ir
from sdcore.engines.native.assembler import Function, Value
from sdcore.engines.native.layout import Pool
from sdcore.engines.native.spreading import Spread, stride
from sdcore.ir import Axis, Index

Offset = Value | int


class Move(NamedTuple):
    """An offset that is a multiple of a loop's position, or else is `listed` in the pool."""

    position: Value
    step: int = 0
    listed: int | None = None


class Loops:
    def __init__(
        self,
        code: Function,
        pool: Pool,
        integers: Callable[[], Value],
        unrolled: int,
        limits: Mapping[Axis, Callable[[], Value]],
    ) -> None:
        """`integers()` points to the pool. A loop of at most `unrolled` nodes is written out.

        `limits` give how many positions some loops need at present.
        """
        self.limits = limits
        self.code, self.pool, self.integers, self.unrolled = code, pool, integers, unrolled
        self.positions: dict[Axis, Offset] = {}  # of the first lane
        self.rounds: dict[Axis, tuple[Value, int]] = {}  # the present one, and how many there are
        self.joined: Sequence[Axis] = ()  # the axes that lie across the lanes
        self.new: Value | None = None  # the lanes that the round before has not done
        self.pointers: dict[tuple[str, Value, tuple[Move, ...]], Value] = {}  # by their block

    @property
    def spread(self) -> Axis | None:
        """The last of the joined axes, whose position counts through them all."""
        return self.joined[-1] if self.joined else None

    def enter(self, outer: "Loops", handed: Callable[[Value], Value]) -> None:
        """Be within the loops of another function, whose counters are `handed` over."""
        self.rounds = {axis: (handed(at), count) for axis, (at, count) in outer.rounds.items()}
        self.positions = outer.positions | {axis: at for axis, (at, _) in self.rounds.items()}

    def over(
        self,
        axes: Sequence[Axis],
        cost: int,
        body: Callable[[Any], Any],
        total: Value | None = None,
        spread: Spread | None = None,
        forget: Callable[[], None] = lambda: None,
    ) -> Any:
        """Loop over axes, and pass `total` from each round to the next.

        `forget` is called where values in registers may be those of another round.
        """
        if not axes:
            return body(total)
        if spread and spread.axes[1:] and spread.axes[-1] in self.limits:
            spread = Spread(spread.axes[-1:], spread.lanes, masked=True)
        across = spread if spread and spread.axes[0] is axes[0] else None
        *outer, axis = own = across.axes if across else axes[:1]
        code, size = self.code, ir.count(own)
        lanes = across.lanes if across else 1
        rounds = -(-size // lanes)

        def at(position: Offset, total: Value | None) -> Any:
            self.positions |= {**dict.fromkeys(outer, 0), axis: position}
            total = self.over(axes[len(own) :], cost // size, body, total, spread, forget)
            for each in own:
                del self.positions[each]
            return total

        nodes = cost * code.module.lanes if self.spread else cost  # lanes may each need a load
        if not across and axis not in self.limits and (size == 1 or nodes <= self.unrolled):
            for position in range(size):
                total = at(position, total)
            return total

        def round_(number: Value, total: Value | None = None) -> list[Value]:
            self.rounds[axis], position = (number, rounds), number
            if across:
                self.joined, position = own, self._first_lane(number * lanes, size, across.masked)
            total, following = at(position, total), number + 1
            del self.rounds[axis]
            if across:
                self.joined, self.new = (), None
            return [
                (following * lanes if across else following) < needed,
                following,
                *filter(None, [total]),
            ]

        needed = self.limits[axis]() if axis in self.limits else size
        forget()
        results = code.repeat([code.coerce(0, "i64"), *filter(None, [total])], round_)
        forget()
        return results[-1] if total else None

    def _first_lane(self, due: Value, size: int, masked: bool) -> Value:
        code, lanes = self.code, self.code.module.lanes
        if size % lanes == 0:
            return due
        position = code.select(due < size - lanes, due, size - lanes)
        if masked:
            self.new = code.by_lane(True, lambda lane: code.coerce(lane, "i64")) >= due - position
        return position

    def is_fixed(self, index: Index) -> bool:
        """Whether it means one cell, which is known when compiling."""
        return all(isinstance(self.positions[axis], int) for axis in index.terms)

    def offset(self, index: Index, scale: int = 1, shift: Offset = 0, lane: int = 0) -> Offset:
        fixed, moves = self._parts(index, scale, lane)
        return self._moved(moves) + shift + fixed if moves else shift + fixed

    def _parts(self, index: Index, scale: int, lane: int) -> tuple[int, tuple[Move, ...]]:
        """What is known of an offset when compiling, and how the open loops move it."""
        fixed, moves = index.base * scale, []
        for axis, table in index.terms.items():
            position, ahead = self.positions[axis], lane if axis is self.spread else 0
            if isinstance(position, int):
                fixed += int(table[position]) * scale
            elif (step := stride(index, axis)) is not None:
                fixed += (int(table[0]) + ahead * step) * scale
                moves.append(Move(position, step * scale))
            else:
                moves.append(Move(position, listed=self.pool.add(table * scale) + ahead))
        return fixed, tuple(moves)

    def _moved(self, moves: Sequence[Move]) -> Value:
        first, *others = (
            position * step
            if listed is None
            else self.code.load(self.integers(), position + listed, "i64")
            for position, step, listed in moves
        )
        return sum(others, first)

    def cell(
        self, pointer: Value, index: Index, width: int, start: int, lane: int = 0
    ) -> tuple[Value, Offset]:
        """A pointer and an offset. Cells that move alike share the pointer, which is less code."""
        fixed, moves = self._parts(index, width, lane)
        if not moves:
            return pointer, start + fixed
        if any(move.step < 0 for move in moves):  # that pointer could lie before the storage
            return pointer, self._moved(moves) + (start + fixed)
        identity = self.code.block, pointer, moves
        if identity not in self.pointers:
            self.pointers[identity] = self.code.offset(pointer, self._moved(moves))
        return self.pointers[identity], start + fixed

    def element(self, index: Index, shift: Offset = 0) -> Value:
        """The offset in every lane."""
        return self.code.by_lane(
            self.spread in index.terms,
            lambda lane: self.code.coerce(self.offset(index, 1, shift, lane), "i64"),
        )

    def load(self, pointer: Value, index: Index, width: int, start: int = 0) -> Value:
        """From storage in which each element has `width` runs side by side."""
        code, step = self.code, stride(index, self.spread) if self.spread else 0
        if step in (0, 1):
            return code.load(*self.cell(pointer, index, width, start), wide=width + step > 1)
        return code.by_lane(True, lambda at: code.load(*self.cell(pointer, index, 1, start, at)))

    def store(self, value: Any, pointer: Value, index: Index, width: int, start: int = 0) -> None:
        code = self.code
        if self.new:
            value = code.select(self.new, value, self.load(pointer, index, width, start))
        value = code.coerce(value, wide=width > 1 or self.spread is not None)
        if self.spread is None or stride(index, self.spread) == 1:
            code.store(value, *self.cell(pointer, index, width, start))
            return
        for lane in range(value.width):
            code.store(value.lane(lane), *self.cell(pointer, index, 1, start, lane))

    def visit(self, axes: Iterable[Axis]) -> tuple[Offset, int]:
        """Which round this is among all those of the loops over these axes, and their number."""
        number: Offset = 0
        count = 1
        for own, rounds in (self.rounds[axis] for axis in axes if axis in self.rounds):
            number, count = own + number * rounds if count > 1 else own, count * rounds
        return number, count
