"""Moving parts of expressions out of loops that they do not depend on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sdcore import ir
from sdcore.ir import Axis, Equation, Expr, Statement, build

Statements = tuple[Statement, ...]
STORED, TICKING = (ir.Ref, ir.Gather), (ir.Step, ir.Draw, ir.Past)


def aside(expr: Expr, axes: Sequence[Axis], name: str, into: list[Any]) -> ir.Ref:
    """A variable for the expression, whose equation joins those in `into`."""
    variable, index = ir.Variable(name, ir.count(axes)), ir.Index.dense(axes)
    into.append(Equation(variable, "value", tuple(axes), index, expr))
    return ir.Ref(variable, index)


def _fits(axes: Sequence[Axis], equation: Equation) -> bool:
    return ir.count(axes) <= max(build.SMALL_ARRAY, equation.variable.size)


def invariants(phases: Sequence[Statements]) -> tuple[list[Statements], Statements]:
    """The time loop's phases without what never changes, and the equations that work that out."""
    written = {equation.variable for phase in phases for equation in ir.equations(phase)}
    hoisted: list[Statement] = []

    def lift(expr: Expr, equation: Equation) -> Expr:
        if expr.args and _fits(axes := ir.free_axes(expr), equation):
            return aside(expr, axes, "#invariant", hoisted)
        return expr

    def visit(expr: Expr, equation: Equation) -> tuple[Expr, bool]:
        """The expression, and whether it is invariant."""
        moves = expr.variable in written if isinstance(expr, STORED) else type(expr) in TICKING
        if not expr.args:
            return expr, not moves
        parts = [visit(arg, equation) for arg in expr.args]
        if not moves and all(fixed for _, fixed in parts):
            return expr, True
        return build.rebuild(expr, [lift(a, equation) if fixed else a for a, fixed in parts]), False

    def rule(equation: Equation) -> Equation:
        value, fixed = visit(equation.value, equation)
        return equation.with_value(lift(value, equation) if fixed else value)

    return [ir.transform(phase, rule) for phase in phases], tuple(hoisted)


def repeats(statements: Sequence[Statement]) -> Statements:
    """Work out beforehand what an equation's loops would repeat, like the sum in x / sum(x)."""
    result: list[Statement] = []

    def visit(expr: Expr, loops: Sequence[Axis], equation: Equation) -> Expr:
        if not expr.args:
            return expr
        used = ir.free_axes(expr) if loops else ()
        axes = [axis for axis in loops if axis in used]
        narrower = len(axes) < len(loops) and _fits(axes, equation)
        inner = [*(axes if narrower else loops), *(expr.axes if type(expr) is ir.Reduce else ())]
        expr = build.rebuild(expr, [visit(arg, inner, equation) for arg in expr.args])
        return aside(expr, axes, "#common", result) if narrower else expr

    for statement in statements:
        if isinstance(statement, Equation):
            rest = statement.with_value(visit(statement.value, statement.axes, statement))
            result.append(rest)
        else:
            result.append(replace(statement, body=repeats(statement.body)))
    return tuple(result)
