"""Reductions over slots that are used in turn, and that the library numbers with `_turn`.

The flat model tests every slot, which any format can say. Here a loop begins at the slot whose turn
is 0, and stops where the rest can make no difference.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sdcore import ir
from sdcore.compiler.passes import hoist
from sdcore.ir import Axis, Const, Equation, Expr, Op, Ref, Statement, build
from sdcore.ir.build import ZERO, op
from sdcore.ir.program import Limit

NEUTRAL = {"+": 0.0, "max": -np.inf}


@dataclass
class Stretch:
    """The sum or the greatest of a term over `count` slots from `first` on.

    With the name "min", the term is a test, and the result the turn of the first slot that passes.
    """

    name: str
    slots: Axis
    first: Expr
    count: Expr
    term: Expr

    def slot(self, turn: Expr) -> Expr:
        size, beyond = Const(float(self.slots.size)), op("+", self.first, turn)
        return op("if", op("<", beyond, size), beyond, op("-", beyond, size))

    def at(self, slot: Expr) -> Expr:
        """The term at a computed slot."""

        def rule(node: ir.Indexed) -> Expr:
            if not isinstance(node, Ref) or self.slots not in node.index.terms:
                return node
            index = node.index.select({self.slots: (Axis(1), np.zeros(1, np.int64))})
            stride = Const(float(np.diff(node.index.terms[self.slots][:2])[0]))
            return ir.Gather(node.variable, index, (op("*", slot, stride),))

        return build.rewrite(self.term, rule)

    def along(self, axis: Axis, keep: Callable[[Expr], Expr] = lambda slot: slot) -> Expr:
        """The reduction over an axis of turns. `keep` may put their slots into a variable."""
        if isinstance(self.count, Const) and self.count.value == 1 and self.name != "min":
            return self.at(self.first)
        turn = build.array(np.arange(axis.size), [axis])
        term = self.at(keep(self.slot(turn)))
        if self.name == "min":
            return build.reduce("min", [axis], op("if", term, turn, self.count))
        term = op("if", op("<", turn, self.count), term, Const(NEUTRAL[self.name]))
        return build.reduce(self.name, [axis], term)


def _stretch(expr: ir.Reduce) -> Stretch | None:
    match expr.name, expr.axes, expr.args[0]:
        case "min", (axis,), Op("if", (Op("<", _, False) as term, turn, count)):
            pass
        case name, (axis,), Op("if", (Op("<", (turn, count), False), term, Const(other))):
            if other != NEUTRAL.get(name):
                return None
        case _:
            return None
    match turn:
        case Op("rem", (Op("-", (Ref() as slots, first)), Const(axis.size))):
            numbers = build.static(slots, [axis]) if [*slots.index.terms] == [axis] else None
            read = [n for n in ir.walk(term) if isinstance(n, ir.Indexed) and axis in n.index.terms]
            counted = numbers is not None and (numbers == axis.size + np.arange(axis.size)).all()
            alike = axis not in ir.free_axes(first) + ir.free_axes(count)
            even = all(type(n) is Ref and not np.diff(n.index.terms[axis], 2).any() for n in read)
            if counted and alike and even:
                return Stretch(expr.name, axis, first, count, term)
    return None


def rewrite(expr: Expr, rule: Callable[[Stretch], Expr]) -> Expr:
    if isinstance(expr, ir.Reduce):
        return rule(found) if (found := _stretch(expr)) else expr
    return build.rebuild(expr, [rewrite(arg, rule) for arg in expr.args]) if expr.args else expr


def walked(statements: Sequence[Statement], limits: dict[Axis, Limit]) -> tuple[Statement, ...]:
    """The statements with loops that stop early. The lengths of some join the `limits`."""
    made: list[Statement] = []

    def walk(axes: tuple[Axis, ...], stretch: Stretch) -> Expr:
        if stretch.name == "min":
            return _search(stretch, axes, made)
        turns = Axis(stretch.slots.size)

        def keep(slot: Expr) -> Expr:
            longest = build.reduce("max", ir.free_axes(stretch.count), stretch.count)
            longest = hoist.aside(longest, (), "#longest", made)
            limits[turns] = Limit(longest.variable, 0, exact=True)
            return hoist.aside(slot, ir.free_axes(slot), "#slot", made)

        return stretch.along(turns, keep)

    for statement in statements:
        if not isinstance(statement, Equation):
            statement = replace(statement, body=walked(statement.body, limits))
        elif ir.Reduce in map(type, ir.walk(statement.value)):
            value = rewrite(statement.value, partial(walk, statement.axes))
            statement = statement.with_value(value)
        made.append(statement)
    return tuple(made)


def _search(stretch: Stretch, axes: tuple[Axis, ...], before: list[Statement]) -> Expr:
    turn, body = hoist.aside(ZERO, axes, "#turn", before), list[Statement]()
    slot = hoist.aside(stretch.slot(turn), axes, "#slot", body)
    within = op("<", turn, op("min", stretch.count, Const(float(stretch.slots.size))))
    failed = hoist.aside(op("and", within, op("not", stretch.at(slot))), axes, "#failed", body)
    body.append(Equation(turn.variable, "value", axes, turn.index, op("+", turn, failed)))
    more = hoist.aside(build.reduce("max", axes, failed), (), "#more", body)
    before.append(ir.Repeat(tuple(body), more))
    return turn
