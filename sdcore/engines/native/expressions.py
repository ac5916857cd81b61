"""Expressions as the instructions of one LLVM function."""

import math
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from sdcore import ir
from sdcore.engines.native import lookups, operations, spreading
from sdcore.engines.native.assembler import Function, Module, Value
from sdcore.engines.native.layout import Layout, Slot
from sdcore.engines.native.loops import Loops, Offset
from sdcore.ir import Expr, Statement, Variable
from sdcore.ir.primitives import PRIMITIVES
from sdcore.ir.program import Program

UNROLLED_NODES = 64  # a loop is written out if that takes no more nodes than this
SKIPPED_COST = 12  # a branch of a conditional that costs this much is jumped over when unused
IDENTITIES = {"+": -0.0, "*": 1.0, "min": math.inf, "max": -math.inf}

Number = Value | float


class Stores:
    """Remembers where variables are stored, to strike out the stores that nothing loads."""

    def __init__(self, kept: Iterable[Variable]) -> None:
        self.loaded = set(kept)
        self.lines: list[tuple[Variable, Function, slice]] = []

    def strike_unread(self) -> None:
        for variable, function, lines in self.lines:
            if variable not in self.loaded:
                function.lines[lines] = [""] * (lines.stop - lines.start)


class Shared(NamedTuple):
    """What the functions of a kernel have in common."""

    program: Program
    layout: Layout
    stores: Stores
    tuned: bool
    called: Container[Statement] = ()  # the statements that are left to routines
    call: Callable[[Any, Sequence[Statement]], None] = lambda body, statements: None


