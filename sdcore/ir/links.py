"""Which variables follow from which, as a model's equations say."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from sdcore import ir
from sdcore.ir import Equation, Variable, graph
from sdcore.support.arrays import Mask


def dependents(equations: Iterable[Equation]) -> dict[Variable, list[Variable]]:
    users = defaultdict(list)
    for equation in equations:
        for node in equation.reads:
            if not isinstance(node, ir.Lookup):
                users[node.variable].append(equation.variable)
    return users


def needs(equations: Iterable[Equation]) -> dict[Variable, list[Variable]]:
    inputs: dict[Variable, list[Variable]] = defaultdict(list)
    for equation in equations:
        inputs[equation.variable] += [
            n.variable for n in equation.reads if type(n) is not ir.Lookup
        ]
    return inputs


def ticks(equation: Equation) -> bool:
    """Whether it gives another value in each step of its own accord."""
    return not {ir.Step, ir.Draw, ir.Past}.isdisjoint(map(type, ir.walk(equation.value)))


def changing(equations: Sequence[Equation], now: Variable) -> set[Variable]:
    """The variables that may differ from their initial values later in the run."""
    values = [equation for equation in equations if equation.role == "value"]
    begun = {equation.variable for equation in equations if equation.role == "init"}
    roots = [e.variable for e in equations if e.role in ("rate", "next", "push")]
    roots += [e.variable for e in values if e.variable in begun or ticks(e)]
    return graph.reachable([now, *roots], dependents(values))


def varying(equations: Sequence[Equation], inputs: Iterable[Variable]) -> frozenset[Variable]:
    """The variables that can differ between runs, if these inputs do."""
    drawn = [e.variable for e in equations if ir.Draw in map(type, ir.walk(e.value))]
    return frozenset(graph.reachable([*inputs, *drawn], dependents(equations)))


def started(equations: Iterable[Equation]) -> dict[Variable, Mask]:
    """The elements that have an `init` equation."""
    masks: dict[Variable, Mask] = {}
    for equation in equations:
        if equation.role == "init":
            variable = equation.variable
            masks.setdefault(variable, np.zeros(variable.size, bool))[equation.elements()] = True
    return masks
