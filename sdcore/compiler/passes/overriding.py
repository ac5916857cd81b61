"""Reading inputs in place of equations. That only removes dependencies, so the order holds."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from sdcore import ir
from sdcore.compiler.passes import following, integrate
from sdcore.compiler.passes.simplify import Phases
from sdcore.ir import Const, Equation, Expr, Ref, Variable, build, graph, links
from sdcore.ir.build import op
from sdcore.ir.flat import Flat
from sdcore.ir.program import Input, Override, Request


class Layer:
    """The overrides of one variable that have one form. They are read as one, however many."""

    def __init__(self, variable: Variable, points: int, width: int) -> None:
        self.variable = variable
        self.points, self.width = points, width  # of series for each run, and their elements
        self.inputs: list[Input] = []  # none, for series that all runs share
        self.source = Variable(f"{variable.name}#inputs", 0, "input")  # those, end to end
        self.covered = np.zeros(variable.size)  # 1 for each element that no later override sets
        self.slots = np.zeros(variable.size)  # and its place in the source

    def join(self) -> list[Equation]:
        """The equations that fill the source, unless one input can be it."""
        if len(self.inputs) == 1:
            self.source = self.inputs[0].variable
            return []
        copies, start = [], 0
        for part, _, _ in self.inputs:
            cells = ir.Index.dense([ir.Axis(part.size)])
            place, start = ir.Index(start, cells.terms), start + part.size
            copies.append(Equation(self.source, "value", (*cells.terms,), place, Ref(part, cells)))
        return copies

    def over(self, equation: Equation, flat: Flat) -> list[Equation]:
        """The equation with this layer over it, after any others that it then needs."""
        helpers: list[Equation] = []
        index, source = equation.index, self.source
        slot = build.constant(self.slots, index)
        new: Expr
        if self.points or not self.inputs:
            mode = flat.modes.get(self.variable, "interpolate")
            new = ir.Lookup(self.variable, index, (Ref(flat.clock.now),), mode)
            if self.points:
                shape = self.points, self.width
                helpers, new = following.follow(equation, new, source, slot, shape)
        elif np.array_equal(self.slots[offsets := equation.elements()], offsets):
            new = Ref(source, index)
        else:
            new = build.gather(source, ir.ORIGIN, slot, None)
        value = op("if", build.constant(self.covered, index), new, equation.value)
        return [*helpers, equation.with_value(value)]


def override(phases: Phases, request: Request, flat: Flat) -> tuple[Phases, list[Input]]:
    """Where slopes are asked for, there is one input for each override with numbers, in order."""
    stacks, inputs = _stacked(request, flat)
    copies = [copy for stack in stacks.values() for layer in stack for copy in layer.join()]
    layers = {each: stack for v, stack in stacks.items() for each in stands_for(v, flat)}

    changing = flat.changing
    timed = (o for o in request.overrides if o.kind == "series" or o.points)
    if series := [flat.variables[o.name] for o in timed]:
        changing = changing | graph.reachable(series, links.dependents(ir.equations(flat.step)))

    def rule(equation: Equation) -> list[Equation]:
        variable = equation.variable
        if variable.kind == "varies":
            equation = equation.with_value(Const(float(equation.reads[0].variable in changing)))
        elif variable is flat.clock.shortest:
            equation = equation.with_value(Const(float(integrate.METHODS[request.method].shortest)))
        made = [equation]
        for layer in layers.get(variable, ()) if equation.role in ("value", "init") else ():
            made += layer.over(made.pop(), flat)
        return made

    phases = phases.expand(rule)
    step = () if request.initial else (*copies, *phases.step)
    return Phases((*copies, *phases.initial), step, phases.updates), inputs


def stands_for(variable: Variable, flat: Flat) -> Sequence[Variable]:
    """The variables that take a call's value for this one: an heir shares it with its copies."""
    heirs = flat.heirs.get(variable.owner, ()) if variable.owner else ()
    return heirs if variable in heirs else [variable]


def _stacked(request: Request, flat: Flat) -> tuple[dict[Variable, list[Layer]], list[Input]]:
    stacks: dict[Variable, dict[object, Layer]] = {}
    inputs: list[Input] = []
    used = Counter[str]()
    for given in request.overrides:
        variable = flat.variables[given.name]
        layer, size = _lay(given, variable, stacks.setdefault(variable, {}))
        if given.kind == "series":
            continue
        last = layer.inputs[-1] if layer.inputs and not request.derived else None
        if last and last.start + last.variable.size == used[given.kind]:
            last.variable.size += size
        else:
            source = Variable(f"{given.name}#input", size, "input")
            inputs.append(Input(source, given.kind == "per run", used[given.kind]))
            layer.inputs.append(inputs[-1])
        used[given.kind] += size
    return {variable: list(stack.values()) for variable, stack in stacks.items()}, inputs


def _lay(given: Override, variable: Variable, stack: dict[object, Layer]) -> tuple[Layer, int]:
    """Put an override over those before it. Gives its layer, and how many values it has."""
    _, elements, kind, points = given
    count = variable.size if elements is None else len(elements)
    if (form := (kind, points, count if points else 0)) not in stack:
        stack[form] = Layer(variable, points, count)
    layer, size = stack[form], count * max(points, 1)
    chosen = slice(None) if elements is None else list(elements)
    for each in stack.values():
        each.covered[chosen] = each is layer
    layer.slots[chosen] = layer.source.size + np.arange(count)
    layer.source.size += size
    return layer, size