class Expressions:
    """Every part of a kernel has the same parameters, so that parts can be split anywhere."""

    PARAMETERS: tuple[str, ...] = ("ptr", "ptr", "i64", "i64", "ptr", "i1")

    def __init__(self, module: Module, shared: Shared, name: str = "") -> None:
        self.shared = shared
        self.program, self.layout, self.stores, self.tuned, *_ = shared
        kinds = [(kind, False) for kind in self.PARAMETERS]
        self.code = code = Function(module, name or f"part{len(module.functions)}", kinds)
        self.work, self.frame, self.run, self.step, self.row, self.last = code.parameters[:6]
        self.slots_read: dict[Slot, Value] = {}
        limits = {axis: partial(self.limit, axis) for axis in self.program.limits}
        integers, unrolled = partial(self.field, Slot.INTEGERS), UNROLLED_NODES * self.tuned
        self.loops = Loops(code, self.layout.integers, integers, unrolled, limits)
        self.held: dict[Variable, dict[Offset, Number]] = {}  # values still in registers
        # Where each ring is pushed to, and read at a lag that a variable holds.
        self.slots: dict[Variable | None, dict[Variable, Value]] = {}
        self.wide = self.layout.lanes > 1
        self.wanted: Value | None = None  # as bits, the lanes that take the present branch

    def field(self, slot: Slot, kind: str = "ptr") -> Value:
        """Of the frame."""
        if slot not in self.slots_read:
            with self.code.at_entry():
                self.slots_read[slot] = self.code.load(self.frame, slot, kind)
        return self.slots_read[slot]

    @cached_property
    def row_stride(self) -> Value:
        stride = self.field(Slot.STRIDE, "i64")
        if not self.layout.streams:
            return stride
        streaming = self.field(Slot.STREAMING, "i64")
        with self.code.at_entry():
            return self.code.select(streaming > 0, self.layout.lanes, stride)

    def value(self, expr: Expr) -> Number:
        code = self.code
        match expr:
            case ir.Ref():
                return self.read(expr)
            case ir.Const():
                return expr.value
            case ir.Op("if"):
                return self.conditional(expr)
            case ir.Op() if PRIMITIVES[expr.name].truth:
                return code.select(self.truth(expr), 1.0, 0.0)
            case ir.Op():
                args = [self.value(arg) for arg in expr.args]
                if self.wanted:
                    return operations.apply_where(self.wanted, expr.name, *args)
                return operations.apply(code, expr.name, *args)
            case ir.Step():
                return self.step.cast("sitofp", "double")
            case ir.Reduce():
                return self.reduce(expr)
            case ir.Draw():
                keys = code.load(
                    code.load(self.frame, Slot.KEYS, "ptr"), self.run, "i64", self.wide
                )
                return operations.draw(keys, expr.stream, self.loops.element(expr.index), self.step)
        assert isinstance(expr, ir.Lookup | ir.Past | ir.Gather)
        if isinstance(expr, ir.Lookup):
            return self.lookup(expr)
        lag, width = expr.args[0], self.layout.width(expr.variable)
        if type(lag) is ir.Ref and (slot := self.slots.get(lag.variable, {}).get(expr.variable)):
            return self.loops.load(slot, expr.index, width)
        return self.pick(*self.place(expr.variable, expr.index, lag))

    def truth(self, expr: Expr) -> Value:
        match expr:
            case ir.Op("and", (a, b)):
                return self.truth(a) & self.truth(b)
            case ir.Op("or", (a, b)):
                return self.truth(a) | self.truth(b)
            case ir.Op("not", (a,)):
                return ~self.truth(a)
            case ir.Op(name, (a, b)) if PRIMITIVES[name].truth:
                return self.code.binary(name, self.value(a), self.value(b))
        return self.code.binary("!=", self.value(expr), 0.0)

    def conditional(self, expr: ir.Op) -> Number:
        code, (test, *arms) = self.code, expr.args
        if all(type(arm) is ir.Const for arm in arms):
            chosen, otherwise = map(self.value, arms)  # which a routine does not know
            if not isinstance(chosen, Value) and repr(chosen) == repr(otherwise):
                return chosen  # a policy that changes nothing yet
        costly = [_weight(arm) >= SKIPPED_COST for arm in arms]
        condition = self.truth(test)
        if not any(costly):
            return code.select(condition, *[self.value(arm) for arm in arms])
        wide = self.is_wide(expr)

        def arm(number: int) -> Callable[[], Value]:
            return lambda: code.coerce(self.value(arms[number]), wide=wide)

        if not condition.wide:
            return code.branch(condition, arm(0), arm(1))
        # A mask crosses a branch more cheaply as bits. Lanes that are not wanted may get anything.
        bits = code.bits(condition)
        first, second = (1, 0) if costly[0] and not costly[1] else (0, 1)
        taken = (bits, bits ^ (2**condition.width - 1))
        nothing = partial(code.coerce, np.nan, wide=wide)
        other = self.where(taken[first], arm(first), nothing) if costly[first] else arm(first)()

        def mixed() -> Value:
            own = arm(second)()
            return code.select(code.mask(taken[second]), own, other)

        return self.where(taken[second], mixed, lambda: other)

    def where(
        self, lanes: Value, work: Callable[[], Any], otherwise: Callable[[], Any] = lambda: None
    ) -> Any:
        """Do work for some lanes, given as bits, unless none of them has come this far."""
        outer = self.wanted
        self.wanted = lanes = lanes & outer if outer else lanes
        result = self.code.branch(lanes > 0, work, otherwise)
        self.wanted = outer
        return result

    def reduce(self, expr: ir.Reduce) -> Value:
        code, loops, (term,), cost = self.code, self.loops, expr.args, ir.cost(expr)
        identity, wide, spread = IDENTITIES[expr.name], self.is_wide(term), None
        if self.may_spread(cost, expr.axes) and not wide:
            spread = spreading.of_reduction(expr, code.module.vector)

        def combine(total: Number, value: Number) -> Value:
            return operations.apply(code, expr.name, total, value)

        def in_order(total: Number, terms: Value) -> Value:
            for lane in range(code.module.lanes):
                total = combine(total, terms.lane(lane))
            return code.coerce(total)

        def add(total: Value) -> Value:
            value = self.value(term)
            if spread and loops.new:
                value = code.select(loops.new, value, identity)
            return in_order(total, code.coerce(value)) if ordered else combine(total, value)

        ordered, loose = spread and expr.ordered, spread and not expr.ordered
        with self.lanes_of(spread):
            start = code.coerce(identity, wide=wide or bool(loose))
            total: Value = loops.over(expr.axes, cost, add, start, spread)
            return in_order(identity, total) if loose else total

    @property
    def has_free_lanes(self) -> bool:
        return self.tuned and self.code.module.vector > 1 and self.loops.spread is None

    def may_spread(self, cost: int, axes: tuple[ir.Axis, ...]) -> bool:
        limits = self.program.limits  # lanes would go past an exact one
        exact = any(limits[axis].exact for axis in axes if axis in limits)
        return self.has_free_lanes and cost > UNROLLED_NODES and not exact

    @contextmanager
    def lanes_of(self, spread: spreading.Spread | None) -> Iterator[None]:
        """Within this, the lanes are those of a spread loop, if there is one."""
        module = self.code.module
        before = module.lanes, self.wanted
        if spread:
            module.lanes, self.wanted = spread.lanes, None
        yield
        module.lanes, self.wanted = before

    def limit(self, axis: ir.Axis) -> Value:
        """The most positions that any run needs. If that is NaN, it is all."""
        code, (variable, first, _) = self.code, self.program.limits[axis]
        pointer, start, width = self.storage(variable)
        counts = (code.load(pointer, start + lane) for lane in range(width))
        most = reduce(partial(operations.apply, code, "max"), counts) - float(first)
        return operations.whole(code.select(most < axis.size, most, axis.size), 1, axis.size)

    def is_wide(self, expr: Expr) -> bool:
        if self.loops.spread:
            return self.loops.spread in ir.free_axes(expr)
        return self.wide and any(
            isinstance(node, ir.Draw)
            or (
                isinstance(node, ir.Ref | ir.Gather | ir.Past) and node.variable in self.layout.wide
            )
            for node in ir.walk(expr)
        )

    def read(self, ref: ir.Ref) -> Number:
        if self.loops.spread and ref.variable.values is not None:
            ref = spreading.lined_up(ref, self.loops.joined)
        variable = ref.variable
        if self.loops.is_fixed(ref.index):
            at = self.loops.offset(ref.index)
            if variable.values is not None:
                return float(variable.values[at])  # type: ignore[index]
            if (held := self.held.get(variable, {}).get(at)) is not None:
                return held
        pointer, start, width = self.storage(variable)
        return self.loops.load(pointer, ref.index, width, start)

    def storage(self, variable: Variable) -> tuple[Value, int, int]:
        """A variable's pointer, offset and width."""
        pointer = self.work if variable.values is None else self.field(Slot.NUMBERS)
        return pointer, self.start(variable), self.layout.width(variable)

    def start(self, variable: Variable) -> int:
        """Where a variable that is about to be loaded lies."""
        if variable.values is not None:
            return self.layout.numbers.add(variable.values)
        self.stores.loaded.add(variable)
        return self.layout.offsets[variable]

    def ring(self, variable: Variable) -> tuple[Value, Value]:
        """A ring's storage, and its last slot."""
        slot = Slot.RINGS + 2 * self.program.rings.index(variable)
        start, last = (self.code.load(self.frame, at, "i64") for at in (slot, slot + 1))
        return self.code.offset(self.work, start), last

    def place(self, variable: Variable, index: ir.Index, move: Expr) -> tuple[Value, Value, int]:
        """The pointer, element and width of a computed reference, or of a ring's past."""
        code = self.code
        argument, element = code.coerce(self.value(move)), self.loops.element(index)
        if variable.kind == "ring":
            pointer, last = self.ring(variable)
            lag = operations.whole(argument, 0, (last + 1).cast("sitofp", "double"))
            element += ((self.step - lag) & last) * variable.size
            return pointer, element, self.layout.width(variable)
        pointer, start, width = self.storage(variable)
        moved = element.cast("sitofp", "double") + argument
        return code.offset(pointer, start), operations.whole(moved, 0, variable.size - 1), width

    def pick(self, pointer: Value, element: Value, width: int) -> Value:
        """Load an element that may differ from lane to lane."""
        code = self.code
        if not element.wide:
            return code.load(pointer, element * width, wide=width > 1)
        return code.by_lane(
            True, lambda lane: code.load(pointer, element.lane(lane) * width + lane % width)
        )

    def lookup(self, expr: ir.Lookup) -> Value:
        """Each round of the open loops has a cache of its own."""
        table = self.table(expr)
        x = self.code.coerce(self.value(expr.args[0]), wide=table.wide)
        number, count = self.loops.visit(ir.free_axes(expr))
        start = self.scratch(expr, lookups.CACHE * count, x.width)
        cache = self.code.offset(self.work, number * (lookups.CACHE * x.width) + start)
        arguments = cache, self.field(Slot.SEGMENTS), self.field(Slot.DIRECTORY), table, x
        if self.tuned:
            return lookups.lookup(*arguments)
        shared = self.code.module.once("sd.lookup", lookups.lookup, *arguments)
        return self.code.call(shared, *arguments)  # which is far less to compile

    def table(self, expr: ir.Lookup) -> Value:
        return self.loops.element(expr.index, self.program.tables[expr.variable, expr.mode])

    def scratch(self, expr: ir.Lookup, elements: int, width: int) -> Offset:
        return self.layout.reserve(elements, width)


def _weight(expr: Expr, enough: int = SKIPPED_COST) -> int:
    """Roughly the cycles that an expression takes, counted until there are enough."""
    if isinstance(expr, ir.Op):
        total = {"/": 4, "sqrt": 6}.get(expr.name, 1) if PRIMITIVES[expr.name].exact else 20
    else:
        total = 0 if isinstance(expr, ir.Ref | ir.Const | ir.Step) else SKIPPED_COST
    for arg in expr.args:
        total += _weight(arg, enough - total) if total < enough else 0
    return total
