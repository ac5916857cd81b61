"""Cutting loops short, where a belt or a queue has room for the whole run but uses little of it.

Past what is in use, elements are blank and stay so. A kernel's first step goes through them all,
and later ones only as far as has been in use. An engine may ignore this and get the same results.
"""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field

from sdcore import ir
from sdcore.ir import Const, Equation, Ref, Statement, Variable, build, graph, links
from sdcore.ir.build import ZERO, op, set_cell
from sdcore.ir.flat import Flat, Usage
from sdcore.ir.program import Limit, Request

SHORTEST = 64  # elements that are worth the counting
MARGIN = 2  # elements: one that a step moves material into, and its neighbour


def usages(flat: Flat, request: Request, roots: Iterable[Variable]) -> list[Usage]:
    """Those that can shorten loops that the `roots` need."""
    long = [usage for usage in flat.usages if usage.room >= SHORTEST]
    taped = request.derived and request.derived.mode == "reverse"  # keeps every element
    if not long or taped or request.initial:
        return []
    shown = (flat.variables[name] for name, _ in request.outputs)
    hidden = max((v.size for v in shown if not v.declaration), default=0)  # may be the slots
    needed = graph.reachable(roots, links.needs(flat.equations))
    axes = {axis for e in flat.equations if e.variable in needed for axis in e.axes}
    return [usage for usage in long if usage.room > hidden and not axes.isdisjoint(usage.loops)]


@dataclass
class Counters:
    """For each usage, the most that has been in use, and how far its loops go at present."""

    start: list[Equation] = field(default_factory=list)
    entry: list[Equation] = field(default_factory=list)  # of a kernel
    step: list[Equation] = field(default_factory=list)  # at its end
    limits: dict[ir.Axis, Limit] = field(default_factory=dict)
    following: dict[Variable, list[tuple[Ref, Ref]]] = field(default_factory=dict)

    @classmethod
    def of(cls, usages: Iterable[Usage], known: Container[Variable]) -> "Counters":
        made = cls()
        for usage in (usage for usage in usages if usage.counter not in known):
            most, limit = (Ref(Variable(f"{usage.name}#{word}")) for word in ("most", "limit"))
            made.entry.append(set_cell(limit, Const(float(usage.room))))
            made.start += [set_cell(most, ZERO), made.entry[-1]]
            made.step.append(set_cell(limit, most))
            made.following.setdefault(usage.counter, []).append((most, limit))
            made.limits |= {axis: Limit(limit.variable, at) for axis, at in usage.loops.items()}
        return made

    def counting(self, statements: Sequence[Statement]) -> tuple[Statement, ...]:
        """Limits rise as soon as a count is known, so before any loop that depends on it."""

        def rule(equation: Equation) -> list[Equation]:
            found = [equation]
            for most, limit in self.following.get(equation.variable, ()):
                count = build.reduce("max", equation.axes, Ref(equation.variable, equation.index))
                found.append(set_cell(most, op("max", most, op("+", count, Const(float(MARGIN))))))
                found.append(set_cell(limit, op("max", limit, most)))
            return found

        return ir.expand(statements, rule) if self.following else tuple(statements)
