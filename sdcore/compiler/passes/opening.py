"""Leaving variables open, so that one program serves whichever of them a call sets."""

from collections.abc import Sequence
from itertools import accumulate

from sdcore import ir
from sdcore.compiler.passes.overriding import stands_for
from sdcore.compiler.passes.simplify import Phases
from sdcore.ir import Equation, Ref, Variable
from sdcore.ir.build import op
from sdcore.ir.flat import Flat


def leave_open(phases: Phases, names: Sequence[str], flat: Flat) -> tuple[Phases, Variable]:
    """One input has all their elements in turn. Where it is NaN, their own equations hold."""
    variables = [flat.variables[name] for name in names]
    *starts, size = accumulate((variable.size for variable in variables), initial=0)
    source = Variable("#open", size, "input")
    places = {
        each: start
        for variable, start in zip(variables, starts, strict=True)
        for each in stands_for(variable, flat)
    }

    def rule(equation: Equation) -> Equation:
        if equation.variable not in places or equation.role not in ("value", "init"):
            return equation
        index = equation.index
        given = Ref(source, ir.Index(places[equation.variable] + index.base, index.terms))
        return equation.with_value(op("if", op("==", given, given), given, equation.value))

    return phases.map(rule) if names else phases, source
