"""A program as Python source, vectorised over runs and array elements.

A single value is a NumPy scalar or has shape (runs,), and an array has shape (elements, runs).
The last axis has length 1 where all runs are alike.
"""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from sdcore import ir
from sdcore.ir import Axis, Equation, Expr, Statement, Variable
from sdcore.ir.primitives import PRIMITIVES
from sdcore.ir.program import Program

INFIX = {"+", "-", "*", "/", "<", "<=", ">", ">=", "==", "!="}
DEEPEST = 24  # Python refuses expressions that nest much deeper


def _number(value: float) -> str:
    if not math.isfinite(value):
        return "np.nan" if math.isnan(value) else "np.inf" if value > 0 else "(-np.inf)"
    return repr(float(value))


class Source:
    """`text` defines `simulate`, and reads `arrays` as globals."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.arrays: dict[str, Any] = {}
        self._array_names: dict[object, str] = {}
        self._lines: list[str] = []
        self._margin = 1
        self._loops: dict[Axis, str] = {}
        self._lengths: dict[Axis, str] = {}  # of the equation's loops that have limits
        # Users' names reach the code only as plain letters and digits, made unique by a number.
        self.names = {
            variable: f"{re.sub(r'^[^a-z]+|[^a-z0-9]+', '_', variable.name.lower())[:60]}_{number}"
            for number, variable in enumerate(program.variables)
        } | {program.row: "row", program.constants: "constants"}
        self.text = self._function()

    def _line(self, text: str) -> None:
        self._lines.append("    " * self._margin + text)

    def _function(self) -> str:
        program, line = self.program, self._line
        line("runs, step, saved = len(keys), first, int(saves.searchsorted(first))")
        for variable, per_run, start in program.inputs:
            cells = f"{start}:{start + variable.size}" + ("" if per_run else ", None")
            source = "per_run" if per_run else "fixed"
            line(f"{self.names[variable]} = {source}[{start if variable.size == 1 else cells}]")
        given = {each.variable for each in program.inputs}
        for variable in program.variables:
            runs = "runs" if variable in program.varying else 1
            if variable.kind == "ring":
                slots = f"rings[{program.rings.index(variable)}]"
                line(
                    f"{self.names[variable]} = np.full(({slots}, {variable.size}, {runs}), np.nan)"
                )
            elif variable.size > 1 and variable not in given:
                line(f"{self.names[variable]} = np.full(({variable.size}, {runs}), np.nan)")
        state = "".join(f"{self.names[v]}, " for v in program.state + program.rings)
        line("if state is not None:")
        line(f"    [{state}] = state")
        self._block("else:" if program.initial else "", program.initial)
        self._statements(program.setup)
        line("for step in range(first, last + 1):")
        self._margin += 1
        self._statements(program.evaluate)
        line("if saved < len(saves) and saves[saved] == step:")
        line("    row, saved = series[saved], saved + 1")
        self._block("", program.save)
        line("if step == last:")
        line("    break")
        self._statements(program.advance)
        self._margin -= 1
        self._statements(program.finish)
        line(f"return [{state}]")
        arguments = "fixed, per_run, keys, segments, directory, rings, saves, series, constants"
        return "\n".join([f"def simulate({arguments}, state, first, last):", *self._lines, ""])

    def _block(self, header: str, statements: Iterable[Statement]) -> None:
        if header:
            self._line(header)
        self._margin += 1
        self._statements(statements)
        self._margin -= 1

    def _statements(self, statements: Iterable[Statement]) -> None:
        for statement in statements:
            if isinstance(statement, Equation):
                self._assign(statement)
            elif isinstance(statement, ir.When):
                self._statements(statement.body)
            elif isinstance(statement, ir.Repeat):
                self._block("while True:", statement.body)
                self._line(f"    if not np.any({self._value(statement.more, ())}):")
                self._line("        break")
            else:
                counter = self._loops[statement.axis] = f"i{len(self._loops)}"
                self._block(f"for {counter} in range({statement.axis.size}):", statement.body)
                del self._loops[statement.axis]

    def _assign(self, equation: Equation) -> None:
        variable, name = equation.variable, self.names[equation.variable]
        self._lengths = {a: f"n{at}" for at, a in enumerate(self.program.limited(equation))}
        for axis, length in self._lengths.items():
            elements, first, _ = self.program.limits[axis]
            self._line(f"{length} = needed({self.names[elements]} - {first}, {axis.size})")
        value = self._value(equation.value, equation.axes)
        where = self._offsets(equation.index, equation.axes)
        if equation.role == "add" and variable.size == 1 and variable.kind != "ring":
            self._line(f"{name} = {name} + {value}")
        elif equation.role == "add" or equation.move:
            move = self._value(equation.move, equation.axes) if equation.move else "0"
            adding = equation.role == "add"
            self._line(f"scatter({self._place(variable, where, move)}, {value}, {adding})")
        elif variable.kind == "ring":
            self._line(f"{name}[step % len({name}), {where}] = {value}")
        elif variable.size > 1 or variable in (self.program.row, self.program.constants):
            self._line(f"{name}[{where}] = {value}")
        elif isinstance(equation.value, ir.Const):
            self._line(f"{name} = np.float64({value})")
        else:
            view = isinstance(equation.value, ir.Ref) and equation.value.variable.size > 1
            self._line(f"{name} = {value}.copy()" if view else f"{name} = {value}")

    def _array(self, values: Any, prefix: str) -> str:
        identity = (prefix, values.shape, values.tobytes())
        name = self._array_names.setdefault(identity, f"{prefix}{len(self._array_names)}")
        self.arrays.setdefault(name, values)
        return name

    def _offsets(self, index: ir.Index, axes: Sequence[Axis], shift: int = 0) -> str:
        own = {axis: table for axis, table in index.terms.items() if axis not in self._loops}
        fixed = ir.Index(index.base + shift, own)
        terms = [self._array(fixed.grid(axes), "AT") if own else str(fixed.base)]
        if not own.keys().isdisjoint(self._lengths):
            cuts = (f":{self._lengths.get(axis, '')}" for axis in axes)
            terms[0] += f"[{', '.join(cuts)}]"
        for axis, counter in self._loops.items():
            if axis in index.terms:
                terms.append(f"{self._array(index.terms[axis], 'AT')}[{counter}]")
        return " + ".join(terms)

    def _storage(self, variable: Variable) -> str:
        if variable.values is None:
            return self.names[variable]
        return self._array(variable.values[:, None], "VALUES")

    def _truth(self, expr: Expr, axes: Sequence[Axis], depth: int) -> str:
        """Like `_value`, but a comparison stays boolean."""
        if isinstance(expr, ir.Op) and PRIMITIVES[expr.name].truth and depth < DEEPEST:
            return self._apply(expr, axes, depth)
        return self._value(expr, axes, depth)

    def _apply(self, expr: ir.Op, axes: Sequence[Axis], depth: int) -> str:
        logical = {"if": 1, "and": 2, "or": 2, "not": 1}.get(expr.name, 0)
        args = [self._truth(arg, axes, depth + 1) for arg in expr.args[:logical]]
        args += [self._value(arg, axes, depth + 1) for arg in expr.args[logical:]]
        if expr.name in INFIX:
            return f"({args[0]} {expr.name} {args[1]})"
        return f"{PRIMITIVES[expr.name].numpy}({', '.join(args)})"

    def _value(self, expr: Expr, axes: Sequence[Axis], depth: int = 0) -> str:
        if depth >= DEEPEST and expr.args:
            value = self._value(expr, axes)
            name = f"part{len(self._lines)}"
            self._line(f"{name} = {value}")
            return name
        match expr:
            case ir.Const():
                return _number(expr.value)
            case ir.Step():
                return "np.float64(step)"
            case ir.Op():
                text = self._apply(expr, axes, depth)
                return f"(1.0 * {text})" if PRIMITIVES[expr.name].truth else text
            case ir.Ref() if expr.variable.size == 1 and expr.variable.values is None:
                return self.names[expr.variable]
            case ir.Ref():
                return f"{self._storage(expr.variable)}[{self._offsets(expr.index, axes)}]"
            case ir.Draw():
                return f"draw(keys, {expr.stream}, {self._offsets(expr.index, axes)}, step)"
            case ir.Reduce():
                body = self._value(expr.args[0], (*expr.axes, *axes), depth + 1)
                shape = "".join(f"{self._lengths.get(a, a.size)}, " for a in expr.axes)
                return f"combine({PRIMITIVES[expr.name].numpy}, {body}, ({shape}), {len(axes)})"
        argument = self._value(expr.args[0], axes, depth + 1)
        if isinstance(expr, ir.Lookup):
            table = self._offsets(expr.index, axes, self.program.tables[expr.variable, expr.mode])
            return f"lookup(segments, directory, {table}, {argument})"
        return f"gather({self._place(expr.variable, self._offsets(expr.index, axes), argument)})"

    def _place(self, variable: Variable, offsets: str, move: str) -> str:
        """The storage and the offsets of a computed reference, or of a ring's past."""
        if variable.kind == "ring":
            return f"*past({self._storage(variable)}, {offsets}, step, {move})"
        moved = f"np.asarray({offsets})[..., None] + {move}"
        return f"{self._storage(variable)}, whole({moved}, 0, {variable.size - 1})"
