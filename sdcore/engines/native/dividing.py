"""Neighbouring divisions in one instruction. A single run of smooths is bound by the divider."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, TypeGuard

from sdcore import ir
from sdcore.engines.native.expressions import UNROLLED_NODES
from sdcore.engines.native.spreading import Spread
from sdcore.ir import Equation, Statement, Variable
from sdcore.ir.program import Program

if TYPE_CHECKING:
    from sdcore.engines.native.statements import Body

TOGETHER = Spread((), lanes=4, masked=False)
FEWEST = 3  # divisions that are worth moving into lanes and out again
MOST = 32  # equations, whose operands are all held at once


def take(pending: list[Statement], program: Program) -> list[Equation]:
    """From the end of a list, small divisions that need none of each other's results."""
    run, written = list[Equation](), set[Variable]()
    for each in pending[: -MOST - 1 : -1]:
        if not _is_quotient(each) or program.limited(each):
            break
        written.add(each.variable)
        if any(node.variable in written for node in each.reads):
            break
        run.append(each)
    if sum(ir.count(each.axes) for each in run) < FEWEST:
        return []
    del pending[-len(run) :]
    return run


def _is_quotient(each: Statement) -> TypeGuard[Equation]:
    if type(each) is not Equation or type(each.value) is not ir.Op or each.value.name != "/":
        return False
    return each.role in ("value", "init") and not each.move and ir.cost(each) <= UNROLLED_NODES


def write(body: Body, equations: list[Equation]) -> None:
    code, loops, outer = body.code, body.loops, body.loops.positions
    elements: list[tuple[Any, ...]] = []

    def note(equation: Equation, _: None) -> None:
        operands = (code.coerce(body.value(arg)) for arg in equation.value.args)
        elements.append((equation, {**loops.positions}, *operands))

    for equation in equations:
        loops.over(equation.axes, 0, partial(note, equation))
    for first in range(0, len(elements), TOGETHER.lanes):
        group = elements[first : first + TOGETHER.lanes]
        *_, dividends, divisors = zip(*(group * TOGETHER.lanes)[: TOGETHER.lanes], strict=True)
        with body.lanes_of(TOGETHER):
            quotients = code.join(dividends) / code.join(divisors)
        for lane, (equation, positions, *_) in enumerate(group):
            loops.positions = positions
            body.keep(equation, quotients.lane(lane))
    loops.positions = outer
