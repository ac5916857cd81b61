"""Reverse derivatives: the slopes of one result along all inputs, from one run and one way back.

The twins' equations are linear in the twins, so they can be read backwards: each twin then holds
how much the result depends on its variable. The run notes their coefficients on a tape, which is
a ring buffer as long as the run, and `finish` goes back along it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sdcore import ir
from sdcore.compiler.passes import hoist, tangents
from sdcore.ir import Axis, Equation, Expr, Ref, Statement, Variable, build, graph, links
from sdcore.ir.build import ONE, ZERO, op
from sdcore.ir.program import Input, Program

Statements = tuple[Statement, ...]


def reverse(program: Program, varied: Sequence[Input]) -> Program:
    """The constants end with the slopes of the first output at the last step.

    The program must be run in one piece, and have no loop of unknown length.
    """
    goal = Variable("#goal")
    reached = Equation(goal, "value", (), ir.ORIGIN, program.save[0].value)  # type: ignore[union-attr]
    program = replace(program, evaluate=(*program.evaluate, reached))
    inputs, (program, slopes) = program.inputs, tangents.linearised(program, varied, goal)
    twins = slopes.twins
    seeds = [twins[given.variable] for given in varied]
    moved = graph.reachable(seeds, links.dependents(program.equations)) | {twins[goal]}
    linear = {v: None for v in (*seeds, *program.variables) if v in moved}
    back, more = Ref(Variable("#back")), Ref(Variable("#more"))
    changing = {e.variable for e in ir.equations(program.evaluate + program.advance)}
    once, each = Transposer(linear), Transposer(linear, changing, back)
    initial, start = once.split(program.initial)
    setup, settings = once.split(program.setup)
    evaluate, values = each.split(program.evaluate)
    advance, updates = each.split(program.advance)
    # The last step does not advance. Its turn here is harmless, as nothing depends on it yet.
    step_back = (
        *updates,
        _fill(twins[goal], op("not", back)),
        *values,
        _fill(back.variable, op("+", back, ONE)),
        _fill(more.variable, op("<=", back, ir.Step())),
    )
    cleared = [_fill(v, ZERO) for v in (*linear, back.variable) if v.kind != "ring"]
    handed = []
    for seed in seeds:
        cells = (whole := _fill(seed, ZERO)).index
        place = ir.Index(program.constants.size, cells.terms)
        handed.append(Equation(program.constants, "value", whole.axes, place, Ref(seed, cells)))
        program.constants.size += seed.size
        seed.kind = "aux"
    rings = [v for v in linear if v.kind == "ring"]
    return tangents.completed(
        program,
        inputs=inputs,
        initial=initial,
        setup=setup,
        evaluate=(*(_fill(ring, ZERO) for ring in rings), *evaluate),
        advance=advance,
        finish=(*program.finish, *cleared, ir.Repeat(step_back, more), *settings, *start, *handed),
        state=tuple(dict.fromkeys(e.variable for e in ir.equations(initial))),
        limits={},  # the tape has every element of every step
        slopes=slopes._replace(tapes=frozenset([each.tape, *rings])),
    )


def _fill(variable: Variable, value: Expr) -> Equation:
    axes = (Axis(variable.size),) if variable.size > 1 else ()
    role: ir.Role = "push" if variable.kind == "ring" else "value"
    return Equation(variable, role, axes, ir.Index.dense(axes), value)


class Transposer:
    """Splits statements into those of the run, and those of the way back.

    In the time loop, `back` counts the steps from the end, and only what is `changing` is taped.
    """

    def __init__(
        self,
        linear: dict[Variable, None],
        changing: set[Variable] | None = None,
        back: Ref | None = None,
    ) -> None:
        self.linear, self.changing, self.back = linear, changing, back
        self.tape = Variable("#tape", 0, "ring")
        self.loops: tuple[Axis, ...] = ()  # around the statement in hand
        self.noting: list[Equation] = []
        self.returning: list[Equation] = []

    def split(self, statements: Sequence[Statement]) -> tuple[Statements, Statements]:
        there: list[Statement] = []
        returns: list[Sequence[Statement]] = []
        for statement in statements:
            if isinstance(statement, ir.Loop):
                self.loops += (axis := statement.axis,)
                body, way_back = self.split(statement.body)
                self.loops = self.loops[:-1]
                there += [ir.Loop(axis, body)] if body else []
                returns.append([_backwards(axis, way_back)] if way_back else [])
            elif isinstance(statement, Equation) and statement.variable in self.linear:
                self.noting, self.returning = [], []
                self._transpose(statement)
                there += self.noting
                returns.append(self.returning)
            else:
                there.append(statement)
        return tuple(there), tuple(item for part in reversed(returns) for item in part)

    def _transpose(self, equation: Equation) -> None:
        variable, axes, value = equation.variable, equation.axes, equation.value
        if variable.kind == "ring":
            assert self.back
            self._spread(value, ir.Past(variable, equation.index, (self.back,)), ONE, axes, None)
            return
        target: Expr = Ref(variable, equation.index)
        cleared = [equation.with_value(ZERO)]
        if isinstance(value, ir.Op) and value.name == "+" and equation.writes(value.args[0]):
            value, cleared = value.args[1], []  # what a stock had, it keeps
        if any(getattr(node, "variable", None) is variable for node in ir.walk(value)):
            target = hoist.aside(target, axes, "#owed", self.returning)
            self.returning, cleared = self.returning + cleared, []
        self._spread(value, target, ONE, axes, None)
        self.returning += cleared

    def _is_linear(self, expr: Expr) -> bool:
        return any(getattr(node, "variable", None) in self.linear for node in ir.walk(expr))

    def _spread(
        self, expr: Expr, weight: Expr, factor: Expr, axes: tuple[Axis, ...], when: Expr | None
    ) -> None:
        """Hand `weight * factor` on to the twins that a linear expression reads.

        Where the weight is zero, the factor may be NaN: that value was not used.
        """
        match expr:
            case _ if not self._is_linear(expr):
                return
            case ir.Op("+", parts):
                if all(map(self._is_linear, parts)):
                    weight, factor = self._shared(_scaled(weight, factor)), ONE
                for part in parts:
                    self._spread(part, weight, factor, axes, when)
            case ir.Op("neg", (part,)):
                self._spread(part, weight, op("neg", factor), axes, when)
            case ir.Op("*", (part, by)):
                self._spread(part, weight, op("*", factor, self._noted(by, when)), axes, when)
            case ir.Op("scale", (part, by)):
                weight = op("scale", _scaled(weight, factor), self._noted(by, when))
                self._spread(part, weight, ONE, axes, when)
            case ir.Op("if", (test, chosen, other)):
                weight, taken = self._shared(_scaled(weight, factor)), self._noted(test, when)
                self._spread(chosen, op("if", taken, weight, ZERO), ONE, axes, test)
                self._spread(other, op("if", taken, ZERO, weight), ONE, axes, op("not", test))
            case ir.Reduce("+", over, (part,)):
                self._spread(part, self._shared(_scaled(weight, factor)), ONE, axes + over, when)
            case _:
                assert isinstance(expr, ir.Reading)
                self._add(expr, _scaled(weight, factor), axes)

    def _add(self, target: ir.Reading, amount: Expr, axes: tuple[Axis, ...]) -> None:
        move = self._noted(target.args[0], None) if target.args else None
        if move and self.back and isinstance(target, ir.Past):
            move = op("+", op("floor", move), self.back)
        elif isinstance(target, ir.Past):  # there is no past before the first step
            return
        apart = {*target.index.terms, *(ir.free_axes(move) if move else ())}
        amount = build.reduce("+", [axis for axis in axes if axis not in apart], amount)
        own = tuple(axis for axis in axes if axis in apart)
        self.returning.append(
            Equation(target.variable, "add", own, target.index, amount, None, move)
        )

    def _shared(self, expr: Expr) -> Expr:
        axes = [axis for axis in ir.free_axes(expr) if axis not in self.loops]
        return hoist.aside(expr, axes, "#weight", self.returning) if expr.args else expr

    def _noted(self, expr: Expr, when: Expr | None) -> Expr:
        """What gives this value again on the way back."""
        if build.is_static(expr):
            return expr
        if (
            self.changing is not None
            and isinstance(expr, Ref)
            and expr.variable not in self.changing
        ):
            return expr
        expr = tangents.unless_unused(expr, when)
        own = tuple(axis for axis in ir.free_axes(expr) if axis not in self.loops)
        cells, size = ir.Index.dense(self.loops + own), ir.count(self.loops + own)
        if not self.back:
            self.noting.append(Equation(note := Variable("#note", size), "value", own, cells, expr))
            return Ref(note, cells)
        cells, self.tape.size = ir.Index(self.tape.size, cells.terms), self.tape.size + size
        self.noting.append(Equation(self.tape, "push", own, cells, expr))
        return ir.Past(self.tape, cells, (self.back,))


def _scaled(weight: Expr, factor: Expr) -> Expr:
    finite = isinstance(factor, ir.Const) and np.isfinite(factor.value)
    return op("*" if finite else "scale", weight, factor)


def _backwards(axis: Axis, body: Statements) -> ir.Loop:
    other = Axis(axis.size)
    choices = {axis: (other, np.arange(axis.size)[::-1])}
    return ir.Loop(other, ir.transform(body, lambda e: build.restrict(e, choices, other)))
