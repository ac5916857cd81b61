"""One function for all the equations of a form, which is told each one's operands by a record.

A record is the routine's number and then its fields. A run of records ends with -1.
"""

import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sdcore import ir
from sdcore.engines.native import spreading
from sdcore.engines.native.assembler import Module, Value
from sdcore.engines.native.expressions import Number, Shared
from sdcore.engines.native.forms import Form, forms
from sdcore.engines.native.layout import Slot
from sdcore.engines.native.loops import Offset
from sdcore.engines.native.statements import Body
from sdcore.ir import Axis, Equation, Expr, Index, Statement

FUNCTION_NODES = 6  # what a function costs to compile, beside its nodes
TUNING_PAYS = 200_000  # evaluations of each node
LARGE = 20_000  # nodes of a program that is slow to compile
CALLS_PAY = 4096  # steps, in which the calls for a single value cost the time that they saved LLVM
SHORT_LOOP, LONG_LOOP = 25, 200  # nodes that outweigh a call, in quick code and in tuned

Finder = Callable[[Any], int]


class Routines:
    """Those of a kernel that expects so many `steps`. The `busiest` are tuned in any kernel."""

    def __init__(self, shared: Shared, main: Module, busiest: Module, steps: float) -> None:
        self.shared, self.main, self.busiest = shared, main, busiest
        self.cells: dict[Axis, int] = {}  # through which the loops around a call say where they are
        self.written: dict[Form, Routine] = {}
        self.hot: set[Form] = set()
        # The equations that go to a routine, outside the steps and in them.
        self.outside: dict[Statement, Form] = {}
        self.stepped: dict[Statement, Form] = {}
        large = shared.program.nodes > LARGE
        for form in forms(shared.program, shared.layout):
            first, repeated = next(iter(form.equations)), form.uses > 1
            cost, nodes = ir.cost(first), len(ir.walk(first.value)) + FUNCTION_NODES
            looped = bool(first.axes) or cost > nodes
            if shared.tuned:
                pays = large and repeated and looped and cost >= LONG_LOOP
            else:
                long = looped and cost >= SHORT_LOOP
                if long and cost * form.uses_in_step * steps > TUNING_PAYS * nodes:
                    self.hot.add(form)
                pays = form in self.hot or (repeated and (long or (large and steps <= CALLS_PAY)))
            if pays:
                self.stepped |= dict.fromkeys(form.equations, form)
            if pays or (form.uses > form.uses_in_step + 1 and (large or not shared.tuned)):
                self.outside |= dict.fromkeys(form.equations, form)

    @property
    def tuned_cost(self) -> int:
        """The part of a step's cost that is in the `busiest`."""
        return sum(ir.cost(next(iter(form.equations))) * form.uses_in_step for form in self.hot)

    def call(self, body: Body, equations: Sequence[Any]) -> None:
        code, records = body.code, list[int]()
        for equation in equations:
            records += self._routine(self.outside[equation]).record(equation)
        for axis, position in body.loops.positions.items():
            code.store(code.coerce(position, "i64"), body.work, self.cell(axis))
        start = body.layout.integers.add(np.array([*records, -1], np.int64))
        arguments = [*code.parameters, code.offset(body.field(Slot.INTEGERS), start)]
        code.call(self.main.once("sd.perform", _perform, *arguments), *arguments)

    def cell(self, axis: Axis) -> int:
        if axis not in self.cells:
            self.cells[axis] = self.shared.layout.reserve(1, 1)
        return self.cells[axis]

    def _routine(self, form: Form) -> "Routine":
        if form not in self.written:
            hot = form in self.hot
            shared = self.shared._replace(tuned=hot or self.shared.tuned)
            module, number = self.busiest if hot else self.main, len(self.written)
            self.written[form] = routine = Routine(module, shared, form, number, self.cell)
            self.main.enlist(routine.code)
        return self.written[form]


