"""Leaving variables open, so that one program serves whichever of them a call sets."""

from collections.abc import Sequence

from sdcore import ir
from sdcore.compiler.passes.overriding import stands_for
from sdcore.compiler.passes.simplify import Phases
from sdcore.ir import Equation, Ref, Variable
from sdcore.ir.build import op
from sdcore.ir.flat import Flat


def leave_open(phases: Phases, names: Sequence[str], flat: Flat) -> tuple[Phases, Variable]:
    """One input has all their elements in turn. Where it is NaN, their own equations hold."""
    starts = flat.end_to_end(names)
    source = Variable("#open", sum(variable.size for variable in starts), "input")
    places = {each: at for variable, at in starts.items() for each in stands_for(variable, flat)}

    def rule(equation: Equation) -> Equation:
        if equation.variable not in places or equation.role not in ("value", "init"):
            return equation
        index = equation.index
        given = Ref(source, ir.Index(places[equation.variable] + index.base, index.terms))
        return equation.with_value(op("if", op("==", given, given), given, equation.value))

    return phases.map(rule) if names else phases, source
