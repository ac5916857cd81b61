"""For each link, what an equation would give if only that one cause had changed.

The pass works on the flat model, before folding and hoisting erase links.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sdcore import ir
from sdcore.compiler.passes import points, stretches
from sdcore.errors import Error
from sdcore.ir import Axis, Equation, Expr, Ref, Variable, build, graph
from sdcore.ir.build import op
from sdcore.ir.flat import Flat
from sdcore.support import limits
from sdcore.support.arrays import Integers


class Partial(NamedTuple):
    """`value` reads old values, but for one element of `source`, which it reads from `twin`.

    It runs over the equation's axes and then `axis`. So do the `offsets` of that element, where -1
    is none.
    """

    source: Variable
    twin: Variable
    axis: Axis
    offsets: Integers
    value: Expr


class Feedback(NamedTuple):
    flat: Flat  # with a variable for each draw and each reading of a ring that a loop meets
    equations: Mapping[Equation, Sequence[Partial]]  # those on loops
    delays: Sequence[Equation]  # each gives such a variable from its ring, or from a belt's slots


def feedback(flat: Flat) -> Feedback:
    """A stock's equation is that of its rate. So is a register's, if it builds on itself."""
    moving = [e for e in flat.equations if e.role != "init" and e.variable in flat.changing]
    moving, belts = _as_rings(moving)
    causes: dict[Variable, list[Variable]] = defaultdict(list)
    for equation in moving:
        causes[equation.variable] += [
            n.variable for n in equation.reads if type(n) is not ir.Lookup
        ]
    groups = {v: at for at, group in enumerate(graph.components(causes)) for v in group}
    probes: list[Equation] = []

    def probed(node: ir.Indexed) -> Expr:
        if not (isinstance(node, ir.Past | ir.Draw) or node.variable in belts):
            return node
        axes = tuple(ir.free_axes(node))
        probe, index = Variable(f"#probe{len(probes)}", ir.count(axes)), ir.Index.dense(axes)
        probes.append(Equation(probe, "value", axes, index, node))
        groups[probe] = -1 if isinstance(node, ir.Draw) else groups.get(node.variable, -1)
        return Ref(probe, index)

    found, count = {}, 0
    for equation in moving:
        group, value = groups[equation.variable], equation.value
        if not any(groups.get(node.variable) == group for node in equation.reads):
            continue
        if equation.role == "next" and any(map(equation.writes, equation.reads)):
            value = op("-", value, Ref(equation.variable, equation.index))
        equation = equation.with_value(build.rewrite(value, probed))
        read = dict.fromkeys(n.variable for n in equation.reads if type(n) is not ir.Lookup)
        found[equation] = [_partial(equation, v) for v in read if groups.get(v) == group]
        if (count := count + sum(p.offsets.size for p in found[equation])) > limits.LINKS:
            raise Error(f"the model's loops have more than the limit of {limits.LINKS:,} links")
    variables = {**flat.variables, **{probe.variable.name: probe.variable for probe in probes}}
    equations, step = (*flat.equations, *probes), (*flat.step, *probes)
    delays = [probe for probe in probes if not isinstance(probe.value, ir.Draw)]
    return Feedback(
        replace(flat, variables=variables, equations=equations, step=step), found, delays
    )


def _as_rings(equations: Sequence[Equation]) -> tuple[list[Equation], set[Variable]]:
    """Slots that are used in turn are read by their turns, and fed as through their first."""
    belts: set[Variable] = set()

    def in_turn(stretch: stretches.Stretch) -> Expr:
        read = (node for node in ir.walk(stretch.term) if isinstance(node, Ref))
        belts.update(node.variable for node in read if stretch.slots in node.index.terms)
        return stretch.along(stretch.slots)

    def fed(equation: Equation) -> Equation:
        if equation.variable not in belts or not (found := points.entering(equation)):
            return equation
        first = {found.axis: (Axis(1), np.zeros(1, np.int64))}
        return build.restrict(equation.with_value(found.value), first)

    turned = [e.with_value(stretches.rewrite(e.value, in_turn)) for e in equations]
    return [*map(fed, turned)], belts


def _partial(equation: Equation, source: Variable) -> Partial:
    offsets = np.hstack(list(_offsets(equation, source)))
    if offsets.shape[1] > 1:  # each element once, with the spare places last
        offsets.sort(axis=1)
        offsets[:, 1:][offsets[:, 1:] == offsets[:, :-1]] = -1
        offsets = -np.sort(-offsets, axis=1)[:, : (offsets >= 0).sum(axis=1).max()]
    axis, twin = Axis(offsets.shape[1]), Variable(f"{source.name}#new", source.size)
    offsets = offsets.reshape(*equation.shape, axis.size)
    chosen = build.array(offsets, [*equation.axes, axis]) if axis.size > 1 else None

    def rule(node: ir.Indexed) -> Expr:
        if not isinstance(node, Ref | ir.Gather) or node.variable is not source:
            return node
        new = replace(node, variable=twin)
        if not chosen:
            return new
        axes = list(node.index.terms)
        place = build.array(node.index.grid(axes), axes)
        place = op("+", place, node.args[0]) if node.args else place
        return op("if", op("==", place, chosen), new, node)

    return Partial(source, twin, axis, offsets, build.rewrite(equation.value, rule))


def _offsets(equation: Equation, source: Variable) -> Iterator[Integers]:
    """What each reading of the source can reach, with a row for each element of the equation."""
    for node in equation.reads:
        if node.variable is source and type(node) is not ir.Lookup:
            axes = [*equation.axes, *(a for a in node.index.terms if a not in equation.axes)]
            offsets = np.broadcast_to(node.index.grid(axes), [axis.size for axis in axes])
            offsets = offsets.reshape(ir.count(equation.axes), -1)
            if isinstance(node, ir.Gather) and node.reach is None:
                offsets = np.tile(np.arange(source.size), (len(offsets), 1))
            elif isinstance(node, ir.Gather) and node.reach is not None:
                offsets = (offsets[..., None] + node.reach).clip(0, source.size - 1)
            yield offsets.reshape(len(offsets), -1)
