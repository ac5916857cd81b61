"""Statements as the body of one LLVM function."""

from collections.abc import Callable, Iterable
from functools import partial

from sdcore import ir
from sdcore.engines.native import dividing, spreading
from sdcore.engines.native.assembler import Value
from sdcore.engines.native.expressions import Expressions, Number
from sdcore.engines.native.layout import Slot
from sdcore.engines.native.loops import Offset
from sdcore.ir import Equation, Expr, Statement, Variable

PART_LINES = 8000  # LLVM's time grows faster than a function's length, so long ones are split


class Body(Expressions):
    def statements(self, statements: Iterable[Statement]) -> None:
        """Those that a part has no room for go into further ones, which this one calls."""
        pending = list(statements)[::-1]
        self.fill(pending, len(self.code.lines) + PART_LINES)
        while pending:
            part = Body(self.code.module, self.shared)
            part.loops.enter(self.loops, self._handing_to(part))
            written = part.fill(pending, PART_LINES)
            part.code.finish()
            self.code.call(part.code, *self.code.parameters)
            self.forget(equation.variable for equation in ir.equations(written))

    def fill(self, pending: list[Statement], lines: int) -> list[Statement]:
        """Write from the end of a list, at least one, until there are so many lines."""
        written, packing = list[Statement](), self.has_free_lanes and not self.wide
        while pending and (not written or len(self.code.lines) <= lines):
            run: list[Statement] = []
            while pending and pending[-1] in self.shared.called:
                run.append(pending.pop())
            if run:
                self.shared.call(self, run)
                self.forget(equation.variable for equation in ir.equations(run))
            elif packing and (quotients := dividing.take(pending, self.program)):
                dividing.write(self, quotients)
                run += quotients
            else:
                run.append(pending.pop())
                self.statement(*run)
            written += run
        return written

    def _handing_to(self, part: "Body") -> Callable[[Value], Value]:
        def handed(number: Value) -> Value:
            self.code.store(number, self.work, cell := self.layout.reserve(1, 1))
            return part.code.load(part.work, cell, "i64")

        return handed

    def statement(self, statement: Statement) -> None:
        written = {equation.variable for equation in ir.equations([statement])}
        if isinstance(statement, ir.Repeat):
            self.repeat(statement, written)
            return
        if isinstance(statement, ir.When):
            self.when(statement, written)
            return
        spread, cost = None, ir.cost(statement)
        if isinstance(statement, Equation):
            self.find_slots(statement)
            axes, inner = statement.axes, lambda _: self.assign(statement)
            if axes and self.may_spread(cost, axes) and not self.has_runs(statement.variable):
                spread = spreading.of_equation(statement, self.code.module.vector)
        else:
            axes, inner = (statement.axis,), lambda _: self.statements(statement.body)
        with self.lanes_of(spread):
            self.loops.over(axes, cost, inner, None, spread, lambda: self.forget(written))

    def has_runs(self, variable: Variable) -> bool:
        """Whether its lanes are runs."""
        results = (self.program.row, self.program.constants)
        return self.wide if variable in results else variable in self.layout.wide

    def repeat(self, loop: ir.Repeat, written: Iterable[Variable]) -> None:
        def round_() -> list[Value]:
            self.statements(loop.body)
            return [self.code.any(self.truth(loop.more))]

        self.forget(written)
        self.code.repeat([], round_)
        self.forget(written)

    def when(self, guard: ir.When, written: Iterable[Variable]) -> None:
        slots = {lag: {**rings} for lag, rings in self.slots.items()}
        test, work = self.truth(guard.test), partial(self.statements, guard.body)
        if test.wide:
            self.where(self.code.bits(test), work)
        else:
            self.code.branch(test, work)
        self.slots = slots
        self.forget(written)

    def forget(self, variables: Iterable[Variable]) -> None:
        for variable in variables:
            self.held.pop(variable, None)
            self.slots.pop(variable, None)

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
        variable, value = equation.variable, self.value(equation.value)
        if equation.move:
            self.scatter(equation, equation.move, value)
            self.forget([variable])
            return
        if equation.role == "add":
            value = self.code.binary("+", self.read(ir.Ref(variable, equation.index)), value)
        self.keep(equation, value)

    def keep(self, equation: Equation, value: Number) -> None:
        variable, code, layout, loops = equation.variable, self.code, self.layout, self.loops
        width = layout.width(variable)
        if variable is self.program.row:
            self.hand_out(value, self.row, equation.index, self.row_stride if self.wide else 1)
        elif variable is self.program.constants:
            pointer = code.offset(self.field(Slot.CONSTANTS), self.run)
            self.hand_out(value, pointer, equation.index, self.field(Slot.STRIDE, "i64"))
        elif variable.kind == "ring":
            loops.store(value, self.slots[None][variable], equation.index, width)
        else:
            start, first = layout.offsets[variable], len(code.lines)
            loops.store(value, self.work, equation.index, width, start)
            if loops.is_fixed(equation.index):
                self.stores.lines.append((variable, code, slice(first, len(code.lines))))
                self.held.setdefault(variable, {})[loops.offset(equation.index)] = value
                self.slots.pop(variable, None)
            else:
                self.forget([variable])

    def hand_out(self, value: Number, results: Value, index: ir.Index, stride: Offset) -> None:
        if self.wide:
            at = stride * self.loops.offset(index)
            self.code.store(self.code.coerce(value, wide=True), results, at)
        else:
            self.loops.store(value, results, index, 1)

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
