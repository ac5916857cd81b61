"""Passes that make a model smaller for one request: prune and fold."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from sdcore import ir
from sdcore.ir import Equation, Ref, Statement, Variable, build, graph, links
from sdcore.support.arrays import Floats


@dataclass(frozen=True)
class Phases:
    initial: tuple[Statement, ...]
    step: tuple[Statement, ...]
    updates: tuple[Statement, ...]  # rates, next values and pushes

    def map(self, rule: Callable[[Equation], Equation | None]) -> "Phases":
        return Phases(*(ir.transform(p, rule) for p in (self.initial, self.step, self.updates)))

    def expand(self, rule: Callable[[Equation], Iterable[Equation]]) -> "Phases":
        return Phases(*(ir.expand(p, rule) for p in (self.initial, self.step, self.updates)))

    def equations(self) -> list[Equation]:
        return list(ir.equations(self.initial + self.step + self.updates))


def prune(phases: Phases, roots: Iterable[Variable]) -> Phases:
    live = graph.reachable(roots, links.needs(phases.equations()))
    return phases.map(lambda equation: equation if equation.variable in live else None)


def fold(phases: Phases) -> tuple[Phases, dict[Variable, Floats]]:
    """Work out the variables that need no input and never change, and drop their equations."""
    stepped = {e.variable for e in ir.equations(phases.step)}
    moving = {e.variable for e in ir.equations(phases.updates)}
    waiting: dict[Variable, int] = defaultdict(int)
    for equation in ir.equations(phases.initial):
        waiting[equation.variable] += 1
        if equation.role == "init" and equation.variable in stepped:
            moving.add(equation.variable)
    partly: dict[Variable, Floats] = {}
    constants: dict[Variable, Variable] = {}
    folded: dict[Equation, Equation] = {}

    def substitute(node: ir.Indexed) -> ir.Expr:
        if isinstance(node, Ref | ir.Gather) and node.variable in constants:
            return build.point_at(node, node.index, constants[node.variable])
        return node

    def reduced(equation: Equation) -> Equation | None:
        if equation.variable in constants:
            return None
        equation = folded.get(equation, equation)
        if not any(node.variable in constants for node in equation.reads):
            return equation
        return equation.with_value(build.rewrite(equation.value, substitute))

    for equation in (item for item in phases.initial if isinstance(item, Equation)):
        if equation.variable in moving:
            continue
        variable = equation.variable
        simple = folded[equation] = reduced(equation) or equation
        if (values := build.static(simple.value, simple.axes)) is not None:
            stored = partly.setdefault(variable, np.full(variable.size, np.nan))
            stored[simple.elements()] = values
            waiting[variable] -= 1
            if not waiting[variable]:
                constants[variable] = Variable(
                    variable.name, variable.size, "constant", values=stored
                )
    return phases.map(reduced), {variable: partly[variable] for variable in constants}
