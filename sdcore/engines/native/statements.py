"""Statements and expressions as the body of one LLVM function."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from sdcore import ir
from sdcore.engines.native import lookups, operations
from sdcore.engines.native.assembler import Function, Module, Value
from sdcore.engines.native.layout import Layout, Slot
from sdcore.ir import Axis, Equation, Expr, Statement, Variable
from sdcore.ir.primitives import PRIMITIVES
from sdcore.ir.program import Program

UNROLLED_NODES = 64  # a loop is written out if that takes no more nodes than this
SKIPPED_COST = 12  # a branch of a conditional that costs this much is jumped over when unused
IDENTITIES = {"+": -0.0, "*": 1.0, "min": math.inf, "max": -math.inf}

Number = Value | float
Offset = Value | int


class Stores:
    """Remembers where variables are stored, to strike out the stores that nothing loads."""

    def __init__(self, kept: Iterable[Variable]) -> None:
        self.loaded = set(kept)
        self.lines: list[tuple[Variable, Function, int]] = []

    def strike_unread(self) -> None:
        for variable, function, line in self.lines:
            if variable not in self.loaded:
                function.lines[line - 1] = function.lines[line] = ""


class Body:
    """Every part of a kernel has the same parameters, so that parts can be split anywhere."""

    PARAMETERS = ("ptr", "ptr", "i64", "i64", "ptr", "i1")

    def __init__(
        self, module: Module, program: Program, layout: Layout, stores: Stores, tuned: bool
    ) -> None:
        self.program, self.layout, self.stores, self.tuned = program, layout, stores, tuned
        kinds = [(kind, False) for kind in self.PARAMETERS]
        self.code = code = Function(module, f"part{len(module.functions)}", kinds)
        self.work, self.frame, self.run, self.step, self.row, self.last = code.parameters
        self.numbers, self.integers, self.segments, self.directory = (
            code.load(self.frame, slot, "ptr")
            for slot in (Slot.NUMBERS, Slot.INTEGERS, Slot.SEGMENTS, Slot.DIRECTORY)
        )
        self.stride = code.load(self.frame, Slot.STRIDE, "i64")
        self.positions: dict[Axis, Offset] = {}
        self.held: dict[Variable, dict[int, Number]] = {}  # values still in registers
        # Where each ring is pushed to, and read at a lag that a variable holds.
        self.slots: dict[Variable | None, dict[Variable, Value]] = {}
        self.wide = layout.lanes > 1

    def statements(self, statements: Iterable[Statement]) -> None:
        for statement in statements:
            self.statement(statement)

    def statement(self, statement: Statement) -> None:
        written = {equation.variable for equation in ir.equations([statement])}
        if isinstance(statement, ir.Repeat):
            self.repeat(statement, written)
            return
        if isinstance(statement, Equation):
            self.find_slots(statement)
            axes, inner = statement.axes, lambda _: self.assign(statement)
        else:
            axes, inner = (statement.axis,), lambda _: self.statements(statement.body)
        self.over(axes, ir.cost(statement), inner, None, written)

    def repeat(self, loop: ir.Repeat, written: Iterable[Variable]) -> None:
        def round_() -> list[Value]:
            self.statements(loop.body)
            return [self.code.any(self.truth(loop.more))]

        self.forget(written)
        self.code.repeat([], round_)
        self.forget(written)

    def over(
        self,
        axes: Sequence[Axis],
        cost: int,
        body: Callable[[Any], Any],
        total: Value | None,
        written: Iterable[Variable] = (),
    ) -> Any:
        """Loop over axes, and pass `total` from each round to the next."""
        if not axes:
            return body(total)
        axis, code = axes[0], self.code

        def at(position: Offset, total: Value | None) -> Any:
            self.positions[axis] = position
            total = self.over(axes[1:], cost // axis.size, body, total, written)
            del self.positions[axis]
            return total

        if axis.size == 1 or (self.tuned and cost <= UNROLLED_NODES):
            for position in range(axis.size):
                total = at(position, total)
            return total

        def round_(position: Value, total: Value | None = None) -> list[Value]:
            total, following = at(position, total), position + 1
            return [following < axis.size, following, *filter(None, [total])]

        self.forget(written)
        results = code.repeat([code.coerce(0, "i64"), *filter(None, [total])], round_)
        self.forget(written)
        return results[-1] if total else None

    def forget(self, variables: Iterable[Variable]) -> None:
        for variable in variables:
            self.held.pop(variable, None)
            self.slots.pop(variable, None)

    def offset(self, index: ir.Index, scale: int = 1, shift: int = 0) -> Offset:
        fixed = index.base * scale + shift
        terms = []
        for axis, table in index.terms.items():
            position = self.positions[axis]
            if isinstance(position, int):
                fixed += int(table[position]) * scale
            elif len(table) == 2 or (table[1:] - table[:-1] == table[1] - table[0]).all():
                fixed += int(table[0]) * scale
                terms.append(position * (int(table[1] - table[0]) * scale))
            else:
                start = self.layout.integers.add(table * scale)
                terms.append(self.code.load(self.integers, position + start, "i64"))
        return sum(terms[1:], terms[0]) + fixed if terms else fixed

    def ring(self, variable: Variable) -> tuple[Value, Value]:
        """A ring's storage, and its last slot."""
        slot = Slot.RINGS + 2 * self.program.rings.index(variable)
        start, last = (self.code.load(self.frame, at, "i64") for at in (slot, slot + 1))
        return self.code.offset(self.work, start), last

    def find_slots(self, equation: Equation) -> None:
        """Work out once, ahead of its loops and branches, the slots that all its elements share."""
        ring = equation.variable
        if equation.role == "push" and ring not in self.slots.setdefault(None, {}):
            pointer, last = self.ring(ring)
            at = (self.step & last) * (ring.size * self.layout.width(ring))
            self.slots[None][ring] = self.code.offset(pointer, at)
        for node in equation.reads:
            if type(node) is ir.Past and type(lag := node.args[0]) is ir.Ref:
                shared = lag.variable.size == 1 and lag.variable not in self.layout.wide
                if shared and node.variable not in self.slots.setdefault(lag.variable, {}):
                    pointer, first, width = self.place(node.variable, ir.ORIGIN, lag)
                    self.slots[lag.variable][node.variable] = self.code.offset(
                        pointer, first * width
                    )

    def assign(self, equation: Equation) -> None:
        variable, code, layout = equation.variable, self.code, self.layout
        value, width = self.value(equation.value), layout.width(equation.variable)
        if equation.move:
            self.scatter(equation, equation.move, value)
            self.forget([variable])
            return
        if equation.role == "add":
            value = code.binary("+", self.read(ir.Ref(variable, equation.index)), value)
        if variable in (self.program.row, self.program.constants):
            pointer = self.row
            if variable is self.program.constants:
                pointer = code.offset(code.load(self.frame, Slot.CONSTANTS, "ptr"), self.run)
            at: Offset = self.stride * self.offset(equation.index)
            code.store(code.coerce(value, wide=self.wide), pointer, at)
        elif variable.kind == "ring":
            pointer, at = self.slots[None][variable], self.offset(equation.index, width)
            code.store(code.coerce(value, wide=width > 1), pointer, at)
        else:
            offset = self.offset(equation.index, width, layout.offsets[variable])
            code.store(code.coerce(value, wide=width > 1), self.work, offset)
            self.stores.lines.append((variable, code, len(code.lines) - 1))
            if isinstance(offset, int) and self.tuned:
                self.held.setdefault(variable, {})[offset] = value
                self.slots.pop(variable, None)
            else:
                self.forget([variable])

    def storage(self, variable: Variable) -> tuple[Value, int, int]:
        """A variable's pointer, offset and width."""
        if variable.values is not None:
            return self.numbers, self.layout.numbers.add(variable.values), 1
        self.stores.loaded.add(variable)
        return self.work, self.layout.offsets[variable], self.layout.width(variable)

    def read(self, ref: ir.Ref) -> Number:
        variable = ref.variable
        if all(isinstance(self.positions[axis], int) for axis in ref.index.terms):
            if variable.values is not None:
                return float(variable.values[self.offset(ref.index)])  # type: ignore[index]
            at = self.offset(ref.index, self.layout.width(variable), self.layout.offsets[variable])
            if (held := self.held.get(variable, {}).get(at)) is not None:  # type: ignore[arg-type]
                return held
        pointer, start, width = self.storage(variable)
        return self.code.load(pointer, self.offset(ref.index, width, start), wide=width > 1)

    def pick(self, pointer: Value, element: Value, width: int) -> Value:
        """Load an element that may differ from lane to lane."""
        code = self.code
        if not element.wide:
            return code.load(pointer, element * width, wide=width > 1)
        return code.by_lane(
            True, lambda lane: code.load(pointer, element.lane(lane) * width + lane % width)
        )

    def scatter(self, equation: Equation, move: Expr, value: Number) -> None:
        """Set, or add to, an element that may differ from lane to lane."""
        code, (pointer, element, width) = (
            self.code,
            self.place(equation.variable, equation.index, move),
        )
        value = code.coerce(value, wide=width > 1)
        cells = [(element * width, value)]
        if element.wide:
            cells = [(element.lane(lane) * width + lane, value.lane(lane)) for lane in range(width)]
        for at, new in cells:
            new = code.load(pointer, at, wide=new.wide) + new if equation.role == "add" else new
            code.store(new, pointer, at)

    def is_wide(self, expr: Expr) -> bool:
        return self.wide and any(
            isinstance(node, ir.Draw)
            or (
                isinstance(node, ir.Ref | ir.Gather | ir.Past) and node.variable in self.layout.wide
            )
            for node in ir.walk(expr)
        )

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
                return operations.apply(code, expr.name, *[self.value(arg) for arg in expr.args])
            case ir.Step():
                return self.step.cast("sitofp", "double")
            case ir.Reduce(name, axes, (body,)):
                identity = code.coerce(IDENTITIES[name], wide=self.is_wide(body))

                def combine(total: Value) -> Value:
                    return operations.apply(code, name, total, self.value(body))

                return self.over(axes, ir.cost(expr), combine, identity)
            case ir.Draw():
                keys = code.load(
                    code.load(self.frame, Slot.KEYS, "ptr"), self.run, "i64", self.wide
                )
                element = code.coerce(self.offset(expr.index), "i64")
                return operations.draw(keys, expr.stream, element, self.step)
        assert isinstance(expr, ir.Lookup | ir.Past | ir.Gather)
        if isinstance(expr, ir.Lookup):
            return self.lookup(expr, code.coerce(self.value(expr.args[0])))
        lag, width = expr.args[0], self.layout.width(expr.variable)
        if type(lag) is ir.Ref and (slot := self.slots.get(lag.variable, {}).get(expr.variable)):
            return code.load(slot, self.offset(expr.index, width), wide=width > 1)
        return self.pick(*self.place(expr.variable, expr.index, lag))

    def place(self, variable: Variable, index: ir.Index, move: Expr) -> tuple[Value, Value, int]:
        """The pointer, element and width of a computed reference, or of a ring's past."""
        code = self.code
        argument, element = code.coerce(self.value(move)), code.coerce(self.offset(index), "i64")
        if variable.kind == "ring":
            pointer, last = self.ring(variable)
            lag = operations.whole(argument, 0, (last + 1).cast("sitofp", "double"))
            element += ((self.step - lag) & last) * variable.size
            return pointer, element, self.layout.width(variable)
        pointer, start, width = self.storage(variable)
        moved = element.cast("sitofp", "double") + argument
        return code.offset(pointer, start), operations.whole(moved, 0, variable.size - 1), width

    def lookup(self, expr: ir.Lookup, x: Value) -> Value:
        """Each position of the open loops has a cache of its own."""
        used = ir.free_axes(expr)
        axes = [a for a, at in self.positions.items() if a in used and isinstance(at, Value)]
        start = self.layout.reserve(lookups.CACHE * ir.count(axes), x.wide)
        size = lookups.CACHE * x.width
        cache = self.code.offset(self.work, self.offset(ir.Index.dense(axes), size, start))
        table = self.offset(expr.index, 1, self.program.tables[expr.variable, expr.mode])
        number = self.code.coerce(table, "i64")
        return lookups.lookup(cache, self.segments, self.directory, number, x)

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
        costly = [_weight(arm) >= SKIPPED_COST for arm in arms]
        condition = self.truth(test)
        if not any(costly):
            return code.select(condition, *[self.value(arm) for arm in arms])
        wide = self.is_wide(expr)

        def arm(number: int) -> Callable[[], Value]:
            return lambda: code.coerce(self.value(arms[number]), wide=wide)

        if not condition.wide:
            return code.branch(condition, arm(0), arm(1))
        values = [
            code.branch(code.any(taken), arm(number), lambda: code.coerce(np.nan, wide=wide))
            if costly[number]
            else self.value(arms[number])
            for number, taken in enumerate((condition, ~condition))
        ]
        return code.select(condition, *values)


def _weight(expr: Expr, enough: int = SKIPPED_COST) -> int:
    """Roughly the cycles that an expression takes, counted until there are enough."""
    if isinstance(expr, ir.Op):
        total = {"/": 4, "sqrt": 6}.get(expr.name, 1) if PRIMITIVES[expr.name].exact else 20
    else:
        total = 0 if isinstance(expr, ir.Ref | ir.Const | ir.Step) else SKIPPED_COST
    for arg in expr.args:
        total += _weight(arg, enough - total) if total < enough else 0
    return total
