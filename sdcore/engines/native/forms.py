"""Equations apart from their operands. A large model has ten or more equations of each form."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from sdcore import ir
from sdcore.engines.native.layout import Layout
from sdcore.ir import Const, Equation, Lookup, Op, Reduce, Ref, Statement
from sdcore.ir.program import Program

Operands = dict[Any, int]  # the equation itself, then each number, reference and table read


@dataclass(eq=False)
class Form:
    """Equations that differ only in their numbers and in where their variables lie."""

    equations: dict[Equation, Operands] = field(default_factory=dict)
    uses: int = 0
    uses_in_step: int = 0


def forms(program: Program, layout: Layout) -> list[Form]:
    found: dict[Hashable, Form] = {}
    seen: dict[Equation, Form | None] = {}

    def add(statements: tuple[Statement, ...], stepped: bool) -> None:
        for equation in ir.equations(statements):
            if equation not in seen:
                seen[equation] = None
                if outline := _outline(equation, operands := {equation: 0}, program, layout):
                    seen[equation] = form = found.get(outline) or found.setdefault(outline, Form())
                    form.equations[equation] = operands
            if shared := seen[equation]:
                shared.uses += 1
                shared.uses_in_step += stepped

    add(program.initial + program.setup + program.finish, stepped=False)
    add(program.evaluate + program.save + program.advance, stepped=True)
    return list(found.values())


def _outline(equation: Equation, operands: Operands, program: Program, layout: Layout) -> Hashable:
    """All that the code depends on, or None if it cannot be shared. This fills `operands`."""
    target, wide = equation.variable, layout.wide
    if equation.move or equation.role == "add" or target.kind == "ring":
        return None
    if target is program.constants:
        return None
    places = {axis: place for place, axis in enumerate(equation.axes)}
    outline: list[Any] = [target is program.row, target in wide, *(a.size for a in places)]
    for axis, table in equation.index.terms.items():
        outline.append((places.get(axis, axis), table.tobytes()))
    for node in ir.walk(equation.value):
        if type(node) is Op:
            outline.append(node.name)
        elif type(node) is Ref or type(node) is Lookup:
            variable, number = node.variable, operands.setdefault(node, len(operands))
            apart = node.index.base - equation.index.base if variable is target else None
            outline.append((type(node), number, variable.values is None, variable in wide, apart))
            for axis, table in node.index.terms.items():
                outline.append((places.get(axis, axis), table.tobytes()))
        elif type(node) is Const:
            # Zeros stay in the code, where they save a `min` or `max` its test for NaN.
            number = operands.setdefault(node, len(operands)) if node.value else -1
            outline.append((Const, number, node.value == 0 and repr(node.value)))
        elif type(node) is Reduce:
            loops = [(places.setdefault(axis, len(places)), axis.size) for axis in node.axes]
            outline.append((node.name, node.ordered, *loops))
        elif type(node) is ir.Step:
            outline.append(ir.Step)
        else:
            return None
    return tuple(outline) if program.limits.keys().isdisjoint(places) else None
