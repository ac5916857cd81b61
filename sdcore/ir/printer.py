"""Flat equations and programs as text, for people who work on the compiler."""

from collections.abc import Iterable, Iterator

import numpy as np

from sdcore import ir
from sdcore.ir.program import PHASES, Program


def show(item: Program | Iterable[ir.Statement]) -> str:
    if not isinstance(item, Program):
        return "\n".join(Printer().statements(item))
    phases = ((name, list(Printer().statements(getattr(item, name), "    "))) for name in PHASES)
    return "\n".join(line for name, lines in phases if lines for line in (f"{name}:", *lines))


class Printer:
    def __init__(self) -> None:
        self.axes: dict[ir.Axis, str] = {}

    def statements(self, statements: Iterable[ir.Statement], margin: str = "") -> Iterator[str]:
        for item in statements:
            if isinstance(item, ir.Equation):
                role = "" if item.role == "value" else f"{item.role} "
                loops = f"for {self.loops(item.axes)}: " if item.axes else ""
                target = self.expr(ir.Ref(item.variable, item.index))
                target += f" moved by {self.expr(item.move)}" if item.move else ""
                yield f"{margin}{loops}{role}{target} = {self.expr(item.value)}"
                continue
            if isinstance(item, ir.Loop):
                yield f"{margin}for {self.loops([item.axis])}:"
            elif isinstance(item, ir.When):
                yield f"{margin}when {self.expr(item.test)}:"
            else:
                yield f"{margin}repeat while {self.expr(item.more)}:"
            yield from self.statements(item.body, margin + "    ")

    def axis(self, axis: ir.Axis) -> str:
        return self.axes.setdefault(axis, f"i{len(self.axes)}")

    def loops(self, axes: Iterable[ir.Axis]) -> str:
        return ", ".join(f"{self.axis(axis)} < {axis.size}" for axis in axes)

    def index(self, index: ir.Index) -> str:
        terms = [str(index.base)] if index.base or not index.terms else []
        for axis, table in index.terms.items():
            dense = np.array_equal(table, np.arange(len(table)))
            terms.append(self.axis(axis) if dense else f"{table.tolist()}[{self.axis(axis)}]")
        return " + ".join(terms)

    def expr(self, expr: ir.Expr) -> str:
        args = [self.expr(arg) for arg in expr.args]
        match expr:
            case ir.Const():
                return f"{expr.value:g}"
            case ir.Step():
                return "step"
            case ir.Draw():
                return f"draw({expr.stream}, {self.index(expr.index)})"
            case ir.Op() if len(args) == 2 and not expr.name.isidentifier():
                return f"({args[0]} {expr.name} {args[1]})"
            case ir.Op():
                return f"{expr.name}({', '.join(args)})"
            case ir.Reduce():
                return f"reduce({expr.name}, for {self.loops(expr.axes)}: {args[0]})"
        variable = expr.variable
        name = variable.name if variable.values is None else str(variable.values.tolist())
        cell = f"{name}[{self.index(expr.index)}]" if variable.size > 1 else name
        return f"{type(expr).__name__.lower()}({cell}, {args[0]})" if args else cell
