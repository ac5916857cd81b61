"""Registers in which a step changes one element, as in `next if Slot == due then x else own`.

All other passes see an equation for every element. At the end it becomes a store to that one.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sdcore import ir
from sdcore.compiler.passes import hoist
from sdcore.ir import Const, Equation, Expr, Statement, build
from sdcore.ir.build import op
from sdcore.ir.program import Program

FEWEST = 8  # elements that are worth the trouble


class Point(NamedTuple):
    axis: ir.Axis
    labels: ir.Ref  # consecutive whole numbers along the axis
    chosen: Expr  # the label of the element that changes, if there is one
    value: Expr


def point(equation: Equation, fewest: int = FEWEST) -> Point | None:
    match equation.value:
        case ir.Op("if", (ir.Op("==", (ir.Ref() as labels, chosen)), value, old)):
            if len(labels.index.terms) != 1 or equation.move or not equation.writes(old):
                return None
            (axis,) = labels.index.terms
            if axis.size < fewest or axis not in equation.axes:
                return None
            numbers, cells = build.static(labels, [axis]), equation.index.terms[axis]
            counted = (
                numbers is not None and (numbers == numbers[0] // 1 + np.arange(axis.size)).all()
            )
            alike = axis not in ir.free_axes(chosen) + ir.free_axes(value)
            if counted and alike and (np.diff(cells) == 1).all():
                return Point(axis, labels, chosen, value)
    return None


def entering(equation: Equation) -> Point | None:
    """What a step puts into one of the library's slots, which delay it as a ring buffer would."""
    match equation.role, equation.value:
        case "next", ir.Op("if", (ir.Op(written=False), *_)):
            return point(equation, 2)
    return None


def settled(equation: Equation, found: Point, before: list[Statement]) -> Expr:
    """The equation's value, with all but the register itself worked out in `before`."""
    chosen, value = (
        hoist.aside(part, ir.free_axes(part), "#point", before)
        for part in (found.chosen, found.value)
    )
    own = ir.Ref(equation.variable, equation.index)
    return op("if", op("==", found.labels, chosen), value, own)


def narrow(program: Program) -> Program:
    def rule(equation: Equation) -> Equation:
        if not (found := point(equation)):
            return equation
        axis, index = found.axis, equation.index
        first = index.select({axis: (ir.Axis(1), np.zeros(1, np.int64))})
        lowest = np.ravel(np.asarray(build.static(found.labels, [axis])))[0]
        place = op("-", found.chosen, Const(float(lowest)))
        within = op("max", op("min", op("floor", place), Const(axis.size - 1.0)), build.ZERO)
        exists = op("==", place, within)
        move = op("if", exists, place, build.ZERO)
        value = op("if", exists, found.value, ir.Ref(equation.variable, first))
        axes = tuple(other for other in equation.axes if other is not axis)
        return Equation(equation.variable, "value", axes, first, value, equation.span, move)

    evaluate, advance = (ir.transform(phase, rule) for phase in (program.evaluate, program.advance))
    return replace(program, evaluate=evaluate, advance=advance)