def _perform(*arguments: Value) -> None:
    *common, first = arguments
    code = first.function

    def perform(record: Value) -> tuple[Value, Value]:
        following = code.call_enlisted(code.load(record, 0, "i64"), "ptr", *common, record)
        return code.load(following, 0, "i64") >= 0, following

    code.repeat([first], perform)


class Routine(Body):
    """It is written from the form's first equation, and gives the address of the next record."""

    PARAMETERS = (*Body.PARAMETERS, "ptr")

    def __init__(
        self, module: Module, shared: Shared, form: Form, number: int, cell: Callable[[Axis], int]
    ) -> None:
        super().__init__(module, shared, f"routine{number}")
        self.number, self.form = number, form
        self.fields: list[tuple[int, Finder]] = []
        self.loaded: dict[Any, Value] = {}
        equation, self.places = next(iter(form.equations.items()))
        for axis in dict.fromkeys([*equation.index.terms, *ir.free_axes(equation.value)]):
            if axis not in equation.axes:
                position = self.code.load(self.work, cell(axis), "i64")
                self.loops.positions[axis] = position
                self.loops.rounds[axis] = position, axis.size
        self.statement(equation)
        self.code.finish(self.code.offset(self.code.parameters[-1], 1 + len(self.fields)))

    def record(self, equation: Equation) -> list[int]:
        operands = list(self.form.equations[equation])
        return [self.number, *[find(operands[place]) for place, find in self.fields]]

    def operand(self, node: Any, find: Finder, kind: str = "i64") -> Value:
        """A new field, which `find` works out from the node's counterpart in each equation."""
        self.fields.append((self.places[node], find))
        with self.code.at_entry():
            return self.code.load(self.code.parameters[-1], len(self.fields), kind)

    def address(self, node: Any, pointer: Value, find: Finder, scale: Offset = 1) -> Value:
        """Known values may be lined up in another way for each loop that lies across the lanes."""
        if (identity := (node, *self.loops.joined)) not in self.loaded:
            offset = self.operand(node, find)
            with self.code.at_entry():
                self.loaded[identity] = self.code.offset(pointer, offset * scale)
        return self.loaded[identity]

    def value(self, expr: Expr) -> Number:
        if type(expr) is not ir.Const or not expr.value:
            return super().value(expr)
        if expr not in self.loaded:
            self.loaded[expr] = self.operand(expr, _bits, "double")
        return self.loaded[expr]

    def read(self, ref: ir.Ref) -> Number:
        known, width = ref.variable.values is not None, self.layout.width(ref.variable)
        joined = self.loops.joined if known else ()

        def placed(each: ir.Ref) -> ir.Ref:
            if not joined:
                return each
            here = ir.Ref(each.variable, Index(each.index.base, ref.index.terms))
            return spreading.lined_up(here, joined)

        def find(each: ir.Ref) -> int:
            each = placed(each)
            return self.start(each.variable) + each.index.base * width

        address = self.address(ref, self.field(Slot.NUMBERS) if known else self.work, find)
        return self.loops.load(address, Index(0, placed(ref).index.terms), width)

    def keep(self, equation: Equation, value: Number) -> None:
        index, width = Index(0, equation.index.terms), self.layout.width(equation.variable)

        def find(each: Equation) -> int:
            return self.layout.offsets[each.variable] + each.index.base * width

        if equation.variable is self.program.row:
            stride = self.row_stride if self.wide else 1
            row = self.address(equation, self.row, lambda each: each.index.base, stride)
            self.hand_out(value, row, index, stride)
        else:
            self.loops.store(value, self.address(equation, self.work, find), index, width)

    def table(self, expr: ir.Lookup) -> Value:
        tables = self.program.tables
        first = self.operand(expr, lambda each: tables[each.variable, each.mode] + each.index.base)
        return self.loops.element(Index(0, expr.index.terms), first)

    def scratch(self, expr: ir.Lookup, elements: int, width: int) -> Value:
        return self.operand(expr, lambda _: self.layout.reserve(elements, width))


def _bits(number: ir.Const) -> int:
    return int(struct.unpack("q", struct.pack("d", number.value))[0])
