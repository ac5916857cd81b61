"""Passes that make a model smaller for one request: override, prune and fold."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sdcore import ir
from sdcore.compiler.passes import following, integrate
from sdcore.ir import Const, Equation, Ref, Statement, Variable, build, graph, links
from sdcore.ir.build import op
from sdcore.ir.flat import Flat
from sdcore.ir.program import Input, Request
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


def stands_for(variable: Variable, flat: Flat) -> Sequence[Variable]:
    """The variables that take a call's value for this one: an heir shares it with its copies."""
    heirs = flat.heirs.get(variable.owner, ()) if variable.owner else ()
    return heirs if variable in heirs else [variable]


def override(phases: Phases, request: Request, flat: Flat) -> tuple[Phases, list[Input]]:
    """Read inputs in place of equations. That only removes dependencies, so the order holds."""
    overrides, shortest = request.overrides, flat.clock.shortest
    inputs: list[Input] = []
    used = {"fixed": 0, "per run": 0}
    rules = defaultdict(list)
    for name, elements, kind, points in overrides:
        variable = flat.variables[name]
        chosen = range(variable.size) if elements is None else elements
        size = len(chosen) * max(points, 1)
        source = None if kind == "series" else Variable(f"{name}#input", size, "input")
        slots = np.full(variable.size, -1.0)
        slots[list(chosen)] = np.arange(len(chosen))
        if source:
            inputs.append(Input(source, kind == "per run", used[kind]))
            used[kind] += source.size
        for each in stands_for(variable, flat):
            rules[each].append((variable, source, slots, elements is None, points))

    changing = flat.changing
    if series := [flat.variables[o.name] for o in overrides if o.kind == "series" or o.points]:
        changing = changing | graph.reachable(series, links.dependents(ir.equations(flat.step)))

    def rule(equation: Equation) -> list[Equation]:
        variable, index, value = equation.variable, equation.index, equation.value
        helpers: list[Equation] = []
        if variable.kind == "varies":
            value = Const(float(equation.reads[0].variable in changing))
        elif variable is shortest:
            value = Const(float(integrate.METHODS[request.method].shortest))
        for given, source, slots, whole, points in rules.get(variable, ()):
            if equation.role not in ("value", "init"):
                break
            slot = build.constant(slots, index)
            new: ir.Expr
            if not source or points:
                mode = flat.modes.get(given, "interpolate")
                new = ir.Lookup(given, index, (Ref(flat.clock.now),), mode)
                if source:
                    first, new = following.follow(equation, new, source, slot, points)
                    helpers += first
            elif whole or source.size == 1:
                new = Ref(source, index if whole else ir.ORIGIN)
            else:
                new = build.gather(source, ir.ORIGIN, op("max", slot, build.ZERO), None)
            value = op("if", op(">=", slot, build.ZERO), new, value)
        return [*helpers, equation.with_value(value)]

    return phases.expand(rule), inputs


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
